/* Workloads that make, pass or borrow descriptors. */
#include "streams.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

int unix_connections(void *arg) {
    struct job *job = arg;
    char name[32];
    snprintf(name, sizeof name, "@bench-%d", (int)getpid());
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_ALWAYS(edo_unix_listen(&listener, name, NULL) == 0, "the name is free");
    for (; job->done < job->count; job->done++) {
        EDO_AUTO(edo_stream) near = NULL;
        EDO_AUTO(edo_stream) far = NULL;
        EDO_ALWAYS(edo_unix_connect(&near, name) == 0 && edo_accept(&far, listener) == 0,
                   "a connection is made");
    }
    return 0;
}

int tcp_connections(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_listener) listener = NULL;
    EDO_ALWAYS(edo_tcp_listen(&listener, "127.0.0.1:0", NULL) == 0, "a port is free");
    /* Closing with a reset leaves no TIME_WAIT to slow the next sample. */
    const struct linger reset = {1, 0};
    for (; job->done < job->count; job->done++) {
        struct link link = connect_through(listener);
        EDO_ALWAYS(
            edo_stream_set_option(link.near.in, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0,
            "the option is set");
        close_end(link.near);
        close_end(link.far);
    }
    return 0;
}

/* Closes the sender's copy. */
static void give(edo_stream *stream, int descriptor) {
    EDO_ALWAYS(edo_unix_send_descriptors(stream, "", 1, &descriptor, 1) == 1 &&
                   close(descriptor) == 0,
               "the descriptor is sent");
}

/* Returns -1 at the end of the stream. */
static int take(edo_stream *stream) {
    char buffer[SPARE];
    int descriptor = -1;
    size_t count = 0;
    ssize_t size = edo_unix_recv_descriptors(stream, buffer, sizeof buffer, &descriptor, 1, &count);
    EDO_ALWAYS(size == (ssize_t)count, "a descriptor comes with each byte");
    return count ? descriptor : -1;
}

static int give_back(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    for (int descriptor; (descriptor = take(stream)) >= 0;) give(stream, descriptor);
    return 0;
}

int pass_descriptors(void *arg) {
    struct job *job = arg;
    struct link link = unix_link();
    edo_task *partner = start(give_back, link.far.in);
    int descriptor = dup(STDOUT_FILENO);
    for (; job->done < job->count; job->done++) {
        give(link.near.out, descriptor);
        descriptor = take(link.near.in);
    }
    EDO_ALWAYS(close(descriptor) == 0, "the descriptor comes back");
    close_end(link.near);
    finish(partner);
    return 0;
}

static ssize_t read_when_ready(edo_poller *poller, int descriptor, void *buffer, size_t size) {
    for (;;) {
        EDO_ALWAYS(edo_poller_wait(poller, POLLIN) > 0, "the descriptor is ready");
        ssize_t got = read(descriptor, buffer, size);
        if (got >= 0 || errno != EAGAIN) return got;
    }
}

static int echo_when_ready(void *arg) {
    int descriptor = *(int *)arg;
    EDO_AUTO(edo_poller) poller = NULL;
    EDO_ALWAYS(edo_poller_new(&poller, descriptor) == 0, "a poller is made");
    char buffer[SPARE];
    ssize_t size;
    while ((size = read_when_ready(poller, descriptor, buffer, sizeof buffer)) > 0)
        EDO_ALWAYS(write(descriptor, buffer, (size_t)size) == size, "echo is sent");
    return (int)size;
}

int polled_round_trips(void *arg) {
    struct job *job = arg;
    int ends[2];
    EDO_AUTO(edo_poller) poller = NULL;
    EDO_ALWAYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
                   edo_poller_new(&poller, ends[0]) == 0,
               "all is made");
    edo_task *partner = start(echo_when_ready, &ends[1]);
    for (uint64_t echo[2]; job->done < job->count; job->done++)
        EDO_ALWAYS(write(ends[0], &job->done, sizeof *echo) == sizeof *echo &&
                       read_when_ready(poller, ends[0], echo, sizeof echo) == sizeof *echo &&
                       *echo == job->done,
                   "the number comes back");
    edo_poller_close(poller);
    close(ends[0]);
    finish(partner);
    return close(ends[1]);
}
