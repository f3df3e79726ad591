/* Gives the pages of released stacks back to the system, and their page tables.
 *
 * Stacks that have stayed in the pool first leave its lists and are marked dirty in their chunks.
 * Then neighbours lose their pages together, whatever the order in which they were released. The
 * pool's lock is held meanwhile, so that a reservation always finds its stack. */
#include "runtime/fiber/stack.h"
#include "runtime/fiber/stack_chunk.h"
#include "runtime/util/lock.h"

#include <string.h>
#include <sys/mman.h>

enum { STALE = EDO__STACK_AGES - 1, UNLISTED_AT_ONCE = 256 };
/* The addresses that one step covers. At most half of them are stacks. */
enum { STEP_BYTES = 8 << 20 };
/* A cached stack keeps this much. */
enum { SHALLOW_BYTES = 32 << 10 };

/* Relaxed, here and below: these two only tell a worker when to look. */
void edo__stacks_suspect(struct edo__stacks *stacks) {
    atomic_fetch_add_explicit(&stacks->suspicions, 1, memory_order_relaxed);
}

bool edo__stacks_have_spares(struct edo__stacks *stacks) {
    return atomic_load_explicit(&stacks->has_spares, memory_order_relaxed) &&
           atomic_load_explicit(&stacks->suspicions, memory_order_relaxed) > 0;
}

/* ---- The pool, with its lock held ---- */

static void update_has_spares(struct edo__stacks *stacks) {
    bool any = false;
    for (unsigned i = 0; i < EDO__STACK_CLASSES; i++) {
        any |= stacks->classes[i].dirty > 0;
        for (unsigned age = 0; age < EDO__STACK_AGES; age++)
            any |= stacks->classes[i].free[age] != NULL;
    }
    atomic_store_explicit(&stacks->has_spares, any, memory_order_relaxed);
}

bool edo__stacks_age(struct edo__stacks *stacks) {
    bool any = false;
    edo__lock_mutex(&stacks->lock);
    for (unsigned i = 0; i < EDO__STACK_CLASSES; i++) {
        struct edo__stack_class *pool = &stacks->classes[i];
        for (unsigned age = STALE; age > 0; age--) {
            if (!pool->free[age]) pool->free[age] = EDO_STEAL(pool->free[age - 1]);
        }
        any |= pool->free[STALE] || pool->dirty > 0;
    }
    update_has_spares(stacks);
    pthread_mutex_unlock(&stacks->lock);
    return any;
}

static bool holds(const struct edo__stack_chunk *chunk, const struct edo__stack *stack) {
    return (uintptr_t)stack - (uintptr_t)chunk->base < chunk->slots * chunk->slot_size;
}

static void unlist_stale(struct edo__stack_class *pool) {
    struct edo__stack_chunk *chunk = pool->chunks;
    for (unsigned i = 0; i < UNLISTED_AT_ONCE && pool->free[STALE]; i++) {
        const struct edo__stack *stack = pool->free[STALE];
        pool->free[STALE] = stack->next_free;
        while (!holds(chunk, stack)) chunk = chunk->older ? chunk->older : pool->chunks;
        size_t slot = (size_t)(stack->bottom - chunk->base) / chunk->slot_size;
        assert(chunk->states[slot] == EDO__SLOT_TAKEN);
        chunk->states[slot] = EDO__SLOT_DIRTY;
        chunk->dirty++;
        pool->dirty++;
        chunk->taken = EDO__MIN(chunk->taken, slot);
        if (chunk->number < pool->in_use->number) pool->in_use = chunk;
    }
}

/* Maps slots anew: only that frees their page tables on every kernel, and with guard regions in
 * them. A slot that cannot be opened again, for lack of mappings, is lost to the pool. */
static void remap(struct edo__stack_class *pool, struct edo__stack_chunk *chunk, size_t first,
                  size_t end) {
    char *start = chunk->base + first * chunk->slot_size;
    size_t size = (end - first) * chunk->slot_size;
    if (pool->unreserved < end - first ||
        mmap(start, size, PROT_NONE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1,
             0) == MAP_FAILED)
        return;
    munlock(start, size); /* or after mlockall(MCL_FUTURE) it would be filled */
    madvise(start, size, MADV_NOHUGEPAGE);
    bool all_open = chunk->has_regions && mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
    for (size_t slot = first; slot < end; slot++) {
        char *bottom = chunk->base + slot * chunk->slot_size + chunk->guard_size;
        bool open = all_open || mprotect(bottom, chunk->slot_size - chunk->guard_size,
                                         PROT_READ | PROT_WRITE) == 0;
        chunk->states[slot] = open ? EDO__SLOT_BARE : EDO__SLOT_TAKEN;
        pool->unreserved -= !open;
        pool->total -= !open;
    }
}

