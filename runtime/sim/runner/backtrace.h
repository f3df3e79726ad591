/* Turning a failure's frames into function names and lines. */
#ifndef EDO_RUNTIME_SIM_RUNNER_BACKTRACE_H
#define EDO_RUNTIME_SIM_RUNNER_BACKTRACE_H

#include "runtime/sim/core/plan.h"

/* Replaces failure->frames with text in failure->backtrace, and completes a race's cause and
 * details. It maps memory, which would change the addresses in later forks, so call it after the
 * last one. */
void edo__format_backtrace(struct edo__failure *failure);

/* The lines that tell of a divergence, in the runner's memory. They lead into the backtrace, which
 * has been formatted. */
const char *edo__format_divergence(const struct edo__failure *failure);

/* " in push (list.c:31)" for a return address, or "" for NULL, in the runner's memory. It maps
 * memory too. `name` is what the run itself has called the place, or NULL or empty. */
const char *edo__at_place(const void *where, const char *name);

#endif
