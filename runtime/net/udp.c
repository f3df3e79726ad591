/* Making UDP sockets, and sending one datagram at a time. */
#include "runtime/net/udp.h"

#include "runtime/net/cmsg.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/sockopt.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"

#include <netinet/udp.h>
#include <poll.h>

static_assert(sizeof(edo_datagram) == 296, "it grows out of its reserved words");
static_assert(sizeof(edo_udp_options) == 80, "so does this");

/* ---- The handle ---- */

/* Only a socket on a wildcard needs to be told where each datagram came. */
static int ask_for_destinations(struct edo__bound *bound) {
    if (!edo__address_is_wildcard(&bound->local)) return 0;
    bool v4 = bound->local.any.sa_family == AF_INET;
    return edo__set_int(edo__network_of(&bound->socket), bound->socket.descriptor,
                        v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, true);
}

int edo__udp_new(edo_udp **out, edo_runtime *runtime, int socket) {
    EDO_AUTO(edo_udp) udp = edo__alloc_zeroed(sizeof *udp);
    int rc = udp ? edo__socket_set_add(&udp->set, runtime, socket, false) : -ENOMEM;
    if (rc != 0) return rc;
    int coalesces = false;
    (void)EDO__CALL(runtime->providers.network, get_option, socket, SOL_UDP, UDP_GRO, &coalesces,
                    &(socklen_t){sizeof coalesces});
    udp->coalesces = coalesces;
    rc = ask_for_destinations(&udp->set.first);
    udp->set.first.socket.closed = rc < 0; /* so that freeing it leaves the descriptor open */
    if (rc == 0) *out = EDO_STEAL(udp);
    return rc;
}

/* Otherwise Linux gives a socket the multicast groups that other sockets have joined. An IPv4
 * socket lacks IPv6's option, and so does Linux before 4.20, where that is no reason to refuse
 * every socket. */
static int keep_to_own_groups(const edo_network_provider *network, int socket) {
    int rc = edo__set_int(network, socket, IPPROTO_IP, IP_MULTICAST_ALL, false);
    if (rc == 0 || rc == -ENOPROTOOPT)
        rc = edo__set_int(network, socket, IPPROTO_IPV6, IPV6_MULTICAST_ALL, false);
    return rc == -ENOPROTOOPT ? 0 : rc;
}

static int prepare(const edo_network_provider *network, int socket, const void *arg) {
    const edo_udp_options *options = arg;
    int rc = keep_to_own_groups(network, socket);
    if (rc == 0)
        rc = edo__set_buffers(network, socket, options->send_buffer, options->receive_buffer);
    if (rc == 0 && options->reuse_port)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_REUSEPORT, true);
    if (rc == 0 && options->reuse_address)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_REUSEADDR, true);
    if (rc == 0 && options->broadcast)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_BROADCAST, true);
    /* Where it is refused, each buffer just gets one datagram. */
    if (rc == 0 && options->coalesce) (void)edo__set_int(network, socket, SOL_UDP, UDP_GRO, true);
    return rc;
}

int edo_udp_bind(edo_udp **out, const char *address, const edo_udp_options *options) {
    static const edo_udp_options defaults;
    if (!options) options = &defaults;
    if (!out || !address || options->send_buffer < 0 || options->receive_buffer < 0 ||
        !EDO__RESERVED_IS_ZERO(options))
        return -EINVAL;
    edo_task *self = edo__self();
    EDO_AUTO(edo_udp) udp = edo__alloc_zeroed(sizeof *udp);
    if (!udp) return -ENOMEM;
    udp->coalesces = options->coalesce;
    const struct edo__binder binder = {SOCK_DGRAM, options->v6_only, 0, prepare, options};
    int rc = edo__endpoint_bind(&udp->set, self, address, &binder);
    for (struct edo__bound *bound = &udp->set.first; bound && rc == 0; bound = bound->next)
        rc = ask_for_destinations(bound);
    EDO__TRACE(self->runtime, EDO__INFO, "binds UDP to %s: %s", address,
               EDO__RESULT(rc < 0 ? rc : udp->set.first.socket.descriptor));
    if (rc == 0) *out = EDO_STEAL(udp);
    return rc;
}

EDO__DEFINE_SOCKET_SET_HANDLE(edo_udp)

/* ---- Choosing among a name's sockets ---- */

static struct edo__bound *main_socket(edo_udp *udp) {
    struct edo__bound *connected = atomic_load_explicit(&udp->connected, memory_order_relaxed);
    return connected ? connected : &udp->set.first;
}

struct edo__socket *edo__udp_socket(edo_udp *udp) {
    return udp ? &main_socket(udp)->socket : NULL;
}

