/* Parks a task until one party claims its wait; wait.h has the protocol. */
#include "runtime/task/wait.h"

#include "runtime/task/dormancy.h"
#include "runtime/task/operation.h"
#include "runtime/task/trace.h"
#include "runtime/util/ticks.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Entering a waiting call ---- */

/* A loop of calls that are always ready must still time out, but reading the clock in each would
 * cost more than the call. So read the clock on every 128th call. Once the deadline has passed,
 * allow 128 more, then give -ETIME. */
enum { CALLS_PER_CLOCK_READ = 128, DEADLINE_ENFORCED = 2 * CALLS_PER_CLOCK_READ };

static bool deadline_enforced(edo_task *self) {
    assert(self->timed_calls <= DEADLINE_ENFORCED);
    if (self->timed_calls == DEADLINE_ENFORCED) return true;
    if (++self->timed_calls == CALLS_PER_CLOCK_READ &&
        EDO__CALL(self->runtime->providers.time, now) < self->deadline)
        self->timed_calls = 0;
    return self->timed_calls == DEADLINE_ENFORCED;
}

static inline void note_others_run(edo_task *self) {
    self->calls_since_yield = self->slice_calls = 0;
}

static void yield(edo_task *self) {
    assert(!edo__is_waiting(self));
    assert(edo__spin_locks_held() == 0);
    EDO__CALL(self->runtime->providers.task, yield, self);
    /* Reset after the yield: the simulator reads it to tell a forced yield from edo_yield(). */
    note_others_run(self);
}

EDO__INLINE int check_cancelled(edo_task *self) {
    if (EDO__UNLIKELY(edo__is_cancelled(self))) return -ECANCELED;
    return self->deadline != EDO_FOREVER && deadline_enforced(self) ? -ETIME : 0;
}

int edo__enter_slow(edo_task *self) {
    assert(self->calls_since_yield <= EDO__CALLS_PER_YIELD);
    /* Calls that fail count too, or a loop that ignores their errors would hold its worker. */
    if (self->calls_since_yield >= EDO__CALLS_PER_YIELD) {
        if (!self->blocking) yield(self); /* a job holds no worker */
        self->calls_since_yield = 0;
    }
    self->calls_since_yield++;
    return check_cancelled(self);
}

int edo_yield(void) {
    edo_task *self = edo__self();
    yield(self);
    return check_cancelled(self);
}

/* ---- Time slices ----
 *
 * The clock is read when slice_calls is 0, 1, 2, 4 or 8, and from then on at every eighth call. So
 * evenly spaced calls end a slice before it is twice as long as it should be. */

enum { CALLS_PER_TICK_READ = 8 };

/* No slice outlasts a step, so the thread can keep this for its task. */
static EDO__THREAD_LOCAL uint64_t slice_began;

/* Not inlined, so that no caller keeps the thread-local's address across a yield. */
EDO__OUTLINED bool slice_is_over(edo_task *self) {
    unsigned calls = self->slice_calls;
    self->slice_calls = (uint8_t)(EDO__MIN(calls, CALLS_PER_TICK_READ) + 1);
    uint64_t ticks_per_slice = EDO__SLICE / EDO_US(1) * edo__ticks_per_microsecond();
    uint64_t now = edo__ticks();
    if (calls == 0) slice_began = now;
    return now - slice_began >= ticks_per_slice;
}

EDO__OUTLINED int yield_if_slice_is_over(edo_task *self) {
    const struct edo__simulator_ops *simulator = self->runtime->simulator;
    /* A job holds no worker. */
    if (!self->blocking && (simulator ? simulator->slice_is_over() : slice_is_over(self))) {
        self->calls_since_yield = EDO__CALLS_PER_YIELD; /* the yield is a forced one */
        yield(self);
        /* Time the next slice from here, in case the calls are further apart than it is long. */
        if (!simulator) (void)slice_is_over(self);
    }
    return check_cancelled(self);
}

void edo__put_off_yield(edo_task *self) {
    assert(self->calls_since_yield == EDO__CALLS_PER_YIELD);
    if (!self->runtime->simulator && !slice_is_over(self)) self->calls_since_yield = 0;
}

int edo_yield_if_due(void) {
    edo_task *self = edo__self();
    unsigned calls = self->slice_calls;
    assert(calls <= 2 * CALLS_PER_TICK_READ);
    if (EDO__UNLIKELY((calls & (calls - 1)) == 0)) return yield_if_slice_is_over(self);
    self->slice_calls++;
    return check_cancelled(self);
}

