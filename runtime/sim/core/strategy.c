/* Two schedulers that let one task get far ahead of another, which a uniform choice almost never
 * does.
 *
 * PCT is from Burckhardt et al., "A Randomized Scheduler with Probabilistic Guarantees of Finding
 * Bugs" (ASPLOS 2010): the ready task of the highest priority runs, and at up to three priority
 * change points that task drops below all others. The other scheduler starves one task or node.
 * It also holds back every task that gets to one place in the code, which keeps a short window open
 * however many tasks run through it.
 *
 * A run's length is not known in advance, so both start afresh in epochs of 16 to 2,048 choices.
 * An epoch's random numbers come from the low half of its first choice's draw. */
#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/node.h"

enum { SHORTEST_EPOCH = 16, EPOCH_DOUBLINGS = 8, MAX_CHANGE_POINTS = 3 };
enum { PLACE_ODDS = 4, MAX_PASSED = 32 };

static struct strategy {
    edo_sim_scheduler kind;
    uint32_t epoch; /* from 1 */
    uint64_t random;
    uint64_t left;                             /* choices until the epoch ends */
    uint64_t change_points[MAX_CHANGE_POINTS]; /* at these values of `left` */
    uint8_t demotions;
    uint64_t starved_task;
    const edo_node *starved_node;
    const void *held_place;
    const void *passed[MAX_PASSED]; /* the places that were met before it */
    size_t passed_count;
} strategy;

#define PICK(array, seed, salt) \
    (array)[edo__part_of(edo__mix(edo__mix(2, seed), salt), EDO__COUNT(array))]

struct edo__style edo__style_of(uint64_t seed) {
    static const edo_sim_scheduler schedulers[] = {EDO_SCHEDULER_UNIFORM, EDO_SCHEDULER_UNIFORM,
                                                   EDO_SCHEDULER_PCT, EDO_SCHEDULER_STARVE};
    static const uint8_t workers[] = {1, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7, 8, 8, 8};
    static const uint8_t shifts[] = {0, 0, 1, 1, 2, 2, 3, 5};
    static const bool at_accesses[] = {false, false, false, true};
    struct edo__style style = {.scheduler = PICK(schedulers, seed, 3),
                               .workers = PICK(workers, edo__mix(5, seed), 7),
                               .preemption_shift = PICK(shifts, edo__mix(11, seed), 13),
                               .preempts_at_accesses = PICK(at_accesses, edo__mix(17, seed), 19)};
    style.steps = seed % 4 == 3;
    style.enumerable = !style.steps && style.scheduler == EDO_SCHEDULER_UNIFORM &&
                       style.workers == 8 && style.preemption_shift == 0 &&
                       !style.preempts_at_accesses;
    return style;
}

void edo__strategy_begin(void) {
    const struct edo__plan *plan = edo__world.plan;
    strategy = (struct strategy){.kind = plan->scheduler};
    if (strategy.kind == EDO_SCHEDULER_MIXED) strategy.kind = edo__world.style.scheduler;
}

void edo__strategy_end_epoch(void) {
    strategy.left = 0;
}

static uint64_t random_below(uint64_t count) {
    strategy.random = edo__mix(strategy.random, count);
    return edo__part_of(strategy.random, count);
}

static void begin_epoch(const struct edo__sim_task *drawn, uint64_t bits) {
    strategy.epoch++;
    strategy.random = edo__mix(1, (uint32_t)bits);
    strategy.left = (uint64_t)SHORTEST_EPOCH << random_below(EPOCH_DOUBLINGS);
    uint64_t count = 1 + random_below(MAX_CHANGE_POINTS);
    for (size_t i = 0; i < MAX_CHANGE_POINTS; i++)
        strategy.change_points[i] = i < count ? random_below(strategy.left) : UINT64_MAX;
    strategy.demotions = 0;
    strategy.starved_task = drawn->domain_member.task->id;
    strategy.starved_node = edo__node_count() > 1 && random_below(2) ? drawn->node : NULL;
    strategy.held_place = NULL;
    strategy.passed_count = 0;
}

/* ---- PCT ---- */

