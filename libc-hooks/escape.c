/* The hooks for calls that would leave the simulation: they fail the run instead. */
#include "libc-hooks/hook.h"

#include <alloca.h>
#include <stdarg.h>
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

#define PROCESS "use edo_sim_node_start for another process, or edo_spawn"
ESCAPE(PROCESS, pid_t, fork, (void), ())
ESCAPE(PROCESS, pid_t, _Fork, (void), ())
ESCAPE(PROCESS, pid_t, forkpty, (void *a, void *b, void *c, void *d), (a, b, c, d))
ESCAPE("run it in the foreground", int, daemon, (int a, int b), (a, b))
ESCAPE(PROCESS, int, clone, (void *a, void *b, int c, void *d, void *e, void *f, void *g),
       (a, b, c, d, e, f, g))
ESCAPE(PROCESS, int, execv, (const char *a, char **b), (a, b))
ESCAPE(PROCESS, int, execvp, (const char *a, char **b), (a, b))
ESCAPE(PROCESS, int, execve, (const char *a, char **b, char **c), (a, b, c))
ESCAPE(PROCESS, int, execvpe, (const char *a, char **b, char **c), (a, b, c))
ESCAPE(PROCESS, int, fexecve, (int a, char **b, char **c), (a, b, c))
ESCAPE(PROCESS, int, execveat, (int a, const char *b, char **c, char **d, int e), (a, b, c, d, e))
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

/* clang-format on */

const void *const edo__escape_hook = (const void *)edo__hook_fork;

/* The child of a real one must not return from a function, as it would from this. */
HOOK(pid_t, vfork, void) {
    if (edo__hooks) edo__hooks->escape("vfork", PROCESS);
    return edo__hook_fork();
}

/* A hook that gathers its arguments into `words` for the call, which may take more from `rest`. */
#define ESCAPE_LISTED(name, call)                                                  \
    HOOK(int, name, const char *path, char *first, ...) {                          \
        if (edo__hooks) edo__hooks->escape(#name, PROCESS);                        \
        va_list rest;                                                              \
        va_start(rest, first);                                                     \
        size_t count = 1;                                                          \
        for (const char *word = first; word; word = va_arg(rest, char *)) count++; \
        va_end(rest);                                                              \
        char **words = (char **)alloca(count * sizeof *words);                     \
        words[0] = first;                                                          \
        va_start(rest, first);                                                     \
        for (size_t i = 1; i < count; i++) words[i] = va_arg(rest, char *);        \
        int rc = call;                                                             \
        va_end(rest);                                                              \
        return rc;                                                                 \
    }

/* clang-format off */
ESCAPE_LISTED(execl, edo__hook_execv(path, words))
ESCAPE_LISTED(execlp, edo__hook_execvp(path, words))
ESCAPE_LISTED(execle, edo__hook_execve(path, words, va_arg(rest, char **)))
