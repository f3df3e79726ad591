/* Cycles of waits, waits that only look like one, and libc's locks across a wait of edo's. */
#include "tests/sim/cluster.h"
#include "tests/support/tasks.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define CYCLE "deadlock: a cycle of waits"

/* Each seed has a process of its own, so these start afresh. */
static edo_mutex *mutexes[2];
static edo_rwlock *rwlocks[2];
static edo_once *onces[2];
static edo_task *_Atomic tasks[2];
static FILE *_Atomic files[2];
static _Atomic pthread_t threads[2];
static atomic_int late_unlocks;
static pthread_spinlock_t spin_locks[2];
static pthread_mutex_t libc_mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t libc_rwlocks[2] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
static pthread_once_t libc_onces[2] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};

static void make_locks(void) {
    for (int i = 0; i < 2; i++) {
        CHECK_OK(edo_mutex_new(&mutexes[i]) || edo_rwlock_new(&rwlocks[i]) ||
                 edo_once_new(&onces[i]) || pthread_spin_init(&spin_locks[i], 0));
    }
}

static void free_locks(void) {
    (void)atomic_load(&late_unlocks); /* orders this after the tasks that nobody joins */
    for (int i = 0; i < 2; i++) {
        edo_mutex_unref(mutexes[i]);
        edo_rwlock_unref(rwlocks[i]);
        edo_once_unref(onces[i]);
    }
}

/* Two tasks that run fn, with 0 and 1, in the background of a test that looks at neither. */
struct pair {
    edo_fn fn;
    enum runner runner;
    edo_duration lasts; /* default: an hour */
};

static int sides[2] = {0, 1};
#define SIDE (*(const int *)side)

static int run_pair(void *arg) {
    const struct pair *pair = arg;
    make_locks();
    for (int i = 0; i < 2; i++) tasks[i] = start_as(pair->runner, pair->fn, &sides[i]);
    CHECK_OK(edo_sleep(pair->lasts ? pair->lasts : EDO_SEC(3600)));
    for (int i = 0; i < 2; i++) edo_abort(tasks[i]);
    for (int i = 0; i < 2; i++) finish(tasks[i]);
    free_locks();
    return 0;
}

#define FAILS(part, ...)                                        \
    expect_failure(run_pair, &(struct pair){.fn = __VA_ARGS__}, \
                   (edo_sim_options){.seeds = 1, .threads = true}, EDO_SIM_DEADLOCK, part)
#define PASSES(...) \
    expect_pass(run_pair, &(struct pair){.fn = __VA_ARGS__}, (edo_sim_options){.seeds = 4})

static void pause_for(int milliseconds) {
    CHECK_OK(edo_sleep(EDO_MS(milliseconds)));
}

/* ---- edo's locks ---- */

enum { FIRST_LOCK_LINE = __LINE__ + 2, SECOND_LOCK_LINE = FIRST_LOCK_LINE + 2 };
static int cross_mutexes(void *side) {
    CHECK_OK(edo_mutex_lock(mutexes[SIDE]));
    pause_for(1);
    CHECK_OK(edo_mutex_lock(mutexes[!SIDE]));
    return 0;
}

PLAIN_TEST(a_cycle_fails_when_it_forms_and_says_who_waits_for_what_and_where) {
    edo_sim_report report = FAILS(CYCLE ", at 0.001000000 s", cross_mutexes);
    for (int id = 2; id <= 3; id++) {
        char text[200];
        (void)snprintf(
            text, sizeof text,
            "task %d on node test waits for a mutex held by task %d in edo_mutex_lock at "
            "cross_mutexes (deadlock.c:%d);   task %d took it at cross_mutexes "
            "(deadlock.c:%d)",
            id, 5 - id, SECOND_LOCK_LINE, 5 - id, FIRST_LOCK_LINE);
        CHECK_HAS(report.failure, text);
    }
}

/* The first task is handed a lock that the second already waits for. */
static int queue_and_cross(void *side) {
    if (SIDE == 1) CHECK_OK(edo_mutex_lock(mutexes[1]));
    pause_for(1 + SIDE);
    CHECK_OK(edo_mutex_lock(mutexes[0]));
    EDO_AUTO(edo_mutex) unwanted = NULL;
    CHECK_OK(edo_mutex_new(&unwanted) || edo_mutex_lock(unwanted));
    return edo_mutex_lock(mutexes[1]);
}

