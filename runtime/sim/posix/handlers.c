/* Keeps a boot's actions and pending signals, and gives each signal to a task, after Linux's
 * kernel/signal.c. */
#include "runtime/sim/posix/handlers.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/readiness.h"
#include "runtime/sim/posix/recursive_lock.h"
#include "runtime/sim/posix/signals.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/timers.h"

#include <edo/sim/libc.h>

#include <unistd.h>

#define UNBLOCKABLE (edo__signal_bit(SIGKILL) | edo__signal_bit(SIGSTOP))

enum { FIRST_QUEUED = 32, MAX_PENDING = 1024 }; /* the first is the kernel's SIGRTMIN */

struct pending {
    struct edo__list link;
    uint64_t task;  /* or 0, for the process */
    bool is_raised; /* by that task itself */
    siginfo_t info;
};

struct edo__handlers {
    struct sigaction actions[NSIG];
    struct edo__list pending; /* oldest first */
    size_t pending_count;
    uint64_t reserved;
    uint64_t blocked_by_main; /* which outlasts that task */
    bool has_had_waiter;      /* of the rank WAITS_FOR_IT, other than main */
    struct edo__list observers;
    struct edo__lock lock;
    struct edo__list waiters; /* for a stand-in to finish */
};

static struct edo__handlers *handlers_of(const edo_node *node) {
    struct edo__process *process = edo__process_of((edo_node *)node);
    if (process->handlers) return process->handlers;
    struct edo__handlers *handlers = edo__sim_new(sizeof *handlers);
    handlers->actions[SIGPIPE] = edo__program_sigpipe_action;
    edo__list_init(&handlers->pending);
    edo__list_init(&handlers->observers);
    edo__list_init(&handlers->waiters);
    return process->handlers = handlers;
}

static struct pending *pending_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct pending, link);
}

void edo__handlers_free(struct edo__handlers *handlers) {
    if (!handlers) return;
    assert(edo__list_empty(&handlers->observers)); /* the descriptions have gone first */
    for (struct edo__list *link; (link = edo__list_pop(&handlers->pending));)
        edo__sim_free(pending_at(link));
    edo__sim_free(handlers);
}

struct edo__list *edo__signal_observers(edo_node *node) {
    return &handlers_of(node)->observers;
}

static uint64_t id_of(const struct edo__sim_task *sim_task) {
    return sim_task->domain_member.task->id;
}

