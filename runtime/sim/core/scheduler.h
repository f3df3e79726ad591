/* Runs tasks one step at a time, in an order that the seed decides.
 *
 * The scheduler's loop runs on the thread's own stack, and every step switches back to it. Events
 * fire and invariants are checked there, "between steps". */
#ifndef EDO_RUNTIME_SIM_CORE_SCHEDULER_H
#define EDO_RUNTIME_SIM_CORE_SCHEDULER_H

#include "runtime/sim/core/clock.h"
#include "runtime/sim/core/deadlock.h"
#include "runtime/sim/core/moves.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/task/domain.h"

/* What a task that simulates a thread has besides. Both calls are made between steps. */
struct edo__sim_thread {
    /* Calls fn, which takes the thread's step, with its thread-local variables in place. */
    void (*step)(struct edo__sim_thread *thread, void (*fn)(void *arg), void *arg);
    void (*ended)(struct edo__sim_thread *thread); /* its routine and destructors have returned */
};

/* For posix/handlers.c. In a set, signal n is bit n - 1. */
struct edo__task_signals {
    uint64_t blocked; /* inherited from a spawner on the same node */
    uint64_t blocked_outside_call, blocked_outside_handlers;
    uint64_t wanted;    /* by the sigwait that it is in */
    uint64_t held_back; /* by the handlers that other tasks run for it */
    enum { EDO__BY_NONE, EDO__BY_ITS_OWN, EDO__BY_ANY } interruptible; /* the call that it is in */
    uint16_t nested_calls, handler_depth, stand_ins;
    bool pauses;           /* in pause or sigsuspend */
    bool wakes;            /* from its present wait, for a signal */
    bool is_alerted;       /* a signal may be pending for it */
    bool expects_stand_in; /* one was spawned, and has not yet looked */
    bool unchecked;        /* the race check ignores it */
};

/* The simulator's part of a task. */
struct edo__sim_task {
    struct edo__domain_member domain_member;
    edo_node *node;
    struct edo__sim_worker *worker;
    struct edo__sim_worker *home; /* its own, while edo_block_in_place has it on the pool */
    const struct edo__sim_worker *locals_from; /* the worker at its last step */
    uint32_t placements;                       /* how often it could have moved */
    const struct edo__sim_worker *woken_from;  /* since its last step, or NULL */
    struct edo__move last_move;
    struct edo__list urgent_link; /* in a worker's `urgent` */
    /* Why its step has ended, if it was not preempted. */
    enum { EDO__WAITS, EDO__YIELDS, EDO__DEFERS } leaves_as;
    /* The call of libc's that it is in, during which it keeps its worker; or NULL. */
    struct edo__blocking_call *blocks_worker;

    edo_instant slice_began;   /* of edo_yield_if_due() */
    unsigned slice_calls_left; /* 0 if none has begun since it last left its worker */

    struct edo__spin spin;
    edo_instant queued_at; /* when its worker was last found held */
    bool is_queued;        /* for that worker, through `held` */
    unsigned last_worker;  /* the index of the one on which it last ran */

    bool has_stack, preempted;
    struct edo__stall *stall;               /* while it is stalled */
    struct edo__saved_registers *registers; /* while it is stopped between instructions */
    const void *entry, *last_caller;        /* its function, and its last call's return address */
    uint32_t points;                        /* preemption points since it last waited or yielded */
    edo_instant step_began;                 /* when it went on from there */
    const struct edo__program_call *call;   /* that it is in, or NULL */
    struct edo__program_call sync_call;     /* room for that, since a libc hook has none */

    struct edo__list node_link; /* in its node's ready tasks */
    size_t ready_index;         /* in the ready set, from 1; or 0 */
    struct edo__list fifo_link; /* in the ready tasks, oldest first: see ready.c */
    uint64_t steps;             /* how often it has been chosen, or has passed a point */
    uint8_t choices_to_sit_out; /* after a stop between instructions */
    uint8_t demotion;           /* for PCT: see strategy.c */
    uint32_t demoted_in;        /* the epoch for which `demotion` holds */
    uint32_t held_in;           /* the epoch that holds it back at its last point */
    struct edo__list held;      /* linked while it is ready and its node or worker cannot run it */

    struct edo__race_task *race; /* with edo-sim-race */

    struct edo__entry by_id;
    struct edo__deadlock_marks deadlock;

    edo_timer *timer; /* while armed */
    struct edo__event alarm;
    bool timer_due;              /* the alarm has fired, and the timer will at the next step */
    struct edo__list operations; /* that are pending */

