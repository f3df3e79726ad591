/* The simulator's side of edo/insight.h. Nothing here draws, reads the clock or adds an event. */
#ifndef EDO_RUNTIME_SIM_CORE_INSIGHT_H
#define EDO_RUNTIME_SIM_CORE_INSIGHT_H

#include "runtime/sim/core/worker.h"
#include "runtime/task/insight.h"

#include <edo/sim/node.h>

extern const struct edo__inspector edo__sim_inspector;

void edo__sim_insight_begin(void);

/* Dumps the node's tasks if that is the run's dump_signal, and says whether it is. */
bool edo__sim_dump_on_signal(const edo_node *node, int number);

/* Time has passed in a run with a stall_warning. */
void edo__sim_warn_of_stalls(void);

/* Around the steps for which a task keeps its worker. */
void edo__sim_count_take(struct edo__sim_task *sim_task);
static inline void edo__sim_count_leave(struct edo__sim_worker *worker) {
    worker->busy += edo__world.now - worker->taken_at;
    worker->left_at = edo__world.now;
}

#endif
