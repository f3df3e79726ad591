/* edo's memory under the simulator.
 *
 * The addresses in mimalloc's default heap differ from one run to the next. Inside a run,
 * memory therefore comes from a heap in a committed arena at a fixed address.
 * Its first blocks are cut one after another from a yard in front of it: the heap takes two fresh
 * pages for each size of block, which for a short seed costs more than the run.
 * A sanitizer must see every block, also to find leaks, so with one all comes from libc. */
#include "runtime/alloc.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/world.h"

#include <malloc.h>
#include <mimalloc.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA_ADDRESS ((void *)0x200000000000)
#define ARENA_ALIGNMENT ((size_t)64 << 20)
#define LARGEST_ARENA ((size_t)64 << 30)

/* mimalloc 3 reads the clock and takes locks for any heap, which is none of the run's business. */
#define UNHOOKED()                                                                \
    __attribute__((cleanup(hook_again), unused)) const struct edo__hooks *hooks = \
        EDO_STEAL(edo__hooks)

static void hook_again(const struct edo__hooks **hooks) {
    edo__hooks = *hooks;
}

/* Calls mi_heap_FUNCTION in a run, and mi_FUNCTION, for the default heap, outside one. */
#define FROM_HEAP(function, ...)                                                      \
    __extension__({                                                                   \
        UNHOOKED();                                                                   \
        EDO__LIKELY(edo__simulating) ? mi_heap_##function(edo__sim_heap, __VA_ARGS__) \
                                     : mi_##function(__VA_ARGS__);                    \
    })

static mi_arena_id_t arena;
EDO__THREAD_LOCAL mi_heap_t *edo__sim_heap;

/* Each block has its size in the word before it, and is never used again. */
enum { YARD_SIZE = 64 << 10, LARGEST_IN_YARD = 8 << 10, ALIGNMENT = 16 };
static char *yard;
static size_t yard_used;

/* A limit on the address space, or strict overcommit, gets a smaller one. */
static void map_arena(void) {
    for (size_t size = LARGEST_ARENA; size >= 2 * ARENA_ALIGNMENT; size /= 2) {
        char *base = mmap(ARENA_ADDRESS, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base == MAP_FAILED) continue;
        if (size < LARGEST_ARENA) { /* leave the program half of what there is */
            size /= 2;
            munmap(base + size, size);
        }
        madvise(base, size, MADV_NOHUGEPAGE); /* or every seed would clear 2 MiB */
        yard = base;
        size_t gap = YARD_SIZE + -((uintptr_t)base + YARD_SIZE) % ARENA_ALIGNMENT;
        mi_manage_os_memory_ex(base + gap, size - gap, true, false, true, -1, true, &arena);
        return;
    }
}

int edo__sim_heap_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (edo__sanitized || edo__sim_heap) return 0;
    pthread_once(&once, map_arena);
    if (arena) edo__sim_heap = mi_heap_new_in_arena(arena);
    return edo__sim_heap ? 0 : -ENOMEM;
}

void edo__sim_heap_adopt_thread(void) {
    if (!edo__sanitized) mi_thread_init();
}

void edo__sim_heap_leave_yard(void) {
    yard_used = YARD_SIZE;
}

void edo__sim_heap_reuse_freed(void) {
    UNHOOKED();
    if (edo__sim_heap) mi_heap_collect(edo__sim_heap, true);
}

static bool is_in_yard(const void *block) {
    return (uintptr_t)block - (uintptr_t)yard < YARD_SIZE && yard;
}

/* Zeroed, or NULL. */
static void *from_yard(size_t size, size_t alignment) {
    if (EDO__LIKELY(yard_used >= YARD_SIZE) || size > LARGEST_IN_YARD || !edo__simulating)
        return NULL;
    size_t start = (yard_used + sizeof size + alignment - 1) & -alignment;
    yard_used = start + size;
    if (yard_used >= YARD_SIZE) return NULL;
    memcpy(yard + start - sizeof size, &size, sizeof size);
    return yard + start;
}

void *edo__alloc(size_t size) {
    if (EDO__UNLIKELY(edo__sanitized)) return malloc(size);
    void *block = from_yard(size, ALIGNMENT);
    return block ? block : FROM_HEAP(malloc, size);
}

void *edo__alloc_zeroed(size_t size) {
    if (edo__sanitized) return calloc(1, size);
    void *block = from_yard(size, ALIGNMENT);
    return block ? block : FROM_HEAP(zalloc, size);
}

void *edo__alloc_aligned(size_t size) {
    size_t whole = (size + EDO__CACHE_LINE - 1) / EDO__CACHE_LINE * EDO__CACHE_LINE;
    void *block =
        edo__sanitized ? memalign(EDO__CACHE_LINE, whole) : from_yard(whole, EDO__CACHE_LINE);
    if (!block && !edo__sanitized) block = FROM_HEAP(malloc_aligned, whole, EDO__CACHE_LINE);
    return block ? memset(block, 0, size) : NULL;
}

void *edo__realloc(void *block, size_t size) {
    if (edo__sanitized) return realloc(block, size);
    if (!block) return edo__alloc(size);
    if (!is_in_yard(block)) return FROM_HEAP(realloc, block, size);
    size_t old_size = ((const size_t *)block)[-1];
    void *moved = edo__alloc(size);
    return moved ? memcpy(moved, block, EDO__MIN(old_size, size)) : NULL;
}

void edo__free(void *block) {
    if (EDO__UNLIKELY(edo__sanitized)) {
        free(block);
    } else if (!is_in_yard(block)) {
        UNHOOKED();
        mi_free(block);
    }
}
