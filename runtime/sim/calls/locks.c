/* The wrappers of locks and of the other ways to coordinate tasks that carry no data. */
#include "runtime/sim/calls/record.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/sync/semaphore.h"

static void acquire(const struct edo__effect *effect) {
    edo__race_check->acquire(&effect->record->names.own);
}

static void acquire_if_done(struct edo__effect *effect, int64_t result) {
    if (result == 0 || result == -EOWNERDEAD) acquire(effect);
}

static void acquire_if_true(struct edo__effect *effect, int64_t result) {
    if (result > 0) acquire(effect);
}

static const struct edo__effect_kind acquires = {.after = acquire_if_done};
static const struct edo__effect_kind acquires_if_true = {.after = acquire_if_true};

/* ---- Read-write locks ----
 *
 * Writers release the first name and readers the second, which only writers acquire. */

static void acquire_both_if_done(struct edo__effect *effect, int64_t result) {
    if (result != 0) return;
    acquire(effect);
    edo__race_check->acquire(&effect->record->names.second);
}

static void before_rwlock_unlock(struct edo__effect *effect) {
    bool by_writer = ((const edo_semaphore *)effect->handle)->available == 0;
    struct edo__record *record = effect->record;
    edo__race_check->release(by_writer ? &record->names.own : &record->names.second);
}

static const struct edo__effect_kind write_locks = {.after = acquire_both_if_done};
static const struct edo__effect_kind unlocks_rwlock = {.before = before_rwlock_unlock};

/* ---- Wake-ups ----
 *
 * A task that is woken comes after its waker, and after no call that is made before it runs. */

static void serve_wake_up(struct edo__effect *effect) {
    assert(!effect->clock);
    effect->clock = edo__race_check->snapshot();
}

static void acquire_waker(struct edo__effect *effect, int64_t result) {
    edo__race_check->acquire_snapshot(effect->clock);
}

static void relock(struct edo__effect *effect, int64_t result) {
    if (result != -EINVAL) acquire(effect);
}

static void unlock(struct edo__effect *effect) {
    edo__releases.before(effect);
}

static const struct edo__effect_kind awaits_signal = {.serve = serve_wake_up,
                                                      .after = acquire_waker};
static const struct edo__effect_kind unlocks_and_locks = {.before = unlock, .after = relock};

/* A notify's first name is for its rounds, and the second for the calls that made up its permit. */
static void serve_notification(struct edo__effect *effect) {
    serve_wake_up(effect);
    effect->record->woken++;
}

static void after_notify_one(struct edo__effect *effect, int64_t result) {
    if (effect->record->woken == effect->number)
        edo__race_check->release(&effect->record->names.second);
}

static void before_notify_one(struct edo__effect *effect) {
    effect->number = effect->record->woken;
}

static void after_notification(struct edo__effect *effect, int64_t result) {
    if (effect->served)
        acquire_waker(effect, result);
    else
        acquire_both_if_done(effect, result);
}

static const struct edo__effect_kind notifies_one = {.before = before_notify_one,
                                                     .after = after_notify_one};
static const struct edo__effect_kind awaits_notification = {.serve = serve_notification,
                                                            .after = after_notification};

/* ---- Tokens ----
 *
 * A cancel is a token's close, and a token holds its parent. */

static void before_cancel(struct edo__effect *effect) {
    if (!edo_token_cancelled(effect->handle)) edo__closes.before(effect);
}

static const struct edo__effect_kind cancels = {.before = before_cancel};

/* ---- Barriers ---- */

/* A barrier has a message for each task that is in a call on it. A task that was aborted just now
 * has arrived as well, and no wake would show that. */
static void before_arriving(struct edo__effect *effect) {
    if (!edo__world.sim_task) return;
    edo_task *self = edo__world.sim_task->domain_member.task;
    effect->clock = edo__race_check->snapshot();
    edo__message_new(effect->record, self->id)->task = edo_task_ref(self);
}

/* NULL unless the task has arrived in the present round. */
static struct edo__effect *arrival_of(struct edo__list *link) {
    const struct edo__message *message = EDO__CONTAINER(link, struct edo__message, link);
    const edo_task *task = message->task;
    if (!task->in_domain || !task->wait) return NULL; /* it crashed, or yields before it arrives */
    struct edo__effect *effect = edo__sim_task_of(task)->effects->list;
    assert(effect->record == message->record);
    return effect->served ? NULL : effect;
}

