/* UDP's sockets. */
#include "runtime/net/cmsg.h"
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/net/datagram.h"

#include <netinet/udp.h>
#include <poll.h>
#include <string.h>

enum {
    OVERHEAD = 832, /* about what Linux charges a receive buffer for a datagram besides its bytes */
    MAX_GROUPS = 20,
    MOST_CONTROL = EDO__PKTINFO_SPACE + 2 * EDO__INT_SPACE,
};

struct datagram {
    struct datagram *next;
    struct edo__ip from, to;
    struct edo__vector_clock *clock;
    edo_ecn ecn;
    size_t size;
    char bytes[];
};

struct udp {
    struct edo__sim_socket socket;
    struct edo__binding binding; /* its remote is the connected peer */
    int error;                   /* SO_ERROR: the next call returns and clears it */
    struct datagram *first, *last;
    size_t charged; /* against the receive buffer, as Linux's sk_rmem_alloc */
    struct edo__ip groups[MAX_GROUPS];
    size_t group_count;
};

static struct udp *udp_of(const struct edo__sim_socket *socket) {
    return EDO__CONTAINER(socket, struct udp, socket);
}

static int take_error(struct udp *udp) {
    int error = udp->error;
    udp->error = 0;
    return -error;
}

static void drop_first(struct udp *udp) {
    struct datagram *datagram = udp->first;
    udp->first = datagram->next;
    assert(udp->charged >= datagram->size + OVERHEAD);
    udp->charged -= datagram->size + OVERHEAD;
    EDO__RACE_CHECK(drop_snapshot, datagram->clock);
    edo__sim_free(datagram);
}

/* ---- Addresses ---- */

static void udp_close(struct edo__sim_socket *socket) {
    edo__unbind(&udp_of(socket)->binding);
    while (udp_of(socket)->first) drop_first(udp_of(socket));
}

static int udp_bind(struct edo__sim_socket *socket, const edo_address *address) {
    return edo__bind(socket, &udp_of(socket)->binding, address);
}

static int route(struct udp *udp, const edo_address *address, struct edo__ip *to, edo_node **node) {
    int rc = edo__route_output(&udp->socket, &udp->binding, address, to, node);
    return rc == 0 && edo__ip_is_broadcast(to) && !udp->socket.settings.broadcast ? -EACCES : rc;
}

static ssize_t udp_connect(struct edo__sim_socket *socket, edo_op *op, const edo_address *address) {
    struct edo__binding *binding = &udp_of(socket)->binding;
    if (address->any.sa_family == AF_INET && socket->settings.v6_only) return -EAFNOSUPPORT;
    struct edo__ip to;
    edo_node *node = NULL;
    int rc = route(udp_of(socket), address, &to, &node);
    return rc < 0 ? rc : edo__bind_for_connect(socket, binding, &to);
}

static void udp_disconnect(struct edo__sim_socket *socket) {
    udp_of(socket)->binding.remote.port = 0;
    edo__binding_changed(&udp_of(socket)->binding);
}

static void udp_settings_changed(struct edo__sim_socket *socket) {
    edo__binding_changed(&udp_of(socket)->binding);
}

static int udp_address(const struct edo__sim_socket *socket, bool of_peer, edo_address *out) {
    const struct edo__binding *binding = &udp_of(socket)->binding;
    if (of_peer && !binding->remote.port) return -ENOTCONN;
    *out = edo__address_of(of_peer ? &binding->remote : &binding->address, socket->family);
    return 0;
}

static int udp_shutdown(struct edo__sim_socket *socket, int how) {
    return udp_of(socket)->binding.remote.port ? 0 : -ENOTCONN;
}

/* ---- Multicast groups ---- */

/* Returns group_count if the socket has not joined the group. */
static size_t group_index(const struct udp *udp, const struct edo__ip *group) {
    assert(udp->group_count <= MAX_GROUPS);
    size_t index = 0;
    while (index < udp->group_count && !edo__same_addr(&udp->groups[index], group)) index++;
    return index;
}

