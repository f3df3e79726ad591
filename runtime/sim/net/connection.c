/* How a connection opens, ends and breaks, after Linux's TCP. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/link.h"
#include "runtime/sim/net/net.h"
#include "runtime/sim/net/tcp.h"

#include <poll.h>

#define FIRST_SYN_BACKOFF EDO_SEC(1)

/* Send plus receive buffer: from about Linux's initial size to what its autotuning reaches. */
static const size_t buffer_sizes[] = {144 << 10, 256 << 10, 1 << 20, 4 << 20};

static void size_buffers(struct edo__tcp_end *writer) {
    size_t receive = (size_t)writer->peer->settings.receive_buffer;
    size_t send = (size_t)writer->settings.send_buffer;
    writer->window = receive ? receive : writer->drawn_limit - writer->drawn_limit / 4;
    writer->limit = writer->window + (send ? send : writer->drawn_limit / 4);
    assert(writer->window > 0);
    assert(writer->limit > writer->window);
}

void edo__end_configure(struct edo__tcp_end *end, const struct edo__socket_settings *settings) {
    struct edo__socket_settings old = end->settings;
    size_t own_limit = end->limit;
    size_t peer_limit = end->peer->limit;
    end->settings = *settings;
    size_buffers(end);
    size_buffers(end->peer);
    edo__tcp_timer_configure(end, &old);
    edo__tcp_timer_note(end->peer, EDO__END_CHANGED);
    /* Only an end whose limit has grown can have gained anything. */
    edo__socket_wake_for(end->socket, end->limit > own_limit ? POLLOUT : 0);
    edo__socket_wake_for(end->peer->socket, end->peer->limit > peer_limit ? POLLOUT : 0);
}

struct edo__tcp_end *edo__connection_new(edo_node *client, edo_node *server) {
    struct edo__tcp_end *ends = edo__sim_new(2 * sizeof *ends);
    size_t limit = buffer_sizes[edo__part_of(edo__draw("buffers", 0), EDO__COUNT(buffer_sizes))];
    for (int i = 0; i < 2; i++) {
        ends[i].peer = &ends[1 - i];
        ends[i].is_server = i == 1;
        ends[i].node = i == 1 ? server : client;
        ends[i].drawn_limit = limit;
        ends[i].rx.order.remote = client != server;
        size_buffers(&ends[i]);
        edo__list_push(&edo__node_net(ends[i].node)->ends, &ends[i].on_node);
    }
    ends->state = EDO__TCP_HANDSHAKE;
    edo__order_connect(&ends[1].rx.order);
    return ends;
}

static bool has_owner(const struct edo__tcp_end *end) {
    return end->socket || end->listener;
}

/* Once both ends are orphans, no program can observe the segments still in flight. */
static void free_if_orphaned(struct edo__tcp_end *end) {
    if (has_owner(end) || has_owner(end->peer)) return;
    struct edo__tcp_end *ends = end->is_server ? end->peer : end;
    for (int i = 0; i < 2; i++) {
        edo__wire_discard(&ends[i]);
        assert(!edo__list_linked(&ends[i].queued));
        edo__tcp_timer_stop(&ends[i]);
        edo__list_remove(&ends[i].on_node);
        edo__rx_destroy(&ends[i].rx);
    }
    edo__sim_free(ends);
}

static void leave_listener(struct edo__tcp_end *end) {
    assert(end->listener->queued > 0);
    assert(!end->socket);
    edo__list_remove(&end->queued);
    end->listener->queued--;
    end->listener = NULL;
}

static void set_closed(struct edo__tcp_end *end) {
    end->state = EDO__TCP_CLOSED;
    edo__tcp_timer_note(end, EDO__END_CHANGED);
    edo__tcp_timer_note(end->peer, EDO__END_CHANGED);
}

/* What has arrived stays readable, and the error comes after it. */
static void fail(struct edo__tcp_end *end, int error) {
    assert(end->state != EDO__TCP_AWAITING_SYN);
    if (end->state == EDO__TCP_HANDSHAKE && end->listener) leave_listener(end);
    set_closed(end);
    end->error = error;
    edo__wire_discard(end);
    edo__socket_wake(end->socket);
    edo__socket_wake_for(end->peer->socket, POLLOUT); /* a blocked writer now has space */
    edo__wire_probe(end->peer);
}

static void send_reset(struct edo__tcp_end *end) {
    set_closed(end);
    edo__wire_send(end, EDO__RST, 0);
}

/* Nothing is retransmitted after a reset, so between two nodes the segments in flight may be
 * lost. */
static void abort_end(struct edo__tcp_end *end) {
    if (end->first && end->node != end->peer->node && edo__choose("tail before a reset", 2))
        edo__wire_discard(end);
    send_reset(end);
}

/* ---- Opening ---- */

