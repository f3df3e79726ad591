/* The simulated network, as the rest of the simulator sees it. */
#ifndef EDO_RUNTIME_SIM_NET_NET_H
#define EDO_RUNTIME_SIM_NET_NET_H

#include "runtime/sim/core/subsystem.h"

extern const edo_network_provider edo__sim_network;

/* What the network keeps for each node. */
struct edo__node_net {
    /* Ends of its TCP connections, oldest first. A closed one may still have a reset to lose. */
    struct edo__list ends, closed_ends;
    struct edo__list watched; /* the ends that a cut or a heal may matter to: see wire.c */
    size_t watched_count;
    struct edo__list cuts; /* the large ones that have it on their first side */
    char address[16];      /* as edo_sim_node_address returns it */
};

extern struct edo__subsystem edo__net_subsystem;

static inline struct edo__node_net *edo__node_net(const edo_node *node) {
    return edo__node_state(node, &edo__net_subsystem);
}

void edo__net_begin(void);

/* Call after links to or from the node were cut or healed, or it has got power: resends the
 * segments that were stalled, and sets the timers of its connections. */
void edo__net_links_changed(edo_node *node);

/* The node forgets its connections, and tells nobody. */
void edo__net_cut_power(edo_node *node);

/* Gives the peer of the node's nth open connection to `peers` (names, or NULL for all), or NULL if
 * there is none. nth counts from 1 and wraps around. */
edo_node *edo__net_nth_peer(edo_node *node, const char *peers, uint64_t nth);
/* Strikes that connection, or with a size of 0 all of them, with a reset or with VANISH. */
void edo__net_strike(edo_node *node, const edo_fault *fault);

#endif
