/* The hooks for condition variables, semaphores, barriers and futexes. */
#include "libc-hooks/hook.h"

#include "libc-hooks/sync.h"
#include "libc-hooks/timespec.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>

bool edo__abstime_to_deadline(clockid_t clock, const struct timespec *time, int64_t *deadline) {
    if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) ||
        (time && !edo__is_normalised(time)))
        return false;
    enum edo__hooked_clock which = clock == CLOCK_REALTIME ? EDO__WALL : EDO__MONOTONIC;
    *deadline =
        time ? edo__hooks->locks->to_monotonic(which, edo__nanoseconds_of(time)) : EDO__NO_DEADLINE;
    assert(*deadline != EDO__NO_WAIT); /* or a timed lock would give EBUSY for ETIMEDOUT */
    return true;
}

int edo__thrd_result(int error) {
    assert(error >= 0); /* the tables for locks and threads give positive error numbers */
    switch (error) {
    case 0: return thrd_success;
    case EBUSY: return thrd_busy;
    case ETIMEDOUT: return thrd_timedout;
    case ENOMEM: return thrd_nomem;
    default: return thrd_error;
    }
}

static int wake(const void *object, int max_woken) {
    int woken = edo__hooks->locks->wake(object, EDO__ANY_BITS, max_woken);
    assert(woken <= max_woken); /* or one sem_post would admit two waiters */
    return woken;
}

/* ---- Conditions ---- */

static clockid_t clock_of(const pthread_cond_t *condition) {
    enum { MONOTONIC = 2 }; /* glibc's flag */
    return condition->__data.__wrefs & MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME;
}

/* A signal orders nothing: only the mutex does. */
static int await_signal(const struct edo__sync_call *call, void *condition, void *mutex,
                        clockid_t clock, const void *time) {
    const struct edo__lock_hooks *locks = edo__hooks->locks;
    int64_t deadline = 0;
    if (!edo__abstime_to_deadline(clock, time, &deadline)) return EINVAL;
    int error = locks->unlock(call, mutex, edo__mutex_mode(mutex));
    if (error) return error;
    error = locks->wait(call, condition, EDO__WAIT_CONDITION, EDO__ANY_BITS, deadline);
    locks->lock(call, mutex, edo__mutex_mode(mutex), EDO__NO_DEADLINE);
    return error;
}

static int send_signal(const void *condition, int max_woken) {
    wake(condition, max_woken);
    return 0;
}

/* clang-format off */

SYNC_HOOK(STRONG, pthread_cond_wait, (void *condition, void *mutex), (condition, mutex),
          await_signal(call, condition, mutex, CLOCK_MONOTONIC, NULL))
SYNC_HOOK(STRONG, pthread_cond_timedwait, (void *condition, void *mutex, const void *time),
          (condition, mutex, time), await_signal(call, condition, mutex, clock_of(condition), time))
SYNC_HOOK(STRONG, pthread_cond_clockwait,
          (void *condition, void *mutex, clockid_t clock, const void *time),
          (condition, mutex, clock, time), await_signal(call, condition, mutex, clock, time))
SYNC_HOOK(STRONG, pthread_cond_signal, (void *condition), (condition), send_signal(condition, 1))
SYNC_HOOK(STRONG, pthread_cond_broadcast, (void *condition), (condition),
          send_signal(condition, INT_MAX))

SYNC_HOOK(WEAK, cnd_wait, (void *condition, void *mutex), (condition, mutex),
          edo__thrd_result(await_signal(call, condition, mutex, CLOCK_MONOTONIC, NULL)))
SYNC_HOOK(WEAK, cnd_timedwait, (void *condition, void *mutex, const void *time),
          (condition, mutex, time),
          edo__thrd_result(await_signal(call, condition, mutex, clock_of(condition), time)))
SYNC_HOOK(WEAK, cnd_signal, (void *condition), (condition),
          edo__thrd_result(send_signal(condition, 1)))
SYNC_HOOK(WEAK, cnd_broadcast, (void *condition), (condition),
          edo__thrd_result(send_signal(condition, INT_MAX)))

/* clang-format on */

/* ---- Semaphores. libc keeps the count, and a post goes straight to a waiter if there is one. */

FORGETTING_HOOK(STRONG, sem_init, (void *object, int shared, unsigned count),
                (object, shared, count))

HOOK(STRONG, int, sem_trywait, sem_t *semaphore);

static bool try_take(sem_t *semaphore) {
    int count = 0;
    if (sem_getvalue(semaphore, &count) != 0 || count == 0 || REAL(sem_trywait)(semaphore) != 0)
        return false;
    edo__hooks->locks->acquire(semaphore);
    return true;
}

