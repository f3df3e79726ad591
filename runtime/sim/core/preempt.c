/* Decides at each preemption point whether the task goes on. */
#include "runtime/sim/core/preempt.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/coverage.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/probe.h"
#include "runtime/sim/core/sampler.h"
#include "runtime/sim/core/spin_watch.h"
#include "runtime/sim/core/stall.h"
#include "runtime/sim/core/work.h"

/* A task that passes this many points without waiting may be spinning on another. */
enum { POINTS_PER_SLICE = 256 };
/* A step that cannot be preempted still lets the world go on once it is this long and time has
 * passed in it. A shorter one may only have happened to be running when the clock moved. */
enum { POINTS_OF_A_POLLING_LOOP = 16 * POINTS_PER_SLICE };
/* After this many steps with a task preempted, a node that keeps other nodes waiting has no more of
 * its tasks preempted, until all have finished their steps. */
enum { MAX_STEPS_ALONE = 64 };
enum { MAX_SPINS_IN_A_ROW = 128 };

static struct preemption {
    edo_node *node; /* that runs alone, or NULL */
    unsigned steps_alone;
    struct edo__sim_task *next; /* for which a task has just been preempted */
} preemption;

/* Of the running task, some accesses after a point. If it gets to the next point first, it stops
 * there. So the draws are the same even if the number of accesses depends on an address. */
static struct stops {
    const struct edo__stall_source *stalls;
    struct edo__sampler sampler;
    enum { NO_STOP, SWITCH, STALL } planned;
    uint64_t accesses;
    unsigned spins; /* since the last point */
    bool has_probe; /* or an event log, which names places for one */
} stops;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL void *__cxa_allocate_exception(size_t size);

void edo__preemption_begin(void) {
    /* Or libstdc++ would do without atomics and locks, as for a shared_ptr's count. Other programs
     * keep the flag, since it makes edo faster too. */
    if (__cxa_allocate_exception || edo__world.style.steps) __libc_single_threaded = false;
    preemption = (struct preemption){0};
    stops = (struct stops){.has_probe = edo__world.plan->probe.place || edo__world.plan->event_log};
    edo__stalls_begin();
    edo__probe_begin();
}

void edo__preemption_use_stalls(const struct edo__stall_source *source) {
    stops.stalls = source;
}

void edo__preemption_end(void) {
    edo__spin_unwatch();
    edo__stepping_end();
}

bool edo__preemption_give_way(void) {
    preemption.node = edo__stalls_give_way();
    return preemption.node;
}

static void stop_spinning(const void *where);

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
    edo__spin_watch(stop_spinning);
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
    edo__event_log_preemption(next, where, false);
    preempt(sim_task, next);
}

static bool is_job(const struct edo__sim_task *sim_task) {
    return sim_task->domain_member.task->blocking && !sim_task->thread;
}

/* If time has passed in the step, what the task spins on may have to come from another node, a job
 * or an event. The task keeps its worker meanwhile. */
static void end_slice(struct edo__sim_task *sim_task, const void *where) {
    edo__clock_tick();
    bool time_has_passed = sim_task->step_began != edo__world.now;
    if ((is_job(sim_task) || !can_be_preempted(sim_task)) &&
        (!time_has_passed || sim_task->points < POINTS_OF_A_POLLING_LOOP))
        return;
    edo__strategy_end_epoch();
    if (!time_has_passed)
        offer_switch(sim_task, where, true);
    else if (edo__ready_any() || edo__events_due())
        preempt(sim_task, NULL);
}

/* ---- Stalls, and stops between instructions ---- */

void edo__preemption_call_off(void) {
    edo__walk_cancel();
    edo__world.stop_is_planned = false;
    stops.planned = NO_STOP;
}

static void stall(const void *where, bool gives_way) {
    int saved_errno = errno;
    edo__spin_watch(stop_spinning);
    stops.stalls->strike(where, gives_way && edo__is_in_executable(where));
    errno = saved_errno;
}

