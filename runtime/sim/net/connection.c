/* How a connection opens, ends and breaks, after Linux's TCP. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/tcp.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#define FIRST_SYN_BACKOFF EDO_SEC(1)

enum { INITIAL_WINDOW = 128 << 10 }; /* the default of Linux's tcp_rmem */

/* Send plus receive buffer: from what Linux starts with to the limit of tcp_wmem. */
static const size_t buffer_sizes[] = {208 << 10, 512 << 10, 1 << 20, 4 << 20};

static void size_buffers(struct edo__tcp_end *writer) {
    size_t receive = (size_t)writer->peer->settings.receive_buffer;
    size_t send = (size_t)writer->settings.send_buffer;
    writer->window = receive ? receive : writer->tuned_window;
    writer->limit = writer->window + (send ? send : writer->drawn_limit - writer->tuned_window);
    assert(writer->window > 0);
    assert(writer->limit > writer->window);
}

/* As with Linux's autotuning, only a reader that keeps up gets a larger window. */
void edo__end_grow_window(struct edo__tcp_end *writer) {
    if (writer->peer->settings.receive_buffer) return;
    writer->tuned_window = EDO__MIN(2 * writer->tuned_window, writer->drawn_limit / 4 * 3);
    size_buffers(writer);
}

void edo__end_configure(struct edo__tcp_end *end, const struct edo__socket_settings *settings) {
    struct edo__socket_settings old = end->settings;
    size_t own_limit = end->limit;
    size_t peer_limit = end->peer->limit;
    end->settings = *settings;
    size_buffers(end);
    size_buffers(end->peer);
    if (end->peer->unsent > 0 && end->state != EDO__TCP_CLOSED) edo__wire_flush(end->peer);
    edo__tcp_timer_configure(end, &old);
    edo__tcp_timer_note(end->peer, EDO__END_CHANGED);
    /* Only an end whose limit has grown can have gained anything. */
    edo__socket_wake_for(end->socket, end->limit > own_limit ? POLLOUT : 0);
    edo__socket_wake_for(end->peer->socket, end->peer->limit > peer_limit ? POLLOUT : 0);
}

static void list_as_open(struct edo__tcp_end *end) {
    edo__list_push(&edo__node_net(end->node)->ends, &end->on_node);
    edo__list_push(&end->link->ends, &end->on_link);
}

static void unlist(struct edo__tcp_end *end) {
    if (edo__list_linked(&end->on_node)) edo__list_remove(&end->on_node);
    if (edo__list_linked(&end->on_link)) edo__list_remove(&end->on_link);
}

