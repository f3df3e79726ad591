/* The buffered reader against a model that sees the whole stream at once, and the writer against
 * the reader: an item that is written back gives the bytes that it was read from.
 *
 * The input's first line sets the buffers' size, the pieces and the pool, with a byte each, and
 * then has calls of three bytes each, which are made round and round. The rest is the stream. A
 * wrapped provider delivers that, since the kernel would choose the pieces itself. */
#include "tests/fuzz/fuzz.h"

#include <edo/edo.h>

enum { SETTINGS = 3, CALL_SIZE = 3, MAX_CALLS = 300 };

static edo_stream *stream;

/* ---- The wire ---- */

static struct wire {
    const char *bytes;
    size_t size, delivered;
    unsigned pieces, turn;
    const char *expected; /* of the writer */
} wire;

static size_t next_piece(size_t most) {
    size_t piece = 1 + wire.turn++ * 7 % (wire.pieces + 1);
    return piece < most ? piece : most;
}

static ssize_t deliver(void *context, edo_op *op, int socket, void *buffer, size_t size) {
    size_t left = wire.size - wire.delivered;
    size = next_piece(size < left ? size : left);
    memcpy(buffer, wire.bytes + wire.delivered, size);
    wire.delivered += size;
    return (ssize_t)size;
}

static ssize_t try_deliver(void *context, int socket, void *buffer, size_t size) {
    return wire.turn++ % 3 == 0 ? -EAGAIN : deliver(context, NULL, socket, buffer, size);
}

static int always_ready(void *context, int socket, short events) {
    return 0;
}

static ssize_t compare(void *context, edo_op *op, int socket, const void *data, size_t size) {
    size = next_piece(size);
    REQUIRE(memcmp(data, wire.expected, size) == 0);
    wire.expected += size;
    return (ssize_t)size;
}

static void wrap(edo_providers *providers, void *arg) {
    providers->network->read = deliver;
    providers->network->try_read = try_deliver;
    providers->network->try_poll = always_ready;
    providers->network->write = compare;
}

/* ---- The model ---- */

enum kind { LINE, UNTIL, FRAME, EXACT, PEEK, KINDS };

struct call {
    enum kind kind;
    bool waits, little_endian;
    size_t width; /* of the prefix, or of the delimiter, which is the stream's own beginning */
    size_t limit; /* or the count */
};

struct outcome {
    int result;
    size_t before, size, after;
};

static struct call call_of(const unsigned char *code) {
    struct call call = {code[0] % KINDS, code[0] & 32, code[1] & 8, 1 + code[1] % 8U,
                        .limit = code[2] == '~' ? SIZE_MAX : (unsigned char)(code[2] - '0')};
    if (call.kind == UNTIL && call.width > wire.size) call.kind = LINE;
    return call;
}

static struct outcome model_line(const char *bytes, size_t left, size_t limit) {
    size_t end = 0;
    while (end < left && bytes[end] != '\n') end++;
    size_t size = end > 0 && bytes[end - 1] == '\r' ? end - 1 : end;
    if (size > limit) return (struct outcome){.result = -EMSGSIZE};
    return (struct outcome){end < left, .size = size, .after = end + 1 - size};
}

static struct outcome model_until(const char *bytes, size_t left, struct call call) {
    for (size_t size = 0; size + call.width <= left; size++) {
        if (memcmp(bytes + size, wire.bytes, call.width) == 0)
            return (struct outcome){1, .size = size, .after = call.width};
        if (size == call.limit) return (struct outcome){.result = -EMSGSIZE};
    }
    return (struct outcome){0};
}

static struct outcome model_frame(const char *bytes, size_t left, struct call call) {
    if (left < call.width) return (struct outcome){0};
    size_t size = 0;
    for (size_t i = 0; i < call.width; i++)
        size = size << 8 | (unsigned char)bytes[call.little_endian ? call.width - 1 - i : i];
    if (size > call.limit) return (struct outcome){.result = -EMSGSIZE};
    return (struct outcome){size <= left - call.width, call.width, .size = size};
}

static struct outcome model(const char *bytes, size_t left, struct call call) {
    struct outcome outcome = {call.limit <= left, .size = call.limit};
    if (call.kind == LINE) outcome = model_line(bytes, left, call.limit);
    if (call.kind == UNTIL) outcome = model_until(bytes, left, call);
    if (call.kind == FRAME) outcome = model_frame(bytes, left, call);
    if (outcome.result == 0 && left > 0) outcome.result = -ENODATA;
    return outcome;
}

/* ---- The real thing ---- */

static edo_prefix prefix_of(struct call call) {
    return call.little_endian ? EDO_PREFIX_LE(call.width) : EDO_PREFIX_BE(call.width);
}

