/* Makes sockets and pipes, and binds, listens and accepts. */
#include "runtime/sim/posix/socket.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/handlers.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CREATION_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC) /* which are also the O_ flags */

enum { TYPE_BITS = 0xf };

/* ---- The description ---- */

static struct edo__posix_socket *socket_of(struct edo__description *description) {
    return (struct edo__posix_socket *)description;
}

static void close_socket(struct edo__description *description) {
    struct edo__posix_socket *socket = socket_of(description);
    edo__connect_cancel(socket);
    edo__close_aliases(socket);
    assert(socket->inner->owner == &socket->owner);
    socket->inner->owner = NULL;
    EDO__NETWORK(close, socket->number);
}

static int stat_socket(struct edo__description *description, struct stat *out) {
    bool is_pipe = socket_of(description)->inner->family == AF_UNSPEC;
    *out = (struct stat){.st_mode = is_pipe ? S_IFIFO | S_IRUSR | S_IWUSR : S_IFSOCK | ACCESSPERMS,
                         .st_ino = (ino_t)socket_of(description)->number,
                         .st_nlink = 1,
                         .st_blksize = 4096};
    return 0;
}

static ssize_t queued_bytes(const struct edo__posix_socket *socket, unsigned long request) {
    if (request == FIONREAD) return socket->inner->protocol->unread(socket->inner);
    if (edo__is_tcp(socket) && (request == SIOCOUTQ || request == SIOCOUTQNSD))
        return edo__tcp_outgoing(socket->inner, request == SIOCOUTQNSD);
    return edo__is_udp(socket) && request == SIOCOUTQ ? 0 : -ENOSYS; /* a datagram leaves at once */
}

static int do_ioctl(struct edo__description *description, unsigned long request, void *argument) {
    ssize_t size = request == FIOASYNC ? 0 : queued_bytes(socket_of(description), request);
    if (size < 0 || !argument) return size < 0 ? (int)size : -EFAULT;
    if (request == FIOASYNC)
        description->flags = (description->flags & ~O_ASYNC) | (*(int *)argument ? O_ASYNC : 0);
    else
        *(int *)argument = (int)size;
    return 0;
}

static int do_fcntl(struct edo__description *description, int command, void *argument) {
    struct edo__sim_socket *inner = socket_of(description)->inner;
    if (command == F_GETPIPE_SZ || command == F_SETPIPE_SZ) {
        if (inner->family != AF_UNSPEC) return -EBADF;
        return command == F_GETPIPE_SZ ? edo__pipe_capacity(inner)
                                       : edo__pipe_resize(inner, (unsigned)(uintptr_t)argument);
    }
    if (command == F_GETOWN) return socket_of(description)->signal_owner;
    if (command != F_SETOWN) return -ENOSYS;
    int owner = (int)(intptr_t)argument;
    if (owner != 0 && owner != getpid()) return -ENOSYS;
    socket_of(description)->signal_owner = owner;
    return 0;
}

static int events_of(struct edo__description *description) {
    const struct edo__posix_socket *socket = socket_of(description);
    if (socket->connecting) return 0;
    int events = socket->inner->protocol->events(socket->inner);
    /* Who has seen the end of the stream may count on one read for all before it. */
    if (events & POLLRDHUP) socket->inner->protocol->unread(socket->inner);
    if (socket->failed || socket->stopped_reading) events |= POLLIN | POLLRDHUP;
    if (socket->stopped_reading && socket->stopped_writing) events |= POLLHUP;
    return events | (socket->error ? POLLERR : 0);
}

static const struct edo__description_ops kind = {
    .close = close_socket,
    .stat = stat_socket,
    .read = edo__socket_read,
    .write = edo__socket_write,
    .fcntl = do_fcntl,
    .ioctl = do_ioctl,
    .events = events_of,
};

struct edo__posix_socket *edo__as_socket_or_pipe(struct edo__description *description) {
    return description->kind == &kind ? socket_of(description) : NULL;
}

int edo__check_socket(struct edo__description *description) {
    if (!description) return -EBADF;
    return description->kind == &kind && socket_of(description)->inner->family != AF_UNSPEC
               ? 0
               : -ENOTSOCK;
}

edo_instant edo__socket_deadline(const struct edo__posix_socket *socket, edo_duration timeout,
                                 int flags) {
    if (flags & MSG_DONTWAIT || socket->description.flags & O_NONBLOCK || timeout < 0) return 0;
    return timeout > 0 ? edo_after(timeout) : EDO_FOREVER;
}

/* ---- Making them ---- */

