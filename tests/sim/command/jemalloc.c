/* A library with jemalloc's name and calls, none of which works: a run must not use it. */
#include "jemalloc.h"

void *mallocx(size_t size, int flags) {
    return NULL;
}

void *rallocx(void *block, size_t size, int flags) {
    return NULL;
}

size_t sallocx(const void *block, int flags) {
    return 0;
}

void sdallocx(void *block, size_t size, int flags) {}

int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size) {
    return 0;
}
