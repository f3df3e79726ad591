/* A node's limit on descriptors, what it holds, the report of a leak, and the runner's own. */
#include "tests/sim/cluster.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

static edo_node_usage usage_of(const edo_node *node) {
    edo_node_usage usage;
    CHECK_OK(edo_sim_node_usage(node, &usage));
    return usage;
}

/* ---- The limit ---- */

static int soft_limit(void *arg) {
    return getdtablesize();
}

static int set_limit(void *limit) {
    return setrlimit(RLIMIT_NOFILE, limit) < 0 ? -errno : 0;
}

static int open_all(void *arg) {
    int count = 0;
    while (open("/dev/null", O_RDONLY) >= 0) count++;
    CHECK_EQ(errno, EMFILE);
    return count;
}

TEST(each_boot_starts_with_its_nodes_limit) {
    edo_node *limited = START("limited", idle, .max_descriptors = 20);
    edo_node *plain = START("plain", idle);
    CHECK_EQ(run_on(limited, set_limit, &(struct rlimit){21, 21}), -EPERM);
    CHECK_OK(run_on(limited, set_limit, &(struct rlimit){10, 10}));
    CHECK_EQ(run_on(limited, open_all, NULL), 10 - 3);
    CHECK_EQ(run_on(plain, soft_limit, NULL), EDO_DEFAULT_DESCRIPTORS);
    CHECK_OK(run_on(plain, set_limit, &(struct rlimit){EDO_MAX_DESCRIPTORS, EDO_MAX_DESCRIPTORS}));
    CHECK_EQ(soft_limit(NULL), EDO_DEFAULT_DESCRIPTORS);
    edo_sim_kill(limited);
    edo_sim_restart(limited);
    CHECK_EQ(run_on(limited, open_all, NULL), 20 - 3);
    edo_node_options excessive = {"excessive", idle, .max_descriptors = EDO_MAX_DESCRIPTORS + 1};
    CHECK_EQ(edo_sim_node_start(NULL, &excessive), -EINVAL);
}

static int fill_a_large_table(void *arg) {
    CHECK_EQ(run_on(START("a", idle, .max_descriptors = 2000), open_all, NULL), 2000 - 3);
    return set_limit(&(struct rlimit){5, 5});
}

PLAIN_TEST(a_nodes_limit_and_the_hosts_are_independent) {
    CHECK_OK(set_limit(&(struct rlimit){400, 400}));
    CHECK_OK(edo_run(fill_a_large_table, NULL, NULL));
    CHECK_EQ(getdtablesize(), 400);
}

static int look_up_at_the_limit(void *arg) {
    struct addrinfo *found = NULL;
    open_all(NULL);
    CHECK(getaddrinfo("test", NULL, NULL, &found) == EAI_SYSTEM && errno == EMFILE);
    return try_dial(&(edo_stream *){0}, "test");
}

TEST(a_lookup_needs_a_descriptor) {
    CHECK_EQ(run_on(START("a", idle, .max_descriptors = 8), look_up_at_the_limit, NULL), -EMFILE);
}

#define THROUGH_A_SPELL(is_refused)                                   \
    do {                                                              \
        INJECT(NO_DESCRIPTORS, .node = "a", .duration = EDO_US(200)); \
        int refusals = 0;                                             \
        while (is_refused) refusals++;                                \
        CHECK_GE(refusals, 1);                                        \
    } while (0)

static int retry_without_a_pause(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) client = NULL;
    EDO_AUTO(edo_stream) server = NULL;
    int pair[2];
    THROUGH_A_SPELL(eventfd(0, 0) < 0);
    THROUGH_A_SPELL(dup(STDERR_FILENO) < 0);
    THROUGH_A_SPELL(pipe(pair) < 0);
    THROUGH_A_SPELL(socket(AF_INET, SOCK_DGRAM, 0) < 0);
    THROUGH_A_SPELL(open("file", O_CREAT | O_RDWR, 0600) < 0);
    THROUGH_A_SPELL(edo_tcp_listen(&listener, "127.0.0.1:7", NULL) < 0);
    THROUGH_A_SPELL(edo_try_accept(&server, listener) == -EMFILE);
    THROUGH_A_SPELL(edo_tcp_connect(&client, "127.0.0.1:7", NULL) < 0);
    THROUGH_A_SPELL(edo_accept(&server, listener) < 0);
    return 0;
}

TEST(the_fault_strikes_every_call_and_a_loop_of_retries_outlasts_it, .seeds = 4) {
    CHECK_OK(run_on(START("a", idle), retry_without_a_pause, NULL));
}

/* ---- Usage ---- */

static int hold_four(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    int pair[2];
    CHECK_OK(edo_file_open(&file, "file", O_CREAT | O_RDWR, 0600));
    CHECK(pipe(pair) == 0 && dup(pair[0]) >= 0);
    CHECK_OK(edo_spawn(NULL, idle, NULL, NULL));
    return idle(NULL);
}

TEST(usage_counts_what_the_present_boot_holds) {
    edo_node *node = START("a", hold_four);
    for (int boot = 0; boot < 2; boot++) {
        pass_time(A_WHILE);
        CHECK_EQ(usage_of(node).descriptors, 4);
        CHECK_EQ(usage_of(node).tasks, 2);
        edo_sim_kill(node);
        CHECK(usage_of(node).descriptors == 0 && usage_of(node).tasks == 0);
        if (boot == 0) edo_sim_restart(node);
    }
    CHECK_EQ(edo_sim_node_usage(NULL, &(edo_node_usage){0}), -EINVAL);
    CHECK_EQ(edo_sim_node_usage(node, NULL), -EINVAL);
}

