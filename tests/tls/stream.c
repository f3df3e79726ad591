/* The calls of every stream, on one that is TLS. */
#include "tests/tls/support.h"

enum { BULK = 300000 };

/* Buffers of less than a record, so that output is often held back. */
static struct link narrow(void) {
    edo_stream *a = NULL, *b = NULL;
    CHECK_OK(edo_unix_pair(&a, &b));
    CHECK_OK(edo_stream_set_buffers(a, 4096, 0));
    CHECK_OK(edo_stream_set_buffers(b, 4096, 0));
    return secure_over(a, b);
}

static char byte_at(size_t offset) {
    return (char)(offset % 251);
}

/* Up to 40,000 of the bytes that begin there, and none beyond BULK. */
static size_t next_bytes(char buffer[static 40000], size_t offset) {
    size_t size = 1 + edo_random_u64() % 40000;
    if (size > BULK - offset) size = BULK - offset;
    for (size_t i = 0; i < size; i++) buffer[i] = byte_at(offset + i);
    return size;
}

static bool is_setback(ssize_t result) {
    return result == -ETIME || result == -EAGAIN;
}

/* In all the ways to write, many of which are cut short. */
static int send_bulk(void *stream) {
    char buffer[40000];
    for (size_t sent = 0; sent < BULK;) {
        size_t size = next_bytes(buffer, sent), done = 0, cut = size / 7;
        struct iovec parts[] = {{buffer, cut}, {NULL, 0}, {buffer + cut, size - cut}};
        EDO_TIMEOUT(EDO_US(edo_random_u64() % 200));
        uint64_t way = edo_random_u64() % 4;
        ssize_t rc = way == 0   ? edo_write_all(stream, buffer, size, &done)
                     : way == 1 ? edo_writev_all(stream, parts, COUNT(parts), &done)
                     : way == 2 ? edo_write(stream, buffer, size)
                                : edo_try_writev(stream, parts, COUNT(parts));
        CHECK(rc >= 0 || is_setback(rc));
        sent += rc > 0 ? (size_t)rc : done;
    }
    return edo_stream_shutdown(stream);
}

/* Gives the count of the bytes up to a clean end. */
static int receive_bulk(void *stream) {
    char buffer[20000];
    for (size_t total = 0;;) {
        size_t size = 2 + edo_random_u64() % (sizeof buffer - 1);
        struct iovec parts[] = {{buffer, size / 2}, {buffer + size / 2, size - size / 2}};
        EDO_TIMEOUT(EDO_US(edo_random_u64() % 200));
        uint64_t way = edo_random_u64() % 3;
        ssize_t got = way == 0   ? edo_read(stream, buffer, size)
                      : way == 1 ? edo_readv(stream, parts, COUNT(parts))
                                 : edo_try_read(stream, buffer, size);
        if (got == 0) return (int)total;
        CHECK(got > 0 || is_setback(got));
        ssize_t same = 0;
        while (same < got && buffer[same] == byte_at(total++)) same++;
        CHECK(got < 0 || same == got);
    }
}

