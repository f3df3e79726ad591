/* Sweeps: which seeds run, what is reported, and what is refused. */
#include "tests/sim/runner/race.h"
#include "tests/support/fixtures.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int fail_on_multiples_of_7(void *arg) {
    uint64_t seed = edo_sim_seed();
    if (seed % 14 == 0) return 14;
    for (volatile int i = 0; seed == 7 && i < 20000000; i++) { /* so that later seeds end first */
    }
    EDO_ALWAYS(seed % 7 != 0, "lucky");
    return 0;
}

static edo_sim_report sweep(edo_fn test, edo_sim_options options) {
    edo_sim_report report;
    options.quiet = true;
    int rc = edo_sim_run(test, NULL, &options, &report);
    CHECK_EQ(rc, report.seeds_failed > 0);
    return report;
}

PLAIN_TEST(the_report_is_the_same_for_any_number_of_jobs) {
    for (int keep_going = 0; keep_going < 2; keep_going++) {
        edo_sim_options options = {.seed = 1, .seeds = 40, .jobs = 1, .keep_going = keep_going};
        edo_sim_report alone = sweep(fail_on_multiples_of_7, options);
        CHECK_EQ(alone.seeds_run, keep_going ? 40 : 7);
        CHECK_EQ(alone.seeds_failed, keep_going ? 5 : 1);
        CHECK_EQ(alone.failed_seed, 7);
        CHECK_EQ(alone.outcome, EDO_SIM_CHECK);
        options.jobs = 9;
        edo_sim_report parallel = sweep(fail_on_multiples_of_7, options);
        CHECK_EQ(parallel.seeds_run, alone.seeds_run);
        CHECK_EQ(parallel.fingerprint, alone.fingerprint);
        CHECK_OK(strcmp(parallel.failure, alone.failure));
    }
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

PLAIN_TEST(the_fingerprint_tells_runs_apart) {
    edo_sim_options options = {.seed = 1, .seeds = 3};
    uint64_t first = sweep(race, options).fingerprint;
    CHECK_EQ(sweep(race, options).fingerprint, first);
    CHECK_NE(sweep(do_nothing, options).fingerprint, first);
    options.seed++;
    CHECK_NE(sweep(race, options).fingerprint, first);
}

static int count_calls(void *arg) {
    static int calls;
    return calls++;
}

PLAIN_TEST(each_seed_starts_with_fresh_statics) {
    CHECK_EQ(expect_pass(count_calls, NULL, (edo_sim_options){.seeds = 2}).seeds_run, 2);
}

static int fail(void *arg) {
    return 1;
}

PLAIN_TEST(seed_0_needs_has_seed_and_no_seed_is_random) {
    CHECK_EQ(sweep(fail, (edo_sim_options){.has_seed = true}).failed_seed, 0);
    CHECK_NE(sweep(fail, (edo_sim_options){0}).failed_seed,
             sweep(fail, (edo_sim_options){0}).failed_seed);
}

PLAIN_TEST(edo_seed_is_read_as_people_type_it) {
    const struct {
        const char *text;
        uint64_t seed;
    } cases[] = {{"0", 0},     {"010", 10}, {" 0xFf\r\n", 255},
                 {"0X10", 16}, {"", 5},     {"18446744073709551615", UINT64_MAX}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv("EDO_SEED", cases[i].text, true);
        edo_sim_report report = sweep(fail, (edo_sim_options){5, .seeds = 2, .keep_going = true});
        CHECK_EQ(report.failed_seed, cases[i].seed);
        CHECK_EQ(report.seeds_run, *cases[i].text ? 1 : 2);
    }
}

static int sweep_with(void *options) {
    return -edo_sim_run(do_nothing, NULL, options, NULL);
}

static void check_refused(edo_sim_options options, const char *complaint) {
    struct captured run = capture(sweep_with, &options);
    CHECK_HAS(run.text, complaint);
    CHECK_EQ(run.status, EINVAL);
}

PLAIN_TEST(a_bad_variable_is_named) {
    const char *const cases[][2] = {
        {"EDO_SEED", "-1"},     {"EDO_SEED", "12x"},     {"EDO_SEED", "18446744073709551616"},
        {"EDO_SEED", "0x"},     {"EDO_SEED", "1 2"},     {"EDO_STRICT", "maybe"},
        {"EDO_BREAK", "0"},     {"EDO_RECIPE", "5"},     {"EDO_RECIPE", "5@"},
        {"EDO_RECIPE", "5@1,"}, {"EDO_TRACE", "all"},    {"EDO_RECIPE", "9@1,5@2"},
        {"EDO_WORKERS", "0"},   {"EDO_WORKERS", "1025"}, {"EDO_WORKERS", "all"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv(cases[i][0], cases[i][1], true);
        check_refused((edo_sim_options){0}, cases[i][0]);
        CHECK_EQ(edo_run(do_nothing, NULL, NULL), -EINVAL);
        unsetenv(cases[i][0]);
    }
}

PLAIN_TEST(a_bad_option_is_named) {
    check_refused((edo_sim_options){.faults = 1 << 20}, "faults");
    check_refused((edo_sim_options){.jobs = EDO_MAX_JOBS + 1}, "jobs");
    check_refused((edo_sim_options){.workers = EDO_MAX_WORKERS + 1}, "workers");
    check_refused((edo_sim_options){.stack_size = EDO_MAX_STACK_SIZE + 1}, "stack_size");
    check_refused((edo_sim_options){.time_limit = -1}, "time_limit");
    check_refused((edo_sim_options){.wall_limit = -1}, "wall_limit");
    check_refused((edo_sim_options){.job_limit = -1}, "job_limit");
    check_refused((edo_sim_options){.time_budget = -1}, "time_budget");
    check_refused((edo_sim_options){.scheduler = 99}, "scheduler");
    check_refused((edo_sim_options){.search = 99}, "search");
    check_refused(
        (edo_sim_options){.search = EDO_SEARCH_EXHAUSTIVE, .scheduler = EDO_SCHEDULER_STARVE},
        "uniform");
    check_refused((edo_sim_options){.search = EDO_SEARCH_EXPLORE, .seed_list = "1"}, "by seeds");
    check_refused((edo_sim_options){.seed_list = "1,x"}, "seed_list=\"1,x\"");
    check_refused((edo_sim_options){.reserved = {1}}, "reserved");
    check_refused((edo_sim_options){.recipe = "x"}, "recipe");
    check_refused((edo_sim_options){.script = (edo_fault[]){{EDO_INJECT_KILL, .size = -1}, {0}}},
                  "script");
    CHECK_EQ(edo_sim_run(NULL, NULL, NULL, NULL), -EINVAL);
}

static int sweep_with_few_descriptors(void *spare) {
    const edo_sim_options options = {.seed = 1, .seeds = 2, .jobs = 2, .check_determinism = true};
    enum { LIMIT = 64 }; /* the hard one too, since a sweep raises the soft one */
    int before = count_descriptors(), held[LIMIT], count = 0;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}));
    while ((held[count] = dup(STDERR_FILENO)) >= 0) count++;
    for (int i = 0; i < *(int *)spare && count > 0; i++) CHECK_OK(close(held[--count]));
    int rc = edo_sim_run(do_nothing, NULL, &options, NULL);
    while (count > 0) CHECK_OK(close(held[--count]));
    CHECK_EQ(count_descriptors(), before);
    CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
    return -rc;
}

