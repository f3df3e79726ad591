/* Addresses, Unix sockets and waiting transfers among simulated nodes that crash. */
#include "tests/net/support.h"
#include "tests/sim/world.h"

TEST(a_link_local_address_leads_to_its_node_through_eth0_only, .seeds = 2) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    edo_node *client = start_node("client");
    CHECK_OK(edo_tcp_listen(&listener, "[fe80::1%eth0]:80", NULL));
    CHECK_EQ(connect_from(client, NULL, "[fe80::1]:80"), -EINVAL);
    CHECK_EQ(connect_from(client, NULL, "[fe80::1%lo]:80"), -ENETUNREACH);
    CHECK_OK(connect_from(client, NULL, "[fe80::1%eth0]:80"));
    CHECK_OK(edo_accept(&stream, listener));
    edo_address peer;
    CHECK_OK(edo_stream_peer_address(stream, &peer));
    CHECK_HAS(EDO_ADDRESS_TEXT(&peer), "[fe80::2%eth0]:");
    CHECK_EQ(peer.v6.sin6_scope_id, 2);
}

TEST(a_lookup_obeys_its_deadline_and_can_fail, .seeds = 2) {
    edo_address address;
    start_node("server");
    CHECK_EQ(edo_resolve(&address, 1, "nobody"), -ENXIO);
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_LOOKUP}));
    CHECK_EQ(edo_resolve(&address, 1, "server"), -ENXIO);
    CHECK_EQ(edo_resolve(&address, 1, "server:80"), 1);
    CHECK_ADDRESS(&address, "10.0.0.2:80");
    EDO_TIMEOUT(1);
    CHECK_EQ(edo_resolve(&address, 1, "server"), -ETIME);
}

TEST(a_slow_first_address_still_wins_if_the_others_fail, .seeds = 5) {
    PAIR(pair);
    EDO_AUTO(edo_stream) stream = NULL;
    const edo_address addresses[] = {parsed("10.0.0.3:80"), parsed("10.0.0.2:80"),
                                     parsed("192.0.2.1:80")};
    CHECK_OK(edo_sim_inject(&(edo_fault){EDO_INJECT_CONNECT_DROPPED, .duration = EDO_SEC(3)}));
    CHECK_OK(edo_tcp_connect_to(&stream, addresses, 3, NULL));
    edo_stream_unref(EDO_STEAL(stream));
    CHECK_OK(edo_try_accept(&stream, pair.listener));
    CHECK_EQ(edo_tcp_connect_to(&stream, addresses + 1, 2, NULL), -ECONNREFUSED);
}

/* Three IPv6 addresses that no node has, and then the test's own IPv4 one. */
static ssize_t resolve_v6_first(void *context, edo_op *op, const char *host,
                                edo_ip_address *addresses, size_t capacity) {
    for (int i = 0; i < 3; i++) addresses[i].v6 = parsed("fd00::99").v6;
    addresses[3].v4 = parsed("10.0.0.1").v4;
    return 4;
}

static void wrap(edo_providers *providers, void *arg) {
    providers->network->resolve = resolve_v6_first;
}

static int connect_by_name(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    edo_instant start = edo_now();
    CHECK_OK(connect_from(edo_sim_self(), NULL, "name:80"));
    CHECK_BETWEEN(edo_now() - start, EDO_MS(250), EDO_MS(250) + SETTLED);
    return 0;
}

PLAIN_TEST(a_family_that_does_not_work_costs_a_connect_one_head_start) {
    CHECK_OK(edo_run(connect_by_name, NULL, &(edo_options){.wrap_providers = wrap}));
}

static int accept_one(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_accept(&stream, listener);
}

TEST(an_acceptor_that_is_killed_passes_a_names_listener_on_to_the_next, .seeds = 5) {
    EDO_AUTO(edo_listener) listener = NULL;
    edo_node *node = start_node("node");
    edo_task *next = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "localhost:80", NULL));
    CHECK_OK(edo_sim_spawn_on(node, NULL, accept_one, listener, NULL));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_spawn(&next, accept_one, listener, NULL));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_sim_kill(node);
    CHECK_OK(connect_from(edo_sim_self(), NULL, "127.0.0.1:80"));
    CHECK_OK(result_of(next));
}

/* ---- Unix sockets ---- */

static int listen_at(void *name) {
    static edo_listener *listeners[8]; /* which the node's end closes */
    static size_t count;
    int rc = edo_unix_listen(&listeners[count], name, NULL);
    count += rc == 0;
    return rc;
}

static int connect_to(void *name) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_unix_connect(&stream, name);
}

