/* Datagrams in flight between nodes.
 *
 * Without faults, those in one direction keep their order. A datagram is lost if its link is cut or
 * its target has no power, either when it leaves or when it arrives. */
#ifndef EDO_RUNTIME_SIM_NET_DATAGRAM_H
#define EDO_RUNTIME_SIM_NET_DATAGRAM_H

#include "runtime/sim/net/address.h"

#include <edo/udp.h>

struct edo__datagram_header {
    edo_node *sender, *receiver;
    struct edo__ip from, to;
    bool port_unreachable; /* the ICMP error: a datagram from `to` found no socket at `from` */
    struct edo__vector_clock *clock; /* the packet's own, if it stays on its node: see order.h */
    edo_ecn ecn;
};

/* ---- datagram.c ---- */

/* Applies any fault, and schedules the arrival. bytes is NULL for port_unreachable. */
void edo__datagram_send(const struct edo__datagram_header *header, const char *bytes, size_t size);

/* ---- udp.c ---- */

void edo__udp_deliver(const struct edo__datagram_header *header, const char *bytes, size_t size);

#endif
