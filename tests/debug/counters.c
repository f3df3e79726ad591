/* The workers' counters. */
#include "tests/debug/support.h"

static edo_worker_stats totals(void) {
    edo_worker_stats each[8], sum = {0};
    int workers = edo_runtime_stats(this_run(), each, COUNT(each));
    CHECK(workers >= 1 && workers <= (int)COUNT(each));
    for (int i = 0; i < workers; i++) {
        sum.tasks += each[i].tasks;
        sum.queued += each[i].queued;
        sum.operations += each[i].operations;
        sum.steals += each[i].steals;
        sum.parks += each[i].parks;
        sum.busy += each[i].busy;
    }
    return sum;
}

static int read_for_an_hour(void *stream) {
    EDO_TIMEOUT(EDO_SEC(3600));
    return (int)edo_read(stream, &(char){0}, 1);
}

/* Workers settle at their own pace, but any timer of the run's own would spoil every look. */
TEST(an_idle_run_with_timers_and_connections_makes_no_wake_up) {
    CONNECTED(client, server);
    edo_task *readers[] = {spawn(read_for_an_hour, client), spawn(read_for_an_hour, server)};
    for (int i = 0; i < 1000; i++) CHECK_OK(edo_spawn(NULL, sleep_forever, NULL, NULL));
    uint64_t parks = 0;
    for (int look = 0; look < 20 && parks != 1; look++) {
        parks = totals().parks;
        CHECK_OK(edo_sleep(EDO_MS(250)));
        parks = totals().parks - parks;
    }
    CHECK_EQ(parks, 1); /* for that sleep */
    for (size_t i = 0; i < COUNT(readers); i++) edo_abort(readers[i]);
    for (size_t i = 0; i < COUNT(readers); i++) CHECK_EQ(finish(readers[i]), -ECANCELED);
}

static atomic_size_t settled;

static int wander(void *arg) {
    for (int i = 0; i < 50; i++) edo_yield();
    settled++;
    return sleep_forever(NULL);
}

TEST(tasks_are_counted_from_their_start_to_their_end) {
    edo_task *tasks[40];
    CHECK_EQ(totals().tasks, 1);
    for (size_t i = 0; i < COUNT(tasks); i++)
        tasks[i] = spawn_with(wander, NULL, (edo_spawn_options){.migratable = i % 2});
    AWAIT(settled == COUNT(tasks));
    CHECK_EQ(totals().tasks, 41);
    CHECK_EQ(totals().queued, 0);
    for (size_t i = 0; i < COUNT(tasks); i++) {
        edo_abort(tasks[i]);
        finish(tasks[i]);
    }
    CHECK_EQ(totals().tasks, 1);
}

TEST(new_tasks_and_woken_ones_are_queued, .workers = 1) {
    EDO_AUTO(edo_task) sleeper = spawn(sleep_forever, NULL);
    AWAIT(totals().tasks == 2);
    for (int i = 0; i < 3; i++) start("new", do_nothing, NULL);
    CHECK_EQ(totals().queued, 3);
    edo_abort(sleeper);
    CHECK_EQ(totals().queued, 4);
    AWAIT(totals().queued == 0);
    CHECK_EQ(totals().tasks, 1);
    CHECK_EQ(totals().steals, 0);
}

static int read_a_byte(void *stream) {
    return (int)edo_read(stream, &(char){0}, 1);
}

TEST(an_operation_counts_until_it_completes_or_is_cancelled) {
    CONNECTED(client, server);
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "a", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_file_truncate(file, 1));
    CHECK_EQ(totals().operations, 0);
    edo_task *served = spawn(read_a_byte, server), *aborted = spawn(read_a_byte, client);
    AWAIT(totals().operations == 2);
    CHECK_EQ(edo_write(client, "x", 1), 1);
    CHECK_EQ(finish(served), 1);
    CHECK_EQ(totals().operations, 1);
    edo_abort(aborted);
    CHECK_EQ(finish(aborted), -ECANCELED);
    CHECK_EQ(totals().operations, 0);
}

TEST(computing_is_busy_time_at_once_and_sleeping_is_not, .workers = 1, .seeds = 2) {
    edo_worker_stats before = totals();
    for (edo_instant end = edo_after(EDO_MS(10)); edo_now() < end;) {
    }
    CHECK_GE(totals().busy - before.busy, EDO_MS(10));
    CHECK_EQ(totals().parks, before.parks);

    edo_instant began = edo_now();
    before = totals();
    CHECK_OK(edo_sleep(EDO_MS(100)));
    edo_worker_stats after = totals();
    CHECK_GE(after.parks, before.parks + 1);
    edo_duration idle = edo_now() - began - (after.busy - before.busy);
    CHECK_GE(idle, SIMULATED ? EDO_MS(100) : EDO_MS(1));
}

static int keep_the_run(void *out) {
    edo_worker_stats stats[2] = {[1].parks = 77};
    CHECK_OK(edo_runtime_get(out));
    CHECK_EQ(edo_runtime_stats(this_run(), NULL, 0), 3);
    CHECK_EQ(edo_runtime_stats(this_run(), stats, 1), 3);
    CHECK_EQ(stats[1].parks, 77);
    CHECK_EQ(edo_runtime_stats(this_run(), NULL, 1), -EINVAL);
    return 0;
}

PLAIN_TEST(bad_arguments_and_a_run_that_is_over_give_errors) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_run(keep_the_run, (void *)&runtime, &(edo_options){.workers = 3}));
    CHECK_EQ(edo_runtime_stats(runtime, NULL, 0), -ESHUTDOWN);
    CHECK_EQ(edo_runtime_dump(runtime, STDERR_FILENO), -ESHUTDOWN);
    CHECK_EQ(edo_runtime_stats(NULL, NULL, 0), -EINVAL);
    CHECK_EQ(edo_runtime_dump(NULL, STDERR_FILENO), -EINVAL);
    CHECK_EQ(edo_dump(STDERR_FILENO), -EPERM);
}

#ifndef SIM
static int raise_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

TEST(a_task_that_a_peer_takes_is_a_steal, .workers = 2) {
    static atomic_bool ran;
    start("stolen", raise_flag, &ran);
    while (!ran) {
    }
    CHECK_EQ(totals().steals, 1);
}
#endif
