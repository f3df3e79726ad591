/* The radix tree of a vector clock. */
#include "runtime/sim/race/vector_clock.h"

#include "runtime/sim/race/storage.h"

#include <string.h>

enum { LEAF_BITS = 4, LEAF_SIZE = 1 << LEAF_BITS, BRANCH_BITS = 3, BRANCHES = 1 << BRANCH_BITS };

/* A node may be lower than its place in the tree. It then holds that place's first tasks. */
typedef struct edo__vector_clock {
    uint32_t refs;
    uint32_t bits; /* it has room for 2^bits tasks */
    /* It was part of this task's own clock at the end of this epoch, so a clock that has the epoch
     * has all that is in here. This lets a join skip most of two clocks that differ everywhere. */
    struct edo__epoch made_in;
    union {
        uint32_t numbers[LEAF_SIZE];
        struct edo__vector_clock *children[BRANCHES];
    };
} node;

node *edo__vector_clock_ref(const node *clock) {
    node *shared = (node *)clock;
    if (shared) shared->refs++;
    return shared;
}

/* NOLINTBEGIN(misc-no-recursion): a tree has at most ten levels. */
void edo__vector_clock_unref(node *clock) {
    if (!clock || --clock->refs > 0) return;
    for (size_t i = 0; clock->bits > LEAF_BITS && i < BRANCHES; i++)
        edo__vector_clock_unref(clock->children[i]);
    edo__race_delete(clock, sizeof *clock);
}

bool edo__vector_clock_has(const node *clock, struct edo__epoch epoch) {
    for (uint32_t index = epoch.task; clock && index >> clock->bits == 0;) {
        if (clock->bits == LEAF_BITS) return clock->numbers[index] >= epoch.number;
        uint32_t shift = clock->bits - BRANCH_BITS;
        clock = clock->children[index >> shift];
        index &= (1U << shift) - 1;
    }
    return false;
}

/* Gives it a node of its own, which has references to the children. */
static node *copy_of(const node *original) {
    node *copy = edo__race_alloc(sizeof *copy);
    *copy = *original;
    copy->refs = 1;
    for (size_t i = 0; copy->bits > LEAF_BITS && i < BRANCHES; i++)
        edo__vector_clock_ref(copy->children[i]);
    return copy;
}

void edo__vector_clock_add(node **clock, struct edo__epoch epoch) {
    for (uint32_t index = epoch.task;;) {
        node *at = *clock;
        if (!at || index >> at->bits != 0) {
            node *lower = at;
            at = edo__race_new(sizeof *at);
            *at = (node){.refs = 1, .bits = LEAF_BITS, .children = {lower}};
            while (index >> at->bits != 0) at->bits += BRANCH_BITS;
        } else if (at->refs > 1) {
            at->refs--;
            at = copy_of(at);
        }
        *clock = at;
        at->made_in = epoch;
        if (at->bits == LEAF_BITS) {
            assert(at->numbers[index] < epoch.number);
            at->numbers[index] = epoch.number;
            return;
        }
        uint32_t shift = at->bits - BRANCH_BITS;
        clock = &at->children[index >> shift];
        index &= (1U << shift) - 1;
    }
}

struct join {
    const node *first, *second; /* the roots */
    struct edo__epoch during;
};

static bool is_within(const node *part, const node *clock) {
    return !part || (part->made_in.number && edo__vector_clock_has(clock, part->made_in));
}

static const node *child_of(const node *parent, uint32_t bits, size_t index) {
    if (parent->bits == bits) return parent->children[index];
    return index == 0 ? parent : NULL;
}

static bool holds_the_same(const node *a, const node *b) {
    return a->bits == b->bits && memcmp(a->numbers, b->numbers, sizeof a->numbers) == 0;
}

/* Gives `a` or `b` itself where it can, and otherwise a new node without a reference. */
static const node *joined(const struct join *join, const node *a, const node *b) {
    if (a == b || !a) return b;
    if (is_within(b, join->first)) return a;
    if (is_within(a, join->second)) return b;
    node both = {.bits = EDO__MAX(a->bits, b->bits), .made_in = join->during};
    if (both.bits == LEAF_BITS) {
        for (size_t i = 0; i < LEAF_SIZE; i++)
            both.numbers[i] = EDO__MAX(a->numbers[i], b->numbers[i]);
    } else {
        for (size_t i = 0; i < BRANCHES; i++)
            both.children[i] =
                (node *)joined(join, child_of(a, both.bits, i), child_of(b, both.bits, i));
    }
    if (holds_the_same(&both, b)) return b;
    if (holds_the_same(&both, a)) return a;
    node *made = copy_of(&both);
    made->refs = 0;
    return made;
}
/* NOLINTEND(misc-no-recursion) */

void edo__vector_clock_join(node **clock, const node *other, struct edo__epoch during) {
    node *before = *clock;
    *clock = edo__vector_clock_ref(joined(&(struct join){before, other, during}, before, other));
    edo__vector_clock_unref(before);
}
