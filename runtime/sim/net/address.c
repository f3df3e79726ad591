/* Maps addresses and names to nodes. */
#include "runtime/sim/net/address.h"

#include "runtime/sim/net/net.h"

#include <arpa/inet.h>
#include <string.h>

#define NETWORK_V4 UINT32_C(0x0a000000)
#define NETWORK_V6 UINT32_C(0xfd000000)
#define LINK_LOCAL UINT32_C(0xfe800000)

/* ---- Interfaces ---- */

static const char *const interfaces[] = {[EDO__LOOPBACK] = "lo", [EDO__ETHERNET] = "eth0"};

unsigned edo__interface_index(const char *name) {
    for (unsigned index = 1; index < EDO__COUNT(interfaces); index++) {
        if (strcmp(name, interfaces[index]) == 0) return index;
    }
    return 0;
}

bool edo__interface_name(unsigned index, char name[IF_NAMESIZE]) {
    return index > 0 && index < EDO__COUNT(interfaces) && stpcpy(name, interfaces[index]);
}

/* ---- Kinds of address ---- */

static struct edo__ip from_words(uint32_t first, uint32_t third, uint32_t last) {
    return (struct edo__ip){.addr.s6_addr32 = {htonl(first), 0, htonl(third), htonl(last)}};
}

static struct edo__ip mapped(uint32_t v4) {
    return from_words(0, 0xffff, v4);
}

static struct edo__ip loopback(bool v4) {
    return v4 ? mapped(INADDR_LOOPBACK) : from_words(0, 0, 1);
}

static uint32_t first_word(const struct edo__ip *ip) {
    return ntohl(ip->addr.s6_addr32[0]);
}

static uint32_t last_word(const struct edo__ip *ip) {
    return ntohl(ip->addr.s6_addr32[3]);
}

bool edo__same_addr(const struct edo__ip *a, const struct edo__ip *b) {
    return IN6_ARE_ADDR_EQUAL(&a->addr, &b->addr);
}

bool edo__ip_is_v4(const struct edo__ip *ip) {
    return IN6_IS_ADDR_V4MAPPED(&ip->addr);
}

bool edo__ip_is_wildcard(const struct edo__ip *ip) {
    return edo__ip_is_v4(ip) ? last_word(ip) == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&ip->addr);
}

struct edo__ip edo__ip_on_loopback(const struct edo__ip *ip) {
    struct edo__ip local = loopback(edo__ip_is_v4(ip));
    local.port = ip->port;
    return local;
}

bool edo__ip_is_loopback(const struct edo__ip *ip) {
    return edo__ip_is_v4(ip) ? last_word(ip) >> 24 == IN_LOOPBACKNET
                             : IN6_IS_ADDR_LOOPBACK(&ip->addr);
}

bool edo__ip_is_broadcast(const struct edo__ip *ip) {
    return edo__ip_is_v4(ip) &&
           (last_word(ip) == INADDR_BROADCAST || last_word(ip) == (NETWORK_V4 | 0xffffff));
}

bool edo__ip_is_multicast(const struct edo__ip *ip) {
    return edo__ip_is_v4(ip) ? IN_MULTICAST(last_word(ip)) : IN6_IS_ADDR_MULTICAST(&ip->addr);
}

static bool is_link_local(const struct edo__ip *ip) {
    return IN6_IS_ADDR_LINKLOCAL(&ip->addr);
}

static bool has_link_scope(const struct edo__ip *ip) {
    return is_link_local(ip) || IN6_IS_ADDR_MC_LINKLOCAL(&ip->addr);
}

bool edo__ip_lacks_zone(const struct edo__ip *ip) {
    return is_link_local(ip) && ip->zone == 0;
}

bool edo__ip_is_on_link(const struct edo__ip *ip) {
    if (edo__ip_is_v4(ip)) return last_word(ip) >> 24 == NETWORK_V4 >> 24;
    return is_link_local(ip) ? ip->zone == EDO__ETHERNET : first_word(ip) == NETWORK_V6;
}

/* ---- Converting ---- */

int edo__ip_from(struct edo__ip *ip, const edo_address *address) {
    int family = address->any.sa_family;
    if (family != AF_INET && family != AF_INET6) return -EAFNOSUPPORT;
    *ip = family == AF_INET ? mapped(ntohl(address->v4.sin_addr.s_addr))
                            : (struct edo__ip){.addr = address->v6.sin6_addr};
    ip->port = edo_address_port(address);
    if (has_link_scope(ip)) ip->zone = address->v6.sin6_scope_id;
    return 0;
}

edo_address edo__address_of(const struct edo__ip *ip, int family) {
    if (family == AF_INET)
        return (edo_address){sizeof(struct sockaddr_in),
                             .v4 = {AF_INET, htons(ip->port), .sin_addr = {ip->addr.s6_addr32[3]}}};
    return (edo_address){sizeof(struct sockaddr_in6),
                         .v6 = {AF_INET6, htons(ip->port), 0, ip->addr, ip->zone}};
}

/* ---- Nodes ---- */

/* The node's address with the family and scope of `other`, which is not a loopback address. */
static struct edo__ip address_like(const edo_node *node, const struct edo__ip *other) {
    if (edo__ip_is_v4(other)) return mapped(NETWORK_V4 + node->index + 1);
    struct edo__ip ip =
        from_words(has_link_scope(other) ? LINK_LOCAL : NETWORK_V6, 0, node->index + 1);
    ip.zone = has_link_scope(other) ? EDO__ETHERNET : 0;
    return ip;
}

const char *edo_sim_node_address(const edo_node *node) {
    if (!edo__simulating || !node) return NULL;
    uint32_t addr = htonl(NETWORK_V4 + node->index + 1);
    struct edo__node_net *net = edo__node_net(node);
    return inet_ntop(AF_INET, &addr, net->address, sizeof net->address);
}

edo_node *edo__route(edo_node *from, struct edo__ip *to) {
    bool v4 = edo__ip_is_v4(to);
    if (edo__ip_is_wildcard(to)) to->addr = loopback(v4).addr;
    if (edo__ip_is_loopback(to)) return from;
    edo_node *node = edo_sim_node_at(last_word(to) - (v4 ? NETWORK_V4 : 0) - 1);
    if (!node) return NULL;
    struct edo__ip its = address_like(node, to);
    return edo__same_addr(&its, to) && its.zone == to->zone ? node : NULL;
}

struct edo__ip edo__default_source(const edo_node *node, const struct edo__ip *to) {
    return edo__ip_is_loopback(to) ? loopback(edo__ip_is_v4(to)) : address_like(node, to);
}

ssize_t edo__resolve(const char *host, edo_ip_address *addresses, size_t capacity) {
    struct edo__ip found[2];
    size_t count = 0;
    struct in_addr number;
    const edo_node *node = edo__node_find(host, strlen(host));
    if (node) {
        found[count++] = mapped(NETWORK_V4 + node->index + 1);
    } else if (strcasecmp(host, "localhost") == 0) {
        found[count++] = loopback(false);
        found[count++] = loopback(true);
    } else if (inet_aton(host, &number)) { /* such as "127.1" */
        found[count++] = mapped(ntohl(number.s_addr));
    }
    count = EDO__MIN(count, capacity);
    for (size_t i = 0; i < count; i++) {
        edo_address address =
            edo__address_of(&found[i], edo__ip_is_v4(&found[i]) ? AF_INET : AF_INET6);
        memcpy(&addresses[i], &address.local, address.size);
    }
    return count ? (ssize_t)count : -ENXIO;
}
