/* The signals of a node's process. Those of the node "test" are the host's. */
#ifndef EDO_LIBC_HOOKS_SIGNALS_H
#define EDO_LIBC_HOOKS_SIGNALS_H

#include "libc-hooks/descriptors.h"
#include "libc-hooks/threads.h"

#include <signal.h>

struct edo__signal_hooks {
    int (*sigaction)(int number, const struct sigaction *action, struct sigaction *old);
    void (*raise)(int number); /* any handler has returned when this does */
    /* Gives a signal of the set. Without a set, waits until a handler has run and gives -EINTR.
     * No mask holds a handler back, so one of `unblocked` (may be NULL) that has run since the last
     * such wait counts too. */
    int (*wait)(const sigset_t *set, const sigset_t *unblocked);
};

static inline bool edo__node_has_signals(void) {
    return edo__io_is_simulated() && edo__hooks->threads->boot();
}

/* The signals that a faulting instruction or abort() raises are always real. */
static inline bool edo__signal_is_simulated(int number) {
    return number > 0 && number < NSIG && number != SIGSEGV && number != SIGBUS &&
           number != SIGILL && number != SIGFPE && number != SIGTRAP && number != SIGABRT &&
           edo__node_has_signals();
}

/* Gives the simulator one of the host's signals, on the signal stack and with the hooks left on.
 * Until the release, the program's action for it is only noted, for edo__signal_pass_on. */
void edo__signal_claim(int number, void (*function)(int number, siginfo_t *info, void *context));
void edo__signal_release(int number);
void edo__signal_pass_on(int number, siginfo_t *info, void *context);
void edo__signal_unblock(int number);

#endif
