/* The ways in which a seed fails, and what is said of each. */
#include "tests/support/fixtures.h"

#include <signal.h>
#include <unistd.h>

static edo_sim_report fails(edo_fn test, void *arg, edo_sim_outcome outcome, const char *part) {
    return expect_failure(test, arg, (edo_sim_options){0}, outcome, part);
}

static int return_an_error(void *arg) {
    return -ENOENT;
}

PLAIN_TEST(a_result_is_named) {
    fails(return_an_error, NULL, EDO_SIM_RESULT, "the test returned -2 (-ENOENT)");
}

static int break_a_check(void *arg) {
    edo_sleep(EDO_MS(1204));
    EDO_ALWAYS(arg, "the books balance");
    return 0;
}

/* arg points to the function. */
static int detach(void *arg) {
    CHECK_OK(edo_spawn(NULL, *(edo_fn *)arg, NULL, &(edo_spawn_options){.name = "stray"}));
    return edo_sleep(EDO_SEC(5));
}

PLAIN_TEST(a_check_in_a_detached_task_is_reported_with_task_node_and_time) {
    edo_sim_report report = fails(detach, &(edo_fn){break_a_check}, EDO_SIM_CHECK, "books balance");
    CHECK_HAS(report.failure, "in task 2 \"stray\" on node test at 1.204000000 s");
}

static int lock_both(void *arg) {
    edo_mutex **mutexes = arg;
    CHECK_OK(edo_mutex_lock(mutexes[0]));
    CHECK_OK(edo_sleep(1));
    return edo_mutex_lock(mutexes[1]);
}

static int deadlock(void *arg) {
    edo_mutex *mutexes[3];
    CHECK(edo_mutex_new(&mutexes[0]) == 0 && edo_mutex_new(&mutexes[1]) == 0);
    mutexes[2] = mutexes[0];
    edo_task *left = NULL;
    CHECK_OK(edo_spawn(&left, lock_both, mutexes, &(edo_spawn_options){.name = "left"}));
    CHECK_OK(edo_spawn(NULL, lock_both, mutexes + 1, &(edo_spawn_options){.name = "right"}));
    return finish(left);
}

PLAIN_TEST(a_deadlock_says_what_each_task_waits_for_even_under_faults) {
    edo_sim_report report = expect_failure(
        deadlock, NULL, (edo_sim_options){.faults = EDO_FAULT_ALL}, EDO_SIM_DEADLOCK, "deadlock");
    CHECK_HAS(report.failure, "\"left\" on node test waits for a mutex held by task 3");
    CHECK_HAS(report.failure, "\"right\" on node test waits for a mutex held by task 2");
}

static int crash_in_one_way(void *way) {
    switch (*(const int *)way) {
    case 0: abort();
    case 1: exit(0);
    case 2: _exit(0);
    case 3: return raise(SIGSEGV) + 1; /* no tail call, which would leave no frame */
    case 4: return raise(SIGTERM);
    default: return raise(SIGKILL);
    }
}

PLAIN_TEST(a_crash_or_an_exit_costs_one_seed) {
    const char *const causes[] = {
        "SIGABRT", "exit(0) was called", "exited with status 0", "SIGSEGV", "SIGTERM", "SIGKILL"};
    edo_sim_options options = {.seeds = 3, .keep_going = true};
    for (int way = 0; way < (int)COUNT(causes); way++)
        CHECK_EQ(expect_failure(crash_in_one_way, &way, options, EDO_SIM_CRASH, causes[way])
                     .seeds_failed,
                 3);
    CHECK_HAS(fails(crash_in_one_way, &(int){3}, EDO_SIM_CRASH, "SIGSEGV").failure,
              "from crash_in_one_way (");
}

static int run_again(void *arg) {
    return edo_run(do_nothing, NULL, NULL);
}

static int sweep_again(void *arg) {
    return edo_sim_run(do_nothing, NULL, NULL, NULL);
}

PLAIN_TEST(a_nested_run_fails_the_outer_one) {
    fails(detach, &(edo_fn){run_again}, EDO_SIM_ESCAPE, "edo_run was called inside a run");
    fails(sweep_again, NULL, EDO_SIM_ESCAPE, "edo_sim_run was called inside a run");
}

/* ---- Limits ---- */

static int sleep_on_and_on(void *arg) {
    while (edo_sleep((edo_duration)edo_random_range(0, EDO_SEC(100))) == 0) {
    }
    return 0;
}

