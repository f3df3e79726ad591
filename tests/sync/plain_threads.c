/* Plain threads beside a run on the real backend. */
#include "tests/sync/waiting_calls.h"

#include <pthread.h>

struct thread {
    edo_fn fn;
    void *arg;
    pthread_t id;
    int result;
};

static void *thread_main(void *arg) {
    struct thread *thread = arg;
    CHECK(!edo_task_current());
    thread->result = thread->fn(thread->arg);
    return NULL;
}

static void launch(struct thread *thread, edo_fn fn, void *arg) {
    *thread = (struct thread){.fn = fn, .arg = arg};
    CHECK_OK(pthread_create(&thread->id, NULL, thread_main, thread));
}

BODY(join_thread, pthread_join(((struct thread *)it)->id, NULL))

static int land(struct thread *thread) {
    CHECK_OK(edo_block_in_place(join_thread, thread));
    return thread->result;
}

struct timed_call {
    const struct call *call;
    bool in_select;
    edo_instant deadline;
    struct objects objects;
};

static int call_by_deadline(void *arg) {
    struct timed_call *timed_call = arg;
    EDO_DEADLINE(timed_call->deadline);
    return make_call(timed_call->call, &timed_call->objects, timed_call->in_select);
}

TEST(every_wait_blocks_a_plain_thread_until_its_deadline_or_completion) {
    for (size_t i = 0; i < 2 * call_count; i++) {
        struct timed_call timed_call = {&calls[i / 2], i % 2, .deadline = edo_after(EDO_US(500))};
        if (timed_call.in_select && !timed_call.call->as_case) continue;
        open_objects(&timed_call.objects, timed_call.call);
        struct thread thread;
        launch(&thread, call_by_deadline, &timed_call);
        CHECK_EQ(land(&thread), -ETIME);
        CHECK_GE(edo_now(), timed_call.deadline);

        /* Nothing tells when a thread has come to wait, so a fleeting completion may miss it. */
        timed_call.deadline = timed_call.call->fleeting ? edo_after(EDO_MS(20)) : EDO_FOREVER;
        launch(&thread, call_by_deadline, &timed_call);
        CHECK_OK(edo_sleep(EDO_US(500)));
        timed_call.call->complete(&timed_call.objects);
        CHECK(land(&thread) == 0 || timed_call.call->fleeting);
        close_objects(&timed_call.objects, timed_call.call, thread.result == 0);
    }
}

enum { ITEMS = 3000 };

static int send_numbers(void *chan) {
    for (int i = 0; i < ITEMS; i++) CHECK_OK(edo_chan_send(chan, &i));
    return 0;
}

static int receive_numbers(void *chan) {
    for (int i = 0, item = 0; i < ITEMS; i++) {
        CHECK_OK(edo_chan_recv(chan, &item));
        CHECK_EQ(item, i);
    }
    return 0;
}

TEST(a_thread_and_a_task_wake_each_other) {
    NEW(edo_chan, chan, sizeof(int), 0);
    struct thread thread;
    launch(&thread, send_numbers, chan);
    CHECK_OK(receive_numbers(chan) | land(&thread));
}

PLAIN_TEST(two_threads_use_a_channel_without_any_run) {
    NEW(edo_chan, chan, sizeof(int), 1);
    struct thread thread;
    launch(&thread, receive_numbers, chan);
    CHECK_OK(send_numbers(chan) | land(&thread));
}

static int spawn_each_kind(void *runtime) {
    edo_task *task = NULL;
    int result = 7;
    CHECK_EQ(edo_spawn(&task, sleep_forever, NULL, NULL), -EPERM);
    CHECK_OK(edo_runtime_spawn(runtime, &task, sleep_forever, NULL, NULL));
    CHECK_EQ(cancel(task), -ECANCELED);
    CHECK_OK(edo_runtime_spawn_blocking(runtime, &task, read_int, &result));
    return finish(task);
}

static int spawn_member(void *set) {
    static int result = 8;
    edo_joined joined;
    CHECK_OK(edo_joinset_spawn(set, NULL, read_int, &result, NULL));
    CHECK_OK(edo_joinset_next(set, &joined));
    return joined.result;
}

TEST(a_thread_spawns_onto_a_running_runtime) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    NEW(edo_joinset, set);
    struct thread thread;
    launch(&thread, spawn_each_kind, runtime);
    CHECK_EQ(land(&thread), 7);
    launch(&thread, spawn_member, set);
    CHECK_EQ(land(&thread), 8);
}

static atomic_int ran;

static int count_run(void *arg) {
    ran++;
    return 0;
}

/* Returns how many spawns succeeded. */
static int spawn_until_refused(void *runtime) {
    int spawned = 0;
    for (edo_task *task = NULL;; finish(task), spawned++) {
        int rc = spawned % 2 ? edo_runtime_spawn_blocking(runtime, &task, count_run, NULL)
                             : edo_runtime_spawn(runtime, &task, count_run, NULL, NULL);
        if (rc == -ESHUTDOWN) break;
        CHECK_OK(rc);
    }
    edo_runtime_unref(runtime);
    return spawned;
}

static int end_under_a_spawner(void *thread) {
    edo_runtime *runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    launch(thread, spawn_until_refused, runtime);
    return edo_sleep((edo_duration)edo_random_range(0, EDO_US(500)));
}

PLAIN_TEST(a_spawn_that_races_the_end_of_the_run_is_refused_or_runs) {
    for (unsigned run = 0; run < 100; run++) {
        struct thread thread;
        ran = 0;
        CHECK_OK(edo_run(end_under_a_spawner, &thread, &(edo_options){.workers = 1 + run % 2}));
        int ran_in_time = ran;
        CHECK_EQ(land(&thread), ran_in_time);
    }
}

enum { RACED_ITEMS = 50000, RACED_WORDS = 16 };

static atomic_bool was_received[RACED_ITEMS];

/* Returns how many it has received. */
static int receive_whole_items(void *subscriber) {
    for (int count = 0;;) {
        uint64_t item[RACED_WORDS] = {0};
        int rc = edo_subscriber_recv(subscriber, item);
        if (rc == -EPIPE) return count;
        if (rc == -EOVERFLOW) {
            CHECK_EQ(item[0], 0);
            continue;
        }
        CHECK_OK(rc);
        for (int i = 1; i < RACED_WORDS; i++) CHECK_EQ(item[i], item[0]);
        CHECK(!atomic_exchange(&was_received[item[0]], true));
        count++;
    }
}

TEST(threads_that_share_a_lagging_subscriber_get_whole_items_and_none_twice) {
    uint64_t item[RACED_WORDS];
    NEW(edo_broadcast, broadcast, sizeof item, 2, NULL);
    EDO_AUTO(edo_subscriber) subscriber = NULL;
    CHECK_OK(edo_broadcast_subscribe(&subscriber, broadcast));
    for (int i = 0; i < RACED_ITEMS; i++) was_received[i] = false;
    struct thread threads[2];
    for (int i = 0; i < 2; i++) launch(&threads[i], receive_whole_items, subscriber);
    for (uint64_t number = 0; number < RACED_ITEMS; number++) {
        for (int i = 0; i < RACED_WORDS; i++) item[i] = number;
        CHECK_EQ(edo_broadcast_send(broadcast, item), 1);
    }
    edo_broadcast_close(broadcast);
    CHECK(land(&threads[0]) + land(&threads[1]) >= 2);
    CHECK(was_received[RACED_ITEMS - 2] && was_received[RACED_ITEMS - 1]);
}
