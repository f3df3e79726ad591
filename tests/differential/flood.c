/* A connection whose buffers are full, and whose reader is slow, stopped, half-closed or resets.
 * Or its writer ends it, and may lose what the window had no room for. How much they hold is
 * Linux's choice, and is not printed. */
#include "tests/differential/play.h"

#include <linux/tcp.h>

/* Beyond what any buffers hold. */
#define ENDLESS (UINT64_C(1) << 30)

struct flow {
    edo_stream *from, *to;
    uint64_t written, read;
    bool intact;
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

static ssize_t write_in_two(edo_stream *stream, const void *data, size_t size) {
    const struct iovec parts[] = {{(void *)data, 16}, {(char *)data + 16, size - 16}};
    return edo_writev(stream, parts, COUNT(parts));
}

static int keep_writing(void *flow) {
    return write_until_error(flow, edo_write);
}

static int keep_writing_vectors(void *flow) {
    return write_until_error(flow, write_in_two);
}

static ssize_t read_piece(struct flow *flow, size_t size) {
    static char buffer[LARGEST_TRANSFER];
    ssize_t count = edo_read(flow->to, buffer, size);
    if (count <= 0) return count;
    flow->intact &= memcmp(buffer, pattern_at(flow, flow->read), (size_t)count) == 0;
    flow->read += (uint64_t)count;
    return count;
}

static void drain(struct flow *flow) {
    ssize_t count = 0;
    while ((count = read_piece(flow, LARGEST_TRANSFER)) > 0) {
    }
    NOTE(count, "drain", "%s",
         flow->intact && flow->read == flow->written ? "everything" : "not everything");
}

/* Takes more than the buffers held, so the writer has to go on in between. */
static void read_slowly(struct flow *flow) {
    size_t size = LARGEST_TRANSFER / 2 + below(LARGEST_TRANSFER / 2);
    ssize_t count = 1;
    EDO_TIMEOUT(EDO_SEC(20));
    for (uint64_t end = flow->written + LARGEST_TRANSFER; count > 0 && flow->read < end;) {
        count = read_piece(flow, size);
        REQUIRE(edo_yield() == 0);
    }
    NOTE(count < 0 ? count : count > 0, "slow_read", "%s", flow->intact ? "intact" : "damaged");
}

static void await_full_buffers(const struct flow *flow) {
    for (uint64_t before = 0; before != flow->written; settle()) before = flow->written;
}

/* The reader has stopped, so only the deadline ends the wait for room. */
static void write_to_a_stopped_reader(struct flow *flow, edo_fn write) {
    EDO_TIMEOUT(EDO_MS(1));
    NOTE(write(flow), "stalled_write", "with a deadline");
}

static void end_while_writing(struct flow *flow) {
    edo_fn write = below(2) ? keep_writing : keep_writing_vectors;
    uint64_t half_close = below(3); /* never, before the writer waits, or while it does */
    if (half_close == 1) NOTE(edo_stream_shutdown(flow->to), "shutdown", "the reader");
    if (below(3) == 0) write_to_a_stopped_reader(flow, write);
    EDO_AUTO(edo_task) writer = NULL;
    REQUIRE(edo_spawn(&writer, write, flow, NULL) == 0);
    settle();
    if (half_close == 2) NOTE(edo_stream_shutdown(flow->to), "shutdown", "the reader");
    settle();
    if (below(3) == 0) {
        read_slowly(flow);
        await_full_buffers(flow);
    }

    static const char *const endings[] = {"the reader closes", "the reader resets", "it closes",
                                          "it shuts down"};
    uint64_t ending = below(COUNT(endings));
    if (ending == 3)
        NOTE(edo_stream_shutdown(flow->from), "shutdown", "the writer");
    else if (ending == 1)
        discard(&flow->to);
    else
        edo_stream_close(ending == 0 ? flow->to : flow->from);
    int result = 0;
    REQUIRE(edo_join(writer, &result) == 0);
    NOTE(result, "blocked_write", "when %s", endings[ending]);
    if (ending > 1) drain(flow);
}

static void note_unsent(const struct flow *flow) {
    struct tcp_info info = {0};
    int rc =
        edo_stream_get_option(flow->from, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    NOTE(rc < 0 ? rc : info.tcpi_notsent_bytes > 0, "has_unsent", "in state %d", info.tcpi_state);
}

static void close_with_bytes_unsent(struct flow *flow) {
    static const char *const ways[] = {"plainly", "with input unread", "before more input",
                                       "with a linger of 0"};
    uint64_t way = below(COUNT(ways));
    if (way == 1) NOTE(edo_write(flow->to, "?", 1), "write", "to the writer");
    settle();
    if (below(3) == 0) NOTE(edo_stream_shutdown(flow->from), "shutdown", "the writer");
    settle();
    if (below(3) == 0) NOTE(edo_stream_shutdown(flow->to), "shutdown", "the reader");
    settle();
    note_unsent(flow);
    if (way == 3)
        discard(&flow->from);
    else
        edo_stream_close(flow->from);
    settle();
    if (way == 2) NOTE(edo_write(flow->to, "?", 1), "write", "to the closed writer");
    settle();
    printf("# the writer has closed %s\n", ways[way]);
    drain(flow);
    NOTE(flow->intact && flow->read > 0, "kept_a_prefix", "after a close %s", ways[way]);
}

/* Every system grants 208 KiB, and none a gigabyte. */
static void ask_for_buffer(edo_stream *stream) {
    enum { SURE = 208 << 10 };
    static const int sizes[] = {5000, 100000, SURE, SURE + 1, 4 << 20, (1 << 30) - 1};
    int name = below(2) ? SO_SNDBUF : SO_RCVBUF;
    int asked = ONE_OF(sizes);
    int got = 0;
    REQUIRE(edo_stream_set_option(stream, SOL_SOCKET, name, &asked, sizeof asked) == 0);
    REQUIRE(edo_stream_get_option(stream, SOL_SOCKET, name, &got, &(socklen_t){sizeof got}) == 0);
    NOTE(asked <= SURE ? got : got >= 2 * SURE && got / 2 <= asked && got < 1 << 30, "buffer",
         "%d: %d", name, asked);
}

void flood(const char *host) {
    static struct flow flow;
    flow.written = flow.read = 0;
    flow.intact = true;
    memcpy(flow.pattern, random_bytes(LARGEST_TRANSFER), LARGEST_TRANSFER);
    memcpy(flow.pattern + LARGEST_TRANSFER, flow.pattern, LARGEST_TRANSFER);

    connect_on(host, &flow.from, &flow.to);
    NOTE(write_until_error(&flow, edo_try_write), "flood", "%s", host ? host : "a pair");
    if (host && below(2))
        close_with_bytes_unsent(&flow);
    else
        end_while_writing(&flow);
    edo_stream_unref(EDO_STEAL(flow.from));
    edo_stream_unref(EDO_STEAL(flow.to));

    connect_on(host, &flow.from, &flow.to);
    ask_for_buffer(flow.from);
    discard(&flow.from);
    discard(&flow.to);
}
