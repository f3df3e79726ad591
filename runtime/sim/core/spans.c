/* Lays the spans out in a copy. */
#include "runtime/sim/core/spans.h"

#include "runtime/sim/core/memory.h"
#include "runtime/util/sanitizers.h"

/* A copy has the same offset within a cache line as the original, which keeps its variables
 * aligned. */
void edo__spans_add(struct edo__spans *spans, char *start, size_t size) {
    if (size == 0) return;
    /* A library that was built with ASan brings red zones between its variables. */
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(start, size);
    size_t offset = spans->size + ((uintptr_t)start - spans->size) % EDO__CACHE_LINE;
    EDO__MAKE_ROOM(spans->all, spans->capacity, spans->count + 1);
    spans->all[spans->count++] = (struct edo__span){start, size, offset};
    spans->size = offset + size;
}

char *edo__spans_new_copy(const struct edo__spans *spans, void **block) {
    char *room = edo__sim_new(spans->size + EDO__CACHE_LINE);
    if (block) *block = room;
    return room + -(uintptr_t)room % EDO__CACHE_LINE;
}
