/* The signals of a node's process. Those of the node "test" are the host's. */
#ifndef EDO_LIBC_HOOKS_SIGNALS_H
#define EDO_LIBC_HOOKS_SIGNALS_H

#include "libc-hooks/descriptors.h"
#include "libc-hooks/threads.h"

#include <signal.h>

enum { EDO__ANY_THREAD = -1 };

/* A call gives a result or a negative errno. In a uint64_t, signal n is bit n - 1. */
struct edo__signal_hooks {
    int (*sigaction)(int number, const struct sigaction *action, struct sigaction *old);
    bool (*has_mask)(void);                         /* false if the caller has the real thread's */
    uint64_t (*change_mask)(int how, uint64_t set); /* gives the old one */
    uint64_t (*pending)(void);
    /* `thread` is as edo__thread_number gives it, or EDO__ANY_THREAD. If the caller takes the
     * signal, the handler has returned when this does. */
    int (*send)(int thread, int number, int code, union sigval value);
    int (*suspend)(const sigset_t *mask);                               /* NULL for the caller's */
    int (*take)(const sigset_t *set, siginfo_t *info, int64_t timeout); /* negative for none */
    void (*jumps)(void); /* the caller is about to, and wants its mask restored */
    int (*signalfd)(int descriptor, const sigset_t *set, int flags);
};

/* What the program has set for SIGPIPE outside any node. One that it inherited from its parent does
 * not count, or a seed would depend on what started it. */
extern struct sigaction edo__program_sigpipe_action;

static inline bool edo__node_has_signals(void) {
    return edo__io_is_simulated() && edo__hooks->threads->boot();
}

/* The signals that a faulting instruction or abort() raises are always real. */
static inline bool edo__signal_is_simulated(int number) {
    return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
           number != SIGILL && number != SIGFPE && number != SIGTRAP && number != SIGABRT &&
           edo__node_has_signals();
}

static inline int edo__send_signal(int thread, int number, int code) {
    return edo__hooks->signals->send(thread, number, code, (union sigval){0});
}

/* Gives the simulator one of the host's signals, on the signal stack and with the hooks left on.
 * Until the release, the program's action for it is only noted, for edo__signal_pass_on. */
void edo__signal_claim(int number, void (*function)(int number, siginfo_t *info, void *context));
void edo__signal_release(int number);
void edo__signal_pass_on(int number, siginfo_t *info, void *context);
void edo__signal_unblock(int number);

#endif
