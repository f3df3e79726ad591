/* What the window has no room for stays with the sender, and is lost at a reset. */
#include "tests/sim/world.h"

#include <linux/tcp.h>

enum { WINDOW = 128 << 10 };

struct received {
    size_t size;
    ssize_t end;
};

static struct received drain(edo_stream *stream) {
    static char buffer[1 << 16];
    struct received got = {0};
    while ((got.end = edo_read(stream, buffer, sizeof buffer)) > 0) got.size += (size_t)got.end;
    return got;
}

static size_t unsent(edo_stream *stream) {
    struct tcp_info info;
    CHECK_OK(
        edo_stream_get_option(stream, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    return info.tcpi_notsent_bytes;
}

enum ending {
    PLAIN,
    UNREAD_INPUT,
    LATE_INPUT,
    LINGER_0,
    BOTH_SHUT_DOWN,
    KILL,
    KILL_WITH_INPUT,
    ENDINGS
};

static void check_ending(enum ending ending, bool loopback) {
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_AUTO(edo_stream) writer = NULL;
    EDO_AUTO(edo_stream) reader = NULL;
    edo_node *sender = edo_sim_node_named("sender");
    CHECK_OK(listen_on(loopback ? sender : edo_sim_self(), &listener, "0.0.0.0:80", 0));
    CHECK_OK(connect_from(sender, &writer, loopback ? "127.0.0.1:80" : "test:80"));
    CHECK_OK(edo_accept(&reader, listener));
    if (ending == UNREAD_INPUT || ending == KILL_WITH_INPUT) say(reader, "?");
    size_t written = fill(writer);
    if (ending == BOTH_SHUT_DOWN)
        CHECK_OK(edo_stream_shutdown(writer) || edo_stream_shutdown(reader));
    CHECK_OK(edo_sleep(EDO_SEC(10)));
    CHECK_EQ(unsent(writer), written - WINDOW);

    if (ending == LINGER_0 || ending == BOTH_SHUT_DOWN)
        CHECK_OK(edo_stream_set_option(writer, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
                                       sizeof(struct linger)));
    if (ending >= KILL)
        kill_and_boot(sender);
    else
        edo_stream_close(writer);
    if (ending == LATE_INPUT) say(reader, "?");
    CHECK_OK(edo_sleep(2 * SETTLED));
    struct received got = drain(reader);
    bool is_reset = ending != PLAIN && ending != KILL;
    CHECK_EQ(got.size, is_reset ? WINDOW : written);
    CHECK_EQ(got.end, is_reset ? -ECONNRESET : 0);
}

TEST(a_reset_drops_what_is_beyond_the_window_and_an_orderly_end_delivers_it, .seeds = 4) {
    start_node("sender");
    for (enum ending ending = PLAIN; ending < ENDINGS; ending++) check_ending(ending, false);
}

TEST(so_it_is_on_loopback, .seeds = 4) {
    start_node("sender");
    for (enum ending ending = PLAIN; ending < KILL; ending++) check_ending(ending, true);
}

TEST(a_power_cut_drops_it_too, .seeds = 4) {
    static char buffer[WINDOW];
    PAIR(pair);
    fill(pair.near);
    CHECK_OK(edo_sleep(SETTLED));
    edo_sim_power_off(pair.client);
    CHECK_OK(edo_read_exact(pair.far, buffer, WINDOW, NULL));
    EDO_TIMEOUT(EDO_SEC(3600));
    CHECK_EQ(read_byte(pair.far), -ETIME);
}

TEST(a_partition_holds_it_back_until_the_heal, .seeds = 4) {
    static char buffer[WINDOW];
    PAIR(pair);
    size_t written = fill(pair.near);
    edo_stream_close(pair.near);
    CHECK_OK(edo_sleep(SETTLED));
    edo_sim_partition(pair.client, pair.server);
    CHECK_OK(edo_read_exact(pair.far, buffer, WINDOW, NULL));
    CHECK_OK(edo_sleep(EDO_SEC(60)));
    CHECK_EQ(try_read_byte(pair.far), -EAGAIN);
    edo_sim_heal();
    struct received rest = drain(pair.far);
    CHECK_EQ(rest.size, written - WINDOW);
    CHECK_EQ(rest.end, 0);
}

TEST(the_window_follows_the_receive_buffer, .seeds = 4) {
    PAIR(pair);
    CHECK_OK(edo_stream_set_buffers(pair.far, 0, 10000));
    size_t written = fill(pair.near);
    CHECK_EQ(unsent(pair.near), written - 20000);
    CHECK_OK(edo_stream_set_buffers(pair.far, 0, 30000));
    CHECK_EQ(unsent(pair.near), written - 60000);
}

TEST(the_window_grows_for_a_reader_that_keeps_up, .seeds = 4) {
    static char buffer[4 << 20];
    PAIR(pair);
    CHECK_OK(edo_read_exact(pair.far, buffer, fill(pair.near), NULL));
    size_t written = fill(pair.near);
    CHECK_GE(written - unsent(pair.near), WINDOW + 1);
}

static int ask_for_large_buffers(void *arg) {
    PAIR(pair);
    int send = 0, receive = 0;
    CHECK_OK(edo_stream_set_buffers(pair.near, 64 << 20, 0));
    CHECK_OK(edo_stream_set_buffers(pair.far, 0, 64 << 20));
    CHECK_OK(
        edo_stream_get_option(pair.near, SOL_SOCKET, SO_SNDBUF, &send, &(socklen_t){sizeof send}));
    CHECK_OK(edo_stream_get_option(pair.far, SOL_SOCKET, SO_RCVBUF, &receive,
                                   &(socklen_t){sizeof receive}));
    CHECK_EQ(send, receive);
    CHECK_BETWEEN(send / 2, 208 << 10, 4 << 20);
    CHECK_EQ(fill(pair.near), send + receive);
    return send / 2 == *(int *)arg;
}

PLAIN_TEST(the_limit_on_buffers_varies_by_seed) {
    const edo_sim_options options = {.seeds = 20};
    expect_failure(ask_for_large_buffers, &(int){208 << 10}, options, EDO_SIM_RESULT, "returned 1");
    expect_failure(ask_for_large_buffers, &(int){4 << 20}, options, EDO_SIM_RESULT, "returned 1");
}
