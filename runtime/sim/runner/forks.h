/* Performs runs in forked processes, several at a time, and hands their verdicts over in order. */
#ifndef EDO_RUNTIME_SIM_RUNNER_FORKS_H
#define EDO_RUNTIME_SIM_RUNNER_FORKS_H

#include "runtime/sim/plan.h"

/* The callbacks must neither allocate nor map, or a run's addresses would depend on earlier ones.
 */
struct edo__batch {
    unsigned jobs;
    bool twice; /* a run that passes is repeated at other addresses, and compared */
    /* Fills in the plan of run number `index`, or gives false if there are no more. */
    bool (*plan)(struct edo__batch *batch, uint64_t index, struct edo__plan *plan);
    /* Gives false to stop the batch. */
    bool (*judge)(struct edo__batch *batch, const struct edo__plan *plan,
                  const struct edo__verdict *verdict);
};

/* 0, or an error if a run could not be started. No process outlives the call. */
int edo__forks_run(struct edo__batch *batch);

#endif
