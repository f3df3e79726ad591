/* The scheduler of one run: its worker threads and their run queues.
 *
 * A worker has two run queues. Tasks that have not started, and migratable ones, wait in
 * `stealable`, from which idle workers steal. All others wait in `ready`, which only the worker
 * touches; other threads reach it through the worker's mailboxes. A task that enters `ready` gets a
 * ticket: the number of tasks that have ever entered `stealable`. It runs once that many have left
 * `stealable`, which merges the two queues into one FIFO (but see MAX_STEALABLE_AHEAD).
 *
 * A step is one task's run from one switch to the next, and a turn is a batch of up to 64 steps.
 * Between two turns the worker submits I/O, and takes completions, timers and its mailboxes. */
#ifndef EDO_RUNTIME_REAL_WORKER_H
#define EDO_RUNTIME_REAL_WORKER_H

#include "runtime/real/closer.h"
#include "runtime/real/driver.h"
#include "runtime/real/driver_select.h"
#include "runtime/real/queue.h"
#include "runtime/real/trim.h"
#include "runtime/real/wheel.h"
#include "runtime/task/runtime.h"

#include <semaphore.h>

/* The scheduler's part of a task. */
struct edo__sched_state {
    struct edo__mailbox_node mailbox_node; /* its link in `ready` or in a mailbox */
    struct edo__worker *worker;            /* where it runs or last ran */
    uint64_t ticket;                       /* while it is in `ready` */
    bool placed; /* its first worker has been chosen, so it is not forwarded again */
    /* The rest is for a migratable task. */
    _Atomic uint8_t park_state; /* see worker.c */
    _Atomic uint32_t pins;      /* timers and requests on its worker, which keep it there */
};

struct edo__scheduler {
    edo_runtime *runtime;
    unsigned worker_count;
    struct edo__worker *workers;
    struct edo__pool *job_pool, *file_pool, *lookup_pool;
    struct edo__closer closer;
    struct edo__driver_choice choice;
    bool driver_refused;            /* a worker could not open the chosen driver */
    struct edo__list registry_link; /* in fork.c's list of the process's schedulers */
    bool forked;                    /* this is the copy in a child process */
    struct edo__watchdog *watchdog; /* if the run warns of stalls */
    edo_signals *dump_signals;      /* if it dumps on a signal */
    pthread_t dump_thread;
    sem_t watchdog_wakeup; /* here, since a worker may post it after the watchdog is freed */
    atomic_bool stopping, watchdog_asleep;
    alignas(EDO__CACHE_LINE) atomic_uint sleepers; /* workers that are asleep, or about to be */
    /* Threads that are in the middle of waking a worker, and are not workers of this run. The run
     * may end as soon as their item is in the mailbox, so it is not freed until this is 0. */
    alignas(EDO__CACHE_LINE) atomic_uint outside_wakers;
};

struct edo__worker {
    /* Only the worker uses these. */
    struct edo__mailbox_node *ready, **ready_end;
    size_t steps_left;                       /* in this turn; the watchdog peeks at it */
    struct edo__mailbox_node *first_yielder; /* the turn also ends before this task */
    struct edo__fiber loop_fiber;            /* edo__worker_run(), on the thread's own stack */
    edo_task *prev_task; /* has switched to the loop, which must finish or requeue it */
    enum edo__switch_reason { EDO__FINISHED, EDO__PARKED, EDO__YIELDED } switch_reason;
    unsigned peer_cursor; /* the peer that was last compared with or stolen from */
    /* Only the worker writes these, and others read them seldom. */
    struct edo__counters {
        _Atomic uint64_t ready, turns, operations, steals, parks;
        /* Bit 0 is set while the worker is busy. The other bits hold the total busy time when it is
         * idle, and the clock minus that total when it is busy. */
        _Atomic int64_t busy;
    } counters;
    struct edo__idling {
        bool contacted_peer, woke_peer; /* since the worker was last idle */
        unsigned failures, skips; /* spins in a row that found nothing, and spins still to skip */
        /* A peer that has yet to take its new tasks, its `progress`, and when we saw that value. */
        struct edo__worker *watched_peer;
        uint64_t watched_progress;
        edo_instant watched_since;
    } idling;
    struct edo__trim trim;
    struct edo__stack loop_stack;
    struct edo__driver driver;
    struct edo__wheel timers;

