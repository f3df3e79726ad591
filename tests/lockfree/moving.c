/* Migratable tasks on the real backend's workers. Time is virtual, so a usleep is a step of exactly
 * that length. */
#include "tests/lockfree/host.h"

#include <semaphore.h>
#include <unistd.h>

static edo_task *spawn_on(unsigned worker, edo_fn fn, void *arg, edo_spawn_options options) {
    edo_task *task = NULL;
    options.worker = EDO_WORKER(worker);
    CHECK_OK(edo_spawn(&task, fn, arg, &options));
    return task;
}

static void join(edo_task *task) {
    CHECK_OK(edo_join(task, NULL));
    edo_task_unref(task);
}

/* ---- Handing a task over ---- */

enum { RUNNERS = 4, LAPS = 6, WORKERS = 3 };
enum { MOVED, MOVED_WITH_A_TIMER, MOVE_GOALS };

static edo_chan *baton; /* its one item */
static int laps;

/* A runner that sleeps with the baton hands it on at the next tick, just as the others' timers are
 * due. */
static void take_baton(void) {
    int rc = -ETIME;
    while (rc == -ETIME) {
        int worker = edo_worker_index();
        bool timed = edo_random_bool(0.7);
        EDO_DEADLINE(timed ? edo_after(1) : EDO_FOREVER);
        rc = edo_chan_recv(baton, NULL);
        if (edo_worker_index() != worker) host_meet_goal(timed ? MOVED_WITH_A_TIMER : MOVED);
    }
    CHECK_OK(rc);
}

static int run_laps(void *arg) {
    for (int i = 0; i < LAPS; i++) {
        take_baton();
        laps++;
        if (edo_random_bool(0.7)) CHECK_OK(edo_random_bool(0.3) ? edo_yield() : edo_sleep(1));
        CHECK_OK(edo_chan_send(baton, NULL));
    }
    return 0;
}

static int run_relay(void *arg) {
    edo_task *runners[RUNNERS];
    CHECK_OK(edo_chan_new(&baton, 0, 1));
    for (unsigned i = 0; i < RUNNERS; i++) {
        edo_spawn_options options = {.migratable = i > 0, .high_priority = edo_random_bool(0.2)};
        runners[i] = spawn_on(i % WORKERS, run_laps, NULL, options);
    }
    CHECK_OK(edo_chan_send(baton, NULL));
    for (int i = 0; i < RUNNERS; i++) join(runners[i]);
    CHECK_EQ(laps, RUNNERS * LAPS);
    edo_chan_unref(baton);
    return 0;
}

GUEST_TEST(a_migratable_task_runs_on_one_worker_at_a_time, .seeds = 60, .goals = MOVE_GOALS) {
    run_workers(run_relay, (edo_options){.workers = WORKERS});
}

enum { GOT_A_BYTE, CANCELLED_FROM_A_PEER, READ_GOALS };

static edo_stream *near, *far;

static int read_or_take_baton(void *arg) {
    for (int bytes = 0, batons = 0; bytes < LAPS || batons < LAPS;) {
        int worker = edo_worker_index();
        int ready = edo_select((edo_case[]){edo_on_readable(near), edo_on_recv(baton, NULL)}, 2);
        CHECK(ready >= 0);
        batons += ready == 1;
        bytes += ready == 0 && edo_try_read(near, &(char){0}, 1) == 1;
        if (ready == 0) host_meet_goal(GOT_A_BYTE);
        if (ready == 1 && edo_worker_index() != worker) host_meet_goal(CANCELLED_FROM_A_PEER);
    }
    return 0;
}

static int send_on(void *stream) {
    for (int i = 0; i < LAPS; i++) {
        if (edo_random_bool(0.7)) CHECK_OK(edo_sleep(1));
        CHECK(stream ? edo_write(stream, "x", 1) == 1 : edo_chan_send(baton, NULL) == 0);
    }
    return 0;
}

