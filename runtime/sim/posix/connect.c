/* connect, after Linux's inet_stream_connect. A TCP connect outlives the call that began it. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/socket.h"

struct edo__connecting {
    edo_op op;
    struct edo__sim_task owner_task; /* never runs: it only holds the pending operation */
    struct edo__posix_socket *socket;
    struct edo__event end;
    int result;
};

int edo__take_connect_error(struct edo__posix_socket *socket) {
    int error = socket->error;
    socket->error = 0;
    return -error;
}

static void free_connecting(struct edo__posix_socket *socket) {
    edo__operations_drop(&socket->connecting->owner_task);
    edo__event_cancel(&socket->connecting->end);
    edo__sim_free(EDO_STEAL(socket->connecting));
}

void edo__connect_cancel(struct edo__posix_socket *socket) {
    if (!socket->connecting) return;
    free_connecting(socket);
    socket->unreported = false;
    socket->inner->protocol->disconnect(socket->inner);
}

static void finish_connecting(struct edo__event *event) {
    const struct edo__connecting *connecting = EDO__CONTAINER(event, struct edo__connecting, end);
    struct edo__posix_socket *socket = connecting->socket;
    assert(socket->connecting == connecting);
    socket->error = -connecting->result;
    socket->failed = connecting->result < 0;
    free_connecting(socket);
    if (socket->failed) socket->inner->protocol->disconnect(socket->inner);
    edo__notify_ready(&socket->description, POLLHUP);
}

/* The network is still using the connection that failed, so its end is an event of its own. */
static void complete(edo_op *op, ssize_t result) {
    struct edo__connecting *connecting = EDO__CONTAINER(op, struct edo__connecting, op);
    connecting->result = (int)result;
    edo__event_after(&connecting->end, 0);
}

/* -EINPROGRESS once it is under way. */
static int begin_connecting(struct edo__posix_socket *socket, const struct sockaddr *address,
                            socklen_t size) {
    assert(edo__is_tcp(socket));
    assert(!socket->connecting);
    struct edo__connecting *connecting = edo__sim_new(sizeof *connecting);
    *connecting = (struct edo__connecting){
        .op.complete = complete, .socket = socket, .end.fire = finish_connecting};
    edo__list_init(&connecting->owner_task.operations);
    ssize_t result = EDO__NETWORK(connect, &connecting->op, socket->number, address, size);
    if (result != EDO_PENDING) {
        edo__sim_free(connecting);
        return (int)result;
    }
    edo__operations_hand_over(&connecting->owner_task);
    socket->connecting = connecting;
    socket->unreported = true;
    socket->error = 0;
    return -EINPROGRESS;
}

static int connect_tcp(struct edo__posix_socket *socket, const struct sockaddr *address,
                       socklen_t size, edo_instant until) {
    int unfinished = -EALREADY;
    if (!socket->unreported) {
        unfinished = begin_connecting(socket, address, size);
        if (unfinished != -EINPROGRESS) return unfinished;
    }
    while (socket->connecting) {
        if (!until || !edo__await_ready("a connection", &socket->description, POLLOUT, until))
            return edo__unless_interrupted(unfinished, until);
    }
    const struct edo__protocol *tcp = socket->inner->protocol;
    bool failed = socket->failed;
    if (!failed && !edo__tcp_has_peer(socket->inner)) { /* it was made, and is already over */
        failed = true;
        socket->error = -tcp->take_error(socket->inner);
        tcp->disconnect(socket->inner);
    }
    socket->unreported = socket->failed = false;
    if (failed) edo__notify_ready(&socket->description, POLLHUP); /* it is unconnected again */
    return socket->error ? edo__take_connect_error(socket) : failed ? -ECONNABORTED : 0;
}

static int connect_socket(int descriptor, const struct sockaddr *address, socklen_t size) {
    EDO__POSIX_SOCKET(socket, descriptor);
    if (size < sizeof address->sa_family) return -EINVAL;
    if (!address) return -EFAULT;
    if (address->sa_family == AF_UNSPEC && edo__is_tcp(socket))
        edo__not_simulated("connect with AF_UNSPEC on a TCP socket");
    if (address->sa_family == AF_UNSPEC && edo__is_datagram(socket)) {
        socket->inner->protocol->disconnect(socket->inner);
        return 0;
    }
    edo_instant until = edo__socket_deadline(socket, socket->options.send_timeout, 0);
    edo__begin_blocking_call();
    if (edo__is_tcp(socket)) return connect_tcp(socket, address, size, until);
    for (;;) {
        int rc = EDO__NETWORK(try_connect, socket->number, address, size);
        if (rc != -EAGAIN || edo__is_udp(socket) || edo_now() >= until) return rc;
        if (edo__handler_is_due()) return edo__unless_interrupted(rc, until);
        edo__await_ready("room in a listener's queue", &socket->description, 0,
                         EDO__MIN(until, edo_after(EDO__RETRY_AFTER)));
    }
}

int edo__connect(int descriptor, const struct sockaddr *address, socklen_t size) {
    return EDO__INTERRUPTIBLE(connect_socket(descriptor, address, size));
}
