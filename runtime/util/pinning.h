/* Keeps a thread on one CPU, without passing that on to the threads and processes that it makes. */
#ifndef EDO_RUNTIME_UTIL_PINNING_H
#define EDO_RUNTIME_UTIL_PINNING_H

#include <pthread.h>

/* Keeps the calling thread on the CPU with this index among those that it may use, starting over
 * after the last. Returns 0 or a negative errno. */
int edo__pin_thread(unsigned index);
/* Gives it its mask back, if it was pinned. */
void edo__unpin_thread(void);

/* Between these two a pinned thread has its whole mask, for a new process to inherit. */
void edo__suspend_pinning(void);
void edo__resume_pinning(void);

/* As pthread_create, but the new thread is not pinned. */
int edo__create_thread(pthread_t *out, const pthread_attr_t *attributes, void *(*fn)(void *),
                       void *arg);

#endif
