/* Replaying a run: from its seed, a recipe or a tape. */
#include "tests/sim/runner/race.h"
#include "tests/support/fixtures.h"

#include <signal.h>

static int sweep_loudly(void *options) {
    return edo_sim_run(race, options, options, NULL);
}

static int run_loudly(void *arg) {
    return edo_run(race, &arg, NULL);
}

/* What the race printed. */
static const char *course(edo_sim_options options) {
    options.seeds += !options.seeds;
    struct captured run = capture(sweep_loudly, &options);
    CHECK_HAS(run.text, " draws ");
    CHECK_OK(run.status);
    return run.text;
}

#define CHECK_SAME(a, b) CHECK_OK(strcmp(a, b))
#define CHECK_DIFFERENT(a, b) CHECK_NE(strcmp(a, b), 0)

PLAIN_TEST(a_seed_runs_alike_in_a_sweep_alone_and_in_place) {
    const char *alone = course((edo_sim_options){.seed = 3});
    CHECK_HAS(course((edo_sim_options){.seed = 1, .seeds = 5}), alone);
    CHECK_DIFFERENT(course((edo_sim_options){.seed = 4}), alone);
    setenv("EDO_SEED", "3", true);
    CHECK_OK(edo_run(race, NULL, NULL)); /* an earlier run must leave nothing behind */
    CHECK_SAME(capture(run_loudly, NULL).text, alone);
}

PLAIN_TEST(traces_repeat_and_no_level_changes_the_draws) {
    const char *const levels[] = {"info", "debug", "trace"};
    for (uint64_t seed = 1; seed <= 3; seed++) {
        edo_sim_options options = {.seed = seed, .faults = EDO_FAULT_ALL};
        unsetenv("EDO_TRACE");
        const char *untraced = course(options);
        for (size_t i = 0; i < COUNT(levels); i++) {
            setenv("EDO_TRACE", levels[i], true);
            const char *trace = course(options);
            CHECK_HAS(trace, untraced);
            CHECK_SAME(course(options), trace);
        }
    }
}

/* ---- Recipes ---- */

static int print_draws(void *reseed) {
    if (reseed) CHECK(edo_sim_reseed_at(4, 77) == 0 && edo_sim_reseed_at(0, 1) == -EINVAL);
    while (edo_sim_draws() < 7) printf("%016llx", (unsigned long long)edo_random_u64());
    return 0;
}

static int run_print_draws(void *reseed) {
    return edo_run(print_draws, reseed, NULL);
}

static const char *draws_with(const char *name, const char *value, bool reseed) {
    setenv(name, value, true);
    const char *text = capture(run_print_draws, reseed ? &reseed : NULL).text;
    unsetenv(name);
    CHECK_EQ(strlen(text), 6 * 16); /* draws 2 to 7 */
    return text;
}

PLAIN_TEST(after_a_breakpoint_the_draws_are_those_of_its_seed) {
    const char *mixed = draws_with("EDO_RECIPE", " 0@5, 4 @ 0x4d\r\n", false);
    CHECK_OK(strncmp(mixed, draws_with("EDO_SEED", "5", false), 3 * 16));
    CHECK_OK(strncmp(mixed + 4 * 16, draws_with("EDO_SEED", "77", false), 2 * 16));
    CHECK_SAME(draws_with("EDO_SEED", "5", true), mixed);
}

PLAIN_TEST(a_recipe_replays_a_whole_path) {
    const char *path = course((edo_sim_options){.seed = 1, .recipe = "30@8,90@9"});
    CHECK_SAME(course((edo_sim_options){.recipe = "0@1,30@8,90@9"}), path);
    CHECK_DIFFERENT(course((edo_sim_options){.recipe = "0@1,30@8"}), path);
}

static int fail(void *arg) {
    return 1;
}

static int fail_aloud(void *options) {
    return edo_sim_run(fail, NULL, options, NULL);
}

PLAIN_TEST(the_replay_command_carries_the_recipe_or_the_quoted_tape) {
    edo_sim_options options = {.seed = 1, .recipe = "30@8", .record_tape = "it's a $tape"};
    CHECK_HAS(capture(fail_aloud, &options).text, "replay: EDO_RECIPE=0@1,30@8 ");
    options = (edo_sim_options){.replay_tape = options.record_tape};
    struct captured replay = capture(fail_aloud, &options);
    CHECK_HAS(replay.text, "the test returned 1");
    CHECK_HAS(replay.text, "replay: EDO_REPLAY_TAPE='it'\\''s a $tape' ");
}

