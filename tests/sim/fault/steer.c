/* Steering the automatic faults: rates, aims, the cap, stopping, and scripts. */
#include "tests/sim/cluster.h"

#include <math.h>
#include <stdio.h>

/* ---- Rates ---- */

TEST(a_timed_kinds_rate_is_per_second, .seeds = 10) {
    start_busy_ring();
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_CLOG, 10));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_CLOCK_STEP, 100));
    pass_time(EDO_SEC(10));
    CHECK_BETWEEN(edo_sim_fault_count(EDO_INJECT_CLOG), 75, 125);
    CHECK_BETWEEN(edo_sim_fault_count(EDO_INJECT_CLOCK_STEP), 900, 1100);
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY),
             edo_sim_fault_count(EDO_INJECT_CLOG) + edo_sim_fault_count(EDO_INJECT_CLOCK_STEP));
}

static int make_one_call(void *arg) {
    edo_fs_mkdir("d", 0700);
    return idle(NULL);
}

TEST(a_crash_keeps_its_rate_when_the_call_that_it_waits_for_never_comes, .seeds = 10) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_PAUSE, 0.01));
    START("a", make_one_call);
    pass_time(EDO_SEC(20000));
    CHECK_BETWEEN(edo_sim_fault_count(EDO_INJECT_PAUSE), 160, 240);
}

static int errors_in(int calls, const char *path) {
    int errors = 0;
    while (calls-- > 0) errors += edo_fs_remove(path) == -EIO;
    return errors;
}

TEST(a_call_faults_rate_is_a_probability, .seeds = 5) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 1));
    CHECK_EQ(errors_in(100, "f"), 100);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 0.1));
    CHECK_BETWEEN(errors_in(2000, "f"), 140, 260);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 0));
    CHECK_EQ(errors_in(100, "f"), 0);
}

TEST(a_rate_of_zero_for_any_kind_silences_every_group, .faults = EDO_FAULT_ALL) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_ANY, 0));
    start_busy_ring();
    pass_time(EDO_SEC(5));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 0);
}

TEST(a_bad_rate_or_kind_is_refused_and_changes_nothing, .seeds = 1) {
    static const double never_good[] = {-1, NAN, INFINITY, 1000001};
    for (size_t i = 0; i < COUNT(never_good); i++)
        CHECK_EQ(edo_sim_set_rate(EDO_INJECT_KILL, never_good[i]), -EINVAL);
    CHECK_EQ(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 1.01), -EINVAL);
    CHECK_EQ(edo_sim_set_rate(EDO_INJECT_ANY, 1.01), -EINVAL);
    CHECK_EQ(edo_sim_set_rate((edo_fault_kind)1000, 0), -EINVAL);
    CHECK_EQ(edo_sim_aim((edo_fault_kind)1000, NULL, NULL, NULL), -EINVAL);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 1e-300));
    start_busy_ring();
    pass_time(EDO_SEC(5));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 0);
}

/* ---- Aims ---- */

static bool is(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

TEST(an_aim_confines_every_kind_to_its_node_and_peer) {
    CHECK_OK(edo_sim_aim(EDO_INJECT_ANY, "a", "b", NULL));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_ANY, 0.1));
    start_busy_ring();
    pass_time(EDO_SEC(15));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_ANY), 1);
    EACH_FAULT(fault)
    CHECK(is(fault->node, "a") && (!fault->peer || is(fault->peer, "b")));
}

TEST(an_aim_confines_disk_faults_and_crashes_to_its_paths) {
    CHECK_OK(edo_sim_aim(EDO_INJECT_ANY, NULL, NULL, "d*"));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 0.5));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 20));
    CHECK_EQ(errors_in(20, "other"), 0);
    start_busy_ring();
    pass_time(EDO_SEC(15));
    CHECK(edo_sim_fault_count(EDO_INJECT_KILL) && edo_sim_fault_count(EDO_INJECT_DISK_ERROR));
    EACH_FAULT(fault) CHECK(is(fault->path, "data"));
}

TEST(a_clog_that_lies_in_wait_holds_up_the_send_that_springs_it, .seeds = 5) {
    START("a", echo);
    EDO_AUTO(edo_stream) stream = dial("a");
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_CLOG, 0.1));
    int held_up = 0;
    for (size_t seen = 0; seen < 60; pass_time(A_WHILE)) {
        CHECK_OK(ping(stream));
        for (const edo_fault *fault; (fault = edo_sim_fault_at(seen)); seen++) {
            if (fault->moment != EDO_AT_SEND) continue;
            CHECK_GE(edo_now(), fault->at + fault->duration);
            held_up++;
        }
    }
    CHECK_BETWEEN(held_up, 8, 48);
}

