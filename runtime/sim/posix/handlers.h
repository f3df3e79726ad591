/* A boot's signals as libc knows them: actions, masks, pending signals, and interrupted calls.
 *
 * A signal is pending until the task that it is for takes it. A task does so as an interruptible
 * call returns, when it holds nothing of the simulator's, so the handler may leave by a jump. A
 * task that is in no such call cannot be stopped where it is, and a task that stands in for it runs
 * the handler. */
#ifndef EDO_RUNTIME_SIM_POSIX_HANDLERS_H
#define EDO_RUNTIME_SIM_POSIX_HANDLERS_H

#include "libc-hooks/signals.h"
#include "runtime/io/signals.h"
#include "runtime/sim/posix/process.h"

extern const struct edo__signal_hooks edo__sim_signal_hooks;

/* ---- Sending and taking ---- */

/* For the task with that id, or with 0 for the process. A default action may end the node. Gives 0,
 * or -EAGAIN if the queue is full. */
int edo__signal_send(edo_node *node, uint64_t task, const siginfo_t *info);
void edo__raise_broken_pipe(void); /* in an interruptible call */

/* The signals that are pending for the process, or for the running task if that is the node's. */
uint64_t edo__signals_pending(const edo_node *node);
/* Removes the first of them that is in the set, on the running node. False if there is none. */
bool edo__signal_take(uint64_t set, siginfo_t *out);

/* The observers, which are told of each signal that becomes pending. */
struct edo__list *edo__signal_observers(edo_node *node);

void edo__handlers_free(struct edo__handlers *handlers); /* accepts NULL */

/* ---- Interruptible calls ---- */

/* Evaluates the call, runs the handlers that have become due, and gives its result. For -ERESTART
 * it makes the call again if the first handler has SA_RESTART, and otherwise gives -EINTR. */
#define EDO__INTERRUPTIBLE(call)                             \
    __extension__({                                          \
        __typeof__(call) edo__result = 0;                    \
        bool edo__restarts = false;                          \
        do {                                                 \
            edo__interruptible_begin(NULL);                  \
            edo__result = (call);                            \
            edo__restarts = edo__interruptible_end(false);   \
        } while (edo__result == -ERESTART && edo__restarts); \
        edo__result == -ERESTART ? -EINTR : edo__result;     \
    })

/* The same for a call that is never made again, with that signal mask unless it is NULL. */
#define EDO__INTERRUPTIBLE_UNDER(mask, call)           \
    __extension__({                                    \
        edo__interruptible_begin(mask);                \
        int edo__result = (call);                      \
        edo__interruptible_end(edo__result == -EINTR); \
        edo__result;                                   \
    })

void edo__interruptible_begin(const sigset_t *mask);
/* The call's mask holds for the handlers only if they interrupted it. False if the first of them
 * lacks SA_RESTART. */
bool edo__interruptible_end(bool was_interrupted);

/* Whether the running task is in such a call, and must leave it for a handler. If so it must not
 * wait or yield on its way out. */
bool edo__handler_is_due(void);

/* The result of a call that has stopped waiting, and would have gone on until then. As in Linux,
 * one with a timeout is never restarted. */
static inline int edo__unless_interrupted(int result, edo_instant until) {
    if (!until || !edo__handler_is_due()) return result;
    return until == EDO_FOREVER ? -ERESTART : -EINTR;
}

/* For the rest of the block, a signal may end the running task's wait with the outcome -EINTR. By
 * the time that the task runs, the handler need not be due any more. */
#define EDO__WAKE_FOR_SIGNALS()                                                          \
    __attribute__((cleanup(edo__wake_for_signals_end), unused)) bool *const edo__wakes = \
        edo__wake_for_signals()
bool *edo__wake_for_signals(void);

static inline void edo__wake_for_signals_end(bool *const *flag) {
    **flag = false;
}

/* ---- In signal_calls.c and signalfd.c ---- */

/* For edo__signal_send, given a thread's number or EDO__ANY_THREAD. -1 if that has ended. */
int64_t edo__task_for_thread(int thread);
int edo__signalfd(int descriptor, const sigset_t *set, int flags);

/* ---- For signal_calls.c ---- */

int edo__sigaction(int number, const struct sigaction *action, struct sigaction *old);
bool edo__signal_has_handler(int number);
void edo__signal_mask_set(uint64_t blocked); /* of the running task */
/* From now on these stay pending though no mask blocks them, or with false no longer do. */
void edo__signals_reserve(uint64_t set, bool reserved);
void edo__signals_route(edo_node *node); /* after a change to who would take what */
void edo__handler_left_by_jump(void);

/* Gives the caller's state, in which it is about to set `wanted` or `pauses`. */
struct edo__task_signals *edo__begin_signal_wait(void);

#endif
