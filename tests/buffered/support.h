/* What the tests of buffering share. */
#ifndef EDO_TESTS_BUFFERED_SUPPORT_H
#define EDO_TESTS_BUFFERED_SUPPORT_H

#include "tests/support/fixtures.h"

/* These two take string literals, which may hold zero bytes. */
#define SEND(stream, text) CHECK_OK(edo_write_all(stream, text, sizeof(text) - 1, NULL))
#define CHECK_ITEM(call, view, text) \
    CHECK((call) == 1 && (view).size == sizeof(text) - 1 && !memcmp((view).data, text, (view).size))

/* The result of a call that is given so long. */
#define WITHIN(duration, call) \
    __extension__({            \
        EDO_TIMEOUT(duration); \
        (call);                \
    })
#define BRIEFLY(call) WITHIN(EDO_MS(2), call)

#define AWAIT(condition) \
    while (!(condition)) CHECK_OK(edo_sleep(EDO_MS(1)))

static inline edo_buffer_pool *new_pool(size_t buffer_size, size_t limit) {
    edo_buffer_pool *pool = NULL;
    CHECK_OK(edo_buffer_pool_new(
        &pool, &(edo_buffer_pool_options){.buffer_size = buffer_size, .limit = limit}));
    return pool;
}

static inline edo_reader *new_reader(edo_stream *stream, edo_reader_options options) {
    edo_reader *reader = NULL;
    CHECK_OK(edo_reader_new(&reader, stream, &options));
    return reader;
}

static inline edo_writer *new_writer(edo_stream *stream, size_t buffer_size) {
    edo_writer *writer = NULL;
    CHECK_OK(edo_writer_new(&writer, stream, &(edo_writer_options){.buffer_size = buffer_size}));
    return writer;
}

static inline int select_one(edo_case only) {
    int rc = edo_select(&only, 1);
    return rc < 0 ? rc : only.result;
}

/* Closes it with a byte unread. */
static inline void reset(edo_stream *stream, edo_stream *peer) {
    SEND(peer, "?");
    CHECK_OK(select_one(edo_on_readable(stream)));
    edo_stream_close(stream);
}

static inline void expect_text(edo_stream *stream, const char *text) {
    char got[256] = "";
    CHECK_OK(edo_read_exact(stream, got, strlen(text), NULL));
    CHECK_HAS(got, text);
}

static inline void discard(edo_stream *stream, size_t count) {
    for (char piece[16 << 10]; count > 0;) {
        ssize_t size = edo_read(stream, piece, count < sizeof piece ? count : sizeof piece);
        CHECK_GE(size, 1);
        count -= (size_t)size;
    }
}

#endif
