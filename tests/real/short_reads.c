/* Reads that the kernel cuts short though more input is there, and registrations that outlive their
 * use. */
#include "tests/real/parks.h"
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <unistd.h>

struct script {
    void (*send)(int descriptor);
    int descriptor;
};

static int send_soon(void *arg) {
    const struct script *script = arg;
    CHECK_OK(edo_sleep(EDO_MS(1)));
    script->send(script->descriptor);
    return 0;
}

/* All of it comes during one wait, and so with one event. */
static void expect_two_reads(edo_stream *stream, struct script script) {
    EDO_TIMEOUT(EDO_SEC(10));
    edo_task *sender = spawn(send_soon, &script);
    for (int i = 0; i < 2; i++) {
        edo_case readable = edo_on_readable(stream);
        CHECK_OK(edo_select(&readable, 1));
        CHECK_EQ(edo_try_read(stream, (char[64]){0}, 64), 2);
    }
    CHECK_OK(finish(sender));
}

static void send_with_a_descriptor(int descriptor) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){"ab"}, 2},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &(int){STDERR_FILENO}, sizeof(int));
    CHECK_EQ(sendmsg(descriptor, &message, 0), 2);
    CHECK_EQ(send(descriptor, "cd", 2, 0), 2);
}

static int read_past_a_descriptor(void *arg) {
    EDO_AUTO(edo_stream) in = NULL;
    EDO_AUTO(edo_stream) out = NULL;
    CHECK_OK(edo_unix_pair(&in, &out));
    expect_two_reads(in, (struct script){send_with_a_descriptor, edo_stream_descriptor(out)});
    return 0;
}

TEST(bytes_behind_a_passed_descriptor_are_read, .workers = 1) {
    CHECK_OK(read_past_a_descriptor(NULL));
}

enum { PIPE_ENDS = 32 };

static int open_pipes(void *arg) {
    edo_stream **ends = arg;
    for (int i = 0; i < PIPE_ENDS; i += 2) CHECK_OK(edo_pipe(&ends[i], &ends[i + 1]));
    return 0;
}

/* The pair gets numbers from the middle of the pipes'. */
static int close_pipes_and_run(void *arg) {
    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < PIPE_ENDS / 2; i++) CHECK_GE(dup(STDERR_FILENO), 0);
    return edo_run(read_past_a_descriptor, NULL, &(edo_options){.workers = 1});
}

PLAIN_TEST(a_child_that_closes_the_pipes_it_inherits_may_use_their_numbers_for_sockets) {
    edo_stream *ends[PIPE_ENDS] = {NULL};
    CHECK_OK(edo_run(open_pipes, (void *)ends, &(edo_options){.workers = 1}));
    CHECK_OK(capture(close_pipes_and_run, NULL).status);
    for (int i = 0; i < PIPE_ENDS; i++) edo_stream_unref(ends[i]);
}

static void send_urgently(int descriptor) {
    CHECK_EQ(send(descriptor, "ab!", 3, MSG_OOB), 3);
    CHECK_EQ(send(descriptor, "cd", 2, 0), 2);
}

TEST(bytes_behind_urgent_data_are_read, .workers = 1) {
    CONNECTED(in, out);
    expect_two_reads(in, (struct script){send_urgently, edo_stream_descriptor(out)});
}

static void write_twice(int descriptor) {
    CHECK_EQ(write(descriptor, "ab", 2), 2);
    CHECK_EQ(write(descriptor, "cd", 2), 2);
}

TEST(each_packet_of_a_pipe_is_read, .workers = 1) {
    int ends[2];
    CHECK_OK(pipe2(ends, O_DIRECT));
    EDO_AUTO(edo_stream) in = NULL;
    CHECK_OK(edo_stream_adopt(&in, ends[0]));
    expect_two_reads(in, (struct script){write_twice, ends[1]});
    CHECK_OK(close(ends[1]));
}

static int wait_for_poller(void *poller) {
    return edo_poller_wait(poller, POLLIN);
}

TEST(a_pollers_number_serves_another_stream_before_its_last_waiter_has_left, .workers = 1) {
    int old[2];
    CHECK_OK(pipe(old));
    EDO_AUTO(edo_poller) poller = NULL;
    CHECK_OK(edo_poller_new(&poller, old[0]));
    edo_task *waiter = spawn(wait_for_poller, poller);
    CHECK_OK(edo_sleep(EDO_MS(1)));
    edo_poller_close(poller);
    CHECK_OK(close(old[0]));
    EDO_AUTO(edo_stream) in = NULL;
    EDO_AUTO(edo_stream) out = NULL;
    CHECK_OK(edo_unix_pair(&in, &out));
    CHECK_EQ(edo_stream_descriptor(in), old[0]);
    expect_two_reads(in, (struct script){send_with_a_descriptor, edo_stream_descriptor(out)});
    CHECK_EQ(finish(waiter), -EBADF);
    CHECK_OK(close(old[1]));
}

static int write_one_soon(void *descriptor) {
    CHECK_OK(edo_sleep(EDO_MS(1)));
    return (int)write(*(int *)descriptor, "x", 1);
}

/* As libpq does when it tries the next server. The old file lives on, and has input. */
TEST(a_poller_follows_its_number_to_another_file, .workers = 1) {
    EDO_TIMEOUT(EDO_SEC(10));
    int old[2];
    int next[2];
    CHECK(pipe(old) == 0 && pipe2(next, O_NONBLOCK) == 0);
    int number = dup(old[0]);
    EDO_AUTO(edo_poller) poller = NULL;
    CHECK_OK(edo_poller_new(&poller, number));
    edo_task *writer = spawn(write_one_soon, &old[1]);
    CHECK_EQ(wait_for_poller(poller), POLLIN);
    CHECK_EQ(finish(writer), 1);
    CHECK_EQ(dup2(next[0], number), number);
    CHECK_EQ(write(old[1], "x", 1), 1);
    writer = spawn(write_one_soon, &next[1]);
    CHECK_EQ(wait_for_poller(poller), POLLIN);
    CHECK_EQ(read(number, &(char){0}, 1), 1);
    CHECK_EQ(finish(writer), 1);
    edo_poller_close(poller);
    CHECK_OK(close(number) | close(old[0]) | close(old[1]) | close(next[0]) | close(next[1]));
}

static int chatter(void *descriptors) {
    const int *ends = descriptors;
    for (int i = 0; i < 200; i++) {
        CHECK_EQ(write(ends[1], "x", 1), 1);
        usleep(200);
        CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
    }
    return 0;
}

static int accept_one(void *listener) {
    EDO_AUTO(edo_stream) stream = NULL;
    return edo_accept(&stream, listener);
}

TEST(a_stream_that_nobody_waits_for_stops_waking_its_worker, .workers = 1) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    edo_task *acceptor = spawn(accept_one, listener); /* so that the worker heeds its epoll set */
    CONNECTED(in, out);
    CHECK_EQ(edo_select((edo_case[]){edo_on_readable(in), edo_on_instant(edo_after(EDO_MS(1)))}, 2),
             1);
    uint64_t parks = count_parks();
    edo_task *job = NULL;
    int ends[] = {edo_stream_descriptor(in), edo_stream_descriptor(out)};
    CHECK_OK(edo_spawn_blocking(&job, chatter, ends));
    CHECK_OK(finish(job));
    CHECK_LE(count_parks(), parks + 20);
    edo_listener_close(listener);
    CHECK_EQ(finish(acceptor), -EBADF);
}