/* Cleans the first dirty slot, and those that follow it. */
static void clean_some(struct edo__stack_class *pool, size_t page_size) {
    struct edo__stack_chunk *chunk = pool->chunks;
    while (chunk->dirty == 0) chunk = chunk->older;
    const uint8_t *found = memchr(chunk->states, EDO__SLOT_DIRTY, chunk->usable);
    size_t first = (size_t)(found - chunk->states);
    char *start = chunk->base + first * chunk->slot_size;
    if (chunk->dropped + STEP_BYTES < chunk->slot_size) {
        madvise(start + chunk->dropped, STEP_BYTES / 2, MADV_DONTNEED);
        chunk->dropped += STEP_BYTES / 2;
        return;
    }
    chunk->dropped = 0;

    size_t limit = EDO__MIN(first + EDO__MAX(STEP_BYTES / chunk->slot_size, 1), chunk->usable);
    size_t end = first;
    for (; end < limit && chunk->states[end] == EDO__SLOT_DIRTY; end++)
        chunk->states[end] = EDO__SLOT_CLEAN;
    chunk->dirty -= end - first;
    pool->dirty -= end - first;
    /* That fails on locked memory, which is meant to stay. */
    if (madvise(start, (end - first) * chunk->slot_size, MADV_DONTNEED) < 0) return;

    /* A page table goes only with all that it maps, so the empty slots on either side join in. */
    size_t table_span = page_size / sizeof(void *) * page_size;
    size_t margin = table_span / chunk->slot_size + 1;
    for (size_t i = 0; i < margin && first > 0 && chunk->states[first - 1] < EDO__SLOT_DIRTY; i++)
        first--;
    for (size_t i = 0; i < margin && end < chunk->usable && chunk->states[end] < EDO__SLOT_DIRTY;
         i++)
        end++;
    if ((end - first) * chunk->slot_size >= table_span) remap(pool, chunk, first, end);
}

bool edo__stacks_trim(struct edo__stacks *stacks) {
    edo__lock_mutex(&stacks->lock);
    struct edo__stack_class *pool = stacks->classes;
    const struct edo__stack_class *end = pool + EDO__STACK_CLASSES;
    while (pool < end && !pool->free[STALE] && pool->dirty == 0) pool++;
    if (pool == end)
        update_has_spares(stacks);
    else if (pool->free[STALE])
        unlist_stale(pool);
    else
        clean_some(pool, stacks->page_size);
    pthread_mutex_unlock(&stacks->lock);
    return pool < end;
}

/* ---- A worker's cache ---- */

/* How much lies below the part that is kept. */
static size_t deep_size(const struct edo__stacks *stacks) {
    size_t size = edo__stack_size(stacks->page_size, stacks->default_class);
    size_t kept = EDO__MAX(SHALLOW_BYTES, stacks->page_size);
    return size - EDO__MIN(size, kept);
}

static bool is_deep(const struct edo__stacks *stacks, const struct edo__stack *stack) {
    unsigned char present[64];
    size_t pages = EDO__MIN(sizeof present, deep_size(stacks) / stacks->page_size);
    char *start = stack->bottom + deep_size(stacks) - pages * stacks->page_size;
    if (pages == 0 || mincore(start, pages * stacks->page_size, present) < 0) return false;
    for (size_t i = 0; i < pages; i++) {
        if (present[i] & 1) return true;
    }
    return false;
}

bool edo__stack_cache_is_deep(struct edo__stacks *stacks, struct edo__stack_cache *cache) {
    unsigned suspicions = atomic_load_explicit(&stacks->suspicions, memory_order_relaxed);
    if (suspicions == 0 || atomic_load_explicit(&stacks->locked, memory_order_relaxed))
        return false;
    if (cache->suspicions != suspicions) memset((void *)cache->shallow, 0, sizeof cache->shallow);
    cache->suspicions = suspicions;
    for (size_t i = 0; i < cache->count; i++) {
        struct edo__stack *stack = cache->warm[i];
        if (cache->shallow[i] == stack) continue; /* which saves a cache miss */
        if (stack->shallow_at != suspicions && is_deep(stacks, stack)) return true;
        stack->shallow_at = suspicions;
        cache->shallow[i] = stack;
    }
    return false;
}

bool edo__stack_cache_trim(struct edo__stacks *stacks, struct edo__stack_cache *cache) {
    size_t deep = deep_size(stacks);
    if (cache->trimmed >= cache->count * deep) {
        cache->trimmed = 0;
        return false;
    }
    size_t offset = cache->trimmed % deep;
    size_t size = EDO__MIN(deep - offset, STEP_BYTES / 2);
    if (madvise(cache->warm[cache->trimmed / deep]->bottom + offset, size, MADV_DONTNEED) < 0)
        atomic_store_explicit(&stacks->locked, true, memory_order_relaxed);
    cache->trimmed += size;
    return true;
}
