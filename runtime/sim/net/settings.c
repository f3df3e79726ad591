/* setsockopt(2) and getsockopt(2), for the options that are simulated. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/net/socket.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

const struct edo__socket_settings edo__default_settings = {
    .idle = 7200, .interval = 75, .probes = 9};

struct option {
    int level, name;
    size_t offset;
    enum { FLAG, CONTROL, NUMBER, BUFFER } kind; /* CONTROL is a flag that asks for control data */
    int min, max;
};

#define AT(field) offsetof(struct edo__socket_settings, field)

static const struct option options[] = {
    {SOL_SOCKET, SO_REUSEADDR, AT(reuse_address), FLAG, 0, 0},
    {SOL_SOCKET, SO_REUSEPORT, AT(reuse_port), FLAG, 0, 0},
    {SOL_SOCKET, SO_BROADCAST, AT(broadcast), FLAG, 0, 0},
    {SOL_SOCKET, SO_KEEPALIVE, AT(keepalive), FLAG, 0, 0},
    {SOL_SOCKET, SO_SNDBUF, AT(send_buffer), BUFFER, 4608, 0},
    {SOL_SOCKET, SO_RCVBUF, AT(receive_buffer), BUFFER, 2304, 0},
    {IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, AT(bind_no_port), FLAG, 0, 0},
    {IPPROTO_IP, IP_PKTINFO, AT(pktinfo), CONTROL, 0, 0},
    {IPPROTO_IPV6, IPV6_RECVPKTINFO, AT(pktinfo), CONTROL, 0, 0},
    {IPPROTO_IP, IP_RECVTOS, AT(receive_tos), CONTROL, 0, 0},
    {IPPROTO_IPV6, IPV6_RECVTCLASS, AT(receive_tclass), CONTROL, 0, 0},
    {IPPROTO_UDP, UDP_GRO, AT(gro), CONTROL, 0, 0},
    {IPPROTO_IPV6, IPV6_V6ONLY, AT(v6_only), FLAG, 0, 0},
    {IPPROTO_TCP, TCP_NODELAY, AT(nodelay), FLAG, 0, 0},
    {IPPROTO_TCP, TCP_KEEPIDLE, AT(idle), NUMBER, 1, 32767},
    {IPPROTO_TCP, TCP_KEEPINTVL, AT(interval), NUMBER, 1, 32767},
    {IPPROTO_TCP, TCP_KEEPCNT, AT(probes), NUMBER, 1, 127},
    {IPPROTO_TCP, TCP_USER_TIMEOUT, AT(user_timeout), NUMBER, 0, INT_MAX},
};

static const struct option *find(int level, int name) {
    for (size_t i = 0; i < EDO__COUNT(options); i++) {
        if (options[i].level == level && options[i].name == name) return &options[i];
    }
    return NULL;
}

static bool is_membership(int level, int name) {
    return (level == IPPROTO_IP || level == IPPROTO_IPV6) &&
           (name == MCAST_JOIN_GROUP || name == MCAST_LEAVE_GROUP);
}

bool edo__option_is_simulated(int level, int name) {
    const struct option *option = find(level, name);
    if (option) return option->kind != CONTROL; /* libc's calls do not carry that */
    if (is_membership(level, name)) return true;
    return level == SOL_SOCKET && (name == SO_LINGER || name == SO_PEERCRED || name == SO_TYPE ||
                                   name == SO_DOMAIN || name == SO_ERROR);
}

static int check_level(const struct edo__sim_socket *socket, int level) {
    if (level != SOL_SOCKET && socket->family == AF_UNIX) return -EOPNOTSUPP;
    bool foreign = (level == IPPROTO_TCP && socket->protocol != &edo__tcp) ||
                   (level == IPPROTO_UDP && socket->protocol != &edo__udp) ||
                   (level == IPPROTO_IPV6 && socket->family != AF_INET6);
    return foreign ? -ENOPROTOOPT : 0;
}

/* ---- Setting ---- */

/* net.core.rmem_max and wmem_max. It takes no draw, so that a shrunk story keeps it. */
static unsigned largest_buffer(void) {
    static const unsigned limits[] = {EDO__DEFAULT_BUFFER, EDO__DEFAULT_BUFFER, 1 << 20, 4 << 20};
    return limits[edo__part_of(edo__mix(edo__mix(0, edo__world.plan->seed), SO_RCVBUF),
                               EDO__COUNT(limits))];
}

