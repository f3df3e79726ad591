/* Waiting for signals. */
#include "tests/support/fixtures.h"
#include "tests/support/send_signal.h"

#include <pthread.h>
#include <sys/syscall.h>

static edo_signals *catch_both(int first, int second) {
    edo_signals *signals = NULL;
    CHECK_OK(edo_signals_new(&signals, (int[]){first, second}, 2));
    return signals;
}

static int await_signal(void *signals) {
    return edo_signals_wait(signals);
}

TEST(every_handle_gets_the_signals_that_it_wants_and_no_others) {
    EDO_AUTO(edo_signals) a = catch_both(SIGTERM, SIGHUP);
    EDO_AUTO(edo_signals) b = catch_both(SIGTERM, SIGRTMAX);
    edo_task *waiter = spawn(await_signal, b);
    send_to_self(SIGHUP);
    CHECK_EQ(edo_signals_wait(a), SIGHUP);
    send_to_self(SIGTERM);
    CHECK_EQ(edo_signals_wait(a), SIGTERM);
    CHECK_EQ(finish(waiter), SIGTERM);
    send_to_self(SIGRTMAX);
    CHECK_EQ(edo_signals_wait(b), SIGRTMAX);
    CHECK_EQ(edo_signals_try_wait(a), -EAGAIN);
    CHECK_EQ(edo_signals_try_wait(b), -EAGAIN);
}

TEST(a_signal_that_comes_twice_before_it_is_taken_counts_once) {
    EDO_AUTO(edo_signals) slow = catch_both(SIGUSR1, SIGUSR2);
    EDO_AUTO(edo_signals) quick = catch_both(SIGUSR1, SIGUSR2); /* is served second */
    for (int i = 0; i < 4; i++) {
        send_to_self(i < 2 ? SIGUSR2 : SIGUSR1);
        CHECK_GE(edo_signals_wait(quick), SIGUSR1);
    }
    CHECK_EQ(edo_signals_try_wait(slow), SIGUSR1);
    CHECK_EQ(edo_signals_try_wait(slow), SIGUSR2);
    CHECK_EQ(edo_signals_try_wait(slow), -EAGAIN);
}

TEST(a_wait_that_times_out_or_is_aborted_loses_no_signal) {
    EDO_AUTO(edo_signals) signals = catch_both(SIGINT, SIGINT);
    for (int i = 0; i < 50; i++) {
        EDO_AUTO(edo_task) waiter = spawn(await_signal, signals);
        CHECK_OK(edo_yield());
        send_to_self(SIGINT);
        int result = edo_abort_and_join(waiter);
        CHECK_EQ(result == -ECANCELED ? edo_signals_wait(signals) : result, SIGINT);
    }
    EDO_TIMEOUT(EDO_MS(1));
    CHECK_EQ(edo_signals_wait(signals), -ETIME);
}

TEST(select_and_a_blocking_job_can_wait_for_a_signal) {
    EDO_AUTO(edo_signals) signals = catch_both(SIGTERM, SIGINT);
    edo_case cases[] = {edo_on_instant(EDO_FOREVER), edo_on_signal(signals)};
    send_to_self(SIGINT);
    CHECK_EQ(edo_select(cases, 2), 1);
    CHECK_EQ(cases[1].result, SIGINT);
    edo_task *job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, await_signal, signals));
    send_to_self(SIGTERM);
    CHECK_EQ(finish(job), SIGTERM);
}

TEST(closing_wakes_the_waiters) {
    EDO_AUTO(edo_signals) signals = catch_both(SIGTERM, SIGINT);
    edo_task *waiter = spawn(await_signal, signals);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_signals_close(signals);
    CHECK_EQ(finish(waiter), -EBADF);
    CHECK_EQ(edo_signals_try_wait(signals), -EBADF);
}

TEST(signals_that_cannot_be_awaited_are_refused, .seeds = 1) {
    static const int bad[] = {0, -1, 65, 32, SIGKILL, SIGSTOP, SIGSEGV, SIGBUS};
    edo_signals *signals = NULL;
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_EQ(edo_signals_new(&signals, (int[]){SIGTERM, bad[i]}, 2), -EINVAL);
    CHECK_EQ(edo_signals_new(&signals, bad, 0), -EINVAL);
    CHECK_EQ(edo_signals_wait(NULL), -EINVAL);
    CHECK_EQ(edo_signals_try_wait(NULL), -EINVAL);
    CHECK_EQ(edo_select((edo_case[]){edo_on_signal(NULL)}, 1), -EINVAL);
    CHECK(!signals);
}

static int leave_a_handle(void *out) {
    *(edo_signals **)out = catch_both(SIGTERM, SIGINT);
    return 0;
}

PLAIN_TEST(a_handle_is_made_in_a_run_and_may_outlive_it) {
    edo_signals *signals = NULL;
    CHECK_EQ(edo_signals_new(&signals, &(int){SIGTERM}, 1), -EPERM);
    CHECK_OK(edo_run(leave_a_handle, (void *)&signals, NULL));
    CHECK_EQ(edo_signals_try_wait(signals), -EAGAIN);
    edo_signals_unref(signals);
}

#ifndef SIM
TEST(the_last_handle_puts_back_what_the_program_had) {
    CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    edo_signals *first = catch_both(SIGHUP, SIGTERM);
    edo_signals *second = catch_both(SIGHUP, SIGHUP);
    edo_signals_unref(first);
    CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
    send_to_self(SIGHUP);
    CHECK_EQ(edo_signals_wait(second), SIGHUP);
    edo_signals_unref(second);
    CHECK(signal(SIGHUP, SIG_DFL) == SIG_IGN);
}

/* TSan would hold the signal back until this thread's next atomic operation, or call into libc that
 * it watches. For a task that is switched out, that may be never. */
static void *take_a_signal_and_lie_still(void *release) {
    int file = *(int *)release;
    syscall(SYS_tgkill, getpid(), gettid(), SIGTERM);
    syscall(SYS_read, file, &(char){0}, 1);
    return NULL;
}

TEST(a_signal_arrives_though_the_thread_that_it_interrupts_does_nothing_more) {
    EDO_AUTO(edo_signals) signals = catch_both(SIGTERM, SIGTERM);
    int release[2];
    pthread_t thread;
    CHECK_OK(pipe(release));
    CHECK_OK(pthread_create(&thread, NULL, take_a_signal_and_lie_still, release));
    EDO_TIMEOUT(EDO_SEC(30));
    CHECK_EQ(edo_signals_wait(signals), SIGTERM);
    CHECK(close(release[1]) == 0 && pthread_join(thread, NULL) == 0 && close(release[0]) == 0);
}

static int send_and_take(void *arg) {
    EDO_AUTO(edo_signals) signals = catch_both(SIGTERM, SIGTERM);
    send_to_self(SIGTERM);
    return edo_signals_wait(signals);
}

PLAIN_TEST(a_signal_arrives_though_the_program_started_with_it_blocked) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    CHECK_OK(sigprocmask(SIG_BLOCK, &blocked, NULL));
    CHECK_EQ(edo_run(send_and_take, NULL, NULL), SIGTERM);
}
#endif
