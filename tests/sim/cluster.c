/* The nodes and helpers of cluster.h. */
#include "tests/sim/cluster.h"

#include <stdio.h>
#include <sys/mman.h>

edo_node *start_node(const edo_node_options *options) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, options));
    return node;
}

void pass_time(edo_duration duration) {
    CHECK_OK(edo_sleep(duration));
}

edo_duration elapsed(void) {
    return edo_now() - EDO_SIM_BOOT;
}

int run_on(edo_node *node, edo_fn fn, void *arg) {
    EDO_AUTO(edo_task) task = NULL;
    int result = 0;
    CHECK_OK(edo_sim_spawn_on(node, &task, fn, arg, NULL));
    CHECK_OK(edo_join(task, &result));
    return result;
}

/* ---- Mains ---- */

int idle(void *arg) {
    edo_sleep(EDO_FOREVER);
    return 0;
}

int tick(void *counter) {
    while (edo_sleep(EDO_MS(1)) == 0) ++*(int *)counter;
    return 0;
}

int read_clock(void *instant) {
    *(edo_instant *)instant = edo_now();
    return 0;
}

static int echo_one(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    char bytes[64];
    for (ssize_t size; (size = edo_read(stream, bytes, sizeof bytes)) > 0;) {
        if (edo_write_all(stream, bytes, (size_t)size, NULL) < 0) break;
    }
    return 0;
}

int accept_all(edo_fn handler) {
    EDO_AUTO(edo_listener) listener = NULL;
    for (;;) {
        edo_stream *stream = NULL;
        int rc = listener ? 0 : edo_tcp_listen(&listener, "0.0.0.0:7", NULL);
        if (rc == 0) rc = edo_accept(&stream, listener);
        if (rc == 0 && edo_spawn(NULL, handler, stream, NULL) < 0) edo_stream_unref(stream);
        if (rc < 0 && (rc != -EMFILE || edo_sleep(BACK_OFF) < 0)) return 0;
    }
}

int echo(void *arg) {
    return accept_all(echo_one);
}

static void converse(const char *peer) {
    EDO_TIMEOUT(EDO_SEC(1));
    EDO_AUTO(edo_stream) stream = NULL;
    char bytes[8] = "bustle";
    if (try_dial(&stream, peer) < 0) return;
    for (int i = 0; i < 4; i++) {
        if (edo_write_all(stream, bytes, sizeof bytes, NULL) < 0 ||
            edo_read_exact(stream, bytes, sizeof bytes, NULL) < 0 || edo_sleep(EDO_MS(20)) < 0)
            return;
    }
}

static int keep_conversing(void *peer) {
    do converse(peer);
    while (edo_sleep(EDO_BUGGIFY() ? EDO_MS(1) : EDO_MS(20)) == 0);
    return 0;
}

static int keep_gossiping(void *peer) {
    EDO_AUTO(edo_udp) udp = NULL;
    char address[64];
    (void)snprintf(address, sizeof address, "%s:7", (const char *)peer);
    if (edo_udp_bind(&udp, "0.0.0.0:7", NULL) < 0) return 0;
    for (bool connected = false; edo_sleep(EDO_MS(50)) == 0;) {
        connected = connected || edo_udp_connect(udp, address) == 0;
        edo_udp_send(udp, "bustle", 6, NULL);
    }
    return 0;
}

static void replace_file(void) {
    EDO_AUTO(edo_file) file = NULL;
    char bytes[16] = "bustle";
    if (edo_file_open(&file, "new", O_CREAT | O_RDWR, 0600) < 0) return;
    edo_file_write_at(file, bytes, sizeof bytes, 0);
    edo_file_read_at(file, bytes, sizeof bytes, 0);
    edo_file_sync(file);
    edo_fs_rename("new", "data");
    edo_fs_sync_dir(".");
}

int bustle(void *peer) {
    const edo_fn parts[] = {echo, keep_conversing, keep_gossiping};
    for (size_t i = 0; i < COUNT(parts); i++) {
        while (edo_spawn(NULL, parts[i], peer, NULL) < 0) continue;
    }
    do replace_file();
    while (edo_sleep(EDO_KNOB(EDO_MS(50), EDO_MS(40))) == 0);
    return 0;
}

void start_busy_ring(void) {
    static char names[][2] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT(names); i++)
        START(names[i], bustle, .arg = names[(i + 1) % COUNT(names)], .zone = i > 0 ? "east" : NULL,
              .graceful_restarts = true, .may_be_wiped = true);
}

/* ---- Clients ---- */

int try_dial(edo_stream **out, const char *node) {
    char address[64];
    (void)snprintf(address, sizeof address, "%s:7", node);
    return edo_tcp_connect(out, address, NULL);
}

edo_stream *dial(const char *node) {
    edo_stream *stream = NULL;
    pass_time(EDO_MS(1));
    CHECK_OK(try_dial(&stream, node));
    return stream;
}

int ping(edo_stream *stream) {
    char byte = 'p';
    int rc = edo_write_all(stream, &byte, 1, NULL);
    return rc < 0 ? rc : edo_read_exact(stream, &byte, 1, NULL);
}

/* ---- Counting ---- */

void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void sweep(edo_fn test, void *arg, uint64_t seeds, unsigned faults) {
    edo_sim_options options = {.seed = 1, .seeds = seeds, .faults = faults, .quiet = true};
    edo_sim_report report;
    int rc = edo_sim_run(test, arg, &options, &report);
    if (rc == 1) fprintf(stderr, "seed %d: %s\n", (int)report.failed_seed, report.failure);
    CHECK_OK(rc);
}
