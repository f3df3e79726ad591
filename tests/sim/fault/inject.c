/* Each kind of fault, injected by hand, and the list of those that have struck. */
#include "tests/sim/cluster.h"

/* ---- Links ---- */

/* Two ends of a connection from the test's node to the node "a", both used from the test's task. */
struct pair {
    edo_stream *out, *in;
};

static int accept_one(void *out) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    return edo_accept(out, listener);
}

static struct pair pair; /* static, so that its handles are no leak */

static void connect_to_a(void) {
    CHECK_OK(edo_sim_spawn_on(START("a", idle), NULL, accept_one, (void *)&pair.in, NULL));
    pair.out = dial("a");
    pass_time(A_WHILE);
}

static bool has_byte(edo_stream *stream) {
    pass_time(A_WHILE);
    return edo_try_read(stream, &(char){0}, 1) == 1;
}

static bool carries(edo_stream *from, edo_stream *to) {
    CHECK_EQ(edo_write(from, "x", 1), 1);
    return has_byte(to);
}

TEST(a_partition_holds_data_both_ways_for_its_duration) {
    connect_to_a();
    INJECT(PARTITION, .node = "test", .peer = "a", .duration = 2 * A_WHILE + 1);
    CHECK(!carries(pair.out, pair.in) && !carries(pair.in, pair.out));
    CHECK(has_byte(pair.in) && has_byte(pair.out));
}

TEST(a_one_way_partition_and_a_clog_hold_one_direction_until_healed) {
    connect_to_a();
    for (edo_fault_kind kind = EDO_INJECT_ONE_WAY; kind <= EDO_INJECT_CLOG; kind++) {
        CHECK_OK(edo_sim_inject(&(edo_fault){kind, .node = "test", .peer = "a"}));
        CHECK(!carries(pair.out, pair.in) && carries(pair.in, pair.out));
        edo_sim_heal();
        CHECK(has_byte(pair.in));
    }
}

TEST(a_link_heals_when_the_last_of_its_faults_ends) {
    connect_to_a();
    INJECT(CLOG, .node = "test", .duration = EDO_SEC(10));
    INJECT(PARTITION, .peer = "a", .duration = EDO_MS(1));
    CHECK(!carries(pair.out, pair.in));
    pass_time(EDO_SEC(10));
    CHECK(has_byte(pair.in));
}

static int reach(void *node) {
    EDO_TIMEOUT(A_WHILE);
    EDO_AUTO(edo_stream) stream = NULL;
    return try_dial(&stream, node);
}

static bool reaches(const char *from, const char *to) {
    return run_on(edo_sim_node_named(from), reach, (void *)to) == 0;
}

TEST(a_partition_without_peers_parts_its_nodes_from_all_others) {
    START("a", echo);
    START("b", echo);
    START("c", echo);
    pass_time(EDO_MS(1));
    INJECT(PARTITION, .node = "a, b");
    CHECK(reaches("a", "b") && reaches("a", "a") && reaches("test", "c"));
    CHECK(!reaches("a", "c") && !reaches("c", "b") && !reaches("test", "a"));
}

TEST(a_reset_ends_a_connection_on_one_side_first_and_loses_data_in_flight) {
    connect_to_a();
    CHECK_EQ(edo_try_write(pair.out, "x", 1), 1);
    INJECT(RESET, .node = "a");
    CHECK_EQ(edo_try_read(pair.in, &(char){0}, 1), -ECONNRESET);
    CHECK_EQ(edo_try_read(pair.out, &(char){0}, 1), -EAGAIN);
    CHECK_EQ(edo_read(pair.out, &(char){0}, 1), -ECONNRESET);
}

TEST(a_reset_can_pick_one_connection_or_wait_for_a_send) {
    START("a", echo);
    START("b", echo);
    EDO_AUTO(edo_stream) other = dial("b");
    EDO_AUTO(edo_stream) first = dial("a");
    EDO_AUTO(edo_stream) second = dial("a");
    INJECT(RESET, .node = "test", .peer = "a", .size = 2);
    CHECK_EQ(ping(second), -ECONNRESET);
    INJECT(RESET, .moment = EDO_AT_SEND, .node = "test", .peer = "a");
    CHECK_OK(ping(other));
    CHECK_EQ(ping(first), -ECONNRESET);
}