    /* Constant during the run. */
    alignas(EDO__CACHE_LINE) struct edo__scheduler *scheduler;
    int wake_fd; /* an eventfd: a write ends the worker's sleep */
    pthread_t thread;

    alignas(EDO__CACHE_LINE) struct edo__queue stealable;

    /* The worker writes these for its peers to read. */
    alignas(EDO__CACHE_LINE) _Atomic size_t bound_count; /* started tasks that cannot migrate */
    _Atomic uint64_t progress;                           /* stands still while one task computes */

    /* Other threads write these. */
    alignas(EDO__CACHE_LINE) struct edo__mailbox wakes; /* tasks that have been woken */
    struct edo__mailbox new_tasks;                      /* tasks that are to start here */
    struct edo__mailbox completions;                    /* requests that a pool has served */
    _Atomic size_t new_task_count;
    atomic_bool asleep;
    _Atomic size_t migratable_count;    /* started migratable tasks that last ran here */
    _Atomic edo_duration busy_reported; /* the highest busy time that a reader has been given */
};

/* The worker that this thread is, or NULL. No function may read it both before and after a switch:
 * the compiler may keep its address, and a migratable task may resume on another thread. */
extern EDO__THREAD_LOCAL struct edo__worker *edo__this_worker;

static inline struct edo__sched_state *edo__sched_state_of(edo_task *task) {
    static_assert(sizeof(struct edo__sched_state) <= sizeof task->backend, "it lives in the task");
    return (struct edo__sched_state *)(void *)task->backend;
}

static inline edo_task *edo__task_of(struct edo__mailbox_node *item) {
    return EDO__CONTAINER(item, edo_task, backend);
}

/* Adds to a 64-bit counter that only this thread writes. Relaxed: others take it as a hint. gcc
 * would spend three instructions on what x86-64 does in one. */
#ifdef __x86_64__
#define EDO__COUNTER_ADD(counter, amount) \
    __asm__("addq %1, %0" : "+m"(*(counter)) : "er"((uint64_t)(amount)) : "cc")
#else
#define EDO__COUNTER_ADD(counter, amount)                                                          \
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + (amount), \
                          memory_order_relaxed)
#endif

/* Keeps a migratable task on its worker while a timer or request of its own is there. That worker
 * calls both. */
