/* Maps stacks with a guard below each, and moves them between the pool and the workers' caches. */
#include "runtime/fiber/stack.h"

#include "runtime/fiber/stack_chunk.h"
#include "runtime/util/alloc.h"
#include "runtime/util/lock.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 6.13: a guard that lives in the page table and does not split the mapping. */
enum { ADVICE_GUARD_INSTALL = 102 };

enum { COLDER_HALF = EDO__STACK_CACHED / 2, CREDIT_BATCH = EDO__STACK_MAX_CREDITS / 2 };

enum { FIRST_SLOTS = 4 };
#define MAX_CHUNK_BYTES ((size_t)1 << 30)

/* A guard region (MADV_GUARD_INSTALL) costs page tables, 1/512 of its size. A guard made with
 * mprotect costs mappings, which vm.max_map_count limits. So a guard wider than this is made with
 * mprotect while there are few stacks. */
#define WIDE_GUARD ((size_t)2 << 20)
/* In the simulator every node, job and thread has such a guard, and as a region it makes each five
 * times as dear. This many take a good third of the mappings that Linux allows by default. */
enum { SIMULATED_WIDE_GUARDS = 12000 };

uint8_t edo__stack_class_of(size_t size) {
    assert(size <= (size_t)1 << (EDO__STACK_MIN_SHIFT + EDO__STACK_CLASSES - 1));
    if (size <= (size_t)1 << EDO__STACK_MIN_SHIFT) return 0;
    return (uint8_t)(64 - __builtin_clzll(size - 1) - EDO__STACK_MIN_SHIFT);
}

static struct edo__stack *description(char *bottom, size_t size) {
    return (struct edo__stack *)(void *)(bottom + size) - 1;
}

void edo__stacks_init(struct edo__stacks *stacks, size_t usual_size, size_t early_guard) {
    *stacks = (struct edo__stacks){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .page_size = (size_t)getpagesize(),
        .early_guard = early_guard,
        .default_class = edo__stack_class_of(usual_size),
        .spawn_class = edo__stack_class_of(usual_size),
    };
}

/* The mapping of a run's first stacks of the usual size, emptied, for the next run. Its first guard
 * and its page tables are the dear part. */
static _Atomic(char *) spare_mapping;

/* The simulator has no spare, since a seed's addresses may not depend on earlier runs. */
static bool is_recyclable(const struct edo__stacks *stacks, const struct edo__stack_chunk *chunk) {
    return !stacks->early_guard && !chunk->older && chunk->has_regions &&
           chunk->slots == FIRST_SLOTS &&
           chunk->slot_size - chunk->guard_size == EDO__DEFAULT_STACK_SIZE;
}

static void unmap_chunk(const struct edo__stacks *stacks, const struct edo__stack_chunk *chunk) {
    size_t size = chunk->slots * chunk->slot_size;
    char *base = chunk->base;
    if (is_recyclable(stacks, chunk) && chunk->states[0] != EDO__SLOT_BARE &&
        madvise(base, size, MADV_DONTNEED) == 0)
        base = atomic_exchange(&spare_mapping, base);
    if (base) munmap(base, size);
}

void edo__stacks_destroy(struct edo__stacks *stacks) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        struct edo__stack_chunk *chunk = stacks->classes[size_class].chunks;
        while (chunk) {
            struct edo__stack_chunk *older = chunk->older;
            unmap_chunk(stacks, chunk);
            edo__free(chunk);
            chunk = older;
        }
    }
    pthread_mutex_destroy(&stacks->lock);
}

/* While the pool grows, its holder installs guards for a few microseconds, which is less than a
 * sleep and a wake would take. So spin for about that long first. */
static void lock_pool(struct edo__stacks *stacks) {
    enum { TRIES = 24, PAUSES_PER_TRY = 16 };
    for (int i = 0; i < TRIES; i++) {
        if (pthread_mutex_trylock(&stacks->lock) == 0) return;
        for (int j = 0; j < PAUSES_PER_TRY; j++) edo__cpu_relax();
    }
    edo__lock_mutex(&stacks->lock);
}