static void trade_bulk(edo_stream *a, edo_stream *b) {
    edo_task *tasks[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(edo_spawn(&tasks[i], i < 2 ? send_bulk : receive_bulk, i % 2 ? a : b,
                           &(edo_spawn_options){.migratable = true}));
    for (int i = 0; i < 4; i++) CHECK_EQ(finish(tasks[i]), i < 2 ? 0 : BULK);
}

TEST(bytes_cross_both_ways_at_once_through_deadlines, .seeds = 4) {
    LINK(over_tcp) = secure();
    trade_bulk(over_tcp.client.stream, over_tcp.server.stream);
    LINK(link) = narrow();
    trade_bulk(link.client.stream, link.server.stream);
}

TLS_TEST(tls_runs_inside_tls) {
    LINK(outer) = narrow();
    LINK(inner) =
        secure_over(edo_stream_ref(outer.client.stream), edo_stream_ref(outer.server.stream));
    trade_bulk(inner.client.stream, inner.server.stream);
    CHECK_EQ(edo_read(outer.server.stream, (char[1]){0}, 1), 0);
}

/* The outer stream, which sends the alert, used to clear the inner one's error from the queue. */
TLS_TEST(tls_inside_tls_tells_why_it_refused) {
    LINK(outer) = secure();
    struct papers papers = ISSUE("server", "DNS:a.test");
    LINK(inner) =
        shake_over(edo_stream_ref(outer.client.stream), edo_stream_ref(outer.server.stream),
                   CLIENT(&papers, 0), SERVER(&papers, 0), "b.test");
    CHECK_EQ(inner.client.result, -EKEYREJECTED);
    CHECK_HAS(inner.server.reason.text, "the peer sent an alert");
}

struct copying {
    edo_stream *a, *b;
    edo_copied copied;
};

static int copy_both(void *arg) {
    struct copying *copying = arg;
    return edo_copy_both(copying->a, copying->b, NULL, &copying->copied);
}

TLS_TEST(the_two_way_copy_ends_tls_for_a_plain_stream) {
    LINK(link) = narrow();
    CONNECTED(a, b);
    struct copying copying = {.a = link.server.stream, .b = a};
    edo_task *copier = spawn(copy_both, &copying);
    trade_bulk(link.client.stream, b);
    CHECK_OK(finish(copier));
    CHECK(copying.copied.a_to_b == BULK && copying.copied.b_to_a == BULK);
}

static int send_whole_file(void *stream) {
    static char bytes[BULK];
    for (size_t i = 0; i < BULK; i++) bytes[i] = byte_at(i);
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "file", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_file_write_all_at(file, bytes, BULK, 0));
    CHECK_OK(edo_send_file(stream, file, 0, BULK, NULL));
    return edo_stream_shutdown(stream);
}

static int copy_and_close(void *arg) {
    struct copying *copying = arg;
    int rc = edo_copy(copying->a, copying->b, EDO_UNTIL_END, NULL, &copying->copied);
    edo_stream_close(copying->b);
    return rc;
}

TLS_TEST(a_file_is_sent_over_tls_and_copied_on_over_tls) {
    LINK(front) = secure();
    LINK(back) = narrow();
    struct copying copying = {.a = front.server.stream, .b = back.client.stream};
    edo_task *sender = spawn(send_whole_file, front.client.stream);
    edo_task *copier = spawn(copy_and_close, &copying);
    CHECK_EQ(receive_bulk(back.server.stream), BULK);
    CHECK_OK(finish(sender));
    CHECK_OK(finish(copier));
}

TLS_TEST(a_close_of_its_targets_transport_ends_a_copy_whose_source_is_silent) {
    LINK(link) = secure();
    CONNECTED(source, a);
    struct copying copying = {.a = a, .b = link.client.stream};
    edo_task *copier = spawn(copy_and_close, &copying);
    say(source, "first");
    expect(link.server.stream, "first");
    edo_stream_close(link.client.transport);
    CHECK_EQ(finish(copier), -EBADF);
    CHECK(copying.copied.failed == link.client.stream);
}

TLS_TEST(a_file_that_ends_early_is_no_clean_end) {
    LINK(link) = narrow();
    EDO_AUTO(edo_file) file = NULL;
    write_file("file", "half");
    CHECK_OK(edo_file_open(&file, "file", O_RDONLY, 0));
    CHECK_EQ(edo_send_file(link.client.stream, file, 0, 8, NULL), -ENODATA);
    edo_stream_close(link.client.stream);
    expect(link.server.stream, "half");
    CHECK_EQ(edo_read(link.server.stream, (char[1]){0}, 1), -ECONNABORTED);
}

/* Leaves part of a record held back, and gives the count of the bytes that were taken. */
static int stuff(edo_stream *stream) {
    static char bytes[64 << 10];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = byte_at(i);
    ssize_t taken = edo_try_write(stream, bytes, sizeof bytes);
    CHECK(taken > 0 && taken < (ssize_t)sizeof bytes);
    CHECK_EQ(edo_try_write(stream, bytes, 1), -EAGAIN);
    return (int)taken;
}

static int flush(void *stream) {
    return edo_stream_flush(stream);
}

TLS_TEST(what_a_write_took_arrives_with_no_further_call) {
    static char bytes[64 << 10];
    LINK(link) = narrow();
    CHECK_OK(edo_read_exact(link.server.stream, bytes, (size_t)stuff(link.client.stream), NULL));
    int taken = stuff(link.client.stream);
    {
        EDO_TIMEOUT(EDO_MS(1));
        CHECK_EQ(edo_stream_flush(link.client.stream), -ETIME);
        CHECK_EQ(edo_select((edo_case[]){edo_on_writable(link.client.stream)}, 1), -ETIME);
    }
    edo_task *flusher = spawn(flush, link.client.stream);
    CHECK_OK(edo_read_exact(link.server.stream, bytes, (size_t)taken, NULL));
    CHECK_OK(finish(flusher));
    CHECK_OK(edo_select((edo_case[]){edo_on_writable(link.client.stream)}, 1));
}

