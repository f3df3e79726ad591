/* Unix stream sockets, after Linux's af_unix.c. Nothing about them takes time. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/rights.h"
#include "runtime/sim/net/unix_name.h"

#include <poll.h>

struct unix_socket {
    struct edo__sim_socket socket;
    struct edo__unix_name name;
    edo_address peer_name; /* has size 0 until it is connected */
    bool listening, read_shutdown, write_shutdown;
    int error; /* SO_ERROR: a read that finds no bytes returns and clears it */
    struct unix_socket *peer;
    struct edo__rx_ring rx;
    struct edo__list rights; /* that go with bytes in rx, oldest first */

    struct edo__list queue; /* a listener's head, or the link of one that is yet to be accepted */
    size_t queued, backlog;
};

const struct edo__rights_ops *edo__rights_ops;

static struct unix_socket *unix_of(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct unix_socket, socket);
}

static void unix_init(struct edo__sim_socket *socket) {
    edo__list_init(&unix_of(socket)->rights);
}

/* ---- Names ---- */

static int unix_bind(struct edo__sim_socket *socket, const edo_address *name) {
    return edo__unix_bind(socket, &unix_of(socket)->name, name);
}

static int unix_address(const struct edo__sim_socket *socket, bool of_peer, edo_address *out) {
    *out = of_peer ? unix_of(socket)->peer_name : edo__unix_address(&unix_of(socket)->name);
    return out->size ? 0 : -ENOTCONN;
}

/* ---- Connecting ---- */

static void pair_up(struct unix_socket *a, struct unix_socket *b) {
    assert(!a->peer);
    assert(!b->peer);
    a->peer = b;
    b->peer = a;
    a->peer_name = edo__unix_address(&b->name);
    b->peer_name = edo__unix_address(&a->name);
}

void edo__unix_pair(edo_node *node, int sockets[2]) {
    struct unix_socket *a = edo__sim_socket_new(&edo__unix, node, AF_UNIX);
    struct unix_socket *b = edo__sim_socket_new(&edo__unix, node, AF_UNIX);
    pair_up(a, b);
    a->socket.peer_credentials = b->socket.peer_credentials = edo__credentials_of(node);
    sockets[0] = edo__sim_socket_open(&a->socket);
    sockets[1] = edo__sim_socket_open(&b->socket);
}

static int unix_listen(struct edo__sim_socket *socket, size_t backlog) {
    struct unix_socket *local = unix_of(socket);
    if (!local->name.socket || local->peer_name.size) return -EINVAL;
    if (!local->listening) edo__list_init(&local->queue);
    local->listening = true;
    local->backlog = backlog;
    socket->peer_credentials = edo__credentials_of(socket->resource.node);
    return 0;
}

static ssize_t unix_connect(struct edo__sim_socket *socket, edo_op *op, const edo_address *name) {
    edo_node *node = socket->resource.node;
    if (unix_of(socket)->listening) return -EINVAL;
    if (unix_of(socket)->peer_name.size) return -EISCONN;
    struct edo__sim_socket *found = NULL;
    int rc = edo__unix_find(&found, socket, name);
    if (rc != 0) return rc;
    struct unix_socket *listener = unix_of(found);
    if (!listener->listening || listener->read_shutdown) return -ECONNREFUSED;
    if (listener->queued > listener->backlog) return -EAGAIN;
    struct unix_socket *server = edo__sim_socket_new(&edo__unix, node, AF_UNIX);
    server->name.address = listener->name.address;
    pair_up(unix_of(socket), server);
    server->socket.peer_credentials = edo__credentials_of(node);
    socket->peer_credentials = found->peer_credentials;
    edo__order_connect(&server->rx.order);
    edo__list_push(&listener->queue, &server->queue);
    listener->queued++;
    edo__socket_wake(&listener->socket);
    return 0;
}