static bool has_function(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* ---- Whom a signal is for ---- */

static bool would_take(const struct edo__sim_task *sim_task, uint64_t bit) {
    const struct edo__task_signals *own = &sim_task->signals;
    return bit &
           (own->wanted | ~(own->blocked | own->held_back | handlers_of(sim_task->node)->reserved));
}

/* The lowest takes a signal of the process's. An ordinary task is no thread of its own, so it takes
 * one only if it asks, or once main has ended. */
enum rank { WAITS_FOR_IT, MAIN, THREAD, HAS_UNBLOCKED_IT, OUTLASTS_MAIN, NEVER };

static enum rank rank_of(const struct edo__sim_task *sim_task, uint64_t bit) {
    const struct edo__task_signals *own = &sim_task->signals;
    const edo_node *node = sim_task->node;
    if (!would_take(sim_task, bit)) return NEVER;
    if (sim_task->thread) return THREAD;
    if (own->wanted & bit || own->pauses) return WAITS_FOR_IT;
    if (id_of(sim_task) == node->main_id) return MAIN;
    if (own->interruptible && own->blocked_outside_call & bit) return HAS_UNBLOCKED_IT;
    return node->state == EDO__EXITING && !(handlers_of(node)->blocked_by_main & bit)
               ? OUTLASTS_MAIN
               : NEVER;
}

/* NULL if it stays pending. */
static struct edo__sim_task *taker_of(const edo_node *node, const struct pending *pending) {
    uint64_t bit = edo__signal_bit(pending->info.si_signo);
    struct edo__sim_task *best = pending->task ? edo__sim_task_find(pending->task) : NULL;
    if (pending->task) return best && would_take(best, bit) ? best : NULL;
    enum rank lowest = NEVER;
    EDO__LIST_EACH (link, &node->domain.tasks) {
        struct edo__sim_task *each = EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
        enum rank rank = rank_of(each, bit);
        if (rank >= lowest) continue;
        lowest = rank;
        best = each;
        /* Main is the first in the list, so only such a waiter could still come before these. */
        if (rank == WAITS_FOR_IT || (rank <= THREAD && !handlers_of(node)->has_had_waiter)) break;
    }
    return best;
}

struct edo__task_signals *edo__begin_signal_wait(void) {
    struct edo__sim_task *self = edo__sim_task_of(edo__caller());
    if (!self->thread && id_of(self) != self->node->main_id)
        handlers_of(self->node)->has_had_waiter = true;
    return &self->signals;
}

/* As in Linux, a thread's own come first, and then the lowest number. */
static struct pending *earlier(struct pending *first, struct pending *later) {
    if (!first) return later;
    if (!first->task != !later->task) return first->task ? first : later;
    return later->info.si_signo < first->info.si_signo ? later : first;
}

/* The signal whose handler the task is to run next, or NULL. */
static struct pending *next_to_handle(const struct edo__sim_task *sim_task) {
    struct edo__handlers *handlers = handlers_of(sim_task->node);
    struct pending *next = NULL;
    EDO__LIST_EACH (link, &handlers->pending) {
        struct pending *pending = pending_at(link);
        if (earlier(next, pending) == pending &&
            has_function(&handlers->actions[pending->info.si_signo]) &&
            taker_of(sim_task->node, pending) == sim_task)
            next = pending;
    }
    return next;
}

static siginfo_t dequeue(edo_node *node, struct pending *pending) {
    struct edo__handlers *handlers = handlers_of(node);
    siginfo_t info = pending->info;
    assert(handlers->pending_count > 0);
    handlers->pending_count--;
    edo__list_remove(&pending->link);
    edo__sim_free(pending);
    return info;
}

static siginfo_t take(struct pending *pending) {
    siginfo_t info = dequeue(edo__world.node, pending);
    EDO__RACE_CHECK(acquire, handlers_of(edo__world.node));
    edo__timers_signal_taken(edo__world.node, &info);
    return info;
}

static bool is_for_caller(const struct pending *pending) {
    return !pending->task || (edo__world.sim_task && pending->task == id_of(edo__world.sim_task));
}

uint64_t edo__signals_pending(const edo_node *node) {
    uint64_t set = 0;
    EDO__LIST_EACH (link, &handlers_of(node)->pending) {
        if (is_for_caller(pending_at(link)))
            set |= edo__signal_bit(pending_at(link)->info.si_signo);
    }
    return set;
}

bool edo__signal_take(uint64_t set, siginfo_t *out) {
    struct pending *first = NULL;
    EDO__LIST_EACH (link, &handlers_of(edo__world.node)->pending) {
        struct pending *pending = pending_at(link);
        if (is_for_caller(pending) && set & edo__signal_bit(pending->info.si_signo))
            first = earlier(first, pending);
    }
    if (first) *out = take(first);
    return first;
}

/* ---- Running a handler ---- */

/* Not inlined, since few handlers need the room. No registers are known. */
EDO__OUTLINED void call_with_info(const struct sigaction *action, siginfo_t *info,
                                  uint64_t blocked) {
    action->sa_sigaction(info->si_signo, info, &(ucontext_t){.uc_sigmask = {{blocked}}});
}

/* The handler is the program's code again, and may leave by a jump. So the task must not point to
 * the call that it is in. */
static void call_outside_libc(const struct sigaction *action, siginfo_t *info, uint64_t blocked) {
    struct edo__sim_task *self = edo__world.sim_task;
    const struct edo__program_call *call = EDO_STEAL(self->call), sync_call = self->sync_call;
    struct edo__blocking_call *blocking = EDO_STEAL(self->blocks_worker);
    bool on_host = self->on_host;
    self->on_host = false;
    if (action->sa_flags & SA_SIGINFO)
        call_with_info(action, info, blocked);
    else
        action->sa_handler(info->si_signo);
    self->call = call;
    self->sync_call = sync_call;
    self->blocks_worker = blocking;
    self->on_host = on_host;
}

static uint64_t blocked_during(const struct sigaction *action, int number) {
    return (action->sa_mask.__val[0] |
            (action->sa_flags & SA_NODEFER ? 0 : edo__signal_bit(number))) &
           ~UNBLOCKABLE;
}

/* C lets a handler share a plain sig_atomic_t with code that it interrupts at any time. */
static void set_unchecked(struct edo__task_signals *own, bool unchecked) {
    if (own->unchecked != unchecked) EDO__RACE_CHECK(ignore, unchecked);
    own->unchecked = unchecked;
}

/* As Linux does, it leaves the task with the mask from before its call. Gives the action's flags.
 */
static int handle(struct pending *pending) {
    struct edo__task_signals *own = &edo__world.sim_task->signals, before = *own;
    assert(own->interruptible);
    set_unchecked(own, own->unchecked || !pending->is_raised);
    siginfo_t info = take(pending);
    struct sigaction *set = &handlers_of(edo__world.node)->actions[info.si_signo], action = *set;
    assert(has_function(&action));
    if ((unsigned)action.sa_flags & SA_RESETHAND) set->sa_handler = SIG_DFL;
    uint64_t after = before.blocked_outside_call;
    if (own->handler_depth++ == 0) own->blocked_outside_handlers = after;
    own->blocked |= blocked_during(&action, info.si_signo);
    own->interruptible = EDO__BY_NONE;
    call_outside_libc(&action, &info, after);
    own->handler_depth = before.handler_depth;
    own->interruptible = EDO__BY_ANY;
    own->blocked = own->blocked_outside_call = after;
    set_unchecked(own, before.unchecked);
    edo__signals_route(edo__world.node);
    return action.sa_flags;
}

static int stand_in(void *arg);

/* The mask that sigsetjmp saved is the real thread's. The task's then was most likely this. */
void edo__handler_left_by_jump(void) {
    struct edo__task_signals *own = edo__world.sim_task ? &edo__world.sim_task->signals : NULL;
    if (!own || own->handler_depth == 0) return;
    if (edo__current->fn == stand_in)
        EDO__FAIL(EDO_SIM_ESCAPE, "siglongjmp out of a handler is simulated only if its signal has "
                                  "interrupted a read, a sleep or another such call of libc's");
    own->handler_depth = 0;
    own->blocked = own->blocked_outside_handlers;
    set_unchecked(own, false);
    edo__signals_route(edo__world.node);
}

/* ---- Standing in ---- */

static void handle_for(uint64_t id, struct pending *pending) {
    struct edo__handlers *handlers = handlers_of(edo__world.node);
    struct edo__sim_task *absent = edo__sim_task_find(id);
    int number = pending->info.si_signo;
    uint64_t held_back =
        blocked_during(&handlers->actions[number], number) & ~absent->signals.held_back;
    absent->signals.held_back |= held_back;
    absent->signals.stand_ins++;
    edo__world.sim_task->signals.blocked = absent->signals.blocked;
    edo__interruptible_begin(NULL);
    /* The others need not wait for this handler. */
    if (handlers->pending_count > 1) edo__signals_route(edo__world.node);
    handle(pending);
    edo__interruptible_end(false);
    absent = edo__sim_task_find(id);
    if (!absent) return;
    assert(absent->signals.stand_ins > 0);
    absent->signals.stand_ins--;
    absent->signals.held_back &= ~held_back;
    EDO__WOKEN(woken);
    edo__claim_all(&handlers->waiters, 0, &woken);
    edo__wake_all(&woken);
}

static int stand_in(void *arg) {
    uint64_t id = (uintptr_t)arg;
    EDO__RACE_CHECK(exempt);
    struct edo__sim_task *absent = edo__sim_task_find(id);
    const struct pending *first = absent ? next_to_handle(absent) : NULL;
    if (first &&
        first->task) { /* it matters who handles this one, so let that task get to a call */
        EDO_SHIELD();
        edo_sleep(EDO_US(1));
        absent = edo__sim_task_find(id);
    }
    if (absent) absent->signals.expects_stand_in = false;
    struct pending *pending =
        absent && absent->signals.interruptible != EDO__BY_ANY ? next_to_handle(absent) : NULL;
    if (pending) handle_for(id, pending);
    edo__interruptible_begin(NULL); /* once main has ended, it may be the next to take one itself */
    edo__signals_route(edo__world.node);
    edo__interruptible_end(false);
    return 0;
}

/* ---- Sending ---- */

static bool interrupts(const struct pending *pending, const struct edo__task_signals *own) {
    return own->interruptible >= (pending->task ? EDO__BY_ITS_OWN : EDO__BY_ANY);
}

static void alert(struct edo__sim_task *sim_task, const struct pending *pending) {
    struct edo__task_signals *own = &sim_task->signals;
    own->is_alerted = true;
    if (interrupts(pending, own)) {
        if (own->wakes) edo__interrupt(sim_task->domain_member.task, -EINTR);
        return;
    }
    if (own->expects_stand_in) return;
    own->expects_stand_in = true;
    edo_node *node = sim_task->node;
    void *id = (void *)(uintptr_t)id_of(sim_task); /* NOLINT(performance-no-int-to-ptr) */
    int rc = edo__spawn_on_worker(&node->workers.pool, NULL, stand_in, id,
                                  &(edo_spawn_options){.name = "signal handler"});
    if (rc < 0)
        EDO__FAIL(EDO_SIM_LIMIT, "node %s cannot handle a signal: %s", node->name, EDO__RESULT(rc));
}

/* True if it has taken the signal off the list, after which the node may be down. */
static bool route(edo_node *node, struct pending *pending) {
    struct edo__sim_task *taker = taker_of(node, pending);
    if (!taker) return false;
    int number = pending->info.si_signo;
    const struct sigaction *action = &handlers_of(node)->actions[number];
    if (has_function(action) || taker->signals.wanted & edo__signal_bit(number)) {
        alert(taker, pending);
        return false;
    }
    siginfo_t info = dequeue(node, pending);
    if (action->sa_handler == SIG_DFL) edo__signal_act_by_default(node, &info);
    return true;
}

void edo__signals_route(edo_node *node) {
    const struct edo__list *all = &handlers_of(node)->pending;
    for (struct edo__list *link = all->next; link != all;) {
        bool is_gone = route(node, pending_at(link));
        if (node->state == EDO__DOWN) return;
        link = is_gone ? all->next : link->next;
    }
}

/* A timer has one place in the queue, and so has each of the standard signals. */
static bool merges(const struct pending *pending, uint64_t task, const siginfo_t *info) {
    if (pending->task != task || pending->info.si_signo != info->si_signo) return false;
    if (info->si_code != SI_TIMER) return info->si_signo < FIRST_QUEUED;
    return pending->info.si_code == SI_TIMER && pending->info.si_timerid == info->si_timerid;
}

static void drop_those_of_ended_tasks(edo_node *node) {
    const struct edo__list *all = &handlers_of(node)->pending;
    for (struct edo__list *link = all->next; link != all;) {
        struct pending *pending = pending_at(link);
        link = link->next;
        if (pending->task && !edo__sim_task_find(pending->task)) dequeue(node, pending);
    }
}

int edo__signal_send(edo_node *node, uint64_t task, const siginfo_t *info) {
    assert(node->state != EDO__DOWN);
    struct edo__handlers *handlers = handlers_of(node);
    int number = info->si_signo;
    if (edo__signal_bit(number) & UNBLOCKABLE) {
        edo__signal_act_by_default(node, info);
        return 0;
    }
    if (handlers->actions[number].sa_handler == SIG_DFL && edo__signal_to_handles(node, number)) {
        siginfo_t taken = *info;
        edo__timers_signal_taken(node, &taken);
        return 0;
    }
    if (node == edo__world.node) EDO__RACE_CHECK(release, handlers);
    drop_those_of_ended_tasks(node);
    EDO__LIST_EACH (link, &handlers->pending) {
        if (merges(pending_at(link), task, info)) return 0;
    }
    if (number >= FIRST_QUEUED && info->si_code != SI_TIMER &&
        handlers->pending_count >= MAX_PENDING)
        return -EAGAIN;
    struct pending *pending = edo__sim_new(sizeof *pending);
    *pending = (struct pending){.task = task, .info = *info};
    pending->is_raised = task && is_for_caller(pending);
    edo__list_push(&handlers->pending, &pending->link);
    handlers->pending_count++;
    if (route(node, pending)) return 0;
    EDO__LIST_EACH (link, &handlers->observers) {
        struct edo__observer *observer = EDO__CONTAINER(link, struct edo__observer, link);
        observer->notified(observer, POLLIN);
    }
    return 0;
}

/* Without simulated threads, the real thread's mask has what the program blocked before the run.
 * The test's node has no pending signals of its own. */
static bool drops_broken_pipe(void) {
    if (edo__world.plan->threads && edo__world.node->index > 0) return false;
    EDO_ON_HOST();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGPIPE);
}