static int drop(void *stream) {
    edo_stream_unref(stream);
    return 0;
}

TLS_TEST(a_close_delivers_what_is_held_back_even_from_a_job) {
    for (int in_job = 0; in_job < 2; in_job++) {
        LINK(link) = narrow();
        int taken = stuff(link.client.stream);
        edo_stream *last = EDO_STEAL(link.client.stream);
        CHECK_OK(in_job ? edo_block_in_place(drop, last) : drop(last));
        CHECK_EQ(receive_bulk(link.server.stream), taken);
        CHECK_EQ(edo_read(link.server.transport, (char[1]){0}, 1), 0);
    }
}

/* Sends more than the buffers hold before it reads. */
static int talk_and_then_listen(void *stream) {
    static const char chatter[BULK];
    for (int i = 0; i < 4; i++) CHECK_OK(edo_write_all(stream, chatter, sizeof chatter, NULL));
    return receive_bulk(stream);
}

/* Until the buffers are full. Gives the count of the bytes that were taken. */
static int stuff_all(edo_stream *stream) {
    char buffer[40000];
    size_t sent = 0;
    for (ssize_t rc = 0; rc != -EAGAIN && sent<BULK; sent += rc> 0 ? (size_t)rc : 0) {
        rc = edo_try_write(stream, buffer, next_bytes(buffer, sent));
        CHECK(rc > 0 || rc == -EAGAIN);
    }
    return (int)sent;
}

/* What the peer sent used to reset the socket, or to find no reader while output was held back. */
TLS_TEST(a_close_delivers_to_a_peer_that_is_still_sending) {
    for (int way = 0; way < 3; way++) {
        LINK(outer) = way == 0 ? narrow() : secure();
        LINK(inner) = way < 2 ? (struct link){0}
                              : secure_over(edo_stream_ref(outer.client.stream),
                                            edo_stream_ref(outer.server.stream));
        const struct link *link = way < 2 ? &outer : &inner;
        int taken = stuff_all(link->client.stream);
        edo_stream_close(link->client.stream);
        edo_stream_close(link->client.transport);
        CHECK_EQ(talk_and_then_listen(link->server.stream), taken);
    }
}

static int upload_for_ever(void *stream) {
    static const char chunk[16 << 10];
    int rc = 0;
    while (rc == 0) rc = edo_write_all(stream, chunk, sizeof chunk, NULL);
    return rc;
}

TLS_TEST(the_two_way_copy_passes_an_early_reply_on_from_tls_to_tls) {
    LINK(front) = secure();
    LINK(back) = narrow();
    struct copying copying = {.a = front.server.stream, .b = back.client.stream};
    edo_task *copier = spawn(copy_both, &copying);
    EDO_AUTO(edo_task) uploader = spawn(upload_for_ever, front.client.stream);
    CHECK_EQ(edo_read(back.server.stream, (char[1]){0}, 1), 1);
    say(back.server.stream, "too large");
    edo_stream_close(back.server.transport);
    CHECK(finish(copier) < 0 && copying.copied.failed == back.client.stream);
    edo_stream_close(front.server.stream);
    expect(front.client.stream, "too large");
    CHECK(edo_read(front.client.stream, (char[1]){0}, 1) < 0);
    edo_abort_and_join(uploader);
}

TLS_TEST(the_two_way_copy_ends_when_tls_that_has_ended_dies_or_is_closed) {
    for (int dies = 0; dies < 2; dies++) {
        LINK(link) = secure();
        CONNECTED(a, b);
        struct copying copying = {.a = link.server.stream, .b = a};
        edo_task *copier = spawn(copy_both, &copying);
        CHECK_OK(edo_stream_shutdown(link.client.stream));
        CHECK_EQ(edo_read(b, (char[1]){0}, 1), 0);
        CHECK_OK(edo_stream_set_option(link.client.stream, SOL_SOCKET, SO_LINGER,
                                       &(struct linger){true, 0}, sizeof(struct linger)));
        CHECK_OK(edo_sleep(EDO_MS(10)));
        edo_stream_close(dies ? link.client.stream : link.server.stream);
        CHECK_EQ(finish(copier), dies ? -EPIPE : -EBADF);
        CHECK(copying.copied.failed == link.server.stream);
    }
}

