/* The environment and the state of rand and its kin, of which each boot has its own. */
#ifndef EDO_LIBC_HOOKS_ENVIRONMENT_H
#define EDO_LIBC_HOOKS_ENVIRONMENT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* All zero at a boot. */
struct edo__generators {
    bool seeded;
    struct random_data random;
    int32_t random_table[32];
    struct drand48_data rand48;
};

/* All are of the running node, whose variables are always the ones in `environ`. */
struct edo__environment_hooks {
    void (*put)(char *entry, bool replaces); /* "name=value", which it keeps */
    void (*unset)(const char *name);
    void (*clear)(void);
    struct edo__generators *(*generators)(void);
};

#endif
