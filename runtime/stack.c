/* Maps stacks with a guard below each, and moves them between the pool and the workers' caches. */
#include "runtime/stack.h"

#include "runtime/alloc.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Linux 6.13: a guard that lives in the page table and does not split the mapping. */
enum { ADVICE_GUARD_INSTALL = 102 };

enum { BATCH = EDO__STACK_CACHED / 2 };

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
    struct edo__stack_chunk *next;
    char *base;
    size_t slots, used;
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
        .guard_size = EDO__MAX(GUARD_BYTES, page_size),
        .usual_class = edo__stack_class_of(usual_size),
    };
}

void edo__stacks_destroy(struct edo__stacks *stacks) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        struct edo__stack_chunk *chunk = stacks->classes[size_class].chunks;
        while (chunk) {
            struct edo__stack_chunk *next = chunk->next;
            munmap(chunk->base, chunk->slots * slot_size(stacks, (uint8_t)size_class));
            edo__free(chunk);
            chunk = next;
        }
        edo__free((void *)stacks->classes[size_class].free);
    }
    pthread_mutex_destroy(&stacks->lock);
}

/* ---- Growing the pool, with its lock held ---- */

static bool install_guard(struct edo__stacks *stacks, char *guard) {
    size_t size = stacks->guard_size;
    if (stacks->guards == EDO__GUARDS_UNTRIED) {
        /* An emulator may accept advice that it does not know, so see the guard refuse a read. */
        bool works = madvise(guard, size, ADVICE_GUARD_INSTALL) == 0 &&
                     madvise(guard, size, MADV_POPULATE_READ) < 0 && errno == EFAULT;
        stacks->guards = works ? EDO__GUARDS_MADVISE : EDO__GUARDS_MPROTECT;
    }
    /* Memory that mlockall() has locked since refuses the advice. */
    if (stacks->guards == EDO__GUARDS_MADVISE && madvise(guard, size, ADVICE_GUARD_INSTALL) == 0)
        return true;
    return mprotect(guard, size, PROT_NONE) == 0;
}

static struct edo__stack_chunk *add_chunk(struct edo__stack_class *pool, size_t slot) {
    struct edo__stack_chunk *chunk = edo__alloc(sizeof *chunk);
    if (!chunk) return NULL;
    /* Double the pool, or settle for what the address space limit leaves. */
    size_t slots = EDO__MIN(EDO__MAX(pool->total, 4), MAX_CHUNK_BYTES / slot + 1);
    for (; slots > 0; slots /= 2) {
        void *base = mmap(NULL, slots * slot, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (base == MAP_FAILED) continue;
        madvise(base, slots * slot, MADV_NOHUGEPAGE); /* or one touch would cost 2 MiB */
        *chunk = (struct edo__stack_chunk){.next = pool->chunks, .base = base, .slots = slots};
        /* Release: publishes the chunk. Pairs with the acquire in edo__stack_guarded_at(). */
        atomic_store_explicit(&pool->chunks, chunk, memory_order_release);
        return chunk;
    }
    edo__free(chunk);
    return NULL;
}

static bool add_stack(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    if (pool->total == pool->capacity) {
        size_t capacity = EDO__MAX(2 * pool->capacity, 16);
        char **grown = edo__realloc((void *)pool->free, capacity * sizeof *grown);
        if (!grown) return false;
        pool->free = grown;
        pool->capacity = capacity;
    }
    size_t slot = slot_size(stacks, size_class);
    struct edo__stack_chunk *chunk = pool->chunks;
    if (!chunk || chunk->used == chunk->slots) chunk = add_chunk(pool, slot);
    if (!chunk) return false;

    char *guard = chunk->base + chunk->used * slot;
    if (!install_guard(stacks, guard)) return false;
    chunk->used++;
    pool->free[pool->free_count++] = guard + stacks->guard_size;
    pool->unreserved++;
    pool->total++;
    return true;
}

/* ---- Reserving, binding and releasing ---- */

static bool is_cached(const struct edo__stacks *stacks, const struct edo__stack_cache *cache,
                      uint8_t size_class) {
    return cache && size_class == stacks->usual_class;
}

/* Reserves up to wanted stacks, growing the pool by no more than one, and returns how many. */
static size_t reserve_from_pool(struct edo__stacks *stacks, uint8_t size_class, size_t wanted) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    pthread_mutex_lock(&stacks->lock);
    if (pool->unreserved == 0) add_stack(stacks, size_class);
    size_t got = EDO__MIN(wanted, pool->unreserved);
    pool->unreserved -= got;
    pthread_mutex_unlock(&stacks->lock);
    return got;
}