/* ---- Socket calls ---- */

TEST(each_connect_fault_fails_one_connect) {
    static const struct {
        edo_fault_kind kind;
        int error;
    } cases[] = {
        {EDO_INJECT_CONNECT_REFUSED, -ECONNREFUSED},
        {EDO_INJECT_CONNECT_UNREACHABLE, -EHOSTUNREACH},
        {EDO_INJECT_CONNECT_DROPPED, -ETIMEDOUT},
        {EDO_INJECT_FAILED_LOOKUP, -ENXIO},
    };
    START("a", echo);
    START("b", echo);
    pass_time(EDO_MS(1));
    for (size_t i = 0; i < COUNT(cases); i++) {
        EDO_AUTO(edo_stream) stream = NULL;
        CHECK_OK(edo_sim_inject(&(edo_fault){cases[i].kind, .node = "test", .peer = "a"}));
        CHECK(reaches("test", "b") && reaches("b", "a"));
        CHECK_EQ(try_dial(&stream, "a"), cases[i].error);
        CHECK(reaches("test", "a"));
    }
}

TEST(a_dropped_connect_gets_through_after_its_duration) {
    START("a", echo);
    INJECT(CONNECT_DROPPED, .duration = EDO_SEC(3));
    edo_stream_unref(dial("a"));
    CHECK_BETWEEN(elapsed(), EDO_SEC(3), EDO_SEC(3) + A_WHILE);
}

TEST(a_short_write_waits_for_a_write_that_it_can_shorten) {
    connect_to_a();
    INJECT(SHORT_WRITE, .size = 3);
    CHECK_EQ(edo_write(pair.out, "x", 1), 1);
    CHECK_EQ(edo_write(pair.out, "12345678", 8), 3);
    CHECK_EQ(edo_write(pair.out, "12345678", 8), 8);
}

TEST(a_wire_flip_changes_one_bit_of_what_is_sent) {
    connect_to_a();
    char got[4] = "";
    INJECT(WIRE_FLIP, .size = 9);
    CHECK_OK(edo_write_all(pair.out, "aaa", 3, NULL));
    CHECK_OK(edo_read_exact(pair.in, got, 3, NULL));
    CHECK_HAS(got, "aca");
}

/* ---- Crashes ---- */

TEST(a_crash_or_a_pause_lands_after_its_delay_and_lasts_its_duration) {
    int ticks = 0;
    edo_node *node = START("a", tick, .arg = &ticks);
    for (edo_fault_kind kind = EDO_INJECT_KILL; kind <= EDO_INJECT_PAUSE; kind++) {
        uint64_t boots = edo_sim_node_boots(node);
        CHECK_OK(edo_sim_inject(&(edo_fault){kind, .at = edo_after(EDO_MS(10)), .node = "a",
                                             .size = EDO_MS(10), .duration = EDO_SEC(1)}));
        pass_time(EDO_MS(20) - 1);
        CHECK(edo_sim_node_up(node) && ticks >= 19);
        pass_time(2);
        ticks = 0;
        pass_time(EDO_SEC(1) - 2);
        CHECK(edo_sim_node_up(node) == (kind == EDO_INJECT_PAUSE) && ticks == 0);
        pass_time(2);
        CHECK_EQ(edo_sim_node_boots(node), boots + (kind != EDO_INJECT_PAUSE));
    }
    CHECK_EQ(ticks, 1);
}

static int make_and_rename(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "old", O_CREAT | O_WRONLY, 0600));
    return edo_fs_rename("old", "new");
}

static bool has_file(edo_node *node, const char *path) {
    return edo_sim_get_file(node, path, (char[1]){0}, 1) >= 0;
}

TEST(a_crash_that_waits_for_a_call_passes_over_spared_nodes) {
    INJECT(KILL, .moment = EDO_AT_RENAME);
    CHECK_OK(make_and_rename(NULL));
    CHECK_OK(run_on(START("spared", idle, .spared = true), make_and_rename, NULL));
    edo_node *node = START("a", make_and_rename);
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    CHECK(result == -EOWNERDEAD && has_file(node, "old") && !has_file(node, "new"));
}

