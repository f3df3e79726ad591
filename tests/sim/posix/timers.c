/* libc's timers on the kernel and in the simulator, and there under changes to the clock. */
#include "tests/sim/posix/daemon.h"

#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

enum { LONG = 1000 }; /* seconds that no wait here lasts */

static int64_t nanoseconds(struct timespec time) {
    return EDO_SEC(time.tv_sec) + time.tv_nsec;
}

static int64_t now_on(clockid_t clock) {
    struct timespec now;
    CHECK_OK(clock_gettime(clock, &now));
    return nanoseconds(now);
}

static struct itimerspec setting_of(int64_t value, int64_t interval) {
    return (struct itimerspec){{interval / EDO_SEC(1), interval % EDO_SEC(1)},
                               {value / EDO_SEC(1), value % EDO_SEC(1)}};
}

static int arm(int descriptor, int flags, int64_t value, int64_t interval) {
    struct itimerspec setting = setting_of(value, interval);
    return timerfd_settime(descriptor, flags, &setting, NULL);
}

/* Or a negative errno. */
static int64_t expiries_of(int descriptor) {
    int64_t count = 0;
    return read(descriptor, &count, sizeof count) == sizeof count ? count : -errno;
}

/* Exactly in the simulator, and at least on the kernel. */
#define CHECK_REACHES(value, bound) CHECK(SIMULATED ? (value) == (bound) : (value) >= (bound))

AS_PROCESS(alarm_and_setitimer_share_one_timer) {
    struct itimerval left, bad = {.it_value = {0, 1000000}}, often = {{0, 2000}, {0, 3000}};
    sigset_t set = change_mask(SIG_BLOCK, SIGALRM, SIGALRM);
    CHECK_OK(alarm(LONG) || getitimer(ITIMER_REAL, &left));
    CHECK(left.it_value.tv_sec > LONG / 2 && !timerisset(&left.it_interval));
    CHECK(getitimer(ITIMER_PROF, &left) == 0 && !timerisset(&left.it_value));
    CHECK_GE(alarm(0), LONG / 2);
    CHECK_OK(alarm(0));
    CHECK_FAILS(setitimer(ITIMER_REAL, &bad, NULL), EINVAL);
    CHECK_FAILS(setitimer(ITIMER_PROF + 1, &often, NULL), EINVAL);
    int64_t start = now_on(CLOCK_MONOTONIC);
    CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
    for (int i = 0; i < 3; i++) CHECK_EQ(sigwaitinfo(&set, NULL), SIGALRM);
    CHECK_REACHES(now_on(CLOCK_MONOTONIC) - start, EDO_MS(7));
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, &left) == 0);
    CHECK_EQ(left.it_interval.tv_usec, 2000);
}

AS_PROCESS(a_created_timer_sends_its_value_and_counts_what_it_could_not_send) {
    sigset_t set = change_mask(SIG_BLOCK, SIGUSR1, SIGUSR1);
    struct sigevent event = {.sigev_value = {7}, SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
    struct itimerspec setting = setting_of(EDO_MS(2), EDO_MS(2)), left;
    timer_t timer = NULL;
    siginfo_t info;
    CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK_OK(timer_settime(timer, 0, &setting, NULL) || usleep(7000) ||
             timer_gettime(timer, &left));
    CHECK(nanoseconds(left.it_interval) == EDO_MS(2) && nanoseconds(left.it_value) <= EDO_MS(2));
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && info.si_code == SI_TIMER && info.si_int == 7);
    CHECK_REACHES(info.si_overrun, 2);
    CHECK_EQ(timer_getoverrun(timer), info.si_overrun);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && timer_delete(timer) == 0);
    CHECK_FAILS(timer_gettime(timer, &left), EINVAL);
}

TEST(a_timerfd_counts_its_expiries_on_each_clock, .workers = 1, .seeds = 3) {
    static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME};
    CHECK_FAILS(timerfd_create(CLOCK_PROCESS_CPUTIME_ID, 0), EINVAL);
    for (size_t i = 0; i < COUNT(clocks); i++) {
        int timer = timerfd_create(clocks[i], TFD_NONBLOCK), watcher = epoll_create1(0);
        struct epoll_event event = {.events = EPOLLIN};
        struct itimerspec left;
        CHECK_OK(epoll_ctl(watcher, EPOLL_CTL_ADD, timer, &event) ||
                 arm(timer, 0, EDO_SEC(LONG), 0));
        CHECK(expiries_of(timer) == -EAGAIN && events_now(timer) == 0);
        CHECK(timerfd_gettime(timer, &left) == 0 && left.it_value.tv_sec > LONG / 2);
        CHECK_FAILS(read(timer, &left, 7), EINVAL);
        CHECK_FAILS(write(timer, &left, 8), EINVAL);
        CHECK_FAILS(arm(timer, 0, -1, 0), EINVAL);
        CHECK_FAILS(arm(watcher, 0, 1, 0), EINVAL);

        int64_t at = now_on(clocks[i]) + EDO_MS(2);
        CHECK(arm(timer, TFD_TIMER_ABSTIME, at, 0) == 0 && epoll_wait(watcher, &event, 1, -1) == 1);
        CHECK_REACHES(now_on(clocks[i]), at);
        CHECK(timerfd_gettime(timer, &left) == 0 && nanoseconds(left.it_value) == 0);
        CHECK_EQ(expiries_of(timer), 1);
        CHECK_EQ(expiries_of(timer), -EAGAIN);

        CHECK_OK(arm(timer, 0, EDO_MS(1), EDO_MS(2)) || usleep(6000));
        CHECK_EQ(events_soon(timer, POLLIN), POLLIN);
        int64_t count = expiries_of(timer);
        CHECK_REACHES(count, 3);
        CHECK(events_soon(timer, POLLIN) && arm(timer, 0, 0, 0) == 0 && events_now(timer) == 0);
        CHECK_OK(close(timer) || close(watcher));
    }
}

