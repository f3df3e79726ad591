/* The threads that code on a node starts through libc. Each is a task with a blocking job's rules.
 */
#ifndef EDO_RUNTIME_SIM_POSIX_THREADS_H
#define EDO_RUNTIME_SIM_POSIX_THREADS_H

#include "libc-hooks/machine.h"
#include "runtime/sim/core/node.h"

extern const struct edo__thread_hooks edo__sim_thread_hooks;

/* Of the running node's simulated thread with that number; NULL if it has none. */
struct edo__thread_settings *edo__thread_settings_of(int wanted);

/* None of the node's tasks is left. */
void edo__threads_end(edo_node *node);

#endif