static int write_much(void *stream) {
    static char bytes[BULK];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = byte_at(i);
    size_t done = 0;
    int rc = edo_write_all(stream, bytes, sizeof bytes, &done);
    return rc == -ECANCELED ? (int)done : rc;
}

static int read_one(void *stream) {
    return (int)edo_read(stream, (char[1]){0}, 1);
}

/* Gives the count of the bytes that were taken. */
static int write_until_closed(void *stream) {
    char buffer[40000];
    size_t sent = 0;
    for (ssize_t rc = 0; rc >= 0 && sent<BULK; sent += rc> 0 ? (size_t)rc : 0) {
        rc = edo_write(stream, buffer, next_bytes(buffer, sent));
        CHECK(rc > 0 || rc == -EBADF || rc == -EPIPE || rc == -ECANCELED);
    }
    return (int)sent;
}

static int close_it(void *stream) {
    edo_stream_close(stream);
    return 0;
}

TEST(an_end_at_any_moment_delivers_just_what_was_taken, .seeds = 1, .workers = 2) {
    const edo_spawn_options anywhere = {.migratable = true};
    for (int round = 0; round < 8; round++) {
        int way = round % 4;
        LINK(outer) = narrow();
        LINK(link) = round % 8 < 4 ? narrow()
                                   : secure_over(EDO_STEAL(outer.client.stream),
                                                 EDO_STEAL(outer.server.stream));
        edo_stream *stream = link.client.stream;
        edo_task *reader = NULL, *writer = NULL, *peer = NULL;
        CHECK_OK(edo_spawn(&reader, read_one, stream, &anywhere));
        CHECK_OK(edo_spawn(&writer, write_until_closed, stream, &anywhere));
        CHECK_OK(edo_spawn(&peer, receive_bulk, link.server.stream, &anywhere));
        CHECK_OK(edo_sleep(EDO_US(edo_random_u64() % 500)));
        if (way == 0) CHECK_OK(edo_stream_shutdown(stream));
        if (way == 1) edo_abort(writer);
        int taken = way <= 1 ? finish(writer) : 0;
        if (way == 1) CHECK_OK(edo_stream_shutdown(stream));
        CHECK_OK(way == 2 ? edo_block_in_place(close_it, stream) : close_it(stream));
        CHECK_EQ(finish(peer), way <= 1 ? taken : finish(writer));
        CHECK_EQ(finish(reader), -EBADF);
    }
}

/* Returns once another task has that role. */
static void await_busy(edo_stream *stream, bool writer) {
    char byte = 0;
    do {
        CHECK_OK(edo_sleep(EDO_MS(1)));
    } while ((writer ? edo_try_write(stream, &byte, 0) : edo_try_read(stream, &byte, 0)) != -EBUSY);
}

/* The probe above has the role for an instant, so these run on one worker. */
TEST(an_abort_loses_and_repeats_nothing, .seeds = 2, .workers = 1) {
    LINK(link) = narrow();
    edo_stream *stream = link.client.stream;
    EDO_AUTO(edo_task) reader = spawn(read_one, stream);
    EDO_AUTO(edo_task) writer = spawn(write_much, stream);
    await_busy(stream, false);
    await_busy(stream, true);
    CHECK_EQ(edo_abort_and_join(reader), -ECANCELED);
    int written = edo_abort_and_join(writer);
    CHECK_GE(written, 1);
    CHECK_OK(edo_stream_shutdown(stream));
    CHECK_EQ(receive_bulk(link.server.stream), written);
    say(link.server.stream, "still here");
    expect(stream, "still here");
}

TEST(a_close_or_a_shutdown_ends_the_waits, .seeds = 2, .workers = 1) {
    for (int way = 0; way < 3; way++) {
        LINK(link) = narrow();
        edo_stream *stream = link.client.stream;
        stuff(stream);
        edo_task *reader = spawn(read_one, stream), *writer = spawn(write_much, stream);
        await_busy(stream, false);
        await_busy(stream, true);
        if (way == 0) CHECK_OK(edo_stream_shutdown(stream));
        if (way > 0) edo_stream_close(way == 1 ? stream : link.client.transport);
        CHECK_EQ(finish(writer), way == 0 ? -EPIPE : -EBADF);
        if (way == 0) edo_stream_close(stream);
        CHECK_EQ(finish(reader), -EBADF);
        CHECK_EQ(edo_stream_local_address(stream, &(edo_address){0}), -EBADF);
    }
}

