/* The workloads. Each is the root task of a run, on either backend, and takes a struct job. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <edo/edo.h>

struct job {
    bool timed; /* a timeout around each receive */
    bool mixed; /* tasks yield from different chains of calls */
    enum { HELLO, HEAVY, ECHO } service;
    unsigned groups; /* if not 0, so many copies share the count */
    unsigned index;  /* of the copy */
    void *shared;
    unsigned idle_nodes, idle_timers, batch;
    unsigned workers;
    uint64_t count; /* operations to do */
    uint64_t done;  /* out: operations that were seen to be done */
    uint64_t bytes; /* out: memory that they hold, if the workload measures it */
};

/* Runs fn in so many tasks, each with a copy of the job and a share of its count. */
int share_out(struct job *job, unsigned tasks, edo_fn fn);

int spawn_and_join(void *arg);
int sleep_once_each(void *arg);
int sleep_in_turn(void *arg);
int yield_in_crowd(void *arg);
int compute_in_slices(void *arg);
int contend(void *arg);
int cached_reads(void *arg);
int appends(void *job);
int yield_in_pair(void *arg);
int http_server(void *arg); /* prints its port, then serves until the process is killed */
int http_in_process(void *arg);
int idle_tasks(void *arg);
int ping(void *arg);
int fan_in(void *arg);

/* Only under -DSIM. The second is called outside a run. */
int simulated_round_trips(void *arg);
int sweep(struct job *job);

#endif