static inline void edo__worker_pin(edo_task *task) {
    assert(edo__sched_state_of(task)->worker == edo__this_worker);
    if (!task->migratable) return;
    /* Relaxed: only this worker writes it, and the task's next wait publishes it. */
    _Atomic uint32_t *pins = &edo__sched_state_of(task)->pins;
    atomic_store_explicit(pins, atomic_load_explicit(pins, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static inline void edo__worker_unpin(edo_task *task) {
    assert(edo__sched_state_of(task)->worker == edo__this_worker);
    if (!task->migratable) return;
    assert(edo__sched_state_of(task)->pins > 0);
    /* Release: we are done with the task's stack. Pairs with may_move() in worker.c. */
    atomic_fetch_sub_explicit(&edo__sched_state_of(task)->pins, 1, memory_order_release);
}

static inline bool edo__worker_has_mail(struct edo__worker *worker) {
    return !edo__mailbox_empty(&worker->wakes) || !edo__mailbox_empty(&worker->new_tasks) ||
           !edo__mailbox_empty(&worker->completions);
}

/* ---- worker.c ---- */

extern const edo_task_provider edo__real_task;

/* Runs tasks until the scheduler stops. */
void edo__worker_run(struct edo__worker *worker);

/* Whether a poll would find I/O, an item in a mailbox or a timer that is due. */
bool edo__worker_has_events(struct edo__worker *worker);

/* Moves the new_tasks of `from`, which may be worker itself, to worker's stealable queue. */
void edo__worker_take_new_tasks(struct edo__worker *worker, struct edo__worker *from);

/* ---- job.c ---- */

/* The task provider's start, for a task that is on_thread. */
int edo__job_start(edo_task *task);

/* The inspector's trace_job. */
int edo__job_trace(edo_task *task, const void *context, bool may_interrupt,
                   struct edo__unwinder *unwinder, struct edo__backtrace *out);

/* ---- insight.c ---- */

extern const struct edo__inspector edo__real_inspector;

/* Starts the threads that the run's settings ask for, once every worker has its thread. These
 * are the watchdog and the dump thread. Stop them after edo__scheduler_stop() and before the
 * workers are joined, even if starting failed. */
int edo__scheduler_start_monitors(struct edo__scheduler *scheduler);
void edo__scheduler_stop_monitors(struct edo__scheduler *scheduler);

/* ---- watchdog.c ---- */

int edo__watchdog_start(struct edo__scheduler *scheduler);
void edo__watchdog_stop(struct edo__scheduler *scheduler);

/* A worker that has woken calls it if it finds watchdog_asleep set. */
void edo__watchdog_wake(struct edo__scheduler *scheduler);

/* ---- fork.c ---- */

/* Between these two, any fork disables the copy of the scheduler in the child. */
void edo__scheduler_register(struct edo__scheduler *scheduler);
void edo__scheduler_unregister(struct edo__scheduler *scheduler);

/* Visits those that are registered. None of them is freed meanwhile. */
void edo__each_scheduler(void (*visit)(struct edo__scheduler *scheduler));

void edo__scheduler_abort_in_child(void);

/* Called when a task's function has returned. Aborts in a forked child, which has no scheduler to
 * return to. */
static inline void edo__scheduler_check_process(const struct edo__scheduler *scheduler) {
    if (EDO__UNLIKELY(scheduler->forked)) edo__scheduler_abort_in_child();
}

/* ---- timer.c ---- */

extern const edo_time_provider edo__real_time;

void edo__worker_fire_timers(struct edo__worker *worker, edo_instant now);

/* ---- idle.c ---- */

/* Switches counters.busy from idle to busy, or back. */
void edo__worker_toggle_busy(struct edo__worker *worker, edo_instant now);

/* Called with both queues empty. Returns when there may be work. */
void edo__worker_idle(struct edo__worker *worker);

/* From any thread: puts an item into one of worker's mailboxes, and wakes the worker. */
void edo__worker_post(struct edo__worker *worker, struct edo__mailbox *mailbox,
                      struct edo__mailbox_node *item);

/* After a push to worker's stealable queue: wakes a sleeping peer, if there is one, to steal. */
void edo__worker_wake_peer(struct edo__worker *worker);

void edo__scheduler_stop(struct edo__scheduler *scheduler);

/* ---- balance.c ---- */

/* Called before a task's first step, if there are peers. True if the task was sent to a less loaded
 * one instead. */
bool edo__worker_try_forward(struct edo__worker *worker, edo_task *task);

/* Sends a new task from a thread that is not one of the scheduler's workers. */
void edo__scheduler_inject(struct edo__scheduler *scheduler, edo_task *task);

/* Fills worker's empty stealable queue from a peer's. False if there was nothing to take. */
bool edo__worker_steal(struct edo__worker *worker);

/* Takes the tasks that were sent to a peer which is stuck in one long step. Returns how long the
 * worker may sleep before it must look again: 0 if it took some, or EDO_FOREVER. */
edo_duration edo__worker_steal_stalled(struct edo__worker *worker);

#endif
