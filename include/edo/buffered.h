/* A buffered reader and writer, for lines, delimited items and length-prefixed frames.
 *
 * Each holds a reference to its stream, and serves one task at a time. Tasks on different workers
 * that share one without a lock have a data race, though a call made while another task waits in
 * one gets -EBUSY. Once the stream has failed, later calls repeat its error. */
#ifndef EDO_BUFFERED_H
#define EDO_BUFFERED_H

#include <edo/buffer.h>

#include <stdarg.h>
#include <sys/uio.h>

typedef struct edo_reader edo_reader;
typedef struct edo_writer edo_writer;

/* The number in front of a frame, which counts the bytes after it: 1 to 8 bytes wide, and big- or
 * little-endian. */
typedef unsigned edo_prefix;
#define EDO_PREFIX_BE(width) ((edo_prefix)(width) << 2 | 1U)
#define EDO_PREFIX_LE(width) ((edo_prefix)(width) << 2 | 2U)

/* ---- Reading ---- */

/* Bytes in a reader's buffer, with no alignment. They last until the next call that reads from that
 * reader, trims it or selects on it, even one that fails. */
typedef struct {
    const char *data;
    size_t size;
} edo_view;

#define EDO_MAX_DELIMITER 128

typedef struct {
    /* Default: 16 KiB. A larger item gets more memory as its bytes come, and never before. */
    size_t buffer_size;
    /* In place of buffer_size. The reader then holds a buffer only while it has input, and waits
     * for one as edo_read_pooled does. */
    edo_buffer_pool *pool;
    /* A waiting call flushes this writer before it reads from the stream, and fails if that fails.
     * Replies to pipelined requests then leave together, and none is held back. */
    edo_writer *flushes;
    uint64_t reserved[6];
} edo_reader_options;

EDO_API int edo_reader_new(edo_reader **out, edo_stream *stream, const edo_reader_options *options);

/* These wait for one item, and give:
 *
 *     1          the item is in *out
 *     0          the stream ended cleanly, between items
 *     -ENODATA   it ended inside an item
 *     -EMSGSIZE  the item has more than limit bytes, without its terminator or prefix
 *
 * A call that fails consumes nothing: what has come stays buffered, for any later call. */

/* Up to LF or CRLF. That is left out, and a zero byte follows the view. */
EDO_API int edo_reader_line(edo_reader *reader, edo_view *out, size_t limit);
/* The same for a delimiter of 1 to EDO_MAX_DELIMITER bytes. */
EDO_API int edo_reader_until(edo_reader *reader, edo_view *out, const void *delimiter,
                             size_t delimiter_size, size_t limit);
EDO_API int edo_reader_frame(edo_reader *reader, edo_view *out, edo_prefix prefix, size_t limit);
/* These two buffer count bytes with no other limit, so check a count that came from a peer. A count
 * of 0 gives 1. */
EDO_API int edo_reader_exact(edo_reader *reader, edo_view *out, size_t count);
/* Shows all that is buffered, once that is at least count bytes, and consumes nothing. */
EDO_API int edo_reader_peek(edo_reader *reader, edo_view *out, size_t count);

/* These give -EAGAIN where the others would wait. */
EDO_API int edo_reader_try_line(edo_reader *reader, edo_view *out, size_t limit);
EDO_API int edo_reader_try_until(edo_reader *reader, edo_view *out, const void *delimiter,
                                 size_t delimiter_size, size_t limit);
EDO_API int edo_reader_try_frame(edo_reader *reader, edo_view *out, edo_prefix prefix,
                                 size_t limit);
EDO_API int edo_reader_try_exact(edo_reader *reader, edo_view *out, size_t count);
EDO_API int edo_reader_try_peek(edo_reader *reader, edo_view *out, size_t count);

/* Ready when a try_ call is worth making: bytes are buffered, or the stream is readable. Bytes that
 * the last call found too few do not count, so a loop does not spin on half an item. It consumes
 * nothing. Its result is 0 or an error, and either way the try_ call tells more. */
EDO_API edo_case edo_on_input(edo_reader *reader);

/* As edo_read, beginning with what is buffered. A large read bypasses an empty buffer. */
EDO_API ssize_t edo_reader_read(edo_reader *reader, void *buffer, size_t size);
/* Drops buffered bytes, and leaves views intact. -EINVAL if there are fewer. */
EDO_API int edo_reader_consume(edo_reader *reader, size_t count);
/* The bytes that have come and are not consumed, which may be only part of an item. 0 for NULL. */
EDO_API size_t edo_reader_buffered(const edo_reader *reader);
/* Gives back the memory that buffered bytes do not need, before a long wait for something else. */
EDO_API void edo_reader_trim(edo_reader *reader);

EDO_API edo_reader *edo_reader_ref(edo_reader *reader);
EDO_API void edo_reader_unref(edo_reader *reader);
EDO_DEFINE_AUTO(edo_reader, edo_reader_unref)

/* ---- Writing ---- */

typedef struct {
    size_t buffer_size; /* default: 16 KiB; a larger item gets its own size on top of that */
    uint64_t reserved[6];
} edo_writer_options;

/* A writer holds a buffer only from a write to the end of the next flush. */
EDO_API int edo_writer_new(edo_writer **out, edo_stream *stream, const edo_writer_options *options);

/* These copy one item into the buffer, and wait for a flush first if it does not fit. They give 0
 * with all of the item accepted, or an error with none of it, so a call that timed out can be made
 * again. */
EDO_API int edo_writer_write(edo_writer *writer, const void *data, size_t size);
EDO_API int edo_writer_writev(edo_writer *writer, const struct iovec *parts, size_t count);
EDO_API __attribute__((format(printf, 2, 3))) int edo_writer_printf(edo_writer *writer,
                                                                    const char *format, ...);
EDO_API __attribute__((format(printf, 2, 0))) int
edo_writer_vprintf(edo_writer *writer, const char *format, va_list arguments);
/* -EMSGSIZE if the prefix is too narrow for the size. */
EDO_API int edo_writer_frame(edo_writer *writer, edo_prefix prefix, const void *data, size_t size);
EDO_API int edo_writer_framev(edo_writer *writer, edo_prefix prefix, const struct iovec *parts,
                              size_t count);

/* Waits until the stream has taken all that was accepted. After a timeout or an abort the next
 * flush goes on from the byte at which this one stopped. */
EDO_API int edo_writer_flush(edo_writer *writer);
EDO_API int edo_writer_try_flush(edo_writer *writer);         /* -EAGAIN if some is left */
EDO_API size_t edo_writer_buffered(const edo_writer *writer); /* 0 for NULL */

EDO_API edo_writer *edo_writer_ref(edo_writer *writer);
EDO_API void edo_writer_unref(edo_writer *writer); /* the last one discards what is not flushed */
EDO_DEFINE_AUTO(edo_writer, edo_writer_unref)

#endif
