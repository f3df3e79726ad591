/* A program of simulated tests, as a user would write one, with bugs for the runner to find. */
#include <edo/sim.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HOSTILE "</script><img src=x onerror=\"document.title='owned'\"> & ]]> # \\ \xff \x1b[0m é"

static int passes(void *arg) {
    EDO_SOMETIMES(edo_random_bool(0.5), "heads");
    EDO_MAXIMIZE(edo_sim_seed() % 100, "the seed's last digits");
    printf("output of seed %llu\n", (unsigned long long)edo_sim_seed());
    edo_log("a line from seed %llu", (unsigned long long)edo_sim_seed());
    return 0;
}

static int misses_a_goal(void *arg) {
    EDO_SOMETIMES(arg, "an argument");
    if (arg) EDO_REACHABLE("behind the argument");
    return 0;
}

static int fails_in_two_ways(void *arg) {
    edo_sleep(EDO_MS(edo_random_range(1, 100)));
    EDO_SOMETIMES(edo_sim_seed() % 2, "odd");
    EDO_ALWAYS(edo_sim_seed() % 7 != 0, "no multiple of 7");
    if (EDO_BUGGIFY()) edo_yield();
    return edo_sim_seed() % 10 == 3 ? -EIO : 0;
}

static int speaks_hostile_text(void *arg) {
    edo_log("%s", HOSTILE);
    EDO_REACHABLE(HOSTILE);
    EDO_UNREACHABLE(HOSTILE);
    return 0;
}

/* Each seed up to 40 takes a new branch, with no check on it. */
static int branches_by_seed(void *arg) {
    volatile int sink = 0;
#define FIVE(n)                       \
    case n: sink += 1; break;         \
    case (n) + 1: sink *= 3; break;   \
    case (n) + 2: sink -= (n); break; \
    case (n) + 3: sink ^= (n); break; \
    case (n) + 4: sink |= (n); break;
    /* NOLINTNEXTLINE(bugprone-branch-clone) */
    switch (edo_sim_seed()) {
        FIVE(1) FIVE(6) FIVE(11) FIVE(16) FIVE(21) FIVE(26) FIVE(31) FIVE(36) default : break;
    }
    (void)sink;
    return 0;
}

static int global;

static int tells_its_addresses(void *arg) {
    void *block = malloc(100);
    printf("addresses %p %p %p\n", (void *)&global, block, (void *)&arg);
    free(block);
    return 0;
}

static int hashes_a_global(void *arg) {
    return edo_sleep((edo_duration)((uintptr_t)&global % 1000003));
}

static int hashes_its_thread(void *arg) {
    usleep((useconds_t)(pthread_self() % 1000003));
    return 0;
}

static void *hash_on_a_thread(void *arg) {
    hashes_its_thread(NULL);
    return NULL;
}

static int hashes_other_threads(void *arg) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, hash_on_a_thread, NULL) != 0) return 1;
    return pthread_join(thread, NULL) || edo_block_in_place(hashes_its_thread, NULL);
}

static int hangs_after_seed_5(void *arg) {
    if (edo_sim_seed() > 5) dprintf(STDOUT_FILENO, "hanging\n");
    for (volatile bool stuck = edo_sim_seed() > 5; stuck;) {
    }
    return 0;
}

/* ---- A store that acknowledges a write before it is durable ---- */

static int serve_store(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, "count", O_RDWR | O_CREAT, 0600);
    if (rc == 0) rc = edo_fs_sync_dir(".");
    if (rc == 0) rc = edo_tcp_listen(&listener, "0.0.0.0:1", NULL);
    while (rc == 0) {
        EDO_AUTO(edo_stream) stream = NULL;
        uint64_t count = 0;
        rc = edo_accept(&stream, listener);
        if (rc == 0 && edo_file_read_at(file, &count, sizeof count, 0) < 0) continue;
        count++;
        if (rc == 0) rc = edo_file_write_all_at(file, &count, sizeof count, 0);
        if (rc == 0) edo_write_all(stream, &count, sizeof count, NULL);
    }
    return 0;
}

