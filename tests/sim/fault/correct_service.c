/* A service that is right must pass under every fault that a real machine can have.
 *
 * Each of two servers keeps a durable count. A client sends the number that the count is to reach,
 * so a retry does no harm, and the reply is the count. */
#include "tests/sim/cluster.h"

/* ---- The server. After any error of the disk's it exits, and boots again. ---- */

static EDO_NODE_LOCAL uint32_t count;
static EDO_NODE_LOCAL bool loaded;

static int load(void) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_fs_sync_dir("."); /* a kill may have come between the rename and its sync */
    if (rc == 0) rc = edo_file_open(&file, "count", O_RDONLY, 0);
    if (rc == -ENOENT) return 0;
    if (rc == 0) rc = edo_file_read_exact_at(file, &count, sizeof count, 0);
    CHECK_NE(rc, -ENODATA);
    return rc;
}

static int store(uint32_t value) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_fs_remove("new");
    if (rc == 0 || rc == -ENOENT)
        rc = edo_file_open(&file, "new", O_CREAT | O_EXCL | O_WRONLY, 0600);
    if (rc == 0) rc = edo_file_write_all_at(file, &value, sizeof value, 0);
    if (rc == 0) rc = edo_file_sync(file);
    if (rc == 0) rc = edo_fs_rename("new", "count");
    if (rc == 0) rc = edo_fs_sync_dir(".");
    if (rc == 0) count = value;
    return rc;
}

static int receive(edo_stream *stream, uint32_t *value) {
    EDO_TIMEOUT(EDO_BUGGIFY() ? EDO_US(500) : EDO_KNOB(EDO_SEC(1), EDO_MS(100)));
    return edo_read_exact(stream, value, sizeof *value, NULL);
}

/* Gives only the errors of storing. */
static int answer(edo_stream *stream) {
    int rc = 0;
    for (uint32_t wanted = 0; rc == 0 && receive(stream, &wanted) == 0;) {
        if (wanted == count + 1) rc = store(wanted);
        if (rc == 0 && edo_write_all(stream, &count, sizeof count, NULL) < 0) break;
    }
    return rc;
}

static int keep_count(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = load();
    loaded = rc == 0;
    if (rc == 0) rc = edo_tcp_listen(&listener, "0.0.0.0:7", NULL);
    while (rc == 0) {
        EDO_AUTO(edo_stream) stream = NULL;
        rc = edo_accept(&stream, listener);
        if (rc == 0) rc = answer(stream);
    }
    CHECK(rc == -EIO || rc == -ENOSPC || rc == -EMFILE || rc == -ECANCELED);
    return 0;
}

/* ---- The workload ---- */

struct client {
    const char *server;
    uint32_t acknowledged;
};

static bool nothing_is_lost(void *arg) {
    const struct client *client = arg;
    edo_node *server = edo_sim_node_named(client->server);
    return !EDO_ON_NODE(server, loaded) || EDO_ON_NODE(server, count) >= client->acknowledged;
}

static int watch_for_losses(void *client) {
    return edo_sim_invariant("no acknowledged count is lost", nothing_is_lost, client);
}

static void count_up(struct client *client, int times) {
    EDO_TIMEOUT(EDO_SEC(2));
    EDO_AUTO(edo_stream) stream = NULL;
    for (int rc = try_dial(&stream, client->server); rc == 0 && times > 0; times--) {
        uint32_t value = client->acknowledged + 1;
        rc = edo_write_all(stream, &value, sizeof value, NULL);
        if (rc == 0) rc = edo_read_exact(stream, &value, sizeof value, NULL);
        if (rc == 0) CHECK_EQ(value, ++client->acknowledged);
    }
}

static int count_under_faults(void *client) {
    while (edo_sleep(EDO_MS(50)) == 0 && elapsed() < EDO_SEC(10)) count_up(client, 3);
    return 0;
}

static int count_once_more(void *arg) {
    struct client *client = arg;
    uint32_t before = client->acknowledged;
    EDO_TIMEOUT(EDO_SEC(10));
    while (client->acknowledged == before) {
        CHECK_OK(edo_sleep(EDO_MS(50)));
        count_up(client, 1);
    }
    return 0;
}

TEST(a_correct_service_passes_under_all_but_corruption, .seeds = 100,
     .faults = EDO_FAULT_ALL & ~EDO_FAULT_CORRUPT) {
    static struct client clients[] = {{.server = "a"}, {.server = "b"}};
    static const edo_node_options processes[] = {
        {"a", keep_count, .restart_on_exit = true},
        {"b", keep_count, .restart_on_exit = true},
        {0},
    };
    static const edo_workload workloads[] = {
        {"x", watch_for_losses, count_under_faults, count_once_more, .arg = &clients[0]},
        {"y", watch_for_losses, count_under_faults, count_once_more, .arg = &clients[1]},
        {0},
    };
    CHECK_OK(edo_sim_scenario(&(edo_scenario){processes, .workloads = workloads}));
}
