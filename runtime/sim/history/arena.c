/* An arena's blocks. */
#include "runtime/sim/history/arena.h"

#include "runtime/util/alloc.h"

enum { SMALLEST_BLOCK = 16 << 10, LARGEST_BLOCK = 1 << 20 };

struct edo__arena_block {
    struct edo__arena_block *previous;
};

void *edo__arena_extend(struct edo__arena *arena, size_t size) {
    if (size > EDO__MAX_ALLOCATION) return NULL;
    size_t rounded = (size + 7) & ~(size_t)7;
    size_t usual = EDO__MIN(arena->size + SMALLEST_BLOCK, (size_t)LARGEST_BLOCK);
    size_t available = EDO__MAX(rounded, usual);
    struct edo__arena_block *block = edo__alloc_uncounted(sizeof *block + available);
    if (!block) return NULL;
    block->previous = arena->last;
    *arena = (struct edo__arena){block, (char *)(block + 1) + rounded, available - rounded,
                                 arena->size + available};
    return block + 1;
}

void edo__arena_free(struct edo__arena *arena) {
    while (arena->last) {
        struct edo__arena_block *block = arena->last;
        arena->last = block->previous;
        edo__free(block);
    }
    *arena = (struct edo__arena){0};
}
