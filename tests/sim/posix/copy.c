/* sendfile and copy_file_range. The kernel checks each expectation too. */
#include "tests/sim/posix/files.h"
#include "tests/sim/posix/raw_syscall.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

enum { LARGE = 600 * 1000 }; /* more than a pipe or a socket of these tests holds */

static char content[LARGE], received[LARGE];

static int make_large(void) {
    edo_random_bytes(content, LARGE);
    int fd = make("large", "");
    CHECK_EQ(pwrite(fd, content, LARGE, 0), LARGE);
    return fd;
}

RAW_TEST(sendfile_moves_the_position_or_else_the_offset) {
    int from = make("f", "0123456789"), to = make("g", "-");
    off_t offset = 2;
    CHECK(sendfile(to, from, &offset, 3) == 3 && offset == 5);
    CHECK_EQ(sendfile(to, from, NULL, 3), 0);
    CHECK_EQ(lseek(from, 7, SEEK_SET), 7);
    CHECK_EQ(RAW(sendfile, to, from, NULL, 100L), 3);
    CHECK(lseek(from, 0, SEEK_CUR) == 10 && lseek(to, 0, SEEK_CUR) == 7);
    CHECK_TEXT("g", "-234789");
    CHECK_EQ(sendfile(to, make_large(), NULL, LARGE + 1), LARGE);
    CHECK(pread(to, received, LARGE, 7) == LARGE && !memcmp(received, content, LARGE));
}

/* The first call must stop short, and not wait for the reader. */
static void send_in_parts(int from, int writer, int reader) {
    off_t offset = 0;
    memset(received, 0, LARGE);
    for (ssize_t got = 0, size = 0; got < LARGE; got += size) {
        off_t before = offset;
        ssize_t sent = sendfile(writer, from, &offset, LARGE);
        CHECK(sent >= 0 ? offset == before + sent : errno == EAGAIN && offset == before);
        CHECK(got > 0 || (offset > 0 && offset < LARGE));
        size = 0;
        if (offset > got) CHECK_GE(size = read(reader, received + got, (size_t)(LARGE - got)), 1);
    }
    CHECK_OK(memcmp(received, content, LARGE));
}

TEST(sendfile_gives_a_pipe_or_a_socket_what_it_has_room_for, .workers = 1, .seeds = 2) {
    int from = make_large(), ends[2];
    CHECK_OK(pipe(ends));
    send_in_parts(from, ends[1], ends[0]);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && !fcntl(ends[1], F_SETFL, O_NONBLOCK));
    send_in_parts(from, ends[1], ends[0]);
    while (write(ends[1], content, LARGE) > 0) {
    }
    FAILS(sendfile(ends[1], from, NULL, 1), EAGAIN);
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && shutdown(ends[1], SHUT_WR) == 0);
    FAILS(sendfile(ends[1], from, NULL, 1), EPIPE);
    CHECK_EQ(lseek(from, 0, SEEK_CUR), 0);
}

TEST(a_pipe_holds_what_it_has_been_resized_to, .workers = 1, .seeds = 1) {
    int ends[2], page = getpagesize();
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    CHECK_EQ(fcntl(ends[0], F_SETPIPE_SZ, 1), page);
    CHECK_EQ(fcntl(ends[1], F_GETPIPE_SZ), page);
    CHECK_EQ(write(ends[1], content, LARGE), page);
    FAILS(write(ends[1], content, 1), EAGAIN);
    CHECK_EQ(fcntl(ends[1], F_SETPIPE_SZ, 200000), 1 << 18);
    CHECK_EQ(write(ends[1], content, LARGE), (1 << 18) - page);
    FAILS(fcntl(ends[1], F_SETPIPE_SZ, 1 << 17), EBUSY);
    CHECK_EQ(read(ends[0], received, LARGE), 1 << 18);
    FAILS(fcntl(socket(AF_UNIX, SOCK_STREAM, 0), F_GETPIPE_SZ), EBADF);
}

static int receive_all(void *listener) {
    return (int)recv(accept(*(int *)listener, NULL, NULL), received, LARGE, MSG_WAITALL);
}

RAW_TEST(sendfile_waits_until_a_blocking_socket_has_taken_all) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}) == 0);
    CHECK(setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)) == 0);
    CHECK_OK(connect(client, (void *)&address, sizeof address));
    int from = make_large(), size = 0;
    EDO_AUTO(edo_task) reader = NULL;
    CHECK_OK(edo_spawn_blocking(&reader, receive_all, &listener));
    CHECK_EQ(sendfile(client, from, NULL, LARGE), LARGE);
    CHECK(edo_join(reader, &size) == 0 && size == LARGE && !memcmp(received, content, LARGE));
}

RAW_TEST(copy_file_range_moves_positions_or_else_offsets) {
    int from = make("f", "0123456789"), to = make("g", "--");
    off_t start = 7, goal = 1;
    CHECK_EQ(copy_file_range(from, &start, to, NULL, 100, 0), 3);
    CHECK(start == 10 && lseek(to, 0, SEEK_CUR) == 5 && lseek(from, 2, SEEK_SET) == 2);
    CHECK_EQ(RAW(copy_file_range, from, NULL, to, &goal, 2L, 0), 2);
    CHECK(goal == 3 && lseek(to, 0, SEEK_CUR) == 5 && lseek(from, 0, SEEK_CUR) == 4);
    CHECK_EQ(copy_file_range(from, &start, to, NULL, 1, 0), 0);
    CHECK_TEXT("g", "-2389");
    CHECK_EQ(copy_file_range(from, NULL, from, &start, 100, 0), 6);
    CHECK_TEXT("f", "0123456789456789");
}

RAW_TEST(a_bad_copy_moves_nothing) {
    int from = make("f", "text"), to = make("g", ""), ends[2];
    int appends = open("g", O_WRONLY | O_APPEND), directory = open(".", O_RDONLY);
    CHECK(lseek(from, 0, SEEK_SET) == 0 && pipe(ends) == 0);
    GIVES(EBADF, sendfile, to, CLOSED, NULL, 1L);
    GIVES(EBADF, sendfile, to, appends, NULL, 1L);
    GIVES(EBADF, sendfile, ends[0], from, NULL, 1L);
    GIVES(EINVAL, sendfile, to, from, &(off_t){-1}, 1L);
    GIVES(EINVAL, sendfile, appends, from, NULL, 1L);
    GIVES(EINVAL, sendfile, to, directory, NULL, 1L);
    GIVES(EINVAL, sendfile, to, ends[0], NULL, 1L);
    GIVES(ESPIPE, sendfile, to, ends[0], &(off_t){0}, 1L);
    GIVES(EBADF, copy_file_range, from, NULL, CLOSED, NULL, 1L, 0);
    GIVES(EBADF, copy_file_range, from, NULL, appends, NULL, 1L, 0);
    GIVES(EINVAL, copy_file_range, from, NULL, to, NULL, 1L, 1);
    GIVES(EINVAL, copy_file_range, from, NULL, ends[1], NULL, 1L, 0);
    GIVES(EINVAL, copy_file_range, from, NULL, from, &(off_t){3}, 4L, 0);
    GIVES(EISDIR, copy_file_range, directory, NULL, to, NULL, 1L, 0);
    GIVES(EOVERFLOW, copy_file_range, from, &(off_t){-1}, to, NULL, 1L, 0);
    CHECK_EQ(lseek(from, 0, SEEK_CUR), 0);
    CHECK_TEXT("g", "");
}
