/* Tells a leak checker, if the program has one, which blocks are not leaks once a node is down. */
#ifndef EDO_RUNTIME_SIM_CORE_LEAKS_H
#define EDO_RUNTIME_SIM_CORE_LEAKS_H

#include "runtime/sim/core/node.h"

/* Between these two, each allocation of a node's tasks is attributed to that node. On the test's
 * node only those of threads are. */
void edo__leaks_begin(void);
void edo__leaks_end(void);

/* As when a process exits: only what its variables point to is no leak. */
void edo__leaks_node_exits(edo_node *node);
/* Nothing that it has allocated since its boot is a leak, nor what its tasks point to. */
void edo__leaks_node_crashes(edo_node *node);
/* What this points to is no leak. */
void edo__leaks_ignore(const void *pointer);
void edo__leaks_ignore_all(const void *start, size_t size); /* each pointer in these bytes */

#endif
