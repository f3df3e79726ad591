/* Moves bytes into and out of an inbox. */
#include "runtime/sim/draw.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/net/tcp.h"

#include <string.h>

enum { SMALLEST_INBOX = 256, LARGEST_IDLE_INBOX = 64 << 10, SHORT_READ_ONE_IN = 8 };

/* ---- The inbox: a ring that grows to what it must hold ---- */

static void copy_out(const struct edo__inbox *inbox, uint64_t position, char *to, size_t size) {
    size_t start = position & (inbox->size - 1);
    size_t first = EDO__MIN(size, inbox->size - start);
    memcpy(to, inbox->bytes + start, first);
    if (first < size) memcpy(to + first, inbox->bytes, size - first);
}

static void copy_in(struct edo__inbox *inbox, uint64_t position, const char *from, size_t size) {
    size_t start = position & (inbox->size - 1);
    size_t first = EDO__MIN(size, inbox->size - start);
    memcpy(inbox->bytes + start, from, first);
    if (first < size) memcpy(inbox->bytes, from + first, size - first);
}

static void make_room(struct edo__inbox *inbox, size_t more) {
    size_t held = inbox->written - inbox->read;
    if (EDO__LIKELY(held + more <= inbox->size)) return;
    struct edo__inbox old = *inbox;
    for (inbox->size = SMALLEST_INBOX; inbox->size < held + more;) inbox->size *= 2;
    inbox->bytes = edo__sim_alloc(inbox->size);
    if (held > 0) {
        size_t start = old.read & (old.size - 1);
        size_t first = EDO__MIN(held, old.size - start);
        copy_in(inbox, old.read, old.bytes + start, first);
        copy_in(inbox, old.read + first, old.bytes, held - first);
    }
    edo__sim_free(old.bytes);
}

static void shrink_if_idle(struct edo__inbox *inbox) {
    if (inbox->size <= LARGEST_IDLE_INBOX || inbox->written > inbox->read) return;
    edo__sim_free(EDO_STEAL(inbox->bytes));
    inbox->size = 0;
}

/* ---- Reading ---- */

static int take_error(struct edo__end *end) {
    int error = end->error;
    end->error = 0;
    return -error;
}

bool edo__end_readable(const struct edo__end *end) {
    return end->inbox.arrived > end->inbox.read || end->got_fin || end->stopped_reading ||
           end->state == EDO__GONE;
}

ssize_t edo__end_read(struct edo__end *end, void *buffer, size_t size) {
    struct edo__inbox *inbox = &end->inbox;
    if (!edo__end_readable(end)) return -EAGAIN;
    if (inbox->arrived == inbox->read) return end->got_fin ? 0 : take_error(end);

    size = EDO__MIN(size, inbox->arrived - inbox->read);
    if (size > 1) {
        uint64_t bits = edo__draw("read size", 0);
        if (bits % SHORT_READ_ONE_IN == 0) size = 1 + edo__part_of(bits, size - 1);
    }
    bool peer_had_room = edo__end_writable(end->peer);
    copy_out(inbox, inbox->read, buffer, size);
    inbox->read += size;
    shrink_if_idle(inbox);
    if (EDO__UNLIKELY(!peer_had_room)) edo__socket_serve(end->peer->socket);
    return (ssize_t)size;
}

/* ---- Writing ---- */

static size_t room_of(const struct edo__end *end) {
    const struct edo__inbox *inbox = &end->peer->inbox;
    uint64_t held = inbox->written - (end->peer->state == EDO__GONE ? inbox->arrived : inbox->read);
    return inbox->limit - held;
}

/* As on Linux, a writer is woken for a good share of the buffer, not for each byte. */
bool edo__end_writable(const struct edo__end *end) {
    return end->state == EDO__GONE || end->sent_fin || room_of(end) >= end->inbox.limit / 4;
}

ssize_t edo__end_write(struct edo__end *end, const void *data, size_t size) {
    if (end->state == EDO__GONE || end->sent_fin) return end->error ? take_error(end) : -EPIPE;
    size = EDO__MIN(size, room_of(end));
    if (size == 0) return -EAGAIN;

    const edo_fault *fault = edo__fault_meet(EDO_AT_SEND, end->node, end->peer->node, NULL, size);
    if (fault && fault->kind == EDO_INJECT_RESET) {
        edo__end_reset(end);
        return take_error(end);
    }
    if (fault && fault->kind == EDO_INJECT_SHORT_WRITE) size = (size_t)fault->size;
    struct edo__inbox *inbox = &end->peer->inbox;
    make_room(inbox, size);
    copy_in(inbox, inbox->written, data, size);
    if (fault && fault->kind == EDO_INJECT_WIRE_FLIP) {
        char *byte =
            &inbox->bytes[(inbox->written + (uint64_t)fault->size / 8) & (inbox->size - 1)];
        *byte = (char)(*byte ^ 1 << fault->size % 8);
    }
    inbox->written += size;
    edo__draws_witness(size);
    edo__wire_send_data(end, size);
    return (ssize_t)size;
}