static size_t names_in(const char *list) {
    return (strlen(list) + 1) / 2;
}

TEST(partitions_among_a_group_take_every_shape, .seeds = 5) {
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    for (size_t i = 0; i < COUNT(names); i++) START(names[i], idle);
    CHECK_OK(edo_sim_aim(EDO_INJECT_ANY, "a,b,c,d,e", "a,b,c,d,e", NULL));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_PARTITION, 10));
    pass_time(EDO_SEC(10));
    bool alone = false, sides = false, bridge = false;
    EACH_FAULT(fault) {
        size_t left = names_in(fault->node), right = names_in(fault->peer);
        CHECK(!strstr(fault->node, "test") && !strstr(fault->peer, "test"));
        alone |= left * right == 4 && left + right == 5;
        sides |= left * right == 6;
        bridge |= left + right == 4;
    }
    CHECK(alone && sides && bridge);
}

/* ---- The cap ---- */

enum { TICKERS = 5 };
static edo_instant last_tick[TICKERS];

static int note_ticks(void *last) {
    do *(edo_instant *)last = edo_now();
    while (edo_sleep(EDO_MS(10)) == 0);
    return 0;
}

static int count_silent(void) {
    int silent = 0;
    for (size_t i = 0; i < TICKERS; i++)
        silent += !edo_sim_node_up(edo_sim_node_at(i + 1)) || edo_now() - last_tick[i] > EDO_MS(10);
    return silent;
}

static void set_crash_rates(double rate) {
    for (edo_fault_kind kind = EDO_INJECT_KILL; kind <= EDO_INJECT_PAUSE; kind++)
        CHECK_OK(edo_sim_set_rate(kind, rate));
}

TEST(the_cap_is_reached_and_never_passed) {
    for (size_t i = 0; i < TICKERS; i++) {
        last_tick[i] = edo_now();
        START(((char[]){(char)('a' + i), 0}), note_ticks, .arg = &last_tick[i]);
    }
    edo_sim_limit_down(2);
    set_crash_rates(10);
    int most = 0;
    for (int i = 0; i < 1000; i++) {
        pass_time(EDO_MS(10) + 1);
        if (count_silent() > most) most = count_silent();
    }
    CHECK_EQ(most, 2);
}

TEST(crashes_reach_every_node_of_a_crowd_alike_except_the_spared, .seeds = 2) {
    enum { NODES = 150, EACH = 100 };
    for (int i = 1; i <= NODES; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "n%d", i);
        START(name, idle, .spared = i % 3 == 0);
        if (i == NODES / 2) CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 10));
        pass_time(EDO_MS(20));
    }
    pass_time(EDO_SEC(NODES * 2 / 3 * EACH / 10));
    for (size_t i = 1; i <= NODES; i++) {
        uint64_t kills = edo_sim_node_boots(edo_sim_node_at(i)) - 1;
        if (i % 3 == 0)
            CHECK_EQ(kills, 0);
        else
            CHECK_BETWEEN(kills, EACH / 2, EACH * 3 / 2);
    }
}

static int exit_at_once(void *arg) {
    return 0;
}

TEST(the_cap_counts_nodes_that_are_down_by_hand_or_between_exit_and_restart) {
    edo_node *by_hand = START("by hand", idle);
    START("finished", exit_at_once, .spared = true);
    START("restarting", exit_at_once, .spared = true, .restart_on_exit = true);
    START("a", idle);
    edo_sim_kill(by_hand);
    edo_sim_limit_down(2);
    set_crash_rates(10);
    pass_time(EDO_SEC(5));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), 1);
    edo_sim_restart(by_hand);
    pass_time(EDO_SEC(5));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_ANY), 2);
}

/* ---- Stopping ---- */

static int work_on_time(void *arg) {
    edo_instant start = edo_now();
    pass_time(BACK_OFF);
    EDO_AUTO(edo_stream) stream = dial("b");
    CHECK_OK(ping(stream));
    CHECK_OK(edo_fs_sync_dir("."));
    return edo_sleep_until(start + A_WHILE);
}

