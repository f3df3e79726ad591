/* Calls of libc's that block. As in production, a task keeps its worker while it waits in one. */
#ifndef EDO_RUNTIME_SIM_CORE_BLOCKING_H
#define EDO_RUNTIME_SIM_CORE_BLOCKING_H

#include "runtime/sim/core/world.h"

struct edo__blocking_call {
    const char *name;   /* as in "nanosleep": a string that lasts */
    const void *caller; /* a return address in the program, or NULL */
    /* NULL outside a step, and inside another such call, which is then the one reported. */
    struct edo__sim_task *sim_task;
    edo_instant began;
};

/* The name of a read, write or sync of a task with inline_files. */
#define EDO__INLINE_FILE_CALL "a file call"

void edo__blocking_begin(void);

/* If such calls keep other tasks waiting, or did so lately, says so in the failure's details. */
void edo__blocking_describe(struct edo__failure *failure);

/* Whether the running task is in such a call, on a node with another task that needs a worker. */
bool edo__blocking_may_delay_others(void);

/* Whether the other tasks of its node are all jobs or threads. */
bool edo__is_alone(const struct edo__sim_task *sim_task);

/* The second may also be called between steps. */
void edo__blocking_begins(struct edo__blocking_call *call);
void edo__blocking_ends(struct edo__blocking_call *call);

/* For the rest of the block the running task is in this call, and no other task runs on its worker
 * while it waits or yields. That holds nothing in a job, a thread or a workload's node. */
#define EDO__BLOCKING_CALL(its_name, its_caller)                                             \
    __attribute__((cleanup(edo__blocking_ends))) struct edo__blocking_call edo__blocking = { \
        .name = (its_name), .caller = (its_caller)};                                         \
    edo__blocking_begins(&edo__blocking)

#endif
