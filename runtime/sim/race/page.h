/* Finds what the race check keeps for an address. Memory is divided into small pages, and only
 * those that the program uses have a shadow. */
#ifndef EDO_RUNTIME_SIM_RACE_PAGE_H
#define EDO_RUNTIME_SIM_RACE_PAGE_H

#include "runtime/util/base.h"

enum { EDO__PAGE_SIZE = 512 };

struct edo__page {
    struct edo__page_shadow *shadow; /* or NULL; see shadow.h */
    struct edo__sync_object *syncs;  /* see order.h */
    struct edo__heap_block *blocks;  /* that begin here; see heap.h */
};

void edo__pages_begin(void);

/* Makes it if there is none. */
struct edo__page *edo__page_at(uintptr_t address);

/* Calls fn for the pages of the range that are in use, each with its part of the range. */
typedef void (*edo__page_fn)(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg);
void edo__pages_visit(uintptr_t start, uintptr_t end, edo__page_fn fn, void *arg);

#endif
