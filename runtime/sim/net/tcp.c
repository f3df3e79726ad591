/* TCP's sockets: binding, listening, accepting and connecting. */
#include "runtime/sim/net/tcp.h"

#include "runtime/sim/fault/fault.h"

#include <linux/tcp.h>
#include <poll.h>

#define CONNECT_TIMEOUT EDO_SEC(127) /* Linux's default tcp_syn_retries of 6 */
#define NEIGHBOUR_TIMEOUT EDO_SEC(3) /* until ARP gives up on an address in the subnet */

static struct edo__tcp_socket *tcp_of(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct edo__tcp_socket, socket);
}

static void tcp_close(struct edo__sim_socket *socket) {
    assert(!tcp_of(socket)->end || tcp_of(socket)->end->socket == socket);
    edo__listener_stop(tcp_of(socket));
    if (tcp_of(socket)->end) edo__end_close(tcp_of(socket)->end);
}

static void tcp_settings_changed(struct edo__sim_socket *socket) {
    edo__binding_changed(&tcp_of(socket)->binding);
    if (tcp_of(socket)->end) edo__end_configure(tcp_of(socket)->end, &socket->settings);
}

static int tcp_bind(struct edo__sim_socket *socket, const edo_address *address) {
    return tcp_of(socket)->end ? -EINVAL : edo__bind(socket, &tcp_of(socket)->binding, address);
}

static int tcp_address(const struct edo__sim_socket *socket, bool of_peer, edo_address *out) {
    const struct edo__tcp_end *end = tcp_of(socket)->end;
    if (of_peer && (!end || end->state == EDO__TCP_HANDSHAKE)) return -ENOTCONN;
    const struct edo__ip *local = end ? &end->address : &tcp_of(socket)->binding.address;
    *out = edo__address_of(of_peer ? &end->peer->address : local, socket->family);
    return 0;
}

bool edo__tcp_has_peer(const struct edo__sim_socket *socket) {
    const struct edo__tcp_end *end = tcp_of(socket)->end;
    return end && end->state == EDO__TCP_ESTABLISHED &&
           !(end->sent_fin && end->got_fin && !edo__end_has_output(end));
}

static int tcp_shutdown(struct edo__sim_socket *socket, int how) {
    struct edo__tcp_socket *tcp = tcp_of(socket);
    if (tcp->end) return edo__end_shutdown(tcp->end, how);
    if (!tcp->binding.listening) return -ENOTCONN;
    if (how != SHUT_WR) edo__listener_stop(tcp);
    edo__socket_wake(socket);
    return 0;
}

/* ---- Listening ---- */

static int tcp_listen(struct edo__sim_socket *socket, size_t backlog) {
    struct edo__tcp_socket *tcp = tcp_of(socket);
    if (tcp->end || !tcp->binding.address.port) return -EINVAL;
    if (edo__binding_conflicts(&tcp->binding)) return -EADDRINUSE;
    if (!tcp->binding.listening) {
        assert(tcp->queued == 0);
        edo__list_init(&tcp->syn_queue);
        edo__list_init(&tcp->accept_queue);
    }
    tcp->binding.listening = true;
    edo__binding_changed(&tcp->binding);
    tcp->backlog = backlog;
    return 0;
}

static int tcp_accept(struct edo__sim_socket *listener) {
    if (!tcp_of(listener)->binding.listening) return -EINVAL;
    struct edo__tcp_end *end = edo__listener_take(tcp_of(listener));
    if (!end) return -EAGAIN;
    assert(end->is_server);
    assert(end->state == EDO__TCP_ESTABLISHED || end->state == EDO__TCP_CLOSED);
    end->socket = edo__sim_socket_new(&edo__tcp, listener->resource.node, listener->family);
    end->socket->settings = end->settings;
    tcp_of(end->socket)->end = end;
    return edo__sim_socket_open(end->socket);
}

/* ---- Connecting ---- */

