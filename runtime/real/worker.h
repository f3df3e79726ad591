/* The scheduler of one run: its worker threads, and what they know of each other.
 *
 *   ready.h       a worker's run queues, and the order in which it serves them
 *   worker.c      its loop, and the task provider
 *   hold.h        what lets a migratable task, its timer and its requests be on different workers
 *   placement.c   on which worker a task starts
 *   steal.c       what a worker takes from a peer that is busy or blocked
 *   idle.c        sleeping, waking, and who watches the busy workers meanwhile
 *   pace.c        how long a turn is, and the chores between turns
 *
 * A step is one task's run from one switch to the next, and a turn is a batch of up to 64 steps.
 * Between two turns the worker submits I/O, and takes completions, timers and its mailboxes. */
#ifndef EDO_RUNTIME_REAL_WORKER_H
#define EDO_RUNTIME_REAL_WORKER_H

#include "runtime/real/backoff.h"
#include "runtime/real/closer.h"
#include "runtime/real/driver.h"
#include "runtime/real/driver_select.h"
#include "runtime/real/queue.h"
#include "runtime/real/trim.h"
#include "runtime/real/wheel.h"
#include "runtime/real/worker_set.h"
#include "runtime/task/overflow.h"
#include "runtime/task/runtime.h"

#include <semaphore.h>

/* The scheduler's part of a task. */
struct edo__sched_state {
    struct edo__mailbox_node mailbox_node; /* its link in `ready` or in a mailbox */
    struct edo__worker *worker;            /* where it runs or last ran */
    union {
        uint64_t ticket;  /* while it is in `ready` */
        uint64_t ordinal; /* until it starts: how many its spawner had spawned in the same step */
    };
    _Atomic uint32_t hold; /* of a migratable task: see hold.h */
    bool can_move;         /* in this folder, no task of a run with one worker is migratable */
    bool placed;           /* its first worker has been chosen, so it is not forwarded again */
    bool from_backlog;     /* it started while many others were waiting to */
    bool first_child : 1;  /* of its spawner */
    bool has_children : 1;
};

struct edo__scheduler {
    edo_runtime *runtime;
    unsigned worker_count;
    struct edo__worker *workers;
    struct edo__pool *job_pool, *file_pool, *lookup_pool;
    struct edo__closer closer;
    struct edo__driver_choice choice;
    const struct edo__driver_ops *driver_ops; /* with which each worker starts */
    sem_t attached;                           /* posted by each worker's thread as it starts */
    bool driver_refused;                      /* a worker could not open the chosen driver */
    bool may_spin;                  /* no worker need share a CPU with those it waits for */
    struct edo__list registry_link; /* in fork.c's list of the process's schedulers */
    bool forked;                    /* this is the copy in a child process */
    struct edo__watchdog *watchdog; /* if the run warns of stalls */
    edo_signals *dump_signals;      /* if it dumps on a signal */
    pthread_t dump_thread;
    sem_t watchdog_wakeup; /* here, since a worker may post it after the watchdog is freed */
    atomic_bool stopping, watchdog_asleep;
    atomic_uint entrance; /* the worker that gets the tasks which other threads spawn */

    /* See idle.c. */
    struct edo__worker_set sleeping, offering;
    alignas(EDO__CACHE_LINE) atomic_uint watchers;
    atomic_uint offers_made;
    _Atomic edo_instant next_patrol; /* by a busy worker */

    /* Threads that are in the middle of waking a worker, and are not workers of this run. The run
     * may end as soon as their item is in the mailbox, so it is not freed until this is 0. */
    alignas(EDO__CACHE_LINE) atomic_uint outside_wakers;
};

/* What a worker knows of its pinned tasks that run one function, or a few with the same hash. */
struct edo__kind {
    _Atomic uint32_t live;
    uint32_t allowance; /* so many may live here before any is forwarded, since they are brief */
    /* Of this generation, which lasts until as many have finished as have lived at once. */
    uint32_t peak, finished, first_turn;
    edo_instant began; /* roughly */
};

