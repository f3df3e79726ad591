/* The fault that keeps a task stopped in the middle of its step. */
#include "tests/support/fixtures.h"

#define INJECT(its_kind, ...) \
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_##its_kind, __VA_ARGS__}))

static edo_node *start(const char *name, unsigned workers) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){name, .main = sleep_forever, .workers = workers}));
    return node;
}

static edo_mutex *mutex;
static bool half_done;

static int change_under_lock(void *arg) {
    half_done = true;
    CHECK_OK(edo_mutex_lock(mutex));
    half_done = false;
    edo_mutex_unlock(mutex);
    return 0;
}

static edo_task *stall_in_lock(edo_node *node, edo_duration duration) {
    edo_task *task = NULL;
    CHECK_OK(edo_mutex_new(&mutex));
    INJECT(STALL, .moment = EDO_AT_RETURN, .node = edo_sim_node_name(node),
           .path = "edo_mutex_lock", .duration = duration);
    CHECK_OK(edo_sim_spawn_on(node, &task, change_under_lock, NULL, NULL));
    return task;
}

static bool is_whole(void *arg) {
    return !half_done;
}

TEST(a_stall_lasts_its_duration_and_invariants_wait, .workers = 2) {
    CHECK_OK(edo_sim_invariant("whole", is_whole, NULL));
    CHECK_OK(finish(stall_in_lock(start("a", 2), EDO_MS(7))));
    CHECK_EQ(edo_now() - EDO_SIM_BOOT, EDO_MS(7));
    CHECK_EQ(edo_sim_fault_count(EDO_INJECT_STALL), 1);
    edo_mutex_unref(mutex);
}

TEST(a_stall_ends_when_undone_and_a_pause_outlasts_it, .workers = 2) {
    edo_node *node = start("a", 2);
    edo_task *task = stall_in_lock(node, 0);
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_sim_undo_faults();
    CHECK_OK(finish(task));
    edo_mutex_unref(mutex);
    task = stall_in_lock(node, EDO_MS(2));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    INJECT(PAUSE, .node = "a", .duration = EDO_MS(9));
    CHECK_OK(finish(task));
    CHECK_EQ(edo_now() - EDO_SIM_BOOT, EDO_MS(1010));
    edo_mutex_unref(mutex);
}

TEST(a_kill_lands_in_a_stall, .workers = 2) {
    edo_node *node = start("a", 2);
    EDO_AUTO(edo_task) task = stall_in_lock(node, EDO_SEC(1));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    CHECK(half_done);
    edo_mutex_unref(mutex);
}

static int yield_often(void *arg) {
    for (int i = 0; i < 10; i++) edo_yield();
    return 0;
}

static int yield_often_on(edo_node *node) {
    edo_task *task = NULL;
    CHECK_OK(edo_sim_spawn_on(node, &task, yield_often, NULL, NULL));
    return finish(task);
}

static uint64_t stalls_after(int result) {
    CHECK_OK(result);
    return edo_sim_fault_count(EDO_INJECT_STALL);
}

TEST(stalls_spare_a_lone_task_a_job_one_worker_and_a_test_with_nodes, .workers = 2) {
    edo_task *job = NULL;
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_STALL, 1));
    CHECK_EQ(stalls_after(yield_often(NULL)), 0);
    uint64_t stalls = stalls_after(finish(spawn(yield_often, NULL)));
    CHECK_GE(stalls, 20);
    edo_node *single = start("single", 1), *dual = start("dual", 2);
    CHECK_EQ(stalls_after(finish(spawn(yield_often, NULL))), stalls);
    CHECK_EQ(stalls_after(yield_often_on(single)), stalls);
    CHECK_OK(edo_sim_aim(EDO_INJECT_STALL, "test", NULL, "edo_yield"));
    CHECK_OK(edo_spawn_blocking(&job, yield_often, NULL));
    CHECK_EQ(stalls_after(finish(job)), stalls);
    CHECK_OK(edo_sim_aim(EDO_INJECT_STALL, "dual", NULL, "edo_yield"));
    CHECK_EQ(stalls_after(yield_often_on(dual)), stalls + 20);
}

