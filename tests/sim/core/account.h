/* What the tests of a node's memory share. */
#ifndef EDO_TESTS_SIM_CORE_ACCOUNT_H
#define EDO_TESTS_SIM_CORE_ACCOUNT_H

#include "tests/sim/cluster.h"

static inline int64_t bytes_of(const edo_node *node) {
    edo_node_usage usage;
    CHECK_OK(edo_sim_node_usage(node, &usage));
    return (int64_t)usage.bytes;
}

static inline int64_t own_bytes(void) {
    return bytes_of(edo_sim_self());
}

/* Keeps the compiler from leaving an allocation out. */
static inline void *kept(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

#endif
