/* The hooks for calls that would leave the simulation: they fail the run instead. */
#include "libc-hooks/hook.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/time.h>

/* A hook that fails the run if the condition holds, and else passes the call on. */
#define ESCAPE_IF(condition, advice, type, name, parameters, arguments)   \
    HOOK(type, name, EDO__UNWRAP parameters) {                            \
        if (edo__hooks && (condition)) edo__hooks->escape(#name, advice); \
        return REAL(name)(EDO__UNWRAP arguments);                         \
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

#define WAIT "use edo_select, or edo_sleep"
ESCAPE(WAIT, int, pause, (void), ())
ESCAPE(WAIT, int, sigwait, (void *a, void *b), (a, b))

/* clang-format on */

const void *const edo__escape_hook = (const void *)edo__hook_fork;
