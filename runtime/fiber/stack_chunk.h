/* One mapping of the stack pool, cut into slots of a guard and a stack. */
#ifndef EDO_RUNTIME_FIBER_STACK_CHUNK_H
#define EDO_RUNTIME_FIBER_STACK_CHUNK_H

#include "runtime/util/base.h"

enum {
    EDO__SLOT_BARE,  /* has no pages, and so no guard region either */
    EDO__SLOT_CLEAN, /* has its guard, and no pages that can be given back */
    EDO__SLOT_DIRTY, /* has pages, which are to be given back */
    EDO__SLOT_TAKEN, /* is bound, cached, or in one of the pool's lists */
};

struct edo__stack_chunk {
    struct edo__stack_chunk *older, *newer;
    size_t number; /* how many are older */
    char *base;
    size_t slots, slot_size, guard_size;
    bool has_regions; /* otherwise it is mapped PROT_NONE, and mprotect opens one stack at a time */
    /* The first `usable` slots can be reserved, and at least the first `taken` are taken. */
    _Atomic size_t usable;
    size_t taken, dirty;
    size_t dropped; /* of a slot that is too large to lose its pages at once, in bytes */
    uint8_t states[];
};

#endif
