/* The form of a message on a stream. */
#include "message.h"

#include <endian.h>

/* The size is guarded on its own, or a damaged one would swallow the messages after it. */
struct header {
    uint32_t size, inverse_size, checksum;
};

#define NUMBERS_OF(m)                                                                      \
    {                                                                                      \
        &(m)->cluster, &(m)->term, &(m)->index, &(m)->log_term, &(m)->commit, &(m)->round, \
            &(m)->offset, &(m)->size, &(m)->id, &(m)->code, NULL                           \
    }

void message_put(struct buffer *out, const struct message *message) {
    const uint64_t *numbers[] = NUMBERS_OF(message);
    put_room(out, sizeof(struct header));
    size_t start = out->size;
    put_number(out, message->type);
    for (size_t i = 0; numbers[i]; i++) put_number(out, *numbers[i]);
    put_name(out, &message->from);
    put_bytes(out, message->data);

    uint32_t size = (uint32_t)(out->size - start);
    struct header header = {htole32(size), htole32(~size),
                            htole32(edo_crc32c(0, out->data + start, size))};
    memcpy(out->data + start - sizeof header, &header, sizeof header);
}

int message_receive(edo_reader *reader, struct buffer *bytes) {
    struct header header;
    edo_view view;
    int rc = edo_reader_exact(reader, &view, sizeof header);
    if (rc <= 0) return rc < 0 ? rc : -ENODATA;
    memcpy(&header, view.data, sizeof header);
    if (header.size != ~header.inverse_size || le32toh(header.size) > MAX_MESSAGE_SIZE)
        return -EBADMSG;
    rc = edo_reader_exact(reader, &view, le32toh(header.size));
    if (rc <= 0) return rc < 0 ? rc : -ENODATA;
    if (edo_crc32c(0, view.data, view.size) != le32toh(header.checksum)) return -EBADMSG;
    *bytes = copy_of(view);
    return 0;
}

bool message_parse(struct message *out, edo_view bytes) {
    uint64_t *numbers[] = NUMBERS_OF(out);
    struct cursor cursor = {bytes, false};
    uint64_t type = take_number(&cursor);
    out->type = (enum message_type)type;
    for (size_t i = 0; numbers[i]; i++) *numbers[i] = take_number(&cursor);
    take_name(&cursor, &out->from);
    out->data = cursor.rest;
    return !cursor.failed && type <= ANSWER;
}
