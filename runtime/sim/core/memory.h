/* Memory that lasts until it is freed or the run ends. If there is none, the run fails.
 *
 * Outside a run it is the runner's, and lasts until that returns. Neither kind comes from malloc,
 * so neither moves the program's blocks. */
#ifndef EDO_RUNTIME_SIM_CORE_MEMORY_H
#define EDO_RUNTIME_SIM_CORE_MEMORY_H

#include "runtime/util/base.h"

__attribute__((returns_nonnull)) void *edo__sim_alloc(size_t size); /* not zeroed */
__attribute__((returns_nonnull)) void *edo__sim_new(size_t size);   /* zeroed */
char *edo__sim_copy_text(const char *text);                         /* NULL for NULL */
void edo__sim_free(void *block);                                    /* accepts NULL */

/* Makes room for an element at index in an array with *capacity. New elements are zeroed. */
__attribute__((returns_nonnull)) void *edo__sim_grow(void *array, size_t *capacity, size_t index,
                                                     size_t element_size);
#define EDO__MAKE_ROOM(array, capacity, index)                                                    \
    (EDO__UNLIKELY((index) >= (capacity))                                                         \
         ? (void)((array) = (__typeof__(array))edo__sim_grow((void *)(array), &(capacity), index, \
                                                             sizeof(__typeof__(*(array)))))       \
         : (void)0)

void edo__sim_memory_begin(void);
void edo__sim_memory_end(void);

/* In alloc.c, for the blocks of edo__alloc_uncounted. edo__free takes them too, but is slower. */
void *edo__realloc_uncounted(void *block, size_t size);
void edo__free_uncounted(void *block);

/* In alloc.c: takes the runs' address space, before mimalloc 3 takes 1 GiB for any other block. */
void edo__sim_heap_reserve(void);
/* Gives this thread the heap that runs use. 0, or -ENOMEM, which it logs. */
int edo__sim_heap_prepare(void);
extern EDO__THREAD_LOCAL struct mi_heap_s *edo__sim_heap;
/* Initialises mimalloc for this thread. Otherwise mimalloc 3 would do so inside the run,
 * and its key's destructor would seem to be the program's. */
void edo__sim_heap_adopt_thread(void);
void edo__sim_heap_skip_bump_arena(void); /* all further blocks come from the heap */
/* Makes the heap hand out the blocks that were freed, newest first, before any that were never
 * used. */
void edo__sim_heap_reuse_freed(void);

#endif
