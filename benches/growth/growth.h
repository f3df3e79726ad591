/* The cases of the growth benchmark: simulated tests that take a size. */
#ifndef BENCHES_GROWTH_H
#define BENCHES_GROWTH_H

#include <edo/sim.h>

struct growth_case {
    const char *name;
    edo_fn test;             /* its argument points to the size, a size_t */
    size_t size;             /* the smaller of the two; choose one that takes 10 ms or more */
    edo_sim_options options; /* default: seed 1 alone */
    /* If not NULL, called before the sweep, outside any run. */
    void (*prepare)(size_t size, edo_sim_options *options);
    /* For a case that holds no more at ten times the size: its memory must stay level. */
    bool level_memory;
};

/* Each table ends with a case that has no name. */
extern const struct growth_case node_cases[], task_cases[], libc_cases[], check_cases[],
    network_cases[], disk_cases[], program_cases[];

/* A task or a node's main that sleeps until it is aborted. */
int idle(void *arg);
/* Starts nodes named n0, n1 and so on, which edo_sim_node_at finds from index 1. */
int start_nodes(size_t count, edo_fn main, void *arg);
/* Spawns so many tasks. The second call also waits for them, and fails if one does. */
int spawn_many(size_t count, edo_fn fn, void *arg);
int run_many(size_t count, edo_fn fn, void *arg);

#endif