/* ---- Guards ---- */

/* Code that was built without stack probes steps over a guard that is smaller than its frame. */
static size_t next_guard_size(const struct edo__stacks *stacks, size_t stack_size, bool early) {
    size_t size = EDO__MAX(stack_size, EDO__DEFAULT_STACK_SIZE);
    if (early) size = EDO__MAX(size, stacks->early_guard);
    /* An odd number of pages from stack to stack spreads them over all of the TLB's sets. */
    return (size / stacks->page_size | 1) * stacks->page_size;
}

/* An emulator may accept advice that it does not know, so check that reading the guard fails. */
static bool guard_regions_work(char *guard, size_t size) {
    return madvise(guard, size, ADVICE_GUARD_INSTALL) == 0 &&
           madvise(guard, size, MADV_POPULATE_READ) < 0 && errno == EFAULT;
}

/* A guard region needs only page tables, as the first touch of the stack does. So it can wait
 * until then, and most reservations never cost one. */
static void guard_late(struct edo__stacks *stacks, char *guard, size_t size) {
    if (madvise(guard, size, ADVICE_GUARD_INSTALL) == 0) return;
    /* Memory that mlockall() has locked since refuses the advice. */
    lock_pool(stacks);
    stacks->guards = EDO__GUARDS_MPROTECT;
    pthread_mutex_unlock(&stacks->lock);
    if (mprotect(guard, size, PROT_NONE) == 0) return;
    edo__log("the kernel has no memory left for a stack's guard");
    abort();
}

/* ---- Growing the pool, with its lock held ---- */

/* Maps as many of the chunk's slots as the address space limit leaves room for. */
static bool map_chunk(struct edo__stack_chunk *chunk) {
    for (; chunk->slots > 0; chunk->slots /= 2) {
        size_t size = chunk->slots * chunk->slot_size;
        chunk->base = mmap(NULL, size, chunk->has_regions ? PROT_READ | PROT_WRITE : PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (chunk->base == MAP_FAILED) continue;
        madvise(chunk->base, size, MADV_NOHUGEPAGE); /* or one touch would cost 2 MiB */
        return true;
    }
    return false;
}

/* Doubles the pool. */
static struct edo__stack_chunk *add_chunk(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    bool early = pool->total < EDO__EARLY_STACKS;
    size_t stack_size = edo__stack_size(stacks->page_size, size_class);
    size_t guard_size = next_guard_size(stacks, stack_size, early);
    size_t slot_size = guard_size + stack_size;
    size_t slots = EDO__MIN(EDO__MAX(pool->total, FIRST_SLOTS), MAX_CHUNK_BYTES / slot_size + 1);
    struct edo__stack_chunk *chunk = edo__alloc_uncounted(sizeof *chunk + slots);
    if (!chunk) return NULL;
    bool has_mappings =
        early || (stacks->early_guard && stacks->wide_guards < SIMULATED_WIDE_GUARDS);
    if (guard_size > WIDE_GUARD) stacks->wide_guards += slots;
    *chunk = (struct edo__stack_chunk){
        .older = pool->chunks,
        .number = pool->chunks ? pool->chunks->number + 1 : 0,
        .slots = slots,
        .slot_size = slot_size,
        .guard_size = guard_size,
        .has_regions =
            stacks->guards == EDO__GUARDS_MADVISE && !(has_mappings && guard_size > WIDE_GUARD),
    };
    if (is_recyclable(stacks, chunk)) chunk->base = atomic_exchange(&spare_mapping, NULL);
    bool recycled = chunk->base != NULL;
    bool mapped = recycled || map_chunk(chunk);
    /* Tried for each mapping, since memory may be locked by now. */
    if (mapped && !recycled && chunk->has_regions && !guard_regions_work(chunk->base, guard_size)) {
        munmap(chunk->base, chunk->slots * slot_size);
        stacks->guards = EDO__GUARDS_MPROTECT;
        chunk->has_regions = false;
        mapped = map_chunk(chunk);
    }
    if (!mapped) {
        edo__free(chunk);
        return NULL;
    }
    memset(chunk->states, EDO__SLOT_BARE, chunk->slots);
    chunk->states[0] = EDO__SLOT_CLEAN; /* guard_regions_work() has guarded it */
    *(chunk->older ? &chunk->older->newer : &pool->in_use) = chunk;
    /* Release: publishes the chunk. Pairs with the acquire in edo__stack_guarded_at(). */
    atomic_store_explicit(&pool->chunks, chunk, memory_order_release);
    return chunk;
}

/* mprotect can run out of mappings, so it is called before the stack can be reserved. */
static void grow(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    assert(pool->unreserved == 0);
    struct edo__stack_chunk *chunk = pool->chunks;
    if (!chunk || chunk->usable == chunk->slots) chunk = add_chunk(stacks, size_class);
    if (!chunk) return;

    size_t added = chunk->slots;
    if (!chunk->has_regions) {
        char *bottom = chunk->base + chunk->usable * chunk->slot_size + chunk->guard_size;
        if (mprotect(bottom, chunk->slot_size - chunk->guard_size, PROT_READ | PROT_WRITE) < 0)
            return;
        added = 1;
    }
    chunk->usable += added;
    assert(chunk->usable <= chunk->slots);
    pool->unreserved += added;
    pool->total += added;
}

/* ---- Reserving, binding and releasing ---- */

/* Reserves up to wanted stacks, and returns how many. */
static size_t reserve_from_pool(struct edo__stacks *stacks, uint8_t size_class, size_t wanted) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    lock_pool(stacks);
    if (pool->unreserved == 0) grow(stacks, size_class);
    size_t got = EDO__MIN(wanted, pool->unreserved);
    pool->unreserved -= got;
    pthread_mutex_unlock(&stacks->lock);
    return got;
}