static void notify_ready(struct edo__socket_owner *owner, int events) {
    struct edo__posix_socket *socket = EDO__CONTAINER(owner, struct edo__posix_socket, owner);
    if (EDO__UNLIKELY(socket->signal_owner) && socket->description.flags & O_ASYNC &&
        socket->inner->resource.node->state != EDO__DOWN &&
        events_of(&socket->description) & POLLIN)
        edo__not_simulated("SIGIO from a socket or a pipe with O_ASYNC");
    edo__notify_ready(&socket->description, events);
}

/* Closing one of edo's handles closes the descriptor that it adopted, unless the caller is on
 * another node. */
static void close_adopted(struct edo__socket_owner *owner) {
    struct edo__posix_socket *socket = EDO__CONTAINER(owner, struct edo__posix_socket, owner);
    int descriptor = socket->adopted;
    socket->adopted = 0;
    if (socket->inner->resource.node == edo__world.node)
        edo__sim_descriptor_hooks.close(descriptor);
}

int edo__socket_open_descriptor(int number, int flags, const struct edo__posix_options *options) {
    if (number < 0) return edo__yield_if_refused(number);
    struct edo__sim_socket *inner = edo__sim_socket_find(number);
    if (!inner) edo__not_simulated("a socket that a provider's wrapper made up");
    struct edo__posix_socket *socket = edo__sim_new(sizeof *socket);
    *socket = (struct edo__posix_socket){
        {.kind = &kind}, number, inner, .owner = {notify_ready, close_adopted}};
    edo__list_init(&socket->aliases);
    if (options) socket->options = *options;
    inner->owner = &socket->owner;
    int ticket = inner->resource.ticket;
    inner->resource.ticket = 0;
    return edo__description_open(&socket->description, flags, ticket);
}

static int open_descriptor_pair(const int numbers[2], int first_flags, int second_flags,
                                int out[2]) {
    out[0] = edo__socket_open_descriptor(numbers[0], first_flags, NULL);
    out[1] = edo__socket_open_descriptor(numbers[1], second_flags, NULL);
    return 0;
}

static int check_socket_type(int family, int type, int protocol) {
    if (type & ~(TYPE_BITS | CREATION_FLAGS)) return -EINVAL;
    type &= TYPE_BITS;
    if (family <= AF_UNSPEC || family >= AF_MAX) return -EAFNOSUPPORT;
    if (type == 0 || type > SOCK_PACKET) return -EINVAL;
    bool has_type = type == SOCK_STREAM || type == SOCK_DGRAM;
    bool is_ip = has_type && (family == AF_INET || family == AF_INET6);
    if (is_ip && (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP))
        return (protocol == IPPROTO_TCP) == (type == SOCK_STREAM) ? 0 : -EPROTONOSUPPORT;
    if (protocol == 0 && (is_ip || (has_type && family == AF_UNIX))) return 0;
    char what[80];
    (void)snprintf(what, sizeof what, "a socket of family %d, type %d and protocol %d", family,
                   type, protocol);
    edo__not_simulated(what);
}

static int open_socket(int family, int type, int protocol) {
    int rc = check_socket_type(family, type, protocol);
    if (rc < 0) return rc;
    return edo__socket_open_descriptor(EDO__NETWORK(open, family, type & TYPE_BITS),
                                       O_RDWR | (type & CREATION_FLAGS), NULL);
}

static int open_pair(int family, int type, int protocol, int out[2]) {
    int numbers[2];
    int flags = O_RDWR | (type & CREATION_FLAGS);
    int rc = out ? check_socket_type(family, type, protocol) : -EFAULT;
    if (rc == 0 && family != AF_UNIX) rc = -EOPNOTSUPP;
    if (rc == 0)
        rc = (type & TYPE_BITS) == SOCK_DGRAM ? EDO__NETWORK(datagram_pair, numbers)
                                              : EDO__NETWORK(pair, numbers);
    return rc != 0 ? edo__yield_if_refused(rc) : open_descriptor_pair(numbers, flags, flags, out);
}

static int open_pipe(int out[2], int flags) {
    if (flags & O_DIRECT) edo__not_simulated("a pipe with O_DIRECT");
    if (flags & ~CREATION_FLAGS) return -EINVAL;
    int numbers[2];
    int rc = out ? EDO__NETWORK(pipe, numbers) : -EFAULT;
    if (rc != 0) return edo__yield_if_refused(rc);
    return open_descriptor_pair(numbers, O_RDONLY | flags, O_WRONLY | flags, out);
}

/* ---- Addresses ---- */

