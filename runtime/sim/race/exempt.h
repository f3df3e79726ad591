/* Memory on which nothing races. */
#ifndef EDO_RUNTIME_SIM_RACE_EXEMPT_H
#define EDO_RUNTIME_SIM_RACE_EXEMPT_H

#include "runtime/sim/core/world.h"

/* Where a thread's variables lie, from one of edo's. That is the same for every thread. */
extern __attribute__((visibility("hidden"))) struct edo__thread_locals {
    uintptr_t below, size;
} edo__thread_locals;

void edo__find_thread_locals(void);

/* Whether it is one of the running worker's or thread's own variables. */
static inline bool edo__is_thread_local(uintptr_t address) {
    return address - (uintptr_t)&edo__simulating + edo__thread_locals.below <
           edo__thread_locals.size;
}

/* The executable's code and read-only data. */
extern __attribute__((visibility("hidden"))) struct edo__constants {
    uintptr_t start, size;
} edo__constants;

void edo__find_constants(void);

static inline bool edo__is_constant(uintptr_t address) {
    return address - edo__constants.start < edo__constants.size;
}

/* The program means to race on these bytes. It may say so before the run. */
void edo__allow_races(uintptr_t address, size_t size);

/* Whether the program has said so, or it is another node's variable, seen through EDO_ON_NODE. */
bool edo__may_race(uintptr_t address);

#endif
