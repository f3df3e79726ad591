/* What only the simulator does with threads and locks: schedules, crashes, exits and reports. */
#include "tests/sim/cluster.h"
#include "tests/sim/posix/guestbook/guestbook.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADED .seeds = 3, .threads = true

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;

static pthread_t start(void *(*routine)(void *), void *arg) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, routine, arg));
    return thread;
}

static void *tick_for_ever(void *counter) {
    while (usleep(1000) == 0) ++*(atomic_int *)counter;
    return NULL;
}

static int result_of(edo_node *node) {
    int result = INT_MIN;
    CHECK_OK(edo_sim_node_wait(node, &result));
    return result;
}

static int real_threads(void) {
    EDO_ON_HOST();
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (fgets(line, sizeof line, status) && strncmp(line, "Threads:", 8) != 0) {
    }
    CHECK_OK(fclose(status));
    return (int)strtol(line + 8, NULL, 10);
}

/* ---- Schedules and reports ---- */

static void *add_in_two_steps(void *counter) {
    CHECK_OK(pthread_mutex_lock(&left));
    int seen = *(int *)counter;
    CHECK_OK(pthread_mutex_unlock(&left) || pthread_mutex_lock(&left));
    *(int *)counter = seen + 1;
    CHECK_OK(pthread_mutex_unlock(&left));
    return NULL;
}

static int lose_an_update(void *arg) {
    int counter = 0;
    pthread_t first = start(add_in_two_steps, &counter), second = start(add_in_two_steps, &counter);
    CHECK_OK(pthread_join(first, NULL) || pthread_join(second, NULL));
    return 2 - counter;
}

PLAIN_TEST(some_seeds_find_a_race_between_two_locks_and_replay_it) {
    edo_sim_options options = {.threads = true, .keep_going = true};
    edo_sim_report report = expect_failure(lose_an_update, NULL, options, EDO_SIM_RESULT, "1");
    CHECK_BETWEEN(report.seeds_failed, 1, (int64_t)report.seeds_run - 1);
    CHECK_EQ(expect_failure(lose_an_update, NULL, options, EDO_SIM_RESULT, "1").fingerprint,
             report.fingerprint);
}

static sem_t posted;
static bool raised;

static void *do_four_things_slowly(void *arg) {
    CHECK_OK(usleep(1) || pthread_mutex_lock(&left) || pthread_mutex_lock(&right));
    raised = true;
    CHECK_OK(pthread_mutex_unlock(&left) || usleep(1) || pthread_mutex_unlock(&right));
    CHECK_OK(usleep(1) || sem_post(&posted) || usleep(1));
    return NULL;
}

/* With no other task ready, the clock used to stand still. */
TEST(a_loop_that_polls_a_lock_lets_a_sleeper_wake, .seeds = 1, .threads = true) {
    CHECK_OK(sem_init(&posted, false, 0));
    pthread_t thread = start(do_four_things_slowly, NULL);
    for (bool seen = false; !seen;) {
        CHECK_OK(pthread_mutex_lock(&left));
        seen = raised;
        CHECK_OK(pthread_mutex_unlock(&left));
    }
    while (pthread_mutex_trylock(&right) != 0) {
    }
    while (sem_trywait(&posted) != 0) CHECK_EQ(errno, EAGAIN);
    while (pthread_tryjoin_np(thread, NULL) != 0) {
    }
}

static void *count_turns(void *turns) {
    do {
        ++*(atomic_int *)turns;
    } while (sched_yield() == 0);
    return NULL;
}

/* edo-tls counts on it: newer versions of OpenSSL take mutexes. */
TEST(a_lock_is_no_place_to_switch_while_on_the_host, THREADED) {
    static atomic_int turns;
    start(count_turns, &turns);
    EDO_ON_HOST();
    int before = turns;
    for (int i = 0; i < 20; i++) CHECK_OK(pthread_mutex_lock(&left) || pthread_mutex_unlock(&left));
    CHECK_EQ(turns, before);
}