static int udp_change_group(struct edo__sim_socket *socket, const struct group_req *request,
                            bool join) {
    struct udp *udp = udp_of(socket);
    edo_address address;
    struct edo__ip group;
    if (edo_address_from_sockaddr(&address, (const struct sockaddr *)&request->gr_group,
                                  sizeof request->gr_group) < 0 ||
        edo__ip_from(&group, &address) < 0 || !edo__ip_is_multicast(&group))
        return -EINVAL;
    if (request->gr_interface > EDO__ETHERNET) return -ENODEV;
    group.zone = request->gr_interface;
    size_t index = group_index(udp, &group);
    if (!join) {
        if (index == udp->group_count) return -EADDRNOTAVAIL;
        udp->groups[index] = udp->groups[--udp->group_count];
        return 0;
    }
    if (index < udp->group_count) return -EADDRINUSE;
    if (index == MAX_GROUPS) return -ENOBUFS;
    udp->groups[udp->group_count++] = group;
    return 0;
}

static bool is_member(const struct udp *udp, const struct edo__datagram_header *header) {
    if (!edo__ip_is_multicast(&header->to)) return true;
    size_t index = group_index(udp, &header->to);
    return index < udp->group_count &&
           (udp->groups[index].zone != EDO__LOOPBACK || header->sender == header->receiver);
}

/* ---- Receiving ---- */

static void enqueue(struct udp *udp, const struct edo__datagram_header *header, const char *bytes,
                    size_t size) {
    assert(!udp->first == (udp->charged == 0));
    assert(!udp->first || !udp->last->next);
    assert(size <= EDO__LARGEST_V6);
    int limit = udp->socket.settings.receive_buffer;
    if (udp->first &&
        udp->charged + size + OVERHEAD > (size_t)(limit ? limit : EDO__DEFAULT_BUFFER))
        return;
    struct datagram *datagram = edo__sim_alloc(sizeof *datagram + size);
    *datagram =
        (struct datagram){.from = header->from, .to = header->to, .ecn = header->ecn, .size = size};
    if (header->clock) datagram->clock = edo__race_check->copy_snapshot(header->clock);
    memcpy(datagram->bytes, bytes, size);
    *(udp->first ? &udp->last->next : &udp->first) = datagram;
    udp->last = datagram;
    udp->charged += size + OVERHEAD;
    edo__socket_wake_for(&udp->socket, POLLIN);
}

struct for_group {
    const struct edo__datagram_header *header;
    const char *bytes;
    size_t size;
};

static void enqueue_if_member(struct edo__binding *binding, void *arg) {
    const struct for_group *datagram = arg;
    if (is_member(udp_of(binding->socket), datagram->header))
        enqueue(udp_of(binding->socket), datagram->header, datagram->bytes, datagram->size);
}

void edo__udp_deliver(const struct edo__datagram_header *header, const char *bytes, size_t size) {
    struct edo__flow arrival = {header->receiver, SOCK_DGRAM, &header->to, &header->from};
    if (edo__ip_is_group(&header->to)) {
        edo__bindings_each(&arrival, enqueue_if_member, &(struct for_group){header, bytes, size});
        return;
    }
    const struct edo__binding *binding = edo__binding_for(&arrival);
    if (!header->port_unreachable && binding) {
        enqueue(udp_of(binding->socket), header, bytes, size);
    } else if (!header->port_unreachable) {
        edo__datagram_send(&(struct edo__datagram_header){header->receiver, header->sender,
                                                          header->to, header->from,
                                                          .port_unreachable = true},
                           NULL, 0);
    } else if (binding && binding->remote.port) {
        udp_of(binding->socket)->error = ECONNREFUSED;
        edo__socket_wake(binding->socket);
    }
}

static bool udp_ready(const struct edo__sim_socket *socket, size_t events) {
    return udp_of(socket)->error || (events & POLLOUT) ||
           ((events & POLLIN) && udp_of(socket)->first);
}

static int udp_events(const struct edo__sim_socket *socket) {
    return POLLOUT | (udp_of(socket)->first ? POLLIN : 0) | (udp_of(socket)->error ? POLLERR : 0);
}

static ssize_t udp_unread(struct edo__sim_socket *socket) {
    return udp_of(socket)->first ? (ssize_t)udp_of(socket)->first->size : 0;
}

static int udp_take_error(struct edo__sim_socket *socket) {
    return take_error(udp_of(socket));
}

