/* Finds a migratable task that uses a thread-local of a worker which it has left.
 *
 * In production each worker's thread-locals have addresses of their own, and a compiler may keep
 * one across a call. Here they all have the same. So when a call returns on another worker, such
 * addresses in the task's registers and on its stack are replaced by stale ones, in a range without
 * memory. One that is never used does no harm, and the use of one faults. A task that returns to a
 * worker gets the true addresses back. */
#ifndef EDO_RUNTIME_SIM_CORE_MOVES_H
#define EDO_RUNTIME_SIM_CORE_MOVES_H

#include "runtime/sim/core/spans.h"
#include "runtime/sim/core/world.h"

/* A call of the program's that has returned on another worker. */
struct edo__move {
    const char *call; /* NULL if there has been none */
    const void *caller;
    unsigned from, to;
};

/* The spans are those of the thread-locals, and last until the end. */
void edo__moves_begin(const struct edo__spans *spans);
void edo__moves_end(void);

/* Called by the task that has moved, as the call returns. Keeps errno. */
void edo__task_has_moved(struct edo__move move);

/* Why a fault at this address fails the run, or NULL if it is not a stale one. */
const char *edo__stale_address_cause(const void *address);

/* If the running task has moved and that could explain its failure, says so in the details. */
void edo__moves_describe(struct edo__failure *failure);

#endif
