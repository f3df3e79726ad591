/* Sequences of calls on a buffered writer, and on a buffered reader at the other end.
 *
 * How much one read returns is open, and so is how far the reader has read ahead. That is printed
 * only after a call that had to take all there was. */
#include "tests/differential/play.h"

#include <edo/buffered.h>

enum { LARGEST_ITEM = 300, MOST_ITEMS = 24, EVERYTHING = 100000 };

enum shape { LINE, UNTIL, FRAME, EXACT, PEEK, BYTES, SHAPES };

struct request {
    enum shape shape;
    size_t size; /* the limit, or the count */
    bool waits;
    edo_view item;
    char bytes[LARGEST_ITEM];
};

static struct conversation {
    edo_stream *sender, *receiver;
    edo_writer *writer, *replies;
    edo_reader *reader;
    unsigned items;
    /* Most items and requests have one shape, so that they match. */
    enum shape shape;
    const char *delimiter;
    edo_prefix prefix;
    edo_task *task;
    struct request request; /* the task's */
} talk;

static size_t draw_size(void) {
    static const size_t limits[] = {2, 20, 20, LARGEST_ITEM};
    return below(ONE_OF(limits));
}

static enum shape draw_shape(void) {
    return below(5) ? talk.shape : (enum shape)below(SHAPES);
}

/* ---- Reading ---- */

static int read_bytes(struct request *request) {
    ssize_t count = 0;
    edo_view *item = &request->item;
    item->data = request->bytes;
    do
        count =
            edo_reader_read(talk.reader, request->bytes + item->size, request->size - item->size);
    while (count > 0 && (item->size += (size_t)count) < request->size);
    return count > 0 ? 1 : (int)count;
}

static int perform(void *arg) {
    struct request *request = arg;
    edo_view *item = &request->item;
    size_t size = request->size;
    bool waits = request->waits;
    switch (request->shape) {
    case LINE: return (waits ? edo_reader_line : edo_reader_try_line)(talk.reader, item, size);
    case UNTIL:
        return (waits ? edo_reader_until : edo_reader_try_until)(talk.reader, item, talk.delimiter,
                                                                 strlen(talk.delimiter), size);
    case FRAME:
        return (waits ? edo_reader_frame : edo_reader_try_frame)(talk.reader, item, talk.prefix,
                                                                 size);
    case EXACT: return (waits ? edo_reader_exact : edo_reader_try_exact)(talk.reader, item, size);
    case PEEK: return (waits ? edo_reader_peek : edo_reader_try_peek)(talk.reader, item, size);
    default: return read_bytes(request);
    }
}

static void report(const struct request *request, int rc) {
    static const char *const names[SHAPES] = {"line", "until", "frame", "exact", "peek", "read"};
    char call[32];
    (void)snprintf(call, sizeof call, "reader_%s%s", request->waits ? "" : "try_",
                   names[request->shape]);
    bool peeked = request->shape == PEEK && rc == 1;
    size_t size = peeked ? request->size : request->item.size;
    bool took_all = rc < 0 && rc != -EMSGSIZE && rc != -EBUSY;
    NOTE(rc, call, "%zu: %zu, %08x, %zu left", request->size, size,
         digest(request->item.data, size), took_all ? edo_reader_buffered(talk.reader) : 0);
    if (peeked) NOTE(edo_reader_consume(talk.reader, size / 2), "reader_consume", "%zu", size / 2);
}

static void finish_job(void) {
    if (talk.task) report(&talk.request, end_job(&talk.task));
}

static void report_job(void) {
    settle_between(talk.sender, talk.receiver);
    if (edo_task_finished(talk.task)) finish_job();
}

static struct request draw_request(bool waits) {
    enum shape shape = draw_shape();
    bool is_generous = shape <= FRAME && below(4);
    return (struct request){.shape = shape == BYTES && !waits ? EXACT : shape,
                            .size = is_generous ? EVERYTHING : draw_size(),
                            .waits = waits};
}

static void read_at_once(void) {
    struct request request = draw_request(false);
    report(&request, perform(&request));
}

/* After this, how far the reader has read ahead is no longer open. */
static void read_ahead(void) {
    finish_job();
    struct request request = {.shape = PEEK, .size = EVERYTHING};
    report(&request, perform(&request));
}

static void start_or_cancel_read(void) {
    if (talk.task) {
        finish_job();
        return;
    }
    talk.request = draw_request(true);
    REQUIRE(edo_spawn(&talk.task, perform, &talk.request, NULL) == 0);
}

/* The reader flushes the reply if it must turn to the stream. The sender never reads it, so its
 * close is a reset from then on. */
