/* Gives a fiber the thread-locals of a thread of its own.
 *
 * Only glibc can lay out a thread's storage, with errno, keys and what dlopen adds later. So each
 * simulated thread gets a real one, which at once goes to sleep with every signal blocked. The
 * run's own thread then loads the sleeper's thread pointer (%fs or tpidr_el0) for each of the
 * fiber's steps. */
#ifndef EDO_RUNTIME_SIM_POSIX_TLS_THREAD_H
#define EDO_RUNTIME_SIM_POSIX_TLS_THREAD_H

#include "libc-hooks/threads.h"

#include <stdatomic.h>

/* Those of a command's libraries lie this far below the thread pointer, in the sleeper's stack,
 * far from the little that it uses, and so costs other programs nothing. */
enum { EDO__TLS_DISTANCE = 5 << 20, EDO__TLS_ROOM = 1 << 20, EDO__TLS_ALIGNMENT = 64 };

/* What they start with. */
struct edo__tls_image {
    char *bytes;
    size_t size, capacity;
    char *fixed; /* the binary's own, which end at the thread pointer */
    size_t fixed_size;
};

struct edo__tls_thread {
    pthread_t id;
    void *pointer, *stack;
    size_t stack_size;
    size_t place;  /* of that stack among the others */
    bool has_room; /* the test's own thread-locals have left it free */
    atomic_uint state;
    struct edo__key_set own_keys; /* an allocator's or a sanitizer's, which it ends itself */
};

void edo__tls_threads_begin(void);

/* `image` is a command's, or NULL. 0, or pthread_create's error. */
int edo__tls_thread_start(struct edo__tls_thread *tls_thread, const struct edo__tls_image *image);
/* Copies the image into the room, from that offset on. */
void edo__tls_thread_fill(const struct edo__tls_thread *tls_thread,
                          const struct edo__tls_image *image, size_t from);

/* Calls fn with the sleeping thread's thread-locals in place of all but edo's. */
void edo__tls_thread_run(const struct edo__tls_thread *tls_thread, void (*fn)(void *arg),
                         void *arg);

/* Waits until it is gone. No destructor runs for what the fiber has left. */
void edo__tls_thread_stop(struct edo__tls_thread *tls_thread);

#endif
