/* The timer wheel; wheel.h describes it. */
#include "runtime/real/wheel.h"

enum { DIGIT_BITS = 6, NO_SLOT = EDO__WHEEL_LEVELS * EDO__WHEEL_SLOTS };

void edo__wheel_init(struct edo__wheel *wheel) {
    assert(wheel->count == 0 && wheel->present == 0);
    edo__list_init(&wheel->due);
}

static uint64_t slot_bit(unsigned slot) {
    return UINT64_C(1) << slot % EDO__WHEEL_SLOTS;
}

static void place(struct edo__wheel *wheel, struct edo__wheel_entry *entry) {
    if (entry->tick <= wheel->present) {
        entry->slot = NO_SLOT;
        edo__list_push(&wheel->due, &entry->link);
        return;
    }
    unsigned level = (unsigned)(63 - __builtin_clzll(entry->tick ^ wheel->present)) / DIGIT_BITS;
    unsigned digit = (unsigned)(entry->tick >> (level * DIGIT_BITS)) % EDO__WHEEL_SLOTS;
    assert(level < EDO__WHEEL_LEVELS);
    assert(digit > (wheel->present >> (level * DIGIT_BITS)) % EDO__WHEEL_SLOTS);
    entry->slot = level * EDO__WHEEL_SLOTS + digit;

    struct edo__wheel_slot *slot = &wheel->slots[entry->slot];
    bool vacant = !(wheel->occupied[level] & slot_bit(digit));
    if (vacant) edo__list_init(&slot->entries);
    if (vacant || entry->tick < slot->earliest) slot->earliest = entry->tick;
    edo__list_push(&slot->entries, &entry->link);
    wheel->occupied[level] |= slot_bit(digit);
}

void edo__wheel_add(struct edo__wheel *wheel, struct edo__wheel_entry *entry, edo_instant at) {
    entry->tick = at <= 0 ? 0 : (((uint64_t)at - 1) >> EDO__TICK_SHIFT) + 1;
    place(wheel, entry);
    wheel->count++;
}

static void mark_empty(struct edo__wheel *wheel, unsigned slot) {
    assert(wheel->occupied[slot / EDO__WHEEL_SLOTS] & slot_bit(slot));
    wheel->occupied[slot / EDO__WHEEL_SLOTS] &= ~slot_bit(slot);
}

void edo__wheel_remove(struct edo__wheel *wheel, struct edo__wheel_entry *entry) {
    assert(wheel->count > 0);
    assert((entry->slot == NO_SLOT) == (entry->tick <= wheel->present));
    edo__list_remove(&entry->link);
    if (entry->slot != NO_SLOT && edo__list_empty(&wheel->slots[entry->slot].entries))
        mark_empty(wheel, entry->slot);
    wheel->count--;
}

/* Every slot of a level comes before any occupied one of the next. */
static unsigned first_slot(const struct edo__wheel *wheel) {
    for (unsigned level = 0; level < EDO__WHEEL_LEVELS; level++) {
        if (wheel->occupied[level])
            return level * EDO__WHEEL_SLOTS + (unsigned)__builtin_ctzll(wheel->occupied[level]);
    }
    return NO_SLOT;
}

edo_instant edo__wheel_next(const struct edo__wheel *wheel) {
    if (wheel->count == 0) return EDO_FOREVER;
    if (!edo__list_empty(&wheel->due)) return 0;
    assert(first_slot(wheel) != NO_SLOT);
    uint64_t tick = wheel->slots[first_slot(wheel)].earliest;
    return tick > (EDO_FOREVER >> EDO__TICK_SHIFT) ? EDO_FOREVER
                                                   : (edo_instant)(tick << EDO__TICK_SHIFT);
}

/* Moves the present to the first slot, if that begins by `tick`, and moves its entries to lower
 * levels or to `due`. */
static bool cascade_first_slot(struct edo__wheel *wheel, uint64_t tick) {
    unsigned first = first_slot(wheel);
    if (first == NO_SLOT) return false;
    struct edo__wheel_slot *slot = &wheel->slots[first];
    unsigned shift = first / EDO__WHEEL_SLOTS * DIGIT_BITS;
    uint64_t begins = slot->earliest >> shift << shift;
    assert(!edo__list_empty(&slot->entries));
    assert(begins > wheel->present);
    if (begins > tick) return false;

    wheel->present = begins;
    mark_empty(wheel, first);
    for (struct edo__list *link; (link = edo__list_pop(&slot->entries));)
        place(wheel, EDO__CONTAINER(link, struct edo__wheel_entry, link));
    return true;
}

struct edo__wheel_entry *edo__wheel_take_due(struct edo__wheel *wheel, edo_instant now) {
    /* Another thread may have come with a later time. */
    uint64_t tick = EDO__MAX((uint64_t)now >> EDO__TICK_SHIFT, wheel->present);
    while (edo__list_empty(&wheel->due)) {
        if (cascade_first_slot(wheel, tick)) continue;
        wheel->present = tick;
        return NULL;
    }
    assert(wheel->count > 0);
    wheel->count--;
    return EDO__CONTAINER(edo__list_pop(&wheel->due), struct edo__wheel_entry, link);
}
