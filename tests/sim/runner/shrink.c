/* Shrinking. */
#include "tests/support/fixtures.h"

static int count_lines(const char *text, const char *start) {
    int count = 0;
    for (; (text = strstr(text, start)); text++) count++;
    return count;
}

/* Gives the story, having seen it fail for the same cause. */
static const char *shrink(edo_fn test, edo_sim_options options, const char *cause) {
    options.shrink = "story";
    expect_failure(test, NULL, options, EDO_SIM_CHECK, cause);
    options = (edo_sim_options){.story = "story"};
    expect_failure(test, NULL, options, EDO_SIM_CHECK, cause);
    return read_file("story");
}

static int write_on_and_on(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    for (edo_file_open(&file, "a b%", O_RDWR | O_CREAT, 0600); edo_sleep(EDO_MS(20)) == 0;)
        edo_file_write_at(file, "data", 4, 0);
    return 0;
}

static int need_both_to_reboot(void *arg) {
    edo_node *nodes[5];
    for (size_t i = 0; i < COUNT(nodes); i++)
        CHECK_OK(edo_sim_node_start(&nodes[i], &(edo_node_options){(char[]){(char)('a' + i), '\0'},
                                                                   .main = write_on_and_on}));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_KILL, 5));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_CLOG, 10));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 0.1));
    CHECK_OK(edo_sleep(EDO_SEC(5)));
    EDO_ALWAYS(edo_sim_node_boots(nodes[1]) == 1 || edo_sim_node_boots(nodes[3]) == 1,
               "b or d stays up");
    return 0;
}

PLAIN_TEST(of_more_than_50_faults_the_two_that_matter_are_left) {
    if (SLOW) skip_test("it takes hundreds of runs");
    edo_sim_options options = {.seeds = 1, .faults = EDO_FAULT_ALL};
    edo_sim_report whole =
        expect_failure(need_both_to_reboot, NULL, options, EDO_SIM_CHECK, "stays");
    CHECK_GE(whole.fault_counts[EDO_INJECT_ANY], 50);
    const char *story = shrink(need_both_to_reboot, options, "b or d stays up");
    CHECK_EQ(count_lines(story, "\nfault "), 2);
    CHECK_EQ(count_lines(story, "\nswitch "), 0);
    CHECK(strstr(story, "node=b") && strstr(story, "node=d"));
}

static int balance;

static int deposit(void *arg) {
    for (int i = 0; i < 20; i++) edo_yield();
    int before = balance;
    edo_yield();
    balance = before + 1;
    return 0;
}

static int deposit_at_once(void *arg) {
    edo_task *tasks[4];
    for (size_t i = 0; i < COUNT(tasks); i++) tasks[i] = spawn(deposit, NULL);
    for (size_t i = 0; i < COUNT(tasks); i++) finish(tasks[i]);
    EDO_ALWAYS(balance == COUNT(tasks), "no deposit is lost");
    return 0;
}

PLAIN_TEST(a_race_shrinks_to_its_one_forced_switch) {
    if (SLOW) skip_test("it takes hundreds of runs");
    const char *story = shrink(deposit_at_once, (edo_sim_options){.seeds = 200, .workers = 1},
                               "no deposit is lost");
    CHECK_EQ(count_lines(story, "\nswitch "), 1);
    CHECK_HAS(story, "on node test interrupts task");
}

static int fail_by_the_number_of_errors(void *arg) {
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_ERROR, 0.5));
    int errors = 0;
    for (int i = 0; i < (SLOW ? 6 : 30); i++) errors += edo_fs_remove("a b%") == -EIO;
    EDO_ALWAYS(errors < 2, "few errors");
    return 1;
}

PLAIN_TEST(the_cause_stays_the_same_though_less_would_fail_otherwise) {
    if (SLOW) skip_test("it takes hundreds of runs");
    const char *story =
        shrink(fail_by_the_number_of_errors, (edo_sim_options){.seeds = 1}, "few errors");
    CHECK_EQ(count_lines(story, "path=a%20b%25"), 2);
}

/* Only the last of a round's allocations must not fail. Disk stalls put the rounds off. */
static int allocate_in_rounds(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "f", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_DISK_STALL, 0.5));
    CHECK_OK(edo_sim_aim(EDO_INJECT_FAILED_ALLOCATION, "test", NULL, NULL));
    for (int round = 0; round < 20; round++) {
        edo_file_sync(file);
        if (round == 10) CHECK_OK(edo_sim_set_rate(EDO_INJECT_FAILED_ALLOCATION, 0.2));
        for (int i = 0; i < 3; i++) {
            void *volatile block = malloc(1);
            EDO_ALWAYS(block || i < 2, "the last is there");
            free(block);
        }
    }
    return 0;
}

PLAIN_TEST(a_fault_at_a_call_sheds_those_that_only_brought_the_call_to_its_time) {
    if (SLOW) skip_test("it takes hundreds of runs");
    for (uint64_t seed = 100; seed <= 300; seed += 100) {
        edo_sim_options options = {.seed = seed, .seeds = 20};
        const char *story = shrink(allocate_in_rounds, options, "the last is there");
        CHECK_EQ(count_lines(story, "\nfault "), 1);
        CHECK_EQ(count_lines(story, "\nswitch "), 0);
        CHECK_HAS(story, "\nfault failed-allocation ");
    }
}
