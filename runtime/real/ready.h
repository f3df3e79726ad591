/* A worker's four run queues, and the order in which it serves them.
 *
 * Pinned tasks wait in `ready`, a list that only the worker touches. Peers can steal from the other
 * three: `unstarted`; `movable`, which has the migratable tasks that have started; and `urgent`,
 * which has the tasks of high priority that would otherwise be in one of those two.
 *
 * A task that enters `ready` gets a ticket: the number of tasks that have ever entered `unstarted`.
 * It runs once that many have left there, which merges the two into one FIFO. `movable` has a
 * marker in `ready`. When that comes to the front, the tasks that are then in `movable` run as one
 * batch. A pinned task of high priority goes to the front of `ready`, with the ticket EDO__URGENT,
 * and so does the marker of `urgent`. */
#ifndef EDO_RUNTIME_REAL_READY_H
#define EDO_RUNTIME_REAL_READY_H

#include "runtime/real/worker.h"

enum {
    EDO__URGENT = 0, /* `skipped` starts above it, and so do all other tickets */
    /* A woken task waits for at most this many tasks in `unstarted`. After a burst of spawns the
     * early tasks thus finish, and their stacks are reused, before all the others have started. */
    EDO__MAX_UNSTARTED_AHEAD = 256,
    /* While the newest tasks start first, one in so many is still the oldest. */
    EDO__NEWEST_PER_OLDEST = 4096,
};

/* `skipped` counts the tasks that left `unstarted` by its tail. */
static inline uint64_t edo__tickets_issued(struct edo__worker *worker) {
    return edo__queue_tail(&worker->unstarted) + worker->skipped;
}

static inline uint64_t edo__tickets_served(struct edo__worker *worker) {
    return edo__queue_head(&worker->unstarted) + worker->skipped;
}

/* ---- ready ---- */

static inline void edo__append_ready(struct edo__worker *worker, edo_task *task, uint64_t ticket) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    assert(worker == edo__this_worker);
    assert(!edo__task_started(task) || sched_state->worker == worker);
    assert(*worker->ready_end == NULL);
    assert(ticket != EDO__URGENT);
    assert(ticket <= edo__tickets_issued(worker)); /* or the task would never run */
    sched_state->ticket = ticket;
    sched_state->mailbox_node.next = NULL;
    *worker->ready_end = &sched_state->mailbox_node;
    worker->ready_end = &sched_state->mailbox_node.next;
    EDO__COUNTER_ADD(&worker->counters.ready, 1);
}

static inline void edo__push_ready(struct edo__worker *worker, edo_task *task) {
    uint64_t last = edo__queue_tail(&worker->unstarted);
    uint64_t most = edo__queue_head(&worker->unstarted) + EDO__MAX_UNSTARTED_AHEAD;
    edo__append_ready(worker, task, EDO__MIN(last, most) + worker->skipped);
}

static inline edo_task *edo__pop_ready(struct edo__worker *worker) {
    struct edo__mailbox_node *first = worker->ready;
    worker->ready = first->next;
    if (!first->next) worker->ready_end = &worker->ready;
    assert((first->next != NULL) == (worker->counters.ready > 1));
    EDO__COUNTER_ADD(&worker->counters.ready, UINT64_MAX);
    return edo__task_of(first);
}

static inline uint64_t edo__first_ticket(struct edo__worker *worker) {
    return edo__sched_state_of(edo__task_of(worker->ready))->ticket;
}

static inline bool edo__ready_goes_first(struct edo__worker *worker) {
    return worker->ready && edo__first_ticket(worker) <= edo__tickets_served(worker);
}

/* ---- High priority ---- */

/* Asked once for each task of high priority that the worker queues. */
bool edo__may_overtake(struct edo__worker *worker);

/* These put such a task behind the others of its kind. The second is for one that peers may take.
 */
void edo__push_urgent(struct edo__worker *worker, edo_task *task);
void edo__offer_urgent(struct edo__worker *worker, edo_task *task);

/* Call it with the marker of `urgent` at the front. NULL if peers have stolen the rest. */
edo_task *edo__pop_urgent(struct edo__worker *worker);

/* ---- movable ---- */

static inline void edo__queue_marker(struct edo__worker *worker) {
    if (worker->marker_queued) return;
    worker->marker_queued = true;
    edo__push_ready(worker, worker->marker);
}

/* Without memory for a queue, a task waits in the mailbox, which needs none. */
static inline void edo__push_movable(struct edo__worker *worker, edo_task *task) {
    assert(worker == edo__this_worker); /* the queue has one producer */
    assert(edo__can_move(task) && edo__task_started(task));
    if (EDO__UNLIKELY(!edo__queue_push(&worker->movable, task))) edo__worker_send(worker, task);
    edo__queue_marker(worker);
    edo__worker_offer(worker);
}

/* Call it with the marker at the front. NULL if peers have stolen the rest of the batch. */
static inline edo_task *edo__pop_movable(struct edo__worker *worker) {
    assert(edo__task_of(worker->ready) == worker->marker);
    if (worker->batch_left == 0) worker->batch_left = edo__queue_length(&worker->movable);
    edo_task *task = edo__queue_pop(&worker->movable);
    if (task && --worker->batch_left > 0) return task;
    worker->batch_left = 0;
    edo__pop_ready(worker);
    worker->marker_queued = false;
    if (edo__queue_length(&worker->movable) > 0) edo__queue_marker(worker);
    if (EDO__UNLIKELY(worker->movable_yielded)) { /* the turn ends before a yielder runs again */
        worker->movable_yielded = false;
        worker->steps_left = 0;
    }
    return task;
}

/* ---- unstarted ---- */

static inline void edo__push_unstarted(struct edo__worker *worker, edo_task *task) {
    assert(worker == edo__this_worker);
    assert(!edo__task_started(task));
    if (EDO__UNLIKELY(!edo__queue_push(&worker->unstarted, task))) edo__worker_send(worker, task);
    if (worker->has_peers) edo__worker_offer(worker);
}

/* A burst is three or more tasks that were spawned in one step. From any thread, as a hint. */
static inline uint64_t edo__left_of_burst(struct edo__worker *worker) {
    uint64_t head = edo__queue_head(&worker->unstarted), end = EDO__HINT(&worker->burst_end);
    return end > head ? end - head : 0;
}

edo_task *edo__pop_nested(struct edo__worker *worker);

/* A tree of spawns would all be there at once if it were walked breadth first. So the children of a
 * task that started from a long backlog go newest first; `nested` counts them. */
static inline edo_task *edo__pop_unstarted(struct edo__worker *worker) {
    edo_task *task = EDO__UNLIKELY(worker->nested) ? edo__pop_nested(worker)
                                                   : edo__queue_pop(&worker->unstarted);
    if (task && edo__queue_length(&worker->unstarted) >= EDO__MAX_STOLEN)
        edo__sched_state_of(task)->from_backlog = true;
    return task;
}

/* ---- All four ---- */

static inline bool edo__worker_has_tasks(struct edo__worker *worker) {
    return worker->ready || edo__queue_length(&worker->unstarted) > 0;
}

/* From any thread, as a hint. */
static inline uint64_t edo__worker_backlog(struct edo__worker *worker) {
    uint64_t ready = EDO__HINT(&worker->counters.ready);
    size_t movable = edo__queue_length(&worker->movable);
    size_t urgent = edo__queue_length(&worker->urgent);
    uint64_t markers = (uint64_t)(movable > 0) + (urgent > 0);
    return ready - EDO__MIN(ready, markers) + movable + urgent +
           edo__queue_length(&worker->unstarted);
}

#endif
