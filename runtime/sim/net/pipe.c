/* Pipes. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/socket.h"

#include <limits.h>
#include <poll.h>

enum { DEFAULT_CAPACITY = 64 << 10, MAX_CAPACITY = 1 << 20 }; /* as on Linux by default */

struct pipe_end {
    struct edo__sim_socket socket;
    struct pipe_end *other; /* until that is closed */
    bool reads;
    size_t capacity;        /* the same at both ends */
    struct edo__rx_ring rx; /* only the reader's has bytes */
    size_t abandoned;       /* the writer's: what the reader left unread */
};

static struct pipe_end *end_of(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct pipe_end, socket);
}

static bool pipe_ready(const struct edo__sim_socket *socket, size_t events) {
    const struct pipe_end *end = end_of(socket);
    if (!end->other) return true;
    if (end->reads) return (events & POLLIN) && edo__rx_used(&end->rx) > 0;
    return (events & POLLOUT) && edo__rx_space(&end->other->rx, end->capacity) >= PIPE_BUF;
}

static int pipe_events(const struct edo__sim_socket *socket) {
    const struct pipe_end *end = end_of(socket);
    if (end->reads) return (edo__rx_used(&end->rx) ? POLLIN : 0) | (end->other ? 0 : POLLHUP);
    if (!end->other) return POLLOUT | POLLERR;
    return pipe_ready(socket, POLLOUT) ? POLLOUT : 0;
}

static ssize_t pipe_unread(struct edo__sim_socket *socket) {
    const struct pipe_end *reader = end_of(socket)->reads ? end_of(socket) : end_of(socket)->other;
    return (ssize_t)(reader ? edo__rx_used(&reader->rx) : end_of(socket)->abandoned);
}

static ssize_t pipe_receive(struct edo__sim_socket *socket, const struct edo__buffers *into) {
    struct pipe_end *end = end_of(socket);
    if (!end->reads) return -EBADF;
    size_t size = EDO__MIN(into->size, edo__rx_used(&end->rx));
    if (size == 0) return end->other ? -EAGAIN : 0;
    bool was_full = end->other && !pipe_ready(&end->other->socket, POLLOUT);
    edo__rx_take(&end->rx, into, size);
    if (was_full) edo__socket_wake_for(&end->other->socket, POLLOUT);
    return (ssize_t)size;
}

/* A write of up to PIPE_BUF bytes is whole or nothing, under faults too. */
static ssize_t pipe_send(struct edo__sim_socket *socket, const struct edo__buffers *from) {
    struct pipe_end *reader = end_of(socket)->other;
    if (end_of(socket)->reads) return -EBADF;
    if (!reader) return -EPIPE;
    size_t size = EDO__MIN(from->size, edo__rx_space(&reader->rx, reader->capacity));
    bool atomic = from->size <= PIPE_BUF;
    if (size == 0 || (atomic && size < from->size)) return -EAGAIN;
    edo_node *node = socket->resource.node;
    const edo_fault *fault = edo__fault_point(EDO_AT_SEND, node, node, NULL, atomic ? 1 : size);
    if (fault && fault->kind == EDO_INJECT_SHORT_WRITE) size = (size_t)fault->size;
    edo__rx_put(&reader->rx, from, size);
    assert(!atomic || size == from->size);
    assert(edo__rx_used(&reader->rx) <= reader->capacity);
    edo__buffers_sent(from, size, "wrote to a pipe");
    EDO__COUNT_WORK(BYTE_MOVED, size);
    edo__socket_wake_for(&reader->socket, POLLIN);
    return (ssize_t)size;
}

static void pipe_close(struct edo__sim_socket *socket) {
    struct pipe_end *other = end_of(socket)->other;
    edo__rx_destroy(&end_of(socket)->rx);
    if (!other) return;
    assert(other->other == end_of(socket));
    assert(other->reads != end_of(socket)->reads);
    other->other = NULL;
    edo__order_end(&other->rx.order);
    other->abandoned = edo__rx_used(&end_of(socket)->rx);
    edo__socket_wake(&other->socket);
}

static struct edo__rx_ring *pipe_incoming(struct edo__sim_socket *socket) {
    return &end_of(socket)->rx;
}

static const struct edo__protocol protocol = {
    .size = sizeof(struct pipe_end),
    .ready = pipe_ready,
    .events = pipe_events,
    .unread = pipe_unread,
    .receive = pipe_receive,
    .send = pipe_send,
    .close = pipe_close,
    .incoming = pipe_incoming,
};

void edo__pipe_open(edo_node *node, int ends[2]) {
    struct pipe_end *reader = edo__sim_socket_new(&protocol, node, AF_UNSPEC);
    struct pipe_end *writer = edo__sim_socket_new(&protocol, node, AF_UNSPEC);
    reader->reads = true;
    reader->capacity = writer->capacity = DEFAULT_CAPACITY;
    reader->other = writer;
    writer->other = reader;
    ends[0] = edo__sim_socket_open(&reader->socket);
    ends[1] = edo__sim_socket_open(&writer->socket);
}

int edo__pipe_capacity(const struct edo__sim_socket *socket) {
    assert(socket->family == AF_UNSPEC);
    return (int)end_of(socket)->capacity;
}

int edo__pipe_resize(struct edo__sim_socket *socket, unsigned size) {
    assert(socket->family == AF_UNSPEC);
    if (size > 1U << 31) return -EINVAL;
    if (size > MAX_CAPACITY) return -EPERM;
    size_t capacity = PIPE_BUF;
    while (capacity < size) capacity *= 2;
    if ((size_t)pipe_unread(socket) > capacity) return -EBUSY;
    struct pipe_end *end = end_of(socket), *writer = end->reads ? end->other : end;
    bool was_full = writer && !pipe_ready(&writer->socket, POLLOUT);
    end->capacity = capacity;
    if (end->other) end->other->capacity = capacity;
    if (was_full && pipe_ready(&writer->socket, POLLOUT))
        edo__socket_wake_for(&writer->socket, POLLOUT);
    return (int)capacity;
}
