/* Sequences of joins and leaves of multicast groups, and of datagrams to one.
 *
 * Nothing leaves the machine: groups are joined on lo alone, and the sender is tied to lo, with a
 * TTL of 0. Linux has no route for IPv6 multicast on lo, so such groups are only joined and left.
 */
#include "tests/differential/play.h"

enum { MEMBERS = 2 };

enum { SENT_TO, OTHER_V4, NO_GROUP, OF_V6, GROUPS };

static edo_address groups[GROUPS];
static edo_udp *members[MEMBERS]; /* bound to the group that is sent to */
static edo_udp *sender, *member_v6;

static void change_membership(void) {
    size_t group = below(2) ? SENT_TO : below(member_v6 ? GROUPS : OF_V6);
    size_t slot = below(MEMBERS);
    const char *interface = below(10) ? "lo" : "no-such";
    bool joins = below(2);
    NOTE((joins ? edo_udp_join : edo_udp_leave)(group == OF_V6 ? member_v6 : members[slot],
                                                &groups[group], interface),
         joins ? "udp_join" : "udp_leave", "%zu: group %zu on %s", slot, group, interface);
}

static void send_to_group(void) {
    size_t slot = below(MEMBERS);
    size_t size = below(100);
    edo_address to;
    REQUIRE(edo_udp_local_address(members[slot], &to) == 0);
    NOTE(edo_udp_send(sender, random_bytes(size), size, &to), "udp_send", "to the port of %zu",
         slot);
}

static void receive(void) {
    size_t slot = below(MEMBERS);
    char bytes[100] = {0};
    NOTE(edo_udp_try_recv(members[slot], bytes, sizeof bytes, NULL), "udp_try_recv",
         "member %zu: %08x", slot, digest(bytes, sizeof bytes));
}

static void set_ip_option(edo_udp *udp, int name, uint32_t value) {
    REQUIRE(edo_udp_set_option(udp, IPPROTO_IP, name, &value, sizeof value) == 0);
}

/* The group is the sequence's own, since its port is. */
static void begin(uint16_t port) {
    char own[32];
    (void)snprintf(own, sizeof own, "239.254.%u.%u:0", port / 256U, port % 256U);
    const char *texts[GROUPS] = {own, "239.253.0.1", "127.0.0.1", "[ff11::ed0]"};
    for (size_t i = 0; i < GROUPS; i++) REQUIRE(edo_address_parse(&groups[i], texts[i]) == 0);
    for (size_t i = 0; i < MEMBERS; i++) REQUIRE(edo_udp_bind(&members[i], own, NULL) == 0);
    if (has_ipv6) REQUIRE(edo_udp_bind(&member_v6, "[::1]:0", NULL) == 0);
    REQUIRE(edo_udp_bind(&sender, "127.0.0.1:0", NULL) == 0);
    set_ip_option(sender, IP_MULTICAST_IF, htonl(INADDR_LOOPBACK));
    set_ip_option(sender, IP_MULTICAST_TTL, 0);
}

void play_groups(const uint16_t *ports) {
    static const struct step steps[] = {{change_membership, 3}, {send_to_group, 3}, {receive, 2}};
    begin(ports[0]);
    take_steps(steps, COUNT(steps), settle);
    for (size_t i = 0; i < MEMBERS; i++) edo_udp_unref(members[i]);
    edo_udp_unref(sender);
    edo_udp_unref(member_v6);
}