int edo__hook_sem_trywait(sem_t *semaphore) {
    if (!edo__hooks) return REAL(sem_trywait)(semaphore);
    SYNC_CALL(sem_trywait);
    if (try_take(semaphore)) return 0;
    edo__hooks->locks->back_off(call);
    return edo__hook_fails(EAGAIN);
}

static int take(const struct edo__sync_call *call, sem_t *semaphore, clockid_t clock,
                const void *time) {
    int64_t deadline = 0;
    if (!edo__abstime_to_deadline(clock, time, &deadline)) return edo__hook_fails(EINVAL);
    int error = ERESTART;
    while (error == ERESTART) {
        if (try_take(semaphore)) return 0;
        error =
            edo__hooks->locks->wait(call, semaphore, EDO__WAIT_SEMAPHORE, EDO__ANY_BITS, deadline);
    }
    if (!error) edo__hooks->locks->acquire(semaphore);
    return RESULT(-error);
}

/* clang-format off */

SYNC_HOOK(STRONG, sem_wait, (sem_t *semaphore), (semaphore),
          take(call, semaphore, CLOCK_REALTIME, NULL))
SYNC_HOOK(STRONG, sem_timedwait, (sem_t *semaphore, const void *time), (semaphore, time),
          take(call, semaphore, CLOCK_REALTIME, time))
SYNC_HOOK(WEAK, sem_clockwait, (sem_t *semaphore, clockid_t clock, const void *time),
          (semaphore, clock, time), take(call, semaphore, clock, time))

/* clang-format on */

HOOK(STRONG, int, sem_post, sem_t *semaphore) {
    if (!edo__hooks) return REAL(sem_post)(semaphore);
    SYNC_CALL(sem_post);
    edo__hooks->locks->release(semaphore);
    return wake(semaphore, 1) ? 0 : REAL(sem_post)(semaphore);
}

/* ---- Barriers ---- */

FORGETTING_HOOK(STRONG, pthread_barrier_init, (void *object, const void *how, unsigned parties),
                (object, how, parties))

/* Those that waited acquire by the second name, or they would also follow whoever has already come
 * back for the next round. */
HOOK(STRONG, int, pthread_barrier_wait, void *barrier) {
    if (!edo__hooks) return REAL(pthread_barrier_wait)(barrier);
    SYNC_CALL(pthread_barrier_wait);
    const struct edo__lock_hooks *locks = edo__hooks->locks;
    unsigned parties = ((const unsigned *)barrier)[2]; /* where glibc keeps it */
    if (locks->waiting(barrier) + 1 < parties) {
        locks->release(barrier);
        locks->wait(call, barrier, EDO__WAIT_BARRIER, EDO__ANY_BITS, EDO__NO_DEADLINE);
        locks->acquire(edo__second_name(barrier));
        return 0;
    }
    locks->acquire(barrier);
    locks->release(edo__second_name(barrier));
    wake(barrier, INT_MAX);
    return PTHREAD_BARRIER_SERIAL_THREAD;
}

/* ---- Futexes. They order nothing: the atomics on their words do. ---- */

static int futex_wait(const struct edo__sync_call *call, const uint32_t *word, int operation,
                      uint32_t expected, const struct timespec *time, uint32_t bits) {
    int64_t deadline = 0;
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (!edo__abstime_to_deadline(clock, time, &deadline) || (time && time->tv_sec < 0))
        return EINVAL;
    if (time && (operation & FUTEX_CMD_MASK) == FUTEX_WAIT &&
        __builtin_add_overflow(edo__hooks->clock(NULL, EDO__MONOTONIC), edo__nanoseconds_of(time),
                               &deadline))
        deadline = EDO__NO_DEADLINE;
    if (!word) return EFAULT;
    while (*word == expected) {
        int error = edo__hooks->locks->wait(call, word, EDO__WAIT_FUTEX, bits, deadline);
        if (error != ERESTART) return error;
    }
    return EAGAIN;
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
long edo__futex(const void *caller, const long *arg) {
    SYNC_CALL_FROM("futex", caller);
    const uint32_t *word = (const uint32_t *)arg[0];
    int command = (int)arg[1] & FUTEX_CMD_MASK;
    bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? (uint32_t)arg[5] : EDO__ANY_BITS;
    if (bits == 0 || (uintptr_t)word % sizeof *word) return -EINVAL;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
        return -futex_wait(call, word, (int)arg[1], (uint32_t)arg[2], (const void *)arg[3], bits);
    if (command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET)
        edo__hooks->escape("this futex operation", "only waits and wakes are simulated");
    return edo__hooks->locks->wake(word, bits, (int)arg[2] > 0 ? (int)arg[2] : 1);
}
/* NOLINTEND(performance-no-int-to-ptr) */

HOOK_FILE(waits, pthread_cond_wait);