static int race_bytes_and_batons(void *arg) {
    CHECK_OK(edo_chan_new(&baton, 0, 1));
    CHECK_OK(edo_unix_pair(&near, &far));
    edo_task *tasks[] = {
        spawn_on(0, read_or_take_baton, NULL, (edo_spawn_options){.migratable = true}),
        spawn_on(1, send_on, far, (edo_spawn_options){0}),
        spawn_on(2, send_on, NULL, (edo_spawn_options){0}),
    };
    for (size_t i = 0; i < COUNT(tasks); i++) join(tasks[i]);
    edo_stream_unref(near);
    edo_stream_unref(far);
    edo_chan_unref(baton);
    return 0;
}

GUEST_TEST(a_task_moves_with_an_operation_pending, .seeds = 30, .goals = READ_GOALS) {
    run_workers(race_bytes_and_batons, (edo_options){.workers = WORKERS});
}

static int echo_bytes(void *arg) {
    while (edo_read(far, &(char){0}, 1) == 1)
        CHECK_EQ(edo_write(far, &(char){(char)edo_worker_index()}, 1), 1);
    return 0;
}

static int ping_until_together(void *arg) {
    CHECK_OK(edo_unix_pair(&near, &far));
    edo_task *partner = spawn_on(2, echo_bytes, NULL, (edo_spawn_options){.migratable = true});
    char worker = 2;
    for (int round = 0; worker != 0; round++) {
        CHECK(round < 1000);
        CHECK_EQ(edo_write(near, "x", 1), 1);
        CHECK_EQ(edo_read(near, &worker, 1), 1);
    }
    edo_stream_unref(near);
    join(partner);
    edo_stream_unref(far);
    return 0;
}

GUEST_TEST(tasks_that_talk_through_a_socket_come_together, .seeds = 3) {
    run_workers(ping_until_together, (edo_options){.workers = WORKERS});
}

/* ---- Rescue ---- */

enum cause { TIMER, BYTE, THREAD, WAKER, YIELD, SPAWN, CAUSES };

#define DELAY EDO_MS(7)

static sem_t rescued;
static atomic_bool blocked;
static _Atomic edo_instant ready_at;

static int wait_for(void *arg) {
    enum cause cause = *(enum cause *)arg;
    if (cause == TIMER) {
        ready_at = edo_after(DELAY);
        CHECK_OK(edo_sleep_until(ready_at));
    }
    if (cause == BYTE) CHECK_EQ(edo_read(near, &(char){0}, 1), 1);
    if (cause == THREAD || cause == WAKER) CHECK_OK(edo_chan_recv(baton, NULL));
    while (cause == YIELD && !blocked) CHECK_OK(edo_yield());
    CHECK_LE(edo_now() - ready_at, EDO_MS(10));
    CHECK_OK(sem_post(&rescued));
    return 0;
}

static void *send_later(void *arg) {
    CHECK_OK(usleep(DELAY / EDO_US(1)));
    ready_at = edo_now();
    CHECK_OK(edo_chan_send(baton, NULL));
    return NULL;
}

static void block_beside(enum cause cause) {
    blocked = false;
    edo_spawn_options options = {.migratable = true, .high_priority = edo_random_bool(0.3)};
    edo_task *task = NULL;
    if (cause == SPAWN) {
        ready_at = edo_now();
        options.migratable = edo_random_bool(0.5);
        CHECK_OK(edo_spawn(&task, wait_for, &cause, &options));
        CHECK_OK(sem_wait(&rescued));
        join(task);
        return;
    }
    task = spawn_on(0, wait_for, &cause, options);
    CHECK_OK(edo_yield());
    if (cause != TIMER) ready_at = edo_now();
    blocked = true;
    pthread_t thread = cause == THREAD ? start_thread(send_later, NULL) : 0;
    if (cause == WAKER) CHECK_OK(edo_chan_send(baton, NULL));
    if (cause == BYTE) {
        CHECK_OK(usleep(DELAY / EDO_US(1)));
        ready_at = edo_now();
        CHECK_EQ(edo_try_write(far, "x", 1), 1);
    }
    CHECK_OK(sem_wait(&rescued));
    if (cause == THREAD) join_thread(thread);
    join(task);
}

