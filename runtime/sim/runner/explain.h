/* A failure in words. These read debug information, which maps memory and so moves the addresses
 * that later forks get: call them when the seeds have run. */
#ifndef EDO_RUNTIME_SIM_RUNNER_EXPLAIN_H
#define EDO_RUNTIME_SIM_RUNNER_EXPLAIN_H

#include "runtime/sim/runner/settings.h"

#include <stdio.h>

/* Everything that is known, and last the command that replays it. */
void edo__explain(FILE *out, const struct edo__settings *settings, uint64_t seed,
                  const struct edo__failure *failure);

/* As much as fits, as one line. */
void edo__explain_briefly(char *text, size_t size, const struct edo__failure *failure);

#endif