static int outgrow_the_host(void *arg) {
    static atomic_int turns;
    pthread_attr_t huge;
    CHECK_OK(pthread_attr_init(&huge) || pthread_attr_setstacksize(&huge, (size_t)1 << 60));
    CHECK_OK(pthread_setattr_default_np(&huge));
    return pthread_create(&(pthread_t){0}, NULL, count_turns, &turns) == EAGAIN ? 0 : 1;
}

/* The program used to get EAGAIN, and so a seed took another course on a crowded host. */
PLAIN_TEST(a_host_with_no_room_for_a_thread_fails_the_run) {
    expect_failure(outgrow_the_host, NULL, (edo_sim_options){.threads = true, .seeds = 1},
                   EDO_SIM_LIMIT, "the host has no room for another thread");
}

static void *lock_both(void *name) {
    bool is_left = strcmp(name, "left") == 0;
    CHECK_OK(pthread_setname_np(pthread_self(), name));
    CHECK_OK(pthread_mutex_lock(is_left ? &left : &right));
    CHECK_OK(pthread_mutex_lock(is_left ? &right : &left));
    CHECK_OK(pthread_mutex_unlock(&left) || pthread_mutex_unlock(&right));
    return NULL;
}

static int lock_in_both_orders(void *arg) {
    pthread_t first = start(lock_both, (void *)"left"), second = start(lock_both, (void *)"right");
    return pthread_join(first, NULL) || pthread_join(second, NULL);
}

PLAIN_TEST(a_deadlock_names_each_thread_and_what_it_waits_for) {
    edo_sim_report report =
        expect_failure(lock_in_both_orders, NULL, (edo_sim_options){.threads = true},
                       EDO_SIM_DEADLOCK, "deadlock");
    CHECK_HAS(report.failure, "\"left\" on node test waits for a pthread mutex held by task 3");
    CHECK_HAS(report.failure, "\"right\" on node test waits for a pthread mutex held by task 2");
}

static int sweep_without_the_option(void *arg) {
    return edo_sim_run(lock_in_both_orders, NULL, &(edo_sim_options){.seed = 1, .seeds = 20}, NULL);
}

PLAIN_TEST(the_environment_can_set_the_option_and_the_replay_command_keeps_it) {
    CHECK_HAS(capture(sweep_without_the_option, NULL).text, "EDO_THREADS=1) to simulate");
    CHECK_OK(setenv("EDO_THREADS", "1", true));
    const char *text = capture(sweep_without_the_option, NULL).text;
    CHECK_HAS(text, "deadlock");
    CHECK_HAS(text, " EDO_THREADS=1 ");
}

static void *fault_with_signals_blocked(void *arg) {
    sigset_t all;
    CHECK_OK(sigfillset(&all) || pthread_sigmask(SIG_BLOCK, &all, NULL));
    CHECK_OK(raise(SIGILL));
    return NULL;
}

static int go_wrong(void *way) {
    static atomic_int ticks;
    pthread_t thread = start(tick_for_ever, &ticks);
    switch (*(const int *)way) {
    case 0: return pthread_cancel(thread);
    case 1: return pthread_kill(thread, SIGUSR1);
    case 2: return pthread_join(thread + 1, NULL);
    case 3: pthread_exit(NULL);
    default: return pthread_join(start(fault_with_signals_blocked, NULL), NULL);
    }
}

PLAIN_TEST(what_is_not_simulated_is_named_and_a_crash_has_its_backtrace) {
    const char *const texts[] = {"pthread_cancel", "pthread_kill", "not started by this boot",
                                 "pthread_exit can end only", "from fault_with_signals_blocked ("};
    for (int way = 0; way < (int)COUNT(texts); way++)
        expect_failure(go_wrong, &way, (edo_sim_options){.threads = true, .seeds = 1},
                       way < 4 ? EDO_SIM_ESCAPE : EDO_SIM_CRASH, texts[way]);
}