static void make_stop(const void *where) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    unsigned planned = stops.planned;
    edo__preemption_call_off();
    if (planned == STALL) stall(where, true);
    if (planned != SWITCH) return;
    struct edo__sim_task *next = edo__ready_choose_instead(sim_task, where, stops.accesses);
    if (next != sim_task) {
        edo__event_log_preemption(next, where, true);
        preempt(sim_task, next);
    }
    sim_task->choices_to_sit_out = 0;
}

/* The tasks that it may be spinning on go on in turn. That takes no draw and is in no story. */
static void stop_spinning(const void *where) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    struct edo__sim_task *next = edo__ready_first_preempted(sim_task->node);
    edo_instant stall_ends = edo__stalls_first_end(sim_task->node);
    if (!next && stall_ends == EDO_FOREVER) return;
    if (++stops.spins > MAX_SPINS_IN_A_ROW)
        EDO__FAIL(EDO_SIM_DEADLOCK, "deadlock: tasks spin on each other, and none gets to a call");
    if (stall_ends == EDO_FOREVER)
        preempt(sim_task, next);
    else
        edo__stall(stall_ends, false, NULL);
}

/* Under a story this still draws, so that the run's other draws stay in place. */
static uint64_t accesses_before_switch(struct edo__sim_task *sim_task,
                                       const struct edo__point_site *place) {
    uint64_t drawn = 0;
    if (stops.sampler.gap > 0)
        stops.sampler.gap--;
    else if (place->can_walk && edo__ready_has_rival(sim_task) &&
             edo__sample(&stops.sampler, place, 0, "stop"))
        drawn = edo__sample_accesses(&stops.sampler, place);
    const struct edo__plan *plan = edo__world.plan;
    if (place->is_probed && !plan->probe.duration) return plan->probe.accesses;
    return plan->switches ? edo__ready_forced_accesses() : drawn;
}

EDO__OUTLINED void begin_stop(const struct edo__sim_task *sim_task,
                              const struct edo__point_site *place, bool stalls, uint64_t accesses) {
    if (accesses == 0 || place->point != EDO__AFTER_CALL) {
        stall((const char *)place->where + (place->where == sim_task->entry),
              place->point > EDO__AFTER_CALL);
        return;
    }
    stops.planned = stalls ? STALL : SWITCH;
    stops.accesses = accesses;
    EDO__COUNT_WORK(WALKED, accesses);
    edo__world.stop_is_planned = true;
    if (edo__is_program_code(place->where) || edo__is_cxx_runtime(place->where))
        edo__walk_start(place->where, accesses, make_stop);
}

/* A story names a switch by the choice before it, so `may_switch` needs one made at this point. */
EDO__INLINE void plan_stop(struct edo__sim_task *sim_task, struct edo__point_site *place,
                           bool may_switch) {
    bool goes_on_there = place->point == EDO__AFTER_CALL &&
                         (edo__world.style.steps || edo__world.plan->switches) &&
                         (edo__is_program_code(place->where) || place->where == sim_task->entry);
    place->can_walk = goes_on_there && edo__world.style.steps;
    if (EDO__UNLIKELY(stops.has_probe)) place->is_probed = edo__probe_visit(place);
    uint64_t accesses = goes_on_there && may_switch ? accesses_before_switch(sim_task, place) : 0;
    bool stalls = stops.stalls->plan(place, &accesses);
    sim_task->last_caller = place->where;
    stops.spins = 0;
    if (EDO__UNLIKELY(stalls || accesses > 0)) begin_stop(sim_task, place, stalls, accesses);
}

/* ---- Points ---- */

/* NULL where nothing may interrupt the running code. */
static struct edo__sim_task *running_task(void) {
    struct edo__sim_task *sim_task = edo__hooks && edo__simulating ? edo__world.sim_task : NULL;
    return sim_task && !sim_task->call ? sim_task : NULL;
}

static bool has_points(const struct edo__sim_task *sim_task) {
    return !is_job(sim_task) && !sim_task->on_host;
}

