/* Runs a function as the main of a node. */
#ifndef EDO_TESTS_LIBC_HOOKS_ON_NODE_H
#define EDO_TESTS_LIBC_HOOKS_ON_NODE_H

#include "tests/support/fixtures.h"

static inline edo_node *start_node(edo_node_options options) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &options));
    return node;
}

static inline int result_of(edo_node *node) {
    int result = -1;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

/* For two boots, each of which must give 0. */
static inline void boot_twice(edo_node_options options) {
    edo_node *node = start_node(options);
    CHECK_OK(result_of(node));
    edo_sim_restart(node);
    CHECK_OK(result_of(node));
}

#endif
