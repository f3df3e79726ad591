/* Finds out why a seed fails the canary. */
#ifndef EDO_RUNTIME_SIM_RUNNER_DIVERGENCE_H
#define EDO_RUNTIME_SIM_RUNNER_DIVERGENCE_H

#include "runtime/sim/runner/settings.h"

/* Runs the plan again, about ten times, and replaces *failure with one that tells more. */
void edo__explain_divergence(const struct edo__settings *settings, struct edo__plan plan,
                             struct edo__failure *failure);

#endif
