/* Maps stacks with a guard below each, and moves them between the pool and the workers' caches. */
#include "runtime/stack.h"

#include "runtime/alloc.h"
#include "runtime/lock.h"
#include "runtime/trace.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 6.13: a guard that lives in the page table and does not split the mapping. */
enum { ADVICE_GUARD_INSTALL = 102 };

enum { COLDER_HALF = EDO__STACK_CACHED / 2, CREDIT = EDO__STACK_MOST_CREDIT / 2 };

#define MAX_CHUNK_BYTES ((size_t)1 << 30)

/* -fstack-clash-protection counts on a guard of 4 KiB on x86-64 and 64 KiB on aarch64. libc may be
 * built without it and has frames of over 8 KiB. */
#ifdef __x86_64__
#define GUARD_BYTES ((size_t)16 << 10)
#else
#define GUARD_BYTES ((size_t)64 << 10)
#endif

/* One mapping, cut into slots of a guard and a stack. */
struct edo__stack_chunk {
    struct edo__stack_chunk *older, *newer;
    char *base;
    size_t slots;
    /* So many of the first slots can be reserved, got their guard before that, and were bound. */
    size_t offered, guarded, used;
};

uint8_t edo__stack_class_of(size_t size) {
    if (size <= (size_t)1 << EDO__STACK_MIN_SHIFT) return 0;
    return (uint8_t)(64 - __builtin_clzll(size - 1) - EDO__STACK_MIN_SHIFT);
}

static size_t slot_size(const struct edo__stacks *stacks, uint8_t size_class) {
    return stacks->guard_size + edo__stack_size(stacks->page_size, size_class);
}

static struct edo__stack *description(char *bottom, size_t size) {
    return (struct edo__stack *)(void *)(bottom + size) - 1;
}

void edo__stacks_init(struct edo__stacks *stacks, size_t usual_size) {
    size_t page_size = (size_t)getpagesize();
    *stacks = (struct edo__stacks){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .page_size = page_size,
        /* An odd number of pages from stack to stack spreads them over all of the TLB's sets. */
        .guard_size = (GUARD_BYTES / page_size | 1) * page_size,
        .usual_class = edo__stack_class_of(usual_size),
    };
}

void edo__stacks_destroy(struct edo__stacks *stacks) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        struct edo__stack_chunk *chunk = stacks->classes[size_class].chunks;
        while (chunk) {
            struct edo__stack_chunk *older = chunk->older;
            munmap(chunk->base, chunk->slots * slot_size(stacks, (uint8_t)size_class));
            edo__free(chunk);
            chunk = older;
        }
    }
    pthread_mutex_destroy(&stacks->lock);
}

/* ---- Guards ---- */

/* An emulator may accept advice that it does not know, so see the guard refuse a read. */
static bool guard_regions_work(char *guard, size_t size) {
    return madvise(guard, size, ADVICE_GUARD_INSTALL) == 0 &&
           madvise(guard, size, MADV_POPULATE_READ) < 0 && errno == EFAULT;
}

/* A guard region needs only a page table, as the first touch of the stack does. So it can wait
 * until then, and most reservations never cost one. */
static void guard_late(struct edo__stacks *stacks, char *guard) {
    if (madvise(guard, stacks->guard_size, ADVICE_GUARD_INSTALL) == 0) return;
    /* Memory that mlockall() has locked since refuses the advice. */
    edo__lock_mutex(&stacks->lock);
    stacks->guards = EDO__GUARDS_MPROTECT;
    pthread_mutex_unlock(&stacks->lock);
    if (mprotect(guard, stacks->guard_size, PROT_NONE) == 0) return;
    edo__log("the kernel has no memory left for a stack's guard");
    abort();
}

/* ---- Growing the pool, with its lock held ---- */

