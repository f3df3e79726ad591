/* Making TCP connections: listening, accepting and connecting. */
#include "runtime/address.h"
#include "runtime/alloc.h"
#include "runtime/socket.h"
#include "runtime/trace.h"

#include <netinet/tcp.h>
#include <poll.h>

enum { DEFAULT_BACKLOG = 4096 };

struct edo_listener {
    struct edo__socket socket;
    uint16_t port;
};

static int switch_on(const edo_network_provider *network, int socket, int level, int name) {
    int on = 1;
    return EDO__CALL(*network, set_option, socket, level, name, &on, sizeof on);
}

/* Prepares a new socket for one address: 0 or an error. */
typedef int (*socket_setup)(edo_task *self, int socket, const edo_ip_address *address,
                            const void *options);

/* Errors that say only that this machine lacks an address family, so that any other is news. */
static bool is_unusable_family(int error) {
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL || error == -ENETUNREACH;
}

/* Returns a socket that is set up for the first of the endpoint's addresses that works. */
static int open_first(edo_task *self, const struct edo__endpoint *endpoint, socket_setup setup,
                      const void *options) {
    const edo_network_provider *network = &self->runtime->providers.network;
    int error = -EAFNOSUPPORT;
    for (size_t i = 0; i < endpoint->count; i++) {
        const edo_ip_address *address = &endpoint->addresses[i];
        int socket = EDO__CALL(*network, open, address->any.sa_family, SOCK_STREAM);
        int rc = socket < 0 ? socket : setup(self, socket, address, options);
        if (rc == 0) return socket;
        if (socket >= 0) EDO__CALL(*network, close, socket);
        if (rc == -ECANCELED || rc == -ETIME) return rc;
        if (is_unusable_family(error) || !is_unusable_family(rc)) error = rc;
    }
    return error;
}

static int open_socket(edo_task *self, const char *address, socket_setup setup,
                       const void *options) {
    struct edo__endpoint endpoint;
    int rc = edo__endpoint_parse(&endpoint, address);
    if (rc == 0) rc = edo__network_enter(self);
    if (rc == 0 && endpoint.count == 0) rc = edo__endpoint_resolve(&endpoint, self);
    return rc < 0 ? rc : open_first(self, &endpoint, setup, options);
}

/* ---- Listening ---- */

static int set_up_listener(edo_task *self, int socket, const edo_ip_address *address,
                           const void *arg) {
    const edo_listen_options *options = arg;
    const edo_network_provider *network = &self->runtime->providers.network;
    int rc = switch_on(network, socket, SOL_SOCKET, SO_REUSEADDR);
    /* Accepted sockets inherit it, which saves a system call for each. */
    if (rc == 0) rc = switch_on(network, socket, IPPROTO_TCP, TCP_NODELAY);
    if (rc == 0) rc = EDO__CALL(*network, bind, socket, &address->any, edo__address_size(address));
    int backlog = options && options->backlog ? options->backlog : DEFAULT_BACKLOG;
    return rc < 0 ? rc : EDO__CALL(*network, listen, socket, backlog);
}

int edo_tcp_listen(edo_listener **out, const char *address, const edo_listen_options *options) {
    if (!out || !address || (options && (options->backlog < 0 || !EDO__RESERVED_IS_ZERO(options))))
        return -EINVAL;
    edo_task *self = edo__self();
    const edo_network_provider *network = &self->runtime->providers.network;
    int socket = open_socket(self, address, set_up_listener, options);
    if (socket < 0) {
        EDO__TRACE(self->runtime, EDO__INFO, "listens on %s: %s", address, EDO__RESULT(socket));
        return socket;
    }
    edo_ip_address local = {0};
    int rc = EDO__CALL(*network, local_address, socket, &local.any, &(socklen_t){sizeof local});
    edo_listener *listener = rc < 0 ? NULL : edo__alloc(sizeof *listener);
    if (!listener) {
        EDO__CALL(*network, close, socket);
        return rc < 0 ? rc : -ENOMEM;
    }
    edo__socket_init(&listener->socket, self->runtime, socket);
    listener->port = edo__address_port(&local);
    EDO__TRACE(self->runtime, EDO__INFO, "listens on %s: socket %d, port %d", address, socket,
               listener->port);
    *out = listener;
    return 0;
}

uint16_t edo_listener_port(const edo_listener *listener) {
    return listener ? listener->port : 0;
}

void edo_listener_close(edo_listener *listener) {
    if (listener) edo__socket_close(&listener->socket);
}