void edo__raise_broken_pipe(void) {
    if (drops_broken_pipe()) return;
    siginfo_t info = {.si_signo = SIGPIPE, .si_code = SI_USER};
    info.si_pid = getpid();
    info.si_uid = edo__world.node->credentials.user.real;
    edo__signal_send(edo__world.node, edo__caller()->id, &info);
}

/* ---- Actions and masks ---- */

int edo__sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    edo_node *node = edo__world.node;
    struct edo__handlers *handlers = handlers_of(node);
    if (action && edo__signal_bit(number) & UNBLOCKABLE) return -EINVAL;
    struct sigaction before = handlers->actions[number];
    if (action) handlers->actions[number] = *action;
    if (old) *old = before;
    if (!action) return 0;
    action = &handlers->actions[number]; /* `old` may be the same struct */
    if (has_function(action) && !has_function(&before)) edo__timers_resume(node, number);
    for (struct edo__list *link = handlers->pending.next; link != &handlers->pending;) {
        struct pending *pending = pending_at(link);
        link = link->next;
        if (pending->info.si_signo == number && edo__signal_is_ignored(action, number))
            dequeue(node, pending);
    }
    edo__signals_route(node);
    return 0;
}

bool edo__signal_has_handler(int number) {
    return has_function(&handlers_of(edo__world.node)->actions[number]);
}

