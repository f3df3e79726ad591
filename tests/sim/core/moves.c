/* Migratable tasks on simulated workers, and their mistakes with thread-locals. */
#include "tests/support/tasks.h"

#include <ctype.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local int counter;
static _Thread_local char scratch[64];

/* Keeps the pointer as a compiler may, whatever this one would do. */
#define KEPT(pointer)                      \
    __extension__({                        \
        __auto_type kept = (pointer);      \
        __asm__ volatile("" : "+r"(kept)); \
        kept;                              \
    })

static edo_stream *ends[2];

BODY(by_sleep, edo_sleep(EDO_MS(1)))
BODY(by_yield, edo_yield())
BODY(by_block_in_place, edo_block_in_place(by_sleep, NULL))
BODY(write_late, by_sleep(NULL) || edo_write(ends[1], "x", 1) != 1)

static int by_slice(void *arg) {
    for (int i = 0; i < 20; i++) CHECK_OK(edo_yield_if_due());
    return 0;
}

static int by_read(void *arg) {
    CHECK_OK(edo_unix_pair(&ends[0], &ends[1]));
    CHECK_OK(edo_spawn(NULL, write_late, NULL, NULL));
    EDO_TIMEOUT(EDO_SEC(1));
    return edo_read(ends[0], &(char){0}, 1) != 1;
}

static edo_fn wait_somehow = by_sleep;

static int run_as_task(void *fn) {
    return finish(start(*(edo_fn *)fn, NULL));
}

static edo_sim_report expect_misuse(edo_fn fn, const char *cause) {
    expect_pass(run_as_task, &fn, (edo_sim_options){.seeds = 4});
    expect_pass(run_as_task, &fn, (edo_sim_options){.seeds = 2, .workers = 1, .migratable = true});
    return expect_failure(run_as_task, &fn, (edo_sim_options){.migratable = true}, EDO_SIM_CRASH,
                          cause);
}

/* ---- Mistakes ---- */

static int keep_errnos_address(void *arg) {
    int *error = KEPT(&errno);
    CHECK_OK(wait_somehow(NULL));
    *error = 0;
    return 0;
}

PLAIN_TEST(a_sweep_finds_errnos_address_kept_across_any_wait) {
    const struct {
        edo_fn wait;
        const char *call;
    } ways[] = {{by_sleep, "in edo_sleep at "},
                {by_yield, "in edo_yield at "},
                {by_slice, "in edo_yield_if_due at "},
                {by_read, "in edo_read at "},
                {by_block_in_place, "in edo_block_in_place at "}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        wait_somehow = ways[i].wait;
        edo_sim_report report = expect_misuse(
            keep_errnos_address, "a migratable task uses the errno of a worker that it has left");
        CHECK_HAS(report.failure, ways[i].call);
    }
}

#ifdef __OPTIMIZE__
static int use_errno_twice(void *arg) {
    CHECK(close(-1) < 0 && errno == EBADF);
    CHECK_OK(edo_yield());
    CHECK(close(-1) < 0 && errno == EBADF);
    return 0;
}

PLAIN_TEST(and_one_that_only_the_compiler_has_kept) {
    expect_misuse(use_errno_twice, "uses the errno of a worker");
}
#endif

static int keep_in_register(void *arg) {
    int *own = KEPT(&counter);
    CHECK_OK(edo_yield());
    return ++*own < 0;
}

static int keep_on_stack(void *arg) {
    char *volatile text = scratch + 8;
    CHECK_OK(edo_yield());
    return snprintf(text, 8, "%d", 1) < 0;
}

PLAIN_TEST(a_sweep_finds_the_kept_address_of_a_thread_local) {
    expect_misuse(keep_in_register, "uses a thread-local of a worker that it has left");
    expect_misuse(keep_on_stack, "uses a thread-local of a worker that it has left");
}

__attribute__((noinline)) static int add_to_counter(int amount) {
    return *KEPT(&counter) += amount;
}

static int count_on_the_value(void *arg) {
    add_to_counter(1);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    EDO_ALWAYS(add_to_counter(0) == 1, "the value is kept");
    return 0;
}

PLAIN_TEST(a_check_that_fails_after_a_move_names_the_move) {
    edo_sim_report report =
        expect_failure(run_as_task, &(edo_fn){count_on_the_value},
                       (edo_sim_options){.migratable = true}, EDO_SIM_CHECK, "the value is kept");
    CHECK_HAS(report.failure, "the task is migratable, and last moved from worker ");
    CHECK_HAS(report.failure, "errno and thread-locals do not move with it");
}

static int hold_a_mutex(void *arg) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    return pthread_mutex_lock(&mutex) || edo_yield() || pthread_mutex_unlock(&mutex);
}