TEST(a_kill_leaves_a_stale_path_and_frees_an_abstract_name, .seeds = 2) {
    edo_node *node = start_node("node");
    char path[] = "/tmp/a.sock", abstract[] = "@a";
    CHECK_OK(run_on(node, listen_at, path));
    CHECK_OK(run_on(node, listen_at, abstract));
    CHECK_EQ(connect_to(path), -ENOENT); /* each node has names of its own */
    CHECK_EQ(connect_to(abstract), -ECONNREFUSED);
    kill_and_boot(node);
    CHECK_OK(run_on(node, listen_at, abstract));
    CHECK_EQ(run_on(node, connect_to, path), -ECONNREFUSED);
    CHECK_EQ(run_on(node, listen_at, path), -EADDRINUSE);
    CHECK_OK(remove_on(node, path));
    CHECK_OK(run_on(node, listen_at, path));
    CHECK_OK(rename_on(node, path, "moved"));
    CHECK_OK(run_on(node, connect_to, (char[]){"moved"}));
}

/* ---- Node-local buffers ---- */

static EDO_NODE_LOCAL char head[2], body[8];
static EDO_NODE_LOCAL struct iovec parts[2];

static int read_into_locals(void *stream) {
    parts[0] = (struct iovec){head, 1};
    parts[1] = (struct iovec){body, 7};
    CHECK_EQ(edo_readv(stream, parts, 2), 5);
    CHECK(strcmp(head, "h") == 0 && strcmp(body, "ello") == 0);
    return 0;
}

static int receive_into_locals(void *udp) {
    static EDO_NODE_LOCAL edo_datagram about;
    CHECK_EQ(edo_udp_recv(udp, body, 7, &about), 5);
    CHECK(strcmp(body, "world") == 0 && edo_address_port(&about.from) == 9);
    return 0;
}

TEST(a_transfer_that_ends_in_another_nodes_turn_finds_its_own_variables, .seeds = 5) {
    edo_node *node = start_node("node");
    EDO_AUTO(edo_stream) a = NULL;
    EDO_AUTO(edo_stream) b = NULL;
    EDO_AUTO(edo_udp) udp = bound("127.0.0.1:9", NULL);
    edo_task *task = NULL;
    CHECK_OK(edo_unix_pair(&a, &b));
    CHECK_OK(edo_sim_spawn_on(node, &task, read_into_locals, a, NULL));
    CHECK_OK(edo_sleep(1));
    say(b, "hello");
    CHECK_OK(result_of(task));
    CHECK_OK(edo_sim_spawn_on(node, &task, receive_into_locals, udp, NULL));
    CHECK_OK(edo_sleep(1));
    post(udp, "world", where(udp));
    CHECK_OK(result_of(task));
    CHECK(!*head && !*body);
}

/* ---- Everything at once, under every fault ---- */

static int drain(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    char first[2], rest[2000];
    while (edo_readv(stream, (struct iovec[]){{first, 2}, {rest, sizeof rest}}, 2) > 0) {
    }
    return 0;
}

static int serve(void *arg) {
    EDO_AUTO(edo_listener) listener = arg;
    for (edo_stream *stream = NULL; edo_accept(&stream, listener) == 0;)
        if (edo_spawn(NULL, drain, stream, NULL) < 0) edo_stream_unref(stream);
    return 0;
}

static void pester(edo_udp *udp) {
    const edo_address nodes[] = {parsed("10.0.0.2:80"), parsed("[fd00::3]:80"),
                                 parsed("10.0.0.4:80")};
    const edo_connect_options options = {
        .keepalive = EDO_SEC(1), .user_timeout = EDO_MS(200), .send_buffer = 1, .nagle = true};
    static const char zeros[5000];
    const struct iovec two[] = {{(void *)zeros, 1}, {(void *)zeros, sizeof zeros}};
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_AUTO(edo_stream) reader = NULL;
    EDO_TIMEOUT(EDO_MS(300));
    uint64_t way = edo_random_range(0, 3);
    int rc = way == 0   ? edo_unix_connect(&stream, "@service")
             : way == 1 ? edo_pipe(&reader, &stream)
                        : edo_tcp_connect_to(&stream, nodes + way - 2, 2, &options);
    if (rc == 0) edo_writev_all(stream, two, 2, NULL);
    edo_udp_send(udp, "x", 1, &nodes[way % 3]);
    recv_one(udp);
}

static int be_busy(void *arg) {
    const edo_listen_options options = {
        .keepalive = EDO_SEC(1), .receive_buffer = 1, .reuse_port = true, .backlog = 1};
    for (int i = 0; i < 3; i++) {
        edo_listener *listener = NULL;
        if ((i ? edo_tcp_listen(&listener, "[::]:80", &options)
               : edo_unix_listen(&listener, "@service", NULL)) == 0 &&
            edo_spawn(NULL, serve, listener, NULL) < 0)
            edo_listener_unref(listener);
    }
    EDO_AUTO(edo_udp) udp = NULL;
    if (edo_udp_bind(&udp, "[::]:80", NULL) < 0) return 0;
    while (edo_sleep(EDO_MS(20)) == 0) pester(udp);
    return 0;
}

TEST(busy_nodes_replay_alike_under_every_fault, .seeds = 20, .faults = EDO_FAULT_ALL) {
    static const char *const names[] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT(names); i++)
        CHECK_OK(edo_sim_node_start(NULL, &(edo_node_options){.name = names[i], .main = be_busy}));
    CHECK_OK(edo_sleep(EDO_SEC(8)));
}