/* More stops would show nothing new, and make the rest of its second slow to simulate. A
 * thread's spin never lasts this long, and a task in a crowd does less work of its own. */
static bool has_spun_long(const struct edo__sim_task *sim_task) {
    enum { LONG_SPIN_TICKS = 20000 };
    return sim_task->spin.own_ticks >= LONG_SPIN_TICKS && sim_task->spin.lasted >= EDO_MS(4);
}

EDO__INLINE void pass_point(struct edo__sim_task *sim_task, struct edo__point_site *place) {
    const enum edo__point point = place->point;
    const void *where = place->where;
    edo__work_done[point == EDO__AT_ACCESS ? EDO__WORK_ACCESS_POINT : EDO__WORK_CALL]++;
    if (!has_points(sim_task)) {
        if (!sim_task->on_host && point != EDO__AT_ACCESS &&
            ++sim_task->points % POINTS_PER_SLICE == 0) {
            edo__clock_spin(EDO__SLICE_TICKS);
            end_slice(sim_task, where);
        }
        return;
    }
    if (EDO__UNLIKELY(edo__world.stop_is_planned)) make_stop(where);
    bool counts = point != EDO__AT_ACCESS || edo__world.style.preempts_at_accesses;
    bool offers = false;
    if (EDO__UNLIKELY(++sim_task->points % POINTS_PER_SLICE == 0)) {
        edo__clock_spin(point == EDO__AT_ACCESS ? EDO__ACCESS_SLICE_TICKS : EDO__SLICE_TICKS);
        end_slice(sim_task, where);
    } else if (counts && can_be_preempted(sim_task) && !keeps_others_waiting(sim_task->node)) {
        offer_switch(sim_task, where, false);
        offers = true;
    }
    if (counts && can_be_preempted(sim_task) && !has_spun_long(sim_task))
        plan_stop(sim_task, place, offers);
}

void edo__preemption_point(enum edo__point point, const void *where) {
    struct edo__sim_task *sim_task = running_task();
    if (sim_task)
        pass_point(sim_task,
                   &(struct edo__point_site){point, point == EDO__AT_ATOMIC ? "atomic" : "access",
                                             .where = where});
}

void edo__preemption_starts(const void *fn) {
    struct edo__sim_task *sim_task = running_task();
    if (!sim_task || !has_points(sim_task)) return;
    sim_task->entry = fn;
    /* A thread calls this again, for its routine. */
    if (!can_be_preempted(sim_task) || !(edo__is_program_code(fn) || edo__is_cxx_runtime(fn)))
        return;
    plan_stop(sim_task, &(struct edo__point_site){EDO__AFTER_CALL, "start", .where = fn}, true);
}

void edo__call_begins(struct edo__program_call *call) {
    struct edo__sim_task *sim_task = call->sim_task = running_task();
    if (!sim_task) return;
    pass_point(sim_task,
               &(struct edo__point_site){EDO__BEFORE_CALL, call->name, .where = call->caller});
    sim_task->call = call;
    call->worker = sim_task->last_worker;
    sim_task->domain_member.caller = call->caller;
}

/* Not inlined: it must find its thread-locals after the move, or their addresses would be stale. */
EDO__OUTLINED void return_from(const struct edo__program_call *call) {
    call->sim_task->call = NULL;
    pass_point(call->sim_task, &(struct edo__point_site){EDO__AFTER_CALL, call->name, call->caller,
                                                         .lock = call->lock});
}

void edo__call_ends(struct edo__program_call *call) {
    struct edo__sim_task *sim_task = call->sim_task;
    if (!sim_task) return;
    assert(sim_task == edo__world.sim_task);
    assert(sim_task->call == call);
    if (EDO__UNLIKELY(call->worker != sim_task->last_worker))
        edo__task_has_moved(
            (struct edo__move){call->name, call->caller, call->worker, sim_task->last_worker});
    return_from(call);
}
