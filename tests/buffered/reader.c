/* The buffered reader. */
#include "tests/buffered/support.h"

/* Declares a reader, its peer and a view. The arguments are the reader's options. */
#define READING(...)                                                                     \
    CONNECTED(peer, stream);                                                             \
    EDO_AUTO(edo_reader) reader = new_reader(stream, (edo_reader_options){__VA_ARGS__}); \
    edo_view view = {0}

TEST(lines_end_with_lf_or_crlf_and_then_the_stream_ends_cleanly) {
    READING(.buffer_size = 4);
    SEND(peer, "one\ntwo\r\n\n\r\na\rb\0c\r\r\nlonger than the buffer\n");
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "one");
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "two");
    CHECK_OK(strcmp(view.data, "two"));
    CHECK_ITEM(edo_reader_line(reader, &view, 0), view, "");
    CHECK_ITEM(edo_reader_line(reader, &view, 0), view, "");
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "a\rb\0c\r");
    CHECK_ITEM(edo_reader_line(reader, &view, SIZE_MAX), view, "longer than the buffer");
    CHECK_EQ(edo_reader_line(reader, &view, 80), 0);
    CHECK_EQ(edo_reader_frame(reader, &view, EDO_PREFIX_BE(4), 80), 0);
    CHECK_EQ(edo_reader_exact(reader, &view, 1), 0);
    CHECK_ITEM(edo_reader_exact(reader, &view, 0), view, "");
}

TEST(a_truncated_item_is_no_clean_end_and_its_bytes_stay) {
    READING(0);
    SEND(peer, "\5abc");
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_EQ(edo_reader_line(reader, &view, 80), -ENODATA);
    CHECK_EQ(edo_reader_until(reader, &view, "cd", 2, 80), -ENODATA);
    CHECK_EQ(edo_reader_frame(reader, &view, EDO_PREFIX_BE(1), 80), -ENODATA);
    CHECK_EQ(edo_reader_frame(reader, &view, EDO_PREFIX_BE(8), 80), -ENODATA);
    CHECK_EQ(edo_reader_exact(reader, &view, 5), -ENODATA);
    CHECK_EQ(edo_reader_peek(reader, &view, 5), -ENODATA);
    CHECK(!view.data);
    CHECK_ITEM(edo_reader_peek(reader, &view, 1), view, "\5abc");
    CHECK_EQ(edo_reader_consume(reader, 5), -EINVAL);
    CHECK_OK(edo_reader_consume(reader, 4));
    CHECK_EQ(edo_reader_peek(reader, &view, 1), 0);
}

TEST(a_reset_never_turns_into_a_clean_end) {
    READING(0);
    SEND(peer, "last\n");
    CHECK_ITEM(edo_reader_peek(reader, &view, 5), view, "last\n");
    reset(peer, stream);
    CHECK_EQ(edo_reader_peek(reader, &view, 6), -ECONNRESET);
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "last");
    CHECK_EQ(edo_reader_line(reader, &view, 80), -ECONNRESET);
    CHECK_EQ(edo_reader_read(reader, &view, 1), -ECONNRESET);
}

TEST(a_limit_is_exact_and_refuses_before_the_item_ends) {
    READING(0);
    SEND(peer, "abc\r");
    CHECK_EQ(edo_reader_line(reader, &view, 2), -EMSGSIZE);
    CHECK_EQ(BRIEFLY(edo_reader_line(reader, &view, 3)), -ETIME);
    SEND(peer, "\nabcd--");
    CHECK_ITEM(edo_reader_line(reader, &view, 3), view, "abc");
    CHECK_EQ(edo_reader_until(reader, &view, "--", 2, 3), -EMSGSIZE);
    CHECK_ITEM(edo_reader_until(reader, &view, "--", 2, 4), view, "abcd");
    SEND(peer, "\0\3");
    CHECK_EQ(edo_reader_frame(reader, &view, EDO_PREFIX_BE(2), 2), -EMSGSIZE);
    SEND(peer, "xyz");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_BE(2), 3), view, "xyz");
}

TEST(prefixes_have_any_width_and_either_order) {
    READING(0);
    SEND(peer, "\1a"
               "\0\0\2bc"
               "\3\0\0\0def"
               "\0\0\0\0\0\0\0\1g"
               "\0\0");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_LE(1), 9), view, "a");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_BE(3), 9), view, "bc");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_LE(4), 9), view, "def");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_BE(8), 9), view, "g");
    CHECK_ITEM(edo_reader_frame(reader, &view, EDO_PREFIX_LE(2), 0), view, "");
}

