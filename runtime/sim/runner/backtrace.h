/* Turning a failure's frames into function names and lines. */
#ifndef EDO_RUNTIME_SIM_RUNNER_BACKTRACE_H
#define EDO_RUNTIME_SIM_RUNNER_BACKTRACE_H

#include "runtime/sim/core/plan.h"

/* Replaces failure->frames with text in failure->backtrace, and completes a race's cause and
 * details. It maps memory, which would change the addresses in later forks, so call it after the
 * last one. */
void edo__format_backtrace(struct edo__failure *failure);

/* " in push (list.c:31)" for a return address, or "" for NULL, in the runner's memory. It maps
 * memory too. */
const char *edo__at_place(const void *where);

#endif
