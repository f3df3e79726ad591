/* The wrappers of readers, writers, pools and copies. */
#include "runtime/buffered/reader.h"
#include "runtime/sim/calls/record.h"

/* ---- Readers and writers ----
 *
 * They serve one task at a time, so a call writes the handle from its start to its end. That is its
 * second word, since any task may ref and unref it. */

static const void *state_of(const void *handle) {
    return handle ? (const char *)handle + sizeof(void *) : NULL;
}

static void read_state(struct edo__effect *effect) {
    edo__effect_reads(effect, state_of(effect->handle), 1);
}

static void write_state(struct edo__effect *effect) {
    edo__effect_writes(effect, state_of(effect->handle), 1);
}

static void write_state_again(struct edo__effect *effect, int64_t result) {
    write_state(effect);
}

static const struct edo__effect_kind inspects = {.before = read_state};
static const struct edo__effect_kind changes = {.before = write_state, .after = write_state_again};

/* A reader's last view ends with the call. */
static void before_reading(struct edo__effect *effect) {
    edo_view *view = &effect->record->view;
    write_state(effect);
    edo__effect_writes(effect, view->data, view->size);
    *view = (edo_view){0};
}

static void after_reading(struct edo__effect *effect, int64_t result) {
    const edo_view *view = effect->memory;
    write_state(effect);
    if (result != 1 || !view) return;
    edo__effect_writes(effect, view, sizeof *view);
    effect->record->view = *view;
    edo__race_check->fresh(view->data, view->size + 1); /* a line has its zero byte there */
}

static void find_reader(struct edo__effect *effect, struct edo__waiter *waiter) {
    effect->handle = EDO__CONTAINER(waiter->ops, edo_reader, ops);
    effect->memory = NULL;
}

static const struct edo__effect_kind reads_input = {
    .before = before_reading, .after = after_reading, .from_waiter = find_reader};

static void before_reader_unref(struct edo__effect *effect) {
    struct edo__record *record = effect->record;
    bool last = record->refs == 1;
    edo__record_unref(record, effect);
    if (last) before_reading(effect);
}

static const struct edo__effect_kind unrefs_reader = {.before = before_reader_unref};

#define VIEWS(reader, out) EDO__EFFECT(reads_input, .handle = (reader), .memory = (out))
#define FLUSHES(reader) ON(changes, (reader) ? (reader)->flushes : NULL)
#define LIST(...) __VA_ARGS__

/* edo_reader_NAME and its try_ call, with the parameters that follow `out`. */
#define ITEM(name, parameters, arguments, ...)                                            \
    CALL(int, reader_##name, (edo_reader * reader, edo_view * out, LIST parameters),      \
         (reader, out, LIST arguments), VIEWS(reader, out), FLUSHES(reader), __VA_ARGS__) \
    CALL(int, reader_try_##name, (edo_reader * reader, edo_view * out, LIST parameters),  \
         (reader, out, LIST arguments), VIEWS(reader, out), __VA_ARGS__)

WRAPPER(EDO__PRINTF(2, 3) int, writer_printf, (edo_writer * writer, const char *format, ...)) {
    EDO__PROGRAM_CALL("edo_writer_printf");
    va_list arguments;
    va_start(arguments, format);
    int result = 0;
    if (edo__tracks_effects()) {
        edo__race_check->read_format(format, arguments, "edo_writer_printf",
                                     __builtin_return_address(0));
        BEGIN_EFFECTS(writer_printf, ON(changes, writer));
        result = edo_writer_vprintf(writer, format, arguments);
        edo__after_effects(&edo__effects, result);
    } else {
        result = edo_writer_vprintf(writer, format, arguments);
    }
    va_end(arguments);
    return result;
}

WRAPPER(EDO__PRINTF(2, 0) int, writer_vprintf,
        (edo_writer * writer, const char *format, va_list arguments)) {
    EDO__PROGRAM_CALL("edo_writer_vprintf");
    EDO__RACE_CHECK(read_format, format, arguments, "edo_writer_vprintf",
                    __builtin_return_address(0));
    RETURN_WITH_EFFECTS(writer_vprintf, (writer, format, arguments), ON(changes, writer));
}

/* ---- Pooled buffers ---- */

static void after_pooled_read(struct edo__effect *effect, int64_t result) {
    edo_buffer *const *out = effect->memory;
    if (result <= 0) return;
    edo__makes.after(effect, result);
    edo__holds.after(effect, result);
    /* It may have come straight from its last holder. */
    edo__race_check->fresh(*out, sizeof **out + (*out)->size);
}

static void before_buffer_unref(struct edo__effect *effect) {
    const edo_buffer *buffer = effect->handle;
    bool last = effect->record->refs == 1;
    edo__record_unref(effect->record, effect);
    if (last) edo__effect_writes(effect, buffer->data, buffer->size);
}

