/* A pile's blocks. */
#include "runtime/sim/history/pile.h"

#include "runtime/alloc.h"

enum { SMALLEST_BLOCK = 16 << 10, LARGEST_BLOCK = 1 << 20 };

struct edo__pile_block {
    struct edo__pile_block *previous;
};

void *edo__pile_extend(struct edo__pile *pile, size_t size) {
    if (size > EDO__MAX_ALLOCATION) return NULL;
    size_t whole = (size + 7) & ~(size_t)7;
    size_t usual = EDO__MIN(pile->size + SMALLEST_BLOCK, (size_t)LARGEST_BLOCK);
    size_t room = EDO__MAX(whole, usual);
    struct edo__pile_block *block = edo__alloc(sizeof *block + room);
    if (!block) return NULL;
    block->previous = pile->last;
    *pile = (struct edo__pile){block, (char *)(block + 1) + whole, room - whole, pile->size + room};
    return block + 1;
}

void edo__pile_free(struct edo__pile *pile) {
    while (pile->last) {
        struct edo__pile_block *block = pile->last;
        pile->last = block->previous;
        edo__free(block);
    }
    *pile = (struct edo__pile){0};
}
