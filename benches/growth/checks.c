/* Growth in what a test declares and a run records: conditions, sites, faults and events. */
#include "growth.h"

#include <stdlib.h>

static int take_steps(size_t count) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < count; i++) rc = edo_sleep(EDO_MS(1));
    return rc;
}

static bool always(void *arg) {
    return true;
}

static int invariants(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = edo_sim_invariant("it holds", always, NULL);
    return rc < 0 ? rc : take_steps(1000);
}

static int declare_invariant(void *arg) {
    return edo_sim_invariant("it holds", always, NULL) || edo_sleep(EDO_MS(1));
}

static int invariants_of_boots(void *size) {
    int rc = start_nodes(1, declare_invariant, NULL);
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        edo_sim_restart(edo_sim_node_at(1));
        rc = edo_sim_node_wait(edo_sim_node_at(1), NULL);
    }
    return rc;
}

/* The runner reads a goal's site, so it must be there before the fork. */
enum { MAX_SITES = 20000 };
static edo_check_site goal_sites[4000], buggify_sites[MAX_SITES];

static void make_sites(size_t size, edo_sim_options *options) {
    for (int i = 0; i < 4000; i++)
        goal_sites[i] = (edo_check_site){"a goal", __FILE__, 4000 - i, .kind = EDO_CHECK_SOMETIMES};
    for (int i = 0; i < MAX_SITES; i++)
        buggify_sites[i] = (edo_check_site){"buggify", __FILE__, i, .kind = EDO_CHECK_BUGGIFY};
}

static int goals(void *size) {
    for (size_t i = 0; i < 1000 * *(size_t *)size; i++)
        edo_sim_goal(&goal_sites[i % *(size_t *)size], i % 3 == 0);
    return 0;
}

static int buggify(void *size) {
    int rc = edo_sim_set_rate(EDO_INJECT_BUGGIFY, 0.25);
    for (size_t i = 0; i < 50 * *(size_t *)size; i++)
        edo_sim_buggify(&buggify_sites[i % *(size_t *)size], 0.25);
    return rc;
}

/* ---- Faults ---- */

static int faults_in_turn(void *size) {
    int rc = start_nodes(1, idle, NULL);
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        rc = edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_PAUSE, .node = "n0", .duration = 1});
        if (rc == 0) rc = edo_sleep(EDO_MS(1));
        if (rc == 0) rc = !edo_sim_fault_at(i) || edo_sim_fault_count(EDO_INJECT_PAUSE) != i + 1;
    }
    return rc;
}

static int faults_at_once(void *size) {
    int rc = start_nodes(1, idle, NULL);
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = edo_sim_inject(&(edo_fault){.kind = i % 2 ? EDO_INJECT_LATE_TIMERS : EDO_INJECT_PAUSE,
                                         .node = "n0",
                                         .duration = EDO_MS(1 + i),
                                         .size = 1000});
    return rc < 0 ? rc : take_steps(*(size_t *)size);
}

/* Every second record waits for a call. */
static edo_fault nth_fault(size_t i) {
    return (edo_fault){.kind = i % 2 ? EDO_INJECT_BUGGIFY : EDO_INJECT_CLOCK_STEP,
                       .at = EDO_SIM_BOOT + EDO_MS(i),
                       .node = "test",
                       .size = i % 2 == 0};
}

static int pass_a_site_often(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        (void)EDO_BUGGIFY();
        rc = edo_sleep(EDO_MS(1));
    }
    return rc ? rc : edo_sim_fault_count(EDO_INJECT_ANY) != *(size_t *)size;
}

static int faults_ahead(void *size) {
    for (size_t i = 0; i < *(size_t *)size; i++) {
        edo_fault fault = nth_fault(i);
        if (edo_sim_inject(&fault) < 0) return 1;
    }
    return pass_a_site_often(size);
}

static void make_script(size_t size, edo_sim_options *options) {
    edo_fault *script = calloc(size + 1, sizeof *script);
    for (size_t i = 0; script && i < size; i++) script[i] = nth_fault(i);
    options->script = script;
}

/* These wait for a call that never comes, beside many calls of another kind. */
static int faults_waiting(void *size) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++)
        rc = edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_FAILED_LOOKUP});
    for (size_t i = 0; i < 10 * *(size_t *)size; i++) (void)EDO_BUGGIFY();
    return rc;
}

/* ---- Events ---- */

static int log_some(void *arg) {
    for (int i = 0; i < 3; i++) {
        edo_log("line %d", i);
        edo_sleep(EDO_MS(1));
    }
    return 0;
}

static int log_lines(void *size) {
    return run_many(*(size_t *)size, log_some, NULL);
}

const struct growth_case check_cases[] = {
    {.name = "invariants", .test = invariants, .size = 1000},
    {.name = "invariants-of-boots", .test = invariants_of_boots, .size = 5000},
    {.name = "goals", .test = goals, .size = 400, .prepare = make_sites},
    {.name = "buggify-sites", .test = buggify, .size = MAX_SITES / 10, .prepare = make_sites},
    {.name = "faults-in-turn", .test = faults_in_turn, .size = 5000},
    {.name = "faults-at-once", .test = faults_at_once, .size = 2000},
    {.name = "faults-ahead", .test = faults_ahead, .size = 5000},
    {.name = "faults-waiting", .test = faults_waiting, .size = 1000},
    {.name = "script", .test = pass_a_site_often, .size = 5000, .prepare = make_script},
    {.name = "log-lines", .test = log_lines, .size = 2000},
    {.name = "event-log", .test = log_lines, .size = 500, .options.perfetto = "/dev/null"},
    {0},
};
