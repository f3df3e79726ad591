/* The example of a graceful shutdown. */
#include "examples/graceful.h"
#include "tests/process/signal.h"
#include "tests/support/fixtures.h"

struct service {
    edo_listener *listener;
    edo_signals *signals;
    edo_duration grace;
};

static int serve(void *arg) {
    const struct service *service = arg;
    EDO_AUTO(edo_listener) listener = service->listener;
    EDO_AUTO(edo_signals) signals = service->signals;
    return graceful_serve(listener, signals, service->grace);
}

static edo_task *start(struct service *service, edo_duration grace) {
    *service = (struct service){.listener = listen_on_loopback(), .grace = grace};
    CHECK_OK(edo_signals_new(&service->signals, &(int){SIGTERM}, 1));
    return spawn(serve, service);
}

static int await_done(edo_stream *stream) {
    return edo_read_exact(stream, (char[5]){0}, 5, NULL);
}

/* The answer to the first request shows that the second has arrived too, or is about to. */
static edo_stream *client_with(const struct service *service, const char *request) {
    edo_stream *stream = dial(service->listener);
    char both[32];
    CHECK_OK(edo_write_all(stream, both, (size_t)sprintf(both, "0\n%s", request), NULL));
    CHECK_OK(await_done(stream));
    if (SIMULATED) CHECK_OK(edo_sleep(EDO_MS(100)));
    return stream;
}

TEST(requests_under_way_finish_while_idle_and_new_clients_are_turned_away) {
    struct service service;
    edo_task *server = start(&service, EDO_SEC(100));
    struct address address = address_of(service.listener);
    EDO_AUTO(edo_stream) idle = client_with(&service, "");
    EDO_AUTO(edo_stream) busy = client_with(&service, "150\n");
    send_to_self(SIGTERM);
    CHECK_EQ(await_done(idle), -ENODATA);
    CHECK_EQ(edo_tcp_connect(&(edo_stream *){NULL}, address.text, NULL), -ECONNREFUSED);
    CHECK_OK(await_done(busy));
    CHECK_EQ(finish(server), 0);
}

TEST(what_outlasts_the_grace_is_aborted) {
    struct service service;
    edo_task *server = start(&service, EDO_MS(20));
    EDO_AUTO(edo_stream) slow = client_with(&service, "900000\n");
    edo_instant began = edo_now();
    send_to_self(SIGTERM);
    CHECK_EQ(finish(server), 1);
    CHECK_GE(edo_now() - began, EDO_MS(20));
    CHECK_EQ(await_done(slow), -ENODATA);
}

TEST(a_second_signal_ends_the_grace) {
    struct service service;
    edo_task *server = start(&service, EDO_FOREVER);
    EDO_AUTO(edo_stream) idle = client_with(&service, "");
    EDO_AUTO(edo_stream) slow = client_with(&service, "900000\n");
    send_to_self(SIGTERM);
    CHECK_EQ(await_done(idle), -ENODATA);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    send_to_self(SIGTERM);
    CHECK_GE(finish(server), 1);
    CHECK_EQ(await_done(slow), -ENODATA);
}
