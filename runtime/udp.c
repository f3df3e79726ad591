/* Making UDP sockets, and sending and receiving on them. */
#include "runtime/udp.h"

#include "runtime/alloc.h"
#include "runtime/endpoint.h"
#include "runtime/trace.h"
#include "runtime/tuning.h"

#include <poll.h>

/* ---- The handle ---- */

int edo__udp_new(edo_udp **out, edo_runtime *runtime, int socket) {
    edo_udp *udp = edo__alloc(sizeof *udp);
    if (!udp) return -ENOMEM;
    edo__socket_init(&udp->socket, runtime, socket);
    *out = udp;
    return 0;
}

static int prepare(const edo_network_provider *network, int socket, const void *arg) {
    const edo_udp_options *options = arg;
    /* Or Linux gives it the groups that other sockets have joined. Only one family may apply. */
    (void)edo__set_int(network, socket, IPPROTO_IP, IP_MULTICAST_ALL, false);
    (void)edo__set_int(network, socket, IPPROTO_IPV6, IPV6_MULTICAST_ALL, false);
    int rc = edo__set_buffers(network, socket, options->send_buffer, options->receive_buffer);
    if (rc == 0 && options->reuse_port)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_REUSEPORT, true);
    if (rc == 0 && options->reuse_address)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_REUSEADDR, true);
    if (rc == 0 && options->broadcast)
        rc = edo__set_int(network, socket, SOL_SOCKET, SO_BROADCAST, true);
    return rc;
}

int edo_udp_bind(edo_udp **out, const char *address, const edo_udp_options *options) {
    static const edo_udp_options defaults;
    if (!options) options = &defaults;
    if (!out || !address || options->send_buffer < 0 || options->receive_buffer < 0 ||
        !EDO__RESERVED_IS_ZERO(options))
        return -EINVAL;
    edo_task *self = edo__self();
    int socket = edo__endpoint_bind(
        self, address, &(struct edo__binder){SOCK_DGRAM, options->v6_only, prepare, NULL, options});
    int rc = socket < 0 ? socket : edo__udp_new(out, self->runtime, socket);
    if (rc < 0 && socket >= 0) EDO__CALL(self->runtime->providers.network, close, socket);
    EDO__TRACE(self->runtime, EDO__INFO, "binds UDP to %s: %s", address,
               EDO__RESULT(rc < 0 ? rc : socket));
    return rc;
}

int edo_udp_connect(edo_udp *udp, const char *address) {
    if (!udp || !address) return -EINVAL;
    edo_task *self = edo__self();
    struct edo__socket *socket = &udp->socket;
    struct edo__endpoint endpoint;
    int rc = edo__endpoint_find(&endpoint, self, address);
    if (rc == 0) rc = edo__socket_borrow(socket);
    if (rc < 0) return rc;
    rc = EDO__NO_ERROR_YET;
    for (size_t i = 0; i < endpoint.count && rc < 0; i++) {
        const edo_ip_address *peer = &endpoint.addresses[i];
        int result = EDO__CALL(*edo__network_of(socket), try_connect, socket->descriptor,
                               &peer->any, edo__ip_size(peer));
        rc = result < 0 ? edo__more_telling(rc, result) : 0;
    }
    EDO__TRACE(self->runtime, EDO__DEBUG, "connects socket %d to %s: %s", socket->descriptor,
               address, EDO__RESULT(rc));
    return edo__socket_give_back(socket, rc);
}

EDO__DEFINE_SOCKET_HANDLE(edo_udp)

/* ---- Datagrams ---- */

static const struct edo__kind readable =
    EDO__ON_SOCKET("a datagram", edo__socket_attempt_poll, POLLIN);
static const struct edo__kind writable =
    EDO__ON_SOCKET("room for a datagram", edo__socket_attempt_poll, POLLOUT);

edo_case edo_on_udp_readable(edo_udp *udp) {
    return udp ? edo__case(EDO__WAITER(&readable, &udp->socket, waiters)) : EDO__BAD_CASE;
}

edo_case edo_on_udp_writable(edo_udp *udp) {
    return udp ? edo__case(EDO__WAITER(&writable, &udp->socket, waiters)) : EDO__BAD_CASE;
}

