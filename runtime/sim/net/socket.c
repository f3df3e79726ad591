/* The network provider: sockets, and the operations that wait on them. */
#include "runtime/sim/draw.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/net/link.h"
#include "runtime/sim/net/net.h"
#include "runtime/sim/net/tcp.h"

#include <poll.h>

#define CONNECT_TIMEOUT EDO_SEC(127)
#define NEIGHBOUR_TIMEOUT EDO_SEC(3) /* until a silent address on the network is unreachable */
enum { MAX_BACKLOG = 4096 };

enum call { ACCEPT, CONNECT, READ, WRITE, POLL };

struct request {
    struct edo__operation operation;
    enum call call;
    void *buffer;
    size_t size;    /* or the events of a poll */
    ssize_t result; /* if its event fires */
    const char *host;
};

static_assert(sizeof(struct request) <= sizeof((edo_op){0}.backend), "it lives in the op");

void edo__net_begin(void) {
    edo__hosts_begin();
    edo__wire_begin();
}

/* ---- Sockets ---- */

static void destroy(struct edo__descriptor *descriptor) {
    struct edo__sim_socket *socket = EDO__CONTAINER(descriptor, struct edo__sim_socket, descriptor);
    /* Only a task of another node can be waiting, and only when this one crashes. */
    while (!edo__list_empty(&socket->operations))
        edo__operation_complete(
            EDO__CONTAINER(socket->operations.next, struct edo__operation, link), -EBADF);
    edo__listener_stop(socket);
    if (socket->end) edo__end_close(socket->end);
    edo__sim_free(socket);
}

static struct edo__sim_socket *find(int number) {
    return (struct edo__sim_socket *)edo__descriptor_find(number, destroy);
}

static struct edo__sim_socket *socket_new(edo_node *node, int family) {
    struct edo__sim_socket *socket = edo__sim_new(sizeof *socket);
    socket->descriptor.node = node;
    socket->family = family;
    edo__list_init(&socket->operations);
    edo__list_init(&socket->opening);
    edo__list_init(&socket->established);
    edo__descriptor_open(&socket->descriptor, destroy);
    return socket;
}

