/* One direction between two nodes: whether it carries anything, and how fast. */
#ifndef EDO_RUNTIME_SIM_NET_LINK_H
#define EDO_RUNTIME_SIM_NET_LINK_H

#include "runtime/sim/core/node.h"
#include "runtime/sim/net/net.h"

enum { EDO__ETHERNET_SEGMENT = 1460 };

struct edo__link {
    struct edo__entry entry;
    edo_node *from, *to;
    uint32_t blocks;                       /* small cuts that it is in now: see cut.c */
    edo_duration min_latency, max_latency; /* 0 for the default */
    uint64_t bytes_per_second;
    edo_instant free_at;      /* when all that is queued will have been transmitted */
    edo_instant datagram_due; /* when the last datagram that keeps its order arrives */
    struct edo__list ends;    /* of the TCP connections that send on it, until they are closed */
};

/* ---- link.c ---- */

void edo__links_begin(void);

/* It is made at its first use, and lasts for the run. */
struct edo__link *edo__link_of(edo_node *from, edo_node *to);

size_t edo__link_largest_segment(const struct edo__link *link);

/* Queues a segment of this size, and returns when it arrives. bits are random, from a draw. */
edo_instant edo__link_transmit(struct edo__link *link, size_t size, uint64_t bits);

/* ---- cut.c: partitions and clogs ---- */

void edo__cuts_begin(void);
void edo__cut_add(const edo_fault *fault, size_t node_count);
void edo__cut_remove(const edo_fault *fault);

extern size_t edo__large_cuts; /* in effect now */
bool edo__in_large_cut(const struct edo__link *link);

/* Whether a segment would get through now. */
static inline bool edo__link_open(const struct edo__link *link) {
    return link->to->powered && link->blocks == 0 &&
           (EDO__LIKELY(edo__large_cuts == 0) || !edo__in_large_cut(link));
}

#endif