static struct unix_socket *take_queued(struct unix_socket *listener) {
    if (listener->queued == 0) return NULL;
    assert(listener->listening);
    assert(!edo__list_empty(&listener->queue));
    listener->queued--;
    return EDO__CONTAINER(edo__list_pop(&listener->queue), struct unix_socket, queue);
}

static int unix_accept(struct edo__sim_socket *listener) {
    struct unix_socket *server = take_queued(unix_of(listener));
    if (server) return edo__sim_socket_open(&server->socket);
    return unix_of(listener)->listening && !unix_of(listener)->read_shutdown ? -EAGAIN : -EINVAL;
}

/* ---- Descriptors in flight ---- */

static struct edo__rights *first_rights(const struct unix_socket *local) {
    if (edo__list_empty(&local->rights)) return NULL;
    return EDO__CONTAINER(local->rights.next, struct edo__rights, link);
}

static void add_rights(struct unix_socket *local, struct edo__rights *rights, size_t size) {
    rights->start = local->rx.written;
    rights->end = rights->start + size;
    edo__list_push(&local->rights, &rights->link);
}

static void drop_rights(struct edo__rights *rights) {
    edo__list_remove(&rights->link);
    edo__rights_ops->drop(rights);
}

/* ---- Ending ---- */

static void shut_down(struct unix_socket *local, bool reading, bool writing) {
    local->read_shutdown |= reading;
    local->write_shutdown |= writing;
}

static int unix_shutdown(struct edo__sim_socket *socket, int how) {
    struct unix_socket *peer = unix_of(socket)->peer;
    shut_down(unix_of(socket), how != SHUT_WR, how != SHUT_RD);
    if (peer) shut_down(peer, how != SHUT_RD, how != SHUT_WR);
    if (peer && how != SHUT_RD) edo__order_end(&peer->rx.order);
    edo__socket_wake(socket);
    if (peer) edo__socket_wake(&peer->socket);
    return 0;
}

static void hang_up(struct unix_socket *local, bool reset) {
    struct unix_socket *peer = local->peer;
    edo__rx_destroy(&local->rx);
    if (peer) {
        assert(peer->peer == local);
        peer->peer = NULL;
        edo__order_end(&peer->rx.order);
        shut_down(peer, true, true);
        if (reset) peer->error = ECONNRESET;
        edo__socket_wake(&peer->socket);
    }
    while (first_rights(local)) drop_rights(first_rights(local));
}

static void unix_close(struct edo__sim_socket *socket) {
    struct unix_socket *local = unix_of(socket);
    edo__unix_unbind(&local->name);
    for (struct unix_socket *server; (server = take_queued(local));) {
        hang_up(server, true);
        edo__sim_free(server);
    }
    hang_up(local, edo__rx_used(&local->rx) > 0);
}

/* ---- Transfers ---- */

/* Only the sender's buffer counts. */
static size_t limit_of(const struct unix_socket *local) {
    int size = local->socket.settings.send_buffer;
    return size ? (size_t)size : EDO__DEFAULT_BUFFER;
}

static bool unix_ready(const struct edo__sim_socket *socket, size_t events) {
    const struct unix_socket *local = unix_of(socket);
    if (local->listening) return local->queued > 0 || local->read_shutdown;
    if (!local->peer || (local->write_shutdown && local->read_shutdown)) return true;
    bool readable = edo__rx_used(&local->rx) > 0 || local->read_shutdown;
    bool writable = edo__rx_used(&local->peer->rx) <= limit_of(local) / 4;
    return ((events & POLLIN) && readable) || ((events & POLLOUT) && writable);
}

/* After Linux's unix_poll. */
static int unix_events(const struct edo__sim_socket *socket) {
    const struct unix_socket *local = unix_of(socket);
    int events = (local->read_shutdown ? POLLIN | POLLRDHUP : 0) | (local->error ? POLLERR : 0) |
                 (local->read_shutdown && local->write_shutdown ? POLLHUP : 0);
    if (local->listening) return events | (local->queued > 0 ? POLLIN : 0);
    if (edo__rx_used(&local->rx) > 0) events |= POLLIN;
    if (!local->peer) return events | POLLOUT | POLLHUP;
    return events | (edo__rx_used(&local->peer->rx) <= limit_of(local) / 4 ? POLLOUT : 0);
}