enum { EDO__KIND_BITS = 6 };

struct edo__worker {
    /* Only the worker uses these. ready.h explains the first group. */
    struct edo__mailbox_node *ready, **ready_end, *last_urgent;
    uint64_t skipped;
    size_t nested, batch_left, urgent_left;
    struct edo__streak { /* of tasks that have overtaken: see edo__may_overtake() */
        unsigned length;
        uint64_t turn, progress;
    } streak;
    edo_task *marker, *urgent_marker;
    bool marker_queued, urgent_marker_queued, movable_yielded;

    size_t steps_left;                       /* in this turn; other threads peek at it */
    struct edo__mailbox_node *first_yielder; /* the turn also ends before this task */
    struct edo__pace {
        unsigned steps_per_turn, turns_left; /* until the next check */
        unsigned steps_per_check;
        bool has_urgent;
        edo_duration busy; /* the worker's busy time at the last check */
    } pace;
    bool has_peers;
    bool offering;                /* it is in that set, for all that it knows */
    struct edo__fiber loop_fiber; /* edo__worker_run(), on the thread's own stack */
    /* The task that has switched away, for whoever runs next to finish or to release. */
    edo_task *finished, *released;
    unsigned retries; /* turns in a row in which a task was held, and its event had to wait */
    struct edo__placing {
        uint64_t step, spawned;    /* the last step that spawned, and how many */
        uint64_t burst_size, kept; /* of the burst that is starting */
        uint64_t last_yield;       /* the turn in which a pinned task last yielded */
        unsigned peer;             /* that was last considered */
    } placing;
    struct edo__idling {
        bool contacted_peer, woke_peer, had_arrivals; /* since the worker was last idle */
        struct edo__backoff backoff;
        unsigned offers_seen, victim;
        edo_instant watch_until, next_look;
        edo_duration period; /* between looks */
        size_t stolen;       /* by the last theft, until that has been judged */
        edo_instant stolen_at;
        bool eager;               /* the last theft paid off */
        bool looks_again;         /* the next look is an early one */
        unsigned lonely_wakes;    /* in a row: see edo__worker_gather() */
        edo_duration lonely_busy; /* the busy time at the first of them */
        bool slept;               /* since it last ran a task */
    } idling;
    /* Only the worker writes these, and others read them seldom. */
    struct edo__counters {
        _Atomic uint64_t ready, turns, operations, steals, parks;
        _Atomic uint64_t tasks; /* that started or came here, less those that finished here */
        /* Bit 0 is set while the worker is busy. The other bits hold the total busy time when it is
         * idle, and the clock minus that total when it is busy. */
        _Atomic int64_t busy;
        atomic_bool working; /* it has found a task since it last ran out */
    } counters;
    struct edo__load { /* moving averages, as they were `at`: see placement.c */
        _Atomic edo_instant at;
        _Atomic double busy, tasks;
        edo_duration cpu_time, busy_time;
    } load;
    struct edo__kind kinds[1 << EDO__KIND_BITS];
    struct edo__trim trim;
    struct edo__stack loop_stack;
    struct edo__overflow_watch overflow_watch;
    struct edo__driver driver;
    struct edo__wheel timers; /* of pinned tasks */

    /* Constant during the run. */
    alignas(EDO__CACHE_LINE) struct edo__scheduler *scheduler;
    unsigned index;
    int wake_fd; /* an eventfd: a write ends the worker's sleep */
    pthread_t thread;
    int start_error;

    /* What the worker offers to its peers. */
    alignas(EDO__CACHE_LINE) struct edo__queue unstarted;
    struct edo__queue movable, urgent;
    _Atomic uint64_t burst_end; /* the place in `unstarted` after the oldest burst */
    _Atomic uint32_t movable_yields;
    atomic_bool keeps_near; /* the newest task in `unstarted` may be a partner of its spawner */
    alignas(EDO__CACHE_LINE) _Atomic uint64_t movable_operations;
    _Atomic edo_instant movable_due; /* no timer in movable_timers is due before this */
    struct edo__lock movable_lock;   /* of the two */
    struct edo__wheel movable_timers;

