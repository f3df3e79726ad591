/* Keeps a busy worker's turns short in time, and does its chores.
 *
 * Steps are counted, since a clock would cost more than many of them. So every few turns the worker
 * checks how long they took, and sets how many steps it will run until the next check. If that is
 * less than a turn, the turn shrinks too. */
#include "runtime/real/ready.h"
#include "runtime/task/thread.h"

#define CHECK_PERIOD EDO_MS(1)
/* Once a task of high priority has been here, which may be waiting for the end of the turn. */
#define URGENT_CHECK_PERIOD EDO_US(50)

enum { MAX_TURNS_PER_CHECK = 64 };

static void adapt(struct edo__pace *pace, edo_duration took) {
    edo_duration period = pace->has_urgent ? URGENT_CHECK_PERIOD : CHECK_PERIOD;
    int64_t most = EDO__STEPS_PER_TURN * (pace->has_urgent ? 1 : MAX_TURNS_PER_CHECK);
    int64_t steps = pace->steps_per_check;
    assert(steps > 0);
    if (took > period)
        steps = steps * period / took;
    else if (took < period / 2)
        steps *= 2;
    pace->steps_per_check = (unsigned)EDO__MAX(EDO__MIN(steps, most), 1);
    pace->steps_per_turn = EDO__MIN(pace->steps_per_check, EDO__STEPS_PER_TURN);
    pace->turns_left = pace->steps_per_check / pace->steps_per_turn;
}

/* While no worker is idle, the busy ones take it in turns to watch each other. */
static void patrol_if_due(struct edo__worker *worker, edo_instant now) {
    struct edo__scheduler *scheduler = worker->scheduler;
    edo_instant due = EDO__HINT(&scheduler->next_patrol);
    if (now < due || EDO__HINT(&scheduler->watchers) > 0) return;
    if (atomic_compare_exchange_strong_explicit(&scheduler->next_patrol, &due, now + CHECK_PERIOD,
                                                memory_order_relaxed, memory_order_relaxed))
        edo__worker_patrol(worker, now, scheduler->worker_count);
}

void edo__worker_check_pace(struct edo__worker *worker) {
    assert(!edo__current);
    edo_instant now = edo__system_now(NULL);
    edo_duration busy = edo__worker_busy_time(worker, now);
    edo_duration took = busy - worker->pace.busy;
    adapt(&worker->pace, took);
    if (now >= worker->trim.next_call) now = edo__trim_between_turns(worker, now, took);
    worker->pace.busy = edo__worker_busy_time(worker, now);
    if (!worker->has_peers) return;
    edo__worker_update_load(worker, now);
    edo__worker_review_offer(worker);
    patrol_if_due(worker, now);
}
