/* Passing descriptors, and asking a socket about its queues, on the kernel and in the simulator. */
#include "tests/sim/posix/sockets.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

enum { KINDS = 5 };

union control {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(KINDS * sizeof(int))];
};

/* Closes them, once they are on their way. */
static void pass(int over, const int *descriptors, size_t count) {
    union control control = {{CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec part = {(char[]){"xy"}, 2};
    struct msghdr message = {.msg_iov = &part, 1, &control, CMSG_SPACE(count * sizeof(int))};
    memcpy(control.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
    CHECK_EQ(sendmsg(over, &message, 0), 2);
    for (size_t i = 0; i < count; i++) CHECK_OK(close(descriptors[i]));
}

/* Has room for just so many, and gives the message's flags. */
static int take(int from, int *out, size_t count, int flags) {
    union control control = {0};
    struct iovec part = {(char[2]){0}, 2};
    struct msghdr message = {.msg_iov = &part, 1, &control, CMSG_LEN(count * sizeof(int))};
    CHECK_EQ(recvmsg(from, &message, flags), 2);
    CHECK(control.head.cmsg_type == SCM_RIGHTS && control.head.cmsg_len == message.msg_controllen);
    memcpy(out, control.bytes + CMSG_LEN(0), count * sizeof(int));
    return message.msg_flags & ~MSG_CMSG_CLOEXEC;
}

static const int types[] = {SOCK_STREAM, SOCK_DGRAM};

TEST(a_passed_descriptor_of_any_kind_keeps_its_state, .workers = 1, .seeds = 3) {
    for (size_t i = 0; i < COUNT(types); i++) {
        int pair[2], ends[2], got[KINDS];
        uint64_t count = 0;
        struct epoll_event event = {.events = EPOLLIN};
        CHECK_OK(socketpair(AF_UNIX, types[i], 0, pair) || pipe(ends));
        int sent[KINDS] = {open("file", O_RDWR | O_CREAT, 0600), eventfd(7, 0),
                           timerfd_create(CLOCK_MONOTONIC, 0), epoll_create1(0), ends[1]};
        CHECK(write(sent[0], "abc", 3) == 3 &&
              epoll_ctl(sent[3], EPOLL_CTL_ADD, sent[2], &event) == 0);
        CHECK_OK(timerfd_settime(sent[2], 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL));
        pass(pair[0], sent, KINDS);
        CHECK_OK(events_now(ends[0]) || take(pair[1], got, KINDS, MSG_CMSG_CLOEXEC));
        CHECK(lseek(got[0], 0, SEEK_CUR) == 3 && fcntl(got[0], F_GETFD) == FD_CLOEXEC);
        CHECK(eventfd_read(got[1], &count) == 0 && count == 7);
        CHECK_EQ(epoll_wait(got[3], &event, 1, -1), 1);
        CHECK(read(got[2], &count, sizeof count) == sizeof count && count == 1);
        for (size_t j = 0; j < KINDS; j++) CHECK_OK(close(got[j]));
        CHECK_EQ(events_now(ends[0]), POLLHUP);
    }
}

TEST(descriptors_that_nobody_takes_are_closed, .workers = 1, .seeds = 3) {
    for (size_t i = 0; i < COUNT(types); i++) {
        int pair[2], ends[3][2], got = -1;
        CHECK_OK(socketpair(AF_UNIX, types[i], 0, pair) || pipe(ends[0]) || pipe(ends[1]) ||
                 pipe(ends[2]));
        pass(pair[0], (int[]){eventfd(0, 0), ends[0][1]}, 2);
        CHECK(take(pair[1], &got, 1, MSG_PEEK) == MSG_CTRUNC && events_now(ends[0][0]) == 0);
        CHECK(take(pair[1], &got, 1, 0) == MSG_CTRUNC && events_now(ends[0][0]) == POLLHUP);
        pass(pair[0], &ends[1][1], 1);
        CHECK(read(pair[1], (char[2]){0}, 2) == 2 && events_now(ends[1][0]) == POLLHUP);
        pass(pair[0], (int[]){ends[2][1], pair[0]}, 2); /* the sender goes too */
        CHECK(close(pair[1]) == 0 && events_soon(ends[2][0], POLLHUP) == POLLHUP);
    }
}

static int bytes_in(int descriptor, unsigned long queue) {
    int size = -1;
    CHECK_OK(ioctl(descriptor, queue, &size));
    return size;
}

TEST(a_connection_tells_its_state_and_what_it_has_yet_to_deliver, .workers = 1, .seeds = 3) {
    static char bytes[1 << 16];
    struct sockaddr_in address;
    struct tcp_info info;
    int ends[2], listener = listening(&address), total = 0;
    connect_ends(ends);
    CHECK_OK(getsockopt(ends[0], IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    CHECK(info.tcpi_state == TCP_ESTABLISHED && bytes_in(ends[0], SIOCOUTQ) == 0);
    CHECK_FAILS(ioctl(listener, SIOCOUTQ, &total), EINVAL);
    for (ssize_t size; (size = send(ends[0], bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        total += (int)size;
    int outgoing = bytes_in(ends[0], SIOCOUTQ);
    CHECK(outgoing > 0 && outgoing <= total && bytes_in(ends[0], SIOCOUTQNSD) <= outgoing);
    while (total > 0) total -= (int)read(ends[1], bytes, sizeof bytes);
    while (bytes_in(ends[0], SIOCOUTQ) > 0) usleep(1000);
    CHECK_OK(bytes_in(ends[0], SIOCOUTQNSD));
}

TEST(a_socket_records_whom_it_would_signal, .workers = 1, .seeds = 1) {
    int pair[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || ioctl(pair[0], FIOASYNC, &(int){1}));
    CHECK(fcntl(pair[0], F_GETFL) & O_ASYNC && fcntl(pair[0], F_SETOWN, getpid()) == 0);
    CHECK(fcntl(pair[0], F_GETOWN) == getpid() && fcntl(pair[0], F_SETFL, 0) == 0);
    CHECK_EQ(write(pair[1], "x", 1), 1);
}
