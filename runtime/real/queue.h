/* A lock-free first-in, first-out queue that one thread fills and any thread takes from.
 *
 * A taker reads items and then moves the head past them with a compare-and-swap, which fails if
 * anyone else took one of them, or if the owner has since reused a cell. The counters never wrap.
 */
#ifndef EDO_RUNTIME_REAL_QUEUE_H
#define EDO_RUNTIME_REAL_QUEUE_H

#include "runtime/base.h"

struct edo__queue_cells {
    /* A thief may still be reading the smaller array, so it lasts as long as the queue. */
    struct edo__queue_cells *outgrown;
    uint64_t size; /* a power of two */
    _Atomic(void *) items[];
};

struct edo__queue {
    _Atomic uint64_t head, tail;
    _Atomic(struct edo__queue_cells *) cells;
};

int edo__queue_init(struct edo__queue *queue);
void edo__queue_destroy(struct edo__queue *queue);

/* By the owner. A push fails only if the queue must grow and cannot. */
bool edo__queue_push(struct edo__queue *queue, void *item);
void *edo__queue_pop(struct edo__queue *queue);

/* By the owner of `to`, which is empty: moves the older half of `from` there. Returns how many. */
size_t edo__queue_steal(struct edo__queue *to, struct edo__queue *from);

/* Sequentially consistent, for a worker's last look before it sleeps: see idle.c. */
static inline bool edo__queue_empty(struct edo__queue *queue) {
    return atomic_load(&queue->head) == atomic_load(&queue->tail);
}

/* How many items have ever been pushed, and taken. Relaxed: the owner calls these, and needs no
 * item's contents. */
static inline uint64_t edo__queue_pushed(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->tail, memory_order_relaxed);
}

static inline uint64_t edo__queue_taken(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->head, memory_order_relaxed);
}

#endif
