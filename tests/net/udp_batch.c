/* Batches of datagrams, with GSO, GRO and ECN. */
#include "tests/net/support.h"
#include "tests/support/fixtures.h"

#include <netinet/udp.h>
#include <unistd.h>

enum { MOST = 150, SLOTS = 4 };

static const edo_udp_options coalescing = {.coalesce = true, .receive_buffer = 1 << 20};
static char bytes[MOST * 1500], buffers[SLOTS][EDO_COALESCED_SIZE];

/* Back to back, or with a gap after each. */
static void make_packets(edo_packet *packets, size_t count, size_t size, size_t gap,
                         const edo_address *to) {
    for (size_t i = 0; i < count * (size + gap); i++) bytes[i] = (char)(i % 251);
    for (size_t i = 0; i < count; i++)
        packets[i] = (edo_packet){.data = &bytes[i * (size + gap)], .size = size, .to = to};
}

/* Checks that exactly these arrive, and gives how many buffers they took. */
static size_t expect_packets(edo_udp *udp, const edo_packet *packets, size_t count) {
    size_t filled = 0;
    edo_datagram about[SLOTS];
    for (const edo_packet *next = packets; next < packets + count;) {
        int got = edo_udp_recv_batch(udp, buffers, sizeof *buffers, about, SLOTS);
        CHECK(got >= 1 && got <= SLOTS);
        for (int i = 0; i < got; i++, filled++) {
            size_t at = 0;
            do {
                size_t left = about[i].size - at;
                CHECK(next < packets + count && !about[i].truncated);
                CHECK_EQ(left < about[i].segment_size ? left : about[i].segment_size, next->size);
                CHECK_OK(memcmp(&buffers[i][at], next->data, next->size));
                CHECK_EQ(about[i].ecn, next->ecn);
                at += next++->size;
            } while (at < about[i].size);
        }
    }
    CHECK_EQ(edo_udp_try_recv_batch(udp, buffers, sizeof *buffers, about, SLOTS), -EAGAIN);
    return filled;
}

TEST(a_batch_keeps_the_bounds_and_the_order_of_its_datagrams, .seeds = 5) {
    static const size_t sizes[] = {9, 9, 9, 4, 4, 0, 0, 7, 8, 8, 1, 20000, 20000, 20000, 20000, 3};
    edo_packet packets[COUNT(sizes)];
    for (int coalesce = 0; coalesce < 2; coalesce++) {
        EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL);
        EDO_AUTO(edo_udp) b = bound("127.0.0.1:0", coalesce ? &coalescing : NULL);
        edo_address to = where(b);
        make_packets(packets, COUNT(sizes), 5000, 0, &to);
        for (size_t i = 0; i < COUNT(sizes); i++) packets[i].size = sizes[i];
        size_t done = 0;
        CHECK_OK(edo_udp_send_batch(a, packets, COUNT(sizes), &done));
        CHECK_EQ(done, COUNT(sizes));
        size_t filled = expect_packets(b, packets, COUNT(sizes));
        CHECK(coalesce || filled == COUNT(sizes));
    }
}

TEST(a_batch_may_exceed_every_limit_of_one_system_call, .seeds = 2, .workers = 1) {
    EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("127.0.0.1:0", &coalescing);
    static edo_packet packets[MOST];
    CHECK_OK(edo_udp_connect(a, EDO_ADDRESS_TEXT((edo_address[]){where(b)})));
    for (size_t shape = 0; shape < 4; shape++) {
        make_packets(packets, MOST, shape == 0 ? 1200 : 10, shape == 1, NULL);
        for (size_t i = 0; shape == 2 && i < MOST; i++) packets[i].size = i;
        CHECK_OK(edo_udp_try_send_batch(a, packets, MOST, NULL));
        size_t filled = expect_packets(b, packets, MOST);
        if (shape != 2) CHECK_LE(filled, SIMULATED ? MOST - 1 : 3);
    }
}

TEST(a_plain_receiver_gets_the_segments_one_by_one, .seeds = 2) {
    EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("127.0.0.1:0", NULL);
    edo_address to = where(b);
    const edo_packet packets[] = {
        {.data = "ab", 2, &to}, {.data = "cd", 2, &to}, {.data = "e", 1, &to}};
    CHECK_EQ(edo_udp_set_option(b, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int)), -EOPNOTSUPP);
    CHECK_OK(edo_udp_send_batch(a, packets, COUNT(packets), NULL));
    expect(b, "ab");
    edo_datagram about;
    char first = 0;
    CHECK_EQ(edo_udp_recv_batch(b, &first, 1, &about, 1), 1);
    CHECK(first == 'c' && about.truncated && about.size == 2 && about.segment_size == 2);
    expect(b, "e");
}

