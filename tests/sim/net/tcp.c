/* Connections between two nodes, on a network that works. */
#include "tests/sim/world.h"

/* ---- Bytes ---- */

enum { STREAM_SIZE = 6 << 20, PERIOD = 65521 };

static char pattern[2 * PERIOD];

static int send_pattern(void *stream) {
    for (size_t sent = 0; sent < STREAM_SIZE;) {
        size_t size = edo_random_range(1, PERIOD);
        if (size > STREAM_SIZE - sent) size = STREAM_SIZE - sent;
        CHECK_OK(edo_write_all(stream, pattern + sent % PERIOD, size, NULL));
        sent += size;
    }
    return edo_stream_shutdown(stream);
}

TEST(a_stream_larger_than_any_buffers_arrives_intact_and_in_order, .seeds = 10) {
    static char buffer[PERIOD];
    PAIR(pair);
    edo_random_bytes(pattern, PERIOD);
    memcpy(pattern + PERIOD, pattern, PERIOD);
    edo_task *sender = NULL;
    CHECK_OK(edo_spawn(&sender, send_pattern, pair.near, NULL));
    size_t total = 0;
    for (ssize_t count; (count = edo_read(pair.far, buffer, edo_random_range(1, PERIOD)));) {
        CHECK_GE(count, 1);
        CHECK_OK(memcmp(buffer, pattern + total % PERIOD, (size_t)count));
        total += (size_t)count;
    }
    CHECK_EQ(total, STREAM_SIZE);
    CHECK_OK(result_of(sender));
}

TEST(a_read_may_return_any_prefix_of_what_has_arrived, .seeds = 4) {
    PAIR(pair);
    unsigned lengths[5] = {0};
    for (int i = 0; i < 500; i++) {
        say(pair.near, "abcd");
        CHECK_OK(edo_sleep(SETTLED));
        char text[8];
        ssize_t count = edo_read(pair.far, text, sizeof text);
        CHECK_BETWEEN(count, 1, 4);
        hear(pair.far, &"abcd"[count]);
        lengths[count]++;
    }
    CHECK(lengths[1] && lengths[2] && lengths[3]);
    CHECK_GE(lengths[4], 250);
}

TEST(one_write_may_arrive_in_pieces_with_time_between, .seeds = 4) {
    PAIR(pair);
    unsigned split = 0;
    for (int i = 0; i < 500; i++) {
        say(pair.near, "ab");
        hear(pair.far, "a");
        edo_instant first = edo_now();
        hear(pair.far, "b");
        split += edo_now() - first > EDO_US(1);
    }
    CHECK_BETWEEN(split, 1, 100);
}

TEST(many_writes_may_come_out_of_one_read, .seeds = 4) {
    PAIR(pair);
    char text[100];
    for (size_t i = 0; i < sizeof text; i++) say(pair.near, "x");
    CHECK_OK(edo_sleep(SETTLED));
    unsigned reads = 0;
    while (edo_try_read(pair.far, text, sizeof text) > 0) reads++;
    CHECK_BETWEEN(reads, 1, 10);
}

/* ---- Buffers ---- */

TEST(a_full_window_blocks_the_writer_until_the_peer_reads) {
    PAIR(pair);
    size_t held = fill(pair.near);
    CHECK_BETWEEN((int64_t)held, 208 << 10, 4 << 20);
    {
        EDO_TIMEOUT(EDO_SEC(3600));
        CHECK_EQ(edo_write(pair.near, "x", 1), -ETIME);
        CHECK_EQ(edo_try_write(pair.near, "x", 1), -EAGAIN);
    }
    say(pair.far, "the other way is free");
    hear(pair.near, "the other way is free");

    edo_task *reader = keep_reading(pair.far);
    say(pair.near, "x");
    CHECK_OK(edo_stream_shutdown(pair.near));
    CHECK_OK(result_of(reader));
}

TEST(a_select_for_room_wakes_when_the_peer_reads) {
    PAIR(pair);
    fill(pair.near);
    edo_case cases[] = {edo_on_writable(pair.near), edo_on_instant(edo_after(EDO_SEC(1)))};
    CHECK_EQ(edo_select(cases, 2), 1);
    edo_task *reader = keep_reading(pair.far);
    CHECK_EQ(edo_select(cases, 1), 0);
    CHECK_EQ(edo_try_write(pair.near, "x", 1), 1);
    edo_stream_close(pair.near);
    CHECK_OK(result_of(reader));
}

