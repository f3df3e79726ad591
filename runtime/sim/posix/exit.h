/* exit() on a node, and the handlers that run when a boot or a thread ends normally. */
#ifndef EDO_RUNTIME_SIM_POSIX_EXIT_H
#define EDO_RUNTIME_SIM_POSIX_EXIT_H

#include "libc-hooks/threads.h"
#include "runtime/sim/core/node.h"

/* A list of handlers, the newest first. It starts as NULL, and may grow while it is run. */
struct edo__exit_record;
void edo__exit_handlers_add(struct edo__exit_record **list, struct edo__exit_handler handler);
void edo__exit_handlers_run(struct edo__exit_record **list, int status);
void edo__exit_handlers_drop(struct edo__exit_record **list);

/* These act on the running node. On the test's, only a thread_local's destructor may come here. */
void edo__at_exit(struct edo__exit_handler handler);
void edo__at_quick_exit(struct edo__exit_handler handler);
void edo__exit(int status, enum edo__exit_kind kind);

/* After its main and its tasks have ended: gives the node a task that runs its workers' destructors
 * and its handlers, if it has any. */
bool edo__exit_handlers_start(edo_node *node);
void edo__exit_handlers_drop_of(edo_node *node);

#endif
