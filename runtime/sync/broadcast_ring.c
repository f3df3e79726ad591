/* A send only stores the item and wakes the readers. Each reader then copies it out for itself.
 *
 * Readers on several cores would take the lock from each other for every item. So a small item that
 * needs no retain is read as under a seqlock: the reader copies it, and then checks that no send
 * has begun to overwrite it. Whatever else a reader finds, it deals with under the lock. */
#include "runtime/sync/broadcast_ring.h"

#include "runtime/util/alloc.h"
#include "runtime/util/fifo.h"

typedef struct edo__broadcast_ring edo__broadcast_ring;
typedef struct edo__subscription edo__subscription;

enum { WORD = sizeof(uint64_t), MAX_SMALL_ITEM = 16 * WORD };

static bool options_valid(const edo_share_options *options, size_t item_size) {
    return EDO__RESERVED_IS_ZERO(options) &&
           (item_size <= EDO_MAX_SHARED_ITEM || !(options->retain || options->destroy));
}

int edo__broadcast_ring_new(edo__broadcast_ring **out, size_t item_size, size_t capacity,
                            bool latest_only, const edo_share_options *options) {
    static const edo_share_options defaults;
    if (!options) options = &defaults;
    if (!out || capacity == 0 || !options_valid(options, item_size)) return -EINVAL;
    size_t slot_size =
        item_size <= MAX_SMALL_ITEM ? (item_size + WORD - 1) / WORD * WORD : item_size;
    size_t bytes = 0;
    if (__builtin_mul_overflow(slot_size, capacity, &bytes) || bytes > EDO__MAX_ALLOCATION)
        return -ENOMEM;
    size_t header =
        (sizeof(edo__broadcast_ring) + alignof(max_align_t) - 1) & -alignof(max_align_t);
    edo__broadcast_ring *ring = edo__alloc(header + bytes);
    if (!ring) return -ENOMEM;
    *ring = (edo__broadcast_ring){
        .refs = 1,
        .memory_refs = 1,
        .latest_only = latest_only,
        .item_size = item_size,
        .slot_size = slot_size,
        .capacity = capacity,
        .retain = options->retain,
        .destroy = options->destroy,
        .items = (char *)ring + header,
    };
    edo__list_init(&ring->waiters);
    *out = ring;
    return 0;
}

static char *slot(const edo__broadcast_ring *ring, uint64_t number) {
    return ring->items + number % ring->capacity * ring->slot_size;
}

static bool has_small_items(const edo__broadcast_ring *ring) {
    return ring->item_size <= MAX_SMALL_ITEM;
}

static uint64_t oldest_kept(const edo__broadcast_ring *ring) {
    uint64_t sent = ring->sent;
    return sent - EDO__MIN(sent, ring->capacity);
}

static bool valid(const edo__broadcast_ring *ring, const void *item) {
    return ring && (item || ring->item_size == 0);
}

static void memory_unref(edo__broadcast_ring *ring) {
    if (!edo__unref(&ring->memory_refs)) return;
    assert(ring->readers == 0);
    assert(ring->closed);
    for (uint64_t number = oldest_kept(ring); ring->destroy && number < ring->sent; number++)
        ring->destroy(slot(ring, number));
    edo__free(ring);
}

/* ---- Sending ---- */

/* Release: a reader that sees a word of the item also sees `begun`, and one that sees `sent` sees
 * the whole item. Both pair with read_unlocked(). */
static void append(edo__broadcast_ring *ring, char *place, const void *item) {
    assert(edo__lock_held(&ring->lock));
    assert(ring->begun == ring->sent);
    uint64_t count = ring->sent + 1;
    atomic_store_explicit(&ring->begun, count, memory_order_relaxed);
    if (has_small_items(ring)) {
        _Atomic uint64_t *words = (void *)place;
        for (size_t at = 0; at < ring->item_size; at += WORD) {
            uint64_t word = 0;
            edo__copy_item(&word, (const char *)item + at, EDO__MIN(ring->item_size - at, WORD));
            atomic_store_explicit(words++, word, memory_order_release);
        }
    } else {
        memcpy(place, item, ring->item_size);
    }
    atomic_store_explicit(&ring->sent, count, memory_order_release);
}

int edo__broadcast_ring_send(edo__broadcast_ring *ring, const void *item) {
    if (!valid(ring, item)) return -EINVAL;
    edo__lock(&ring->lock);
    int readers = ring->readers;
    if (ring->closed || (readers == 0 && !ring->latest_only)) {
        int rc = ring->closed ? -EPIPE : -ENOTCONN;
        edo__unlock(&ring->lock);
        return rc;
    }
    /* The overwritten item is destroyed after the unlock, since its destructor may do anything. */
    alignas(max_align_t) char displaced[EDO_MAX_SHARED_ITEM];
    void (*destroy)(void *) = ring->sent >= ring->capacity ? ring->destroy : NULL;
    char *place = slot(ring, ring->sent);
    if (destroy) edo__copy_item(displaced, place, ring->item_size);
    append(ring, place, item);
    edo__unlock_and_wake(&ring->lock, &ring->waiters, -EAGAIN);
    if (destroy) destroy(displaced);
    return readers;
}

void edo__broadcast_ring_close(edo__broadcast_ring *ring) {
    if (!ring) return;
    edo__lock(&ring->lock);
    ring->closed = true;
    edo__unlock_and_wake(&ring->lock, &ring->waiters, -EAGAIN);
}

static void last_sender_gone(edo__broadcast_ring *ring) {
    edo__broadcast_ring_close(ring);
    memory_unref(ring);
}

EDO__DEFINE_HANDLE(edo__broadcast_ring, last_sender_gone)

/* ---- Reading ---- */

