/* The one-way copy. */
#include "tests/buffered/support.h"

/* source -> a, copied to b -> sink */
struct line {
    edo_stream *source, *a, *b, *sink;
    uint64_t size;
    edo_copy_options options;
    edo_copied copied;
};

static struct line line_new(bool of_pipes) {
    struct line line = {.size = EDO_UNTIL_END};
    if (of_pipes) {
        CHECK_OK(edo_pipe(&line.a, &line.source));
        CHECK_OK(edo_pipe(&line.sink, &line.b));
    } else {
        connect_pair(&line.source, &line.a);
        connect_pair(&line.b, &line.sink);
    }
    return line;
}

static void line_drop(struct line *line) {
    edo_stream *streams[] = {line->source, line->a, line->b, line->sink};
    for (size_t i = 0; i < COUNT(streams); i++) edo_stream_unref(streams[i]);
    edo_buffer_pool_unref(line->options.pool);
}

#define LINE(of_pipes) __attribute__((cleanup(line_drop))) struct line line = line_new(of_pipes)

static int copy(void *arg) {
    struct line *line = arg;
    return edo_copy(line->a, line->b, line->size, &line->options, &line->copied);
}

enum { BULK = 300000 };

static int send_bulk(void *stream) {
    static char bytes[BULK];
    for (size_t i = 0; i < BULK; i++) bytes[i] = (char)(i % 251);
    int rc = edo_write_all(stream, bytes, BULK, NULL);
    edo_stream_close(stream);
    return rc;
}

TEST(a_copy_runs_to_the_end_and_leaves_its_target_open, .seeds = 3) {
    static char got[BULK];
    for (int of_pipes = 0; of_pipes < 2; of_pipes++) {
        LINE(of_pipes);
        edo_task *sender = spawn(send_bulk, line.source), *copier = spawn(copy, &line);
        CHECK_OK(edo_read_exact(line.sink, got, BULK, NULL));
        size_t same = 0;
        while (same < BULK && got[same] == (char)(same % 251)) same++;
        CHECK_EQ(same, BULK);
        CHECK_OK(finish(sender));
        CHECK_OK(finish(copier));
        CHECK(line.copied.a_to_b == BULK && !line.copied.dropped && !line.copied.failed);
        SEND(line.b, "more");
        expect_text(line.sink, "more");
    }
}

TEST(a_copy_of_a_size_reads_no_more_and_fails_with_less) {
    LINE(false);
    SEND(line.source, "bodynext!");
    CHECK_OK(edo_stream_shutdown(line.source));
    CHECK_OK(edo_copy(line.a, line.b, 0, NULL, NULL));
    CHECK_OK(edo_copy(line.a, line.b, 4, NULL, NULL));
    expect_text(line.a, "next");
    CHECK_EQ(edo_copy(line.a, line.b, 2, NULL, &line.copied), -ENODATA);
    CHECK(line.copied.a_to_b == 1 && line.copied.failed == line.a);
    expect_text(line.sink, "body!");
    edo_stream_close(line.b);
    CHECK_EQ(edo_read(line.sink, &(char){0}, 1), -ECONNRESET);
}

TEST(a_copy_to_its_own_source_is_an_echo) {
    CONNECTED(client, server);
    SEND(client, "echo");
    CHECK_OK(edo_copy(server, server, 4, NULL, NULL));
    expect_text(client, "echo");
}

TEST(a_copy_tells_idleness_from_a_deadline_and_holds_no_buffer_meanwhile, .workers = 1) {
    LINE(false);
    line.options = (edo_copy_options){.idle_timeout = EDO_SEC(3600), .pool = new_pool(16, 1)};
    CHECK_EQ(BRIEFLY(copy(&line)), -ETIME);
    CHECK(!line.copied.idle && !line.copied.failed);
    EDO_AUTO(edo_task) task = spawn(copy, &line);
    SEND(line.source, "a little more than one buffer");
    expect_text(line.sink, "a little more than one buffer");
    AWAIT(edo_buffer_pool_in_use(line.options.pool) == 0);
    CHECK_EQ(edo_abort_and_join(task), -ECANCELED);
    CHECK_EQ(line.copied.a_to_b, 29);
    line.options.idle_timeout = EDO_MS(2);
    CHECK_EQ(copy(&line), -ETIME);
    CHECK(line.copied.idle);
}

