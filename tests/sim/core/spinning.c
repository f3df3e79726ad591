/* A task that spins for a virtual second fails the run. Bursts of work, jobs and threads do not. */
#include "tests/support/fixtures.h"

#include <poll.h>

static int read_the_clock_until(void *end) {
    while (edo_now() < *(edo_instant *)end) {
    }
    return 0;
}

static int read_the_clock(void *arg) {
    return read_the_clock_until(&(edo_instant){EDO_FOREVER});
}

static int yield_in_a_loop(void *arg) {
    while (edo_yield() == 0) {
    }
    return 0;
}

static int poll_in_a_loop(void *arg) {
    while (poll(NULL, 0, 0) == 0) {
    }
    return 0;
}

static int select_on_an_empty_set(void *arg) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    while (edo_select((edo_case[]){edo_on_joined(set, NULL)}, 1) >= 0) {
    }
    return 0;
}

static int try_in_a_loop(void *arg) {
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, 1, 1));
    while (edo_chan_try_recv(chan, &(char){0}) == -EAGAIN) {
    }
    return 0;
}

struct spinners {
    edo_fn fn;
    int count;
};

static int spawn_spinners(void *arg) {
    const struct spinners *spinners = arg;
    for (int i = 0; i < spinners->count; i++) CHECK_OK(edo_spawn(NULL, spinners->fn, NULL, NULL));
    return edo_sleep(EDO_SEC(2));
}

/* The time limit shows that the run fails soon after its second. */
static void expect_spin(edo_fn fn, int count, const char *name) {
    if (SLOW) skip_test("millions of steps take too long");
    edo_sim_options options = {.seeds = 1, .time_limit = EDO_MS(1100)};
    edo_sim_report report = expect_failure(spawn_spinners, &(struct spinners){fn, count}, options,
                                           EDO_SIM_LIMIT, "has spun for a virtual second");
    CHECK_HAS(report.failure, name);
}

PLAIN_TEST(a_loop_that_reads_the_clock_fails) {
    expect_spin(read_the_clock, 1, "read_the_clock");
}

PLAIN_TEST(a_loop_that_yields_fails) {
    expect_spin(yield_in_a_loop, 1, "yield_in_a_loop");
}

PLAIN_TEST(a_loop_that_polls_in_libc_fails) {
    expect_spin(poll_in_a_loop, 1, "poll_in_a_loop");
}

PLAIN_TEST(a_loop_of_calls_that_never_yield_fails) {
    expect_spin(try_in_a_loop, 1, "try_in_a_loop");
}

PLAIN_TEST(a_hundred_loops_whose_select_is_always_ready_fail) {
    expect_spin(select_on_an_empty_set, 100, "select_on_an_empty_set");
}

TEST(a_burst_of_work_takes_no_time, .seeds = 2) {
    edo_instant start = edo_now();
    for (int i = 0; i < 3000; i++) CHECK_OK(edo_yield());
    CHECK_EQ(edo_now(), start);
}

static int yield_and_poll_a_little(void *arg) {
    for (int i = 0; i < 1200; i++) CHECK_OK(poll(NULL, 0, 0) || edo_yield());
    return 0;
}

static int run_a_crowd(void *arg) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    for (int i = 0; i < 1000; i++)
        CHECK_OK(edo_joinset_spawn(set, NULL, yield_and_poll_a_little, NULL, NULL));
    while (edo_joinset_next(set, NULL) == 0) {
    }
    CHECK_GE(edo_now(), EDO_SIM_BOOT + EDO_SEC(1));
    return 0;
}

/* Each was blamed for the time that the others took. */
PLAIN_TEST(a_crowd_of_tasks_that_each_do_little_is_no_spin) {
    if (SLOW) skip_test("millions of steps take too long");
    CHECK_OK(edo_run(run_a_crowd, NULL, &(edo_options){.workers = 1}));
}

static int poll_for(void *duration) {
    edo_instant end = edo_after(*(edo_duration *)duration);
    while (edo_now() < end) CHECK_OK(poll(NULL, 0, 0));
    return 0;
}

static int poll_in_every_way_that_is_allowed(void *arg) {
    edo_duration part = EDO_MS(550), whole = EDO_MS(1100);
    poll_for(&part);
    CHECK_OK(edo_sleep(1));
    poll_for(&part);
    return edo_block_in_place(poll_for, &whole);
}

PLAIN_TEST(a_wait_ends_a_spin_and_a_job_may_poll) {
    if (SLOW) skip_test("millions of steps take too long");
    CHECK_OK(edo_run(poll_in_every_way_that_is_allowed, NULL, NULL));
}

static int sleep_long(void *arg) {
    return edo_sleep(EDO_SEC(1));
}

/* Each stall began the count anew, so under clock faults a spin could go on for hours. */
TEST(a_busy_loop_moves_the_clock_although_it_is_often_stalled, .seeds = 1, .workers = 2) {
    enum { STALLS = 10, READS = 1500 };
    EDO_AUTO(edo_token) token = NULL;
    CHECK_OK(edo_token_new(&token, NULL));
    CHECK_OK(edo_spawn(NULL, sleep_long, NULL, NULL));
    edo_instant began = edo_now();
    for (int i = 0; i < STALLS; i++) {
        for (int j = 0; j < READS; j++) (void)edo_now();
        CHECK_OK(
            edo_sim_inject(&(edo_fault){EDO_INJECT_STALL, EDO_AT_RETURN, .node = "test",
                                        .path = "edo_token_cancelled", .duration = EDO_MS(10)}));
        CHECK(!edo_token_cancelled(token));
    }
    CHECK_EQ(edo_now() - began, STALLS * EDO_MS(10) + EDO_MS(1));
}

/* A stall was taken for a wait, which ends a spin. */
TEST(a_spin_outlasts_a_stall_and_once_it_is_long_gets_no_more, .seeds = 1, .workers = 2) {
    EDO_AUTO(edo_token) token = NULL;
    CHECK_OK(edo_token_new(&token, NULL));
    CHECK_OK(edo_spawn(NULL, sleep_long, NULL, NULL));
    for (int round = 0; round < 2; round++) {
        edo_instant end = edo_after(EDO_MS(3));
        read_the_clock_until(&end);
        CHECK_OK(
            edo_sim_inject(&(edo_fault){EDO_INJECT_STALL, EDO_AT_RETURN, .node = "test",
                                        .path = "edo_token_cancelled", .duration = EDO_MS(10)}));
        CHECK(!edo_token_cancelled(token));
        CHECK_EQ(edo_now() - end, round == 0 ? EDO_MS(10) : 0);
    }
}
