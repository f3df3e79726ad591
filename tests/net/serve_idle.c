/* edo_serve with handlers that give their stacks back between requests. */
#include "tests/support/dormant.h"
#include "tests/support/fixtures.h"

#include <unistd.h>

struct service {
    edo_handler handler;
    edo_serve_options options;
    edo_listener *listener;
    edo_task *task;
    edo_chan *news;
    atomic_int calls, released;
};

static int serve(void *arg) {
    struct service *service = arg;
    return edo_serve(service->listener, service->handler, service, &service->options);
}

static void clean_up(struct service *service) {
    if (service->task) CHECK_EQ(edo_abort_and_join(service->task), -ECANCELED);
    edo_task_unref(service->task);
    edo_listener_unref(service->listener);
}

#define SERVICE_ON(its_listener, name, ...)                                                \
    __attribute__((cleanup(clean_up))) struct service name = {__VA_ARGS__,                 \
                                                              .listener = (its_listener)}; \
    (name).task = spawn(serve, &(name))
#define SERVICE(name, ...) SERVICE_ON(listen_on_loopback(), name, __VA_ARGS__)

static void say(edo_stream *stream, const char *text) {
    CHECK_OK(edo_write_all(stream, text, strlen(text), NULL));
}

static void expect(edo_stream *stream, const char *text) {
    char got[64] = "";
    EDO_TIMEOUT(EDO_SEC(20));
    CHECK_OK(edo_read_exact(stream, got, strlen(text), NULL));
    CHECK_HAS(got, text);
}

static void expect_end(edo_stream *stream) {
    EDO_TIMEOUT(EDO_SEC(20));
    CHECK_EQ(edo_read(stream, (char[1]){0}, 1), 0);
}

static int echo(const edo_client *client) {
    char bytes[16];
    ssize_t size = edo_try_read(client->stream, bytes, sizeof bytes);
    if (size == 0 || (size < 0 && size != -EAGAIN)) return (int)size;
    int rc = size > 0 ? edo_write_all(client->stream, bytes, (size_t)size, NULL) : 0;
    return rc < 0 ? rc : edo_client_idle(client, NULL, 0);
}

static int echo_in_a_loop(const edo_client *client) {
    ((struct service *)client->arg)->calls++;
    for (char bytes[16];;) {
        ssize_t size = edo_client_read(client, client->stream, bytes, sizeof bytes);
        if (size <= 0) return (int)size;
        CHECK_OK(edo_write_all(client->stream, bytes, (size_t)size, NULL));
    }
}

static void ping(edo_stream *stream) {
    say(stream, "x");
    expect(stream, "x");
}

TEST(a_busy_client_keeps_its_handler_running_and_is_closed_between_requests) {
    enum { REQUESTS = 50 };
    SERVICE(service, .handler = echo_in_a_loop, .options.grace = EDO_SEC(1000));
    EDO_AUTO(edo_stream) client = dial(service.listener);
    edo_instant start = edo_now();
    for (int i = 0; i < REQUESTS; i++) ping(client);
    /* Each gap of 100 ms allows two more. */
    CHECK_LE(service.calls, 3 + 2 * ((edo_now() - start) / EDO_MS(100)));
    edo_listener_close(service.listener);
    EDO_TIMEOUT(EDO_SEC(20));
    while (edo_write(client, "x", 1) == 1 && edo_read(client, (char[1]){0}, 1) == 1) {
        if (!SIMULATED) CHECK_OK(edo_sleep(EDO_MS(5)));
    }
    CHECK_OK(finish(EDO_STEAL(service.task)));
}

TEST(idle_clients_hold_no_stack_on_tcp_or_unix_sockets, .seeds = 5) {
    edo_listener *local = NULL;
    char name[32];
    snprintf(name, sizeof name, "@edo-idle-%d", getpid());
    CHECK_OK(edo_unix_listen(&local, name, NULL));
    SERVICE(tcp, .handler = echo_in_a_loop);
    SERVICE_ON(local, unix_service, .handler = echo);
    edo_stream *clients[48];
    for (size_t i = 0; i < COUNT(clients); i++) {
        if (i % 2)
            clients[i] = dial(tcp.listener);
        else
            CHECK_OK(edo_unix_connect(&clients[i], name));
    }
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < COUNT(clients); i++) say(clients[i], "more than sixteen bytes");
        for (size_t i = 0; i < COUNT(clients); i++) expect(clients[i], "more than sixteen bytes");
        await_stacks(3);
    }
    for (size_t i = 0; i < COUNT(clients); i++) {
        CHECK_OK(edo_stream_shutdown(clients[i]));
        expect_end(clients[i]);
        edo_stream_unref(clients[i]);
    }
}

