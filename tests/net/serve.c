/* edo_serve: its clients, its limit, its ways to end, and running short. */
#include "tests/support/fixtures.h"
#include "tests/support/send_signal.h"

struct service {
    edo_serve_options options;
    edo_listener *listener;
    edo_task *task;
    edo_semaphore *go_on;
    edo_stream *kept;
    atomic_int running, aborted;
};

/* Each byte is a request, and is sent back as its work begins. */
enum { ECHO = 'e', WORK = 'w', KEEP = 'k', FAIL = 'f', FAIL_ODDLY = 'o', RESET = 'r', AGAIN = 'a' };

static int answer(const edo_client *client) {
    struct service *service = client->arg;
    for (char request = 0;;) {
        edo_case cases[] = {edo_on_readable(client->stream), edo_on_cancelled(client->stopping)};
        int rc = edo_select_biased(cases, 2);
        if (rc != 0) return rc < 0 ? rc : 0;
        rc = (int)edo_read(client->stream, &request, 1);
        if (rc <= 0) return rc;
        if (request == KEEP) service->kept = edo_stream_ref(client->stream);
        rc = edo_write_all(client->stream, &request, 1, NULL);
        if (rc == 0 && request == WORK) rc = edo_semaphore_acquire(service->go_on, 1);
        if (rc == 0 && request == WORK) rc = edo_write_all(client->stream, "!", 1, NULL);
        if (rc < 0 || request == KEEP) return rc;
        switch (request) {
        case FAIL: return -EIO;
        case FAIL_ODDLY: return INT32_MIN;
        case RESET: return -ECONNRESET;
        case AGAIN: return EDO_AGAIN;
        default: break;
        }
    }
}

static int handle(const edo_client *client) {
    struct service *service = client->arg;
    const char *name = service->options.task.name;
    CHECK_OK(strcmp(edo_task_name(edo_task_current()), name ? name : "client"));
    CHECK_EQ(edo_deadline(), EDO_FOREVER);
    int running = ++service->running;
    if (service->options.max_connections) CHECK_LE(running, service->options.max_connections);
    int rc = answer(client);
    if (rc == -ECANCELED) {
        EDO_SHIELD(); /* the server must wait for this */
        CHECK_OK(edo_sleep(EDO_MS(1)));
        service->aborted++;
    }
    service->running--;
    return rc;
}

static int serve(void *arg) {
    struct service *service = arg;
    int rc = edo_serve(service->listener, handle, service, &service->options);
    CHECK_EQ(service->running, 0);
    return rc;
}

static void clean_up(struct service *service) {
    if (service->task) CHECK_EQ(edo_abort_and_join(service->task), -ECANCELED);
    edo_task_unref(service->task);
    edo_listener_unref(service->listener);
    edo_semaphore_unref(service->go_on);
    edo_signals_unref(service->options.signals);
}

#define SERVICE(name, ...)                                                                      \
    __attribute__((cleanup(clean_up))) struct service name = {.listener = listen_on_loopback(), \
                                                              __VA_ARGS__};                     \
    CHECK_OK(edo_semaphore_new(&(name).go_on, 0))

#define RUNNING_SERVICE(name, ...) \
    SERVICE(name, __VA_ARGS__);    \
    (name).task = spawn(serve, &(name))

static int result_of(struct service *service) {
    return finish(EDO_STEAL(service->task));
}

static edo_signals *catch_sigterm(void) {
    edo_signals *signals = NULL;
    CHECK_OK(edo_signals_new(&signals, &(int){SIGTERM}, 1));
    return signals;
}

/* Gives a byte, or the read's error. */
static int hear(edo_stream *stream) {
    char byte = 0;
    int rc = edo_read_exact(stream, &byte, 1, NULL);
    return rc < 0 ? rc : byte;
}

static edo_stream *send_request(const struct service *service, char request) {
    edo_stream *stream = dial(service->listener);
    CHECK_OK(edo_write_all(stream, &request, 1, NULL));
    return stream;
}

static edo_stream *begin_request(const struct service *service, char request) {
    edo_stream *stream = send_request(service, request);
    CHECK_EQ(hear(stream), request);
    return stream;
}

