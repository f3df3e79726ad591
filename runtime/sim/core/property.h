/* Invariants and liveness conditions. */
#ifndef EDO_RUNTIME_SIM_CORE_PROPERTY_H
#define EDO_RUNTIME_SIM_CORE_PROPERTY_H

#include "runtime/sim/core/world.h"

extern struct edo__list edo__properties;

void edo__properties_check_all(void);

/* The wait of edo_sim_liveness, once that has checked its arguments and stopped the faults. */
int edo__liveness_wait(const char *name, edo_condition holds, void *arg, edo_duration within);

/* After each step, and after events that no step follows. */
static inline void edo__properties_check(void) {
    if (EDO__UNLIKELY(!edo__list_empty(&edo__properties))) edo__properties_check_all();
}

#endif
