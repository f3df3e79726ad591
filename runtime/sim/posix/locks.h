/* pthread locks and waits, between the tasks of a run. */
#ifndef EDO_RUNTIME_SIM_POSIX_LOCKS_H
#define EDO_RUNTIME_SIM_POSIX_LOCKS_H

#include "libc-hooks/locks.h"

extern const struct edo__lock_hooks edo__sim_lock_hooks;

void edo__locks_begin(void);

#endif
