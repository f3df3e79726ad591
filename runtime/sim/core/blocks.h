/* The record of each block that a boot has allocated, in a hash table by its address.
 *
 * Every malloc and free of a run comes here, so the table is not table.h's: it is inlined, and
 * grows only together with the records. */
#ifndef EDO_RUNTIME_SIM_CORE_BLOCKS_H
#define EDO_RUNTIME_SIM_CORE_BLOCKS_H

#include "runtime/util/list.h"

/* Where it was allocated. Only a node with a budget pays for walks of the stack. */
union edo__origin {
    struct edo__allocation_site *site;
    const void *caller; /* a return address, or NULL */
};

struct edo__block {
    struct edo__block *next; /* in its bucket, or among the spare ones */
    uintptr_t key;   /* the address inverted, or a leak checker would take it for a pointer */
    uint64_t *total; /* its boot's */
    size_t size;     /* 0 if only a leak checker is to know of it */
    union edo__origin origin;
    /* Only under a sanitizer. */
    struct edo__list link; /* in its account, while the boot lasts */
    bool by_thread;

    bool by_command; /* which has called malloc or its kin itself */
};

struct edo__blocks {
    struct edo__block **buckets, *spare;
    size_t bucket_count;
    unsigned shift; /* from a hash to its bucket */
};

extern __attribute__((visibility("hidden"))) struct edo__blocks edo__blocks;

void edo__blocks_begin(void);
void edo__blocks_double(void);

EDO__INLINE uint64_t edo__block_hash(uintptr_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15);
}

/* What points to the address's record, or the NULL that ends its bucket. */
EDO__INLINE struct edo__block **edo__block_link(const void *address) {
    uintptr_t key = ~(uintptr_t)address;
    struct edo__block **link = &edo__blocks.buckets[edo__block_hash(key) >> edo__blocks.shift];
    while (*link && (*link)->key != key) link = &(*link)->next;
    return link;
}

EDO__INLINE const void *edo__block_address(const struct edo__block *block) {
    return (const void *)~block->key; /* NOLINT(performance-no-int-to-ptr) */
}

/* glibc never fails to shrink a block, and programs count on that. */
EDO__INLINE bool edo__block_shrinks(const void *address, size_t size) {
    const struct edo__block *block = *edo__block_link(address);
    return size <= (block ? block->size : 0);
}

/* Accepts any address. The record must be in no account's list. */
EDO__INLINE void edo__block_forget(const void *address) {
    struct edo__block **link = edo__block_link(address), *block = *link;
    if (!block) return;
    assert(*block->total >= block->size);
    *block->total -= block->size;
    *link = block->next;
    block->next = edo__blocks.spare;
    edo__blocks.spare = block;
}

/* It takes over the record of a block that was freed by another thread, or past the hooks. */
EDO__INLINE struct edo__block *edo__block_add(const void *address, size_t size, uint64_t *total) {
    if (EDO__UNLIKELY(!edo__blocks.spare)) edo__blocks_double();
    struct edo__block **link = edo__block_link(address), *block = *link;
    if (EDO__UNLIKELY(block)) {
        *block->total -= block->size;
    } else {
        *link = block = edo__blocks.spare;
        edo__blocks.spare = EDO_STEAL(block->next);
        block->key = ~(uintptr_t)address;
    }
    block->total = total;
    block->size = size;
    block->by_command = false;
    *total += size;
    return block;
}

#endif
