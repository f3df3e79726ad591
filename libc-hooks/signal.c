/* Switches the hooks off while a signal handler runs: a signal comes at a real time, so its handler
 * must neither see the simulation nor move it. */
#include "libc-hooks/hook.h"
#include "libc-hooks/sockets.h"

#include <signal.h>

/* A handler that takes only the number ignores the other two arguments, on both architectures. */
typedef void (*handler)(int number, siginfo_t *info, void *context);

static _Atomic(handler) handlers[NSIG];

struct sigaction edo__programs_broken_pipe;

static void call_handler(int number, siginfo_t *info, void *context) {
    const struct edo__hooks *hooks = edo__hooks;
    edo__hooks = NULL;
    atomic_load (&handlers[number])(number, info, context);
    edo__hooks = hooks;
}

HOOK(int, sigaction, int number, const struct sigaction *action, struct sigaction *old) {
    if (number <= 0 || number >= NSIG) return edo__hook_fails(EINVAL);
    if (number == SIGPIPE && edo__in_world())
        return edo__hooks->sockets->on_broken_pipe(action, old);
    if (number == SIGPIPE && action) edo__programs_broken_pipe = *action;
    handler before = handlers[number];
    struct sigaction ours;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != call_handler) {
        handlers[number] = action->sa_sigaction;
        ours = *action;
        ours.sa_sigaction = call_handler;
        action = &ours;
    }
    int rc = REAL(sigaction)(number, action, old);
    if (rc == 0 && old && old->sa_sigaction == call_handler) old->sa_sigaction = before;
    return rc;
}

const void *const edo__signal_hook = (const void *)edo__hook_sigaction;

static sighandler_t install(int number, sighandler_t function, int flags) {
    struct sigaction action = {.sa_handler = function, .sa_flags = flags};
    struct sigaction old;
    return edo__hook_sigaction(number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

HOOK(sighandler_t, signal, int number, sighandler_t function) {
    return install(number, function, SA_RESTART);
}

/* What signal() stands for in strict ISO C. */
HOOK(sighandler_t, __sysv_signal, int number, sighandler_t function) {
    return install(number, function, (int)(SA_RESETHAND | SA_NODEFER));
}