/* Doubles the pool, or settles for what the address space limit leaves. */
static struct edo__stack_chunk *add_chunk(struct edo__stack_class *pool, size_t slot) {
    struct edo__stack_chunk *chunk = edo__alloc(sizeof *chunk);
    if (!chunk) return NULL;
    size_t slots = EDO__MIN(EDO__MAX(pool->total, 4), MAX_CHUNK_BYTES / slot + 1);
    for (; slots > 0; slots /= 2) {
        void *base = mmap(NULL, slots * slot, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (base == MAP_FAILED) continue;
        madvise(base, slots * slot, MADV_NOHUGEPAGE); /* or one touch would cost 2 MiB */
        *chunk = (struct edo__stack_chunk){.older = pool->chunks, .base = base, .slots = slots};
        *(chunk->older ? &chunk->older->newer : &pool->in_use) = chunk;
        /* Release: publishes the chunk. Pairs with the acquire in edo__stack_guarded_at(). */
        atomic_store_explicit(&pool->chunks, chunk, memory_order_release);
        return chunk;
    }
    edo__free(chunk);
    return NULL;
}

/* mprotect can run out of mappings, so its guards are made before anyone counts on the stack. */
static void grow(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    size_t slot = slot_size(stacks, size_class);
    struct edo__stack_chunk *chunk = pool->chunks;
    if (!chunk || chunk->offered == chunk->slots) chunk = add_chunk(pool, slot);
    if (!chunk) return;

    char *guard = chunk->base + chunk->offered * slot;
    if (stacks->guards !=
        EDO__GUARDS_MPROTECT) { /* for each mapping: memory may be locked by now */
        bool works = guard_regions_work(guard, stacks->guard_size);
        stacks->guards = works ? EDO__GUARDS_MADVISE : EDO__GUARDS_MPROTECT;
        chunk->guarded += works;
    }
    size_t added = chunk->slots - chunk->offered;
    if (stacks->guards == EDO__GUARDS_MPROTECT) {
        if (mprotect(guard, stacks->guard_size, PROT_NONE) < 0) return;
        chunk->guarded++;
        added = 1;
    }
    chunk->offered += added;
    pool->unreserved += added;
    pool->total += added;
}

/* ---- Reserving, binding and releasing ---- */

/* Reserves up to wanted stacks, and returns how many. */
static size_t reserve_from_pool(struct edo__stacks *stacks, uint8_t size_class, size_t wanted) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    edo__lock_mutex(&stacks->lock);
    if (pool->unreserved == 0) grow(stacks, size_class);
    size_t got = EDO__MIN(wanted, pool->unreserved);
    pool->unreserved -= got;
    pthread_mutex_unlock(&stacks->lock);
    return got;
}

static void return_to_pool(struct edo__stacks *stacks, uint8_t size_class,
                           struct edo__stack *const *spares, size_t count, size_t credits) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    edo__lock_mutex(&stacks->lock);
    for (size_t i = 0; i < count; i++) {
        spares[i]->next_free = pool->free;
        pool->free = spares[i];
    }
    pool->unreserved += count + credits;
    pthread_mutex_unlock(&stacks->lock);
}

int edo__stack_reserve_slowly(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                              uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class))
        return reserve_from_pool(stacks, size_class, 1) ? 0 : -ENOMEM;
    cache->credits = reserve_from_pool(stacks, size_class, CREDIT);
    if (cache->credits == 0 && cache->count > 0) { /* the pool is spent, but we have spares */
        return_to_pool(stacks, size_class, cache->warm, cache->count, 0);
        cache->count = 0;
        cache->credits = reserve_from_pool(stacks, size_class, CREDIT);
    }
    if (cache->credits == 0) return -ENOMEM;
    cache->credits--;
    return 0;
}

void edo__stack_unreserve(struct edo__stacks *stacks, uint8_t size_class) {
    return_to_pool(stacks, size_class, NULL, 0, 1);
}

static struct edo__stack *take_from_pool(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    edo__lock_mutex(&stacks->lock);
    struct edo__stack *stack = pool->free;
    if (stack) {
        pool->free = stack->next_free;
        pthread_mutex_unlock(&stacks->lock);
        return stack;
    }
    if (pool->in_use->used == pool->in_use->slots) pool->in_use = pool->in_use->newer;
    struct edo__stack_chunk *chunk = pool->in_use;
    assert(chunk->used < chunk->offered);
    bool guarded = chunk->used < chunk->guarded;
    char *guard = chunk->base + chunk->used++ * slot_size(stacks, size_class);
    pthread_mutex_unlock(&stacks->lock);

    if (!guarded) guard_late(stacks, guard);
    char *bottom = guard + stacks->guard_size;
    size_t size = edo__stack_size(stacks->page_size, size_class);
    stack = description(bottom, size);
    *stack = (struct edo__stack){.bottom = bottom, .size = size};
    return stack;
}

struct edo__stack *edo__stack_bind_slowly(struct edo__stacks *stacks,
                                          struct edo__stack_cache *cache, uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class) || cache->count == 0)
        return take_from_pool(stacks, size_class);
    return_to_pool(stacks, size_class, NULL, 0, cache->credits + 1 - CREDIT);
    cache->credits = CREDIT;
    return cache->warm[--cache->count];
}

void edo__stack_release_slowly(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                               struct edo__stack *stack, uint8_t size_class) {
    if (!edo__stack_is_cached(stacks, cache, size_class)) {
        return_to_pool(stacks, size_class, &stack, 1, 0);
        return;
    }
    return_to_pool(stacks, size_class, cache->warm, COLDER_HALF, 0);
    cache->count -= COLDER_HALF;
    memmove((void *)cache->warm, (void *)(cache->warm + COLDER_HALF), sizeof cache->warm / 2);
    cache->warm[cache->count++] = stack;
}

const struct edo__stack *edo__stack_guarded_at(struct edo__stacks *stacks, uintptr_t address) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        size_t slot = slot_size(stacks, (uint8_t)size_class);
        const struct edo__stack_chunk *chunk =
            atomic_load_explicit(&stacks->classes[size_class].chunks, memory_order_acquire);
        for (; chunk; chunk = chunk->older) {
            size_t offset = address - (uintptr_t)chunk->base;
            if (offset >= chunk->slots * slot || offset % slot >= stacks->guard_size) continue;
            return description(chunk->base + offset - offset % slot, slot);
        }
    }
    return NULL;
}
