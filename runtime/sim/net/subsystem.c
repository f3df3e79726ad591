/* What the network does when a node loses power, and when a fault strikes links or connections. */
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/link.h"

static void node_made(edo_node *node) {
    struct edo__node_net *net = edo__node_net(node);
    edo__list_init(&net->ends);
    edo__list_init(&net->closed_ends);
    edo__list_init(&net->watched);
    edo__list_init(&net->cuts);
}

static void fault_begins(const edo_fault *fault, size_t node_count) {
    if (edo__cuts_links(fault->kind)) {
        edo__cut_add(fault, node_count);
    } else if (fault->kind == EDO_INJECT_RESET || fault->kind == EDO_INJECT_VANISH) {
        EDO__EACH_NAMED (node, fault->node, node_count) edo__net_strike(node, fault);
    }
}

static void fault_ends(const edo_fault *fault, size_t node_count) {
    if (edo__cuts_links(fault->kind)) edo__cut_remove(fault);
}

struct edo__subsystem edo__net_subsystem = {
    .state_size = sizeof(struct edo__node_net),
    .run_begins = edo__net_begin,
    .node_made = node_made,
    .power_lost = edo__net_cut_power,
    .power_restored = edo__net_links_changed,
    .fault_begins = fault_begins,
    .fault_ends = fault_ends,
    .reset_peer = edo__net_nth_peer,
};
