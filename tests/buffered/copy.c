/* The two-way copy. */
#include "tests/buffered/support.h"

/* left <-> a, copied to b <-> right */
struct relay {
    edo_stream *left, *a, *b, *right;
    edo_copy_options options;
    edo_copied copied;
    edo_task *task;
};

static int copy(void *arg) {
    struct relay *relay = arg;
    return edo_copy_both(relay->a, relay->b, &relay->options, &relay->copied);
}

static void relay_end(struct relay *relay) {
    edo_stream *streams[] = {relay->left, relay->a, relay->b, relay->right};
    for (size_t i = 0; i < COUNT(streams); i++) edo_stream_unref(streams[i]);
}

#define RELAY(...)                                                                       \
    __attribute__((cleanup(relay_end))) struct relay relay = {.options = {__VA_ARGS__}}; \
    connect_pair(&relay.left, &relay.a);                                                 \
    connect_pair(&relay.b, &relay.right)

static void expect_end(edo_stream *stream) {
    CHECK_EQ(edo_read(stream, &(char){0}, 1), 0);
}

TEST(a_half_close_is_passed_on_and_the_other_way_stays_open) {
    RELAY(0);
    edo_task *task = spawn(copy, &relay);
    SEND(relay.left, "request");
    CHECK_OK(edo_stream_shutdown(relay.left));
    expect_text(relay.right, "request");
    expect_end(relay.right);
    SEND(relay.right, "reply");
    expect_text(relay.left, "reply");
    CHECK(!edo_task_finished(task));
    CHECK_OK(edo_stream_shutdown(relay.right));
    expect_end(relay.left);
    CHECK_OK(finish(task));
    CHECK_EQ(relay.copied.a_to_b, 7);
    CHECK_EQ(relay.copied.b_to_a, 5);
    CHECK(!relay.copied.failed && !relay.copied.idle && !relay.copied.dropped);
}

TEST(the_idle_timeout_is_told_from_a_deadline) {
    RELAY(.idle_timeout = EDO_SEC(3600));
    CHECK_EQ(BRIEFLY(copy(&relay)), -ETIME);
    CHECK(!relay.copied.idle);
    relay.options.idle_timeout = EDO_MS(10);
    SEND(relay.right, "x");
    CHECK_OK(select_one(edo_on_readable(relay.b)));
    edo_instant start = edo_now();
    CHECK_EQ(copy(&relay), -ETIME);
    CHECK_GE(edo_now() - start, EDO_MS(10));
    CHECK(relay.copied.idle);
    CHECK_EQ(relay.copied.b_to_a, 1);
}

TEST(traffic_one_way_holds_the_idle_timeout_off, .workers = 1) {
    RELAY(.idle_timeout = EDO_MS(100));
    edo_task *task = spawn(copy, &relay);
    edo_instant last = 0;
    for (int i = 0; i < 6; i++) {
        CHECK_OK(edo_sleep(EDO_MS(20)));
        edo_instant now = edo_now();
        SEND(relay.left, "x");
        edo_case cases[] = {edo_on_readable(relay.right), edo_on_finished(task)};
        if (edo_select_biased(cases, 2) == 1) break; /* a busy machine may keep us waiting */
        expect_text(relay.right, "x");
        last = now;
    }
    CHECK_EQ(finish(task), -ETIME);
    CHECK_GE(edo_now(), last + EDO_MS(100));
    if (SIMULATED) CHECK_EQ(relay.copied.a_to_b, 6);
}

TEST(a_blocked_way_does_not_hold_up_the_other_and_an_abort_accounts_for_every_byte, .workers = 2,
     .seeds = 3) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 0);
    RELAY(.pool = pool);
    edo_task *task = spawn(copy, &relay);
    size_t filled = fill(relay.left);
    SEND(relay.right, "back");
    expect_text(relay.left, "back");
    edo_abort(task);
    CHECK_EQ(finish(task), -ECANCELED);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
    CHECK(!relay.copied.failed);
    CHECK_EQ(relay.copied.b_to_a, 4);
    if (SIMULATED) CHECK_GE(relay.copied.dropped, 1);

    CHECK_OK(edo_stream_shutdown(relay.left));
    CHECK_OK(edo_stream_shutdown(relay.b));
    discard(relay.right, relay.copied.a_to_b);
    expect_end(relay.right);
    discard(relay.a, filled - relay.copied.a_to_b - relay.copied.dropped);
    expect_end(relay.a);
}

