/* Tells a leak checker, if the program has one, which blocks are not leaks once a node is down. */
#ifndef EDO_RUNTIME_SIM_CORE_LEAKS_H
#define EDO_RUNTIME_SIM_CORE_LEAKS_H

#include "runtime/sim/core/node.h"

/* As when a process exits: only what its variables point to is no leak. */
void edo__leaks_node_exits(edo_node *node);
/* Nothing that it has allocated since its boot is a leak, nor what its tasks point to. On the
 * test's node that goes only for what threads have allocated. */
void edo__leaks_node_crashes(edo_node *node);
/* What this points to is no leak. */
void edo__leaks_ignore(const void *pointer);
void edo__leaks_ignore_all(const void *start, size_t size); /* each pointer in these bytes */

#endif
