/* The pool of guarded stacks.
 * A spawn reserves a stack, so that it is the spawn that fails when memory runs out. The task binds
 * one only when it first runs, and takes the one that its worker used last, which is likely still
 * in the CPU's cache. So a reservation is a right to some stack of the shared pool, not to a
 * particular one. A worker that binds from its own cache keeps that right, as a credit for its next
 * spawn. */
#ifndef EDO_RUNTIME_FIBER_STACK_H
#define EDO_RUNTIME_FIBER_STACK_H

#include "runtime/fiber/fiber.h"

#include <pthread.h>

enum {
    EDO__STACK_MIN_SHIFT = 14,
    EDO__STACK_CLASSES = 17, /* the powers of two from 16 KiB to EDO_MAX_STACK_SIZE */
    EDO__STACK_CACHED = 32,
    EDO__STACK_MAX_CREDITS = 128,
    EDO__EARLY_STACKS = 1024,
    EDO__STACK_AGES = 5,
};

/* Also the smallest guard. The guard of a larger stack is as large as that stack. */
#define EDO__DEFAULT_STACK_SIZE ((size_t)256 << 10)

/* The stacks of one size. */
struct edo__stack_class {
    _Atomic(struct edo__stack_chunk *) chunks; /* newest first */
    struct edo__stack_chunk *in_use; /* no older one has a stack that is neither bound nor listed */
    /* Released stacks, the latest first, in a list for each window. The last takes all older ones.
     */
    struct edo__stack *free[EDO__STACK_AGES];
    size_t dirty; /* stacks that have left those lists, and still have their pages */
    size_t unreserved, total;
    uint32_t scatter; /* a generator's state, for choosing among fresh stacks */
};

struct edo__stacks {
    pthread_mutex_t lock;
    size_t page_size, early_guard;
    size_t wide_guards; /* how many slots have one: see stack.c */
    enum { EDO__GUARDS_MADVISE, EDO__GUARDS_MPROTECT } guards;
    uint8_t default_class; /* the only one that workers cache */
    uint8_t spawn_class;   /* for a spawn that names no size: the default, or a simulated node's */
    atomic_bool locked;    /* mlock keeps MADV_DONTNEED from working: see marks.c */
    struct edo__stack_class classes[EDO__STACK_CLASSES];
    /* Seldom written, and read by each worker that falls asleep. */
    alignas(EDO__CACHE_LINE) atomic_bool has_spares;
    _Atomic unsigned suspicions;
    _Atomic edo_instant window_end; /* the backend's */
};

/* One worker's credits and free stacks, which it uses without a lock. Starts zeroed. */
struct edo__stack_cache {
    size_t credits, count;
    struct edo__stack *warm[EDO__STACK_CACHED];
    /* Those of `warm` that were found shallow, as of this many suspicions. */
    const struct edo__stack *shallow[EDO__STACK_CACHED];
    unsigned suspicions;
    size_t trimmed; /* how far edo__stack_cache_trim() has come, in bytes */
};

/* size is from 1 to EDO_MAX_STACK_SIZE. */
uint8_t edo__stack_class_of(size_t size);

static inline size_t edo__stack_size(size_t page_size, uint8_t size_class) {
    return EDO__MAX((size_t)1 << (size_class + EDO__STACK_MIN_SHIFT), page_size);
}

/* The first EDO__EARLY_STACKS of each size get a guard of at least early_guard. */
void edo__stacks_init(struct edo__stacks *stacks, size_t usual_size, size_t early_guard);
void edo__stacks_destroy(struct edo__stacks *stacks);

/* What the three below do when the cache cannot serve them. */
int edo__stack_reserve_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                            uint8_t size_class);
struct edo__stack *edo__stack_bind_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                                        uint8_t size_class);
void edo__stack_release_slow(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                             struct edo__stack *stack, uint8_t size_class);

/* Here and below, cache is NULL on a thread that has none. */
static inline bool edo__stack_is_cached(const struct edo__stacks *stacks,
                                        const struct edo__stack_cache *cache, uint8_t size_class) {
    return cache && size_class == stacks->default_class;
}

/* Gives 0 or -ENOMEM. Each reservation is later either bound or unreserved. */
static inline int edo__stack_reserve(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                                     uint8_t size_class) {
    if (EDO__UNLIKELY(!edo__stack_is_cached(stacks, cache, size_class) || cache->credits == 0))
        return edo__stack_reserve_slow(stacks, cache, size_class);
    cache->credits--;
    return 0;
}

void edo__stack_unreserve(struct edo__stacks *stacks, uint8_t size_class);

static inline struct edo__stack *
edo__stack_bind(struct edo__stacks *stacks, struct edo__stack_cache *cache, uint8_t size_class) {
    if (EDO__UNLIKELY(!edo__stack_is_cached(stacks, cache, size_class) || cache->count == 0 ||
                      cache->credits == EDO__STACK_MAX_CREDITS))
        return edo__stack_bind_slow(stacks, cache, size_class);
    assert(cache->credits < EDO__STACK_MAX_CREDITS);
    assert(cache->count <= EDO__STACK_CACHED);
    cache->credits++;
    return cache->warm[--cache->count];
}

static inline void edo__stack_release(struct edo__stacks *stacks, struct edo__stack_cache *cache,
                                      struct edo__stack *stack, uint8_t size_class) {
    assert(stack->size == edo__stack_size(stacks->page_size, size_class));
    stack->owner = NULL;
    if (EDO__UNLIKELY(!edo__stack_is_cached(stacks, cache, size_class) ||
                      cache->count == EDO__STACK_CACHED))
        edo__stack_release_slow(stacks, cache, stack, size_class);
    else
        cache->warm[cache->count++] = stack;
}

/* ---- Giving memory back. The backend decides when. ---- */

/* Says that stacks may have grown. Until it is first called, nothing is worth giving back. */
void edo__stacks_suspect(struct edo__stacks *stacks);

/* Whether the pool may hold the pages of a released stack. Takes no lock. */
bool edo__stacks_have_spares(struct edo__stacks *stacks);

/* Ends a window. True if some stacks have lain in the pool for EDO__STACK_AGES - 2 whole ones, and
 * are to be trimmed. */
bool edo__stacks_age(struct edo__stacks *stacks);

/* Whether a task has gone deep into one of the cached stacks. Each is examined once for each
 * suspicion. */
bool edo__stack_cache_is_deep(struct edo__stacks *stacks, struct edo__stack_cache *cache);

/* Each gives back some megabytes at most, and returns false when it is done. The pool's stacks lose
 * all their pages, and a cache's keep their tops. */
bool edo__stacks_trim(struct edo__stacks *stacks);
bool edo__stack_cache_trim(struct edo__stacks *stacks, struct edo__stack_cache *cache);

/* The stack whose guard holds address, or NULL. Safe in a signal handler. */
const struct edo__stack *edo__stack_guarded_at(struct edo__stacks *stacks, uintptr_t address);

#endif
