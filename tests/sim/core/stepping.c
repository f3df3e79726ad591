/* Preemption between instructions. */
#include "stepped.h"

#include "runtime/sim/core/libraries.h"
#include "tests/support/fixtures.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { TASKS = 8, ROUNDS = 10 };

static void run_together(edo_fn fn, size_t stack_size) {
    edo_task *tasks[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        CHECK_OK(edo_spawn(&tasks[i], fn, NULL, &(edo_spawn_options){.stack_size = stack_size}));
    for (size_t i = 0; i < TASKS; i++) CHECK_OK(finish(tasks[i]));
}

PLAIN_TEST(only_the_program_and_its_own_libraries_are_stepped) {
    edo__find_program_code();
    CHECK(edo__is_program_code((const void *)run_together));
    CHECK(edo__is_program_code((const void *)set_add));
    CHECK(!edo__is_program_code((const void *)edo_yield));
    CHECK(!edo__is_program_code((const void *)pthread_mutex_lock));
    CHECK(!edo__is_program_code((const void *)getenv));
}

/* ---- What a default sweep finds ---- */

static long hits;

static int hit(void *arg) {
    for (int i = 0; i < ROUNDS; i++) {
        hits++; /* the race */
        edo_yield();
    }
    return 0;
}
enum { LINE_OF_RACE = __LINE__ - 5 };

static int count_hits(void *arg) {
    run_together(hit, 0);
    EDO_ALWAYS(hits == TASKS * ROUNDS, "no hit is lost");
    return 0;
}

static void expect_found(edo_fn test, const char *cause) {
    for (uint64_t seed = 1000; seed <= (SLOW ? 1000 : 3000); seed += 1000)
        expect_failure(test, NULL, (edo_sim_options){.seed = seed}, EDO_SIM_CHECK, cause);
}

PLAIN_TEST(an_unlocked_increment_is_found_even_as_one_instruction) {
    if (REBUILT) skip_test("the race check finds it first");
    expect_found(count_hits, "no hit is lost");
}

PLAIN_TEST(one_worker_and_three_seeds_in_four_never_stop_between_instructions) {
    if (REBUILT) skip_test("the race check finds it first");
    expect_pass(count_hits, NULL, (edo_sim_options){.seeds = 8, .workers = 1});
    for (uint64_t seed = 4; seed <= (SLOW ? 4 : 40); seed += 4)
        expect_pass(count_hits, NULL, (edo_sim_options){.seed = seed, .seeds = 3});
}

static atomic_int owners;

static int claim(void *wake_at) {
    if (wake_at) CHECK_OK(edo_sleep_until(*(edo_instant *)wake_at));
    if (owners == 0) owners++;
    return 0;
}

static int claim_in_two_tasks(void *wake_at) {
    edo_task *first = spawn(claim, wake_at), *second = spawn(claim, wake_at);
    CHECK_OK(finish(first) + finish(second));
    EDO_ALWAYS(owners == 1, "one owner");
    return 0;
}

static void *claim_as_thread(void *arg) {
    claim(NULL);
    return NULL;
}

static int claim_in_two_threads(void *arg) {
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++) CHECK_OK(pthread_create(&threads[i], NULL, claim_as_thread, 0));
    for (size_t i = 0; i < 2; i++) CHECK_OK(pthread_join(threads[i], NULL));
    EDO_ALWAYS(owners == 1, "one owner");
    return 0;
}

PLAIN_TEST(a_check_and_an_act_on_an_atomic_are_found_after_a_start_or_a_wait) {
    /* A run has one chance, so a default sweep misses each about once in a hundred. */
    edo_sim_options options = {.seeds = 400, .threads = true};
    edo_instant wake_at = EDO_SIM_BOOT + EDO_MS(1);
    expect_failure(claim_in_two_tasks, NULL, options, EDO_SIM_CHECK, "one owner");
    expect_failure(claim_in_two_tasks, &wake_at, options, EDO_SIM_CHECK, "one owner");
    expect_failure(claim_in_two_threads, NULL, options, EDO_SIM_CHECK, "one owner");
}

static int add_keys(void *arg) {
    static const char *const keys[] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        set_add(keys[i]);
        edo_yield();
    }
    return 0;
}

static int fill_set(void *arg) {
    run_together(add_keys, 0);
    EDO_ALWAYS(set_size() == 3, "each key once");
    return 0;
}

PLAIN_TEST(an_unlocked_table_in_a_library_is_found) {
    expect_found(fill_set, "each key once");
}

/* ---- Replaying and naming ---- */

static uint64_t fingerprint_of(edo_fn test) {
    edo_sim_report report;
    edo_sim_options options = {.seed = 1, .seeds = SLOW ? 8 : 24, .keep_going = true};
    edo_sim_run(test, NULL, &options, &report);
    return report.fingerprint;
}

static int note_size(void *arg) {
    run_together(add_keys, 0);
    return edo_sleep(set_size());
}

PLAIN_TEST(a_run_is_the_same_whether_or_not_its_stubs_are_bound) {
    uint64_t lazy = fingerprint_of(note_size);
    CHECK_EQ(set_find("a") + set_size(), -1);
    CHECK_EQ(fingerprint_of(note_size), lazy);
}

