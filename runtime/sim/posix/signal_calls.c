/* libc's calls that send signals, block them and wait for them. */
#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/readiness.h"
#include "runtime/sim/posix/threads.h"
#include "runtime/sim/posix/timers.h"
#include "runtime/task/wait.h"

#include <unistd.h>

/* ---- Masks ---- */

static bool has_mask(void) {
    return edo__world.sim_task && (edo__world.plan->threads || edo__node_has_signals());
}

static uint64_t change_mask(int how, uint64_t set) {
    uint64_t before = edo__world.sim_task->signals.blocked;
    if (how == SIG_UNBLOCK) edo__signals_reserve(set, false);
    if (how != SIG_BLOCK || set & ~before)
        edo__signal_mask_set(how == SIG_BLOCK     ? before | set
                             : how == SIG_UNBLOCK ? before & ~set
                                                  : set);
    return before;
}

static uint64_t pending(void) {
    return edo__signals_pending(edo__world.node);
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    if (action) edo__signals_reserve(edo__signal_bit(number), false);
    return edo__sigaction(number, action, old);
}

/* ---- Sending ---- */

int64_t edo__task_for_thread(int thread) {
    if (thread == EDO__ANY_THREAD) return 0;
    if (edo__world.sim_task && thread == edo__thread_number()) return (int64_t)edo__current->id;
    if (thread == 0) return (int64_t)edo__world.node->main_id;
    return thread > EDO__FIRST_WORKER ? 0 : edo__thread_task_id(thread);
}

/* An ordinary task has no thread that the kernel could prefer another to. */
static bool takes_its_own(int number) {
    const struct edo__sim_task *self = edo__world.sim_task;
    return self && !self->thread && !(self->signals.blocked & edo__signal_bit(number)) &&
           edo__current->id != edo__world.node->main_id && edo__signal_has_handler(number);
}

static int send_signal(int thread, int number, int code, union sigval value) {
    int64_t task = edo__task_for_thread(thread);
    if (task < 0) return 0; /* as in glibc, for a thread that has ended */
    if (task == 0 && takes_its_own(number)) task = (int64_t)edo__current->id;
    siginfo_t info = {.si_signo = number, .si_code = code};
    info.si_pid = getpid();
    info.si_uid = edo__world.node->credentials.user.real;
    info.si_value = value;
    int rc = EDO__INTERRUPTIBLE(edo__signal_send(edo__world.node, (uint64_t)task, &info));
    return code == SI_USER ? 0 : rc; /* kill(2) does not fail for a full queue */
}

/* ---- Waiting ---- */

/* False at `until`. */
static bool await_signal(edo_instant until) {
    int saved_errno = errno;
    EDO_SHIELD();
    EDO__IDLE_IN_LIBC();
    EDO__WAKE_FOR_SIGNALS();
    int outcome = edo__wait(edo__caller(), "a signal", until);
    errno = saved_errno;
    return outcome != EDO__WAIT_ELAPSED;
}

static int await_handler(void) {
    while (!edo__handler_is_due()) await_signal(EDO_FOREVER);
    return -EINTR;
}

static int suspend(const sigset_t *mask) {
    edo__begin_signal_wait()->pauses = true;
    return EDO__INTERRUPTIBLE_UNDER(mask, await_handler());
}

static int await_one_of(uint64_t set, siginfo_t *info, int64_t timeout) {
    edo_instant until = edo__timeout_deadline(timeout);
    for (bool in_time = timeout != 0; !edo__signal_take(set, info); in_time = await_signal(until)) {
        if (!in_time) return -EAGAIN;
        if (edo__handler_is_due()) return -EINTR;
    }
    return info->si_signo;
}

/* POSIX wants the set blocked. A program that has done so before the run has not told the node. */
static int take_signal(const sigset_t *set, siginfo_t *info, int64_t timeout) {
    struct edo__task_signals *own = edo__begin_signal_wait();
    if (timeout < 0) edo__signals_reserve(set->__val[0] & ~own->blocked, true);
    edo__interruptible_begin(NULL);
    own->wanted = set->__val[0];
    if (timeout == 0) edo__begin_blocking_call();
    int result = await_one_of(own->wanted, info, timeout);
    own->wanted = 0;
    edo__interruptible_end(false);
    return result;
}

const struct edo__signal_hooks edo__sim_signal_hooks = {
    .sigaction = set_action,
    .has_mask = has_mask,
    .change_mask = change_mask,
    .pending = pending,
    .send = send_signal,
    .suspend = suspend,
    .take = take_signal,
    .jumps = edo__handler_left_by_jump,
    .signalfd = edo__signalfd,
};
