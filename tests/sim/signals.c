/* Signals to nodes. */
#include "tests/support/fixtures.h"

#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

/* Catches SIGTERM in its first boot only. */
static int serve(void *arg) {
    if (edo_sim_node_boots(edo_sim_self()) > 1)
        return edo_sleep(EDO_SEC(3600)) == -ECANCELED ? 0 : 1;
    EDO_AUTO(edo_signals) signals = NULL;
    CHECK_OK(edo_signals_new(&signals, &(int){SIGTERM}, 1));
    return edo_signals_wait(signals);
}

static edo_node *boot(const char *name) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){name, serve, .may_fail = true}));
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return node;
}

static int result_of(edo_node *node) {
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

TEST(a_signal_reaches_only_its_node_and_kills_one_that_does_not_catch_it) {
    edo_node *a = boot("a");
    edo_node *b = boot("b");
    CHECK_OK(edo_sim_signal(a, SIGTERM));
    CHECK_EQ(result_of(a), SIGTERM);
    CHECK_EQ(edo_sim_signal(a, SIGTERM), -ESRCH);
    CHECK_EQ(edo_sim_signal(b, 0), -EINVAL);
    CHECK_OK(edo_sim_signal(b, SIGWINCH));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK(edo_sim_node_up(b));
    CHECK_OK(edo_sim_signal(b, SIGINT));
    CHECK_EQ(result_of(b), -EOWNERDEAD);
}

TEST(a_crash_ends_the_handles_of_that_boot) {
    edo_node *node = boot("a");
    CHECK_OK(edo_sim_signal(node, SIGKILL));
    edo_sim_restart(node);
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK(!edo_sim_node_up(node));
}

TEST(a_stopped_node_takes_its_signal_when_it_continues) {
    edo_node *node = boot("a");
    CHECK_OK(edo_sim_signal(node, SIGSTOP));
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK(edo_sim_node_up(node));
    CHECK_OK(edo_sim_signal(node, SIGCONT));
    CHECK_EQ(result_of(node), SIGTERM);
}

static atomic_bool interrupted;

static void note_signal(int number) {
    interrupted = true;
}

static int suspend_until_signalled(void *arg) {
    sigset_t one, before;
    CHECK_OK(sigemptyset(&one) || sigaddset(&one, SIGUSR1));
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL));
    CHECK_OK(sigprocmask(SIG_BLOCK, &one, &before) || edo_sleep(EDO_SEC(1)));
    CHECK(sigsuspend(&before) < 0 && errno == EINTR && interrupted);
    interrupted = false;
    CHECK(sigsuspend(&before) < 0 && interrupted);
    return sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The handler once ran in spite of the mask, and sigsuspend then waited for another signal. */
TEST(sigsuspend_does_not_miss_a_signal_that_came_while_it_was_blocked, .threads = true) {
    edo_node *node = NULL;
    interrupted = false;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"a", .main = suspend_until_signalled}));
    CHECK_OK(edo_sleep(EDO_MS(1)) || edo_sim_signal(node, SIGUSR1));
    CHECK_OK(edo_sleep(EDO_SEC(2)) || edo_sim_signal(node, SIGUSR1));
    CHECK_OK(result_of(node));
}

static int sleep_in_edo(void *arg) {
    edo_instant start = edo_now();
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    CHECK(interrupted && edo_now() - start == EDO_SEC(1));
    return 0;
}

static int pause_once(void *arg) {
    CHECK(pause() < 0 && errno == EINTR && interrupted);
    return 0;
}

static int catch_and_spawn(void *fn) {
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, NULL));
    return finish(spawn(*(edo_fn *)fn, NULL));
}

TEST(a_handler_interrupts_no_call_of_edos_and_ends_any_tasks_pause, .seeds = 6) {
    static edo_fn waits[] = {sleep_in_edo, pause_once};
    for (size_t i = 0; i < COUNT(waits); i++) {
        edo_node *node = NULL;
        interrupted = false;
        CHECK_OK(edo_sim_node_start(
            &node, &(edo_node_options){i ? "a" : "b", catch_and_spawn, .arg = (void *)&waits[i]}));
        CHECK_OK(edo_sleep(EDO_MS(1)) || edo_sim_signal(node, SIGUSR1));
        CHECK_OK(result_of(node));
    }
}