static bool is_loopback(const edo_address *address) {
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

struct edo__bound *edo__udp_socket_for(edo_udp *udp, const edo_address *peer,
                                       const edo_address *source) {
    edo_address unmapped;
    if (!peer || !udp->set.first.next || edo__address_from_socket(&unmapped, peer) < 0)
        return main_socket(udp);
    struct edo__bound *best = &udp->set.first;
    int best_score = 0;
    EDO__EACH_BOUND (bound, &udp->set) {
        if (source && edo_address_compare(&bound->local, source) == 0) return bound;
        if (bound->local.any.sa_family != unmapped.any.sa_family) continue;
        int score = 1 + (is_loopback(&bound->local) == is_loopback(&unmapped));
        if (score <= best_score) continue;
        best = bound;
        best_score = score;
    }
    return best;
}

static int connect_to(edo_udp *udp, edo_address peer, const char *text) {
    struct edo__bound *bound = edo__udp_socket_for(udp, &peer, NULL);
    struct edo__socket *socket = &bound->socket;
    int rc = edo__socket_begin_call(socket);
    if (rc < 0) return rc;
    rc = EDO__CALL(*edo__network_of(socket), try_connect, socket->descriptor, &peer.any, peer.size);
    if (rc == 0) atomic_store_explicit(&udp->connected, bound, memory_order_relaxed);
    EDO__TRACE(socket->runtime, EDO__DEBUG, "connects socket %d to %s: %s", socket->descriptor,
               text, EDO__RESULT(rc));
    return edo__socket_end_call(socket, rc);
}

int edo_udp_connect(edo_udp *udp, const char *address) {
    if (!udp || !address) return -EINVAL;
    if (edo__udp_is_unix(udp)) {
        edo_address peer;
        int rc = edo__unix_address_parse(&peer, address);
        if (rc == 0) rc = edo__network_enter(edo__self());
        return rc != 0 ? rc : connect_to(udp, peer, address);
    }
    EDO__ENDPOINT(endpoint);
    int rc = edo__endpoint_find(&endpoint, edo__self(), address);
    if (rc < 0) return rc;
    rc = EDO__NO_ERROR_YET;
    for (size_t i = 0; i < endpoint.count && rc < 0; i++) {
        const edo_ip_address *found = &endpoint.addresses[i];
        int result = connect_to(udp, (edo_address){edo__ip_size(found), .v6 = found->v6}, address);
        rc = result < 0 ? edo__best_error(rc, result) : 0;
    }
    return rc;
}

/* ---- Readiness ---- */

/* Not edo__socket_set_search(): only the receive that follows may advance its round-robin. */
static int attempt_poll(struct edo__waiter *waiter, struct edo__list *woken) {
    struct edo__waiter on_one = *waiter;
    EDO__EACH_BOUND (bound, edo__socket_set_of(waiter)) {
        on_one.object = &bound->socket;
        int rc = edo__socket_attempt_poll(&on_one, woken);
        if (rc != -EAGAIN) return rc;
    }
    return -EAGAIN;
}

const struct edo__wait_ops edo__udp_readable = EDO__ON_SOCKET_SET("a datagram", attempt_poll);
static const struct edo__wait_ops writable =
    EDO__ON_SOCKET("room for a datagram", edo__socket_attempt_poll, POLLOUT);

edo_case edo_on_udp_readable(edo_udp *udp) {
    return udp ? edo__case(EDO__WAITER(&edo__udp_readable, &udp->set.first.socket, waiters))
               : EDO__BAD_CASE;
}

edo_case edo_on_udp_writable(edo_udp *udp) {
    if (!udp) return EDO__BAD_CASE;
    struct edo__bound *full = atomic_load_explicit(&udp->full, memory_order_relaxed);
    struct edo__socket *socket = full ? &full->socket : edo__udp_socket(udp);
    return edo__case(EDO__WAITER(&writable, socket, waiters));
}

ssize_t edo__udp_transfer(struct edo__socket *socket, const struct edo__wait_ops *ops,
                          struct msghdr *message, bool may_wait) {
    assert(!socket->listening);
    assert(message->msg_iovlen == 1);
    edo_task *self = edo__self();
    ssize_t result = may_wait ? edo__network_enter(self) : 0;
    if (result == 0) result = edo__socket_begin_call(socket);
    if (result < 0) return result;
    result = edo__socket_message(socket, ops, message, ops == &edo__udp_readable ? MSG_TRUNC : 0,
                                 may_wait);
    if (result <= 0 && edo__socket_closed(socket)) result = -EBADF;
    EDO__TRACE(self->runtime, EDO__DEBUG, "%s on socket %d: %s",
               ops == &edo__udp_readable ? "receives" : "sends", socket->descriptor,
               EDO__RESULT(result));
    edo__socket_release(socket, EDO__ANY_USE);
    return result;
}

/* ---- Sending ---- */

bool edo__udp_names_source(const struct edo__bound *bound, const edo_address *source) {
    int family = edo__address_family(source);
    return (family == AF_INET || family == AF_INET6) && !edo__address_is_multicast(source) &&
           edo__address_is_wildcard(&bound->local);
}

int edo__udp_no_room(edo_udp *udp, struct edo__bound *bound, bool may_wait) {
    atomic_store_explicit(&udp->full, bound, memory_order_relaxed);
    ssize_t rc = may_wait ? edo__socket_poll(&bound->socket, edo__self(), &writable) : -EAGAIN;
    return rc < 0 ? (int)rc : 0;
}

/* source is NULL unless it is a reply. */
static ssize_t send_one(edo_udp *udp, const void *data, size_t size, const edo_address *to,
                        const edo_address *source, bool may_wait) {
    if (!udp || !data || (to && edo__address_family(to) == AF_UNSPEC)) return -EINVAL;
    if (edo__udp_is_unix(udp)) { /* a provider's operation would spin where no poll tells of room */
        int rc = (may_wait ? edo_udp_send_batch : edo_udp_try_send_batch)(
            udp, &(edo_packet){.data = data, .size = size, .to = to}, 1, NULL);
        return rc < 0 ? rc : (ssize_t)size;
    }
    struct edo__bound *bound = edo__udp_socket_for(udp, to, source);
    _Alignas(struct cmsghdr) char control[EDO__PKTINFO_SPACE];
    struct iovec part = {(void *)data, EDO__MIN(size, EDO__MAX_TRANSFER)};
    struct msghdr message = {.msg_name = to ? (void *)&to->any : NULL,
                             .msg_namelen = to ? to->size : 0,
                             .msg_iov = &part,
                             .msg_iovlen = 1};
    if (edo__udp_names_source(bound, source)) {
        message.msg_control = control;
        edo__pktinfo_add(&message, source);
        assert(message.msg_controllen <= sizeof control);
    }
    ssize_t result = edo__udp_transfer(&bound->socket, &writable, &message, may_wait);
    if (message.msg_control && edo__udp_refuses_source(result)) {
        message.msg_control = NULL;
        message.msg_controllen = 0;
        result = edo__udp_transfer(&bound->socket, &writable, &message, may_wait);
    }
    if (result == -EAGAIN) atomic_store_explicit(&udp->full, bound, memory_order_relaxed);
    return result;
}

ssize_t edo_udp_send(edo_udp *udp, const void *data, size_t size, const edo_address *to) {
    return send_one(udp, data, size, to, NULL, true);
}

ssize_t edo_udp_try_send(edo_udp *udp, const void *data, size_t size, const edo_address *to) {
    return send_one(udp, data, size, to, NULL, false);
}

ssize_t edo_udp_reply(edo_udp *udp, const void *data, size_t size, const edo_datagram *request) {
    return request ? send_one(udp, data, size, &request->from, &request->to, true) : -EINVAL;
}

ssize_t edo_udp_try_reply(edo_udp *udp, const void *data, size_t size,
                          const edo_datagram *request) {
    return request ? send_one(udp, data, size, &request->from, &request->to, false) : -EINVAL;
}

/* ---- Addresses and options ---- */

int edo_udp_local_address(edo_udp *udp, edo_address *out) {
    return edo__socket_address(edo__udp_socket(udp), false, out);
}

int edo_udp_peer_address(edo_udp *udp, edo_address *out) {
    return edo__socket_address(edo__udp_socket(udp), true, out);
}

int edo_udp_set_option(edo_udp *udp, int level, int name, const void *value, socklen_t size) {
    if (!udp) return -EINVAL;
    /* Switched off again, it would leave what it has coalesced in the queue, and not say so. */
    if (level == SOL_UDP && name == UDP_GRO) return -EOPNOTSUPP;
    int rc = edo__socket_set_configure(&udp->set, level, name, value, size);
    if ((level == IPPROTO_IP && name == IP_TOS) || (level == IPPROTO_IPV6 && name == IPV6_TCLASS))
        edo__udp_class_changed(udp);
    return rc;
}

int edo_udp_get_option(edo_udp *udp, int level, int name, void *value, socklen_t *size) {
    return edo__socket_get_option(edo__udp_socket(udp), level, name, value, size);
}

static int change_membership(edo_udp *udp, int change, const edo_address *group,
                             const char *interface) {
    int family = edo__address_family(group);
    if (!udp || !edo__address_is_multicast(group)) return -EINVAL;
    struct group_req request = {.gr_interface = family == AF_INET6 ? group->v6.sin6_scope_id : 0};
    if (interface) request.gr_interface = edo__interface_index(interface);
    if (interface && !request.gr_interface) return -ENXIO;
    (void)edo_address_to_sockaddr(group, &request.gr_group);
    return edo_udp_set_option(udp, family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6, change, &request,
                              sizeof request);
}

int edo_udp_join(edo_udp *udp, const edo_address *group, const char *interface) {
    return change_membership(udp, MCAST_JOIN_GROUP, group, interface);
}

int edo_udp_leave(edo_udp *udp, const edo_address *group, const char *interface) {
    return change_membership(udp, MCAST_LEAVE_GROUP, group, interface);
}
