/* Calls that would leave the simulation. */
#include "tests/support/fixtures.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void *thread_body(void *arg) {
    return NULL;
}

static int hold_across_a_wait(void *arg) {
    pthread_mutex_lock(&mutex);
    edo_sleep(EDO_MS(1));
    return pthread_mutex_unlock(&mutex);
}

static int escape_in_one_way(void *way) {
    switch (*(const int *)way) {
    case 0: return pthread_create(&(pthread_t){0}, NULL, thread_body, NULL);
    case 1: return fork();
    case 2: return timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){0});
    case 3: {
        EDO_ON_HOST();
        return timerfd_create(CLOCK_MONOTONIC, 0);
    }
    case 4: return (int)alarm(1);
    default: return setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {1, 0}}, NULL);
    }
}

static int escape_in_a_detached_task(void *way) {
    CHECK_OK(edo_spawn(NULL, escape_in_one_way, way, NULL));
    return edo_sleep(EDO_SEC(1));
}

PLAIN_TEST(each_escape_fails_the_run_at_once_and_names_its_replacement) {
    const char *const calls[][2] = {
        {"pthread_create", "the option `threads`"},
        {"fork", "edo_sim_node_start"},
        {"timer_create", "edo_sleep"},
        {"timerfd_create", "edo_sleep"},
        {"alarm", "EDO_TIMEOUT"},
        {"setitimer", "edo_interval_tick"},
    };
    for (int way = 0; way < (int)COUNT(calls); way++) {
        edo_sim_report report = expect_failure(escape_in_a_detached_task, &way,
                                               (edo_sim_options){0}, EDO_SIM_ESCAPE, calls[way][1]);
        CHECK(strstr(report.failure, calls[way][0]) == report.failure);
        CHECK_HAS(report.failure, "at 0.000000000 s");
    }
}

TEST(calls_that_do_not_wait_pass, .seeds = 1) {
    CHECK_OK(poll(NULL, 0, 0));
    CHECK_OK(select(0, NULL, NULL, NULL, &(struct timeval){0}));
    CHECK_OK(alarm(0));
    CHECK_OK(hold_across_a_wait(NULL));
    CHECK_OK(pthread_cond_signal(&condition));
}

static bool signalled;

static void *signal_the_condition(void *arg) {
    pthread_mutex_lock(&mutex);
    signalled = true;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

/* glibc has two versions of the condition calls, and the hooks must pass on to the current one. */
PLAIN_TEST(outside_a_run_threads_and_conditions_work) {
    pthread_t thread;
    pthread_mutex_lock(&mutex);
    CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){1, 0}), ETIMEDOUT);
    CHECK_OK(pthread_create(&thread, NULL, signal_the_condition, NULL));
    while (!signalled) CHECK_OK(pthread_cond_wait(&condition, &mutex));
    pthread_mutex_unlock(&mutex);
    CHECK_OK(pthread_join(thread, NULL));
}