TEST(a_poller_waits_for_a_timerfd, .workers = 1, .seeds = 3) {
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    edo_poller *poller = NULL;
    edo_instant start = edo_now();
    CHECK_OK(edo_poller_new(&poller, timer) || arm(timer, 0, EDO_MS(2), 0));
    CHECK_GE(edo_poller_wait(poller, POLLIN), 0);
    CHECK_REACHES(edo_now() - start, EDO_MS(2));
    CHECK_EQ(expiries_of(timer), 1);
    edo_poller_close(poller);
    edo_poller_unref(poller);
    CHECK_OK(close(timer));
}

#ifdef SIM

TEST(setting_the_wall_clock_moves_or_cancels_the_timers_for_a_time_of_day, .seeds = 2) {
    int absolute = timerfd_create(CLOCK_REALTIME, 0), relative = timerfd_create(CLOCK_REALTIME, 0);
    int watchful = timerfd_create(CLOCK_REALTIME, 0);
    int64_t wall = edo_wall_clock();
    edo_instant start = edo_now();
    CHECK_OK(arm(absolute, TFD_TIMER_ABSTIME, wall + EDO_SEC(10), 0));
    CHECK_OK(arm(relative, 0, EDO_SEC(10), 0));
    CHECK_OK(arm(watchful, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, wall + EDO_SEC(20), 0));
    CHECK_OK(edo_sim_set_wall_clock(wall + EDO_SEC(7)));
    CHECK(expiries_of(watchful) == -ECANCELED && edo_now() == start);
    CHECK(expiries_of(absolute) == 1 && edo_now() - start == EDO_SEC(3));
    CHECK(expiries_of(relative) == 1 && edo_now() - start == EDO_SEC(10));
    CHECK(expiries_of(watchful) == 1 && edo_now() - start == EDO_SEC(13));
}

static int time_a_second(void *arg) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0), watchful = timerfd_create(CLOCK_REALTIME, 0);
    edo_instant start = edo_now();
    CHECK_OK(arm(timer, 0, EDO_SEC(1), 0));
    CHECK_OK(arm(watchful, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, INT64_MAX, 0));
    CHECK_EQ(expiries_of(watchful), -ECANCELED);
    CHECK(expiries_of(timer) == 1 && edo_now() - start - EDO_SEC(1) <= 1);
    return 0;
}

TEST(a_timer_follows_its_nodes_clock_through_faults, .seeds = 2) {
    edo_node *node = NULL;
    edo_instant start = edo_now();
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"a", .main = time_a_second}));
    CHECK_OK(edo_sleep(EDO_MS(500)));
    edo_fault step = {EDO_INJECT_CLOCK_STEP, .node = "a", .size = -EDO_SEC(5)};
    edo_fault drift = {EDO_INJECT_DRIFT, .node = "a", .size = 250000, .duration = EDO_SEC(5)};
    CHECK_OK(edo_sim_inject(&step) || edo_sim_inject(&drift) || edo_sim_node_wait(node, NULL));
    CHECK_EQ(edo_now() - start, EDO_MS(900));
}

static int await_an_alarm(void *arg) {
    alarm(1);
    return pause();
}

static int boot_and_sleep(void *arg) {
    CHECK_OK(edo_sim_node_start(NULL, &(edo_node_options){"a", .main = await_an_alarm}));
    if (arg) CHECK_OK(edo_sleep(EDO_MS(1)));
    if (arg) edo_sim_kill(edo_sim_node_named("a"));
    return edo_sleep(EDO_SEC(2));
}

PLAIN_TEST(an_alarm_with_no_handler_fails_the_run_unless_its_boot_has_ended) {
    expect_failure(boot_and_sleep, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_RESULT,
                   "node a died of signal 14 from its own timer");
    expect_pass(boot_and_sleep, &(int){0}, (edo_sim_options){.seeds = 1});
}

#endif
