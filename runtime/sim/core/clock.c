/* The event queue of the discrete-event simulation, and the virtual clock. The clock jumps to the
 * next event when no task is ready, and advances by 1 ms after 10,000 ticks at one instant. */
#include "runtime/sim/core/clock.h"

#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/insight.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

enum { TICKS_PER_ADVANCE = 10000 };
#define BUSY_ADVANCE EDO_MS(1)
#define TICK (BUSY_ADVANCE / TICKS_PER_ADVANCE)
#define SPIN_LIMIT EDO_SEC(1)
/* Of the time between two of a task's ticks, no more than this counts as its spinning. It may have
 * been kept from running while another spun. */
#define LONGEST_TURN EDO_MS(8)
/* In a crowd, a second passes while each task does little. This is 5 ms of its own work. */
enum { LEAST_OWN_TICKS = 50000 };

/* Events due within NEAR_HORIZON, such as segments and disk operations, have a binary heap of their
 * own, so that their cost does not grow with the number of idle timers. */
enum { NEAR, FAR };
#define NEAR_HORIZON EDO_MS(20)

struct slot {
    edo_instant at;
    uint64_t sequence; /* breaks ties */
    struct edo__event *event;
};

struct heap {
    struct slot *slots; /* from 1 */
    size_t count, capacity;
};

static struct queue {
    struct heap heaps[2];
    uint64_t scheduled;
    size_t foreground; /* scheduled events that are not background */
    unsigned ticks;
    edo_duration busy; /* the sum of the advances that ticks have made */
} queue;

edo_instant edo__next_event_at;

void edo__clock_begin(void) {
    edo__next_event_at = EDO_FOREVER;
    queue = (struct queue){0};
    edo__world.now = EDO_SIM_BOOT;
}

static bool before(const struct slot *a, const struct slot *b) {
    return a->at != b->at ? a->at < b->at : a->sequence < b->sequence;
}

static void put(struct heap *heap, size_t index, struct slot slot) {
    heap->slots[index] = slot;
    slot.event->heap_index = (uint32_t)index;
}

/* Fills the hole at index with slot, and sifts it up or down to restore the heap order. */
static void sift(struct heap *heap, size_t index, struct slot slot) {
    for (; index > 1 && before(&slot, &heap->slots[index / 2]); index /= 2)
        put(heap, index, heap->slots[index / 2]);
    for (size_t child; (child = 2 * index) <= heap->count; index = child) {
        if (child < heap->count && before(&heap->slots[child + 1], &heap->slots[child])) child++;
        if (!before(&heap->slots[child], &slot)) break;
        put(heap, index, heap->slots[child]);
    }
    put(heap, index, slot);
}

static const struct slot *earliest(void) {
    const struct slot *near = queue.heaps[NEAR].count ? &queue.heaps[NEAR].slots[1] : NULL;
    const struct slot *far = queue.heaps[FAR].count ? &queue.heaps[FAR].slots[1] : NULL;
    return !far || (near && before(near, far)) ? near : far;
}

void edo__event_remove(struct edo__event *event) {
    struct heap *heap = &queue.heaps[event->heap];
    assert(event->heap_index > 0);
    assert(event->heap_index <= heap->count);
    assert(heap->slots[event->heap_index].event == event);
    assert(event->background || queue.foreground > 0);
    struct slot last = heap->slots[heap->count--];
    if (last.event != event) sift(heap, event->heap_index, last);
    event->heap_index = 0;
    queue.foreground -= !event->background;
    const struct slot *first = earliest();
    edo__next_event_at = first ? first->at : EDO_FOREVER;
}

void edo__event_at(struct edo__event *event, edo_instant at) {
    edo__event_cancel(event);
    if (at == EDO_FOREVER) return;
    at = EDO__MAX(at, edo__world.now);
    event->heap = at - edo__world.now < NEAR_HORIZON ? NEAR : FAR;
    struct heap *heap = &queue.heaps[event->heap];
    EDO__MAKE_ROOM(heap->slots, heap->capacity, heap->count + 1);
    sift(heap, ++heap->count, (struct slot){at, queue.scheduled++, event});
    queue.foreground += !event->background;
    edo__next_event_at = EDO__MIN(edo__next_event_at, at);
}

