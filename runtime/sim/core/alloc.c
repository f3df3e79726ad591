/* edo's memory under the simulator.
 *
 * The addresses in mimalloc's default heap differ from one run to the next. Inside a run,
 * memory therefore comes from a heap in a committed arena at a fixed address.
 * Its first blocks are cut one after another from a bump arena in front of it: the heap takes two
 * fresh pages for each size of block, which for a short seed costs more than the run. Large blocks
 * lie behind it, since mimalloc 3.0 puts none of 32 MiB or more into an arena. A sanitizer must see
 * every block, also to find leaks, so with one all comes from libc. */
#include "runtime/util/alloc.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/plain_allocation.h"
#include "runtime/util/mimalloc.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#define BUMP_ARENA_ADDRESS ((void *)0x200003ff0000) /* it ends where an arena may begin */
#define ARENA_ALIGNMENT ((size_t)64 << 20)
#define LARGEST_ARENA ((size_t)64 << 30)

/* mimalloc 3 reads the clock and takes locks for any heap, which the run must not see. */
#define UNHOOKED()                                                                   \
    __attribute__((cleanup(restore_hooks), unused)) const struct edo__hooks *hooks = \
        EDO_STEAL(edo__hooks)

static void restore_hooks(const struct edo__hooks **hooks) {
    edo__hooks = *hooks;
}

