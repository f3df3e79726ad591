/* A pairing heap whose nodes live inside its members. A heap is a pointer to the node with the
 * lowest key, or NULL. */
#ifndef EDO_RUNTIME_UTIL_PAIRING_HEAP_H
#define EDO_RUNTIME_UTIL_PAIRING_HEAP_H

#include "runtime/util/base.h"

struct edo__pairing_node {
    struct edo__pairing_node *child, *sibling;
    struct edo__pairing_node **from; /* the pointer that leads here, unless this is the root */
    int64_t key;
};

/* The first takes constant time, and the second O(log n), amortised. */
void edo__pairing_add(struct edo__pairing_node **heap, struct edo__pairing_node *node, int64_t key);
void edo__pairing_remove(struct edo__pairing_node **heap, struct edo__pairing_node *node);

#endif
