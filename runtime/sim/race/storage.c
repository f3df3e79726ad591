/* Cuts small blocks from slabs, with a free list for each size.
 *
 * A seed is a fresh process, so page faults and misses in the TLB are much of its cost. The first
 * slab is small, for a short run, and the others are huge pages where the kernel has those. */
#include "runtime/sim/race/storage.h"

#include <string.h>
#include <sys/mman.h>

enum { STEP = 32, LARGEST = 4096, FIRST_SLAB_SIZE = 256 << 10, HUGE_PAGE = 2 << 20 };

static struct storage {
    char *next;
    size_t left, taken;
    void *free[LARGEST / STEP + 1];
} storage;

void edo__race_storage_begin(void) {
    storage = (struct storage){0};
}

EDO__OUTLINED void add_slab(void) {
    size_t alignment = storage.taken ? HUGE_PAGE : STEP;
    storage.left = storage.taken ? 4 * HUGE_PAGE : FIRST_SLAB_SIZE;
    storage.taken += storage.left;
    EDO__UNOBSERVED(storage.next = edo__sim_alloc(storage.left + alignment));
    storage.next += -(uintptr_t)storage.next % alignment;
    int saved_errno = errno;
    if (alignment == HUGE_PAGE) madvise(storage.next, storage.left, MADV_HUGEPAGE);
    errno = saved_errno;
}

static size_t steps_for(size_t size) {
    return (size + STEP - 1) / STEP;
}

void *edo__race_alloc(size_t size) {
    assert(size > 0);
    void *block = NULL;
    size_t steps = steps_for(size);
    if (size > LARGEST) {
        EDO__UNOBSERVED(block = edo__sim_alloc(size));
    } else if (storage.free[steps]) {
        block = storage.free[steps];
        storage.free[steps] = *(void **)block;
    } else {
        if (storage.left < steps * STEP) add_slab();
        block = storage.next;
        storage.next += steps * STEP;
        storage.left -= steps * STEP;
    }
    return block;
}

void edo__race_delete(void *block, size_t size) {
    if (size > LARGEST) {
        edo__sim_free(block);
    } else if (block) {
        *(void **)block = storage.free[steps_for(size)];
        storage.free[steps_for(size)] = block;
    }
}