TEST(a_crash_of_every_node_leaves_the_spared_up) {
    edo_node *spared = START("spared", idle, .spared = true);
    edo_node *others[] = {START("a", idle), START("b", idle)};
    INJECT(POWER_CUT, .node = NULL);
    CHECK(edo_sim_node_up(spared) && !edo_sim_node_up(others[0]) && !edo_sim_node_up(others[1]));
}

TEST(a_kill_that_comes_after_an_exit_does_not_run_main_again) {
    INJECT(KILL, .moment = EDO_AT_RENAME, .size = EDO_SEC(1), .duration = 1);
    edo_node *node = START("a", make_and_rename);
    pass_time(EDO_SEC(5));
    CHECK_EQ(edo_sim_node_boots(node), 1);
}

TEST(a_restart_by_hand_replaces_the_comeback) {
    edo_node *node = START("a", idle);
    INJECT(KILL, .node = "a", .duration = EDO_SEC(1));
    edo_sim_restart(node);
    edo_sim_kill(node);
    pass_time(EDO_SEC(5));
    CHECK(!edo_sim_node_up(node));
}

/* ---- Clocks ---- */

static int sleep_a_second(void *arg) {
    edo_instant start = edo_now();
    pass_time(EDO_SEC(1));
    return (int)(edo_now() - start - EDO_SEC(1));
}

/* How long fn takes on the node, by the test's clock. */
static edo_duration timed(edo_node *node, edo_fn fn) {
    edo_instant start = edo_now();
    run_on(node, fn, NULL);
    return edo_now() - start;
}

TEST(drift_changes_a_clocks_speed_under_a_timer_for_its_duration) {
    edo_node *node = START("a", idle);
    INJECT(DRIFT, .node = "a", .size = 250000, .duration = EDO_MS(800));
    CHECK_EQ(timed(node, sleep_a_second), EDO_MS(800));
    CHECK_EQ(timed(node, sleep_a_second), EDO_MS(1000));
    INJECT(DRIFT, .node = "a", .size = -500000, .at = edo_after(EDO_MS(500)));
    CHECK_EQ(timed(node, sleep_a_second), EDO_MS(1500));
    CHECK_EQ(run_on(node, sleep_a_second, NULL), 0);
}

static int wall_offset(void *offset) {
    *(int64_t *)offset = edo_wall_clock() - EDO_SIM_EPOCH - elapsed();
    return 0;
}

TEST(a_step_moves_one_wall_clock_for_good) {
    edo_node *node = START("a", idle);
    int64_t offset = 0;
    INJECT(CLOCK_STEP, .node = "a", .size = -EDO_SEC(5), .at = edo_after(A_WHILE));
    INJECT(CLOCK_STEP, .size = EDO_SEC(2));
    CHECK_EQ(timed(node, sleep_a_second), EDO_SEC(1));
    edo_sim_undo_faults();
    run_on(node, wall_offset, &offset);
    CHECK_EQ(offset, -EDO_SEC(3));
    wall_offset(&offset);
    CHECK_EQ(offset, 0);
}

TEST(late_timers_fire_up_to_their_size_late) {
    edo_node *node = START("a", idle);
    INJECT(LATE_TIMERS, .node = "a", .size = EDO_MS(10), .duration = EDO_SEC(20));
    int latest = 0;
    for (int i = 0; i < 20; i++) {
        int late = run_on(node, sleep_a_second, NULL);
        CHECK_BETWEEN(late, 0, EDO_MS(10));
        if (late > latest) latest = late;
    }
    CHECK_GE(latest, EDO_MS(3));
    CHECK_EQ(run_on(node, sleep_a_second, NULL), 0);
}

static int take_100_steps(void *arg) {
    for (int i = 0; i < 100; i++) CHECK_OK(edo_yield());
    return 0;
}

TEST(a_slow_cpu_makes_one_nodes_steps_take_time) {
    edo_node *slow = START("slow", idle);
    edo_node *quick = START("quick", idle);
    INJECT(SLOW_CPU, .node = "slow", .size = EDO_MS(1), .duration = EDO_SEC(1));
    CHECK_BETWEEN(timed(slow, take_100_steps), EDO_MS(30), EDO_MS(70));
    CHECK_EQ(timed(quick, take_100_steps), 0);
    pass_time(EDO_SEC(1));
    CHECK_EQ(timed(slow, take_100_steps), 0);
}