    /* Other threads write these. */
    alignas(EDO__CACHE_LINE) struct edo__mailbox wakes; /* tasks that must run here */
    struct edo__mailbox arrivals;                       /* tasks that a peer may take instead */
    struct edo__mailbox completions;                    /* requests that have their result */
    _Atomic size_t arrival_count;
    atomic_bool asleep;
    _Atomic uint64_t departures;        /* migratable tasks that have gone on elsewhere */
    _Atomic edo_duration busy_reported; /* the highest busy time that a reader has been given */
    alignas(EDO__CACHE_LINE) struct edo__sighting { /* what peers last saw: see steal.c */
        _Atomic edo_instant at, step_since, unstarted_since, movable_since;
        _Atomic edo_duration busy;
        _Atomic uint64_t step, unstarted_tail, movable_tail;
        _Atomic uint32_t yields;
    } sighting;
};

/* The worker that this thread is, or NULL. No function may read it both before and after a switch:
 * the compiler may keep its address, and a migratable task may resume on another thread. */
extern EDO__THREAD_LOCAL struct edo__worker *edo__this_worker;

static inline struct edo__sched_state *edo__sched_state_of(edo_task *task) {
    static_assert(sizeof(struct edo__sched_state) <= sizeof task->backend, "it lives in the task");
    return (struct edo__sched_state *)(void *)task->backend;
}

static inline bool edo__can_move(edo_task *task) {
    return edo__sched_state_of(task)->can_move;
}

static inline edo_task *edo__task_of(struct edo__mailbox_node *item) {
    return EDO__CONTAINER(item, edo_task, backend);
}

/* For a value that only its writer relies on. To others it is a hint: a stale one makes a choice
 * worse, and never wrong. */
#define EDO__HINT(object) atomic_load_explicit(object, memory_order_relaxed)
#define EDO__SET_HINT(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* Adds to such a counter of 64 bits. gcc would spend three instructions on what x86-64 does in
 * one. */
#ifdef __x86_64__
#define EDO__COUNTER_ADD(counter, amount) \
    __asm__("addq %1, %0" : "+m"(*(counter)) : "er"((uint64_t)(amount)) : "cc")
#else
#define EDO__COUNTER_ADD(counter, amount) EDO__SET_HINT(counter, EDO__HINT(counter) + (amount))
#endif

/* The started tasks that last ran on the worker. */
static inline uint64_t edo__worker_tasks(struct edo__worker *worker) {
    int64_t count = (int64_t)(EDO__HINT(&worker->counters.tasks) - EDO__HINT(&worker->departures));
    return (uint64_t)EDO__MAX(count, 0);
}

static inline uint64_t edo__worker_operations(struct edo__worker *worker) {
    return EDO__HINT(&worker->counters.operations) + EDO__HINT(&worker->movable_operations);
}

static inline edo_duration edo__worker_busy_time(struct edo__worker *worker, edo_instant now) {
    int64_t counter = EDO__HINT(&worker->counters.busy);
    return counter & 1 ? now - counter / 2 : counter / 2;
}

/* A number that stays the same for as long as one step lasts. */
static inline uint64_t edo__step_number(struct edo__worker *worker, size_t steps_left) {
    return EDO__HINT(&worker->counters.turns) << 8 | steps_left;
}

static inline bool edo__worker_has_mail(struct edo__worker *worker) {
    return !edo__mailbox_empty(&worker->wakes) || !edo__mailbox_empty(&worker->arrivals) ||
           !edo__mailbox_empty(&worker->completions);
}

/* Whether a migratable task has a timer or a request on the worker. */
static inline bool edo__worker_has_movable_waits(struct edo__worker *worker) {
    return EDO__HINT(&worker->movable_operations) > 0 ||
           EDO__HINT(&worker->movable_due) != EDO_FOREVER;
}