static void expect_silence(edo_stream *stream, edo_duration duration) {
    EDO_TIMEOUT(duration);
    CHECK_EQ(hear(stream), -ETIME);
}

/* ---- Clients ---- */

TEST(clients_are_served_side_by_side_and_one_that_fails_ends_alone) {
    RUNNING_SERVICE(service, .options.task.name = "guest");
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    EDO_AUTO(edo_stream) failing = begin_request(&service, RESET);
    CHECK_EQ(hear(failing), -ENODATA);
    edo_stream_unref(begin_request(&service, ECHO));
    CHECK_OK(edo_semaphore_release(service.go_on, 1));
    CHECK_EQ(hear(busy), '!');
}

TEST(a_reference_keeps_the_stream_beyond_its_handler_and_the_server) {
    RUNNING_SERVICE(service);
    EDO_AUTO(edo_stream) client = begin_request(&service, KEEP);
    edo_listener_close(service.listener);
    CHECK_OK(result_of(&service));
    CHECK_OK(edo_write_all(service.kept, "x", 1, NULL));
    edo_stream_unref(service.kept);
    CHECK_EQ(hear(client), 'x');
    CHECK_EQ(hear(client), -ENODATA);
}

TEST(beyond_the_limit_clients_wait_their_turn) {
    RUNNING_SERVICE(service, .options.max_connections = 2);
    edo_stream *clients[6];
    for (size_t i = 0; i < COUNT(clients); i++)
        clients[i] = (i < 2 ? begin_request : send_request)(&service, ECHO);
    expect_silence(clients[2], EDO_MS(20));
    if (!SIMULATED) CHECK_EQ(service.running, 2);
    for (size_t i = 0; i < COUNT(clients); i++) {
        if (i >= 2) CHECK_EQ(hear(clients[i]), ECHO);
        edo_stream_unref(clients[i]);
    }
}

