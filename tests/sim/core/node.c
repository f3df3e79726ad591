/* A node's life: starting, exiting, crashing, pausing, and the end of the run. */
#include "tests/sim/cluster.h"

#include <stdio.h>

static int return_arg(void *result) {
    pass_time(EDO_MS(1));
    return *(int *)result;
}

static int zero, seven = 7;

/* ---- Starting ---- */

static int note_self(void *place) {
    *(edo_node **)place = edo_sim_self();
    return 0;
}

TEST(a_node_is_found_by_name_and_by_order_of_start) {
    char name[] = "Alpha";
    edo_node *seen = NULL;
    edo_node *node = START(name, note_self, .arg = (void *)&seen);
    name[0] = 'x';
    CHECK_OK(edo_sim_node_wait(node, NULL));
    CHECK(seen == node && edo_sim_node_named("alpha") == node && edo_sim_node_at(1) == node);
    CHECK(edo_sim_node_at(0) == edo_sim_self() && edo_sim_node_named("test") == edo_sim_self());
    CHECK(!edo_sim_node_at(2) && !edo_sim_node_named("alph") && !edo_sim_node_named(NULL));
    CHECK_OK(strcmp(edo_sim_node_name(node), "Alpha"));
    CHECK_OK(strcmp(edo_sim_node_address(node), "10.0.0.2"));
}

TEST(a_thousand_nodes_run_at_once, .seeds = 2) {
    int ticks = 0;
    for (int i = 0; i < 1000; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "n%d", i);
        START(name, tick, .arg = &ticks);
    }
    pass_time(EDO_US(2500));
    CHECK_EQ(ticks, 2000);
    CHECK(edo_sim_node_named("n999") == edo_sim_node_at(1000));
}

TEST(a_node_that_starts_down_waits_for_a_restart) {
    edo_node *node = START("a", idle, .starts_down = true);
    CHECK(!edo_sim_node_up(node));
    CHECK_EQ(edo_sim_node_boots(node), 0);
    CHECK_EQ(edo_sim_spawn_on(node, NULL, idle, NULL, NULL), -EHOSTDOWN);
    edo_sim_restart(node);
    CHECK(edo_sim_node_up(node));
    CHECK_EQ(edo_sim_node_boots(node), 1);
}

TEST(a_task_spawned_on_a_node_belongs_to_it) {
    edo_node *node = START("a", idle);
    edo_node *seen = NULL;
    CHECK_OK(run_on(node, note_self, (void *)&seen));
    CHECK(seen == node);
}

TEST(bad_nodes_are_refused, .seeds = 1) {
    char name[EDO_MAX_NAME + 2] = "";
    memset(name, 'x', EDO_MAX_NAME + 1);
    const edo_node_options invalid[] = {
        {.main = idle},        {.name = "a"},        {"", .main = idle},
        {"a,b", .main = idle}, {name, .main = idle}, {"a", idle, .reserved[0] = 1},
    };
    edo_node *out = NULL;
    CHECK_EQ(edo_sim_node_start(&out, NULL), -EINVAL);
    for (size_t i = 0; i < COUNT(invalid); i++)
        CHECK_EQ(edo_sim_node_start(&out, &invalid[i]), -EINVAL);
    CHECK_EQ(edo_sim_node_start(&out, &(edo_node_options){"TEST", .main = idle}), -EEXIST);
    CHECK_EQ(edo_sim_node_start(&out, &(edo_node_options){"localhost", .main = idle}), -EEXIST);
    CHECK(!out && !edo_sim_node_at(1));
    START(name + 1, idle);
}

static void stop_and_start(edo_node *node) {
    edo_sim_pause(node);
    edo_sim_resume(node);
    edo_sim_kill(node);
    edo_sim_power_off(node);
    edo_sim_restart(node);
    edo_sim_partition(node, node);
    edo_sim_partition_one_way(node, node);
}