/* Calls mi_heap_FUNCTION in a run, and mi_FUNCTION, for the default heap, outside one. */
#define FROM_HEAP(function, ...)                                                            \
    __extension__({                                                                         \
        UNHOOKED();                                                                         \
        EDO__LIKELY(edo__simulating) ? EDO__MI(heap_##function)(edo__sim_heap, __VA_ARGS__) \
                                     : EDO__MI(function)(__VA_ARGS__);                      \
    })

static mi_arena_id_t arena;
EDO__THREAD_LOCAL mi_heap_t *edo__sim_heap;

/* Each block has its size in the word before it, and is never used again. */
enum { BUMP_ARENA_SIZE = 64 << 10, LARGEST_IN_BUMP_ARENA = 8 << 10, ALIGNMENT = 16 };
static char *bump_arena;
static size_t bump_arena_used;

/* Stands before each large block, which begins a cache line after a multiple of LARGE_STEP. */
struct large {
    alignas(EDO__CACHE_LINE) struct large *next; /* by rising address */
    size_t size;
};
enum { LARGE_SIZE = 16 << 20, LARGE_STEP = 64 << 10 };
static char *large_start, *large_end;
static struct large *first_large;
static struct edo__lock large_lock;

/* The heap gets half of the memory, or as much of that as mimalloc takes: 16 GiB in 3.0. */
static void partition(char *base, size_t size) {
    size_t gap = BUMP_ARENA_SIZE + -((uintptr_t)base + BUMP_ARENA_SIZE) % ARENA_ALIGNMENT;
    for (size_t part = size / 2; part >= ARENA_ALIGNMENT; part /= 2) {
        if (gap + part > size ||
            !EDO__MI(manage_os_memory_ex)(base + gap, part, true, false, true, -1, true, &arena))
            continue;
        bump_arena = base;
        large_start = base + gap + part;
        large_end = base + size;
        return;
    }
}

/* A limit on the address space, or strict overcommit, gets a smaller one. */
static void map_arena(void) {
    for (size_t size = LARGEST_ARENA; size >= 4 * ARENA_ALIGNMENT; size /= 2) {
        char *base = mmap(BUMP_ARENA_ADDRESS, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (base == MAP_FAILED) continue;
        if (size < LARGEST_ARENA) { /* leave the program half of what there is */
            size /= 2;
            munmap(base + size, size);
        }
        madvise(base, size, MADV_NOHUGEPAGE); /* or every seed would clear 2 MiB */
        partition(base, size);
        return;
    }
}

void edo__sim_heap_reserve(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!edo__sanitized) pthread_once(&once, map_arena);
}

int edo__sim_heap_prepare(void) {
    if (edo__sanitized || edo__sim_heap) return 0;
    edo__sim_heap_reserve();
    if (bump_arena) edo__sim_heap = EDO__MI(heap_new_in_arena)(arena);
    if (edo__sim_heap) return 0;
    edo__log("cannot make the simulator's heap, which needs 256 MiB of free address space: "
             "see ulimit -v and vm.overcommit_memory");
    return -ENOMEM;
}

void edo__sim_heap_adopt_thread(void) {
    if (!edo__sanitized) EDO__MI(thread_init)();
}

void edo__sim_heap_skip_bump_arena(void) {
    bump_arena_used = BUMP_ARENA_SIZE;
}

void edo__sim_heap_reuse_freed(void) {
    UNHOOKED();
    if (edo__sim_heap) EDO__MI(heap_collect)(edo__sim_heap, true);
}

static bool is_in_bump_arena(const void *block) {
    return (uintptr_t)block - (uintptr_t)bump_arena < BUMP_ARENA_SIZE && bump_arena;
}

/* Zeroed, or NULL. */
static void *from_bump_arena(size_t size, size_t alignment) {
    if (EDO__LIKELY(bump_arena_used >= BUMP_ARENA_SIZE) || size > LARGEST_IN_BUMP_ARENA ||
        !edo__simulating)
        return NULL;
    assert(bump_arena); /* no run starts without its heap */
    assert((alignment & (alignment - 1)) == 0);
    size_t start = (bump_arena_used + sizeof size + alignment - 1) & -alignment;
    bump_arena_used = start + size;
    if (bump_arena_used >= BUMP_ARENA_SIZE) return NULL;
    memcpy(bump_arena + start - sizeof size, &size, sizeof size);
    return bump_arena + start;
}

static bool is_large(const void *block) {
    return (uintptr_t)block - (uintptr_t)large_start < (size_t)(large_end - large_start);
}

static size_t large_span(size_t size) {
    return (sizeof(struct large) + size + LARGE_STEP - 1) & -(size_t)LARGE_STEP;
}

/* Zeroed, from the first gap that has room, or NULL. */
static void *new_large(size_t size) {
    assert(size >= LARGE_SIZE);
    if (size > EDO__MAX_ALLOCATION) return NULL;
    edo__lock(&large_lock);
    char *start = large_start;
    struct large **link = &first_large;
    for (; *link && (size_t)((char *)*link - start) < large_span(size); link = &(*link)->next)
        start = (char *)*link + large_span((*link)->size);
    struct large *header = (struct large *)(void *)start;
    bool fits = (size_t)(large_end - start) >= large_span(size);
    if (fits) {
        *header = (struct large){*link, size};
        *link = header;
    }
    edo__unlock(&large_lock);
    return fits ? header + 1 : NULL;
}

static void free_large(void *block) {
    struct large *header = (struct large *)block - 1;
    assert(header->size >= LARGE_SIZE);
    edo__lock(&large_lock);
    struct large **link = &first_large;
    while (*link != header) link = &(*link)->next;
    *link = header->next;
    size_t span = large_span(header->size);
    if (madvise(header, span, MADV_DONTNEED) < 0) memset(header, 0, span); /* locked memory */
    edo__unlock(&large_lock);
}

/* Zeroed, or NULL for a block that is to come from the heap. */
static void *from_outside_heap(size_t size, size_t alignment) {
    if (EDO__UNLIKELY(size >= LARGE_SIZE) && edo__simulating) return new_large(size);
    return from_bump_arena(size, alignment);
}

/* The program reads and writes some of edo's blocks, such as a task's copy of its argument. */
static void *fresh(void *block, size_t size) {
    if (EDO__UNLIKELY(edo__race_check) && block) edo__race_check->fresh(block, size);
    return block;
}

static void end_own_malloc(const bool *began) {
    if (*began) edo__in_own_malloc = false;
}

/* Keeps the accounts from taking a sanitizer's block for the program's. */
#define OWN_MALLOC()                                                             \
    __attribute__((cleanup(end_own_malloc))) const bool began = edo__simulating; \
    if (began) edo__in_own_malloc = true

void *edo__alloc_uncounted(size_t size) {
    if (EDO__UNLIKELY(edo__sanitized)) {
        OWN_MALLOC();
        return malloc(size);
    }
    void *block = from_outside_heap(size, ALIGNMENT);
    return fresh(block ? block : FROM_HEAP(malloc, size), size);
}

static void *new_zeroed(size_t size) {
    if (edo__sanitized) {
        OWN_MALLOC();
        return calloc(1, size);
    }
    void *block = from_outside_heap(size, ALIGNMENT);
    return fresh(block ? block : FROM_HEAP(zalloc, size), size);
}

/* Only a runtime is allocated so, and that is no node's. */
void *edo__alloc_aligned(size_t size) {
    OWN_MALLOC();
    size_t whole = (size + EDO__CACHE_LINE - 1) / EDO__CACHE_LINE * EDO__CACHE_LINE;
    void *block = edo__sanitized ? memalign(EDO__CACHE_LINE, whole)
                                 : from_outside_heap(whole, EDO__CACHE_LINE);
    if (!block && !edo__sanitized) block = FROM_HEAP(malloc_aligned, whole, EDO__CACHE_LINE);
    return block ? memset(fresh(block, size), 0, size) : NULL;
}

static size_t size_of(const void *block) {
    if (is_in_bump_arena(block)) return ((const size_t *)block)[-1];
    return is_large(block) ? ((const struct large *)block)[-1].size : EDO__MI(usable_size)(block);
}

void *edo__realloc_uncounted(void *block, size_t size) {
    if (edo__sanitized) {
        OWN_MALLOC();
        return realloc(block, size);
    }
    if (!block) return edo__alloc_uncounted(size);
    if (!is_in_bump_arena(block) && !is_large(block) && size < LARGE_SIZE)
        return fresh(FROM_HEAP(realloc, block, size), size);
    void *moved = edo__alloc_uncounted(size);
    if (!moved) return NULL;
    size_t old_size = size_of(block);
    memcpy(moved, block, EDO__MIN(old_size, size));
    edo__free_uncounted(block);
    return moved;
}

void edo__free_uncounted(void *block) {
    if (EDO__UNLIKELY(edo__sanitized)) {
        OWN_MALLOC();
        free(block);
    } else if (EDO__UNLIKELY(is_large(block))) {
        free_large(block);
    } else if (!is_in_bump_arena(block)) {
        UNHOOKED();
        EDO__MI(free)(block);
    }
}

/* ---- What a node pays for ---- */

EDO__INLINE void *for_node(void *(*allocate)(size_t size), size_t size, const void *caller) {
    struct edo__account *account = edo__plain_account();
    if (EDO__LIKELY(account)) {
        edo__count_call(&account->requests);
        return edo__plain_add(account, allocate(size), size, edo__program_caller());
    }
    if (!edo__simulating) return allocate(size);
    enum edo__charge charge = edo__account_ask(NULL, size);
    if (charge == EDO__REFUSED) return NULL;
    void *block = allocate(size);
    edo__account_add(charge, block, size, caller);
    return block;
}

void *edo__alloc(size_t size) {
    return for_node(edo__alloc_uncounted, size, __builtin_return_address(0));
}

void *edo__alloc_zeroed(size_t size) {
    return for_node(new_zeroed, size, __builtin_return_address(0));
}

void *edo__realloc(void *block, size_t size) {
    if (!edo__simulating) return edo__realloc_uncounted(block, size);
    enum edo__charge charge = edo__account_ask(block, size);
    if (charge == EDO__REFUSED) return NULL;
    void *moved = edo__realloc_uncounted(block, size);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): only the address is used */
    if (moved) edo__account_remove(block);
    edo__account_add(charge, moved, size, __builtin_return_address(0));
    return moved;
}

void edo__free(void *block) {
    if (!block) return;
    if (edo__simulating) edo__account_remove(block);
    edo__free_uncounted(block);
}