/* ---- Claiming ---- */

/* Relaxed: whoever acts on the state does so with an exchange that acquires. */
__attribute__((cold, noinline)) static uint32_t state_once_unpinned(edo_task *task) {
    for (unsigned attempt = 0;; attempt++) {
        uint32_t state = atomic_load_explicit(&task->state, memory_order_relaxed);
        assert(!((state & EDO__WAITING) && (state & EDO__PINNED)));
        if (!(state & EDO__PINNED)) return state;
        edo__back_off(attempt);
    }
}

bool edo__claim_unpinned(edo_task *task, int outcome) {
    while (state_once_unpinned(task) & EDO__WAITING) {
        if (edo__try_claim(task, outcome)) return true;
    }
    return false;
}

EDO__OUTLINED void interrupt_slow(edo_task *task, int outcome) {
    if (edo__claim_unpinned(task, outcome)) edo__wake(task);
}

void edo__interrupt(edo_task *task, int outcome) {
    if (edo__try_claim(task, outcome))
        edo__wake(task);
    else
        interrupt_slow(task, outcome);
}

void edo_abort(edo_task *task) {
    if (!task) return;
    const uint32_t cancellable_wait = EDO__WAITING | EDO__CANCELLABLE;
    uint32_t state = atomic_load_explicit(&task->state, memory_order_relaxed);
    uint32_t next = 0;
    /* Set the flag and claim in one atomic step, or the task could see the abort, begin a shielded
     * wait and have that one claimed. Release: pairs with edo__is_cancelled(). Acquire: as in
     * edo__try_claim(). */
    do {
        if (EDO__UNLIKELY(state & EDO__PINNED)) state = state_once_unpinned(task);
        if (state & EDO__ABORTED) return;
        next = (state & cancellable_wait) == cancellable_wait ? EDO__ABORTED : state | EDO__ABORTED;
    } while (!atomic_compare_exchange_weak_explicit(&task->state, &state, next,
                                                    memory_order_acq_rel, memory_order_relaxed));
    EDO__TRACE(edo__self()->runtime, EDO__DEBUG, "aborts task %" PRIu64, task->id);
    if ((state & cancellable_wait) == cancellable_wait) {
        task->outcome = -ECANCELED;
        edo__wake(task);
    }
}

/* ---- Waiting ---- */

/* False if an abort came first. */
EDO__INLINE bool begin_waiting(edo_task *self) {
    uint32_t waiting = self->shielded ? EDO__WAITING : EDO__WAITING | EDO__CANCELLABLE;
    uint32_t state = atomic_load_explicit(&self->state, memory_order_acquire);
    assert(!(state & EDO__WAITING));
    assert(!(state & EDO__PINNED));
    assert(self->wait); /* a dump reads it as soon as the state says so */
    /* Release: pairs with edo__try_claim(). Acquire: pairs with edo_abort(). */
    do {
        if ((state & EDO__ABORTED) && !self->shielded) return false;
    } while (!EDO__CAS(&self->state, &state, (state & EDO__ABORTED) | waiting, memory_order_acq_rel,
                       memory_order_acquire));
    return true;
}

struct alarm {
    edo_timer timer;
    edo_task *task;
    int outcome;
};

static void alarm_fire(edo_timer *timer) {
    const struct alarm *alarm = EDO__CONTAINER(timer, struct alarm, timer);
    edo__interrupt(alarm->task, alarm->outcome);
}

EDO__OUTLINED void park_with_alarm(edo_task *self, edo_instant until) {
    const struct edo__providers *providers = &self->runtime->providers;
    edo_instant at = EDO__MIN(until, self->deadline);
    assert(at != EDO_FOREVER);
    struct alarm alarm;
    alarm.timer.at = at;
    alarm.timer.fire = alarm_fire;
    alarm.task = self;
    alarm.outcome = at == until ? EDO__WAIT_ELAPSED : -ETIME;
    EDO__CALL(providers->time, arm, &alarm.timer);
    EDO__CALL(providers->task, park, self);
    EDO__CALL(providers->time, disarm, &alarm.timer);
}