TEST(a_socket_that_coalesces_refuses_calls_that_would_lose_the_bounds, .seeds = 1) {
    EDO_AUTO(edo_udp) udp = bound("127.0.0.1:0", &coalescing), adopted = NULL;
    edo_datagram about;
    post(udp, "x", where(udp));
    CHECK_EQ(recv_one(udp), -EINVAL);
    CHECK_EQ(edo_udp_recv_batch(udp, buffers, 1500, &about, 1), -EINVAL);
    int copy = dup(edo_udp_descriptor(udp));
    edo_udp_close(udp);
    CHECK_OK(edo_udp_adopt(&adopted, copy));
    CHECK_EQ(try_recv(adopted), -EINVAL);
    expect_packets(adopted, &(edo_packet){.data = "x", .size = 1}, 1);
}

TEST(each_datagram_has_its_own_ecn_bits_and_local_address, .seeds = 2) {
    need_ipv6();
    add_node_addresses();
    static const char *const cases[][3] = {{"0.0.0.0:0", "127.0.0.1:0", "127.0.0.2"},
                                           {"[::]:0", "127.0.0.1:0", "127.0.0.2"},
                                           {"[::]:0", "[::1]:0", "fd00::1"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        EDO_AUTO(edo_udp) server = bound(cases[i][0], NULL);
        EDO_AUTO(edo_udp) client = bound(cases[i][1], &coalescing);
        edo_address asked =
            with_port(cases[i][2], edo_address_port((edo_address[]){where(server)}));
        CHECK_OK(edo_udp_connect(client, EDO_ADDRESS_TEXT(&asked))); /* hears no other source */
        edo_packet packets[8];
        make_packets(packets, COUNT(packets), 5, 0, NULL);
        for (size_t j = 0; j < COUNT(packets); j++) packets[j].ecn = (edo_ecn)(j / 2);
        CHECK_OK(edo_udp_send_batch(client, packets, COUNT(packets), NULL));
        edo_datagram about[COUNT(packets)];
        for (size_t j = 0; j < COUNT(packets); j++) {
            CHECK_EQ(edo_udp_recv_batch(server, buffers, 5, &about[j], 1), 1);
            CHECK_EQ(about[j].ecn, packets[j].ecn);
            CHECK_ADDRESS(&about[j].to, EDO_ADDRESS_TEXT(&asked));
            packets[j].to = &about[j].from;
            packets[j].from = &about[j].to;
        }
        CHECK_OK(edo_udp_send_batch(server, packets, COUNT(packets), NULL));
        expect_packets(client, packets, COUNT(packets));
    }
}

/* Linux ignores an item of IPv6's on an IPv4 socket. */
TEST(a_source_may_be_an_ipv4_address_in_the_form_of_ipv6, .seeds = 1, .workers = 1) {
    EDO_AUTO(edo_udp) a = bound("0.0.0.0:0", NULL), b = bound("127.0.0.1:0", NULL);
    edo_address to = where(b), from = parsed("[::ffff:127.0.0.2]:0");
    CHECK_OK(edo_udp_send_batch(a, &(edo_packet){"x", 1, &to, .from = &from}, 1, NULL));
    edo_datagram about;
    CHECK_EQ(edo_udp_recv(b, &(char){0}, 1, &about), 1);
    CHECK_OK(edo_address_set_port(&about.from, 0));
    CHECK_ADDRESS(&about.from, "127.0.0.2:0");
}

TEST(the_system_replaces_a_source_that_it_refuses, .seeds = 1, .workers = 1) {
    need_own_network();
    EDO_AUTO(edo_udp) a = bound("0.0.0.0:0", NULL), b = bound("127.0.0.1:0", NULL);
    edo_address to = where(b), gone = parsed("192.0.2.1"), broadcast = parsed("255.255.255.255");
    edo_packet packets[4];
    make_packets(packets, COUNT(packets), 5, 0, &to);
    for (size_t i = 0; i < COUNT(packets); i++) packets[i].from = i < 2 ? &gone : &broadcast;
    CHECK_OK(edo_udp_send_batch(a, packets, COUNT(packets), NULL));
    expect_packets(b, packets, COUNT(packets));
}

TEST(a_batch_stops_at_the_datagram_that_fails, .seeds = 1) {
    EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("127.0.0.1:0", NULL);
    edo_address to = where(b);
    edo_packet packets[6];
    make_packets(packets, COUNT(packets), 5, 0, &to);
    packets[2].size = 65508;
    packets[4].to = NULL;
    size_t done = 0;
    CHECK_EQ(edo_udp_send_batch(a, packets, 6, &done), -EMSGSIZE);
    CHECK_EQ(done, 2);
    expect_packets(b, packets, 2);
    CHECK_EQ(edo_udp_send_batch(a, packets + 3, 3, &done), -EDESTADDRREQ);
    CHECK_EQ(done, 1);
    expect_packets(b, packets + 3, 1);
}

static int take_a_batch(void *udp) {
    edo_datagram about[2];
    return edo_udp_recv_batch(udp, (char[2][8]){0}, 8, about, 2);
}

TEST(a_wait_for_a_batch_ends_with_a_datagram_an_abort_a_deadline_or_a_close, .seeds = 10) {
    EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("localhost:0", NULL);
    EDO_AUTO(edo_udp) c = bound("127.0.0.1:0", NULL);
    for (int round = 0; round < 20; round++) {
        edo_udp *udp = round % 2 ? b : c;
        EDO_AUTO(edo_task) task = spawn(take_a_batch, udp);
        CHECK_OK(edo_yield());
        post(a, "x", with_port("127.0.0.1", edo_address_port((edo_address[]){where(udp)})));
        int rc = round % 4 < 2 ? finish(EDO_STEAL(task)) : edo_abort_and_join(task);
        CHECK_EQ(rc == -ECANCELED ? take_a_batch(udp) : rc, 1);
    }
    edo_task *task = spawn(take_a_batch, c);
    {
        EDO_TIMEOUT(EDO_MS(1));
        CHECK_EQ(take_a_batch(c), -ETIME);
    }
    edo_udp_close(c);
    CHECK_EQ(finish(task), -EBADF);
    CHECK_EQ(edo_udp_send_batch(c, &(edo_packet){.data = ""}, 1, NULL), -EBADF);
}

static int send_and_take_a_batch(void *udp) {
    edo_address to = where(udp);
    CHECK_OK(edo_udp_send_batch(udp, &(edo_packet){.data = "x", 1, &to}, 1, NULL));
    return take_a_batch(udp);
}

TEST(a_batch_fits_the_smallest_stack, .seeds = 1, .workers = 1) {
    EDO_AUTO(edo_udp) udp = bound("localhost:0", NULL);
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, send_and_take_a_batch, udp,
                       &(edo_spawn_options){.stack_size = SANITIZED ? 0 : 16 << 10}));
    CHECK_EQ(finish(task), 1);
}

