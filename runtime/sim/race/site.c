/* Numbers the sites. */
#include "runtime/sim/race/site.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/race/storage.h"

#include <unwind.h>

/* Recursion can make any number of backtraces. Past the first limit a new site has no callers, and
 * past the second it is the site 0, which says nothing. */
enum { MAX_WITH_CALLERS = 1 << 20, MAX_SITES = 1 << EDO__RACE_SITE_BITS, FIRST_BITS = 10 };

enum { UNKNOWN, INSTRUMENTED, NOT_REBUILT };

struct edo__race_site_index edo__race_site_index;

static struct sites {
    struct edo__race_site *all;
    size_t count, capacity;
} sites;

static size_t slot_count(void) {
    return (size_t)1 << (64 - edo__race_site_index.shift);
}

/* One more slot stays empty, for a look at the last one's neighbour. */
static void make_index(unsigned shift) {
    edo__race_site_index.shift = shift;
    edo__race_site_index.slots = edo__race_new((slot_count() + 1) * sizeof(uint64_t));
}

void edo__race_sites_begin(void) {
    sites = (struct sites){.count = 1};
    EDO__RACE_MAKE_ROOM(sites.all, sites.capacity, 0);
    make_index(64 - FIRST_BITS);
}

const struct edo__race_site *edo__race_site_at(uint32_t number) {
    assert(number < sites.count);
    return &sites.all[number];
}

static uint64_t *slot_for(uint64_t hash) {
    uint64_t *slots = edo__race_site_index.slots;
    size_t index = hash >> edo__race_site_index.shift;
    while (slots[index] && (slots[index] ^ hash) >= MAX_SITES)
        index = (index + 1) & (slot_count() - 1);
    return &slots[index];
}

static uint32_t find(uint64_t hash) {
    return (uint32_t)(*slot_for(hash) % MAX_SITES);
}

static void grow_index(void) {
    uint64_t *old = edo__race_site_index.slots;
    size_t count = slot_count();
    make_index(edo__race_site_index.shift - 2);
    for (size_t i = 0; i < count; i++) {
        if (old[i]) *slot_for(old[i]) = old[i];
    }
    edo__race_delete(old, (count + 1) * sizeof *old);
}

static uint32_t add(uint64_t hash, struct edo__race_site site, uint32_t parent) {
    if (sites.count == MAX_SITES) return 0;
    EDO__RACE_MAKE_ROOM(sites.all, sites.capacity, sites.count);
    uint32_t number = (uint32_t)sites.count++;
    site.parent = parent % MAX_SITES;
    sites.all[number] = site;
    *slot_for(hash) = hash - hash % MAX_SITES + number;
    if (3 * sites.count > slot_count()) grow_index();
    return number;
}

static uint64_t hash_of_call(const struct edo__race_frame *frame) {
    return edo__race_site_hash(frame->path, frame->caller, NULL, 0);
}

static uint32_t add_calls(const struct edo__race_task *task) {
    uint32_t site = 0;
    size_t known = task->depth;
    while (known > 0 && !(site = find(hash_of_call(&task->frames[known - 1])))) known--;
    for (const struct edo__race_frame *frame = task->frames + known; known++ < task->depth; frame++)
        site = add(hash_of_call(frame), (struct edo__race_site){.pc = frame->caller}, site);
    return site;
}

uint32_t edo__race_site_search(const struct edo__race_task *task, const void *pc, const char *what,
                               size_t size) {
    bool with_callers = sites.count < MAX_WITH_CALLERS;
    uint64_t hash = edo__race_site_hash(with_callers ? task->path : 0, pc, what, size);
    uint32_t number = find(hash);
    if (number) return number;
    struct edo__race_site site = {
        .pc = pc, .what = what, .size = (uint32_t)EDO__MIN(size, UINT32_MAX)};
    return add(hash, site, with_callers ? add_calls(task) : 0);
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