static int hand_a_lock_to_a_queue(void *arg) {
    make_locks();
    CHECK_OK(edo_mutex_lock(mutexes[0]));
    for (int i = 0; i < 2; i++) tasks[i] = start(queue_and_cross, &sides[i]);
    pause_for(3);
    edo_mutex_unlock(mutexes[0]);
    return edo_sleep(EDO_SEC(3600));
}

PLAIN_TEST(a_cycle_can_go_through_a_wait_that_began_under_an_earlier_holder) {
    expect_failure(hand_a_lock_to_a_queue, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_DEADLOCK,
                   CYCLE ", at 0.003000000 s");
}

static int cross_without_a_wait(void *side) {
    CHECK_OK(edo_mutex_lock(mutexes[SIDE]) || edo_mutex_lock(mutexes[!SIDE]));
    for (int i = 0; i < 2; i++) edo_mutex_unlock(mutexes[i]);
    return 0;
}

static int cross_libc_mutexes_without_a_wait(void *side) {
    CHECK_OK(pthread_mutex_lock(&libc_mutexes[SIDE]) || pthread_mutex_lock(&libc_mutexes[!SIDE]));
    return pthread_mutex_unlock(&libc_mutexes[0]) || pthread_mutex_unlock(&libc_mutexes[1]);
}

PLAIN_TEST(locks_in_both_orders_meet_on_two_workers_and_never_on_one) {
    edo_fn ways[] = {cross_without_a_wait, cross_libc_mutexes_without_a_wait};
    for (size_t i = 0; i < COUNT(ways); i++) {
        expect_failure(run_pair, &(struct pair){.fn = ways[i]}, (edo_sim_options){.seeds = 500},
                       EDO_SIM_DEADLOCK, CYCLE);
        expect_pass(run_pair, &(struct pair){.fn = ways[i]}, (edo_sim_options){.workers = 1});
    }
}

static int cross_rwlocks(void *side) {
    CHECK_OK(SIDE ? edo_rwlock_read(rwlocks[SIDE]) : edo_rwlock_write(rwlocks[SIDE]));
    pause_for(1);
    return SIDE ? edo_rwlock_read(rwlocks[!SIDE]) : edo_rwlock_write(rwlocks[!SIDE]);
}

static int upgrade(void *side) {
    CHECK_OK(edo_rwlock_read(rwlocks[0]));
    pause_for(1);
    return edo_rwlock_write(rwlocks[0]);
}

static edo_duration writers_patience = EDO_FOREVER;

static int read_twice_around_a_writer(void *side) {
    if (SIDE) {
        pause_for(1);
        EDO_TIMEOUT(writers_patience);
        return edo_rwlock_write(rwlocks[0]);
    }
    CHECK_OK(edo_rwlock_read(rwlocks[0]));
    pause_for(2);
    CHECK_OK(edo_rwlock_read(rwlocks[0]));
    return 0;
}

PLAIN_TEST(readers_and_writers_can_be_in_a_cycle) {
    FAILS(CYCLE ", at 0.001", cross_rwlocks);
    FAILS(CYCLE, upgrade);
    FAILS(CYCLE ", at 0.002", read_twice_around_a_writer);
}

PLAIN_TEST(a_reader_is_not_stuck_behind_a_writer_that_will_give_up) {
    writers_patience = EDO_SEC(100);
    PASSES(read_twice_around_a_writer);
}

static int call_the_other_once(void *side) {
    pause_for(1);
    return edo_once_call(onces[!SIDE], read_int, side);
}

static int cross_onces(void *side) {
    return edo_once_call(onces[SIDE], call_the_other_once, side);
}

PLAIN_TEST(two_initialisers_can_wait_for_each_other) {
    CHECK_HAS(FAILS(CYCLE ", at 0.001", cross_onces).failure, "in edo_once_call at ");
}

/* ---- Joins ---- */