static void receive_syn(struct edo__tcp_end *end) {
    assert(end->is_server);
    assert(!has_owner(end));
    struct edo__binding *binding = edo__binding_for(
        &(struct edo__flow){end->node, SOCK_STREAM, &end->address, &end->peer->address});
    if (!binding) {
        send_reset(end);
        return;
    }
    struct edo__tcp_socket *listener = EDO__CONTAINER(binding, struct edo__tcp_socket, binding);
    if (listener->queued > listener->backlog) { /* it is dropped, and the client sends it again */
        end->syn_backoff = end->syn_backoff ? 2 * end->syn_backoff : FIRST_SYN_BACKOFF;
        edo__wire_send(end->peer, EDO__SYN, end->syn_backoff);
        return;
    }
    end->state = EDO__TCP_HANDSHAKE;
    edo__end_configure(end, &listener->socket.settings);
    end->listener = listener;
    listener->queued++;
    edo__list_push(&listener->syn_queue, &end->queued);
    edo__wire_send(end, EDO__SYN_ACK, 0);
}

/* The handshake's last segment takes no time: as on loopback, a connect that has returned can be
 * accepted. */
static void receive_syn_ack(struct edo__tcp_end *end) {
    assert(!end->is_server);
    assert(end->state == EDO__TCP_HANDSHAKE);
    struct edo__tcp_end *server = end->peer;
    end->state = EDO__TCP_ESTABLISHED;
    edo__tcp_timer_note(end, EDO__SEGMENT_RECEIVED);
    edo__socket_wake(end->socket);
    if (server->state != EDO__TCP_HANDSHAKE) return;
    assert(edo__list_linked(&server->queued));
    server->state = EDO__TCP_ESTABLISHED;
    edo__tcp_timer_note(server, EDO__SEGMENT_RECEIVED);
    edo__list_remove(&server->queued);
    edo__list_push(&server->listener->accept_queue, &server->queued);
    edo__socket_wake(&server->listener->socket);
}

struct edo__tcp_end *edo__listener_take(struct edo__tcp_socket *listener) {
    if (edo__list_empty(&listener->accept_queue)) return NULL;
    struct edo__tcp_end *end =
        EDO__CONTAINER(listener->accept_queue.next, struct edo__tcp_end, queued);
    assert(end->listener == listener);
    assert(edo__list_linked(&end->queued));
    leave_listener(end);
    return end;
}

void edo__listener_stop(struct edo__tcp_socket *listener) {
    edo__unbind(&listener->binding);
    if (!listener->binding.listening) return;
    listener->binding.listening = false;
    edo__list_splice(&listener->accept_queue, &listener->syn_queue);
    for (struct edo__tcp_end *end; (end = edo__listener_take(listener));) {
        if (end->state != EDO__TCP_CLOSED) send_reset(end);
        free_if_orphaned(end);
    }
    assert(listener->queued == 0);
}

/* ---- Receiving ---- */

static void receive_reset(struct edo__tcp_end *end) {
    if (end->state == EDO__TCP_HANDSHAKE)
        fail(end, ECONNREFUSED);
    else if (end->state == EDO__TCP_ESTABLISHED)
        fail(end, end->got_fin && !end->sent_fin ? EPIPE : ECONNRESET);
    free_if_orphaned(end);
}

static void receive_data(struct edo__tcp_end *end, size_t size) {
    assert(!end->got_fin);
    assert(end->rx.arrived + size <= end->rx.written);
    if (!has_owner(end) || (end->read_shutdown && end->sent_fin)) {
        end->peer->sent_to_closed = true;
        end->error = ECONNRESET;
        abort_end(end);
        edo__socket_wake(end->socket);
        return;
    }
    /* Data carries the acknowledgement that was being delayed. */
    if (end->leaves_at <= edo__world.now) end->acknowledged_at = 0;
    end->rx.arrived += size;
    edo__socket_wake_for(end->socket, POLLIN);
}

void edo__end_receive(struct edo__tcp_end *end, enum edo__segment_kind kind, size_t size) {
    assert(end->peer->peer == end);
    assert((kind == EDO__DATA) == (size > 0));
    if (kind == EDO__DATA || kind == EDO__FIN) {
        edo__tcp_timer_note(end, EDO__SEGMENT_RECEIVED);
        edo__tcp_timer_note(end->peer, EDO__SEGMENT_DELIVERED);
    }
    if (kind == EDO__SYN) {
        receive_syn(end);
    } else if (kind == EDO__RST) {
        receive_reset(end);
    } else if (end->state == EDO__TCP_CLOSED) {
        end->peer->sent_to_closed = true;
        if (!end->first) send_reset(end);
    } else if (kind == EDO__SYN_ACK) {
        receive_syn_ack(end);
    } else if (kind == EDO__DATA) {
        receive_data(end, size);
    } else if (kind == EDO__FIN) {
        assert(end->peer->sent_fin);
        assert(!end->got_fin);
        end->got_fin = true;
        edo__socket_wake(end->socket);
    }
}