/* The last to arrive gathers the others' clocks, and hands the sum back to each. */
static void after_arriving(struct edo__effect *effect, int64_t result) {
    if (!edo__world.sim_task) return;
    edo__message_free(
        edo__message_find(effect->record, edo__world.sim_task->domain_member.task->id));
    if (effect->served) edo__race_check->acquire_snapshot(effect->clock);
    if (result != 1) return;
    assert(!effect->served);
    EDO__LIST_EACH (link, &effect->record->messages) {
        const struct edo__effect *other = arrival_of(link);
        if (other) edo__race_check->acquire_snapshot(other->clock);
    }
    EDO__LIST_EACH (link, &effect->record->messages) {
        struct edo__effect *other = arrival_of(link);
        if (!other) continue;
        edo__race_check->drop_snapshot(other->clock);
        other->clock = edo__race_check->snapshot();
        other->served = true;
    }
}

static const struct edo__effect_kind arrives = {.before = before_arriving, .after = after_arriving};

/* ---- Once ---- */

struct initialiser {
    edo_fn fn;
    void *arg;
    const edo_once *once;
    struct edo__program_call *call;
};

/* The function is the program's own work, and can be preempted like the rest of it. */
static int edo__wrap_initialiser(void *arg) {
    const struct initialiser *initialiser = arg;
    struct edo__record *record = edo__tracks_effects() ? edo__record_pin(initialiser->once) : NULL;
    if (record) edo__race_check->acquire(&record->names.own);
    edo__call_ends(initialiser->call);
    int result = initialiser->fn(initialiser->arg);
    edo__call_begins(initialiser->call);
    if (record) edo__race_check->release(&record->names.own);
    edo__record_unpin(record);
    return result;
}

WRAPPER(int, once_call, (edo_once * once, edo_fn fn, void *arg)) {
    EDO__PROGRAM_CALL("edo_once_call");
    struct initialiser initialiser = {fn, arg, once, &edo__call};
    RETURN_WITH_EFFECTS(once_call, (once, fn ? edo__wrap_initialiser : NULL, &initialiser),
                        ON(acquires, once));
}

/* clang-format off */
QUIET(int, mutex_new, (edo_mutex **out), (out), MAKES(out))
CALL(int, mutex_lock, (edo_mutex *mutex), (mutex), ON(acquires, mutex))
CALL(int, mutex_try_lock, (edo_mutex *mutex), (mutex), ON(acquires, mutex))
CASE(on_lock, (edo_mutex *mutex), (mutex), acquires)
RELEASE(mutex_unlock, mutex, RELEASES(handle))
CALL(int, mutex_hold, (edo_mutex_guard **out, edo_mutex *mutex), (out, mutex),
     ON(acquires, mutex), OUT(out))
RELEASE(mutex_guard_release, mutex_guard, RELEASES(handle))
REF_AND_UNREF(mutex)

QUIET(int, cond_new, (edo_cond **out), (out), MAKES(out))
CALL(int, cond_wait, (edo_cond *cond, edo_mutex *mutex), (cond, mutex),
     ON(awaits_signal, cond), ON(unlocks_and_locks, mutex))
RELEASE(cond_signal, cond, USES(handle))
RELEASE(cond_broadcast, cond, USES(handle))
REF_AND_UNREF(cond)

QUIET(int, rwlock_new, (edo_rwlock **out), (out), MAKES(out))
CALL(int, rwlock_read, (edo_rwlock *rwlock), (rwlock), ON(acquires, rwlock))
CALL(int, rwlock_write, (edo_rwlock *rwlock), (rwlock), ON(write_locks, rwlock))
CALL(int, rwlock_try_read, (edo_rwlock *rwlock), (rwlock), ON(acquires, rwlock))
CALL(int, rwlock_try_write, (edo_rwlock *rwlock), (rwlock), ON(write_locks, rwlock))
CASE(on_read_lock, (edo_rwlock *rwlock), (rwlock), acquires)
CASE(on_write_lock, (edo_rwlock *rwlock), (rwlock), write_locks)
RELEASE(rwlock_unlock, rwlock, ON(unlocks_rwlock, handle))
RELEASE(rwlock_downgrade, rwlock, ON(unlocks_rwlock, handle))
CALL(int, rwlock_hold_read, (edo_rwlock_guard **out, edo_rwlock *rwlock), (out, rwlock),
     ON(acquires, rwlock), OUT(out))
