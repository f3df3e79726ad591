/* Running one seed in the program's own process, where a debugger sees it. */
#ifndef EDO_RUNTIME_SIM_RUNNER_IN_PLACE_H
#define EDO_RUNTIME_SIM_RUNNER_IN_PLACE_H

#include "runtime/sim/runner/tally.h"

/* 0, or an error; result may be NULL. If the run fails, this explains why and ends the process with
 * status 1. */
int edo__run_in_place(struct edo__settings *settings, struct edo__tally *tally, int *result);

#endif