TLS_TEST(a_clean_end_is_told_from_a_cut) {
    LINK(link) = secure();
    say(link.client.stream, "whole");
    CHECK_OK(edo_stream_shutdown(link.client.stream));
    CHECK_EQ(edo_write(link.client.stream, "x", 1), -EPIPE);
    expect(link.server.stream, "whole");
    for (int i = 0; i < 2; i++) CHECK_EQ(read_one(link.server.stream), 0);

    say(link.server.stream, "part");
    CHECK_OK(edo_stream_shutdown(link.server.transport));
    expect(link.client.stream, "part");
    for (int i = 0; i < 2; i++) CHECK_EQ(read_one(link.client.stream), -ECONNABORTED);
    CHECK_HAS(describe(link.client.stream).failure, "no close_notify");
}

TLS_TEST(a_shutdown_after_the_peer_has_closed_succeeds) {
    LINK(link) = narrow();
    edo_stream_close(link.client.stream);
    CHECK_EQ(read_one(link.server.stream), 0);
    CHECK_OK(edo_stream_shutdown(link.server.stream));
    CHECK_OK(edo_stream_flush(link.server.stream));
}

TLS_TEST(a_record_counts_only_when_whole_and_intact) {
    LINK(link) = narrow();
    edo_case readable = edo_on_readable(link.server.stream);
    for (int damage = 0; damage < 2; damage++) {
        char record[100];
        say(link.client.stream, "ab");
        ssize_t size = edo_read(link.server.transport, record, sizeof record);
        CHECK(size > 2);
        CHECK_OK(edo_write_all(link.client.transport, record, (size_t)size - 1, NULL));
        {
            EDO_TIMEOUT(EDO_MS(2));
            CHECK_EQ(edo_select(&readable, 1), -ETIME);
        }
        CHECK_OK(edo_write_all(link.client.transport, &(char){(char)(record[size - 1] ^ damage)}, 1,
                               NULL));
        for (int i = 0; i < 2; i++) { /* the second byte waits in the codec, not in the socket */
            CHECK(edo_select(&readable, 1) == 0 && readable.result == 0);
            CHECK_EQ(edo_try_read(link.server.stream, record, 1), damage ? -EPROTO : 1);
        }
    }
    CHECK_EQ(edo_write(link.server.stream, "x", 1), -EPROTO);
    CHECK_EQ(read_one(link.client.stream), -EPROTO);
    CHECK_HAS(describe(link.client.stream).failure, "bad record mac");
}

TLS_TEST(a_read_takes_several_records_and_leaves_what_follows_for_the_next) {
    for (int cut = 0; cut < 2; cut++) {
        LINK(link) = narrow();
        for (int i = 0; i < 3; i++) say(link.client.stream, "ab");
        if (cut) say(link.client.transport, "no record");
        CHECK_OK(edo_stream_shutdown(link.client.stream));
        if (SIMULATED) CHECK_OK(edo_sleep(EDO_SEC(1)));
        char got[16];
        ssize_t size = edo_read(link.server.stream, got, sizeof got);
        CHECK(SIMULATED ? size > 0 : size == 6); /* the simulator also makes reads short */
        CHECK_OK(edo_read_exact(link.server.stream, got + size, 6 - (size_t)size, NULL));
        CHECK_OK(memcmp(got, "ababab", 6));
        CHECK_EQ(read_one(link.server.stream), cut ? -EPROTO : 0);
    }
}

static int set_flag(void *flag) {
    *(atomic_bool *)flag = true;
    return 0;
}

/* The transport has room, so nothing but the work makes the writer yield. */
TEST(a_large_write_lets_other_tasks_run, .seeds = 2, .workers = 1) {
    static const char bytes[65 << 10];
    LINK(link) = secure();
    CHECK_OK(edo_stream_set_buffers(link.client.stream, 4 * sizeof bytes, 0));
    atomic_bool ran = false;
    edo_task *other = spawn(set_flag, &ran);
    CHECK_OK(edo_write_all(link.client.stream, bytes, sizeof bytes, NULL));
    if (!SIMULATED) CHECK(ran); /* the seed decides who runs at a yield */
    CHECK_OK(finish(other));
}