static void store_control(const struct edo__sim_socket *socket, const struct edo__buffers *into,
                          const struct datagram *datagram, bool coalesced) {
    const struct edo__socket_settings *settings = &socket->settings;
    struct msghdr stored = {0};
    if (into->message->msg_controllen >= MOST_CONTROL) {
        stored.msg_control = edo__buffers_locate(into, into->message->msg_control);
        if (coalesced)
            edo__cmsg_add(&stored, SOL_UDP, UDP_GRO, &(int){(int)datagram->size}, sizeof(int));
        if (settings->pktinfo)
            edo__pktinfo_add(&stored,
                             (edo_address[]){edo__address_of(&datagram->to, socket->family)});
        if (settings->receive_tos && edo__ip_is_v4(&datagram->to))
            edo__cmsg_add(&stored, IPPROTO_IP, IP_TOS, &(uint8_t){(uint8_t)datagram->ecn}, 1);
        if (settings->receive_tclass && !edo__ip_is_v4(&datagram->to))
            edo__cmsg_add(&stored, IPPROTO_IPV6, IPV6_TCLASS, &(int){(int)datagram->ecn},
                          sizeof(int));
    }
    assert(stored.msg_controllen <= MOST_CONTROL);
    into->message->msg_controllen = stored.msg_controllen;
}

static bool same_flow(const struct datagram *a, const struct datagram *b) {
    return edo__same_addr(&a->from, &b->from) && a->from.port == b->from.port &&
           edo__same_addr(&a->to, &b->to) && a->ecn == b->ecn;
}

/* How many datagrams one receive takes. GRO joins those of one flow and size, and a shorter one
 * after them, however they were sent. Where it stops depends on timing, so the seed decides. */
static size_t coalesce(const struct udp *udp, const struct edo__buffers *into) {
    if (!udp->socket.settings.gro || !into->message || into->message->msg_controllen < MOST_CONTROL)
        return 1;
    const struct datagram *first = udp->first;
    size_t count = 1;
    size_t total = first->size;
    for (const struct datagram *last = first, *next;
         count < EDO__MAX_SEGMENTS && last->size == first->size && (next = last->next);
         last = next, count++) {
        total += next->size;
        if (next->size == 0 || next->size > first->size || total > EDO__LARGEST_V4 ||
            !same_flow(first, next))
            break;
    }
    /* All of them half of the time, since a test should also see full buffers. */
    size_t chosen = count == 1 ? 1 : 1 + edo__choose("coalescing", 2 * count - 2);
    return EDO__MIN(chosen, count);
}

/* Returns their size together. */
static size_t copy_out(const struct datagram *datagram, size_t count,
                       const struct edo__buffers *into) {
    size_t whole = 0;
    for (; count > 0; count--, datagram = datagram->next) {
        if (whole < into->size)
            edo__buffers_scatter(into, whole, datagram->bytes,
                                 EDO__MIN(datagram->size, into->size - whole));
        whole += datagram->size;
        if (datagram->clock && into->sim_task)
            edo__race_check->acquire_for(into->sim_task, datagram->clock);
    }
    return whole;
}

static ssize_t udp_receive(struct edo__sim_socket *socket, const struct edo__buffers *into) {
    struct udp *udp = udp_of(socket);
    if (udp->error) return take_error(udp);
    if (!udp->first) return -EAGAIN;
    size_t count = coalesce(udp, into);
    size_t whole = copy_out(udp->first, count, into);
    edo__buffers_name(into, (edo_address[]){edo__address_of(&udp->first->from, socket->family)});
    if (into->message) store_control(socket, into, udp->first, count > 1);
    for (; count > 0 && !(into->flags & MSG_PEEK); count--) drop_first(udp);
    return (ssize_t)(into->flags & MSG_TRUNC ? whole : EDO__MIN(whole, into->size));
}

/* ---- Sending ---- */

static int destination_of(const struct udp *udp, const struct msghdr *message, edo_address *out) {
    if (!message || !message->msg_name)
        return udp_address(&udp->socket, true, out) < 0 ? -EDESTADDRREQ : 0;
    return edo_address_from_sockaddr(out, message->msg_name, message->msg_namelen);
}

