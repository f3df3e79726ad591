/* Allocates each node's ports, and finds the socket for an incoming SYN or datagram. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/address.h"

enum { FIRST_EPHEMERAL = 32768, EPHEMERALS = 28232 }; /* Linux's range */
enum { LARGE_FACTOR = EPHEMERALS / 8 };               /* a prime */

enum {
    V6_ONLY = 1 << 0,
    REUSE_ADDRESS = 1 << 1,
    REUSE_PORT = 1 << 2,
    LISTENING = 1 << 3,
    CONNECTED = 1 << 4,
    INET = 1 << 5,
};

/* The bindings of one address and port that have the same traits. Conflicts and matches are decided
 * for a whole group, so their cost does not grow with the sockets that share a port. */
struct edo__binding_group {
    struct edo__entry entry;
    struct edo__ip address;
    unsigned traits;
    struct edo__binding **members;
    size_t count, capacity;
};

static struct ports {
    struct edo__table groups;    /* by node, protocol and port */
    struct edo__table connected; /* bindings, by those and the remote address */
} ports;

void edo__ports_begin(void) {
    ports = (struct ports){0};
}

static uint64_t key_of(const edo_node *node, int type, uint16_t port) {
    return (uint64_t)(type == SOCK_DGRAM) << 48 | (uint64_t)node->index << 16 | port;
}

static uint64_t key_for(const struct edo__sim_socket *socket, uint16_t port) {
    return key_of(socket->resource.node, socket->protocol->type, port);
}

static uint64_t key_with_remote(uint64_t key, const struct edo__ip *remote) {
    return edo__mix(edo__mix(edo__mix(0, key), ntohl(remote->addr.s6_addr32[3])), remote->port);
}

static struct edo__binding_group *group_of(const struct edo__entry *entry) {
    return EDO__CONTAINER(entry, struct edo__binding_group, entry);
}

static bool same_endpoint(const struct edo__ip *a, const struct edo__ip *b) {
    return a->port == b->port && edo__same_addr(a, b);
}

/* With a NULL `after`, gives the first binding that has this key and is connected to remote. */
static struct edo__binding *next_connected(uint64_t key, const struct edo__ip *remote,
                                           const struct edo__binding *after) {
    struct edo__entry *entry =
        after ? edo__table_find_next(&after->by_remote)
              : edo__table_find(&ports.connected, key_with_remote(key, remote));
    for (; entry; entry = edo__table_find_next(entry)) {
        struct edo__binding *binding = EDO__CONTAINER(entry, struct edo__binding, by_remote);
        if (binding->group->entry.key == key && same_endpoint(&binding->remote, remote))
            return binding;
    }
    return NULL;
}

/* Whether a socket that is bound to one address takes what comes for another. */
static bool covers(unsigned traits, const struct edo__ip *bound, const struct edo__ip *other) {
    if (!edo__ip_is_wildcard(bound)) return edo__same_addr(bound, other);
    return edo__ip_is_v4(bound) ? edo__ip_is_v4(other)
                                : !edo__ip_is_v4(other) || !(traits & V6_ONLY);
}

/* ---- Groups ---- */

static unsigned traits_of(const struct edo__sim_socket *socket) {
    const struct edo__socket_settings *settings = &socket->settings;
    return (settings->v6_only ? V6_ONLY : 0U) | (settings->reuse_address ? REUSE_ADDRESS : 0U) |
           (settings->reuse_port ? REUSE_PORT : 0U) | (socket->family == AF_INET ? INET : 0U);
}

static struct edo__binding_group *group_for(const struct edo__binding *binding) {
    uint64_t key = key_for(binding->socket, binding->address.port);
    unsigned traits = traits_of(binding->socket) | (binding->listening ? LISTENING : 0U) |
                      (binding->remote.port ? CONNECTED : 0U);
    EDO__TABLE_EACH (entry, &ports.groups, key) {
        struct edo__binding_group *group = group_of(entry);
        if (group->traits == traits && edo__same_addr(&group->address, &binding->address))
            return group;
    }
    struct edo__binding_group *group = edo__sim_alloc(sizeof *group);
    *group = (struct edo__binding_group){.address = binding->address, .traits = traits};
    edo__table_add(&ports.groups, &group->entry, key);
    return group;
}

static void leave_group(struct edo__binding *binding) {
    struct edo__binding_group *group = EDO_STEAL(binding->group);
    if (!group) return;
    assert(group->members[binding->index] == binding);
    if (group->traits & CONNECTED) edo__table_remove(&ports.connected, &binding->by_remote);
    struct edo__binding *last = group->members[--group->count];
    group->members[last->index = binding->index] = last;
    if (group->count > 0) return;
    edo__table_remove(&ports.groups, &group->entry);
    edo__sim_free((void *)group->members);
    edo__sim_free(group);
}

