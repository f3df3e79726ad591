/* Switches the hooks off while a signal handler runs: a signal comes at a real time, so its handler
 * must neither see the simulation nor move it. The calls of a node other than the test's concern
 * its simulated signals instead. */
#include "libc-hooks/hook.h"
#include "libc-hooks/signals.h"
#include "libc-hooks/sockets.h"

#include <signal.h>

/* A handler that takes only the number ignores the other two arguments, on both architectures. */
typedef void (*handler)(int number, siginfo_t *info, void *context);

static _Atomic(handler) handlers[NSIG];

struct sigaction edo__program_sigpipe_action;

static void call_handler(int number, siginfo_t *info, void *context) {
    const struct edo__hooks *hooks = edo__hooks;
    edo__hooks = NULL;
    atomic_load (&handlers[number])(number, info, context);
    edo__hooks = hooks;
}

/* ---- Signals that the simulator uses ---- */

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

static struct claim {
    int number;
    struct sigaction programs; /* as the kernel would have it */
} claims[2];

static struct claim *claim_of(int number) {
    for (size_t i = 0; i < sizeof claims / sizeof *claims; i++) {
        if (claims[i].number == number) return &claims[i];
    }
    return NULL;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    struct claim *claim = claim_of(number);
    if (!claim) return real_sigaction(number, action, old);
    struct sigaction before = claim->programs;
    if (action) claim->programs = *action;
    if (old) *old = before;
    return 0;
}

/* SIGVTALRM is one of them, and must not find the other's handler half done. */
void edo__signal_claim(int number, handler function) {
    struct sigaction ours = {.sa_sigaction = function,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER};
    struct claim *claim = claim_of(0);
    assert(claim);
    sigaddset(&ours.sa_mask, SIGVTALRM);
    real_sigaction(number, &ours, &claim->programs);
    claim->number = number;
}

void edo__signal_release(int number) {
    struct claim *claim = claim_of(number);
    claim->number = 0;
    real_sigaction(number, &claim->programs, NULL);
}

void edo__signal_pass_on(int number, siginfo_t *info, void *context) {
    struct claim *claim = claim_of(number);
    const struct sigaction action = claim->programs;
    if (action.sa_flags & (int)SA_RESETHAND) claim->programs.sa_handler = SIG_DFL;
    /* The kernel lets no instruction's signal be ignored. */
    if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
        action.sa_sigaction(number, info, context);
        return;
    }
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    edo__hooks = NULL;
    (void)raise(number);
}

void edo__signal_unblock(int number) {
    const struct edo__hooks *hooks = edo__hooks;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    edo__hooks = NULL;
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    edo__hooks = hooks;
}

/* ---- Actions ---- */

HOOK(STRONG, int, sigaction, int number, const struct sigaction *action, struct sigaction *old) {
    UNHOOKED_FOR_SANITIZERS();
    if (number <= 0 || number >= NSIG) return edo__hook_fails(EINVAL);
    if (number == SIGPIPE && edo__io_is_simulated())
        return edo__hooks->sockets->sigpipe_action(action, old);
    if (edo__signal_is_simulated(number))
        return RESULT(edo__hooks->signals->sigaction(number, action, old));
    if (number == SIGPIPE && action) edo__program_sigpipe_action = *action;
    handler before = handlers[number];
    struct sigaction wrapped;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != call_handler) {
        handlers[number] = action->sa_sigaction;
        wrapped = *action;
        wrapped.sa_sigaction = call_handler;
        action = &wrapped;
    }
    int rc = set_action(number, action, old);
    if (rc == 0 && old && old->sa_sigaction == call_handler) old->sa_sigaction = before;
    return rc;
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return REAL(sigaction)(number, action, old);
}

