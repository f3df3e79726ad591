/* Whom a shortage strikes, from when, and for how long. */
#include "tests/sim/cluster.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static int nothing(void *arg) {
    return 0;
}

static void *no_routine(void *arg) {
    return NULL;
}

static int spawn_one(void *arg) {
    return edo_spawn(NULL, nothing, NULL, NULL);
}

static int open_one(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    return edo_file_open(&file, "file", O_CREAT | O_RDWR, 0600);
}

static int spawn_each_way(void *arg) {
    EDO_AUTO(edo_joinset) set = NULL;
    pthread_t thread;
    CHECK_OK(edo_joinset_new(&set));
    for (int i = 0; i < 4; i++) INJECT(FAILED_SPAWN, .node = "a");
    CHECK_EQ(spawn_one(NULL), -ENOMEM);
    CHECK_EQ(edo_joinset_spawn(set, NULL, nothing, NULL, NULL), -ENOMEM);
    CHECK_EQ(edo_spawn_blocking(NULL, nothing, NULL), -EAGAIN);
    CHECK_EQ(pthread_create(&thread, NULL, no_routine, NULL), EAGAIN);
    CHECK_OK(pthread_create(&thread, NULL, no_routine, NULL));
    CHECK_OK(pthread_join(thread, NULL));
    return spawn_one(NULL);
}

static int fail_spawns(void *arg) {
    return run_on(START("a", idle), spawn_each_way, NULL);
}

PLAIN_TEST(every_sort_of_spawn_fails_as_in_production) {
    expect_pass(fail_spawns, NULL, (edo_sim_options){.threads = true});
}

TEST(a_lack_of_descriptors_lasts_its_duration_or_until_the_process_ends) {
    edo_node *node = START("a", idle);
    edo_node *other = START("b", idle);
    INJECT(NO_DESCRIPTORS, .node = "a", .duration = EDO_SEC(5));
    CHECK_EQ(run_on(node, open_one, NULL), -EMFILE);
    CHECK_OK(run_on(other, open_one, NULL));
    pass_time(EDO_SEC(4));
    CHECK_EQ(run_on(node, open_one, NULL), -EMFILE);
    pass_time(EDO_SEC(1));
    CHECK_OK(run_on(node, open_one, NULL));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_NO_DESCRIPTORS), 1);

    INJECT(NO_DESCRIPTORS, .node = "a");
    CHECK_EQ(run_on(node, open_one, NULL), -EMFILE);
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(run_on(node, open_one, NULL));
}

/* ---- Automatic ones ---- */

static int never_lack(void *arg) {
    for (int i = 0; i < 20 && edo_sleep(EDO_MS(20)) == 0; i++) {
        int rc = open_one(NULL);
        CHECK(rc == 0 || edo_cancelled());
        CHECK_OK(spawn_one(NULL));
    }
    return 0;
}

TEST(shortages_spare_the_test_workloads_and_spared_nodes, .faults = EDO_FAULT_RESOURCE) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_SPAWN, 1));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_NO_DESCRIPTORS, 1));
    CHECK_OK(never_lack(NULL));
    CHECK_OK(edo_sim_scenario(
        &(edo_scenario){(edo_node_options[]){{"a", never_lack, .spared = true}, {0}},
                        (edo_workload[]){{"w", .run = never_lack}, {0}}, .injectors = NULL}));
}

TEST(an_aim_lets_them_strike_the_test) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_SPAWN, 1));
    CHECK_OK(edo_sim_aim(EDO_INJECT_FAILED_SPAWN, "test", NULL, NULL));
    CHECK_EQ(spawn_one(NULL), -ENOMEM);
    edo_sim_stop_faults();
    CHECK_OK(spawn_one(NULL));
}

static int open_and_listen(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    for (int i = 0; i < 4; i++) CHECK_OK(open_one(NULL));
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    return spawn_one(NULL);
}

static int start_up_trustingly(void *arg) {
    EDO_AUTO(edo_task) server = NULL;
    CHECK_OK(open_one(NULL));
    CHECK_OK(edo_spawn(&server, open_and_listen, NULL, NULL));
    int result = 0;
    CHECK_OK(edo_join(server, &result));
    return result;
}

static int boot_often(void *arg) {
    edo_node *node = START("a", start_up_trustingly);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(edo_sim_node_wait(node, NULL));
        edo_sim_restart(node);
    }
    return edo_sim_node_wait(node, NULL);
}

PLAIN_TEST(a_process_gets_what_it_needs_to_start) {
    sweep(boot_often, NULL, SLOW ? 10 : 100, EDO_FAULT_RESOURCE);
}

static int open_without_a_pause(void *arg) {
    for (int i = 0; i < 100; i++) EDO_ALWAYS(open_one(NULL) == 0, "it opens");
    return 0;
}

static int run_node(void *main) {
    return edo_sim_node_wait(START("a", *(edo_fn *)main), NULL);
}

PLAIN_TEST(a_process_that_only_uses_its_disk_is_struck_too) {
    expect_failure(run_node, &(edo_fn){open_without_a_pause},
                   (edo_sim_options){.seeds = 200, .faults = EDO_FAULT_RESOURCE}, EDO_SIM_CHECK,
                   "it opens");
}

TEST(a_rate_for_every_kind_fails_no_allocation) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_ANY, 0.5));
    start_busy_ring();
    pass_time(EDO_MS(200));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_FAILED_SPAWN) +
                 edo_sim_fault_count(EDO_INJECT_NO_DESCRIPTORS),
             1);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_FAILED_ALLOCATION), 0);
}
