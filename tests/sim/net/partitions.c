/* Overlapping partitions of every shape and size, against a matrix of the links that they cut. */
#include "tests/sim/world.h"

#include <stdio.h>

enum { NODES = 20, FAULTS = 4 };

static bool cut[NODES][NODES];
static edo_udp *sockets[NODES];

static int open_socket(void *out) {
    return edo_udp_bind(out, "0.0.0.0:7", NULL);
}

struct side {
    bool has[NODES], listed;
    char names[8 * NODES];
};

static void draw_side(struct side *side) {
    static const double shares[] = {0, 0.1, 0.5, 0.7};
    double share = shares[edo_random_range(0, COUNT(shares) - 1)];
    size_t first = edo_random_range(0, NODES - 1);
    *side = (struct side){.listed = edo_random_bool(0.85)};
    char *end = side->names;
    for (size_t i = 0; i < NODES; i++) {
        side->has[i] = !side->listed || i == first || edo_random_bool(share);
        if (side->has[i])
            end += sprintf(end, "%s%s", end == side->names ? "" : ",",
                           edo_sim_node_name(edo_sim_node_at(i)));
    }
}

static void add_partition(void) {
    struct side a, b;
    draw_side(&a);
    draw_side(&b);
    bool both_ways = edo_random_bool(0.5);
    CHECK_OK(edo_sim_inject(&(edo_fault){both_ways ? EDO_INJECT_PARTITION : EDO_INJECT_ONE_WAY,
                                         .node = a.listed ? a.names : NULL,
                                         .peer = b.listed ? b.names : NULL}));
    for (size_t i = 0; i < NODES; i++) {
        for (size_t j = 0; j < NODES; j++) {
            if (i == j || !a.has[i] || !b.has[j] || (a.listed && !b.listed && a.has[j])) continue;
            cut[i][j] = true;
            cut[j][i] |= both_ways;
        }
    }
}

static void check_every_link(void) {
    for (size_t to = 0; to < NODES; to++) {
        char text[32];
        edo_address address;
        (void)snprintf(text, sizeof text, "%s:7", edo_sim_node_address(edo_sim_node_at(to)));
        CHECK_OK(edo_address_parse(&address, text));
        for (size_t from = 0; from < NODES; from++)
            CHECK_EQ(edo_udp_try_send(sockets[from], &from, sizeof from, &address), sizeof from);
        CHECK_OK(edo_sleep(SETTLED));
        bool heard[NODES] = {0};
        for (size_t from = 0; edo_udp_try_recv(sockets[to], &from, sizeof from, NULL) > 0;)
            heard[from] = true;
        for (size_t from = 0; from < NODES; from++) CHECK_EQ(heard[from], !cut[from][to]);
    }
}

TEST(partitions_cut_exactly_the_links_between_their_sides, .seeds = 20, .workers = 1) {
    for (size_t i = 0; i < NODES; i++) {
        char name[8];
        (void)snprintf(name, sizeof name, "n%zu", i);
        CHECK_OK(run_on(i ? start_node(name) : edo_sim_self(), open_socket, (void *)&sockets[i]));
    }
    for (int round = 0; round < 2; round++) {
        memset(cut, 0, sizeof cut);
        for (int i = 0; i < FAULTS; i++) {
            add_partition();
            check_every_link();
        }
        edo_sim_heal();
    }
    for (size_t i = 0; i < NODES; i++) edo_udp_unref(EDO_STEAL(sockets[i]));
}

TEST(a_node_that_is_cut_off_from_all_others_reaches_those_that_start_later, .seeds = 2) {
    PAIR(pair);
    CHECK_OK(edo_sim_inject(&(edo_fault){EDO_INJECT_PARTITION, .node = "server"}));
    say(pair.near, "held");
    say(pair.far, "both ways");
    CHECK_OK(connect_from(start_node("newcomer"), NULL, "server:80"));
    CHECK_OK(edo_sleep(SETTLED));
    CHECK_EQ(try_read_byte(pair.far), -EAGAIN);
    CHECK_EQ(try_read_byte(pair.near), -EAGAIN);
    edo_sim_heal();
    hear(pair.far, "held");
    hear(pair.near, "both ways");
}
