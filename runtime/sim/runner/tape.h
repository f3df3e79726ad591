/* Tapes: a run's draws as a text file. docs/formats.md has the format.
 *
 * On failure both calls log the reason and return a negative errno. */
#ifndef EDO_RUNTIME_SIM_RUNNER_TAPE_H
#define EDO_RUNTIME_SIM_RUNNER_TAPE_H

#include "runtime/sim/core/plan.h"

/* Writes the draws that the plan's run has recorded. */
int edo__tape_save(const char *path, const struct edo__plan *plan);

/* Fills the plan's `expected` with the draws, and sets its seed and what run_config.h lists. */
int edo__tape_load(const char *path, struct edo__plan *plan, struct edo__recipe *recipe);

#endif
