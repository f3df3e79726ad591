/* Calls of libc's that block. As in production, a task keeps its worker while it waits in one. */
#ifndef EDO_RUNTIME_SIM_CORE_BLOCKING_H
#define EDO_RUNTIME_SIM_CORE_BLOCKING_H

#include "runtime/sim/core/world.h"

struct edo__blocking_call {
    const char *name;   /* as in "nanosleep": a string that lasts */
    const void *caller; /* a return address in the program */
    /* NULL outside a step, and inside another such call, which is then the one reported. */
    struct edo__sim_task *sim_task;
};

void edo__blocking_begins(struct edo__blocking_call *call);
void edo__blocking_ends(struct edo__blocking_call *call);

/* For the rest of the block the running task is in this call, and no other task runs on its worker
 * while it waits or yields. That holds nothing in a job, a thread or a workload's node. */
#define EDO__BLOCKING_CALL(its_name, its_caller)                                             \
    __attribute__((cleanup(edo__blocking_ends))) struct edo__blocking_call edo__blocking = { \
        .name = (its_name), .caller = (its_caller)};                                         \
    edo__blocking_begins(&edo__blocking)

#endif
