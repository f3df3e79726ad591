/* The simulator's interval tree, against a search through all of its ranges. */
#include "runtime/sim/core/range_tree.h"

#include "tests/support/harness.h"

enum { MEMBERS = 100, SPACE = 200 };

static struct member {
    struct edo__range range;
    uint64_t added; /* 0 while it is not in the tree */
} members[MEMBERS];

static void check_query(const struct edo__range_tree *tree, uint64_t start, uint64_t end) {
    size_t expected = 0;
    for (const struct member *one = members; one < members + MEMBERS; one++)
        expected += one->added && one->range.start < end && one->range.end > start;
    const struct member *last = NULL;
    EDO__RANGE_EACH (range, tree, start, end) {
        const struct member *one = (struct member *)range;
        CHECK(one->added && range->start < end && range->end > start);
        CHECK(!last || last->range.start < range->start ||
              (last->range.start == range->start && last->added < one->added));
        last = one;
        expected--;
    }
    CHECK_EQ(expected, 0);
}

TEST(a_range_tree_gives_the_ranges_that_overlap_in_order, .seeds = 4) {
    struct edo__range_tree tree = {0};
    memset(members, 0, sizeof members);
    for (uint64_t step = 1; step <= 2000; step++) {
        struct member *one = &members[edo_random_range(0, MEMBERS)];
        uint64_t start = edo_random_range(0, SPACE);
        uint64_t end = start + edo_random_range(1, edo_random_bool(0.1) ? SPACE : 5);
        check_query(&tree, start, end);
        if (one->added)
            edo__range_remove(&tree, &one->range);
        else
            edo__range_add(&tree, &one->range, start, end);
        one->added = one->added ? 0 : step;
    }
}
