/* Chooses the few preemption points at which a task is stalled, or stopped some accesses later.
 *
 * The odds at a call site fall with each visit, so a rare path gets nearly as many stops as a busy
 * one. They also halve again and again while the stops so far are over a budget, which grows with
 * the points that the run passes. */
#ifndef EDO_RUNTIME_SIM_CORE_SAMPLER_H
#define EDO_RUNTIME_SIM_CORE_SAMPLER_H

#include "runtime/sim/core/preempt.h"
#include "runtime/sim/core/table.h"

/* Starts zeroed. */
struct edo__sampler {
    struct edo__table sites;
    uint64_t spent; /* less what the points since then have earned */
    uint64_t samples;
    /* In a long run most points are passed over, and the rest get better odds. The caller leaves
     * out this many before its next call. */
    unsigned gap;
};

/* One draw. Each step of `shift` halves the odds. */
bool edo__sample(struct edo__sampler *sampler, const struct edo__point_site *place, unsigned shift,
                 const char *label);

/* How many accesses after a chosen point to stop. One draw if place->can_walk, and otherwise 0. */
uint64_t edo__sample_accesses(struct edo__sampler *sampler, const struct edo__point_site *place);

#endif
