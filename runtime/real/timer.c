/* The time provider: the kernel's clocks, and timers on the wheels of the task's worker. Those of
 * migratable tasks have a wheel with a lock, since such a task may disarm its timer from another
 * worker, and a peer fires them for a worker that is stuck. */
#include "runtime/real/hold.h"
#include "runtime/task/thread.h"

struct armed {
    struct edo__wheel_entry entry;
    edo_task *migratable;      /* or NULL */
    struct edo__worker *owner; /* of a migratable task's, until it fires */
};

static struct armed *armed_of(edo_timer *timer) {
    static_assert(sizeof(struct armed) <= sizeof timer->backend, "it lives in the timer");
    return (struct armed *)(void *)timer->backend;
}

static edo_timer *timer_of(struct edo__wheel_entry *entry) {
    return EDO__CONTAINER(entry, edo_timer, backend);
}

/* ---- Migratable tasks ---- */

EDO__OUTLINED void arm_movable(struct edo__worker *worker, edo_timer *timer) {
    struct armed *armed = armed_of(timer);
    armed->owner = worker;
    edo__count_pending(armed->migratable, 1);
    edo__lock(&worker->movable_lock);
    edo__wheel_add(&worker->movable_timers, &armed->entry, timer->at);
    if (timer->at < EDO__HINT(&worker->movable_due)) EDO__SET_HINT(&worker->movable_due, timer->at);
    edo__unlock(&worker->movable_lock);
    edo__worker_offer(worker);
}

EDO__OUTLINED void disarm_movable(struct armed *armed) {
    struct edo__worker *owner = armed->owner;
    if (!owner) return;
    edo__lock(&owner->movable_lock);
    edo__wheel_remove(&owner->movable_timers, &armed->entry);
    if (owner->movable_timers.count == 0) EDO__SET_HINT(&owner->movable_due, EDO_FOREVER);
    edo__unlock(&owner->movable_lock);
    edo__count_pending(armed->migratable, -1);
}

/* Gives a timer that is due, with its task held, or NULL. */
static edo_timer *take_movable(struct edo__worker *owner, edo_instant now) {
    struct edo__wheel *wheel = &owner->movable_timers;
    edo__lock_long(&owner->movable_lock); /* any number may move to a lower level */
    struct edo__wheel_entry *entry = edo__wheel_take_due(wheel, now);
    edo_timer *timer = entry ? timer_of(entry) : NULL;
    if (timer && !edo__try_hold_for_event(armed_of(timer)->migratable)) {
        edo__wheel_add(wheel, entry, timer->at);
        timer = NULL;
    }
    if (!timer) EDO__SET_HINT(&owner->movable_due, edo__wheel_next(wheel));
    edo__unlock_long(&owner->movable_lock);
    return timer;
}

void edo__worker_fire_movable_timers(struct edo__worker *owner, edo_instant now) {
    if (EDO__HINT(&owner->movable_due) > now) return;
    for (edo_timer *timer; (timer = take_movable(owner, now));) {
        edo_task *task = armed_of(timer)->migratable;
        assert(armed_of(timer)->owner == owner);
        armed_of(timer)->owner = NULL;
        timer->fire(timer);
        edo__count_pending(task, -1);
        edo__release_hold(task);
    }
}

/* ---- All tasks ---- */

static void arm(void *context, edo_timer *timer) {
    struct edo__worker *worker = edo__this_worker;
    if (EDO__UNLIKELY(!worker)) {
        edo__thread_arm(context, timer);
        return;
    }
    struct armed *armed = armed_of(timer);
    armed->migratable = edo__can_move(edo__current) ? edo__current : NULL;
    if (EDO__UNLIKELY(armed->migratable))
        arm_movable(worker, timer);
    else
        edo__wheel_add(&worker->timers, &armed->entry, timer->at);
}

static void disarm(void *context, edo_timer *timer) {
    struct edo__worker *worker = edo__this_worker;
    struct armed *armed = armed_of(timer);
    if (EDO__UNLIKELY(!worker))
        edo__thread_disarm(context, timer);
    else if (EDO__UNLIKELY(armed->migratable))
        disarm_movable(armed);
    else if (edo__list_linked(&armed->entry.link))
        edo__wheel_remove(&worker->timers, &armed->entry);
}

void edo__worker_fire_timers(struct edo__worker *worker, edo_instant now) {
    assert(worker == edo__this_worker);
    assert(!edo__current);
    for (struct edo__wheel_entry *entry; (entry = edo__wheel_take_due(&worker->timers, now));)
        timer_of(entry)->fire(timer_of(entry));
    edo__worker_fire_movable_timers(worker, now);
}

const edo_time_provider edo__real_time = {
    .size = sizeof(edo_time_provider),
    .now = edo__system_now,
    .wall_clock = edo__system_wall_clock,
    .arm = arm,
    .disarm = disarm,
};