static int write_at_each_other(void *arg) {
    PAIR(pair);
    fill(pair.far);
    return result_of(keep_writing(pair.near));
}

PLAIN_TEST(writers_that_nobody_reads_are_a_deadlock) {
    expect_failure(write_at_each_other, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_DEADLOCK,
                   "deadlock");
}

/* ---- Opening ---- */

TEST(a_port_without_a_listener_refuses_within_a_round_trip) {
    PAIR(pair);
    EDO_TIMEOUT(3 * SETTLED);
    CHECK_EQ(connect_from(pair.client, NULL, "server:81"), -ECONNREFUSED);
}

TEST(a_client_can_write_and_close_before_it_is_accepted) {
    PAIR(pair);
    EDO_AUTO(edo_stream) near = NULL;
    EDO_AUTO(edo_stream) far = NULL;
    CHECK_OK(connect_from(pair.client, &near, "server:80"));
    say(near, "early");
    edo_stream_close(near);
    CHECK_OK(edo_sleep(SETTLED));
    CHECK_OK(edo_accept(&far, pair.listener));
    hear(far, "early");
    CHECK_EQ(read_byte(far), 0);
}

TEST(connections_are_accepted_in_the_order_they_were_made) {
    static const char *const words[] = {"one", "two", "three"};
    PAIR(pair);
    for (size_t i = 0; i < COUNT(words); i++) {
        EDO_AUTO(edo_stream) near = NULL;
        CHECK_OK(connect_from(pair.client, &near, "server:80"));
        say(near, words[i]);
    }
    for (size_t i = 0; i < COUNT(words); i++) {
        EDO_AUTO(edo_stream) far = NULL;
        CHECK_OK(edo_accept(&far, pair.listener));
        hear(far, words[i]);
    }
}

static edo_listener *listener_with_full_backlog(const struct pair *pair) {
    edo_listener *listener = NULL;
    CHECK_OK(listen_on(pair->server, &listener, "0.0.0.0:81", 2));
    EDO_TIMEOUT(EDO_MS(900));
    for (int i = 0; i < 3; i++) CHECK_OK(connect_from(pair->client, NULL, "server:81"));
    return listener;
}

static int accept_after_two_seconds(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_sleep(EDO_SEC(2)));
    return edo_accept(&stream, listener);
}

TEST(a_backlog_holds_one_more_than_its_size_and_the_next_client_tries_again) {
    PAIR(pair);
    EDO_AUTO(edo_listener) listener = listener_with_full_backlog(&pair);
    EDO_AUTO(edo_task) acceptor = NULL;
    CHECK_OK(edo_spawn(&acceptor, accept_after_two_seconds, listener, NULL));
    edo_instant start = edo_now();
    CHECK_OK(connect_from(pair.client, NULL, "server:81"));
    CHECK_BETWEEN(edo_now() - start, EDO_SEC(3), EDO_SEC(3) + 5 * SETTLED); /* at 0, 1 and 3 s */
    CHECK_OK(edo_join(acceptor, NULL));
}

TEST(a_backlog_that_stays_full_times_the_client_out) {
    PAIR(pair);
    EDO_AUTO(edo_listener) listener = listener_with_full_backlog(&pair);
    CHECK_EQ(connect_from(pair.client, NULL, "server:81"), -ETIMEDOUT);
}

TEST(a_connect_that_was_given_up_leaves_no_connection_and_takes_no_backlog) {
    PAIR(pair);
    EDO_AUTO(edo_listener) listener = NULL;
    CHECK_OK(listen_on(pair.server, &listener, "0.0.0.0:81", 1));
    CHECK_OK(edo_sim_set_link(pair.server, pair.client,
                              &(edo_link_options){.min_latency = EDO_MS(200)}));
    for (int i = 0; i < 5; i++) {
        EDO_TIMEOUT(EDO_MS(150));
        CHECK_EQ(connect_from(pair.client, NULL, "server:81"), -ETIME);
    }
    CHECK_OK(edo_sleep(EDO_SEC(1)));
    EDO_AUTO(edo_stream) far = NULL;
    CHECK_EQ(edo_try_accept(&far, listener), -EAGAIN);
    EDO_TIMEOUT(EDO_MS(900));
    CHECK_OK(connect_from(pair.client, NULL, "server:81"));
}

