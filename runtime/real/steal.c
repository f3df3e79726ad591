/* Takes work from a peer that cannot get to it.
 *
 * A peer that merely has a task queued will most likely run it in a moment, with its cache warm. So
 * a patrol notes what it sees in the peer's `sighting`, and a later patrol, by any worker, acts on
 * what has not changed. */
#include "runtime/real/ready.h"
#include "runtime/task/thread.h"
#include "runtime/util/peek.h"

/* The same as EDO__PATIENCE, for new tasks that may be partners of their spawner. */
#define PATIENCE_WITH_PARTNERS EDO_MS(1)
/* A worker that has been in one step for this long counts as blocked. */
#define BLOCKED EDO_US(900)
/* After this long it loses all its new tasks, however busy the thief is. Most of them then stay
 * there for life, so this is longer. */
#define LONG_BLOCKED EDO_MS(4)

enum { LONELY_WAKES = 32 };

/* How long the oldest task in the queue has waited, at least. */
static edo_duration waited(struct edo__queue *queue, _Atomic uint64_t *seen_tail,
                           _Atomic edo_instant *since, edo_instant now) {
    /* Acquire and release: another patrol must not match the new tail with the old time. */
    if (edo__queue_head(queue) < atomic_load_explicit(seen_tail, memory_order_acquire))
        return now - EDO__HINT(since);
    EDO__SET_HINT(since, now);
    atomic_store_explicit(seen_tail, edo__queue_tail(queue), memory_order_release);
    return 0;
}

/* Moves up to `most` tasks from one of the peer's queues to the same one of ours. */
static size_t take(struct edo__worker *worker, struct edo__worker *peer, struct edo__queue *queue,
                   size_t most) {
    void *loot[EDO__MAX_STOLEN];
    size_t count = most > 0 ? edo__queue_steal(queue, loot, most) : 0;
    for (size_t i = 0; i < count; i++) {
        if (queue == &peer->movable) {
            edo__push_movable(worker, loot[i]);
        } else if (queue == &peer->urgent) {
            edo__offer_urgent(worker, loot[i]);
        } else {
            edo__sched_state_of(loot[i])->placed = true;
            edo__push_unstarted(worker, loot[i]);
        }
    }
    if (count > 0) EDO__SET_HINT(&worker->keeps_near, false);
    EDO__COUNTER_ADD(&worker->counters.steals, count);
    return count;
}

/* A worker that has tasks of its own takes only enough to even the two out. */
static bool steal(struct edo__worker *worker, struct edo__worker *peer, struct edo__queue *queue) {
    uint64_t ours = edo__worker_backlog(worker), theirs = edo__worker_backlog(peer);
    size_t most = ours == 0 ? SIZE_MAX : theirs > 2 * ours ? (theirs - ours) / 2 : 0;
    uint64_t burst = queue == &peer->unstarted ? edo__left_of_burst(peer) : 0;
    if (burst > 0 && EDO__HINT(&peer->keeps_near)) most = EDO__MIN(most, (burst + 1) / 2);
    return take(worker, peer, queue, most) > 0;
}

/* Those that are there now: a long step may keep adding more. */
static void steal_all(struct edo__worker *worker, struct edo__worker *peer,
                      struct edo__queue *queue) {
    size_t left = edo__queue_length(queue);
    for (size_t count; (count = take(worker, peer, queue, left));) left -= count;
}

/* Serves the migratable tasks of a peer that is blocked. As on the peer itself,
 * operations that are ready come before timers. */
static void rescue(struct edo__worker *peer, edo_instant now) {
    if (EDO__HINT(&peer->movable_operations) > 0) edo__epoll_poll_for_peer(&peer->driver);
    if (edo__worker_has_movable_waits(peer)) edo__worker_take_completions(peer);
    edo__worker_fire_movable_timers(peer, now);
}

static void take_arrivals(struct edo__worker *worker, struct edo__worker *peer) {
    if (edo__mailbox_empty(&peer->arrivals)) return;
    if (EDO__HINT(&worker->scheduler->entrance) == peer->index)
        EDO__SET_HINT(&worker->scheduler->entrance, worker->index);
    edo__worker_take_arrivals(worker, peer);
}

struct change {
    edo_duration stuck; /* for how long it has been in the same step, at least */
    bool saturated;     /* it has mostly been busy since the last sighting */
    bool yielded;       /* a migratable task has yielded since then */
};

static struct change change_since_sighting(struct edo__worker *peer, edo_instant now) {
    struct edo__sighting *sighting = &peer->sighting;
    edo_duration time = now - EDO__HINT(&sighting->at);
    if (time < EDO__PATIENCE) return (struct change){0};
    bool working = atomic_load_explicit(&peer->counters.working, memory_order_acquire);
    uint64_t step = edo__step_number(peer, edo__peek(&peer->steps_left));
    edo_duration busy = edo__worker_busy_time(peer, now);
    uint32_t yields = EDO__HINT(&peer->movable_yields);
    if (step != EDO__HINT(&sighting->step) || !working) EDO__SET_HINT(&sighting->step_since, now);
    struct change change = {now - EDO__HINT(&sighting->step_since),
                            busy - EDO__HINT(&sighting->busy) > time / 3 * 2,
                            yields != EDO__HINT(&sighting->yields)};
    EDO__SET_HINT(&sighting->at, now);
    EDO__SET_HINT(&sighting->step, step);
    EDO__SET_HINT(&sighting->busy, busy);
    EDO__SET_HINT(&sighting->yields, yields);
    return change;
}

