/* The network provider: what all protocols share, such as finding a socket and waiting on it. */
#include "runtime/sim/net/socket.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/net.h"
#include "runtime/sim/net/tcp.h"

#include <poll.h>
#include <string.h>

enum call { ACCEPT, CONNECT, READ, WRITE, RECEIVE_MESSAGE, SEND_MESSAGE, POLL };

/* What a call has besides its buffer. */
union argument {
    size_t size;       /* READ, WRITE */
    int message_flags; /* RECEIVE_MESSAGE, SEND_MESSAGE */
    short events;      /* POLL */
};
#define ARGUMENT(...) ((union argument){__VA_ARGS__})

struct request {
    struct edo__operation operation;
    enum call call;
    void *buffer; /* or a msghdr */
    union argument argument;
    ssize_t result; /* if its event fires */
};

static_assert(sizeof(struct request) <= sizeof((edo_op){0}.backend), "it lives in the op");

void edo__net_begin(void) {
    edo__ports_begin();
    edo__links_begin();
    edo__cuts_begin();
    edo__wire_begin();
    edo__unix_begin();
}

/* ---- Opening, finding and closing ---- */

static void destroy(struct edo__resource *resource) {
    struct edo__sim_socket *socket = EDO__CONTAINER(resource, struct edo__sim_socket, resource);
    /* Only a task of another node can be waiting, and only when this one crashes. */
    while (!edo__list_empty(&socket->operations))
        edo__operation_complete(
            EDO__CONTAINER(socket->operations.next, struct edo__operation, link), -EBADF);
    socket->protocol->close(socket);
    edo__sim_free(socket);
}

static void destroy_alias(struct edo__resource *resource) {
    edo__sim_free(resource);
}

int edo__socket_alias_open(struct edo__socket_alias *alias) {
    assert(alias->socket->owner);
    return edo__resource_open(&alias->resource, destroy_alias);
}

struct edo__socket_alias *edo__socket_alias_find(int number) {
    return (struct edo__socket_alias *)edo__resource_find(number, destroy_alias);
}

static struct edo__sim_socket *find(int number) {
    struct edo__resource *resource = edo__resource_find(number, destroy);
    if (EDO__LIKELY(resource)) return (struct edo__sim_socket *)resource;
    const struct edo__socket_alias *alias = edo__socket_alias_find(number);
    return alias ? alias->socket : NULL;
}

struct edo__sim_socket *edo__sim_socket_find(int number) {
    return find(number);
}

/* For the calls that a pipe refuses. */
static int find_socket(struct edo__sim_socket **out, int number) {
    *out = find(number);
    return !*out ? -EBADF : (*out)->family == AF_UNSPEC ? -ENOTSOCK : 0;
}

void *edo__sim_socket_new(const struct edo__protocol *protocol, edo_node *node, int family) {
    assert(protocol->size >= sizeof(struct edo__sim_socket));
    struct edo__sim_socket *socket = edo__sim_new(protocol->size);
    socket->resource.node = node;
    socket->protocol = protocol;
    socket->family = family;
    socket->settings = edo__default_settings;
    edo__list_init(&socket->operations);
    if (protocol->init) protocol->init(socket);
    return socket;
}

int edo__sim_socket_open(struct edo__sim_socket *socket) {
    return edo__resource_open(&socket->resource, destroy);
}

/* Has a new socket hold a descriptor that was admitted. Returns its number, or passes an error on.
 */
static int with_ticket(int number, const struct edo__sim_task *asker, const char *kind) {
    if (number < 0) return number;
    struct edo__resource *resource = &find(number)->resource;
    resource->ticket = edo__ticket_take(resource->node, asker, 0, kind);
    return number;
}

static bool admits(unsigned descriptors) {
    return edo__descriptors_admit(edo__world.node, edo__world.sim_task, 0, descriptors);
}

static int net_open(void *context, int family, int type) {
    if (family != AF_INET && family != AF_INET6 && family != AF_UNIX) return -EAFNOSUPPORT;
    const struct edo__protocol *protocol = family == AF_UNIX ? &edo__unix : &edo__tcp;
    if (type == SOCK_DGRAM) protocol = family == AF_UNIX ? &edo__unix_datagram : &edo__udp;
    if (type != protocol->type) return -ESOCKTNOSUPPORT;
    if (!admits(1)) return -EMFILE;
    return with_ticket(edo__sim_socket_open(edo__sim_socket_new(protocol, edo__world.node, family)),
                       edo__world.sim_task,
                       family == AF_UNIX    ? "Unix socket"
                       : type == SOCK_DGRAM ? "UDP socket"
                                            : "TCP socket");
}

