/* What a boot has asked of libc for its signals: handlers, and waits in sigwait and pause. */
#ifndef EDO_RUNTIME_SIM_POSIX_HANDLERS_H
#define EDO_RUNTIME_SIM_POSIX_HANDLERS_H

#include "libc-hooks/signals.h"
#include "runtime/sim/core/node.h"

extern const struct edo__signal_hooks edo__sim_signal_hooks;

/* Starts the handler on a task of its own, or serves sigwait. False if the default action is due.
 */
bool edo__handlers_deliver(edo_node *node, int number);

/* Runs the action's function on the running task. */
void edo__handler_call(const struct sigaction *action, int number);

#endif
