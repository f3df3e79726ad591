/* The rarer paths of the run queues; ready.h describes them. */
#include "runtime/real/ready.h"

/* Tasks of high priority that are always ready let the others run after so many steps or turns. */
enum { MAX_URGENT_STREAK = 256 };

static bool has_urgent_front(struct edo__worker *worker) {
    return worker->ready && edo__first_ticket(worker) == EDO__URGENT;
}

/* A number that stays the same while no ordinary task runs, and seldom otherwise. */
static uint64_t ordinary_progress(struct edo__worker *worker) {
    const void *first = has_urgent_front(worker) ? worker->last_urgent->next : worker->ready;
    return (uintptr_t)first + edo__tickets_served(worker) + edo__queue_head(&worker->movable);
}

/* A turn may be a single step, so the tasks that events wake can fill every one. Those count once a
 * turn, since any number may be due together. */
bool edo__may_overtake(struct edo__worker *worker) {
    struct edo__streak *streak = &worker->streak;
    const edo_task *waker = edo__current;
    uint64_t turn = EDO__HINT(&worker->counters.turns);
    if (waker) {
        streak->length = waker->high_priority ? streak->length + 1 : 0;
    } else if (turn != streak->turn) {
        uint64_t progress = ordinary_progress(worker);
        streak->length = progress == streak->progress ? streak->length + 1 : 0;
        streak->turn = turn;
        streak->progress = progress;
    }
    if (streak->length <= MAX_URGENT_STREAK) return true;
    streak->length = 0;
    return false;
}

void edo__push_urgent(struct edo__worker *worker, edo_task *task) {
    assert(worker == edo__this_worker);
    assert(task->high_priority);
    if (!worker->pace.has_urgent) {
        worker->pace.has_urgent = true;
        worker->pace.turns_left = 0;
    }
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    struct edo__mailbox_node **link =
        has_urgent_front(worker) ? &worker->last_urgent->next : &worker->ready;
    sched_state->ticket = EDO__URGENT;
    sched_state->mailbox_node.next = *link;
    if (!*link) worker->ready_end = &sched_state->mailbox_node.next;
    *link = worker->last_urgent = &sched_state->mailbox_node;
    EDO__COUNTER_ADD(&worker->counters.ready, 1);
}

static void queue_urgent_marker(struct edo__worker *worker) {
    if (worker->urgent_marker_queued) return;
    worker->urgent_marker_queued = true;
    edo__push_urgent(worker, worker->urgent_marker);
}

void edo__offer_urgent(struct edo__worker *worker, edo_task *task) {
    assert(task->high_priority);
    assert(edo__can_move(task) || !edo__task_started(task));
    if (!edo__queue_push(&worker->urgent, task)) edo__worker_send(worker, task);
    queue_urgent_marker(worker);
    if (worker->has_peers) edo__worker_offer(worker);
}

edo_task *edo__pop_urgent(struct edo__worker *worker) {
    assert(edo__task_of(worker->ready) == worker->urgent_marker);
    if (worker->urgent_left == 0) worker->urgent_left = edo__queue_length(&worker->urgent);
    edo_task *task = edo__queue_pop(&worker->urgent);
    if (task && --worker->urgent_left > 0) return task;
    worker->urgent_left = 0;
    edo__pop_ready(worker);
    worker->urgent_marker_queued = false;
    if (edo__queue_length(&worker->urgent) > 0) queue_urgent_marker(worker);
    return task;
}

edo_task *edo__pop_nested(struct edo__worker *worker) {
    assert(worker->nested > 0);
    if (edo__tickets_served(worker) % EDO__NEWEST_PER_OLDEST == 0)
        return edo__queue_pop(&worker->unstarted);
    edo_task *task = edo__queue_pop_newest(&worker->unstarted);
    if (!task) {
        worker->nested = 0;
        return edo__queue_pop(&worker->unstarted);
    }
    worker->nested--;
    worker->skipped++;
    return task;
}
