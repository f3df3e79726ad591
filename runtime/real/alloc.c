/* edo's memory on the real backend. */
#include "runtime/util/alloc.h"

#include "runtime/util/base.h"

#include <string.h>

#ifdef EDO__LIBC_MALLOC
#include <malloc.h>
#define HEAP(function) function
#else
#include "runtime/util/mimalloc.h"
#define HEAP(function) EDO__MI(function)
#endif

void *edo__alloc(size_t size) {
    return HEAP(malloc)(size);
}

void *edo__alloc_uncounted(size_t size) {
    return HEAP(malloc)(size);
}

void *edo__alloc_zeroed(size_t size) {
    return HEAP(calloc)(1, size);
}

void *edo__alloc_aligned(size_t size) {
    size_t lines = (size + EDO__CACHE_LINE - 1) / EDO__CACHE_LINE;
    void *block = HEAP(memalign)(EDO__CACHE_LINE, lines * EDO__CACHE_LINE);
    return block ? memset(block, 0, size) : NULL;
}

void *edo__realloc(void *block, size_t size) {
    return HEAP(realloc)(block, size);
}

void edo__free(void *block) {
    HEAP(free)(block);
}
