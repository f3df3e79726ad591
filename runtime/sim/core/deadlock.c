/* Searches the graph of waits from each task that begins to wait for another.
 *
 * A task is stuck if its worker is held by a stuck task, or if it waits with no deadline and each
 * case of its wait depends on stuck tasks. The search takes every task that it reaches to be stuck,
 * and withdraws that, along with all that it has concluded since, when the task turns out not to
 * be. A stuck task that remains is in a cycle or waits for one.
 *
 * Any task may unlock an edo_mutex or an edo_rwlock, so the task that took one need not be the one
 * that keeps it. A cycle through such a lock is only a suspicion, unless its shape rules that out.
 * Its report is written at once, and dropped if a lock is then unlocked for its holder. */
#include "runtime/sim/core/deadlock.h"

#include "runtime/debug/unwind.h"
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/task/joinset.h"
#include "runtime/task/wait.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* How long a suspicion waits for an unlock that would clear it. */
#define PATIENCE EDO_SEC(60)

/* It bounds the search's stack. A longer cycle is reported once nothing can run. */
enum { MAX_CHAIN = 1024 };
enum { MAX_JOINS_UP = 8 };

static struct deadlock {
    uint64_t search;
    unsigned depth;
    struct edo__sim_task *stuck; /* the last to be taken so */
    uint64_t to_check;           /* the id of a task to search from after this step, or 0 */

    bool has_found_any; /* stuck tasks, in this run */

    struct edo__table handers; /* the functions of tasks whose locks others have unlocked */
    struct suspicion {
        struct edo__failure *report; /* NULL if there is none */
        const edo_node *node;
        uint64_t *tasks; /* their ids, and then 0 */
        struct edo__event expiry;
    } suspicion;

    struct edo__unwinder *unwinder;
    struct edo__failure *report; /* that is being written */
} deadlock;

static edo_task *task_of(const struct edo__sim_task *sim_task) {
    return sim_task->domain_member.task;
}

/* ---- Searching ---- */

static bool is_stuck(struct edo__sim_task *sim_task);

/* A holder that has ended is in no cycle. */
static bool blocker_is_stuck(uint64_t id, const void *taken_at) {
    struct edo__sim_task *sim_task = edo__sim_task_find(id);
    return sim_task && is_stuck(sim_task);
}

static uint64_t function_key(const struct edo__sim_task *sim_task) {
    return edo__mix(0, (uintptr_t)task_of(sim_task)->fn);
}

static bool keeper_is_stuck(uint64_t id, const void *taken_at) {
    struct edo__sim_task *sim_task = edo__sim_task_find(id);
    return sim_task && !edo__table_find(&deadlock.handers, function_key(sim_task)) &&
           is_stuck(sim_task);
}

static bool wait_is_stuck(const edo_task *task) {
    const struct edo__wait *wait = task->wait;
    if (!edo__is_waiting(task) || wait->until != EDO_FOREVER || task->deadline != EDO_FOREVER)
        return false;
    bool has_case = false;
    for (int i = 0; i < wait->count; i++) {
        const struct edo__waiter *waiter = edo__nth_waiter(wait, i);
        if (!waiter->ops->what) continue; /* a case that is off */
        if (!edo__is_held_up(waiter,
                             waiter->ops->any_may_unlock ? keeper_is_stuck : blocker_is_stuck))
            return false;
        has_case = true;
    }
    return has_case;
}

static bool holder_is_stuck(const struct edo__sim_task *holder) {
    return blocker_is_stuck(task_of(holder)->id, NULL);
}

static bool is_stuck(struct edo__sim_task *sim_task) {
    struct edo__deadlock_marks *marks = &sim_task->deadlock;
    if (marks->search == deadlock.search) return marks->stuck;
    if (deadlock.depth == MAX_CHAIN) return false;
    marks->search = deadlock.search;
    marks->stuck = true;
    marks->earlier = deadlock.stuck;
    deadlock.stuck = sim_task;
    deadlock.depth++;
    marks->by_worker = edo__worker_is_kept_from(sim_task, holder_is_stuck);
    bool stuck = marks->by_worker || wait_is_stuck(task_of(sim_task));
    deadlock.depth--;
    if (stuck) return true;
    for (; deadlock.stuck != sim_task; deadlock.stuck = deadlock.stuck->deadlock.earlier)
        deadlock.stuck->deadlock.search = 0;
    deadlock.stuck = marks->earlier;
    marks->stuck = false;
    return false;
}

