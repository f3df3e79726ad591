/* A recursive lock that passes straight to its oldest waiter. */
#include "runtime/sim/posix/recursive_lock.h"

#include "runtime/sim/core/blocking.h"
#include "runtime/sim/posix/process.h"

void edo__wait_as_libc(struct edo__waiter waiter) {
    int saved_errno = errno;
    waiter.task = edo__caller();
    EDO_SHIELD();
    edo__lock(waiter.lock);
    edo__wait_queued(&waiter);
    errno = saved_errno;
}

void edo__recursive_lock_init(struct edo__recursive_lock *lock) {
    *lock = (struct edo__recursive_lock){0};
    edo__list_init(&lock->waiters);
}

static bool try_acquire(struct edo__recursive_lock *lock) {
    assert(lock->holder || lock->depth == 0);
    assert(lock->holder || edo__list_empty(&lock->waiters)); /* so nobody jumps the queue */
    if (lock->holder && lock->holder != edo__current) return false;
    lock->holder = edo__current;
    lock->holder_id = edo__current->id;
    if (lock->depth++ > 0 || !edo__world.sim_task) return true;
    const struct edo__program_call *call = edo__world.sim_task->call;
    lock->taken_at = call ? call->caller : NULL;
    edo__member_takes_lock(&edo__world.sim_task->domain_member, false);
    return true;
}

static bool is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    const struct edo__recursive_lock *lock = waiter->object;
    return test(lock->holder_id, lock->taken_at);
}

void edo__recursive_lock_acquire(struct edo__recursive_lock *lock,
                                 const struct edo__wait_ops *ops) {
    if (try_acquire(lock)) return;
    const struct edo__program_call *call = edo__sim_task_of(edo__caller())->call;
    EDO__BLOCKING_CALL(call ? call->name : "a call on a file", call ? call->caller : NULL);
    const struct edo__wait_ops with_holder = {ops->what, .is_held_up = is_held_up};
    while (!try_acquire(lock)) edo__wait_as_libc(EDO__WAITER(&with_holder, lock, waiters));
}

void edo__recursive_lock_release(struct edo__recursive_lock *lock) {
    assert(lock->depth > 0);
    if (--lock->depth > 0) return;
    assert(lock->holder == edo__current);
    edo__domain_note_unlock(lock->holder_id);
    lock->holder = NULL;
    if (edo__list_empty(&lock->waiters)) return;
    /* Nothing else ends such a wait, so the first is still there to be claimed. */
    struct edo__waiter *next = EDO__CONTAINER(lock->waiters.next, struct edo__waiter, link);
    EDO__WOKEN(woken);
    if (edo__claim(next, 0, &woken)) {
        lock->holder = next->task;
        lock->holder_id = next->task->id;
    }
    edo__wake_all(&woken);
}