/* ---- Disks ---- */

static edo_file *open_with(const char *path, const char *text) {
    edo_file *file = NULL;
    CHECK_OK(edo_sim_put_file(edo_sim_self(), path, text, strlen(text)));
    CHECK_OK(edo_file_open(&file, path, O_RDWR, 0));
    return file;
}

static void expect_content(edo_node *node, const char *text) {
    char got[16] = "";
    CHECK_EQ(edo_sim_get_file(node, "f", got, sizeof got - 1), strlen(text));
    CHECK_HAS(got, text);
}

static int sync_file(void *file) {
    return edo_file_sync(file);
}

TEST(a_stall_holds_its_call_and_later_ones_for_its_duration) {
    EDO_AUTO(edo_file) file = open_with("f", "aaaa");
    EDO_AUTO(edo_task) task = NULL;
    INJECT(DISK_STALL, .duration = EDO_SEC(5));
    CHECK_OK(edo_spawn(&task, sync_file, file, NULL));
    pass_time(EDO_SEC(1));
    CHECK(!edo_task_finished(task));
    CHECK_OK(edo_fs_mkdir("d", 0700));
    CHECK_OK(edo_join(task, NULL));
    CHECK_BETWEEN(elapsed(), EDO_SEC(5), EDO_SEC(5) + A_WHILE);
}

TEST(a_stall_without_a_duration_outlasts_a_kill_until_it_is_undone) {
    INJECT(DISK_STALL, .duration = 0);
    edo_node *node = START("a", make_and_rename);
    pass_time(EDO_SEC(100));
    edo_sim_kill(node);
    edo_sim_restart(node);
    pass_time(EDO_SEC(100));
    CHECK(!has_file(node, "old") && !has_file(node, "new"));
    edo_sim_undo_faults();
    pass_time(A_WHILE);
    CHECK(has_file(node, "new"));
}

TEST(a_disk_error_and_a_full_disk_fail_one_call_that_has_no_effect) {
    EDO_AUTO(edo_file) file = open_with("f", "aaaa");
    INJECT(DISK_FULL, .node = NULL);
    CHECK_EQ(edo_file_read_at(file, (char[4]){0}, 4, 0), 4);
    CHECK_EQ(edo_file_write_at(file, "bbbb", 4, 0), -ENOSPC);
    for (int i = 0; i < 4; i++) INJECT(DISK_ERROR, .node = NULL);
    CHECK_EQ(edo_file_write_at(file, "bbbb", 4, 0), -EIO);
    CHECK_EQ(edo_file_truncate(file, 0), -EIO);
    CHECK_EQ(edo_fs_remove("f"), -EIO);
    CHECK_EQ(edo_fs_sync_dir("."), -EIO);
    expect_content(edo_sim_self(), "aaaa");
    CHECK_OK(edo_fs_sync_dir("."));
}

TEST(a_fault_waits_for_its_time_its_moment_and_its_path) {
    EDO_AUTO(edo_file) log = open_with("dir/1.log", "aaaa");
    EDO_AUTO(edo_file) other = open_with("f", "aaaa");
    INJECT(DISK_ERROR, .moment = EDO_AT_WRITE, .at = edo_after(EDO_SEC(1)), .path = "*.log");
    CHECK_EQ(edo_file_write_at(log, "b", 1, 0), 1);
    pass_time(EDO_SEC(1));
    CHECK_EQ(edo_file_write_at(other, "b", 1, 0), 1);
    CHECK_OK(edo_file_truncate(log, 0));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 0);
    CHECK_EQ(edo_file_write_at(log, "b", 1, 0), -EIO);
    const edo_fault *struck = edo_sim_fault_at(0);
    CHECK(struck && strcmp(struck->path, "dir/1.log") == 0 && strcmp(struck->node, "test") == 0);
}