static void return_to_pool(struct edo__stacks *stacks, uint8_t size_class, char *const *bottoms,
                           size_t count, size_t credits) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    pthread_mutex_lock(&stacks->lock);
    for (size_t i = 0; i < count; i++) pool->free[pool->free_count++] = bottoms[i];
    pool->unreserved += count + credits;
    pthread_mutex_unlock(&stacks->lock);
}

int edo__stack_reserve(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                       uint8_t size_class) {
    if (!is_cached(stacks, cache, size_class))
        return reserve_from_pool(stacks, size_class, 1) ? 0 : -ENOMEM;
    if (EDO__UNLIKELY(cache->credits == 0)) {
        cache->credits = reserve_from_pool(stacks, size_class, BATCH);
        if (cache->credits == 0 && cache->count > 0) { /* the pool is spent, but we have spares */
            return_to_pool(stacks, size_class, cache->warm, cache->count, 0);
            cache->count = 0;
            cache->credits = reserve_from_pool(stacks, size_class, BATCH);
        }
        if (cache->credits == 0) return -ENOMEM;
    }
    cache->credits--;
    return 0;
}

void edo__stack_unreserve(struct edo__stacks *stacks, uint8_t size_class) {
    return_to_pool(stacks, size_class, NULL, 0, 1);
}

static char *take_warm(struct edo__stacks *stacks, struct edo__stack_cache *cache) {
    if (EDO__UNLIKELY(++cache->credits > 4 * (size_t)BATCH)) {
        return_to_pool(stacks, stacks->usual_class, NULL, 0, 2 * (size_t)BATCH);
        cache->credits -= 2 * (size_t)BATCH;
    }
    return cache->warm[--cache->count];
}

static char *take_from_pool(struct edo__stacks *stacks, uint8_t size_class) {
    struct edo__stack_class *pool = &stacks->classes[size_class];
    pthread_mutex_lock(&stacks->lock);
    assert(pool->free_count > pool->unreserved);
    char *bottom = pool->free[--pool->free_count];
    pthread_mutex_unlock(&stacks->lock);
    return bottom;
}

struct edo__stack *edo__stack_bind(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                                   uint8_t size_class) {
    bool warm = is_cached(stacks, cache, size_class) && cache->count > 0;
    char *bottom = warm ? take_warm(stacks, cache) : take_from_pool(stacks, size_class);
    size_t size = edo__stack_size(stacks->page_size, size_class);
    struct edo__stack *stack = description(bottom, size);
    *stack = (struct edo__stack){.bottom = bottom, .size = size};
    return stack;
}

void edo__stack_release(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                        struct edo__stack *stack, uint8_t size_class) {
    char *bottom = stack->bottom;
    stack->owner = NULL;
    if (!is_cached(stacks, cache, size_class)) {
        return_to_pool(stacks, size_class, &bottom, 1, 0);
        return;
    }
    if (EDO__UNLIKELY(cache->count == EDO__STACK_CACHED)) { /* give the colder half back */
        return_to_pool(stacks, size_class, cache->warm, BATCH, 0);
        cache->count -= BATCH;
        memmove((void *)cache->warm, (void *)(cache->warm + BATCH), cache->count * sizeof bottom);
    }
    cache->warm[cache->count++] = bottom;
}

const struct edo__stack *edo__stack_guarded_at(struct edo__stacks *stacks, uintptr_t address) {
    for (unsigned size_class = 0; size_class < EDO__STACK_CLASSES; size_class++) {
        size_t slot = slot_size(stacks, (uint8_t)size_class);
        const struct edo__stack_chunk *chunk =
            atomic_load_explicit(&stacks->classes[size_class].chunks, memory_order_acquire);
        for (; chunk; chunk = chunk->next) {
            size_t offset = address - (uintptr_t)chunk->base;
            if (offset >= chunk->slots * slot || offset % slot >= stacks->guard_size) continue;
            return description(chunk->base + offset - offset % slot, slot);
        }
    }
    return NULL;
}
