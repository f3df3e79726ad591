/* Keeps a boot's signal actions, and delivers signals to them. */
#include "runtime/sim/posix/handlers.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/recursive_lock.h"
#include "runtime/sim/posix/socket.h"
#include "runtime/sim/posix/subsystem.h"

struct edo__handlers {
    struct sigaction actions[NSIG];
    sigset_t awaited; /* by any sigwait so far; these count as blocked from then on */
    sigset_t pending;
    uint64_t handled;
    uint64_t unseen; /* the signals that were handled since the last wait for a handler ended */
    struct edo__lock lock;
    struct edo__list waiters;
};

static struct edo__handlers *running_handlers(void) {
    struct edo__process *process = edo__process_of(edo__world.node);
    if (!process->handlers) {
        process->handlers = edo__sim_new(sizeof *process->handlers);
        edo__list_init(&process->handlers->waiters);
    }
    return process->handlers;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    assert(number > 0);
    assert(number < NSIG);
    if (number == SIGPIPE) return edo__sigpipe_action(action, old);
    if (action && (number == SIGKILL || number == SIGSTOP)) return -EINVAL;
    struct sigaction *present = &running_handlers()->actions[number], before = *present;
    if (action) *present = *action;
    if (old) *old = before;
    return 0;
}

static bool has_function(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void wake_waiters(struct edo__handlers *handlers) {
    EDO__WOKEN(woken);
    edo__claim_all(&handlers->waiters, 0, &woken);
    edo__wake_all(&woken);
}

/* ---- Delivery ---- */

/* The handler may leave with longjmp, so the task must not point to the call that raised it. */
void edo__handler_call(const struct sigaction *action, int number) {
    struct edo__sim_task none = {0};
    struct edo__sim_task *sim_task = edo__world.sim_task ? edo__world.sim_task : &none;
    const struct edo__program_call *call = EDO_STEAL(sim_task->call);
    struct edo__blocking_call *blocking = EDO_STEAL(sim_task->blocks_worker);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, &(siginfo_t){.si_signo = number}, NULL);
    else
        action->sa_handler(number);
    sim_task->call = call;
    sim_task->blocks_worker = blocking;
}

static void handle(int number) {
    struct sigaction action;
    set_action(number, NULL, &action);
    if (!has_function(&action)) {
        if (action.sa_handler == SIG_DFL) edo_sim_signal(edo__world.node, number);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        set_action(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    edo__handler_call(&action, number);
    EDO__RACE_CHECK(release, &running_handlers()->handled);
    running_handlers()->handled++;
    running_handlers()->unseen |= UINT64_C(1) << (number - 1);
    wake_waiters(running_handlers());
}

static int handle_on_task(void *number) {
    /* C lets a handler share a plain sig_atomic_t with the code that it interrupts. */
    EDO__RACE_CHECK(exempt);
    handle((int)(intptr_t)number);
    return 0;
}

bool edo__handlers_deliver(edo_node *node, int number) {
    struct edo__handlers *handlers =
        edo__node_posix(node)->process ? edo__node_posix(node)->process->handlers : NULL;
    if (!handlers) return false;
    if (sigismember(&handlers->awaited, number) == 1) {
        if (node == edo__world.node) EDO__RACE_CHECK(release, &handlers->handled);
        sigaddset(&handlers->pending, number);
        wake_waiters(handlers);
        return true;
    }
    const struct sigaction *action = &handlers->actions[number];
    if (!has_function(action)) return action->sa_handler == SIG_IGN;
    void *arg = (void *)(intptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
    int rc = edo__spawn_on_worker(&node->workers.pool, NULL, handle_on_task, arg,
                                  &(edo_spawn_options){.name = "signal handler"});
    if (rc < 0)
        EDO__FAIL(EDO_SIM_LIMIT, "node %s cannot handle a signal: %s", node->name, EDO__RESULT(rc));
    return true;
}

static void raise_here(int number) {
    if (sigismember(&running_handlers()->awaited, number) == 1)
        edo__handlers_deliver(edo__world.node, number);
    else
        handle(number);
}

/* ---- Waiting ---- */

static int take_pending(struct edo__handlers *handlers, const sigset_t *set) {
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(set, number) != 1 || sigismember(&handlers->pending, number) != 1) continue;
        /* Any other signal is handled at once. */
        assert(sigismember(&handlers->awaited, number) == 1);
        sigdelset(&handlers->pending, number);
        return number;
    }
    return 0;
}

static int await_signal(const sigset_t *set, const sigset_t *unblocked) {
    static const struct edo__wait_ops kind = {.what = "a signal"};
    struct edo__handlers *handlers = running_handlers();
    uint64_t handled = handlers->handled - (unblocked && unblocked->__val[0] & handlers->unseen);
    if (set) {
        sigorset(&handlers->awaited, &handlers->awaited, set);
        sigdelset(&handlers->awaited, SIGKILL);
        sigdelset(&handlers->awaited, SIGSTOP);
    }
    EDO__IDLE_IN_LIBC();
    for (;;) {
        int result = set ? take_pending(handlers, set) : handlers->handled != handled ? -EINTR : 0;
        if (result != 0) {
            if (!set) handlers->unseen = 0;
            EDO__RACE_CHECK(acquire, &handlers->handled);
            return result;
        }
        edo__wait_as_libc(EDO__WAITER(&kind, handlers, waiters));
    }
}

const struct edo__signal_hooks edo__sim_signal_hooks = {
    .sigaction = set_action,
    .raise = raise_here,
    .wait = await_signal,
};
