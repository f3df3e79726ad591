/* The wrappers of channels, broadcasts and watches. Order travels with each item. */
#include "runtime/sim/calls/record.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/sync/broadcast_ring.h"
#include "runtime/sync/chan.h"

#include <limits.h>

/* ---- Channels ----
 *
 * Sends and receives are numbered as they take effect. Receive k comes after send k, and send k
 * after receive k - capacity. Each leaves a message for that one call to take. */

enum side { SEND, RECEIVE };

static void leave_message(struct edo__record *record, enum side side, uint64_t number,
                          struct edo__vector_clock *clock) {
    edo__message_new(record, 2 * number + side)->clock = clock;
}

static void take_message(struct edo__record *record, enum side side, uint64_t number) {
    struct edo__message *message = edo__message_find(record, 2 * number + side);
    edo__message_acquire(message);
    edo__message_free(message);
}

/* A task that was served may find the channel freed, so its record has what the effect needs. */
static void before_moving(struct edo__effect *effect, enum side side) {
    const edo_chan *chan = effect->handle;
    struct edo__record *record = effect->record;
    if (!record->chan.counting) {
        record->chan = (__typeof__(record->chan)){.sends = chan->items.count,
                                                  .capacity = chan->capacity,
                                                  .item_size = chan->items.item_size,
                                                  .counting = true};
    }
    if (side == SEND || chan->capacity != EDO_UNBOUNDED)
        effect->clock = edo__race_check->snapshot();
}

static uint64_t count_move(struct edo__effect *effect, enum side side) {
    struct edo__record *record = effect->record;
    assert(record->chan.counting);
    uint64_t number = side == SEND ? record->chan.sends++ : record->chan.receives++;
    if (side == SEND || record->chan.capacity != EDO_UNBOUNDED) {
        struct edo__vector_clock *clock = EDO_STEAL(effect->clock);
        leave_message(record, side, number,
                      clock || effect->served ? clock : edo__race_check->snapshot());
    }
    return number;
}

static void complete_move(struct edo__record *record, enum side side, uint64_t number) {
    if (side == RECEIVE)
        take_message(record, SEND, number);
    else if (number >= record->chan.capacity)
        take_message(record, RECEIVE, number - record->chan.capacity);
}

/* Returns the count of items. A call for one item gives 0 for it, and a batch its count. */
static size_t after_moving(struct edo__effect *effect, enum side side, int64_t result) {
    size_t count = result < 0 || effect->size == 0 ? 0 : (size_t)EDO__MAX(result, 1);
    size_t left = count;
    assert(count <= effect->size);
    if (effect->served) {
        assert(count > 0); /* a call that was given something reports it */
        complete_move(effect->record, side, effect->number);
        effect->served = false;
        left--;
    }
    while (left-- > 0) complete_move(effect->record, side, count_move(effect, side));
    return count;
}

static void before_send(struct edo__effect *effect) {
    const edo_chan *chan = effect->handle;
    /* A batch may offer many more than are taken. */
    size_t room = chan->capacity - chan->items.count;
    size_t count = EDO__MIN(effect->size, EDO__MAX(room, 1));
    size_t size = 0;
    if (!__builtin_mul_overflow(count, chan->items.item_size, &size))
        edo__effect_reads(effect, effect->memory, size);
    if (chan->oneshot && !chan->closed) edo__may_close.before(effect);
    before_moving(effect, SEND);
}

static void serve_send(struct edo__effect *effect) {
    effect->number = count_move(effect, SEND);
}

static void after_send(struct edo__effect *effect, int64_t result) {
    after_moving(effect, SEND, result);
}

static void before_receive(struct edo__effect *effect) {
    before_moving(effect, RECEIVE);
}

static void serve_receive(struct edo__effect *effect) {
    effect->number = count_move(effect, RECEIVE);
}

static void after_receive(struct edo__effect *effect, int64_t result) {
    size_t count = after_moving(effect, RECEIVE, result);
    edo__effect_writes(effect, effect->memory, count * effect->record->chan.item_size);
}

static const struct edo__effect_kind sends = {
    .before = before_send, .serve = serve_send, .after = after_send};
static const struct edo__effect_kind receives = {
    .before = before_receive, .serve = serve_receive, .after = after_receive};

#define MOVES(kind, its_handle, items, count) \
    EDO__EFFECT(kind, .handle = (its_handle), .memory = (items), .size = (count))

/* ---- Broadcasts and watches ----
 *
 * A ring numbers its items, and has a message for each one that it keeps. */

