/* Pooled reads, and readers with a pool. */
#include "tests/buffered/support.h"

struct pooled_read {
    edo_stream *stream;
    edo_buffer_pool *pool;
    edo_buffer *buffer;
};

static int read_pooled(void *arg) {
    struct pooled_read *read = arg;
    return (int)edo_read_pooled(&read->buffer, read->stream, read->pool);
}

/* Takes one of the pool's buffers. */
static edo_buffer *occupy(edo_buffer_pool *pool) {
    CONNECTED(peer, stream);
    edo_buffer *buffer = NULL;
    SEND(peer, "x");
    CHECK_EQ(edo_read_pooled(&buffer, stream, pool), 1);
    return buffer;
}

TEST(an_idle_read_holds_no_buffer) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(2, 1);
    CONNECTED(peer, stream);
    struct pooled_read read = {.stream = stream, .pool = pool};
    CHECK_EQ(edo_try_read_pooled(&read.buffer, stream, pool), -EAGAIN);
    edo_task *task = spawn(read_pooled, &read);
    CHECK_OK(edo_sleep(EDO_MS(2)));
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
    SEND(peer, "a");
    CHECK_EQ(finish(task), 1);
    CHECK_EQ(edo_buffer_size(read.buffer), 1);
    CHECK_EQ(*edo_buffer_data(read.buffer), 'a');
    edo_buffer_unref(edo_buffer_ref(read.buffer));
    CHECK_EQ(edo_buffer_pool_in_use(pool), 1);
    edo_buffer_unref(EDO_STEAL(read.buffer));
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_EQ(read_pooled(&read), 0);
    CHECK(!read.buffer);
    edo_stream_close(stream);
    CHECK_EQ(read_pooled(&read), -EBADF);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
}

TEST(at_the_limit_the_bytes_stay_in_the_stream) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 1);
    edo_buffer *only = occupy(pool);
    CONNECTED(peer, stream);
    SEND(peer, "b");
    struct pooled_read read = {.stream = stream, .pool = pool};
    CHECK_EQ(edo_try_read_pooled(&read.buffer, stream, pool), -ENOBUFS);
    CHECK_EQ(BRIEFLY(read_pooled(&read)), -ETIME);
    edo_task *task = spawn(read_pooled, &read);
    CHECK_EQ(BRIEFLY(edo_join(task, NULL)), -ETIME);
    edo_buffer_unref(only);
    CHECK_EQ(finish(task), 1);
    edo_buffer_pool_unref(EDO_STEAL(pool)); /* the buffer keeps it */
    CHECK_EQ(*edo_buffer_data(read.buffer), 'b');
    edo_buffer_unref(read.buffer);
}

TEST(an_abort_that_races_with_a_hand_over_loses_no_buffer, .seeds = 50) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 1);
    edo_buffer *only = occupy(pool);
    CONNECTED(peer, stream);
    SEND(peer, "b");
    struct pooled_read read = {.stream = stream, .pool = pool};
    edo_task *task = spawn(read_pooled, &read);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    bool abort_first = edo_random_u64() % 2;
    if (abort_first) edo_abort(task);
    edo_buffer_unref(only);
    edo_abort(task);
    int result = finish(task);
    if (result == -ECANCELED) result = read_pooled(&read);
    CHECK_EQ(result, 1);
    edo_buffer_unref(read.buffer);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
}

TEST(a_reader_holds_a_buffer_only_while_it_has_input) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(8, 1);
    CONNECTED(peer, stream);
    EDO_AUTO(edo_reader) reader = new_reader(stream, (edo_reader_options){.pool = pool});
    edo_view view;
    SEND(peer, "more than the pool's buffer holds\nab");
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "more than the pool's buffer holds");
    CHECK_EQ(edo_reader_peek(reader, &view, 2), 1);
    CHECK_EQ(BRIEFLY(edo_reader_line(reader, &view, 80)), -ETIME);
    edo_reader_trim(reader);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 1);
    for (int way = 0; way < 4; way++) {
        SEND(peer, "\n");
        CHECK_EQ(edo_reader_line(reader, &view, 80), 1);
        CHECK_OK(strcmp(view.data, way == 0 ? "ab" : ""));
        CHECK_EQ(edo_buffer_pool_in_use(pool), 1);
        if (way == 0) CHECK_EQ(BRIEFLY(edo_reader_line(reader, &view, 80)), -ETIME);
        if (way == 1) CHECK_EQ(edo_reader_try_line(reader, &view, 80), -EAGAIN);
        if (way == 2) CHECK_EQ(BRIEFLY(select_one(edo_on_input(reader))), -ETIME);
        if (way == 3) edo_reader_trim(reader);
        CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
    }
}

TEST(a_select_waits_for_the_pool_and_does_not_spin) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 1);
    edo_buffer *only = occupy(pool);
    CONNECTED(peer, stream);
    EDO_AUTO(edo_reader) reader = new_reader(stream, (edo_reader_options){.pool = pool});
    edo_view view;
    SEND(peer, "\n");
    edo_case input = edo_on_input(reader);
    CHECK_OK(edo_select(&input, 1));
    CHECK_EQ(edo_reader_try_line(reader, &view, 80), -EAGAIN);
    CHECK_EQ(edo_reader_try_peek(reader, &view, 1), -EAGAIN);
    CHECK_EQ(BRIEFLY(edo_select(&input, 1)), -ETIME);
    edo_buffer_unref(only);
    CHECK_OK(edo_select(&input, 1));
    CHECK(edo_reader_try_peek(reader, &view, 1) == 1 && view.data[0] == '\n');
    CHECK_ITEM(edo_reader_try_line(reader, &view, 80), view, "");
    CHECK_EQ(BRIEFLY(edo_select(&input, 1)), -ETIME);
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
}

enum { TALKERS = 12, ROUNDS = 20 };

static int talk(void *pool) {
    CONNECTED(peer, stream);
    EDO_AUTO(edo_reader) reader = new_reader(stream, (edo_reader_options){.pool = pool});
    for (int i = 0; i < ROUNDS; i++) {
        edo_view view;
        SEND(peer, "a line\n");
        CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "a line");
        CHECK_LE(edo_buffer_pool_in_use(pool), 2);
        CHECK_OK(edo_yield());
    }
    return 0;
}

TEST(many_readers_share_two_buffers) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 2);
    edo_task *tasks[TALKERS];
    for (size_t i = 0; i < TALKERS; i++) tasks[i] = spawn(talk, pool);
    for (size_t i = 0; i < TALKERS; i++) CHECK_OK(finish(tasks[i]));
    CHECK_EQ(edo_buffer_pool_in_use(pool), 0);
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 0);
    CONNECTED(peer, stream);
    edo_buffer *buffer = NULL;
    CHECK_EQ(edo_buffer_pool_new(NULL, NULL), -EINVAL);
    CHECK_EQ(edo_buffer_pool_new(&pool, &(edo_buffer_pool_options){.buffer_size = SIZE_MAX}),
             -EINVAL);
    CHECK_EQ(edo_read_pooled(&buffer, stream, NULL), -EINVAL);
    CHECK_EQ(edo_read_pooled(NULL, stream, pool), -EINVAL);
    CHECK_EQ(edo_try_read_pooled(&buffer, NULL, pool), -EINVAL);
}
