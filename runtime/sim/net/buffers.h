/* The memory that a program has given to a transfer, and the ring that holds a stream's bytes. */
#ifndef EDO_RUNTIME_SIM_NET_BUFFERS_H
#define EDO_RUNTIME_SIM_NET_BUFFERS_H

#include "runtime/sim/net/order.h"
#include "runtime/task/domain.h"

#include <edo/address.h>

struct edo__buffers {
    const struct iovec *parts;
    size_t size; /* of all the parts */
    /* The task that owns the parts, if the transfer may happen while another node's or worker's
     * variables are loaded. Otherwise NULL. */
    const struct edo__domain_member *owner;
    struct edo__sim_task *sim_task; /* whose transfer it is; NULL between steps */
    struct msghdr *message;         /* if the call has one */
    int flags;
};

static inline void *edo__buffers_locate(const struct edo__buffers *buffers, const void *address) {
    return buffers->owner ? edo__member_locate(buffers->owner, address) : (void *)address;
}

/* A receive buffer. The counters are offsets in the stream, and read <= written. Only TCP uses
 * `arrived`, which lies between them: bytes past it are still in flight. Starts zeroed. */
struct edo__rx_ring {
    char *bytes;
    size_t size; /* a power of two, or 0 */
    uint64_t read, arrived, written;
    struct edo__stream_order order;
};

void edo__rx_destroy(struct edo__rx_ring *rx);

static inline size_t edo__rx_used(const struct edo__rx_ring *rx) {
    assert(rx->read <= rx->written);
    return rx->written - rx->read;
}

/* How many more bytes fit under limit. */
static inline size_t edo__rx_space(const struct edo__rx_ring *rx, size_t limit) {
    return limit - EDO__MIN(edo__rx_used(rx), limit);
}

/* Both copy size bytes, from the start of the buffers. The first advances `written`, and the second
 * advances `read` unless the flags have MSG_PEEK. */
void edo__rx_put(struct edo__rx_ring *rx, const struct edo__buffers *from, size_t size);
void edo__rx_take(struct edo__rx_ring *rx, const struct edo__buffers *into, size_t size);

/* The same with plain memory. The second passes over the buffers' first `offset` bytes. */
void edo__buffers_gather(const struct edo__buffers *from, char *to, size_t size);
void edo__buffers_scatter(const struct edo__buffers *into, size_t offset, const char *from,
                          size_t size);

/* Lets the canary compare the first `size` bytes, which were sent. `what` is as for a transcript.
 */
void edo__buffers_sent(const struct edo__buffers *from, size_t size, const char *what);

/* Tells who sent a datagram, if the call asks. */
void edo__buffers_name(const struct edo__buffers *into, const edo_address *sender);

#endif
