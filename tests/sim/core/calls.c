/* The seed may switch tasks around each of the program's calls of edo, and never inside one. */
#include "tests/sim/cluster.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A rival on another worker counts its turns. It never waits, so it runs in no virtual time. */
static atomic_uint turns;
static atomic_bool stop;

static int take_turns(void *arg) {
    while (!stop && edo_yield() == 0) turns++;
    return 0;
}

static void start_rivals(void) {
    for (int i = 0; i < 4; i++) CHECK_OK(edo_spawn(NULL, take_turns, NULL, NULL));
}

/* Whether a rival ran during any of several executions of the statement. */
#define IS_INTERRUPTED(...)                    \
    __extension__({                            \
        unsigned before = turns;               \
        for (int each = 0; each < 4; each++) { \
            __VA_ARGS__;                       \
        }                                      \
        (unsigned)(turns != before);           \
    })

static int do_nothing(void *arg) {
    return 0;
}

static int call_from_once(void *interrupted) {
    *(unsigned *)interrupted += IS_INTERRUPTED(edo_cancelled());
    return 0;
}

enum { MUTEX, BY_ADDRESS, AUTO, CHANNEL, SELECT, TOKEN, SPAWN, SOCKET, WRITER, ONCE, KINDS };

/* None of these has to wait. */
static int make_calls(void *arg) {
    unsigned *interrupted = arg;
    EDO_AUTO(edo_mutex) mutex = NULL;
    EDO_AUTO(edo_chan) chan = NULL;
    EDO_AUTO(edo_token) token = NULL;
    EDO_AUTO(edo_once) once = NULL;
    EDO_AUTO(edo_stream) a = NULL;
    EDO_AUTO(edo_stream) b = NULL;
    EDO_AUTO(edo_writer) writer = NULL;
    CHECK_OK(edo_mutex_new(&mutex));
    CHECK_OK(edo_chan_new(&chan, 0, EDO_UNBOUNDED));
    CHECK_OK(edo_token_new(&token, NULL));
    CHECK_OK(edo_once_new(&once));
    CHECK_OK(edo_unix_pair(&a, &b));
    CHECK_OK(edo_writer_new(&writer, a, NULL));
    size_t (*volatile size_of)(const edo_chan *chan) = edo_chan_size;
    edo_case ready = edo_on_instant(0);
    start_rivals();

    interrupted[MUTEX] += IS_INTERRUPTED(CHECK_OK(edo_mutex_lock(mutex)); edo_mutex_unlock(mutex));
    interrupted[BY_ADDRESS] += IS_INTERRUPTED(size_of(chan));
    interrupted[AUTO] += IS_INTERRUPTED(EDO_AUTO(edo_chan) copy = edo_chan_ref(chan));
    interrupted[CHANNEL] += IS_INTERRUPTED(CHECK_OK(edo_chan_try_send(chan, NULL)));
    interrupted[SELECT] += IS_INTERRUPTED(CHECK_OK(edo_select(&ready, 1)));
    interrupted[TOKEN] += IS_INTERRUPTED(CHECK(!edo_token_cancelled(token)));
    interrupted[SPAWN] += IS_INTERRUPTED(CHECK_OK(edo_spawn(NULL, do_nothing, NULL, NULL)));
    interrupted[SOCKET] += IS_INTERRUPTED(CHECK_EQ(edo_try_write(a, "x", 1), 1));
    interrupted[WRITER] += IS_INTERRUPTED(CHECK_OK(edo_writer_printf(writer, "%d", 1)));
    CHECK_OK(edo_once_call(once, call_from_once, &interrupted[ONCE]));
    CHECK_EQ(edo_writer_buffered(writer), 4);
    stop = true;
    return 0;
}

PLAIN_TEST(another_worker_can_run_at_calls_that_do_not_wait) {
    unsigned *interrupted = shared_memory(KINDS * sizeof *interrupted);
    CHECK_OK(edo_sim_run(make_calls, interrupted,
                         &(edo_sim_options){.seed = 1, .seeds = 60, .workers = 3, .jobs = 1},
                         NULL));
    for (int kind = 0; kind < KINDS; kind++) CHECK_GE(interrupted[kind], 1);
}

PLAIN_TEST(with_one_worker_no_task_can) {
    unsigned *interrupted = shared_memory(KINDS * sizeof *interrupted);
    expect_pass(make_calls, interrupted, (edo_sim_options){.workers = 1});
    for (int kind = 0; kind < KINDS; kind++) CHECK_EQ(interrupted[kind], 0);
}

/* ---- Both sides of a call ---- */

static edo_chan *mailbox;
static atomic_int stage;

/* Fails if it finds the sender at this stage with this many items sent. */
static int look_at_sender(void *arg) {
    const size_t *sent = arg;
    return edo_chan_size(mailbox) == *sent && stage == 1 ? -EPROTO : 0;
}

static int send_between_stages(void *sent) {
    EDO_AUTO(edo_task) rival = NULL;
    CHECK_OK(edo_chan_new(&mailbox, 0, 1));
    CHECK_OK(edo_spawn(&rival, look_at_sender, sent, NULL));
    stage = 1;
    CHECK_OK(edo_chan_send(mailbox, NULL));
    stage = 2;
    int result = 0;
    CHECK_OK(edo_join(rival, &result));
    edo_chan_unref(mailbox);
    return result;
}