void edo__binding_changed(struct edo__binding *binding) {
    leave_group(binding);
    if (!binding->address.port) return;
    struct edo__binding_group *group = binding->group = group_for(binding);
    EDO__MAKE_ROOM(group->members, group->capacity, group->count);
    group->members[binding->index = group->count++] = binding;
    if (group->traits & CONNECTED)
        edo__table_add(&ports.connected, &binding->by_remote,
                       key_with_remote(group->entry.key, &binding->remote));
}

/* ---- Binding ---- */

static bool conflicts(const struct edo__sim_socket *socket, const struct edo__ip *address) {
    unsigned own = traits_of(socket);
    EDO__TABLE_EACH (entry, &ports.groups, key_for(socket, address->port)) {
        const struct edo__binding_group *other = group_of(entry);
        bool overlap = covers(other->traits, &other->address, address) ||
                       covers(own, address, &other->address);
        unsigned both = own & other->traits;
        bool shared = (both & REUSE_ADDRESS && !(other->traits & LISTENING)) || both & REUSE_PORT;
        bool is_itself = other->count == 1 && other->members[0]->socket == socket;
        if (!is_itself && overlap && !shared) return true;
    }
    return false;
}

bool edo__binding_conflicts(const struct edo__binding *binding) {
    assert(binding->address.port != 0);
    return conflicts(binding->socket, &binding->address);
}

/* TCP connections to different remote addresses may share a local port. */
static bool is_free(const struct edo__sim_socket *socket, uint16_t port,
                    const struct edo__ip *remote) {
    uint64_t key = key_for(socket, port);
    EDO__TABLE_EACH (entry, &ports.groups, key) {
        if (!remote || !(group_of(entry)->traits & CONNECTED)) return false;
    }
    return !remote || !next_connected(key, remote, NULL);
}

/* remote is NULL unless the port is for a TCP connect. Gives 0 if there is none. */
static uint16_t free_port(const struct edo__sim_socket *socket, const struct edo__ip *remote) {
    if (edo__runs_out(socket->resource.node, EDO__PORTS)) return 0;
    int64_t start = edo__choose_between("port", 0, EPHEMERALS - 1);
    /* A stride that shares no factor with the range visits every port. It differs from start to
     * start, or the ports in use would form long runs. */
    int64_t stride = 1 + 2 * (start % (LARGE_FACTOR / 2));
    for (int64_t i = 0; i < EPHEMERALS; i++) {
        uint16_t port = (uint16_t)(FIRST_EPHEMERAL + (start + i * stride) % EPHEMERALS);
        if (is_free(socket, port, remote)) return port;
    }
    return 0;
}

static int check_local(const struct edo__sim_socket *socket, struct edo__ip ip) {
    if (edo__ip_lacks_zone(&ip) || (edo__ip_is_v4(&ip) && socket->settings.v6_only)) return -EINVAL;
    if (ip.zone > EDO__ETHERNET) return -ENODEV;
    if (edo__ip_is_group(&ip) && socket->protocol->type == SOCK_DGRAM) return 0;
    edo_node *node = socket->resource.node;
    return edo__route(node, &ip) == node ? 0 : -EADDRNOTAVAIL;
}

int edo__bind(struct edo__sim_socket *socket, struct edo__binding *binding,
              const edo_address *address) {
    struct edo__ip ip;
    if (binding->address.port) return -EINVAL;
    int rc = address->any.sa_family == socket->family ? edo__ip_from(&ip, address) : -EAFNOSUPPORT;
    if (rc == 0) rc = check_local(socket, ip);
    if (rc != 0) return rc;
    if (ip.port != 0 || !socket->settings.bind_no_port) {
        if (ip.port == 0) ip.port = free_port(socket, NULL);
        if (ip.port == 0 || conflicts(socket, &ip)) return -EADDRINUSE;
    }
    if (!edo__ip_is_v4(&ip) && !edo__ip_is_wildcard(&ip)) socket->settings.v6_only = true;
    binding->socket = socket;
    binding->address = ip;
    edo__binding_changed(binding);
    return 0;
}

void edo__unbind(struct edo__binding *binding) {
    leave_group(binding);
    binding->address.port = 0;
}

/* ---- Sending ---- */

static bool has_own_source(const struct edo__binding *binding) {
    const struct edo__ip *ip = &binding->address;
    return !edo__ip_is_wildcard(ip) && !edo__ip_is_group(ip);
}