TEST(stopping_ends_the_faults_under_way_until_they_are_started_again) {
    start_busy_ring();
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_ANY, 0.05));
    for (edo_fault_kind kind = EDO_INJECT_KILL; kind <= EDO_INJECT_SLOW_CPU; kind++)
        CHECK_OK(edo_sim_set_rate(kind, 1));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_PARTITION, 2));
    uint64_t faults = 0;
    for (int round = 0; round < 3; round++) {
        pass_time(EDO_SEC(2));
        edo_sim_stop_faults();
        CHECK_GE(edo_sim_fault_count(EDO_INJECT_ANY), faults + 1);
        faults = edo_sim_fault_count(EDO_INJECT_ANY);
        edo_instant start = edo_now();
        CHECK_OK(run_on(edo_sim_node_named("a"), work_on_time, NULL));
        CHECK_EQ(edo_now() - start, A_WHILE);
        CHECK_EQ(edo_sim_fault_count(EDO_INJECT_ANY), faults);
        edo_sim_start_faults();
    }
}

static int wait_for_ever(void *arg) {
    START("a", idle, .spared = true);
    return idle(NULL);
}

PLAIN_TEST(faults_yet_to_come_do_not_hide_a_deadlock) {
    expect_failure(wait_for_ever, NULL, (edo_sim_options){.faults = EDO_FAULT_ALL},
                   EDO_SIM_DEADLOCK, "deadlock");
}

/* ---- Scripts ---- */

static int expect_scripted_faults(void *arg) {
    edo_node *node = START("a", idle);
    pass_time(EDO_MS(1500));
    CHECK(!edo_sim_node_up(node));
    CHECK_EQ(errors_in(10, "f"), 1);
    pass_time(EDO_SEC(10));
    CHECK(edo_sim_node_boots(node) == 2 && edo_sim_fault_count(EDO_INJECT_ANY) == 2);
    return 0;
}

PLAIN_TEST(a_script_strikes_in_place_of_the_automatic_faults) {
    static const edo_fault script[] = {
        {EDO_INJECT_KILL, .at = EDO_SIM_BOOT + EDO_SEC(1), .node = "a", .duration = EDO_SEC(1)},
        {EDO_INJECT_KILL, .at = EDO_SIM_BOOT + EDO_SEC(3), .node = "nobody"},
        {.kind = EDO_INJECT_DISK_ERROR},
        {0},
    };
    expect_pass(expect_scripted_faults, NULL, (edo_sim_options){.script = script});
    expect_pass(expect_scripted_faults, NULL,
                (edo_sim_options){.script = script, .faults = EDO_FAULT_ALL});
}

/* A run's faults, in memory that outlasts its fork. */
struct listing {
    edo_fault faults[4096];
    char texts[4096][3][96];
    size_t count;
};

static const char *keep(char room[96], const char *text) {
    if (text) CHECK_LE(snprintf(room, 96, "%s", text), 95);
    return text ? room : NULL;
}

static int bustle_and_list(void *arg) {
    struct listing *listing = arg;
    start_busy_ring();
    (void)EDO_BUGGIFY();
    if (edo_sim_seed() % 4 == 0) CHECK_OK(edo_sim_set_rate(EDO_INJECT_ANY, 0.02));
    INJECT(KILL, .node = "b", .at = edo_after(A_WHILE), .duration = EDO_MS(10));
    pass_time(EDO_SEC(3));
    edo_sim_stop_faults();
    listing->count = edo_sim_fault_count(EDO_INJECT_ANY);
    CHECK_LE(listing->count, COUNT(listing->faults) - 1);
    EACH_FAULT(fault) {
        edo_fault *copy = &listing->faults[fault_index];
        *copy = *fault;
        copy->node = keep(listing->texts[fault_index][0], fault->node);
        copy->peer = keep(listing->texts[fault_index][1], fault->peer);
        copy->path = keep(listing->texts[fault_index][2], fault->path);
    }
    listing->faults[listing->count].kind = EDO_INJECT_ANY;
    return 0;
}

PLAIN_TEST(the_listed_faults_as_a_script_replay_a_run_draw_for_draw) {
    struct listing *listings = shared_memory(2 * sizeof *listings);
    size_t total = 0;
    for (uint64_t seed = 1; seed <= (SLOW ? 8 : 200); seed++) {
        edo_sim_options options = {
            .seed = seed, .seeds = 1, .quiet = true, .faults = seed % 8 ? EDO_FAULT_ALL : 0};
        edo_sim_report drawn, replayed;
        CHECK_OK(edo_sim_run(bustle_and_list, &listings[0], &options, &drawn));
        options.script = listings[0].faults;
        CHECK_OK(edo_sim_run(bustle_and_list, &listings[1], &options, &replayed));
        CHECK_EQ(listings[1].count, listings[0].count);
        CHECK_EQ(replayed.fingerprint, drawn.fingerprint);
        total += listings[0].count;
    }
    CHECK_GE(total, 50);
}
