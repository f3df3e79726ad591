/* The simulated disks, as the rest of the simulator sees them. */
#ifndef EDO_RUNTIME_SIM_DISK_DISK_H
#define EDO_RUNTIME_SIM_DISK_DISK_H

#include "runtime/sim/core/subsystem.h"

struct edo__sim_task;

extern const edo_storage_provider edo__sim_storage;

/* As the provider's sync with data_only, for the pages of these bytes alone. */
ssize_t edo__disk_sync_range(edo_op *op, int number, uint64_t offset, uint64_t size);

/* What the storage keeps for each node. */
struct edo__node_disk {
    struct edo__disk *disk; /* made when first used */
    unsigned stalls;        /* disk-stall faults in effect */
    struct edo__list stalled_calls;
};

extern struct edo__subsystem edo__disk_subsystem;

static inline struct edo__node_disk *edo__node_disk(const edo_node *node) {
    return edo__node_state(node, &edo__disk_subsystem);
}

/* Leaves on the node's disk only what a power cut might. None of its files is open. */
void edo__disk_cut_power(edo_node *node);

/* While a node has stalls, its new calls are held. This lets them begin. */
void edo__disk_release_calls(edo_node *node);

/* Linux waits for the AIO of a process that ends. So the placeholder's pending calls take effect
 * now, and sync if the node has power. They do not complete: the caller drops them. */
void edo__disk_finish_calls(struct edo__sim_task *owner);

bool edo__disk_is_misaligned(const struct iovec *parts, size_t count); /* for O_DIRECT */

/* linkat(2) of an open file. It is like an entry of the provider, which has none for this. */
ssize_t edo__disk_link_file(edo_op *op, int number, const char *path);

/* Make and find the path of a Unix socket, with the errors of bind(2) and of connect(2). They take
 * no time, and no fault strikes them. No two inodes of a run have the same number, even on
 * different nodes. */
int edo__disk_make_socket(edo_node *node, const char *path, uint64_t *inode);
int edo__disk_find_socket(edo_node *node, const char *path, uint64_t *inode);

#endif