struct session {
    struct service *service;
    edo_stream *stream;
    edo_reader *reader;
    int lines;
    char news;
};

static void release(void *state) {
    struct session *session = state;
    CHECK_OK(edo_stream_set_nagle(session->stream, false)); /* it is still open */
    edo_reader_unref(session->reader);
    session->service->released++;
    free(session);
}

/* Greets, and then numbers one line in each call, so that the others stay in the reader. */
static int number_lines(const edo_client *client) {
    struct service *service = client->arg;
    struct session *session = client->state;
    service->calls++;
    if (!session) {
        session = calloc(1, sizeof *session);
        *session = (struct session){.service = service, .stream = client->stream};
        CHECK_OK(edo_client_keep(client, session, release));
        CHECK(client->state == session);
        CHECK_OK(edo_reader_new(&session->reader, client->stream, NULL));
        say(client->stream, "hello");
    } else if (client->winner == 1) {
        if (client->result < 0) return client->result;
        CHECK_OK(edo_write_all(client->stream, &session->news, 1, NULL));
    } else {
        edo_view line;
        int rc = edo_reader_try_line(session->reader, &line, 16);
        if (rc <= 0 && rc != -EAGAIN) return rc;
        if (rc == 1) say(client->stream, (char[]){(char)('1' + session->lines++), *line.data, 0});
    }
    edo_reader_trim(session->reader);
    edo_case cases[] = {edo_on_input(session->reader), edo_on_recv(service->news, &session->news)};
    return edo_client_idle(client, cases, service->news ? 2 : 1);
}

static edo_stream *greeted(const struct service *service) {
    edo_stream *stream = dial(service->listener);
    expect(stream, "hello");
    return stream;
}

TEST(lines_that_a_reader_holds_are_served_and_half_a_line_does_not_spin) {
    SERVICE(service, .handler = number_lines);
    EDO_AUTO(edo_stream) client = greeted(&service);
    say(client, "a\nb\nc\nd");
    expect(client, "1a2b3c");
    CHECK_OK(edo_sleep(EDO_MS(20)));
    CHECK_LE(service.calls, 12);
    say(client, "\n");
    expect(client, "4d");
    CHECK_OK(edo_stream_shutdown(client));
    expect_end(client);
    CHECK_EQ(service.released, 1);
}

TEST(a_handler_may_wait_for_more_than_its_client) {
    EDO_AUTO(edo_chan) news = NULL;
    CHECK_OK(edo_chan_new(&news, 1, 0));
    SERVICE(service, .handler = number_lines, .news = news);
    EDO_AUTO(edo_stream) client = greeted(&service);
    CHECK_OK(edo_chan_send(news, "!"));
    expect(client, "!");
    say(client, "a\n");
    expect(client, "1a");
    edo_chan_close(news);
    expect_end(client);
}

TEST(a_close_or_an_abort_ends_idle_connections_at_once_and_releases_their_state) {
    for (int aborts = 0; aborts < 2; aborts++) {
        SERVICE(service, .handler = number_lines, .options.grace = EDO_SEC(1000));
        edo_stream *clients[] = {greeted(&service), greeted(&service), greeted(&service)};
        if (aborts)
            edo_abort(service.task);
        else
            edo_listener_close(service.listener);
        EDO_TIMEOUT(EDO_SEC(20));
        CHECK_EQ(finish(EDO_STEAL(service.task)), aborts ? -ECANCELED : 0);
        CHECK_EQ(service.calls, COUNT(clients));
        CHECK_EQ(service.released, COUNT(clients));
        for (size_t i = 0; i < COUNT(clients); i++) {
            expect_end(clients[i]);
            edo_stream_unref(clients[i]);
        }
    }
}

TEST(an_idle_client_counts_for_the_limit_until_its_idle_timeout) {
    SERVICE(service, .handler = number_lines,
            .options = {.max_connections = 1, .idle_timeout = EDO_MS(50)});
    edo_instant start = edo_now();
    EDO_AUTO(edo_stream) first = greeted(&service);
    EDO_AUTO(edo_stream) second = greeted(&service);
    CHECK_GE(edo_now() - start, EDO_MS(50));
    CHECK_GE(service.released, 1);
    expect_end(first);
    expect_end(second);
    CHECK_EQ(service.calls, 2);
    CHECK_EQ(edo_serve(service.listener, echo, NULL, &(edo_serve_options){.idle_timeout = -1}),
             -EINVAL);
}