static uint64_t priority_of(const struct edo__sim_task *sim_task) {
    if (sim_task->demoted_in == strategy.epoch) return MAX_CHANGE_POINTS - sim_task->demotion;
    return edo__mix(edo__mix(strategy.random, sim_task->domain_member.task->id), 1) |
           (MAX_CHANGE_POINTS + 1);
}

static struct edo__sim_task *highest(struct edo__sim_task *const *sim_tasks, size_t count) {
    struct edo__sim_task *best = sim_tasks[0];
    for (size_t i = 1; i < count; i++) {
        if (priority_of(sim_tasks[i]) > priority_of(best)) best = sim_tasks[i];
    }
    return best;
}

static struct edo__sim_task *by_priority(struct edo__sim_task *const *sim_tasks, size_t count) {
    struct edo__sim_task *best = highest(sim_tasks, count);
    for (size_t i = 0; i < MAX_CHANGE_POINTS; i++) {
        if (strategy.change_points[i] != strategy.left) continue;
        assert(strategy.demotions < MAX_CHANGE_POINTS);
        best->demoted_in = strategy.epoch;
        best->demotion = ++strategy.demotions;
        best = highest(sim_tasks, count);
    }
    return best;
}

/* ---- Starving ---- */

/* Each place gets one chance, in the order in which they are met. So a busy one is not favoured,
 * and no choice depends on an address. */
static bool is_held_place(const void *where) {
    if (strategy.held_place || strategy.passed_count == MAX_PASSED)
        return where == strategy.held_place;
    for (size_t i = 0; i < strategy.passed_count; i++) {
        if (strategy.passed[i] == where) return false;
    }
    if (random_below(PLACE_ODDS) == 0) strategy.held_place = where;
    strategy.passed[strategy.passed_count++] = where;
    return where == strategy.held_place;
}

static bool is_held(const struct edo__sim_task *sim_task) {
    return sim_task->held_in == strategy.epoch &&
           (sim_task->preempted || sim_task == edo__world.sim_task);
}

/* Tasks with the function of one that is held come late too, or they would take every worker to the
 * same place and leave none for a task that does something else. */
static unsigned lateness_of(const struct edo__sim_task *sim_task, edo_fn held_fn) {
    const edo_task *task = sim_task->domain_member.task;
    bool starved = task->id == strategy.starved_task || sim_task->node == strategy.starved_node;
    return 4U * is_held(sim_task) + 2U * (task->fn == held_fn) + starved;
}

static struct edo__sim_task *least_late(struct edo__sim_task *const *sim_tasks, size_t count,
                                        size_t drawn, const void *where) {
    if (where) sim_tasks[0]->held_in = is_held_place(where) ? strategy.epoch : 0;
    size_t ranked = EDO__MIN(count, EDO__MAX_RANKED);
    edo_fn held_fn = NULL;
    for (size_t i = 0; strategy.held_place && !held_fn && i < ranked; i++) {
        if (is_held(sim_tasks[i])) held_fn = sim_tasks[i]->domain_member.task->fn;
    }
    struct edo__sim_task *best = sim_tasks[drawn];
    for (size_t i = 1; i < ranked && lateness_of(best, held_fn) > 0; i++) {
        struct edo__sim_task *sim_task = sim_tasks[(drawn + i) % count];
        if (lateness_of(sim_task, held_fn) < lateness_of(best, held_fn)) best = sim_task;
    }
    return best;
}

struct edo__sim_task *edo__strategy_choose(struct edo__sim_task *const *sim_tasks, size_t count,
                                           size_t drawn, uint64_t bits, const void *where) {
    assert(count > 1);
    assert(drawn < count);
    assert(strategy.kind != EDO_SCHEDULER_MIXED);
    if (strategy.kind == EDO_SCHEDULER_UNIFORM) return sim_tasks[drawn];
    if (strategy.left == 0) begin_epoch(sim_tasks[drawn], bits);
    strategy.left--;
    if (strategy.kind == EDO_SCHEDULER_STARVE) return least_late(sim_tasks, count, drawn, where);
    return count <= EDO__MAX_RANKED ? by_priority(sim_tasks, count) : sim_tasks[drawn];
}
