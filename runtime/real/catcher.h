/* The process's signal handlers: the real backend's catch_signals and release_signals. */
#ifndef EDO_RUNTIME_REAL_CATCHER_H
#define EDO_RUNTIME_REAL_CATCHER_H

#include "runtime/signals.h"

int edo__catcher_add(edo_signals *signals);
void edo__catcher_remove(edo_signals *signals);

#endif
