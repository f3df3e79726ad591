/* The canary, on planted leaks. */
#include "tests/sim/runner/race.h"
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEAP "likely source: the address of a heap block"

static edo_sim_report diverges(edo_fn test, void *arg, const char *part) {
    edo_sim_options options = {.seed = 1, .seeds = 1};
    CHECK_OK(edo_sim_run(test, arg, &options, NULL));
    unlink("seen");
    options.check_determinism = true;
    return expect_failure(test, arg, options, EDO_SIM_DIVERGED, part);
}

PLAIN_TEST(a_deterministic_test_passes_with_the_same_fingerprint) {
    edo_sim_report twice = expect_pass(race, NULL, (edo_sim_options){.faults = EDO_FAULT_ALL});
    edo_sim_report once;
    edo_sim_options options = {.seed = 1, .seeds = twice.seeds_run, .faults = EDO_FAULT_ALL};
    CHECK_OK(edo_sim_run(race, NULL, &options, &once));
    CHECK_EQ(once.fingerprint, twice.fingerprint);
}

static void *on_heap(size_t size) {
    return malloc(size);
}

static int act_on_heap_order(void *size) {
    void *first = on_heap(*(const size_t *)size);
    void *second = on_heap(*(const size_t *)size);
    int rc = edo_sleep((uintptr_t)first < (uintptr_t)second ? 1 : 2);
    free(first);
    free(second);
    return rc;
}

static int act_on_handle_order(void *arg) {
    EDO_AUTO(edo_mutex) first = NULL;
    EDO_AUTO(edo_mutex) second = NULL;
    CHECK(edo_mutex_new(&first) == 0 && edo_mutex_new(&second) == 0);
    return edo_sleep((uintptr_t)first < (uintptr_t)second ? 1 : 2);
}

static int act_on_an_address(void *on_stack) {
    void *block = on_heap(100);
    int rc = edo_sleep((edo_duration)((uintptr_t)(on_stack ? &block : block) % 1000003));
    free(block);
    return rc;
}

PLAIN_TEST(ordering_by_pointer_value_is_caught) {
    if (SANITIZED) skip_test("the sanitizer's allocator decides the order");
    for (size_t size = 8; size < 5000; size *= 5) diverges(act_on_heap_order, &size, HEAP);
    diverges(act_on_handle_order, NULL, HEAP);
}

PLAIN_TEST(hashing_an_address_is_caught) {
    diverges(act_on_an_address, NULL, "likely source: the address of");
    diverges(act_on_an_address, &(int){0}, "likely source: the address of");
}

__attribute__((noinline)) static int sleep_by(const volatile uint8_t *byte) {
    return edo_sleep(*byte); /* NOLINT(clang-analyzer-core.CallAndMessage): the planted leak */
}

static int act_on_garbage(void *on_stack) {
    uint8_t frame[2000];
    uint8_t *volatile block = on_stack ? frame : on_heap(sizeof frame);
    int rc = sleep_by(block + 500);
    if (!on_stack) free(block);
    return rc;
}

PLAIN_TEST(uninitialised_memory_is_caught) {
    if (SANITIZED) skip_test("the sanitizer fills new memory with a pattern");
    diverges(act_on_garbage, NULL, "likely source: memory that was never written");
    diverges(act_on_garbage, &(int){0}, "likely source: memory that was never written");
}

static int act_on_the_cycle_counter(void *arg) {
#ifdef __x86_64__
    uint64_t cycles = __builtin_ia32_rdtsc();
#else
    uint64_t cycles = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
#endif
    return edo_sleep((edo_duration)(cycles % EDO_SEC(1000)));
}

PLAIN_TEST(the_cycle_counter_is_caught) {
    edo_sim_report report = diverges(act_on_the_cycle_counter, NULL, "even at the same addresses");
#ifdef __x86_64__
    /* A sanitizer reads the counter first, through the real clock. */
    CHECK_HAS(report.failure, SANITIZED ? "rdtsc" : "likely source: rdtsc, in ");
#else
    CHECK_HAS(report.failure, "likely source: outside the run");
#endif
}

/* State in a real file. */
static bool has_run_before(void) {
    EDO_ON_HOST();
    bool seen = access("seen", F_OK) == 0;
    write_file("seen", "");
    return seen;
}

static int draw_differently(void *arg) {
    CHECK_OK(edo_sleep(EDO_MS(5)));
    return has_run_before() ? edo_sleep(EDO_MS(2)) : edo_random_u64() == 0;
}

PLAIN_TEST(the_first_diverging_draw_is_named_as_both_runs_made_it) {
    diverges(draw_differently, NULL,
             "the runs diverge at draw 3: the first made \"edo_random_u64\" by task 1 at "
             "0.005000000 s, the second \"next task\" of 1 at 0.007000000 s");
}