static void return_to_pool(struct edo__stacks *stacks, uint8_t size_class,
                           struct edo__stack *const *spares, size_t count, size_t credits) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    lock_pool(stacks);
    for (size_t i = 0; i < count; i++) {
        assert(!spares[i]->owner);
        spares[i]->next_free = pool->free[0];
        pool->free[0] = spares[i];
    }
    /* Relaxed: a hint, which changes only under the lock. */
    if (count > 0 && !atomic_load_explicit(&stacks->has_spares, memory_order_relaxed))
        atomic_store_explicit(&stacks->has_spares, true, memory_order_relaxed);
    pool->unreserved += count + credits;
    assert(pool->unreserved <= pool->total);
    pthread_mutex_unlock(&stacks->lock);
}

int edo__stack_reserve_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                            uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class))
        return reserve_from_pool(stacks, size_class, 1) ? 0 : -ENOMEM;
    assert(cache->credits == 0);
    cache->credits = reserve_from_pool(stacks, size_class, CREDIT_BATCH);
    if (cache->credits == 0 && cache->count > 0) { /* the pool is empty, but our cache is not */
        return_to_pool(stacks, size_class, cache->warm, cache->count, 0);
        cache->count = 0;
        cache->credits = reserve_from_pool(stacks, size_class, CREDIT_BATCH);
    }
    if (cache->credits == 0) return -ENOMEM;
    cache->credits--;
    return 0;
}

void edo__stack_unreserve(struct edo__stacks *stacks, uint8_t size_class) {
    return_to_pool(stacks, size_class, NULL, 0, 1);
}

/* The chunk whose slot number `taken` is the first that is not. Taking one near that keeps the
 * stacks in use close together, so that the others' page tables can go. */
static struct edo__stack_chunk *find_unlisted(struct edo__stack_class *pool) {
    for (;; pool->in_use = pool->in_use->newer) {
        struct edo__stack_chunk *chunk = pool->in_use;
        assert(chunk);
        while (chunk->taken < chunk->usable && chunk->states[chunk->taken] == EDO__SLOT_TAKEN)
            chunk->taken++;
        if (chunk->taken < chunk->usable) return chunk;
    }
}

