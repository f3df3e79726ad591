/* A set of pages, kept as ranges, so that its memory does not grow with their number. */
#ifndef EDO_RUNTIME_SIM_DISK_EXTENTS_H
#define EDO_RUNTIME_SIM_DISK_EXTENTS_H

#include "runtime/sim/core/range_tree.h"

/* Starts zeroed. Every range here includes its first page and not its end. */
struct edo__extents {
    struct edo__range_tree tree; /* no two overlap or touch */
};

/* Pages in a row that are all in the set, or all outside it. */
struct edo__page_run {
    uint64_t first, end;
    bool inside;
};

/* Adds the pages or removes them. */
void edo__extents_set(struct edo__extents *extents, uint64_t first, uint64_t end, bool inside);
void edo__extents_clear(struct edo__extents *extents);

/* The longest run from first on, up to end. */
struct edo__page_run edo__extents_run(const struct edo__extents *extents, uint64_t first,
                                      uint64_t end);

/* The body may change the set within its run. */
#define EDO__EACH_RUN(run, extents, from, to)                                                \
    for (struct edo__page_run run = edo__extents_run(extents, from, to); (run).first < (to); \
         (run) = edo__extents_run(extents, (run).end, to))

#endif
