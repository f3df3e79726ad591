/* What the main of an unmodified program expects of its process, and how a run with one ends. */
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static edo_node *boot(const char *name, edo_fn main, const void *arg) {
    edo_node *node = NULL;
    CHECK_OK(
        edo_sim_node_start(&node, &(edo_node_options){name, main, (void *)arg, .may_fail = true}));
    return node;
}

static int result_of(edo_node *node) {
    int result = 0;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

/* ---- The end of a run ---- */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *sleep_in_a_loop(void *arg) {
    while (sleep(1) == 0) {
    }
    return NULL;
}

static int never_return(void *how) {
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    sem_t semaphore;
    CHECK(sem_init(&semaphore, 0, 0) == 0 && pthread_mutex_lock(&own) == 0);
    for (;;) {
        switch (*(const char *)how) {
        case 's': sleep_in_a_loop(NULL); break;
        case 'p': CHECK_OK(poll(NULL, 0, 500) + usleep(500000)); break;
        case 'c': CHECK_OK(pthread_cond_wait(&condition, &own)); break;
        case 'w': CHECK_OK(sem_wait(&semaphore)); break;
        case 'z': pause(); break;
        case 'm': CHECK_OK(pthread_mutex_lock(&mutex) + (int)sleep(1000)); break;
        default:
            CHECK_OK(pthread_create(&thread, NULL, sleep_in_a_loop, NULL));
            CHECK_OK(pthread_join(thread, NULL));
        }
    }
}

TEST(a_node_that_waits_in_libc_for_ever_is_killed_after_the_test, .seeds = 3, .threads = true) {
    static const char *const ways[] = {"sleep", "poll", "condition", "wait", "z", "join"};
    for (size_t i = 0; i < COUNT(ways); i++) boot(ways[i], never_return, ways[i]);
    for (int i = 0; i < 2; i++) CHECK_OK(edo_spawn_blocking(NULL, never_return, (void *)"mutex"));
}

static int sleep_until_aborted(void *arg) {
    return edo_sleep(EDO_FOREVER);
}

static int block_beside_others(void *how) {
    EDO_AUTO(edo_joinset) set = NULL;
    CHECK_OK(edo_joinset_new(&set));
    for (int i = 0; i < 6; i++)
        CHECK_OK(
            edo_joinset_spawn(set, NULL, i == 3 ? never_return : sleep_until_aborted, how, NULL));
    return edo_sleep(EDO_FOREVER);
}

TEST(so_is_one_whose_other_tasks_wait_for_the_worker_that_libc_holds, .seeds = 12) {
    boot("a", block_beside_others, "condition");
    boot("b", block_beside_others, "sleep");
    CHECK_OK(edo_sleep(EDO_MS(1)));
}

static int wait_under_a_shield(void *arg) {
    EDO_SHIELD();
    return edo_sleep(EDO_FOREVER);
}

static int lock_twice(void *arg) {
    CHECK_OK(pthread_mutex_lock(&mutex));
    return pthread_mutex_lock(&mutex);
}

static int leave_stuck_beside_a_waiter(void *stuck) {
    CHECK_OK(edo_spawn_blocking(NULL, never_return, (void *)"condition"));
    CHECK_OK(edo_spawn(NULL, *(edo_fn *)stuck, NULL, NULL));
    return edo_sleep(1);
}

PLAIN_TEST(a_wait_in_libc_hides_no_deadlock_on_its_node) {
    edo_fn ways[] = {wait_under_a_shield, lock_twice};
    const char *const causes[] = {"after the test returned", "a cycle of waits"};
    for (size_t i = 0; i < COUNT(ways); i++)
        expect_failure(leave_stuck_beside_a_waiter, (void *)&ways[i], (edo_sim_options){.seeds = 1},
                       EDO_SIM_DEADLOCK, causes[i]);
}

/* ---- Names that libc has too ---- */

/* unistd.h declares these, which a program need not include. */
int own_sync __asm__("sync") = 7;
int own_daemon __asm__("daemon") = 8;

pid_t gettid(void) {
    return -(pid_t)syscall(SYS_gettid);
}

int own_close_range(unsigned first, unsigned last, int flags) __asm__("close_range");
int own_close_range(unsigned first, unsigned last, int flags) {
    return (int)syscall(SYS_close_range, first, last, flags) + 9;
}

TEST(a_program_keeps_its_own_functions_and_variables, .seeds = 1) {
    CHECK(own_sync == 7 && own_daemon == 8);
    CHECK_EQ(gettid(), -getpid());
    CHECK_EQ(own_close_range(1000, 1001, 0), 9);
}

/* ---- getopt ---- */

static int read_options_slowly(void *arg) {
    static const struct option longs[] = {{"port", required_argument, NULL, 'p'}, {0}};
    char text[][8] = {"server", "first", "-abc", "--port", "7", "last", "-a"}, seen[8] = "";
    char *words[COUNT(text) + 1] = {0};
    for (size_t i = 0; i < COUNT(text); i++) words[i] = text[i];
    CHECK(optind == 1 && opterr == 1);
    opterr = 0;
    for (int option, i = 0; (option = getopt_long(COUNT(text), words, "abc", longs, NULL)) > 0;) {
        CHECK(i < 5 && usleep((unsigned)edo_random_range(1, 1000)) == 0);
        seen[i++] = (char)option;
        CHECK(option != 'p' || optarg == text[4]);
    }
    CHECK_OK(usleep(1000));
    CHECK_HAS(seen, "abcpa");
    CHECK(optind == 5 && words[5] == text[1] && words[6] == text[5]);
    return 0;
}

TEST(each_boot_reads_its_command_line_from_the_start, .seeds = 8) {
    optind = 3;
    edo_node *one = boot("one", read_options_slowly, NULL);
    edo_node *other = boot("other", read_options_slowly, NULL);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_sim_kill(one);
    edo_sim_restart(one);
    CHECK(result_of(one) == 0 && result_of(other) == 0);
    CHECK_EQ(optind, 3);
}

/* ---- Signals ---- */

static EDO_NODE_LOCAL volatile sig_atomic_t caught;

static void note(int number) {
    caught = number;
}

static int pause_until_told(void *arg) {
    if (edo_sim_node_boots(edo_sim_self()) > 1) return pause();
    CHECK(signal(SIGTERM, note) == SIG_DFL && signal(SIGHUP, SIG_IGN) == SIG_DFL);
    CHECK(raise(SIGTERM) == 0 && caught == SIGTERM);
    caught = 0;
    CHECK(kill(getpid(), SIGTERM) == 0 && caught == SIGTERM);
    caught = 0;
    CHECK(pause() == -1 && errno == EINTR);
    return caught;
}

static void send_later(edo_node *node, int number) {
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_sim_signal(node, number));
}