static int join_the_other(void *side) {
    pause_for(1);
    return edo_join(tasks[!SIDE], NULL);
}

static int lock_under_a_shield(void *arg) {
    EDO_SHIELD();
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    return edo_mutex_hold(&guard, mutexes[0]);
}

static int clean_up_with_the_lock_held(void *side) {
    if (SIDE) return 0;
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    CHECK_OK(edo_mutex_hold(&guard, mutexes[0]));
    NEW(edo_joinset, set);
    for (int i = 0; i < 3; i++)
        CHECK_OK(edo_joinset_spawn(set, NULL, lock_under_a_shield, NULL, NULL));
    return 0;
}

PLAIN_TEST(joins_can_be_in_a_cycle) {
    CHECK_HAS(FAILS(CYCLE ", at 0.001", join_the_other).failure, "waits for the end of task 3");
    CHECK_HAS(FAILS(CYCLE, clean_up_with_the_lock_held).failure, "waits for a member of a JoinSet");
}

BODY(sleep_for_long, edo_sleep(EDO_SEC(100)))

static int await_the_member_that_can_end(void *side) {
    if (SIDE) return 0;
    NEW(edo_joinset, set);
    CHECK_OK(edo_mutex_lock(mutexes[0]));
    CHECK_OK(edo_joinset_spawn(set, NULL, sleep_for_long, NULL, NULL));
    CHECK_OK(edo_joinset_spawn(set, NULL, lock_under_a_shield, NULL, NULL));
    CHECK_OK(edo_joinset_next(set, NULL));
    edo_mutex_unlock(mutexes[0]);
    return 0;
}

PLAIN_TEST(a_joinset_is_not_stuck_while_one_member_can_end) {
    PASSES(await_the_member_that_can_end);
}

/* ---- Waits that something else can end ---- */

static enum { DEADLINE, INSTANT, NOTHING } way_out;

static int cross_with_a_way_out(void *side) {
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    CHECK_OK(edo_mutex_hold(&guard, mutexes[SIDE]));
    pause_for(1);
    EDO_TIMEOUT(SIDE && way_out == DEADLINE ? EDO_SEC(100) : EDO_FOREVER);
    edo_case cases[] = {edo_on_lock(mutexes[!SIDE]), SIDE && way_out == INSTANT
                                                         ? edo_on_instant(edo_after(EDO_SEC(100)))
                                                         : edo_on_never()};
    if (edo_select(cases, 2) == 0) edo_mutex_unlock(mutexes[!SIDE]);
    return 0;
}

PLAIN_TEST(a_deadline_or_another_case_breaks_a_cycle) {
    for (way_out = DEADLINE; way_out < NOTHING; way_out++) PASSES(cross_with_a_way_out);
    FAILS(CYCLE ", at 0.001", cross_with_a_way_out);
}

/* ---- Locks that another task unlocks ---- */

static int unlock_later(void *seconds) {
    int rc = edo_sleep(EDO_SEC(*(const int *)seconds));
    edo_mutex_unlock(mutexes[0]);
    edo_rwlock_unlock(rwlocks[0]);
    late_unlocks++;
    return rc;
}

static int hand_over(int (*lock)(void)) {
    static int seconds[] = {30, 600, 600};
    for (size_t i = 0; i < COUNT(seconds) && lock() == 0; i++)
        CHECK_OK(edo_spawn(NULL, unlock_later, &seconds[i], NULL));
    return 0;
}

static int lock_mutex(void) {
    return edo_mutex_lock(mutexes[0]);
}

static int lock_rwlock(void) {
    return edo_rwlock_write(rwlocks[0]);
}

BODY(hand_a_mutex_over, *(int *)it ? 0 : hand_over(lock_mutex))
BODY(hand_an_rwlock_over, *(int *)it ? 0 : hand_over(lock_rwlock))

PLAIN_TEST(a_task_may_wait_for_a_lock_that_it_has_handed_over) {
    PASSES(hand_a_mutex_over);
    PASSES(hand_an_rwlock_over);
}

