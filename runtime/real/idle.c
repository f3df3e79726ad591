/* How a worker with nothing to do falls asleep, and how others wake it.
 *
 * The worker sets `asleep` and then looks at its mailboxes once more. Whoever has mail for it puts
 * that in and then reads `asleep`. The one that clears `asleep` writes to wake_fd.
 *
 * A worker that has something which a peer could take over joins the set `offering`, and stays
 * there until it has nothing left. So only the first of many pushes costs anything. Meanwhile up to
 * two idle workers are watchers: they sleep with a timeout, and patrol (steal.c) when it ends.
 *
 * If there is an offer and a sleeper, there is a watcher, or a worker on its way to be one:
 * - Whoever offers joins `offering`, and wakes a sleeper if there is no watcher.
 * - Whoever falls asleep joins `sleeping`, and watches if there is an offer.
 * - Whoever goes back to work wakes a sleeper if there is an offer and no watcher.
 *
 * Each of these writes and then reads, all sequentially consistent, so of two that race at least
 * one sees the other. */
#include "runtime/real/ready.h"
#include "runtime/task/thread.h"

#include <sys/eventfd.h>

/* Sleeping and being woken costs both sides several microseconds. So a worker that has just
 * exchanged work with another thread first spins for more work: longer if that peer had
 * to be woken. */
#define SPIN EDO_US(20)
#define SPIN_FOR_SLEEPER EDO_US(150)
/* The time between looks while it spins. Each takes cache lines away from the peer. */
#define SPIN_PERIOD EDO_US(3)

/* A watcher's period doubles, up to this, while it finds nothing worth taking. It also watches on
 * for this long after the last offer, which spares a steady service the waking of a new one. */
#define MAX_PERIOD EDO_MS(1)

/* A theft has paid off if its tasks kept the thief busy for longer than moving them took. */
#define COST_OF_THEFT EDO_US(3)
#define COST_PER_TASK 400

enum {
    /* With two, one can go to work without waking a third. */
    MAX_WATCHERS = 2,
};

/* ---- Waking ---- */

static bool clear_asleep(struct edo__worker *worker) {
    return atomic_load(&worker->asleep) && atomic_exchange(&worker->asleep, false);
}

static bool wake_worker(struct edo__worker *worker) {
    if (!clear_asleep(worker)) return false;
    eventfd_write(worker->wake_fd, 1);
    return true;
}

/* If that worker is waking anyway, it has yet to leave the set, and then sees the offer. */
static void ensure_watcher(struct edo__scheduler *scheduler, unsigned near) {
    if (atomic_load(&scheduler->watchers) > 0) return;
    unsigned sleeper = edo__worker_set_next(&scheduler->sleeping, near, scheduler->worker_count);
    if (sleeper < scheduler->worker_count) wake_worker(&scheduler->workers[sleeper]);
}

static bool any_offer(struct edo__scheduler *scheduler) {
    unsigned count = scheduler->worker_count;
    return edo__worker_set_first(&scheduler->offering, 0, count) < count;
}

/* From any thread. False if the worker was offering already. */
static bool make_offer(struct edo__worker *worker) {
    struct edo__scheduler *scheduler = worker->scheduler;
    if (edo__worker_set_has(&scheduler->offering, worker->index)) return false;
    edo__worker_set_add(&scheduler->offering, worker->index);
    atomic_fetch_add_explicit(&scheduler->offers_made, 1, memory_order_relaxed);
    ensure_watcher(scheduler, worker->index);
    return true;
}

void edo__worker_begin_offering(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    assert(worker->has_peers);
    worker->offering = true;
    worker->idling.offers_seen += make_offer(worker);
}

static void withdraw_offer(struct edo__worker *worker) {
    worker->offering = false;
    if (edo__worker_set_has(&worker->scheduler->offering, worker->index))
        edo__worker_set_remove(&worker->scheduler->offering, worker->index);
}

void edo__worker_review_offer(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    if (edo__queue_length(&worker->unstarted) > 0 || edo__queue_length(&worker->movable) > 0 ||
        edo__queue_length(&worker->urgent) > 0 || edo__worker_has_movable_waits(worker))
        return;
    withdraw_offer(worker);
    if (!edo__mailbox_empty(&worker->arrivals)) edo__worker_offer(worker);
}

