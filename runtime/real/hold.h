/* A migratable task may be queued on one worker, have its timer on a second and a request on a
 * third. Whoever runs it, fires its timer or completes its request first takes hold of it. So no
 * callback runs beside the task, and no worker resumes it before another has saved its registers.
 *
 * A task's `hold` has the bit EDO__HELD, and counts its timer and requests. Only the holder changes
 * the count, and the others only try to set the bit, so a holder needs no locked instruction. */
#ifndef EDO_RUNTIME_REAL_HOLD_H
#define EDO_RUNTIME_REAL_HOLD_H

#include "runtime/real/worker.h"

enum { EDO__HELD = 1, EDO__ONE_PENDING = 2 };

/* By the worker that has taken the task from a queue, or has its timer or request. */
static inline bool edo__try_hold(edo_task *task) {
    assert(edo__can_move(task));
    _Atomic uint32_t *hold = &edo__sched_state_of(task)->hold;
    /* Acquire: pairs with edo__release_hold(). */
    uint32_t before = atomic_load_explicit(hold, memory_order_acquire);
    if (before == 0) { /* with nothing pending, the caller has no rival */
        atomic_store_explicit(hold, EDO__HELD, memory_order_relaxed);
        return true;
    }
    return !(before & EDO__HELD) &&
           atomic_compare_exchange_strong_explicit(hold, &before, before | EDO__HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void edo__count_pending(edo_task *task, int change) {
    _Atomic uint32_t *hold = &edo__sched_state_of(task)->hold;
    uint32_t before = atomic_load_explicit(hold, memory_order_relaxed);
    assert(before & EDO__HELD);
    assert(change > 0 || before > EDO__HELD);
    atomic_store_explicit(hold, before + (uint32_t)(change * EDO__ONE_PENDING),
                          memory_order_relaxed);
}

static inline void edo__release_hold(edo_task *task) {
    _Atomic uint32_t *hold = &edo__sched_state_of(task)->hold;
    uint32_t before = atomic_load_explicit(hold, memory_order_relaxed);
    assert(before & EDO__HELD);
    atomic_store_explicit(hold, before - EDO__HELD, memory_order_release);
}

/* For a timer or a request, which is tried again in the next turn if its task is held. Such a task
 * is about to park, unless its thread has lost the CPU. */
static inline bool edo__try_hold_for_event(edo_task *task) {
    struct edo__worker *worker = edo__this_worker;
    assert(!edo__current);
    bool held = edo__try_hold(task);
    worker->retries = held ? 0 : worker->retries + 1;
    return held;
}

/* Makes the worker that of a task which it holds and is about to run. */
static inline void edo__worker_adopt(struct edo__worker *worker, edo_task *task) {
    struct edo__sched_state *sched_state = edo__sched_state_of(task);
    assert(EDO__HINT(&sched_state->hold) & EDO__HELD);
    if (EDO__LIKELY(sched_state->worker == worker)) return;
    atomic_fetch_add_explicit(&sched_state->worker->departures, 1, memory_order_relaxed);
    EDO__COUNTER_ADD(&worker->counters.tasks, 1);
    sched_state->worker = worker;
}

#endif
