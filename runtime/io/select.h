/* The steps of a select, which a dormant task takes one at a time. */
#ifndef EDO_RUNTIME_IO_SELECT_H
#define EDO_RUNTIME_IO_SELECT_H

#include "runtime/io/socket.h"

#include <limits.h>

enum { EDO__MAX_CASES = INT_MAX / 2 };

/* Iterates over the waiter's sockets. Pass NULL for the first; gives NULL after the last. */
static inline struct edo__socket *edo__socket_after(const struct edo__waiter *waiter,
                                                    struct edo__socket *socket) {
    if (!socket) return waiter->ops->events ? waiter->object : NULL;
    return waiter->ops->next_socket ? waiter->ops->next_socket(socket) : NULL;
}

/* Makes the cases the task's. Returns how many sockets they are on, or an error. */
int edo__select_prepare(edo_task *self, edo_case *cases, int count);

/* These two return the index of the case that was performed, whose waiter has its result, or
 * -EAGAIN. The second waits, on the task's stack, and may give another error. */
int edo__select_scan(edo_case *cases, int count, int offset);
int edo__select_await(edo_task *self, edo_case *cases, int count, int offset, int sockets);

/* The same for the outcome of a wait for the cases. */
static inline int edo__select_winner(edo_case *cases, int count, int outcome) {
    if (outcome < 0) return outcome;
    return outcome < count && edo__waiter_of(&cases[outcome])->result != -EAGAIN ? outcome
                                                                                 : -EAGAIN;
}

#endif
