/* The feed. A send hands nothing over: it wakes the readers, and each copies for itself. */
#include "runtime/feed.h"

#include "runtime/alloc.h"
#include "runtime/fifo.h"

typedef struct edo__feed edo__feed;
typedef struct edo__reader edo__reader;

static bool options_valid(const edo_share_options *options, size_t item_size) {
    return EDO__RESERVED_IS_ZERO(options) &&
           (item_size <= EDO_MAX_SHARED_ITEM || !(options->retain || options->destroy));
}

int edo__feed_new(edo__feed **out, size_t item_size, size_t capacity, bool latest_only,
                  const edo_share_options *options) {
    static const edo_share_options defaults;
    if (!options) options = &defaults;
    if (!out || capacity == 0 || !options_valid(options, item_size)) return -EINVAL;
    size_t bytes = 0;
    if (__builtin_mul_overflow(item_size, capacity, &bytes) || bytes > EDO__MAX_ALLOCATION)
        return -ENOMEM;
    size_t header = (sizeof(edo__feed) + alignof(max_align_t) - 1) & -alignof(max_align_t);
    edo__feed *feed = edo__alloc(header + bytes);
    if (!feed) return -ENOMEM;
    *feed = (edo__feed){
        .refs = 1,
        .holds = 1,
        .latest_only = latest_only,
        .item_size = item_size,
        .capacity = capacity,
        .retain = options->retain,
        .destroy = options->destroy,
        .items = (char *)feed + header,
    };
    edo__list_init(&feed->waiters);
    *out = feed;
    return 0;
}

static char *slot(const edo__feed *feed, uint64_t number) {
    return feed->items + number % feed->capacity * feed->item_size;
}

static uint64_t oldest_kept(const edo__feed *feed) {
    return feed->sent - EDO__MIN(feed->sent, feed->capacity);
}

static bool valid(const edo__feed *feed, const void *item) {
    return feed && (item || feed->item_size == 0);
}

static void let_go(edo__feed *feed) {
    if (!edo__unref(&feed->holds)) return;
    for (uint64_t number = oldest_kept(feed); feed->destroy && number < feed->sent; number++)
        feed->destroy(slot(feed, number));
    edo__free(feed);
}

/* ---- Sending ---- */

int edo__feed_send(edo__feed *feed, const void *item) {
    if (!valid(feed, item)) return -EINVAL;
    edo__lock(&feed->lock);
    int readers = feed->readers;
    if (feed->closed || (readers == 0 && !feed->latest_only)) {
        int rc = feed->closed ? -EPIPE : -ENOTCONN;
        edo__unlock(&feed->lock);
        return rc;
    }
    /* The item that gives way is destroyed after the unlock, since that may do anything. */
    alignas(max_align_t) char displaced[EDO_MAX_SHARED_ITEM];
    void (*destroy)(void *) = feed->sent >= feed->capacity ? feed->destroy : NULL;
    char *place = slot(feed, feed->sent++);
    if (destroy) edo__copy_item(displaced, place, feed->item_size);
    edo__copy_item(place, item, feed->item_size);
    edo__unlock_and_wake(&feed->lock, &feed->waiters, -EAGAIN);
    if (destroy) destroy(displaced);
    return readers;
}

void edo__feed_close(edo__feed *feed) {
    if (!feed) return;
    edo__lock(&feed->lock);
    feed->closed = true;
    edo__unlock_and_wake(&feed->lock, &feed->waiters, -EAGAIN);
}

static void last_sender_gone(edo__feed *feed) {
    edo__feed_close(feed);
    let_go(feed);
}

EDO__DEFINE_HANDLE(edo__feed, last_sender_gone)

/* ---- Reading ---- */

int edo__reader_new(edo__reader **out, edo__feed *feed) {
    if (!out || !feed) return -EINVAL;
    edo__reader *reader = edo__alloc(sizeof *reader);
    if (!reader) return -ENOMEM;
    edo__ref(&feed->holds);
    edo__lock(&feed->lock);
    *reader = (edo__reader){.refs = 1, .feed = feed, .next = feed->sent};
    feed->readers++;
    edo__unlock(&feed->lock);
    *out = reader;
    return 0;
}

static void reader_free(edo__reader *reader) {
    edo__feed *feed = reader->feed;
    edo__lock(&feed->lock);
    feed->readers--;
    edo__unlock(&feed->lock);
    edo__free(reader);
    let_go(feed);
}

EDO__DEFINE_HANDLE(edo__reader, reader_free)

static void copy_out(const edo__feed *feed, uint64_t number, void *item) {
    edo__copy_item(item, slot(feed, number), feed->item_size);
    if (feed->retain) feed->retain(item);
}

int edo__feed_latest(edo__feed *feed, edo__reader *reader, void *item) {
    if (!valid(feed, item)) return -EINVAL;
    edo__lock(&feed->lock);
    copy_out(feed, feed->sent - 1, item);
    if (reader) reader->next = feed->sent;
    edo__unlock(&feed->lock);
    return 0;
}

static int attempt_read(struct edo__waiter *waiter, struct edo__list *woken) {
    edo__reader *reader = waiter->object;
    const edo__feed *feed = reader->feed;
    if (reader->next == feed->sent) return feed->closed ? -EPIPE : -EAGAIN;
    if (reader->next < oldest_kept(feed)) {
        reader->missed = oldest_kept(feed) - reader->next;
        reader->next += reader->missed;
        if (!feed->latest_only) return -EOVERFLOW;
    }
    copy_out(feed, reader->next++, waiter->item);
    return 0;
}

static bool can_read(const struct edo__waiter *waiter) {
    const edo__reader *reader = waiter->object;
    return reader->next != reader->feed->sent || reader->feed->closed;
}

static struct edo__waiter reading(edo__reader *reader, void *item) {
    static const struct edo__kind kinds[] = {
        {"an item from a broadcast", .attempt = attempt_read, .ready = can_read},
        {"a watched value to change", .attempt = attempt_read, .ready = can_read},
    };
    edo__feed *feed = reader->feed;
    struct edo__waiter waiter = EDO__WAITER(&kinds[feed->latest_only], feed, waiters, .item = item);
    waiter.object = reader;
    return waiter;
}

int edo__reader_recv(edo__reader *reader, void *item) {
    return reader && valid(reader->feed, item) ? EDO__PERFORM(reading(reader, item)) : -EINVAL;
}

int edo__reader_try_recv(edo__reader *reader, void *item) {
    return reader && valid(reader->feed, item) ? EDO__TRY(reading(reader, item)) : -EINVAL;
}

edo_case edo__reader_case(edo__reader *reader, void *item) {
    return reader && valid(reader->feed, item) ? edo__case(reading(reader, item)) : EDO__BAD_CASE;
}
