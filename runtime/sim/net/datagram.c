/* Carries datagrams, and loses, duplicates, reorders or corrupts those that a fault strikes. */
#include "runtime/sim/net/datagram.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/link.h"

#include <string.h>

#define MAX_BACKLOG EDO_SEC(1) /* beyond this, a link with limited bandwidth drops them */
#define CONGESTED EDO_MS(5)    /* and beyond this, CoDel's target, it marks those that take ECN */
#define DEFAULT_DELAY EDO_MS(100)

struct packet {
    struct edo__event arrival;
    struct edo__datagram_header header;
    edo_instant sent;
    const struct edo__link *link;
    size_t size;
    char bytes[];
};

static void arrive(struct edo__event *event) {
    struct packet *packet = EDO__CONTAINER(event, struct packet, arrival);
    const struct edo__datagram_header *header = &packet->header;
    assert(packet->link->to == header->receiver);
    if (edo__link_open(packet->link)) {
        if (EDO__UNLIKELY(edo__world.plan->event_log))
            edo__event_log_message(header->sender, header->receiver, packet->sent,
                                   header->port_unreachable ? "port unreachable" : "datagram",
                                   packet->size);
        edo__udp_deliver(header, packet->bytes, packet->size);
    }
    EDO__RACE_CHECK(drop_snapshot, header->clock);
    edo__sim_free(packet);
}

static struct packet *packet_new(const struct edo__datagram_header *header,
                                 const struct edo__link *link, size_t size) {
    struct packet *packet = edo__sim_alloc(sizeof *packet + size);
    *packet = (struct packet){{.fire = arrive}, *header, edo__world.now, link, size};
    if (EDO__UNLIKELY(edo__race_check) && header->sender == header->receiver)
        packet->header.clock = edo__race_check->snapshot();
    return packet;
}

void edo__datagram_send(const struct edo__datagram_header *header, const char *bytes, size_t size) {
    assert(header->port_unreachable == !bytes);
    edo_node *sender = header->sender;
    struct edo__link *link = edo__link_of(sender, header->receiver);
    const edo_fault *fault =
        bytes ? edo__fault_point(EDO_AT_DATAGRAM, sender, link->to, NULL, size) : NULL;
    edo_fault_kind kind = fault ? fault->kind : EDO_INJECT_ANY;
    uint64_t bits = edo__draw("latency", 0);
    if (kind == EDO_INJECT_DATAGRAM_LOST || !edo__link_open(link) ||
        link->free_at - edo__world.now > MAX_BACKLOG)
        return;

    struct packet *packet = packet_new(header, link, size);
    if (bytes) memcpy(packet->bytes, bytes, size);
    if (header->ecn && link->free_at - edo__world.now > CONGESTED) packet->header.ecn = EDO_ECN_CE;
    if (kind == EDO_INJECT_WIRE_FLIP) {
        assert((size_t)fault->size / 8 < size);
        char *byte = &packet->bytes[fault->size / 8];
        *byte = (char)(*byte ^ 1 << fault->size % 8);
    }
    edo_instant due = edo__link_transmit(link, size, bits);
    due = EDO__MAX(due, link->datagram_due);
    if (kind != EDO_INJECT_DATAGRAM_REORDERED) {
        link->datagram_due = due;
        edo__event_at(&packet->arrival, due);
    }
    if (kind != EDO_INJECT_DATAGRAM_REORDERED && kind != EDO_INJECT_DATAGRAM_DUPLICATED) return;

    struct packet *late =
        kind == EDO_INJECT_DATAGRAM_REORDERED ? packet : packet_new(header, link, size);
    if (late != packet) memcpy(late->bytes, packet->bytes, size);
    bool has_delay = fault->duration > 0 && fault->duration < EDO_FOREVER;
    edo__event_at(&late->arrival,
                  edo__add_saturating(due, has_delay ? fault->duration : DEFAULT_DELAY));
}
