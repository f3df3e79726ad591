/* Switches the hooks off while a signal handler runs: a signal comes at a real time, so its handler
 * must neither see the simulation nor move it. The calls of a node other than the test's concern
 * its simulated signals instead. */
#include "libc-hooks/hook.h"
#include "libc-hooks/machine.h"
#include "libc-hooks/signals.h"
#include "libc-hooks/timespec.h"

#include <setjmp.h>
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
} claims[3];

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
    if (edo__signal_is_simulated(number) || (number == SIGPIPE && edo__io_is_simulated()))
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

static uint64_t *interrupting(void) {
    assert(edo__hooks);
    return &edo__hooks->machine->process()->interrupting_signals;
}

HOOK(STRONG, sighandler_t, signal, int number, sighandler_t function) {
    UNHOOKED_FOR_SANITIZERS();
    bool interrupts = edo__signal_is_simulated(number) && *interrupting() >> (number - 1) & 1;
    return install(number, function, interrupts ? 0 : SA_RESTART);
}

/* What signal() stands for in strict ISO C. */
HOOK(WEAK, sighandler_t, __sysv_signal, int number, sighandler_t function) {
    return install(number, function, (int)(SA_RESETHAND | SA_NODEFER));
}

HOOK(WEAK, int, sigignore, int number) {
    return install(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

HOOK(WEAK, int, siginterrupt, int number, int interrupts) {
    if (!edo__signal_is_simulated(number)) return REAL(siginterrupt)(number, interrupts);
    uint64_t bit = UINT64_C(1) << (number - 1);
    struct sigaction action = {0};
    edo__hooks->signals->sigaction(number, NULL, &action);
    *interrupting() = interrupts ? *interrupting() | bit : *interrupting() & ~bit;
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return edo__hook_sigaction(number, &action, NULL);
}

/* ---- Masks. Blocking every signal for real would hide SIGSEGV from the simulator. ---- */

static bool has_mask(void) {
    return edo__hooks && edo__hooks->signals->has_mask();
}

HOOK(STRONG, int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old) {
    if (!has_mask()) return REAL(pthread_sigmask)(how, set, old);
    if (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return EINVAL;
    uint64_t before =
        edo__hooks->signals->change_mask(set ? how : SIG_BLOCK, set ? set->__val[0] : 0);
    if (old) *old = (sigset_t){{before}};
    return 0;
}

HOOK(STRONG, int, sigprocmask, int how, const sigset_t *set, sigset_t *old) {
    if (!has_mask()) return REAL(sigprocmask)(how, set, old);
    return RESULT(-edo__hook_pthread_sigmask(how, set, old));
}

HOOK(STRONG, int, sigpending, sigset_t *out) {
    if (!edo__node_has_signals()) return REAL(sigpending)(out);
    if (!out) return edo__hook_fails(EFAULT);
    *out = (sigset_t){{edo__hooks->signals->pending()}};
    return 0;
}

/* The second is the fortified form of every longjmp. */
#define JUMPS(name)                                                              \
    HOOK(STRONG, void, name, struct __jmp_buf_tag *place, int value) {           \
        if (edo__hooks && place->__mask_was_saved) edo__hooks->signals->jumps(); \
        REAL(name)(place, value);                                                \
        __builtin_unreachable();                                                 \
    }
JUMPS(siglongjmp)
JUMPS(__longjmp_chk)

/* ---- Sending and waiting ---- */

HOOK(STRONG, int, raise, int number) {
    if (!edo__signal_is_simulated(number)) return REAL(raise)(number);
    return RESULT(edo__send_signal(edo__thread_number(), number, SI_TKILL));
}

static const struct edo__signal_hooks *signals_for(const char *call) {
    if (!edo__node_has_signals()) edo__hooks->escape(call, "use edo_select, or edo_sleep");
    return edo__hooks->signals;
}

HOOK(STRONG, int, pause, void) {
    LIBC_CALL(true);
    return edo__hooks ? RESULT(signals_for("pause")->suspend(NULL)) : REAL(pause)();
}
X86_64_ONLY(SYSCALL(pause))

HOOK(STRONG, int, sigsuspend, const sigset_t *mask) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sigsuspend)(mask);
    return RESULT(mask ? signals_for("sigsuspend")->suspend(mask) : -EFAULT);
}

static int take(const char *call, const sigset_t *set, siginfo_t *out, int64_t timeout) {
    siginfo_t info;
    int number = set ? signals_for(call)->take(set, &info, timeout) : -EFAULT;
    if (number < 0) return number;
    assert(sigismember(set, number) == 1);
    if (info.si_code == SI_TKILL) info.si_code = SI_USER; /* as glibc has it */
    if (out) *out = info;
    return number;
}

HOOK(STRONG, int, sigwait, const sigset_t *set, int *number) {
    LIBC_CALL(true);
    if (!edo__hooks) return REAL(sigwait)(set, number);
    int result = -EINTR;
    while (result == -EINTR) result = take("sigwait", set, NULL, -1);
    if (result > 0) *number = result;
    return result > 0 ? 0 : -result;
}

HOOK(STRONG, int, sigwaitinfo, const sigset_t *set, siginfo_t *info) {
    LIBC_CALL(true);
    return edo__hooks ? RESULT(take("sigwaitinfo", set, info, -1)) : REAL(sigwaitinfo)(set, info);
}

/* With no time to wait it is how a writer discards a SIGPIPE, so the node "test" may do that too.
 */
HOOK(STRONG, int, sigtimedwait, const sigset_t *set, siginfo_t *info,
     const struct timespec *limit) {
    bool is_real =
        !edo__hooks || (!edo__node_has_signals() && limit && !limit->tv_sec && !limit->tv_nsec);
    LIBC_CALL(!is_real);
    if (is_real) return REAL(sigtimedwait)(set, info, limit);
    if (limit && !edo__is_valid_duration(limit)) return edo__hook_fails(EINVAL);
    return RESULT(take("sigtimedwait", set, info, limit ? edo__nanoseconds_of(limit) : -1));
}

HOOK(STRONG, int, signalfd, int descriptor, const sigset_t *set, int flags) {
    if (!edo__io_is_simulated()) return REAL(signalfd)(descriptor, set, flags);
    if (!edo__node_has_signals())
        edo__hooks->escape("signalfd", "use edo_signals, or a node other than \"test\"");
    return RESULT(set ? edo__hooks->signals->signalfd(descriptor, set, flags) : -EFAULT);
}

static int raw_signalfd(int descriptor, const sigset_t *set, size_t size, int flags) {
    if (size != sizeof(uint64_t)) return edo__hook_fails(EINVAL);
    return edo__hook_signalfd(descriptor, set, flags);
}
SYSCALL_AS(signalfd4, int, raw_signalfd)
X86_64_ONLY(REFUSE_SYSCALL(signalfd))

HOOK_ALIAS(WEAK, __sigaction, sigaction);
HOOK_ALIAS(WEAK, __sigsuspend, sigsuspend);
HOOK_ALIAS(WEAK, bsd_signal, signal);
HOOK_ALIAS(WEAK, gsignal, raise);
HOOK_ALIAS(WEAK, ssignal, signal);
HOOK_ALIAS(WEAK, sysv_signal, __sysv_signal);

HOOK_FILE(signal, sigaction);