TEST(a_fault_can_skip_calls_of_its_instant) {
    connect_to_a();
    INJECT(SHORT_WRITE, .size = 1, .skip = 2);
    for (int i = 0; i < 4; i++) CHECK_EQ(edo_try_write(pair.out, "xx", 2), i == 2 ? 1 : 2);
}

TEST(each_bad_write_leaves_what_its_kind_says) {
    static const struct {
        edo_fault_kind kind;
        int size, result;
        const char *content;
    } cases[] = {
        {EDO_INJECT_DISK_SHORT_WRITE, 1, 1, "b......."},
        {EDO_INJECT_BIT_FLIP, 8, 2, "bc......"},
        {EDO_INJECT_MISDIRECTED_WRITE, 12, 2, "....bb.."},
        {EDO_INJECT_PHANTOM_WRITE, 0, 2, "........"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        EDO_AUTO(edo_file) file = open_with("f", "........");
        CHECK_OK(edo_sim_inject(&(edo_fault){cases[i].kind, .size = cases[i].size}));
        CHECK_EQ(edo_file_write_at(file, "bb", 2, 0), cases[i].result);
        expect_content(edo_sim_self(), cases[i].content);
    }
}

TEST(a_bit_flip_at_a_read_damages_the_file) {
    EDO_AUTO(edo_file) file = open_with("f", "aaaa");
    char got[4] = "";
    INJECT(BIT_FLIP, .size = 1);
    CHECK_OK(edo_file_read_exact_at(file, got, 2, 2));
    CHECK_HAS(got, "ca");
    expect_content(edo_sim_self(), "aaca");
}

static int sync_twice(void *arg) {
    EDO_AUTO(edo_file) file = open_with("f", "aaaa");
    CHECK_OK(edo_file_write_all_at(file, "bbbb", 4, 0));
    CHECK_EQ(edo_file_sync(file), -EIO);
    return edo_file_sync(file);
}

TEST(a_failed_sync_is_reported_once_and_its_data_is_gone_after_a_power_cut) {
    INJECT(FAILED_SYNC, .node = NULL);
    edo_node *node = START("a", sync_twice);
    CHECK_OK(edo_sim_node_wait(node, NULL));
    edo_sim_power_off(node);
    expect_content(node, "aaaa");
}

/* ---- Listing and undoing ---- */

TEST(faults_are_listed_and_counted_as_they_strike) {
    edo_node *node = START("a", idle);
    char name[] = "a";
    INJECT(PAUSE, .node = name, .at = edo_after(EDO_SEC(1)), .duration = 5);
    name[0] = 'x';
    edo_sim_partition(node, edo_sim_self());
    CHECK(edo_sim_fault_at(0) && !edo_sim_fault_at(1));
    pass_time(EDO_SEC(2));
    const edo_fault *cut = edo_sim_fault_at(0);
    const edo_fault *pause = edo_sim_fault_at(1);
    CHECK(cut->kind == EDO_INJECT_PARTITION && cut->at == EDO_SIM_BOOT && cut->by_hand);
    CHECK(strcmp(cut->node, "a") == 0 && strcmp(cut->peer, "test") == 0);
    CHECK(pause->at == EDO_SIM_BOOT + EDO_SEC(1) && pause->duration == 5 && *pause->node == 'a');
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_PAUSE), 1);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_KILL), 0);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 2);
    CHECK_EQ(edo_sim_fault_count((edo_fault_kind)1000), 0);
}

TEST(undoing_ends_faults_by_hand_and_drops_those_to_come) {
    edo_node *node = START("a", echo);
    EACH_KIND(kind) {
        if (kind != EDO_INJECT_RESET)
            CHECK_OK(edo_sim_inject(&(edo_fault){kind, .node = "a", .size = 1000}));
        CHECK_OK(edo_sim_inject(&(edo_fault){kind, .node = "a", .at = edo_after(EDO_SEC(2))}));
        pass_time(EDO_MS(1));
    }
    edo_sim_stop_faults();
    CHECK(!edo_sim_node_up(node));
    edo_sim_undo_faults();
    uint64_t faults = edo_sim_fault_count(EDO_INJECT_ANY);
    pass_time(EDO_SEC(5));
    CHECK(reaches("test", "a") && timed(node, sleep_a_second) == EDO_SEC(1));
    CHECK_OK(run_on(node, make_and_rename, NULL));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), faults);
}