static int stop_early_the_second_time(void *arg) {
    return has_run_before() ? 0 : edo_yield();
}

PLAIN_TEST(a_second_run_that_stops_early_fails) {
    diverges(stop_early_the_second_time, NULL, "the second \"end\"");
}

static int fail_the_second_time(void *arg) {
    return has_run_before();
}

PLAIN_TEST(the_second_run_is_judged_in_full) {
    edo_sim_options options = {.seeds = 1, .check_determinism = true};
    expect_failure(fail_the_second_time, NULL, options, EDO_SIM_RESULT, "second run");
}

/* ---- The report ---- */

static int sweep_under_the_canary(void *test) {
    edo_sim_options options = {.seed = 1, .seeds = 1, .check_determinism = true};
    return edo_sim_run((edo_fn)test, NULL, &options, NULL);
}

static const char *report_of(edo_fn test) {
    struct captured sweep = capture(sweep_under_the_canary, (void *)test);
    CHECK_EQ(sweep.status, 1);
    return sweep.text;
}

/* Each run has another count, and so has each run that explains the failure. */
static int *runs;

static int count_run(void) {
    return ++*runs;
}

static void start_counting(void) {
    runs = mmap(NULL, sizeof *runs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(runs != MAP_FAILED);
}

__attribute__((noinline)) static void sleep_briefly(void) {
    CHECK_OK(edo_sleep(1));
}

__attribute__((noinline)) static void sleep_longer(void) {
    CHECK_OK(edo_sleep(2));
}

static int write_the_count_and_act_on_it(void *arg) {
    int count = count_run() % 2, file = open("/data", O_WRONLY | O_CREAT, 0600);
    CHECK_EQ(write(file, "same", 4), 4);
    CHECK_EQ(dprintf(file, "this run is %s", count ? "odd " : "even"), 16);
    edo_log("count %d", count);
    (count ? sleep_briefly : sleep_longer)();
    return close(file);
}

PLAIN_TEST(the_report_has_both_backtraces_and_the_first_bytes_that_differ) {
    start_counting();
    const char *report = report_of(write_the_count_and_act_on_it);
    CHECK_HAS(report, "likely source: outside the run");
    CHECK_HAS(report, "on node test wrote to /data at offset 4 in dprintf\n"
                      "    they differ at byte 12; from byte 4 on:\n"
                      "    the first's 16 bytes have  \" run is odd \"\n"
                      "    the second's 16 bytes have \" run is even\"\n"
                      "    from ");
    CHECK_HAS(report, "the first line of the log that differs");
    CHECK_HAS(report, "have \"count 0\"\n");
    const char *first =
        strstr(report, "in the first run, task 1 \"root\" on node test had run last");
    const char *second =
        strstr(report, "in the second run, task 1 \"root\" on node test had run last");
    CHECK(first && second > first);
    CHECK_HAS(second, "from sleep_longer (");
    CHECK_LACKS(second, "sleep_briefly");
    CHECK_HAS(first, "from sleep_briefly (");
}

static int send_the_count(void *arg) {
    int ends[2], count = count_run() % 2;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_EQ(write(ends[0], "\x01\xff", 1 + (size_t)count), 1 + count);
    return 0;
}

PLAIN_TEST(bytes_that_are_sent_are_compared_too) {
    start_counting();
    CHECK_HAS(report_of(send_the_count), "sent on a Unix socket in write\n"
                                         "    they differ at byte 1; from byte 0 on:\n"
                                         "    the first's 2 bytes have  01 ff\n"
                                         "    the second's 1 bytes have 01\n");
}

static int differ_only_in_the_second_run(void *arg) {
    (count_run() == 2 ? sleep_longer : sleep_briefly)();
    return 0;
}

PLAIN_TEST(a_divergence_that_does_not_come_again_still_has_the_first_runs_backtrace) {
    start_counting();
    const char *report = report_of(differ_only_in_the_second_run);
    CHECK_HAS(report, "further runs did not diverge");
    CHECK_HAS(strstr(report, "in the first run"), "from sleep_briefly (");
}

static int sleep_by_thread_id(void *arg) {
    return edo_sleep((edo_duration)(pthread_self() % 1000003));
}

static void *sleep_on_a_thread(void *arg) {
    CHECK_OK(sleep_by_thread_id(NULL));
    return NULL;
}

TEST(a_threads_pthread_t_is_the_same_in_both_runs, .seeds = 1, .threads = true) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, sleep_on_a_thread, NULL));
    CHECK_OK(pthread_join(thread, NULL));
}