TEST(a_handler_belongs_to_the_boot_that_set_it, .seeds = 3) {
    struct sigaction before, after;
    CHECK_OK(sigaction(SIGTERM, NULL, &before));
    edo_node *node = boot("server", pause_until_told, NULL);
    send_later(node, SIGHUP);
    send_later(node, SIGTERM);
    CHECK_EQ(result_of(node), SIGTERM);
    CHECK(sigaction(SIGTERM, NULL, &after) == 0 && after.sa_handler == before.sa_handler);
    edo_sim_restart(node);
    send_later(node, SIGTERM);
    CHECK_EQ(result_of(node), -EOWNERDEAD);
}

static int add_two_signals(void *arg) {
    sigset_t set;
    int first = 0;
    CHECK(sigemptyset(&set) == 0 && sigaddset(&set, SIGHUP) == 0 && sigaddset(&set, SIGTERM) == 0);
    CHECK_OK(sigwait(&set, &first));
    CHECK_OK(sleep(1));
    return 100 * first + sigwaitinfo(&set, NULL);
}

TEST(sigwait_takes_a_signal_that_came_between_two_calls, .seeds = 3) {
    edo_node *node = boot("server", add_two_signals, NULL);
    send_later(node, SIGTERM);
    send_later(node, SIGHUP);
    CHECK_EQ(result_of(node), 100 * SIGTERM + SIGHUP);
}
