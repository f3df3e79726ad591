/* Vector clocks that share what they have in common.
 *
 * A task's run is cut into epochs, each of which ends with a release. A clock gives for each task
 * the last epoch that is ordered before it, or 0. It is a radix tree with counted references, whose
 * nodes never change while they are shared, and NULL is the empty one. So a copy costs nothing, and
 * a join costs only as much as the two clocks differ, however many tasks there are. */
#ifndef EDO_RUNTIME_SIM_RACE_VECTOR_CLOCK_H
#define EDO_RUNTIME_SIM_RACE_VECTOR_CLOCK_H

#include "runtime/sim/core/happens_before.h"

struct edo__epoch {
    uint32_t task;   /* its index in the race check */
    uint32_t number; /* rises within a task; 0 for none */
};

/* Whether all of the epoch is ordered before the clock. */
bool edo__vector_clock_has(const struct edo__vector_clock *clock, struct edo__epoch epoch);

/* For a task's own clock, as that epoch of the task ends. */
void edo__vector_clock_add(struct edo__vector_clock **clock, struct edo__epoch epoch);

/* `during` is the present epoch of the task whose own clock *clock is, or else none. */
void edo__vector_clock_join(struct edo__vector_clock **clock, const struct edo__vector_clock *other,
                            struct edo__epoch during);

struct edo__vector_clock *edo__vector_clock_ref(const struct edo__vector_clock *clock);
void edo__vector_clock_unref(struct edo__vector_clock *clock);

#endif
