/* Cuts what a node writes to its standard output and error into lines of the run's log. It takes
 * no time and makes no draw. */
#ifndef EDO_RUNTIME_SIM_POSIX_OUTPUT_H
#define EDO_RUNTIME_SIM_POSIX_OUTPUT_H

#include "runtime/sim/core/world.h"

/* `stream` is STDOUT_FILENO or STDERR_FILENO. */
void edo__output_write(edo_node *node, int stream, const void *data, size_t size);

/* Logs the lines that still lack their newline. */
void edo__output_end(edo_node *node);

#endif
