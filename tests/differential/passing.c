/* Sequences that pass descriptors over a Unix pair, through edo and through libc. Each is the
 * writing end of a pipe, whose reader tells whether a copy is left anywhere.
 *
 * Left open by Linux, and so not compared: which descriptors a peek of libc's brings. */
#include "tests/differential/play.h"

#include <fcntl.h>
#include <unistd.h>

enum { PIPES = 4, MOST = 4, LONGEST = 6 };

static edo_stream *streams[2];
static int pipes[PIPES][2];

union control {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(MOST * sizeof(int))];
};

static int64_t result_of(int64_t result) {
    return result < 0 ? -errno : result;
}

static int64_t send_through_libc(edo_stream *stream, struct iovec part, const int *descriptors,
                                 size_t count) {
    union control control = {{CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(control.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
    struct msghdr message = {NULL, 0, &part, 1, &control, CMSG_SPACE(count * sizeof(int)), 0};
    return result_of(sendmsg(edo_stream_descriptor(stream), &message, MSG_NOSIGNAL));
}

static void send_some(void) {
    size_t side = below(2);
    size_t size = 1 + below(LONGEST);
    size_t count = below(MOST + 1);
    int descriptors[MOST];
    for (size_t i = 0; i < count; i++) descriptors[i] = ONE_OF(pipes)[1];
    const void *data = random_bytes(size);
    uint64_t how = below(3);
    NOTE(how == 0 ? send_through_libc(streams[side], (struct iovec){(void *)data, size},
                                      descriptors, count)
                  : (how == 1 ? edo_unix_send_descriptors : edo_unix_try_send_descriptors)(
                        streams[side], data, size, descriptors, count),
         how ? "unix_send_descriptors" : "sendmsg_rights", "%zu: %zu with %zu", side, size, count);
}

static int64_t receive_through_libc(edo_stream *stream, struct iovec part, int *descriptors,
                                    size_t capacity, size_t *count) {
    union control control = {0};
    struct msghdr message = {NULL, 0, &part, 1, &control, CMSG_LEN(capacity * sizeof(int)), 0};
    int64_t size = result_of(recvmsg(edo_stream_descriptor(stream), &message, 0));
    if (size < 0) return size;
    printf("#   %zu of control data, flags %#x\n", message.msg_controllen,
           (unsigned)message.msg_flags);
    if (message.msg_controllen > 0) *count = (control.head.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(descriptors, control.bytes + CMSG_LEN(0), *count * sizeof(int));
    return size;
}

/* A byte goes through each descriptor, and shows to which pipe it belongs. */
static void receive_some(void) {
    static const char *const calls[] = {"try_read", "recvmsg_rights", "unix_try_recv_descriptors"};
    size_t side = below(2);
    size_t size = 1 + below(2 * (uint64_t)LONGEST);
    size_t capacity = below(2) ? MOST : below(MOST);
    size_t count = 0;
    int descriptors[MOST];
    char buffer[2 * LONGEST] = "";
    uint64_t how = below(6);
    edo_stream *stream = streams[side];
    int64_t result = how == 0   ? edo_try_read(stream, buffer, size)
                     : how == 1 ? receive_through_libc(stream, (struct iovec){buffer, size},
                                                       descriptors, capacity, &count)
                                : edo_unix_try_recv_descriptors(stream, buffer, size, descriptors,
                                                                capacity, &count);
    NOTE(result, calls[how < 2 ? how : 2], "%zu: %zu, with %zu of %zu, %08x", side, size, count,
         capacity, digest(buffer, result > 0 ? (size_t)result : 0));
    for (size_t i = 0; i < count; i++) {
        printf("#   with flags %d\n", fcntl(descriptors[i], F_GETFD));
        REQUIRE(write(descriptors[i], &(char){(char)('0' + i)}, 1) == 1 &&
                close(descriptors[i]) == 0);
    }
}

static void close_a_writer(void) {
    int *writer = &ONE_OF(pipes)[1];
    if (*writer < 0 || below(2)) return;
    REQUIRE(close(*writer) == 0);
    *writer = -1;
}

static void end_a_stream(void) {
    size_t side = below(2);
    if (below(3) == 0) end_somehow(streams[side], side ? "1" : "0");
}

static void read_pipes(void) {
    for (size_t i = 0; i < PIPES; i++) {
        char text[MOST + 1] = "";
        int64_t size = result_of(read(pipes[i][0], text, MOST));
        if (size != -EAGAIN) NOTE(size, "read_passed", "%zu: %s", i, text);
    }
}

void play_passing(void) {
    static const struct step steps[] = {
        {send_some, 8}, {receive_some, 10}, {close_a_writer, 1}, {end_a_stream, 1}};
    REQUIRE(edo_unix_pair(&streams[0], &streams[1]) == 0);
    for (size_t i = 0; i < PIPES; i++) REQUIRE(pipe2(pipes[i], O_NONBLOCK) == 0);
    take_steps(steps, COUNT(steps), read_pipes);
    for (size_t i = 0; i < PIPES; i++) REQUIRE(pipes[i][1] < 0 || close(pipes[i][1]) == 0);
    for (size_t side = 0; side < 2; side++) {
        edo_stream_unref(streams[side]);
        read_pipes();
    }
    for (size_t i = 0; i < PIPES; i++) REQUIRE(close(pipes[i][0]) == 0);
}
