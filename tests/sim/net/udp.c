/* UDP between simulated nodes, and its faults. */
#include "tests/net/support.h"
#include "tests/sim/world.h"

struct binding {
    edo_udp *udp;
    const char *address;
};

static int bind_here(void *arg) {
    struct binding *binding = arg;
    return edo_udp_bind(&binding->udp, binding->address, &(edo_udp_options){.reuse_address = true});
}

static edo_udp *bound_on(edo_node *node, const char *address) {
    struct binding binding = {.address = address};
    CHECK_OK(run_on(node, bind_here, &binding));
    return binding.udp;
}

/* The test's node sends from `out`, which is connected to `in` on the node "peer". */
#define ROUTE(out, peer, in)                           \
    edo_node *(peer) = start_node("peer");             \
    EDO_AUTO(edo_udp)(in) = bound_on(peer, "peer:9");  \
    EDO_AUTO(edo_udp)(out) = bound("0.0.0.0:9", NULL); \
    CHECK_OK(edo_udp_connect(out, "10.0.0.2:9"))

static void send_each(edo_udp *udp, const char *letters) {
    for (; *letters; letters++) CHECK_EQ(edo_udp_send(udp, letters, 1, NULL), 1);
}

/* Waits for all that is on its way. */
static void check_arrivals(edo_udp *udp, const char *letters) {
    char got[64] = "";
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    for (size_t i = 0; i + 1 < sizeof got && edo_udp_try_recv(udp, &got[i], 1, NULL) == 1;) i++;
    CHECK_HAS(got, letters);
    CHECK_HAS(letters, got);
}

TEST(without_faults_datagrams_keep_their_order) {
    ROUTE(out, peer, in);
    send_each(out, "abcdefghijklmnopqrstuvwxyz");
    check_arrivals(in, "abcdefghijklmnopqrstuvwxyz");
    send_each(out, "a");
    CHECK_ADDRESS((edo_address[]){expect(in, "a")}, "10.0.0.1:9");
}

TEST(each_fault_strikes_one_datagram_and_is_recorded, .seeds = 5) {
    static const struct {
        edo_fault_kind kind;
        const char *arrivals;
    } cases[] = {{EDO_INJECT_DATAGRAM_LOST, "bc"},
                 {EDO_INJECT_DATAGRAM_DUPLICATED, "abca"},
                 {EDO_INJECT_DATAGRAM_REORDERED, "bca"},
                 {EDO_INJECT_WIRE_FLIP, "Abc"}};
    ROUTE(out, peer, in);
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK_OK(edo_sim_inject(&(edo_fault){cases[i].kind, .node = "test", .size = 5}));
        send_each(out, "abc");
        check_arrivals(in, cases[i].arrivals);
        const edo_fault *record = edo_sim_fault_at(i);
        CHECK(record && record->kind == cases[i].kind && record->moment == EDO_AT_DATAGRAM);
        CHECK_HAS(record->peer, "peer");
    }
}

TEST(a_fault_strikes_one_segment_of_a_batch, .seeds = 5) {
    static const char *const arrivals[] = {"bc", "abca", "bca"};
    static const edo_packet packets[] = {{.data = "a", 1}, {.data = "b", 1}, {.data = "c", 1}};
    ROUTE(out, peer, in);
    for (unsigned i = 0; i < COUNT(arrivals); i++) {
        CHECK_OK(edo_sim_inject(&(edo_fault){EDO_INJECT_DATAGRAM_LOST + i, .node = "test"}));
        CHECK_OK(edo_udp_send_batch(out, packets, COUNT(packets), NULL));
        check_arrivals(in, arrivals[i]);
    }
}

TEST(a_slow_link_marks_what_it_queues_if_that_takes_ecn, .seeds = 1) {
    ROUTE(out, peer, in);
    CHECK_OK(edo_sim_set_link(edo_sim_self(), peer, &(edo_link_options){.bytes_per_second = 100}));
    const edo_packet plain = {.data = "x", 1}, capable = {.data = "x", 1, .ecn = EDO_ECN_ECT0};
    CHECK_OK(edo_udp_send_batch(out, (edo_packet[]){capable, plain, capable}, 3, NULL));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_datagram about[3];
    CHECK_EQ(edo_udp_recv_batch(in, (char[3]){0}, 1, about, 3), 3);
    CHECK(about[0].ecn == EDO_ECN_ECT0 && !about[1].ecn && about[2].ecn == EDO_ECN_CE);
}

