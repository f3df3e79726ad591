/* Copies between a program's buffers and a receive ring, which grows as needed. */
#include "runtime/sim/net/buffers.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/transcript.h"

#include <string.h>

enum { MIN_RING = 256, MAX_IDLE_RING = 64 << 10 };

/* Takes the next part, or as much of it as is left to move. */
static inline struct iovec next_part(const struct edo__buffers *buffers, size_t *index,
                                     size_t *left) {
    while (buffers->parts[*index].iov_len == 0) ++*index;
    const struct iovec *part = &buffers->parts[(*index)++];
    size_t size = EDO__MIN(part->iov_len, *left);
    *left -= size;
    return (struct iovec){edo__buffers_locate(buffers, part->iov_base), size};
}

void edo__buffers_gather(const struct edo__buffers *from, char *to, size_t size) {
    for (size_t index = 0; size > 0;) {
        struct iovec part = next_part(from, &index, &size);
        to = mempcpy(to, part.iov_base, part.iov_len);
    }
}

void edo__buffers_sent(const struct edo__buffers *from, size_t size, const char *what) {
    edo__fingerprint_add(size);
    if (!EDO__TRANSCRIBING) return;
    char *bytes = edo__sim_alloc(size);
    edo__buffers_gather(from, bytes, size);
    edo__transcript_transfer(from->sim_task, what, &(struct iovec){bytes, size}, 1);
    edo__sim_free(bytes);
}

void edo__buffers_scatter(const struct edo__buffers *into, size_t offset, const char *from,
                          size_t size) {
    assert(offset + size <= into->size);
    for (size_t index = 0, left = offset + size; left > 0;) {
        struct iovec part = next_part(into, &index, &left);
        size_t skipped = EDO__MIN(offset, part.iov_len);
        memcpy((char *)part.iov_base + skipped, from, part.iov_len - skipped);
        from += part.iov_len - skipped;
        offset -= skipped;
    }
}

void edo__buffers_name(const struct edo__buffers *into, const edo_address *sender) {
    struct msghdr *message = into->message;
    if (!message || !message->msg_name) return;
    memcpy(edo__buffers_locate(into, message->msg_name), &sender->local,
           EDO__MIN(message->msg_namelen, sender->size));
    message->msg_namelen = sender->size;
}

/* ---- The ring ---- */

static void copy_out(const struct edo__rx_ring *rx, uint64_t position, char *to, size_t size) {
    assert(position + size <= rx->written);
    size_t start = position & (rx->size - 1);
    size_t first = EDO__MIN(size, rx->size - start);
    memcpy(to, rx->bytes + start, first);
    if (first < size) memcpy(to + first, rx->bytes, size - first);
}

static inline void copy_in(struct edo__rx_ring *rx, uint64_t position, const char *from,
                           size_t size) {
    assert(position + size - rx->read <= rx->size); /* overwrites nothing unread */
    size_t start = position & (rx->size - 1);
    size_t first = EDO__MIN(size, rx->size - start);
    memcpy(rx->bytes + start, from, first);
    if (first < size) memcpy(rx->bytes, from + first, size - first);
}

__attribute__((noinline)) static void grow(struct edo__rx_ring *rx, size_t more) {
    size_t used = edo__rx_used(rx);
    struct edo__rx_ring old = *rx;
    assert(used <= old.size);
    for (rx->size = MIN_RING; rx->size < used + more;) rx->size *= 2;
    rx->bytes = edo__sim_alloc(rx->size);
    if (used > 0) {
        size_t start = old.read & (old.size - 1);
        size_t first = EDO__MIN(used, old.size - start);
        copy_in(rx, old.read, old.bytes + start, first);
        copy_in(rx, old.read + first, old.bytes, used - first);
    }
    edo__sim_free(old.bytes);
}

void edo__rx_put(struct edo__rx_ring *rx, const struct edo__buffers *from, size_t size) {
    assert(size <= from->size);
    if (EDO__UNLIKELY(edo__rx_used(rx) + size > rx->size)) grow(rx, size);
    if (EDO__UNLIKELY(edo__race_check))
        edo__order_write(&rx->order, from->sim_task, rx->written, rx->written + size);
    for (size_t index = 0; size > 0;) {
        struct iovec part = next_part(from, &index, &size);
        copy_in(rx, rx->written, part.iov_base, part.iov_len);
        rx->written += part.iov_len;
    }
}

void edo__rx_take(struct edo__rx_ring *rx, const struct edo__buffers *into, size_t size) {
    assert(size <= into->size);
    uint64_t position = rx->read;
    for (size_t index = 0; size > 0;) {
        struct iovec part = next_part(into, &index, &size);
        copy_out(rx, position, part.iov_base, part.iov_len);
        position += part.iov_len;
    }
    if (EDO__LIKELY(!(into->flags & MSG_PEEK))) rx->read = position;
    if (EDO__UNLIKELY(rx->order.first))
        edo__order_read(&rx->order, into->sim_task, position, rx->read);
    if (rx->size <= MAX_IDLE_RING || edo__rx_used(rx) > 0) return;
    edo__sim_free(EDO_STEAL(rx->bytes));
    rx->size = 0;
}

void edo__rx_destroy(struct edo__rx_ring *rx) {
    edo__order_destroy(&rx->order);
    edo__sim_free(rx->bytes);
}