PLAIN_TEST(virtual_time_is_limited) {
    fails(sleep_on_and_on, NULL, EDO_SIM_LIMIT, "time_limit of 86400.000000000 virtual seconds");
}

PLAIN_TEST(a_seed_that_hit_the_step_limit_stops_at_the_same_step_alone) {
    edo_sim_options options = {.seed = 3, .step_limit = 500};
    edo_sim_report swept = expect_failure(sleep_on_and_on, NULL, options, EDO_SIM_LIMIT, "of 500");
    setenv("EDO_SEED", "3", true);
    options.seed = 9;
    edo_sim_report alone = expect_failure(sleep_on_and_on, NULL, options, EDO_SIM_LIMIT, "of 500");
    CHECK_EQ(alone.fingerprint, swept.fingerprint);
    CHECK_OK(strcmp(alone.failure, swept.failure));
}

__attribute__((noinline)) static int spin_in_seed_2(void *deaf) {
    sigset_t all;
    sigfillset(&all);
    if (deaf) sigprocmask(SIG_BLOCK, &all, NULL);
    for (volatile bool stuck = edo_sim_seed() == 2; stuck;) {
    }
    return 0;
}

PLAIN_TEST(a_step_that_hangs_fails_its_seed_with_a_backtrace_and_the_sweep_goes_on) {
    edo_sim_options options = {.seeds = 4, .wall_limit = EDO_SEC(1), .keep_going = true};
    edo_sim_report report =
        expect_failure(spin_in_seed_2, NULL, options, EDO_SIM_LIMIT, "wall_limit of 1.0");
    CHECK(report.seeds_run == 4 && report.seeds_failed == 1 && report.failed_seed == 2);
    CHECK_HAS(report.failure, "from spin_in_seed_2 (");
}

PLAIN_TEST(a_hang_with_signals_blocked_is_killed) {
    edo_sim_options options = {.seed = 2, .seeds = 1, .wall_limit = EDO_MS(100)};
    expect_failure(spin_in_seed_2, &options, options, EDO_SIM_LIMIT, "wall_limit");
}

static int spin_in_a_job(void *in_place) {
    edo_task *job = NULL;
    if (in_place) return edo_block_in_place(spin_in_seed_2, NULL);
    CHECK_OK(edo_spawn_blocking(&job, spin_in_seed_2, NULL));
    return finish(job);
}

PLAIN_TEST(blocking_work_has_its_own_budget) {
    edo_sim_options options = {.seed = 2, .seeds = 1, .job_limit = EDO_MS(100)};
    expect_failure(spin_in_a_job, NULL, options, EDO_SIM_LIMIT, "job_limit of 0.1");
    expect_failure(spin_in_a_job, &options, options, EDO_SIM_LIMIT, "job_limit of 0.1");
}

/* ---- What is printed ---- */

static int fail_in_two_ways(void *arg) {
    return edo_sim_seed() % 2 ? break_a_check(NULL) : 5;
}

static int sweep_aloud(void *arg) {
    edo_sim_options options = {.seed = 1, .seeds = 5, .keep_going = true};
    return edo_sim_run(fail_in_two_ways, NULL, &options, NULL);
}

PLAIN_TEST(failures_are_printed_by_cause_with_a_command_that_replays_each) {
    struct captured sweep = capture(sweep_aloud, NULL);
    CHECK_EQ(sweep.status, 1);
    CHECK_HAS(sweep.text, "3 seeds failed alike: 1 3 5\n");
    CHECK_HAS(sweep.text, "2 seeds failed alike: 2 4\n");
    CHECK_HAS(sweep.text, "from break_a_check (");
    CHECK_HAS(sweep.text, "replay: EDO_SEED=2 ");
    CHECK_HAS(sweep.text, program_invocation_name);
}

static int run_a_deadlock(void *arg) {
    return edo_run(deadlock, NULL, NULL);
}

PLAIN_TEST(edo_run_prints_its_random_seed_and_exits_1_on_failure) {
    struct captured run = capture(run_a_deadlock, NULL);
    CHECK_EQ(run.status, 1);
    CHECK_HAS(run.text, "edo: EDO_SEED=");
    CHECK_HAS(run.text, "waits for a mutex");
}

static int print_a_lot(void *arg) {
    return printf("%200000d", 1) < 0;
}

/* The pipe to the parent used to become the child's stdout, and to fill up. */
PLAIN_TEST(a_sweep_works_with_the_standard_descriptors_closed) {
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    expect_pass(print_a_lot, NULL, (edo_sim_options){.seeds = 2});
}