static int select_readable(void *stream) {
    return edo_select((edo_case[]){edo_on_readable(stream)}, 1);
}

TEST(a_select_sees_what_another_task_moved_into_the_codec, .seeds = 4, .workers = 1) {
    LINK(link) = narrow();
    edo_task *selector = spawn(select_readable, link.server.stream);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_EQ(edo_try_write(link.client.stream, "ab", 2), 2);
    expect(link.server.stream, "a");
    CHECK_OK(finish(selector));
}

TLS_TEST(buffers_pools_and_addresses_work) {
    LINK(link) = secure();
    EDO_AUTO(edo_buffer_pool) pool = NULL;
    EDO_AUTO(edo_reader) reader = NULL;
    EDO_AUTO(edo_writer) writer = NULL;
    EDO_AUTO(edo_buffer) buffer = NULL;
    CHECK_OK(edo_buffer_pool_new(&pool, &(edo_buffer_pool_options){.buffer_size = 8}));
    CHECK_OK(edo_reader_new(&reader, link.server.stream, &(edo_reader_options){.pool = pool}));
    CHECK_OK(edo_writer_new(&writer, link.client.stream, NULL));
    CHECK_OK(edo_writer_printf(writer, "12345678a line of %d buffers\n", 3));
    CHECK_OK(edo_writer_flush(writer));
    CHECK_EQ(edo_read_pooled(&buffer, link.server.stream, pool), 8);
    CHECK_OK(memcmp(edo_buffer_data(buffer), "12345678", 8));
    edo_view line;
    while (edo_reader_try_line(reader, &line, 100) == -EAGAIN)
        CHECK_OK(edo_select((edo_case[]){edo_on_input(reader)}, 1));
    CHECK_TEXT(line.data, "a line of 3 buffers");

    edo_address local, peer;
    CHECK_OK(edo_stream_local_address(link.client.stream, &local));
    CHECK_OK(edo_stream_peer_address(link.server.stream, &peer));
    CHECK_OK(edo_address_compare(&local, &peer));
    CHECK_OK(edo_stream_set_nagle(link.client.stream, true));
}

/* ---- Streams that are cut off ---- */

TLS_TEST(the_two_way_copy_passes_a_cut_on_to_and_from_tls) {
    for (int tls_dies = 0; tls_dies < 2; tls_dies++) {
        LINK(link) = secure();
        CONNECTED(a, b);
        struct copying copying = {.a = link.server.stream, .b = a};
        edo_task *copier = spawn(copy_both, &copying);
        edo_stream *dying = tls_dies ? link.client.stream : b;
        edo_stream *survivor = tls_dies ? b : link.client.stream;
        say(dying, "half");
        expect(survivor, "half");
        if (!tls_dies)
            CHECK_OK(edo_stream_set_option(b, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
                                           sizeof(struct linger)));
        edo_stream_close(tls_dies ? link.client.transport : b);
        CHECK(finish(copier) < 0);
        edo_stream_close(copying.a);
        edo_stream_close(copying.b);
        CHECK_EQ(read_one(survivor), -ECONNRESET);
    }
}

TLS_TEST(a_close_after_a_write_that_was_cut_short_is_no_clean_end) {
    static char bytes[64 << 10];
    for (int way = 0; way < 5; way++) {
        LINK(link) = narrow();
        edo_stream *stream = link.client.stream;
        int taken = stuff(stream);
        {
            EDO_TIMEOUT(EDO_MS(1));
            struct iovec part = {bytes, 1};
            CHECK_EQ(way == 0   ? edo_write(stream, "x", 1)
                     : way == 1 ? edo_writev(stream, &part, 1)
                     : way == 2 ? edo_writev_all(stream, &part, 1, NULL)
                                : edo_write_all(stream, "x", 1, NULL),
                     -ETIME);
        }
        CHECK_EQ(edo_try_write(stream, "x", 1), -EAGAIN);
        CHECK_OK(edo_read_exact(link.server.stream, bytes, (size_t)taken, NULL));
        if (way == 4) say(stream, "rest");
        edo_stream_close(stream);
        if (way == 4) expect(link.server.stream, "rest");
        CHECK_EQ(read_one(link.server.stream), way == 4 ? 0 : -ECONNABORTED);
    }
}

