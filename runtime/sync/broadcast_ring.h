/* The ring buffer behind a broadcast and a watch. It keeps the latest items of a numbered sequence,
 * and each reader's subscription has its own position in that sequence. */
#ifndef EDO_RUNTIME_SYNC_BROADCAST_RING_H
#define EDO_RUNTIME_SYNC_BROADCAST_RING_H

#include "runtime/task/operation.h"

#include <edo/broadcast.h>

struct edo__broadcast_ring {
    edo__refs refs;        /* the senders' */
    edo__refs memory_refs; /* one for all senders, and one for each reader */
    struct edo__lock lock;
    bool closed;
    bool latest_only; /* a watch: it needs no reader, and a reader that lags is not told */
    int readers;
    struct edo__list waiters;
    char apart[EDO__CACHE_LINE];  /* a reader that begins to wait disturbs none that is reading */
    _Atomic uint64_t begun, sent; /* sends; they differ while a slot is being written */
    size_t item_size, slot_size, capacity;
    void (*retain)(void *item);
    void (*destroy)(void *item);
    char *items;
};

struct edo__subscription {
    edo__refs refs;
    struct edo__broadcast_ring *ring;
    _Atomic uint64_t next; /* whoever moves it past an item has received that */
    uint64_t missed;       /* under the ring's lock */
};

/* All of these check their arguments, and accept a NULL ring or reader. */
int edo__broadcast_ring_new(struct edo__broadcast_ring **out, size_t item_size, size_t capacity,
                            bool latest_only, const edo_share_options *options);
int edo__broadcast_ring_send(struct edo__broadcast_ring *ring,
                             const void *item); /* gives the reader count */
void edo__broadcast_ring_close(struct edo__broadcast_ring *ring);
struct edo__broadcast_ring *edo__broadcast_ring_ref(struct edo__broadcast_ring *handle);
void edo__broadcast_ring_unref(struct edo__broadcast_ring *handle);

/* Copies the latest item. If there is a reader, it has now seen it. */
int edo__broadcast_ring_latest(struct edo__broadcast_ring *ring, struct edo__subscription *reader,
                               void *item);

int edo__subscription_new(struct edo__subscription **out, struct edo__broadcast_ring *ring);
int edo__subscription_recv(struct edo__subscription *reader, void *item);
int edo__subscription_try_recv(struct edo__subscription *reader, void *item);
edo_case edo__subscription_case(struct edo__subscription *reader, void *item);
struct edo__subscription *edo__subscription_ref(struct edo__subscription *handle);
void edo__subscription_unref(struct edo__subscription *handle);

#endif
