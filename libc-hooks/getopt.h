/* A call of getopt or one of its kin. */
#ifndef EDO_LIBC_HOOKS_GETOPT_H
#define EDO_LIBC_HOOKS_GETOPT_H

struct option;

struct edo__getopt_call {
    /* The forms without long options ignore the last two arguments. */
    int (*real)(int count, char **words, const char *letters, const struct option *longs,
                int *long_index);
    int count;
    char **words;
    const char *letters;
    const struct option *longs;
    int *long_index;
};

#endif