static int net_open(void *context, int family, int type) {
    if (family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
    if (type != SOCK_STREAM) return -ESOCKTNOSUPPORT;
    return socket_new(edo__world.node, family)->descriptor.number;
}

static void net_close(void *context, int number) {
    struct edo__sim_socket *socket = find(number);
    if (socket) edo__descriptor_close(&socket->descriptor);
}

/* The others only tune what is drawn here anyway. */
static int net_set_option(void *context, int number, int level, int name, const void *value,
                          socklen_t size) {
    struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    if (size < sizeof(int)) return -EINVAL;
    if (level == SOL_SOCKET && name == SO_REUSEADDR) socket->binding.reusable = *(const int *)value;
    return 0;
}

static int net_bind(void *context, int number, const struct sockaddr *address, socklen_t size) {
    struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    struct edo__ip ip;
    int rc =
        socket->binding.address.port ? -EINVAL : edo__ip_from(&ip, socket->family, address, size);
    return rc < 0 ? rc : edo__bind(socket->descriptor.node, &socket->binding, ip);
}

static int net_listen(void *context, int number, int backlog) {
    struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    if (socket->end || !socket->binding.address.port) return -EINVAL;
    if (edo__binding_contested(socket->descriptor.node, &socket->binding)) return -EADDRINUSE;
    socket->binding.listening = true;
    socket->backlog = EDO__MIN((unsigned)backlog, MAX_BACKLOG);
    return 0;
}

static int net_local_address(void *context, int number, struct sockaddr *address, socklen_t *size) {
    const struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    edo__ip_store(socket->end ? &socket->end->address : &socket->binding.address, socket->family,
                  address, size);
    return 0;
}

static int net_shutdown(void *context, int number, int how) {
    struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    if (socket->end) return edo__end_shutdown(socket->end, how);
    if (!socket->binding.listening) return -ENOTCONN;
    if (how != SHUT_WR) edo__listener_stop(socket);
    edo__socket_serve(socket);
    return 0;
}

/* ---- Attempts: each gives -EAGAIN where its operation would wait ---- */

static int accept_from(struct edo__sim_socket *listener) {
    if (!listener->binding.listening) return -EINVAL;
    struct edo__end *end = edo__listener_take(listener);
    if (!end) return -EAGAIN;
    end->socket = socket_new(listener->descriptor.node, listener->family);
    end->socket->end = end;
    return end->socket->descriptor.number;
}

static bool is_ready(const struct edo__sim_socket *socket, size_t events) {
    const struct edo__end *end = socket->end;
    if (!end) return !socket->binding.listening || !edo__list_empty(&socket->established);
    return ((events & POLLIN) && edo__end_readable(end)) ||
           ((events & POLLOUT) && edo__end_writable(end));
}

static ssize_t attempt(struct edo__sim_socket *socket, enum call call, void *buffer, size_t size) {
    if (!socket) return -EBADF;
    struct edo__end *end = socket->end;
    switch (call) {
    case READ: return end ? edo__end_read(end, buffer, size) : -ENOTCONN;
    case WRITE: return end ? edo__end_write(end, buffer, size) : -EPIPE;
    case ACCEPT: return accept_from(socket);
    case POLL: return is_ready(socket, size) ? 0 : -EAGAIN;
    case CONNECT: break;
    }
    assert(end);
    return end->state == EDO__OPENING ? -EAGAIN : -end->error;
}

static int net_try_accept(void *context, int number) {
    return (int)attempt(find(number), ACCEPT, NULL, 0);
}

static ssize_t net_try_read(void *context, int number, void *buffer, size_t size) {
    return attempt(find(number), READ, buffer, size);
}

static ssize_t net_try_write(void *context, int number, const void *data, size_t size) {
    return attempt(find(number), WRITE, (void *)data, size);
}

static int net_try_poll(void *context, int number, short events) {
    return (int)attempt(find(number), POLL, NULL, (size_t)events);
}

/* ---- Operations ---- */

static bool can_go_ahead(const struct edo__sim_socket *socket, const struct request *request) {
    switch (request->call) {
    case CONNECT: assert(socket->end); return socket->end->state != EDO__OPENING;
    case POLL: return is_ready(socket, request->size);
    default: return is_ready(socket, request->call == WRITE ? POLLOUT : POLLIN);
    }
}

/* An attempt can serve this socket in turn, so the request is out of the list meanwhile and the
 * walk then starts over. */
void edo__socket_serve(struct edo__sim_socket *socket) {
    if (!socket) return;
    for (struct edo__list *link = socket->operations.next; link != &socket->operations;) {
        struct request *request = EDO__CONTAINER(link, struct request, operation.link);
        link = link->next;
        if (!can_go_ahead(socket, request)) continue;
        edo__list_remove(&request->operation.link);
        void *buffer = edo__operation_locate(&request->operation, request->buffer);
        edo__operation_complete(&request->operation,
                                attempt(socket, request->call, buffer, request->size));
        link = socket->operations.next;
    }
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
                               void *buffer, size_t size) {
    struct request *request = edo__operation_begin(op, NULL);
    request->call = call;
    request->buffer = buffer;
    request->size = size;
    edo__list_push(&socket->operations, &request->operation.link);
    return request;
}

static inline ssize_t perform(edo_op *op, int number, enum call call, void *buffer, size_t size) {
    struct edo__sim_socket *socket = find(number);
    ssize_t result = attempt(socket, call, buffer, size);
    if (result == -EAGAIN) {
        wait_on(op, socket, call, buffer, size);
        return EDO_PENDING;
    }
    if (call != POLL) edo__scheduler_step_aside();
    return result;
}

static ssize_t net_accept(void *context, edo_op *op, int number) {
    return perform(op, number, ACCEPT, NULL, 0);
}

static ssize_t net_read(void *context, edo_op *op, int number, void *buffer, size_t size) {
    return perform(op, number, READ, buffer, size);
}

static ssize_t net_write(void *context, edo_op *op, int number, const void *data, size_t size) {
    return perform(op, number, WRITE, (void *)data, size);
}

static ssize_t net_poll(void *context, edo_op *op, int number, short events) {
    return perform(op, number, POLL, NULL, (size_t)events);
}

static void net_cancel(void *context, edo_op *op) {
    struct request *request = (struct request *)(void *)op->backend;
    if (edo__list_linked(&request->operation.link)) edo__list_remove(&request->operation.link);
    complete_after(request, 0, -ECANCELED);
}

/* ---- Connecting and looking names up ---- */

static edo_duration round_trip(void) {
    return edo__latency_of(edo__draw("latency", 0), EDO_US(200), EDO_MS(2), 0);
}

static ssize_t dial(edo_op *op, struct edo__sim_socket *socket, edo_node *server,
                    const struct edo__ip *address) {
    edo_node *node = socket->descriptor.node;
    const edo_fault *fault = edo__fault_meet(EDO_AT_CONNECT, node, server, NULL, 0);
    if (fault && fault->kind != EDO_INJECT_CONNECT_DROPPED)
        return complete_after(edo__operation_begin(op, NULL), round_trip(),
                              fault->kind == EDO_INJECT_CONNECT_REFUSED ? -ECONNREFUSED
                                                                        : -EHOSTUNREACH);
    struct edo__end *end = socket->end = edo__connection_new(node, server);
    end->socket = socket;
    end->address = socket->binding.address;
    end->peer->address = *address;
    if (!fault || fault->duration > 0) edo__wire_send(end, EDO__SYN, fault ? fault->duration : 0);
    return complete_after(wait_on(op, socket, CONNECT, NULL, 0), CONNECT_TIMEOUT, -ETIMEDOUT);
}

static ssize_t net_connect(void *context, edo_op *op, int number, const struct sockaddr *address,
                           socklen_t size) {
    struct edo__sim_socket *socket = find(number);
    if (!socket) return -EBADF;
    if (socket->end || socket->binding.listening) return -EISCONN;
    struct edo__ip ip;
    int rc = edo__ip_from(&ip, socket->family, address, size);
    if (rc < 0) return rc;
    edo_node *node = socket->descriptor.node;
    edo_node *server = edo__route(node, &ip);
    if (!server && !edo__ip_is_near(&ip)) return -ENETUNREACH;
    if (!server)
        return complete_after(edo__operation_begin(op, NULL), NEIGHBOUR_TIMEOUT, -EHOSTUNREACH);
    if (!socket->binding.address.port) rc = edo__bind_to_reach(node, &socket->binding, &ip);
    return rc < 0 ? rc : dial(op, socket, server, &ip);
}

static ssize_t net_resolve(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                           size_t capacity) {
    const edo_node *named = edo_sim_node_named(host);
    bool fails = named && edo__fault_meet(EDO_AT_LOOKUP, edo__world.node, named, NULL, 0);
    return complete_after(edo__operation_begin(op, NULL), round_trip() / 4,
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
};
