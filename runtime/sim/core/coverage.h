/* Which check sites and control-flow edges of the program a run reaches, and where it preempts. As
 * in AFL, each is hashed to a bit of a fixed-size map, called a point. */
#ifndef EDO_RUNTIME_SIM_CORE_COVERAGE_H
#define EDO_RUNTIME_SIM_CORE_COVERAGE_H

#include "runtime/sim/core/world.h"

/* A run's verdict lists only the points that are not in here when it is forked. */
extern struct edo__points edo__known_points;

/* The basic block that ran last in this step, or 0. */
extern uint64_t edo__last_block;

void edo__cover_site(const edo_check_site *site, bool met);

/* A task is preempted at `where`, for one that runs `fn`. */
void edo__cover_switch(const void *where, edo_fn fn);

#endif
