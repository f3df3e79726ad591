/* Schedulers, exhaustive search and exploration. */
#include "tests/support/fixtures.h"

/* ---- Schedulers ---- */

static atomic_int progress;

static int take_40_steps(void *arg) {
    for (progress = 0; progress < 40; progress++) edo_yield();
    return 0;
}

static int look_once(void *at) {
    EDO_ALWAYS(progress != *(const int *)at, "the window is never seen");
    return 0;
}

static int race_for_a_window(void *at) {
    edo_task *worker = spawn(take_40_steps, NULL);
    return finish(spawn(look_once, at)) + finish(worker);
}

PLAIN_TEST(pct_and_the_mix_find_an_ordering_that_the_uniform_draw_misses) {
    if (SLOW) skip_test("it takes thousands of seeds");
    edo_sim_options options = {.seed = 1, .seeds = 20000, .scheduler = EDO_SCHEDULER_PCT};
    uint64_t needed =
        expect_failure(race_for_a_window, &(int){30}, options, EDO_SIM_CHECK, "window").seeds_run;
    options.scheduler = EDO_SCHEDULER_MIXED;
    expect_failure(race_for_a_window, &(int){30}, options, EDO_SIM_CHECK, "window");
    options.scheduler = EDO_SCHEDULER_UNIFORM;
    options.seeds = 10 * needed;
    CHECK_OK(edo_sim_run(race_for_a_window, &(int){30}, &options, NULL));
}

PLAIN_TEST(starving_lets_a_long_task_finish_before_another_begins) {
    edo_sim_options options = {.seeds = 40, .scheduler = EDO_SCHEDULER_STARVE};
    expect_failure(race_for_a_window, &(int){40}, options, EDO_SIM_CHECK, "window");
}

static int set_progress(void *arg) {
    progress = 1;
    return 1;
}

static int wait_by_spinning(void *by_yielding) {
    edo_task *setter = spawn(set_progress, NULL);
    for (int calls = 0; !progress; calls++) {
        CHECK_OK(by_yielding ? edo_yield() : edo_sleep(0));
        CHECK_LE(calls, 30000);
    }
    return !finish(setter);
}

PLAIN_TEST(no_scheduler_starves_a_task_for_good) {
    for (edo_sim_scheduler kind = 0; kind <= EDO_SCHEDULER_STARVE; kind++) {
        expect_pass(wait_by_spinning, &kind, (edo_sim_options){.scheduler = kind});
        expect_pass(wait_by_spinning, NULL, (edo_sim_options){.scheduler = kind});
    }
}

/* ---- Exhaustive search ---- */

static char order[8];

static int write_twice(void *letter) {
    order[strlen(order)] = *(const char *)letter;
    edo_yield();
    order[strlen(order)] = *(const char *)letter;
    if (strlen(order) == 6) puts(order);
    EDO_ALWAYS(strcmp(order, "cabbac") != 0, "no palindrome");
    return 0;
}

static int interleave(void *arg) {
    for (int i = 0; i < 3; i++) CHECK_OK(edo_spawn(NULL, write_twice, (void *)&"abc"[i], NULL));
    return edo_sleep(1);
}

static int print_every_order(void *arg) {
    edo_sim_options options = {
        .search = EDO_SEARCH_EXHAUSTIVE, .keep_going = true, .quiet = true, .workers = 1};
    edo_sim_report report;
    CHECK_EQ(edo_sim_run(interleave, NULL, &options, &report), 1);
    CHECK(report.exhausted && report.seeds_failed == 1);
    CHECK_EQ(report.seeds_run, 90); /* 6! / 2^3 */
    options = (edo_sim_options){.recipe = report.failed_recipe, .workers = 1};
    expect_failure(interleave, NULL, options, EDO_SIM_CHECK, "palindrome");
    return 0;
}

PLAIN_TEST(an_exhaustive_search_runs_each_order_once_and_its_find_replays) {
    struct captured run = capture(print_every_order, NULL);
    CHECK_OK(run.status);
    CHECK_EQ(strlen(run.text), 91 * sizeof "aabbcc");
    for (size_t i = 0; i < 90; i++) {
        const char *line = run.text + i * sizeof "aabbcc";
        CHECK(memmem(run.text, strlen(run.text), line, sizeof "aabbcc") == line);
    }
}

static int roll_two_dice(void *arg) {
    uint64_t first = edo_random_range(1, 7);
    EDO_SOMETIMES(first + edo_random_range(1, 7) == 7, "seven");
    return 0;
}

PLAIN_TEST(it_covers_small_draws_and_admits_when_it_was_cut_short) {
    edo_sim_options options = {.seed = 1, .search = EDO_SEARCH_EXHAUSTIVE, .quiet = true};
    edo_sim_report report;
    CHECK_OK(edo_sim_run(roll_two_dice, NULL, &options, &report));
    CHECK(report.exhausted && report.seeds_run == 36 && report.goals[0].met == 6);
    options.max_seeds = 35;
    CHECK_OK(edo_sim_run(roll_two_dice, NULL, &options, &report));
    CHECK(!report.exhausted && report.seeds_run == 35);
}

static int toss_three_coins(void *wide_too) {
    if (wide_too) edo_random_u64();
    int heads = edo_random_bool(1);
    heads += edo_random_bool(0.001);
    heads += edo_random_bool(0.5);
    return heads + !edo_random_bool(0.99) == 4;
}

PLAIN_TEST(it_tries_both_sides_of_a_coin_and_says_when_it_only_sampled) {
    edo_sim_options options = {.search = EDO_SEARCH_EXHAUSTIVE, .keep_going = true};
    edo_sim_report report = expect_failure(toss_three_coins, NULL, options, EDO_SIM_RESULT, "1");
    CHECK(report.exhausted && !report.sampled && report.seeds_run == 8 && report.seeds_failed == 1);
    CHECK(expect_failure(toss_three_coins, &options, options, EDO_SIM_RESULT, "1").sampled);
}

/* ---- Exploration ---- */

static bool is_lucky(void) {
    edo_sleep(EDO_MS(1));
    return edo_random_bool(0.05);
}

static int pass_five_gates(void *arg) {
    if (!is_lucky()) return 0;
    EDO_REACHABLE("gate 1");
    if (!is_lucky()) return 0;
    EDO_REACHABLE("gate 2");
    if (!is_lucky()) return 0;
    EDO_REACHABLE("gate 3");
    if (!is_lucky()) return 0;
    EDO_REACHABLE("gate 4");
    EDO_ALWAYS(!is_lucky(), "the last gate holds");
    return 0;
}

static int climb(void *arg) {
    for (int height = 1; edo_random_bool(0.3); height++) {
        EDO_MINIMIZE(-height, "depth");
        EDO_ALWAYS(height < 20, "the last gate holds");
    }
    return 0;
}

PLAIN_TEST(exploration_gets_past_rare_events_by_goals_or_numbers_and_its_finds_replay) {
    if (SLOW) skip_test("it takes hundreds of runs");
    const edo_fn tests[] = {pass_five_gates, climb};
    for (size_t i = 0; i < COUNT(tests); i++) {
        edo_sim_options options = {.seeds = 20000, .search = EDO_SEARCH_EXPLORE};
        edo_sim_report found = expect_failure(tests[i], NULL, options, EDO_SIM_CHECK, "last gate");
        options = (edo_sim_options){.seed = 999, .recipe = found.failed_recipe};
        CHECK_OK(strcmp(expect_failure(tests[i], NULL, options, EDO_SIM_CHECK, "last gate").failure,
                        found.failure));
    }
}
