/* Blocking work, by example. */
#include "tests/support/tasks.h"

TEST(blocking_calls_refuse_bad_arguments) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_EQ(edo_runtime_get(NULL), -EINVAL);
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_EQ(edo_spawn_blocking(NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_block_in_place(NULL, NULL), -EINVAL);
    CHECK_EQ(edo_runtime_spawn(NULL, NULL, sleep_forever, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_runtime_spawn_blocking(NULL, NULL, sleep_forever, NULL), -EINVAL);
    CHECK_EQ(edo_runtime_spawn_blocking(runtime, NULL, NULL, NULL), -EINVAL);
    CHECK_COUNTED(edo_runtime, runtime);
}

PLAIN_TEST(outside_a_run_work_can_only_be_done_in_place) {
    edo_runtime *runtime = NULL;
    CHECK_EQ(edo_runtime_get(&runtime), -EPERM);
    CHECK_EQ(edo_spawn_blocking(NULL, sleep_forever, NULL), -EPERM);
    CHECK_EQ(edo_block_in_place(read_int, &(int){7}), 7);
    CHECK_EQ(edo_local_set(&(edo_local){0}, &runtime), -EPERM);
}

static int work_under_job_rules(void *arg) {
    edo_listener *listener = NULL;
    CHECK_EQ(edo_tcp_listen(&listener, "127.0.0.1:0", NULL), -EPERM);
    CHECK_EQ(edo_fs_mkdir("made", 0700), -EPERM);
    CHECK_OK(edo_sleep(EDO_US(100)));
    CHECK_EQ(edo_block_in_place(read_int, arg), read_int(arg));
    CHECK_EQ(edo_fs_mkdir("made", 0700), -EPERM);
    CHECK_EQ(finish(start_as(JOB, read_int, arg)), read_int(arg));
    return finish(start(read_int, arg));
}

TEST(blocking_work_may_wait_and_spawn_but_not_use_sockets_or_files) {
    CHECK_EQ(finish(start_as(JOB, work_under_job_rules, &(int){5})), 5);
    CHECK_EQ(edo_block_in_place(work_under_job_rules, &(int){6}), 6);
    CHECK_OK(edo_fs_mkdir("made", 0700));
}

static int nap(void *arg) {
    return edo_cancelled() ? -1 : edo_sleep(EDO_MS(1));
}

TEST(work_in_place_sees_neither_abort_nor_deadline) {
    EDO_TIMEOUT(0);
    edo_abort(edo_task_current());
    CHECK_OK(edo_block_in_place(nap, NULL));
    CHECK_EQ(edo_yield(), -ECANCELED);
}

BODY(receive, edo_chan_recv(it, NULL))
BODY(send_one, edo_chan_send(it, NULL))

TEST(other_tasks_go_on_during_work_in_place) {
    NEW(edo_chan, chan, 0, 0);
    edo_task *sender = start(send_one, chan);
    CHECK_OK(edo_block_in_place(receive, chan));
    CHECK_OK(finish(sender));
}

static int act_as(void *caller) {
    CHECK(edo_task_current() == caller);
    CHECK_EQ(edo_join(caller, NULL), -EDEADLK);
    CHECK_EQ(edo_abort_and_join(caller), -EDEADLK);
    return 0;
}

BODY(call_once, edo_once_call(it, sleep_forever, NULL))
BODY(call_once_in_place, edo_block_in_place(call_once, it))

/* On a pool thread it was a stranger, and hung where the simulator gave -EDEADLK. */
TEST(work_in_place_counts_as_its_caller) {
    NEW(edo_once, once);
    CHECK_OK(edo_block_in_place(act_as, edo_task_current()));
    CHECK_EQ(edo_once_call(once, call_once_in_place, once), -EDEADLK);
    CHECK(!edo_cancelled());
}

static int use_a_deep_stack(void *arg) {
    volatile char frame[1 << 20];
    frame[0] = 1;
    return frame[0];
}

TEST(a_job_has_a_threads_stack, .seeds = 2) {
    CHECK_EQ(finish(start_as(JOB, use_a_deep_stack, NULL)), 1);
}

/* ---- The end of the run ---- */

static atomic_int latecomers;

static int arrive_late(void *arg) {
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    EDO_SHIELD();
    CHECK_OK(edo_sleep(EDO_MS(1)));
    latecomers++;
    return 0;
}

static int spawn_as_the_run_ends(void *arg) {
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    for (enum runner runner = 0; runner < RUNNERS; runner++)
        edo_task_unref(start_as(runner, arrive_late, NULL));
    return edo_block_in_place(nap, NULL);
}

static int leave_spawners_behind(void *arg) {
    for (enum runner runner = 0; runner < RUNNERS; runner++)
        edo_task_unref(start_as(runner, spawn_as_the_run_ends, NULL));
    return 0;
}

PLAIN_TEST(work_spawned_while_the_run_ends_starts_aborted_can_sleep_and_is_awaited) {
    for (unsigned run = 0; run < 12; run++) {
        latecomers = 0;
        edo_options options = {.workers = 1 + run % 3, .blocking_threads = run % 2};
        CHECK_OK(edo_run(leave_spawners_behind, NULL, &options));
        CHECK_EQ(latecomers, RUNNERS * RUNNERS);
    }
}

/* ---- A run inside a run ---- */

BODY(run_again, edo_run(read_int, &(int){0}, NULL))

#ifdef SIM
static int nest_unjoined(void *runner) {
    edo_task_unref(start_as(*(enum runner *)runner, run_again, NULL));
    return 0;
}

BODY(nest_in_place, edo_block_in_place(run_again, NULL) * 0)

PLAIN_TEST(a_nested_run_fails_the_seed_even_if_nobody_looks_at_its_result) {
    edo_sim_options options = {.seeds = 1};
    for (enum runner runner = 0; runner < RUNNERS; runner++)
        expect_failure(nest_unjoined, &runner, options, EDO_SIM_ESCAPE, "edo_run");
    expect_failure(nest_in_place, NULL, options, EDO_SIM_ESCAPE, "edo_run");
}

static atomic_int spins;

static int spin(void *arg) {
    while (edo_yield() == 0) spins++;
    return 0;
}

static int make_ready_calls(void *chan) {
    int before = spins;
    for (int i = 0; i < 1000; i++) CHECK_OK(edo_chan_send(chan, NULL));
    return spins - before;
}

TEST(a_simulated_job_is_one_step_of_a_new_task) {
    NEW(edo_chan, chan, 0, EDO_UNBOUNDED);
    edo_task *spinner = start(spin, NULL);
    edo_task *job = start_as(JOB, make_ready_calls, chan);
    CHECK_EQ(edo_chan_size(chan) % 1000, 0);
    CHECK_EQ(edo_task_id(job), edo_task_id(spinner) + 1);
    CHECK_EQ(finish(job), 0);
    CHECK_OK(cancel(spinner));
}
#else
TEST(a_nested_run_is_refused) {
    for (enum runner runner = 0; runner < RUNNERS; runner++)
        CHECK_EQ(finish(start_as(runner, run_again, NULL)), -EDEADLK);
    CHECK_EQ(edo_block_in_place(run_again, NULL), -EDEADLK);
}
#endif
