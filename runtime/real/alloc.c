/* edo's memory on the real backend. */
#include "runtime/util/alloc.h"

#include "runtime/util/base.h"

#include <string.h>

#ifdef EDO__LIBC_MALLOC
#include <malloc.h>
#define HEAP(function) function
#define COUNT(bytes) ((void)0)
#else
#include "runtime/real/surplus.h"
#include "runtime/util/mimalloc.h"
#define HEAP(function) EDO__MI(function)
#define COUNT(bytes) edo__surplus_count(bytes)
#endif

enum { SMALL = 1024 };

/* A small block counts as the next power of two, which is the same for the size that was asked for
 * as for the size that it got. So its allocation need not ask for the latter. */
__attribute__((unused)) static ptrdiff_t weight(size_t size) {
    if (size > SMALL) return (ptrdiff_t)size;
    return (ptrdiff_t)2 << (63 - __builtin_clzll((size - (size > 0)) | 15));
}

static void *counted(void *block) {
    if (block) COUNT(weight(HEAP(usable_size)(block)));
    return block;
}

void *edo__alloc(size_t size) {
    if (EDO__UNLIKELY(size > SMALL)) return counted(HEAP(malloc)(size));
    COUNT(weight(size));
    return HEAP(malloc)(size);
}

void *edo__alloc_uncounted(size_t size) {
    return counted(HEAP(malloc)(size));
}

void *edo__alloc_zeroed(size_t size) {
    return counted(HEAP(calloc)(1, size));
}

void *edo__alloc_aligned(size_t size) {
    size_t lines = (size + EDO__CACHE_LINE - 1) / EDO__CACHE_LINE;
    void *block = counted(HEAP(memalign)(EDO__CACHE_LINE, lines * EDO__CACHE_LINE));
    return block ? memset(block, 0, size) : NULL;
}

void *edo__realloc(void *block, size_t size) {
    if (block) COUNT(-weight(HEAP(usable_size)(block)));
    void *moved = HEAP(realloc)(block, size);
    counted(moved ? moved : block);
    return moved;
}

void edo__free(void *block) {
    if (block) COUNT(-weight(HEAP(usable_size)(block)));
    HEAP(free)(block);
}
