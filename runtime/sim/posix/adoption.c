/* Lets edo's own handles use a descriptor that libc's calls made, and the reverse. A handle needs a
 * socket of the network provider: an adopted descriptor has one, and a borrowed one gets a
 * stand-in. */
#include "runtime/sim/posix/socket.h"

#include "runtime/sim/core/memory.h"

#include <fcntl.h>
#include <unistd.h>

/* ---- Borrowing ---- */

/* It can only be polled. */
struct stand_in {
    struct edo__sim_socket socket;
    struct edo__observer observer;
    struct edo__description *description; /* until that is closed */
};

static struct stand_in *own(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct stand_in, socket);
}

static int events_of(const struct edo__sim_socket *socket) {
    return own(socket)->description ? edo__events_of(own(socket)->description) : POLLNVAL;
}

static bool is_ready(const struct edo__sim_socket *socket, size_t events) {
    return events_of(socket) & ((int)events | POLLERR | POLLHUP | POLLNVAL);
}

static void close_stand_in(struct edo__sim_socket *socket) {
    if (own(socket)->description) edo__list_remove(&own(socket)->observer.link);
}

static void notified(struct edo__observer *observer, int events) {
    edo__socket_wake(&EDO__CONTAINER(observer, struct stand_in, observer)->socket);
}

static void closing(struct edo__observer *observer) {
    EDO__CONTAINER(observer, struct stand_in, observer)->description = NULL;
    notified(observer, POLLNVAL);
}

static int open_stand_in(struct edo__description *description) {
    static const struct edo__protocol protocol = {.size = sizeof(struct stand_in),
                                                  .ready = is_ready,
                                                  .events = events_of,
                                                  .close = close_stand_in};
    struct stand_in *stand_in = edo__sim_socket_new(&protocol, edo__world.node, AF_UNSPEC);
    stand_in->observer = (struct edo__observer){.notified = notified, .closing = closing};
    stand_in->description = description;
    edo__list_push(&description->observers, &stand_in->observer.link);
    return edo__sim_socket_open(&stand_in->socket);
}

static int net_watch(void *context, int descriptor) {
    EDO__DESCRIPTION(description, descriptor);
    return description ? open_stand_in(description) : -EBADF;
}

/* ---- A second handle, as for a descriptor that was passed or duplicated ---- */

struct alias {
    struct edo__socket_alias base;
    struct edo__list link; /* in its socket's list */
    int descriptor;
    bool adopted; /* it is made when the descriptor is identified, and a failure may follow */
};

static void free_alias(struct alias *alias) {
    edo__list_remove(&alias->link);
    edo__resource_close(&alias->base.resource);
}

void edo__close_aliases(struct edo__posix_socket *socket) {
    while (!edo__list_empty(&socket->aliases))
        free_alias(EDO__CONTAINER(socket->aliases.next, struct alias, link));
}

/* As for the first handle, the descriptor stays open if the caller is on another node. */
static void close_alias(struct edo__socket_alias *base) {
    struct alias *alias = EDO__CONTAINER(base, struct alias, base);
    assert(alias->adopted);
    int descriptor = alias->descriptor;
    bool is_own = base->resource.node == edo__world.node;
    free_alias(alias);
    if (is_own) edo__sim_descriptor_hooks.close(descriptor);
}

/* NULL if the descriptor can have the socket's own number. */
static struct alias *alias_for(struct edo__posix_socket *socket, int descriptor) {
    EDO__LIST_EACH (link, &socket->aliases) {
        struct alias *alias = EDO__CONTAINER(link, struct alias, link);
        if (alias->descriptor == descriptor) return alias;
    }
    if (!socket->adopted || socket->adopted == descriptor) return NULL;
    struct alias *alias = edo__sim_new(sizeof *alias);
    *alias =
        (struct alias){{.socket = socket->inner, .close = close_alias}, .descriptor = descriptor};
    edo__list_push(&socket->aliases, &alias->link);
    edo__socket_alias_open(&alias->base);
    return alias;
}

/* ---- Adopting and lending ---- */

static edo_descriptor_kind kind_of(const struct edo__posix_socket *socket) {
    if (socket->inner->family == AF_UNSPEC) return EDO_DESCRIPTOR_NOT_A_SOCKET;
    if (edo__is_datagram(socket)) return EDO_DESCRIPTOR_UDP;
    return socket->listening ? EDO_DESCRIPTOR_LISTENER : EDO_DESCRIPTOR_STREAM;
}

static int net_identify(void *context, int descriptor, edo_descriptor_kind *kind) {
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    struct edo__posix_socket *socket = edo__as_socket_or_pipe(description);
    if (!socket) edo__not_simulated("adopting what is neither a socket nor a pipe");
    if (socket->connecting) edo__not_simulated("adopting a socket whose connect is under way");
    *kind = kind_of(socket);
    const struct alias *alias = alias_for(socket, descriptor);
    return alias ? alias->base.resource.number : socket->number;
}

/* The libc hooks pass these calls of fcntl to the simulator. */
static void net_adopt(void *context, int descriptor, edo_descriptor_kind kind) {
    EDO__DESCRIPTION(description, descriptor);
    struct edo__posix_socket *socket = edo__as_socket_or_pipe(description);
    struct alias *alias = alias_for(socket, descriptor);
    if (alias ? alias->adopted : socket->adopted)
        edo__not_simulated("adopting a descriptor that another handle has");
    if (alias)
        alias->adopted = true;
    else
        socket->adopted = descriptor;
    if (kind == EDO_DESCRIPTOR_LISTENER)
        (void)fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
    (void)fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

static int net_adopt_duplicate(void *context, int descriptor, edo_descriptor_kind kind) {
    int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (duplicate < 0) return -errno;
    net_adopt(context, duplicate, kind);
    return net_identify(context, duplicate, &kind);
}

static int net_lend(void *context, int number) {
    struct edo__sim_socket *inner = edo__sim_socket_find(number);
    if (!inner) return -EBADF;
    if (inner->resource.node != edo__world.node)
        edo__not_simulated("a descriptor for another node's handle");
    if (inner->resource.number != number)
        return EDO__CONTAINER(edo__socket_alias_find(number), struct alias, base)->descriptor;
    if (inner->owner) return EDO__CONTAINER(inner->owner, struct edo__posix_socket, owner)->adopted;
    int descriptor = edo__socket_open_descriptor(number, O_RDWR | O_NONBLOCK | O_CLOEXEC, NULL);
    assert(descriptor >= 0); /* it takes over the socket's ticket */
    struct edo__posix_socket *socket =
        EDO__CONTAINER(inner->owner, struct edo__posix_socket, owner);
    socket->listening = inner->protocol->unread(inner) == -EINVAL; /* which only a listener gives */
    socket->adopted = descriptor;
    return descriptor;
}

void edo__sim_add_descriptor_entries(edo_network_provider *network) {
    edo__rights_ops = &edo__posix_rights;
    network->identify = net_identify;
    network->adopt = net_adopt;
    network->adopt_duplicate = net_adopt_duplicate;
    network->lend = net_lend;
    network->watch = net_watch;
    network->unwatch = network->close; /* of the stand-in */
}