/* ---- Ending ---- */

static void send_fin(struct edo__tcp_end *end) {
    assert(end->state == EDO__TCP_ESTABLISHED);
    if (!end->sent_fin) edo__wire_send(end, EDO__FIN, 0);
    end->sent_fin = true;
    edo__order_end(&end->peer->rx.order);
}

int edo__end_shutdown(struct edo__tcp_end *end, int how) {
    bool over =
        end->state != EDO__TCP_ESTABLISHED || (end->sent_fin && end->got_fin && !end->first);
    if (how != SHUT_WR) end->read_shutdown = true;
    if (how != SHUT_RD && !over) send_fin(end);
    edo__socket_wake(end->socket);
    return over ? -ENOTCONN : 0;
}

void edo__end_close(struct edo__tcp_end *end) {
    assert(!end->listener);
    end->socket = NULL;
    edo__order_end(&end->peer->rx.order);
    struct linger linger = end->settings.linger;
    bool abortive = end->rx.arrived > end->rx.read || (linger.l_onoff && linger.l_linger == 0);
    if (end->state == EDO__TCP_HANDSHAKE) {
        fail(end, 0);
    } else if (end->state == EDO__TCP_ESTABLISHED && !abortive) {
        send_fin(end);
    } else if (end->state == EDO__TCP_ESTABLISHED && !(end->sent_fin && end->got_fin)) {
        abort_end(end);
    }
    free_if_orphaned(end);
}

/* ---- Breaking ---- */

void edo__end_retransmit_timeout(struct edo__tcp_end *end) {
    assert(edo__list_linked(&end->stalled));
    if (end->state == EDO__TCP_CLOSED) { /* its RST never got through, so the peer times out too */
        edo__wire_discard(end);
        if (edo__end_awaits_ack(end->peer)) fail(end->peer, ETIMEDOUT);
    } else {
        fail(end, ETIMEDOUT);
    }
    free_if_orphaned(end);
}

void edo__end_time_out(struct edo__tcp_end *end) {
    fail(end, ETIMEDOUT);
    if (edo__link_open(end->node, end->peer->node)) send_reset(end);
    free_if_orphaned(end);
}

void edo__end_reset(struct edo__tcp_end *end) {
    if (end->peer->first) end->peer->sent_to_closed = true;
    edo__wire_discard(end->peer);
    fail(end, ECONNRESET);
    send_reset(end);
}

static void lose_power(struct edo__tcp_end *end) {
    if (end->state == EDO__TCP_AWAITING_SYN) return;
    bool syn_ack_lost = end->is_server && end->peer->state == EDO__TCP_HANDSHAKE;
    fail(end, 0);
    if (syn_ack_lost) {
        end->state = EDO__TCP_AWAITING_SYN;
        edo__wire_send(end->peer, EDO__SYN, FIRST_SYN_BACKOFF);
    }
}

void edo__net_cut_power(edo_node *node) {
    EDO__LIST_EACH (link, &edo__node_net(node)->ends)
        lose_power(EDO__CONTAINER(link, struct edo__tcp_end, on_node));
}

static bool can_reset(const struct edo__tcp_end *end, const char *peers) {
    return end->state == EDO__TCP_ESTABLISHED && end->socket && end->peer->node != end->node &&
           edo__names_include(peers, end->peer->node);
}

static struct edo__tcp_end *nth_end(edo_node *node, const char *peers, uint64_t nth) {
    uint64_t count = 0;
    EDO__LIST_EACH (link, &edo__node_net(node)->ends)
        count += can_reset(EDO__CONTAINER(link, struct edo__tcp_end, on_node), peers);
    uint64_t to_skip = count ? (nth - 1) % count : 0;
    EDO__LIST_EACH (link, &edo__node_net(node)->ends) {
        struct edo__tcp_end *end = EDO__CONTAINER(link, struct edo__tcp_end, on_node);
        if (can_reset(end, peers) && to_skip-- == 0) return end;
    }
    return NULL;
}

edo_node *edo__net_nth_peer(edo_node *node, const char *peers, uint64_t nth) {
    const struct edo__tcp_end *end = nth_end(node, peers, nth);
    return end ? end->peer->node : NULL;
}

void edo__net_reset(edo_node *node, const char *peers, uint64_t nth) {
    const struct edo__tcp_end *chosen = nth ? nth_end(node, peers, nth) : NULL;
    EDO__LIST_EACH (link, &edo__node_net(node)->ends) {
        struct edo__tcp_end *end = EDO__CONTAINER(link, struct edo__tcp_end, on_node);
        if (nth ? end == chosen : can_reset(end, peers)) edo__end_reset(end);
    }
}
