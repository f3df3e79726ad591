/* When ephemeral ports run out, by a fault or in earnest, each call fails as on Linux. */
#include "tests/sim/world.h"

#include <unistd.h>

enum { EPHEMERALS = 28232 };

static edo_address loopback(uint16_t port) {
    edo_address address;
    CHECK_OK(edo_address_parse(&address, port ? "127.0.0.1:80" : "127.0.0.1:0"));
    return address;
}

#define CHECK_ERRNO(call, error) CHECK_EQ((call) < 0 ? errno : 0, error)

static void check_that_tcp_has_none(void) {
    edo_address any = loopback(0), server = loopback(80);
    edo_stream *stream = NULL;
    edo_listener *listener = NULL;
    CHECK_EQ(edo_tcp_connect(&stream, "127.0.0.1:80", NULL), -EADDRNOTAVAIL);
    CHECK_EQ(
        edo_tcp_connect(&stream, "127.0.0.1:80", &(edo_connect_options){.local_address = &any}),
        -EADDRNOTAVAIL);
    CHECK_EQ(edo_tcp_listen(&listener, "127.0.0.1:0", NULL), -EADDRINUSE);
    int tcp = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_ERRNO(connect(tcp, &server.any, server.size), EADDRNOTAVAIL);
    CHECK_ERRNO(bind(tcp, &any.any, any.size), EADDRINUSE);
    CHECK_ERRNO(listen(tcp, 1), EADDRINUSE);
    CHECK_ERRNO(bind(tcp, &server.any, server.size), 0);
    CHECK_OK(close(tcp));
}

static void check_that_udp_has_none(void) {
    edo_address any = loopback(0), server = loopback(80);
    edo_udp *handle = NULL;
    CHECK_EQ(edo_udp_bind(&handle, "127.0.0.1:0", NULL), -EADDRINUSE);
    int udp = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK_ERRNO(bind(udp, &any.any, any.size), EADDRINUSE);
    CHECK_ERRNO(connect(udp, &server.any, server.size), EAGAIN);
    CHECK_ERRNO(sendto(udp, "x", 1, 0, &server.any, server.size), EAGAIN);
    CHECK_ERRNO(bind(udp, &server.any, server.size), 0);
    CHECK_OK(close(udp));
}

TEST(a_spell_without_ports_fails_each_call_that_needs_one_until_it_is_over, .seeds = 2) {
    CHECK_OK(
        edo_sim_inject(&(edo_fault){EDO_INJECT_NO_PORTS, .node = "test", .duration = EDO_SEC(1)}));
    check_that_tcp_has_none();
    check_that_udp_has_none();
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    CHECK_EQ(connect_from(edo_sim_self(), NULL, "127.0.0.1:80"), -ECONNREFUSED);
}

static int use_up(void *type) {
    edo_address any = loopback(0), other;
    CHECK_OK(edo_address_parse(&other, "127.0.0.1:81"));
    bool is_tcp = *(int *)type == SOCK_STREAM;
    int last = -1;
    for (int i = 0; i < EPHEMERALS; i++) {
        last = socket(AF_INET, *(int *)type, 0);
        CHECK_OK(is_tcp ? bind(last, &any.any, any.size) : connect(last, &other.any, other.size));
    }
    (is_tcp ? check_that_tcp_has_none : check_that_udp_has_none)();
    CHECK_OK(close(last));
    return bind(socket(AF_INET, *(int *)type, 0), &any.any, any.size);
}

TEST(so_does_a_node_that_has_used_them_all, .seeds = 1, .workers = 1) {
    edo_node *node = NULL;
    int stream = SOCK_STREAM, datagram = SOCK_DGRAM;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "hog",
                                                           .main = use_up,
                                                           .arg = &stream,
                                                           .max_descriptors = 2 * EPHEMERALS}));
    CHECK_OK(edo_sim_node_wait(node, NULL));
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "udp-hog",
                                                           .main = use_up,
                                                           .arg = &datagram,
                                                           .max_descriptors = 2 * EPHEMERALS}));
    CHECK_OK(edo_sim_node_wait(node, NULL));
}

TEST(a_bind_that_leaves_the_port_open_keeps_its_address_and_gets_one_later, .seeds = 1) {
    edo_address address;
    CHECK_OK(edo_address_parse(&address, "127.0.0.3:0"));
    int tcp = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(setsockopt(tcp, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int)));
    CHECK_OK(bind(tcp, &address.any, address.size));
    CHECK_OK(getsockname(tcp, &address.any, &address.size));
    CHECK_EQ(edo_address_port(&address), 0);
    CHECK_OK(listen(tcp, 1));
    CHECK_OK(getsockname(tcp, &address.any, &address.size));
    CHECK_GE(edo_address_port(&address), 32768);
    CHECK_HAS(EDO_ADDRESS_TEXT(&address), "127.0.0.3:");
}
