/* Goals that are required. This program has no others than the two below. */
#include "tests/support/fixtures.h"

#include <stdlib.h>
#include <unistd.h>

#define MISSED "no run met the required goal \"the fifth seed\" at "
#define UNREACHED "no test came across the required goal \"the ninth seed\" at "

static int meet_goals_late(void *arg) {
    EDO_SOMETIMES(edo_sim_seed() == 5, "the fifth seed");
    if (edo_sim_seed() == 9) EDO_REACHABLE("the ninth seed");
    return edo_sim_seed() == 20;
}

static int run_main(void *arg) {
    static const edo_sim_test tests[] = {{"late", meet_goals_late, .options.seed = 1},
                                         {"other", do_nothing, .options.seed = 1}};
    char line[200];
    char *words[10] = {0};
    int count = 0;
    (void)snprintf(line, sizeof line, "program %s", (const char *)arg);
    for (char *rest = line; rest;) words[count++] = strsep(&rest, " ");
    return edo_sim_main(count, words, tests, 2);
}

static const char *output(int status, const char *arguments) {
    struct captured run = capture(run_main, (void *)arguments);
    CHECK_EQ(run.status, status);
    return run.text;
}

PLAIN_TEST(a_missed_goal_fails_its_test_in_every_format) {
    CHECK_LACKS(output(0, "-n4 late --json=-"), "require");
    const char *text = output(1, "-n4 late --require-goals");
    CHECK_HAS(text, "FAIL late: 4 runs");
    CHECK_HAS(text, "late: " MISSED);
    CHECK_HAS(text, "0 passed, 1 failed");
    CHECK_HAS(output(1, "-n4 late --require-goals --tap=-"), "not ok 1 - late\n# late: " MISSED);
    CHECK_HAS(output(1, "-n4 late --require-goals --json=-"), "\"goal_failure\": \"no run met");
    text = output(1, "-n4 late --require-goals --junit=-");
    CHECK_HAS(text, "tests=\"1\" failures=\"1\"");
    CHECK_HAS(text, "<failure type=\"goals\" message=\"no run met");
}

PLAIN_TEST(a_goal_that_no_test_reached_fails_the_program_if_all_tests_ran) {
    output(0, "-n9 --require-goals");
    output(0, "-n8 --require-goals late");
    const char *text = output(1, "-n8 --require-goals");
    CHECK_HAS(text, "FAIL the program's goals: " UNREACHED);
    CHECK_HAS(text, "2 passed, 1 failed");
    text = output(1, "-n8 --require-goals --tap=-");
    CHECK_HAS(text, "1..3\n");
    CHECK_HAS(text, "not ok 3 - the program's goals\n# " UNREACHED);
    CHECK_HAS(output(1, "-n8 --require-goals --json=-"), "\"goal_failure\": \"no test came");
    text = output(1, "-n8 --require-goals --junit=-");
    CHECK_HAS(text, "tests=\"3\" failures=\"1\"");
    CHECK_HAS(text, "<failure type=\"goals\" message=\"no test came");
}

PLAIN_TEST(a_failed_seed_is_not_blamed_for_the_goals_that_it_cut_off) {
    CHECK_LACKS(output(1, "-s19 -n3 --require-goals"), "required goal");
}

static int compare_reports(void *arg) {
    char *words[] = {(char[]){"cmp"}, (char[]){"whole"}, (char[]){"merged"}, NULL};
    return execvp(*words, words);
}

PLAIN_TEST(shards_leave_the_verdict_to_their_merge) {
    output(0, "-n9 --require-goals --shard=1/2 --json=a");
    output(0, "-n9 --require-goals --shard=2/2 --json=b");
    output(0, "--merge a b");

    output(0, "-n4 --require-goals --shard=1/2 --json=a");
    output(0, "-n4 --require-goals --shard=2/2 --json=b");
    CHECK_HAS(output(1, "--merge a b --json=merged"), MISSED);
    output(1, "-n4 --require-goals --json=whole");
    CHECK_OK(capture(compare_reports, NULL).status);

    output(0, "-n8 --shard=1/1 --json=a");
    output(0, "--merge a");
    CHECK_HAS(output(1, "--merge a --require-goals"), UNREACHED);
}

PLAIN_TEST(the_option_fails_a_sweep_but_not_a_replay) {
    edo_sim_options options = {.seed = 1, .seeds = 4, .require_goals = true};
    edo_sim_report report =
        expect_failure(meet_goals_late, NULL, options, EDO_SIM_UNMET_GOALS, MISSED);
    CHECK_EQ(report.seeds_failed, 0);
    CHECK(!report.failed_recipe);
    options.seeds = 5;
    CHECK_OK(edo_sim_run(meet_goals_late, NULL, &options, NULL));
    setenv("EDO_SEED", "2", true);
    CHECK_OK(edo_sim_run(meet_goals_late, NULL, &options, NULL));
}
