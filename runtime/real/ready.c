/* The rarer paths of the run queues; ready.h describes them. */
#include "runtime/real/ready.h"

/* Tasks of high priority that keep waking each other let the others run after so many steps. */
enum { MAX_URGENT_STREAK = 256 };

bool edo__may_overtake(struct edo__worker *worker) {
    const edo_task *waker = edo__current;
    worker->urgent_streak = waker && waker->high_priority ? worker->urgent_streak + 1 : 0;
    if (worker->urgent_streak <= MAX_URGENT_STREAK) return true;
    worker->urgent_streak = 0;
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
    bool has_others = worker->ready && edo__first_ticket(worker) == EDO__URGENT;
    struct edo__mailbox_node **link = has_others ? &worker->last_urgent->next : &worker->ready;
    sched_state->ticket = EDO__URGENT;
    sched_state->mailbox_node.next = *link;
    if (!*link) worker->ready_end = &sched_state->mailbox_node.next;
    *link = worker->last_urgent = &sched_state->mailbox_node;
    EDO__COUNTER_ADD(&worker->counters.ready, 1);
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