PLAIN_TEST(a_sweep_that_lacks_descriptors_gives_the_error_and_leaves_nothing) {
    for (int spare = 0; spare < 4; spare++)
        CHECK_EQ(capture(sweep_with_few_descriptors, &spare).status, EMFILE);
}

static int main_with(void *tests) {
    return edo_sim_main(1, (char *[]){(char[]){"program"}, NULL}, tests, 2);
}

PLAIN_TEST(a_program_whose_tests_lack_a_function_or_share_a_name_runs_none) {
    const edo_sim_test good = {.name = "a", .fn = do_nothing};
    const edo_sim_test bad[] = {good, {.name = "b"}, {.fn = do_nothing}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        struct captured run = capture(main_with, (edo_sim_test[]){good, bad[i]});
        CHECK_HAS(run.text, "test 2 needs");
        CHECK_EQ(run.status, 2);
    }
}

PLAIN_TEST(a_program_cannot_start_inside_a_run) {
    expect_failure(main_with, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE, "edo_sim_main");
}

static int print_a_dot(void *arg) {
    return putchar('.') < 0;
}

static int print_around_a_sweep(void *arg) {
    printf("<");
    int rc = edo_sim_run(print_a_dot, NULL, &(edo_sim_options){.seed = 1, .seeds = 3}, NULL);
    printf(">");
    return rc;
}

PLAIN_TEST(buffered_output_is_neither_lost_nor_repeated) {
    CHECK_OK(strcmp(capture(print_around_a_sweep, NULL).text, "<...>"));
}

PLAIN_TEST(the_programs_own_children_and_sigchld_are_left_alone) {
    pid_t child = fork();
    if (child == 0) _exit(3);
    expect_pass(do_nothing, NULL, (edo_sim_options){0});
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 3);
    signal(SIGCHLD, SIG_IGN);
    expect_failure(fail, NULL, (edo_sim_options){0}, EDO_SIM_RESULT, "returned 1");
}

static int meet_some_goals(void *arg) {
    EDO_SOMETIMES(edo_sim_seed() == 25, "late");
    if (arg) EDO_REACHABLE("never");
    edo_sim_inject(&(edo_fault){EDO_INJECT_CLOCK_STEP, .node = "test", .size = 1});
    return 0;
}

PLAIN_TEST(a_plateau_ends_a_sweep_only_once_its_goals_are_met_and_it_reports_them) {
    edo_sim_report report = sweep(meet_some_goals, (edo_sim_options){.seed = 1, .plateau = 10});
    CHECK_EQ(report.seeds_run, 25 + 10);
    CHECK_EQ(report.goal_count, 2);
    CHECK_OK(strcmp(report.goals[0].site.name, "late"));
    CHECK(report.goals[0].met == 1 && report.goals[0].reached == 35 &&
          report.goals[1].reached == 0);
    CHECK_EQ(report.fault_counts[EDO_INJECT_CLOCK_STEP], 35);
    CHECK_EQ(sweep(meet_some_goals, (edo_sim_options){.seed = 30, .max_seeds = 15}).seeds_run, 15);
}
