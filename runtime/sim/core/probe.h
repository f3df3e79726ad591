/* Carries out a plan's probe, with which the shrinker watches or strikes the visits of one place.
 *
 * A place is a preemption point as one task function of one node reaches it, at one depth of the
 * stack. The depth tells apart the callers of a wrapper, such as a library's function for a lock.
 * A place is made of addresses, so it holds only among the forks of one process. A probe makes no
 * draw, so a run that strikes a visit is the same until then as one that watches. */
#ifndef EDO_RUNTIME_SIM_CORE_PROBE_H
#define EDO_RUNTIME_SIM_CORE_PROBE_H

#include "runtime/sim/core/preempt.h"

void edo__probe_begin(void);

/* For each point of a run that has a probe or an event log. Gives whether the probe strikes. */
bool edo__probe_visit(const struct edo__point_site *site);

/* The place of the last such point. */
uint64_t edo__probe_last_place(void);

#endif
