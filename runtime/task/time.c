/* Clocks, sleeps, and deadline and shield scopes. */
#include "runtime/task/operation.h"

edo_instant edo_now(void) {
    const edo_time_provider *time = &edo__self()->runtime->providers.time;
    return EDO__CALL(*time, now);
}

edo_instant edo_after(edo_duration duration) {
    return duration == EDO_FOREVER ? EDO_FOREVER : edo__add_saturating(edo_now(), duration);
}

int64_t edo_wall_clock(void) {
    const edo_time_provider *time = &edo__self()->runtime->providers.time;
    return EDO__CALL(*time, wall_clock);
}

static int sleep_until(edo_instant at, bool due) {
    edo_task *self = edo__self();
    int rc = edo__enter(self);
    if (rc < 0 || due) return rc;
    const char *what = at == EDO_FOREVER ? "the end of an endless sleep" : "the end of a sleep";
    rc = edo__wait(self, what, at);
    return rc < 0 ? rc : 0;
}

int edo_sleep(edo_duration duration) {
    return duration <= 0 ? sleep_until(0, true) : sleep_until(edo_after(duration), false);
}

int edo_sleep_until(edo_instant at) {
    return sleep_until(at, at <= edo_now());
}

static edo_instant instant_of(const struct edo__waiter *waiter) {
    return (edo_instant)waiter->amount;
}

static int attempt_instant(struct edo__waiter *waiter, struct edo__list *woken) {
    return instant_of(waiter) <= edo_now() ? 0 : -EAGAIN;
}

edo_case edo_on_instant(edo_instant at) {
    static const struct edo__wait_ops ops = {"an instant", .attempt = attempt_instant,
                                             .only_waits = true, .due = instant_of};
    return edo__case((struct edo__waiter){.ops = &ops, .amount = (uint64_t)at});
}

/* An edo_scope holds the deadline to go back to, and these bits. */
enum { TIMED_CALLS = 0xffff, WAS_SHIELDED = 1 << 16, CHANGED = 1 << 17 };

static edo_scope begin_scope(edo_task *self, edo_instant deadline) {
    edo_scope outer = {
        {self->deadline, CHANGED | (self->shielded ? WAS_SHIELDED : 0) | self->timed_calls}};
    self->deadline = deadline;
    self->timed_calls = 0;
    return outer;
}

edo_scope edo_scope_deadline(edo_instant at) {
    edo_task *self = edo__self();
    /* A later deadline changes nothing, not even timed_calls, whose reset would delay -ETIME. */
    return at < self->deadline ? begin_scope(self, at) : (edo_scope){{0, 0}};
}

edo_scope edo_scope_shield(void) {
    edo_task *self = edo__self();
    edo_scope outer = begin_scope(self, EDO_FOREVER);
    self->shielded = true;
    return outer;
}

void edo_scope_end(const edo_scope *scope) {
    if (!scope || !(scope->internal[1] & CHANGED)) return;
    edo_task *self = edo__self();
    self->deadline = scope->internal[0];
    self->timed_calls = (uint16_t)(scope->internal[1] & TIMED_CALLS);
    self->shielded = scope->internal[1] & WAS_SHIELDED;
}

edo_instant edo_deadline(void) {
    return edo__self()->deadline;
}

bool edo_cancelled(void) {
    return edo__is_cancelled(edo__self());
}
