/* The reader's memory, and how it is filled from the stream. */
#include "runtime/buffered/reader.h"

#include "runtime/util/alloc.h"

static void begin_case(struct edo__waiter *waiter);

static bool valid_options(const edo_reader_options *options) {
    return options->buffer_size <= (options->pool ? 0 : EDO_MAX_BUFFER_SIZE) &&
           EDO__RESERVED_IS_ZERO(options);
}

int edo_reader_new(edo_reader **out, edo_stream *stream, const edo_reader_options *options) {
    edo_reader_options given = options ? *options : (edo_reader_options){0};
    if (!out || !stream || !valid_options(&given)) return -EINVAL;
    edo_reader *reader = edo__alloc(sizeof *reader);
    if (!reader) return -ENOMEM;
    size_t size = given.pool ? given.pool->buffer_size : given.buffer_size;
    *reader = (edo_reader){
        .refs = 1,
        .base_size = size ? size : EDO__DEFAULT_BUFFER_SIZE,
        .stream = edo_stream_ref(stream),
        .pool = edo_buffer_pool_ref(given.pool),
        .flushes = edo_writer_ref(given.flushes),
        .ops = {.begin = begin_case},
    };
    *out = reader;
    return 0;
}

/* ---- Memory ---- */

static bool has_outgrown_base(const edo_reader *reader) {
    return reader->data != reader->base;
}

static void move_to(edo_reader *reader, char *block, size_t capacity) {
    size_t size = edo__reader_size(reader);
    assert(size <= capacity);
    memmove(block, reader->data + reader->start, size);
    if (has_outgrown_base(reader) && block != reader->data) edo__free(reader->data);
    reader->data = block;
    reader->capacity = capacity;
    reader->start = 0;
    reader->end = size;
}

static void release_memory(edo_reader *reader) {
    if (has_outgrown_base(reader)) edo__free(reader->data);
    if (!reader->pool) edo__free(reader->base);
    edo_buffer_unref(EDO_STEAL(reader->pooled));
    reader->data = reader->base = NULL;
    reader->start = reader->end = reader->capacity = 0;
}

static void reader_free(edo_reader *reader) {
    release_memory(reader);
    edo_writer_unref(reader->flushes);
    edo_buffer_pool_unref(reader->pool);
    edo_stream_unref(reader->stream);
    edo__free(reader);
}

EDO__DEFINE_HANDLE(edo_reader, reader_free)

static bool can_shrink(const edo_reader *reader) {
    return has_outgrown_base(reader) && edo__reader_size(reader) <= reader->base_size / 2;
}

static bool can_return_to_pool(const edo_reader *reader) {
    return reader->pool && edo__reader_size(reader) == 0;
}

/* Keeps only what an idle reader may hold. */
static void release_excess(edo_reader *reader) {
    if (can_return_to_pool(reader))
        release_memory(reader);
    else if (can_shrink(reader))
        move_to(reader, reader->base, reader->base_size);
}

void edo_reader_trim(edo_reader *reader) {
    if (!reader || edo__is_busy(&reader->busy)) return;
    if (edo__reader_size(reader) == 0) release_memory(reader);
    release_excess(reader);
}

static int take_from_pool(edo_reader *reader, bool waits) {
    if (reader->pooled) return 0;
    if (!waits) {
        int rc = edo__buffer_try_take(&reader->pooled, reader->pool);
        reader->lacks_buffer = rc == -EAGAIN;
        return rc;
    }
    int rc = edo__await_readable(reader->stream);
    return rc < 0 ? rc : edo__buffer_take(&reader->pooled, reader->pool);
}

static int acquire_base(edo_reader *reader, bool waits) {
    assert(!reader->base);
    assert(edo__reader_size(reader) == 0);
    int rc = reader->pool ? take_from_pool(reader, waits) : 0;
    if (rc < 0) return rc;
    reader->base = reader->pool ? reader->pooled->data : edo__alloc(reader->base_size);
    if (!reader->base) return -ENOMEM;
    reader->data = reader->base;
    reader->capacity = reader->base_size;
    reader->lacks_buffer = false;
    return 0;
}

/* The buffer grows only when it is full, so a peer must send the bytes that it makes us hold.
 * Bytes move to the front only after an eighth as many were consumed, or if they are about to be
 * consumed themselves, so that moving takes linear time whatever is peeked at. */
static int make_room(edo_reader *reader, size_t max) {
    size_t size = edo__reader_size(reader);
    size_t room = reader->capacity - reader->end;
    if (size == 0) {
        reader->start = reader->end = 0;
    } else if (room <= reader->capacity / 4 && reader->start > 0 &&
               (reader->start >= size / 8 || max <= reader->capacity)) {
        move_to(reader, reader->data, reader->capacity);
    } else if (room == 0) {
        size_t capacity = EDO__MIN(2 * reader->capacity, max);
        assert(capacity > reader->capacity);
        char *block = capacity <= EDO__MAX_ALLOCATION ? edo__alloc(capacity) : NULL;
        if (!block) return -ENOMEM;
        move_to(reader, block, capacity);
    }
    return 0;
}

/* ---- Filling ---- */

