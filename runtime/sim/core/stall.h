/* Keeps a task stopped in the middle of its step while time passes. It holds its worker, and counts
 * as preempted. fault/stall.c decides when. */
#ifndef EDO_RUNTIME_SIM_CORE_STALL_H
#define EDO_RUNTIME_SIM_CORE_STALL_H

#include "runtime/sim/core/scheduler.h"

void edo__stalls_begin(void);

/* Suspends the running task until `until`, or EDO_FOREVER. `fault` may be NULL.
 *
 * A test's own variables are shared by its nodes, which take each other's changes there to be
 * whole. So with `gives_way` the stall ends as soon as another node has something to run. */
void edo__stall(edo_instant until, bool gives_way, const edo_fault *fault);

/* Between steps, before a task is chosen. Gives a node that has to go on first, or NULL. */
edo_node *edo__stalls_give_way(void);

/* When the first of the node's stalls ends, or EDO_FOREVER. */
edo_instant edo__stalls_first_end(const edo_node *node);

/* Ends those that the test has injected, or with false the others. */
void edo__stalls_end(bool by_hand);

void edo__stall_forget(struct edo__sim_task *sim_task); /* for a task that vanishes */

#endif
