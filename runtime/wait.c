/* Parks a task until one party claims its wait; wait.h has the protocol. */
#include "runtime/wait.h"

#include "runtime/trace.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Entering a waiting call ---- */

/* A loop of calls that are always ready must still time out, but reading the clock in each would
 * cost more than the call. So every 128th looks, and the second look that finds the deadline
 * passed ends the grace. */
enum { CALLS_PER_LOOK = 128, OUT_OF_GRACE = 2 * CALLS_PER_LOOK };

static bool out_of_grace(edo_task *self) {
    if (self->timed_calls == OUT_OF_GRACE) return true;
    if (++self->timed_calls == CALLS_PER_LOOK &&
        EDO__CALL(self->runtime->providers.time, now) < self->deadline)
        self->timed_calls = 0;
    return self->timed_calls == OUT_OF_GRACE;
}

static void give_way(edo_task *self) {
    self->streak = 0;
    EDO__CALL(self->runtime->providers.task, yield, self);
}

static int verdict(edo_task *self) {
    if (edo__is_cancelled(self)) return -ECANCELED;
    return self->deadline != EDO_FOREVER && out_of_grace(self) ? -ETIME : 0;
}

int edo__enter_slowly(edo_task *self) {
    /* Calls that fail count too, or a loop that ignores their errors would hold its worker. */
    if (self->streak >= EDO__STREAK_LIMIT) give_way(self);
    self->streak++;
    return verdict(self);
}

int edo_yield(void) {
    edo_task *self = edo__self();
    give_way(self);
    return verdict(self);
}

/* ---- Claiming ---- */

static bool claim(edo_task *task, int outcome) {
    /* Acquire: pairs with the release in begin_waiting(), after which the task leaves its outcome
     * alone. What the claimer writes is published by the wake. */
    uint32_t state =
        atomic_fetch_and_explicit(&task->state, ~(uint32_t)EDO__WAITING, memory_order_acquire) &
        EDO__WAITING;
    if (state) task->outcome = outcome;
    return state;
}

void edo__interrupt(edo_task *task, int outcome) {
    if (claim(task, outcome)) edo__wake(task);
}

struct edo__waiter *edo__claim_next(struct edo__list *list, int result, struct edo__list *woken) {
    for (struct edo__list *link; (link = edo__list_pop(list));) {
        struct edo__waiter *waiter = EDO__CONTAINER(link, struct edo__waiter, link);
        /* One that is claimed already stays valid: its task takes our lock before it leaves. */
        if (!claim(waiter->task, waiter->index)) continue;
        waiter->result = result;
        edo__list_push(woken, link);
        return waiter;
    }
    return NULL;
}

void edo_abort(edo_task *task) {
    if (!task) return;
    const uint32_t open_to_abort = EDO__WAITING | EDO__CANCELLABLE;
    uint32_t state = atomic_load_explicit(&task->state, memory_order_relaxed);
    uint32_t next = 0;
    /* One step, or the task could see the abort, begin a shielded wait and have that one claimed.
     * Release: pairs with edo__is_cancelled(). Acquire: as in claim(). */
    do {
        if (state & EDO__ABORTED) return;
        next = (state & open_to_abort) == open_to_abort ? EDO__ABORTED : state | EDO__ABORTED;
    } while (!atomic_compare_exchange_weak_explicit(&task->state, &state, next,
                                                    memory_order_acq_rel, memory_order_relaxed));
    EDO__TRACE(edo__self()->runtime, EDO__DEBUG, "aborts task %" PRIu64, task->id);
    if ((state & open_to_abort) == open_to_abort) {
        task->outcome = -ECANCELED;
        edo__wake(task);
    }
}

/* ---- Waiting ---- */

/* False if an abort came first. */
static bool begin_waiting(edo_task *self) {
    uint32_t waiting = self->shielded ? EDO__WAITING : EDO__WAITING | EDO__CANCELLABLE;
    uint32_t state = atomic_load_explicit(&self->state, memory_order_acquire);
    /* Release: pairs with claim(). Acquire: pairs with edo_abort(). */
    do {
        if ((state & EDO__ABORTED) && !self->shielded) return false;
    } while (!atomic_compare_exchange_weak_explicit(&self->state, &state,
                                                    (state & EDO__ABORTED) | waiting,
                                                    memory_order_acq_rel, memory_order_acquire));
    return true;
}

struct alarm {
    edo_timer timer;
    edo_task *task;
    int outcome;
};

static void ring(edo_timer *timer) {
    const struct alarm *alarm = EDO__CONTAINER(timer, struct alarm, timer);
    edo__interrupt(alarm->task, alarm->outcome);
}

static void park(edo_task *self, edo_instant until) {
    const struct edo__providers *providers = &self->runtime->providers;
    edo_instant at = EDO__MIN(until, self->deadline);
    self->streak = 0;
    if (at == EDO_FOREVER) {
        EDO__CALL(providers->task, park, self);
        return;
    }
    struct alarm alarm;
    alarm.timer.at = at;
    alarm.timer.fire = ring;
    alarm.task = self;
    alarm.outcome = at == until ? EDO__WAIT_ELAPSED : -ETIME;
    EDO__CALL(providers->time, arm, &alarm.timer);
    EDO__CALL(providers->task, park, self);
    EDO__CALL(providers->time, disarm, &alarm.timer);
}

static void withdraw(struct edo__waiter *waiter) {
    edo__lock(waiter->lock);
    if (edo__list_linked(&waiter->link)) edo__list_remove(&waiter->link);
    edo__unlock(waiter->lock);
}

__attribute__((cold, noinline)) static void trace_wait(const edo_task *self) {
    char what[96];
    edo__trace(self->runtime, "waits for %s", edo__wait_describe(self, what, sizeof what));
}

int edo__wait(edo_task *self, const struct edo__wait *wait) {
    self->wait = wait;
    if (EDO__TRACING(self->runtime, EDO__STEPS)) trace_wait(self);
    bool waiting = begin_waiting(self);
    if (wait->waiter) edo__unlock(wait->waiter->lock);
    if (waiting) park(self, wait->until);
    int outcome = waiting ? self->outcome : -ECANCELED;
    if (wait->waiter && outcome != wait->waiter->index) withdraw(wait->waiter);
    self->wait = NULL;
    return outcome;
}

const char *edo__wait_describe(const edo_task *task, char *buffer, size_t size) {
    const struct edo__wait *wait = task->wait;
    if (!wait->whom)
        (void)snprintf(buffer, size, "%s", wait->what);
    else if (*wait->whom == 0)
        (void)snprintf(buffer, size, "%s a plain thread", wait->what);
    else
        (void)snprintf(buffer, size, "%s task %" PRIu64, wait->what, *wait->whom);
    return buffer;
}
