/* The queue that can be stolen from; queue.h describes it. */
#include "runtime/real/queue.h"

#include "runtime/util/alloc.h"

enum { FIRST_SIZE = 64 };

static struct edo__queue_cells *cells_new(uint64_t size) {
    assert((size & (size - 1)) == 0);
    struct edo__queue_cells *cells = edo__alloc_zeroed(sizeof *cells + size * sizeof(void *));
    if (cells) cells->size = size;
    return cells;
}

int edo__queue_init(struct edo__queue *queue, bool has_thieves) {
    *queue = (struct edo__queue){.cells = cells_new(FIRST_SIZE), .has_thieves = has_thieves};
    return edo__queue_own_cells(queue) ? 0 : -ENOMEM;
}

void edo__queue_destroy(struct edo__queue *queue) {
    for (struct edo__queue_cells *cells = edo__queue_own_cells(queue), *next = NULL; cells;
         cells = next) {
        next = cells->previous;
        edo__free(cells);
    }
}

bool edo__queue_grow(struct edo__queue *queue, uint64_t head) {
    struct edo__queue_cells *old = edo__queue_own_cells(queue);
    assert(edo__queue_tail(queue) - head == old->size);
    struct edo__queue_cells *cells = cells_new(2 * old->size);
    if (!cells) return false;
    cells->previous = old;
    for (uint64_t index = head; index != head + old->size; index++)
        atomic_init(edo__queue_cell(cells, index), edo__queue_own_item(queue, index));
    /* Release: publishes the copies. Pairs with the acquire in edo__queue_steal(). */
    atomic_store_explicit(&queue->cells, cells, memory_order_release);
    return true;
}

/* We take the tail back and then read the head; a thief reads the head and then the tail. All is
 * sequentially consistent, so a thief that has not seen the new tail starts no later than the head
 * that we see. */
void *edo__queue_pop_newest(struct edo__queue *queue) {
    if (edo__queue_length(queue) <= EDO__MAX_STOLEN) return NULL;
    uint64_t newest = edo__queue_tail(queue) - 1;
    if (!queue->has_thieves) {
        atomic_store_explicit(&queue->tail, newest, memory_order_relaxed);
        return edo__queue_own_item(queue, newest);
    }
    atomic_store(&queue->tail, newest);
    if (atomic_load(&queue->head) + EDO__MAX_STOLEN <= newest)
        return edo__queue_own_item(queue, newest);
    atomic_store_explicit(&queue->tail, newest + 1, memory_order_release);
    return NULL;
}

size_t edo__queue_steal(struct edo__queue *queue, void *loot[EDO__MAX_STOLEN], size_t most) {
    assert(queue->has_thieves);
    for (;;) {
        uint64_t head = atomic_load(&queue->head);
        uint64_t tail = atomic_load(&queue->tail);
        struct edo__queue_cells *cells = atomic_load_explicit(&queue->cells, memory_order_acquire);
        if (tail <= head) return 0; /* less, while edo__queue_pop_newest() is failing */
        size_t count = EDO__MIN((tail - head + 1) / 2, EDO__MIN(most, EDO__MAX_STOLEN));
        for (size_t i = 0; i < count; i++)
            loot[i] = atomic_load_explicit(edo__queue_cell(cells, head + i), memory_order_relaxed);
        if (atomic_compare_exchange_weak(&queue->head, &head, head + count)) return count;
    }
}
