/* Channels. Receivers wait only while it is empty and senders only while it is full, so whoever
 * changes that serves the oldest waiter at once, and no later call can overtake it. */
#include "runtime/sync/chan.h"

#include "runtime/util/alloc.h"

#include <limits.h>

int edo_chan_new(edo_chan **out, size_t item_size, size_t capacity) {
    if (!out) return -EINVAL;
    size_t room = capacity == EDO_UNBOUNDED ? 0 : EDO__MAX(capacity, 1);
    size_t home_size = edo__fifo_home_size(item_size, room);
    edo_chan *chan = home_size == SIZE_MAX ? NULL : edo__alloc(sizeof *chan + home_size);
    if (!chan) return -ENOMEM;
    /* Field by field, since an initialiser would get a slow `rep stos`. */
    chan->lock = (struct edo__lock){0};
    chan->closed = chan->oneshot = false;
    atomic_init(&chan->refs, 1);
    atomic_init(&chan->sender.count, 0);
    chan->capacity = capacity;
    chan->destroy = NULL;
    if (edo__fifo_init(&chan->items, (struct edo__ring *)(void *)(chan + 1), item_size, room) < 0) {
        edo__free(chan);
        return -ENOMEM;
    }
    edo__list_init(&chan->receivers);
    edo__list_init(&chan->senders);
    edo__list_init(&chan->close_waiters);
    *out = chan;
    return 0;
}

int edo_oneshot_new(edo_chan **out, size_t item_size) {
    int rc = edo_chan_new(out, item_size, 1);
    if (rc == 0) (*out)->oneshot = true;
    return rc;
}

void edo_chan_set_destructor(edo_chan *chan, void (*destroy)(void *item)) {
    if (!chan) return;
    edo__lock(&chan->lock);
    chan->destroy = destroy;
    edo__unlock(&chan->lock);
}

static void chan_free(edo_chan *chan) {
    assert(chan->sender.count == 0);
    edo__fifo_destroy(&chan->items, chan->destroy);
    edo__free(chan);
}

EDO__DEFINE_HANDLE(edo_chan, chan_free)

size_t edo_chan_size(const edo_chan *chan) {
    return chan ? EDO__READ_LOCKED(chan, items.count) : 0;
}

/* ---- Closing ---- */

static void close_locked(edo_chan *chan, struct edo__list *woken) {
    assert(edo__lock_held(&chan->lock));
    chan->closed = true;
    edo__claim_all_long(&chan->lock, &chan->receivers, -EPIPE, woken);
    edo__claim_all_long(&chan->lock, &chan->senders, -EPIPE, woken);
    edo__claim_all_long(&chan->lock, &chan->close_waiters, 0, woken);
}

void edo_chan_close(edo_chan *chan) {
    if (!chan) return;
    EDO__WOKEN(woken);
    edo__lock(&chan->lock);
    close_locked(chan, &woken);
    edo__unlock_long(&chan->lock);
    edo__wake_all(&woken);
}

bool edo_chan_closed(const edo_chan *chan) {
    return chan && EDO__READ_LOCKED(chan, closed);
}

static bool is_closed(const struct edo__waiter *waiter) {
    return ((const edo_chan *)waiter->object)->closed;
}

static struct edo__waiter close_waiter(edo_chan *chan) {
    static const struct edo__wait_ops ops = {"a channel to close", .attempt = edo__attempt_if_ready,
                                             .ready = is_closed};
    return EDO__WAITER(&ops, chan, close_waiters);
}

int edo_chan_wait_closed(edo_chan *chan) {
    return chan ? EDO__PERFORM(close_waiter(chan)) : -EINVAL;
}

edo_case edo_on_closed(edo_chan *chan) {
    return chan ? edo__case(close_waiter(chan)) : EDO__BAD_CASE;
}

edo_sender *edo_chan_sender(edo_chan *chan) {
    return chan ? edo_sender_ref(&chan->sender) : NULL;
}

edo_chan *edo_sender_chan(edo_sender *sender) {
    return sender ? EDO__CONTAINER(sender, edo_chan, sender) : NULL;
}

