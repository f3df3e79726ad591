/* Graceful restarts, wiped disks, and zones. */
#include "tests/sim/cluster.h"

#include <signal.h>

/* ---- Restarts ---- */

static int drain(void *duration) {
    EDO_AUTO(edo_signals) signals = NULL;
    CHECK_OK(edo_signals_new(&signals, (int[]){SIGTERM}, 1));
    if (edo_signals_wait(signals) == SIGTERM) edo_sleep(*(edo_duration *)duration);
    return 0;
}

static void expect_restart(edo_node *node, edo_duration down_after, int result) {
    pass_time(1);
    edo_instant began = edo_now();
    int got = 1;
    INJECT(RESTART, .node = edo_sim_node_name(node), .duration = EDO_SEC(2));
    CHECK_OK(edo_sim_node_wait(node, &got));
    CHECK_EQ(got, result);
    CHECK_EQ(edo_now() - began, down_after);
    pass_time(EDO_SEC(2) - 1);
    CHECK(!edo_sim_node_up(node));
    pass_time(2);
    CHECK(edo_sim_node_up(node));
    CHECK_EQ(edo_sim_node_boots(node), 2);
}

static void raise_again(int number) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static int die_in_handler(void *arg) {
    (void)signal(SIGTERM, raise_again);
    return idle(NULL);
}

TEST(a_restart_boots_the_node_however_it_goes_down) {
    static edo_duration brief = EDO_SEC(1), endless = EDO_SEC(100);
    expect_restart(START("drains", drain, &brief), brief, 0);
    expect_restart(START("hangs", drain, &endless), EDO_SEC(30), -EOWNERDEAD);
    expect_restart(START("hurried", drain, &endless, .grace_period = EDO_SEC(5)), EDO_SEC(5),
                   -EOWNERDEAD);
    expect_restart(START("deaf", idle), 0, -EOWNERDEAD);
    expect_restart(START("raises", die_in_handler), 0, -EOWNERDEAD);
}

TEST(a_node_that_is_killed_by_hand_during_its_restart_stays_down) {
    static edo_duration second = EDO_SEC(1);
    edo_node *node = START("a", drain, &second);
    pass_time(1);
    INJECT(RESTART, .node = "a");
    edo_sim_kill(node);
    pass_time(EDO_SEC(60));
    CHECK(!edo_sim_node_up(node));
}

static int restart_self(void *arg) {
    if (edo_sim_node_boots(edo_sim_self()) == 1) INJECT(RESTART, .node = "a");
    return idle(NULL);
}

TEST(a_node_can_restart_itself) {
    edo_node *node = START("a", restart_self);
    pass_time(1);
    CHECK_EQ(edo_sim_node_boots(node), 2);
}

static int sleep_a_while(void *arg) {
    return edo_sleep(EDO_SEC(2));
}

static int expect_it_to_stay_up(void *arg) {
    edo_node *node = edo_sim_node_named("a");
    uint64_t boots = edo_sim_node_boots(node);
    CHECK(edo_sim_node_up(node));
    CHECK_GE(boots, 2);
    pass_time(EDO_SEC(60));
    CHECK_EQ(edo_sim_node_boots(node), boots);
    return 0;
}

TEST(a_scenario_checks_only_once_its_restarts_are_over) {
    static edo_duration slow = EDO_SEC(10);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_RESTART, 10));
    CHECK_OK(edo_sim_scenario(&(edo_scenario){
        (edo_node_options[]){{"a", drain, &slow, .graceful_restarts = true}, {0}},
        (edo_workload[]){{"w", .run = sleep_a_while, .check = expect_it_to_stay_up}, {0}},
        .injectors = NULL}));
}

TEST(only_nodes_that_ask_for_it_are_restarted_or_wiped, .faults = EDO_FAULT_CRASH) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_RESTART, 10));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_WIPE, 10));
    START("a", idle);
    START("b", idle, .spared = true, .graceful_restarts = true, .may_be_wiped = true);
    pass_time(EDO_SEC(5));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_RESTART) + edo_sim_fault_count(EDO_INJECT_WIPE), 0);
}

/* ---- Wipes ---- */

static bool has_data(const char *name) {
    return edo_sim_get_file(edo_sim_node_named(name), "data", NULL, 0) >= 0;
}

static void start_with_data(const char *name, const char *zone) {
    edo_node *node = START(name, idle, .zone = zone, .may_be_wiped = true);
    CHECK_OK(edo_sim_put_file(node, "data", "x", 1));
}

TEST(automatic_wipes_keep_to_one_zone) {
    start_with_data("a", "east");
    start_with_data("b", "east");
    start_with_data("c", NULL);
    start_with_data("d", NULL);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_WIPE, 10));
    pass_time(EDO_SEC(20));
    edo_sim_stop_faults();
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_WIPE), 2);
    CHECK_EQ(has_data("a"), has_data("b"));
    CHECK_EQ(has_data("a") + has_data("c") + has_data("d"), 2);
    for (size_t i = 0; edo_sim_node_at(i); i++) CHECK(edo_sim_node_up(edo_sim_node_at(i)));
}

/* ---- Zones ---- */

static void start_two_zones(edo_fn main) {
    static char names[][2] = {"a", "b", "c", "d"};
    for (size_t i = 0; i < COUNT(names); i++)
        START(names[i], main, .arg = names[(i + 1) % COUNT(names)],
              .zone = i < 2 ? "east" : "west");
}

static bool is_up(const char *name) {
    return edo_sim_node_up(edo_sim_node_named(name));
}

static bool one_whole_zone_at_most_is_down(void *arg) {
    return is_up("a") == is_up("b") && is_up("c") == is_up("d") && (is_up("a") || is_up("c"));
}

TEST(a_zone_loses_power_as_one_and_counts_as_one) {
    start_two_zones(bustle);
    edo_sim_limit_down(1);
    CHECK_OK(edo_sim_invariant("zones fail together", one_whole_zone_at_most_is_down, NULL));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_POWER_CUT, 20));
    pass_time(EDO_SEC(3));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_POWER_CUT), 1);
}

TEST(a_zone_is_often_cut_off_as_one) {
    start_two_zones(idle);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_PARTITION, 100));
    pass_time(EDO_SEC(5));
    uint64_t whole = 0;
    EACH_FAULT(fault)
    whole += strlen(fault->peer) == 3 && (fault->peer[0] < 'c') == (fault->peer[2] < 'c');
    CHECK_GE(whole, edo_sim_fault_count(EDO_INJECT_PARTITION) / 8);
}

TEST(a_zone_has_a_list_of_its_nodes_for_faults_by_hand) {
    CHECK(!edo_sim_zone_nodes("east"));
    start_two_zones(idle);
    const char *before = edo_sim_zone_nodes("East");
    START("e", idle, .zone = "east");
    CHECK_OK(strcmp(before, "a,b"));
    CHECK_OK(strcmp(edo_sim_zone_nodes("east"), "a,b,e"));
    INJECT(POWER_CUT, .node = edo_sim_zone_nodes("west"));
    edo_sim_power_off(edo_sim_node_named("a"));
    CHECK(!is_up("a") && is_up("b") && !is_up("c") && !is_up("d"));
    CHECK_EQ(edo_sim_node_start(NULL, &(edo_node_options){"f", idle, .zone = ""}), -EINVAL);
    CHECK_EQ(edo_sim_node_start(NULL, &(edo_node_options){"f", idle, .grace_period = -1}), -EINVAL);
}
