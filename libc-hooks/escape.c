/* The hooks for calls that would leave the simulation: they fail the run instead. */
#include "libc-hooks/hook.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/time.h>

#define UNWRAP(...) __VA_ARGS__

/* A hook that fails the run if the condition holds, and else passes the call on. */
#define ESCAPE_IF(condition, advice, type, name, parameters, arguments)   \
    HOOK(type, name, UNWRAP parameters) {                                 \
        if (edo__hooks && (condition)) edo__hooks->escape(#name, advice); \
        return REAL(name)(UNWRAP arguments);                              \
    }
#define ESCAPE(...) ESCAPE_IF(true, __VA_ARGS__)

/* clang-format off */

#define THREAD "use edo_spawn or edo_spawn_blocking"
ESCAPE(THREAD, int, pthread_create, (void *a, void *b, void *c, void *d), (a, b, c, d))
ESCAPE(THREAD, int, thrd_create, (void *a, void *b, void *c), (a, b, c))
ESCAPE("use edo_join", int, pthread_join, (pthread_t a, void *b), (a, b))

#define PROCESS "use edo_sim_node_start for another process, or edo_spawn"
ESCAPE(PROCESS, pid_t, fork, (void), ())
ESCAPE(PROCESS, int, system, (void *a), (a))
ESCAPE(PROCESS, FILE *, popen, (void *a, void *b), (a, b))
ESCAPE(PROCESS, int, posix_spawn, (void *a, void *b, void *c, void *d, void *e, void *f),
       (a, b, c, d, e, f))
ESCAPE(PROCESS, int, posix_spawnp, (void *a, void *b, void *c, void *d, void *e, void *f),
       (a, b, c, d, e, f))

#define TIMER "use edo_sleep, edo_interval_tick or EDO_TIMEOUT"
ESCAPE(TIMER, int, timer_create, (int a, void *b, void *c), (a, b, c))
ESCAPE(TIMER, int, timer_settime, (void *a, int b, void *c, void *d), (a, b, c, d))
ESCAPE(TIMER, int, timerfd_create, (int a, int b), (a, b))
ESCAPE(TIMER, int, timerfd_settime, (int a, int b, void *c, void *d), (a, b, c, d))
ESCAPE_IF(a > 0, TIMER, unsigned, alarm, (unsigned a), (a))
ESCAPE_IF(a > 0, TIMER, unsigned, ualarm, (unsigned a, unsigned b), (a, b))
ESCAPE_IF(b && timerisset(&b->it_value), TIMER, int, setitimer,
          (int a, const struct itimerval *b, void *c), (a, b, c))

/* With a timeout of zero these do not wait. */
#define WAIT "use edo_select, or edo_sleep"
#define WAITS(span) (!(span) || (span)->tv_sec || (span)->tv_nsec)
ESCAPE_IF(c != 0, WAIT, int, poll, (void *a, nfds_t b, int c), (a, b, c))
ESCAPE_IF(c != 0, WAIT, int, __poll_chk, (void *a, nfds_t b, int c, size_t d), (a, b, c, d))
ESCAPE_IF(WAITS(c), WAIT, int, ppoll, (void *a, nfds_t b, const struct timespec *c, void *d),
          (a, b, c, d))
ESCAPE_IF(WAITS(c), WAIT, int, __ppoll_chk,
          (void *a, nfds_t b, const struct timespec *c, void *d, size_t e), (a, b, c, d, e))
ESCAPE_IF(!e || timerisset(e), WAIT, int, select,
          (int a, void *b, void *c, void *d, struct timeval *e), (a, b, c, d, e))
ESCAPE_IF(WAITS(e), WAIT, int, pselect,
          (int a, void *b, void *c, void *d, const struct timespec *e, void *f), (a, b, c, d, e, f))
ESCAPE_IF(d != 0, WAIT, int, epoll_wait, (int a, void *b, int c, int d), (a, b, c, d))
ESCAPE_IF(d != 0, WAIT, int, epoll_pwait, (int a, void *b, int c, int d, void *e), (a, b, c, d, e))
ESCAPE(WAIT, int, pause, (void), ())
ESCAPE(WAIT, int, sigwait, (void *a, void *b), (a, b))

#define CONDITION "use edo_cond_wait"
ESCAPE(CONDITION, int, pthread_cond_wait, (void *a, void *b), (a, b))
ESCAPE(CONDITION, int, pthread_cond_timedwait, (void *a, void *b, void *c), (a, b, c))
ESCAPE(CONDITION, int, pthread_cond_clockwait, (void *a, void *b, int c, void *d), (a, b, c, d))
ESCAPE(CONDITION, int, cnd_wait, (void *a, void *b), (a, b))
ESCAPE(CONDITION, int, cnd_timedwait, (void *a, void *b, void *c), (a, b, c))
ESCAPE("use edo_barrier_wait", int, pthread_barrier_wait, (void *a), (a))

/* clang-format on */

const void *const edo__escape_hook = (const void *)edo__hook_fork;

/* ---- Locks: these escape only where they would wait ---- */

#define LOCK(attempt, advice, name, parameters, arguments)    \
    HOOK(int, name, UNWRAP parameters) {                      \
        if (!edo__hooks) return REAL(name)(UNWRAP arguments); \
        int rc = (attempt);                                   \
        if (rc == EBUSY) edo__hooks->escape(#name, advice);   \
        return rc;                                            \
    }

/* All tasks are one thread, so a recursive mutex would let a second one in. Two such mutexes that
 * are held at once may share an entry, and then one goes unwatched. */
static int try_mutex(pthread_mutex_t *mutex) {
    static struct holder {
        const pthread_mutex_t *mutex;
        uint64_t task;
    } holders[61];
    int rc = pthread_mutex_trylock(mutex);
    if (rc != 0 || (mutex->__data.__kind & 3) != PTHREAD_MUTEX_RECURSIVE) return rc;
    struct holder *holder = &holders[(uintptr_t)mutex % (sizeof holders / sizeof *holders)];
    if (mutex->__data.__count == 1) *holder = (struct holder){mutex, edo__hooks->task()};
    return holder->mutex == mutex && holder->task != edo__hooks->task() ? EBUSY : 0;
}

static int try_semaphore(sem_t *semaphore) {
    return sem_trywait(semaphore) == 0 ? 0 : errno == EAGAIN ? EBUSY : -1;
}

/* clang-format off */

#define MUTEX "it is held, perhaps by a task that is waiting; use edo_mutex_lock"
LOCK(try_mutex(a), MUTEX, pthread_mutex_lock, (void *a), (a))
LOCK(try_mutex(a), MUTEX, pthread_mutex_timedlock, (void *a, void *b), (a, b))
LOCK(try_mutex(a), MUTEX, pthread_mutex_clocklock, (void *a, int b, void *c), (a, b, c))
LOCK(try_mutex(a), MUTEX, mtx_lock, (void *a), (a))
LOCK(pthread_spin_trylock(a), MUTEX, pthread_spin_lock, (void *a), (a))

#define RWLOCK "it is held, perhaps by a task that is waiting; use edo_rwlock"
LOCK(pthread_rwlock_tryrdlock(a), RWLOCK, pthread_rwlock_rdlock, (void *a), (a))
LOCK(pthread_rwlock_trywrlock(a), RWLOCK, pthread_rwlock_wrlock, (void *a), (a))

#define SEMAPHORE "use edo_semaphore_acquire"
LOCK(try_semaphore(a), SEMAPHORE, sem_wait, (void *a), (a))
LOCK(try_semaphore(a), SEMAPHORE, sem_timedwait, (void *a, void *b), (a, b))

/* clang-format on */