static void reply_and_read(void) {
    read_ahead();
    NOTE(edo_writer_write(talk.replies, "ok", 2), "writer_write", "a reply");
    start_or_cancel_read();
    report_job();
    size_t left = edo_writer_buffered(talk.replies);
    NOTE(edo_writer_try_flush(talk.replies), "writer_try_flush", "%zu of a reply", left);
}

static void poll_or_trim(void) {
    if (below(3) == 0) edo_reader_trim(talk.reader);
    NOTE(try_case(edo_on_input(talk.reader)), "on_input", "of the reader");
}

/* ---- Writing ---- */

static void flush(void) {
    bool waits = below(2);
    NOTE((waits ? edo_writer_flush : edo_writer_try_flush)(talk.writer),
         waits ? "writer_flush" : "writer_try_flush", "%zu left", edo_writer_buffered(talk.writer));
}

/* Now and then it holds a terminator, or a part of one. */
static void draw_text(char *text, size_t size) {
    for (size_t i = 0; i < size; i++) text[i] = (below(30) ? "abcd" : "\r\n--")[below(4)];
}

static void write_item(void) {
    if (talk.items++ >= MOST_ITEMS) return;
    char text[LARGEST_ITEM];
    size_t size = draw_size();
    draw_text(text, size);
    size_t first = below(size + 1);
    struct iovec parts[] = {{text, first}, {text + first, size - first}};
    bool other = below(2);
    switch (draw_shape()) {
    case LINE:
        NOTE(edo_writer_printf(talk.writer, "%.*s%s", (int)size, text, other ? "\r\n" : "\n"),
             "writer_printf", "a line of %zu", size);
        break;
    case UNTIL:
        parts[1] = (struct iovec){(char *)talk.delimiter, strlen(talk.delimiter)};
        NOTE(edo_writer_writev(talk.writer, parts, 2), "writer_writev", "%zu", first);
        break;
    case FRAME:
        NOTE(other ? edo_writer_framev(talk.writer, talk.prefix, parts, 2)
                   : edo_writer_frame(talk.writer, talk.prefix, text, size),
             other ? "writer_framev" : "writer_frame", "%zu", size);
        break;
    default: NOTE(edo_writer_write(talk.writer, text, size), "writer_write", "%zu", size);
    }
    /* The item may have caused a flush. Whether the next meets its reset must not be a race. */
    report_job();
    if (below(2)) flush();
}

/* ---- The whole sequence ---- */

/* A close is a reset if bytes are unread, so the receiver's must not depend on the reader. */
static void end_a_side(void) {
    if (below(3)) return;
    if (below(3)) {
        end_somehow(talk.sender, "the sender");
        return;
    }
    read_ahead();
    if (below(2)) NOTE(edo_write(talk.sender, "x", 1), "write", "past the writer");
    report_job();
    end_somehow(talk.receiver, "the receiver");
}

static void begin(void) {
    static const char *const delimiters[] = {"-", "--", "\r\n\r\n"};
    static const size_t buffer_sizes[] = {0, 16, 100};
    talk = (struct conversation){0};
    talk.shape = (enum shape)below(SHAPES);
    talk.delimiter = ONE_OF(delimiters);
    uint64_t width = 1 + below(8);
    talk.prefix = below(2) ? EDO_PREFIX_BE(width) : EDO_PREFIX_LE(width);
    connect_somehow(&talk.sender, &talk.receiver);

    edo_writer_options writing = {.buffer_size = ONE_OF(buffer_sizes)};
    REQUIRE(edo_writer_new(&talk.writer, talk.sender, &writing) == 0);
    REQUIRE(edo_writer_new(&talk.replies, talk.receiver, NULL) == 0);
    EDO_AUTO(edo_buffer_pool) pool = NULL;
    edo_buffer_pool_options pooling = {.buffer_size = ONE_OF(buffer_sizes), .limit = 1};
    if (below(3) == 0) REQUIRE(edo_buffer_pool_new(&pool, &pooling) == 0);
    edo_reader_options reading = {
        .buffer_size = pool ? 0 : pooling.buffer_size, .pool = pool, .flushes = talk.replies};
    REQUIRE(edo_reader_new(&talk.reader, talk.receiver, &reading) == 0);
}

void play_buffered(void) {
    static const struct step steps[] = {
        {write_item, 8},     {flush, 1},        {read_at_once, 5}, {start_or_cancel_read, 5},
        {reply_and_read, 1}, {poll_or_trim, 1}, {end_a_side, 2}};
    begin();
    take_steps(steps, COUNT(steps), report_job);
    read_ahead();
    edo_reader_unref(talk.reader);
    edo_writer_unref(talk.writer);
    edo_writer_unref(talk.replies);
    discard(&talk.sender);
    discard(&talk.receiver);
}
