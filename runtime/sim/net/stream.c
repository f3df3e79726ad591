/* Reads and writes one end of a TCP connection. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/tcp.h"

#include <poll.h>

enum { SHORT_READ_ONE_IN = 8 };

/* ---- Reading ---- */

int edo__end_take_error(struct edo__tcp_end *end) {
    int error = end->error;
    end->error = 0;
    return -error;
}

bool edo__end_readable(const struct edo__tcp_end *end) {
    return end->rx.arrived > end->rx.read || end->got_fin || end->read_shutdown ||
           end->state == EDO__TCP_CLOSED;
}

static void update_window(struct edo__tcp_end *reader) {
    if (reader->state == EDO__TCP_CLOSED) return;
    if (reader->rx.read == reader->rx.arrived) edo__end_grow_window(reader->peer);
    edo__wire_window_opened(reader->peer);
}

EDO__OUTLINED ssize_t take_bytes(struct edo__tcp_end *end, const struct edo__buffers *into) {
    struct edo__rx_ring *rx = &end->rx;
    assert(rx->arrived <= rx->written);
    assert(end->reported <= rx->arrived);
    size_t size = EDO__MIN(into->size, rx->arrived - rx->read);
    if (size > 1) {
        uint64_t bits = edo__draw("read size", 0);
        size_t known = EDO__MIN(size, end->reported - EDO__MIN(end->reported, rx->read));
        if (bits % SHORT_READ_ONE_IN == 0) size = EDO__MAX(known, 1 + edo__part_of(bits, size - 1));
    }
    assert(size <= rx->arrived - rx->read);
    if (EDO__UNLIKELY(into->flags & MSG_PEEK)) {
        end->reported = EDO__MAX(end->reported, rx->read + size);
        edo__rx_take(rx, into, size);
        return (ssize_t)size;
    }
    bool peer_was_writable = edo__end_writable(end->peer);
    if (EDO__UNLIKELY(into->flags & MSG_TRUNC))
        rx->read += size;
    else
        edo__rx_take(rx, into, size);
    if (EDO__UNLIKELY(end->peer->unsent > 0)) update_window(end);
    edo__tcp_timer_note(end->peer, EDO__PEER_READ);
    if (EDO__UNLIKELY(!peer_was_writable)) edo__socket_wake_for(end->peer->socket, POLLOUT);
    return (ssize_t)size;
}

ssize_t edo__end_read(struct edo__tcp_end *end, const struct edo__buffers *into) {
    if (end->rx.arrived > end->rx.read) return take_bytes(end, into);
    if (!edo__end_readable(end)) return -EAGAIN;
    return end->got_fin ? 0 : edo__end_take_error(end);
}

/* ---- Writing ---- */

static size_t send_space(const struct edo__tcp_end *end) {
    return edo__rx_space(&end->peer->rx, end->limit);
}

/* As on Linux, a writer is not woken for each byte: here, once a quarter of the buffer is free. */
bool edo__end_writable(const struct edo__tcp_end *end) {
    return end->state == EDO__TCP_CLOSED || end->sent_fin || send_space(end) >= end->limit / 4;
}

ssize_t edo__end_write(struct edo__tcp_end *end, const struct edo__buffers *from) {
    if (end->state == EDO__TCP_CLOSED || end->sent_fin)
        return end->error ? edo__end_take_error(end) : -EPIPE;
    size_t size = EDO__MIN(from->size, send_space(end));
    if (size == 0) return -EAGAIN;

    const edo_fault *fault = edo__fault_point(EDO_AT_SEND, end->node, end->peer->node, NULL, size);
    if (fault && fault->kind == EDO_INJECT_RESET) {
        edo__end_reset(end);
        return edo__end_take_error(end);
    }
    if (fault && fault->kind == EDO_INJECT_SHORT_WRITE) size = (size_t)fault->size;
    assert(size > 0);
    assert(size <= send_space(end));
    struct edo__rx_ring *rx = &end->peer->rx;
    uint64_t start = rx->written;
    edo__rx_put(rx, from, size);
    if (fault && fault->kind == EDO_INJECT_WIRE_FLIP) {
        assert((size_t)fault->size / 8 < size);
        char *byte = &rx->bytes[(start + (uint64_t)fault->size / 8) & (rx->size - 1)];
        *byte = (char)(*byte ^ 1 << fault->size % 8);
    }
    edo__buffers_sent(from, size, "sent on a TCP socket");
    EDO__COUNT_WORK(BYTE_MOVED, size);
    end->unsent += size;
    edo__wire_flush(end);
    edo__tcp_timer_note(end, EDO__END_CHANGED);
    return (ssize_t)size;
}