void edo__events_fire(void) {
    assert(!edo__world.sim_task);
    while (edo__events_due()) {
        assert(earliest()->at == edo__next_event_at);
        struct edo__event *event = earliest()->event;
        edo__event_cancel(event);
        event->fire(event);
    }
}

static void move_to(edo_instant at) {
    assert(at >= edo__world.now);
    edo_duration limit = edo__world.plan->time_limit;
    bool too_far = at - EDO_SIM_BOOT > limit;
    edo__world.now = too_far ? EDO_SIM_BOOT + limit : at;
    if (too_far)
        EDO__FAIL(EDO_SIM_LIMIT, "the run passed its time_limit of %s virtual seconds",
                  EDO__SECONDS(limit));
    if (EDO__UNLIKELY(edo__world.runtime->insight.stall_warning)) edo__sim_warn_of_stalls();
}

bool edo__clock_advance(void) {
    if (queue.foreground == 0) return false;
    assert(edo__next_event_at != EDO_FOREVER);
    assert(!edo__world.sim_task);
    /* Or a task that spins would never be seen to, if it stalled more often than ticks add up. */
    if (edo__world.preempted == 0) queue.ticks = 0;
    move_to(edo__next_event_at);
    return true;
}

/* ---- Busy loops ---- */

/* Events that this makes due fire only when the running step has ended. */
static void add_ticks(unsigned ticks) {
    if (EDO__LIKELY((queue.ticks += ticks) <= TICKS_PER_ADVANCE)) return;
    queue.ticks = 0;
    queue.busy += BUSY_ADVANCE;
    move_to(edo__add_saturating(edo__world.now, BUSY_ADVANCE));
}

/* So that what a task polls for does not take a whole advance for each of its hops. */
static void reach_next_event(void) {
    edo_duration gap = edo__next_event_at - edo__world.now;
    if (gap <= 0 || gap > queue.ticks * TICK) return;
    queue.ticks -= (unsigned)(gap / TICK);
    queue.busy += gap;
    move_to(edo__next_event_at);
}

/* A ported program's main is one more of its threads. */
static bool may_poll(const struct edo__sim_task *sim_task) {
    const edo_task *task = sim_task->domain_member.task;
    const edo_node *node = sim_task->node;
    return task->blocking ||
           (task->id == node->main_id && node->threads > 0 && edo__is_alone(sim_task));
}

EDO__OUTLINED void count_spin(struct edo__sim_task *sim_task) {
    struct edo__spin *spin = &sim_task->spin;
    spin->lasted += EDO__MIN(queue.busy + 1 - spin->seen, LONGEST_TURN);
    if (may_poll(sim_task)) spin->lasted = BUSY_ADVANCE;
    if (spin->lasted < SPIN_LIMIT || spin->own_ticks < LEAST_OWN_TICKS) return;
    edo__failure_detail(
        "in production it keeps a core busy: make its loop wait, as in edo_sleep or "
        "edo_select, or give long work to edo_spawn_blocking");
    EDO__FAIL(EDO_SIM_LIMIT, "a task has spun for a virtual second without waiting");
}

void edo__clock_spin(unsigned ticks) {
    struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task) return;
    struct edo__spin *spin = &sim_task->spin;
    if (EDO__UNLIKELY(spin->seen && spin->seen != queue.busy + 1)) count_spin(sim_task);
    spin->seen = queue.busy + 1;
    if (EDO__LIKELY(!spin->lasted)) return;
    spin->own_ticks += EDO__MAX(ticks, 1U);
    add_ticks(ticks);
    reach_next_event();
}

void edo__clock_tick(void) {
    edo__clock_spin(0);
    add_ticks(1);
}
