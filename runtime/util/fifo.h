/* The items that a channel holds, oldest first, in a chain of ring buffers. Rings are added and
 * freed as needed, so that no item is ever moved and memory follows the count. A small bounded
 * channel has just one. */
#ifndef EDO_RUNTIME_UTIL_FIFO_H
#define EDO_RUNTIME_UTIL_FIFO_H

#include "runtime/util/base.h"

#include <string.h>

struct edo__ring {
    struct edo__ring *next;
    size_t capacity, first, count;
    bool transient; /* it is given up as soon as it is empty: it is large, or not the newest */
    alignas(16) char items[];
};

struct edo__fifo {
    struct edo__ring *oldest, *newest;
    size_t item_size, count;
    /* These two last as long as the fifo. An empty fifo falls back on the first. Only a large
     * bounded one has the second, which holds all its items and is touched only when memory runs
     * out. */
    struct edo__ring *home, *reserve;
};

/* The caller never stores more than capacity items. With a capacity of 0 there is no limit. It
 * provides the home ring, in as many bytes as the first call says, or SIZE_MAX if too many. */
size_t edo__fifo_home_size(size_t item_size, size_t capacity);
int edo__fifo_init(struct edo__fifo *fifo, struct edo__ring *home, size_t item_size,
                   size_t capacity);
void edo__fifo_destroy(struct edo__fifo *fifo, void (*destroy)(void *item));

/* Pushing and popping neither allocate nor free, so that the caller knows when it does. */

/* Before a push: whether edo__fifo_grow() must add a ring first. Without memory that gives false,
 * unless the fifo is bounded. */
static inline bool edo__fifo_must_grow(const struct edo__fifo *fifo) {
    return EDO__UNLIKELY(fifo->newest->count == fifo->newest->capacity);
}
bool edo__fifo_grow(struct edo__fifo *fifo);

/* Gives up the oldest ring, which is empty. */
void edo__fifo_shrink(struct edo__fifo *fifo);

/* Most items have 8, 16 or 4 bytes, which need no call to memcpy. With a size of 0 the pointers may
 * be NULL. */
static inline void edo__copy_item(void *to, const void *from, size_t size) {
    assert(size == 0 || (to && from));
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == 2 * sizeof(uint64_t))
        memcpy(to, from, 2 * sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size > 0)
        memcpy(to, from, size);
}

static inline void edo__fifo_push(struct edo__fifo *fifo, const void *item) {
    struct edo__ring *ring = fifo->newest;
    assert(ring->count < ring->capacity);
    size_t slot = ring->first + ring->count++;
    if (slot >= ring->capacity) slot -= ring->capacity;
    edo__copy_item(ring->items + slot * fifo->item_size, item, fifo->item_size);
    fifo->count++;
}

/* True if that has emptied a ring for good. The caller must then call edo__fifo_shrink(). */
static inline bool edo__fifo_pop(struct edo__fifo *fifo, void *item) {
    struct edo__ring *ring = fifo->oldest;
    assert(ring->count > 0);
    assert(ring->count <= fifo->count);
    edo__copy_item(item, ring->items + ring->first * fifo->item_size, fifo->item_size);
    fifo->count--;
    /* An empty ring restarts at slot 0, so a large, nearly empty one touches few pages. */
    ring->first = --ring->count == 0 || ring->first + 1 == ring->capacity ? 0 : ring->first + 1;
    return EDO__UNLIKELY(ring->count == 0 && ring->transient);
}

#endif