TEST(bad_arguments_are_refused_before_any_client_comes) {
    SERVICE(service);
    char long_name[EDO_MAX_NAME + 2] = "";
    memset(long_name, 'n', EDO_MAX_NAME + 1);
    const edo_serve_options bad[] = {
        {.grace = -1},        {.reserved[6] = 1},       {.task.reserved[0] = 1},
        {.task.arg_size = 1}, {.task.name = long_name}, {.task.stack_size = EDO_MAX_STACK_SIZE + 1},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_EQ(edo_serve(service.listener, handle, NULL, &bad[i]), -EINVAL);
    CHECK_EQ(edo_serve(NULL, handle, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_serve(service.listener, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_block_in_place(serve, &service), -EPERM);
}

/* ---- Ending ---- */

TEST(at_a_signal_requests_finish_while_idle_and_new_clients_are_turned_away) {
    RUNNING_SERVICE(service, .options = {.signals = catch_sigterm(), .grace = EDO_FOREVER});
    EDO_AUTO(edo_stream) idle = begin_request(&service, ECHO);
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    send_to_self(SIGTERM);
    CHECK_EQ(hear(idle), -ENODATA);
    CHECK_EQ(edo_tcp_connect(&(edo_stream *){NULL}, address_of(service.listener).text, NULL),
             -ECONNREFUSED);
    CHECK_OK(edo_semaphore_release(service.go_on, 1));
    CHECK_EQ(hear(busy), '!');
    CHECK_OK(result_of(&service));
    CHECK_EQ(service.aborted, 0);
}

TEST(a_second_signal_ends_the_drain) {
    RUNNING_SERVICE(service, .options = {.signals = catch_sigterm(), .grace = EDO_FOREVER});
    EDO_AUTO(edo_stream) idle = begin_request(&service, ECHO);
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    send_to_self(SIGTERM);
    CHECK_EQ(hear(idle), -ENODATA);
    send_to_self(SIGTERM);
    CHECK_OK(result_of(&service));
    CHECK_EQ(service.aborted, 1);
}

TEST(closing_the_signals_handle_ends_neither_the_server_nor_its_drain) {
    RUNNING_SERVICE(service, .options = {.signals = catch_sigterm(), .grace = EDO_FOREVER});
    edo_signals_close(service.options.signals);
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    edo_listener_close(service.listener);
    expect_silence(busy, EDO_MS(20));
    CHECK_OK(edo_semaphore_release(service.go_on, 1));
    CHECK_EQ(hear(busy), '!');
    CHECK_OK(result_of(&service));
}

/* At the limit it is in no accept that the close could fail. */
TEST(a_close_is_noticed_at_the_limit_and_what_outlasts_the_grace_is_aborted) {
    RUNNING_SERVICE(service,
                    .options = {.max_connections = 1, .grace = SIMULATED ? 0 : EDO_MS(20)});
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    edo_instant began = edo_now();
    edo_listener_close(service.listener);
    CHECK_OK(result_of(&service));
    CHECK_GE(edo_now() - began, SIMULATED ? EDO_SEC(5) : EDO_MS(20));
    if (SIMULATED) CHECK_LE(edo_now() - began, EDO_MS(5100));
    CHECK_EQ(service.aborted, 1);
    CHECK_EQ(hear(busy), -ENODATA);
    CHECK_OK(serve(&service)); /* a close that comes before the call is one too */
}

TEST(an_abort_ends_the_handlers_at_once_and_leaves_the_listener_open) {
    SERVICE(service, .options = {.signals = catch_sigterm(), .grace = EDO_FOREVER});
    for (int round = 1; round <= 3; round++) {
        service.options.max_connections = round == 2;
        service.task = spawn(serve, &service);
        EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
        if (round == 3) {
            edo_listener_close(service.listener);
            expect_silence(busy, EDO_MS(5));
        }
        edo_abort(service.task);
        CHECK_EQ(result_of(&service), -ECANCELED);
        CHECK_EQ(service.aborted, round);
        CHECK_EQ(hear(busy), -ENODATA);
    }
}

TEST(a_deadline_ends_it_like_an_abort) {
    SERVICE(service, .options.grace = EDO_FOREVER);
    EDO_AUTO(edo_stream) busy = send_request(&service, WORK);
    edo_instant end = edo_after(SIMULATED ? EDO_SEC(1) : EDO_MS(20));
    EDO_DEADLINE(end);
    CHECK_EQ(serve(&service), -ETIME);
    CHECK_GE(edo_now(), end);
    if (SIMULATED) CHECK_EQ(service.aborted, 1);
}

/* ---- Failing providers, and the log ---- */

static edo_network_provider network;
static edo_task_provider tasks;
static atomic_int accept_error, start_error, refusals;

static ssize_t accept_or_fail(void *context, edo_op *op, int socket) {
    int error = accept_error;
    refusals += error != 0;
    return error ? error : network.accept(context, op, socket);
}

static int start_or_fail(void *context, edo_task *task) {
    int error = strcmp(edo_task_name(task), "client") == 0 ? start_error : 0;
    refusals += error != 0;
    return error ? error : tasks.start(context, task);
}

static void wrap(edo_providers *providers, void *arg) {
    network = *providers->network;
    tasks = *providers->task;
    providers->network->accept = accept_or_fail;
    providers->task->start = start_or_fail;
}

static int run_wrapped(void *root) {
    return edo_run(*(edo_fn *)root, NULL, &(edo_options){.wrap_providers = wrap}) != 0;
}

static const char *log_of(edo_fn root) {
    struct captured run = capture(run_wrapped, (void *)&root);
    if (run.status != 0) fputs(run.text, stderr);
    CHECK_OK(run.status);
    return run.text;
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

static void await_refusals(int count) {
    while (refusals < count) CHECK_OK(edo_sleep(EDO_MS(1)));
}

static void outlast_shortage(atomic_int *cause, int error) {
    refusals = 0;
    *cause = error;
    edo_instant began = edo_now();
    RUNNING_SERVICE(service);
    EDO_AUTO(edo_stream) client = send_request(&service, ECHO);
    await_refusals(6);
    CHECK_GE(edo_now() - began, EDO_MS(1 + 2 + 4 + 8 + 16));
    *cause = 0;
    CHECK_EQ(hear(client), ECHO);
}

static int run_short(void *arg) {
    outlast_shortage(&accept_error, -EMFILE);
    outlast_shortage(&accept_error, -ENOBUFS);
    outlast_shortage(&start_error, -ENOMEM);
    return 0;
}

PLAIN_TEST(a_shortage_is_waited_out_and_logged_once_and_loses_no_client) {
    const char *log = log_of(run_short);
    CHECK_HAS(log, "edo_serve: new clients have to wait: Too many open files");
    CHECK_HAS(log, "edo_serve: new clients have to wait: No buffer space available");
    CHECK_HAS(log, "edo_serve: new clients have to wait: Cannot allocate memory");
    CHECK_EQ(occurrences(log, "edo_serve"), 3);
}

static int stop_while_short(void *arg) {
    start_error = -ENOMEM;
    RUNNING_SERVICE(service);
    EDO_AUTO(edo_stream) client = dial(service.listener);
    await_refusals(2);
    edo_listener_close(service.listener);
    CHECK_OK(result_of(&service));
    CHECK_EQ(hear(client), -ENODATA);

    accept_error = -EINVAL;
    RUNNING_SERVICE(broken);
    CHECK_EQ(result_of(&broken), -EINVAL);
    return 0;
}

PLAIN_TEST(a_close_ends_a_shortage_and_a_socket_that_does_not_listen_is_an_error) {
    CHECK_EQ(occurrences(log_of(stop_while_short), "edo_serve"), 1);
}

static int fail_often(void *arg) {
    RUNNING_SERVICE(service, .options = {.max_connections = 1, .grace = 1});
    for (int i = 0; i < 12; i++)
        edo_stream_unref(begin_request(&service, (char[]){FAIL, FAIL_ODDLY, RESET, AGAIN}[i % 4]));
    EDO_AUTO(edo_stream) busy = begin_request(&service, WORK);
    edo_listener_close(service.listener);
    return result_of(&service);
}

PLAIN_TEST(each_error_the_limit_and_a_cut_drain_get_one_line) {
    const char *log = log_of(fail_often);
    CHECK_HAS(log, "edo_serve: a handler failed: Input/output error (-5)");
    CHECK_HAS(log, "edo_serve: a handler failed: Unknown error (-2147483648)");
    CHECK_HAS(log, "edo_serve: a handler returned EDO_AGAIN without calling edo_client_idle");
    CHECK_HAS(log, "edo_serve: new clients have to wait: max_connections is 1");
    CHECK_HAS(log, "edo_serve: aborts the handlers that have not finished: 1");
    CHECK_EQ(occurrences(log, "edo_serve"), 5);
}

#ifdef SIM
static int stay_short(void *arg) {
    RUNNING_SERVICE(service);
    EDO_AUTO(edo_stream) leaving = begin_request(&service, ECHO);
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    accept_error = -EMFILE;
    EDO_AUTO(edo_stream) last = begin_request(&service, ECHO); /* by the accept under way */
    CHECK_OK(edo_sleep(EDO_SEC(150)));
    CHECK_GE(refusals, 150000 / 300);
    CHECK_LE(refusals, 150000 / 256 + 10);

    EDO_AUTO(edo_stream) waiting = send_request(&service, ECHO);
    await_refusals(refusals + 1);
    accept_error = 0;
    edo_stream_close(leaving);
    EDO_TIMEOUT(EDO_MS(128));
    CHECK_EQ(hear(waiting), ECHO);
    return 0;
}

PLAIN_TEST(a_long_shortage_gets_a_line_a_minute_and_a_client_that_leaves_ends_the_pause) {
    CHECK_EQ(occurrences(log_of(stay_short), "Too many open files"), 3);
}
#else
TEST(clients_that_come_one_by_one_are_spread_over_the_workers, .workers = 2) {
    RUNNING_SERVICE(service);
    edo_stream *clients[64];
    for (size_t i = 0; i < COUNT(clients); i++) clients[i] = begin_request(&service, ECHO);
    EDO_AUTO(edo_runtime) runtime = NULL;
    edo_worker_stats stats[2];
    CHECK_OK(edo_runtime_get(&runtime));
    CHECK_EQ(edo_runtime_stats(runtime, stats, 2), 2);
    CHECK(stats[0].tasks > 0 && stats[1].tasks > 0);
    for (size_t i = 0; i < COUNT(clients); i++) edo_stream_unref(clients[i]);
}
#endif
