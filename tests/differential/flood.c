/* A connection whose buffers are full. How much they hold is Linux's choice, and is not printed. */
#include "tests/differential/play.h"

/* Beyond what any buffers hold. */
#define ENDLESS (UINT64_C(1) << 30)

struct flow {
    edo_stream *from, *to;
    uint64_t written;
    char pattern[2 * LARGEST_TRANSFER]; /* the same bytes twice, so that any piece is in it */
};

static const char *pattern_at(const struct flow *flow, uint64_t position) {
    return flow->pattern + position % LARGEST_TRANSFER;
}

static int write_until_error(struct flow *flow,
                             ssize_t (*write)(edo_stream *stream, const void *data, size_t size)) {
    while (flow->written < ENDLESS) {
        ssize_t count = write(flow->from, pattern_at(flow, flow->written), LARGEST_TRANSFER);
        if (count < 0) return (int)count;
        flow->written += (uint64_t)count;
    }
    return 0;
}

static int keep_writing(void *flow) {
    return write_until_error(flow, edo_write);
}

static void drain(const struct flow *flow) {
    static char buffer[LARGEST_TRANSFER];
    uint64_t total = 0;
    bool intact = true;
    ssize_t count = 0;
    while ((count = edo_read(flow->to, buffer, sizeof buffer)) > 0) {
        intact &= memcmp(buffer, pattern_at(flow, total), (size_t)count) == 0;
        total += (uint64_t)count;
    }
    NOTE(count, "drain", "%s", intact && total == flow->written ? "everything" : "not everything");
}

static void end_while_writing(struct flow *flow) {
    EDO_AUTO(edo_task) writer = NULL;
    REQUIRE(edo_spawn(&writer, keep_writing, flow, NULL) == 0);
    settle();
    if (below(2)) NOTE(edo_stream_shutdown(flow->to), "shutdown", "the reader");
    settle();

    static const char *const endings[] = {"the reader closes", "it closes", "it shuts down"};
    uint64_t ending = below(COUNT(endings));
    if (ending == 2)
        NOTE(edo_stream_shutdown(flow->from), "shutdown", "the writer");
    else
        edo_stream_close(ending == 0 ? flow->to : flow->from);
    int result = 0;
    REQUIRE(edo_join(writer, &result) == 0);
    NOTE(result, "blocked_write", "when %s", endings[ending]);
    if (ending > 0) drain(flow);
}

void flood(const char *host) {
    static struct flow flow;
    flow.written = 0;
    memcpy(flow.pattern, random_bytes(LARGEST_TRANSFER), LARGEST_TRANSFER);
    memcpy(flow.pattern + LARGEST_TRANSFER, flow.pattern, LARGEST_TRANSFER);

    connect_on(host, &flow.from, &flow.to);
    NOTE(write_until_error(&flow, edo_try_write), "flood", "%s", host ? host : "a pair");
    end_while_writing(&flow);
    edo_stream_unref(EDO_STEAL(flow.from));
    edo_stream_unref(EDO_STEAL(flow.to));
}