int edo__route_output(const struct edo__sim_socket *socket, const struct edo__binding *binding,
                      const edo_address *address, struct edo__ip *to, edo_node **node) {
    if (edo__ip_from(to, address) < 0) return -EAFNOSUPPORT;
    bool v4 = edo__ip_is_v4(to);
    if ((socket->family == AF_INET && address->any.sa_family != AF_INET) ||
        (!v4 && edo__ip_is_v4(&binding->address)))
        return -EAFNOSUPPORT;
    if (v4 && socket->settings.v6_only) return -ENETUNREACH;
    if (edo__ip_lacks_zone(to)) return -EINVAL;
    *node = edo__route(socket->resource.node, to);
    if (edo__ip_is_group(to)) return 0;
    if (!*node && !edo__ip_is_on_link(to)) return -ENETUNREACH;
    bool leaves = *node != socket->resource.node;
    return leaves && has_own_source(binding) && edo__ip_is_loopback(&binding->address) ? -EINVAL
                                                                                       : 0;
}

struct edo__ip edo__source_for(const struct edo__sim_socket *socket,
                               const struct edo__binding *binding, const struct edo__ip *to) {
    if (has_own_source(binding)) return binding->address;
    struct edo__ip source = edo__default_source(socket->resource.node, to);
    source.port = binding->address.port;
    return source;
}

/* Whether another TCP connection has the same two addresses and ports. */
static bool is_taken(const struct edo__sim_socket *socket, const struct edo__ip *source,
                     const struct edo__ip *remote) {
    uint64_t key = key_for(socket, source->port);
    for (struct edo__binding *other = NULL; (other = next_connected(key, remote, other));) {
        if (same_endpoint(&other->address, source)) return socket->protocol->type == SOCK_STREAM;
    }
    return false;
}

int edo__bind_for_connect(struct edo__sim_socket *socket, struct edo__binding *binding,
                          const struct edo__ip *remote) {
    struct edo__ip source = edo__source_for(socket, binding, remote);
    assert(source.port == binding->address.port);
    if (source.port) {
        if (is_taken(socket, &source, remote)) return -EADDRNOTAVAIL;
    } else {
        bool is_tcp = socket->protocol->type == SOCK_STREAM;
        source.port = free_port(socket, is_tcp ? remote : NULL);
        if (source.port == 0) return is_tcp ? -EADDRNOTAVAIL : -EAGAIN;
    }
    binding->socket = socket;
    binding->address = source;
    binding->remote = *remote;
    edo__binding_changed(binding);
    return 0;
}

/* ---- Receiving ---- */

static bool matches(const struct edo__binding_group *group, const struct edo__flow *flow) {
    assert(group->address.port == flow->to->port);
    assert(group->count > 0);
    return covers(group->traits, &group->address, flow->to) &&
           (flow->type == SOCK_DGRAM || group->traits & LISTENING);
}

/* With SO_REUSEPORT, `one` has a hash of the sender's address pick one of a group, so that a sender
 * stays with one socket. */
static void find_matches(const struct edo__flow *flow, bool one,
                         void (*found)(struct edo__binding *binding, void *arg), void *arg) {
    uint64_t key = key_of(flow->node, flow->type, flow->to->port);
    for (struct edo__binding *each = NULL; (each = next_connected(key, flow->from, each));) {
        if (matches(each->group, flow)) found(each, arg);
    }
    EDO__TABLE_EACH (entry, &ports.groups, key) {
        const struct edo__binding_group *group = group_of(entry);
        if (group->traits & CONNECTED || !matches(group, flow)) continue;
        if (one && group->traits & REUSE_PORT)
            found(group->members[edo__part_of(key_with_remote(key, flow->from), group->count)],
                  arg);
        else
            for (size_t i = 0; i < group->count; i++) found(group->members[i], arg);
    }
}

void edo__bindings_each(const struct edo__flow *flow,
                        void (*found)(struct edo__binding *binding, void *arg), void *arg) {
    find_matches(flow, false, found, arg);
}

/* The most specific match wins, as in Linux's compute_score, and then the newest. */
static uint64_t score(const struct edo__binding *binding) {
    const struct edo__sim_socket *socket = binding->socket;
    uint64_t specificity = (uint64_t)!edo__ip_is_wildcard(&binding->address) << 2 |
                           (uint64_t)(binding->remote.port != 0) << 1 | (socket->family == AF_INET);
    return specificity << 32 | (uint64_t)socket->resource.number;
}

static void keep_best(struct edo__binding *binding, void *arg) {
    struct edo__binding **best = (struct edo__binding **)arg;
    if (!*best || score(binding) > score(*best)) *best = binding;
}

struct edo__binding *edo__binding_for(const struct edo__flow *flow) {
    struct edo__binding *best = NULL;
    find_matches(flow, true, keep_best, (void *)&best);
    return best;
}
