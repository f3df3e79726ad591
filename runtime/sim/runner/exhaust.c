/* Exhaustive search: breadth first, over a tree of recipes.
 *
 * A run lists its choices. Each that comes after the run's last breakpoint gets a child for every
 * outcome that was not taken: the same recipe, and then a seed whose first draw gives that outcome.
 * So each path is run once, those with the fewest breakpoints first, and is a recipe like any
 * other. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/runner/search.h"

/* Bounds the memory of a search that has only a time budget. */
enum { MAX_PATHS = 1 << 24 };

struct edo__search_path {
    uint32_t parent, depth;
    struct edo__breakpoint last;
};

static void add(struct edo__paths *paths, struct edo__search_path path) {
    assert(paths->count < paths->max_count);
    assert(path.depth <= EDO__MAX_BREAKPOINTS);
    EDO__MAKE_ROOM(paths->all, paths->capacity, paths->count);
    paths->all[paths->count++] = path;
}

void edo__paths_begin(struct edo__paths *paths, uint64_t first_seed, uint64_t max_count) {
    paths->root = first_seed;
    while (!edo__style_of(paths->root).enumerable) paths->root++;
    paths->max_count = EDO__MIN(max_count, MAX_PATHS);
    add(paths, (struct edo__search_path){0});
}

bool edo__paths_next(const struct edo__paths *paths, uint64_t index, uint64_t *seed,
                     struct edo__recipe *recipe) {
    if (index >= paths->count) return false;
    *seed = paths->root;
    recipe->length = paths->all[index].depth;
    for (const struct edo__search_path *path = &paths->all[index]; path->depth;
         path = &paths->all[path->parent]) {
        assert(paths->all[path->parent].depth == path->depth - 1);
        assert(paths->all[path->parent].last.draws < path->last.draws);
        recipe->breakpoints[path->depth - 1] = path->last;
    }
    return true;
}

static const uint64_t *seeds_for(struct edo__paths *paths, uint16_t outcomes) {
    assert(outcomes >= 2);
    assert(outcomes <= EDO__MAX_OUTCOMES);
    if (paths->seeds[outcomes]) return paths->seeds[outcomes];
    uint64_t *seeds = paths->seeds[outcomes] = edo__sim_new(outcomes * sizeof *seeds);
    for (uint64_t seed = 1, found = 0; found < outcomes; seed++) {
        uint64_t bits = edo__first_draw_of(seed);
        /* A two-way draw may be a biased coin. Bits in the first or the last 1/4096 of the range
         * give the same side whatever the odds. */
        if (outcomes == 2 && (edo__part_of(bits, EDO__COIN_PARTS) + 1) % EDO__COIN_PARTS > 1)
            continue;
        uint64_t *known = &seeds[edo__part_of(bits, outcomes)];
        found += !*known;
        if (!*known) *known = seed;
    }
    return seeds;
}

void edo__paths_branch(struct edo__paths *paths, uint64_t index, const struct edo__plan *plan,
                       const struct edo__verdict *verdict) {
    assert(index < paths->count);
    assert(plan->recipe->length == paths->all[index].depth); /* the verdict is of that path */
    const struct edo__search_path parent = paths->all[index];
    /* Draws up to the one after the parent's last breakpoint are fixed. Draw 1 cannot be varied,
     * since a breakpoint at 0 replaces the seed, so a choice there leaves the search incomplete. */
    uint64_t last_fixed = parent.last.draws + 1;
    paths->incomplete |= verdict->choice_count > EDO__MAX_CHOICES;
    for (size_t i = 0; i < EDO__MIN(verdict->choice_count, EDO__MAX_CHOICES); i++) {
        struct edo__choice choice = verdict->choices[i];
        paths->incomplete |= choice.draw == 1;
        for (uint16_t outcome = 0; choice.draw > last_fixed && outcome < choice.outcomes;
             outcome++) {
            if (outcome == choice.taken) continue;
            if (paths->count == paths->max_count || parent.depth == EDO__MAX_BREAKPOINTS) {
                paths->incomplete = true;
                return;
            }
            add(paths, (struct edo__search_path){
                           (uint32_t)index,
                           parent.depth + 1,
                           {choice.draw - 1, seeds_for(paths, choice.outcomes)[outcome]}});
        }
    }
}