/* No machine has that much, so an allocation would show as -ENOMEM. */
TEST(an_announced_length_takes_no_memory) {
    READING(.buffer_size = 4);
    SEND(peer, "\xff\xff\xff\xff\xff\xff\xff\xff and a little more");
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_EQ(edo_reader_frame(reader, &view, EDO_PREFIX_BE(8), SIZE_MAX), -ENODATA);
    CHECK_EQ(edo_reader_exact(reader, &view, (size_t)1 << 60), -ENODATA);
}

TEST(a_delimiter_may_straddle_reads_and_change_between_calls) {
    READING(0);
    char delimiter[] = "abac";
    SEND(peer, "x;yabab");
    CHECK_EQ(edo_reader_peek(reader, &view, 7), 1);
    CHECK_EQ(edo_reader_try_until(reader, &view, delimiter, 4, 80), -EAGAIN);
    SEND(peer, "ac1234,567890");
    CHECK_ITEM(edo_reader_until(reader, &view, delimiter, 4, 80), view, "x;yab");
    CHECK_EQ(edo_reader_peek(reader, &view, 11), 1);
    CHECK_EQ(edo_reader_try_until(reader, &view, delimiter, 1, 80), -EAGAIN);
    delimiter[0] = ',';
    CHECK_ITEM(edo_reader_try_until(reader, &view, delimiter, 1, 80), view, "1234");
}

static int read_a_line(void *reader) {
    edo_view view;
    int rc = -EBUSY;
    while (rc == -EBUSY) rc = edo_reader_line(reader, &view, 80);
    return rc;
}

TEST(partial_input_survives_a_timeout_and_an_abort) {
    READING(0);
    SEND(peer, "first\nse");
    CHECK_EQ(edo_reader_peek(reader, &view, 8), 1);
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "first");
    CHECK_EQ(BRIEFLY(edo_reader_line(reader, &view, 80)), -ETIME);
    SEND(peer, "co");
    edo_task *task = spawn(read_a_line, reader);
    CHECK_OK(edo_sleep(EDO_MS(5)));
    edo_abort(task);
    CHECK_EQ(finish(task), -ECANCELED);
    SEND(peer, "nd\n");
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "second");
}

static int abort_self_and_read(void *reader) {
    edo_abort(edo_task_current());
    return read_a_line(reader);
}

TEST(an_abort_beats_a_buffered_item_and_a_job_is_refused) {
    READING(0);
    SEND(peer, "a\n");
    CHECK_EQ(edo_reader_peek(reader, &view, 2), 1);
    CHECK_EQ(finish(spawn(abort_self_and_read, reader)), -ECANCELED);
    CHECK_EQ(edo_block_in_place(read_a_line, reader), -EPERM);
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "a");
}

TEST(a_second_task_is_turned_away_while_one_waits, .workers = 1) {
    READING(0);
    edo_task *task = spawn(read_a_line, reader);
    AWAIT(edo_reader_consume(reader, 0) == -EBUSY);
    CHECK_EQ(edo_reader_line(reader, &view, 80), -EBUSY);
    CHECK_EQ(select_one(edo_on_input(reader)), -EBUSY);
    edo_reader_trim(reader);
    SEND(peer, "a\n");
    CHECK_EQ(finish(task), 1);
}

TEST(select_counts_buffered_bytes_but_not_half_an_item) {
    READING(0);
    edo_case input = edo_on_input(reader); /* one case serves throughout */
    CHECK_EQ(BRIEFLY(edo_select(&input, 1)), -ETIME);
    SEND(peer, "a\nb\nc");
    CHECK_OK(edo_select(&input, 1));
    CHECK_EQ(edo_reader_peek(reader, &view, 5), 1);
    CHECK_ITEM(edo_reader_try_line(reader, &view, 80), view, "a");
    CHECK_EQ(edo_reader_buffered(reader), 3);
    CHECK_OK(edo_select(&input, 1));
    CHECK_ITEM(edo_reader_try_line(reader, &view, 80), view, "b");
    CHECK_OK(edo_select(&input, 1));
    CHECK_EQ(edo_reader_try_line(reader, &view, 80), -EAGAIN);
    CHECK_EQ(BRIEFLY(edo_select(&input, 1)), -ETIME);
    SEND(peer, "\n");
    CHECK_OK(edo_select(&input, 1));
    CHECK_ITEM(edo_reader_try_line(reader, &view, 80), view, "c");
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_OK(edo_select(&input, 1));
    CHECK_EQ(edo_reader_try_line(reader, &view, 80), 0);
}

