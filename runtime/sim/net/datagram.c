/* Carries datagrams, and loses, duplicates, reorders or corrupts those that a fault strikes. */
#include "runtime/sim/net/datagram.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/link.h"

#include <string.h>

#define MAX_BACKLOG EDO_SEC(1) /* beyond this, a link with limited bandwidth drops them */
#define DEFAULT_DELAY EDO_MS(100)

struct packet {
    struct edo__event arrival;
    struct edo__datagram_header header;
    edo_instant sent, due;
    struct edo__entry entry;
    bool is_tail; /* it is in `tails` */
    size_t size;
    char bytes[];
};

/* For each direction, the last datagram that is in flight in order. */
static struct edo__table tails;

void edo__datagrams_begin(void) {
    tails = (struct edo__table){0};
}

static void remove_tail(struct packet *packet) {
    if (packet->is_tail) edo__table_remove(&tails, &packet->entry);
    packet->is_tail = false;
}

static void arrive(struct edo__event *event) {
    struct packet *packet = EDO__CONTAINER(event, struct packet, arrival);
    const struct edo__datagram_header *header = &packet->header;
    assert(packet->due <= edo__world.now);
    remove_tail(packet);
    if (edo__link_open(header->sender, header->receiver)) {
        if (EDO__UNLIKELY(edo__world.plan->event_log))
            edo__event_log_message(header->sender, header->receiver, packet->sent,
                                   header->port_unreachable ? "port unreachable" : "datagram",
                                   packet->size);
        edo__udp_deliver(header, packet->bytes, packet->size);
    }
    EDO__RACE_CHECK(drop_snapshot, header->clock);
    edo__sim_free(packet);
}

static struct packet *packet_new(const struct edo__datagram_header *header, size_t size) {
    struct packet *packet = edo__sim_alloc(sizeof *packet + size);
    *packet = (struct packet){{.fire = arrive}, *header, edo__world.now, .size = size};
    if (EDO__UNLIKELY(edo__race_check) && header->sender == header->receiver)
        packet->header.clock = edo__race_check->snapshot();
    return packet;
}

/* Returns when the packet would arrive behind those in flight. With in_order, also schedules it. */
static edo_instant order_packet(struct packet *packet, edo_instant due, bool in_order) {
    uint64_t key = (uint64_t)packet->header.sender->index << 32 | packet->header.receiver->index;
    struct edo__entry *entry = edo__table_find(&tails, key);
    struct packet *ahead = entry ? EDO__CONTAINER(entry, struct packet, entry) : NULL;
    assert(!ahead || ahead->is_tail);
    packet->due = ahead ? EDO__MAX(due, ahead->due) : due;
    if (in_order) {
        if (ahead) remove_tail(ahead);
        edo__table_add(&tails, &packet->entry, key);
        packet->is_tail = true;
        edo__event_at(&packet->arrival, packet->due);
    }
    return packet->due;
}

void edo__datagram_send(const struct edo__datagram_header *header,
                        const struct edo__buffers *payload) {
    assert(header->port_unreachable == !payload);
    edo_node *sender = header->sender;
    const edo_node *receiver = header->receiver;
    size_t size = payload ? payload->size : 0;
    const edo_fault *fault =
        payload ? edo__fault_point(EDO_AT_DATAGRAM, sender, receiver, NULL, size) : NULL;
    edo_fault_kind kind = fault ? fault->kind : EDO_INJECT_ANY;
    uint64_t bits = edo__draw("latency", 0);
    if (kind == EDO_INJECT_DATAGRAM_LOST || !edo__link_open(sender, receiver) ||
        edo__link_backlog(sender, receiver) > MAX_BACKLOG)
        return;

    struct packet *packet = packet_new(header, size);
    if (payload) edo__buffers_gather(payload, packet->bytes, size);
    if (kind == EDO_INJECT_WIRE_FLIP) {
        assert((size_t)fault->size / 8 < size);
        char *byte = &packet->bytes[fault->size / 8];
        *byte = (char)(*byte ^ 1 << fault->size % 8);
    }
    edo_instant due = order_packet(packet, edo__link_transmit(sender, receiver, size, bits),
                                   kind != EDO_INJECT_DATAGRAM_REORDERED);
    if (kind != EDO_INJECT_DATAGRAM_REORDERED && kind != EDO_INJECT_DATAGRAM_DUPLICATED) return;

    struct packet *late = kind == EDO_INJECT_DATAGRAM_REORDERED ? packet : packet_new(header, size);
    if (late != packet) memcpy(late->bytes, packet->bytes, size);
    bool has_delay = fault->duration > 0 && fault->duration < EDO_FOREVER;
    edo__event_at(&late->arrival,
                  edo__add_saturating(due, has_delay ? fault->duration : DEFAULT_DELAY));
}
