/* One worker's timers: a hierarchical timing wheel (Varghese and Lauck, 1987), with arm and
 * cancel in constant time.
 *
 * Time is cut into ticks, and a tick's number into digits of six bits. A timer sits at the level of
 * the highest digit in which its tick differs from the present one, in the slot that this digit
 * names. When the present reaches a slot, its timers move to lower levels or become due. Eight
 * levels span every edo_instant, so nothing wraps around. */
#ifndef EDO_RUNTIME_REAL_WHEEL_H
#define EDO_RUNTIME_REAL_WHEEL_H

#include "runtime/util/list.h"

enum {
    EDO__TICK_SHIFT = 16, /* 65.5 microseconds */
    EDO__WHEEL_LEVELS = 8,
    EDO__WHEEL_SLOTS = 64,
};

struct edo__wheel_entry {
    struct edo__list link;
    uint64_t tick;
    unsigned slot;
};

struct edo__wheel {
    size_t count;
    uint64_t present;                     /* the current tick */
    uint64_t occupied[EDO__WHEEL_LEVELS]; /* a bit for each slot that has entries */
    struct edo__list due;
    struct edo__wheel_slot {
        struct edo__list entries; /* valid while the slot is occupied */
        uint64_t earliest;        /* no entry is earlier; a cancel does not raise it */
    } slots[EDO__WHEEL_LEVELS * EDO__WHEEL_SLOTS];
};

/* The wheel must be zeroed. */
void edo__wheel_init(struct edo__wheel *wheel);
void edo__wheel_add(struct edo__wheel *wheel, struct edo__wheel_entry *entry, edo_instant at);
void edo__wheel_remove(struct edo__wheel *wheel, struct edo__wheel_entry *entry);

/* No entry is due before this, which is EDO_FOREVER for an empty wheel. */
edo_instant edo__wheel_next(const struct edo__wheel *wheel);

/* Removes an entry that is due, or gives NULL. An entry is due from the first tick that begins at
 * or after its instant. */
struct edo__wheel_entry *edo__wheel_take_due(struct edo__wheel *wheel, edo_instant now);

#endif
