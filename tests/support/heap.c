/* Stands between edo and its allocator, through the linker's --wrap. */
#include "tests/support/heap.h"

#include <stdbool.h>
#include <stddef.h>

atomic_long heap_blocks, heap_countdown, heap_outage;

static bool fails(void) {
    if (heap_countdown > 0) return --heap_countdown == 0;
    return heap_outage > 0 && heap_outage-- > 0;
}

static void *counted(void *block) {
    if (block) heap_blocks++;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define WRAP(name)                                            \
    void *__real_##name(size_t size);                         \
    void *__wrap_##name(size_t size);                         \
    void *__wrap_##name(size_t size) {                        \
        return fails() ? NULL : counted(__real_##name(size)); \
    }

WRAP(edo__alloc)
WRAP(edo__alloc_uncounted)
WRAP(edo__alloc_zeroed)
WRAP(edo__alloc_aligned)

/* Weak, since only the simulator has the uncounted ones. */
#define WRAP_REALLOC_AND_FREE(suffix)                                                  \
    __attribute__((weak)) void *__real_edo__realloc##suffix(void *block, size_t size); \
    void *__wrap_edo__realloc##suffix(void *block, size_t size);                       \
    void *__wrap_edo__realloc##suffix(void *block, size_t size) {                      \
        void *moved = fails() ? NULL : __real_edo__realloc##suffix(block, size);       \
        return block ? moved : counted(moved);                                         \
    }                                                                                  \
    __attribute__((weak)) void __real_edo__free##suffix(void *block);                  \
    void __wrap_edo__free##suffix(void *block);                                        \
    void __wrap_edo__free##suffix(void *block) {                                       \
        if (block) heap_blocks--;                                                      \
        __real_edo__free##suffix(block);                                               \
    }

WRAP_REALLOC_AND_FREE()
WRAP_REALLOC_AND_FREE(_uncounted)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
