/* The workloads. Each is the root task of a run, on either backend, and takes a struct job. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <edo/edo.h>

struct job {
    bool timed; /* a timeout around each receive */
    bool apart; /* the tasks that talk are made to start on different workers */
    unsigned idle_nodes;
    unsigned workers;
    uint64_t count; /* operations to do */
    uint64_t done;  /* out: operations that were seen to be done */
    uint64_t bytes; /* out: memory that they hold, if the workload measures it */
};

int spawn_and_join(void *arg);
int yield_in_pair(void *arg);
int http_server(void *arg); /* prints its port, then serves until the process is killed */
int http_in_process(void *arg);
int idle_tasks(void *arg);
int ping(void *arg);
int fan_in(void *arg);
int simulated_round_trips(void *arg); /* only under -DSIM */

#endif
