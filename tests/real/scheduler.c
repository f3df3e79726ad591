/* How the workers share tasks, wake each other and sleep. */
#include "tests/support/fixtures.h"

#include <sched.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 4 };

/* Never waits, so each needs a worker of its own. */
static int meet_the_others(void *arrived) {
    ++*(atomic_int *)arrived;
    while (*(atomic_int *)arrived < WORKERS) sched_yield();
    return 0;
}

TEST(idle_workers_steal_from_a_busy_one, .workers = WORKERS) {
    for (int round = 0; round < 50; round++) {
        atomic_int arrived = 0;
        edo_task *tasks[WORKERS - 1];
        for (size_t i = 0; i < COUNT(tasks); i++) tasks[i] = spawn(meet_the_others, &arrived);
        meet_the_others(&arrived);
        for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
        if (round % 2) CHECK_OK(edo_sleep(EDO_MS(1))); /* so that they have fallen asleep */
    }
}

static int tell_thread_and_stay(void *chan) {
    CHECK_OK(edo_chan_send(chan, &(pid_t){gettid()}));
    return sleep_forever(NULL);
}

TEST(long_lived_tasks_that_come_one_at_a_time_are_spread, .workers = 2) {
    EDO_AUTO(edo_chan) chan = NULL;
    CHECK_OK(edo_chan_new(&chan, sizeof(pid_t), 1));
    int here = 0;
    EDO_AUTO(edo_joinset) tasks = NULL;
    CHECK_OK(edo_joinset_new(&tasks));
    for (int i = 0; i < 400; i++) {
        pid_t thread = 0;
        CHECK_OK(edo_joinset_spawn(tasks, NULL, tell_thread_and_stay, chan, NULL));
        CHECK_OK(edo_chan_recv(chan, &thread));
        here += thread == gettid();
    }
    CHECK(here >= 100 && here <= 300);
}

struct burst {
    int begun;
    edo_notify *bell;
};

static int begin_and_ring(void *arg) {
    struct burst *burst = arg;
    if (++burst->begun == 1) edo_notify_one(burst->bell);
    return 0;
}

TEST(a_woken_task_overtakes_a_long_backlog_and_a_yield_does_not, .workers = 1) {
    enum { TASKS = 5000 };
    EDO_AUTO(edo_notify) bell = NULL;
    CHECK_OK(edo_notify_new(&bell));
    struct burst burst = {.bell = bell};
    for (int i = 0; i < TASKS; i++) CHECK_OK(edo_spawn(NULL, begin_and_ring, &burst, NULL));
    CHECK_OK(edo_notify_wait(bell));
    CHECK_EQ(burst.begun, 1 + 256);
    CHECK_OK(edo_yield());
    CHECK_EQ(burst.begun, TASKS);
}

static atomic_int in_tree, most_in_tree;

static int branch(void *leaves) {
    edo_task *children[10];
    int share = *(int *)leaves / (int)COUNT(children);
    if (share > 0) {
        int now = atomic_fetch_add(&in_tree, COUNT(children)) + (int)COUNT(children);
        if (now > most_in_tree) most_in_tree = now;
        for (size_t i = 0; i < COUNT(children); i++) children[i] = spawn(branch, &share);
        for (size_t i = 0; i < COUNT(children); i++) CHECK_OK(finish(children[i]));
        atomic_fetch_sub(&in_tree, COUNT(children));
    }
    return 0;
}

TEST(a_tree_of_spawns_is_not_all_there_at_once) {
    enum { LEAVES = 100000 };
    EDO_AUTO(edo_task) tree = NULL;
    int leaves = LEAVES;
    CHECK_OK(edo_spawn(&tree, branch, &leaves, NULL));
    CHECK_OK(edo_join(tree, NULL));
    /* Each worker may start a backlog of 256, with ten children each, before it goes depth first.
     */
    CHECK_LE(most_in_tree, 3000 * edo_worker_count());
}

static int old_ones_left;

static int be_old(void *arg) {
    old_ones_left--;
    return 0;
}

static int respawn(void *bell) {
    if (old_ones_left > 0) return edo_spawn(NULL, respawn, bell, NULL);
    edo_notify_one(bell);
    return 0;
}

TEST(a_chain_of_new_tasks_does_not_starve_a_backlog, .workers = 1) {
    EDO_AUTO(edo_notify) bell = NULL;
    CHECK_OK(edo_notify_new(&bell));
    CHECK_OK(edo_spawn(NULL, respawn, bell, NULL));
    for (old_ones_left = 0; old_ones_left < 400; old_ones_left++)
        CHECK_OK(edo_spawn(NULL, be_old, NULL, NULL));
    CHECK_OK(edo_notify_wait(bell));
    CHECK_EQ(old_ones_left, 0);
}