static const struct edo__effect_kind takes_buffer = {.after = after_pooled_read};
static const struct edo__effect_kind unrefs_buffer = {.before = before_buffer_unref};

#define TAKES_BUFFER(out, pool) EDO__EFFECT(takes_buffer, .handle = (pool), .memory = (out))

/* clang-format off */
QUIET(int, reader_new, (edo_reader **out, edo_stream *stream, const edo_reader_options *options),
      (out, stream, options), MAKES(out), HOLDS(out, stream), IN(options),
      HOLDS(out, options ? options->pool : NULL), HOLDS(out, options ? options->flushes : NULL))
ITEM(line, (size_t limit), (limit), NO_EFFECT)
ITEM(until, (const void *delimiter, size_t size, size_t limit), (delimiter, size, limit),
     READS(delimiter, EDO__MIN(size, EDO_MAX_DELIMITER)))
ITEM(frame, (edo_prefix prefix, size_t limit), (prefix, limit), NO_EFFECT)
ITEM(exact, (size_t count), (count), NO_EFFECT)
ITEM(peek, (size_t count), (count), NO_EFFECT)
CASE(on_input, (edo_reader *reader), (reader), reads_input)
CALL(ssize_t, reader_read, (edo_reader *reader, void *buffer, size_t size), (reader, buffer, size),
     VIEWS(reader, NULL), FLUSHES(reader), FILLS(buffer, size))
QUIET(int, reader_consume, (edo_reader *reader, size_t count), (reader, count), ON(changes, reader))
QUIET(size_t, reader_buffered, (const edo_reader *reader), (reader), ON(inspects, reader))
RELEASE(reader_trim, reader, VIEWS(handle, NULL))
REF(reader)
RELEASE(reader_unref, reader, ON(unrefs_reader, handle))

QUIET(int, writer_new, (edo_writer **out, edo_stream *stream, const edo_writer_options *options),
      (out, stream, options), MAKES(out), HOLDS(out, stream), IN(options))
CALL(int, writer_write, (edo_writer *writer, const void *data, size_t size), (writer, data, size),
     ON(changes, writer), READS(data, size))
CALL(int, writer_writev, (edo_writer *writer, const struct iovec *parts, size_t count),
     (writer, parts, count), ON(changes, writer), READS_PARTS(parts, count))
CALL(int, writer_frame, (edo_writer *writer, edo_prefix prefix, const void *data, size_t size),
     (writer, prefix, data, size), ON(changes, writer), READS(data, size))
CALL(int, writer_framev,
     (edo_writer *writer, edo_prefix prefix, const struct iovec *parts, size_t count),
     (writer, prefix, parts, count), ON(changes, writer), READS_PARTS(parts, count))
CALL(int, writer_flush, (edo_writer *writer), (writer), ON(changes, writer))
CALL(int, writer_try_flush, (edo_writer *writer), (writer), ON(changes, writer))
QUIET(size_t, writer_buffered, (const edo_writer *writer), (writer), ON(inspects, writer))
REF_AND_UNREF(writer)

QUIET(int, buffer_pool_new, (edo_buffer_pool **out, const edo_buffer_pool_options *options),
      (out, options), MAKES(out), IN(options))
CALL(size_t, buffer_pool_in_use, (const edo_buffer_pool *pool), (pool), USES(pool))
REF_AND_UNREF(buffer_pool)
CALL(ssize_t, read_pooled, (edo_buffer **out, edo_stream *stream, edo_buffer_pool *pool),
     (out, stream, pool), USES(stream), TAKES_BUFFER(out, pool))
CALL(ssize_t, try_read_pooled, (edo_buffer **out, edo_stream *stream, edo_buffer_pool *pool),
     (out, stream, pool), USES(stream), TAKES_BUFFER(out, pool))
REF(buffer)
RELEASE(buffer_unref, buffer, ON(unrefs_buffer, handle))

CALL(int, send_file,
     (edo_stream *stream, edo_file *file, uint64_t offset, uint64_t size, uint64_t *done),
     (stream, file, offset, size, done), USES(stream), USES(file), ALWAYS_OUT(done))
CALL(int, copy,
     (edo_stream *a, edo_stream *b, uint64_t size, const edo_copy_options *options,
      edo_copied *copied),
     (a, b, size, options, copied),
     USES(a), USES(b), USES(options ? options->pool : NULL), IN(options), ALWAYS_OUT(copied))
CALL(int, copy_both,
     (edo_stream *a, edo_stream *b, const edo_copy_options *options, edo_copied *copied),
     (a, b, options, copied),
     USES(a), USES(b), USES(options ? options->pool : NULL), IN(options), ALWAYS_OUT(copied))
/* clang-format on */