/* Returns the outcome. */
static inline int park(edo_task *self, edo_instant until) {
    assert(edo__spin_locks_held() == 0);
    note_others_run(self);
    if (until == EDO_FOREVER && self->deadline == EDO_FOREVER)
        EDO__CALL(self->runtime->providers.task, park, self);
    else
        park_with_alarm(self, until);
    assert(!edo__is_waiting(self)); /* only its claimer wakes a task */
    assert(self->outcome != -ECANCELED || !self->shielded);
    assert(self->outcome != -ETIME || self->deadline != EDO_FOREVER);
    assert(self->outcome != EDO__WAIT_ELAPSED || until != EDO_FOREVER);
    return self->outcome;
}

EDO__OUTLINED void withdraw(struct edo__waiter *waiter) {
    EDO__WOKEN(woken);
    edo__lock(waiter->lock);
    if (edo__list_linked(&waiter->link)) edo__list_remove(&waiter->link);
    if (waiter->ops->withdrawn) waiter->ops->withdrawn(waiter, &woken);
    edo__unlock_long(waiter->lock);
    edo__wake_all(&woken);
}

__attribute__((cold, noinline)) static void write_wait_line(const edo_task *self) {
    char what[160];
    edo__trace(self->runtime, EDO__STEPS, "waits for %s",
               edo__wait_describe(self, what, sizeof what));
}

static inline void trace_wait(const edo_task *self) {
    if (EDO__TRACING(self->runtime, EDO__STEPS)) write_wait_line(self);
}

/* Every wait calls set_wait(), begin_waiting() and end_wait(), and links its waiters in between. */
static void set_wait(edo_task *self, const struct edo__wait *wait) {
    assert(!self->wait);
    assert(!edo__task_finished(self));
    self->wait = wait;
}

/* Withdraws the wait's first `linked` waiters, except the one that was served. */
static inline int end_wait(edo_task *self, const struct edo__wait *wait, int linked, int outcome) {
    assert(self->wait == wait);
    assert(!edo__is_waiting(self));
    assert(outcome < linked || outcome >= EDO__WAIT_RETRY);
    for (int i = 0; i < linked; i++) {
        if (i != outcome && edo__nth_waiter(wait, i)->list) withdraw(edo__nth_waiter(wait, i));
        assert(!edo__list_linked(&edo__nth_waiter(wait, i)->link));
    }
    self->wait = NULL;
    return outcome;
}

int edo__wait(edo_task *self, const char *what, edo_instant until) {
    struct edo__wait wait = {.what = what, .until = until};
    set_wait(self, &wait);
    trace_wait(self);
    return end_wait(self, &wait, 0, begin_waiting(self) ? park(self, until) : -ECANCELED);
}

static edo_instant due(const struct edo__waiter *waiter) {
    return EDO__UNLIKELY(waiter->ops->due) ? waiter->ops->due(waiter) : EDO_FOREVER;
}

int edo__wait_queued(struct edo__waiter *waiter) {
    assert(edo__lock_held(waiter->lock));
    assert(!edo__list_linked(&waiter->link));
    assert(waiter->index == 0);
    edo_task *self = waiter->task;
    struct edo__wait wait = {.waiter = waiter, .count = 1, .until = due(waiter)};
    set_wait(self, &wait);
    bool waiting = begin_waiting(self);
    if (waiting) edo__list_push(waiter->list, &waiter->link);
    edo__unlock_long(waiter->lock);
    trace_wait(self);
    int outcome = end_wait(self, &wait, 1, waiting ? park(self, wait.until) : -ECANCELED);
    return outcome == 0 ? waiter->result : outcome < 0 ? outcome : -EAGAIN;
}

/* False, with the waiter not linked, if its operation has become ready since it was attempted. */
static bool link_unless_ready(struct edo__waiter *waiter, struct edo__wait *wait) {
    assert(waiter->task->wait == wait);
    assert(waiter == edo__nth_waiter(wait, waiter->index));
    assert(!edo__list_linked(&waiter->link));
    if (waiter->list) edo__lock(waiter->lock);
    bool ready = waiter->ops->ready && waiter->ops->ready(waiter);
    edo_instant at = due(waiter);
    wait->until = EDO__MIN(wait->until, at);
    if (waiter->list && !ready) edo__list_push(waiter->list, &waiter->link);
    if (waiter->list) edo__unlock(waiter->lock);
    return !ready;
}

/* The locks are taken one at a time. From the first link on the task can be claimed, so it may not
 * perform anything itself: if it sees something ready, it claims its own wait and attempts anew.
 * Gives 0 if the task is to wait for its wake, and otherwise the outcome. */
