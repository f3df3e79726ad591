/* Sending part of a file. */
#include "tests/buffered/support.h"

#include <sys/socket.h>

enum { SIZE = 600000 }; /* enough to go without a copy, and more than a narrow socket takes */

static char byte_at(uint64_t offset) {
    return (char)(offset % 251);
}

static edo_file *new_file(void) {
    static char bytes[SIZE];
    for (size_t i = 0; i < SIZE; i++) bytes[i] = byte_at(i);
    edo_file *file = NULL;
    CHECK_OK(edo_file_open(&file, "file", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_file_write_all_at(file, bytes, SIZE, 0));
    return file;
}

struct sending {
    edo_stream *stream, *peer;
    edo_file *file;
    uint64_t offset, size, done;
};

enum way { TCP, UNIX, PIPE, BLOCKING, WAYS };

static struct sending sending_new(enum way way) {
    struct sending sending = {.file = new_file(), .size = SIZE};
    int pair[2];
    if (way == TCP) connect_pair(&sending.stream, &sending.peer);
    if (way == UNIX) CHECK_OK(edo_unix_pair(&sending.stream, &sending.peer));
    if (way == PIPE) CHECK_OK(edo_pipe(&sending.peer, &sending.stream));
    if (way == BLOCKING) {
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
        CHECK_OK(edo_stream_adopt(&sending.stream, pair[0]));
        CHECK_OK(edo_stream_adopt(&sending.peer, pair[1]));
    }
    if (way != PIPE) CHECK_OK(edo_stream_set_buffers(sending.stream, 64 << 10, 0));
    return sending;
}

static void sending_drop(struct sending *sending) {
    edo_stream_unref(sending->stream);
    edo_stream_unref(sending->peer);
    edo_file_unref(sending->file);
}

#define SENDING(way) \
    __attribute__((cleanup(sending_drop))) struct sending sending = sending_new(way)

static int send_part(void *arg) {
    struct sending *it = arg;
    return edo_send_file(it->stream, it->file, it->offset, it->size, &it->done);
}

static void expect_part(edo_stream *stream, uint64_t offset, uint64_t size) {
    for (char piece[16 << 10]; size > 0;) {
        ssize_t got = edo_read(stream, piece, size < sizeof piece ? size : sizeof piece), same = 0;
        CHECK_GE(got, 1);
        while (same < got && piece[same] == byte_at(offset++)) same++;
        CHECK_EQ(same, got);
        size -= (uint64_t)got;
    }
}

/* The peer gets `expected` bytes, and nothing between them and the next write. */
static int send_and_check(struct sending *sending, uint64_t offset, uint64_t size,
                          uint64_t expected) {
    sending->offset = offset;
    sending->size = size;
    edo_task *task = spawn(send_part, sending);
    expect_part(sending->peer, offset, expected);
    int rc = finish(task);
    CHECK_EQ(sending->done, expected);
    SEND(sending->stream, "next");
    expect_text(sending->peer, "next");
    return rc;
}

/* Returns once it has sent something. It cannot finish before the peer reads. */
static edo_task *start_sending(struct sending *sending) {
    edo_task *task = spawn(send_part, sending);
    CHECK_OK(select_one(edo_on_readable(sending->peer)));
    return task;
}

TEST(any_part_of_a_file_reaches_any_stream, .seeds = 2, .workers = 2) {
    for (enum way way = TCP; way < WAYS; way++) {
        SENDING(way);
        CHECK_OK(send_and_check(&sending, 4097, SIZE - 5000, SIZE - 5000));
        CHECK_OK(send_and_check(&sending, SIZE - 10, 10, 10));
        CHECK_OK(send_and_check(&sending, SIZE + 10, 0, 0));
    }
}

TEST(a_blocking_socket_holds_no_deadline_up, .seeds = 1, .workers = 1) {
    SENDING(BLOCKING);
    CHECK_EQ(WITHIN(EDO_MS(10), send_part(&sending)), -ETIME);
}

TEST(a_file_that_is_too_short_is_sent_to_its_end, .seeds = 2, .workers = 1) {
    SENDING(TCP);
    CHECK_EQ(send_and_check(&sending, 1, 2 * (uint64_t)SIZE, SIZE - 1), -ENODATA);
    CHECK_EQ(send_and_check(&sending, SIZE - 3, 4, 3), -ENODATA);
    CHECK_EQ(send_and_check(&sending, SIZE, SIZE, 0), -ENODATA);
    CHECK_EQ(send_and_check(&sending, INT64_MAX - SIZE, SIZE, 0), -ENODATA);
}

TEST(a_file_that_shrinks_ends_the_call, .seeds = 2, .workers = 1) {
    SENDING(UNIX);
    edo_task *task = start_sending(&sending);
    CHECK_OK(edo_file_truncate(sending.file, SIZE - 1000));
    expect_part(sending.peer, 0, SIZE - 1000);
    CHECK_EQ(finish(task), -ENODATA);
    CHECK_EQ(sending.done, SIZE - 1000);
}

TEST(after_an_abort_or_a_deadline_the_rest_can_follow, .seeds = 2, .workers = 2) {
    for (int aborts = 0; aborts < 2; aborts++) {
        SENDING(UNIX);
        EDO_AUTO(edo_task) task = aborts ? start_sending(&sending) : NULL;
        CHECK_EQ(task ? edo_abort_and_join(task) : BRIEFLY(send_part(&sending)),
                 aborts ? -ECANCELED : -ETIME);
        uint64_t done = sending.done;
        expect_part(sending.peer, 0, done);
        CHECK_OK(send_and_check(&sending, done, SIZE - done, SIZE - done));
    }
}

TEST(a_close_or_a_shutdown_ends_a_sending_that_waits, .seeds = 2, .workers = 2) {
    for (int ending = 0; ending < 4; ending++) {
        SENDING(UNIX);
        edo_task *task = start_sending(&sending);
        CHECK_EQ(edo_try_write(sending.stream, "x", 1), -EBUSY);
        if (ending == 0) CHECK_OK(edo_stream_shutdown(sending.stream));
        if (ending == 1) edo_stream_close(sending.stream);
        if (ending == 2) edo_stream_close(sending.peer);
        if (ending == 3) {
            CHECK_OK(edo_file_close(sending.file));
            for (char piece[16 << 10]; !edo_task_finished(task); CHECK_OK(edo_sleep(EDO_US(100))))
                (void)edo_try_read(sending.peer, piece, sizeof piece);
        }
        int rc = finish(task);
        CHECK(ending % 2 ? rc == -EBADF : rc == -EPIPE || (ending == 2 && rc == -ECONNRESET));
        CHECK(sending.done > 0 && sending.done < SIZE);
    }
}

TEST(a_peer_that_has_gone_raises_no_signal, .seeds = 1, .workers = 1) {
    for (enum way way = UNIX; way < WAYS; way++) {
        SENDING(way);
        edo_stream_close(sending.peer);
        CHECK_EQ(send_part(&sending), -EPIPE);
        CHECK_EQ(sending.done, 0);
    }
}

TEST(a_close_after_half_a_file_is_a_reset, .seeds = 2, .workers = 1) {
    SENDING(TCP);
    CHECK_EQ(edo_send_file(sending.stream, sending.file, SIZE - 1, 2, NULL), -ENODATA);
    expect_part(sending.peer, SIZE - 1, 1);
    edo_stream_close(sending.stream);
    CHECK_EQ(edo_read(sending.peer, &(char){0}, 1), -ECONNRESET);
}

/* As when a client asks for the rest of a file from beyond its end, and the subtraction wraps. */
TEST(a_close_after_a_size_that_was_refused_is_a_reset, .seeds = 1, .workers = 1) {
    SENDING(TCP);
    uint64_t offset = SIZE + 9;
    CHECK_EQ(edo_send_file(sending.stream, sending.file, offset, SIZE - offset, NULL), -EINVAL);
    edo_stream_close(sending.stream);
    CHECK_EQ(edo_read(sending.peer, &(char){0}, 1), -ECONNRESET);
}

TEST(what_cannot_be_sent_is_refused, .seeds = 1, .workers = 1) {
    SENDING(TCP);
    uint64_t done = 1;
    CHECK_EQ(edo_send_file(NULL, sending.file, 0, 1, &done), -EINVAL);
    CHECK_EQ(done, 0);
    CHECK_EQ(edo_send_file(sending.stream, NULL, 0, 1, NULL), -EINVAL);
    CHECK_EQ(edo_send_file(sending.stream, sending.file, 1, INT64_MAX, NULL), -EINVAL);
    CHECK_EQ(edo_send_file(sending.stream, sending.file, 0, UINT64_MAX, NULL), -EINVAL);
    CHECK_EQ(edo_block_in_place(send_part, &sending), -EPERM);
    EDO_AUTO(edo_file) folder = NULL;
    EDO_AUTO(edo_file) unreadable = NULL;
    CHECK_OK(edo_file_open(&folder, ".", O_RDONLY, 0));
    CHECK_OK(edo_file_open(&unreadable, "file", O_WRONLY, 0));
    CHECK_EQ(edo_send_file(sending.stream, folder, 0, SIZE, NULL), -EISDIR);
    CHECK_EQ(edo_send_file(sending.stream, unreadable, 0, SIZE, NULL), -EBADF);
}

/* ---- Wrapped providers ---- */

static ssize_t fail_send(void *context, edo_op *op, int file, int socket, size_t size,
                         uint64_t offset) {
    return -EDQUOT;
}

static ssize_t fail_read(void *context, edo_op *op, int file, void *buffer, size_t size,
                         uint64_t offset) {
    return -EDQUOT;
}

static ssize_t fail_write(void *context, edo_op *op, int socket, const void *data, size_t size) {
    return -EDQUOT;
}

static void wrap_one_entry(edo_providers *providers, void *entry) {
    if (*(int *)entry == 0) providers->storage->send = fail_send;
    if (*(int *)entry == 1) providers->storage->read = fail_read;
    if (*(int *)entry == 2) providers->network->write = fail_write;
}

static int send_through_wrapper(void *arg) {
    SENDING(TCP);
    CHECK_EQ(send_part(&sending), -EDQUOT);
    CHECK_EQ(sending.done, 0);
    return 0;
}

PLAIN_TEST(no_byte_passes_a_wrapper_by) {
    for (int entry = 0; entry < 3; entry++)
        CHECK_OK(edo_run(send_through_wrapper, NULL,
                         &(edo_options){.wrap_providers = wrap_one_entry, .wrap_arg = &entry}));
}

#ifdef SIM
TEST(the_disks_and_the_networks_faults_strike_it, .seeds = 2) {
    SENDING(TCP);
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_DISK_ERROR, .moment = EDO_AT_READ}));
    CHECK_EQ(send_and_check(&sending, 0, SIZE, 0), -EIO);
    CHECK_OK(edo_sim_set_rate(EDO_INJECT_SHORT_WRITE, 0.5));
    CHECK_OK(send_and_check(&sending, 0, SIZE, SIZE));
    CHECK_GE(edo_sim_fault_count(EDO_INJECT_SHORT_WRITE), 1);
}
#endif