#define EACH_STUCK(sim_task)                                             \
    for (struct edo__sim_task * (sim_task) = deadlock.stuck; (sim_task); \
         (sim_task) = (sim_task)->deadlock.earlier)

static bool awaits_lock_that_any_may_unlock(const edo_task *task) {
    for (int i = 0; task->wait && i < task->wait->count; i++) {
        if (edo__nth_waiter(task->wait, i)->ops->any_may_unlock) return true;
    }
    return false;
}

/* One wait for such a lock may be meant, as on a semaphore. Several are a mistake in the order of
 * locks, unless a task has been in a position to hand its lock over. */
static bool is_certain(void) {
    size_t waits = 0;
    bool passed_on = false;
    EACH_STUCK(sim_task) {
        waits +=
            !sim_task->deadlock.by_worker && awaits_lock_that_any_may_unlock(task_of(sim_task));
        passed_on |= sim_task->deadlock.has_passed_on;
    }
    return waits == 0 || (waits > 1 && !passed_on);
}

/* ---- Describing ---- */

/* The program's innermost frames. A tail call may have left it none but its function. */
static struct edo__place place_of(const edo_task *task) {
    struct edo__place place = {0};
    struct edo__backtrace backtrace = {0};
    if (!deadlock.unwinder) deadlock.unwinder = edo__sim_new(sizeof *deadlock.unwinder);
    if (edo__task_started(task))
        edo__unwind_context(deadlock.unwinder, task->fiber.sp, task->fiber.stack, &backtrace);
    for (size_t i = 0, count = 0; i < backtrace.count && count < EDO__COUNT(place.frames); i++) {
        const char *frame =
            (const char *)backtrace.frames[i]; /* NOLINT(performance-no-int-to-ptr) */
        if (edo__is_program_code(frame)) place.frames[count++] = frame;
    }
    if (!place.frames[0]) place.frames[0] = (const char *)task->fn;
    return place;
}

static bool describe_hold(uint64_t id, const void *taken_at) {
    const struct edo__sim_task *holder = edo__sim_task_find(id);
    const struct edo__deadlock_marks *marks = holder ? &holder->deadlock : NULL;
    bool is_beside_cycle =
        deadlock.stuck && !(marks && marks->search == deadlock.search && marks->stuck);
    if (!taken_at || is_beside_cycle) return false;
    edo__failure_add_at(deadlock.report, edo__place_of_call(taken_at),
                        "  task %" PRIu64 "%s took it", id, holder ? "" : ", which has ended,");
    return true; /* one is enough */
}

static bool describe_worker(const struct edo__sim_task *holder) {
    const struct edo__blocking_call *call = holder->blocks_worker;
    edo__failure_add_at(deadlock.report, edo__place_of_call(call ? call->caller : NULL),
                        "  task %" PRIu64 " holds its worker%s%s", task_of(holder)->id,
                        call ? " in " : "", call ? call->name : "");
    return true;
}

/* False if the report has no room. */
static bool describe(const struct edo__sim_task *sim_task) {
    const edo_task *task = task_of(sim_task);
    const edo_node *node = sim_task->node;
    const char *call = sim_task->blocks_worker ? sim_task->blocks_worker->name
                       : sim_task->call        ? sim_task->call->name
                                               : NULL;
    bool waits = edo__is_waiting(task) && !sim_task->timer_due;
    char label[EDO__TASK_LABEL_SIZE], what[200];
    if (waits)
        edo__wait_describe(task, what, sizeof what);
    else
        stpcpy(what, edo__node_can_run(node) ? "its worker" : "its node");
    if (!edo__failure_add_at(deadlock.report, place_of(task), "%s on node %s%s waits for %s%s%s",
                             edo__task_label(task, label), node->name,
                             node->paused ? " (paused)" : "", what, call ? " in " : "",
                             call ? call : ""))
        return false;
    for (int i = 0; waits && i < task->wait->count; i++)
        edo__is_held_up(edo__nth_waiter(task->wait, i), describe_hold);
    if (!waits || (deadlock.stuck && sim_task->deadlock.by_worker))
        edo__worker_is_kept_from(sim_task, describe_worker);
    return true;
}

