/* A process's mappings of the files on its node's disk. */
#ifndef EDO_RUNTIME_SIM_POSIX_MAPPINGS_H
#define EDO_RUNTIME_SIM_POSIX_MAPPINGS_H

#include "libc-hooks/mappings.h"
#include "runtime/sim/core/node.h"

extern const struct edo__mapping_hooks edo__sim_mapping_hooks;

/* Unmaps them, once the node's tasks are gone and while its files are open. */
void edo__mappings_end(edo_node *node);
/* Those that are left stay mapped, since the test may have passed one to its caller. */
void edo__mappings_run_ends(void);

#endif
