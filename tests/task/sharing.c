/* How tasks share a worker: priorities and time slices. */
#include "tests/support/tasks.h"

#include <unistd.h>

static edo_task *start_here(edo_fn fn, void *arg, bool high_priority) {
    edo_task *task = NULL;
    CHECK_OK(
        edo_spawn(&task, fn, arg,
                  &(edo_spawn_options){.worker = EDO_THIS_WORKER, .high_priority = high_priority}));
    return task;
}

static atomic_int steps; /* that the ordinary tasks have taken */
static atomic_bool stop, has_yielded;

BODY(take_step, steps++)
BODY(tell_steps, steps)

static int step_until_stopped(void *arg) {
    for (; !stop; steps++) CHECK_OK(edo_yield());
    return 0;
}

/* ---- Priority ---- */

enum { CROWD = 300 };

TEST(a_new_task_of_high_priority_starts_before_the_ordinary_ones) {
    edo_task *ordinary[CROWD], *urgent[3];
    for (size_t i = 0; i < CROWD; i++) {
        ordinary[i] = start_here(take_step, NULL, false);
        if (i % 100 == 50) urgent[i / 100] = start_here(tell_steps, NULL, true);
    }
    for (size_t i = 0; i < COUNT(urgent); i++) CHECK_EQ(finish(urgent[i]), 0);
    for (size_t i = 0; i < CROWD; i++) finish(ordinary[i]);
}

BODY(wait_and_take_step, edo_token_wait(it) ? -1 : steps++)
BODY(wait_and_tell_steps, edo_token_wait(it) ? -1 : steps)

TEST(a_woken_task_of_high_priority_runs_before_those_woken_earlier, .seeds = 10) {
    NEW(edo_token, first, NULL);
    NEW(edo_token, second, NULL);
    edo_task *ordinary[CROWD], *urgent = start_here(wait_and_tell_steps, second, true);
    for (size_t i = 0; i < CROWD; i++) ordinary[i] = start_here(wait_and_take_step, first, false);
    for (size_t i = 0; i < CROWD; i++) settle(ordinary[i]);
    settle(urgent);
    edo_token_cancel(first);
    edo_token_cancel(second);
    usleep(1000); /* meanwhile the simulator finds the worker held, and sets them all aside */
    CHECK_EQ(finish(urgent), 0);
    for (size_t i = 0; i < CROWD; i++) CHECK_GE(finish(ordinary[i]), 0);
}

static int yield_and_wait(void *token) {
    while (steps < CROWD) CHECK_OK(edo_yield());
    has_yielded = true;
    return wait_and_tell_steps(token);
}

TEST(a_yield_lets_the_ordinary_ones_run_and_a_later_wake_has_priority_again, .seeds = 5) {
    NEW(edo_token, token, NULL);
    edo_task *ordinary[CROWD], *urgent = start_here(yield_and_wait, token, true);
    for (size_t i = 0; i < CROWD; i++) ordinary[i] = start_here(step_until_stopped, NULL, false);
    while (!has_yielded) CHECK_OK(edo_yield());
    settle(urgent);
    int before = steps;
    edo_token_cancel(token);
    CHECK_EQ(finish(urgent), before);
    stop = true;
    for (size_t i = 0; i < CROWD; i++) CHECK_OK(finish(ordinary[i]));
}

BODY(ready_call, edo_sleep(0))
BODY(plain_yield, edo_yield())
BODY(yield_if_due, edo_yield_if_due())

static int repeat_until_a_step(void *call) {
    while (steps == 0) CHECK_OK((*(edo_fn *)call)(NULL));
    return 0;
}

TEST(no_loop_of_high_priority_starves_an_ordinary_task) {
    edo_fn calls[] = {ready_call, plain_yield, yield_if_due};
    for (size_t i = 0; i < COUNT(calls); i++) {
        steps = 0;
        edo_task *one = start_here(repeat_until_a_step, &calls[i], true);
        edo_task *other = start_here(repeat_until_a_step, &calls[i], true);
        finish(start_here(take_step, NULL, false));
        CHECK_OK(finish(one) || finish(other));
    }
}

static edo_notify *turns[2];

static int play_until_a_step(void *own) {
    edo_notify *other = turns[own == turns[0]];
    for (edo_notify_one(other); steps == 0; edo_notify_one(other)) CHECK_OK(edo_notify_wait(own));
    edo_notify_one(other);
    return 0;
}

TEST(nor_do_two_that_wake_each_other) {
    NEW(edo_notify, ping);
    NEW(edo_notify, pong);
    turns[0] = ping;
    turns[1] = pong;
    edo_task *one = start_here(play_until_a_step, ping, true);
    edo_task *other = start_here(play_until_a_step, pong, true);
    finish(start_here(take_step, NULL, false));
    CHECK_OK(finish(one) || finish(other));
}