static ssize_t receive(edo_reader *reader, char *to, size_t size, bool waits) {
    ssize_t got = (waits ? edo_read : edo_try_read)(reader->stream, to, size);
    if (got == 0 || edo__is_fatal(got)) {
        reader->ended = true;
        reader->error = (int)got;
    }
    return got;
}

static int fill_once(edo_reader *reader, size_t max, bool waits) {
    int rc = reader->data ? make_room(reader, max) : acquire_base(reader, waits);
    if (rc < 0) return rc;
    assert(reader->start <= reader->end);
    assert(reader->end < reader->capacity); /* or the read would look like the end of the stream */
    /* A stream of large items keeps its block, but must not go idle in it. */
    bool may_wait = waits && !reader->backlog && !can_return_to_pool(reader) && !can_shrink(reader);
    ssize_t got =
        receive(reader, reader->data + reader->end, reader->capacity - reader->end, may_wait);
    reader->backlog = got == (ssize_t)(reader->capacity - reader->end) &&
                      !has_outgrown_base(reader) && !edo__self()->runtime->wraps_network;
    if (got <= 0) {
        release_excess(reader);
        return (int)got;
    }
    reader->end += (size_t)got;
    return 1;
}

/* Gives 1 if the stream is to be read, else what edo__reader_fill() is to give. */
static int prepare_read(edo_reader *reader, bool waits) {
    /* Even if more input is there, since others may be in line for the buffer. */
    if (reader->data && can_return_to_pool(reader)) release_memory(reader);
    int rc = 0;
    if (waits && edo_writer_buffered(reader->flushes) > 0) rc = edo_writer_flush(reader->flushes);
    if (rc < 0) return rc;
    return reader->ended ? reader->error : 1;
}

int edo__reader_fill(edo_reader *reader, size_t max, bool waits) {
    int rc = prepare_read(reader, waits);
    if (rc <= 0) return rc;
    do rc = fill_once(reader, max, waits);
    while (rc == -EAGAIN && waits);
    return rc;
}

static ssize_t read_some(edo_reader *reader, char *buffer, size_t size) {
    if (edo__reader_size(reader) == 0) {
        bool bypass = size >= reader->base_size;
        if (bypass) release_excess(reader);
        int rc = bypass ? prepare_read(reader, true) : edo__reader_fill(reader, SIZE_MAX, true);
        if (rc <= 0) return rc;
        if (bypass) return receive(reader, buffer, size, true);
    }
    size = EDO__MIN(size, edo__reader_size(reader));
    memcpy(buffer, reader->data + reader->start, size);
    edo__reader_advance(reader, size);
    return (ssize_t)size;
}

ssize_t edo_reader_read(edo_reader *reader, void *buffer, size_t size) {
    int rc = reader && buffer ? edo__buffered_begin(&reader->busy, true) : -EINVAL;
    if (rc < 0) return rc;
    ssize_t result = size > 0 ? read_some(reader, buffer, size) : 0;
    edo__buffered_end(&reader->busy, 0);
    return result;
}

int edo_reader_consume(edo_reader *reader, size_t count) {
    if (!reader) return -EINVAL;
    if (edo__is_busy(&reader->busy)) return -EBUSY;
    if (count > edo__reader_size(reader)) return -EINVAL;
    edo__reader_advance(reader, count);
    return 0;
}

size_t edo_reader_buffered(const edo_reader *reader) {
    return reader ? edo__reader_size(reader) : 0;
}

/* ---- Select ---- */

static int pass(struct edo__waiter *waiter, struct edo__list *woken) {
    return 0;
}

static int refuse(struct edo__waiter *waiter, struct edo__list *woken) {
    return -EBUSY;
}

static edo_case next_case(edo_reader *reader) {
    static const struct edo__wait_ops none = {.attempt = pass}, busy = {.attempt = refuse};
    if (edo__is_busy(&reader->busy)) return edo__case((struct edo__waiter){.ops = &busy});
    if (reader->ended || (edo__reader_size(reader) > 0 && !reader->needs_more))
        return edo__case((struct edo__waiter){.ops = &none});
    release_excess(reader);
    return reader->lacks_buffer ? edo__on_buffer(&reader->pooled, reader->pool)
                                : edo_on_readable(reader->stream);
}

/* A case serves one select after another, so each time it becomes the case of whatever the reader
 * must wait for then. It gets a copy of that case's ops with this function as `begin`, so the
 * next select comes back here. */
static void begin_case(struct edo__waiter *waiter) {
    edo_reader *reader = EDO__CONTAINER(waiter->ops, edo_reader, ops);
    edo_case next = next_case(reader);
    struct edo__waiter *inner = edo__waiter_of(&next);
    inner->task = waiter->task;
    inner->index = waiter->index;
    if (inner->ops->begin) inner->ops->begin(inner);
    reader->ops = *inner->ops;
    reader->ops.begin = begin_case;
    *waiter = *inner;
    waiter->ops = &reader->ops;
}

edo_case edo_on_input(edo_reader *reader) {
    return reader ? edo__case((struct edo__waiter){.ops = &reader->ops}) : EDO__BAD_CASE;
}
