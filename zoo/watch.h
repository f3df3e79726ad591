/* The test of a service that runs by itself, and counts what it gets done. */
#ifndef ZOO_WATCH_H
#define ZOO_WATCH_H

#include <edo/sim.h>

/* Runs the processes under faults for 20 s. The count must then grow within 10 s, unless a record
 * has rotted, or the run fails under the promise's name. */
int watch_progress(const edo_node_options *processes, const char *promise, const uint64_t *count);

#endif
