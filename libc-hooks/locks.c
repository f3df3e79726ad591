/* The hooks for mutexes, spin locks, read-write locks and once-only routines. */
#include "libc-hooks/hook.h"

#include "libc-hooks/sync.h"

#include <pthread.h>

enum edo__lock_mode edo__mutex_mode(const void *mutex) {
    switch (((const pthread_mutex_t *)mutex)->__data.__kind & 3) {
    case PTHREAD_MUTEX_RECURSIVE: return EDO__LOCK_RECURSIVE;
    case PTHREAD_MUTEX_ERRORCHECK: return EDO__LOCK_CHECKED;
    default: return EDO__LOCK_NORMAL;
    }
}

static int acquire(const struct edo__sync_call *call, const void *lock, enum edo__lock_mode mode) {
    return edo__hooks->locks->lock(call, lock, mode, EDO__NO_DEADLINE);
}

static int try_acquire(const struct edo__sync_call *call, const void *lock,
                       enum edo__lock_mode mode) {
    return edo__hooks->locks->lock(call, lock, mode, EDO__NO_WAIT);
}

static int acquire_until(const struct edo__sync_call *call, const void *lock,
                         enum edo__lock_mode mode, clockid_t clock, const struct timespec *time) {
    int64_t deadline = 0;
    if (edo__abstime_to_deadline(clock, time, &deadline))
        return edo__hooks->locks->lock(call, lock, mode, deadline);
    /* A mutex looks at the time only if it has to wait. */
    bool is_mutex = mode != EDO__LOCK_READ && mode != EDO__LOCK_WRITE;
    return is_mutex && try_acquire(call, lock, mode) == 0 ? 0 : EINVAL;
}

static int release(const struct edo__sync_call *call, const void *lock, enum edo__lock_mode mode) {
    return edo__hooks->locks->unlock(call, lock, mode);
}

/* clang-format off */

FORGETTING_HOOK(STRONG, pthread_mutex_init, (void *object, const void *how), (object, how))
SYNC_HOOK(STRONG, pthread_mutex_lock, (void *lock), (lock),
          acquire(call, lock, edo__mutex_mode(lock)))
SYNC_HOOK(STRONG, pthread_mutex_trylock, (void *lock), (lock),
          try_acquire(call, lock, edo__mutex_mode(lock)))
SYNC_HOOK(STRONG, pthread_mutex_timedlock, (void *lock, const void *time), (lock, time),
          acquire_until(call, lock, edo__mutex_mode(lock), CLOCK_REALTIME, time))
SYNC_HOOK(WEAK, pthread_mutex_clocklock, (void *lock, clockid_t clock, const void *time),
          (lock, clock, time), acquire_until(call, lock, edo__mutex_mode(lock), clock, time))
SYNC_HOOK(STRONG, pthread_mutex_unlock, (void *lock), (lock),
          release(call, lock, edo__mutex_mode(lock)))

FORGETTING_HOOK(WEAK, mtx_init, (void *object, int type), (object, type))
SYNC_HOOK(WEAK, mtx_lock, (void *lock), (lock),
          edo__thrd_result(acquire(call, lock, edo__mutex_mode(lock))))
SYNC_HOOK(WEAK, mtx_trylock, (void *lock), (lock),
          edo__thrd_result(try_acquire(call, lock, edo__mutex_mode(lock))))
SYNC_HOOK(WEAK, mtx_timedlock, (void *lock, const void *time), (lock, time),
          edo__thrd_result(acquire_until(call, lock, edo__mutex_mode(lock), CLOCK_REALTIME, time)))
SYNC_HOOK(WEAK, mtx_unlock, (void *lock), (lock),
          edo__thrd_result(release(call, lock, edo__mutex_mode(lock))))

FORGETTING_HOOK(STRONG, pthread_spin_init, (void *object, int shared), (object, shared))
FORGETTING_HOOK(STRONG, pthread_spin_destroy, (void *object), (object))
SYNC_HOOK(STRONG, pthread_spin_lock, (void *lock), (lock), acquire(call, lock, EDO__LOCK_SPIN))
SYNC_HOOK(STRONG, pthread_spin_trylock, (void *lock), (lock),
          try_acquire(call, lock, EDO__LOCK_SPIN))
SYNC_HOOK(STRONG, pthread_spin_unlock, (void *lock), (lock), release(call, lock, EDO__LOCK_SPIN))

FORGETTING_HOOK(STRONG, pthread_rwlock_init, (void *object, const void *how), (object, how))
FORGETTING_HOOK(STRONG, pthread_rwlock_destroy, (void *object), (object))
SYNC_HOOK(STRONG, pthread_rwlock_rdlock, (void *lock), (lock), acquire(call, lock, EDO__LOCK_READ))
SYNC_HOOK(STRONG, pthread_rwlock_wrlock, (void *lock), (lock), acquire(call, lock, EDO__LOCK_WRITE))
SYNC_HOOK(STRONG, pthread_rwlock_tryrdlock, (void *lock), (lock),
          try_acquire(call, lock, EDO__LOCK_READ))
SYNC_HOOK(STRONG, pthread_rwlock_trywrlock, (void *lock), (lock),
          try_acquire(call, lock, EDO__LOCK_WRITE))
SYNC_HOOK(STRONG, pthread_rwlock_timedrdlock, (void *lock, const void *time), (lock, time),
          acquire_until(call, lock, EDO__LOCK_READ, CLOCK_REALTIME, time))