void edo__describe_waiting(const struct edo__sim_task *sim_task) {
    assert(sim_task != edo__world.sim_task);
    deadlock.report = &edo__world.verdict->failure;
    describe(sim_task);
}

/* In the order in which each waits for the next. */
static void describe_cycle(struct edo__failure *report) {
    struct edo__sim_task *reversed = NULL;
    for (struct edo__sim_task *next = deadlock.stuck, *each; (each = next); reversed = each) {
        next = each->deadlock.earlier;
        each->deadlock.earlier = reversed;
    }
    deadlock.stuck = reversed;
    deadlock.report = report;
    EACH_STUCK(sim_task) {
        if (!describe(sim_task)) break;
    }
}

/* ---- Failing ---- */

static _Noreturn void fail_for_cycle(void) {
    deadlock.suspicion.report = NULL;
    EDO__FAIL(EDO_SIM_DEADLOCK, "deadlock: a cycle of waits");
}

static void fail_on_suspicion(void *report) {
    const struct edo__failure *written = report;
    struct edo__failure *failure = &edo__world.verdict->failure;
    stpcpy(failure->details, written->details);
    failure->places = written->places;
    if (written->elapsed != edo__world.now - EDO_SIM_BOOT)
        edo__failure_detail("it formed at %s s, and no other task has unlocked for them",
                            EDO__SECONDS(written->elapsed));
    fail_for_cycle();
}

void edo__deadlock_confirm(void) {
    if (deadlock.suspicion.report)
        edo__scheduler_defer(fail_on_suspicion, EDO_STEAL(deadlock.suspicion.report));
}

static void expire(struct edo__event *event) {
    edo__deadlock_confirm();
}

static void suspect(const struct edo__sim_task *sim_task) {
    struct suspicion *suspicion = &deadlock.suspicion;
    size_t count = 0;
    EACH_STUCK(each) count++;
    *suspicion = (struct suspicion){.report = edo__sim_new(sizeof *suspicion->report),
                                    .node = sim_task->node,
                                    .tasks = edo__sim_new((count + 1) * sizeof *suspicion->tasks),
                                    .expiry = {.fire = expire, .background = true}};
    EACH_STUCK(each) suspicion->tasks[--count] = task_of(each)->id;
    suspicion->report->elapsed = edo__world.now - EDO_SIM_BOOT;
    describe_cycle(suspicion->report);
    edo__event_after(&suspicion->expiry, PATIENCE);
}

static bool is_suspected(uint64_t id) {
    for (const uint64_t *each = deadlock.suspicion.tasks; deadlock.suspicion.report && *each;
         each++) {
        if (*each == id) return true;
    }
    return false;
}

static void drop_suspicion(void) {
    if (!deadlock.suspicion.report) return;
    edo__event_cancel(&deadlock.suspicion.expiry);
    edo__sim_free(deadlock.suspicion.tasks);
    edo__sim_free(EDO_STEAL(deadlock.suspicion.report));
}

static void search_from(struct edo__sim_task *sim_task) {
    assert(!deadlock.stuck);
    deadlock.search++;
    if (EDO__LIKELY(!is_stuck(sim_task))) return;
    deadlock.has_found_any = true;
    if (is_certain()) {
        describe_cycle(&edo__world.verdict->failure);
        fail_for_cycle();
    }
    if (!deadlock.suspicion.report) suspect(sim_task);
    deadlock.stuck = NULL;
}

static void mark_lock_holders(const edo_task *task) {
    for (int i = 0; edo__is_waiting(task) && i < task->wait->count; i++) {
        const struct edo__waiter *waiter = edo__nth_waiter(task->wait, i);
        if (!waiter->ops->any_may_unlock || !waiter->ops->blocker_id) continue;
        struct edo__sim_task *holder = edo__sim_task_find(waiter->ops->blocker_id(waiter));
        if (holder) holder->domain_member.may_hold_up = true;
    }
}

/* A lock that nobody wants closes no cycle. But its holder may come upon one that has formed
 * before, and is not the one under suspicion. */
