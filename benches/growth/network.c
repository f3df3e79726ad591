/* Growth in the simulated network. Most cases leave their handles to the end of the process. */
#include "growth.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SIZE (*(size_t *)size)
#define MUST(call) EDO_ALWAYS((call) >= 0, #call)

struct ends {
    edo_stream *near, *far;
};

/* Their stacks would otherwise cost more than their network. */
static void start_small_nodes(size_t count) {
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "n%zu", i);
        MUST(edo_sim_node_start(
            NULL, &(edo_node_options){.name = name, .main = idle, .stack_size = 256 << 10}));
    }
}

static edo_node *node_at(size_t i) {
    return edo_sim_node_at(1 + i);
}

static const char *name_at(size_t i) {
    return edo_sim_node_name(node_at(i));
}

static void run_on(edo_node *node, edo_fn fn, void *arg) {
    EDO_AUTO(edo_task) task = NULL;
    int result = 0;
    MUST(edo_sim_spawn_on(node, &task, fn, arg, NULL));
    MUST(edo_join(task, &result));
    MUST(result);
}

static int dial(void *out) {
    return edo_tcp_connect(out, "test:80", &(edo_connect_options){.keepalive = EDO_SEC(60)});
}

static int dial_plainly(void *out) {
    return edo_tcp_connect(out, "test:80", NULL);
}

