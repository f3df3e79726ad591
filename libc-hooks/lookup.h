/* The function that a hook hides. */
#ifndef EDO_LIBC_HOOKS_LOOKUP_H
#define EDO_LIBC_HOOKS_LOOKUP_H

#include <stdbool.h>

/* A sanitizer's interceptor, or else the next function of that name, or NULL. It changes neither
 * errno nor dlerror, and is safe in a signal handler. */
void *edo__hooks_find_real(const char *interceptor, const char *name);

/* Whether a library between the hooks and libc has a symbol of that name. */
bool edo__hooks_library_defines(const char *name);

/* glibc's own function of that name, or NULL. */
void *edo__hooks_find_in_libc(const char *name);

#endif