void edo__signals_reserve(uint64_t set, bool reserved) {
    uint64_t *all = &handlers_of(edo__world.node)->reserved;
    *all = reserved ? *all | (set & ~UNBLOCKABLE) : *all & ~set;
}

/* A handler that runs on a stand-in counts as having interrupted the task, so it ends before the
 * task can block anything. */
static void await_stand_ins(struct edo__sim_task *self) {
    static const struct edo__wait_ops kind = {.what = "a signal's handler to return"};
    while (self->signals.stand_ins > 0)
        edo__wait_as_libc(EDO__WAITER(&kind, handlers_of(self->node), waiters));
}

void edo__signal_mask_set(uint64_t blocked) {
    struct edo__sim_task *self = edo__world.sim_task;
    struct edo__task_signals *own = &self->signals;
    /* The test's node has the host's signals, and inside a call it is edo that asks. */
    if (self->node->index == 0 || own->interruptible) {
        own->blocked = blocked & ~UNBLOCKABLE;
        return;
    }
    if (blocked & ~own->blocked) await_stand_ins(self);
    edo__interruptible_begin(NULL);
    own->blocked = blocked & ~UNBLOCKABLE;
    if (id_of(self) == self->node->main_id) handlers_of(self->node)->blocked_by_main = own->blocked;
    uint64_t before = own->blocked_outside_call;
    for (;;) {
        own->blocked_outside_call = before; /* for HAS_UNBLOCKED_IT */
        edo__signals_route(self->node);
        struct pending *pending = next_to_handle(self);
        own->blocked_outside_call = own->blocked;
        if (!pending) break;
        handle(pending);
    }
    edo__interruptible_end(false);
}

