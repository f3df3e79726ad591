/* One test for any embedded key-value store: what it has acknowledged survives a crash. */
#ifndef FINDINGS_STORE_H
#define FINDINGS_STORE_H

#include <stdbool.h>
#include <stddef.h>

/* Each boot opens the store anew, in its working directory. Errors go to edo_log. */
struct store {
    bool (*open)(void);
    /* Returns once the store says that the value is durable. */
    bool (*put)(const char *key, const void *value, size_t size);
    /* Copies up to size bytes, and gives the value's size: 0 if there is none, -1 after an error.
     */
    long (*get)(const char *key, void *value, size_t size);
    void (*close)(void);
};

/* Has the tests "crashes", and "ordered" on a disk that keeps changes to names in order. */
int store_main(int argc, char **argv, const struct store *tested);

#endif