static ssize_t unix_unread(struct edo__sim_socket *socket) {
    return unix_of(socket)->listening ? -EINVAL : (ssize_t)edo__rx_used(&unix_of(socket)->rx);
}

static int unix_take_error(struct edo__sim_socket *socket) {
    int error = unix_of(socket)->error;
    unix_of(socket)->error = 0;
    return -error;
}

static ssize_t unix_receive(struct edo__sim_socket *socket, const struct edo__buffers *into) {
    struct unix_socket *local = unix_of(socket);
    if (!local->peer_name.size) return -EINVAL;
    if (edo__rx_used(&local->rx) == 0) {
        int rc = local->read_shutdown ? unix_take_error(socket) : -EAGAIN;
        if (rc == 0) edo__rights_store(into, NULL);
        return rc;
    }
    size_t size = EDO__MIN(into->size, edo__rx_used(&local->rx));
    /* A read that meets descriptors takes them, and stops at the end of their send. */
    struct edo__rights *rights = first_rights(local);
    assert(!rights || rights->start >= local->rx.read);
    if (rights && rights->start >= local->rx.read + size) rights = NULL;
    if (rights) size = EDO__MIN(size, rights->end - local->rx.read);
    edo__rx_take(&local->rx, into, size);
    edo__rights_store(into, rights);
    if (rights && !(into->flags & MSG_PEEK)) drop_rights(rights);
    if (local->peer) edo__socket_wake_for(&local->peer->socket, POLLOUT);
    return (ssize_t)size;
}

/* Takes *rights, which may be NULL, if it sends anything. */
static ssize_t send_with(struct edo__sim_socket *socket, const struct edo__buffers *from,
                         struct edo__rights **rights) {
    struct unix_socket *local = unix_of(socket);
    if (local->write_shutdown) return -EPIPE;
    if (!local->peer) return -ENOTCONN;
    assert(!local->listening);
    size_t size = EDO__MIN(from->size, edo__rx_space(&local->peer->rx, limit_of(local)));
    if (size == 0) return -EAGAIN;
    edo_node *node = socket->resource.node;
    const edo_fault *fault = edo__fault_point(EDO_AT_SEND, node, node, NULL, size);
    if (fault && fault->kind == EDO_INJECT_SHORT_WRITE) size = (size_t)fault->size;
    if (*rights) add_rights(local->peer, EDO_STEAL(*rights), size);
    edo__rx_put(&local->peer->rx, from, size);
    edo__buffers_sent(from, size, "sent on a Unix socket");
    EDO__COUNT_WORK(BYTE_MOVED, size);
    edo__socket_wake_for(&local->peer->socket, POLLIN);
    return (ssize_t)size;
}

static ssize_t unix_send(struct edo__sim_socket *socket, const struct edo__buffers *from) {
    struct edo__rights *rights = NULL;
    ssize_t result = edo__rights_pack(&rights, socket, from);
    if (result == 0) result = send_with(socket, from, &rights);
    if (rights) edo__rights_ops->drop(rights);
    return result;
}

static struct edo__rx_ring *unix_incoming(struct edo__sim_socket *socket) {
    return &unix_of(socket)->rx;
}

const struct edo__protocol edo__unix = {
    .type = SOCK_STREAM,
    .size = sizeof(struct unix_socket),
    .ready = unix_ready,
    .events = unix_events,
    .unread = unix_unread,
    .take_error = unix_take_error,
    .receive = unix_receive,
    .send = unix_send,
    .close = unix_close,
    .bind = unix_bind,
    .connect = unix_connect,
    .address = unix_address,
    .shutdown = unix_shutdown,
    .init = unix_init,
    .incoming = unix_incoming,
    .listen = unix_listen,
    .accept = unix_accept,
    .settings_changed = edo__socket_wake,
};
