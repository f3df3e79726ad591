/* edo's memory under the simulator.
 *
 * mimalloc's default heap reads the clock, and its addresses differ from run to run. Inside a run,
 * memory therefore comes from a heap in a committed arena at a fixed address, which does neither.
 * A sanitizer must see every block, also to find leaks, so with one all comes from libc. */
#include "runtime/alloc.h"

#include "runtime/sim/memory.h"
#include "runtime/sim/world.h"

#include <malloc.h>
#include <mimalloc.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA_ADDRESS ((void *)0x200000000000)
#define ARENA_ALIGNMENT ((size_t)64 << 20)
#define LARGEST_ARENA ((size_t)64 << 30)

static mi_arena_id_t arena;
static EDO__THREAD_LOCAL mi_heap_t *heap;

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
        size_t gap = -(uintptr_t)base % ARENA_ALIGNMENT;
        mi_manage_os_memory_ex(base + gap, size - gap, true, false, true, -1, true, &arena);
        return;
    }
}

int edo__sim_heap_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (edo__sanitized || heap) return 0;
    pthread_once(&once, map_arena);
    if (arena) heap = mi_heap_new_in_arena(arena);
    return heap ? 0 : -ENOMEM;
}

void edo__sim_heap_reuse_freed(void) {
    if (heap) mi_heap_collect(heap, true);
}

static mi_heap_t *current_heap(void) {
    return EDO__LIKELY(edo__simulating) ? heap : mi_heap_get_default();
}

void *edo__alloc(size_t size) {
    return EDO__UNLIKELY(edo__sanitized) ? malloc(size) : mi_heap_malloc(current_heap(), size);
}

void *edo__alloc_zeroed(size_t size) {
    return edo__sanitized ? calloc(1, size) : mi_heap_zalloc(current_heap(), size);
}

void *edo__alloc_aligned(size_t size) {
    size_t whole = (size + EDO__CACHE_LINE - 1) / EDO__CACHE_LINE * EDO__CACHE_LINE;
    void *block = edo__sanitized ? memalign(EDO__CACHE_LINE, whole)
                                 : mi_heap_malloc_aligned(current_heap(), whole, EDO__CACHE_LINE);
    return block ? memset(block, 0, size) : NULL;
}

void *edo__realloc(void *block, size_t size) {
    return edo__sanitized ? realloc(block, size) : mi_heap_realloc(current_heap(), block, size);
}

void edo__free(void *block) {
    if (EDO__UNLIKELY(edo__sanitized))
        free(block);
    else
        mi_free(block);
}
