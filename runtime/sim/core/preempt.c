/* Decides at each preemption point whether the task goes on. */
#include "runtime/sim/core/preempt.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/coverage.h"
#include "runtime/sim/core/node.h"

/* A task that passes this many points without waiting may be spinning on another. */
enum { POINTS_PER_SLICE = 256 };
/* After this many steps with a task preempted, a node that keeps other nodes waiting has no more of
 * its tasks preempted, until all have finished their steps. */
enum { MAX_STEPS_ALONE = 64 };

static struct preemption {
    edo_node *node; /* that runs alone, or NULL */
    unsigned steps_alone;
    struct edo__sim_task *next; /* for which a task has just been preempted */
} preemption;

void edo__preemption_begin(void) {
    preemption = (struct preemption){0};
}

struct edo__sim_task *edo__preemption_next(void) {
    edo_node *node = preemption.node;
    if (!node) return NULL;
    if (preemption.next) return EDO_STEAL(preemption.next);
    if (node->preempted_ready == 0 || !edo__node_can_run(node)) {
        preemption = (struct preemption){0};
        return NULL;
    }
    preemption.steps_alone++;
    return edo__ready_choose_on(node, NULL, NULL, false);
}

/* With a NULL next, all nodes go on. */
static void preempt(struct edo__sim_task *sim_task, struct edo__sim_task *next) {
    assert(!sim_task->preempted);
    assert(edo__spin_locks_held() == 0);
    if (!next) preemption.steps_alone = 0;
    preemption.node = next ? sim_task->node : NULL;
    preemption.next = next;
    int saved_errno = errno;
    sim_task->preempted = true;
    edo__world.preempted++;
    edo__ready_add(sim_task);
    edo__scheduler_suspend();
    errno = saved_errno;
}

static bool can_be_preempted(const struct edo__sim_task *sim_task) {
    const edo_node *node = sim_task->node;
    return node->workers.count > 1 || node->threads > 0;
}

static bool keeps_others_waiting(const edo_node *node) {
    return preemption.steps_alone > MAX_STEPS_ALONE &&
           (edo__ready_count() > node->ready_count || edo__events_due());
}

static void offer_switch(struct edo__sim_task *sim_task, const void *where, bool slice_ended) {
    struct edo__sim_task *next = edo__ready_choose_on(sim_task->node, sim_task, where, slice_ended);
    if (next == sim_task) return;
    edo__cover_switch(where, next->domain_member.task->fn);
    preempt(sim_task, next);
}

/* If time has passed in the step, what the task spins on may have to come from another node or from
 * an event. */
static void end_slice(struct edo__sim_task *sim_task, const void *where) {
    edo__clock_tick();
    if (!can_be_preempted(sim_task)) return;
    edo__strategy_end_epoch();
    if (sim_task->step_began == edo__world.now)
        offer_switch(sim_task, where, true);
    else if (edo__ready_any() || edo__events_due())
        preempt(sim_task, NULL);
}

/* NULL where nothing may interrupt the running code. */
static struct edo__sim_task *running_task(void) {
    struct edo__sim_task *sim_task = edo__hooks && edo__simulating ? edo__world.sim_task : NULL;
    return sim_task && !sim_task->call ? sim_task : NULL;
}

static void pass_point(struct edo__sim_task *sim_task, enum edo__point point, const void *where) {
    bool is_job = sim_task->domain_member.task->blocking && !sim_task->thread;
    if (is_job || sim_task->on_host) return;
    if (EDO__UNLIKELY(++sim_task->points % POINTS_PER_SLICE == 0)) {
        edo__clock_spin(point == EDO__AT_ACCESS ? EDO__ACCESS_SLICE_TICKS : EDO__SLICE_TICKS);
        end_slice(sim_task, where);
    } else if (can_be_preempted(sim_task) &&
               (point != EDO__AT_ACCESS || edo__world.style.preempts_at_accesses) &&
               !keeps_others_waiting(sim_task->node)) {
        offer_switch(sim_task, where, false);
    }
}

void edo__preemption_point(enum edo__point point, const void *where) {
    struct edo__sim_task *sim_task = running_task();
    if (sim_task) pass_point(sim_task, point, where);
}

void edo__call_begins(struct edo__program_call *call) {
    struct edo__sim_task *sim_task = call->sim_task = running_task();
    if (!sim_task) return;
    pass_point(sim_task, EDO__BEFORE_CALL, call->caller);
    sim_task->call = call;
    sim_task->domain_member.caller = call->caller;
}

void edo__call_ends(struct edo__program_call *call) {
    struct edo__sim_task *sim_task = call->sim_task;
    if (!sim_task) return;
    assert(sim_task == edo__world.sim_task);
    assert(sim_task->call == call);
    sim_task->call = NULL;
    pass_point(sim_task, EDO__AFTER_CALL, call->caller);
}
