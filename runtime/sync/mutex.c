/* The fair mutex: an unlock hands it straight to the oldest waiter. */
#include "runtime/sync/mutex.h"

#include "runtime/util/alloc.h"

int edo_mutex_new(edo_mutex **out) {
    if (!out) return -EINVAL;
    edo_mutex *mutex = edo__alloc(sizeof *mutex);
    if (!mutex) return -ENOMEM;
    edo__mutex_init(mutex);
    *out = mutex;
    return 0;
}

static void mutex_free(edo_mutex *mutex) {
    edo__held_lock_unlink(&mutex->hold);
    edo__free(mutex);
}

EDO__DEFINE_HANDLE(edo_mutex, mutex_free)

static void orphan(struct edo__held_lock *hold) {
    edo_mutex *mutex = EDO__CONTAINER(hold, edo_mutex, hold);
    assert(mutex->held);
    mutex->orphaned = true;
    edo_mutex_unlock(mutex);
}

/* Returns the result of the new holder's lock call. */
static inline int acquire_for(edo_mutex *mutex, const edo_task *to) {
    assert(edo__lock_held(&mutex->lock));
    assert(!mutex->held);
    assert(!edo__list_linked(&mutex->hold.link));
    mutex->held = true;
    atomic_store_explicit(&mutex->holder, to->id, memory_order_relaxed);
    if (EDO__LIKELY(!to->in_domain)) return 0;
    mutex->hold.orphan = orphan;
    edo__held_lock_link(&mutex->hold, to, edo__list_empty(&mutex->waiters));
    bool orphaned = mutex->orphaned;
    mutex->orphaned = false;
    return orphaned ? -EOWNERDEAD : 0;
}

static bool is_free(const struct edo__waiter *waiter) {
    return !((const edo_mutex *)waiter->object)->held;
}

static int attempt_lock(struct edo__waiter *waiter, struct edo__list *woken) {
    assert(!is_free(waiter) || edo__list_empty(waiter->list));
    return is_free(waiter) ? acquire_for(waiter->object, waiter->task) : -EAGAIN;
}

static uint64_t holder(const struct edo__waiter *waiter) {
    return atomic_load_explicit(&((edo_mutex *)waiter->object)->holder, memory_order_relaxed);
}

static bool is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    return test(holder(waiter), ((const edo_mutex *)waiter->object)->hold.taken_at);
}

static inline struct edo__waiter lock_waiter(edo_mutex *mutex) {
    static const struct edo__wait_ops ops = {"a mutex held by",        holder,
                                             .attempt = attempt_lock,  .ready = is_free,
                                             .is_held_up = is_held_up, .any_may_unlock = true};
    return EDO__WAITER(&ops, mutex, waiters);
}

int edo_mutex_lock(edo_mutex *mutex) {
    return mutex ? EDO__PERFORM(lock_waiter(mutex)) : -EINVAL;
}

int edo_mutex_try_lock(edo_mutex *mutex) {
    return mutex ? EDO__TRY(lock_waiter(mutex)) : -EINVAL;
}

edo_case edo_on_lock(edo_mutex *mutex) {
    return mutex ? edo__case(lock_waiter(mutex)) : EDO__BAD_CASE;
}

/* Only in the simulator. */
__attribute__((cold, noinline)) static void end_domain_hold(edo_mutex *mutex) {
    edo__domain_note_unlock(atomic_load_explicit(&mutex->holder, memory_order_relaxed));
    edo__list_remove(&mutex->hold.link);
}

void edo_mutex_unlock(edo_mutex *mutex) {
    if (!mutex) return;
    EDO__WOKEN(woken);
    edo__lock(&mutex->lock);
    if (EDO__UNLIKELY(edo__list_linked(&mutex->hold.link))) end_domain_hold(mutex);
    mutex->held = false;
    struct edo__waiter *next = edo__claim_next(&mutex->waiters, 0, &woken);
    if (next) next->result = acquire_for(mutex, next->task);
    edo__unlock(&mutex->lock);
    edo__wake_all(&woken);
}

/* A guard is the mutex under another type. */
int edo_mutex_hold(edo_mutex_guard **out, edo_mutex *mutex) {
    int rc = out ? edo_mutex_lock(mutex) : -EINVAL;
    if (rc == 0 || rc == -EOWNERDEAD) *out = (edo_mutex_guard *)mutex;
    return rc;
}

void edo_mutex_guard_release(edo_mutex_guard *guard) {
    edo_mutex_unlock((edo_mutex *)guard);
}
