/* A channel's state, which the simulator's race check looks at. */
#ifndef EDO_RUNTIME_SYNC_CHAN_H
#define EDO_RUNTIME_SYNC_CHAN_H

#include "runtime/task/operation.h"
#include "runtime/util/fifo.h"

#include <edo/chan.h>

/* The home ring of `items` follows it in the same block. */
struct edo_chan {
    alignas(struct edo__ring) struct edo__lock lock;
    bool closed, oneshot;
    edo__refs refs;
    size_t capacity;
    struct edo__fifo items;
    struct edo__list receivers, senders;
    struct edo__list close_waiters;
    void (*destroy)(void *item);
    struct edo_sender {
        edo__refs count; /* each also holds one of refs */
    } sender;
};

#endif