void edo__worker_post(struct edo__worker *worker, struct edo__mailbox *mailbox,
                      struct edo__mailbox_node *item) {
    assert(mailbox == &worker->wakes || mailbox == &worker->arrivals ||
           mailbox == &worker->completions);
    struct edo__scheduler *scheduler = worker->scheduler;
    struct edo__worker *sender = edo__this_worker;
    bool from_outside = !sender || sender->scheduler != scheduler;
    if (from_outside) atomic_fetch_add(&scheduler->outside_wakers, 1);
    edo__mailbox_put(mailbox, item);
    bool woke = wake_worker(worker);
    /* The worker may be in a long step. If it has gone to sleep since, it must withdraw the offer.
     */
    if (!woke && mailbox == &worker->arrivals && scheduler->worker_count > 1 && make_offer(worker))
        woke = wake_worker(worker);
    if (from_outside) {
        atomic_fetch_sub(&scheduler->outside_wakers, 1);
    } else if (sender != worker && mailbox == &worker->wakes) { /* which may be answered */
        sender->idling.contacted_peer = true;
        sender->idling.woke_peer |= woke;
    }
}

void edo__worker_send(struct edo__worker *worker, edo_task *task) {
    assert(edo__can_move(task) || !edo__task_started(task));
    atomic_fetch_add_explicit(&worker->arrival_count, 1, memory_order_relaxed);
    edo__worker_post(worker, &worker->arrivals, &edo__sched_state_of(task)->mailbox_node);
}

void edo__scheduler_stop(struct edo__scheduler *scheduler) {
    atomic_fetch_add(&scheduler->outside_wakers, 1);
    atomic_store(&scheduler->stopping, true);
    for (unsigned i = 0; i < scheduler->worker_count; i++) wake_worker(&scheduler->workers[i]);
    atomic_fetch_sub(&scheduler->outside_wakers, 1);
}

/* ---- Looking for work ---- */

static void judge_theft(struct edo__idling *idling, edo_instant now) {
    edo_duration cost = COST_OF_THEFT + (edo_duration)idling->stolen * COST_PER_TASK;
    idling->eager = now - idling->stolen_at > cost;
    idling->stolen = 0;
    if (!idling->eager) return;
    idling->period = EDO__PATIENCE;
    idling->next_look = now;
    idling->contacted_peer = true;
}

static enum edo__sight look(struct edo__worker *worker, edo_instant now, unsigned most) {
    enum edo__sight sight = edo__worker_patrol(worker, now, most);
    if (sight == EDO__TOOK_TASKS) {
        worker->idling.stolen = edo__worker_backlog(worker);
        worker->idling.stolen_at = now;
    }
    return sight;
}

/* Tasks that were seen are worth one early second look in each period. */
static bool look_if_due(struct edo__worker *worker, edo_instant now) {
    struct edo__idling *idling = &worker->idling;
    if (idling->stolen > 0) judge_theft(idling, now);
    if (now < idling->next_look || !any_offer(worker->scheduler)) return false;
    enum edo__sight sight = look(worker, now, worker->scheduler->worker_count);
    idling->looks_again = sight == EDO__SAW_TASKS && !idling->looks_again;
    idling->next_look = now + (idling->looks_again ? EDO__PATIENCE : idling->period);
    if (!idling->looks_again) idling->period = EDO__MIN(2 * idling->period, MAX_PERIOD);
    if (idling->period == MAX_PERIOD) idling->eager = false;
    return sight == EDO__TOOK_TASKS;
}

/* ---- Falling asleep ---- */

void edo__worker_toggle_busy(struct edo__worker *worker, edo_instant now) {
    if (worker->has_peers) edo__worker_update_load(worker, now);
    /* `busy` holds both the total and the flag, so a reader needs no other field. */
    int64_t busy = EDO__HINT(&worker->counters.busy);
    EDO__SET_HINT(&worker->counters.busy, 2 * (now - busy / 2) + !(busy & 1));
}

/* Keeps *now up to date. */
static bool spin_for(struct edo__worker *worker, edo_duration duration, bool looks_seldom,
                     edo_instant *now) {
    assert(!(worker->counters.busy & 1)); /* spinning does not count as busy */
    for (edo_instant end = *now + duration; *now < end;) {
        for (edo_instant pause = *now + SPIN_PERIOD; *now < pause; *now = edo__system_now(NULL)) {
            if (!looks_seldom && edo__worker_has_events(worker)) return true;
        }
        if (edo__worker_has_events(worker)) return true;
        if (worker->idling.eager && look(worker, *now, 1) == EDO__TOOK_TASKS) return true;
    }
    return false;
}

