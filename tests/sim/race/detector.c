/* The race check finds what nothing orders, and nothing else. */
#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>

static int counter;

static int add(void *arg) {
    counter++;
    return 0;
}

static int add_twice(void *arg) {
    edo_spawn(NULL, add, NULL, &(edo_spawn_options){.name = "first"});
    edo_spawn(NULL, add, NULL, &(edo_spawn_options){.name = "second"});
    return edo_sleep(EDO_SEC(1));
}

PLAIN_TEST(an_unlocked_counter_fails_the_first_seed) {
    edo_sim_report report =
        expect_failure(add_twice, NULL, (edo_sim_options){0}, EDO_SIM_RACE, "variable counter");
    CHECK_EQ(report.seeds_run, 1);
}

TEST(a_spawn_orders_what_came_before) {
    counter = 1;
    CHECK_OK(edo_spawn(NULL, add, NULL, NULL));
}
