/* Keeps the code of commands from the host's kernel: a system call that it makes inline, and not
 * through libc, fails the run as an escape. Call these with the hooks off. */
#ifndef EDO_RUNTIME_SIM_COMMAND_FENCE_H
#define EDO_RUNTIME_SIM_COMMAND_FENCE_H

#include "runtime/sim/command/object.h"

/* Once they are mapped, and before any of their code runs. It passes over those that are shared. */
void edo__fence_objects(const struct edo__objects *objects);

/* For memory that a command makes executable. */
void edo__fence_code(const void *start, size_t size);

void edo__fence_end(void);

#endif