static ssize_t start_handshake(edo_op *op, struct edo__tcp_socket *tcp, edo_node *server) {
    assert(tcp->binding.address.port != 0);
    struct edo__sim_socket *socket = &tcp->socket;
    edo_node *node = socket->resource.node;
    const edo_fault *fault = edo__fault_point(EDO_AT_CONNECT, node, server, NULL, 0);
    if (fault && fault->kind != EDO_INJECT_CONNECT_DROPPED)
        return edo__connect_pend(op, NULL, edo__round_trip(),
                                 fault->kind == EDO_INJECT_CONNECT_REFUSED ? -ECONNREFUSED
                                                                           : -EHOSTUNREACH);
    struct edo__tcp_end *end = tcp->end = edo__connection_new(node, server);
    end->socket = socket;
    end->address = tcp->binding.address;
    end->peer->address = tcp->binding.remote;
    edo__end_configure(end, &socket->settings);
    if (!fault || fault->duration > 0) edo__wire_send(end, EDO__SYN, fault ? fault->duration : 0);
    edo_duration user_timeout = EDO_MS(socket->settings.user_timeout);
    return edo__connect_pend(
        op, socket, user_timeout ? EDO__MIN(user_timeout, CONNECT_TIMEOUT) : CONNECT_TIMEOUT,
        -ETIMEDOUT);
}

static ssize_t tcp_connect(struct edo__sim_socket *socket, edo_op *op, const edo_address *address) {
    struct edo__tcp_socket *tcp = tcp_of(socket);
    if (!op) return -EOPNOTSUPP;
    if (tcp->end || tcp->binding.listening) return -EISCONN;
    if (address->any.sa_family != socket->family) return -EAFNOSUPPORT;
    struct edo__ip to;
    edo_node *server = NULL;
    int rc = edo__route_output(socket, &tcp->binding, address, &to, &server);
    if (rc < 0) return rc;
    if (edo__ip_is_group(&to)) return -ENETUNREACH;
    if (!server) return edo__connect_pend(op, NULL, NEIGHBOUR_TIMEOUT, -EHOSTUNREACH);
    rc = edo__bind_for_connect(socket, &tcp->binding, &to);
    return rc < 0 ? rc : start_handshake(op, tcp, server);
}

static int tcp_connected(const struct edo__sim_socket *socket) {
    const struct edo__tcp_end *end = tcp_of(socket)->end;
    return end->state == EDO__TCP_HANDSHAKE ? -EAGAIN : -end->error;
}

static void tcp_disconnect(struct edo__sim_socket *socket) {
    if (tcp_of(socket)->end) edo__end_close(EDO_STEAL(tcp_of(socket)->end));
    tcp_of(socket)->binding.remote.port = 0;
    edo__binding_changed(&tcp_of(socket)->binding);
}

/* ---- Transfers ---- */

/* After Linux's tcp_poll. */
static int tcp_events(const struct edo__sim_socket *socket) {
    const struct edo__tcp_socket *tcp = tcp_of(socket);
    const struct edo__tcp_end *end = tcp->end;
    assert(!end || !tcp->binding.listening);
    if (tcp->binding.listening) return edo__list_empty(&tcp->accept_queue) ? 0 : POLLIN;
    if (!end) return POLLOUT | POLLHUP;
    if (end->state == EDO__TCP_HANDSHAKE) return 0;
    bool closed = end->state == EDO__TCP_CLOSED;
    bool at_end = closed || end->got_fin || end->read_shutdown;
    return (edo__end_readable(end) ? POLLIN : 0) | (edo__end_writable(end) ? POLLOUT : 0) |
           (at_end ? POLLRDHUP : 0) | (closed || (at_end && end->sent_fin) ? POLLHUP : 0) |
           (end->error ? POLLERR : 0);
}

static ssize_t tcp_unread(struct edo__sim_socket *socket) {
    struct edo__tcp_end *end = tcp_of(socket)->end;
    if (!end) return tcp_of(socket)->binding.listening ? -EINVAL : 0;
    end->reported = end->rx.arrived;
    return (ssize_t)(end->rx.arrived - end->rx.read);
}

static int tcp_take_error(struct edo__sim_socket *socket) {
    return tcp_of(socket)->end ? edo__end_take_error(tcp_of(socket)->end) : 0;
}

