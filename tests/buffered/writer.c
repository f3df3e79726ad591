/* The buffered writer. */
#include "tests/buffered/support.h"

#define WRITING(buffer_size) \
    CONNECTED(stream, peer); \
    EDO_AUTO(edo_writer) writer = new_writer(stream, buffer_size)

TEST(nothing_leaves_before_a_flush) {
    WRITING(0);
    CHECK_OK(edo_writer_write(writer, "ab", 2));
    CHECK_OK(edo_writer_write(writer, NULL, 0));
    CHECK_OK(edo_writer_printf(writer, "%d%s", 12, "c"));
    CHECK_OK(
        edo_writer_writev(writer, (struct iovec[]){{(char *)"d", 1}, {0}, {(char *)"e", 1}}, 3));
    CHECK_EQ(edo_writer_buffered(writer), 7);
    CHECK_EQ(BRIEFLY(select_one(edo_on_readable(peer))), -ETIME);
    CHECK_OK(edo_writer_flush(writer));
    CHECK_EQ(edo_writer_buffered(writer), 0);
    expect_text(peer, "ab12cde");
}

TEST(text_of_every_length_around_the_buffers_is_whole) {
    WRITING(8);
    static const char letters[] = "abcdefghijklmnopqrst";
    char expected[256] = "";
    for (int length = 0; length < (int)sizeof letters; length++) {
        CHECK_OK(edo_writer_printf(writer, "%.*s", length, letters));
        strncat(expected, letters, (size_t)length);
    }
    CHECK_OK(edo_writer_flush(writer));
    expect_text(peer, expected);
}

TEST(a_frame_has_its_prefix_and_must_fit_it) {
    WRITING(0);
    static const char zeros[256];
    CHECK_OK(edo_writer_frame(writer, EDO_PREFIX_BE(3), "a", 1));
    CHECK_EQ(edo_writer_frame(writer, EDO_PREFIX_BE(1), zeros, 256), -EMSGSIZE);
    CHECK_OK(edo_writer_framev(writer, EDO_PREFIX_LE(8),
                               (struct iovec[]){{(char *)"x", 1}, {(char *)"y", 1}}, 2));
    CHECK_OK(edo_writer_frame(writer, EDO_PREFIX_LE(2), NULL, 0));
    CHECK_OK(edo_writer_frame(writer, EDO_PREFIX_BE(1), zeros, 255));
    CHECK_OK(edo_writer_flush(writer));
    char got[17];
    CHECK_OK(edo_read_exact(peer, got, sizeof got, NULL));
    CHECK_OK(memcmp(got, "\0\0\1a\2\0\0\0\0\0\0\0xy\0\0\xff", sizeof got));
}

static int flush(void *writer) {
    return edo_writer_flush(writer);
}

TEST(an_item_that_times_out_is_not_accepted_at_all, .workers = 1, .seeds = 2) {
    WRITING(8);
    /* Far more than a connection holds: one that is merely full may find room a moment later. */
    static char zeros[16 << 20];
    CHECK_OK(edo_writer_write(writer, zeros, sizeof zeros));
    CHECK_OK(edo_writer_write(writer, "kept", 4));
    CHECK_EQ(BRIEFLY(edo_writer_frame(writer, EDO_PREFIX_BE(2), "lost", 4)), -ETIME);
    CHECK_EQ(BRIEFLY(edo_writer_printf(writer, "%s", "also lost")), -ETIME);
    CHECK_EQ(edo_writer_try_flush(writer), -EAGAIN);
    edo_task *task = spawn(flush, writer);
    AWAIT(edo_writer_write(writer, "", 0) == -EBUSY);
    edo_abort(task);
    CHECK_EQ(finish(task), -ECANCELED);

    task = spawn(flush, writer);
    discard(peer, sizeof zeros);
    CHECK_OK(finish(task));
    CHECK_OK(edo_writer_write(writer, " and more", 9));
    CHECK_OK(edo_writer_flush(writer));
    expect_text(peer, "kept and more");
}

TEST(a_flush_goes_on_where_a_timeout_stopped_it, .workers = 2, .seeds = 2) {
    enum { WORDS = 4 << 20 };
    WRITING(0);
    static uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++) words[i] = i;
    CHECK_OK(edo_writer_write(writer, words, sizeof words));
    memset(words, 0, sizeof words);
    int timeouts = 0;
    for (size_t got = 0; got < sizeof words;) {
        int rc = BRIEFLY(edo_writer_flush(writer));
        CHECK(rc == 0 || rc == -ETIME);
        timeouts += rc == -ETIME;
        size_t sent = sizeof words - edo_writer_buffered(writer);
        CHECK_OK(edo_read_exact(peer, (char *)words + got, sent - got, NULL));
        got = sent;
    }
    CHECK_GE(timeouts, 1);
    for (uint32_t i = 0; i < WORDS; i++) CHECK_EQ(words[i], i);
}

TEST(a_streams_failure_stays) {
    WRITING(0);
    reset(peer, stream);
    CHECK_OK(select_one(edo_on_readable(stream)));
    CHECK_OK(edo_writer_write(writer, "a", 1));
    CHECK_EQ(edo_writer_flush(writer), -ECONNRESET);
    CHECK_EQ(edo_writer_write(writer, "b", 1), -ECONNRESET);
    CHECK_EQ(edo_writer_try_flush(writer), -ECONNRESET);
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    WRITING(0);
    CHECK_EQ(edo_writer_new(&writer, NULL, NULL), -EINVAL);
    CHECK_EQ(edo_writer_new(&writer, stream, &(edo_writer_options){.reserved = {1}}), -EINVAL);
    CHECK_EQ(edo_writer_write(NULL, "a", 1), -EINVAL);
    CHECK_EQ(edo_writer_write(writer, NULL, 1), -EINVAL);
    CHECK_EQ(edo_writer_write(writer, "a", SIZE_MAX), -EMSGSIZE);
    CHECK_EQ(edo_writer_writev(writer, NULL, 1), -EINVAL);
    CHECK_EQ(edo_writer_frame(writer, 0, "a", 1), -EINVAL);
    CHECK_EQ(edo_writer_printf(writer, "a%ls", L"\xd800"), -EINVAL);
    CHECK_EQ(edo_block_in_place(flush, writer), -EPERM);
    CHECK_EQ(edo_writer_buffered(writer), 0);
}

static int set_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

TEST(writes_that_only_fill_the_buffer_let_other_tasks_run, .workers = 1, .seeds = 2) {
    enum { SIZE = 16 << 20 };
    CONNECTED(stream, peer);
    EDO_AUTO(edo_writer) writer = NULL;
    CHECK_OK(edo_writer_new(&writer, stream, &(edo_writer_options){.buffer_size = SIZE}));
    atomic_bool ran = false;
    edo_task *other = spawn(set_flag, &ran);
    while (!ran && edo_writer_buffered(writer) < SIZE) CHECK_OK(edo_writer_write(writer, "x", 1));
    CHECK(ran);
    CHECK_OK(finish(other));
}