/* One of the first few that are free, by chance. Tasks mostly run in the order of their starts. If
 * their stacks lay at even strides, the CPU would prefetch along them, and take the busiest lines
 * of other workers' stacks from their cores. On an AMD EPYC that made a wake two to four times as
 * dear. */
static size_t choose_slot(struct edo__stack_class *pool, const struct edo__stack_chunk *chunk) {
    assert(chunk->states[chunk->taken] != EDO__SLOT_TAKEN);
    pool->scatter = pool->scatter * 1664525 + 1013904223;
    size_t slot = chunk->taken + (pool->scatter >> 29);
    bool is_free = slot < chunk->usable && chunk->states[slot] != EDO__SLOT_TAKEN;
    return is_free && chunk->slots > FIRST_SLOTS ? slot : chunk->taken;
}

static struct edo__stack *take_from_pool(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    lock_pool(stacks);
    assert(pool->unreserved < pool->total); /* the caller has a reservation */
    for (unsigned age = 0; age < EDO__STACK_AGES; age++) {
        struct edo__stack *stack = pool->free[age];
        if (!stack) continue;
        pool->free[age] = stack->next_free;
        pthread_mutex_unlock(&stacks->lock);
        return stack;
    }
    struct edo__stack_chunk *chunk = find_unlisted(pool);
    /* The simulator has one thread. */
    size_t slot = stacks->early_guard ? chunk->taken : choose_slot(pool, chunk);
    /* Those that it passes over lie below it, where a very large frame would land. */
    for (size_t below = chunk->taken; chunk->has_regions && below < slot; below++) {
        char *guard = chunk->base + below * chunk->slot_size;
        if (chunk->states[below] == EDO__SLOT_BARE &&
            madvise(guard, chunk->guard_size, ADVICE_GUARD_INSTALL) == 0)
            chunk->states[below] = EDO__SLOT_CLEAN;
    }
    bool guarded = !chunk->has_regions || chunk->states[slot] != EDO__SLOT_BARE;
    if (chunk->states[slot] == EDO__SLOT_DIRTY) {
        chunk->dirty--;
        pool->dirty--;
    }
    chunk->states[slot] = EDO__SLOT_TAKEN;
    char *guard = chunk->base + slot * chunk->slot_size;
    pthread_mutex_unlock(&stacks->lock);

    if (!guarded) guard_late(stacks, guard, chunk->guard_size);
    char *bottom = guard + chunk->guard_size;
    size_t size = edo__stack_size(stacks->page_size, size_class);
    struct edo__stack *stack = description(bottom, size);
    *stack = (struct edo__stack){.bottom = bottom, .size = size};
    return stack;
}

struct edo__stack *edo__stack_bind_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                                        uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class) || cache->count == 0)
        return take_from_pool(stacks, size_class);
    assert(cache->credits == EDO__STACK_MAX_CREDITS);
    return_to_pool(stacks, size_class, NULL, 0, cache->credits + 1 - CREDIT_BATCH);
    cache->credits = CREDIT_BATCH;
    return cache->warm[--cache->count];
}

void edo__stack_release_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                             struct edo__stack *stack, uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class)) {
        return_to_pool(stacks, size_class, &stack, 1, 0);
        return;
    }
    assert(cache->count == EDO__STACK_CACHED);
    return_to_pool(stacks, size_class, cache->warm, COLDER_HALF, 0);
    cache->count -= COLDER_HALF;
    memmove((void *)cache->warm, (void *)(cache->warm + COLDER_HALF), sizeof cache->warm / 2);
    cache->warm[cache->count++] = stack;
}

const struct edo__stack *edo__stack_guarded_at(struct edo__stacks *stacks, uintptr_t address) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        const struct edo__stack_chunk *chunk =
            atomic_load_explicit(&stacks->classes[size_class].chunks, memory_order_acquire);
        for (; chunk; chunk = chunk->older) {
            size_t offset = address - (uintptr_t)chunk->base;
            size_t slot = chunk->slot_size;
            if (offset >= chunk->usable * slot || offset % slot >= chunk->guard_size) continue;
            return description(chunk->base + offset - offset % slot, slot);
        }
    }
    return NULL;
}
