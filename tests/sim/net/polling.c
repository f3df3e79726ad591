/* A loop that polls, and never waits, sees what another node or a job does meanwhile. */
#include "tests/sim/world.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

/* With no call but the one, and fewer turns than production makes in 100 ms. */
#define POLL_UNTIL(condition) \
    for (int turns = 0; !(condition); turns++) CHECK_LE(turns, 100000)

static int answer(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:80", NULL));
    for (;;) {
        EDO_AUTO(edo_stream) stream = NULL;
        static char bytes[1 << 16];
        if (edo_accept(&stream, listener) < 0 || edo_sleep(EDO_MS(1)) < 0) return 0;
        (void)edo_write_all(stream, "a\n", 2, NULL);
        while (edo_read(stream, bytes, sizeof bytes) > 0) {
        }
    }
}

static void start_server(void) {
    edo_node *server = NULL;
    const edo_link_options steady = {.min_latency = EDO_US(200)};
    CHECK_OK(edo_sim_node_start(&server, &(edo_node_options){.name = "server", .main = answer}));
    CHECK_OK(edo_sim_set_link(server, edo_sim_self(), &steady));
    CHECK_OK(edo_sim_set_link(edo_sim_self(), server, &steady));
    CHECK_OK(edo_sleep(SETTLED));
}

static int call_back(void *arg) {
    EDO_AUTO(edo_udp) udp = NULL;
    edo_address address;
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(connect_from(edo_sim_self(), NULL, "test:80"));
    CHECK_OK(edo_address_parse(&address, "10.0.0.1:80") || edo_udp_bind(&udp, "0.0.0.0:0", NULL));
    return edo_udp_send(udp, "a", 1, &address) != 1;
}

static int poll_with_edo(void *arg) {
    char byte = 0;
    start_server();
    for (int way = 0; way < 4; way++) {
        EDO_AUTO(edo_stream) stream = NULL;
        EDO_AUTO(edo_reader) reader = NULL;
        edo_view line;
        CHECK_OK(edo_tcp_connect(&stream, "server:80", NULL));
        CHECK_OK(edo_reader_new(&reader, stream, NULL));
        if (way == 3) fill(stream);
        POLL_UNTIL(way == 0   ? edo_try_read(stream, &byte, 1) == 1
                   : way == 1 ? edo_try_readv(stream, &(struct iovec){&byte, 1}, 1) == 1
                   : way == 2 ? edo_reader_try_line(reader, &line, 9) != -EAGAIN
                              : edo_try_write(stream, "x", 1) == 1);
    }
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_AUTO(edo_udp) udp = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "0.0.0.0:80", NULL) ||
             edo_udp_bind(&udp, "0.0.0.0:80", NULL));
    CHECK_OK(edo_sim_spawn_on(edo_sim_node_named("server"), NULL, call_back, NULL, NULL));
    POLL_UNTIL(edo_try_accept(&stream, listener) == 0);
    POLL_UNTIL(edo_udp_try_recv(udp, &byte, 1, NULL) == 1);
    return 0;
}

static int poll_with_libc(void *arg) {
    edo_address address;
    CHECK_OK(edo_address_parse(&address, "10.0.0.2:80"));
    start_server();
    for (int way = 0; way < 3; way++) {
        int tcp = socket(AF_INET, SOCK_STREAM, 0), set = epoll_create1(0);
        struct epoll_event event = {.events = EPOLLIN};
        CHECK_OK(connect(tcp, &address.any, address.size));
        CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, tcp, &event));
        POLL_UNTIL(way == 0   ? recv(tcp, &(char){0}, 1, MSG_DONTWAIT) == 1
                   : way == 1 ? poll(&(struct pollfd){tcp, POLLIN, 0}, 1, 0) == 1
                              : epoll_wait(set, &event, 1, 0) == 1);
        CHECK_OK(close(tcp) || close(set));
    }
    return 0;
}

static int echo_bytes(void *stream) {
    char byte = 0;
    while (edo_read(stream, &byte, 1) == 1 && edo_write(stream, &byte, 1) == 1) {
    }
    return 0;
}

TEST(a_loop_that_has_polled_for_a_while_sees_each_reply_when_it_comes, .seeds = 2) {
    PAIR(pair);
    const edo_link_options quick = {.min_latency = EDO_US(100)};
    CHECK_OK(edo_sim_set_link(pair.client, pair.server, &quick));
    CHECK_OK(edo_sim_set_link(pair.server, pair.client, &quick));
    edo_task *echo = NULL;
    CHECK_OK(edo_sim_spawn_on(pair.server, &echo, echo_bytes, pair.far, NULL));
    edo_instant start = edo_now();
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(edo_try_write(pair.near, "x", 1), 1);
        POLL_UNTIL(try_read_byte(pair.near) == 1);
    }
    CHECK_LE(edo_now() - start, EDO_MS(20)); /* 1 ms a hop would make 40 */
    edo_stream_close(pair.near);
    CHECK_OK(result_of(echo));
}

static void on_any_workers(edo_fn test) {
    for (unsigned workers = 1; workers <= 2; workers++)
        expect_pass(test, NULL, (edo_sim_options){.seeds = 1, .workers = workers});
}

PLAIN_TEST(edos_try_calls_see_another_node) {
    on_any_workers(poll_with_edo);
}

PLAIN_TEST(so_do_the_non_blocking_calls_of_libc) {
    on_any_workers(poll_with_libc);
}

static int send_soon(void *chan) {
    return edo_sleep(EDO_MS(1)) || edo_chan_send(chan, "x");
}

static int poll_channel(void *chan) {
    for (edo_instant end = edo_after(EDO_MS(100)); edo_now() < end;)
        if (edo_chan_try_recv(chan, &(char){0}) == 0) return 0;
    return -ETIME;
}

TEST(a_task_sees_a_job_and_a_job_sees_a_task, .seeds = 2, .workers = 1) {
    EDO_AUTO(edo_chan) chan = NULL;
    edo_task *job = NULL;
    CHECK_OK(edo_chan_new(&chan, 1, 1));
    CHECK_OK(edo_spawn_blocking(&job, send_soon, chan));
    CHECK_OK(poll_channel(chan) || result_of(job));
    CHECK_OK(edo_spawn_blocking(&job, poll_channel, chan));
    CHECK_OK(send_soon(chan) || result_of(job));
}

TEST(the_other_tasks_of_its_worker_wait_as_in_production, .seeds = 2, .workers = 1) {
    EDO_AUTO(edo_chan) chan = NULL;
    edo_task *task = NULL;
    CHECK_OK(edo_chan_new(&chan, 1, 1));
    CHECK_OK(edo_spawn(&task, send_soon, chan, NULL));
    CHECK_OK(edo_yield());
    CHECK_EQ(poll_channel(chan), -ETIME);
    CHECK_OK(result_of(task));
}