static sighandler_t install(int number, sighandler_t function, int flags) {
    struct sigaction action = {.sa_handler = function, .sa_flags = flags};
    struct sigaction old;
    return edo__hook_sigaction(number, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

HOOK(STRONG, sighandler_t, signal, int number, sighandler_t function) {
    UNHOOKED_FOR_SANITIZERS();
    return install(number, function, SA_RESTART);
}

/* What signal() stands for in strict ISO C. */
HOOK(WEAK, sighandler_t, __sysv_signal, int number, sighandler_t function) {
    return install(number, function, (int)(SA_RESETHAND | SA_NODEFER));
}

HOOK(WEAK, int, sigignore, int number) {
    return install(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

/* No simulated signal interrupts a call. */
HOOK(WEAK, int, siginterrupt, int number, int interrupts) {
    return edo__signal_is_simulated(number) ? 0 : REAL(siginterrupt)(number, interrupts);
}

/* Nor does a mask hold one back. */
HOOK(STRONG, int, sigpending, sigset_t *out) {
    if (!edo__node_has_signals()) return REAL(sigpending)(out);
    return out ? sigemptyset(out) : edo__hook_fails(EFAULT);
}

/* ---- Sending and waiting ---- */

HOOK(STRONG, int, raise, int number) {
    if (!edo__signal_is_simulated(number)) return REAL(raise)(number);
    edo__hooks->signals->raise(number);
    return 0;
}

static int wait_for(const char *call, const sigset_t *set, const sigset_t *unblocked) {
    if (!edo__node_has_signals()) edo__hooks->escape(call, "use edo_select, or edo_sleep");
    return edo__hooks->signals->wait(set, unblocked);
}

HOOK(STRONG, int, pause, void) {
    LIBC_CALL(true);
    return edo__hooks ? RESULT(wait_for("pause", NULL, NULL)) : REAL(pause)();
}
X86_64_ONLY(SYSCALL(pause))

HOOK(STRONG, int, sigsuspend, const sigset_t *mask) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sigsuspend)(mask);
    if (!mask) return edo__hook_fails(EFAULT);
    sigset_t unblocked;
    HOOK_OF(pthread_sigmask)(SIG_BLOCK, NULL, &unblocked);
    unblocked.__val[0] &= ~mask->__val[0];
    return RESULT(wait_for("sigsuspend", NULL, &unblocked));
}

HOOK(STRONG, int, sigwait, const sigset_t *set, int *number) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sigwait)(set, number);
    if (!set) return EFAULT;
    *number = wait_for("sigwait", set, NULL);
    assert(*number > 0); /* a wait for a set is never interrupted */
    return 0;
}

HOOK(STRONG, int, sigwaitinfo, const sigset_t *set, siginfo_t *info) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sigwaitinfo)(set, info);
    if (!set) return edo__hook_fails(EFAULT);
    int number = wait_for("sigwaitinfo", set, NULL);
    assert(sigismember(set, number) == 1);
    if (info) *info = (siginfo_t){.si_signo = number};
    return number;
}

/* With no time to wait, it is how a writer discards a SIGPIPE. */
HOOK(STRONG, int, sigtimedwait, const sigset_t *set, siginfo_t *info,
     const struct timespec *limit) {
    LIBC_CALL(!limit);
    if (edo__hooks && !limit) return edo__hook_sigwaitinfo(set, info);
    if (edo__hooks && (limit->tv_sec || limit->tv_nsec))
        edo__hooks->not_simulated("sigtimedwait with a timeout");
    return REAL(sigtimedwait)(set, info, limit);
}

HOOK_ALIAS(WEAK, __sigaction, sigaction);
HOOK_ALIAS(WEAK, __sigsuspend, sigsuspend);
HOOK_ALIAS(WEAK, bsd_signal, signal);
HOOK_ALIAS(WEAK, gsignal, raise);
HOOK_ALIAS(WEAK, ssignal, signal);
HOOK_ALIAS(WEAK, sysv_signal, __sysv_signal);

HOOK_FILE(signal, sigaction);
