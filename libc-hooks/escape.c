/* The hooks for calls that would leave the simulation: they fail the run instead. */
#include "libc-hooks/hook.h"

#include <alloca.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A hook that fails the run if the condition holds, and else passes the call on. */
#define ESCAPE_IF(binding, condition, advice, type, name, parameters, arguments) \
    HOOK(binding, type, name, EDO__UNWRAP parameters) {                          \
        if (edo__hooks && (condition)) edo__hooks->escape(#name, advice);        \
        return REAL(name)(EDO__UNWRAP arguments);                                \
    }
#define ESCAPE(binding, ...) ESCAPE_IF(binding, true, __VA_ARGS__)

#define FOREGROUND "run it in the foreground"

/* Only its caller shows what a fork is for. Servers that take plug-ins export their functions. */
static const char *advice_on_fork(const void *caller) {
    static const char in_background[] =
        "Redis forks to save, to rewrite its log and to feed a new replica, so give it "
        "--save '' --auto-aof-rewrite-percentage 0 and no replica, and use SAVE for BGSAVE";
    static const struct {
        const char *function, *advice;
    } known[] = {
        {"redisFork", in_background},
        {"serverFork", in_background},
        {"ngx_daemon", FOREGROUND ", with \"daemon off;\" and \"master_process off;\""},
        {"ngx_spawn_process", "nginx forks its workers, so give it \"master_process off;\""},
        {"daemon", FOREGROUND},
    };
    Dl_info place = {0}, hooks = {0};
    dladdr((const char *)caller - 1, &place);
    for (size_t i = 0; place.dli_sname && i < sizeof known / sizeof *known; i++) {
        if (strcasestr(place.dli_sname, known[i].function)) return known[i].advice;
    }
    dladdr((const void *)advice_on_fork, &hooks);
    if (place.dli_fbase == hooks.dli_fbase)
        return "use edo_sim_node_start for another process, or edo_spawn";
    return "a node has one process, so if it is becoming a daemon, " FOREGROUND ", and if it is "
           "starting workers or a job, set it to use threads or to do without";
}

/* clang-format off */

#define PROCESS advice_on_fork(__builtin_return_address(0))
#define EXEC "to come back as another program, restart the node after edo_sim_node_set_command"
#define CHILD "turn off what runs the other program, start that as a node with edo_sim_node_start, " \
              "or answer for it with EDO_REPLACE_LIBC"
ESCAPE(STRONG, PROCESS, pid_t, fork, (void), ())
X86_64_ONLY(REFUSE_SYSCALL(fork))
ESCAPE(WEAK, PROCESS, pid_t, _Fork, (void), ())
ESCAPE(WEAK, PROCESS, pid_t, forkpty, (void *a, void *b, void *c, void *d), (a, b, c, d))
ESCAPE(WEAK, FOREGROUND, int, daemon, (int a, int b), (a, b))
ESCAPE(STRONG, PROCESS, int, clone, (void *a, void *b, int c, void *d, void *e, void *f, void *g),
       (a, b, c, d, e, f, g))
REFUSE_SYSCALL(clone)
ESCAPE(WEAK, EXEC, int, execv, (const char *a, char **b), (a, b))
ESCAPE(WEAK, EXEC, int, execvp, (const char *a, char **b), (a, b))
ESCAPE(WEAK, EXEC, int, execve, (const char *a, char **b, char **c), (a, b, c))
REFUSE_SYSCALL(execve)
ESCAPE(WEAK, EXEC, int, execvpe, (const char *a, char **b, char **c), (a, b, c))
ESCAPE(WEAK, EXEC, int, fexecve, (int a, char **b, char **c), (a, b, c))
ESCAPE(WEAK, EXEC, int, execveat, (int a, const char *b, char **c, char **d, int e),
       (a, b, c, d, e))
REFUSE_SYSCALL(execveat)
ESCAPE(WEAK, CHILD, int, system, (void *a), (a))
ESCAPE(STRONG, CHILD, FILE *, popen, (void *a, void *b), (a, b))
ESCAPE(STRONG, CHILD, int, posix_spawn, (void *a, void *b, void *c, void *d, void *e, void *f),
       (a, b, c, d, e, f))
ESCAPE(STRONG, CHILD, int, posix_spawnp, (void *a, void *b, void *c, void *d, void *e, void *f),
       (a, b, c, d, e, f))

/* glibc has these from 2.39, and a program that looks for them in an older one finds the hooks. */
#define ESCAPE_NEW_SPAWN(name)                                                       \
    HOOK(WEAK, int, name, void *a, void *b, void *c, void *d, void *e, void *f) {    \
        if (edo__hooks) edo__hooks->escape(#name, CHILD);                            \
        return REAL(name) ? REAL(name)(a, b, c, d, e, f) : ENOSYS;                   \
    }
ESCAPE_NEW_SPAWN(pidfd_spawn)
ESCAPE_NEW_SPAWN(pidfd_spawnp)

/* clang-format on */

/* Uses fork: a real vfork's child must not return from a function, as it would from this. */
HOOK(STRONG, pid_t, vfork, void) {
    if (edo__hooks) edo__hooks->escape("vfork", PROCESS);
    return edo__hook_fork();
}
X86_64_ONLY(REFUSE_SYSCALL(vfork))

/* A hook that gathers its arguments into `argv` for the call, which may take more from `rest`. */
#define ESCAPE_LISTED(binding, name, call)                                         \
    HOOK(binding, int, name, const char *path, char *first, ...) {                 \
        if (edo__hooks) edo__hooks->escape(#name, EXEC);                           \
        va_list rest;                                                              \
        va_start(rest, first);                                                     \
        size_t count = 1;                                                          \
        for (const char *word = first; word; word = va_arg(rest, char *)) count++; \
        va_end(rest);                                                              \
        char **argv = (char **)alloca(count * sizeof *argv);                       \
        argv[0] = first;                                                           \
        va_start(rest, first);                                                     \
        for (size_t i = 1; i < count; i++) argv[i] = va_arg(rest, char *);         \
        int rc = call;                                                             \
        va_end(rest);                                                              \
        return rc;                                                                 \
    }

/* clang-format off */
ESCAPE_LISTED(WEAK, execl, edo__hook_execv(path, argv))
ESCAPE_LISTED(WEAK, execlp, edo__hook_execvp(path, argv))
ESCAPE_LISTED(WEAK, execle, edo__hook_execve(path, argv, va_arg(rest, char **)))

HOOK_ALIAS(WEAK, _IO_popen, popen);
HOOK_ALIAS(WEAK, __clone, clone);
HOOK_ALIAS(WEAK, __fork, fork);
HOOK_ALIAS(WEAK, __vfork, vfork);

HOOK_FILE(escape, fork);