TEST(a_reset_names_its_stream_and_keeps_the_counts) {
    RELAY(0);
    edo_task *task = spawn(copy, &relay);
    SEND(relay.left, "x");
    CHECK_OK(select_one(edo_on_readable(relay.right)));
    edo_stream_close(relay.right);
    CHECK_EQ(finish(task), -ECONNRESET);
    CHECK(relay.copied.failed == relay.b);
    CHECK_EQ(relay.copied.a_to_b, 1);
}

TEST(a_close_from_another_task_ends_it) {
    RELAY(0);
    edo_task *task = spawn(copy, &relay);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_stream_close(relay.a);
    CHECK_EQ(finish(task), -EBADF);
    CHECK(relay.copied.failed == relay.a);
}

TEST(a_stuck_receiver_is_idle_and_its_close_is_put_down_to_it, .workers = 1, .seeds = 2) {
    RELAY(.idle_timeout = EDO_MS(50));
    fill(relay.b);
    SEND(relay.left, "x");
    CHECK_OK(select_one(edo_on_readable(relay.a)));
    while (edo_try_write(relay.b, "x", 1) == 1) {
    }
    CHECK_EQ(copy(&relay), -ETIME);
    CHECK(relay.copied.idle && !relay.copied.failed);
    CHECK_EQ(relay.copied.a_to_b + relay.copied.dropped, 1);

    relay.options.idle_timeout = 0;
    edo_task *task = spawn(copy, &relay);
    fill(relay.left);
    edo_stream_close(relay.b);
    CHECK_EQ(finish(task), -EBADF);
    CHECK(relay.copied.failed == relay.b && relay.copied.dropped > 0);
}

TEST(it_waits_for_a_buffer_and_holds_none_while_idle) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(3, 1);
    RELAY(.pool = pool);
    edo_buffer *only = NULL;
    SEND(relay.left, "x");
    CHECK_EQ(edo_read_pooled(&only, relay.a, pool), 1);
    edo_task *task = spawn(copy, &relay);
    SEND(relay.left, "there");
    SEND(relay.right, "and back");
    CHECK_EQ(WITHIN(EDO_MS(5), select_one(edo_on_readable(relay.right))), -ETIME);
    edo_buffer_unref(only);
    expect_text(relay.right, "there");
    expect_text(relay.left, "and back");
    AWAIT(edo_buffer_pool_in_use(pool) == 0);
    edo_abort(task);
    CHECK_EQ(finish(task), -ECANCELED);
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    RELAY(.idle_timeout = -1);
    CHECK_EQ(copy(&relay), -EINVAL);
    CHECK_EQ(edo_copy_both(relay.a, NULL, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_copy_both(relay.a, relay.a, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_block_in_place(copy, (relay.options.idle_timeout = 0, &relay)), -EPERM);
}

/* The reply used to wait for the buffer that the stuck request held. */
TEST(a_stuck_request_does_not_keep_its_reply_from_a_pool_at_its_limit, .workers = 2, .seeds = 3) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 1);
    RELAY(.pool = pool);
    EDO_AUTO(edo_task) task = spawn(copy, &relay);
    fill(relay.left);
    SEND(relay.right, "back");
    expect_text(relay.left, "back");
    CHECK_EQ(edo_abort_and_join(task), -ECANCELED);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
}

TEST(a_pipe_is_refused_before_any_byte_moves, .seeds = 1) {
    CONNECTED(near, far);
    EDO_AUTO(edo_stream) reader = NULL;
    EDO_AUTO(edo_stream) writer = NULL;
    CHECK_OK(edo_pipe(&reader, &writer));
    SEND(writer, "kept");
    CHECK_EQ(edo_copy_both(reader, near, NULL, NULL), -ENOTSOCK);
    expect_text(reader, "kept");
}