TEST(loopback_loses_nothing, .seeds = 1) {
    EDO_AUTO(edo_udp) udp = bound("127.0.0.1:9", NULL);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DATAGRAM_LOST, 1));
    post(udp, "x", where(udp));
    expect(udp, "x");
}

TEST(a_partition_drops_what_is_sent_into_it_and_what_is_on_its_way, .seeds = 5) {
    ROUTE(out, peer, in);
    CHECK_EQ(edo_udp_try_send(out, "a", 1, NULL), 1);
    edo_sim_partition_one_way(edo_sim_self(), peer);
    post(in, "r", parsed("10.0.0.1:9"));
    check_arrivals(out, "r");
    send_each(out, "b");
    edo_sim_heal();
    send_each(out, "c");
    check_arrivals(in, "c");
}

TEST(a_killed_node_refuses_and_one_without_power_is_silent, .seeds = 5) {
    ROUTE(out, peer, in);
    edo_sim_kill(peer);
    send_each(out, "a");
    CHECK_EQ(recv_one(out), -ECONNREFUSED);
    CHECK_EQ(try_recv(in), -EBADF);
    edo_sim_power_off(peer);
    send_each(out, "a");
    EDO_TIMEOUT(EDO_SEC(10));
    CHECK_EQ(recv_one(out), -ETIME);
}

TEST(a_slow_link_drops_what_would_queue_for_over_a_second, .seeds = 1) {
    ROUTE(out, peer, in);
    CHECK_OK(edo_sim_set_link(edo_sim_self(), peer, &(edo_link_options){.bytes_per_second = 4}));
    send_each(out, "abcdefghij");
    CHECK_OK(edo_sleep(EDO_SEC(10)));
    check_arrivals(in, "abcde");
}

TEST(a_broadcast_reaches_every_node_and_a_multicast_the_members, .seeds = 5) {
    edo_node *a = start_node("a");
    EDO_AUTO(edo_udp) member = bound_on(a, "0.0.0.0:9");
    EDO_AUTO(edo_udp) neighbour = bound_on(a, "239.1.1.1:9");
    EDO_AUTO(edo_udp) other = bound_on(start_node("b"), "0.0.0.0:9");
    EDO_AUTO(edo_udp) out = bound("0.0.0.0:0", &(edo_udp_options){.broadcast = true});
    edo_address group = parsed("239.1.1.1:9");
    CHECK_OK(edo_udp_join(member, &group, NULL));
    CHECK_OK(edo_udp_join(neighbour, &group, "eth0"));
    CHECK_EQ(edo_udp_send(other, "x", 1, PARSED("255.255.255.255:9")), -EACCES);
    post(out, "b", parsed("255.255.255.255:9"));
    post(out, "m", group);
    check_arrivals(member, "bm");
    check_arrivals(neighbour, "m");
    check_arrivals(other, "b");
}

TEST(a_node_on_a_wildcard_answers_another_from_where_it_was_asked, .seeds = 3) {
    static const char *const cases[][2] = {{"10.0.0.2:9", "10.0.0.2:9"},
                                           {"[fd00::2]:9", "[fd00::2]:9"},
                                           {"[fe80::2%eth0]:9", "[fe80::2%eth0]:9"},
                                           {"10.255.255.255:9", "10.0.0.2:9"},
                                           {"[ff02::fb%eth0]:9", "[fe80::2%eth0]:9"}};
    EDO_AUTO(edo_udp) server = bound_on(start_node("peer"), "[::]:9");
    EDO_AUTO(edo_udp) client = bound("[::]:0", &(edo_udp_options){.broadcast = true});
    CHECK_OK(edo_udp_join(server, PARSED("ff02::fb"), "eth0"));
    for (size_t i = 0; i < COUNT(cases); i++) {
        edo_datagram about;
        post(client, "?", parsed(cases[i][0]));
        CHECK_EQ(edo_udp_recv(server, &(char){0}, 1, &about), 1);
        CHECK_ADDRESS(&about.to, cases[i][0]);
        CHECK_EQ(edo_udp_reply(server, "!", 1, &about), 1);
        CHECK_ADDRESS((edo_address[]){expect(client, "!")}, cases[i][1]);
    }
}

