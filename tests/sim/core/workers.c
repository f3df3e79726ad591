/* Where a node's tasks interleave, and where they do not. */
#include "tests/support/fixtures.h"

#include <unistd.h>

static edo_mutex *mutex;

static void lock_and_unlock(void) {
    CHECK_OK(edo_mutex_lock(mutex));
    edo_mutex_unlock(mutex);
}

/* Runs count tasks, each with the address of its number. */
static int run_together(edo_fn fn, int count) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    for (int i = 0; i < count; i++)
        CHECK_OK(edo_joinset_spawn(set, NULL, fn, &i, &(edo_spawn_options){.arg_size = sizeof i}));
    while (edo_joinset_next(set, NULL) == 0) {
    }
    return 0;
}

/* ---- Switches at calls ---- */

static int seats_taken;

static int take_the_seat(void *keeps_lock) {
    CHECK_OK(edo_mutex_lock(mutex));
    bool is_free = seats_taken == 0;
    if (!keeps_lock) {
        edo_mutex_unlock(mutex);
        CHECK_OK(edo_mutex_lock(mutex));
    }
    if (is_free) EDO_ALWAYS(++seats_taken == 1, "one to a seat");
    edo_mutex_unlock(mutex);
    return 0;
}

static int compete_for_a_seat(void *keeps_lock) {
    CHECK_OK(edo_mutex_new(&mutex));
    CHECK_OK(edo_spawn(NULL, take_the_seat, keeps_lock, NULL));
    take_the_seat(keeps_lock);
    return edo_sleep(1);
}

PLAIN_TEST(the_schedulers_and_searches_find_a_check_and_an_act_under_two_holds) {
    for (edo_sim_scheduler kind = 0; kind <= EDO_SCHEDULER_PCT; kind++) {
        edo_sim_options options = {.seeds = 1000, .scheduler = kind};
        expect_failure(compete_for_a_seat, NULL, options, EDO_SIM_CHECK, "seat");
        expect_pass(compete_for_a_seat, &kind, (edo_sim_options){.scheduler = kind});
    }
    for (edo_sim_search search = EDO_SEARCH_EXPLORE; search <= EDO_SEARCH_EXHAUSTIVE; search++) {
        edo_sim_options options = {.seeds = 1000, .search = search};
        edo_sim_report report =
            expect_failure(compete_for_a_seat, NULL, options, EDO_SIM_CHECK, "seat");
        options = (edo_sim_options){.recipe = report.failed_recipe};
        expect_failure(compete_for_a_seat, NULL, options, EDO_SIM_CHECK, "seat");
    }
}

PLAIN_TEST(a_default_sweep_goes_on_long_enough_to_find_it) {
    for (uint64_t first = 1; first < (SLOW ? 2000 : 20000); first += 1000) {
        edo_sim_options options = {.seed = first, .quiet = true};
        CHECK_EQ(edo_sim_run(compete_for_a_seat, NULL, &options, NULL), 1);
    }
}

PLAIN_TEST(one_worker_is_never_preempted) {
    expect_pass(compete_for_a_seat, NULL, (edo_sim_options){.seeds = 100, .workers = 1});
}

static atomic_bool spawn_returned;

static int look_at_the_spawner(void *arg) {
    EDO_SOMETIMES(!spawn_returned, "it starts first");
    EDO_SOMETIMES(spawn_returned, "it starts later");
    return 0;
}

static int spawn_and_go_on(void *arg) {
    edo_task *task = spawn(look_at_the_spawner, NULL);
    spawn_returned = true;
    return finish(task);
}

PLAIN_TEST(an_exhaustive_search_ends_and_has_a_task_start_before_its_spawn_returns) {
    edo_sim_options options = {.search = EDO_SEARCH_EXHAUSTIVE, .quiet = true};
    edo_sim_report report;
    CHECK_OK(edo_sim_run(spawn_and_go_on, NULL, &options, &report));
    CHECK(report.exhausted);
    CHECK_EQ(report.goal_count, 2);
    CHECK(report.goals[0].met && report.goals[1].met);
}

static atomic_int in_mid_step, most_in_mid_step;

static int pass_points(void *arg) {
    for (int round = 0; round < 5; round++, edo_yield()) {
        edo_instant began = edo_now();
        edo_mutex *own = NULL;
        CHECK_OK(edo_mutex_new(&own));
        int now = ++in_mid_step, most = most_in_mid_step;
        while (now > most && !atomic_compare_exchange_strong(&most_in_mid_step, &most, now)) {
        }
        CHECK_OK(edo_mutex_lock(own));
        edo_mutex_unlock(own);
        in_mid_step--;
        edo_mutex_unref(own);
        CHECK_EQ(edo_now(), began);
    }
    return 0;
}

