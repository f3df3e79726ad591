/* The scheduler's loop, and the task provider. */
#include "runtime/sim/core/scheduler.h"

#include "runtime/sim/core/coverage.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/insight.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pending.h"
#include "runtime/sim/core/perturb_memory.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/core/property.h"
#include "runtime/sim/core/stall.h"
#include "runtime/sim/core/work.h"
#include "runtime/task/wait.h"

#include <inttypes.h>

static struct scheduler {
    struct edo__fiber loop;
    struct edo__stack loop_stack;
    struct edo__table by_id;
    size_t spare_stacks;   /* that tasks have used, and given back */
    edo_node *spawning_on; /* if not the running task's */
    struct edo__sim_worker *spawning_on_worker;
    bool has_news; /* events have fired since the conditions were checked */
    /* What the step that has just ended has left for the loop to call. */
    void (*deferred_call)(void *arg);
    void *deferred_call_arg;
} scheduler;

void edo__scheduler_begin(void) {
    scheduler = (struct scheduler){0};
    edo__fiber_adopt_thread(&scheduler.loop, &scheduler.loop_stack);
    edo__work_begin();
    edo__ready_begin();
    edo__preemption_begin();
    edo__deadlock_begin();
}

/* ---- The simulator's part of a task ---- */

struct edo__sim_task *edo__sim_task_find(uint64_t id) {
    struct edo__entry *entry = edo__table_find(&scheduler.by_id, id);
    return entry ? EDO__CONTAINER(entry, struct edo__sim_task, by_id) : NULL;
}

void edo__sim_task_ready(struct edo__sim_task *sim_task) {
    if (sim_task->ready_index || edo__list_linked(&sim_task->held)) return;
    edo__ready_add(sim_task);
    if (sim_task != edo__world.sim_task) edo__worker_note_ready(sim_task);
}

void edo__sim_task_forget(struct edo__domain_member *domain_member) {
    struct edo__sim_task *sim_task =
        EDO__CONTAINER(domain_member, struct edo__sim_task, domain_member);
    if (sim_task->ready_index) edo__ready_remove(sim_task);
    if (edo__list_linked(&sim_task->held)) edo__list_remove(&sim_task->held);
    if (edo__list_linked(&domain_member->link)) edo__list_remove(&domain_member->link);
    while (edo__list_pop(&domain_member->rwlock_holds)) {
    } /* a hold may outlive its task */
    edo__table_remove(&scheduler.by_id, &sim_task->by_id);
    edo__event_cancel(&sim_task->alarm);
    edo__stall_forget(sim_task);
    edo__sim_free(sim_task->registers);
    edo__worker_release(sim_task);
    edo__worker_locals_release(sim_task);
    EDO__RACE_CHECK(task_gone, sim_task);
    scheduler.spare_stacks += sim_task->has_stack;
    edo__world.preempted -= sim_task->preempted;
    sim_task->node->tasks--;
    sim_task->node->threads -= sim_task->thread != NULL;
    edo__account_remove(sim_task);
    edo__sim_free(sim_task);
}

static void finish(void *arg) {
    assert(!edo__world.sim_task);
    struct edo__sim_task *sim_task = arg;
    edo_task *task = sim_task->domain_member.task;
    edo_node *node = sim_task->node;
    if (sim_task->thread) sim_task->thread->ended(sim_task->thread);
    edo__sim_task_forget(&sim_task->domain_member);
    task->in_domain = false;
    edo__node_task_ended(node, task);
    edo__task_finish(task);
}

/* It stays a task of its node, and so is aborted, reported and killed with the others. */
static void lie_dormant(void *arg) {
    struct edo__sim_task *sim_task = arg;
    edo_task *task = sim_task->domain_member.task;
    assert(!sim_task->ready_index && !sim_task->timer);
    assert(edo__list_empty(&sim_task->operations));
    sim_task->has_stack = false;
    scheduler.spare_stacks++;
    edo__account_remove(sim_task);
    sim_task->spin = (struct edo__spin){0};
    sim_task->placements++;
    sim_task->worker = edo__worker_for(sim_task->node, task);
    edo__task_finish(task);
    edo__deadlock_check(sim_task);
}

static void count_start(struct edo__sim_task *sim_task) {
    sim_task->has_stack = true;
    EDO__COUNT_WORK(THREAD, sim_task->thread != NULL);
    if (scheduler.spare_stacks > 0)
        scheduler.spare_stacks--;
    else
        EDO__COUNT_WORK(STACK, 1);
}

