/* How a worker with nothing to do falls asleep, and how others wake it.
 *
 * The worker sets `asleep` and then looks for work once more. Whoever has work for it publishes
 * that work and then reads `asleep`. All four steps are sequentially consistent, so at least one
 * side sees the other: no wake-up is lost. The one that clears `asleep` writes to wake_fd. */
#include "runtime/real/worker.h"
#include "runtime/task/thread.h"

#include <sys/eventfd.h>

/* Sleeping and being woken costs both sides several microseconds. So a worker that has just sent
 * to a peer, or stolen from one, first spins for more work: longer if that peer had to be woken. */
#define SPIN EDO_US(20)
#define SPIN_FOR_SLEEPER EDO_US(150)
/* The time between attempts to steal. Each takes a cache line away from the peer, and rarer ones
 * also take larger batches. */
#define STEAL_PERIOD EDO_US(10)

/* Exponential back-off: after n spins that found nothing, the next 2^n - 1 are skipped, so a quiet
 * service pays for few. */
enum { MAX_FAILURES = 7 };

/* ---- Waking ---- */

static bool clear_asleep(struct edo__worker *worker) {
    if (!atomic_load(&worker->asleep) || !atomic_exchange(&worker->asleep, false)) return false;
    assert(worker->scheduler->sleepers > 0);
    atomic_fetch_sub(&worker->scheduler->sleepers, 1);
    return true;
}

static bool wake_worker(struct edo__worker *worker) {
    if (!clear_asleep(worker)) return false;
    eventfd_write(worker->wake_fd, 1);
    return true;
}

static void wake_any_worker(struct edo__scheduler *scheduler) {
    if (atomic_load(&scheduler->sleepers) == 0) return;
    for (unsigned i = 0; i < scheduler->worker_count && !wake_worker(&scheduler->workers[i]); i++) {
    }
}

void edo__worker_post(struct edo__worker *worker, struct edo__mailbox *mailbox,
                      struct edo__mailbox_node *item) {
    assert(mailbox == &worker->wakes || mailbox == &worker->new_tasks ||
           mailbox == &worker->completions);
    struct edo__scheduler *scheduler = worker->scheduler;
    struct edo__worker *sender = edo__this_worker;
    bool from_outside = !sender || sender->scheduler != scheduler;
    if (from_outside) atomic_fetch_add(&scheduler->outside_wakers, 1);
    edo__mailbox_put(mailbox, item);
    bool woke = wake_worker(worker);
    /* The worker may be in a long step, and then a peer has to be awake to take the task over. */
    if (!woke && mailbox == &worker->new_tasks) wake_any_worker(scheduler);
    if (from_outside) {
        atomic_fetch_sub(&scheduler->outside_wakers, 1);
    } else if (sender != worker) {
        sender->idling.contacted_peer = true;
        sender->idling.woke_peer |= woke;
    }
}

void edo__worker_wake_peer(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    /* The push was only a release. This makes it a sequentially consistent write, for less than
     * a fence costs. */
    atomic_fetch_add(&worker->stealable.tail, 0);
    wake_any_worker(worker->scheduler);
}

void edo__scheduler_stop(struct edo__scheduler *scheduler) {
    atomic_fetch_add(&scheduler->outside_wakers, 1);
    atomic_store(&scheduler->stopping, true);
    for (unsigned i = 0; i < scheduler->worker_count; i++) wake_worker(&scheduler->workers[i]);
    atomic_fetch_sub(&scheduler->outside_wakers, 1);
}

/* ---- Falling asleep ---- */

void edo__worker_toggle_busy(struct edo__worker *worker, edo_instant now) {
    /* Relaxed: `busy` holds both the total and the flag, so a reader needs no other field. */
    int64_t busy = atomic_load_explicit(&worker->counters.busy, memory_order_relaxed);
    atomic_store_explicit(&worker->counters.busy, 2 * (now - busy / 2) + !(busy & 1),
                          memory_order_relaxed);
}

/* Keeps *now up to date. */
static bool spin_for(struct edo__worker *worker, edo_duration duration, edo_instant *now) {
    assert(!(worker->counters.busy & 1)); /* spinning does not count as busy */
    for (edo_instant end = *now + duration; *now < end;) {
        for (edo_instant pause = *now + STEAL_PERIOD; *now < pause; *now = edo__system_now(NULL)) {
            if (edo__worker_has_events(worker)) return true;
        }
        if (edo__worker_steal(worker)) return true;
    }
    return false;
}

static bool spin(struct edo__worker *worker) {
    struct edo__idling *idling = &worker->idling;
    bool expects_work = idling->contacted_peer;
    edo_duration duration = idling->woke_peer ? SPIN_FOR_SLEEPER : SPIN;
    idling->contacted_peer = idling->woke_peer = false;
    if (!expects_work) return false;
    if (idling->skips > 0) {
        idling->skips--;
        return false;
    }
    edo__driver_poll(&worker->driver); /* what the last turn queued must not wait for the spin */
    if (worker->ready || !edo__queue_empty(&worker->stealable)) return true;
    edo_instant now = edo__system_now(NULL);
    edo__worker_toggle_busy(worker, now);
    bool found = spin_for(worker, duration, &now);
    edo__worker_toggle_busy(worker, now);
    idling->failures = found ? 0 : EDO__MIN(idling->failures + 1, MAX_FAILURES);
    idling->skips = (1U << idling->failures) - 1;
    return found;
}

static bool any_work_visible(struct edo__worker *worker) {
    struct edo__scheduler *scheduler = worker->scheduler;
    if (edo__worker_has_mail(worker) || atomic_load(&scheduler->stopping)) return true;
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        if (!edo__queue_empty(&scheduler->workers[i].stealable)) return true;
    }
    return false;
}

static void sleep_in_driver(struct edo__worker *worker, edo_duration limit) {
    assert(worker->counters.busy & 1);
    edo_instant next = edo__wheel_next(&worker->timers), now = edo__system_now(NULL);
    edo_duration timer = next == EDO_FOREVER ? EDO_FOREVER : next - now;
    edo_duration timeout = EDO__MIN(limit, timer);
    if (timeout <= 0) return;
    edo_duration trim = edo__trim_before_sleep(worker, now);
    if (trim == 0) return;
    timeout = EDO__MIN(timeout, trim);
    assert(!worker->ready);
    assert(edo__queue_empty(&worker->stealable));
    EDO__COUNTER_ADD(&worker->counters.parks, 1);
    edo__worker_toggle_busy(worker, now);
    edo__driver_wait(&worker->driver, timeout);
    edo__worker_toggle_busy(worker, edo__system_now(NULL));
}

void edo__worker_idle(struct edo__worker *worker) {
    assert(!edo__current);
    assert(!worker->asleep);
    if (edo__worker_has_mail(worker) || spin(worker) || edo__worker_steal(worker)) return;

    atomic_fetch_add(&worker->scheduler->sleepers, 1);
    atomic_store(&worker->asleep, true);
    if (!any_work_visible(worker)) sleep_in_driver(worker, edo__worker_steal_stalled(worker));
    clear_asleep(worker);
    if (EDO__UNLIKELY(atomic_load(&worker->scheduler->watchdog_asleep)))
        edo__watchdog_wake(worker->scheduler);
}