edo_sender *edo_sender_ref(edo_sender *sender) {
    /* Not edo__ref(), since this count may rise from 0. Relaxed: as there. */
    if (edo_chan_ref(edo_sender_chan(sender)))
        EDO__FETCH(add, +, &sender->count, 1, memory_order_relaxed);
    return sender;
}

void edo_sender_unref(edo_sender *sender) {
    edo_chan *chan = edo_sender_chan(sender);
    /* Not edo__unref(), since the channel can make a new sender at any time. */
    if (sender && atomic_fetch_sub(&sender->count, 1) == 1) edo_chan_close(chan);
    edo_chan_unref(chan);
}

/* ---- Moving one item, with the lock held ---- */

static inline void check_invariants(const edo_chan *chan) {
    assert(edo__lock_held(&chan->lock));
    assert(chan->items.count <= chan->capacity);
    assert(edo__list_empty(&chan->receivers) || chan->items.count == 0);
    assert(edo__list_empty(&chan->senders) || chan->items.count == chan->capacity);
    assert(edo__list_empty(&chan->receivers) || !chan->closed);
    assert(edo__list_empty(&chan->senders) || !chan->closed);
}

/* These three set *long_hold if they may have begun one. Once they are inlined, that is cheaper to
 * test than the lock. */
EDO__INLINE bool store(edo_chan *chan, const void *item, bool *long_hold) {
    if (edo__fifo_must_grow(&chan->items)) {
        *long_hold = true;
        edo__begin_long_hold(&chan->lock);
        if (!edo__fifo_grow(&chan->items)) return false;
    }
    edo__fifo_push(&chan->items, item);
    return true;
}

EDO__INLINE int put(edo_chan *chan, const void *item, struct edo__list *woken, bool *long_hold) {
    check_invariants(chan);
    if (chan->closed) return -EPIPE;
    const struct edo__waiter *receiver = edo__claim_next(&chan->receivers, 0, woken);
    if (receiver) {
        edo__copy_item(edo__item_of(receiver), item, chan->items.item_size);
    } else {
        if (chan->items.count == chan->capacity) return -EAGAIN;
        if (!store(chan, item, long_hold)) return -ENOMEM;
    }
    if (EDO__UNLIKELY(chan->oneshot)) {
        *long_hold = true;
        close_locked(chan, woken);
    }
    return 0;
}

EDO__INLINE int take(edo_chan *chan, void *item, struct edo__list *woken, bool *long_hold) {
    check_invariants(chan);
    const struct edo__waiter *sender = edo__claim_next(&chan->senders, 0, woken);
    if (chan->items.count > 0) {
        if (edo__fifo_pop(&chan->items, item)) {
            *long_hold = true;
            edo__begin_long_hold(&chan->lock);
            edo__fifo_shrink(&chan->items);
        }
        if (sender) store(chan, edo__item_of(sender), long_hold); /* bounded, so it cannot fail */
    } else if (sender) {
        edo__copy_item(item, edo__item_of(sender), chan->items.item_size);
    } else {
        return chan->closed ? -EPIPE : -EAGAIN;
    }
    return 0;
}

static inline int attempt_send(struct edo__waiter *waiter, struct edo__list *woken) {
    return put(waiter->object, waiter->item, woken, &(bool){false});
}

static inline int attempt_recv(struct edo__waiter *waiter, struct edo__list *woken) {
    return take(waiter->object, waiter->item, woken, &(bool){false});
}

static bool can_send(const struct edo__waiter *waiter) {
    const edo_chan *chan = waiter->object;
    return chan->closed || chan->items.count < chan->capacity ||
           edo__others_wait(&chan->receivers, waiter->task);
}

static bool can_recv(const struct edo__waiter *waiter) {
    const edo_chan *chan = waiter->object;
    return chan->closed || chan->items.count > 0 || edo__others_wait(&chan->senders, waiter->task);
}