/* ---- Sweeps ---- */

enum { MESSAGES = 200 };
#define LAST_KIND EDO_INJECT_DATAGRAM_REORDERED

/* Trusts the network not to do one thing. */
static int count_upwards(void *arg) {
    edo_fault_kind feared = *(const edo_fault_kind *)arg;
    for (edo_fault_kind kind = 1; edo_sim_fault_name(kind); kind++) {
        if (kind != feared) CHECK_OK(edo_sim_set_rate(kind, 0));
    }
    ROUTE(out, peer, in);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_EQ(edo_udp_send(out, &i, sizeof i, NULL), sizeof i);
        CHECK_OK(edo_sleep(EDO_MS(2)));
    }
    for (int i = 0, got = 0; i < MESSAGES / 2; i++)
        EDO_ALWAYS(edo_udp_try_recv(in, &got, sizeof got, NULL) > 0 && got == i, "all are in turn");
    return 0;
}

static int send_a_dozen(void *arg) {
    ROUTE(out, peer, in);
    CHECK_OK(edo_sim_set_rate(*(const edo_fault_kind *)arg, 0.5));
    send_each(out, "abcdefghijkl");
    check_arrivals(in, "abcdefghijkl");
    return 0;
}

PLAIN_TEST(each_kind_shrinks_to_a_story_that_replays) {
    if (SLOW) skip_test("it takes hundreds of runs");
    for (edo_fault_kind kind = EDO_INJECT_DATAGRAM_LOST; kind <= LAST_KIND; kind++) {
        expect_failure(send_a_dozen, &kind, (edo_sim_options){.seeds = 5, .shrink = "story"},
                       EDO_SIM_CHECK, "letters");
        edo_sim_report replay = expect_failure(
            send_a_dozen, &kind, (edo_sim_options){.story = "story"}, EDO_SIM_CHECK, "letters");
        CHECK_EQ(replay.fault_counts[kind], 1);
        CHECK_EQ(replay.fault_counts[EDO_INJECT_ANY], 1);
    }
}

PLAIN_TEST(a_sweep_finds_each_kind) {
    edo_fault_kind kind = EDO_INJECT_DATAGRAM_LOST;
    const edo_sim_options options = {.seeds = 200, .faults = EDO_FAULT_NETWORK};
    for (; kind <= LAST_KIND; kind++)
        expect_failure(count_upwards, &kind, options, EDO_SIM_CHECK, "all are in turn");
    expect_pass(count_upwards, &kind, (edo_sim_options){.seeds = 20, .faults = options.faults});
}

/* Has a wrong belief about a buffer's segments, unless arg is NULL. */
static int receive_coalesced(void *arg) {
    static char buffer[EDO_COALESCED_SIZE];
    const char *belief = arg ? arg : "";
    EDO_AUTO(edo_udp) udp = bound("127.0.0.1:9", &(edo_udp_options){.coalesce = true});
    const edo_packet full = {.data = "abc", 3, PARSED("127.0.0.1:9")},
                     last = {.data = "d", 1, full.to};
    CHECK_OK(edo_udp_send_batch(udp, (edo_packet[]){full, full, full, last}, 4, NULL));
    edo_datagram about;
    for (size_t got = 0; got < 10; got += about.size) {
        CHECK_EQ(edo_udp_recv_batch(udp, buffer, sizeof buffer, &about, 1), 1);
        EDO_ALWAYS(*belief != 'o' || about.size == about.segment_size, "one in each buffer");
        EDO_ALWAYS(*belief != 'a' || about.size == 10, "all in one buffer");
        EDO_ALWAYS(*belief != 'e' || about.size % about.segment_size == 0, "equal sizes");
    }
    return 0;
}

PLAIN_TEST(a_sweep_finds_a_wrong_belief_about_coalescing) {
    static char beliefs[][20] = {"one in each buffer", "all in one buffer", "equal sizes"};
    for (size_t i = 0; i < COUNT(beliefs); i++)
        expect_failure(receive_coalesced, beliefs[i], (edo_sim_options){.seeds = 40}, EDO_SIM_CHECK,
                       beliefs[i]);
    expect_pass(receive_coalesced, NULL, (edo_sim_options){.seeds = 5});
}