static void before_publishing(struct edo__effect *effect) {
    const struct edo__broadcast_ring *ring = effect->handle;
    struct edo__record *record = effect->record;
    edo__effect_reads(effect, effect->memory, ring->item_size);
    if (ring->closed || (ring->readers == 0 && !ring->latest_only)) return;
    if (!effect->memory && ring->item_size > 0) return;
    edo__message_new(record, ring->sent)->clock = edo__race_check->snapshot();
    if (ring->sent < ring->capacity) return;
    struct edo__message *displaced = edo__message_find(record, ring->sent - ring->capacity);
    if (ring->destroy) { /* which comes after that item's send, and after each retain */
        edo__message_acquire(displaced);
        edo__race_check->acquire(&record->names.own);
    }
    edo__message_free(displaced);
}

static const struct edo__effect_kind publishes = {.before = before_publishing};

static void after_new_watch(struct edo__effect *effect, int64_t result) {
    const void *const *out = effect->memory;
    if (result == 0)
        edo__message_new(edo__record_find(*out), 0)->clock = edo__race_check->snapshot();
}

static const struct edo__effect_kind publishes_initial = {.no_handle = true,
                                                          .after = after_new_watch};

/* The handle of an effect that reads a ring is a subscription, unless its size is 0. */
static struct edo__broadcast_ring *ring_of(const struct edo__effect *effect) {
    return effect->size ? ((const struct edo__subscription *)effect->handle)->ring
                        : (struct edo__broadcast_ring *)effect->handle;
}

static void acquire_item(const struct edo__effect *effect) {
    const struct edo__broadcast_ring *ring = ring_of(effect);
    const struct edo__subscription *reader = effect->handle;
    uint64_t number = ring->latest_only ? ring->sent - 1 : reader->next - 1;
    edo__message_acquire(edo__message_find(edo__record_find(ring), number));
}

static const struct edo__effect_kind reads_ring;

/* The program's retain runs inside the call, under the ring's lock. Between steps there is no call
 * to look at, so the latest one to begin says whose it is. */
static const struct edo__effects *read_between_steps;

static void edo__wrap_retain(void *item) {
    const struct edo__effects *call =
        edo__world.sim_task ? edo__world.sim_task->effects : read_between_steps;
    const struct edo__effect *effect = call->list;
    while (effect->kind != &reads_ring || !edo__lock_held(&ring_of(effect)->lock) ||
           effect->memory != item) {
        effect++;
        assert(effect < call->list + call->count);
    }
    const struct edo__record *record = edo__record_find(ring_of(effect));
    acquire_item(effect);
    edo__race_check->acquire(&record->names.own);
    record->ring.retain(item);
    edo__race_check->release(&record->names.own);
}

static void before_reading_ring(struct edo__effect *effect) {
    struct edo__broadcast_ring *ring = ring_of(effect);
    struct edo__record *record = edo__record_pin(ring);
    if (!edo__world.sim_task) read_between_steps = effect->call;
    if (ring->retain && record->ring.readers++ == 0) {
        assert(ring->retain != edo__wrap_retain);
        record->ring.retain = ring->retain;
        ring->retain = edo__wrap_retain;
    }
}

static void after_reading_ring(struct edo__effect *effect, int64_t result) {
    struct edo__broadcast_ring *ring = ring_of(effect);
    struct edo__record *record = edo__record_find(ring);
    assert(record); /* it is pinned, and its reader holds it */
    if (result == 0) {
        acquire_item(effect);
        edo__effect_writes(effect, effect->memory, ring->item_size);
    }
    if (result == -EPIPE) edo__acquire_close(record);
    if (ring->retain && --record->ring.readers == 0) ring->retain = record->ring.retain;
    edo__record_unpin(record);
}

static const struct edo__effect_kind reads_ring = {.before = before_reading_ring,
                                                   .after = after_reading_ring};

/* clang-format off */
QUIET(int, chan_new, (edo_chan **out, size_t item_size, size_t capacity),
      (out, item_size, capacity), MAKES(out))
QUIET(int, oneshot_new, (edo_chan **out, size_t item_size), (out, item_size), MAKES(out))
VOID_CALL(chan_set_destructor, (edo_chan *chan, void (*destroy)(void *item)), (chan, destroy),
          USES(chan))
