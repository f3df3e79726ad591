/* getifaddrs and if_nameindex: the running node's interfaces, in the order that Linux lists them.
 */
#include "runtime/sim/net/address.h"
#include "runtime/sim/posix/socket.h"

#include <arpa/inet.h>
#include <linux/if_link.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

enum { INTERFACES = EDO__ETHERNET, LOWER_UP = 1 << 16 }; /* the flag is only in <linux/if.h> */

/* The node has an address in each. */
static const struct subnet {
    unsigned interface;
    const char *member;
    unsigned prefix; /* of the IPv6-mapped form */
} subnets[] = {
    {EDO__LOOPBACK, "127.0.0.1", 104}, {EDO__ETHERNET, "10.0.0.1", 104},
    {EDO__LOOPBACK, "::1", 128},       {EDO__ETHERNET, "fd00::1", 64},
    {EDO__ETHERNET, "fe80::1", 64},
};

union address {
    struct sockaddr any;
    struct sockaddr_ll link;
    struct sockaddr_in6 largest;
};

struct entry {
    struct ifaddrs head;
    union address own, mask, broadcast;
    struct rtnl_link_stats counters;
    char name[IF_NAMESIZE];
};

static void fill_common(struct entry *entry, unsigned interface) {
    bool is_named = edo__interface_name(interface, entry->name);
    assert(is_named);
    (void)is_named;
    entry->head.ifa_name = entry->name;
    entry->head.ifa_flags =
        IFF_UP | IFF_RUNNING | LOWER_UP |
        (interface == EDO__LOOPBACK ? IFF_LOOPBACK : IFF_BROADCAST | IFF_MULTICAST);
    entry->head.ifa_addr = &entry->own.any;
}

/* The hardware address is 02:00 and then the IPv4 address. */
static void fill_link(struct entry *entry, unsigned interface) {
    fill_common(entry, interface);
    entry->own.link = entry->broadcast.link = (struct sockaddr_ll){
        .sll_family = AF_PACKET,
        .sll_ifindex = (int)interface,
        .sll_hatype = interface == EDO__LOOPBACK ? ARPHRD_LOOPBACK : ARPHRD_ETHER,
        .sll_halen = ETH_ALEN};
    entry->head.ifa_broadaddr = &entry->broadcast.any;
    entry->head.ifa_data = &entry->counters;
    if (interface == EDO__LOOPBACK) return;
    entry->own.link.sll_addr[0] = 2;
    inet_pton(AF_INET, edo_sim_node_address(edo__world.node), &entry->own.link.sll_addr[2]);
    memset(entry->broadcast.link.sll_addr, UINT8_MAX, ETH_ALEN);
}

static struct sockaddr *store(union address *out, const struct edo__ip *ip, int family) {
    edo_address address = edo__address_of(ip, family);
    assert(address.size <= sizeof *out);
    return memcpy(out, &address.any, address.size);
}

static void fill_address(struct entry *entry, const struct subnet *subnet) {
    fill_common(entry, subnet->interface);
    int family = strchr(subnet->member, ':') ? AF_INET6 : AF_INET;
    struct edo__ip member = {.addr.s6_addr32[2] = htonl(UINT16_MAX)}, mask = {0};
    inet_pton(family, subnet->member, &member.addr.s6_addr32[family == AF_INET ? 3 : 0]);
    struct edo__ip own = edo__default_source(edo__world.node, &member);
    memset(&mask.addr, UINT8_MAX, subnet->prefix / 8);
    store(&entry->own, &own, family);
    entry->head.ifa_netmask = store(&entry->mask, &mask, family);
    if (family != AF_INET) return;
    if (subnet->interface != EDO__LOOPBACK) own.addr.s6_addr32[3] |= ~mask.addr.s6_addr32[3];
    entry->head.ifa_broadaddr = store(&entry->broadcast, &own, family);
}

/* One block, as glibc's freeifaddrs expects. */
struct ifaddrs *edo__interface_addresses(void) {
    enum { COUNT = INTERFACES + EDO__COUNT(subnets) };
    struct entry *entries = calloc(COUNT, sizeof *entries);
    if (!entries) return NULL;
    for (unsigned i = 0; i < COUNT; i++) {
        if (i < INTERFACES)
            fill_link(&entries[i], i + 1);
        else
            fill_address(&entries[i], &subnets[i - INTERFACES]);
        if (i > 0) entries[i - 1].head.ifa_next = &entries[i].head;
    }
    return &entries->head;
}

struct if_nameindex *edo__interfaces(void) {
    struct if_nameindex *all = calloc(INTERFACES + 1, sizeof *all);
    for (unsigned i = 0; all && i < INTERFACES; i++) {
        all[i].if_name = malloc(IF_NAMESIZE);
        if (!all[i].if_name) {
            while (i > 0) free(all[--i].if_name);
            free(all);
            return NULL;
        }
        all[i].if_index = i + 1;
        edo__interface_name(i + 1, all[i].if_name);
    }
    return all;
}