static int stay_busy(void *arg) {
    start_busy_ring();
    for (int i = 0; i < 20; i++) {
        pass_time(EDO_MS(20));
        const edo_node *node = edo_sim_node_named("a");
        CHECK_LE(usage_of(node).descriptors, edo_sim_node_up(node) ? 20 : 0);
    }
    return 0;
}

PLAIN_TEST(crashes_and_failed_calls_leave_no_descriptor_behind) {
    expect_pass(stay_busy, NULL, (edo_sim_options){.faults = EDO_FAULT_ALL});
}

/* ---- A socket that leaks on an error path ---- */

struct leak {
    bool is_fixed;
    uint64_t limit;
};

static int keep_pinging(void *arg) {
    const struct leak *leak = arg;
    while (edo_sleep(EDO_MS(100)) == 0) {
        edo_stream *stream = NULL;
        if (edo_tcp_connect(&stream, "server:7", NULL) < 0) continue;
        if (ping(stream) < 0 && !leak->is_fixed) continue;
        edo_stream_unref(stream);
    }
    return 0;
}

static void ping_through_faults(struct leak *leak, edo_node **client) {
    START("server", echo);
    *client = START("client", keep_pinging, .arg = leak, .max_descriptors = leak->limit);
    pass_time(EDO_SEC(10));
    edo_sim_stop_faults();
}

static int count_afterwards(void *leak) {
    edo_node *client = NULL;
    ping_through_faults(leak, &client);
    EDO_ALWAYS(usage_of(client).descriptors <= 1, "the client holds one connection at most");
    return 0;
}

static int open_one(void *arg) {
    return eventfd(0, 0) < 0 ? -errno : 0;
}

static int use_afterwards(void *leak) {
    edo_node *client = NULL;
    ping_through_faults(leak, &client);
    EDO_ALWAYS(run_on(client, open_one, NULL) == 0, "the client has a descriptor left");
    return 0;
}

static const edo_sim_options with_resets = {.seeds = 200, .faults = EDO_FAULT_NETWORK};

PLAIN_TEST(a_sweep_finds_a_leaked_socket_by_the_nodes_usage) {
    edo_sim_report report = expect_failure(count_afterwards, &(struct leak){0}, with_resets,
                                           EDO_SIM_CHECK, "one connection at most");
    CHECK_HAS(report.failure, "node client has these open:");
    CHECK_HAS(report.failure, "TCP sockets from edo_tcp_connect at keep_pinging");
}

PLAIN_TEST(a_sweep_finds_a_leaked_socket_by_the_nodes_limit) {
    edo_sim_report report = expect_failure(use_afterwards, &(struct leak){.limit = 5}, with_resets,
                                           EDO_SIM_CHECK, "a descriptor left");
    CHECK_HAS(report.failure, "node client last hit its limit of 5 descriptors");
    CHECK_HAS(report.failure, "TCP sockets from edo_tcp_connect at keep_pinging");
}

PLAIN_TEST(a_client_that_closes_on_every_path_passes) {
    edo_sim_options options = {.faults = EDO_FAULT_NETWORK};
    expect_pass(count_afterwards, &(struct leak){.is_fixed = true}, options);
    expect_pass(use_afterwards, &(struct leak){true, 5}, options);
}

__attribute__((noinline)) static void open_counters(void) {
    while (eventfd(0, 0) >= 0) {
    }
    CHECK_EQ(errno, EMFILE);
}

static int run_out(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(set_limit(&(struct rlimit){10, 10}));
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
    open_counters();
    return -EMFILE;
}

static int sweep_aloud(void *arg) {
    return edo_sim_run(run_out, NULL, &(edo_sim_options){.seed = 1, .seeds = 1}, NULL);
}

PLAIN_TEST(the_report_says_what_was_open_and_who_opened_it) {
    const char *said = capture(sweep_aloud, NULL).text;
    CHECK_HAS(said, "node test last hit its limit of 10 descriptors");
    CHECK_HAS(said, "6 eventfds at open_counters");
    CHECK_HAS(said, "1 TCP socket from edo_tcp_listen at run_out");
}

/* ---- The runner's own descriptors ---- */

static void need_host_limit(rlim_t soft, rlim_t hard) {
    if (set_limit(&(struct rlimit){soft, hard}) < 0) skip_test("RLIMIT_NOFILE is too low");
}

/* Closes and then uses every number that the runner may have, and makes the canary write. */
static int use_every_number(void *arg) {
    closefrom(3);
    for (int i = 0; i < 1200; i++) CHECK_GE(eventfd(0, EFD_NONBLOCK), 0);
    for (int i = 0; i < 2000; i++) edo_random_u64();
    for (int fd = 256; fd < 256 + 1200; fd++) CHECK_EQ(eventfd_read(fd, &(eventfd_t){0}), -1);
    return arg != NULL;
}

PLAIN_TEST(a_program_may_have_a_thousand_files_open) {
    need_host_limit(1024, 4096);
    for (int i = 0; i < 1000; i++) CHECK_GE(open("/dev/null", O_RDONLY), 0);
    expect_pass(use_every_number, NULL, (edo_sim_options){.seeds = 4, .jobs = 4});
    expect_failure(use_every_number, &(bool){true}, (edo_sim_options){.seeds = 1}, EDO_SIM_RESULT,
                   "1");
    CHECK_EQ(getdtablesize(), 1024);
}

static int draw_much(void *arg) {
    for (int i = 0; i < 2000; i++) edo_random_u64();
    return 0;
}

PLAIN_TEST(the_most_jobs_make_do_with_the_descriptors_that_there_are) {
    need_host_limit(512, 512);
    expect_pass(draw_much, NULL, (edo_sim_options){.seeds = 150, .jobs = EDO_MAX_JOBS});
}