/* Control data may name another of the node's addresses. */
static int choose_source(struct edo__datagram_header *header, const struct msghdr *message) {
    edo_address address;
    struct edo__ip source;
    if (!message || !edo__pktinfo_read(&address, message) || edo__ip_from(&source, &address) < 0 ||
        edo__ip_is_wildcard(&source))
        return 0;
    bool v4 = edo__ip_is_v4(&source);
    if (v4 != edo__ip_is_v4(&header->to)) return -EINVAL;
    if (edo__route(header->sender, &source) != header->sender) return v4 ? -ENETUNREACH : -EINVAL;
    if (edo__ip_is_loopback(&source) && header->receiver != header->sender) return -EINVAL;
    source.port = header->from.port;
    header->from = source;
    return 0;
}

/* What is sent from loopback, or to a group on it, stays on the node. */
static void send_to_all(struct edo__datagram_header *header, const char *bytes, size_t size) {
    bool stays = edo__ip_is_loopback(&header->from) || header->to.zone == EDO__LOOPBACK;
    for (size_t i = 0; i < edo__node_count(); i++) {
        header->receiver = edo_sim_node_at(i);
        if (!stays || header->receiver == header->sender) edo__datagram_send(header, bytes, size);
    }
}

/* Each segment is a datagram of its own, with its own latency and faults. */
static void send_segments(struct edo__datagram_header *header, const struct edo__buffers *from) {
    uint16_t segment_size = UINT16_MAX;
    const struct cmsghdr *item =
        from->message ? edo__cmsg_find(from->message, SOL_UDP, UDP_SEGMENT, sizeof segment_size)
                      : NULL;
    if (item) memcpy(&segment_size, CMSG_DATA(item), sizeof segment_size);
    assert(segment_size > 0);
    char *gathered = NULL;
    const char *bytes = "";
    if (from->size > 0 && from->parts->iov_len < from->size) {
        bytes = gathered = edo__sim_alloc(from->size);
        edo__buffers_gather(from, gathered, from->size);
    } else if (from->size > 0) {
        bytes = edo__buffers_locate(from, from->parts->iov_base);
    }
    size_t sent = 0;
    do {
        size_t size = EDO__MIN(segment_size, from->size - sent);
        if (edo__ip_is_group(&header->to))
            send_to_all(header, bytes + sent, size);
        else if (header->receiver)
            edo__datagram_send(header, bytes + sent, size);
        sent += size;
    } while (sent < from->size);
    edo__sim_free(gathered);
}

static ssize_t udp_send(struct edo__sim_socket *socket, const struct edo__buffers *from) {
    struct udp *udp = udp_of(socket);
    struct edo__datagram_header header = {.sender = socket->resource.node};
    edo_address address;
    int rc = udp->binding.address.port ? destination_of(udp, from->message, &address) : -EINVAL;
    if (rc == 0) rc = route(udp, &address, &header.to, &header.receiver);
    if (rc != 0) return rc;
    if (header.to.port == 0) return -EINVAL;
    if (from->size > (edo__ip_is_v4(&header.to) ? EDO__LARGEST_V4 : EDO__LARGEST_V6))
        return -EMSGSIZE;
    if (udp->error) return take_error(udp);

    header.from = edo__source_for(socket, &udp->binding, &header.to);
    rc = choose_source(&header, from->message);
    if (rc < 0) return rc;
    edo__buffers_sent(from, from->size, "sent a UDP datagram");
    EDO__COUNT_WORK(BYTE_MOVED, from->size);
    assert(header.from.port == udp->binding.address.port);
    if (from->message) header.ecn = edo__ecn_read(from->message);
    send_segments(&header, from);
    return (ssize_t)from->size;
}

const struct edo__protocol edo__udp = {
    .type = SOCK_DGRAM,
    .size = sizeof(struct udp),
    .ready = udp_ready,
    .events = udp_events,
    .unread = udp_unread,
    .take_error = udp_take_error,
    .disconnect = udp_disconnect,
    .receive = udp_receive,
    .send = udp_send,
    .close = udp_close,
    .bind = udp_bind,
    .connect = udp_connect,
    .address = udp_address,
    .shutdown = udp_shutdown,
    .settings_changed = udp_settings_changed,
    .change_group = udp_change_group,
};
