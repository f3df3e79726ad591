/* What a sweep says that it did not check. cli/test_reports.py has the formats. */
#include "tests/support/fixtures.h"

#define ONE_CORE "more than one core"

static int run_main(void *arg) {
    static const edo_sim_test tests[] = {
        {"one", do_nothing, .options = {.seed = 1, .workers = 1}},
        {"many", do_nothing, .options = {.seed = 1}},
    };
    char line[100];
    char *words[8] = {0};
    int count = 0;
    (void)snprintf(line, sizeof line, "program %s", (const char *)arg);
    for (char *rest = line; rest;) words[count++] = strsep(&rest, " ");
    return edo_sim_main(count, words, tests, sizeof tests / sizeof *tests);
}

static void needs_gaps(void) {
    if (REBUILT) skip_test("this build has none of the gaps; see no_gaps.c");
}

static const char *output(const char *arguments) {
    return capture(run_main, (void *)arguments).text;
}

PLAIN_TEST(a_sweep_with_one_worker_says_so_also_when_merged) {
    needs_gaps();
    CHECK_LACKS(output("-n2 many"), ONE_CORE);
    CHECK_HAS(output("-n2 one"), ", " ONE_CORE " (raise workers from 1)\n");
    CHECK_HAS(output("-n2 --shard=1/1 --json=shard"), ", " ONE_CORE " in 1 test (");
    CHECK_HAS(output("--merge shard"), ", " ONE_CORE " in 1 test (");
}

PLAIN_TEST(an_exhaustive_search_says_where_it_tried_switches) {
    needs_gaps();
    CHECK_HAS(output("--exhaustive many"), ", which is every path with switches at calls only");
    CHECK_HAS(output("--exhaustive one"), ", which is every path on one core");
}

static int sweep_five_times(void *arg) {
    const edo_sim_options all[] = {{.seeds = 2, .workers = 1, .quiet = true},
                                   {.seeds = 2, .workers = 1, .seed = 1},
                                   {.seeds = 2},
                                   {.seeds = 2},
                                   {.seeds = 2, .workers = 1}};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        CHECK_OK(edo_sim_run(do_nothing, NULL, &all[i], NULL));
        fprintf(stderr, "<%zu>", i);
    }
    return 0;
}

PLAIN_TEST(a_caller_of_edo_sim_run_is_told_of_each_gap_once) {
    needs_gaps();
    const char *text = capture(sweep_five_times, NULL).text;
    CHECK_HAS(text, "<0><1>edo: no seed was given");
    CHECK_HAS(text, "trace-pc)\n<2>");
    CHECK_LACKS(text, ")\n<3>");
    CHECK_HAS(text, ONE_CORE " (raise workers from 1)\n<4>");
}
