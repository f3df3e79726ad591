/* A recursive lock among the tasks of one node, served in order. A crash ends them all, so nothing
 * has to release it then. */
#ifndef EDO_RUNTIME_SIM_POSIX_RECURSIVE_LOCK_H
#define EDO_RUNTIME_SIM_POSIX_RECURSIVE_LOCK_H

#include "runtime/task/wait.h"

struct edo__recursive_lock {
    const edo_task *holder;
    uint64_t holder_id; /* which lasts if the holder ends */
    const void *taken_at;
    unsigned depth;
    struct edo__lock lock;
    struct edo__list waiters;
};

void edo__recursive_lock_init(struct edo__recursive_lock *lock);
/* Ignores abort and deadlines, and keeps errno. */
void edo__recursive_lock_acquire(struct edo__recursive_lock *lock, const struct edo__wait_ops *ops);
void edo__recursive_lock_release(struct edo__recursive_lock *lock);

/* Waits in the same way, until someone claims the waiter. */
void edo__wait_as_libc(struct edo__waiter waiter);

#endif
