/* Cuts small blocks from slabs, with a free list for each size. A seed is a fresh process, so what
 * counts is how few pages it touches. */
#include "runtime/sim/race/storage.h"

#include <string.h>

enum { STEP = 16, LARGEST = 4096, SLAB_SIZE = 1 << 18 };

static struct storage {
    char *next;
    size_t left;
    void *free[LARGEST / STEP + 1];
} storage;

void edo__race_storage_begin(void) {
    storage = (struct storage){0};
}

static size_t steps_for(size_t size) {
    return (size + STEP - 1) / STEP;
}

void *edo__race_new(size_t size) {
    assert(size > 0);
    void *block = NULL;
    size_t steps = steps_for(size);
    if (size > LARGEST) {
        EDO__UNOBSERVED(block = edo__sim_alloc(size));
    } else if (storage.free[steps]) {
        block = storage.free[steps];
        storage.free[steps] = *(void **)block;
    } else {
        if (storage.left < steps * STEP) {
            EDO__UNOBSERVED(storage.next = edo__sim_alloc(SLAB_SIZE));
            storage.left = SLAB_SIZE;
        }
        block = storage.next;
        storage.next += steps * STEP;
        storage.left -= steps * STEP;
    }
    return memset(block, 0, size);
}

void edo__race_delete(void *block, size_t size) {
    if (size > LARGEST) {
        edo__sim_free(block);
    } else if (block) {
        *(void **)block = storage.free[steps_for(size)];
        storage.free[steps_for(size)] = block;
    }
}
