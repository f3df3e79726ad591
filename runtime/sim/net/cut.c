/* The links that partitions and clogs have cut.
 *
 * A cut has two sides, and severs the links from the first to the second. A small one is counted in
 * each of its links. A large one has too many, so it only marks the nodes of its sides. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"
#include "runtime/sim/net/link.h"

enum { MAX_SMALL_LINKS = 64 };
enum side { FROM, TO };

struct member {
    edo_node *node;
    /* Only in a large cut. */
    const struct cut *cut;
    struct edo__entry entry;
    struct edo__list on_node;
};

struct cut {
    struct edo__entry entry;
    uint64_t id;
    bool both_ways;
    size_t others; /* if not 0, TO is not listed: it is the rest of the first so many nodes */
    size_t counts[2];
    struct member members[]; /* of FROM, and then of TO */
};

static struct cuts {
    struct edo__table by_fault, members;
    uint64_t made;
} cuts;

size_t edo__large_cuts;

void edo__cuts_begin(void) {
    cuts = (struct cuts){0};
    edo__large_cuts = 0;
}

static struct member *members_of(struct cut *cut, enum side side) {
    return cut->members + (side == TO ? cut->counts[FROM] : 0);
}

static bool is_large(const struct cut *cut) {
    return cut->others || cut->counts[FROM] * cut->counts[TO] > MAX_SMALL_LINKS;
}

/* ---- Large cuts ---- */

static uint64_t key_of(const struct cut *cut, enum side side, const edo_node *node) {
    return (2 * cut->id + side) * EDO_MAX_NODES + node->index;
}

static bool is_on(const struct cut *cut, enum side side, const edo_node *node) {
    if (side == TO && cut->others)
        return node->index < cut->others &&
               !edo__table_find(&cuts.members, key_of(cut, FROM, node));
    return edo__table_find(&cuts.members, key_of(cut, side, node));
}

static bool has_cut_of(const edo_node *node, const struct edo__link *link) {
    EDO__LIST_EACH (each, &edo__node_net(node)->cuts) {
        const struct cut *cut = EDO__CONTAINER(each, struct member, on_node)->cut;
        if (is_on(cut, FROM, link->from) && is_on(cut, TO, link->to)) return true;
        if (cut->both_ways && is_on(cut, FROM, link->to) && is_on(cut, TO, link->from)) return true;
    }
    return false;
}

bool edo__in_large_cut(const struct edo__link *link) {
    return link->from != link->to && (has_cut_of(link->from, link) || has_cut_of(link->to, link));
}

static void mark_nodes(struct cut *cut, bool begins) {
    assert(begins || edo__large_cuts > 0);
    edo__large_cuts = begins ? edo__large_cuts + 1 : edo__large_cuts - 1;
    for (size_t i = 0; i < cut->counts[FROM] + cut->counts[TO]; i++) {
        struct member *member = &cut->members[i];
        enum side side = i < cut->counts[FROM] ? FROM : TO;
        if (begins) {
            member->cut = cut;
            edo__table_add(&cuts.members, &member->entry, key_of(cut, side, member->node));
            if (side == FROM) edo__list_push(&edo__node_net(member->node)->cuts, &member->on_node);
        } else {
            edo__table_remove(&cuts.members, &member->entry);
            if (side == FROM) edo__list_remove(&member->on_node);
        }
    }
}

/* ---- Small cuts ---- */

static void count_in(struct edo__link *link, bool begins) {
    assert(begins || link->blocks > 0);
    link->blocks = begins ? link->blocks + 1 : link->blocks - 1;
}

static void count_in_links(struct cut *cut, bool begins) {
    for (size_t i = 0; i < cut->counts[FROM]; i++) {
        for (size_t j = 0; j < cut->counts[TO]; j++) {
            edo_node *from = members_of(cut, FROM)[i].node;
            edo_node *to = members_of(cut, TO)[j].node;
            if (from == to) continue;
            count_in(edo__link_of(from, to), begins);
            if (cut->both_ways) count_in(edo__link_of(to, from), begins);
        }
    }
}

/* ---- Beginning and ending ---- */

static size_t count_watched(struct cut *cut, enum side side) {
    size_t count = 0;
    for (size_t i = 0; i < cut->counts[side]; i++)
        count += edo__node_net(members_of(cut, side)[i].node)->watched_count;
    return count;
}

static void apply(struct cut *cut, bool begins) {
    (is_large(cut) ? mark_nodes : count_in_links)(cut, begins);
    /* A connection across the cut has an end on each side, so the less busy side finds them all. */
    enum side side = !cut->others && count_watched(cut, TO) < count_watched(cut, FROM) ? TO : FROM;
    for (size_t i = 0; i < cut->counts[side]; i++)
        edo__net_links_changed(members_of(cut, side)[i].node);
}

void edo__cut_add(const edo_fault *fault, size_t node_count) {
    struct cut head = {.id = cuts.made++,
                       .both_ways = fault->kind == EDO_INJECT_PARTITION,
                       .others = fault->node && !fault->peer ? node_count : 0};
    const char *const names[] = {fault->node, head.others ? "" : fault->peer};
    for (enum side side = FROM; side <= TO; side++)
        EDO__EACH_NAMED (node, names[side], node_count) head.counts[side]++;
    struct cut *cut =
        edo__sim_new(sizeof *cut + (head.counts[FROM] + head.counts[TO]) * sizeof *cut->members);
    *cut = head;
    struct member *next = cut->members;
    for (enum side side = FROM; side <= TO; side++)
        EDO__EACH_NAMED (node, names[side], node_count) next++->node = node;
    edo__table_add(&cuts.by_fault, &cut->entry, (uintptr_t)fault);
    apply(cut, true);
}

void edo__cut_remove(const edo_fault *fault) {
    struct edo__entry *entry = edo__table_find(&cuts.by_fault, (uintptr_t)fault);
    assert(entry);
    struct cut *cut = EDO__CONTAINER(entry, struct cut, entry);
    edo__table_remove(&cuts.by_fault, entry);
    apply(cut, false);
    edo__sim_free(cut);
}
