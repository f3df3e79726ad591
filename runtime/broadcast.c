/* The public faces of a feed. Their handle types exist only so that the compiler tells them apart.
 */
#include "runtime/feed.h"

#define FEED(handle) ((struct edo__feed *)(handle))
#define READER(handle) ((struct edo__reader *)(handle))

/* ---- Broadcast ---- */

int edo_broadcast_new(edo_broadcast **out, size_t item_size, size_t capacity,
                      const edo_share_options *options) {
    return edo__feed_new((struct edo__feed **)out, item_size, capacity, false, options);
}

int edo_broadcast_send(edo_broadcast *broadcast, const void *item) {
    return edo__feed_send(FEED(broadcast), item);
}

void edo_broadcast_close(edo_broadcast *broadcast) {
    edo__feed_close(FEED(broadcast));
}

edo_broadcast *edo_broadcast_ref(edo_broadcast *broadcast) {
    return (edo_broadcast *)edo__feed_ref(FEED(broadcast));
}

void edo_broadcast_unref(edo_broadcast *broadcast) {
    edo__feed_unref(FEED(broadcast));
}

int edo_broadcast_subscribe(edo_subscriber **out, edo_broadcast *broadcast) {
    return edo__reader_new((struct edo__reader **)out, FEED(broadcast));
}

int edo_subscriber_recv(edo_subscriber *subscriber, void *item) {
    return edo__reader_recv(READER(subscriber), item);
}

int edo_subscriber_try_recv(edo_subscriber *subscriber, void *item) {
    return edo__reader_try_recv(READER(subscriber), item);
}

edo_case edo_on_broadcast(edo_subscriber *subscriber, void *item) {
    return edo__reader_case(READER(subscriber), item);
}

uint64_t edo_subscriber_missed(const edo_subscriber *subscriber) {
    const struct edo__reader *reader = READER(subscriber);
    if (!reader) return 0;
    edo__lock(&reader->feed->lock);
    uint64_t missed = reader->missed;
    edo__unlock(&reader->feed->lock);
    return missed;
}

edo_subscriber *edo_subscriber_ref(edo_subscriber *subscriber) {
    return (edo_subscriber *)edo__reader_ref(READER(subscriber));
}

void edo_subscriber_unref(edo_subscriber *subscriber) {
    edo__reader_unref(READER(subscriber));
}

/* ---- Watch ---- */

int edo_watch_new(edo_watch **out, size_t item_size, const void *initial,
                  const edo_share_options *options) {
    if (!initial && item_size > 0) return -EINVAL;
    int rc = edo__feed_new((struct edo__feed **)out, item_size, 1, true, options);
    return rc < 0 ? rc : edo_watch_send(*out, initial);
}

int edo_watch_send(edo_watch *watch, const void *item) {
    int rc = edo__feed_send(FEED(watch), item);
    return EDO__MIN(rc, 0);
}

int edo_watch_get(edo_watch *watch, void *item) {
    return edo__feed_latest(FEED(watch), NULL, item);
}

void edo_watch_close(edo_watch *watch) {
    edo__feed_close(FEED(watch));
}

edo_watch *edo_watch_ref(edo_watch *watch) {
    return (edo_watch *)edo__feed_ref(FEED(watch));
}

void edo_watch_unref(edo_watch *watch) {
    edo__feed_unref(FEED(watch));
}

int edo_watch_subscribe(edo_watcher **out, edo_watch *watch) {
    return edo__reader_new((struct edo__reader **)out, FEED(watch));
}

int edo_watcher_get(edo_watcher *watcher, void *item) {
    return watcher ? edo__feed_latest(READER(watcher)->feed, READER(watcher), item) : -EINVAL;
}

int edo_watcher_recv(edo_watcher *watcher, void *item) {
    return edo__reader_recv(READER(watcher), item);
}

int edo_watcher_try_recv(edo_watcher *watcher, void *item) {
    return edo__reader_try_recv(READER(watcher), item);
}

edo_case edo_on_changed(edo_watcher *watcher, void *item) {
    return edo__reader_case(READER(watcher), item);
}

edo_watcher *edo_watcher_ref(edo_watcher *watcher) {
    return (edo_watcher *)edo__reader_ref(READER(watcher));
}

void edo_watcher_unref(edo_watcher *watcher) {
    edo__reader_unref(READER(watcher));
}
