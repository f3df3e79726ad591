/* exit() on a node, and the handlers that run when a boot or a thread ends in good order. */
#ifndef EDO_RUNTIME_SIM_POSIX_EXIT_H
#define EDO_RUNTIME_SIM_POSIX_EXIT_H

#include "libc-hooks/threads.h"
#include "runtime/sim/node.h"

/* A list of handlers, the newest first. It starts as NULL, and may grow while it is run. */
void edo__farewells_add(struct edo__farewell **list, struct edo__exit_handler handler);
void edo__farewells_run(struct edo__farewell **list, int status);
void edo__farewells_drop(struct edo__farewell **list);

/* Both act on the running node, which is not the test's. */
void edo__at_exit(struct edo__exit_handler handler);
void edo__exit(int status, bool orderly);

/* After its main and its tasks have ended: gives the node a task that runs its handlers, if it has
 * any. */
bool edo__exit_handlers_start(edo_node *node);

#endif