static int open_two(void (*make)(edo_node *node, int numbers[2]), int numbers[2],
                    const char *kind) {
    if (!admits(2)) return -EMFILE;
    make(edo__world.node, numbers);
    for (size_t i = 0; i < 2; i++) with_ticket(numbers[i], edo__world.sim_task, kind);
    return 0;
}

static int net_pair(void *context, int sockets[2]) {
    return open_two(edo__unix_pair, sockets, "Unix socket");
}

static int net_datagram_pair(void *context, int sockets[2]) {
    return open_two(edo__unix_datagram_pair, sockets, "Unix socket");
}

static int net_pipe(void *context, int ends[2]) {
    return open_two(edo__pipe_open, ends, "pipe end");
}

static void net_close(void *context, int number) {
    struct edo__sim_socket *socket = find(number);
    if (socket && socket->resource.number != number) {
        struct edo__socket_alias *alias = edo__socket_alias_find(number);
        alias->close(alias);
    } else if (socket && socket->owner) {
        socket->owner->close(socket->owner);
    } else if (socket) {
        edo__resource_close(&socket->resource);
    }
}

/* ---- Calls that never wait ---- */

static int net_set_option(void *context, int number, int level, int name, const void *value,
                          socklen_t size) {
    struct edo__sim_socket *socket = NULL;
    int rc = find_socket(&socket, number);
    return rc < 0 ? rc : edo__settings_set(socket, level, name, value, size);
}

static int net_get_option(void *context, int number, int level, int name, void *value,
                          socklen_t *size) {
    struct edo__sim_socket *socket = NULL;
    int rc = find_socket(&socket, number);
    return rc < 0 ? rc : edo__settings_get(socket, level, name, value, size);
}

static int net_bind(void *context, int number, const struct sockaddr *address, socklen_t size) {
    struct edo__sim_socket *socket = NULL;
    edo_address own;
    int rc = find_socket(&socket, number);
    if (rc == 0) rc = edo_address_from_sockaddr(&own, address, size);
    return rc < 0 ? rc : socket->protocol->bind(socket, &own);
}

static int net_listen(void *context, int number, int backlog) {
    struct edo__sim_socket *socket = NULL;
    int rc = find_socket(&socket, number);
    if (rc == 0 && !socket->protocol->listen) rc = -EOPNOTSUPP;
    return rc < 0 ? rc
                  : socket->protocol->listen(socket, EDO__MIN((unsigned)backlog, EDO__MAX_BACKLOG));
}

static int get_address(int number, bool of_peer, struct sockaddr *address, socklen_t *size) {
    struct edo__sim_socket *socket = NULL;
    edo_address whole;
    int rc = find_socket(&socket, number);
    if (rc == 0) rc = socket->protocol->address(socket, of_peer, &whole);
    if (rc != 0) return rc;
    memcpy(address, &whole.local, EDO__MIN(*size, whole.size));
    *size = whole.size;
    return 0;
}

static int net_local_address(void *context, int number, struct sockaddr *address, socklen_t *size) {
    return get_address(number, false, address, size);
}

static int net_peer_address(void *context, int number, struct sockaddr *address, socklen_t *size) {
    return get_address(number, true, address, size);
}

static int net_shutdown(void *context, int number, int how) {
    struct edo__sim_socket *socket = NULL;
    int rc = find_socket(&socket, number);
    return rc < 0 ? rc : socket->protocol->shutdown(socket, how);
}

/* ---- Attempts: each gives -EAGAIN where its operation would wait ---- */

static ssize_t attempt_message(struct edo__sim_socket *socket, enum call call,
                               struct edo__buffers *buffers, const void *given) {
    struct msghdr *message = buffers->message = edo__buffers_locate(buffers, given);
    buffers->parts = edo__buffers_locate(buffers, message->msg_iov);
    for (size_t i = 0; i < message->msg_iovlen; i++)
        buffers->size += EDO__MIN(buffers->parts[i].iov_len, EDO__MAX_TRANSFER - buffers->size);
    return (call == SEND_MESSAGE ? socket->protocol->send : socket->protocol->receive)(socket,
                                                                                       buffers);
}

