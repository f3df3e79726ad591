/* The network provider: the kernel's sockets. */
#include "runtime/real/providers.h"
#include "runtime/real/ready.h"
#include "runtime/real/slot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int net_open(void *context, int family, int type) {
    return edo__set_type(edo__errno_result(socket(family, type | EDO__SOCKET_FLAGS, 0)),
                         type == SOCK_STREAM && family != AF_UNIX ? EDO__TCP_SOCKET
                                                                  : EDO__ANY_FILE);
}

static int net_set_option(void *context, int socket, int level, int name, const void *value,
                          socklen_t size) {
    return edo__errno_result(setsockopt(socket, level, name, value, size));
}

static int net_get_option(void *context, int socket, int level, int name, void *value,
                          socklen_t *size) {
    return edo__errno_result(getsockopt(socket, level, name, value, size));
}

static int net_pair(void *context, int sockets[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM | EDO__SOCKET_FLAGS, 0, sockets) < 0) return -errno;
    /* A forked child may have closed the numbers' last files by itself. */
    edo__set_type(sockets[0], EDO__ANY_FILE);
    edo__set_type(sockets[1], EDO__ANY_FILE);
    return 0;
}

static int net_pipe(void *context, int ends[2]) {
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) return -errno;
    edo__set_type(ends[0], EDO__OWN_PIPE);
    edo__set_type(ends[1], EDO__OWN_PIPE);
    return 0;
}

static int net_bind(void *context, int socket, const struct sockaddr *address, socklen_t size) {
    return edo__errno_result(bind(socket, address, size));
}

static int net_listen(void *context, int socket, int backlog) {
    return edo__errno_result(listen(socket, backlog));
}

static int net_local_address(void *context, int socket, struct sockaddr *address, socklen_t *size) {
    return edo__errno_result(getsockname(socket, address, size));
}

/* SO_PEERNAME still answers once the connection has ended, but only if it is asked for no more than
 * the address's size, which is that of the local one. */
static int net_peer_address(void *context, int socket, struct sockaddr *address, socklen_t *size) {
    socklen_t capacity = *size;
    if (getpeername(socket, address, size) == 0) return 0;
    if (errno != ENOTCONN || getsockname(socket, address, size) < 0) return -errno;
    *size = EDO__MIN(*size, capacity);
    return edo__errno_result(getsockopt(socket, SOL_SOCKET, SO_PEERNAME, address, size));
}

static int net_shutdown(void *context, int socket, int how) {
    return edo__errno_result(shutdown(socket, how));
}

static void net_close(void *context, int socket) {
    edo__forget_descriptor(socket);
    close(socket);
}

static int net_try_connect(void *context, int socket, const struct sockaddr *address,
                           socklen_t size) {
    return edo__errno_result(connect(socket, address, size));
}

static ssize_t net_try_send_message(void *context, int socket, const struct msghdr *message) {
    return edo__send_message(socket, message);
}

/* The ring pays when it saves system calls. A send that has no others to go with it saves none. */
static bool sends_at_once(void) {
    struct edo__worker *worker = edo__this_worker;
    return worker->driver.ops == &edo__epoll_ops || edo__can_move(edo__current) ||
           (worker->driver.in_ring == 0 && !edo__worker_has_tasks(worker));
}

/* A send in the ring ends its task's step. A task that only writes would so move one piece a turn,
 * and a local reader would be woken for each. */
static bool follows_a_send(int socket) {
    struct edo__slot *slot = edo__epoll_slot(edo__this_worker->driver.epoll, socket);
    if (!slot) return false;
    bool follows = slot->sending;
    slot->sending = true;
    return follows;
}

static ssize_t net_poll(void *context, edo_op *op, int socket, short events) {
    struct edo__request *request = edo__request_begin(op, EDO__POLL, socket);
    request->poll.events = events;
    return edo__request_submit(request);
}

static ssize_t net_connect(void *context, edo_op *op, int socket, const struct sockaddr *address,
                           socklen_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__CONNECT, socket);
    request->connect.address = address;
    request->connect.size = size;
    return edo__request_submit(request);
}

static ssize_t net_accept(void *context, edo_op *op, int socket) {
    return edo__request_submit(edo__request_begin(op, EDO__ACCEPT, socket));
}

static ssize_t net_read(void *context, edo_op *op, int socket, void *buffer, size_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__RECEIVE, socket);
    request->receive.buffer = buffer;
    request->receive.size = size;
    return edo__request_submit(request);
}

static ssize_t net_write(void *context, edo_op *op, int socket, const void *data, size_t size) {
    bool at_once = sends_at_once() || follows_a_send(socket);
    ssize_t result = at_once ? edo__send(socket, data, size) : -EAGAIN;
    if (result != -EAGAIN) return result;
    struct edo__request *request = edo__request_begin(op, EDO__SEND, socket);
    request->attempted = at_once;
    request->send.data = data;
    request->send.size = size;
    return edo__request_submit(request);
}

static ssize_t net_receive_message(void *context, edo_op *op, int socket, struct msghdr *message,
                                   int flags) {
    struct edo__request *request = edo__request_begin(op, EDO__RECEIVE_MESSAGE, socket);
    request->receive_message.message = message;
    request->receive_message.flags = flags;
    return edo__request_submit(request);
}