static bool holds_lock_that_matters(const struct edo__domain_member *member) {
    return member->locks_held > 0 && (member->may_hold_up || deadlock.has_found_any);
}

/* NOLINTBEGIN(misc-no-recursion): the budget bounds it */
static bool may_be_in_cycle(const edo_task *task, unsigned budget);

static bool any_may_be_in_cycle(const struct edo__list *waiters, unsigned budget) {
    const struct edo__waiter *first = edo__first_waiter(waiters);
    return first && (waiters->next != waiters->prev || may_be_in_cycle(first->task, budget));
}

/* A new cycle goes through the task that has just begun to wait, so another must wait for it, and
 * so on. Looking a few joins up spares a crowd of waiters a walk over a crowd of readers each. */
static bool may_be_in_cycle(const edo_task *task, unsigned budget) {
    const struct edo__sim_task *sim_task = edo__sim_task_of(task);
    return budget == 0 || holds_lock_that_matters(&sim_task->domain_member) || sim_task->thread ||
           sim_task->blocks_worker || any_may_be_in_cycle(&task->joiners, budget - 1) ||
           (task->in_set &&
            any_may_be_in_cycle(edo__joinset_waiters(edo__joinset_of(task)), budget - 1));
}
/* NOLINTEND(misc-no-recursion) */

static bool awaits_other_tasks(const edo_task *task) {
    for (int i = 0; task->wait && i < task->wait->count; i++) {
        const struct edo__wait_ops *ops = edo__nth_waiter(task->wait, i)->ops;
        if (ops->what) return ops->is_held_up || ops->blocker_id;
    }
    return false;
}

void edo__deadlock_check(struct edo__sim_task *sim_task) {
    assert(!edo__world.sim_task);
    mark_lock_holders(task_of(sim_task));
    if ((awaits_other_tasks(task_of(sim_task)) || sim_task->worker->holder) &&
        !sim_task->preempted && may_be_in_cycle(task_of(sim_task), MAX_JOINS_UP))
        search_from(sim_task);
    if (EDO__LIKELY(!deadlock.to_check)) return;
    struct edo__sim_task *other = edo__sim_task_find(deadlock.to_check);
    deadlock.to_check = 0;
    if (other) search_from(other);
}

/* A task that is given a lock while its worker is held may close a cycle without taking a step. */
void edo__deadlock_note_wake(const struct edo__sim_task *woken) {
    if (!awaits_lock_that_any_may_unlock(task_of(woken))) {
        if (edo__world.sim_task) edo__world.sim_task->deadlock.has_passed_on = true;
    } else if (woken->worker->holder) {
        deadlock.to_check = task_of(woken)->id;
    }
}

void edo__deadlock_note_hand_over(uint64_t holder) {
    if (is_suspected(holder)) drop_suspicion();
    const struct edo__sim_task *sim_task = edo__sim_task_find(holder);
    if (!sim_task || edo__table_find(&deadlock.handers, function_key(sim_task))) return;
    edo__table_add(&deadlock.handers, edo__sim_new(sizeof(struct edo__entry)),
                   function_key(sim_task));
    drop_suspicion();
}

void edo__deadlock_note_crash(const edo_node *node) {
    if (node == deadlock.suspicion.node && !edo__list_empty(&node->domain.tasks)) drop_suspicion();
}

void edo__deadlock_report(void) {
    assert(!edo__ready_any());
    edo__deadlock_confirm();
    deadlock.report = &edo__world.verdict->failure;
    size_t left_out = 0;
    const edo_node *node = NULL;
    for (size_t i = 0; (node = edo_sim_node_at(i)); i++) {
        EDO__LIST_EACH (link, &node->domain.tasks) {
            if (left_out > 0 ||
                !describe(EDO__CONTAINER(link, struct edo__sim_task, domain_member.link)))
                left_out++;
        }
    }
    if (left_out > 0) edo__log("%zu more tasks are stuck than the report has room for", left_out);
    EDO__FAIL(EDO_SIM_DEADLOCK, "deadlock%s: nothing can run and nothing is due",
              edo__world.ending ? " after the test returned" : "");
}

void edo__deadlock_begin(void) {
    deadlock = (struct deadlock){0};
}