static int count_tasks_in_mid_step(void *limit) {
    run_together(pass_points, 100);
    EDO_ALWAYS(most_in_mid_step <= *(const int *)limit, "so many at once");
    return 0;
}

PLAIN_TEST(as_many_tasks_as_workers_are_in_mid_step_and_no_time_passes) {
    edo_sim_options options = {.workers = 3};
    expect_pass(count_tasks_in_mid_step, &(int){3}, options);
    expect_failure(count_tasks_in_mid_step, &(int){2}, options, EDO_SIM_CHECK, "at once");
}

/* ---- What never sees half a step ---- */

static atomic_int half_done;

static int change_in_two_halves(void *arg) {
    EDO_AUTO(edo_mutex) own = NULL;
    CHECK_OK(edo_mutex_new(&own));
    for (int round = 0; round < 10; round++, edo_yield()) {
        half_done++;
        CHECK_OK(edo_mutex_lock(own));
        edo_mutex_unlock(own);
        half_done--;
    }
    return 0;
}

static int serve(void *arg) {
    return run_together(change_in_two_halves, 4);
}

static bool nothing_is_half_done(void *arg) {
    return half_done == 0;
}

static int watch_a_node(void *arg) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_invariant("whole", nothing_is_half_done, NULL));
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"server", serve, .workers = 4}));
    while (edo_sim_node_up(node)) {
        CHECK(nothing_is_half_done(NULL));
        edo_yield();
    }
    return 0;
}

PLAIN_TEST(other_nodes_and_invariants_wait_for_a_preempted_task) {
    expect_pass(watch_a_node, NULL, (edo_sim_options){.seeds = 50});
}

static int step_whole(void *arg) {
    CHECK_EQ(half_done++, 0);
    lock_and_unlock();
    half_done--;
    return 0;
}

TEST(a_job_is_one_step, .workers = 4) {
    CHECK_OK(edo_mutex_new(&mutex));
    edo_task *jobs[4];
    for (size_t i = 0; i < COUNT(jobs); i++)
        CHECK_OK(edo_spawn_blocking(&jobs[i], step_whole, NULL));
    for (size_t i = 0; i < COUNT(jobs); i++) CHECK_OK(finish(jobs[i]));
    edo_mutex_unref(mutex);
}

static int drive(void *arg) {
    CHECK_OK(edo_mutex_new(&mutex));
    return run_together(step_whole, 4);
}

PLAIN_TEST(a_workload_is_never_preempted) {
    edo_scenario scenario = {.workloads = (edo_workload[]){{"client", .run = drive}, {0}}};
    expect_pass(edo_sim_scenario, &scenario, (edo_sim_options){.workers = 4});
    expect_failure(drive, NULL, (edo_sim_options){.workers = 4}, EDO_SIM_CHECK, "half_done");
}

/* ---- Progress ---- */

static int stop_polling(void *flag) {
    CHECK_OK(edo_sleep(EDO_MS(2)));
    *(atomic_bool *)flag = true;
    return 0;
}

static atomic_bool stop;

static int poll_the_flag(void *arg) {
    for (; !stop; edo_yield()) lock_and_unlock();
    return 0;
}

TEST(a_node_that_always_has_a_task_preempted_lets_the_others_run, .workers = 8, .seeds = 6) {
    CHECK_OK(edo_mutex_new(&mutex));
    CHECK_OK(edo_sim_node_start(NULL, &(edo_node_options){"other", stop_polling, .arg = &stop}));
    run_together(poll_the_flag, 20);
    CHECK_LE(edo_now(), EDO_SIM_BOOT + EDO_MS(4));
    edo_mutex_unref(mutex);
}

static int set_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

TEST(a_new_task_takes_a_worker_that_is_not_blocked, .workers = 2) {
    atomic_bool started = false;
    edo_task *task = spawn(set_flag, &started);
    usleep(1000);
    CHECK(started);
    CHECK_OK(finish(task));
}

static int await_the_crowd(void *missing) {
    for (--*(atomic_int *)missing; *(atomic_int *)missing > 0;) CHECK_OK(edo_yield());
    return 0;
}

/* The first 64 to return to the ready set kept the others out for as long as they yielded. */
TEST(every_task_that_a_held_worker_kept_waiting_gets_its_turn, .workers = 1, .seeds = 2) {
    enum { CROWD = 200 };
    atomic_int missing = CROWD + 1;
    for (int i = 0; i < CROWD; i++) CHECK_OK(edo_spawn(NULL, await_the_crowd, &missing, NULL));
    usleep(1000);
    await_the_crowd(&missing);
    CHECK_OK(edo_sleep(1));
}