static ssize_t net_send_message(void *context, edo_op *op, int socket,
                                const struct msghdr *message) {
    bool at_once = sends_at_once() || (message->msg_iovlen > 1 && follows_a_send(socket));
    ssize_t result = at_once ? edo__send_message(socket, message) : -EAGAIN;
    if (result != -EAGAIN) return result;
    struct edo__request *request = edo__request_begin(op, EDO__SEND_MESSAGE, socket);
    request->attempted = at_once;
    request->send_message.message = message;
    return edo__request_submit(request);
}

static void net_cancel(void *context, edo_op *op) {
    struct edo__request *request = edo__request_of(op);
    struct edo__driver *driver = &request->worker->driver;
    if (request->kind == EDO__LOOKUP)
        edo__lookup_cancel(request);
    else if (request->in_ring)
        edo__uring_cancel(driver, request);
    else
        edo__epoll_cancel(driver, request);
}

/* ---- The program's descriptors. Each is its own socket. ---- */

/* A socket option's value, or an error. */
static int option_of(int descriptor, int name) {
    int value = 0;
    int rc = getsockopt(descriptor, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return rc < 0 ? -errno : value;
}

static int net_identify(void *context, int descriptor, edo_descriptor_kind *kind) {
    int type = option_of(descriptor, SO_TYPE);
    if (type == -ENOTSOCK)
        *kind = EDO_DESCRIPTOR_NOT_A_SOCKET;
    else if (type < 0)
        return type;
    else if (type == SOCK_STREAM)
        *kind =
            option_of(descriptor, SO_ACCEPTCONN) ? EDO_DESCRIPTOR_LISTENER : EDO_DESCRIPTOR_STREAM;
    else if (option_of(descriptor, SO_PROTOCOL) == IPPROTO_UDP ||
             (type == SOCK_DGRAM && option_of(descriptor, SO_DOMAIN) == AF_UNIX))
        *kind = EDO_DESCRIPTOR_UDP;
    else
        *kind = EDO_DESCRIPTOR_OTHER_SOCKET;
    return descriptor;
}

/* A terminal's POLLOUT does not say how much it takes, so a write needs O_NONBLOCK. Reopening it
 * gives an open file description of our own to set that on. Reopening a pseudoterminal's master
 * would make another terminal. */
static void reopen_terminal(int descriptor) {
    char path[32];
    int flags = fcntl(descriptor, F_GETFL);
    if (flags & O_NONBLOCK || !isatty(descriptor) || ioctl(descriptor, TIOCGPTN, &(int){0}) == 0)
        return;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    int own = open(path, (flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own < 0) return;
    dup3(own, descriptor, O_CLOEXEC);
    close(own);
}

static void net_adopt(void *context, int descriptor, edo_descriptor_kind kind) {
    edo__forget_descriptor(descriptor);
    if (kind == EDO_DESCRIPTOR_LISTENER && option_of(descriptor, SO_PROTOCOL) == IPPROTO_TCP)
        edo__set_type(descriptor, EDO__TCP_SOCKET);
    if (kind == EDO_DESCRIPTOR_NOT_A_SOCKET) reopen_terminal(descriptor);
    /* accept4(2) has nothing like MSG_DONTWAIT. */
    if (kind == EDO_DESCRIPTOR_LISTENER)
        (void)fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
    (void)fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

static int net_adopt_duplicate(void *context, int descriptor, edo_descriptor_kind kind) {
    int duplicate = edo__errno_result(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (duplicate >= 0) net_adopt(context, duplicate, kind);
    return duplicate;
}

static int net_lend(void *context, int socket) {
    /* The program may now change how it reads, as with kernel TLS. */
    return edo__set_type(socket, EDO__ANY_FILE);
}

static int net_watch(void *context, int descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) return -EBADF;
    bool is_first = atomic_fetch_add(&edo__descriptor(descriptor)->pollers, 1) == 0;
    return edo__set_type(descriptor, is_first ? EDO__WATCHED : EDO__ANY_FILE);
}

static void net_unwatch(void *context, int socket) {
    edo__forget_descriptor(socket);
    atomic_fetch_sub(&edo__descriptor(socket)->pollers, 1);
}

const edo_network_provider edo__real_network = {
    .size = sizeof(edo_network_provider),
    .open = net_open,
    .set_option = net_set_option,
    .bind = net_bind,
    .listen = net_listen,
    .local_address = net_local_address,
    .shutdown = net_shutdown,
    .close = net_close,
    .try_accept = edo__try_accept,
    .try_read = edo__try_read,
    .try_write = edo__try_write,
    .try_poll = edo__try_poll,
    .poll = net_poll,
    .resolve = edo__lookup_start,
    .connect = net_connect,
    .accept = net_accept,
    .read = net_read,
    .write = net_write,
    .cancel = net_cancel,
    .get_option = net_get_option,
    .peer_address = net_peer_address,
    .pair = net_pair,
    .pipe = net_pipe,
    .try_connect = net_try_connect,
    .try_receive_message = edo__try_receive_message,
    .try_send_message = net_try_send_message,
    .receive_message = net_receive_message,
    .send_message = net_send_message,
    .identify = net_identify,
    .adopt = net_adopt,
    .adopt_duplicate = net_adopt_duplicate,
    .lend = net_lend,
    .watch = net_watch,
    .unwatch = net_unwatch,
    .try_receive_messages = edo__try_receive_messages,
    .try_send_messages = edo__try_send_messages,
    .datagram_pair = edo__datagram_pair,
};
