/* Decides at each preemption point whether the task goes on. */
#include "runtime/sim/core/preempt.h"

void edo__preemption_point(enum edo__point point, const void *where) {}
void edo__call_begins(struct edo__program_call *call) {}
void edo__call_ends(struct edo__program_call *call) {}
