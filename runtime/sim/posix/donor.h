/* Gives a fiber the thread-locals of a thread of its own.
 *
 * Only glibc can lay out a thread's storage, with errno, keys and what dlopen adds later. So it is
 * asked for a real thread, the donor, which at once goes to sleep with every signal blocked. The
 * run's own thread then takes on the donor's thread pointer for each of the fiber's steps. */
#ifndef EDO_RUNTIME_SIM_POSIX_DONOR_H
#define EDO_RUNTIME_SIM_POSIX_DONOR_H

#include "libc-hooks/threads.h"

#include <stdatomic.h>

struct edo__donor {
    pthread_t id;
    void *pointer;
    atomic_uint state;
    struct edo__key_set own_keys; /* an allocator's or a sanitizer's, which it ends itself */
};

/* 0, or pthread_create's error. */
int edo__donor_start(struct edo__donor *donor);

/* Calls fn with the donor's thread-locals in place of all but edo's. */
void edo__donor_lend(const struct edo__donor *donor, void (*fn)(void *arg), void *arg);

/* Waits until it is gone. No destructor runs for what the fiber has left. */
void edo__donor_stop(struct edo__donor *donor);

#endif