SYNC_HOOK(STRONG, pthread_rwlock_timedwrlock, (void *lock, const void *time), (lock, time),
          acquire_until(call, lock, EDO__LOCK_WRITE, CLOCK_REALTIME, time))
SYNC_HOOK(WEAK, pthread_rwlock_clockrdlock, (void *lock, clockid_t clock, const void *time),
          (lock, clock, time), acquire_until(call, lock, EDO__LOCK_READ, clock, time))
SYNC_HOOK(WEAK, pthread_rwlock_clockwrlock, (void *lock, clockid_t clock, const void *time),
          (lock, clock, time), acquire_until(call, lock, EDO__LOCK_WRITE, clock, time))
SYNC_HOOK(STRONG, pthread_rwlock_unlock, (void *lock), (lock), release(call, lock, EDO__LOCK_WRITE))

/* clang-format on */

HOOK(STRONG, int, pthread_mutex_destroy, void *lock) {
    if (edo__hooks && edo__hooks->locks->is_held(lock)) return EBUSY;
    if (edo__hooks) edo__forget_object("pthread_mutex_destroy", __builtin_return_address(0), lock);
    return REAL(pthread_mutex_destroy)(lock);
}

HOOK(WEAK, void, mtx_destroy, void *lock) {
    if (edo__hooks) edo__forget_object("mtx_destroy", __builtin_return_address(0), lock);
    REAL(mtx_destroy)(lock);
}

/* ---- Once ---- */

/* As glibc writes it, or TSan in its place, so that this holds outside the run too. */
#define ONCE_DONE (__tsan_get_current_fiber ? 1 : 2)
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((weak, visibility("default"))) void *__tsan_get_current_fiber(void);

/* The routine runs between two calls, so that it can be preempted as any other code can. */
struct once_call {
    const char *name;
    const void *caller;
    const void *once;
};

#define ONCE_CALL(name, once) (&(struct once_call){#name, __builtin_return_address(0), (once)})

static void acquire_once(const struct once_call *once) {
    SYNC_CALL_FROM(once->name, once->caller);
    __attribute__((unused)) int error = acquire(call, once->once, EDO__LOCK_ONCE);
    assert(error == 0); /* this mode has neither a deadline nor a check for deadlock */
}

static void release_once(const struct once_call *const *once) {
    SYNC_CALL_FROM((*once)->name, (*once)->caller);
    release(call, (*once)->once, EDO__LOCK_ONCE);
}

/* If a crash or an exception cuts the routine short, the next caller runs it again. */
static void run_once(const struct once_call *once, pthread_once_t *state, void (*routine)(void)) {
    if (*state & ONCE_DONE) {
        SYNC_CALL_FROM(once->name, once->caller);
        edo__hooks->locks->acquire(state);
        return;
    }
    acquire_once(once);
    __attribute__((cleanup(release_once), unused)) const struct once_call *held = once;
    if (*state & ONCE_DONE) return;
    routine();
    edo__hooks->locks->release(state); /* others can see that it is done before it is unlocked */
    *state = ONCE_DONE;
}

HOOK(STRONG, int, pthread_once, pthread_once_t *once, void (*routine)(void)) {
    if (!edo__hooks) return REAL(pthread_once)(once, routine);
    run_once(ONCE_CALL(pthread_once, once), once, routine);
    return 0;
}

HOOK(WEAK, void, call_once, once_flag *once, void (*routine)(void)) {
    if (edo__hooks)
        run_once(ONCE_CALL(call_once, once), &once->__data, routine);
    else
        edo__hook_pthread_once(&once->__data, routine);
}

/* ---- Guards of C++'s static variables: pthread_once split into three calls ---- */

/* The first byte is the ABI's. The second serves where these hooks have displaced a C++ runtime
 * that was linked statically. They are weak because TSan links in its own. */
struct guard {
    atomic_bool done, busy;
};

static void leave_guard(const struct once_call *once, struct guard *guard) {
    if (edo__hooks)
        release_once(&once);
    else
        guard->busy = false;
}

HOOK(WEAK, void, __cxa_guard_abort, struct guard *guard) {
    if (!edo__hooks && REAL(__cxa_guard_abort))
        REAL(__cxa_guard_abort)(guard);
    else
        leave_guard(ONCE_CALL(__cxa_guard_abort, guard), guard);
}

HOOK(WEAK, int, __cxa_guard_acquire, struct guard *guard) {
    const struct once_call *once = ONCE_CALL(__cxa_guard_acquire, guard);
    if (edo__hooks)
        acquire_once(once);
    else if (REAL(__cxa_guard_acquire))
        return REAL(__cxa_guard_acquire)(guard);
    while (!edo__hooks && atomic_exchange(&guard->busy, true)) sched_yield();
    if (!guard->done) return 1;
    leave_guard(once, guard);
    return 0;
}

HOOK(WEAK, void, __cxa_guard_release, struct guard *guard) {
    if (!edo__hooks && REAL(__cxa_guard_release)) {
        REAL(__cxa_guard_release)(guard);
        return;
    }
    if (edo__hooks) edo__hooks->locks->release(guard); /* for the compiler's own load of `done` */
    guard->done = true;
    leave_guard(ONCE_CALL(__cxa_guard_release, guard), guard);
}

HOOK_FILE(locks, pthread_mutex_lock);