/* ---- Crashes ---- */

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int initialisers, woken;

static void initialise_slowly(void) {
    initialisers++;
    sleep(1);
}

static int hold_locks(void *arg) {
    CHECK_OK(pthread_mutex_trylock(&left) || pthread_rwlock_trywrlock(&rwlock));
    return pthread_once(&once, initialise_slowly);
}

static int await_the_condition(void *arg) {
    CHECK_OK(pthread_mutex_lock(&right) || pthread_cond_wait(&condition, &right));
    woken++;
    return pthread_mutex_unlock(&right);
}

TEST(the_locks_and_waits_of_a_dead_boot_are_gone, .seeds = 3) {
    edo_node *nodes[] = {START("holder", hold_locks), START("waiter", await_the_condition)};
    for (int boot = 1; boot <= 2; boot++) {
        pass_time(EDO_MS(1));
        CHECK_EQ(initialisers, boot);
        CHECK_EQ(pthread_mutex_trylock(&left), EBUSY);
        for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_kill(nodes[i]);
        for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_restart(nodes[i]);
    }
    pass_time(EDO_MS(1));
    CHECK_OK(pthread_cond_signal(&condition));
    CHECK_OK(pthread_mutex_lock(&left)); /* until the holder exits */
    CHECK(result_of(nodes[1]) == 0 && woken == 1);
}

static pthread_key_t key;
static int destroyed;

static void count_destruction(void *value) {
    destroyed++;
}

static void *tick_with_a_value(void *counter) {
    CHECK_OK(pthread_setspecific(key, counter));
    CHECK_EQ(guestbook_sign_by_key(), 1);
    return tick_for_ever(counter);
}

static int tick_on_two_threads(void *counter) {
    CHECK_OK(pthread_detach(start(tick_with_a_value, counter)));
    return pthread_join(start(tick_with_a_value, counter), NULL);
}

TEST(a_crash_ends_threads_without_their_destructors, THREADED) {
    atomic_int ticks = 0;
    int before = real_threads();
    CHECK_OK(pthread_key_create(&key, count_destruction));
    edo_node *node = START("a", tick_on_two_threads, .arg = &ticks);
    for (int boot = 1; boot <= 2; boot++) {
        edo_sim_restart(node);
        pass_time(EDO_US(3500));
        CHECK_GE(real_threads(), before + 2);
        edo_sim_power_off(node);
        pass_time(EDO_MS(10));
        CHECK(ticks == 6 * boot && destroyed == 0);
    }
    for (int tries = 0; real_threads() > before; tries++) CHECK_LE(tries, 1000000);
}

static int sign_by_key(void *arg) {
    for (int visit = 1; visit <= 2; visit++) {
        CHECK_EQ(guestbook_sign_by_key(), visit);
        CHECK_OK(edo_yield());
    }
    edo_sim_kill(edo_sim_self());
    return 1;
}

TEST(the_keys_of_a_library_begin_anew_with_each_boot, .seeds = 1) {
    edo_node *nodes[] = {START("a", sign_by_key), START("b", sign_by_key)};
    for (int boot = 0; boot < PTHREAD_KEYS_MAX / 2 + 1; boot++) {
        for (size_t i = 0; i < COUNT(nodes); i++) edo_sim_restart(nodes[i]);
        for (size_t i = 0; i < COUNT(nodes); i++) CHECK_EQ(result_of(nodes[i]), -EOWNERDEAD);
    }
}

/* ---- Exits ---- */

enum ending { RETURNS, EXITS, THREAD_EXITS, OUTLIVED, EXITS_AT_ONCE, CRASHES, ENDINGS };

static FILE *diary;
static int library_exits;
static atomic_int ticks;

static void write_last(void) {
    CHECK_GE(fputs("last", diary), 0);
}

static void write_status(int status, void *arg) {
    usleep(100);
    CHECK_GE(fprintf(diary, "%d,", status), 0);
}