/* Keeps *now up to date. */
static bool spin(struct edo__worker *worker, edo_instant *now) {
    struct edo__idling *idling = &worker->idling;
    bool expects_work =
        (idling->contacted_peer || idling->had_arrivals) && worker->scheduler->may_spin;
    /* Whoever sends a stream of tasks is slowed by each look, and waits for no answer. */
    bool looks_seldom = !idling->contacted_peer;
    edo_duration duration = idling->woke_peer ? SPIN_FOR_SLEEPER : SPIN;
    idling->contacted_peer = idling->woke_peer = idling->had_arrivals = false;
    if (!expects_work) return false;
    if (edo__backoff_skip(&idling->backoff)) return false;
    edo__driver_poll(&worker->driver); /* what the last turn queued must not wait for the spin */
    if (edo__worker_has_tasks(worker)) return true;
    edo__worker_toggle_busy(worker, *now);
    bool found = spin_for(worker, duration, looks_seldom, now);
    edo__worker_toggle_busy(worker, *now);
    edo__backoff_record(&idling->backoff, found);
    return found;
}

static bool begin_watching(struct edo__worker *worker, edo_instant now) {
    struct edo__scheduler *scheduler = worker->scheduler;
    struct edo__idling *idling = &worker->idling;
    unsigned offers = EDO__HINT(&scheduler->offers_made);
    if (any_offer(scheduler) || offers != idling->offers_seen) {
        if (now > idling->watch_until + MAX_PERIOD)
            idling->period = EDO__PATIENCE; /* a new watch */
        idling->watch_until = now + MAX_PERIOD;
    }
    idling->offers_seen = offers;
    if (now >= idling->watch_until) return false;
    for (unsigned watchers = atomic_load(&scheduler->watchers); watchers < MAX_WATCHERS;) {
        if (!atomic_compare_exchange_weak(&scheduler->watchers, &watchers, watchers + 1)) continue;
        if (idling->next_look > now) return true;
        idling->next_look = now + idling->period;
        idling->period = EDO__MIN(2 * idling->period, MAX_PERIOD);
        return true;
    }
    return false;
}

static void sleep_in_driver(struct edo__worker *worker, edo_instant now, edo_instant until) {
    assert(worker->counters.busy & 1);
    assert(!edo__worker_has_tasks(worker));
    edo_instant timer = edo__worker_next_timer(worker);
    until = EDO__MIN(until, timer);
    if (until <= now || edo__worker_has_mail(worker) || atomic_load(&worker->scheduler->stopping))
        return;
    edo_duration limit = edo__trim_before_sleep(worker, now);
    if (limit == 0) return;
    until = EDO__MIN(until, edo__add_saturating(now, limit));
    EDO__COUNTER_ADD(&worker->counters.parks, 1);
    edo__worker_toggle_busy(worker, now);
    edo__driver_wait(&worker->driver, until == EDO_FOREVER ? EDO_FOREVER : until - now);
    edo__worker_toggle_busy(worker, edo__system_now(NULL));
}

static void sleep_among_peers(struct edo__worker *worker, edo_instant now) {
    struct edo__scheduler *scheduler = worker->scheduler;
    edo__worker_set_add(&scheduler->sleeping, worker->index);
    withdraw_offer(worker);
    bool watching = begin_watching(worker, now);
    sleep_in_driver(worker, now, watching ? worker->idling.next_look : EDO_FOREVER);
    if (watching) atomic_fetch_sub(&scheduler->watchers, 1);
    edo__worker_set_remove(&scheduler->sleeping, worker->index);
    worker->idling.slept = true;
}

void edo__worker_idle(struct edo__worker *worker) {
    assert(!edo__current);
    assert(!worker->asleep);
    if (edo__worker_has_mail(worker)) return;
    EDO__SET_HINT(&worker->counters.working, false);
    edo_instant now = edo__system_now(NULL);
    if ((worker->has_peers && look_if_due(worker, now)) || spin(worker, &now)) return;

    atomic_store(&worker->asleep, true);
    if (worker->has_peers)
        sleep_among_peers(worker, now);
    else
        sleep_in_driver(worker, now, EDO_FOREVER);
    clear_asleep(worker);
    if (EDO__UNLIKELY(atomic_load(&worker->scheduler->watchdog_asleep)))
        edo__watchdog_wake(worker->scheduler);
}

void edo__worker_end_idling(struct edo__worker *worker) {
    /* Release: a patrol that sees it working must not take it to be in the step before its sleep.
     */
    EDO__COUNTER_ADD(&worker->counters.turns, 1);
    atomic_store_explicit(&worker->counters.working, true, memory_order_release);
    if (!worker->idling.slept) return;
    worker->idling.slept = false;
    edo__worker_gather(worker);
    if (edo__worker_has_movable_waits(worker) || !edo__mailbox_empty(&worker->arrivals))
        edo__worker_offer(worker);
    if (any_offer(worker->scheduler)) ensure_watcher(worker->scheduler, worker->index);
}