static int beat_until_a_step(void *arg) {
    for (int beats = 0; steps == 0; beats++) {
        CHECK_LE(beats, 2000);
        CHECK_OK(usleep(200));
        CHECK_OK(edo_sleep(1));
    }
    return 0;
}

static int step_later(void *arg) {
    CHECK_OK(edo_sleep(EDO_MS(20)));
    return take_step(arg);
}

TEST(nor_do_three_of_which_one_is_always_due, .seeds = 3) {
    edo_task *beaters[3];
    for (size_t i = 0; i < COUNT(beaters); i++)
        beaters[i] = start_here(beat_until_a_step, NULL, true);
    finish(start_here(step_later, NULL, false));
    for (size_t i = 0; i < COUNT(beaters); i++) CHECK_OK(finish(beaters[i]));
}

/* ---- Time slices ---- */

/* Stands for computing. Only a sleep takes virtual time, and it holds the worker as well. */
static void work_for(edo_duration duration) {
    if (SIMULATED) usleep((useconds_t)(duration / EDO_US(1)));
    for (edo_instant end = edo_after(duration); !SIMULATED && edo_now() < end;) {
    }
}

/* Counts the yields of its run, whoever runs next. */
static edo_task_provider inner;
static int yields;

static void count_yield(void *context, edo_task *self) {
    yields++;
    inner.yield(inner.context, self);
}

static void wrap(edo_providers *providers, void *arg) {
    inner = *providers->task;
    providers->task->yield = count_yield;
}

static void run_counting(edo_fn root) {
#ifdef SIM
    expect_pass(root, NULL, (edo_sim_options){.wrap_providers = wrap});
#else
    CHECK_OK(edo_run(root, NULL, &(edo_options){.workers = 1, .wrap_providers = wrap}));
#endif
}

static int calls_until_yield(edo_duration spacing) {
    int calls = 0;
    for (int before = yields; yields == before; calls++) {
        if (spacing) work_for(spacing);
        CHECK_OK(edo_yield_if_due());
    }
    return calls;
}

static int yield_in_a_tight_loop(void *arg) {
    enum { SLICES = 100 };
    edo_instant began = edo_now();
    int calls = 0;
    for (int i = 0; i < SLICES; i++) calls += calls_until_yield(0);
    CHECK_GE(calls, 20 * SLICES);
    if (!SIMULATED) CHECK_GE(edo_now() - began, SLICES * EDO_US(90));
    return 0;
}

PLAIN_TEST(most_calls_of_a_tight_loop_do_not_yield) {
    run_counting(yield_in_a_tight_loop);
}

static int yield_at_changing_spacings(void *arg) {
    CHECK_LE(calls_until_yield(EDO_US(200)), 2);
    CHECK_LE(calls_until_yield(EDO_US(200)), SIMULATED ? 2 : 1);
    CHECK_LE(calls_until_yield(EDO_US(30)), 5);
    CHECK_LE(calls_until_yield(EDO_US(5)), 25);
    for (int fast = 1; fast < 300; fast += 37) {
        for (int i = 0; i < fast; i++) CHECK_OK(edo_yield_if_due());
        CHECK_LE(calls_until_yield(EDO_US(200)), 8);
    }
    return 0;
}

PLAIN_TEST(a_slice_ends_in_time_however_far_apart_the_calls_are) {
    run_counting(yield_at_changing_spacings);
}

static int wait_between_calls(void *arg) {
    enum { ROUNDS = 100 };
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(edo_sleep(EDO_US(200)));
        CHECK_OK(edo_yield_if_due());
    }
    CHECK_LE(yields, SIMULATED ? ROUNDS / 3 : 0);
    return 0;
}

PLAIN_TEST(a_wait_begins_a_new_slice) {
    run_counting(wait_between_calls);
}

static int yield_until_failure(void *arg) {
    int rc = 0;
    while (rc == 0) rc = edo_yield_if_due();
    return rc;
}

TEST(it_gives_what_a_yield_gives) {
    CHECK_EQ(cancel(start(yield_until_failure, NULL)), -ECANCELED);
    CHECK_EQ(cancel(start_as(JOB, yield_until_failure, NULL)), -ECANCELED);
    CHECK_EQ(at_once(yield_until_failure, NULL), -ETIME);
    edo_abort(edo_task_current());
    for (int i = 0; i < 20; i++) CHECK_EQ(edo_yield_if_due(), -ECANCELED);
    EDO_SHIELD();
    CHECK_OK(edo_yield_if_due());
}

PLAIN_TEST(a_plain_thread_has_no_slice) {
    for (int i = 0; i < 20; i++) CHECK_OK(edo_yield_if_due());
}
