/* A treap, in which each node knows the largest end below it. */
#include "runtime/sim/core/range_tree.h"

#include "runtime/sim/core/table.h"

enum { LEFT, RIGHT };

static bool reaches(const struct edo__range *subtree, uint64_t position) {
    return subtree && subtree->max_end > position;
}

static void update(struct edo__range *range) {
    range->max_end = range->end;
    for (int side = LEFT; side <= RIGHT; side++) {
        if (reaches(range->children[side], range->max_end))
            range->max_end = range->children[side]->max_end;
    }
}

static void replace(struct edo__range_tree *tree, const struct edo__range *old,
                    struct edo__range *successor) {
    struct edo__range *parent = old->parent;
    struct edo__range **link =
        parent ? &parent->children[parent->children[RIGHT] == old] : &tree->root;
    assert(*link == old);
    *link = successor;
    if (successor) successor->parent = parent;
}

static void rotate_up(struct edo__range_tree *tree, struct edo__range *range) {
    struct edo__range *parent = range->parent;
    bool side = parent->children[RIGHT] == range;
    struct edo__range *inner = range->children[!side];
    replace(tree, parent, range);
    parent->children[side] = inner;
    if (inner) inner->parent = parent;
    range->children[!side] = parent;
    parent->parent = range;
    range->max_end = parent->max_end;
    update(parent);
}

void edo__range_add(struct edo__range_tree *tree, struct edo__range *range, uint64_t start,
                    uint64_t end) {
    assert(start < end);
    uint64_t priority = edo__mix(edo__mix(0, ++tree->additions), 0);
    *range = (struct edo__range){start, end, .max_end = end, .priority = priority};
    struct edo__range **link = &tree->root;
    for (; *link; link = &(*link)->children[start >= (*link)->start]) {
        range->parent = *link;
        range->parent->max_end = EDO__MAX(range->parent->max_end, end);
    }
    *link = range;
    while (range->parent && range->parent->priority < range->priority) rotate_up(tree, range);
    tree->count++;
}

void edo__range_remove(struct edo__range_tree *tree, struct edo__range *range) {
    assert(tree->count > 0);
    struct edo__range **children = range->children;
    while (children[LEFT] && children[RIGHT])
        rotate_up(tree, children[children[RIGHT]->priority > children[LEFT]->priority]);
    replace(tree, range, children[!children[LEFT]]);
    for (struct edo__range *above = range->parent; above && above->max_end == range->end;
         above = above->parent)
        update(above);
    tree->count--;
}

/* The subtree's first member that ends after the position. */
static struct edo__range *descend(struct edo__range *range, uint64_t position) {
    assert(reaches(range, position));
    for (;;) {
        bool on_left = reaches(range->children[LEFT], position);
        if (!on_left && range->end > position) return range;
        range = range->children[!on_left];
    }
}

struct edo__range *edo__range_first(const struct edo__range_tree *tree, uint64_t start,
                                    uint64_t end) {
    if (start >= end || !reaches(tree->root, start)) return NULL;
    struct edo__range *first = descend(tree->root, start);
    return first->start < end ? first : NULL;
}

struct edo__range *edo__range_next(struct edo__range *range, uint64_t start, uint64_t end) {
    do {
        if (reaches(range->children[RIGHT], start)) {
            range = descend(range->children[RIGHT], start);
            break;
        }
        while (range->parent && range->parent->children[RIGHT] == range) range = range->parent;
        range = range->parent;
    } while (range && range->end <= start);
    return range && range->start < end ? range : NULL;
}