TEST(a_copy_waits_for_a_buffer_of_its_pool, .workers = 1) {
    LINE(true);
    line.options.pool = new_pool(1, 1);
    line.size = 1;
    SEND(line.source, "ab");
    edo_buffer *only = NULL;
    CHECK_EQ(edo_read_pooled(&only, line.a, line.options.pool), 1);
    CHECK_EQ(BRIEFLY(copy(&line)), -ETIME);
    edo_task *task = spawn(copy, &line);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_buffer_unref(only);
    CHECK_OK(finish(task));
    expect_text(line.sink, "b");
}

TEST(a_copy_counts_what_a_full_or_dead_target_did_not_take, .seeds = 3, .workers = 1) {
    LINE(true);
    static const char zeros[4096];
    while (edo_try_write(line.b, zeros, sizeof zeros) > 0) continue;
    while (edo_try_write(line.b, zeros, 1) > 0) continue;
    SEND(line.source, "lost");
    CHECK_OK(select_one(edo_on_readable(line.a)));
    line.options.idle_timeout = EDO_MS(2);
    CHECK_EQ(copy(&line), -ETIME);
    CHECK(line.copied.idle && line.copied.dropped > 0 && line.copied.a_to_b == 0);
    edo_stream_close(line.sink);
    SEND(line.source, "lost");
    line.options.idle_timeout = 0;
    CHECK_EQ(copy(&line), -EPIPE);
    CHECK(line.copied.failed == line.b && line.copied.dropped > 0 && !line.copied.idle);
}

TEST(a_close_of_its_target_ends_a_copy_whose_source_is_silent) {
    LINE(false);
    line.options.idle_timeout = EDO_SEC(5);
    edo_task *task = spawn(copy, &line);
    SEND(line.source, "first");
    expect_text(line.sink, "first");
    edo_stream_close(line.b);
    CHECK_EQ(finish(task), -EBADF);
    CHECK(line.copied.failed == line.b && line.copied.a_to_b == 5);
    SEND(line.source, "kept");
    CHECK_OK(select_one(edo_on_readable(line.a)));
    CHECK_EQ(copy(&line), -EBADF);
    CHECK_EQ(line.copied.dropped, 0);
    expect_text(line.a, "kept");
}

TEST(a_shutdown_of_its_full_unix_target_ends_a_copy, .seeds = 5) {
    LINE(true);
    edo_stream_unref(line.b);
    edo_stream_unref(line.sink);
    CHECK_OK(edo_unix_pair(&line.b, &line.sink));
    static const char zeros[4096];
    while (edo_try_write(line.b, zeros, sizeof zeros) > 0) continue;
    while (edo_try_write(line.b, zeros, 1) > 0) continue;
    line.options.pool = new_pool(16, 1);
    SEND(line.source, "lost");
    edo_task *task = spawn(copy, &line);
    AWAIT(edo_buffer_pool_in_use(line.options.pool) == 1);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_stream_shutdown(line.b));
    CHECK_EQ(finish(task), -EPIPE);
    CHECK(line.copied.failed == line.b && line.copied.dropped > 0 && !line.copied.idle);
}

/* No poll ever finds that end readable. */
TEST(a_copy_from_the_writing_end_of_a_pipe_is_refused, .seeds = 1, .workers = 1) {
    LINE(true);
    CHECK_EQ(WITHIN(EDO_SEC(5), edo_copy(line.b, line.a, 1, NULL, &line.copied)), -EBADF);
    CHECK(line.copied.failed == line.b);
}

TEST(a_close_after_a_copy_that_was_refused_is_a_reset, .seeds = 1, .workers = 1) {
    LINE(false);
    CHECK_EQ(edo_copy(NULL, line.b, 1, NULL, NULL), -EINVAL);
    edo_stream_close(line.b);
    CHECK_EQ(edo_read(line.sink, &(char){0}, 1), -ECONNRESET);
}

TEST(a_copy_refuses_bad_arguments_and_names_a_source_that_fails, .seeds = 2, .workers = 1) {
    LINE(false);
    CHECK_EQ(edo_copy(NULL, line.b, 1, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_copy(line.a, NULL, 1, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_copy(line.a, line.b, 1, &(edo_copy_options){.idle_timeout = -1}, NULL), -EINVAL);
    CHECK_EQ(edo_block_in_place(copy, &line), -EPERM);
    reset(line.source, line.a);
    CHECK_EQ(copy(&line), -ECONNRESET);
    CHECK(line.copied.failed == line.a);
}
