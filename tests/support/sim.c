/* Runs a test's body in the simulator, under the canary. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <sys/param.h>

enum { DEFAULT_SEEDS = 20, FEWEST_SEEDS = REBUILT ? 6 : 2 };

static edo_sim_options with_defaults(edo_sim_options options) {
    if (!options.seed && !options.has_seed) options.seed = 1;
    if (!options.seeds) options.seeds = DEFAULT_SEEDS;
    return options;
}

edo_sim_report expect_pass(edo_fn test, void *arg, edo_sim_options options) {
    options = with_defaults(options);
    options.check_determinism = true;
    if (SLOW && options.seeds > FEWEST_SEEDS) options.seeds = MAX(FEWEST_SEEDS, options.seeds / 20);
    edo_sim_report report;
    CHECK_OK(edo_sim_run(test, arg, &options, &report));
    return report;
}

edo_sim_report expect_failure(edo_fn test, void *arg, edo_sim_options options,
                              edo_sim_outcome outcome, const char *part) {
    options = with_defaults(options);
    options.quiet = true;
    edo_sim_report report;
    CHECK_EQ(edo_sim_run(test, arg, &options, &report), 1);
    CHECK_HAS(report.failure, part);
    CHECK_EQ(report.outcome, outcome);
    return report;
}

static int call_body(void *test) {
    ((const struct test *)test)->body();
    return 0;
}

void run_on_backend(const struct test *test) {
    expect_pass(call_body, (void *)test,
                (edo_sim_options){.seeds = test->seeds,
                                  .faults = test->faults,
                                  .threads = test->threads,
                                  .workers = test->workers});
}
