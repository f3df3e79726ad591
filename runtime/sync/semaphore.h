/* The semaphore's state, for the read-write lock that is built on it. */
#ifndef EDO_RUNTIME_SYNC_SEMAPHORE_H
#define EDO_RUNTIME_SYNC_SEMAPHORE_H

#include "runtime/task/operation.h"

#include <edo/semaphore.h>

struct edo_semaphore {
    edo__refs refs;
    struct edo__lock lock;
    bool closed;
    size_t available;
    struct edo__list waiters;
    /* Optional: told of each grant to a task that can crash. */
    void (*granted)(edo_semaphore *semaphore, const edo_task *task);
};

/* The edo__wait_ops of an operation that takes `amount` permits from `object`, from its `what` and
 * any other fields. */
#define EDO__ACQUIRING(...)                                                            \
    {                                                                                  \
        __VA_ARGS__, .attempt = edo__semaphore_attempt, .ready = edo__semaphore_ready, \
                     .long_hold = true, .withdrawn = edo__semaphore_withdrawn          \
    }

int edo__semaphore_attempt(struct edo__waiter *waiter, struct edo__list *woken);
bool edo__semaphore_ready(const struct edo__waiter *waiter);
void edo__semaphore_withdrawn(struct edo__waiter *waiter, struct edo__list *woken);

/* Called with the lock held: adds permits, serves the waiters that they suffice for, and unlocks.
 */
void edo__semaphore_add_and_unlock(edo_semaphore *semaphore, size_t permits);

#endif