edo_listener *edo_listener_ref(edo_listener *listener) {
    if (listener) edo__ref(&listener->socket.refs);
    return listener;
}

void edo_listener_unref(edo_listener *listener) {
    if (listener && edo__socket_unref(&listener->socket)) edo__free(listener);
}

/* ---- Accepting and connecting ---- */

/* A stream is allocated before its connection is made, so that none is made and then lost. */
static int finish_stream(edo_stream **out, edo_stream *stream, edo_task *self, int socket) {
    if (socket < 0) {
        edo__free(stream);
        return socket;
    }
    edo__socket_init(&stream->socket, self->runtime, socket);
    *out = stream;
    return 0;
}

static int attempt_accept(struct edo__waiter *waiter, struct edo__list *woken) {
    return edo_try_accept(waiter->item, waiter->object);
}

static const struct edo__kind accepting = EDO__ON_SOCKET("a connection", attempt_accept, POLLIN);

static ssize_t await_client(edo_task *self, struct edo__socket *listener) {
    struct edo__io io;
    ssize_t result = EDO__CALL(self->runtime->providers.network, accept, edo__io_begin(&io, self),
                               listener->descriptor);
    if (result != EDO_PENDING) return result;
    result = edo__socket_await(listener, &io, &accepting);
    if (result != -ECANCELED && result != -ETIME) return result;
    /* A client wakes only one of the accepts that wait, and that may have been this one. */
    int client = EDO__CALL(self->runtime->providers.network, try_accept, listener->descriptor);
    return client < 0 ? result : client;
}

static int accept_socket(edo_task *self, struct edo__socket *listener, bool may_wait) {
    int rc = edo__socket_acquire(listener, EDO__ANY_USE);
    if (rc < 0) return rc;
    ssize_t result = 0;
    do {
        result = may_wait ? await_client(self, listener)
                          : EDO__CALL(self->runtime->providers.network, try_accept,
                                      listener->descriptor);
    } while (result == -EINTR || result == -ECONNABORTED); /* a client's trouble, not ours */
    if (result < 0 && edo__socket_closed(listener)) result = -EBADF;
    EDO__TRACE(self->runtime, EDO__DEBUG, "accepts on socket %d: %s", listener->descriptor,
               EDO__RESULT(result));
    edo__socket_release(listener, EDO__ANY_USE);
    return (int)result;
}

static int accept_stream(edo_stream **out, edo_listener *listener, bool may_wait) {
    if (!out || !listener) return -EINVAL;
    edo_task *self = edo__self();
    int rc = may_wait ? edo__network_enter(self) : self->blocking ? -EPERM : 0;
    if (rc < 0) return rc;
    edo_stream *stream = edo__alloc(sizeof *stream);
    if (!stream) return -ENOMEM;
    return finish_stream(out, stream, self, accept_socket(self, &listener->socket, may_wait));
}

int edo_accept(edo_stream **out, edo_listener *listener) {
    return accept_stream(out, listener, true);
}

int edo_try_accept(edo_stream **out, edo_listener *listener) {
    return accept_stream(out, listener, false);
}

edo_case edo_on_accept(edo_stream **out, edo_listener *listener) {
    if (!out || !listener) return EDO__BAD_CASE;
    return edo__case(EDO__WAITER(&accepting, &listener->socket, waiters, .item = (void *)out));
}

static int set_up_connection(edo_task *self, int socket, const edo_ip_address *address,
                             const void *arg) {
    const edo_connect_options *options = arg;
    const edo_network_provider *network = &self->runtime->providers.network;
    int rc = options && options->nagle ? 0 : switch_on(network, socket, IPPROTO_TCP, TCP_NODELAY);
    if (rc < 0) return rc;
    struct edo__io io;
    ssize_t result = EDO__CALL(*network, connect, edo__io_begin(&io, self), socket, &address->any,
                               edo__address_size(address));
    if (result == EDO_PENDING) result = edo__io_await_or_cancel(&io, "a connect to complete");
    return (int)result;
}

int edo_tcp_connect(edo_stream **out, const char *address, const edo_connect_options *options) {
    if (!out || !address || (options && !EDO__RESERVED_IS_ZERO(options))) return -EINVAL;
    edo_task *self = edo__self();
    edo_stream *stream = edo__alloc(sizeof *stream);
    if (!stream) return -ENOMEM;
    int socket = open_socket(self, address, set_up_connection, options);
    EDO__TRACE(self->runtime, EDO__DEBUG, "connects to %s: %s", address, EDO__RESULT(socket));
    return finish_stream(out, stream, self, socket);
}
