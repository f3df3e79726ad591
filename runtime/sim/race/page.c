/* Keeps pages in regions, and those in a hash table. Unlike a shadow at a fixed offset, this needs
 * no address space, and what a seed touches lies close together. */
#include "runtime/sim/race/page.h"

#include "runtime/sim/core/table.h"
#include "runtime/sim/race/storage.h"

enum { REGION_PAGES = 64, REGION_SIZE = REGION_PAGES * EDO__PAGE_SIZE, CACHED_REGIONS = 509 };

struct region {
    struct edo__entry entry; /* its key is its address / REGION_SIZE */
    struct region *older;
    struct edo__page pages[REGION_PAGES];
};

static struct regions {
    struct edo__table table;
    struct region *newest;
    struct region *cached[CACHED_REGIONS];
} regions;

void edo__pages_begin(void) {
    regions = (struct regions){0};
}

EDO__INLINE struct region *find(uintptr_t key) {
    struct region **cached = &regions.cached[(uint32_t)key % CACHED_REGIONS];
    if (EDO__LIKELY(*cached && (*cached)->entry.key == key)) return *cached;
    struct edo__entry *entry = edo__table_find(&regions.table, key);
    return entry ? *cached = EDO__CONTAINER(entry, struct region, entry) : NULL;
}

struct edo__page *edo__page_at(uintptr_t address) {
    struct region *region = find(address / REGION_SIZE);
    if (!region) {
        region = edo__race_new(sizeof *region);
        region->older = regions.newest;
        regions.newest = region;
        EDO__UNOBSERVED(edo__table_add(&regions.table, &region->entry, address / REGION_SIZE));
    }
    return &region->pages[address % REGION_SIZE / EDO__PAGE_SIZE];
}

EDO__INLINE void visit_region(struct region *region, uintptr_t start, uintptr_t end,
                              edo__page_fn fn, void *arg) {
    uintptr_t base = region->entry.key * REGION_SIZE;
    end = EDO__MIN(end, base + REGION_SIZE);
    for (uintptr_t at = EDO__MAX(start, base), next = 0; at < end; at = next) {
        struct edo__page *page = &region->pages[(at - base) / EDO__PAGE_SIZE];
        next = (at | (EDO__PAGE_SIZE - 1)) + 1;
        if (page->shadow || page->syncs || page->block_starts)
            fn(page, at, EDO__MIN(next, end), arg);
    }
}

void edo__pages_visit(uintptr_t start, uintptr_t end, edo__page_fn fn, void *arg) {
    assert(start <= end);
    if ((end - start) / REGION_SIZE > regions.table.count) {
        for (struct region *region = regions.newest; region; region = region->older)
            visit_region(region, start, end, fn, arg);
        return;
    }
    for (uintptr_t key = start / REGION_SIZE; key * REGION_SIZE < end; key++) {
        struct region *region = find(key);
        if (region) visit_region(region, start, end, fn, arg);
    }
}
