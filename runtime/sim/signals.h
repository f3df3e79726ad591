/* A node's signals: the simulator's catch_signals and release_signals. */
#ifndef EDO_RUNTIME_SIM_SIGNALS_H
#define EDO_RUNTIME_SIM_SIGNALS_H

#include "runtime/signals.h"

int edo__sim_catch_signals(edo_signals *signals);
void edo__sim_release_signals(edo_signals *signals);

#endif
