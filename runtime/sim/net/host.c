/* Maps addresses and names to nodes, and hands out each node's ports. */
#include "runtime/sim/net/host.h"

#include "runtime/sim/draw.h"

#include <arpa/inet.h>
#include <string.h>

enum { FIRST_EPHEMERAL = 32768, EPHEMERALS = 28232 }; /* Linux's range */

#define NETWORK_V4 UINT32_C(0x0a000000)
#define NETWORK_V6 UINT32_C(0xfd000000)

static struct edo__table bindings;

void edo__hosts_begin(void) {
    bindings = (struct edo__table){0};
}

/* ---- Addresses ---- */

static struct in6_addr words(uint32_t first, uint32_t third, uint32_t last) {
    return (struct in6_addr){.s6_addr32 = {htonl(first), 0, htonl(third), htonl(last)}};
}

static struct in6_addr mapped(uint32_t v4) {
    return words(0, 0xffff, v4);
}

static bool same(struct in6_addr a, struct in6_addr b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static uint32_t last_word(struct in6_addr host) {
    return ntohl(host.s6_addr32[3]);
}

static bool is_v4(struct in6_addr host) {
    return same(host, mapped(last_word(host)));
}

static bool is_wildcard(struct in6_addr host) {
    return same(host, in6addr_any) || same(host, mapped(INADDR_ANY));
}

static bool is_loopback(struct in6_addr host) {
    return is_v4(host) ? last_word(host) >> 24 == IN_LOOPBACKNET : same(host, in6addr_loopback);
}

static struct in6_addr address_of(const edo_node *node, bool v4) {
    return v4 ? mapped(NETWORK_V4 + node->index + 1) : words(NETWORK_V6, 0, node->index + 1);
}

const char *edo_sim_node_address(const edo_node *node) {
    if (!edo__simulating || !node) return NULL;
    struct in6_addr host = address_of(node, true);
    return inet_ntop(AF_INET, &host.s6_addr32[3], (char *)node->address, sizeof node->address);
}

int edo__ip_from(struct edo__ip *ip, int family, const struct sockaddr *address, socklen_t size) {
    edo_ip_address given = {0};
    if (size < (family == AF_INET ? sizeof given.v4 : sizeof given.v6)) return -EINVAL;
    if (address->sa_family != family) return -EAFNOSUPPORT;
    memcpy(&given, address, family == AF_INET ? sizeof given.v4 : sizeof given.v6);
    ip->host = family == AF_INET ? mapped(ntohl(given.v4.sin_addr.s_addr)) : given.v6.sin6_addr;
    ip->port = ntohs(given.v4.sin_port);
    return 0;
}

void edo__ip_store(const struct edo__ip *ip, int family, struct sockaddr *address,
                   socklen_t *size) {
    edo_ip_address whole = {
        .v6 = {.sin6_family = (sa_family_t)family, .sin6_port = htons(ip->port)}};
    if (family == AF_INET)
        whole.v4.sin_addr.s_addr = ip->host.s6_addr32[3];
    else
        whole.v6.sin6_addr = ip->host;
    socklen_t needed = family == AF_INET ? sizeof whole.v4 : sizeof whole.v6;
    memcpy(address, &whole, EDO__MIN(*size, needed));
    *size = needed;
}

edo_node *edo__route(edo_node *from, struct edo__ip *to) {
    bool v4 = is_v4(to->host);
    if (is_wildcard(to->host)) to->host = v4 ? mapped(INADDR_LOOPBACK) : in6addr_loopback;
    if (is_loopback(to->host)) return from;
    edo_node *node = edo_sim_node_at(last_word(to->host) - (v4 ? NETWORK_V4 : 0) - 1);
    return node && same(to->host, address_of(node, v4)) ? node : NULL;
}

bool edo__ip_is_near(const struct edo__ip *ip) {
    return is_v4(ip->host) ? last_word(ip->host) >> 24 == NETWORK_V4 >> 24
                           : ntohl(ip->host.s6_addr32[0]) == NETWORK_V6;
}

static struct in6_addr source_for(const edo_node *node, const struct edo__ip *to) {
    bool v4 = is_v4(to->host);
    if (!is_loopback(to->host)) return address_of(node, v4);
    return v4 ? mapped(INADDR_LOOPBACK) : in6addr_loopback;
}

ssize_t edo__resolve(const char *host, edo_ip_address *addresses, size_t capacity) {
    struct in6_addr found[2];
    size_t count = 0;
    struct in_addr number;
    const edo_node *node = edo__node_find(host, strlen(host));
    if (node) {
        found[count++] = address_of(node, true);
    } else if (strcasecmp(host, "localhost") == 0) {
        found[count++] = in6addr_loopback;
        found[count++] = mapped(INADDR_LOOPBACK);
    } else if (inet_aton(host, &number)) { /* such as "127.1" */
        found[count++] = mapped(ntohl(number.s_addr));
    }
    count = EDO__MIN(count, capacity);
    for (size_t i = 0; i < count; i++)
        edo__ip_store(&(struct edo__ip){found[i], 0}, is_v4(found[i]) ? AF_INET : AF_INET6,
                      &addresses[i].any, &(socklen_t){sizeof addresses[i]});
    return count ? (ssize_t)count : -ENXIO;
}

/* ---- Ports ---- */

static uint64_t key_of(const edo_node *node, uint16_t port) {
    return (uint64_t)node->index << 16 | port;
}

/* The IPv6 wildcard takes IPv4 too. */
static bool covers(struct in6_addr bound, struct in6_addr host) {
    return same(bound, host) || same(bound, in6addr_any) || (is_wildcard(bound) && is_v4(host));
}

static bool conflicts(const edo_node *node, const struct edo__binding *binding,
                      const struct edo__ip *address) {
    EDO__TABLE_EACH (entry, &bindings, key_of(node, address->port)) {
        const struct edo__binding *other = EDO__CONTAINER(entry, struct edo__binding, entry);
        bool overlap = covers(other->address.host, address->host) ||
                       covers(address->host, other->address.host);
        bool shared = binding->reusable && other->reusable && !other->listening;
        if (other != binding && overlap && !shared) return true;
    }
    return false;
}

bool edo__binding_contested(const edo_node *node, const struct edo__binding *binding) {
    return conflicts(node, binding, &binding->address);
}

/* Connections to different places may share a port. */
static bool is_free(const edo_node *node, uint16_t port, const struct edo__ip *remote) {
    EDO__TABLE_EACH (entry, &bindings, key_of(node, port)) {
        const struct edo__ip *other = &EDO__CONTAINER(entry, struct edo__binding, entry)->remote;
        if (!remote || !other->port) return false;
        if (other->port == remote->port && same(other->host, remote->host)) return false;
    }
    return true;
}

/* remote is NULL unless the port is for a connect. */
static uint16_t free_port(const edo_node *node, const struct edo__ip *remote) {
    int64_t start = edo__choose_between("port", 0, EPHEMERALS - 1);
    for (int64_t i = 0; i < EPHEMERALS; i++) {
        /* A stride that shares no factor with the range visits every port, and forms no runs. */
        uint16_t port = (uint16_t)(FIRST_EPHEMERAL + (start + i * 7919) % EPHEMERALS);
        if (is_free(node, port, remote)) return port;
    }
    return 0;
}

static void claim(const edo_node *node, struct edo__binding *binding, struct edo__ip address) {
    binding->address = address;
    edo__table_add(&bindings, &binding->entry, key_of(node, address.port));
}

int edo__bind(edo_node *node, struct edo__binding *binding, struct edo__ip address) {
    assert(node);
    struct edo__ip routed = address;
    if (edo__route(node, &routed) != node) return -EADDRNOTAVAIL;
    if (address.port == 0) address.port = free_port(node, NULL);
    if (address.port == 0 || conflicts(node, binding, &address)) return -EADDRINUSE;
    claim(node, binding, address);
    return 0;
}

int edo__bind_to_reach(edo_node *node, struct edo__binding *binding, const struct edo__ip *remote) {
    uint16_t port = free_port(node, remote);
    if (port == 0) return -EADDRNOTAVAIL;
    binding->remote = *remote;
    claim(node, binding, (struct edo__ip){source_for(node, remote), port});
    return 0;
}

void edo__unbind(struct edo__binding *binding) {
    if (binding->address.port) edo__table_remove(&bindings, &binding->entry);
    binding->address.port = 0;
}

struct edo__binding *edo__listener_at(const edo_node *node, const struct edo__ip *address) {
    EDO__TABLE_EACH (entry, &bindings, key_of(node, address->port)) {
        struct edo__binding *binding = EDO__CONTAINER(entry, struct edo__binding, entry);
        if (binding->listening && covers(binding->address.host, address->host)) return binding;
    }
    return NULL;
}