TEST(a_plain_read_begins_with_what_is_buffered) {
    READING(.buffer_size = 8);
    char text[32] = "";
    SEND(peer, "a\nbcd");
    CHECK_EQ(edo_reader_peek(reader, &view, 5), 1);
    CHECK_ITEM(edo_reader_line(reader, &view, 80), view, "a");
    SEND(peer, "efghijklmnopq");
    CHECK_OK(edo_stream_shutdown(peer));
    CHECK_EQ(edo_reader_read(reader, text, sizeof text), 3);
    CHECK_EQ(edo_reader_read(reader, text + 3, 0), 0);
    for (ssize_t size = 1; size > 0;) {
        size = edo_reader_read(reader, text + strlen(text), strlen(text) < 12 ? 9 : 1);
        CHECK_GE(size, 0);
    }
    CHECK_OK(strcmp(text, "bcdefghijklmnopq"));
}

static int echo_lines(void *stream) {
    EDO_AUTO(edo_writer) writer = new_writer(stream, 0);
    EDO_AUTO(edo_reader) reader = new_reader(stream, (edo_reader_options){.flushes = writer});
    edo_view view;
    CHECK_EQ(edo_reader_peek(reader, &view, 5), 1);
    int rc = 0;
    while ((rc = edo_reader_line(reader, &view, 80)) > 0) {
        CHECK_EQ(edo_writer_buffered(writer), *view.data == 'b' ? 3 : 0);
        CHECK_OK(edo_writer_printf(writer, "<%s>", view.data));
    }
    return rc;
}

TEST(replies_leave_together_and_do_not_wait_for_half_a_request) {
    CONNECTED(peer, stream);
    edo_task *server = spawn(echo_lines, stream);
    SEND(peer, "a\nb\nc");
    expect_text(peer, "<a><b>");
    SEND(peer, "\n");
    CHECK_OK(edo_stream_shutdown(peer));
    expect_text(peer, "<c>");
    CHECK_OK(finish(server));
}

enum { MUCH = 32 << 20 };

static int send_much(void *stream) {
    static const char zeros[64 << 10];
    for (size_t i = 0; i < MUCH / sizeof zeros; i++)
        CHECK_OK(edo_write_all(stream, zeros, sizeof zeros, NULL));
    return 0;
}

/* Searching or moving 32 MiB anew for each call would take hours, and end in the time limit. */
TEST(bytes_that_trickle_in_cost_linear_time, .workers = 1, .seeds = 1) {
    READING(0);
    edo_task *sender = spawn(send_much, peer);
    for (size_t size = 0; size < MUCH; size = view.size)
        CHECK_EQ(edo_reader_peek(reader, &view, size + 1), 1);
    CHECK_OK(finish(sender));
    for (int i = 0; i < 200000; i++) {
        if (i % 64 == 0) SEND(peer, "x");
        CHECK_OK(edo_reader_consume(reader, 1));
        CHECK_EQ(edo_reader_try_until(reader, &view, "\r\n", 2, SIZE_MAX), -EAGAIN);
    }
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    READING(0);
    EDO_AUTO(edo_buffer_pool) pool = new_pool(0, 0);
    const edo_reader_options bad[] = {
        {.buffer_size = SIZE_MAX}, {.buffer_size = 1, .pool = pool}, {.reserved = {1}}};
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK_EQ(edo_reader_new(&reader, stream, &bad[i]), -EINVAL);
    const edo_prefix prefixes[] = {0, 4, 7, EDO_PREFIX_BE(0), EDO_PREFIX_LE(9)};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        CHECK_EQ(edo_reader_frame(reader, &view, prefixes[i], 1), -EINVAL);
    static const char wide[EDO_MAX_DELIMITER + 1];
    CHECK_EQ(edo_reader_until(reader, &view, wide, sizeof wide, 1), -EINVAL);
    CHECK_EQ(edo_reader_until(reader, &view, wide, 0, 1), -EINVAL);
    CHECK_EQ(edo_reader_new(&reader, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_reader_line(NULL, &view, 1), -EINVAL);
    CHECK_EQ(edo_reader_line(reader, NULL, 1), -EINVAL);
    CHECK_EQ(select_one(edo_on_input(NULL)), -EINVAL);
    CHECK_EQ(edo_reader_read(NULL, &(char){0}, 1), -EINVAL);
    CHECK_EQ(edo_reader_read(reader, NULL, 1), -EINVAL);
    CHECK_EQ(edo_reader_consume(NULL, 0), -EINVAL);
    CHECK_EQ(edo_reader_buffered(NULL), 0);
}