static inline struct edo__waiter send_waiter(edo_chan *chan, const void *item) {
    static const struct edo__wait_ops ops = {"room in a channel", .attempt = attempt_send,
                                             .ready = can_send, .long_hold = true};
    return EDO__WAITER(&ops, chan, senders, .item = (void *)item);
}

static inline struct edo__waiter recv_waiter(edo_chan *chan, void *item) {
    static const struct edo__wait_ops ops = {"an item from a channel", .attempt = attempt_recv,
                                             .ready = can_recv, .long_hold = true};
    return EDO__WAITER(&ops, chan, receivers, .item = item);
}

static bool valid(const edo_chan *chan, const void *item) {
    return chan && (item || chan->items.item_size == 0);
}

/* EDO__PERFORM, but only a call that has to wait fills a waiter in. Whoever claims that one has
 * also moved its item, so there is no second attempt. */
EDO__INLINE int move_one(edo_chan *chan, bool send, void *item) {
    if (!valid(chan, item)) return -EINVAL;
    edo_task *self = edo__self();
    int rc = edo__enter(self);
    if (rc < 0) return rc;
    EDO__WOKEN(woken);
    /* If another core has the channel, its lines then come together and not one after another. */
    __builtin_prefetch(&chan->receivers, 1);
    __builtin_prefetch(chan + 1, 1);
    edo__lock(&chan->lock);
    bool long_hold = false;
    rc = send ? put(chan, item, &woken, &long_hold) : take(chan, item, &woken, &long_hold);
    if (rc == -EAGAIN) {
        assert(edo__list_empty(&woken));
        struct edo__waiter waiter = send ? send_waiter(chan, item) : recv_waiter(chan, item);
        waiter.task = self;
        return edo__wait_queued(&waiter);
    }
    if (long_hold)
        edo__unlock_long(&chan->lock);
    else
        edo__unlock(&chan->lock);
    edo__wake_all(&woken);
    return rc;
}

int edo_chan_send(edo_chan *chan, const void *item) {
    return move_one(chan, true, (void *)item);
}

int edo_chan_recv(edo_chan *chan, void *item) {
    return move_one(chan, false, item);
}

int edo_chan_try_send(edo_chan *chan, const void *item) {
    return valid(chan, item) ? EDO__TRY(send_waiter(chan, item)) : -EINVAL;
}

int edo_chan_try_recv(edo_chan *chan, void *item) {
    return valid(chan, item) ? EDO__TRY(recv_waiter(chan, item)) : -EINVAL;
}

edo_case edo_on_send(edo_chan *chan, const void *item) {
    return valid(chan, item) ? edo__case(send_waiter(chan, item)) : EDO__BAD_CASE;
}

edo_case edo_on_recv(edo_chan *chan, void *item) {
    return valid(chan, item) ? edo__case(recv_waiter(chan, item)) : EDO__BAD_CASE;
}

/* ---- Batches ---- */

/* The first item moves like any other, and the rest under one hold of the lock. */
static ssize_t move_many(edo_chan *chan, bool send, char *items, size_t count) {
    if (!valid(chan, items) || count > SSIZE_MAX) return -EINVAL;
    if (count == 0) return edo__enter(edo__self());
    int rc = send ? edo_chan_send(chan, items) : edo_chan_recv(chan, items);
    if (rc < 0) return rc;

    size_t size = chan->items.item_size;
    size_t moved = 1;
    EDO__WOKEN(woken);
    edo__lock_long(&chan->lock);
    for (; moved < count; moved++) {
        char *item = size ? items + moved * size : NULL;
        bool ignored = false;
        rc = send ? put(chan, item, &woken, &ignored) : take(chan, item, &woken, &ignored);
        if (rc < 0) break;
    }
    edo__unlock_long(&chan->lock);
    edo__wake_all(&woken);
    return (ssize_t)moved;
}

ssize_t edo_chan_send_many(edo_chan *chan, const void *items, size_t count) {
    return move_many(chan, true, (char *)items, count);
}

ssize_t edo_chan_recv_many(edo_chan *chan, void *items, size_t count) {
    return move_many(chan, false, items, count);
}