EDO__INLINE int link_all(edo_task *self, struct edo__wait *wait, edo_case *cases, int count,
                         int *linked) {
    assert(count > 0);
    assert(edo__spin_locks_held() == 0);
    *wait =
        (struct edo__wait){.waiter = edo__waiter_of(cases), .count = count, .until = EDO_FOREVER};
    *linked = 0;
    set_wait(self, wait);
    trace_wait(self);
    if (!begin_waiting(self)) return -ECANCELED;
    while (*linked < count && link_unless_ready(edo__nth_waiter(wait, *linked), wait)) ++*linked;
    return *linked < count && edo__claim_unpinned(self, EDO__WAIT_RETRY) ? EDO__WAIT_RETRY : 0;
}

int edo__wait_for_any(edo_task *self, edo_case *cases, int count) {
    struct edo__wait wait;
    int linked = 0;
    int outcome = link_all(self, &wait, cases, count, &linked);
    return end_wait(self, &wait, linked, outcome ? outcome : park(self, wait.until));
}

bool edo__wait_dormant(struct edo__dormancy *dormancy, edo_case *cases, int count) {
    edo_task *self = dormancy->task;
    assert(self == edo__self());
    assert(self->deadline == EDO_FOREVER && !self->shielded && !self->blocking);
    dormancy->news = 0;
    edo__set_phase(self, EDO__DORMANT);
    int outcome = link_all(self, &dormancy->wait, cases, count, &dormancy->linked);
    if (outcome == 0) return true;
    edo__set_phase(self, EDO__ORDINARY);
    end_wait(self, &dormancy->wait, dormancy->linked, outcome);
    return false;
}

int edo__wait_revived(struct edo__dormancy *dormancy) {
    edo_task *self = dormancy->task;
    assert(edo__task_phase(self) == EDO__REVIVED);
    edo__set_phase(self, EDO__ORDINARY);
    note_others_run(self);
    return end_wait(self, &dormancy->wait, dormancy->linked, self->outcome);
}

void edo__wait_claim_dead(edo_task *task) {
    edo__claim_unpinned(task, -EOWNERDEAD);
}

void edo__wait_withdraw_dead(edo_task *task) {
    assert(task->in_domain);
    if (task->wait) end_wait(task, task->wait, task->wait->count, task->outcome);
}

/* ---- Reports ---- */

bool edo__wait_pin(edo_task *task) {
    uint32_t state = 0;
    /* Acquire: pairs with begin_waiting(), which publishes the wait. */
    do {
        state = state_once_unpinned(task);
        if (!(state & EDO__WAITING)) return false;
    } while (!atomic_compare_exchange_weak_explicit(&task->state, &state,
                                                    state ^ (EDO__WAITING | EDO__PINNED),
                                                    memory_order_acquire, memory_order_relaxed));
    assert(task->wait);
    return true;
}

void edo__wait_unpin(edo_task *task) {
    assert(atomic_load_explicit(&task->state, memory_order_relaxed) & EDO__PINNED);
    /* Release: we are done with the wait. Pairs with edo__try_claim() and edo_abort(). */
    atomic_fetch_xor_explicit(&task->state, EDO__WAITING | EDO__PINNED, memory_order_release);
}

static int describe_waiter(const struct edo__waiter *waiter, const char *separator, char *buffer,
                           size_t size) {
    const struct edo__wait_ops *ops = waiter->ops;
    if (!ops->blocker_id) return snprintf(buffer, size, "%s%s", separator, ops->what);
    uint64_t id = ops->blocker_id(waiter);
    if (id == 0) return snprintf(buffer, size, "%s%s a plain thread", separator, ops->what);
    return snprintf(buffer, size, "%s%s task %" PRIu64, separator, ops->what, id);
}

const char *edo__wait_describe(const edo_task *task, char *buffer, size_t size) {
    const struct edo__wait *wait = task->wait;
    (void)snprintf(buffer, size, "%s", wait->what ? wait->what : "a select with every case off");
    size_t length = 0;
    for (int i = 0; i < wait->count && length < size; i++) {
        const struct edo__waiter *waiter = edo__nth_waiter(wait, i);
        if (!waiter->ops->what) continue;
        length +=
            (size_t)describe_waiter(waiter, length ? ", or " : "", buffer + length, size - length);
    }
    return buffer;
}
