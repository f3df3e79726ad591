/* Small things that many tests set up. */
#ifndef EDO_TESTS_FIXTURES_H
#define EDO_TESTS_FIXTURES_H

#include "tests/support/harness.h"
#include "tests/support/libc_files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static inline edo_task *spawn(edo_fn fn, void *arg) {
    edo_task *task = NULL;
    CHECK_OK(edo_spawn(&task, fn, arg, NULL));
    return task;
}

/* Joins it, drops it and gives its result. */
static inline int finish(edo_task *task) {
    int result = 0;
    CHECK_OK(edo_join(task, &result));
    edo_task_unref(task);
    return result;
}

static inline int do_nothing(void *arg) {
    return 0;
}

static inline int sleep_forever(void *arg) {
    return edo_sleep(EDO_FOREVER);
}

struct address {
    char text[32];
};

static inline struct address address_of(const edo_listener *listener) {
    struct address address;
    snprintf(address.text, sizeof address.text, "127.0.0.1:%d", edo_listener_port(listener));
    return address;
}

static inline edo_listener *listen_on_loopback(void) {
    edo_listener *listener = NULL;
    CHECK_OK(edo_tcp_listen(&listener, "127.0.0.1:0", NULL));
    return listener;
}

static inline edo_stream *dial(const edo_listener *listener) {
    edo_stream *stream = NULL;
    CHECK_OK(edo_tcp_connect(&stream, address_of(listener).text, NULL));
    return stream;
}

/* Declares the two ends of a connection. */
#define CONNECTED(a, b)             \
    EDO_AUTO(edo_stream)(a) = NULL; \
    EDO_AUTO(edo_stream)(b) = NULL; \
    connect_pair(&(a), &(b))

static inline void connect_pair(edo_stream **client, edo_stream **server) {
    EDO_AUTO(edo_listener) listener = listen_on_loopback();
    *client = dial(listener);
    CHECK_OK(edo_accept(server, listener));
}

/* Writes until the peer, which must not be reading, takes no more. Gives the bytes written. */
static inline size_t fill(edo_stream *stream) {
    static const char zeros[64 << 10];
    for (size_t total = 0;;) {
        EDO_TIMEOUT(EDO_MS(250)); /* longer than the kernel delays an acknowledgement */
        ssize_t size = edo_write(stream, zeros, sizeof zeros);
        if (size == -ETIME) return total;
        CHECK_GE(size, 1);
        total += (size_t)size;
    }
}

#endif