TEST(a_null_node_is_refused_or_ignored, .seeds = 1) {
    stop_and_start(NULL);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 0);
    CHECK(!edo_sim_node_name(NULL) && !edo_sim_node_up(NULL) && !edo_sim_node_boots(NULL));
    CHECK_EQ(edo_sim_node_wait(NULL, NULL), -EINVAL);
    CHECK_EQ(edo_sim_node_wait(edo_sim_self(), NULL), -EDEADLK);
    CHECK_EQ(edo_sim_spawn_on(NULL, NULL, idle, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_sim_spawn_on(edo_sim_self(), NULL, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_sim_wipe(NULL), -EINVAL);
    CHECK(!edo_sim_node_address(NULL));
    CHECK_EQ(edo_sim_swarm_init(NULL, 1), -EINVAL);
    CHECK_EQ(edo_sim_swarm_init(&(edo_swarm){0}, EDO_MAX_OPERATIONS + 1), -EINVAL);
    CHECK_EQ(edo_sim_swarm_pick(&(edo_swarm){0}), 0);
}

PLAIN_TEST(a_handle_does_nothing_once_its_run_is_over) {
    edo_node *stale = NULL;
    CHECK_OK(edo_run(note_self, (void *)&stale, NULL));
    CHECK(stale && !edo_sim_self() && !edo_sim_node_at(0) && !edo_sim_node_named("test"));
    stop_and_start(stale);
    edo_sim_heal();
    CHECK(!edo_sim_node_name(stale) && !edo_sim_node_up(stale) && !edo_sim_node_boots(stale));
    CHECK(&EDO_ON_NODE(stale, seven) == &seven);
    CHECK_EQ(edo_sim_node_start(NULL, &(edo_node_options){"a", .main = idle}), -EPERM);
    CHECK_EQ(edo_sim_node_wait(stale, NULL), -EPERM);
    CHECK_EQ(edo_sim_spawn_on(stale, NULL, idle, NULL, NULL), -EPERM);
    CHECK_EQ(edo_sim_signal(stale, SIGTERM), -EPERM);
    CHECK_EQ(edo_sim_wipe(stale), -EPERM);
    CHECK_EQ(edo_sim_put_file(stale, "f", "x", 1), -EPERM);
    CHECK_EQ(edo_sim_get_file(stale, "f", NULL, 0), -EPERM);
    CHECK_EQ(edo_sim_set_link(stale, stale, NULL), -EPERM);
    CHECK_EQ(edo_sim_set_wall_clock(0), -EPERM);
    CHECK(!edo_sim_node_address(stale));
}

/* ---- Exiting ---- */

TEST(a_wait_gives_what_main_returned_during_and_after_the_exit) {
    edo_node *node = START("a", return_arg, &seven, .may_fail = true);
    for (int i = 0; i < 2; i++) {
        int result = 0;
        CHECK_OK(edo_sim_node_wait(node, &result));
        CHECK_EQ(result, 7);
        CHECK_EQ(elapsed(), EDO_MS(1));
    }
    pass_time(EDO_SEC(10));
    CHECK(!edo_sim_node_up(node));
}

TEST(a_wait_for_a_node_obeys_a_deadline) {
    edo_node *node = START("a", idle);
    int result = 5;
    EDO_TIMEOUT(EDO_SEC(1));
    CHECK_EQ(edo_sim_node_wait(node, &result), -ETIME);
    CHECK_EQ(result, 5);
}

static int wait_for_node(void *node) {
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

TEST(a_slow_waiter_learns_of_the_end_that_it_waited_for) {
    edo_node *node = START("a", return_arg, .arg = &zero);
    edo_node *watcher = START("watcher", wait_for_node, node, .may_fail = true);
    pass_time(EDO_US(1));
    edo_sim_pause(watcher);
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(wait_for_node(node));
    edo_sim_resume(watcher);
    CHECK_EQ(wait_for_node(watcher), -EOWNERDEAD);
}

static int linger(void *done) {
    CHECK_EQ(edo_sleep(EDO_FOREVER), -ECANCELED);
    EDO_SHIELD();
    pass_time(EDO_SEC(1));
    *(bool *)done = true;
    return 1;
}

static int leave_a_task_behind(void *done) {
    return edo_spawn(NULL, linger, done, NULL);
}

TEST(an_exit_aborts_the_other_tasks_and_waits_for_them) {
    bool done = false;
    edo_node *node = START("a", leave_a_task_behind, .arg = &done);
    pass_time(EDO_MS(1));
    CHECK(edo_sim_node_up(node));
    CHECK_EQ(run_on(node, idle, NULL), 0); /* it starts out aborted */
    CHECK_OK(wait_for_node(node));
    CHECK(done);
}

TEST(a_node_that_restarts_on_exit_boots_again_within_a_second, .seeds = 50) {
    edo_node *node = START("a", return_arg, &zero, .restart_on_exit = true);
    CHECK_OK(wait_for_node(node));
    CHECK(!edo_sim_node_up(node));
    pass_time(EDO_SEC(1) + 1);
    CHECK_GE(edo_sim_node_boots(node), 2);
}

TEST(a_killed_node_stays_down_even_if_it_restarts_on_exit) {
    edo_node *node = START("a", idle, .restart_on_exit = true);
    edo_sim_kill(node);
    pass_time(EDO_SEC(10));
    CHECK(!edo_sim_node_up(node));
}

static int run_a_failing_node(void *arg) {
    START("server", return_arg, .arg = &seven);
    return edo_sleep(EDO_SEC(1));
}

PLAIN_TEST(a_main_that_fails_fails_the_run) {
    expect_failure(run_a_failing_node, NULL, (edo_sim_options){0}, EDO_SIM_RESULT,
                   "the main of node server returned 7");
}

/* ---- Crashing ---- */

static void (*const crashes[])(edo_node *node) = {edo_sim_kill, edo_sim_power_off};

static void must_not_run(void *arg) {
    EDO_UNREACHABLE("a crashed task ran its cleanup");
}

static int tick_with_cleanups(void *ticks) {
    static const edo_local key = {.destroy = must_not_run};
    __attribute__((cleanup(must_not_run), unused)) int guard = 0;
    CHECK_OK(edo_local_set(&key, ticks));
    return tick(ticks);
}

TEST(a_crash_stops_tasks_without_running_their_code) {
    int ticks = 0;
    edo_node *node = START("a", tick_with_cleanups, &ticks, .starts_down = true);
    for (size_t i = 0; i < COUNT(crashes); i++) {
        ticks = 0;
        edo_sim_restart(node);
        pass_time(EDO_US(3500));
        crashes[i](node);
        CHECK_EQ(wait_for_node(node), -EOWNERDEAD);
        pass_time(EDO_SEC(1));
        CHECK_EQ(ticks, 3);
        CHECK_EQ(edo_sim_node_boots(node), i + 1);
    }
}

TEST(a_node_killed_before_its_first_step_never_runs) {
    edo_node *seen = NULL;
    edo_sim_kill(START("a", note_self, .arg = (void *)&seen));
    pass_time(A_WHILE);
    CHECK(!seen);
}

TEST(peers_see_a_kill_at_once_and_are_then_refused) {
    edo_node *node = START("a", echo);
    EDO_AUTO(edo_stream) stream = dial("a");
    CHECK_OK(ping(stream));
    edo_sim_kill(node);
    EDO_TIMEOUT(A_WHILE);
    CHECK_EQ(edo_read(stream, &(char){0}, 1), 0);
    CHECK_EQ(try_dial(&stream, "a"), -ECONNREFUSED);
}

TEST(peers_learn_of_a_power_cut_from_a_reset_after_the_reboot) {
    edo_node *node = START("a", echo);
    EDO_AUTO(edo_stream) stream = dial("a");
    edo_sim_power_off(node);
    {
        EDO_TIMEOUT(EDO_SEC(60));
        CHECK_EQ(ping(stream), -ETIME);
    }
    edo_sim_restart(node);
    CHECK_EQ(edo_read(stream, &(char){0}, 1), -ECONNRESET);
    EDO_AUTO(edo_stream) fresh = dial("a");
    CHECK_OK(ping(fresh));
}

static int write_without_sync(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "f", O_CREAT | O_WRONLY, 0600));
    return edo_file_write_all_at(file, "data", 4, 0);
}