static ssize_t transfer(edo_udp *udp, const struct edo__kind *kind, struct msghdr *message,
                        bool may_wait) {
    edo_task *self = edo__self();
    struct edo__socket *socket = &udp->socket;
    ssize_t result = may_wait ? edo__network_enter(self) : 0;
    if (result == 0) result = edo__socket_borrow(socket);
    if (result < 0) return result;
    result =
        edo__socket_message(socket, kind, message, kind == &readable ? MSG_TRUNC : 0, may_wait);
    if (result <= 0 && edo__socket_closed(socket)) result = -EBADF;
    EDO__TRACE(self->runtime, EDO__DEBUG, "%s on socket %d: %s",
               kind == &readable ? "receives" : "sends", socket->descriptor, EDO__RESULT(result));
    edo__socket_release(socket, EDO__ANY_USE);
    return result;
}

static ssize_t send_one(edo_udp *udp, const void *data, size_t size, const edo_address *to,
                        bool may_wait) {
    if (!udp || !data || (to && edo__address_family(to) == AF_UNSPEC)) return -EINVAL;
    struct iovec part = {(void *)data, EDO__MIN(size, EDO__MAX_TRANSFER)};
    struct msghdr message = {.msg_name = to ? (void *)&to->any : NULL,
                             .msg_namelen = to ? to->size : 0,
                             .msg_iov = &part,
                             .msg_iovlen = 1};
    return transfer(udp, &writable, &message, may_wait);
}

static ssize_t receive_one(edo_udp *udp, void *buffer, size_t size, edo_datagram *about,
                           bool may_wait) {
    if (!udp || !buffer) return -EINVAL;
    edo_address from = {0};
    struct iovec part = {buffer, EDO__MIN(size, EDO__MAX_TRANSFER)};
    struct msghdr message = {
        .msg_name = &from.any, .msg_namelen = sizeof from.local, .msg_iov = &part, .msg_iovlen = 1};
    ssize_t whole = transfer(udp, &readable, &message, may_wait);
    if (whole < 0) return whole;
    bool truncated = (size_t)whole > size;
    if (!about) return truncated ? -EMSGSIZE : whole;
    *about = (edo_datagram){.size = (size_t)whole, .truncated = truncated};
    from.size = message.msg_namelen;
    (void)edo__address_from_socket(&about->from, &from); /* a sender may have no address */
    return truncated ? (ssize_t)size : whole;
}

ssize_t edo_udp_send(edo_udp *udp, const void *data, size_t size, const edo_address *to) {
    return send_one(udp, data, size, to, true);
}

ssize_t edo_udp_try_send(edo_udp *udp, const void *data, size_t size, const edo_address *to) {
    return send_one(udp, data, size, to, false);
}

ssize_t edo_udp_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about) {
    return receive_one(udp, buffer, size, about, true);
}

ssize_t edo_udp_try_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about) {
    return receive_one(udp, buffer, size, about, false);
}

/* ---- Addresses and options ---- */

int edo_udp_local_address(edo_udp *udp, edo_address *out) {
    return edo__socket_address(EDO__SOCKET_OF(udp), false, out);
}

int edo_udp_peer_address(edo_udp *udp, edo_address *out) {
    return edo__socket_address(EDO__SOCKET_OF(udp), true, out);
}

int edo_udp_set_option(edo_udp *udp, int level, int name, const void *value, socklen_t size) {
    return edo__socket_set_option(EDO__SOCKET_OF(udp), level, name, value, size);
}

int edo_udp_get_option(edo_udp *udp, int level, int name, void *value, socklen_t *size) {
    return edo__socket_get_option(EDO__SOCKET_OF(udp), level, name, value, size);
}

static int change_membership(edo_udp *udp, int change, const edo_address *group,
                             const char *interface) {
    int family = edo__address_family(group);
    bool is_group = family == AF_INET
                        ? IN_MULTICAST(ntohl(group->v4.sin_addr.s_addr))
                        : family == AF_INET6 && IN6_IS_ADDR_MULTICAST(&group->v6.sin6_addr);
    if (!udp || !is_group) return -EINVAL;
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