/* ---- Interruptible calls ---- */

void edo__interruptible_begin(const sigset_t *mask) {
    if (!edo__world.sim_task) return;
    struct edo__task_signals *own = &edo__world.sim_task->signals;
    if (own->interruptible) { /* the outer call runs the handlers */
        own->nested_calls++;
        return;
    }
    own->interruptible = EDO__BY_ANY;
    own->blocked_outside_call = own->blocked;
    if (!mask) return;
    own->blocked = mask->__val[0] & ~UNBLOCKABLE;
    edo__signals_route(edo__world.node);
}

bool edo__handler_is_due(void) {
    const struct edo__sim_task *self = edo__world.sim_task;
    const struct pending *pending = self && self->signals.is_alerted ? next_to_handle(self) : NULL;
    return pending && interrupts(pending, &self->signals);
}

bool edo__interruptible_end(bool was_interrupted) {
    struct edo__sim_task *self = edo__world.sim_task;
    if (!self) return true;
    struct edo__task_signals *own = &self->signals;
    assert(own->interruptible);
    if (own->nested_calls > 0) {
        own->nested_calls--;
        return false;
    }
    struct pending *pending = was_interrupted && own->is_alerted ? next_to_handle(self) : NULL;
    own->pauses = false;
    bool has_run = pending, restarts = !pending || handle(pending) & SA_RESTART;
    bool has_swapped = own->blocked != own->blocked_outside_call;
    own->blocked = own->blocked_outside_call;
    if (EDO__UNLIKELY(own->is_alerted || has_swapped)) {
        edo__signals_route(self->node);
        for (; (pending = next_to_handle(self)); has_run = true) {
            int flags = handle(pending);
            if (!has_run) restarts = flags & SA_RESTART;
        }
    }
    own->is_alerted = false;
    own->interruptible = EDO__BY_NONE;
    return restarts;
}

bool *edo__wake_for_signals(void) {
    bool *flag = &edo__sim_task_of(edo__caller())->signals.wakes;
    assert(!*flag);
    *flag = true;
    return flag;
}
