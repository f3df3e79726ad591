/* What must hold for every waiting call: cancelling it at any moment loses and doubles nothing, and
 * a loop of ready ones neither starves others nor outruns its deadline. */
#include "tests/sync/waiting_calls.h"

#include <stdio.h>
#include <sys/mman.h>

enum strike { ABORT, DEADLINE, STRIKES };

struct cell {
    const struct call *call;
    bool in_select;
    enum runner runner;
    enum strike strike;
    edo_instant deadline;
    bool aborts_itself;
    struct objects objects;
};

static int victim(void *arg) {
    struct cell *cell = arg;
    if (cell->aborts_itself) edo_abort(edo_task_current());
    EDO_DEADLINE(cell->deadline);
    return make_call(cell->call, &cell->objects, cell->in_select);
}

static edo_task *start_victim(struct cell *cell, edo_instant deadline) {
    cell->deadline = cell->strike == DEADLINE ? deadline : EDO_FOREVER;
    return start_as(cell->runner, victim, cell);
}

static int error_of(const struct cell *cell) {
    return cell->strike == ABORT ? -ECANCELED : -ETIME;
}

static void complete(struct cell *cell) {
    cell->call->complete(&cell->objects);
}

/* A scene plays one cell, completes it exactly once, and returns the victim's result. */
typedef int (*scene)(struct cell *cell);

static bool play(scene a_scene, struct cell cell) {
    open_objects(&cell.objects, cell.call);
    int result = a_scene(&cell);
    if (result != 0) CHECK_EQ(result, error_of(&cell));
    close_objects(&cell.objects, cell.call, result == 0);
    return result == 0;
}

/* How often each call lost and won, by form and strike. */
typedef atomic_uint tally[2][STRIKES][2];

static void play_all(scene a_scene, tally *tallies) {
    for (size_t i = 0; i < call_count; i++) {
        for (int form = 0; form < (calls[i].as_case ? 2 : 1); form++) {
            for (unsigned n = 0; n < RUNNERS * STRIKES; n++) {
                struct cell cell = {&calls[i], form, n / STRIKES, .strike = n % STRIKES};
                bool won = play(a_scene, cell);
                if (tallies) tallies[i][form][cell.strike][won]++;
            }
        }
    }
}

/* ---- Before the call ---- */

static int strike_before(struct cell *cell) {
    cell->aborts_itself = cell->strike == ABORT;
    int result = finish(start_victim(cell, 0));
    CHECK_EQ(result, error_of(cell));
    complete(cell);
    return result;
}

TEST(a_call_that_is_cancelled_beforehand_takes_nothing, .seeds = 4) {
    play_all(strike_before, NULL);
}

static int strike_a_ready_call(struct cell *cell) {
    complete(cell);
    cell->aborts_itself = cell->strike == ABORT;
    int result = finish(start_victim(cell, 0));
    int expected = cell->strike == ABORT || cell->call->fleeting ? error_of(cell) : 0;
    CHECK_EQ(result, expected);
    return result;
}

TEST(abort_beats_a_ready_call_and_a_ready_call_beats_its_deadline, .seeds = 4) {
    play_all(strike_a_ready_call, NULL);
}

/* ---- During the wait ---- */

static int strike_during(struct cell *cell) {
    edo_task *task = start_victim(cell, edo_after(EDO_US(200)));
    settle(task);
    if (cell->strike == ABORT) edo_abort(task);
    int result = finish(task);
    CHECK_EQ(result, error_of(cell));
    if (cell->strike == DEADLINE)
        CHECK(SIMULATED ? edo_now() == cell->deadline : edo_now() >= cell->deadline);
    complete(cell);
    return result;
}

TEST(a_call_that_is_cancelled_while_it_waits_takes_nothing, .seeds = 4) {
    play_all(strike_during, NULL);
}

static int never_strike(struct cell *cell) {
    edo_task *task = start_victim(cell, edo_after(EDO_SEC(100)));
    settle(task);
    CHECK(!edo_task_finished(task));
    complete(cell);
    int result = finish(task);
    CHECK_OK(result);
    return result;
}

TEST(a_call_that_is_left_alone_waits_for_its_completion_and_takes_it, .seeds = 4) {
    play_all(never_strike, NULL);
}

/* ---- At the moment of completion ---- */

/* The victim is struck, but has yet to run. The simulator's timers strike only as it runs. */
static int complete_after_the_strike(struct cell *cell) {
    edo_instant at = edo_after(EDO_US(100));
    edo_task *task = start_victim(cell, at);
    settle(task);
    if (cell->strike == ABORT)
        edo_abort(task);
    else
        CHECK_OK(edo_sleep_until(at));
    complete(cell);
    return finish(task);
}