struct edo__tcp_end *edo__connection_new(edo_node *client, edo_node *server) {
    struct edo__tcp_end *ends = edo__sim_new(2 * sizeof *ends);
    size_t limit = buffer_sizes[edo__part_of(edo__draw("buffers", 0), EDO__COUNT(buffer_sizes))];
    for (int i = 0; i < 2; i++) {
        ends[i].peer = &ends[1 - i];
        ends[i].is_server = i == 1;
        ends[i].node = i == 1 ? server : client;
        ends[i].link = edo__link_of(ends[i].node, i == 1 ? client : server);
        ends[i].tuned_window = INITIAL_WINDOW;
        ends[i].drawn_limit = limit;
        ends[i].rx.order.remote = client != server;
        size_buffers(&ends[i]);
        list_as_open(&ends[i]);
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
    edo__wire_unwatch(end);
    for (int i = 0; i < 2; i++) {
        edo__wire_discard(&ends[i]);
        assert(!edo__list_linked(&ends[i].queued));
        edo__tcp_timer_stop(&ends[i]);
        unlist(&ends[i]);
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
    edo__wire_drop_unsent(end);
    unlist(end);
    edo__list_push(&edo__node_net(end->node)->closed_ends, &end->on_node);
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
    edo__wire_probe(end->peer);
}

static void send_reset(struct edo__tcp_end *end) {
    set_closed(end);
    edo__wire_send(end, EDO__RST, 0);
}

/* The unsent bytes are lost. Nothing is retransmitted after a reset, so between two nodes the
 * segments in flight may be too. */
static void abort_end(struct edo__tcp_end *end, const char *reason) {
    uint64_t written = end->peer->rx.written;
    if (end->first && end->node != end->peer->node && edo__choose("tail before a reset", 2))
        edo__wire_discard(end);
    send_reset(end);
    uint64_t lost = written - end->peer->rx.written;
    if (lost > 0)
        EDO__TRACE_LOSS(EDO__TCP_LOSSES, end->node,
                        "%" PRIu64 " byte%s written to node %s, and sends a reset: %s", lost,
                        lost == 1 ? "" : "s", end->peer->node->name, reason);
}

/* ---- Opening ---- */

/* Many servers do so by default, and the client's error does not show it. */
static void note_listener_on_loopback(const struct edo__tcp_end *end) {
    struct edo__ip local = edo__ip_on_loopback(&end->address);
    if (edo__binding_for(&(struct edo__flow){end->node, SOCK_STREAM, &local, &local}))
        EDO__SIM_TRACE(EDO__INFO, "node %s refuses a connection: it listens only on loopback",
                       end->node->name);
}

static void receive_syn(struct edo__tcp_end *end) {
    assert(end->is_server);
    assert(!has_owner(end));
    struct edo__binding *binding = edo__binding_for(
        &(struct edo__flow){end->node, SOCK_STREAM, &end->address, &end->peer->address});
    if (!binding) {
        note_listener_on_loopback(end);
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
        abort_end(end, "input came after it had closed");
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
    if (!end->sent_fin && end->unsent == 0) edo__wire_send(end, EDO__FIN, 0);
    end->sent_fin = true;
    end->closed_first |= !end->got_fin;
    edo__order_end(&end->peer->rx.order);
}

int edo__end_shutdown(struct edo__tcp_end *end, int how) {
    bool over = end->state != EDO__TCP_ESTABLISHED ||
                (end->sent_fin && end->got_fin && !edo__end_has_output(end));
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
    bool has_unread = end->rx.arrived > end->rx.read;
    bool abortive = has_unread || (linger.l_onoff && linger.l_linger == 0);
    if (end->state == EDO__TCP_HANDSHAKE) {
        fail(end, 0);
    } else if (end->state == EDO__TCP_ESTABLISHED && !abortive) {
        send_fin(end);
    } else if (end->state == EDO__TCP_ESTABLISHED &&
               !(end->sent_fin && end->got_fin && end->unsent == 0)) {
        abort_end(end,
                  has_unread ? "it closed with input unread" : "it closed with an SO_LINGER of 0");
    }
    free_if_orphaned(end);
}

/* ---- Breaking ---- */

void edo__end_retransmit_timeout(struct edo__tcp_end *end) {
    assert(end->stalled);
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
    if (edo__wire_open(end)) send_reset(end);
    free_if_orphaned(end);
}

void edo__end_reset(struct edo__tcp_end *end) {
    fail(end, ECONNRESET);
    send_reset(end);
}

/* Its program learns of it, so that the workload can go on. */
static void vanish(struct edo__tcp_end *end) {
    end->vanished = true;
    fail(end, ECONNRESET);
}

static void lose_power(struct edo__tcp_end *end) {
    bool awaits_syn = end->state == EDO__TCP_AWAITING_SYN;
    bool syn_ack_lost = !awaits_syn && end->is_server && end->peer->state == EDO__TCP_HANDSHAKE;
    if (!awaits_syn) fail(end, 0);
    unlist(end);
    if (syn_ack_lost) {
        end->state = EDO__TCP_AWAITING_SYN;
        edo__wire_send(end->peer, EDO__SYN, FIRST_SYN_BACKOFF);
    }
    if (end->state == EDO__TCP_AWAITING_SYN) list_as_open(end);
}

void edo__net_cut_power(edo_node *node) {
    struct edo__list all;
    edo__list_init(&all);
    edo__list_splice(&all, &edo__node_net(node)->ends);
    edo__list_splice(&all, &edo__node_net(node)->closed_ends);
    for (struct edo__list *link; (link = edo__list_pop(&all));)
        lose_power(EDO__CONTAINER(link, struct edo__tcp_end, on_node));
}

/* ---- Choosing the connections that a fault strikes ---- */

/* The node's open ends, or if only one peer is named, those on the link to it. */
struct candidates {
    const char *peers;
    struct edo__list *all;
    bool on_link;
};

static struct candidates candidates_of(edo_node *node, const char *peers) {
    edo_node *only = peers ? edo__node_find(peers, strlen(peers)) : NULL;
    if (only) return (struct candidates){NULL, &edo__link_of(node, only)->ends, true};
    return (struct candidates){peers, &edo__node_net(node)->ends, false};
}

/* With a NULL `after`, gives the first. */
static struct edo__tcp_end *next_end(struct candidates among, const struct edo__tcp_end *after) {
    const struct edo__list *link = !after          ? among.all
                                   : among.on_link ? &after->on_link
                                                   : &after->on_node;
    while ((link = link->next) != among.all) {
        struct edo__tcp_end *end = among.on_link
                                       ? EDO__CONTAINER(link, struct edo__tcp_end, on_link)
                                       : EDO__CONTAINER(link, struct edo__tcp_end, on_node);
        if (end->state == EDO__TCP_ESTABLISHED && end->socket && end->peer->node != end->node &&
            edo__names_include(among.peers, end->peer->node))
            return end;
    }
    return NULL;
}

static struct edo__tcp_end *nth_end(struct candidates among, uint64_t nth) {
    assert(nth > 0);
    uint64_t count = 0;
    struct edo__tcp_end *end = NULL;
    while (count < nth && (end = next_end(among, end))) count++;
    if (end || count == 0) return end;
    for (uint64_t left = (nth - 1) % count + 1; left > 0; left--) end = next_end(among, end);
    return end;
}

edo_node *edo__net_nth_peer(edo_node *node, const char *peers, uint64_t nth) {
    const struct edo__tcp_end *end = nth_end(candidates_of(node, peers), nth);
    return end ? end->peer->node : NULL;
}

void edo__net_strike(edo_node *node, const edo_fault *fault) {
    struct candidates among = candidates_of(node, fault->peer);
    struct edo__tcp_end *next = nth_end(among, fault->size ? (uint64_t)fault->size : 1);
    for (struct edo__tcp_end *end; (end = next);) {
        next = fault->size ? NULL : next_end(among, end);
        (fault->kind == EDO_INJECT_VANISH ? vanish : edo__end_reset)(end);
    }
}