static int stop_during_a_hand_over(void *arg) {
    make_locks();
    edo_node *node = START("a", hand_a_mutex_over, .arg = &sides[0]);
    pause_for(1);
    edo_sim_kill(node);
    edo_task *task = start(hand_a_mutex_over, &sides[0]);
    pause_for(1);
    CHECK_OK(cancel(task));
    CHECK_OK(edo_sleep(EDO_SEC(100)));
    free_locks();
    return 0;
}

PLAIN_TEST(a_kill_or_an_abort_during_a_hand_over_is_no_deadlock) {
    expect_pass(stop_during_a_hand_over, NULL, (edo_sim_options){.seeds = 4});
}

static int lock_twice(void *side) {
    if (SIDE) return 0;
    pause_for(1);
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    CHECK_OK(edo_mutex_hold(&guard, mutexes[0]));
    return edo_mutex_lock(mutexes[0]);
}

static int lock_twice_or_notice(void *side) {
    if (!SIDE) return lock_twice(side);
    pause_for(2);
    EDO_ALWAYS(edo_task_finished(tasks[0]), "it has finished");
    return 0;
}

PLAIN_TEST(a_cycle_that_no_unlock_breaks_fails_however_the_run_goes_on) {
    const char *formed = "it formed at 0.001000000 s";
    CHECK_HAS(FAILS(CYCLE ", at 60.001", lock_twice).failure, formed);
    CHECK_HAS(FAILS(CYCLE ", at 1.0", lock_twice, .lasts = EDO_SEC(1)).failure, formed);
    CHECK_HAS(FAILS(CYCLE ", at 0.002", lock_twice_or_notice).failure, formed);
    FAILS(CYCLE ", at 0.001", lock_twice, .lasts = EDO_FOREVER);
}

static int lock_and_end(void *side) {
    pause_for(1 + SIDE);
    CHECK_OK(edo_mutex_lock(mutexes[0]));
    return 0;
}

static int unlock_for_one_that_has_ended(void *side) {
    static int seconds = 600;
    if (SIDE) CHECK_OK(edo_spawn(NULL, unlock_later, &seconds, NULL));
    return lock_and_end(side);
}

PLAIN_TEST(a_holder_that_has_ended_is_in_no_cycle_but_is_named_if_nothing_can_run) {
    PASSES(unlock_for_one_that_has_ended);
    edo_sim_report report = FAILS("nothing can run", lock_and_end, .lasts = EDO_FOREVER);
    CHECK_HAS(report.failure, "task 2, which has ended, took it at lock_and_end (deadlock.c:");
    CHECK_HAS(report.failure, "in edo_sleep at run_pair (deadlock.c:");
}

/* ---- libc's locks ---- */

static int lock_libc_mutex(int i) {
    return pthread_mutex_lock(&libc_mutexes[i]);
}

static int lock_libc_rwlock(int i) {
    return i ? pthread_rwlock_wrlock(&libc_rwlocks[i]) : pthread_rwlock_rdlock(&libc_rwlocks[i]);
}

static int write_libc_rwlock(int i) {
    return pthread_rwlock_wrlock(&libc_rwlocks[i]);
}

static int lock_spin_lock(int i) {
    return pthread_spin_lock(&spin_locks[i]);
}

static int lock_file(int i) {
    FILE *file = files[i];
    if (!file) CHECK((file = fopen(i ? "one" : "zero", "we")));
    files[i] = file;
    flockfile(file);
    return 0;
}

static int (*take_first)(int i), (*take_second)(int i);

static int cross_libc_locks(void *side) {
    CHECK_OK(take_first(SIDE) || sleep(1));
    return take_second(!SIDE);
}

static void initialise_second(void);

static void initialise_first(void) {
    CHECK_OK(sleep(1) || pthread_once(&libc_onces[1], initialise_second));
}

static void initialise_second(void) {
    CHECK_OK(sleep(1) || pthread_once(&libc_onces[0], initialise_first));
}

static int cross_libc_onces(void *side) {
    return pthread_once(&libc_onces[SIDE], SIDE ? initialise_second : initialise_first);
}

static void *join_the_other_thread(void *side) {
    CHECK_OK(sleep(1) || pthread_join(threads[!SIDE], NULL));
    return NULL;
}