static int counts_never_repeat(void *arg) {
    edo_node_options store = {.name = "store", .main = serve_store, .restart_on_exit = true};
    int rc = edo_sim_node_start(NULL, &store);
    for (uint64_t round = 0, highest = 0; rc == 0 && round < 20; round++) {
        rc = edo_sleep(EDO_MS(100));
        EDO_TIMEOUT(EDO_MS(50));
        EDO_AUTO(edo_stream) stream = NULL;
        uint64_t count = 0;
        if (edo_tcp_connect(&stream, "store:1", NULL) < 0 ||
            edo_read_exact(stream, &count, sizeof count, NULL) < 0)
            continue;
        edo_log("got %llu", (unsigned long long)count);
        EDO_ALWAYS(count > highest, "counts only rise");
        highest = count;
    }
    return rc;
}

/* ---- A register whose writes are never synced ---- */

static int serve_register(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, "value", O_RDWR | O_CREAT, 0600);
    if (rc == 0) rc = edo_tcp_listen(&listener, "0.0.0.0:1", NULL);
    while (rc == 0) {
        EDO_AUTO(edo_stream) stream = NULL;
        char value[4] = "";
        rc = edo_accept(&stream, listener);
        EDO_TIMEOUT(EDO_MS(50));
        if (rc < 0 || edo_read_exact(stream, value, sizeof value, NULL) < 0) continue;
        if (*value ? edo_file_write_all_at(file, value, sizeof value, 0) == 0
                   : edo_file_read_at(file, value, sizeof value, 0) >= 0)
            edo_write_all(stream, value, sizeof value, NULL);
    }
    return 0;
}

static int use_register(void *history) {
    static uint32_t clients, writes;
    uint32_t client = ++clients;
    for (int round = 0; round < 12 && edo_sleep(EDO_MS(edo_random_range(1, 300))) == 0; round++) {
        EDO_TIMEOUT(EDO_MS(50));
        EDO_AUTO(edo_stream) stream = NULL;
        if (edo_tcp_connect(&stream, "store:1", NULL) < 0) continue;
        char value[4] = "";
        if (edo_random_bool(0.5)) (void)snprintf(value, sizeof value, "v%02u", ++writes % 100);
        edo_call call = {
            *value ? EDO_REGISTER_WRITE : EDO_REGISTER_READ, {"x", 1}, .value = {value, 3}};
        int64_t operation = edo_history_invoke(history, client, &call);
        if (edo_write_all(stream, value, sizeof value, NULL) < 0 ||
            edo_read_exact(stream, value, sizeof value, NULL) < 0) {
            edo_history_unknown(history, operation);
            continue;
        }
        edo_reply reply = {*value ? EDO_REPLY_VALUE : EDO_REPLY_NIL, .value = {value, 3}};
        if (call.kind == EDO_REGISTER_WRITE) reply.kind = EDO_REPLY_OK;
        edo_history_reply(history, operation, &reply);
    }
    return 0;
}

static int register_is_linearizable(void *arg) {
    EDO_AUTO(edo_history) history = NULL;
    edo_task *clients[3] = {0};
    edo_node_options store = {.name = "store", .main = serve_register, .restart_on_exit = true};
    int rc = edo_history_new(&history, &edo_register_model, NULL);
    if (rc == 0) rc = edo_sim_node_start(NULL, &store);
    for (int i = 0; i < 3 && rc == 0; i++) rc = edo_spawn(&clients[i], use_register, history, NULL);
    for (int i = 0; i < 3; i++) {
        if (clients[i]) edo_join(clients[i], NULL);
        edo_task_unref(clients[i]);
    }
    return rc < 0 ? rc : edo_sim_check_history(history);
}

static void describe_with_hostile_text(char *text, size_t size, const edo_call *call,
                                       const edo_reply *reply, void *arg) {
    (void)snprintf(text, size, "%s", HOSTILE);
}