static int bind_socket(int descriptor, const struct sockaddr *address, socklen_t size) {
    EDO__POSIX_SOCKET(socket, descriptor);
    return address ? EDO__NETWORK(bind, socket->number, address, size) : -EFAULT;
}

int edo__bind_if_unbound(struct edo__posix_socket *socket) {
    edo_address address;
    if (socket->inner->family == AF_UNIX) return 0;
    int rc = socket->inner->protocol->address(socket->inner, false, &address);
    if (rc < 0 || edo_address_port(&address) != 0) return rc;
    int no_port = socket->inner->settings.bind_no_port; /* this is when it gets one */
    socket->inner->settings.bind_no_port = false;
    rc = EDO__NETWORK(bind, socket->number, &address.any, address.size);
    socket->inner->settings.bind_no_port = no_port;
    return rc;
}

static int check_address_buffer(const struct sockaddr *address, const socklen_t *size) {
    if (!size || (!address && *size > 0)) return -EFAULT;
    return (int)*size < 0 ? -EINVAL : 0;
}

static int get_address(int descriptor, bool of_peer, struct sockaddr *address, socklen_t *size) {
    EDO__POSIX_SOCKET(socket, descriptor);
    int rc = check_address_buffer(address, size);
    if (rc < 0) return rc;
    struct sockaddr nowhere;
    if (!address) address = &nowhere;
    if (!of_peer) return EDO__NETWORK(local_address, socket->number, address, size);
    if (edo__is_tcp(socket) && (socket->connecting || !edo__tcp_has_peer(socket->inner)))
        return -ENOTCONN;
    return EDO__NETWORK(peer_address, socket->number, address, size);
}

/* ---- Listening ---- */

static int listen_on(int descriptor, int backlog) {
    EDO__POSIX_SOCKET(socket, descriptor);
    if (socket->unreported) return -EINVAL;
    int rc = edo__is_tcp(socket) ? edo__bind_if_unbound(socket) : 0;
    if (rc == 0) rc = EDO__NETWORK(listen, socket->number, backlog);
    if (rc == 0) socket->listening = true;
    return rc;
}

static int await_client(int descriptor, struct sockaddr *address, socklen_t *size, int flags) {
    EDO__POSIX_SOCKET(listener, descriptor);
    int number = flags & ~CREATION_FLAGS ? -EINVAL
                 : address               ? check_address_buffer(address, size)
                                         : 0;
    if (number < 0) return number;
    edo_instant until = edo__socket_deadline(listener, listener->options.receive_timeout, 0);
    edo__begin_blocking_call();
    do number = EDO__NETWORK(try_accept, listener->number);
    while (number == -EAGAIN && until &&
           edo__await_ready("a connection", &listener->description, POLLIN, until));
    if (number == -EAGAIN) return edo__unless_interrupted(number, until);
    if (number >= 0 && address) (void)EDO__NETWORK(peer_address, number, address, size);
    return edo__socket_open_descriptor(number, O_RDWR | flags, &listener->options);
}

static int accept_on(int descriptor, struct sockaddr *address, socklen_t *size, int flags) {
    return EDO__INTERRUPTIBLE(await_client(descriptor, address, size, flags));
}

static int shut_down(int descriptor, int how) {
    EDO__POSIX_SOCKET(socket, descriptor);
    if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) return -EINVAL;
    if (socket->connecting) {
        edo__connect_cancel(socket);
        socket->error = ECONNRESET;
        edo__notify_ready(&socket->description, POLLHUP);
        return 0;
    }
    if (!socket->failed) socket->unreported = false;
    if (edo__is_tcp(socket) && how != SHUT_WR) socket->listening = false;
    if (edo__is_datagram(socket)) { /* Linux does this even where it then gives ENOTCONN */
        socket->stopped_reading |= how != SHUT_WR;
        socket->stopped_writing |= how != SHUT_RD;
        edo__notify_ready(&socket->description, POLLHUP);
    }
    return EDO__NETWORK(shutdown, socket->number, how);
}

const struct edo__socket_hooks edo__sim_socket_hooks = {
    .socket = open_socket,
    .socketpair = open_pair,
    .pipe2 = open_pipe,
    .bind = bind_socket,
    .listen = listen_on,
    .accept4 = accept_on,
    .connect = edo__connect,
    .shutdown = shut_down,
    .address = get_address,
    .setsockopt = edo__setsockopt,
    .getsockopt = edo__getsockopt,
    .sendmsg = edo__sendmsg,
    .recvmsg = edo__recvmsg,
};