CALL(int, chan_send, (edo_chan *chan, const void *item), (chan, item), MOVES(sends, chan, item, 1))
CALL(int, chan_recv, (edo_chan *chan, void *item), (chan, item), MOVES(receives, chan, item, 1))
CALL(int, chan_try_send, (edo_chan *chan, const void *item), (chan, item),
     MOVES(sends, chan, item, 1))
CALL(int, chan_try_recv, (edo_chan *chan, void *item), (chan, item), MOVES(receives, chan, item, 1))
CASE(on_send, (edo_chan *chan, const void *item), (chan, item), sends)
CASE(on_recv, (edo_chan *chan, void *item), (chan, item), receives)
CALL(ssize_t, chan_send_many, (edo_chan *chan, const void *items, size_t count),
     (chan, items, count), MOVES(sends, chan, items, count))
CALL(ssize_t, chan_recv_many, (edo_chan *chan, void *items, size_t count), (chan, items, count),
     MOVES(receives, chan, items, count))
CALL(size_t, chan_size, (const edo_chan *chan), (chan), USES(chan))
RELEASE(chan_close, chan, CLOSES(handle))
CALL(bool, chan_closed, (const edo_chan *chan), (chan), ON(edo__sees_closed, chan))
CALL(int, chan_wait_closed, (edo_chan *chan), (chan), ON(edo__awaits_close, chan))
CASE(on_closed, (edo_chan *chan), (chan), edo__awaits_close)
REF_AND_UNREF(chan)
CALL(edo_sender *, chan_sender, (edo_chan *chan), (chan), REFS(chan))
QUIET(edo_sender *, sender_ref, (edo_sender *sender), (sender), REFS(edo_sender_chan(sender)))
RELEASE(sender_unref, sender, UNREFS(edo_sender_chan(handle)), MAY_CLOSE(edo_sender_chan(handle)))

QUIET(int, broadcast_new,
      (edo_broadcast **out, size_t item_size, size_t capacity, const edo_share_options *options),
      (out, item_size, capacity, options), MAKES(out), IN(options))
CALL(int, broadcast_send, (edo_broadcast *broadcast, const void *item), (broadcast, item),
     MOVES(publishes, broadcast, item, 1))
RELEASE(broadcast_close, broadcast, CLOSES(handle))
REF(broadcast)
RELEASE(broadcast_unref, broadcast, UNREFS(handle), MAY_CLOSE(handle))
CALL(int, broadcast_subscribe, (edo_subscriber **out, edo_broadcast *broadcast), (out, broadcast),
     MAKES(out), HOLDS(out, broadcast))
CALL(int, subscriber_recv, (edo_subscriber *subscriber, void *item), (subscriber, item),
     MOVES(reads_ring, subscriber, item, 1))
CALL(int, subscriber_try_recv, (edo_subscriber *subscriber, void *item), (subscriber, item),
     MOVES(reads_ring, subscriber, item, 1))
CASE(on_broadcast, (edo_subscriber *subscriber, void *item), (subscriber, item), reads_ring)
CALL(uint64_t, subscriber_missed, (const edo_subscriber *subscriber), (subscriber),
     USES(subscriber))
REF_AND_UNREF(subscriber)

QUIET(int, watch_new,
      (edo_watch **out, size_t item_size, const void *initial, const edo_share_options *options),
      (out, item_size, initial, options),
      MAKES(out), ON_MEMORY(publishes_initial, out, 0), READS(initial, item_size), IN(options))
CALL(int, watch_send, (edo_watch *watch, const void *item), (watch, item),
     MOVES(publishes, watch, item, 1))
CALL(int, watch_get, (edo_watch *watch, void *item), (watch, item),
     MOVES(reads_ring, watch, item, 0))
RELEASE(watch_close, watch, CLOSES(handle))
REF(watch)
RELEASE(watch_unref, watch, UNREFS(handle), MAY_CLOSE(handle))
CALL(int, watch_subscribe, (edo_watcher **out, edo_watch *watch), (out, watch),
     MAKES(out), HOLDS(out, watch))
CALL(int, watcher_get, (edo_watcher *watcher, void *item), (watcher, item),
     MOVES(reads_ring, watcher, item, 1))
CALL(int, watcher_recv, (edo_watcher *watcher, void *item), (watcher, item),
     MOVES(reads_ring, watcher, item, 1))
CALL(int, watcher_try_recv, (edo_watcher *watcher, void *item), (watcher, item),
     MOVES(reads_ring, watcher, item, 1))
CASE(on_changed, (edo_watcher *watcher, void *item), (watcher, item), reads_ring)
REF_AND_UNREF(watcher)
/* clang-format on */