#define READ(name, ...) \
    (call.waits ? edo_reader_##name : edo_reader_try_##name)(reader, view, __VA_ARGS__)

static int read_item(edo_reader *reader, struct call call, edo_view *view) {
    switch (call.kind) {
    case LINE: return READ(line, call.limit);
    case UNTIL: return READ(until, wire.bytes, call.width, call.limit);
    case FRAME: return READ(frame, prefix_of(call), call.limit);
    case EXACT: return READ(exact, call.limit);
    default: return READ(peek, call.limit);
    }
}

static void write_item(edo_writer *writer, struct call call, edo_view view, size_t after) {
    const char *terminator = call.kind == LINE ? &"\r\n"[2 - after] : wire.bytes;
    struct iovec parts[] = {{(char *)view.data, view.size}, {(char *)terminator, after}};
    REQUIRE(0 == (call.kind == FRAME ? edo_writer_framev(writer, prefix_of(call), parts, 1)
                                     : edo_writer_writev(writer, parts, 2)));
}

/* Gives the count of bytes that it consumed. */
static size_t step(edo_reader *reader, edo_writer *writer, struct call call, size_t consumed) {
    const char *bytes = wire.bytes + consumed;
    struct outcome outcome = model(bytes, wire.size - consumed, call);
    edo_view view = {0};
    int result = read_item(reader, call, &view);
    REQUIRE(result == outcome.result || (result == -EAGAIN && !call.waits));
    if (result == -EAGAIN && call.little_endian) edo_reader_trim(reader);
    if (result != 1) return 0;
    REQUIRE(view.size == (call.kind == PEEK ? wire.delivered - consumed : outcome.size));
    REQUIRE(view.size >= outcome.size && memcmp(view.data, bytes + outcome.before, view.size) == 0);
    REQUIRE(outcome.after == 0 || view.data[view.size] == '\0');
    if (call.kind == PEEK) {
        view.size = outcome.size = call.width - 1 < view.size ? call.width - 1 : view.size;
        REQUIRE(edo_reader_consume(reader, view.size) == 0);
    }
    write_item(writer, call, view, outcome.after);
    return outcome.before + outcome.size + outcome.after;
}

static void check(char *input, size_t size) {
    const unsigned char *code = (const unsigned char *)input;
    const char *newline = memchr(input, '\n', size);
    if (!newline || newline - input < SETTINGS + CALL_SIZE) return;
    size_t calls = (size_t)(newline - input - SETTINGS) / CALL_SIZE;
    wire = (struct wire){newline + 1, size - (size_t)(newline + 1 - input), .pieces = code[1] % 48U,
                         .expected = newline + 1};

    size_t buffer_size = 1 + code[0] % 48U;
    EDO_AUTO(edo_buffer_pool) pool = NULL;
    EDO_AUTO(edo_writer) writer = NULL;
    EDO_AUTO(edo_reader) reader = NULL;
    if (code[2] % 2)
        REQUIRE(!edo_buffer_pool_new(&pool, &(edo_buffer_pool_options){buffer_size, .limit = 1}));
    REQUIRE(!edo_writer_new(&writer, stream, &(edo_writer_options){.buffer_size = buffer_size}));
    REQUIRE(!edo_reader_new(
        &reader, stream, &(edo_reader_options){pool ? 0 : buffer_size, pool, .flushes = writer}));
    size_t consumed = 0;
    for (size_t i = 0, in_vain = 0; i < MAX_CALLS && in_vain < 4 * calls; i++) {
        size_t count =
            step(reader, writer, call_of(code + SETTINGS + i % calls * CALL_SIZE), consumed);
        consumed += count;
        in_vain = count ? 0 : in_vain + 1;
        REQUIRE(edo_reader_buffered(reader) == wire.delivered - consumed);
    }
    REQUIRE(edo_writer_flush(writer) == 0 && wire.expected == wire.bytes + consumed);
    edo_reader_unref(EDO_STEAL(reader));
    REQUIRE(edo_buffer_pool_in_use(pool) == 0);
}

static int argument_count;

static int drive_in_task(void *argv) {
    EDO_AUTO(edo_listener) listener = NULL;
    char address[32];
    REQUIRE(edo_tcp_listen(&listener, "127.0.0.1:0", NULL) == 0);
    snprintf(address, sizeof address, "127.0.0.1:%d", edo_listener_port(listener));
    REQUIRE(edo_tcp_connect(&stream, address, NULL) == 0);
    int status = drive(argument_count, argv, check);
    edo_stream_unref(stream);
    return status;
}

int main(int argc, char **argv) {
    argument_count = argc;
    edo_options options = {.workers = 1, .stack_size = 8 << 20, .wrap_providers = wrap};
    return edo_run(drive_in_task, (void *)argv, &options) != 0;
}
