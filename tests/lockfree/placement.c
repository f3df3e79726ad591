/* Where the real backend starts a task. Time is virtual, so a usleep is a step of exactly that
 * length, whatever the machine's load. */
#include "tests/lockfree/host.h"

#include <unistd.h>

enum { MANY = 64 };

static edo_chan *places;

static int tell_worker(void *arg) {
    return edo_chan_send(places, &(int){edo_worker_index()});
}

static int tell_worker_and_stay(void *arg) {
    CHECK_OK(tell_worker(NULL));
    return edo_sleep(EDO_FOREVER);
}

static int next_place(void) {
    int worker = -1;
    CHECK_OK(edo_chan_recv(places, &worker));
    return worker;
}

static void run(edo_fn root, unsigned workers) {
    CHECK_OK(edo_chan_new(&places, sizeof(int), EDO_UNBOUNDED));
    run_workers(root, (edo_options){.workers = workers});
    edo_chan_unref(places);
}

static int idle(void *arg) {
    return edo_sleep(EDO_FOREVER);
}

static void spawn_on(unsigned worker, edo_fn fn) {
    CHECK_OK(edo_spawn(NULL, fn, NULL, &(edo_spawn_options){.worker = EDO_WORKER(worker)}));
}

static int spawn_a_pair_and_work(void *arg) {
    for (int i = 0; i < 5; i++) spawn_on(0, idle);
    CHECK_OK(usleep(300000));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(edo_spawn(NULL, tell_worker_and_stay, NULL, NULL));
        CHECK_OK(usleep(250));
    }
    CHECK_EQ(next_place() + next_place(), 0);
    return 0;
}

GUEST_TEST(a_pair_stays_with_a_spawner_that_works_for_500_us, .seeds = 5) {
    run(spawn_a_pair_and_work, 2);
}

static int spawn_briefly(void *arg) {
    for (int i = 0; i < 5; i++) spawn_on(0, idle);
    for (int round = 0; round < 10; round++) {
        CHECK_OK(edo_spawn(NULL, tell_worker, NULL, NULL));
        CHECK_EQ(next_place(), 0);
    }
    CHECK_OK(edo_spawn(NULL, tell_worker, NULL, NULL));
    CHECK_OK(usleep(20000));
    CHECK_EQ(next_place(), 1);
    return 0;
}

GUEST_TEST(a_brief_task_leaves_its_spawner_only_if_it_is_kept_waiting, .seeds = 5) {
    run(spawn_briefly, 2);
}

static int places_by_ordinal[MANY];

static int note_worker_and_stay(void *place) {
    *(int *)place = edo_worker_index();
    return tell_worker_and_stay(NULL);
}

static int spawn_a_burst(void *arg) {
    int counts[4] = {0};
    CHECK_OK(edo_sleep(EDO_MS(5)));
    edo_instant began = edo_now();
    for (int i = 0; i < MANY; i++)
        CHECK_OK(edo_spawn(NULL, note_worker_and_stay, &places_by_ordinal[i], NULL));
    for (int i = 0; i < MANY; i++) counts[next_place()]++;
    if (edo_now() > began) return 0; /* a worker was stalled, and may have been robbed */
    host_meet_goal(0);
    for (size_t i = 0; i < COUNT(counts); i++) CHECK_EQ(counts[i], MANY / COUNT(counts));
    for (int i = 0; i < MANY; i += 2) CHECK_EQ(places_by_ordinal[i], places_by_ordinal[i + 1]);
    return 0;
}

GUEST_TEST(a_burst_is_dealt_out_evenly_and_in_pairs, .seeds = 10, .goals = 1) {
    run(spawn_a_burst, 4);
}

static int serve_a_busy_client(void *arg) {
    while (edo_sleep(1) == 0) CHECK_OK(usleep(2000));
    return 0;
}

static int accept_beside_a_busy_client(void *arg) {
    for (int i = 0; i < 8; i++) spawn_on(1, tell_worker_and_stay);
    for (int i = 0; i < 8; i++) next_place();
    spawn_on(0, tell_worker_and_stay);
    spawn_on(0, serve_a_busy_client);
    next_place();
    CHECK_OK(edo_sleep(EDO_MS(200)));
    int on_peer = 0;
    for (int i = 0; i < 6; i++) {
        CHECK_OK(edo_spawn(NULL, tell_worker_and_stay, NULL, NULL));
        on_peer += next_place();
    }
    CHECK(on_peer >= 5); /* a first child stays */
    return 0;
}

GUEST_TEST(new_tasks_go_by_load_and_not_by_head_count, .seeds = 2) {
    run(accept_beside_a_busy_client, 2);
}

static int compute_until_moved(void *moved) {
    while (!*(atomic_bool *)moved && edo_yield() == 0) {
        CHECK_OK(usleep(5));
        if (edo_worker_index() != 0) *(atomic_bool *)moved = true;
    }
    return 0;
}

static int crowd_one_worker(void *arg) {
    atomic_bool moved = false;
    edo_task *tasks[2];
    edo_spawn_options options = {.migratable = true, .worker = EDO_THIS_WORKER};
    EDO_TIMEOUT(EDO_MS(10));
    for (size_t i = 0; i < COUNT(tasks); i++)
        CHECK_OK(edo_spawn(&tasks[i], compute_until_moved, &moved, &options));
    for (size_t i = 0; i < COUNT(tasks); i++) {
        CHECK_OK(edo_join(tasks[i], NULL));
        edo_task_unref(tasks[i]);
    }
    return 0;
}

GUEST_TEST(two_busy_migratable_tasks_do_not_share_a_worker, .seeds = 5) {
    run(crowd_one_worker, 2);
}
