/* setsockopt and getsockopt: keeps some options itself, and passes the rest to the provider. */
#include "runtime/sim/posix/socket.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

/* Options that tune what the simulator does not model. They are kept, and change nothing. */
static const struct ignored_option {
    int level, name, initial;
} ignored[] = {
    {SOL_SOCKET, SO_PRIORITY, 0},
    {SOL_SOCKET, SO_MARK, 0},
    {SOL_SOCKET, SO_OOBINLINE, 0},
    {IPPROTO_IP, IP_TOS, 0},
    {IPPROTO_IP, IP_TTL, 64},
    {IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_WANT},
    {IPPROTO_IP, IP_MULTICAST_TTL, 1},
    {IPPROTO_IPV6, IPV6_TCLASS, 0},
    {IPPROTO_IPV6, IPV6_UNICAST_HOPS, 64},
    {IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT},
    {IPPROTO_IPV6, IPV6_MULTICAST_HOPS, 1},
    {IPPROTO_TCP, TCP_CORK, 0},
    {IPPROTO_TCP, TCP_DEFER_ACCEPT, 0},
    {IPPROTO_TCP, TCP_FASTOPEN, 0},
    {IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 0},
    {IPPROTO_TCP, TCP_MAXSEG, 536},
    {IPPROTO_TCP, TCP_NOTSENT_LOWAT, 0},
    {IPPROTO_TCP, TCP_QUICKACK, 1},
};

static_assert(EDO__COUNT(ignored) == EDO__IGNORED_OPTIONS, "each has its place in a socket");

/* Any other option fails the run. */
static size_t ignored_index(const char *call, int level, int name) {
    for (size_t i = 0; i < EDO__IGNORED_OPTIONS; i++) {
        if (ignored[i].level == level && ignored[i].name == name) return i;
    }
    char what[80];
    (void)snprintf(what, sizeof what, "%s with level %d and option %d", call, level, name);
    edo__not_simulated(what);
}

static edo_duration *timeout_of(struct edo__posix_socket *socket, int level, int name) {
    if (level != SOL_SOCKET || (name != SO_RCVTIMEO && name != SO_SNDTIMEO)) return NULL;
    return name == SO_RCVTIMEO ? &socket->options.receive_timeout : &socket->options.send_timeout;
}

/* ---- Setting ---- */

static int set_timeout(edo_duration *timeout, const void *value, socklen_t size) {
    struct timeval span;
    if (size < sizeof span) return -EINVAL;
    memcpy(&span, value, sizeof span);
    if (span.tv_usec < 0 || span.tv_usec >= EDO_SEC(1) / EDO_US(1)) return -EDOM;
    if (span.tv_sec < 0)
        *timeout = -1;
    else
        *timeout = span.tv_sec < EDO_FOREVER / EDO_SEC(1)
                       ? EDO_SEC(span.tv_sec) + EDO_US(span.tv_usec)
                       : 0;
    return 0;
}

/* The provider knows only the calls that serve both families. */
static int change_group(const struct edo__posix_socket *socket, int level, bool joins,
                        const void *value, socklen_t size) {
    struct ip_mreqn v4 = {0};
    struct ipv6_mreq v6;
    struct group_req request = {0};
    if (size < (level == IPPROTO_IP ? sizeof(struct ip_mreq) : sizeof v6)) return -EINVAL;
    if (level == IPPROTO_IP) {
        memcpy(&v4, value, size < sizeof v4 ? sizeof(struct ip_mreq) : sizeof v4);
        bool on_loopback = v4.imr_address.s_addr == htonl(INADDR_LOOPBACK);
        request.gr_interface = on_loopback ? edo__interface_index("lo") : (uint32_t)v4.imr_ifindex;
        struct sockaddr_in group = {AF_INET, .sin_addr = v4.imr_multiaddr};
        memcpy(&request.gr_group, &group, sizeof group);
    } else {
        memcpy(&v6, value, sizeof v6);
        request.gr_interface = v6.ipv6mr_interface;
        struct sockaddr_in6 group = {AF_INET6, .sin6_addr = v6.ipv6mr_multiaddr};
        memcpy(&request.gr_group, &group, sizeof group);
    }
    return EDO__NETWORK(set_option, socket->number, level,
                        joins ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP, &request, sizeof request);
}

static int set_ignored(struct edo__posix_socket *socket, int level, int name, const void *value,
                       socklen_t size) {
    size_t index = ignored_index("setsockopt", level, name);
    if (size < (level == IPPROTO_IP ? 1 : sizeof(int))) return -EINVAL;
    int rc =
        EDO__NETWORK(set_option, socket->number, level, name, value, size); /* checks the level */
    if (rc < 0) return rc;
    int number = *(const unsigned char *)value;
    if (size >= sizeof number) memcpy(&number, value, sizeof number);
    socket->options.ignored[index] = number;
    socket->options.ignored_set |= 1U << index;
    return 0;
}

int edo__setsockopt(int descriptor, int level, int name, const void *value, socklen_t size) {
    EDO__POSIX_SOCKET(socket, descriptor);
    if ((int)size < 0) return -EINVAL;
    if (!value) return size > 0 ? -EFAULT : -EINVAL;
    edo_duration *timeout = timeout_of(socket, level, name);
    if (timeout) return set_timeout(timeout, value, size);
    if (level == IPPROTO_IP && (name == IP_ADD_MEMBERSHIP || name == IP_DROP_MEMBERSHIP))
        return change_group(socket, level, name == IP_ADD_MEMBERSHIP, value, size);
    if (level == IPPROTO_IPV6 && (name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP))
        return change_group(socket, level, name == IPV6_JOIN_GROUP, value, size);
    if (!edo__option_is_simulated(level, name))
        return set_ignored(socket, level, name, value, size);
    return EDO__NETWORK(set_option, socket->number, level, name, value, size);
}

/* ---- Getting ---- */

static int get_int_option(struct edo__posix_socket *socket, int level, int name) {
    if (level == SOL_SOCKET && name == SO_ERROR) return -edo__take_connect_error(socket);
    if (level == SOL_SOCKET && name == SO_ACCEPTCONN) return socket->listening;
    if (level == SOL_SOCKET && name == SO_PROTOCOL)
        return edo__is_tcp(socket) ? IPPROTO_TCP : edo__is_udp(socket) ? IPPROTO_UDP : 0;
    size_t index = ignored_index("getsockopt", level, name);
    return socket->options.ignored_set >> index & 1 ? socket->options.ignored[index]
                                                    : ignored[index].initial;
}

int edo__getsockopt(int descriptor, int level, int name, void *value, socklen_t *size) {
    EDO__POSIX_SOCKET(socket, descriptor);
    if (!size || !value) return -EFAULT;
    if ((int)*size < 0) return -EINVAL;
    const edo_duration *timeout = timeout_of(socket, level, name);
    if (timeout) {
        edo_duration span = EDO__MAX(*timeout, 0);
        struct timeval answer = {span / EDO_SEC(1), span % EDO_SEC(1) / EDO_US(1)};
        return edo__option_copy_out(&answer, sizeof answer, value, size);
    }
    bool of_connect =
        level == SOL_SOCKET && name == SO_ERROR && (socket->connecting || socket->error);
    bool is_info = level == IPPROTO_TCP && name == TCP_INFO;
    if (is_info || (edo__option_is_simulated(level, name) && !of_connect))
        return EDO__NETWORK(get_option, socket->number, level, name, value, size);
    return edo__option_copy_out(&(int){get_int_option(socket, level, name)}, sizeof(int), value,
                                size);
}
