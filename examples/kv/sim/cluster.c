/* edo-kv's test: 3 or 5 servers, their clients and every fault, in a shape that the seed draws. */
#include "cluster.h"

#include "../server.h"

struct cluster cluster;

struct server *this_server(void) {
    struct server *server = cluster.servers;
    while (server->node != edo_sim_self()) server++;
    return server;
}

static bool disk_was_corrupted(const edo_node *node) {
    const edo_fault *fault = NULL;
    for (size_t i = 0; (fault = edo_sim_fault_at(i)); i++) {
        if (fault->kind != EDO_INJECT_BIT_FLIP && fault->kind != EDO_INJECT_PHANTOM_WRITE &&
            fault->kind != EDO_INJECT_MISDIRECTED_WRITE)
            continue;
        if (edo_sim_node_named(fault->node) == node) return true;
    }
    return false;
}

/* What an operator does with a damaged or a removed server: it starts empty, and waits to join. */
static void throw_disk_away(struct server *server) {
    EDO_REACHABLE("a server gets a new disk");
    struct name address = server->name;
    address.id = UINT64_MAX; /* none yet */
    *server = (struct server){server->node, address, .disks = server->disks + 1};
    EACH_SERVER (other) other->members &= ~bit_of(server);
}

/* As in main.c, for a real server. */
static int serve(void *arg) {
    struct server *server = arg;
    const struct shape *shape = &cluster.shape;
    server->node = edo_sim_self();
    bool removed = server->addresses && !(server->addresses & bit_of(server));
    if (shape->change_pace && edo_now() < EDO_SIM_BOOT + UNDER_FAULTS &&
        (server->refuses || removed))
        throw_disk_away(server);
    char directory[32];
    snprintf(directory, sizeof directory, "data%u", server->disks);
    struct replica_options options = {directory,
                                      server->name,
                                      .heartbeat = HEARTBEAT,
                                      .batch_size = shape->batch_size,
                                      .compact_after = shape->compact_after,
                                      .observe = safety_observe};
    if (server < cluster.servers + shape->founders && server->disks == 0)
        members_parse(&options.founders, (edo_view){"s1:6379,s2:6379,s3:6379,s4:6379,s5:6379",
                                                    8 * shape->founders - 1});

    EDO_AUTO(edo_listener) listener = NULL;
    int rc = server_listen(&listener, "0.0.0.0:6379");
    if (rc < 0) return rc;
    struct replica replica;
    rc = replica_open(&replica, &options);
    server->refuses = rc == -EBADMSG;
    if (server->refuses) {
        EDO_REACHABLE("a server refuses a damaged log");
        EDO_ALWAYS(disk_was_corrupted(server->node),
                   "only corruption keeps a server from starting");
    }
    if (rc == 0) rc = server_run(&replica, listener, SIZE_MAX);
    replica_close(&replica);
    return rc == -EBADMSG || rc == -EIO || rc == -ENOSPC ? 0 : rc;
}

static int serve_until_signal(void *server) {
    return run_until_signal(serve, server);
}

static int set_up(void *arg) {
    /* RESP has no checksum, so a bit that flips on a client's link is beyond any server. */
    const char *servers = cluster.shape.servers == 3 ? "s1,s2,s3" : "s1,s2,s3,s4,s5";
    int rc = edo_sim_aim(EDO_INJECT_WIRE_FLIP, servers, servers, NULL);
    return rc < 0 ? rc : clients_set_up(arg);
}

/* What clients have seen comes first, since it explains a failure best. */
static int check(void *arg) {
    int rc = clients_judge();
    if (rc == 0) rc = liveness_check();
    return rc < 0 ? rc : clients_judge();
}

static int run_shape(struct shape shape) {
    static const char *const names[MAX_SERVERS] = {"s1", "s2", "s3", "s4", "s5"};
    edo_node_options processes[MAX_SERVERS + 1] = {0};
    cluster.shape = shape;
    for (size_t i = 0; i < shape.servers; i++) {
        snprintf(cluster.servers[i].name.address, NAME_SIZE, "%s:6379", names[i]);
        processes[i] = (edo_node_options){names[i], serve_until_signal, &cluster.servers[i],
                                          .restart_on_exit = true, .graceful_restarts = true};
    }
    edo_workload workloads[2] = {{"clients", set_up, clients_run, check, .arg = NULL}};
    return edo_sim_scenario(&(edo_scenario){processes, workloads, .injectors = NULL});
}

/* One of low, twice that, and so on up to high. */
static uint64_t power_between(uint64_t low, uint64_t high) {
    return low << edo_random_range(0, (uint64_t)(64 - __builtin_clzll(high / low)));
}

static int any_cluster(void *arg) {
    struct shape shape = {.servers = edo_random_bool(0.5) ? 3 : 5};
    bool changes = edo_random_bool(0.5);
    shape.founders = shape.servers - (changes ? edo_random_range(0, 3) : 0);
    shape.change_pace = changes ? EDO_MS(power_between(250, 2000)) : 0;
    shape.batch_size = power_between(8, 256);
    shape.compact_after = 4096 + power_between(256, 16384);
    shape.clients = (unsigned)edo_random_range(2, 6);
    shape.keys = (unsigned)power_between(4, 16);
    shape.longest_pipeline = (unsigned)edo_random_range(1, 4);
    shape.pace = EDO_MS(power_between(125, 1000));
    shape.timeout = EDO_MS(power_between(250, 4000));
    shape.twins = (unsigned)edo_random_range(0, 3) * shape.keys / 4;
    return run_shape(shape);
}

/* For measuring the simulator: 100 requests a second. */
static int busy_cluster(void *arg) {
    return run_shape((struct shape){.servers = 3,
                                    .founders = 3,
                                    .batch_size = 4096,
                                    .compact_after = 32768,
                                    .clients = 10,
                                    .keys = 100,
                                    .longest_pipeline = 1,
                                    .pace = EDO_MS(100),
                                    .timeout = EDO_SEC(1)});
}

int main(int argc, char **argv) {
    static const edo_sim_test tests[] = {
        {"cluster", any_cluster, .options = {.faults = EDO_FAULT_ALL}},
        {"busy", busy_cluster, .options = {.faults = EDO_FAULT_ALL}},
    };
    return edo_sim_main(argc, argv, tests, 2);
}