int edo__subscription_new(edo__subscription **out, edo__broadcast_ring *ring) {
    if (!out || !ring) return -EINVAL;
    edo__subscription *reader = edo__alloc(sizeof *reader);
    if (!reader) return -ENOMEM;
    edo__ref(&ring->memory_refs);
    edo__lock(&ring->lock);
    *reader = (edo__subscription){.refs = 1, .ring = ring, .next = ring->sent};
    ring->readers++;
    edo__unlock(&ring->lock);
    *out = reader;
    return 0;
}

static void reader_free(edo__subscription *reader) {
    edo__broadcast_ring *ring = reader->ring;
    edo__lock(&ring->lock);
    assert(ring->readers > 0);
    ring->readers--;
    edo__unlock(&ring->lock);
    edo__free(reader);
    memory_unref(ring);
}

EDO__DEFINE_HANDLE(edo__subscription, reader_free)

static void copy_out(edo__broadcast_ring *ring, uint64_t number, void *item) {
    assert(edo__lock_held(&ring->lock));
    assert(number >= oldest_kept(ring));
    assert(number < ring->sent);
    edo__copy_item(item, slot(ring, number), ring->item_size);
    if (!ring->retain) return;
    edo__begin_long_hold(&ring->lock); /* the user's code */
    ring->retain(item);
}

int edo__broadcast_ring_latest(edo__broadcast_ring *ring, edo__subscription *reader, void *item) {
    if (!valid(ring, item)) return -EINVAL;
    edo__lock(&ring->lock);
    copy_out(ring, ring->sent - 1, item);
    if (reader) atomic_store_explicit(&reader->next, ring->sent, memory_order_relaxed);
    edo__unlock_long(&ring->lock);
    return 0;
}

/* False if another task with the same subscription has moved it first. Relaxed: the position
 * publishes nothing. */
static bool advance(edo__subscription *reader, uint64_t from, uint64_t to) {
    assert(from < to);
    return EDO__CAS(&reader->next, &from, to, memory_order_relaxed, memory_order_relaxed);
}

/* False, with nothing changed, unless it has received an item. Acquire: see append(). */
EDO__INLINE bool read_unlocked(edo__subscription *reader, void *item) {
    const edo__broadcast_ring *ring = reader->ring;
    if (ring->retain || !has_small_items(ring)) return false;
    uint64_t number = atomic_load_explicit(&reader->next, memory_order_relaxed);
    if (number >= atomic_load_explicit(&ring->sent, memory_order_acquire)) return false;
    uint64_t copy[MAX_SMALL_ITEM / WORD];
    _Atomic uint64_t *words = (void *)slot(ring, number);
    for (size_t i = 0; i < ring->slot_size / WORD; i++)
        copy[i] = atomic_load_explicit(&words[i], memory_order_acquire);
    if (atomic_load_explicit(&ring->begun, memory_order_relaxed) - number > ring->capacity ||
        !advance(reader, number, number + 1))
        return false;
    edo__copy_item(item, copy, ring->item_size);
    return true;
}

static int attempt_read(struct edo__waiter *waiter, struct edo__list *woken) {
    edo__subscription *reader = waiter->object;
    edo__broadcast_ring *ring = reader->ring;
    uint64_t oldest = oldest_kept(ring), next = 0;
    bool overflows = false;
    do {
        next = reader->next;
        if (next == ring->sent) return ring->closed ? -EPIPE : -EAGAIN;
        overflows = next < oldest && !ring->latest_only;
    } while (!advance(reader, next, overflows ? oldest : EDO__MAX(next, oldest) + 1));
    if (overflows) {
        reader->missed = oldest - next;
        return -EOVERFLOW;
    }
    copy_out(ring, EDO__MAX(next, oldest), waiter->item);
    return 0;
}

static bool can_read(const struct edo__waiter *waiter) {
    const edo__subscription *reader = waiter->object;
    return reader->next != reader->ring->sent || reader->ring->closed;
}

static struct edo__waiter read_waiter(edo__subscription *reader, void *item) {
    static const struct edo__wait_ops ops[] = {
        {"an item from a broadcast", .attempt = attempt_read, .ready = can_read, .long_hold = true},
        {"a watched value to change", .attempt = attempt_read, .ready = can_read,
         .long_hold = true},
    };
    edo__broadcast_ring *ring = reader->ring;
    struct edo__waiter waiter = EDO__WAITER(&ops[ring->latest_only], ring, waiters, .item = item);
    waiter.object = reader;
    return waiter;
}

/* -EAGAIN once it has waited, and it is time to look again. */
EDO__OUTLINED int read_or_wait(edo_task *self, edo__subscription *reader, void *item) {
    struct edo__waiter waiter = read_waiter(reader, item);
    waiter.task = self;
    edo__lock(waiter.lock);
    int rc = attempt_read(&waiter, NULL);
    if (rc == -EAGAIN) return edo__wait_queued(&waiter);
    edo__unlock_long(waiter.lock);
    return rc;
}

int edo__subscription_recv(edo__subscription *reader, void *item) {
    if (!reader || !valid(reader->ring, item)) return -EINVAL;
    edo_task *self = edo__self();
    int rc = 0;
    do {
        rc = edo__enter(self);
        if (rc == 0 && !read_unlocked(reader, item)) rc = read_or_wait(self, reader, item);
    } while (rc == -EAGAIN);
    return rc;
}

int edo__subscription_try_recv(edo__subscription *reader, void *item) {
    if (!reader || !valid(reader->ring, item)) return -EINVAL;
    return read_unlocked(reader, item) ? 0 : EDO__TRY(read_waiter(reader, item));
}

edo_case edo__subscription_case(edo__subscription *reader, void *item) {
    return reader && valid(reader->ring, item) ? edo__case(read_waiter(reader, item))
                                               : EDO__BAD_CASE;
}
