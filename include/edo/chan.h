/* Channels: many senders, many receivers, items copied by value, each item to one receiver.
 * Senders that wait are served in order, and so are receivers. */
#ifndef EDO_CHAN_H
#define EDO_CHAN_H

#include <edo/select.h>

typedef struct edo_chan edo_chan;
typedef struct edo_sender edo_sender;

/* The capacity of a channel that grows as it needs to. */
#define EDO_UNBOUNDED SIZE_MAX

/* Capacity 0 is a rendezvous: a send waits for a receiver. A bounded channel reserves its memory
 * here; a send to an unbounded one never waits for room, and may give -ENOMEM. With an item_size of
 * 0, items may be NULL. */
EDO_API int edo_chan_new(edo_chan **out, size_t item_size, size_t capacity);

/* Makes a channel that closes as it takes its first item. */
EDO_API int edo_oneshot_new(edo_chan **out, size_t item_size);

/* The last unref calls destroy with the address of each item that nobody received, oldest first. */
EDO_API void edo_chan_set_destructor(edo_chan *chan, void (*destroy)(void *item));

EDO_API int edo_chan_send(edo_chan *chan, const void *item); /* waits; -EPIPE once closed */
EDO_API int edo_chan_recv(edo_chan *chan, void *item); /* waits; -EPIPE once closed and empty */
EDO_API int edo_chan_try_send(edo_chan *chan, const void *item); /* -EAGAIN when full */
EDO_API int edo_chan_try_recv(edo_chan *chan, void *item);       /* -EAGAIN when open and empty */
EDO_API edo_case edo_on_send(edo_chan *chan, const void *item);
EDO_API edo_case edo_on_recv(edo_chan *chan, void *item);

/* These wait until one item can move, move as many of count as can without waiting again, and
 * return how many. A count of 0 returns 0 at once. */
EDO_API ssize_t edo_chan_send_many(edo_chan *chan, const void *items, size_t count);
EDO_API ssize_t edo_chan_recv_many(edo_chan *chan, void *items, size_t count);

EDO_API size_t edo_chan_size(const edo_chan *chan); /* items that it holds */

/* Waiting senders get -EPIPE and keep their items. What the channel holds can still be received. */
EDO_API void edo_chan_close(edo_chan *chan);
EDO_API bool edo_chan_closed(const edo_chan *chan);
EDO_API int edo_chan_wait_closed(edo_chan *chan); /* waits */
EDO_API edo_case edo_on_closed(edo_chan *chan);

EDO_API edo_chan *edo_chan_ref(edo_chan *chan);
EDO_API void edo_chan_unref(edo_chan *chan);
EDO_DEFINE_AUTO(edo_chan, edo_chan_unref)

/* A sender is a reference to a channel that also keeps it open: the last sender's unref closes it.
 * Hold one yourself while you hand others out. */
EDO_API edo_sender *edo_chan_sender(edo_chan *chan);
EDO_API edo_chan *edo_sender_chan(edo_sender *sender); /* borrowed, to send on */
EDO_API edo_sender *edo_sender_ref(edo_sender *sender);
EDO_API void edo_sender_unref(edo_sender *sender);
EDO_DEFINE_AUTO(edo_sender, edo_sender_unref)

#endif
