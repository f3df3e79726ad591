/* Growing buffers, and the encoding that the log and the messages share. */
#ifndef KV_BYTES_H
#define KV_BYTES_H

#include <edo/edo.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* As realloc, but a lack of memory ends the process: a replica that is down harms no other. */
__attribute__((returns_nonnull)) void *allocate(void *old, size_t size);

static inline edo_view text_view(const char *text) {
    return (edo_view){text, strlen(text)};
}

bool is_word(edo_view view, const char *word); /* in any case of its letters */
/* Takes only what "%lld" would print. */
bool parse_integer(edo_view view, int64_t *out);

/* ---- Writing. All zeros is an empty buffer, and free(data) ends one. ---- */

struct buffer {
    char *data;
    size_t size, capacity;
};

static inline edo_view view_of(const struct buffer *buffer) {
    return (edo_view){buffer->data, buffer->size};
}

struct buffer copy_of(edo_view view);
void clear(struct buffer *buffer); /* keeps its memory, unless that is much */

char *put_room(struct buffer *buffer, size_t size); /* for the caller to fill */
void put_bytes(struct buffer *buffer, edo_view bytes);
__attribute__((format(printf, 2, 3))) void put_text(struct buffer *buffer, const char *format, ...);
void put_number(struct buffer *buffer, uint64_t number); /* 7 bits a byte, lowest first */
void put_field(struct buffer *buffer, edo_view bytes);   /* their count, then the bytes */

/* ---- Reading. After a take that fails, all give nothing, so one check at the end is enough. ----
 */

struct cursor {
    edo_view rest;
    bool failed;
};

edo_view take_bytes(struct cursor *cursor, size_t size);
uint64_t take_number(struct cursor *cursor);
edo_view take_field(struct cursor *cursor);
void take_text(struct cursor *cursor, char *text, size_t capacity); /* a field, as a C string */

#endif