/* Linux looks for a descriptor first, so without one even an empty backlog gives -EMFILE. */
static int attempt_accept(struct edo__sim_socket *listener, const struct edo__sim_task *asker) {
    if (!edo__descriptors_admit(listener->resource.node, asker, 0, 1)) return -EMFILE;
    if (!listener->protocol->accept) return -EOPNOTSUPP;
    return with_ticket(listener->protocol->accept(listener), asker, "accepted connection");
}

static inline ssize_t call_protocol(struct edo__sim_socket *socket, struct edo__sim_task *sim_task,
                                    const struct edo__domain_member *owner, enum call call,
                                    void *buffer, union argument argument) {
    const struct edo__protocol *protocol = socket->protocol;
    switch (call) {
    case READ:
    case WRITE:
        return (call == READ ? protocol->receive : protocol->send)(
            socket, &(struct edo__buffers){&(struct iovec){buffer, argument.size}, argument.size,
                                           .owner = owner, .sim_task = sim_task});
    case ACCEPT: return attempt_accept(socket, sim_task);
    case POLL:
        if (!protocol->ready(socket, (size_t)argument.events)) return -EAGAIN;
        return protocol->events(socket) & (argument.events | POLLERR | POLLHUP | POLLNVAL);
    case CONNECT: return protocol->connected(socket);
    default:
        return attempt_message(socket, call,
                               &(struct edo__buffers){.owner = owner,
                                                      .sim_task = sim_task,
                                                      .flags = argument.message_flags},
                               buffer);
    }
}

static struct edo__rx_ring *incoming(struct edo__sim_socket *socket) {
    return socket->protocol->incoming ? socket->protocol->incoming(socket) : NULL;
}

/* Orders the task after what the result tells of the other side. buffers.c sees to the bytes. */
static void order_after_peer(struct edo__sim_socket *socket, struct edo__sim_task *sim_task,
                             enum call call, ssize_t result) {
    if (result == -EAGAIN || call == CONNECT || (call == ACCEPT && result < 0)) return;
    struct edo__rx_ring *rx = incoming(call == ACCEPT ? find((int)result) : socket);
    if (!rx) return;
    bool is_readable = call == POLL && (result & POLLIN);
    if (call == ACCEPT)
        edo__race_check->acquire_for(sim_task, rx->order.connected);
    else if (is_readable && edo__rx_used(rx) > 0)
        edo__order_read(&rx->order, sim_task, rx->read + 1, rx->read);
    else if (call == POLL ? result & (POLLIN | POLLHUP | POLLERR) : result <= 0)
        edo__race_check->acquire_for(sim_task, rx->order.ended);
}

/* `waiting` is the task whose operation was pending, or NULL for the running task. */
static inline ssize_t attempt(struct edo__sim_socket *socket, struct edo__sim_task *waiting,
                              enum call call, void *buffer, union argument argument) {
    if (!socket) return -EBADF;
    struct edo__sim_task *sim_task = waiting ? waiting : edo__world.sim_task;
    ssize_t result = call_protocol(socket, sim_task, waiting ? &waiting->domain_member : NULL, call,
                                   buffer, argument);
    if (EDO__UNLIKELY(edo__race_check) && sim_task)
        order_after_peer(socket, sim_task, call, result);
    return result;
}

/* One that finds nothing takes a system call's time, so that a loop of them gets its answer. */
static inline ssize_t try_once(int number, enum call call, void *buffer, union argument argument) {
    ssize_t result = attempt(find(number), NULL, call, buffer, argument);
    if (result == -EAGAIN && edo__world.sim_task) edo__clock_system_call();
    return result;
}

static int net_try_accept(void *context, int number) {
    return (int)try_once(number, ACCEPT, NULL, ARGUMENT(0));
}

static ssize_t net_try_read(void *context, int number, void *buffer, size_t size) {
    return try_once(number, READ, buffer, ARGUMENT(.size = size));
}

static ssize_t net_try_write(void *context, int number, const void *data, size_t size) {
    return try_once(number, WRITE, (void *)data, ARGUMENT(.size = size));
}