PLAIN_TEST(a_sweep_finds_a_pthread_mutex_held_under_a_runs_default) {
    expect_failure(run_as_task, &(edo_fn){hold_a_mutex}, (edo_sim_options){.migratable = true},
                   EDO_SIM_DEADLOCK, "calls pthread_mutex_unlock on another worker");
}

/* ---- No mistakes ---- */

static void expect_no_alarm(edo_fn fn) {
    expect_pass(run_as_task, &fn, (edo_sim_options){.seeds = 40, .migratable = true});
}

__attribute__((noinline)) static int fail_to_close(void) {
    return close(-1) < 0 ? errno : 0;
}

static int use_them_between_waits(void *arg) {
    int *volatile unused = &counter;
    pthread_t first = pthread_self();
    volatile pthread_t same = first;
    static _Atomic pthread_t elsewhere;
    elsewhere = first;
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(fail_to_close(), EBADF);
        CHECK_GE(add_to_counter(1), 1);
        CHECK(isdigit('0' + i));
        CHECK_OK(edo_yield());
    }
    CHECK(unused && pthread_equal(same, elsewhere));
    return 0;
}

PLAIN_TEST(a_task_may_use_them_between_waits_and_keep_what_it_does_not_use) {
    expect_no_alarm(use_them_between_waits);
}

static int use_it_back_at_home(void *arg) {
    int home = edo_worker_index();
    int *own = KEPT(&counter);
    *own = 7;
    for (int i = 0; i < 20; i++) {
        CHECK_OK(edo_yield());
        if (edo_worker_index() == home) CHECK_EQ(*own, 7);
    }
    return 0;
}

PLAIN_TEST(an_address_is_good_again_on_its_own_worker) {
    expect_no_alarm(use_it_back_at_home);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t posted;

static int hold_and_post(void *arg) {
    CHECK_OK(pthread_mutex_lock(&mutex) || sem_post(&posted) || usleep(1000));
    return pthread_mutex_unlock(&mutex);
}

static int keep_it_across_other_calls(void *arg) {
    int pair[2], worker = edo_worker_index();
    int *error = KEPT(&errno);
    CHECK_OK(sem_init(&posted, 0, 0) || pipe(pair) || edo_unix_pair(&ends[0], &ends[1]));
    CHECK_OK(edo_spawn_blocking(NULL, hold_and_post, NULL));
    CHECK_OK(sem_wait(&posted) || pthread_mutex_lock(&mutex) || pthread_mutex_unlock(&mutex));
    CHECK(write(pair[1], "x", 1) == 1 && read(pair[0], &(char){0}, 1) == 1);
    CHECK_OK(usleep(1000) || sched_yield());
    CHECK_EQ(edo_try_write(ends[1], "x", 1), 1);
    CHECK_EQ(edo_try_read(ends[0], &(char){0}, 1), 1);
    edo_stream_unref(ends[0]);
    edo_stream_unref(ends[1]);
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){.name = "a", .main = sleep_forever}));
    CHECK_OK(edo_sim_signal(node, SIGKILL));
    *error = 0;
    CHECK_EQ(edo_worker_index(), worker);
    return 0;
}

PLAIN_TEST(a_task_does_not_move_in_libc_or_in_a_call_that_does_not_wait) {
    expect_no_alarm(keep_it_across_other_calls);
}

/* ---- Where they go ---- */

enum { WORKERS = 8, WAKES = 200 };

static int count_follows(void *chan) {
    int follows = 0, visited = 0;
    for (int i = 0, waker = 0; i < WAKES; i++) {
        CHECK_OK(edo_chan_recv(chan, &waker));
        follows += edo_worker_index() == waker;
        visited |= 1 << edo_worker_index();
    }
    CHECK_GE(__builtin_popcount((unsigned)visited), WORKERS / 2);
    return follows;
}

static int wake_again_and_again(void *arg) {
    NEW(edo_chan, chan, sizeof(int), 1);
    edo_task *follower = start_as(MIGRANT, count_follows, chan);
    for (int i = 0; i < WAKES; i++)
        CHECK_OK(edo_sleep(EDO_MS(1)) || edo_chan_send(chan, &(int){edo_worker_index()}));
    EDO_SOMETIMES(finish(follower) > WAKES / 3, "it follows far more often than by chance");
    return 0;
}

/* Not in every seed: in some the waker is always preempted, and so still has its worker. */
PLAIN_TEST(a_woken_task_often_follows_its_waker_and_otherwise_goes_anywhere) {
    edo_sim_options options = {.seed = 1, .seeds = 12, .workers = WORKERS, .require_goals = true};
    CHECK_OK(edo_sim_run(wake_again_and_again, NULL, &options, NULL));
}