static int start_a_joining_thread(void *side) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, join_the_other_thread, side));
    threads[SIDE] = thread;
    return 0;
}

PLAIN_TEST(each_of_the_locks_of_libc_can_be_in_a_cycle) {
    int (*const ways[][2])(int) = {{lock_libc_mutex, lock_libc_mutex},
                                   {lock_libc_rwlock, write_libc_rwlock},
                                   {lock_spin_lock, lock_spin_lock},
                                   {lock_file, lock_file}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        take_first = ways[i][0];
        take_second = ways[i][1];
        FAILS(CYCLE ", at 1.0", cross_libc_locks, JOB);
    }
    FAILS(CYCLE ", at 1.0", cross_libc_onces, JOB);
    FAILS(CYCLE ", at 1.0", start_a_joining_thread);
}

static int join_with_a_mutex_held(void *arg) {
    CHECK_OK(lock_libc_mutex(0) || usleep(2000));
    return edo_join(tasks[0], NULL);
}

static int need_the_worker(void *side) {
    if (!SIDE) return edo_sleep(EDO_MS(5));
    CHECK_OK(edo_spawn_blocking(NULL, join_with_a_mutex_held, NULL));
    pause_for(1);
    CHECK_OK(lock_libc_mutex(0));
    return 0;
}

static int start_beside_a_ticker(void *pair) {
    static int ticks;
    START("ticker", tick, .arg = &ticks);
    return run_pair(pair);
}

static edo_sim_report fails_on_one_worker(edo_fn fn, const char *part) {
    return expect_failure(start_beside_a_ticker, &(struct pair){.fn = fn},
                          (edo_sim_options){.seeds = 1, .workers = 1}, EDO_SIM_DEADLOCK, part);
}

PLAIN_TEST(a_worker_that_a_call_of_libc_holds_can_be_in_a_cycle) {
    CHECK_HAS(fails_on_one_worker(need_the_worker, CYCLE ", at 0.002").failure,
              "task 4 holds its worker in pthread_mutex_lock at ");
}

/* ---- libc's locks across a wait of edo's ---- */

static int (*give_up)(void);

static int unlock_libc_mutex(void) {
    return pthread_mutex_unlock(&libc_mutexes[0]);
}

static int try_recursive(int i) {
    return pthread_mutex_trylock(&recursive);
}

static int wait_with_a_lock_held(void *side) {
    CHECK_OK(take_first(0));
    pause_for(1);
    return give_up();
}

PLAIN_TEST(a_wait_with_a_lock_of_libc_held_fails_once_its_worker_wants_the_lock) {
    const struct {
        int (*take)(int i);
        const char *held, *cure;
    } ways[] = {{lock_libc_mutex, "with a pthread mutex held", "use an edo_mutex"},
                {try_recursive, "with a pthread mutex held", "use an edo_mutex"},
                {lock_spin_lock, "with a spin lock held", "use an edo_mutex"},
                {write_libc_rwlock, "with a pthread rwlock held", "use an edo_rwlock"}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        take_first = ways[i].take;
        edo_sim_report report = fails_on_one_worker(wait_with_a_lock_held, ways[i].held);
        CHECK_HAS(report.failure, ways[i].cure);
        CHECK_HAS(report.failure, "waits for the end of a sleep in edo_sleep at ");
    }
}

static int wait_with_a_lock_held_alone(void *side) {
    pause_for(10 * SIDE);
    return wait_with_a_lock_held(side);
}

static int run_as_a_workload(void *pair) {
    const edo_workload workloads[] = {{"pair", .run = run_pair, .arg = pair}, {0}};
    return edo_sim_scenario(&(edo_scenario){.workloads = workloads});
}

PLAIN_TEST(that_is_no_mistake_in_jobs_or_a_workload_or_while_nobody_wants_the_lock) {
    take_first = lock_libc_mutex;
    give_up = unlock_libc_mutex;
    PASSES(wait_with_a_lock_held, JOB);
    PASSES(wait_with_a_lock_held_alone);
    expect_pass(run_as_a_workload, &(struct pair){.fn = wait_with_a_lock_held, .lasts = EDO_SEC(1)},
                (edo_sim_options){.seeds = 4});
}

