/* Grows the table of blocks. */
#include "runtime/sim/core/blocks.h"

#include "runtime/sim/core/memory.h"

enum { FIRST_RECORDS = 64, BUCKETS_PER_RECORD = 2 };

struct edo__blocks edo__blocks;

static void add_spares(size_t count) {
    struct edo__block *slab = edo__sim_alloc(count * sizeof *slab);
    assert(!edo__blocks.spare);
    for (struct edo__block *block = slab; block < slab + count; block++) {
        block->next = block + 1;
        block->link.next = NULL;
    }
    slab[count - 1].next = NULL;
    edo__blocks.spare = slab;
}

void edo__blocks_begin(void) {
    size_t count = (size_t)FIRST_RECORDS * BUCKETS_PER_RECORD;
    edo__blocks = (struct edo__blocks){(struct edo__block **)edo__sim_new(count * sizeof(void *)),
                                       NULL, count, (unsigned)__builtin_clzll(count) + 1};
    add_spares(FIRST_RECORDS);
}

/* Each bucket becomes two that lie side by side. */
void edo__blocks_double(void) {
    struct edo__block **old = edo__blocks.buckets;
    size_t count = edo__blocks.bucket_count;
    add_spares(count / BUCKETS_PER_RECORD);
    struct edo__block **buckets = (struct edo__block **)edo__sim_alloc(2 * count * sizeof(void *));
    unsigned shift = edo__blocks.shift - 1;
    for (size_t i = 0; i < count; i++) {
        buckets[2 * i] = buckets[2 * i + 1] = NULL;
        for (struct edo__block *block = old[i], *next = NULL; block; block = next) {
            struct edo__block **bucket = &buckets[edo__block_hash(block->key) >> shift];
            next = block->next;
            block->next = *bucket;
            *bucket = block;
        }
    }
    edo__blocks = (struct edo__blocks){buckets, edo__blocks.spare, 2 * count, shift};
    edo__sim_free((void *)old);
}
