/* The buffered writer. All that can fail or wait comes before an item's first byte is copied, and
 * the stream is written only from the buffer, so an item is accepted whole or not at all. */
#include "runtime/buffered/buffered.h"
#include "runtime/util/alloc.h"

#include <stdio.h>

struct edo_writer {
    edo__refs refs;
    edo__busy busy;
    int error; /* with which the stream failed, or 0 */
    char *data;
    size_t start, end, capacity;
    size_t buffer_size;
    edo_stream *stream; /* referenced */
};

int edo_writer_new(edo_writer **out, edo_stream *stream, const edo_writer_options *options) {
    edo_writer_options given = options ? *options : (edo_writer_options){0};
    if (!out || !stream || given.buffer_size > EDO_MAX_BUFFER_SIZE ||
        !EDO__RESERVED_IS_ZERO(&given))
        return -EINVAL;
    edo_writer *writer = edo__alloc(sizeof *writer);
    if (!writer) return -ENOMEM;
    *writer = (edo_writer){
        .refs = 1,
        .buffer_size = given.buffer_size ? given.buffer_size : EDO__DEFAULT_BUFFER_SIZE,
        .stream = edo_stream_ref(stream),
    };
    *out = writer;
    return 0;
}

static void writer_free(edo_writer *writer) {
    edo_stream_unref(writer->stream);
    edo__free(writer->data);
    edo__free(writer);
}

EDO__DEFINE_HANDLE(edo_writer, writer_free)

size_t edo_writer_buffered(const edo_writer *writer) {
    return writer ? writer->end - writer->start : 0;
}

static inline int begin(edo_writer *writer, bool waits) {
    int rc = writer ? edo__buffered_begin(&writer->busy, waits) : -EINVAL;
    return rc == 0 && writer->error ? edo__buffered_end(&writer->busy, writer->error) : rc;
}

/* ---- Flushing ---- */

static int drain(edo_writer *writer, bool waits) {
    while (writer->start < writer->end) {
        ssize_t sent = (waits ? edo_write : edo_try_write)(
            writer->stream, writer->data + writer->start, writer->end - writer->start);
        if (edo__is_fatal(sent)) writer->error = (int)sent;
        if (sent < 0) return (int)sent;
        writer->start += (size_t)sent;
    }
    edo__free(EDO_STEAL(writer->data));
    writer->start = writer->end = writer->capacity = 0;
    return 0;
}

static int flush(edo_writer *writer, bool waits) {
    int rc = begin(writer, waits);
    return rc < 0 ? rc : edo__buffered_end(&writer->busy, drain(writer, waits));
}

int edo_writer_flush(edo_writer *writer) {
    return flush(writer, true);
}

int edo_writer_try_flush(edo_writer *writer) {
    return flush(writer, false);
}

/* ---- Accepting ---- */

static size_t room(const edo_writer *writer) {
    return writer->capacity - writer->end;
}

/* A large item gets room to spare, so that what follows it needs no write of its own. */
static int flush_and_allocate(edo_writer *writer, size_t size) {
    /* More is coming, so the task had better keep its turn than join others' sends in a batch. */
    int rc = drain(writer, edo__self()->runtime->wraps_network);
    if (rc == -EAGAIN) rc = drain(writer, true);
    if (rc < 0) return rc;
    assert(!writer->data);
    assert(writer->end == 0);
    size_t capacity = writer->buffer_size + (size > writer->buffer_size ? size : 0);
    writer->data = edo__alloc(capacity);
    if (!writer->data) return -ENOMEM;
    writer->capacity = capacity;
    return 0;
}

/* The prefix may be 0, for none. */
static inline int measure(edo_prefix prefix, const struct iovec *parts, size_t count, size_t *out) {
    size_t width = edo__prefix_width(prefix);
    size_t size = 0;
    if (!parts && count > 0) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].iov_base && parts[i].iov_len > 0) return -EINVAL;
        if (parts[i].iov_len > EDO__MAX_ALLOCATION - size) return -EMSGSIZE;
        size += parts[i].iov_len;
    }
    *out = size;
    return prefix && width < sizeof size && size >> 8 * width ? -EMSGSIZE : 0;
}

EDO__INLINE int put(edo_writer *writer, edo_prefix prefix, const struct iovec *parts,
                    size_t count) {
    size_t width = edo__prefix_width(prefix);
    size_t size = 0;
    int rc = measure(prefix, parts, count, &size);
    if (rc == 0) rc = begin(writer, true);
    if (rc < 0) return rc;
    if (width + size > room(writer)) rc = flush_and_allocate(writer, width + size);
    if (rc < 0) return edo__buffered_end(&writer->busy, rc);

    assert(width + size <= room(writer));
    for (size_t i = 0; i < width; i++)
        writer->data[writer->end++] = (char)(size >> edo__prefix_shift(prefix, i));
    for (size_t i = 0; i < count; i++) {
        if (parts[i].iov_len == 0) continue;
        memcpy(writer->data + writer->end, parts[i].iov_base, parts[i].iov_len);
        writer->end += parts[i].iov_len;
    }
    return edo__buffered_end(&writer->busy, 0);
}

EDO__OUTLINED int put_one(edo_writer *writer, const void *data, size_t size) {
    return put(writer, 0, &(struct iovec){(void *)data, size}, 1);
}

int edo_writer_write(edo_writer *writer, const void *data, size_t size) {
    edo_task *self = edo__self();
    if (EDO__UNLIKELY(!writer || !data || !edo__buffered_is_clear(&writer->busy, self) ||
                      size == 0 || size > room(writer) || writer->error))
        return put_one(writer, data, size);
    self->calls_since_yield++;
    char *to = writer->data + writer->end;
    writer->end += size;
    memcpy(to, data, size);
    return 0;
}

int edo_writer_writev(edo_writer *writer, const struct iovec *parts, size_t count) {
    return put(writer, 0, parts, count);
}

int edo_writer_frame(edo_writer *writer, edo_prefix prefix, const void *data, size_t size) {
    return edo_writer_framev(writer, prefix, &(struct iovec){(void *)data, size}, 1);
}

int edo_writer_framev(edo_writer *writer, edo_prefix prefix, const struct iovec *parts,
                      size_t count) {
    return edo__prefix_valid(prefix) ? put(writer, prefix, parts, count) : -EINVAL;
}

/* The text is measured anew after a wait, during which a string among the arguments may change. */
EDO__PRINTF(2, 0) static int print(edo_writer *writer, const char *format, va_list arguments) {
    for (size_t size = 0;;) {
        int rc = size < room(writer) ? 0 : flush_and_allocate(writer, size + 1);
        if (rc < 0) return rc;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(writer->data + writer->end, room(writer), format, copy);
        va_end(copy);
        if (length < 0) return -EINVAL;
        size = (size_t)length;
        if (size >= room(writer)) continue;
        writer->end += size;
        return 0;
    }
}

int edo_writer_vprintf(edo_writer *writer, const char *format, va_list arguments) {
    int rc = format ? begin(writer, true) : -EINVAL;
    return rc < 0 ? rc : edo__buffered_end(&writer->busy, print(writer, format, arguments));
}

int edo_writer_printf(edo_writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int rc = edo_writer_vprintf(writer, format, arguments);
    va_end(arguments);
    return rc;
}