static void *exit_soon(void *arg) {
    usleep(100);
    exit(3);
}

static void *write_late(void *arg) {
    sleep(1);
    CHECK_GE(fputs("late,", diary), 0);
    return NULL;
}

static int end_in_one_way(void *way) {
    CHECK((diary = fopen("diary", "we")));
    CHECK_GE(fputs("first,", diary), 0);
    CHECK_OK(atexit(write_last) || on_exit(write_status, NULL));
    guestbook_count_exit(&library_exits);
    enum ending ending = *(const enum ending *)way;
    pthread_t thread = start(ending == OUTLIVED ? write_late : tick_for_ever, &ticks);
    if (ending == EXITS) exit(2);
    if (ending == THREAD_EXITS) start(exit_soon, NULL);
    if (ending == OUTLIVED) pthread_exit(NULL);
    if (ending == EXITS_AT_ONCE) _exit(4);
    if (ending == CRASHES) edo_sim_kill(edo_sim_self());
    return ending == RETURNS ? 1 : pthread_join(thread, NULL);
}

TEST(a_boot_ends_as_a_process_does, THREADED) {
    const struct {
        int result;
        const char *diary;
    } expected[] = {{1, "first,1,last"},
                    {2, "first,2,last"},
                    {3, "first,3,last"},
                    {0, "first,late,0,last"},
                    {4, ""},
                    {-EOWNERDEAD, ""}};
    enum ending ending = RETURNS;
    edo_node *node = START("a", end_in_one_way, .arg = &ending, .may_fail = true);
    for (int round = 0; round <= ENDINGS; round++, ending = (ending + 1) % ENDINGS) {
        char text[32] = "";
        library_exits = 0;
        edo_sim_restart(node);
        CHECK_EQ(result_of(node), expected[ending].result);
        CHECK_GE(edo_sim_get_file(node, "diary", text, sizeof text - 1), 0);
        CHECK_OK(strcmp(text, expected[ending].diary));
        CHECK_EQ(library_exits, *text != '\0');
        int ticks_then = ticks;
        pass_time(EDO_MS(5));
        CHECK_EQ(ticks, ticks_then);
    }
}

static int exit_with_five(void *arg) {
    exit(5);
}

static int watch_an_exit(void *arg) {
    return result_of(START("a", exit_with_five));
}

PLAIN_TEST(an_exit_status_is_judged_like_the_result_of_main) {
    expect_failure(watch_an_exit, NULL, (edo_sim_options){0}, EDO_SIM_RESULT,
                   "node a exited with 5");
}

static void *read_for_ever(void *arg) {
    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_EQ(read(ends[0], &(char){0}, 1), -1);
    return NULL;
}

static int leave_a_thread(void *arg) {
    start(read_for_ever, NULL);
    start(tick_for_ever, &ticks);
    return edo_sleep(EDO_US(2500));
}

static void *keep_blocks_for_ever(void *block) {
    static _Thread_local void *volatile kept;
    kept = malloc(1);
    CHECK(kept && pthread_setspecific(key, malloc(1)) == 0);
    return tick_for_ever(block);
}

/* The leak checker used to report them, though on a real host the threads would still be there. */
TEST(what_the_last_threads_of_the_test_hold_is_no_leak, THREADED) {
    CHECK_OK(pthread_key_create(&key, free));
    start(keep_blocks_for_ever, calloc(1, sizeof(int)));
    pass_time(EDO_US(10));
    EDO_ON_HOST(); /* so that this one never runs */
    start(keep_blocks_for_ever, calloc(1, sizeof(int)));
}

PLAIN_TEST(the_threads_of_the_test_end_with_it_also_in_place) {
    CHECK_OK(setenv("EDO_THREADS", "1", true) || setenv("EDO_SEED", "1", true));
    for (int run = 1; run <= 2; run++) {
        CHECK_OK(edo_run(leave_a_thread, NULL, NULL));
        CHECK_EQ(ticks, 2 * run);
    }
}
