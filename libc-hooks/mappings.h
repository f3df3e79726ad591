/* The calls on the address space. The kernel makes each change, and the simulator is told of it. */
#ifndef EDO_LIBC_HOOKS_MAPPINGS_H
#define EDO_LIBC_HOOKS_MAPPINGS_H

#include "libc-hooks/hooks.h"

#include <sys/types.h>

/* Those with an int give 0 or a negative errno. */
struct edo__mapping_hooks {
    /* mmap(2) of a file on the node's disk. *address is the hint, and then the result. */
    int (*map)(void **address, size_t size, int protection, int flags, int descriptor,
               off_t offset);
    /* Before a call that may drop these pages. Returns whether any is a simulated file's. */
    bool (*collect)(const void *address, size_t size);
    /* Before mprotect(2) lets the program write. */
    int (*allow_writes)(const void *address, size_t size);

    /* After the kernel's call. The first is false if a fault refuses the memory. */
    bool (*mapped)(const void *address, size_t size, int protection, int flags, const void *caller);
    void (*remapped)(const void *old, size_t old_size, void *address, size_t size, int flags,
                     const void *caller);
    void (*made_executable)(const void *address, size_t size, const void *caller);
    void (*unmapped)(const void *address, size_t size);
    int (*sync)(const void *address, size_t size); /* waits for the disk */
};

#endif