static int offends_amid_lines(void *arg) {
    int lines = *(const int *)arg;
    EDO_AUTO(edo_history) history = NULL;
    edo_model model = edo_map_model;
    model.describe = describe_with_hostile_text;
    int rc = edo_history_new(&history, &model, NULL);
    for (int line = 0; rc == 0 && line < lines; line++) {
        edo_log("line %d", line);
        if (line % 100 == 0) edo_sleep(EDO_MS(1));
        if (line != lines / 2) continue;
        edo_call call = {EDO_MAP_GET, .key = {HOSTILE, 20}};
        rc = edo_history_reply(history, edo_history_invoke(history, 0, &call),
                               &(edo_reply){EDO_REPLY_VALUE, .value = {"x", 1}});
    }
    return rc < 0 ? rc : edo_sim_check_history(history);
}

static int idle(void *arg) {
    return edo_sleep(EDO_FOREVER);
}

static int uses_text_everywhere(void *text) {
    edo_node *node = NULL;
    edo_log("%s", (const char *)text);
    int rc = edo_spawn(NULL, idle, NULL, &(edo_spawn_options){.name = text});
    if (rc == 0) rc = edo_sim_node_start(&node, &(edo_node_options){.name = text, .main = idle});
    if (rc == 0) rc = edo_sleep(EDO_SEC(10));
    EDO_ALWAYS(rc == 0 && edo_sim_node_boots(node) == 1, "the node stays up");
    return 0;
}

int main(int argc, char **argv) {
    static int few = 2, more_than_a_page_takes = 60000;
    static const edo_sim_test tests[] = {
        {"passes", passes, .options = {.seed = 1, .plateau = 10}},
        {"misses", misses_a_goal, .options.seed = 1},
        {"fails", fails_in_two_ways, .options = {.seed = 1, .faults = EDO_FAULT_BUGGIFY}},
        {"it's $(hostile) <&> # *", speaks_hostile_text, .options.seed = 1},
        {"branches", branches_by_seed, .options = {.seed = 1, .plateau = 10}},
        {"addresses", tells_its_addresses, .options = {.seed = 1, .plateau = 10}},
        {"hashes", hashes_a_global, .options = {.seed = 1, .plateau = 10}},
        {"own-id", hashes_its_thread, .options.seed = 1},
        {"other-ids", hashes_other_threads, .options = {.seed = 1, .threads = true}},
        {"hangs", hangs_after_seed_5, .options = {.seed = 1, .seeds = 100}},
        {"register", register_is_linearizable,
         .options = {.seed = 1, .seeds = 200, .faults = EDO_FAULT_CRASH | EDO_FAULT_NETWORK}},
        {"offends", offends_amid_lines, &few, .options.seed = 1},
        {"rambles", offends_amid_lines, &more_than_a_page_takes, .options.seed = 1},
        {"unseeded", passes, .options.seeds = 2},
        {"store", counts_never_repeat,
         .options = {.seed = 1, .seeds = 200, .faults = EDO_FAULT_CRASH | EDO_FAULT_NETWORK}},
    };
    char *text = getenv("BUGGY_TEXT");
    const char *file = getenv("BUGGY_FILE");
    const edo_sim_test odd = {text, uses_text_everywhere, text,
                              .options = {.seed = 1, .seeds = 200, .faults = EDO_FAULT_CRASH}};
    const edo_sim_test with_files[] = {
        {"listed", passes, .options = {.seeds = 1, .regressions = file}},
        {"drawn", passes, .options = {.seeds = 1, .html = "page"}},
        {"drawn too", passes, .options = {.seeds = 1, .html = "page"}},
        {"plain", passes, .options.seeds = 1},
    };
    for (int i = 0; i < 1000 && getenv("BUGGY_OPENS_FILES"); i++) (void)open("/dev/null", O_RDONLY);
    if (text) return edo_sim_main(argc, argv, &odd, 1);
    if (file) return edo_sim_main(argc, argv, with_files, sizeof with_files / sizeof *with_files);
    return edo_sim_main(argc, argv, tests, sizeof tests / sizeof *tests);
}
