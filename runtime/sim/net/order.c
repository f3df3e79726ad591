/* Keeps a clock for each write that has bytes in a stream. */
#include "runtime/sim/net/order.h"

#include "runtime/sim/core/memory.h"

struct edo__write_mark {
    struct edo__write_mark *next;
    uint64_t start, end; /* offsets in the stream */
    struct edo__vector_clock *clock;
};

static bool is_tracked(const struct edo__stream_order *order) {
    return edo__race_check && !order->remote;
}

void edo__order_write(struct edo__stream_order *order, struct edo__sim_task *sim_task,
                      uint64_t start, uint64_t end) {
    if (!is_tracked(order) || !sim_task) return;
    assert(start < end);
    assert(!order->first || !order->last->next);
    struct edo__write_mark *mark = edo__sim_alloc(sizeof *mark);
    *mark = (struct edo__write_mark){NULL, start, end, edo__race_check->snapshot_of(sim_task)};
    *(order->first ? &order->last->next : &order->first) = mark;
    order->last = mark;
}

static void drop_marks(struct edo__stream_order *order, uint64_t read) {
    for (struct edo__write_mark *mark; (mark = order->first) && mark->end <= read;) {
        order->first = mark->next;
        edo__race_check->drop_snapshot(mark->clock);
        edo__sim_free(mark);
    }
}

void edo__order_read(struct edo__stream_order *order, struct edo__sim_task *sim_task, uint64_t seen,
                     uint64_t read) {
    assert(read <= seen);
    for (const struct edo__write_mark *mark = order->first; sim_task && mark && mark->start < seen;
         mark = mark->next)
        edo__race_check->acquire_for(sim_task, mark->clock);
    drop_marks(order, read);
}

void edo__order_connect(struct edo__stream_order *order) {
    assert(!order->connected);
    if (is_tracked(order)) order->connected = edo__race_check->snapshot();
}

/* A close after a shutdown tells the reader nothing new. */
void edo__order_end(struct edo__stream_order *order) {
    if (is_tracked(order) && !order->ended) order->ended = edo__race_check->snapshot();
}

void edo__order_destroy(struct edo__stream_order *order) {
    if (!is_tracked(order)) return;
    drop_marks(order, UINT64_MAX);
    edo__race_check->drop_snapshot(order->connected);
    edo__race_check->drop_snapshot(order->ended);
}
