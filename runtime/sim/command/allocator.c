/* Gives a command one allocator, the process's malloc, whichever it was linked with.
 *
 * libc allocates from that for all nodes, and a command frees such blocks. It is also what counts a
 * node's memory and meets faults. jemalloc's own calls take the same blocks as its malloc, so they
 * are served from here too, and the library is not loaded. */
#include "runtime/sim/command/stand_ins.h"
#include "runtime/sim/core/blocks.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

bool edo__is_malloc_or_kin(const char *name) {
    static const char *const names[] = {
        "malloc",   "calloc",        "realloc",        "reallocarray",       "free",
        "memalign", "aligned_alloc", "posix_memalign", "malloc_usable_size", "valloc",
        "pvalloc",  "strdup",        "strndup"};
    for (size_t i = 0; i < EDO__COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) return true;
    }
    return false;
}

/* In place of malloc_usable_size, whose answer depends on what the heap has been through. */
size_t edo__size_asked_for(void *block) {
    const struct edo__block *record = block ? *edo__block_link(block) : NULL;
    return record && record->size ? record->size : malloc_usable_size(block);
}

/* ---- jemalloc ---- */

enum {
    LOG_OF_ALIGNMENT = 0x3f,
    ZEROED = 0x40
}; /* its flags; the others choose arenas and caches */

static void *allocate(size_t size, int flags) {
    size_t alignment = (size_t)1 << (flags & LOG_OF_ALIGNMENT);
    void *block = alignment > alignof(max_align_t) ? memalign(alignment, size) : malloc(size);
    return block && flags & ZEROED ? memset(block, 0, size) : block;
}

static void *reallocate(void *block, size_t size, int flags) {
    if (!(flags & (LOG_OF_ALIGNMENT | ZEROED))) return realloc(block, size);
    void *moved = allocate(size, flags);
    if (!moved) return NULL;
    size_t kept = edo__size_asked_for(block);
    memcpy(moved, block, EDO__MIN(kept, size));
    free(block);
    return moved;
}

static void release(void *block) {
    free(block);
}

static size_t size_for(size_t size) {
    return size;
}

static int no_such_control(void) {
    return ENOENT;
}

static void print_nothing(void) {}

void *edo__stand_in_for_jemalloc(const char *name) {
    static void *unused_setting;
    static const struct edo__stand_in list[] = {
        {"mallocx", (void *)allocate},
        {"rallocx", (void *)reallocate},
        {"xallocx", (void *)edo__size_asked_for}, /* no block changes its size in place */
        {"sallocx", (void *)edo__size_asked_for},
        {"nallocx", (void *)size_for},
        {"dallocx", (void *)release},
        {"sdallocx", (void *)release},
        {"free_sized", (void *)release},
        {"free_aligned_sized", (void *)release},
        {"mallctl", (void *)no_such_control},
        {"mallctlbymib", (void *)no_such_control},
        {"mallctlnametomib", (void *)no_such_control},
        {"malloc_stats_print", (void *)print_nothing},
        {"malloc_conf", (void *)&unused_setting},
        {"malloc_message", (void *)&unused_setting},
        {0},
    };
    return edo__stand_in_among(list, name);
}
