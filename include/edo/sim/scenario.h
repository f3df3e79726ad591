/* Properties of a whole cluster, and a test made of processes, workloads and fault injectors. */
#ifndef EDO_SIM_SCENARIO_H
#define EDO_SIM_SCENARIO_H

#include <edo/sim/node.h>

/* Called between steps, but not while any task is preempted or stalled. It can see every node, with
 * EDO_ON_NODE, and must not wait. */
typedef bool (*edo_condition)(void *arg);

/* Fails the run, under this name, after the first step or fault that leaves the condition false. It
 * is checked until the test returns or the caller's node goes down. */
EDO_API int edo_sim_invariant(const char *name, edo_condition holds, void *arg);

/* Stops the automatic faults, and waits for the first step or fault that leaves the condition true.
 * Fails the run, under this name, if that takes longer than `within`. */
EDO_API int edo_sim_liveness(const char *name, edo_condition holds, void *arg, edo_duration within);

/* Drives the system under test, from a node of its own that is never killed or paused. A stage may
 * be NULL, and fails the run by returning anything but 0. */
typedef struct {
    const char *name;
    edo_fn set_up; /* before the faults begin; one workload after another */
    edo_fn run;    /* under faults; all workloads at once */
    edo_fn check;  /* after the faults have stopped and all is healed; one after another */
    void *arg;
    uint64_t reserved[4];
} edo_workload;

/* Injects faults while the workloads run, and is then aborted. */
typedef struct {
    edo_fn run;
    void *arg;
    uint64_t reserved[4];
} edo_injector;

/* Each array ends with an entry that is all zeros, and may be NULL. */
typedef struct {
    const edo_node_options *processes;
    const edo_workload *workloads;
    const edo_injector *injectors;
    uint64_t reserved[8];
} edo_scenario;

/* A test for edo_sim_run, whose argument is an edo_scenario. A test may also call it. */
EDO_API int edo_sim_scenario(void *scenario);

#endif