/* So many connections to the test's node, from so many new nodes in turn. */
static struct ends *connect_all(size_t count, size_t nodes, edo_fn connect) {
    EDO_AUTO(edo_listener) listener = NULL;
    struct ends *all = calloc(count, sizeof *all);
    start_small_nodes(nodes);
    MUST(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (size_t i = 0; i < count; i++) {
        run_on(node_at(i % nodes), connect, &all[i].near);
        MUST(edo_accept(&all[i].far, listener));
    }
    return all;
}

static void exchange(struct ends ends) {
    MUST(edo_write(ends.near, "x", 1));
    MUST(edo_read(ends.far, &(char){0}, 1));
}

/* ---- Links and their faults ---- */

static int links(void *size) {
    start_small_nodes(SIZE);
    for (size_t i = 0; i < SIZE; i++)
        MUST(edo_sim_set_link(node_at(i), node_at((i + 1) % SIZE),
                              &(edo_link_options){.min_latency = EDO_MS(5)}));
    return 0;
}

static int partitions(void *size) {
    start_small_nodes(SIZE);
    edo_sim_set_rate(EDO_INJECT_PARTITION, 1);
    return edo_sleep(EDO_SEC(20));
}

static int busy_partitions(void *size) {
    struct ends *all = connect_all(SIZE, SIZE, dial);
    edo_sim_set_rate(EDO_INJECT_PARTITION, 1);
    for (int second = 0; second < 10; second++) {
        for (size_t i = 0; i < SIZE; i++) (void)edo_try_write(all[i].near, "x", 1);
        MUST(edo_sleep(EDO_SEC(1)));
    }
    return 0;
}

/* Every node's connection is cut at once, each by a fault of its own, and holds a byte back. */
static int cut_each(size_t count, edo_fault_kind kind, const char *peer) {
    struct ends *all = connect_all(count, count, dial);
    for (size_t i = 0; i < count; i++) {
        MUST(edo_sim_inject(
            &(edo_fault){kind, .node = name_at(i), .peer = peer, .duration = EDO_SEC(1)}));
        MUST(edo_write(all[i].near, "x", 1));
    }
    for (size_t i = 0; i < count; i++) MUST(edo_read(all[i].far, &(char){0}, 1));
    return 0;
}

static int clogs(void *size) {
    return cut_each(SIZE, EDO_INJECT_CLOG, "test");
}

static int isolations(void *size) {
    return cut_each(SIZE, EDO_INJECT_PARTITION, NULL);
}

static int heals(void *size) {
    struct ends *all = connect_all(SIZE, 1, dial_plainly);
    for (size_t i = 0; i < SIZE; i++) {
        edo_sim_partition(node_at(0), edo_sim_self());
        MUST(edo_write(all[i].near, "x", 1));
        MUST(edo_sleep(EDO_MS(10)));
        edo_sim_heal();
        MUST(edo_read(all[i].far, &(char){0}, 1));
    }
    return 0;
}

static int strike_each(size_t count, size_t nodes, edo_fault_kind kind) {
    connect_all(count, nodes, dial);
    for (size_t i = count; i-- > 0;)
        MUST(edo_sim_inject(
            &(edo_fault){kind, .node = "test", .peer = name_at(i % nodes), .size = 1}));
    return edo_sleep(EDO_SEC(200));
}

static int resets(void *size) {
    return strike_each(SIZE, 1, EDO_INJECT_RESET);
}

static int vanishings(void *size) {
    return strike_each(SIZE, SIZE, EDO_INJECT_VANISH);
}

/* The server keeps each connection that its client has forgotten. */
static int power_cuts(void *size) {
    EDO_AUTO(edo_listener) listener = NULL;
    start_small_nodes(1);
    MUST(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (size_t i = 0; i < SIZE; i++) {
        struct ends ends;
        run_on(node_at(0), dial, &ends.near);
        MUST(edo_accept(&ends.far, listener));
        edo_sim_power_off(node_at(0));
        edo_sim_restart(node_at(0));
    }
    return 0;
}

/* ---- TCP ---- */

static int connections(void *size) {
    struct ends *all = connect_all(SIZE, 1, dial);
    for (size_t i = 0; i < SIZE; i++) exchange(all[i]);
    return 0;
}

static int closed_connections(void *size) {
    EDO_AUTO(edo_listener) listener = NULL;
    MUST(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (size_t i = 0; i < SIZE; i++) {
        EDO_AUTO(edo_stream) near = NULL;
        EDO_AUTO(edo_stream) far = NULL;
        MUST(dial(&near));
        MUST(edo_accept(&far, listener));
    }
    return 0;
}

static int listen_and_dial(size_t count, const char *address) {
    edo_listener **all = calloc(count, sizeof(edo_listener *));
    for (size_t i = 0; i < count; i++)
        MUST(edo_tcp_listen(&all[i], address, &(edo_listen_options){.reuse_port = true}));
    for (size_t i = 0; i < count; i++) {
        EDO_AUTO(edo_stream) stream = NULL;
        char text[32];
        snprintf(text, sizeof text, "test:%u", edo_listener_port(all[i]));
        MUST(edo_tcp_connect(&stream, text, NULL));
    }
    return 0;
}

static int listeners(void *size) {
    return listen_and_dial(SIZE, "0.0.0.0:0");
}

static int shared_port(void *size) {
    return listen_and_dial(SIZE, "0.0.0.0:80");
}

static int dial_once(void *arg) {
    EDO_AUTO(edo_stream) stream = NULL;
    return dial(&stream);
}

static int accept_once(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_accept(&stream, listener);
}

static int backlog(void *size) {
    EDO_AUTO(edo_listener) listener = NULL;
    MUST(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_spawn(NULL, dial_once, NULL, NULL));
    MUST(edo_sleep(EDO_MS(500)));
    for (size_t i = 0; i < SIZE; i++) MUST(accept_once(listener));
    return 0;
}

static int acceptors(void *size) {
    EDO_AUTO(edo_listener) listener = NULL;
    MUST(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_spawn(NULL, accept_once, listener, NULL));
    for (size_t i = 0; i < SIZE; i++) MUST(dial_once(NULL));
    return 0;
}

static int small_writes_in_flight(void *size) {
    struct ends ends = *connect_all(1, 1, dial);
    MUST(edo_sim_set_link(node_at(0), edo_sim_self(),
                          &(edo_link_options){.min_latency = EDO_SEC(1)}));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_write(ends.near, "x", 1));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_read(ends.far, &(char){0}, 1));
    return 0;
}

static int read_all(void *stream) {
    static char bytes[1 << 16];
    ssize_t size = 0;
    while ((size = edo_read(stream, bytes, sizeof bytes)) > 0) {
    }
    return (int)size;
}

static int mebibytes(void *size) {
    static char bytes[1 << 20];
    struct ends ends = *connect_all(1, 1, dial);
    EDO_AUTO(edo_task) reader = NULL;
    MUST(edo_spawn(&reader, read_all, ends.far, NULL));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_write_all(ends.near, bytes, sizeof bytes, NULL));
    edo_stream_close(ends.near);
    return edo_join(reader, NULL);
}

/* ---- Datagrams, Unix sockets, pipes and lookups ---- */

static int udp_ports(void *size) {
    for (size_t i = 0; i < SIZE; i++) MUST(edo_udp_bind(&(edo_udp *){NULL}, "0.0.0.0:0", NULL));
    return 0;
}

/* As a server that gives each client a connected socket. */
static int udp_sessions(void *size) {
    for (size_t i = 0; i < SIZE; i++) {
        edo_udp *client = NULL, *session = NULL;
        edo_address address;
        MUST(edo_udp_bind(&client, "127.0.0.1:0", NULL));
        MUST(edo_udp_bind(&session, "127.0.0.1:7", &(edo_udp_options){.reuse_port = true}));
        MUST(edo_udp_local_address(client, &address));
        MUST(edo_udp_connect(session, EDO_ADDRESS_TEXT(&address)));
        MUST(edo_udp_local_address(session, &address));
        MUST(edo_udp_send(client, "x", 1, &address));
        MUST(edo_udp_recv(session, &(char){0}, 1, NULL));
    }
    return 0;
}