TEST(a_malformed_batch_is_refused_whole, .seeds = 1) {
    EDO_AUTO(edo_udp) udp = bound("127.0.0.1:0", NULL);
    edo_address to = where(udp);
    edo_datagram about;
    const edo_packet bad[] = {{.to = &to},
                              {.data = "", .to = &(edo_address){0}},
                              {.data = "", .to = &to, .ecn = (edo_ecn)4},
                              {.data = "", .to = &to, .reserved = {1}}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        size_t done = 1;
        CHECK_EQ(edo_udp_send_batch(udp, (edo_packet[]){{.data = "", .to = &to}, bad[i]}, 2, &done),
                 -EINVAL);
        CHECK_EQ(done, 0);
    }
    const int results[] = {
        edo_udp_send_batch(NULL, bad, 0, NULL),
        edo_udp_send_batch(udp, NULL, 1, NULL),
        edo_udp_send_batch(udp, bad, SIZE_MAX, NULL),
        edo_udp_recv_batch(NULL, buffers, 1, &about, 1),
        edo_udp_recv_batch(udp, NULL, 1, &about, 1),
        edo_udp_recv_batch(udp, buffers, 1, NULL, 1),
        edo_udp_recv_batch(udp, buffers, 1, &about, 0),
        edo_udp_recv_batch(udp, buffers, SIZE_MAX, &about, 1),
    };
    for (size_t i = 0; i < COUNT(results); i++) CHECK_EQ(results[i], -EINVAL);
    CHECK_OK(edo_udp_send_batch(udp, bad, 0, NULL));
    post(udp, "first", to);
    expect(udp, "first");
}

/* ---- Systems that refuse ---- */

