/* Tells a test what a node holds. */
#include "runtime/sim/core/node.h"

int edo_sim_node_usage(const edo_node *node, edo_node_usage *out) {
    if (!node || !out) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    edo__world.asked_about = node;
    edo__world.asked_at = edo__world.now;
    *out = (edo_node_usage){
        .descriptors = node->descriptors.open, .tasks = node->tasks, .bytes = *node->account.bytes};
    return 0;
}
