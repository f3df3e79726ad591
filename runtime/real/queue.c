/* The stealable queue; queue.h describes it. Cells are read and written relaxed: the tail publishes
 * them, and the head says when they may be reused. */
#include "runtime/real/queue.h"

#include "runtime/alloc.h"

enum { FIRST_SIZE = 256, MAX_STOLEN = FIRST_SIZE };

static struct edo__queue_cells *cells_new(uint64_t size) {
    struct edo__queue_cells *cells = edo__alloc_zeroed(sizeof *cells + size * sizeof(void *));
    if (cells) cells->size = size;
    return cells;
}

static void *get(struct edo__queue_cells *cells, uint64_t index) {
    return atomic_load_explicit(&cells->items[index & (cells->size - 1)], memory_order_relaxed);
}

static void put(struct edo__queue_cells *cells, uint64_t index, void *item) {
    atomic_store_explicit(&cells->items[index & (cells->size - 1)], item, memory_order_relaxed);
}

/* Relaxed: only the owner changes the pointer. */
static struct edo__queue_cells *own_cells(struct edo__queue *queue) {
    return atomic_load_explicit(&queue->cells, memory_order_relaxed);
}

int edo__queue_init(struct edo__queue *queue) {
    *queue = (struct edo__queue){.cells = cells_new(FIRST_SIZE)};
    return own_cells(queue) ? 0 : -ENOMEM;
}

void edo__queue_destroy(struct edo__queue *queue) {
    for (struct edo__queue_cells *cells = own_cells(queue), *next = NULL; cells; cells = next) {
        next = cells->outgrown;
        edo__free(cells);
    }
}

static struct edo__queue_cells *grow(struct edo__queue *queue, uint64_t head, uint64_t tail) {
    struct edo__queue_cells *old = own_cells(queue);
    struct edo__queue_cells *cells = cells_new(2 * old->size);
    if (!cells) return NULL;
    cells->outgrown = old;
    for (uint64_t index = head; index != tail; index++) put(cells, index, get(old, index));
    /* Release: publishes the copies. Pairs with the acquire in edo__queue_steal(). */
    atomic_store_explicit(&queue->cells, cells, memory_order_release);
    return cells;
}

bool edo__queue_push(struct edo__queue *queue, void *item) {
    /* Acquire: a taker has read a cell before we reuse it. Pairs with the release in take(). */
    uint64_t head = atomic_load_explicit(&queue->head, memory_order_acquire);
    uint64_t tail = edo__queue_pushed(queue);
    struct edo__queue_cells *cells = own_cells(queue);
    if (EDO__UNLIKELY(tail - head == cells->size) && !(cells = grow(queue, head, tail)))
        return false;
    put(cells, tail, item);
    /* Release: publishes the item. Pairs with the acquire in edo__queue_steal(). */
    atomic_store_explicit(&queue->tail, tail + 1, memory_order_release);
    return true;
}

static bool take(struct edo__queue *queue, uint64_t head, uint64_t count) {
    return EDO__REPLACE(&queue->head, &head, head + count, memory_order_acq_rel,
                        memory_order_relaxed);
}

void *edo__queue_pop(struct edo__queue *queue) {
    for (;;) {
        uint64_t head = edo__queue_taken(queue);
        if (head == edo__queue_pushed(queue)) return NULL;
        void *item = get(own_cells(queue), head);
        if (take(queue, head, 1)) return item;
    }
}

size_t edo__queue_steal(struct edo__queue *to, struct edo__queue *from) {
    /* Acquire: as in edo__queue_push(), since we are about to reuse cells of our own. */
    uint64_t end = atomic_load_explicit(&to->head, memory_order_acquire);
    assert(end == edo__queue_pushed(to));
    for (;;) {
        /* Acquire: whoever moved the head had seen a tail beyond it, so we do too. */
        uint64_t head = atomic_load_explicit(&from->head, memory_order_acquire);
        uint64_t tail = atomic_load_explicit(&from->tail, memory_order_acquire);
        struct edo__queue_cells *cells = atomic_load_explicit(&from->cells, memory_order_acquire);
        uint64_t count = EDO__MIN((tail - head + 1) / 2, MAX_STOLEN);
        if (count == 0) return 0;
        for (uint64_t i = 0; i < count; i++) put(own_cells(to), end + i, get(cells, head + i));
        if (!take(from, head, count)) continue;
        atomic_store_explicit(&to->tail, end + count, memory_order_release);
        return count;
    }
}