/* ---- What stalls find ---- */

static int sessions;

static void add_sessions(int count) {
    if (edo_mutex_lock(mutex) < 0)
        return; /* the mistake: past a deadline, only a free lock is had */
    sessions += count;
    edo_mutex_unlock(mutex);
}

static int serve_until_deadline(void *arg) {
    add_sessions(1);
    EDO_TIMEOUT((edo_duration)edo_random_range(EDO_MS(1), EDO_MS(5)));
    CHECK_EQ(edo_sleep(EDO_FOREVER), -ETIME);
    add_sessions(-1);
    return 0;
}

static int count_sessions(void *arg) {
    edo_task *tasks[4];
    CHECK_OK(edo_mutex_new(&mutex));
    for (size_t i = 0; i < COUNT(tasks); i++) tasks[i] = spawn(serve_until_deadline, NULL);
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
    edo_mutex_unref(mutex);
    EDO_ALWAYS(sessions == 0, "every session is cleaned up");
    return 0;
}

PLAIN_TEST(clean_up_that_meets_a_contended_lock_past_its_deadline_shrinks_to_one_stall) {
    expect_pass(count_sessions, NULL, (edo_sim_options){.seeds = SLOW ? 4 : 40});
    edo_sim_options options = {.faults = EDO_FAULT_CLOCK, .shrink = SLOW ? NULL : "story"};
    expect_failure(count_sessions, NULL, options, EDO_SIM_CHECK, "cleaned up");
    if (SLOW) return;
    const char *stall = strstr(read_file("story"), "\nfault stall ");
    CHECK(stall && !strstr(stall + 1, "\nfault "));
    expect_failure(count_sessions, NULL, (edo_sim_options){.story = "story"}, EDO_SIM_CHECK,
                   "cleaned up");
}

enum { RESTS = 30 };
static atomic_int rest; /* its number while the worker rests, and else 0 */

static int work_and_rest(void *arg) {
    for (int i = 1; i <= RESTS; i++) {
        rest = i;
        CHECK_OK(edo_sleep(edo_random_range(0, 1000) ? EDO_MS(1) : EDO_MS(9)));
        rest = 0;
        CHECK_OK(edo_sleep((edo_duration)edo_random_range(EDO_MS(1), EDO_MS(2))));
    }
    return 0;
}

/* It acts only in a rest that it sees twice. Few are that long, unless a stall draws them out. */
static int tidy_in_long_rests(void *arg) {
    for (int before = 0; edo_sleep(EDO_MS(3)) == 0;) {
        int seen = rest;
        edo_yield();
        if (seen && seen == before) {
            EDO_ALWAYS(rest == seen, "it tidies only in a rest");
            edo_yield();
        }
        before = seen;
    }
    return 0;
}

static int tidy_beside_work(void *arg) {
    edo_task *tidier = spawn(tidy_in_long_rests, NULL);
    CHECK_OK(finish(spawn(work_and_rest, NULL)));
    edo_abort_and_join(tidier);
    return 0;
}

PLAIN_TEST(a_stall_that_only_sets_the_scene_is_left_out_of_the_story) {
    if (SLOW) skip_test("it takes hundreds of runs");
    edo_sim_options options = {
        .seed = 1, .seeds = 2000, .faults = EDO_FAULT_CLOCK, .workers = 8, .shrink = "story"};
    expect_failure(tidy_beside_work, NULL, options, EDO_SIM_CHECK, "only in a rest");
    const char *story = read_file("story"), *stall = strstr(story, "\nfault stall ");
    CHECK(stall && !strstr(stall + 1, "\nfault "));
    CHECK(strstr(story, "\norder plain") && !strstr(story, "\nswitch "));
    expect_failure(tidy_beside_work, NULL, (edo_sim_options){.story = "story"}, EDO_SIM_CHECK,
                   "only in a rest");
}
