/* Ranges of variables that have one address and several owners, each of which keeps a copy. */
#ifndef EDO_RUNTIME_SIM_CORE_SPANS_H
#define EDO_RUNTIME_SIM_CORE_SPANS_H

#include "runtime/task/domain.h"

#include <string.h>

/* Starts zeroed. */
struct edo__spans {
    struct edo__span *all; /* NULL, or ended by one of size 0 */
    size_t count, capacity;
    size_t size; /* of a copy of them all */
};

void edo__spans_add(struct edo__spans *spans, char *start, size_t size);

/* Zeroed. `block`, which may be NULL, gets what to give to edo__sim_free. */
char *edo__spans_new_copy(const struct edo__spans *spans, void **block);

static inline void edo__spans_store(const struct edo__spans *spans, char *copy) {
    for (const struct edo__span *span = spans->all; span && span->size; span++)
        memcpy(copy + span->offset, span->start, span->size);
}

static inline void edo__spans_load(const struct edo__spans *spans, const char *copy) {
    for (const struct edo__span *span = spans->all; span && span->size; span++)
        memcpy(span->start, copy + span->offset, span->size);
}

#endif
