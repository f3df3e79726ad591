/* What a run needs of the wrappers of edo's calls. */
#ifndef EDO_RUNTIME_SIM_CALLS_CALLS_H
#define EDO_RUNTIME_SIM_CALLS_CALLS_H

#include "runtime/sim/core/subsystem.h"

extern struct edo__subsystem edo__calls_subsystem;

/* For struct edo__simulator_ops. */
int edo__wrap_own_code(edo_fn fn, void *arg);
void edo__dormant_select_begins(edo_case *cases, size_t count, const void *code);
void edo__dormant_select_ends(edo_case *cases, int winner);
void edo__dormant_woken(edo_task *task);

#endif
