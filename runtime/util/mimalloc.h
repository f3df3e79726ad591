/* mimalloc's functions, from a copy that is loaded for edo alone.
 *
 * Its shared library also defines malloc and C++'s operator new. Linked in the usual way, it would
 * replace them for every library that brings its own later in the search order, or by dlopen. */
#ifndef EDO_RUNTIME_UTIL_MIMALLOC_H
#define EDO_RUNTIME_UTIL_MIMALLOC_H

#include "runtime/util/base.h"

#include <mimalloc.h>

/* clang-format off */
#define EDO__EACH_MIMALLOC_FUNCTION(action)                                                   \
    action(malloc) action(calloc) action(zalloc) action(memalign) action(malloc_aligned)      \
    action(realloc) action(free) action(usable_size) action(thread_init) action(collect)      \
    action(manage_os_memory_ex) action(heap_new_in_arena) action(heap_collect)                \
    action(option_set_default)                                                                \
    action(heap_malloc) action(heap_zalloc) action(heap_malloc_aligned) action(heap_realloc)

#define EDO__MIMALLOC_FIELD(name) __typeof__(mi_##name) *(name);
extern __attribute__((visibility("hidden"))) struct edo__mimalloc {
    EDO__EACH_MIMALLOC_FUNCTION(EDO__MIMALLOC_FIELD)
} edo__mimalloc;
/* clang-format on */

/* Runs before main. Without the library it ends the program, as the dynamic linker would. */
__attribute__((cold)) void edo__mimalloc_load(void);

/* mi_NAME. Another constructor may need it before ours has run. */
#define EDO__MI(name) \
    (EDO__LIKELY(edo__mimalloc.name) ? (void)0 : edo__mimalloc_load(), edo__mimalloc.name)

#endif