static int set_number(struct edo__socket_settings *settings, const struct option *option,
                      const void *given) {
    int value = 0;
    memcpy(&value, given, sizeof value);
    if (option->kind == NUMBER && (value < option->min || value > option->max)) return -EINVAL;
    if (option->kind == FLAG || option->kind == CONTROL) value = value != 0;
    if (option->kind == BUFFER)
        value = EDO__MAX(2 * (int)EDO__MIN((unsigned)value, largest_buffer()), option->min);
    memcpy((char *)settings + option->offset, &value, sizeof value);
    return 0;
}

static int set_linger(struct edo__socket_settings *settings, const void *value, socklen_t size) {
    struct linger linger;
    if (size < sizeof linger) return -EINVAL;
    memcpy(&linger, value, sizeof linger);
    settings->linger.l_onoff = linger.l_onoff != 0;
    if (linger.l_onoff) settings->linger.l_linger = linger.l_linger; /* Linux keeps the old time */
    return 0;
}

static int change_group(struct edo__sim_socket *socket, bool join, const void *value,
                        socklen_t size) {
    struct group_req group;
    if (size < sizeof group || !socket->protocol->change_group) return -EINVAL;
    memcpy(&group, value, sizeof group);
    return socket->protocol->change_group(socket, &group, join);
}

int edo__settings_set(struct edo__sim_socket *socket, int level, int name, const void *value,
                      socklen_t size) {
    int rc = check_level(socket, level);
    if (rc < 0) return rc;
    if (is_membership(level, name))
        return change_group(socket, name == MCAST_JOIN_GROUP, value, size);
    const struct option *option = find(level, name);
    if (option)
        rc = size < sizeof(int) ? -EINVAL : set_number(&socket->settings, option, value);
    else if (level == SOL_SOCKET && name == SO_LINGER)
        rc = set_linger(&socket->settings, value, size);
    if (rc == 0 && socket->protocol->settings_changed) socket->protocol->settings_changed(socket);
    return rc;
}

/* ---- Getting ---- */

int edo__option_copy_out(const void *answer, socklen_t whole, void *value, socklen_t *size) {
    *size = EDO__MIN(*size, whole);
    memcpy(value, answer, *size);
    return 0;
}

struct ucred edo__credentials_of(const edo_node *node) {
    return (struct ucred){getpid(), node->credentials.user.effective,
                          node->credentials.group.effective};
}

static struct ucred credentials(const struct edo__sim_socket *socket) {
    return socket->peer_credentials.pid ? socket->peer_credentials
                                        : (struct ucred){0, (uid_t)-1, (gid_t)-1};
}

int edo__settings_get(struct edo__sim_socket *socket, int level, int name, void *value,
                      socklen_t *size) {
    int rc = check_level(socket, level);
    if (rc < 0) return rc;
    if (level == IPPROTO_TCP && name == TCP_INFO) return edo__tcp_info(socket, value, size);
    if (level == SOL_SOCKET && name == SO_PEERCRED)
        return edo__option_copy_out((struct ucred[]){credentials(socket)}, sizeof(struct ucred),
                                    value, size);
    if (level == SOL_SOCKET && name == SO_LINGER)
        return edo__option_copy_out(&socket->settings.linger, sizeof(struct linger), value, size);
    const struct option *option = find(level, name);
    int number = 0;
    if (option) {
        memcpy(&number, (const char *)&socket->settings + option->offset, sizeof number);
        if (option->kind == BUFFER && number == 0) number = EDO__DEFAULT_BUFFER;
    } else if (level == SOL_SOCKET && (name == SO_TYPE || name == SO_DOMAIN)) {
        number = name == SO_TYPE ? socket->protocol->type : socket->family;
    } else if (level == SOL_SOCKET && name == SO_ERROR) {
        number = -socket->protocol->take_error(socket);
    } else if (level != IPPROTO_UDP || name != UDP_SEGMENT) { /* which only a message can set */
        return -ENOPROTOOPT;
    }
    return edo__option_copy_out(&number, sizeof number, value, size);
}