static edo_network_provider network;
static int refusal; /* of segments; -ENOPROTOOPT for a kernel that has never heard of them */
static unsigned sends;

static int get_option(void *context, int socket, int level, int name, void *value,
                      socklen_t *size) {
    if (level == SOL_UDP && refusal == -ENOPROTOOPT) return refusal;
    return network.get_option(context, socket, level, name, value, size);
}

/* Takes one message at a time, and has room only every other time. */
static int send_grudgingly(void *context, int socket, struct mmsghdr *messages, unsigned count) {
    const struct cmsghdr *item = CMSG_FIRSTHDR(&messages->msg_hdr);
    if (item && item->cmsg_level == SOL_UDP) return refusal;
    return sends++ % 2 ? -EAGAIN : network.try_send_messages(context, socket, messages, 1);
}

static void wrap(edo_providers *providers, void *arg) {
    network = *providers->network;
    providers->network->get_option = get_option;
    providers->network->try_send_messages = send_grudgingly;
}

static int send_despite_refusals(void *arg) {
    static const int refusals[] = {-EIO, -EINVAL, -EMSGSIZE, -ENOPROTOOPT};
    for (size_t i = 0; i < COUNT(refusals); i++) {
        refusal = refusals[i];
        sends = 0;
        EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("127.0.0.1:0", NULL);
        edo_address to = where(b);
        edo_packet packets[5];
        make_packets(packets, COUNT(packets), 5, 0, &to);
        size_t done = 0;
        CHECK_EQ(edo_udp_try_send_batch(a, packets, 5, &done), -EAGAIN);
        CHECK_EQ(done, 1);
        CHECK_OK(edo_udp_send_batch(a, packets + 1, 4, NULL));
        expect_packets(b, packets, 5);
    }
    return 0;
}

PLAIN_TEST(datagrams_go_singly_where_segments_are_refused_and_wait_for_room) {
#ifdef SIM
    expect_pass(send_despite_refusals, NULL, (edo_sim_options){.seeds = 2, .wrap_providers = wrap});
#else
    CHECK_OK(edo_run(send_despite_refusals, NULL, &(edo_options){.wrap_providers = wrap}));
#endif
}

#ifndef SIM

TEST(linux_refuses_segments_without_checksums_or_beyond_the_mtu, .workers = 1) {
    need_ipv6();
    for (int v6 = 0; v6 < 2; v6++) {
        const char *host = v6 ? "[::1]:0" : "127.0.0.1:0";
        EDO_AUTO(edo_udp) a = bound(host, NULL), b = bound(host, &coalescing);
        CHECK_OK(v6 ? edo_udp_set_option(a, IPPROTO_IPV6, IPV6_MTU, &(int){1280}, sizeof(int))
                    : edo_udp_set_option(a, SOL_SOCKET, SO_NO_CHECK, &(int){1}, sizeof(int)));
        edo_address to = where(b);
        edo_packet packets[5];
        make_packets(packets, COUNT(packets), 1400, 0, &to);
        CHECK_OK(edo_udp_send_batch(a, packets, COUNT(packets), NULL));
        CHECK_EQ(expect_packets(b, packets, COUNT(packets)), COUNT(packets));
    }
}

TEST(ecn_bits_leave_the_sockets_dscp_alone, .workers = 1) {
    EDO_AUTO(edo_udp) a = bound("127.0.0.1:0", NULL), b = bound("127.0.0.1:0", NULL);
    CHECK_OK(edo_udp_set_option(b, IPPROTO_IP, IP_RECVTOS, &(int){1}, sizeof(int)));
    edo_address to = where(b);
    for (int dscp = 0; dscp < 3 << 5; dscp += 1 << 5) {
        if (dscp) CHECK_OK(edo_udp_set_option(a, IPPROTO_IP, IP_TOS, &dscp, sizeof dscp));
        CHECK_OK(edo_udp_send_batch(a, &(edo_packet){.data = "", .to = &to, .ecn = EDO_ECN_ECT0}, 1,
                                    NULL));
        CHECK_OK(edo_select((edo_case[]){edo_on_udp_readable(b)}, 1));
        _Alignas(struct cmsghdr) char control[64];
        struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
        CHECK_OK(recvmsg(edo_udp_descriptor(b), &message, 0));
        CHECK_EQ(*CMSG_DATA((struct cmsghdr *)(void *)control), dscp | EDO_ECN_ECT0);
    }
}

#endif