static bool steal_unstarted(struct edo__worker *worker, struct edo__worker *peer,
                            edo_duration stuck, edo_instant now) {
    struct edo__sighting *sighting = &peer->sighting;
    struct edo__queue *queue = &peer->unstarted;
    edo_duration wait = waited(queue, &sighting->unstarted_tail, &sighting->unstarted_since, now);
    if (stuck >= LONG_BLOCKED && wait >= LONG_BLOCKED) {
        steal_all(worker, peer, queue);
        return true;
    }
    edo_duration patience = worker->idling.eager ? 0 : EDO__PATIENCE;
    bool partners = EDO__HINT(&peer->keeps_near) && edo__left_of_burst(peer) == 0;
    bool is_pair = partners && edo__queue_length(queue) == 2;
    if (wait < (partners ? PATIENCE_WITH_PARTNERS : patience) || !steal(worker, peer, queue))
        return false;
    if (is_pair) steal(worker, peer, queue);
    return true;
}

/* Returns whether the peer has tasks queued. */
static bool look_at(struct edo__worker *worker, struct edo__worker *peer, edo_instant now) {
    struct edo__sighting *sighting = &peer->sighting;
    struct change change = change_since_sighting(peer, now);
    if (change.stuck >= BLOCKED) rescue(peer, now);
    if (change.stuck >= EDO__PATIENCE) {
        steal_all(worker, peer, &peer->urgent);
        take_arrivals(worker, peer);
    }

    size_t unstarted = edo__queue_length(&peer->unstarted);
    if (unstarted > 0 && steal_unstarted(worker, peer, change.stuck, now) && change.stuck < BLOCKED)
        return true;

    /* One queued task is no sign of spare work unless it yielded: its waker may be about to wait.
     */
    size_t movable = edo__queue_length(&peer->movable);
    if (movable > 0) {
        edo_duration wait =
            waited(&peer->movable, &sighting->movable_tail, &sighting->movable_since, now);
        if (change.stuck >= BLOCKED && wait >= BLOCKED)
            steal_all(worker, peer, &peer->movable);
        else if (wait >= EDO__PATIENCE || (change.saturated && (movable > 1 || change.yielded)))
            steal(worker, peer, &peer->movable);
    }
    return unstarted + movable + edo__queue_length(&peer->urgent) > 0 ||
           !edo__mailbox_empty(&peer->arrivals);
}

enum edo__sight edo__worker_patrol(struct edo__worker *worker, edo_instant now, unsigned most) {
    assert(worker == edo__this_worker);
    assert(!edo__current);
    struct edo__scheduler *scheduler = worker->scheduler;
    unsigned count = scheduler->worker_count;
    uint64_t steals = EDO__HINT(&worker->counters.steals);
    bool was_idle = !edo__worker_has_tasks(worker);
    enum edo__sight sight = EDO__SAW_NOTHING;
    for (unsigned passed = 0; most > 0;) {
        unsigned last = worker->idling.victim;
        unsigned next = edo__worker_set_next(&scheduler->offering, last, count);
        passed += (next + count - last - 1) % count + 1;
        if (next == count || passed > count) break;
        worker->idling.victim = next;
        if (next == worker->index) continue;
        most--;
        if (look_at(worker, &scheduler->workers[next], now)) sight = EDO__SAW_TASKS;
        if (was_idle ? edo__worker_has_tasks(worker) : EDO__HINT(&worker->counters.steals) > steals)
            return EDO__TOOK_TASKS;
    }
    return sight;
}

/* A task that only the kernel wakes has no waker to follow. If the worker keeps waking for one
 * brief step alone, it passes the task to an earlier worker that waits for the like. So tasks that
 * talk through sockets meet again after a theft, and a light load wakes few workers. */
void edo__worker_gather(struct edo__worker *worker) {
    struct edo__idling *idling = &worker->idling;
    bool lonely = edo__queue_length(&worker->movable) == 1 && edo__worker_backlog(worker) == 1;
    if (!lonely || worker->index == 0) {
        idling->lonely_wakes = 0;
        return;
    }
    unsigned wakes = idling->lonely_wakes++;
    if (wakes > 0 && wakes < LONELY_WAKES) return;
    edo_duration busy = edo__worker_busy_time(worker, edo__system_now(NULL));
    if (wakes == 0 || busy - idling->lonely_busy > wakes * EDO__PATIENCE) {
        idling->lonely_wakes = 1;
        idling->lonely_busy = busy;
        return;
    }
    struct edo__worker *peer = &worker->scheduler->workers[wakes % worker->index];
    if (EDO__HINT(&peer->counters.working) || edo__worker_operations(peer) == 0) return;
    edo_task *task = edo__queue_pop(&worker->movable);
    if (task) edo__worker_send(peer, task);
    idling->lonely_wakes = 0;
}
