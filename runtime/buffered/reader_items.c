/* Finds lines, delimited items, frames and counts of bytes in a reader's buffer. What a call gives
 * depends only on the stream's bytes, and not on the pieces in which they come. */
#include "runtime/buffered/reader.h"

struct request {
    /* Gives 1 with the item in *out, 0 if it needs more bytes, or -EMSGSIZE. */
    int (*find)(edo_reader *reader, struct request *request, edo_view *out);
    size_t limit; /* or the count */
    size_t max;   /* that the buffer may have to hold; find() may lower it */
    const char *delimiter;
    size_t delimiter_size;
    edo_prefix prefix;
};

static size_t add_sizes(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

/* The item is followed by `after` bytes that go with it. */
static int take(edo_reader *reader, size_t size, size_t after, edo_view *out) {
    assert(size + after <= edo__reader_size(reader));
    *out = (edo_view){reader->data + reader->start, size};
    if (after > 0) reader->data[reader->start + size] = '\0';
    edo__reader_advance(reader, size + after);
    return 1;
}

/* ---- Kinds of item ---- */

/* Gives the offset of the delimiter, or SIZE_MAX. It goes on where the last search stopped, also
 * one of an earlier call, and looks no further than the request allows. */
EDO__INLINE size_t search(edo_reader *reader, const struct request *request) {
    const char *delimiter = request->delimiter;
    size_t width = request->delimiter_size;
    assert(width <= sizeof reader->delimiter);
    size_t size = EDO__MIN(edo__reader_size(reader), request->max);
    bool resumes = reader->searched > 0 && reader->delimiter_size == width &&
                   memcmp(reader->delimiter, delimiter, width) == 0;
    size_t from = resumes ? reader->searched : 0;
    if (size < from + width) return SIZE_MAX;
    const char *bytes = reader->data + reader->start;
    const char *found = width == 1 ? memchr(bytes + from, *delimiter, size - from)
                                   : memmem(bytes + from, size - from, delimiter, width);
    if (found) return (size_t)(found - bytes);
    reader->searched = size - width + 1;
    reader->delimiter_size = width;
    memcpy(reader->delimiter, delimiter, width);
    return SIZE_MAX;
}

static inline int find_line(edo_reader *reader, struct request *request, edo_view *out) {
    size_t newline = search(reader, request);
    size_t end = EDO__MIN(newline, edo__reader_size(reader));
    /* With no LF yet, a last CR may still turn out to be the terminator's. */
    size_t size = end - (end > 0 && reader->data[reader->start + end - 1] == '\r');
    if (size > request->limit) return -EMSGSIZE;
    return newline == SIZE_MAX ? 0 : take(reader, size, newline + 1 - size, out);
}

static inline int find_delimited(edo_reader *reader, struct request *request, edo_view *out) {
    size_t size = search(reader, request);
    if (size != SIZE_MAX) return take(reader, size, request->delimiter_size, out);
    return edo__reader_size(reader) >= request->max ? -EMSGSIZE : 0;
}

static inline int find_frame(edo_reader *reader, struct request *request, edo_view *out) {
    size_t width = edo__prefix_width(request->prefix);
    if (edo__reader_size(reader) < width) return 0;
    const unsigned char *bytes = (const unsigned char *)reader->data + reader->start;
    uint64_t size = 0;
    for (size_t i = 0; i < width; i++)
        size |= (uint64_t)bytes[i] << edo__prefix_shift(request->prefix, i);
    if (size > request->limit) return -EMSGSIZE;
    request->max = add_sizes(size, width);
    if (edo__reader_size(reader) < request->max) return 0;
    edo__reader_advance(reader, width);
    return take(reader, size, 0, out);
}

static inline int find_enough(edo_reader *reader, struct request *request, edo_view *out) {
    if (edo__reader_size(reader) < request->limit) return 0;
    *out = (edo_view){reader->data ? reader->data + reader->start : "", edo__reader_size(reader)};
    return 1;
}

static inline int find_exact(edo_reader *reader, struct request *request, edo_view *out) {
    if (!find_enough(reader, request, out)) return 0;
    out->size = request->limit;
    edo__reader_advance(reader, out->size);
    return 1;
}

/* ---- The calls ---- */

/* Inlined, so that find() is too. */
EDO__INLINE int serve(edo_reader *reader, edo_view *out, struct request request, bool waits) {
    int rc = reader && out ? edo__buffered_begin(&reader->busy, waits) : -EINVAL;
    if (rc < 0) return rc;
    reader->needs_more = false;
    while ((rc = request.find(reader, &request, out)) == 0) {
        rc = edo__reader_fill(reader, request.max, waits);
        if (rc > 0) continue;
        if (rc == 0 && edo__reader_size(reader) > 0) rc = -ENODATA;
        reader->needs_more = true;
        break;
    }
    return edo__buffered_end(&reader->busy, rc);
}

EDO__OUTLINED int any_line(edo_reader *reader, edo_view *out, size_t limit, bool waits) {
    struct request request = {find_line, limit, add_sizes(limit, 2), "\n", .delimiter_size = 1};
    return serve(reader, out, request, waits);
}

/* The usual line is in the buffer already, and nothing holds the call up. */
EDO__INLINE int line(edo_reader *reader, edo_view *out, size_t limit, bool waits) {
    edo_task *self = edo__self();
    if (EDO__UNLIKELY(!reader || !out || !edo__buffered_is_clear(&reader->busy, self) ||
                      reader->searched > 0 || edo__reader_size(reader) == 0))
        return any_line(reader, out, limit, waits);
    char *bytes = reader->data + reader->start;
    size_t most = EDO__MIN(edo__reader_size(reader), add_sizes(limit, 1));
    char *newline = memchr(bytes, '\n', most);
    if (EDO__UNLIKELY(!newline)) {
        reader->searched = most;
        reader->delimiter_size = 1;
        reader->delimiter[0] = '\n';
        return any_line(reader, out, limit, waits);
    }
    char *end = newline;
    if (newline > bytes && newline[-1] == '\r') end--;
    self->calls_since_yield += waits;
    reader->start = (size_t)(newline + 1 - reader->data);
    reader->needs_more = false;
    *end = '\0';
    *out = (edo_view){bytes, (size_t)(end - bytes)};
    return 1;
}

static int until(edo_reader *reader, edo_view *out, const void *delimiter, size_t size,
                 size_t limit, bool waits) {
    if (!delimiter || size == 0 || size > EDO_MAX_DELIMITER) return -EINVAL;
    struct request request = {find_delimited, limit, add_sizes(limit, size), delimiter,
                              .delimiter_size = size};
    return serve(reader, out, request, waits);
}

static int frame(edo_reader *reader, edo_view *out, edo_prefix prefix, size_t limit, bool waits) {
    if (!edo__prefix_valid(prefix)) return -EINVAL;
    struct request request = {find_frame, limit, SIZE_MAX, .prefix = prefix};
    return serve(reader, out, request, waits);
}

static int exact(edo_reader *reader, edo_view *out, size_t count, bool waits) {
    return serve(reader, out, (struct request){find_exact, count, .max = count}, waits);
}

/* A parser may ask for one byte more each time, so the buffer must not grow by just the count. */
static int peek(edo_reader *reader, edo_view *out, size_t count, bool waits) {
    return serve(reader, out, (struct request){find_enough, count, .max = SIZE_MAX}, waits);
}

int edo_reader_line(edo_reader *reader, edo_view *out, size_t limit) {
    return line(reader, out, limit, true);
}

int edo_reader_try_line(edo_reader *reader, edo_view *out, size_t limit) {
    return line(reader, out, limit, false);
}

int edo_reader_until(edo_reader *reader, edo_view *out, const void *delimiter,
                     size_t delimiter_size, size_t limit) {
    return until(reader, out, delimiter, delimiter_size, limit, true);
}

int edo_reader_try_until(edo_reader *reader, edo_view *out, const void *delimiter,
                         size_t delimiter_size, size_t limit) {
    return until(reader, out, delimiter, delimiter_size, limit, false);
}

int edo_reader_frame(edo_reader *reader, edo_view *out, edo_prefix prefix, size_t limit) {
    return frame(reader, out, prefix, limit, true);
}

int edo_reader_try_frame(edo_reader *reader, edo_view *out, edo_prefix prefix, size_t limit) {
    return frame(reader, out, prefix, limit, false);
}

int edo_reader_exact(edo_reader *reader, edo_view *out, size_t count) {
    return exact(reader, out, count, true);
}

int edo_reader_try_exact(edo_reader *reader, edo_view *out, size_t count) {
    return exact(reader, out, count, false);
}

int edo_reader_peek(edo_reader *reader, edo_view *out, size_t count) {
    return peek(reader, out, count, true);
}

int edo_reader_try_peek(edo_reader *reader, edo_view *out, size_t count) {
    return peek(reader, out, count, false);
}
