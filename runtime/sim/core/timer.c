/* The time provider: each node's view of the true clock, and its tasks' timers. */
#include "libc-hooks/hooks.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/work.h"

enum { MILLION = 1000000 };

static edo_instant scale(edo_instant base, edo_duration span, int64_t numerator,
                         int64_t denominator, bool round_up) {
    __extension__ __int128 scaled =
        ((__int128)span * numerator + (round_up ? denominator - 1 : 0)) / denominator;
    return scaled >= EDO_FOREVER - base ? EDO_FOREVER : base + (edo_instant)scaled;
}

edo_instant edo__node_now(const edo_node *node) {
    assert(edo__world.now >= node->clock.since);
    edo_duration span = edo__world.now - node->clock.since;
    if (EDO__LIKELY(node->clock.drift == 0)) return edo__add_saturating(node->clock.shown, span);
    return scale(node->clock.shown, span, MILLION + node->clock.drift, MILLION, false);
}

int64_t edo__node_wall_clock(const edo_node *node) {
    return edo__add_saturating(edo__node_now(node), node->clock.wall_offset);
}

int edo_sim_set_wall_clock(int64_t wall_clock) {
    if (!edo__simulating) return -EPERM;
    if (wall_clock < 0) return -EINVAL;
    edo_duration step = edo__add_saturating(wall_clock, -edo__node_wall_clock(edo_sim_node_at(0)));
    edo__world.wall_step = edo__add_saturating(edo__world.wall_step, step);
    for (size_t i = 0; i < edo__node_count(); i++)
        edo__node_step_wall_clock(edo_sim_node_at(i), step);
    return 0;
}

/* The first true time at which the node's clock shows `at`. */
static edo_instant true_time_of(const edo_node *node, edo_instant at) {
    if (at <= node->clock.shown) return node->clock.since;
    edo_duration span = at - node->clock.shown;
    if (EDO__LIKELY(node->clock.drift == 0)) return edo__add_saturating(node->clock.since, span);
    return scale(node->clock.since, span, MILLION, MILLION + node->clock.drift, true);
}

static void alarm_fires(struct edo__event *event) {
    struct edo__sim_task *sim_task = EDO__CONTAINER(event, struct edo__sim_task, alarm);
    assert(sim_task->timer); /* disarming cancels the alarm */
    assert(!sim_task->timer_due);
    sim_task->timer_due = true;
    edo__sim_task_ready(sim_task);
}

static void schedule(struct edo__event *event, const edo_node *node, edo_instant shown) {
    edo_instant at = true_time_of(node, shown);
    if (EDO__UNLIKELY(node->lateness))
        at = edo__add_saturating(at, edo__choose_between("late timer", 0, node->lateness));
    edo__event_at(event, at);
}

static void set_alarm(struct edo__sim_task *sim_task) {
    sim_task->alarm.fire = alarm_fires;
    schedule(&sim_task->alarm, sim_task->node, sim_task->timer->at);
}

static void node_timer_fires(struct edo__event *event) {
    struct edo__node_timer *timer = EDO__CONTAINER(event, struct edo__node_timer, event);
    assert(edo__list_linked(&timer->link));
    timer->fire(timer);
}

void edo__node_timer_start(struct edo__node_timer *timer) {
    edo_node *node = timer->node;
    if (!edo__list_linked(&timer->link)) edo__list_push(&node->clock.timers, &timer->link);
    timer->event.fire = node_timer_fires;
    if (timer->at == EDO_FOREVER)
        edo__event_cancel(&timer->event);
    else
        schedule(
            &timer->event, node,
            edo__add_saturating(timer->at, timer->on_wall_clock ? -node->clock.wall_offset : 0));
}

void edo__node_timer_stop(struct edo__node_timer *timer) {
    edo__event_cancel(&timer->event);
    if (edo__list_linked(&timer->link)) edo__list_remove(&timer->link);
}

void edo__node_step_wall_clock(edo_node *node, edo_duration step) {
    if (step == 0) return;
    node->clock.wall_offset = edo__add_saturating(node->clock.wall_offset, step);
    EDO__LIST_EACH (link, &node->clock.timers) {
        struct edo__node_timer *timer = EDO__CONTAINER(link, struct edo__node_timer, link);
        if (timer->on_wall_clock && timer->event.heap_index) edo__node_timer_start(timer);
        if (timer->clock_was_set) timer->clock_was_set(timer);
    }
}

static void reset_alarms(const edo_node *node) {
    EDO__LIST_EACH (link, &node->domain.tasks) {
        struct edo__sim_task *sim_task =
            EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
        if (sim_task->alarm.heap_index) set_alarm(sim_task);
    }
    EDO__LIST_EACH (link, &node->clock.timers) {
        struct edo__node_timer *timer = EDO__CONTAINER(link, struct edo__node_timer, link);
        if (timer->event.heap_index) edo__node_timer_start(timer);
    }
}

void edo__node_set_drift(edo_node *node, int64_t millionths) {
    assert(millionths > -MILLION); /* or its clock would stop or go back */
    node->clock.shown = edo__node_now(node);
    node->clock.since = edo__world.now;
    node->clock.drift = millionths;
    reset_alarms(node);
}

void edo__node_set_lateness(edo_node *node, edo_duration most) {
    assert(most >= 0);
    node->lateness = most;
    reset_alarms(node);
}

/* Reads between steps or in a signal handler do not count as ticks, so they cannot change the run.
 */
static const edo_node *read_clock(void) {
    if (!edo__world.sim_task || !edo__hooks) return edo__world.node;
    EDO__COUNT_WORK(CLOCK_READ, 1);
    edo__clock_tick();
    return edo__world.node;
}

static edo_instant now(void *context) {
    return edo__node_now(read_clock());
}

static int64_t wall_clock(void *context) {
    return edo__node_wall_clock(read_clock());
}

static void arm(void *context, edo_timer *timer) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task) return;        /* the park that follows fails the run */
    assert(!sim_task->timer_due); /* the step began by firing it */
    sim_task->timer = timer;
    set_alarm(sim_task);
}

static void disarm(void *context, edo_timer *timer) {
    edo__event_cancel(&edo__world.sim_task->alarm);
    edo__world.sim_task->timer = NULL;
}

const edo_time_provider edo__sim_time = {
    .size = sizeof(edo_time_provider),
    .now = now,
    .wall_clock = wall_clock,
    .arm = arm,
    .disarm = disarm,
};
