/* Carries segments from end to end. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/tcp.h"

#define DELAYED_ACKNOWLEDGEMENT EDO_MS(40)
enum { SPLIT_ONE_IN = 16 };

struct edo__segment {
    struct edo__segment *next;
    edo_instant sent, due;
    uint32_t size;
    enum edo__segment_kind kind;
};

static struct edo__segment *free_segments;

void edo__wire_begin(void) {
    free_segments = NULL;
}

static struct edo__segment take_first(struct edo__tcp_end *from) {
    struct edo__segment *segment = from->first;
    struct edo__segment taken = *segment;
    from->first = segment->next;
    segment->next = free_segments;
    free_segments = segment;
    return taken;
}

static void log_segment(const struct edo__tcp_end *from, const struct edo__segment *segment) {
    static const char *const names[] = {
        [EDO__SYN] = "SYN", [EDO__SYN_ACK] = "SYN-ACK", [EDO__DATA] = "data",
        [EDO__FIN] = "FIN", [EDO__RST] = "RST",         [EDO__PROBE] = "probe"};
    edo__event_log_message(from->node, from->peer->node, segment->sent, names[segment->kind],
                           segment->size);
}

static void deliver(struct edo__event *event) {
    struct edo__tcp_end *from = EDO__CONTAINER(event, struct edo__tcp_end, delivery);
    assert(from->first); /* discarding the segments cancels this event */
    assert(from->first->due <= edo__world.now);
    if (EDO__UNLIKELY(from->stalled)) {
        edo__end_retransmit_timeout(from);
    } else if (EDO__UNLIKELY(!edo__wire_open(from))) {
        from->stalled = true;
        edo__wire_watch(from);
        edo__event_after(event,
                         EDO__MAX(EDO__RETRANSMIT_TIMEOUT, EDO_MS(from->settings.user_timeout)));
        edo__tcp_timer_note(from, EDO__END_CHANGED);
    } else {
        struct edo__segment segment = take_first(from);
        if (from->first) edo__event_at(event, from->first->due);
        if (EDO__UNLIKELY(edo__world.plan->event_log)) log_segment(from, &segment);
        edo__end_receive(from->peer, segment.kind, segment.size);
    }
}

static void enqueue(struct edo__tcp_end *from, enum edo__segment_kind kind, size_t size,
                    edo_instant due) {
    struct edo__segment *segment = free_segments ? free_segments : edo__sim_new(sizeof *segment);
    free_segments = segment->next;
    *segment = (struct edo__segment){
        .sent = edo__world.now, .due = due, .size = (uint32_t)size, .kind = kind};
    if (from->first) {
        assert(!from->last->next);
        from->last = from->last->next = segment;
        return;
    }
    assert(!from->stalled);
    from->first = from->last = segment;
    from->delivery.fire = deliver;
    edo__event_at(&from->delivery, due);
}

void edo__wire_send(struct edo__tcp_end *from, enum edo__segment_kind kind, edo_duration delay) {
    assert(kind != EDO__DATA);
    assert(from->state != EDO__TCP_AWAITING_SYN);
    assert(!from->vanished);
    assert(kind != EDO__RST || from->state == EDO__TCP_CLOSED);
    edo_instant due = edo__link_transmit(from->link, 0, edo__draw("latency", 0));
    enqueue(from, kind, 0, edo__add_saturating(due, delay));
}

/* Nagle's algorithm (RFC 896): a small write waits until the last small one is acknowledged, and
 * those that come meanwhile leave with it. Returns the arrival time that replaces due. */
static edo_instant apply_nagle(struct edo__tcp_end *from, edo_instant due) {
    edo_instant now = edo__world.now;
    assert(due >= now);
    if (from->leaves_at > now) return edo__add_saturating(due, from->leaves_at - now);
    from->leaves_at = EDO__MAX(from->acknowledged_at, now);
    edo_instant arrival = edo__add_saturating(due, from->leaves_at - now);
    edo_duration delay = edo__choose("delayed acknowledgement", 2) ? DELAYED_ACKNOWLEDGEMENT : 0;
    from->acknowledged_at = edo__add_saturating(arrival, due - now + delay);
    return arrival;
}