#ifdef SIM
TEST(each_request_begins_the_idle_timeout_anew) {
    for (int loops = 0; loops < 2; loops++) {
        SERVICE(service, .handler = loops ? echo_in_a_loop : echo,
                .options.idle_timeout = EDO_SEC(10));
        EDO_AUTO(edo_stream) client = dial(service.listener);
        for (int i = 0; i < 8; i++) {
            if (i < 5) CHECK_OK(edo_sleep(EDO_SEC(9)));
            ping(client);
        }
        edo_instant last = edo_now();
        expect_end(client);
        CHECK_LE(llabs(edo_now() - last - EDO_SEC(10)), EDO_MS(50));
    }
}

TEST(a_client_that_is_new_or_slow_is_idle_right_after_its_request) {
    SERVICE(service, .handler = echo_in_a_loop);
    EDO_AUTO(edo_stream) client = dial(service.listener);
    for (int round = 0; round < 3; round++) {
        int calls = service.calls;
        ping(client);
        ping(client);
        CHECK_EQ(service.calls, round == 0 ? 3 : calls + 2);
        CHECK_OK(edo_sleep(EDO_SEC(1)));
    }
}

static int read_under_a_deadline(const edo_client *client) {
    EDO_TIMEOUT(EDO_MS(50));
    int rc = echo_in_a_loop(client);
    if (rc == -ETIME) say(client->stream, "late");
    return rc;
}

TEST(a_handlers_own_deadline_is_not_taken_for_idleness) {
    SERVICE(service, .handler = read_under_a_deadline);
    EDO_AUTO(edo_stream) client = dial(service.listener);
    ping(client);
    ping(client);
    expect(client, "late");
}

static int host(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:7", NULL));
    return edo_serve(listener, echo, NULL, NULL);
}

TEST(an_idle_client_costs_its_node_under_a_kibibyte_also_after_a_crash, .seeds = 5) {
    edo_node *node = NULL;
    CHECK_OK(
        edo_sim_node_start(&node, &(edo_node_options){.name = "host", .main = host, .workers = 1}));
    for (int boot = 0; boot < 2; boot++) {
        edo_stream *clients[21];
        edo_node_usage first, all;
        CHECK_OK(edo_sleep(EDO_SEC(1)));
        for (size_t i = 0; i < COUNT(clients); i++) {
            CHECK_OK(edo_tcp_connect(&clients[i], "host:7", NULL));
            say(clients[i], "x");
            expect(clients[i], "x");
            CHECK_OK(edo_sleep(EDO_MS(1)));
            CHECK_OK(edo_sim_node_usage(node, i == 0 ? &first : &all));
        }
        CHECK_LE((all.bytes - first.bytes) / (COUNT(clients) - 1), 1024);
        edo_sim_kill(node);
        for (size_t i = 0; i < COUNT(clients); i++) {
            CHECK_LE(edo_read(clients[i], (char[1]){0}, 1), 0);
            edo_stream_unref(clients[i]);
        }
        edo_sim_restart(node);
    }
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    edo_sim_kill(node);
}
#endif

static int idle_for_another(void *client) {
    CHECK_EQ(edo_client_keep(client, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_client_read(client, ((edo_client *)client)->stream, (char[1]){0}, 1), -EINVAL);
    return edo_client_idle(client, NULL, 0);
}

/* The first client's handler thinks better of it, and the second's has not asked. */
static int misuse(const edo_client *client) {
    if (((struct service *)client->arg)->calls++ > 0) return EDO_AGAIN;
    edo_case bad = edo_on_readable(NULL);
    edo_client copy = *client;
    CHECK_EQ(edo_client_read(client, NULL, &bad, 1), -EINVAL);
    CHECK_EQ(edo_client_read(client, client->stream, NULL, 1), -EINVAL);
    CHECK_EQ(edo_client_idle(NULL, NULL, 0), -EINVAL);
    CHECK_EQ(edo_client_idle(client, NULL, 1), -EINVAL);
    CHECK_EQ(edo_client_idle(client, &bad, 0), -EINVAL);
    CHECK_EQ(edo_client_idle(client, &bad, 1), -EINVAL);
    CHECK_EQ(finish(spawn(idle_for_another, &copy)), -EINVAL);
    CHECK_EQ(edo_block_in_place(idle_for_another, &copy), -EINVAL);
    CHECK_EQ(edo_client_idle(&copy, NULL, 0), EDO_AGAIN);
    return 0;
}

TEST(a_connection_ends_unless_its_own_handler_returns_what_it_was_given) {
    SERVICE(service, .handler = misuse);
    for (int i = 0; i < 2; i++) {
        EDO_AUTO(edo_stream) client = dial(service.listener);
        expect_end(client);
    }
    CHECK_EQ(service.calls, 2);
}
