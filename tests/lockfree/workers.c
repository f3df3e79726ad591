/* The real backend's workers: the sleep handshake, stealing and the end of a run. Where
 * no timer makes up for it, a lost wake-up is a deadlock. */
#include "runtime/real/worker.h"
#include "tests/lockfree/host.h"

#include <unistd.h>

/* ---- Waking a task ---- */

enum { VOLLEYS = 30 };

static edo_chan *pings, *pongs;

/* The ball is plain memory, so each hit races unless the wake orders it after the last. */
static int return_balls(void *arg) {
    for (int i = 0; i < VOLLEYS; i++) {
        int *ball = NULL;
        CHECK_OK(edo_chan_recv(pings, (void *)&ball));
        ++*ball;
        CHECK_OK(edo_chan_send(pongs, NULL));
    }
    return 0;
}

static void *serve_balls(void *arg) {
    int hits = 0, *ball = &hits;
    for (int i = 1; i <= VOLLEYS; i++) {
        CHECK_OK(edo_chan_send(pings, (void *)&ball));
        CHECK_OK(edo_chan_recv(pongs, NULL));
        CHECK_EQ(hits, i);
    }
    return NULL;
}

static void play(edo_fn root, unsigned workers, bool thread_serves) {
    CHECK_OK(edo_chan_new(&pings, sizeof(int *), 0));
    CHECK_OK(edo_chan_new(&pongs, 0, 1));
    pthread_t thread = thread_serves ? start_thread(serve_balls, NULL) : 0;
    run_workers(root, (edo_options){.workers = workers});
    if (thread_serves) join_thread(thread);
    edo_chan_unref(pings);
    edo_chan_unref(pongs);
}

GUEST_TEST(a_thread_wakes_a_worker_that_is_falling_asleep, .seeds = 20) {
    play(return_balls, 1, true);
}

static sem_t started;

static int start_and_return_balls(void *arg) {
    CHECK_OK(sem_post(&started));
    return return_balls(NULL);
}

static int serve_to_a_peer(void *arg) {
    CHECK_OK(sem_init(&started, 0, 0));
    CHECK_OK(edo_spawn(NULL, start_and_return_balls, NULL, NULL));
    CHECK_OK(sem_wait(&started)); /* holds this worker, so the other must steal the task */
    serve_balls(NULL);
    return 0;
}

GUEST_TEST(two_workers_wake_each_other, .seeds = 5) {
    play(serve_to_a_peer, 2, false);
}

/* ---- Starting a task ---- */

enum { PEERS = 3, SPAWNS = 12 };

static pthread_barrier_t all_running;

static int meet(void *arg) {
    pthread_barrier_wait(&all_running);
    return 0;
}

/* Each task holds its worker until all run, so none may be left in a queue. */
static int fill_the_peers(void *arg) {
    CHECK_OK(pthread_barrier_init(&all_running, NULL, 1 + PEERS));
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < PEERS; i++) CHECK_OK(edo_spawn(NULL, meet, NULL, NULL));
        meet(NULL);
    }
    return 0;
}

GUEST_TEST(no_task_stays_queued_while_a_worker_sleeps, .seeds = 40) {
    run_workers(fill_the_peers, (edo_options){.workers = 1 + PEERS});
}

static int post_started(void *arg) {
    CHECK_OK(sem_post(&started));
    return 0;
}

static void *spawn_from_outside(void *runtime) {
    for (int i = 0; i < SPAWNS; i++) {
        CHECK_OK(edo_runtime_spawn(runtime, NULL, post_started, NULL, NULL));
        CHECK_OK(sem_wait(&started));
    }
    return NULL;
}

static int hold_the_worker(void *arg) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_OK(sem_init(&started, 0, 0));
    join_thread(start_thread(spawn_from_outside, runtime));
    return 0;
}

GUEST_TEST(a_task_that_is_sent_to_a_stuck_worker_starts_on_another, .seeds = 20) {
    run_workers(hold_the_worker, (edo_options){.workers = 2});
}

/* ---- The end of a run ---- */

enum { ACCEPTED, REFUSED, END_GOALS };

static pthread_t outsider;
static int accepted;
static atomic_int ran;

static int count_run(void *arg) {
    atomic_fetch_add_explicit(&ran, 1, memory_order_relaxed);
    return 0;
}

static void *spawn_until_refused(void *runtime) {
    int rc = 0;
    while (accepted < SPAWNS && (rc = edo_runtime_spawn(runtime, NULL, count_run, NULL, NULL)) == 0)
        accepted++;
    CHECK(rc == 0 || rc == -ESHUTDOWN);
    if (accepted > 0) host_meet_goal(ACCEPTED);
    if (rc < 0) host_meet_goal(REFUSED);
    edo_runtime_unref(runtime);
    return NULL;
}

static int start_outsider(void *arg) {
    edo_runtime *runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    outsider = start_thread(spawn_until_refused, runtime);
    return 0;
}

GUEST_TEST(a_run_that_ends_runs_each_task_that_it_accepted, .seeds = 20, .goals = END_GOALS) {
    for (int round = 0; round < 4; round++) {
        ran = accepted = 0;
        run_workers(start_outsider, (edo_options){.workers = 2});
        int ran_in_time = ran;
        join_thread(outsider);
        CHECK_EQ(ran_in_time, accepted);
    }
}

/* ---- The watchdog ---- */

#define SAMPLE_PERIOD (4 * TICK)

/* The worker wakes at the instant at which the watchdog finds it asleep. */
static int wake_with_the_watchdog(void *arg) {
    const struct edo__scheduler *scheduler = edo__this_worker->scheduler;
    for (int round = 0; round < 20; round++) {
        CHECK_OK(edo_sleep_until((edo_now() / SAMPLE_PERIOD + 1) * SAMPLE_PERIOD));
        CHECK_OK(usleep(1)); /* until the watchdog has made up its mind */
        CHECK(!scheduler->watchdog_asleep);
    }
    return 0;
}

GUEST_TEST(the_watchdog_does_not_sleep_while_a_worker_runs, .seeds = 20) {
    run_workers(wake_with_the_watchdog,
                (edo_options){.workers = 1, .stall_warning = 4 * SAMPLE_PERIOD});
}