TEST(undoing_boots_a_killed_node_whose_power_cut_is_still_to_land) {
    edo_node *node = START("a", idle);
    edo_sim_kill(node);
    INJECT(POWER_CUT, .node = "a", .size = EDO_SEC(1));
    edo_sim_undo_faults();
    CHECK(edo_sim_node_up(node));
}

TEST(bad_faults_are_refused, .seeds = 1) {
    static const edo_fault invalid[] = {
        {.kind = EDO_INJECT_ANY},
        {.kind = EDO_INJECT_WIPE + 1},
        {EDO_INJECT_KILL, .moment = EDO_AT_ALLOCATION + 1},
        {EDO_INJECT_FAILED_SYNC, .moment = EDO_AT_READ},
        {EDO_INJECT_PAUSE, .duration = -1},
        {EDO_INJECT_PAUSE, .size = -1},
        {EDO_INJECT_DRIFT, .size = -500001},
        {EDO_INJECT_DRIFT, .size = 500001},
        {EDO_INJECT_KILL, .reserved[3] = 1},
    };
    static const char *const unknown[] = {"nobody", "test,nobody", "test,", ""};
    CHECK_EQ(edo_sim_inject(NULL), -EINVAL);
    for (size_t i = 0; i < COUNT(invalid); i++) CHECK_EQ(edo_sim_inject(&invalid[i]), -EINVAL);
    for (size_t i = 0; i < COUNT(unknown); i++) {
        CHECK_EQ(edo_sim_inject(&(edo_fault){EDO_INJECT_CLOG, .node = unknown[i]}), -ENXIO);
        CHECK_EQ(edo_sim_inject(&(edo_fault){EDO_INJECT_CLOG, .peer = unknown[i]}), -ENXIO);
    }
    CHECK(!edo_sim_fault_at(0));
}

TEST(the_largest_measures_saturate) {
    start_busy_ring();
    EACH_KIND(kind) {
        if (kind == EDO_INJECT_DRIFT) continue;
        CHECK_OK(edo_sim_inject(
            &(edo_fault){kind, .node = "a", .duration = EDO_FOREVER, .size = INT64_MAX}));
        pass_time(EDO_MS(100));
        edo_sim_undo_faults();
    }
    CHECK(reaches("test", "a"));
}

TEST(undoing_frees_a_node_from_a_step_or_a_timer_that_would_never_end) {
    int ticks = 0;
    START("a", tick, .arg = &ticks);
    for (edo_fault_kind kind = EDO_INJECT_LATE_TIMERS; kind <= EDO_INJECT_SLOW_CPU; kind++) {
        CHECK_OK(edo_sim_inject(&(edo_fault){kind, .node = "a", .size = INT64_MAX}));
        pass_time(EDO_MS(10));
        ticks = 0;
        edo_sim_undo_faults();
        pass_time(EDO_MS(10));
        CHECK_GE(ticks, 9);
    }
}

PLAIN_TEST(outside_a_run_only_the_names_of_faults_work) {
    CHECK_HAS(edo_sim_fault_name(EDO_INJECT_POWER_CUT), "power-cut");
    CHECK(edo_sim_fault_name(EDO_INJECT_WIPE));
    CHECK(!edo_sim_fault_name(EDO_INJECT_WIPE + 1));
    CHECK_EQ(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_KILL}), -EPERM);
    CHECK_EQ(edo_sim_set_rate(EDO_INJECT_KILL, 1), -EPERM);
    CHECK_EQ(edo_sim_aim(EDO_INJECT_KILL, "a", NULL, NULL), -EPERM);
    CHECK_EQ(edo_sim_swarm_init(&(edo_swarm){0}, 1), -EPERM);
    edo_sim_limit_down(1);
    edo_sim_stop_faults();
    edo_sim_start_faults();
    edo_sim_undo_faults();
    CHECK(!edo_sim_fault_at(0) && !edo_sim_fault_count(EDO_INJECT_ANY));
    CHECK(!EDO_BUGGIFY_WITH(1) && EDO_KNOB(1, 2) == 1);
}
