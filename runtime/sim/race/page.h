/* Finds what the race check keeps for an address. Memory is divided into small pages, and only
 * those that the program uses have a shadow. */
#ifndef EDO_RUNTIME_SIM_RACE_PAGE_H
#define EDO_RUNTIME_SIM_RACE_PAGE_H

#include "runtime/util/base.h"

enum { EDO__WORD = 8, EDO__PAGE_WORDS = 64, EDO__PAGE_SIZE = EDO__PAGE_WORDS * EDO__WORD };

EDO__INLINE size_t edo__word_index(uintptr_t address) {
    return address % EDO__PAGE_SIZE / EDO__WORD;
}

EDO__INLINE uint64_t edo__word_bit(uintptr_t address) {
    return UINT64_C(1) << edo__word_index(address);
}

/* For the words of a range within one page. */
EDO__INLINE uint64_t edo__word_bits(uintptr_t start, uintptr_t end) {
    return UINT64_MAX << edo__word_index(start) & UINT64_MAX >> (63 - edo__word_index(end - 1));
}

struct edo__page {
    struct edo__page_shadow *shadow; /* or NULL; see shadow.h */
    struct edo__sync_object *syncs;  /* see order.h */
    struct edo__heap_block *blocks;  /* by the word at which each begins, or NULL; see heap.h */
    uint64_t block_starts;           /* a bit for each of those that is in use */
};

void edo__pages_begin(void);

/* Makes it if there is none. */
struct edo__page *edo__page_at(uintptr_t address);

/* Calls fn for the pages of the range that are in use, each with its part of the range. */
typedef void (*edo__page_fn)(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg);
void edo__pages_visit(uintptr_t start, uintptr_t end, edo__page_fn fn, void *arg);

#endif