TEST(closing_a_listener_resets_its_queue_and_spares_what_it_accepted) {
    PAIR(pair);
    EDO_AUTO(edo_stream) queued = NULL;
    CHECK_OK(connect_from(pair.client, &queued, "server:80"));
    edo_listener_close(pair.listener);
    CHECK_EQ(read_byte(queued), -ECONNRESET);
    CHECK_EQ(connect_from(pair.client, NULL, "server:80"), -ECONNREFUSED);
    say(pair.near, "still here");
    hear(pair.far, "still here");
}

/* ---- Ending ---- */

TEST(a_half_closed_connection_still_carries_the_answer) {
    PAIR(pair);
    say(pair.near, "question");
    CHECK_OK(edo_stream_shutdown(pair.near));
    CHECK_EQ(edo_write(pair.near, "x", 1), -EPIPE);
    hear(pair.far, "question");
    CHECK_EQ(read_byte(pair.far), 0);
    say(pair.far, "answer");
    edo_stream_close(pair.far);
    hear(pair.near, "answer");
    CHECK_EQ(read_byte(pair.near), 0);
}

TEST(a_close_delivers_all_that_was_written_before_it) {
    static char buffer[4 << 20];
    PAIR(pair);
    size_t written = fill(pair.near);
    edo_stream_close(pair.near);
    CHECK_OK(edo_read_exact(pair.far, buffer, written, NULL));
    CHECK_EQ(read_byte(pair.far), 0);
}

TEST(dropping_a_stream_with_bytes_unread_resets_its_peer) {
    PAIR(pair);
    say(pair.near, "unread");
    say(pair.far, "last words");
    CHECK_OK(edo_sleep(SETTLED));
    edo_stream_unref(EDO_STEAL(pair.far));
    CHECK_OK(edo_sleep(SETTLED));
    hear(pair.near, "last words");
    CHECK_EQ(read_byte(pair.near), -ECONNRESET);
    CHECK_EQ(read_byte(pair.near), 0);
    CHECK_EQ(edo_write(pair.near, "x", 1), -EPIPE);
}

/* Says how many of 60 answers arrive though a reset follows them at once. */
static unsigned answers_before_a_reset(const struct pair *pair, edo_node *client, bool unread) {
    unsigned arrived = 0;
    for (int i = 0; i < 60; i++) {
        EDO_AUTO(edo_stream) near = NULL;
        EDO_AUTO(edo_stream) far = NULL;
        CHECK_OK(connect_from(client, &near, "server:80"));
        CHECK_OK(edo_accept(&far, pair->listener));
        say(near, "?");
        if (unread) CHECK_OK(edo_sleep(SETTLED));
        CHECK_EQ(edo_try_write(far, "!", 1), 1);
        edo_stream_close(far);
        arrived += read_byte(near) == 1;
    }
    return arrived;
}

TEST(a_reset_may_cost_what_was_sent_just_before_it, .seeds = 4) {
    PAIR(pair);
    CHECK_BETWEEN(answers_before_a_reset(&pair, pair.client, true), 10, 50);
    CHECK_BETWEEN(answers_before_a_reset(&pair, pair.client, false), 30, 59);
}

/* A reset that answered late data used to take the answer with it. */
TEST(loopback_loses_nothing_that_was_sent_before_a_reset, .seeds = 4) {
    PAIR(pair);
    CHECK_EQ(answers_before_a_reset(&pair, pair.server, true), 60);
    CHECK_EQ(answers_before_a_reset(&pair, pair.server, false), 60);
}

TEST(the_first_write_to_a_closed_peer_succeeds_and_a_later_one_gets_epipe) {
    PAIR(pair);
    edo_stream_close(pair.far);
    CHECK_EQ(read_byte(pair.near), 0);
    say(pair.near, "x");
    CHECK_OK(edo_sleep(2 * SETTLED));
    CHECK_EQ(edo_write(pair.near, "x", 1), -EPIPE);
    CHECK_EQ(edo_stream_shutdown(pair.near), -ENOTCONN);
}

TEST(a_blocked_writer_sleeps_through_a_half_close_and_wakes_at_a_reset) {
    PAIR(pair);
    edo_task *writer = keep_writing(pair.near);
    CHECK_OK(edo_stream_shutdown(pair.far));
    CHECK_OK(edo_sleep(EDO_SEC(3600)));
    CHECK(!edo_task_finished(writer));
    edo_stream_close(pair.far);
    CHECK_EQ(result_of(writer), -EPIPE);
}
