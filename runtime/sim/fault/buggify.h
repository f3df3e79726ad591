/* The buggify sites that the simulator has for the program. */
#ifndef EDO_RUNTIME_SIM_FAULT_BUGGIFY_H
#define EDO_RUNTIME_SIM_FAULT_BUGGIFY_H

#include <stdbool.h>

/* Whether the running task's wait for a condition variable is to end with no signal. It may draw.
 */
bool edo__wakes_spuriously(void);

#endif