static int receive_once(void *udp) {
    return (int)edo_udp_recv(udp, &(char){0}, 1, NULL);
}

static int datagrams(void *size) {
    EDO_AUTO(edo_udp) udp = NULL;
    edo_address self;
    MUST(edo_udp_bind(&udp, "0.0.0.0:7", NULL));
    MUST(edo_address_parse(&self, "127.0.0.1:7"));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_spawn(NULL, receive_once, udp, NULL));
    MUST(edo_sleep(EDO_SEC(1)));
    for (size_t i = 0; i < SIZE; i++) MUST(edo_udp_send(udp, "x", 1, &self));
    return edo_sleep(EDO_SEC(1));
}

static int bind_echo_port(void *arg) {
    return edo_udp_bind(&(edo_udp *){NULL}, "0.0.0.0:7", NULL);
}

static int broadcasts(void *size) {
    EDO_AUTO(edo_udp) udp = NULL;
    edo_address all;
    start_small_nodes(SIZE);
    for (size_t i = 0; i < SIZE; i++) run_on(node_at(i), bind_echo_port, NULL);
    MUST(edo_udp_bind(&udp, "0.0.0.0:0", &(edo_udp_options){.broadcast = true}));
    MUST(edo_address_parse(&all, "255.255.255.255:7"));
    for (int i = 0; i < 10; i++) MUST(edo_udp_send(udp, "x", 1, &all));
    return edo_sleep(EDO_SEC(1));
}

static int use_unix_socket(void *name) {
    edo_listener *listener = NULL;
    struct ends ends;
    MUST(edo_unix_listen(&listener, name, NULL));
    MUST(edo_unix_connect(&ends.near, name));
    MUST(edo_accept(&ends.far, listener));
    exchange(ends);
    return 0;
}

static int unix_names(void *size) {
    for (size_t i = 0; i < SIZE; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%zu", i % 2 ? "@" : "", i);
        use_unix_socket(name);
    }
    return 0;
}

static int unix_nodes(void *size) {
    start_small_nodes(SIZE);
    for (size_t i = 0; i < SIZE; i++) run_on(node_at(i), use_unix_socket, (char[]){"socket"});
    return 0;
}

static int pipes(void *size) {
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){EDO_MAX_DESCRIPTORS, EDO_MAX_DESCRIPTORS}));
    for (size_t i = 0; i < SIZE; i++) {
        struct ends ends;
        MUST(edo_pipe(&ends.far, &ends.near));
        exchange(ends);
    }
    return 0;
}

static int lookups(void *size) {
    start_small_nodes(SIZE);
    for (size_t i = 0; i < SIZE; i++) {
        char text[32];
        snprintf(text, sizeof text, "%s:80", name_at(i));
        MUST(edo_resolve(&(edo_address){0}, 1, text));
    }
    return 0;
}

const struct growth_case network_cases[] = {
    {.name = "net-links", .test = links, .size = 1000},
    {.name = "net-partitions",
     .test = partitions,
     .size = 1000,
     .options.faults = EDO_FAULT_NETWORK},
    {.name = "net-busy-partitions", .test = busy_partitions, .size = 500},
    {.name = "net-clogs", .test = clogs, .size = 500},
    {.name = "net-isolations", .test = isolations, .size = 500},
    {.name = "net-heals", .test = heals, .size = 2000},
    {.name = "net-resets", .test = resets, .size = 2000},
    {.name = "net-vanishings", .test = vanishings, .size = 500},
    {.name = "net-power-cuts", .test = power_cuts, .size = 1000},
    {.name = "net-connections", .test = connections, .size = 2800},
    {.name = "net-closed-connections", .test = closed_connections, .size = 3000},
    {.name = "net-listeners", .test = listeners, .size = 1400},
    {.name = "net-shared-port", .test = shared_port, .size = 2000},
    {.name = "net-backlog", .test = backlog, .size = 1000},
    {.name = "net-acceptors", .test = acceptors, .size = 1000},
    {.name = "net-writes-in-flight", .test = small_writes_in_flight, .size = 20000},
    {.name = "net-mebibytes", .test = mebibytes, .size = 50, .level_memory = true},
    {.name = "net-udp-ports", .test = udp_ports, .size = 2823},
    {.name = "net-udp-sessions", .test = udp_sessions, .size = 2000},
    {.name = "net-datagrams", .test = datagrams, .size = 1000},
    {.name = "net-broadcasts", .test = broadcasts, .size = 500},
    {.name = "net-unix-names", .test = unix_names, .size = 2000},
    {.name = "net-unix-nodes", .test = unix_nodes, .size = 500},
    {.name = "net-pipes", .test = pipes, .size = 5000},
    {.name = "net-lookups", .test = lookups, .size = 1000},
    {0},
};
