/* A node's signals: the simulator's catch_signals and release_signals. */
#ifndef EDO_RUNTIME_SIM_POSIX_SIGNALS_H
#define EDO_RUNTIME_SIM_POSIX_SIGNALS_H

#include "runtime/io/signals.h"
#include "runtime/sim/core/world.h"

#include <signal.h>

int edo__sim_catch_signals(edo_signals *signals);
void edo__sim_release_signals(edo_signals *signals);

bool edo__signal_to_handles(edo_node *node, int number); /* false if none of them lists it */

bool edo__signal_is_ignored(const struct sigaction *action, int number);
void edo__signal_act_by_default(edo_node *node, const siginfo_t *info);

#endif
