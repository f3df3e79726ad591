/* A node's simulated workers. As in production, a task takes a worker at its first step and stays
 * there unless it is migratable, and a worker runs one task at a time. */
#ifndef EDO_RUNTIME_SIM_CORE_WORKER_H
#define EDO_RUNTIME_SIM_CORE_WORKER_H

#include "runtime/sim/core/scheduler.h"
#include "runtime/task/inbox.h"

struct edo__sim_worker {
    edo_node *node;
    /* A task that has left it in the middle of a step: it was preempted, or blocks in libc. */
    struct edo__sim_task *holder;
    size_t ready_count;      /* of its tasks that are in the ready set */
    struct edo__list queued; /* those that were taken out of the set, since it was held */
    struct edo__inboxes inboxes;
    struct edo__list urgent; /* the ready tasks that go before its others, oldest first */
    unsigned urgent_streak;  /* of those, how many in a row another of high priority has woken */
    unsigned overtakes;      /* how many have gone first since an ordinary task ran */

    /* For insight.c. */
    edo_instant taken_at, left_at;
    edo_duration busy;
    uint64_t parks;
    bool warned; /* of a stall, since it was taken */
};

struct edo__sim_workers {
    struct edo__sim_worker *all;
    unsigned count;
    unsigned held;
    size_t queued; /* tasks, on all of them */
    unsigned used; /* in an enumerable run, those from this index on have had no task */
    /* Stands for every other thread of the process, so nothing holds it. Jobs, simulated threads
     * and signal handlers run there. */
    struct edo__sim_worker pool;
    /* Stands for whichever worker will be free when the task is chosen. */
    struct edo__sim_worker any;
};

void edo__workers_make(edo_node *node);

/* For a task that has just been spawned. */
struct edo__sim_worker *edo__worker_for(edo_node *node, const edo_task *task);

/* Whether the ready task could take a step now, if `running` (may be NULL) were preempted. The
 * workers are those of its node. */
static inline bool edo__workers_have_room(const struct edo__sim_workers *workers,
                                          const struct edo__sim_task *sim_task,
                                          const struct edo__sim_task *running) {
    const struct edo__sim_worker *worker = sim_task->worker;
    bool takes_one = running && running->worker != &workers->pool;
    if (worker == &workers->any) return workers->held + takes_one < workers->count;
    if (takes_one && worker == running->worker) return false;
    return !worker->holder || worker->holder == sim_task;
}

bool edo__worker_is_free_for(const struct edo__sim_task *sim_task,
                             const struct edo__sim_task *running);

/* Whether more of the node's tasks want to run than a strategy ranks. Each preemption point then
 * looks at only a few of them, or it would cost several times as much as a step. */
bool edo__is_crowded(const edo_node *node);

/* Whether other tasks hold every worker that this one could run on, and `test` is true of each. */
bool edo__worker_is_kept_from(const struct edo__sim_task *sim_task,
                              bool (*test)(const struct edo__sim_task *holder));

/* Takes a task whose worker is held out of the ready set, until the worker is free. */
void edo__worker_queue(struct edo__sim_task *sim_task);

/* For a task that has become ready, other than the running one. */
void edo__worker_note_ready(struct edo__sim_task *sim_task);

/* Given the task that was chosen for the next step, returns the one that takes it, which is in the
 * ready set and has a worker. The choice decides which worker takes a step, and that worker takes
 * an urgent task first. So priority orders nothing between workers. */
struct edo__sim_task *edo__worker_admit(struct edo__sim_task *chosen);

/* Around each step. The first call is made when the task has left the ready set. */
void edo__worker_take(struct edo__sim_task *sim_task);
void edo__worker_leave(struct edo__sim_task *sim_task);

/* For a task that vanishes. */
void edo__worker_release(struct edo__sim_task *sim_task);

#endif
