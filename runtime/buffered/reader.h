/* The reader's buffer: reader.c fills it, and reader_items.c finds items in it.
 *
 * The bytes are normally in the base buffer, which has the configured size and is the reader's own
 * or a pool's. An item that outgrows it moves to a larger block. The base buffer is kept meanwhile,
 * so that moving back cannot fail and a pool's limit still counts this reader. */
#ifndef EDO_RUNTIME_BUFFERED_READER_H
#define EDO_RUNTIME_BUFFERED_READER_H

#include "runtime/buffered/buffered.h"

struct edo_reader {
    edo__refs refs;
    edo__busy busy;
    bool needs_more;   /* the last call found the buffered bytes too few */
    bool lacks_buffer; /* the last attempt to take one from the pool failed */
    bool backlog;      /* the last read filled the base buffer, so the next need hardly wait */
    bool ended;
    int error; /* with which it ended, or 0 */

    char *data; /* `base`, a larger block or NULL */
    size_t start, end, capacity;
    char *base;
    size_t base_size;
    edo_buffer *pooled; /* a select may put one here before it becomes `base` */

    /* All referenced, and the last two may be NULL. */
    edo_stream *stream;
    edo_buffer_pool *pool;
    edo_writer *flushes;

    /* This delimiter begins in none of the first `searched` bytes. */
    size_t searched, delimiter_size;
    char delimiter[EDO_MAX_DELIMITER];

    struct edo__wait_ops ops; /* of its select case */
};

static inline size_t edo__reader_size(const edo_reader *reader) {
    return reader->end - reader->start;
}

static inline void edo__reader_advance(edo_reader *reader, size_t count) {
    assert(count <= edo__reader_size(reader));
    reader->start += count;
    reader->searched -= EDO__MIN(reader->searched, count);
    reader->needs_more = false;
}

/* Adds bytes for an item that needs more, and at most `max` in all. Gives 1, 0 at the end of the
 * stream, or an error. It may move the bytes. */
int edo__reader_fill(edo_reader *reader, size_t max, bool waits);

#endif
