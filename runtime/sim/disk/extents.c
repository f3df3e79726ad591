/* Merges and splits the ranges of a set of pages. */
#include "runtime/sim/disk/extents.h"

#include "runtime/sim/core/memory.h"

static void add(struct edo__extents *extents, uint64_t first, uint64_t end) {
    if (first < end)
        edo__range_add(&extents->tree, edo__sim_alloc(sizeof(struct edo__range)), first, end);
}

void edo__extents_set(struct edo__extents *extents, uint64_t first, uint64_t end, bool inside) {
    assert(first < end);
    uint64_t low = first, high = end;
    EDO__RANGE_EACH (range, &extents->tree, first - (first > 0), end + (end < UINT64_MAX)) {
        low = EDO__MIN(low, range->start);
        high = EDO__MAX(high, range->end);
        edo__range_remove(&extents->tree, range);
        edo__sim_free(range);
    }
    add(extents, low, inside ? high : first);
    if (!inside) add(extents, end, high);
}

void edo__extents_clear(struct edo__extents *extents) {
    if (extents->tree.root) edo__extents_set(extents, 0, UINT64_MAX, false);
    assert(extents->tree.count == 0);
}

struct edo__page_run edo__extents_run(const struct edo__extents *extents, uint64_t first,
                                      uint64_t end) {
    const struct edo__range *range = edo__range_first(&extents->tree, first, end);
    if (range && range->start <= first)
        return (struct edo__page_run){first, EDO__MIN(range->end, end), true};
    return (struct edo__page_run){first, range ? range->start : end, false};
}
