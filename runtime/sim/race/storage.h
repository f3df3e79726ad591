/* The race check's own memory, which lasts until the run ends.
 *
 * The check is told of every block that edo allocates, which must not happen in the middle of its
 * own work. So it allocates only through this header. */
#ifndef EDO_RUNTIME_SIM_RACE_STORAGE_H
#define EDO_RUNTIME_SIM_RACE_STORAGE_H

#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"

#include <string.h>

void edo__race_storage_begin(void);

/* A block is given back with the size that it was asked for. */
__attribute__((returns_nonnull)) void *edo__race_alloc(size_t size);
static inline void *edo__race_new(size_t size) {
    return memset(edo__race_alloc(size), 0, size);
}
void edo__race_delete(void *block, size_t size);

/* For a statement that allocates from core/memory.h. */
#define EDO__UNOBSERVED(statement)                                             \
    do {                                                                       \
        const struct edo__race_check *edo__saved = EDO_STEAL(edo__race_check); \
        statement;                                                             \
        edo__race_check = edo__saved;                                          \
    } while (0)

#define EDO__RACE_MAKE_ROOM(array, capacity, index)                  \
    do {                                                             \
        if (EDO__UNLIKELY((index) >= (capacity)))                    \
            EDO__UNOBSERVED(EDO__MAKE_ROOM(array, capacity, index)); \
    } while (0)

#endif