static int sweep_and_shrink(void *arg) {
    edo_sim_options options = {.seed = 1, .shrink = "story", .perfetto = "timeline"};
    return edo_sim_run(count_hits, NULL, &options, NULL);
}

PLAIN_TEST(a_story_a_report_and_a_timeline_name_the_line) {
    if (SLOW) skip_test("it takes hundreds of runs");
    char place[64];
    (void)snprintf(place, sizeof place, "in hit (stepping.c:%d)", LINE_OF_RACE);
    const char *said = capture(sweep_and_shrink, NULL).text;
    CHECK_HAS(said, "is preempted by task");
    const char *first = strstr(read_file("story"), "\nswitch ");
    CHECK(first && strstr(first, " accesses=") && !strstr(first + 1, "\nswitch "));
    expect_failure(count_hits, NULL, (edo_sim_options){.story = "story"}, EDO_SIM_CHECK, "no hit");
    if (!strstr(said, "stepping.c:")) skip_test("this build has no debug information");
    CHECK_HAS(read_file("story"), place);
    CHECK_HAS(read_file("timeline"), place);
}

/* ---- Programs that are right ---- */

static void expect_unharmed(edo_fn fn) {
    for (uint64_t seed = 3; seed < (SLOW ? 8 : 40); seed += 4)
        expect_pass(fn, NULL,
                    (edo_sim_options){.seed = seed, .seeds = 1, .faults = EDO_FAULT_CLOCK});
}

static int compute(void *arg) {
    static volatile long shared;
    double start = (double)edo_random_range(1, 1000), expected = churn(start, 2, &shared);
    for (int i = 0; i < ROUNDS; i++) {
        edo_yield();
        errno = (int)start;
        CHECK(churn(start, 2, &shared) == expected);
        CHECK_EQ(*(volatile int *)&errno, start);
    }
    return 0;
}

static int compute_on_small_stacks(void *arg) {
    run_together(compute, SANITIZED ? 0 : 16 << 10);
    return 0;
}

PLAIN_TEST(registers_the_red_zone_and_errno_are_kept_on_a_small_stack) {
    expect_unharmed(compute_on_small_stacks);
}

static atomic_int traps;

static void count_trap(int number) {
    traps++;
}

static int leave_in_odd_ways(void *arg) {
    sigset_t all, before;
    sigfillset(&all);
    jmp_buf back;
    edo_yield();
    if (!setjmp(back)) longjmp(back, 1);
    edo_yield();
    CHECK_OK(raise(SIGTRAP));
    edo_yield();
    EDO_ON_HOST();
    CHECK_OK(sigprocmask(SIG_BLOCK, &all, &before));
    return sigprocmask(SIG_SETMASK, &before, NULL);
}

static int use_signals(void *arg) {
    run_together(add_keys, 0); /* the simulator may have SIGTRAP by now */
    CHECK(signal(SIGTRAP, count_trap) != SIG_ERR);
    run_together(leave_in_odd_ways, 0);
    CHECK(signal(SIGTRAP, SIG_DFL) == count_trap);
    CHECK_EQ(traps, TASKS);
    return 0;
}

PLAIN_TEST(a_walk_survives_longjmp_a_signal_mask_and_the_programs_own_sigtrap) {
    expect_unharmed(use_signals);
}

static atomic_flag spin_lock = ATOMIC_FLAG_INIT;

static int hit_under_spin_lock(void *arg) {
    while (atomic_flag_test_and_set(&spin_lock)) {
    }
    hits++;
    atomic_flag_clear(&spin_lock);
    return 0;
}

static int count_under_spin_lock(void *arg) {
    edo_task *first = spawn(hit_under_spin_lock, NULL), *second = spawn(hit_under_spin_lock, NULL);
    CHECK_OK(finish(first) + finish(second));
    CHECK_EQ(hits, 2);
    return 0;
}

PLAIN_TEST(a_task_that_spins_on_a_preempted_one_lets_it_go_on) {
    expect_unharmed(count_under_spin_lock);
}

static int hit_often(void *arg) {
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(0, EDO_MS(1))));
        hits++;
    }
    return 0;
}

static int hit_beside_an_idler(void *arg) {
    CHECK_OK(edo_spawn(NULL, sleep_forever, NULL, NULL));
    return hit_often(NULL);
}

static int count_on_two_nodes(void *arg) {
    edo_node *a = NULL, *b = NULL;
    CHECK_OK(edo_sim_node_start(&a, &(edo_node_options){"a", .main = hit_beside_an_idler}));
    CHECK_OK(edo_sim_node_start(&b, &(edo_node_options){"b", .main = hit_beside_an_idler}));
    CHECK_OK(edo_sim_node_wait(a, NULL) + edo_sim_node_wait(b, NULL));
    CHECK_EQ(hits, 2 * ROUNDS);
    return 0;
}

PLAIN_TEST(no_stall_tears_a_variable_that_nodes_share) {
    expect_unharmed(count_on_two_nodes);
}