static ssize_t net_try_receive_message(void *context, int number, struct msghdr *message,
                                       int flags) {
    return try_once(number, RECEIVE_MESSAGE, message, ARGUMENT(.message_flags = flags));
}

static ssize_t net_try_send_message(void *context, int number, const struct msghdr *message) {
    return try_once(number, SEND_MESSAGE, (void *)message, ARGUMENT(.message_flags = 0));
}

/* Each stops at a message that fails, and gives that error only for the first. */
static int net_try_receive_messages(void *context, int number, struct mmsghdr *messages,
                                    unsigned count, int flags) {
    for (unsigned i = 0; i < count; i++) {
        /* Linux keeps an error that comes later for the next call. */
        const struct edo__sim_socket *socket = find(number);
        if (i > 0 && (socket->protocol->events(socket) & (POLLIN | POLLERR)) != POLLIN)
            return (int)i;
        ssize_t size = net_try_receive_message(context, number, &messages[i].msg_hdr, flags);
        if (size < 0) return i > 0 ? (int)i : (int)size;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}

static int net_try_send_messages(void *context, int number, struct mmsghdr *messages,
                                 unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        ssize_t size = net_try_send_message(context, number, &messages[i].msg_hdr);
        if (size < 0) return i > 0 ? (int)i : (int)size;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}

static int net_try_poll(void *context, int number, short events) {
    return (int)try_once(number, POLL, NULL, ARGUMENT(.events = events));
}

/* ---- Operations ---- */

static bool can_proceed(const struct edo__sim_socket *socket, const struct request *request) {
    switch (request->call) {
    case CONNECT: return socket->protocol->connected(socket) != -EAGAIN;
    case POLL: return socket->protocol->ready(socket, (size_t)request->argument.events);
    case WRITE:
    case SEND_MESSAGE: return socket->protocol->ready(socket, POLLOUT);
    default: return socket->protocol->ready(socket, POLLIN);
    }
}

/* An attempt can wake this socket again, recursively. So the request leaves the list first, and the
 * loop restarts afterwards. */
void edo__socket_wake_for(struct edo__sim_socket *socket, int events) {
    if (!socket) return;
    if (EDO__UNLIKELY(socket->owner)) socket->owner->notify_ready(socket->owner, events);
    for (struct edo__list *link = socket->operations.next; link != &socket->operations;) {
        struct request *request = EDO__CONTAINER(link, struct request, operation.link);
        link = link->next;
        if (!can_proceed(socket, request)) {
            /* Any number may wait for a client or a datagram, and all for the same thing. */
            if (request->call == ACCEPT || socket->protocol == &edo__udp) return;
            continue;
        }
        edo__list_remove(&request->operation.link);
        edo__operation_complete(&request->operation,
                                attempt(socket, request->operation.sim_task, request->call,
                                        request->buffer, request->argument));
        link = socket->operations.next;
    }
}

void edo__socket_wake(struct edo__sim_socket *socket) {
    edo__socket_wake_for(socket, POLLIN | POLLOUT | POLLHUP);
}

static void complete_when_due(struct edo__event *event) {
    struct request *request = EDO__CONTAINER(event, struct request, operation.event);
    edo__operation_complete(&request->operation, request->result);
}

/* Unless something else completes it first. */
static ssize_t complete_after(struct request *request, edo_duration delay, ssize_t result) {
    request->result = result;
    request->operation.event.fire = complete_when_due;
    edo__event_after(&request->operation.event, delay);
    return EDO_PENDING;
}

static struct request *wait_on(edo_op *op, struct edo__sim_socket *socket, enum call call,
                               void *buffer, union argument argument) {
    struct request *request = edo__operation_begin(op, NULL);
    request->call = call;
    request->buffer = buffer;
    request->argument = argument;
    if (socket) edo__list_push(&socket->operations, &request->operation.link);
    return request;
}

static inline ssize_t perform(edo_op *op, int number, enum call call, void *buffer,
                              union argument argument) {
    struct edo__sim_socket *socket = find(number);
    ssize_t result = attempt(socket, NULL, call, buffer, argument);
    if (result == -EAGAIN) {
        wait_on(op, socket, call, buffer, argument);
        return EDO_PENDING;
    }
    if (call != POLL) edo__scheduler_maybe_yield();
    return result;
}

static ssize_t net_accept(void *context, edo_op *op, int number) {
    return perform(op, number, ACCEPT, NULL, ARGUMENT(0));
}

static ssize_t net_read(void *context, edo_op *op, int number, void *buffer, size_t size) {
    return perform(op, number, READ, buffer, ARGUMENT(.size = size));
}

static ssize_t net_write(void *context, edo_op *op, int number, const void *data, size_t size) {
    return perform(op, number, WRITE, (void *)data, ARGUMENT(.size = size));
}

static ssize_t net_receive_message(void *context, edo_op *op, int number, struct msghdr *message,
                                   int flags) {
    return perform(op, number, RECEIVE_MESSAGE, message, ARGUMENT(.message_flags = flags));
}

static ssize_t net_send_message(void *context, edo_op *op, int number,
                                const struct msghdr *message) {
    return perform(op, number, SEND_MESSAGE, (void *)message, ARGUMENT(.message_flags = 0));
}

static ssize_t net_poll(void *context, edo_op *op, int number, short events) {
    return perform(op, number, POLL, NULL, ARGUMENT(.events = events));
}

static void net_cancel(void *context, edo_op *op) {
    struct request *request = (struct request *)(void *)op->backend;
    if (edo__list_linked(&request->operation.link)) edo__list_remove(&request->operation.link);
    complete_after(request, 0, -ECANCELED);
}

/* ---- Connecting and looking names up ---- */

edo_duration edo__round_trip(void) {
    return edo__latency_of(edo__draw("latency", 0), EDO_US(200), EDO_MS(2), 0);
}

ssize_t edo__connect_pend(edo_op *op, struct edo__sim_socket *socket, edo_duration delay,
                          ssize_t result) {
    assert(result < 0); /* success comes only from the socket */
    return complete_after(wait_on(op, socket, CONNECT, NULL, ARGUMENT(0)), delay, result);
}

static ssize_t net_connect(void *context, edo_op *op, int number, const struct sockaddr *address,
                           socklen_t size) {
    struct edo__sim_socket *socket = NULL;
    edo_address own;
    int rc = find_socket(&socket, number);
    if (rc == 0) rc = edo_address_from_sockaddr(&own, address, size);
    return rc < 0 ? rc : socket->protocol->connect(socket, op, &own);
}

static int net_try_connect(void *context, int number, const struct sockaddr *address,
                           socklen_t size) {
    return (int)net_connect(context, NULL, number, address, size);
}

static ssize_t net_resolve(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                           size_t capacity) {
    /* The resolver needs one for its files and its socket, but lookups share it or wait for it. */
    if (!admits(1))
        return complete_after(edo__operation_begin(op, NULL), edo__round_trip() / 4, -EMFILE);
    const edo_node *named = edo_sim_node_named(host);
    bool fails = named && edo__fault_point(EDO_AT_LOOKUP, edo__world.node, named, NULL, 0);
    return complete_after(edo__operation_begin(op, NULL), edo__round_trip() / 4,
                          fails ? -ENXIO : edo__resolve(host, addresses, capacity));
}

const edo_network_provider edo__sim_network = {
    .size = sizeof(edo_network_provider),
    .open = net_open,
    .set_option = net_set_option,
    .bind = net_bind,
    .listen = net_listen,
    .local_address = net_local_address,
    .shutdown = net_shutdown,
    .close = net_close,
    .try_accept = net_try_accept,
    .try_read = net_try_read,
    .try_write = net_try_write,
    .try_poll = net_try_poll,
    .resolve = net_resolve,
    .connect = net_connect,
    .accept = net_accept,
    .read = net_read,
    .write = net_write,
    .poll = net_poll,
    .cancel = net_cancel,
    .get_option = net_get_option,
    .peer_address = net_peer_address,
    .pair = net_pair,
    .pipe = net_pipe,
    .try_connect = net_try_connect,
    .try_receive_message = net_try_receive_message,
    .try_send_message = net_try_send_message,
    .receive_message = net_receive_message,
    .send_message = net_send_message,
    .try_receive_messages = net_try_receive_messages,
    .try_send_messages = net_try_send_messages,
    .datagram_pair = net_datagram_pair,
};