/* ---- Tapes ---- */

PLAIN_TEST(a_tape_replays_its_run_whatever_the_seed) {
    edo_sim_options options = {.seed = 6, .recipe = "50@2", .faults = EDO_FAULT_ALL};
    const char *unrecorded = course(options);
    options.record_tape = "tape";
    CHECK_SAME(course(options), unrecorded);
    options = (edo_sim_options){.seed = 99, .scheduler = EDO_SCHEDULER_PCT, .replay_tape = "tape"};
    CHECK_SAME(course(options), unrecorded);
}

PLAIN_TEST(edo_run_records_and_replays_through_the_environment) {
    setenv("EDO_RECORD_TAPE", "tape", true);
    const char *recorded = capture(run_loudly, NULL).text;
    setenv("EDO_REPLAY_TAPE", "./tape", true);
    struct captured replay = capture(run_loudly, NULL);
    CHECK_EQ(replay.status, (uint8_t)-EINVAL);
    CHECK_HAS(replay.text, "EDO_REPLAY_TAPE and EDO_RECORD_TAPE are the same file");
    unsetenv("EDO_RECORD_TAPE");
    replay = capture(run_loudly, NULL);
    CHECK_OK(replay.status);
    CHECK_HAS(recorded, replay.text);
}

static int draw_the_answer(void *arg) {
    return edo_random_u64() != 42;
}

/* Version 1, as an editor on another system saves it. */
static const char edited_tape[] = "\xef\xbb\xbf"
                                  "edo tape 1\r\n"
                                  "seed 1 \r\n"
                                  "\r\n"
                                  "0x0 1 0 0 next task\r\n"
                                  "# changed by hand\r\n"
                                  "42 0 1 0 edo_random_u64\t\r\n"
                                  "0x0 1 0 0 end";

PLAIN_TEST(the_draws_come_from_the_tape_which_may_be_edited) {
    write_file("tape", edited_tape);
    CHECK_OK(edo_sim_run(draw_the_answer, NULL, &(edo_sim_options){.replay_tape = "tape"}, NULL));
}

static int yield(void *arg) {
    return edo_yield();
}

PLAIN_TEST(a_tape_says_where_it_stops_fitting) {
    write_file("tape", edited_tape);
    edo_sim_options options = {.replay_tape = "tape", .record_tape = "half"};
    expect_failure(yield, NULL, options, EDO_SIM_DIVERGED,
                   "stops fitting at draw 2: it has \"edo_random_u64\" by task 1 at 0.000000000 s, "
                   "and the run makes \"next task\"");
    CHECK_EQ(access("half", F_OK), -1);
}

static void check_tape_refused(edo_sim_options options, int error, const char *complaint) {
    struct captured run = capture(fail_aloud, &options);
    CHECK_HAS(run.text, complaint);
    CHECK_EQ(run.status, (uint8_t)-error);
}

PLAIN_TEST(a_bad_tape_is_refused_with_its_line) {
    const char *const cases[][2] = {
        {"", "tape:1: this is no tape"},
        {"edo tape 2\n", "tape:1: this edo reads a tape of version 1 only"},
        {"edo tape 1\nworkers 0\n", "tape:2: expected a number from 1 to 1024, or drawn"},
        {"edo tape 1\nseed 4@4\n", "tape:2: expected a seed"},
        {"edo tape 1\nseed 4\n\n0x12 1\n", "tape:4: expected four numbers and a label"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file("tape", cases[i][0]);
        check_tape_refused((edo_sim_options){.replay_tape = "tape"}, EINVAL, cases[i][1]);
    }
    check_tape_refused((edo_sim_options){.replay_tape = "none"}, ENOENT,
                       "cannot read the tape none");
    check_tape_refused((edo_sim_options){.record_tape = "."}, EISDIR, "cannot write the tape .");
}

/* ---- The debugger ---- */

static void print_draw_count(int number) {
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is raised, not sent */
    printf("trapped at %d\n", (int)edo_sim_draws());
}

PLAIN_TEST(edo_break_raises_sigtrap_at_that_draw_in_the_programs_own_process) {
    setenv("EDO_BREAK", "25", true);
    edo_sim_options options = {.seed = 1};
    CHECK_EQ(capture(sweep_loudly, &options).status, 128 + SIGTRAP);
    signal(SIGTRAP, print_draw_count);
    CHECK_HAS(course(options), "trapped at 25\n");
}