static int kill_and_then_cut_power(void *losses) {
    edo_node *node = START("a", idle);
    CHECK_OK(run_on(node, write_without_sync, NULL));
    edo_sim_kill(node);
    CHECK_EQ(edo_sim_get_file(node, "f", (char[4]){0}, 4), 4);
    edo_sim_power_off(node);
    *(atomic_int *)losses += edo_sim_get_file(node, "f", (char[4]){0}, 4) != 4;
    return 0;
}

PLAIN_TEST(a_kill_keeps_written_data_which_a_later_power_cut_may_lose) {
    atomic_int *losses = shared_memory(sizeof *losses);
    sweep(kill_and_then_cut_power, losses, 30, 0);
    CHECK_BETWEEN(*losses, 1, 29);
}

TEST(asking_for_the_present_state_does_nothing) {
    edo_node *node = START("a", idle);
    for (int i = 0; i < 2; i++) edo_sim_restart(node);
    edo_sim_resume(node);
    for (int i = 0; i < 2; i++) edo_sim_pause(node);
    for (int i = 0; i < 2; i++) edo_sim_kill(node);
    edo_sim_pause(node);
    for (int i = 0; i < 2; i++) edo_sim_power_off(node);
    edo_sim_kill(node);
    CHECK_EQ(edo_sim_node_boots(node), 1);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 3);
    edo_sim_restart(node);
    CHECK_OK(run_on(node, return_arg, &zero));
}

static int crash_own_node(void *way) {
    crashes[*(size_t *)way](edo_sim_self());
    EDO_UNREACHABLE("the call returned");
    return 0;
}

static int crash_from_a_job(void *way) {
    return edo_block_in_place(crash_own_node, way);
}