CALL(int, rwlock_hold_write, (edo_rwlock_guard **out, edo_rwlock *rwlock), (out, rwlock),
     ON(write_locks, rwlock), OUT(out))
RELEASE(rwlock_guard_release, rwlock_guard, ON(unlocks_rwlock, handle))
REF_AND_UNREF(rwlock)

QUIET(int, semaphore_new, (edo_semaphore **out, size_t permits), (out, permits), MAKES(out))
CALL(int, semaphore_acquire, (edo_semaphore *semaphore, size_t permits), (semaphore, permits),
     ON(acquires, semaphore))
CALL(int, semaphore_try_acquire, (edo_semaphore *semaphore, size_t permits), (semaphore, permits),
     ON(acquires, semaphore))
CASE(on_acquire, (edo_semaphore *semaphore, size_t permits), (semaphore, permits), acquires)
CALL(int, semaphore_release, (edo_semaphore *semaphore, size_t permits), (semaphore, permits),
     RELEASES(semaphore))
CALL(size_t, semaphore_available, (const edo_semaphore *semaphore), (semaphore), USES(semaphore))
RELEASE(semaphore_close, semaphore, CLOSES(handle))
REF_AND_UNREF(semaphore)

QUIET(int, notify_new, (edo_notify **out), (out), MAKES(out))
RELEASE(notify_one, notify, ON(notifies_one, handle))
RELEASE(notify_all, notify, RELEASES(handle))
CALL(int, notify_wait, (edo_notify *notify), (notify), ON(awaits_notification, notify))
CASE(on_notified, (edo_notify *notify), (notify), awaits_notification)
CALL(uint64_t, notify_round, (const edo_notify *notify), (notify), ON(acquires_if_true, notify))
CALL(int, notify_wait_since, (edo_notify *notify, uint64_t round), (notify, round),
     ON(awaits_notification, notify))
CASE(on_notified_since, (edo_notify *notify, uint64_t round), (notify, round), awaits_notification)
REF_AND_UNREF(notify)

CALL(int, token_new, (edo_token **out, edo_token *parent), (out, parent),
     MAKES(out), HOLDS(out, parent))
RELEASE(token_cancel, token, ON(cancels, handle))
CALL(bool, token_cancelled, (const edo_token *token), (token), ON(edo__sees_closed, token))
CALL(int, token_wait, (edo_token *token), (token), ON(edo__awaits_close, token))
CASE(on_cancelled, (edo_token *token), (token), edo__awaits_close)
REF_AND_UNREF(token)

QUIET(int, barrier_new, (edo_barrier **out, size_t count), (out, count), MAKES(out))
CALL(int, barrier_wait, (edo_barrier *barrier), (barrier), ON(arrives, barrier))
REF_AND_UNREF(barrier)

QUIET(int, waitgroup_new, (edo_waitgroup **out), (out), MAKES(out))
CALL(int, waitgroup_add, (edo_waitgroup *group, size_t count), (group, count), USES(group))
CALL(int, waitgroup_done, (edo_waitgroup *group), (group), RELEASES(group))
CALL(size_t, waitgroup_count, (const edo_waitgroup *group), (group), ON(acquires, group))
CALL(int, waitgroup_wait, (edo_waitgroup *group), (group), ON(acquires, group))
CASE(on_done, (edo_waitgroup *group), (group), acquires)
REF_AND_UNREF(waitgroup)

QUIET(int, once_new, (edo_once **out), (out), MAKES(out))
CALL(bool, once_finished, (const edo_once *once), (once), ON(acquires_if_true, once))
REF_AND_UNREF(once)

QUIET(int, interval_new,
      (edo_interval **out, edo_instant first, edo_duration period, edo_missed_tick missed),
      (out, first, period, missed), MAKES(out))
CALL(int, interval_tick, (edo_interval *interval, edo_instant *scheduled), (interval, scheduled),
     USES(interval), OUT(scheduled))
CASE(on_tick, (edo_interval *interval), (interval), edo__uses)
VOID_CALL(interval_reset, (edo_interval *interval, edo_instant next), (interval, next),
          USES(interval))
REF_AND_UNREF(interval)
/* clang-format on */
