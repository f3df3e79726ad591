/* Coverage-guided exploration. A branch point is a recipe up to the draw at which its run met a new
 * goal, covered new code or preempted at a new place, and a branch continues from there with
 * another seed.
 *
 * The branch point that has been tried least goes next, so a new one gets all the runs until it has
 * caught up with the rest. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"
#include "runtime/sim/runner/search.h"
#include "runtime/sim/runner/text.h"

enum { MAX_BRANCH_POINTS = 1024, FRESH_ONE_IN = 8, EARLIER_ONE_IN = 4 };
/* How much one run adds to `tries`. New edges are many, and most lead nowhere. */
enum { GOAL_WEIGHT = 1, EDGE_WEIGHT = 8 };

struct edo__branch_point {
    const edo_check_site *goal; /* NULL for coverage */
    uint64_t seed, draws;
    uint64_t tries, number;
    struct edo__recipe recipe;
};

static bool goes_before(const struct edo__branch_point *a, const struct edo__branch_point *b) {
    return a->tries != b->tries ? a->tries < b->tries : a->number > b->number;
}

static struct edo__branch_point *next_in_line(struct edo__exploration *exploration, bool last) {
    assert(exploration->count > 0);
    struct edo__branch_point *best = exploration->branch_points;
    for (size_t i = 1; i < exploration->count; i++) {
        if (goes_before(&exploration->branch_points[i], best) != last)
            best = &exploration->branch_points[i];
    }
    return best;
}

static void choose(struct edo__exploration *exploration, uint64_t first_seed, uint64_t index,
                   uint64_t *seed, struct edo__recipe *recipe) {
    *seed = first_seed + index;
    recipe->length = 0;
    if (exploration->count == 0 || index % FRESH_ONE_IN == 0) return;
    struct edo__branch_point *branch_point = next_in_line(exploration, false);
    branch_point->tries += branch_point->goal ? GOAL_WEIGHT : EDGE_WEIGHT;
    uint64_t hash = edo__mix(edo__mix(1, first_seed), index);
    uint64_t draws = branch_point->draws;
    assert(draws > 0);
    /* One branch in 4 starts earlier, since an earlier draw may already rule out progress. */
    if (hash % EARLIER_ONE_IN == 0) draws -= (hash >> 16) % draws >> (hash >> 8) % 4;
    *seed = branch_point->seed;
    *recipe = branch_point->recipe;
    /* Short, since people copy recipes. */
    uint64_t branch = edo__mix(hash, 1) >> 32;
    if (!edo__recipe_branch(recipe, draws, branch))
        recipe->breakpoints[recipe->length - 1].seed = branch;
}

void edo__explore_next_generation(struct edo__exploration *exploration, uint64_t first_seed,
                                  uint64_t index) {
    assert(index % EDO__GENERATION == 0);
    for (size_t i = 0; i < EDO__GENERATION; i++) {
        struct edo__branch *branch = &exploration->generation[i];
        choose(exploration, first_seed, index + i, &branch->seed, &branch->recipe);
    }
}

/* A goal has one branch point, its best. With 1,024 in all, the most tried one is replaced. */
static struct edo__branch_point *entry_for(struct edo__exploration *exploration,
                                           const edo_check_site *goal) {
    for (size_t i = 0; goal && i < exploration->count; i++) {
        if (exploration->branch_points[i].goal == goal) return &exploration->branch_points[i];
    }
    assert(exploration->count <= MAX_BRANCH_POINTS);
    if (exploration->count == MAX_BRANCH_POINTS) return next_in_line(exploration, true);
    EDO__MAKE_ROOM(exploration->branch_points, exploration->capacity, exploration->count);
    return &exploration->branch_points[exploration->count++];
}

static void add_branch_point(struct edo__exploration *exploration, const edo_check_site *goal,
                             const struct edo__plan *plan, uint64_t draws) {
    *entry_for(exploration, goal) =
        (struct edo__branch_point){goal, plan->seed, EDO__MAX(draws, 1),
                                   .number = ++exploration->found, .recipe = *plan->recipe};
}

void edo__explore_goals(struct edo__exploration *exploration, struct edo__tally *tally,
                        const struct edo__plan *plan, const struct edo__verdict *verdict) {
    if (verdict->failure.outcome != EDO_SIM_PASSED) return;
    for (const struct edo__goal *goal = verdict->goals; goal < verdict->goals + verdict->goal_count;
         goal++) {
        const edo_sim_goal_tally *known = edo__tally_goal(tally, goal->site);
        if (goal->met && (!known->met || edo__beats(goal->site->kind, goal->best, known->best)))
            add_branch_point(exploration, goal->site, plan, goal->draws);
    }
}

void edo__explore_coverage(struct edo__exploration *exploration, const struct edo__plan *plan,
                           const struct edo__verdict *verdict) {
    if (verdict->failure.outcome == EDO_SIM_PASSED)
        add_branch_point(exploration, NULL, plan, verdict->novel_at);
}
