/* For the race check: what crosses a socket or a pipe within a node orders its sender before its
 * receiver. Those are bytes, the end of a stream, a connection and a datagram. */
#ifndef EDO_RUNTIME_SIM_NET_ORDER_H
#define EDO_RUNTIME_SIM_NET_ORDER_H

#include "runtime/sim/core/happens_before.h"

/* Of one direction of a stream. Starts zeroed, and stays so without the race check. */
struct edo__stream_order {
    struct edo__write_mark *first, *last;        /* of the writes that are not wholly read */
    struct edo__vector_clock *connected, *ended; /* as the writer's side did that */
    bool remote;                                 /* the writer is on another node */
};

/* A transfer may be made for a task that waits. `sim_task` is NULL between steps. */
void edo__order_write(struct edo__stream_order *order, struct edo__sim_task *sim_task,
                      uint64_t start, uint64_t end);
/* The task has seen the bytes before the offset `seen`, and those before `read` are gone. */
void edo__order_read(struct edo__stream_order *order, struct edo__sim_task *sim_task, uint64_t seen,
                     uint64_t read);

/* These two are done by the running task. */
void edo__order_connect(struct edo__stream_order *order);
void edo__order_end(struct edo__stream_order *order);

void edo__order_destroy(struct edo__stream_order *order);

#endif
