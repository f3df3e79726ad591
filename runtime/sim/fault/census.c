/* Keeps track of which nodes a crash can strike and of how many are struck down, so that a fault
 * need not look at every node. A node that changes is counted again at the next question. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/kind.h"

/* A kind for each pool. A power cut strikes the nodes that a kill does. */
static const edo_fault_kind pool_kinds[] = {EDO_INJECT_KILL, EDO_INJECT_PAUSE, EDO_INJECT_RESTART};
enum { POOLS = EDO__COUNT(pool_kinds), STRUCK_DOWN = 1 << POOLS };

static struct census {
    /* A Fenwick tree: entry i, from 1, counts each pool's members among the lowest_bit(i) nodes
     * before index i. */
    struct sums {
        uint32_t of[POOLS];
    } * tree;
    size_t nodes, capacity;
    size_t struck_down;
    edo_node *changed; /* the first of a list */
} census;

void edo__census_begin(void) {
    census = (struct census){0};
}

void edo__census_note(edo_node *node) {
    struct edo__census_entry *entry = &edo__node_faults(node)->census;
    if (entry->has_changed) return;
    entry->has_changed = true;
    entry->next = census.changed;
    census.changed = node;
}

static bool is_struck_down(const edo_node *node) {
    const struct edo__node_faults *state = edo__node_faults(node);
    return state->active[EDO_INJECT_KILL] || state->active[EDO_INJECT_PAUSE] || state->restart ||
           (node->state != EDO__UP && node->options.restart_on_exit && node->boots > 0);
}

/* A bit for each pool that it is in, and STRUCK_DOWN. */
static unsigned standing_of(const edo_node *node) {
    unsigned standing = is_struck_down(node) ? STRUCK_DOWN : 0;
    for (unsigned pool = 0; pool < POOLS; pool++)
        standing |= (unsigned)edo__can_strike_down(pool_kinds[pool], node, SIZE_MAX) << pool;
    return standing;
}

static size_t lowest_bit(size_t number) {
    return number & -number;
}

/* The new node is in no pool yet. */
static void extend_tree(void) {
    size_t last = ++census.nodes;
    EDO__MAKE_ROOM(census.tree, census.capacity, last);
    census.tree[last] = (struct sums){0};
    for (size_t step = 1; step < lowest_bit(last); step *= 2) {
        for (unsigned pool = 0; pool < POOLS; pool++)
            census.tree[last].of[pool] += census.tree[last - step].of[pool];
    }
}

static void recount(const edo_node *node) {
    struct edo__node_faults *state = edo__node_faults(node);
    unsigned was = state->census.standing, is = standing_of(node);
    state->census = (struct edo__census_entry){.standing = is};
    for (unsigned pool = 0; pool < POOLS; pool++) {
        uint32_t change = (is >> pool & 1) - (was >> pool & 1);
        for (size_t i = node->index + 1; change && i <= census.nodes; i += lowest_bit(i))
            census.tree[i].of[pool] += change;
    }
    if (is & ~was & STRUCK_DOWN)
        census.struck_down += !state->zone || state->zone->struck_down++ == 0;
    if (was & ~is & STRUCK_DOWN)
        census.struck_down -= !state->zone || --state->zone->struck_down == 0;
}

/* Looking at a few nodes is enough to show a missing call of edo__census_note. */
static inline bool is_up_to_date(void) {
    enum { MOST_CHECKED = 16 };
    EDO__EACH_NAMED (node, NULL, MOST_CHECKED) {
        if (edo__node_faults(node)->census.standing != standing_of(node)) return false;
    }
    return true;
}

static void update(void) {
    while (census.nodes < edo__node_count()) extend_tree();
    for (const edo_node *node; (node = census.changed);) {
        census.changed = edo__node_faults(node)->census.next;
        recount(node);
    }
    assert(is_up_to_date());
}

size_t edo__nodes_struck_down(void) {
    update();
    return census.struck_down;
}

edo_node *edo__census_draw(edo_fault_kind kind) {
    unsigned pool = 0;
    while (pool < POOLS && pool_kinds[pool] != kind) pool++;
    assert(pool < POOLS || kind == EDO_INJECT_POWER_CUT);
    if (pool == POOLS) pool = 0;
    update();
    size_t count = 0;
    for (size_t i = census.nodes; i > 0; i -= lowest_bit(i)) count += census.tree[i].of[pool];
    if (count == 0) return NULL;
    uint64_t to_pass = edo__choose("fault target", count);
    size_t index = 0;
    for (size_t step = (size_t)1 << (63 - __builtin_clzll(census.nodes)); step > 0; step /= 2) {
        if (index + step > census.nodes || census.tree[index + step].of[pool] > to_pass) continue;
        index += step;
        to_pass -= census.tree[index].of[pool];
    }
    edo_node *node = edo_sim_node_at(index);
    assert(edo__can_strike_down(kind, node, SIZE_MAX));
    return node;
}