TEST(a_task_can_crash_its_own_node) {
    edo_node *node = START("a", idle);
    for (size_t i = 0; i < 2 * COUNT(crashes); i++) {
        size_t way = i / 2;
        CHECK_OK(
            edo_sim_spawn_on(node, NULL, i % 2 ? crash_from_a_job : crash_own_node, &way, NULL));
        CHECK_EQ(wait_for_node(node), -EOWNERDEAD);
        edo_sim_restart(node);
    }
}

PLAIN_TEST(a_test_that_kills_its_own_node_fails) {
    expect_failure(crash_own_node, &(size_t){0}, (edo_sim_options){0}, EDO_SIM_RESULT,
                   "the test's own node was stopped");
}

TEST(crashes_give_their_stacks_back, .seeds = 1) {
    edo_node *node = START("a", idle);
    for (int i = 0; i < (SLOW ? 1000 : 50000); i++) {
        CHECK_OK(edo_yield());
        edo_sim_kill(node);
        edo_sim_restart(node);
    }
    CHECK_OK(run_on(node, return_arg, &zero));
}

/* ---- Pausing ---- */

TEST(a_paused_node_runs_nothing_while_its_clock_goes_on) {
    int ticks = 0;
    edo_instant now = 0;
    edo_node *node = START("a", tick, .arg = &ticks);
    pass_time(EDO_US(2500));
    edo_sim_pause(node);
    CHECK_OK(edo_sim_spawn_on(node, NULL, read_clock, &now, NULL));
    pass_time(EDO_SEC(5));
    CHECK(edo_sim_node_up(node) && ticks == 2 && now == 0);
    edo_sim_resume(node);
    pass_time(1);
    CHECK_EQ(ticks, 3);
    CHECK_EQ(now, edo_now() - 1);
}

TEST(a_paused_node_takes_connections_and_answers_later) {
    edo_node *node = START("a", echo);
    pass_time(EDO_MS(1));
    INJECT(PAUSE, .node = "a", .duration = EDO_SEC(5));
    EDO_AUTO(edo_stream) stream = dial(edo_sim_node_name(node));
    CHECK_LE(elapsed(), A_WHILE);
    CHECK_OK(ping(stream));
    CHECK_BETWEEN(elapsed(), EDO_SEC(5), EDO_SEC(5) + A_WHILE);
}

static int pause_own_node(void *resumed) {
    edo_sim_pause(edo_sim_self());
    return read_clock(resumed);
}

TEST(a_task_that_pauses_its_own_node_goes_on_at_the_resume) {
    edo_instant resumed = 0;
    edo_node *node = START("a", pause_own_node, .arg = &resumed);
    pass_time(EDO_SEC(1));
    edo_sim_resume(node);
    CHECK_OK(wait_for_node(node));
    CHECK_EQ(resumed, EDO_SIM_BOOT + EDO_SEC(1));
}

static int wait_for_a_paused_node(void *arg) {
    edo_node *node = START("sleepy", return_arg, .arg = &zero);
    edo_sim_pause(node);
    return wait_for_node(node);
}

PLAIN_TEST(a_deadlock_report_names_a_paused_node_and_who_waits_for_it) {
    edo_sim_report report = expect_failure(wait_for_a_paused_node, NULL, (edo_sim_options){0},
                                           EDO_SIM_DEADLOCK, "on node sleepy (paused)");
    CHECK_HAS(report.failure, "waits for a node to go down");
}

/* ---- The end of the run ---- */

enum { BOOTS, SHUTDOWNS };

static int shut_down_slowly(void *counters) {
    ((atomic_int *)counters)[BOOTS]++;
    idle(NULL);
    EDO_SHIELD();
    edo_sim_restart(edo_sim_node_named("killed"));
    CHECK_OK(write_without_sync(NULL));
    pass_time(EDO_SEC(10));
    ((atomic_int *)counters)[SHUTDOWNS]++;
    return 1;
}

static int leave_faults_behind(void *counters) {
    static const char *const names[] = {"paused", "stalled", "doomed", "killed"};
    for (size_t i = 0; i < COUNT(names); i++)
        START(names[i], shut_down_slowly, counters, .restart_on_exit = true);
    pass_time(EDO_MS(1));
    INJECT(PAUSE, .node = "paused");
    INJECT(DISK_STALL, .node = "stalled");
    INJECT(KILL, .node = "doomed", .at = edo_after(EDO_SEC(1)));
    INJECT(KILL, .node = "killed", .duration = EDO_SEC(1));
    return 0;
}

PLAIN_TEST(when_the_test_returns_faults_stop_nodes_finish_and_none_boots) {
    atomic_int *counters = shared_memory(2 * sizeof *counters);
    sweep(leave_faults_behind, counters, 10, 0);
    CHECK_EQ(counters[BOOTS], 10 * 4);
    CHECK_EQ(counters[SHUTDOWNS], 10 * 3);
}