struct sleeper {
    edo_stream *stream;
    atomic_int stage;
};

static int wait_in_each_way(void *arg) {
    struct sleeper *sleeper = arg;
    CHECK_EQ(edo_read(sleeper->stream, &(char){0}, 1), 1);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    sleeper->stage++;
    return 0;
}

static int sleep_and_tell(void *sleeper) {
    CHECK_OK(edo_sleep(EDO_MS(5)));
    ((struct sleeper *)sleeper)->stage++;
    return 0;
}

static int sync_and_tell(void *sleeper) {
    CHECK_OK(edo_fs_sync_dir("."));
    ((struct sleeper *)sleeper)->stage++;
    return 0;
}

TEST(the_waits_of_migratable_tasks_end_while_their_worker_is_blocked, .workers = 2) {
    const edo_fn waits[] = {wait_in_each_way, sleep_and_tell, sync_and_tell};
    edo_task *tasks[COUNT(waits)];
    CONNECTED(client, server);
    struct sleeper sleeper = {.stream = server};
    edo_spawn_options here = {.migratable = true, .worker = EDO_THIS_WORKER};
    for (size_t i = 0; i < COUNT(waits); i++)
        CHECK_OK(edo_spawn(&tasks[i], waits[i], &sleeper, &here));
    CHECK_OK(edo_yield());
    CHECK_EQ(edo_try_write(client, "x", 1), 1);
    while (sleeper.stage < (int)COUNT(waits)) usleep(1000);
    for (size_t i = 0; i < COUNT(waits); i++) CHECK_OK(finish(tasks[i]));
}

static atomic_bool has_moved;

static int hold_the_worker(void *arg) {
    while (!has_moved) sched_yield();
    return 0;
}

static int wander(void *arg) {
    pid_t first = gettid();
    EDO_AUTO(edo_joinset) hogs = NULL;
    CHECK_OK(edo_joinset_new(&hogs));
    CHECK_OK(edo_joinset_spawn(hogs, NULL, hold_the_worker, NULL, NULL));
    /* If the hog is stolen first, the task stays; the caller then tries again. */
    CHECK_OK(edo_yield());
    has_moved = true;
    return gettid() != first;
}

TEST(a_migratable_task_leaves_a_busy_worker, .workers = 2) {
    for (int moves = 0; moves < 3;) {
        has_moved = false;
        edo_task *task = NULL;
        CHECK_OK(edo_spawn(&task, wander, NULL, &(edo_spawn_options){.migratable = true}));
        moves += finish(task);
    }
}

struct baton {
    edo_mutex *mutex;
    long passes;
};

static int pass_baton(void *arg) {
    struct baton *baton = arg;
    for (int i = 0; i < 2000; i++) {
        CHECK_OK(edo_mutex_lock(baton->mutex));
        long before = baton->passes;
        if (i % 8 == 0) CHECK_OK(edo_yield());
        baton->passes = before + 1;
        edo_mutex_unlock(baton->mutex);
        if (i % 200 == 0) CHECK_OK(edo_sleep((edo_duration)edo_random_range(0, EDO_US(200))));
    }
    return 0;
}

TEST(no_wake_up_between_workers_is_lost) {
    struct baton baton = {0};
    CHECK_OK(edo_mutex_new(&baton.mutex));
    edo_task *tasks[12];
    for (size_t i = 0; i < COUNT(tasks); i++)
        CHECK_OK(
            edo_spawn(&tasks[i], pass_baton, &baton, &(edo_spawn_options){.migratable = i % 2}));
    for (size_t i = 0; i < COUNT(tasks); i++) CHECK_OK(finish(tasks[i]));
    CHECK_EQ(baton.passes, 2000 * COUNT(tasks));
    edo_mutex_unref(baton.mutex);
}

/* Time on a CPU and counts of sleeps do not grow with the machine's load. */
static void check_quiet_while_sleeping(void) {
    CHECK_OK(edo_sleep(EDO_MS(20)));
    struct rusage before;
    struct rusage after;
    clock_t start = clock();
    getrusage(RUSAGE_SELF, &before);
    CHECK_OK(edo_sleep(EDO_MS(300)));
    getrusage(RUSAGE_SELF, &after);
    CHECK_LE(after.ru_nvcsw - before.ru_nvcsw, 30);
    CHECK_LE(clock() - start, CLOCKS_PER_SEC / 20);
}

