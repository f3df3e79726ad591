/* See pair.h. */
#include "tests/sim/race/pair.h"

static int call_first(void *pair) {
    ((struct pair *)pair)->first();
    return 0;
}

static int call_second(void *pair) {
    edo_sleep(EDO_SEC(1));
    ((struct pair *)pair)->second();
    return 0;
}

int run_pair(void *pair) {
    if (((struct pair *)pair)->before) ((struct pair *)pair)->before();
    CHECK_OK(edo_spawn(NULL, call_first, pair, &(edo_spawn_options){.name = "first"}));
    CHECK_OK(edo_spawn(NULL, call_second, pair, &(edo_spawn_options){.name = "second"}));
    return edo_sleep(EDO_SEC(10));
}

const char *expect_race_of(struct pair pair, const char *part) {
    static edo_sim_report report;
    report = expect_failure(run_pair, &pair, (edo_sim_options){.seeds = 1, .workers = pair.workers},
                            EDO_SIM_RACE, part);
    return report.failure;
}

void expect_no_race_of(struct pair pair) {
    expect_pass(run_pair, &pair, (edo_sim_options){.seeds = 3, .workers = pair.workers});
}