PLAIN_TEST(a_migratable_task_may_not_take_a_lock_of_libc_to_another_worker) {
    take_first = lock_libc_mutex;
    give_up = unlock_libc_mutex;
    expect_failure(run_pair, &(struct pair){.fn = wait_with_a_lock_held_alone, MIGRANT},
                   (edo_sim_options){0}, EDO_SIM_DEADLOCK,
                   "calls pthread_mutex_unlock on another worker than it locked on");
}

static int hold_a_thread_local_mutex(void *arg) {
    static _Thread_local pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    CHECK_OK(pthread_mutex_trylock(&own) || sleep(1));
    return pthread_mutex_unlock(&own);
}

TEST(a_thread_local_mutex_is_another_on_each_thread, .seeds = 2) {
    edo_task *job = start_as(JOB, hold_a_thread_local_mutex, NULL);
    CHECK_OK(hold_a_thread_local_mutex(NULL) || finish(job));
}

/* ---- Loops that try ---- */

static int hold_for_a_moment(void *arg) {
    CHECK_OK(lock_libc_mutex(0) || usleep(2000));
    return unlock_libc_mutex();
}

static int try_until_it_is_free(void *arg) {
    edo_task *job = start_as(JOB, hold_for_a_moment, NULL);
    pause_for(1);
    CHECK_EQ(pthread_mutex_trylock(&libc_mutexes[0]), EBUSY);
    while (pthread_mutex_trylock(&libc_mutexes[0]) != 0) {
    }
    return unlock_libc_mutex() || finish(job);
}

TEST(a_loop_of_trylocks_lets_a_job_end_even_on_one_worker, .seeds = 1, .workers = 1) {
    CHECK_OK(try_until_it_is_free(NULL));
    CHECK_OK(finish(start_as(JOB, try_until_it_is_free, NULL)));
}

/* ---- Cost ---- */

enum { CROWD = SLOW ? 2000 : 20000 };

static int join_the_last(void *last) {
    return last ? finish(last) : edo_sleep(EDO_SEC(1));
}

TEST(a_long_chain_of_joins_is_no_cycle, .seeds = 1) {
    edo_task *last = NULL;
    for (int i = 0; i < CROWD; i++) last = start(join_the_last, last);
    CHECK_OK(finish(last));
}

/* ---- Cost ---- */

enum { READS = 20000, WRITERS = 2000 };

static int write_with_a_mutex_held(void *rwlock) {
    EDO_AUTO(edo_mutex) own = NULL;
    CHECK_OK(edo_mutex_new(&own) || edo_mutex_lock(own) || edo_rwlock_write(rwlock));
    edo_rwlock_unlock(rwlock);
    edo_mutex_unlock(own);
    return 0;
}

static int read_often(void *rwlock) {
    for (int i = 0; i < READS; i++) {
        CHECK_OK(edo_rwlock_read(rwlock));
        edo_rwlock_unlock(rwlock);
    }
    return 0;
}

static int use_a_lock_with_holds(void *count) {
    EDO_AUTO(edo_rwlock) rwlock = NULL;
    CHECK_OK(edo_rwlock_new(&rwlock));
    for (int i = 0; i < *(int *)count; i++) CHECK_OK(edo_rwlock_read(rwlock));
    CHECK_OK(finish(start(read_often, rwlock)));
    for (int i = 0; i < WRITERS; i++)
        CHECK_OK(edo_spawn(NULL, write_with_a_mutex_held, rwlock, NULL));
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    for (int i = 0; i < *(int *)count; i++) edo_rwlock_unlock(rwlock);
    return edo_sleep(EDO_SEC(1));
}

static clock_t cpu_time_with_holds(int count) {
    clock_t began = clock();
    CHECK_OK(edo_run(use_a_lock_with_holds, &count, &(edo_options){.workers = 1}));
    return clock() - began;
}

/* Each unlock, and each writer's search, went through all the holds. */
PLAIN_TEST(a_crowd_of_readers_does_not_slow_each_call) {
    CHECK_LE(cpu_time_with_holds(READS), 10 * cpu_time_with_holds(1));
}