static int close_when_aborted(void *stream) {
    CHECK_EQ(edo_sleep(EDO_SEC(3600)), -ECANCELED);
    return close_it(stream);
}

TLS_TEST(an_aborted_task_leaves_a_clean_end_only_after_a_shutdown) {
    for (int shuts_down = 0; shuts_down < 2; shuts_down++) {
        LINK(link) = secure();
        say(link.client.stream, "half");
        if (shuts_down) CHECK_OK(edo_stream_shutdown(link.client.stream));
        edo_task *task = spawn(close_when_aborted, link.client.stream);
        edo_abort(task);
        CHECK_OK(finish(task));
        expect(link.server.stream, "half");
        CHECK_EQ(read_one(link.server.stream), shuts_down ? 0 : -ECONNABORTED);
    }
}

static int upload_and_close(void *stream) {
    CHECK_EQ(upload_for_ever(stream), -ECANCELED);
    return close_it(stream);
}

/* The run waits for as long as the transport is open. */
TEST(a_peer_that_reads_nothing_does_not_hold_a_stream_that_was_cut_off, .seeds = 2, .workers = 1) {
    for (int is_writing = !SIMULATED; is_writing < 2; is_writing++) {
        LINK(link) = secure();
        CHECK_OK(edo_stream_set_buffers(link.client.stream, 4096, 0));
        edo_task *task =
            spawn(is_writing ? upload_and_close : close_when_aborted, link.client.stream);
        if (!is_writing) {
            for (int i = 0; i < 20; i++) {
                (void)stuff_all(link.client.stream);
                CHECK_OK(edo_sleep(EDO_SEC(1)));
            }
        }
        CHECK_OK(edo_sleep(SIMULATED ? EDO_SEC(10) : EDO_MS(100)));
        edo_abort(task);
        CHECK_OK(finish(task));
        edo_instant start = edo_now();
        while (edo_stream_local_address(link.client.transport, &(edo_address){0}) == 0)
            CHECK_OK(edo_sleep(EDO_MS(50)));
        if (SIMULATED) CHECK_LE(edo_now() - start, EDO_MS(1100));
        ssize_t size = 1;
        for (char bytes[16 << 10]; size > 0;)
            size = edo_read(link.server.stream, bytes, sizeof bytes);
        CHECK(size < 0);
    }
}

/* ---- Under edo_serve ---- */

static void release_stream(void *stream) {
    edo_stream_unref(stream);
}

/* One byte in each call, so that the rest of a record stays in the codec. */
static int echo_bytewise(const edo_client *client) {
    edo_stream *stream = client->state;
    if (!stream) {
        CHECK_OK(edo_tls_accept(&stream, client->stream, client->arg, NULL));
        CHECK_OK(edo_client_keep(client, stream, release_stream));
    } else {
        char byte = 0;
        CHECK_EQ(edo_client_read(client, stream, &byte, 1), 1);
        CHECK_OK(edo_write_all(stream, &byte, 1, NULL));
    }
    edo_case input = edo_on_readable(stream);
    return edo_client_idle(client, &input, 1);
}

struct tls_service {
    edo_listener *listener;
    edo_tls_server *server;
};

static int serve_bytewise(void *arg) {
    const struct tls_service *service = arg;
    return edo_serve(service->listener, echo_bytewise, service->server, NULL);
}

TLS_TEST(an_idle_client_is_served_what_the_codec_holds_and_is_closed_cleanly) {
    struct papers papers = ISSUE("a", .names = "DNS:a.test");
    EDO_AUTO(edo_tls_server) server = SERVER(&papers);
    EDO_AUTO(edo_tls_client) client = CLIENT(&papers);
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    struct tls_service service = {listener, server};
    edo_task *serving = spawn(serve_bytewise, &service);
    EDO_AUTO(edo_stream) transport = dial(listener);
    EDO_AUTO(edo_stream) stream = NULL;
    CHECK_OK(edo_tls_connect(&stream, transport, client, "a.test", NULL));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(edo_sleep(EDO_MS(2)));
        say(stream, "one record");
        expect(stream, "one record");
    }
    edo_listener_close(listener);
    CHECK_OK(finish(serving));
    CHECK_EQ(edo_read(stream, (char[1]){0}, 1), 0);
}