static int accept_forever(void *listener) {
    edo_stream *stream = NULL;
    return edo_accept(&stream, listener);
}

TEST(idle_workers_sleep_in_the_kernel, .workers = WORKERS) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    EDO_AUTO(edo_task) acceptor = spawn(accept_forever, listener);
    check_quiet_while_sleeping();
    CHECK_EQ(edo_abort_and_join(acceptor), -ECANCELED);
}

static int write_on(void *stream) {
    static const char block[1 << 20];
    int rc = 0;
    while (rc == 0) rc = edo_write_all(stream, block, sizeof block, NULL);
    return rc;
}

static int write_on_when_ready(void *stream) {
    for (;;) {
        int rc = edo_select((edo_case[]){edo_on_writable(stream)}, 1);
        if (rc < 0) return rc;
        edo_try_write(stream, "x", 1);
    }
}

TEST(a_writer_sleeps_on_when_its_peer_stops_sending, .workers = 1) {
    const edo_fn writers[] = {write_on, write_on_when_ready};
    for (size_t i = 0; i < COUNT(writers); i++) {
        CONNECTED(client, server);
        fill(client);
        EDO_AUTO(edo_task) writer = spawn(writers[i], client);
        CHECK_OK(edo_sleep(EDO_MS(1)));
        CHECK_OK(edo_stream_shutdown(server));
        check_quiet_while_sleeping();
        CHECK_EQ(edo_abort_and_join(writer), -ECANCELED);
    }
}

static int read_until_closed(void *stream) {
    return (int)edo_read(stream, &(char){0}, 1);
}

TEST(more_operations_than_the_ring_holds_can_be_cancelled_at_once, .workers = 1) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    static edo_task *acceptors[3000];
    for (size_t i = 0; i < COUNT(acceptors); i++) acceptors[i] = spawn(accept_forever, listener);
    CHECK_OK(edo_sleep(EDO_MS(20)));
    for (size_t i = 0; i < COUNT(acceptors); i++) edo_abort(acceptors[i]);
    for (size_t i = 0; i < COUNT(acceptors); i++) CHECK_EQ(finish(acceptors[i]), -ECANCELED);
    CONNECTED(client, server);
    edo_stream_close(client);
    CHECK_EQ(read_until_closed(server), 0);
}

static int accept_and_drop(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_accept(&stream, listener);
}

/* The kernel wakes one accept for a connection, and that wake-up used to end with its cancel. */
TEST(a_cancelled_accept_does_not_leave_a_client_waiting_beside_another, .workers = 1) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    EDO_AUTO(edo_task) first = spawn(accept_and_drop, listener);
    CHECK_OK(edo_sleep(EDO_MS(5)));
    EDO_AUTO(edo_task) second = spawn(accept_and_drop, listener);
    CHECK_OK(edo_sleep(EDO_MS(5)));
    int client = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, htons(edo_listener_port(listener)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK_OK(connect(client, (struct sockaddr *)&address, sizeof address));
    EDO_TIMEOUT(EDO_SEC(5));
    CHECK(edo_abort_and_join(first) == 0 || edo_join(second, NULL) == 0);
    edo_abort_and_join(second);
}

static int write_a_page(void *stream) {
    static const char page[4096];
    return (int)edo_write(stream, page, sizeof page);
}

/* Once the peer has stopped sending, the ring tries a waiting write again and again. A cancel that
 * came between two tries found nothing, and the write went on waiting. */
TEST(a_write_is_cancelled_while_the_ring_is_trying_it_again, .workers = 1) {
    static const char page[4096];
    for (int turns = 0; turns < 40; turns++) {
        EDO_AUTO(edo_stream) near = NULL;
        EDO_AUTO(edo_stream) far = NULL;
        CHECK_OK(edo_unix_pair(&near, &far));
        while (edo_try_write(near, page, sizeof page) > 0) {
        }
        edo_task *writer = spawn(write_a_page, near);
        CHECK_OK(edo_sleep(EDO_US(100)));
        CHECK_OK(edo_stream_shutdown(far));
        for (int i = 0; i < turns; i++) CHECK_OK(edo_yield());
        edo_abort(writer);
        EDO_TIMEOUT(EDO_SEC(20));
        CHECK_EQ(finish(writer), -ECANCELED);
    }
}

static int is_on_first_thread(void *arg) {
    return gettid() == getpid();
}

PLAIN_TEST(the_root_runs_on_the_calling_thread) {
    for (int i = 0; i < 20; i++)
        CHECK_EQ(edo_run(is_on_first_thread, NULL, &(edo_options){.workers = 8}), 1);
}
