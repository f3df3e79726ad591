/* Adds and frees a fifo's rings. */
#include "runtime/util/fifo.h"

#include "runtime/util/alloc.h"

/* Each ring is twice the size of the one before, within these limits. */
enum { FIRST_RING_BYTES = 128, LARGEST_RING_BYTES = 32 << 10 };
/* An empty fifo keeps a grown ring of up to the first size, and a bounded one's of up to the
 * second. */
enum { KEPT_RING_BYTES = 2 << 10, SINGLE_RING_BYTES = 256 << 10 };

static struct edo__ring *ring_new(void *(*allocate)(size_t size), size_t item_size,
                                  size_t capacity) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(item_size, capacity, &bytes) || bytes > EDO__MAX_ALLOCATION)
        return NULL;
    struct edo__ring *ring = allocate(sizeof *ring + bytes);
    if (ring) *ring = (struct edo__ring){.capacity = capacity};
    return ring;
}

static size_t items_in(size_t bytes, size_t item_size) {
    return item_size ? EDO__MAX(bytes / item_size, 1) : SIZE_MAX / 2;
}

static bool needs_reserve(size_t item_size, size_t capacity) {
    size_t bytes = 0;
    return capacity > 1 &&
           (__builtin_mul_overflow(item_size, capacity, &bytes) || bytes > SINGLE_RING_BYTES);
}

static size_t home_capacity(size_t item_size, size_t capacity) {
    bool grows = capacity == 0 || needs_reserve(item_size, capacity);
    return grows ? items_in(FIRST_RING_BYTES, item_size) : capacity;
}

size_t edo__fifo_home_size(size_t item_size, size_t capacity) {
    if (item_size > EDO__MAX_ALLOCATION) return SIZE_MAX;
    return sizeof(struct edo__ring) + item_size * home_capacity(item_size, capacity);
}

int edo__fifo_init(struct edo__fifo *fifo, struct edo__ring *home, size_t item_size,
                   size_t capacity) {
    *home = (struct edo__ring){.capacity = home_capacity(item_size, capacity)};
    *fifo = (struct edo__fifo){home, home, item_size, .home = home};
    if (!needs_reserve(item_size, capacity)) return 0;
    fifo->reserve = ring_new(edo__alloc, item_size, capacity);
    return fifo->reserve ? 0 : -ENOMEM;
}

bool edo__fifo_grow(struct edo__fifo *fifo) {
    assert(!fifo->newest->next);
    assert(fifo->newest != fifo->reserve);
    size_t capacity =
        EDO__MIN(2 * fifo->newest->capacity, items_in(LARGEST_RING_BYTES, fifo->item_size));
    /* A simulated node has paid for a bounded fifo's items with the reserve. */
    struct edo__ring *ring =
        ring_new(fifo->reserve ? edo__alloc_uncounted : edo__alloc, fifo->item_size, capacity);
    if (!ring) ring = fifo->reserve;
    if (!ring) return false;
    assert(ring->count == 0);
    ring->transient = ring->capacity * fifo->item_size > KEPT_RING_BYTES;
    fifo->newest->transient = true;
    fifo->newest = fifo->newest->next = ring;
    return true;
}

static void give_up(const struct edo__fifo *fifo, struct edo__ring *ring) {
    if (ring == fifo->home || ring == fifo->reserve)
        *ring = (struct edo__ring){.capacity = ring->capacity};
    else
        edo__free(ring);
}

void edo__fifo_shrink(struct edo__fifo *fifo) {
    struct edo__ring *spent = fifo->oldest;
    assert(spent->count == 0);
    fifo->oldest = spent->next;
    give_up(fifo, spent);
    if (!fifo->oldest) fifo->oldest = fifo->newest = fifo->home;
}

void edo__fifo_destroy(struct edo__fifo *fifo, void (*destroy)(void *item)) {
    for (struct edo__ring *ring; (ring = fifo->oldest); give_up(fifo, ring)) {
        for (size_t i = 0; destroy && i < ring->count; i++)
            destroy((char *)ring->items + (ring->first + i) % ring->capacity * fifo->item_size);
        fifo->oldest = ring->next;
    }
    if (fifo->reserve) edo__free(fifo->reserve);
}