TEST(a_completion_just_after_the_strike_is_not_lost) {
    play_all(complete_after_the_strike, NULL);
}

/* The victim is served, but has yet to run. */
static int strike_after_completing(struct cell *cell) {
    edo_instant at = edo_after(EDO_US(100));
    edo_task *task = start_victim(cell, at);
    settle(task);
    complete(cell);
    if (cell->strike == ABORT) edo_abort(task);
    while (cell->strike == DEADLINE && edo_now() < at) {
    }
    return finish(task);
}

TEST(a_completion_just_before_the_strike_is_not_lost, .seeds = 4) {
    play_all(strike_after_completing, NULL);
}

struct race {
    edo_instant at;
    edo_task *victim;
};

static int abort_on_time(void *arg) {
    const struct race *race = arg;
    CHECK_OK(edo_sleep_until(race->at));
    for (uint64_t n = edo_random_range(0, 8); n > 0; n--) CHECK_OK(edo_yield());
    edo_abort(race->victim);
    return 0;
}

static int race_the_strike(struct cell *cell) {
    struct race race = {.at = edo_after(EDO_US(100))};
    race.victim = start_victim(cell, race.at);
    edo_task *aborter = cell->strike == ABORT ? start(abort_on_time, &race) : NULL;
    CHECK_OK(edo_sleep_until(race.at));
    complete(cell);
    if (aborter) CHECK_OK(finish(aborter));
    return finish(race.victim);
}

#ifdef SIM
static int race_all(void *tallies) {
    for (int round = 0; round < 16; round++) play_all(race_the_strike, tallies);
    return 0;
}

PLAIN_TEST(a_completion_and_a_strike_at_one_instant_go_either_way_and_nothing_is_lost) {
    tally *tallies = mmap(NULL, call_count * sizeof(tally), PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Not expect_pass, whose two seeds in a SLOW build are too few to see every outcome. */
    const edo_sim_options options = {.seed = 1, .seeds = 10, .check_determinism = true};
    CHECK_OK(edo_sim_run(race_all, tallies, &options, NULL));
    for (size_t i = 0; i < call_count; i++) {
        for (int n = 0; n < (calls[i].as_case ? 2 : 1) * STRIKES; n++) {
            const atomic_uint *outcomes = tallies[i][n / STRIKES][n % STRIKES];
            if (!outcomes[0] || !outcomes[1]) fprintf(stderr, "%s, %d\n", calls[i].name, n);
            CHECK(outcomes[0] > 0 && outcomes[1] > 0);
        }
    }
}
#else
TEST(a_completion_that_races_the_strike_is_not_lost) {
    for (int round = 0; round < 3; round++) play_all(race_the_strike, NULL);
}
#endif

/* ---- Calls that are always ready ---- */

static void for_each_ready_loop(void (*check)(struct cell *cell)) {
    for (size_t i = 0; i < 2 * call_count; i++) {
        struct cell cell = {.call = &calls[i / 2], .in_select = i % 2};
        if (!(cell.call->lasts || cell.call->repeats) || (cell.in_select && !cell.call->as_case))
            continue;
        open_objects(&cell.objects, cell.call);
        complete(&cell);
        check(&cell);
        close_objects(&cell.objects, cell.call, false);
    }
}

/* Leaves the call ready again. */
static int call_and_restore(struct cell *cell) {
    int rc = make_call(cell->call, &cell->objects, cell->in_select);
    if (rc == 0 && cell->call->repeats) complete(cell);
    return rc;
}

static void check_that_another_task_runs(struct cell *cell) {
    /* The simulator may pick the yielder again, each time with a chance of a half. */
    int limit = 129 * (SIMULATED ? 40 : 1);
    edo_task *other = start(read_int, &limit);
    for (int made = 0; !edo_task_finished(other); made++) {
        CHECK_LE(made, limit);
        CHECK_OK(call_and_restore(cell));
    }
    edo_task_unref(other);
}

TEST(a_loop_of_ready_calls_lets_other_tasks_run, .workers = 1) {
    for_each_ready_loop(check_that_another_task_runs);
}

static void check_that_the_deadline_strikes(struct cell *cell) {
    EDO_DEADLINE(0);
    int made = 0, rc = 0;
    while (made <= 256 && (rc = call_and_restore(cell)) == 0) made++;
    CHECK_EQ(rc, -ETIME);
    CHECK_GE(made, 128);
}

TEST(a_loop_of_ready_calls_times_out_after_128_to_256, .seeds = 2) {
    for_each_ready_loop(check_that_the_deadline_strikes);
}
