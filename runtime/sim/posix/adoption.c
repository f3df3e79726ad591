/* Lets edo's own handles use a descriptor that libc's calls made, and the reverse. A handle needs a
 * socket of the network provider: an adopted descriptor has one, and a borrowed one gets a
 * stand-in. */
#include "runtime/sim/posix/socket.h"

#include <fcntl.h>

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

static void stirred(struct edo__observer *observer, int events) {
    edo__socket_serve(&EDO__CONTAINER(observer, struct stand_in, observer)->socket);
}

static void dismissed(struct edo__observer *observer) {
    EDO__CONTAINER(observer, struct stand_in, observer)->description = NULL;
    stirred(observer, POLLNVAL);
}

static int open_stand_in(struct edo__description *description) {
    static const struct edo__protocol protocol = {.size = sizeof(struct stand_in),
                                                  .ready = is_ready,
                                                  .events = events_of,
                                                  .close = close_stand_in};
    struct stand_in *stand_in = edo__sim_socket_new(&protocol, edo__world.node, AF_UNSPEC);
    stand_in->observer = (struct edo__observer){.stirred = stirred, .dismissed = dismissed};
    stand_in->description = description;
    edo__list_push(&description->observers, &stand_in->observer.link);
    return edo__sim_socket_open(&stand_in->socket);
}

int edo__sim_translate(const char *call, int descriptor, bool borrowed) {
    if (!edo__is_simulated(descriptor)) edo__world.runtime->backend->refuse(call);
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    if (borrowed) return open_stand_in(description);
    struct edo__posix_socket *socket = edo__as_socket_or_pipe(description);
    if (!socket) edo__not_simulated("adopting what is neither a socket nor a pipe");
    if (socket->dial) edo__not_simulated("adopting a socket whose connect is under way");
    return socket->number;
}

void edo__sim_adopted(int descriptor) {
    EDO__DESCRIPTION(description, descriptor);
    struct edo__posix_socket *socket = edo__as_socket_or_pipe(description);
    if (socket->adopted) edo__not_simulated("adopting a socket that another handle has");
    socket->adopted = descriptor;
}

int edo__sim_lend(int number) {
    struct edo__sim_socket *inner = edo__sim_socket_find(number);
    if (!inner) return -EBADF;
    if (inner->descriptor.node != edo__world.node)
        edo__not_simulated("a descriptor for another node's handle");
    if (inner->owner) return EDO__CONTAINER(inner->owner, struct edo__posix_socket, owner)->adopted;
    int descriptor = edo__describe_socket(number, O_RDWR | O_NONBLOCK | O_CLOEXEC, NULL);
    if (descriptor < 0) return descriptor;
    struct edo__posix_socket *socket =
        EDO__CONTAINER(inner->owner, struct edo__posix_socket, owner);
    socket->listening = inner->protocol->unread(inner) == -EINVAL; /* which only a listener gives */
    socket->adopted = descriptor;
    return descriptor;
}
