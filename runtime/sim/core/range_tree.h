/* An intrusive interval tree: ranges in the order of their starts, and then of their addition.
 * They may overlap. Each call takes logarithmic time. */
#ifndef EDO_RUNTIME_SIM_CORE_RANGE_TREE_H
#define EDO_RUNTIME_SIM_CORE_RANGE_TREE_H

#include "runtime/util/base.h"

/* Every range here includes its start and not its end. */
struct edo__range {
    uint64_t start, end;
    uint64_t max_end; /* in its subtree */
    uint64_t priority;
    struct edo__range *parent, *children[2];
};

/* Starts zeroed. */
struct edo__range_tree {
    struct edo__range *root;
    uint64_t count, additions;
};

void edo__range_add(struct edo__range_tree *tree, struct edo__range *range, uint64_t start,
                    uint64_t end);
void edo__range_remove(struct edo__range_tree *tree, struct edo__range *range);

/* The first member that overlaps [start, end), and the next such after `range`; or NULL. */
struct edo__range *edo__range_first(const struct edo__range_tree *tree, uint64_t start,
                                    uint64_t end);
struct edo__range *edo__range_next(struct edo__range *range, uint64_t start, uint64_t end);

/* The body may remove its range. */
#define EDO__RANGE_EACH(range, tree, start, end)                                                 \
    for (struct edo__range * (range) = edo__range_first(tree, start, end), *range##_next = NULL; \
         (range) && (range##_next = edo__range_next(range, start, end), true);                   \
         (range) = range##_next)

#endif
