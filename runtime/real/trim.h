/* Gives memory back to the system after a spike: stacks, and the heap's surplus.
 *
 * The workers do it themselves, in short slices. A thread of its own could not reach their caches
 * and their parts of the heap, and would cost a lone worker its unlocked instructions. */
#ifndef EDO_RUNTIME_REAL_TRIM_H
#define EDO_RUNTIME_REAL_TRIM_H

#include "runtime/util/base.h"

struct edo__worker;

/* A worker's own. Starts zeroed. */
struct edo__trim {
    edo_instant next_call; /* of edo__trim_between_turns() */
    bool drains_pool, drains_cache;
    long faults; /* the thread's page faults, when it last made the stacks suspect */
    edo_instant faults_due, cache_due, rest_end;
};

/* Returns how long the worker may sleep: EDO_FOREVER if there is nothing to give back, and possibly
 * 0. */
edo_duration edo__trim_before_sleep(struct edo__worker *worker, edo_instant now);

/* `turn` is how long the worker ran since its last chores. Returns the time afterwards. */
edo_instant edo__trim_between_turns(struct edo__worker *worker, edo_instant now, edo_duration turn);

/* Called by a worker that has left its loop. */
void edo__trim_stop(struct edo__worker *worker);

/* From any thread: makes sure that some worker learns of edo__surplus_due(). */
void edo__trim_alert(void);

#endif