static atomic_bool done;

static int compute(void *arg) {
    while (!done && edo_yield() == 0) CHECK_OK(usleep(500));
    return 0;
}

static int block_for_each_cause(void *arg) {
    CHECK_OK(sem_init(&rescued, 0, 0));
    CHECK_OK(edo_chan_new(&baton, 0, 1));
    CHECK_OK(edo_unix_pair(&near, &far));
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        block_beside(cause);
        if (edo_random_bool(0.5)) CHECK_OK(edo_sleep(EDO_MS(5))); /* so that nobody watches */
    }
    edo_task *hog = spawn_on(1, compute, NULL, (edo_spawn_options){0});
    CHECK_OK(edo_sleep(EDO_MS(50)));
    for (enum cause cause = 0; cause < CAUSES; cause++) block_beside(cause);
    done = true;
    join(hog);
    edo_stream_unref(near);
    edo_stream_unref(far);
    edo_chan_unref(baton);
    return 0;
}

GUEST_TEST(an_idle_or_a_busy_peer_rescues_a_task_within_10_ms, .seeds = 10) {
    run_workers(block_for_each_cause, (edo_options){.workers = 2});
}

static int wait_then_block(void *arg) {
    CHECK_OK(edo_chan_recv(baton, NULL));
    CHECK_OK(usleep(20000));
    return 0;
}

static int block_before_an_urgent_task(void *arg) {
    CHECK_OK(sem_init(&rescued, 0, 0));
    CHECK_OK(edo_chan_new(&baton, 0, 1));
    edo_spawn_options options = {.migratable = true, .high_priority = true};
    edo_task *first = spawn_on(0, wait_then_block, NULL, options);
    edo_task *second = spawn_on(0, wait_for, &(enum cause){WAKER}, options);
    CHECK_OK(edo_yield());
    ready_at = edo_now();
    for (int i = 0; i < 2; i++) CHECK_OK(edo_chan_send(baton, NULL));
    join(first);
    join(second);
    edo_chan_unref(baton);
    return 0;
}

GUEST_TEST(a_task_of_high_priority_is_rescued_from_behind_another, .seeds = 10) {
    run_workers(block_before_an_urgent_task, (edo_options){.workers = 2});
}

static int wait_dormant(void *arg, edo_case *cases, int winner) {
    CHECK_EQ(winner, 0);
    return wait_for(&(enum cause){SPAWN});
}

static int block_beside_dormant_tasks(void *arg) {
    CHECK_OK(sem_init(&rescued, 0, 0));
    CHECK_OK(edo_chan_new(&baton, 0, 1));
    CHECK_OK(edo_unix_pair(&near, &far));
    for (int round = 0; round < 3; round++) {
        ready_at = edo_after(DELAY);
        edo_case cases[] = {edo_on_instant(ready_at), edo_on_recv(baton, NULL),
                            edo_on_readable(near)};
        edo_task *task = NULL;
        CHECK_OK(edo_spawn_when(&task, &cases[round], 1, wait_dormant, NULL, NULL));
        CHECK_OK(edo_sleep_until(ready_at - EDO_MS(1)));
        if (round == 1) CHECK_OK(edo_chan_send(baton, NULL));
        if (round == 2) CHECK_EQ(edo_try_write(far, "x", 1), 1);
        CHECK_OK(usleep(20000));
        CHECK_OK(sem_wait(&rescued));
        join(task);
    }
    edo_stream_unref(near);
    edo_stream_unref(far);
    edo_chan_unref(baton);
    return 0;
}

GUEST_TEST(a_dormant_task_is_rescued_too, .seeds = 10) {
    run_workers(block_beside_dormant_tasks, (edo_options){.workers = 2, .migratable = true});
}
