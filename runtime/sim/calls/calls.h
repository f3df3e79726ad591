/* What a run needs of the wrappers of edo's calls. */
#ifndef EDO_RUNTIME_SIM_CALLS_CALLS_H
#define EDO_RUNTIME_SIM_CALLS_CALLS_H

#include "runtime/sim/core/subsystem.h"

extern struct edo__subsystem edo__calls_subsystem;

/* For edo__simulator_ops.run_unpreempted. */
int edo__wrap_own_code(edo_fn fn, void *arg);

#endif
