/* A lock-free first-in, first-out queue that one thread fills and any thread takes from.
 *
 * A taker reads items and then moves the head past them with a compare-and-swap, which fails if
 * anyone else took one of them, or if the owner has since reused a cell. The counters never wrap.
 * This is the scheme of Go's run queue (runqgrab), with a Chase-Lev deque's growing array. As in
 * that deque the owner can also take the newest item, but only beyond the reach of one theft. */
#ifndef EDO_RUNTIME_REAL_QUEUE_H
#define EDO_RUNTIME_REAL_QUEUE_H

#include "runtime/util/base.h"

#ifndef EDO__MAX_STOLEN /* a test makes it small */
#define EDO__MAX_STOLEN 256
#endif

struct edo__queue_cells {
    /* A thief may still be reading the smaller array, so it lasts as long as the queue. */
    struct edo__queue_cells *previous;
    uint64_t size; /* a power of two */
    _Atomic(void *) items[];
};

struct edo__queue {
    _Atomic uint64_t head, tail;
    _Atomic(struct edo__queue_cells *) cells;
    bool has_thieves;
};

int edo__queue_init(struct edo__queue *queue, bool has_thieves);
void edo__queue_destroy(struct edo__queue *queue);

/* By another thread: takes the older half, or `most` if that is less. Returns how many. */
size_t edo__queue_steal(struct edo__queue *queue, void *loot[EDO__MAX_STOLEN], size_t most);

/* Where the oldest item is, and where the next will be. Relaxed: no item's contents are needed. */
static inline uint64_t edo__queue_head(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->head, memory_order_relaxed);
}

static inline uint64_t edo__queue_tail(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->tail, memory_order_relaxed);
}

/* Never too small for the owner. For another thread it is a hint. */
static inline size_t edo__queue_length(struct edo__queue *queue) {
    uint64_t head = edo__queue_head(queue), tail = edo__queue_tail(queue);
    return tail > head ? tail - head : 0;
}

/* ---- For the owner. Cells are read and written relaxed: the tail publishes them, and the head
 * says when they may be reused. ---- */

static inline _Atomic(void *) *edo__queue_cell(struct edo__queue_cells *cells, uint64_t index) {
    return &cells->items[index & (cells->size - 1)];
}

/* Relaxed: only the owner changes the pointer. */
static inline struct edo__queue_cells *edo__queue_own_cells(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->cells, memory_order_relaxed);
}

static inline void *edo__queue_own_item(struct edo__queue *queue, uint64_t index) {
    return atomic_load_explicit(edo__queue_cell(edo__queue_own_cells(queue), index),
                                memory_order_relaxed);
}

/* Doubles the array, which was full when the head was read. False without memory. */
bool edo__queue_grow(struct edo__queue *queue, uint64_t head);

/* Fails only if the queue must grow and cannot. */
static inline bool edo__queue_push(struct edo__queue *queue, void *item) {
    /* Acquire: a thief has read a cell before we reuse it. Pairs with edo__queue_steal(). */
    uint64_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
    uint64_t tail = edo__queue_tail(queue);
    assert(tail - head <= edo__queue_own_cells(queue)->size);
    if (EDO__UNLIKELY(tail - head == edo__queue_own_cells(queue)->size) &&
        !edo__queue_grow(queue, head))
        return false;
    atomic_store_explicit(edo__queue_cell(edo__queue_own_cells(queue), tail), item,
                          memory_order_relaxed);
    /* Release: publishes the item. Pairs with the load in edo__queue_steal(). */
    atomic_store_explicit(&queue->tail, tail + 1, memory_order_release);
    return true;
}

static inline void *edo__queue_pop(struct edo__queue *queue) {
    for (;;) {
        uint64_t head = edo__queue_head(queue);
        if (head == edo__queue_tail(queue)) return NULL;
        assert(head < edo__queue_tail(queue));
        void *item = edo__queue_own_item(queue, head);
        if (!queue->has_thieves) {
            atomic_store_explicit(&queue->head, head + 1, memory_order_relaxed);
            return item;
        }
        if (atomic_compare_exchange_weak(&queue->head, &head, head + 1)) return item;
    }
}

/* NULL unless more than EDO__MAX_STOLEN items are queued. */
void *edo__queue_pop_newest(struct edo__queue *queue);

#endif
