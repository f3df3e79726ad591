/* Growing buffers, and the encoding that the log and the messages share. */
#include "bytes.h"

void *allocate(void *old, size_t size) {
    void *block = realloc(old, MAX(size, 1));
    if (block) return block;
    edo_log("out of memory");
    abort();
}

bool is_word(edo_view view, const char *word) {
    return view.size == strlen(word) && strncasecmp(view.data, word, view.size) == 0;
}

bool parse_integer(edo_view view, int64_t *out) {
    bool negative = view.size > 1 && view.data[0] == '-';
    if (view.size == 0 || (view.size > 1 && view.data[negative] == '0')) return false;
    int64_t value = 0;
    for (size_t i = negative; i < view.size; i++) {
        int digit = view.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value))
            return false;
    }
    *out = value;
    return true;
}

/* ---- Writing ---- */

struct buffer copy_of(edo_view view) {
    struct buffer copy = {allocate(NULL, view.size), view.size, view.size};
    if (view.size > 0) memcpy(copy.data, view.data, view.size);
    return copy;
}

void clear(struct buffer *buffer) {
    buffer->size = 0;
    if (buffer->capacity <= 64 << 10) return;
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *put_room(struct buffer *buffer, size_t size) {
    if (!buffer->data || size > buffer->capacity - buffer->size) {
        buffer->capacity = MAX(buffer->size + size, 2 * buffer->capacity + 64);
        buffer->data = allocate(buffer->data, buffer->capacity);
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void put_bytes(struct buffer *buffer, edo_view bytes) {
    if (bytes.size > 0) memcpy(put_room(buffer, bytes.size), bytes.data, bytes.size);
}

void put_text(struct buffer *buffer, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrong, in a file that is built twice */
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put_bytes(buffer, text_view(text));
}

void put_number(struct buffer *buffer, uint64_t number) {
    for (; number > 127; number >>= 7) *put_room(buffer, 1) = (char)(number | 128);
    *put_room(buffer, 1) = (char)number;
}

void put_field(struct buffer *buffer, edo_view bytes) {
    put_number(buffer, bytes.size);
    put_bytes(buffer, bytes);
}

/* ---- Reading ---- */

static edo_view fail(struct cursor *cursor) {
    *cursor = (struct cursor){{"", 0}, true};
    return cursor->rest;
}

edo_view take_bytes(struct cursor *cursor, size_t size) {
    edo_view all = cursor->rest;
    if (size > all.size || !all.data) return fail(cursor);
    cursor->rest = (edo_view){all.data + size, all.size - size};
    return (edo_view){all.data, size};
}

uint64_t take_number(struct cursor *cursor) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && cursor->rest.size > 0; shift += 7) {
        unsigned char byte = (unsigned char)*cursor->rest.data++;
        cursor->rest.size--;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return number;
    }
    return fail(cursor).size;
}

edo_view take_field(struct cursor *cursor) {
    return take_bytes(cursor, take_number(cursor));
}

void take_text(struct cursor *cursor, char *text, size_t capacity) {
    edo_view field = take_field(cursor);
    if (field.size >= capacity) field = fail(cursor);
    *(char *)mempcpy(text, field.data, field.size) = '\0';
}
