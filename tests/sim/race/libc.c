/* What libc's calls touch is checked for races, and what they order is not reported. */
#include "tests/support/fixtures.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static char buffer[8];

static int change_the_buffer(void *arg) {
    buffer[0] = 'x';
    return 0;
}

static int use_the_buffer_in(void *call) {
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_EQ(write(ends[1], "a\n", 2), 2);
    FILE *stream = fdopen(ends[0], "r+");
    edo_task *other = spawn(change_the_buffer, NULL);
    if (strcmp(call, "read") == 0) CHECK_GE(read(ends[0], buffer, 2), 1);
    if (strcmp(call, "write") == 0) CHECK_GE(write(ends[0], buffer, 2), 1);
    if (strcmp(call, "recv") == 0) CHECK_GE(recv(ends[0], buffer, 2, 0), 1);
    if (strcmp(call, "send") == 0) CHECK_GE(send(ends[0], buffer, 2, 0), 1);
    if (strcmp(call, "fwrite") == 0) CHECK_EQ(fwrite(buffer, 1, 2, stream), 2);
    if (strcmp(call, "fgets") == 0) CHECK(fgets(buffer, sizeof buffer, stream) != NULL);
    return finish(other);
}

PLAIN_TEST(the_buffer_of_a_transfer_is_accessed) {
    static const char *const calls[] = {"read", "write", "recv", "send", "fwrite", "fgets"};
    for (size_t i = 0; i < COUNT(calls); i++) {
        edo_sim_report report =
            expect_failure(use_the_buffer_in, (void *)calls[i], (edo_sim_options){.seeds = 1},
                           EDO_SIM_RACE, "variable buffer");
        CHECK_HAS(report.failure, calls[i]);
    }
}

static int change_and_notify(void *event) {
    change_the_buffer(NULL);
    return eventfd_write(*(int *)event, 1);
}

static edo_task *start_job(edo_fn fn, void *arg) {
    edo_task *job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, fn, arg));
    return job;
}

TEST(an_eventfd_gives_order, .seeds = 3) {
    int event = eventfd(0, 0);
    edo_task *job = start_job(change_and_notify, &event);
    CHECK_OK(eventfd_read(event, &(eventfd_t){0}));
    CHECK_EQ(buffer[0], 'x');
    finish(job);
}

static int change_and_register(void *set) {
    change_the_buffer(NULL);
    struct epoll_event event = {EPOLLIN, {.ptr = buffer}};
    return epoll_ctl(*(int *)set, EPOLL_CTL_ADD, eventfd(1, 0), &event);
}

TEST(epoll_gives_order_from_a_registration_to_its_event, .seeds = 3) {
    int set = epoll_create1(0);
    edo_task *job = start_job(change_and_register, &set);
    struct epoll_event event;
    CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
    CHECK_EQ(*(char *)event.data.ptr, 'x');
    finish(job);
}

static int log_a_line(void *stream) {
    flockfile(stream);
    buffer[0]++;
    CHECK_GE(fputs("line\n", stream), 0);
    funlockfile(stream);
    return fflush(stream);
}

TEST(a_streams_lock_gives_order, .seeds = 5) {
    FILE *stream = fopen("log", "w");
    edo_task *job = start_job(log_a_line, stream);
    CHECK_OK(log_a_line(stream));
    CHECK_OK(finish(job));
    CHECK_EQ(buffer[0], 2);
    CHECK_OK(fclose(stream));
}

static volatile sig_atomic_t stopping;

static void stop(int number) {
    stopping = 1;
}

static int serve_until_stopped(void *arg) {
    signal(SIGTERM, stop);
    while (!stopping) usleep(1000);
    return 0;
}

TEST(a_handler_may_set_a_flag, .seeds = 3) {
    edo_node *node = NULL;
    CHECK_OK(edo_sim_node_start(
        &node, &(edo_node_options){.name = "server", .main = serve_until_stopped}));
    CHECK_OK(edo_sleep(EDO_MS(5)));
    CHECK_OK(edo_sim_signal(node, SIGTERM));
    CHECK_OK(edo_sleep(EDO_MS(5)));
    CHECK_EQ(stopping, 1);
}
