/* Finds the thread-locals and the keys of which each simulated worker has its own: all but those of
 * libc, the allocator and the sanitizers, which serve the one real thread. */
#ifndef EDO_RUNTIME_SIM_CORE_TLS_BLOCKS_H
#define EDO_RUNTIME_SIM_CORE_TLS_BLOCKS_H

#include "libc-hooks/threads.h"

/* On a new thread, the range starts with the image, and the rest of it is zero. */
typedef void (*edo__tls_range_fn)(char *start, size_t size, const char *image, size_t image_size);

/* On x86-64 a binary's code finds its own thread-locals just below the thread pointer. So the
 * test's block ends with this many bytes that only a command uses, and that are in no range. */
#define EDO__FIXED_TLS_ROOM 65536

/* False on another CPU, or if the linker has put something after them. */
bool edo__has_fixed_tls_room(void);

/* Calls found for each contiguous range of this thread's. edo's own variables are among them. */
void edo__find_tls_ranges(edo__tls_range_fn found);

enum edo__key_kind {
    EDO__KEY_SHARED, /* all workers have one value */
    EDO__KEY_FRESH,  /* OpenSSL's: only the test's first worker goes on with the caller's value */
    EDO__KEY_INHERITED, /* each boot's first worker starts with that too */
};

enum edo__key_kind edo__key_kind_of(const struct edo__key *key);

#endif
