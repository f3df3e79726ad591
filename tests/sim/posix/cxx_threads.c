/* C++'s threads. */
#include "tests/sim/posix/cxx_threads.h"
#include "tests/support/harness.h"

#include <unistd.h>

TEST(threads_pass_futures_and_destroy_their_thread_locals, .seeds = 4, .threads = true) {
    edo_instant start = edo_now();
    CHECK_EQ(sum_on_threads(4), 1 + 2 + 3 + 4);
    CHECK_EQ(edo_now() - start, EDO_SEC(4));
}

TEST(each_thread_has_its_own_exception_in_flight, .seeds = 4, .threads = true) {
    CHECK(rethrow_on_threads());
}

/* It left the routine's lock held, so the second call waited for ever. */
TEST(a_once_only_routine_that_throws_is_run_again, .seeds = 1) {
    CHECK_EQ(call_once_until_it_returns(), 2);
}

static int call_once_and_count(void *index) {
    int calls = 0;
    call_once_with(*(const int *)index, &calls);
    return calls;
}

/* libstdc++ passes the routine to pthread_once in a thread-local of its own. */
TEST(tasks_that_are_preempted_in_call_once_each_run_their_own_routine, .seeds = 60) {
    edo_task *tasks[2];
    int indices[] = {0, 1};
    for (int i = 0; i < 2; i++)
        CHECK_OK(edo_spawn(&tasks[i], call_once_and_count, &indices[i], NULL));
    for (int i = 0; i < 2; i++) {
        int calls = 0;
        CHECK_OK(edo_join(tasks[i], &calls));
        CHECK_EQ(calls, 1);
        edo_task_unref(tasks[i]);
    }
}

static void pass_a_point(void) {
    CHECK(!edo_cancelled());
}

static int copy_often(void *arg) {
    for (int i = 0; i < 10; i++) copy_shared_pointer(pass_a_point);
    return 0;
}

/* libstdc++ took the process to have one thread, so a switch between instructions lost a count. */
TEST(tasks_may_share_a_shared_ptr, .seeds = 40, .workers = 2) {
    EDO_AUTO(edo_task) other = NULL;
    CHECK_EQ(copy_shared_pointer(pass_a_point), 1);
    CHECK_OK(edo_spawn(&other, copy_often, NULL, NULL) || copy_often(NULL));
    CHECK_OK(edo_join(other, NULL));
    CHECK_EQ(copy_shared_pointer(pass_a_point), 1);
}

static int initialise_slowly(void) {
    static int calls;
    calls++;
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    return calls;
}

static int use_the_static(void *arg) {
    return static_from(initialise_slowly);
}

TEST(a_crash_hands_the_initialisation_of_a_static_to_the_next_in_line, .seeds = 2) {
    edo_node *node = NULL;
    EDO_AUTO(edo_task) next = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "a", .main = use_the_static}));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_spawn_blocking(&next, use_the_static, NULL));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_sim_kill(node);
    CHECK_EQ(use_the_static(NULL), 2);
}

PLAIN_TEST(outside_a_run_a_static_is_initialised_once) {
    CHECK_EQ(static_from(getpid), getpid());
    CHECK_EQ(static_from(getppid), getpid());
}