    /* For the race check: see runtime/sim/calls/. */
    struct edo__effects *effects; /* of the call that it is in */
    const void *abort_name;       /* what its aborter has released, or NULL */

    /* For the libc hooks. */
    bool libc_allowed;              /* inside EDO_ALLOW_LIBC() */
    bool idles_in_libc;             /* in a blocking libc call: see posix/blocked_nodes.h */
    bool woke_spuriously;           /* from its last wait for a condition variable */
    bool on_host;                   /* inside EDO_ON_HOST() */
    struct edo__sim_thread *thread; /* NULL for an ordinary task */
    struct edo__task_signals signals;
};

extern const edo_task_provider edo__sim_task_provider;

static inline struct edo__sim_task *edo__sim_task_of(const edo_task *task) {
    return task->backend[0];
}

/* NULL once the task has ended. */
struct edo__sim_task *edo__sim_task_find(uint64_t id);

void edo__scheduler_begin(void);

/* Returns when the run has ended. */
void edo__scheduler_run(void);

/* As edo_spawn, on a node that is up. */
int edo__spawn_on(edo_node *node, edo_task **out, edo_fn fn, void *arg,
                  const edo_spawn_options *options);

/* The same, on one of its workers or its pool. */
int edo__spawn_on_worker(struct edo__sim_worker *worker, edo_task **out, edo_fn fn, void *arg,
                         const edo_spawn_options *options);

/* The part of a wake that does not make the task ready. */
void edo__scheduler_note_wake(const edo_task *task);

/* Makes the sim task ready, unless it already is. */
void edo__sim_task_ready(struct edo__sim_task *sim_task);

/* Unlinks it from the ready set, its node and the event queue, and frees it. */
void edo__sim_task_forget(struct edo__domain_member *domain_member);

/* Switches from the running task to the scheduler's loop, until the task is chosen again. */
void edo__scheduler_suspend(void);

/* Entries of struct edo__simulator_ops. */
void edo__scheduler_blocking_changed(const edo_task *task);
unsigned edo__scheduler_count_workers(void);
int edo__scheduler_callers_worker(void);
struct edo__inboxes *edo__scheduler_callers_inboxes(void);
bool edo__scheduler_slice_is_over(void);

/* Ends the running task's step if anything else could happen now. In production every socket call
 * lets other tasks run, even one that has nothing to wait for. */
void edo__scheduler_maybe_yield(void);

/* Ends the running task's step, and has the scheduler make the call before anything else. The
 * task stays ready. Between steps, calls it at once. */
void edo__scheduler_defer(void (*deferred_call)(void *arg), void *arg);

/* From a task, never returns: the scheduler reports the run's failure from its own stack. */
void edo__scheduler_escape(void);

/* ---- ready.c: the tasks that can run ---- */

/* Choosing by rank among more ready tasks would make a step's cost grow with their number. */
enum { EDO__MAX_RANKED = 64 };

void edo__ready_begin(void);
void edo__ready_add(struct edo__sim_task *sim_task);
void edo__ready_remove(struct edo__sim_task *sim_task);
size_t edo__ready_count(void);
static inline bool edo__ready_any(void) {
    return edo__ready_count() > 0;
}
struct edo__sim_task *edo__ready_choose(void); /* one draw; leaves it in the set */
/* The same among the node's tasks whose workers are free. At a preemption point, `running` is one
 * of the choices, and if it is the only one there is no draw. */
struct edo__sim_task *edo__ready_choose_on(edo_node *node, struct edo__sim_task *running,
                                           const void *where, bool slice_ended);
/* The same after so many accesses since the last point. It is `running` only if no other can run.
 */
struct edo__sim_task *edo__ready_choose_instead(struct edo__sim_task *running, const void *where,
                                                uint64_t accesses);
bool edo__ready_has_rival(struct edo__sim_task *running); /* that could run instead */
/* The preempted task that has been ready longest, without a draw; or NULL. */
struct edo__sim_task *edo__ready_first_preempted(const edo_node *node);
/* After how many accesses from this point a story has the running task preempted, or 0. */
uint64_t edo__ready_forced_accesses(void);

/* ---- strategy.c: schedulers that do not choose uniformly ---- */

void edo__strategy_begin(void);
/* Chooses among two or more tasks. `drawn` is the uniform choice's index, from the high half of
 * bits. At a preemption point, `where` is not NULL and the first task is the running one. */
struct edo__sim_task *edo__strategy_choose(struct edo__sim_task *const *sim_tasks, size_t count,
                                           size_t drawn, uint64_t bits, const void *where);
/* Call when a task is forced to yield: it may be spinning on one that the strategy holds back. */
void edo__strategy_end_epoch(void);

#endif
