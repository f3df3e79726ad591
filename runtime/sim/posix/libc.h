/* What the libc hooks do inside a run. */
#ifndef EDO_RUNTIME_SIM_POSIX_LIBC_H
#define EDO_RUNTIME_SIM_POSIX_LIBC_H

#include "libc-hooks/hooks.h"

#include <sys/uio.h>

extern const struct edo__hooks edo__sim_hooks;

/* For the race check: the libc call under way reads or writes this memory of the program's. */
void edo__libc_accesses(const void *address, size_t size, bool writes);
void edo__libc_accesses_parts(const struct iovec *parts, size_t count, size_t size, bool writes);

/* What a call sends is read before the order that the bytes carry, so before the call has its
 * result. No more than this is counted, or sending a buffer in pieces would take quadratic time. */
enum { EDO__MOST_CHECKED_OUTPUT = 256 << 10 };

#endif
