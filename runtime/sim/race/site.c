/* Numbers the sites, in a hash table with open addressing. */
#include "runtime/sim/race/site.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/race/storage.h"

#include <unwind.h>

/* Recursion can make any number of backtraces. Past the first limit a new site has no callers, and
 * past the second it is the site 0, which says nothing. */
enum { MAX_WITH_CALLERS = 1 << 20, MAX_SITES = 1 << EDO__RACE_SITE_BITS, FIRST_SLOTS = 1 << 12 };

enum { UNKNOWN, INSTRUMENTED, NOT_REBUILT };

static struct sites {
    struct edo__race_site *all;
    size_t count, capacity;
    uint32_t *slots;
    size_t slot_count; /* a power of two */
} sites;

void edo__race_sites_begin(void) {
    sites = (struct sites){.count = 1, .slot_count = FIRST_SLOTS};
    sites.slots = edo__race_new(sites.slot_count * sizeof *sites.slots);
    EDO__RACE_MAKE_ROOM(sites.all, sites.capacity, FIRST_SLOTS / 4);
}

const struct edo__race_site *edo__race_site_at(uint32_t number) {
    assert(number < sites.count);
    return &sites.all[number];
}

EDO__INLINE uint32_t *slot_for(uint32_t parent, const void *pc, const char *what, uint32_t size) {
    size_t hash = edo__mix((uintptr_t)pc + size, (uint64_t)parent << 24) >> 16;
    for (;; hash++) {
        uint32_t *slot = &sites.slots[hash & (sites.slot_count - 1)];
        const struct edo__race_site *site = &sites.all[*slot];
        if (!*slot ||
            (site->pc == pc && site->parent == parent && site->size == size && site->what == what))
            return slot;
    }
}

static void grow_slots(void) {
    edo__race_delete(sites.slots, sites.slot_count * sizeof *sites.slots);
    sites.slot_count *= 4;
    sites.slots = edo__race_new(sites.slot_count * sizeof *sites.slots);
    for (uint32_t i = 1; i < sites.count; i++) {
        const struct edo__race_site *site = &sites.all[i];
        *slot_for(site->parent, site->pc, site->what, site->size) = i;
    }
}

EDO__OUTLINED uint32_t add(uint32_t parent, const void *pc, const char *what, uint32_t size) {
    if (sites.count >= MAX_WITH_CALLERS) parent = 0;
    uint32_t *slot = slot_for(parent, pc, what, size);
    if (*slot || sites.count == MAX_SITES) return *slot;
    EDO__RACE_MAKE_ROOM(sites.all, sites.capacity, sites.count);
    uint32_t number = *slot = (uint32_t)sites.count++;
    sites.all[number] = (struct edo__race_site){pc, what, size, parent % MAX_SITES, UNKNOWN};
    if (2 * sites.count > sites.slot_count) grow_slots();
    return number;
}

EDO__INLINE uint32_t find(uint32_t parent, const void *pc, const char *what, uint32_t size) {
    uint32_t number = *slot_for(parent, pc, what, size);
    return EDO__LIKELY(number) ? number : add(parent, pc, what, size);
}

EDO__OUTLINED uint32_t number_frames(struct edo__race_task *task) {
    size_t known = task->depth;
    while (known > 0 && !task->frames[known - 1].site) known--;
    uint32_t site = known ? task->frames[known - 1].site : 0;
    for (; known < task->depth; known++)
        site = task->frames[known].site = find(site, task->frames[known].caller, NULL, 0);
    return site;
}

uint32_t edo__race_site_of(struct edo__race_task *task, const void *pc, const char *what,
                           size_t size) {
    uint32_t parent = task->depth ? task->frames[task->depth - 1].site : 0;
    if (!parent) parent = number_frames(task);
    return find(parent, pc, what, (uint32_t)EDO__MIN(size, UINT32_MAX));
}

bool edo__race_site_is_instrumented(const struct edo__race_task *task, uint32_t number) {
    struct edo__race_site *site = &sites.all[number];
    if (task->depth == 0 || number == 0) return false;
    if (site->origin == UNKNOWN) {
        const struct edo__hooks *hooks = EDO_STEAL(edo__hooks); /* the unwinder may take a lock */
        bool same = _Unwind_FindEnclosingFunction((void *)site->pc) ==
                    _Unwind_FindEnclosingFunction((void *)task->frames[task->depth - 1].entry);
        edo__hooks = hooks;
        site->origin = same ? INSTRUMENTED : NOT_REBUILT;
    }
    return site->origin == INSTRUMENTED;
}
