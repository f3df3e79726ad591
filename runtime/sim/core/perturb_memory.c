/* Reorders the free lists of the heaps and the stack pool, and fills unused memory with garbage. */
#include "runtime/sim/core/perturb_memory.h"

#include "libc-hooks/threads.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/world.h"
#include "runtime/util/alloc.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { GARBAGE = 0xa5, BLOCKS = 24, STACKS = 12, STACK_GARBAGE = 8 << 10 };

/* Blocks of one size are mostly handed out at rising addresses. This leaves free ones that come at
 * falling addresses, whether they are reused newest first, as small ones are, or oldest first.
 * A block that stays between each two keeps them from merging. */
static void reverse_free_list(void *(*allocate)(size_t size), void (*release)(void *block),
                              size_t size) {
    void **keep = edo__sim_alloc(BLOCKS * sizeof *keep);
    void *blocks[BLOCKS];
    size_t count = size <= 1024 ? BLOCKS : BLOCKS / 3;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = allocate(size);
        keep[i] = allocate(size);
        if (blocks[i] && edo__world.plan->perturbs & EDO__GARBAGE) memset(blocks[i], GARBAGE, size);
    }
    for (size_t i = 0; i < count; i++) {
        __asm__ volatile("" : : "r"(blocks[i]) : "memory"); /* or the garbage is a dead store */
        release(blocks[i]);
    }
}

/* The pool hands out the last of these first, which is the reverse of how it grows. */
static void reverse_stacks(uint8_t size_class, int wanted) {
    struct edo__stacks *stacks = &edo__world.runtime->stacks;
    struct edo__stack *bound[STACKS];
    int count = 0;
    while (count < wanted && edo__stack_reserve(stacks, NULL, size_class) == 0)
        bound[count++] = edo__stack_bind(stacks, NULL, size_class);
    for (int i = 0; i < count; i++) edo__stack_release(stacks, NULL, bound[i], size_class);
}

static void reorder_heaps(void) {
    edo__sim_heap_skip_bump_arena();
    for (size_t size = 24; size <= 8192; size += size < 1024 ? 16 : size / 4) {
        reverse_free_list(malloc, free, size);
        if (size <= 512) reverse_free_list(edo__alloc_uncounted, edo__free_uncounted, size);
    }
    edo__sim_heap_reuse_freed();
}

static void move_mappings(void) {
    /* NOLINTNEXTLINE(cert-err33-c): it only moves later mappings, and by an odd number of pages. */
    (void)mmap(NULL, 37 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    reverse_stacks(edo__world.runtime->stacks.default_class, STACKS);
    reverse_stacks(edo__stack_class_of(edo__world.runtime->simulator->job_stack_size), STACKS / 3);
}

void edo__perturb_memory(void) {
    unsigned perturbs = edo__world.plan->perturbs;
    assert(edo__world.plan->mode == EDO__SECOND_RUN);
    if (perturbs & EDO__GARBAGE) mallopt(M_PERTURB, GARBAGE);
    if (perturbs & EDO__MAPPINGS) move_mappings();
    if (perturbs & EDO__HEAP_ORDER) reorder_heaps();
    edo__copies_first_worker = perturbs & EDO__THREAD_ID;
    if (perturbs & EDO__NO_CYCLE_COUNTER) prctl(PR_SET_TSC, PR_TSC_SIGSEGV); /* only x86 has it */
}

__attribute__((noinline, no_sanitize_address)) void edo__perturb_stack(void) {
    volatile uint64_t garbage[STACK_GARBAGE / sizeof(uint64_t)];
    for (size_t i = 0; i < EDO__COUNT(garbage); i++) garbage[i] = UINT64_MAX / 255 * GARBAGE;
}