static struct edo__fiber *task_body(void *arg) {
    edo_task *task = arg;
    count_start(edo__sim_task_of(task));
    /* The garbage would count towards the stack's high-water mark. */
    if (edo__world.plan->perturbs & EDO__GARBAGE && !task->runtime->insight.stack_marks)
        edo__perturb_stack();
    EDO__RACE_CHECK(task_starts);
    edo__preemption_starts((const void *)task->fn);
    edo__task_run(task, NULL);
    EDO__RACE_CHECK(task_returns);
    assert(edo__world.sim_task == edo__sim_task_of(task));
    assert(!scheduler.deferred_call);
    scheduler.deferred_call = edo__is_dormant(task) ? lie_dormant : finish;
    scheduler.deferred_call_arg = edo__sim_task_of(task);
    return &scheduler.loop;
}

/* ---- Steps ---- */

/* Counts a step against the limit, and tells the watchdog how long this one may take. Relaxed: the
 * watchdog needs only to see these change at some time. */
static void count_step(const edo_task *task) {
    _Atomic uint64_t *counter = &edo__world.verdict->steps;
    uint64_t steps = atomic_load_explicit(counter, memory_order_relaxed);
    if (EDO__UNLIKELY(steps == edo__world.plan->step_limit))
        EDO__FAIL(EDO_SIM_LIMIT, "the run passed its step_limit of %" PRIu64 " steps", steps);
    atomic_store_explicit(counter, steps + 1, memory_order_relaxed);
    atomic_store_explicit(&edo__world.verdict->phase, task->blocking ? EDO__IN_JOB : EDO__IN_STEP,
                          memory_order_relaxed);
}

static inline void resume(void *arg) {
    edo_task *task = arg;
    if (edo__task_started(task))
        edo__fiber_switch(&scheduler.loop, &task->fiber);
    else
        edo__task_launch(task, &scheduler.loop, task_body);
}

static void check_properties(void) {
    scheduler.has_news = false;
    if (edo__world.preempted == 0) edo__properties_check();
}

static void step(struct edo__sim_task *chosen) {
    struct edo__sim_task *sim_task = edo__worker_admit(chosen);
    edo_task *task = sim_task->domain_member.task;
    edo_node *node = sim_task->node;
    assert(!edo__world.sim_task);
    assert(edo__current == edo__world.scheduler_task);
    assert(!scheduler.deferred_call);
    assert(node->state != EDO__DOWN);
    assert(node->powered);
    assert(edo__node_can_run(node));
    assert(!sim_task->timer_due || !sim_task->alarm.heap_index);
    count_step(task);
    if (!sim_task->preempted) {
        edo__clock_tick();
        sim_task->points = 0;
        sim_task->step_began = edo__world.now;
    }
    edo__node_enter(node);
    /* The timer fires only now, so that other tasks of this instant can still end the wait first,
     * as they can on a real worker. */
    if (sim_task->timer_due) sim_task->timer->fire(sim_task->timer);
    sim_task->timer_due = false;
    edo__ready_remove(sim_task);
    bool goes_on = sim_task->worker->holder == sim_task;
    edo__worker_take(sim_task);
    edo__worker_locals_enter(sim_task);
    if (!goes_on) edo__sim_count_take(sim_task);
    edo__world.preempted -= sim_task->preempted;
    sim_task->preempted = false;

    edo__world.sim_task = sim_task;
    edo__world.last_task = task->id;
    edo__current = task;
    edo__last_block = 0;
    EDO__RACE_CHECK(step_begins, sim_task);
    EDO__SIM_TRACE(EDO__STEPS, "runs");
    struct edo__sim_thread *thread = sim_task->thread ? sim_task->thread : node->main_thread;
    if (EDO__UNLIKELY(thread))
        thread->step(thread, resume, task);
    else
        resume(task);
    assert(edo__world.sim_task == sim_task);
    assert(edo__world.node == node);
    if (EDO__UNLIKELY(edo__world.stop_is_planned)) edo__preemption_call_off();
    EDO__RACE_CHECK(step_ends);
    edo__current = edo__world.scheduler_task;
    edo__world.sim_task = NULL;
    struct edo__sim_worker *worker = sim_task->worker;
    edo__worker_leave(sim_task);
    if (!worker->holder) edo__sim_count_leave(worker);
    if (EDO__UNLIKELY(node->after_step)) node->after_step(node);
    if (!scheduler.deferred_call) edo__deadlock_check(sim_task);

    void (*deferred_call)(void *) = scheduler.deferred_call;
    scheduler.deferred_call = NULL;
    if (deferred_call) deferred_call(scheduler.deferred_call_arg);
    if (EDO__UNLIKELY(node->starts_up)) edo__node_check_start(node);
    if (EDO__UNLIKELY(node->slowness) && node->preempted_ready == 0) edo__node_occupy_cpu(node);
    check_properties();
}