static int block_for_a_second(void *arg) {
    sigset_t all, before;
    CHECK_OK(sigfillset(&all) || sigprocmask(SIG_BLOCK, &all, &before) || edo_sleep(EDO_SEC(1)));
    CHECK_OK(sigprocmask(SIG_SETMASK, &before, NULL));
    return 1;
}

TEST(a_mask_puts_off_a_default_action_but_not_that_of_sigkill, .seeds = 2) {
    edo_node *node = NULL;
    edo_instant start = edo_now();
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"a", .main = block_for_a_second}));
    CHECK_OK(edo_sleep(EDO_MS(1)) || edo_sim_signal(node, SIGTERM));
    CHECK(result_of(node) == -EOWNERDEAD && edo_now() - start == EDO_SEC(1));
    edo_sim_restart(node);
    CHECK_OK(edo_sleep(EDO_MS(1)) || edo_sim_signal(node, SIGKILL));
    CHECK(!edo_sim_node_up(node));
}

static EDO_NODE_LOCAL atomic_int shielding, alarms;

/* Its sleep lets the other tasks run while it is half done. */
static void check_not_shielded(int number) {
    CHECK(!shielding);
    usleep(10);
    CHECK(!shielding);
    alarms++;
}

static void *pester_main(void *main_thread) {
    for (;; usleep(70)) CHECK_OK(pthread_kill(*(pthread_t *)main_thread, SIGALRM));
}

static int block_now_and_then(void *arg) {
    sigset_t all, before;
    pthread_t self = pthread_self();
    struct sigaction action = {.sa_handler = check_not_shielded};
    CHECK_OK(sigaction(SIGALRM, &action, NULL) || sigfillset(&all));
    CHECK_OK(sigprocmask(SIG_BLOCK, &all, &before));
    CHECK_OK(pthread_create(&(pthread_t){0}, NULL, pester_main, &self) || ualarm(50, 50));
    while (alarms < 20) {
        shielding = true;
        CHECK_OK(usleep((unsigned)edo_random_range(1, 60)));
        shielding = false;
        CHECK_OK(sigprocmask(SIG_SETMASK, &before, NULL));
        CHECK_OK(edo_sleep(EDO_US(edo_random_range(1, 100))));
        CHECK_OK(sigprocmask(SIG_BLOCK, &all, NULL));
    }
    exit(0);
}

TEST(no_handler_runs_while_its_signal_is_blocked_or_after_a_crash, .threads = true) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"a", .main = block_now_and_then}));
    CHECK_OK(edo_sleep(EDO_US(edo_random_range(1, 300))));
    edo_sim_kill(node);
    edo_sim_restart(node);
    CHECK_OK(result_of(node));
}

static sigjmp_buf back;

static void jump_back(int number) {
    siglongjmp(back, 1);
}

static int jump_out_of_edo(void *arg) {
    if (sigsetjmp(back, true) != 0) return 0;
    CHECK(signal(SIGALRM, jump_back) != SIG_ERR && alarm(1) == 0);
    return edo_sleep(EDO_SEC(2));
}

static int start_a_jumping_node(void *arg) {
    CHECK_OK(edo_sim_node_start(NULL, &(edo_node_options){"a", .main = jump_out_of_edo}));
    return edo_sleep(EDO_SEC(3));
}

PLAIN_TEST(a_jump_from_one_task_to_another_is_refused) {
    expect_failure(start_a_jumping_node, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_ESCAPE,
                   "siglongjmp out of a handler");
}

static int pause_for_good(void *arg) {
    return pause();
}

static int start_a_pausing_node(void *arg) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(&node, &(edo_node_options){"a", .main = pause_for_good}));
    return result_of(node);
}

PLAIN_TEST(a_deadlock_names_the_call_that_waits_for_a_signal) {
    expect_failure(start_a_pausing_node, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_DEADLOCK,
                   "waits for a signal in pause at ");
}