static void send_data(struct edo__tcp_end *from, size_t size) {
    assert(size <= from->unsent);
    from->unsent -= size;
    bool nagle = !from->settings.nodelay && size < EDO__ETHERNET_SEGMENT;
    size_t largest = edo__link_largest_segment(from->link);
    while (size > 0) {
        uint64_t bits = edo__draw("latency", 0);
        size_t piece = EDO__MIN(size, largest);
        if (piece > 1 && !nagle && bits % SPLIT_ONE_IN == 0)
            piece = (size_t)edo__choose_between("segment size", 1, (int64_t)piece - 1);
        edo_instant due = edo__link_transmit(from->link, piece, bits);
        enqueue(from, EDO__DATA, piece, EDO__UNLIKELY(nagle) ? apply_nagle(from, due) : due);
        size -= piece;
    }
}

static size_t sendable(const struct edo__tcp_end *from) {
    size_t outstanding = edo__rx_used(&from->peer->rx) - from->unsent;
    size_t room = from->window - EDO__MIN(outstanding, from->window);
    return EDO__MIN(room, from->unsent);
}

void edo__wire_flush(struct edo__tcp_end *from) {
    assert(from->state == EDO__TCP_ESTABLISHED);
    assert(from->unsent > 0);
    assert(from->unsent <= from->peer->rx.written - from->peer->rx.arrived);
    send_data(from, sendable(from));
    if (EDO__UNLIKELY(from->unsent > 0)) {
        edo__wire_watch(from);
        if (!edo__wire_open(from) || from->peer->state == EDO__TCP_CLOSED) edo__wire_probe(from);
    } else if (EDO__UNLIKELY(from->sent_fin)) {
        edo__wire_send(from, EDO__FIN, 0);
    }
}

/* Avoids the silly window syndrome: a reader that takes a byte at a time does not get a segment for
 * each. */
void edo__wire_window_opened(struct edo__tcp_end *from) {
    if (sendable(from) >= EDO__MIN(from->unsent, from->window / 4)) edo__wire_flush(from);
}

/* Linux sends zero window probes all the time. Here that would hide deadlocks, so they are sent
 * only when the link is cut or the peer has closed. */
void edo__wire_probe(struct edo__tcp_end *from) {
    if (edo__end_awaits_ack(from)) edo__wire_send(from, EDO__PROBE, 0);
}

void edo__wire_drop_unsent(struct edo__tcp_end *from) {
    assert(from->unsent <= from->peer->rx.written - from->peer->rx.arrived);
    from->peer->rx.written -= from->unsent;
    from->unsent = 0;
}

void edo__wire_discard(struct edo__tcp_end *from) {
    while (from->first) take_first(from);
    edo__event_cancel(&from->delivery);
    from->stalled = false;
    from->unsent = 0;
    assert(from->peer->rx.arrived <= from->peer->rx.written);
    from->peer->rx.written = from->peer->rx.arrived;
}

/* ---- Cuts and heals. They cost nothing for a connection that is idle or elsewhere. ---- */

void edo__wire_watch(struct edo__tcp_end *end) {
    if (edo__list_linked(&end->watched) || end->node == end->peer->node) return;
    for (int i = 0; i < 2; i++, end = end->peer) {
        edo__list_push(&edo__node_net(end->node)->watched, &end->watched);
        edo__node_net(end->node)->watched_count++;
    }
}

void edo__wire_unwatch(struct edo__tcp_end *end) {
    if (!edo__list_linked(&end->watched)) return;
    for (int i = 0; i < 2; i++, end = end->peer) {
        assert(edo__node_net(end->node)->watched_count > 0);
        edo__list_remove(&end->watched);
        edo__node_net(end->node)->watched_count--;
    }
}

/* Returns whether the next change may matter to it too. */
static bool review(struct edo__tcp_end *from) {
    if (!edo__wire_open(from)) {
        if (from->unsent > 0) edo__wire_probe(from);
    } else if (from->stalled) {
        assert(from->first);
        from->stalled = false;
        edo__event_at(&from->delivery,
                      edo__link_transmit(from->link, 0, edo__draw("retransmission", 0)));
    }
    edo__tcp_timer_note(from, EDO__END_CHANGED);
    return from->stalled || from->unsent > 0 || (from->timer && from->state != EDO__TCP_CLOSED);
}

void edo__net_links_changed(edo_node *node) {
    struct edo__list *watched = &edo__node_net(node)->watched;
    for (struct edo__list *link = watched->next; link != watched;) {
        struct edo__tcp_end *end = EDO__CONTAINER(link, struct edo__tcp_end, watched);
        link = link->next;
        bool matters = review(end);
        if (!review(end->peer) && !matters) edo__wire_unwatch(end);
    }
}