static bool idle_after_test(void) {
    EDO__EACH_SUBSYSTEM (each, idle_after_test) {
        if ((*each)->idle_after_test()) return true;
    }
    return false;
}

void edo__scheduler_run(void) {
    for (;;) {
        for (struct edo__sim_task *next; (next = edo__preemption_next());) step(next);
        if (edo__events_due()) {
            edo__events_fire();
            scheduler.has_news = true;
        }
        if (edo__world.ended) break;
        if (scheduler.has_news && !edo__ready_any()) check_properties();
        if (!edo__ready_any()) {
            if (EDO__UNLIKELY(edo__world.ending) && idle_after_test()) continue;
            if (!edo__clock_advance()) edo__deadlock_report();
            continue;
        }
        if (EDO__UNLIKELY(edo__world.stalls_to_give_way) && edo__preemption_give_way()) continue;
        struct edo__sim_task *sim_task = edo__ready_choose();
        if (EDO__UNLIKELY(!edo__node_can_run(sim_task->node))) {
            edo__ready_remove(sim_task);
            edo__list_push(&sim_task->node->held, &sim_task->held);
        } else if (EDO__UNLIKELY(!edo__worker_is_free_for(sim_task, NULL))) {
            edo__worker_queue(sim_task);
        } else {
            step(sim_task);
        }
    }
    edo__deadlock_confirm();
}

/* ---- Leaving a step ---- */

static void park(void *context, edo_task *self) {
    if (EDO__UNLIKELY(!edo__world.sim_task))
        EDO__FAIL(EDO_SIM_ESCAPE, "an invariant or a liveness condition made a call that waits");
    struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task->ready_index && !sim_task->preempted) sim_task->spin = (struct edo__spin){0};
    edo__fiber_switch(&self->fiber, &scheduler.loop);
}

static void stay_ready_and_leave(edo_task *self) {
    bool forced = self->calls_since_yield >= EDO__CALLS_PER_YIELD;
    if (EDO__UNLIKELY(forced)) edo__strategy_end_epoch();
    edo__clock_spin(forced ? EDO__SLICE_TICKS : EDO__YIELD_TICKS);
    if (edo__world.sim_task) edo__sim_task_ready(edo__world.sim_task);
    park(NULL, self);
}

static void yield(void *context, edo_task *self) {
    if (edo__world.sim_task) edo__world.sim_task->leaves_as = EDO__YIELDS;
    stay_ready_and_leave(self);
}

void edo__scheduler_suspend(void) {
    park(NULL, edo__current);
}

/* The task changes threads, as it does in production. */
void edo__scheduler_blocking_changed(const edo_task *task) {
    stay_ready_and_leave(edo__current);
}

/* Computing takes no virtual time, so the seed also gives each slice a number of calls. */
bool edo__scheduler_slice_is_over(void) {
    static const uint16_t lengths[] = {1, 2, 3, 5, 16, 64, 512, 4096};
    struct edo__sim_task *sim_task = edo__world.sim_task;
    if (sim_task->slice_calls_left == 0) {
        sim_task->slice_began = edo__world.now;
        sim_task->slice_calls_left = lengths[edo__choose("time slice", EDO__COUNT(lengths))];
    }
    return --sim_task->slice_calls_left == 0 ||
           edo__world.now - sim_task->slice_began >= EDO__SLICE;
}

void edo__scheduler_maybe_yield(void) {
    if (edo__ready_any() || edo__events_due()) stay_ready_and_leave(edo__current);
}

void edo__scheduler_defer(void (*deferred_call)(void *arg), void *arg) {
    if (!edo__world.sim_task) {
        deferred_call(arg);
        return;
    }
    assert(!scheduler.deferred_call); /* a step leaves at most one */
    scheduler.deferred_call = deferred_call;
    scheduler.deferred_call_arg = arg;
    edo__world.sim_task->leaves_as = EDO__DEFERS;
    stay_ready_and_leave(edo__current);
}

static void report_failure(void *arg) {
    edo__world.plan->failed(edo__world.plan);
}