static bool tcp_ready(const struct edo__sim_socket *socket, size_t events) {
    const struct edo__tcp_socket *tcp = tcp_of(socket);
    if (!tcp->end) return !tcp->binding.listening || !edo__list_empty(&tcp->accept_queue);
    return ((events & POLLIN) && edo__end_readable(tcp->end)) ||
           ((events & POLLOUT) && edo__end_writable(tcp->end)) ||
           ((events & POLLHUP) && (tcp_events(socket) & POLLHUP));
}

/* The numbers are Linux's, whose header for struct tcp_info does not name them. */
static uint8_t state_of(const struct edo__tcp_socket *tcp) {
    enum { ESTABLISHED = 1, SYN_SENT, FIN_WAIT1 = 4, FIN_WAIT2, CLOSE = 7, CLOSE_WAIT, LAST_ACK };
    enum { LISTEN = 10, CLOSING };
    const struct edo__tcp_end *end = tcp->end;
    if (!end) return tcp->binding.listening ? LISTEN : CLOSE;
    if (end->state != EDO__TCP_ESTABLISHED)
        return end->state == EDO__TCP_HANDSHAKE ? SYN_SENT : CLOSE;
    if (!end->sent_fin) return end->got_fin ? CLOSE_WAIT : ESTABLISHED;
    if (end->got_fin)
        return !edo__end_has_output(end) ? CLOSE : end->closed_first ? CLOSING : LAST_ACK;
    return edo__end_has_output(end) ? FIN_WAIT1 : FIN_WAIT2;
}

int edo__tcp_info(const struct edo__sim_socket *socket, void *value, socklen_t *size) {
    const struct edo__tcp_end *end = tcp_of(socket)->end;
    struct tcp_info info = {.tcpi_state = state_of(tcp_of(socket))};
    if (end && end->state == EDO__TCP_ESTABLISHED) {
        info.tcpi_unacked = end->first || end->sent_to_closed;
        info.tcpi_notsent_bytes = (uint32_t)end->unsent;
    }
    return edo__option_copy_out(&info, sizeof info, value, size);
}

ssize_t edo__tcp_outgoing(const struct edo__sim_socket *socket, bool only_unsent) {
    const struct edo__tcp_end *end = tcp_of(socket)->end;
    if (tcp_of(socket)->binding.listening) return -EINVAL;
    if (!end || end->state != EDO__TCP_ESTABLISHED) return 0;
    const struct edo__rx_ring *rx = &end->peer->rx;
    assert(rx->arrived <= rx->written);
    return (ssize_t)(only_unsent ? end->unsent : rx->written - rx->arrived);
}

static ssize_t tcp_receive(struct edo__sim_socket *socket, const struct edo__buffers *into) {
    return tcp_of(socket)->end ? edo__end_read(tcp_of(socket)->end, into) : -ENOTCONN;
}

static ssize_t tcp_send(struct edo__sim_socket *socket, const struct edo__buffers *from) {
    return tcp_of(socket)->end ? edo__end_write(tcp_of(socket)->end, from) : -EPIPE;
}

static struct edo__rx_ring *tcp_incoming(struct edo__sim_socket *socket) {
    return tcp_of(socket)->end ? &tcp_of(socket)->end->rx : NULL;
}

const struct edo__protocol edo__tcp = {
    .type = SOCK_STREAM,
    .size = sizeof(struct edo__tcp_socket),
    .ready = tcp_ready,
    .events = tcp_events,
    .unread = tcp_unread,
    .take_error = tcp_take_error,
    .disconnect = tcp_disconnect,
    .receive = tcp_receive,
    .send = tcp_send,
    .close = tcp_close,
    .bind = tcp_bind,
    .connect = tcp_connect,
    .address = tcp_address,
    .shutdown = tcp_shutdown,
    .incoming = tcp_incoming,
    .listen = tcp_listen,
    .accept = tcp_accept,
    .connected = tcp_connected,
    .settings_changed = tcp_settings_changed,
};