PLAIN_TEST(the_switch_can_come_before_the_call_and_after_it) {
    for (size_t sent = 0; sent <= 1; sent++)
        expect_failure(send_between_stages, &sent, (edo_sim_options){.seeds = 500, .workers = 2},
                       EDO_SIM_RESULT, "EPROTO");
}

/* ---- Code that edo calls ---- */

static atomic_uint callbacks;

static void stay_uninterrupted(void *arg) {
    CHECK(!IS_INTERRUPTED(edo_cancelled()));
    callbacks++;
}

TEST(destructors_and_retain_are_not_preempted, .workers = 3) {
    start_rivals();
    edo_chan *chan = NULL;
    CHECK_OK(edo_chan_new(&chan, 0, 1));
    edo_chan_set_destructor(chan, stay_uninterrupted);
    CHECK_OK(edo_chan_send(chan, NULL));
    edo_chan_unref(chan);

    edo_watch *watch = NULL;
    edo_share_options options = {.retain = stay_uninterrupted, .destroy = stay_uninterrupted};
    CHECK_OK(edo_watch_new(&watch, sizeof(int), &(int){0}, &options));
    CHECK_OK(edo_watch_get(watch, &(int){0}));
    edo_watch_unref(watch);
    CHECK_EQ(callbacks, 3);
}

/* A codec that has output left until the flush task has tried a few times. */
static ssize_t read_nothing(void *codec, void *buffer, size_t size) {
    return 0;
}

static bool always(void *codec) {
    return true;
}

static ssize_t take_all(void *codec, const void *data, size_t size) {
    return (ssize_t)size;
}

static int flush_slowly(void *codec) {
    stay_uninterrupted(NULL);
    if (strcmp(edo_task_name(edo_task_current()), "edo flush") != 0) return -EAGAIN;
    stop = true;
    return 0;
}

TEST(nor_is_a_codec_in_the_task_that_edo_flushes_with, .workers = 3) {
    static const edo_layer layer = {read_nothing, always,     take_all,
                                    flush_slowly, do_nothing, .destroy = stay_uninterrupted};
    EDO_AUTO(edo_stream) a = NULL;
    EDO_AUTO(edo_stream) b = NULL;
    EDO_AUTO(edo_stream) layered = NULL;
    CHECK_OK(edo_unix_pair(&a, &b));
    CHECK_OK(edo_stream_layer(&layered, a, &layer, NULL));
    start_rivals();
    CHECK_EQ(edo_try_write(layered, "x", 1), 1);
    pass_time(EDO_MS(1));
    CHECK(stop);
    edo_stream_close(b);
}

static edo_network_provider network;

static void close_uninterrupted(void *context, int socket) {
    stay_uninterrupted(NULL);
    network.close(context, socket);
}

static void wrap_close(edo_providers *providers, void *arg) {
    network = *providers->network;
    providers->network->close = close_uninterrupted;
}

static int stop_serving(const edo_client *client) {
    start_rivals();
    edo_listener_close(client->arg);
    return 0;
}

static int serve_one_client(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) client = NULL;
    CHECK_OK(edo_unix_listen(&listener, "@a", NULL));
    CHECK_OK(edo_unix_connect(&client, "@a"));
    CHECK_OK(edo_serve(listener, stop_serving, listener, NULL));
    CHECK_EQ(callbacks, 2);
    return 0;
}

PLAIN_TEST(nor_is_a_wrapped_provider_when_a_server_closes_its_sockets) {
    for (int seed = 1; seed <= 10; seed++) {
        char text[12];
        (void)snprintf(text, sizeof text, "%d", seed);
        CHECK_OK(setenv("EDO_SEED", text, true));
        callbacks = 0;
        CHECK_OK(edo_run(serve_one_client, NULL,
                         &(edo_options){.workers = 3, .wrap_providers = wrap_close}));
    }
}

/* ---- Outside a run, and in reports ---- */

static void *send_seven(void *chan) {
    CHECK_OK(edo_chan_send(chan, &(int){7}));
    return NULL;
}

PLAIN_TEST(outside_a_run_a_wrapper_only_calls_through) {
    EDO_AUTO(edo_chan) chan = NULL;
    pthread_t thread = 0;
    int item = 0;
    CHECK_OK(edo_chan_new(&chan, sizeof item, 0));
    CHECK_OK(pthread_create(&thread, NULL, send_seven, chan));
    CHECK_OK(edo_chan_recv(chan, &item));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_EQ(item, 7);
}

static int dump_and_fail(void *arg) {
    CHECK_OK(edo_dump(STDERR_FILENO));
    EDO_UNREACHABLE("the end");
    return 0;
}

static int fail_inside_once(void *arg) {
    EDO_AUTO(edo_once) once = NULL;
    CHECK_OK(edo_once_new(&once));
    return edo_once_call(once, dump_and_fail, NULL);
}

static int sweep_one_seed(void *arg) {
    return edo_sim_run(fail_inside_once, NULL, &(edo_sim_options){.seed = 1, .seeds = 1}, NULL);
}

PLAIN_TEST(backtraces_leave_the_wrappers_out) {
    struct captured run = capture(sweep_one_seed, NULL);
    CHECK_EQ(run.status, 1);
    CHECK_LACKS(run.text, "edo__wrap_");
    if (!strstr(run.text, "fail_inside_once")) skip_test("this build has no symbols");
    CHECK_HAS(run.text, "in edo_once_call");
    CHECK_HAS(run.text, "from edo_once_call");
}
