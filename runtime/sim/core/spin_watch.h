/* Rescues a task that spins, without a call, on a task that has been preempted. A lock of the
 * program's own would otherwise hang the run, although it is right.
 *
 * A timer on real CPU time finds such a task, and a walk then checks that its loop cannot end by
 * itself. Neither when the timer fires nor where in that loop the task stops changes the run. */
#ifndef EDO_RUNTIME_SIM_CORE_SPIN_WATCH_H
#define EDO_RUNTIME_SIM_CORE_SPIN_WATCH_H

#include "runtime/sim/core/stepping.h"

/* From the first call in a run, `stop` is called for such a task. */
void edo__spin_watch(edo__stop_fn *stop);
void edo__spin_unwatch(void);

#endif
