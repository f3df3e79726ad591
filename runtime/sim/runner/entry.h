/* The runner serves one thread at a time. Its memory lasts from an entry to the leave. */
#ifndef EDO_RUNTIME_SIM_RUNNER_ENTRY_H
#define EDO_RUNTIME_SIM_RUNNER_ENTRY_H

#include <stdbool.h>

/* Without `wait`, says so and gives -EBUSY if another thread is inside. */
int edo__runner_enter(bool wait);
void edo__runner_leave(void);

#endif
