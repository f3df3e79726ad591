/* What a disk does when its node loses power, and when a fault stalls it. */
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/tree.h"
#include "runtime/sim/fault/fault.h"

static void node_made(edo_node *node) {
    edo__list_init(&edo__node_disk(node)->stalled_calls);
}

static void fault_begins(const edo_fault *fault, size_t node_count) {
    if (fault->kind != EDO_INJECT_DISK_STALL) return;
    EDO__EACH_NAMED (node, fault->node, node_count) edo__node_disk(node)->stalls++;
}

static void fault_ends(const edo_fault *fault, size_t node_count) {
    if (fault->kind != EDO_INJECT_DISK_STALL) return;
    EDO__EACH_NAMED (node, fault->node, node_count) {
        assert(edo__node_disk(node)->stalls > 0);
        if (--edo__node_disk(node)->stalls == 0) edo__disk_release_calls(node);
    }
}

struct edo__subsystem edo__disk_subsystem = {
    .state_size = sizeof(struct edo__node_disk),
    .run_ends = edo__backings_end,
    .node_made = node_made,
    .after_power_cut = edo__disk_cut_power,
    .disk_lost = edo__disk_wipe,
    .fault_begins = fault_begins,
    .fault_ends = fault_ends,
};
