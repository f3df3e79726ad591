/* A pool of threads for calls that block. It starts threads on demand and retires idle ones. */
#ifndef EDO_RUNTIME_REAL_POOL_H
#define EDO_RUNTIME_REAL_POOL_H

#include "runtime/util/list.h"

struct edo__pool;

struct edo__job {
    struct edo__list link;
    void (*run)(struct edo__job *job);
};

/* name, a string literal, is given to the threads. NULL without memory. */
struct edo__pool *edo__pool_new(const char *name, unsigned max_threads, edo_duration keep_alive);

/* Before the first job. For a pool whose threads need not share a CPU with their submitters. */
void edo__pool_allow_spinning(struct edo__pool *pool);

/* From now on it may have this many threads more than max_threads. */
void edo__pool_allow_extra(struct edo__pool *pool, unsigned threads);

/* Has the idle threads look at edo__purge_pending(), as the others will when they become idle. */
void edo__pool_nudge(struct edo__pool *pool);

/* Jobs start in the order of submission. -EAGAIN if there is no thread and none can be started. */
int edo__pool_submit(struct edo__pool *pool, struct edo__job *job);

/* Takes back a submitted job. False if a thread has it already. */
bool edo__pool_withdraw(struct edo__pool *pool, struct edo__job *job);

/* Both accept NULL, and expect no job to be queued. Closing waits for every thread to exit.
 * Abandoning leaves behind those that are in a job, and the last of them frees the pool. */
void edo__pool_close(struct edo__pool *pool);
void edo__pool_abandon(struct edo__pool *pool);

#endif
