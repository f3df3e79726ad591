/* A simulated test as one of cmocka's:
 *
 *     static const edo_sim_test election = {"election", elect_a_leader, .options.seeds = 100};
 *     const struct CMUnitTest tests[] = {edo_sim_cmocka_test(&election)};
 *
 * cmocka's assertions work in its tasks, and fail only their seed. sim.h leaves this header out. */
#ifndef EDO_SIM_CMOCKA_H
#define EDO_SIM_CMOCKA_H

#include <edo/sim.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A CMUnitTest that sweeps an edo_sim_test, which must outlive it. */
#define edo_sim_cmocka_test(test) \
    { (test)->name, edo_sim_cmocka_run, NULL, NULL, (void *)(test) }

/* The function behind the macro. */
__attribute__((unused)) static inline void edo_sim_cmocka_run(void **state) {
    const edo_sim_test *test = (const edo_sim_test *)*state;
    edo_sim_report report;
    int rc = edo_sim_run(test->fn, test->arg, &test->options, &report);
    if (rc < 0) fail_msg("the sweep could not run: error %d", rc);
    if (rc > 0 && !report.failed_recipe) fail_msg("%s", report.failure);
    if (rc > 0) fail_msg("seed %s: %s", report.failed_recipe, report.failure);
}

#endif