/* ---- worker.c ---- */

extern const edo_task_provider edo__real_task;

/* Runs tasks until the scheduler stops. */
void edo__worker_run(struct edo__worker *worker);

/* Whether a poll would find I/O, an item in a mailbox or a timer that is due. */
bool edo__worker_has_events(struct edo__worker *worker);

/* These serve a mailbox of `from`, which may be the caller's own worker. */
void edo__worker_take_arrivals(struct edo__worker *worker, struct edo__worker *from);
void edo__worker_take_completions(struct edo__worker *from);

/* ---- pace.c ---- */

enum { EDO__STEPS_PER_TURN = 64 };

/* Called between turns when pace.turns_left is 0. */
void edo__worker_check_pace(struct edo__worker *worker);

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

/* No timer of the worker's is due before this. */
static inline edo_instant edo__worker_next_timer(struct edo__worker *worker) {
    edo_instant pinned = edo__wheel_next(&worker->timers);
    edo_instant movable = EDO__HINT(&worker->movable_due);
    return EDO__MIN(pinned, movable);
}

void edo__worker_fire_timers(struct edo__worker *worker, edo_instant now);

/* Any worker's loop may call this one. */
void edo__worker_fire_movable_timers(struct edo__worker *owner, edo_instant now);

/* ---- idle.c ---- */

/* Switches counters.busy from idle to busy, or back. */
void edo__worker_toggle_busy(struct edo__worker *worker, edo_instant now);

/* Called with no task to run. Returns when there may be work. If the worker then has some, it calls
 * the second. */
void edo__worker_idle(struct edo__worker *worker);
void edo__worker_end_idling(struct edo__worker *worker);

/* From any thread: puts an item into one of worker's mailboxes, and wakes the worker. */
void edo__worker_post(struct edo__worker *worker, struct edo__mailbox *mailbox,
                      struct edo__mailbox_node *item);

/* From any thread: posts a task that has not started, or a migratable one, to worker's arrivals. */
void edo__worker_send(struct edo__worker *worker, edo_task *task);

void edo__worker_begin_offering(struct edo__worker *worker);

/* The caller's worker now has something that a peer could take over. */
static inline void edo__worker_offer(struct edo__worker *worker) {
    if (EDO__UNLIKELY(!worker->offering)) edo__worker_begin_offering(worker);
}

/* Stops offering, if the caller's worker has nothing of the kind left. */
void edo__worker_review_offer(struct edo__worker *worker);

void edo__scheduler_stop(struct edo__scheduler *scheduler);

/* ---- placement.c. Only a worker that has peers calls these. ---- */

/* The running task has spawned this one. */
void edo__worker_note_spawn(struct edo__worker *worker, edo_task *spawner, edo_task *task);

/* Called before a pinned task's first step. False if it was forwarded to a peer instead. If not,
 * the second is called when it has finished. */
bool edo__worker_admit(struct edo__worker *worker, edo_task *task);
void edo__worker_note_finish(struct edo__worker *worker, const edo_task *task);

/* Brings worker->load up to date. Call it before counters.busy changes. */
void edo__worker_update_load(struct edo__worker *worker, edo_instant now);

/* ---- steal.c ---- */

/* How long a task waits in a peer's queue before it is stolen. */
#define EDO__PATIENCE EDO_US(50)

enum edo__sight {
    EDO__SAW_NOTHING,
    EDO__SAW_TASKS, /* which have not waited long enough */
    EDO__TOOK_TASKS,
};

/* Called by a worker that has slept, and now has a task. It may give that away. */
void edo__worker_gather(struct edo__worker *worker);

/* Looks at up to `most` of the peers that are offering, and stops when it has taken tasks. */
enum edo__sight edo__worker_patrol(struct edo__worker *worker, edo_instant now, unsigned most);

#endif