void edo__scheduler_escape(void) {
    if (!edo__world.sim_task) return;
    scheduler.deferred_call = report_failure;
    park(NULL, edo__world.sim_task->domain_member.task);
}

/* ---- Starting and waking ---- */

static void refuse_other_threads(const char *action) {
    if (EDO__UNLIKELY(!edo__simulating))
        EDO__FAIL(EDO_SIM_ESCAPE, "another thread %s a task: use edo_spawn_blocking for its work",
                  action);
}

static edo_node *node_to_spawn_on(void) {
    refuse_other_threads("spawned");
    return scheduler.spawning_on ? scheduler.spawning_on : edo__world.node;
}

unsigned edo__scheduler_count_workers(void) {
    return node_to_spawn_on()->workers.count;
}

int edo__scheduler_callers_worker(void) {
    const struct edo__sim_workers *workers = &node_to_spawn_on()->workers;
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task || &sim_task->node->workers != workers || sim_task->worker == &workers->pool)
        return -EPERM;
    return (int)(sim_task->worker - workers->all);
}

struct edo__inboxes *edo__scheduler_callers_inboxes(void) {
    return &edo__world.sim_task->worker->inboxes;
}

static void add_task(edo_node *node, edo_task *task) {
    struct edo__sim_task *sim_task = edo__sim_alloc(sizeof *sim_task);
    *sim_task = (struct edo__sim_task){.domain_member = {.domain = &node->domain, .task = task},
                                       .node = node};
    sim_task->worker =
        scheduler.spawning_on_worker ? scheduler.spawning_on_worker : edo__worker_for(node, task);
    edo__world.verdict->had_parallelism |= sim_task->worker != node->workers.all;
    edo__list_init(&sim_task->operations);
    edo__list_init(&sim_task->domain_member.rwlock_holds);
    edo__list_push(&node->domain.tasks, &sim_task->domain_member.link);
    node->tasks++;
    edo__table_add(&scheduler.by_id, &sim_task->by_id, task->id);
    if (edo__world.sim_task) edo__world.sim_task->deadlock.has_passed_on = true;
    if (edo__world.sim_task && edo__world.node == node)
        sim_task->signals.blocked = edo__world.sim_task->signals.blocked;
    task->backend[0] = sim_task;
    task->in_domain = true;
    EDO__RACE_CHECK(task_spawned, sim_task);
    if (node->state == EDO__EXITING) edo_abort(task);
}

static int start(void *context, edo_task *task) {
    edo_node *node = node_to_spawn_on();
    if (node->state == EDO__DOWN) return -EHOSTDOWN;
    if (!scheduler.spawning_on && edo__world.sim_task && edo__runs_out(node, EDO__TASKS))
        return task->job ? -EAGAIN : -ENOMEM;
    if (!task->in_domain) add_task(node, task);
    struct edo__sim_task *sim_task = edo__sim_task_of(task);
    assert(sim_task->node == node);
    edo__sim_task_ready(sim_task);
    edo__account_add_stack(node, sim_task);
    return 0;
}

int edo__spawn_on(edo_node *node, edo_task **out, edo_fn fn, void *arg,
                  const edo_spawn_options *options) {
    assert(node->state != EDO__DOWN);
    scheduler.spawning_on = node;
    edo__account_charge_to(node);
    edo__node_use_defaults(node);
    if (scheduler.spawning_on_worker) edo__world.runtime->migratable = false;
    int rc = edo_runtime_spawn(edo__world.runtime, out, fn, arg, options);
    edo__node_use_defaults(edo__world.node);
    edo__account_charge_to(NULL);
    scheduler.spawning_on = NULL;
    return rc;
}

int edo__spawn_on_worker(struct edo__sim_worker *worker, edo_task **out, edo_fn fn, void *arg,
                         const edo_spawn_options *options) {
    scheduler.spawning_on_worker = worker;
    int rc = edo__spawn_on(worker->node, out, fn, arg, options);
    scheduler.spawning_on_worker = NULL;
    return rc;
}

void edo__scheduler_note_wake(const edo_task *task) {
    refuse_other_threads("woke");
    edo__deadlock_note_wake(edo__sim_task_of(task));
}

static void wake(void *context, edo_task *task) {
    edo__scheduler_note_wake(task);
    edo__sim_task_ready(edo__sim_task_of(task));
}

const edo_task_provider edo__sim_task_provider = {
    .size = sizeof(edo_task_provider),
    .start = start,
    .park = park,
    .wake = wake,
    .yield = yield,
};
