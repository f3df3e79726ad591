/* Delta debugging (Zeller and Hildebrandt's ddmin) over a story: first its faults, under the
 * schedule that the seed draws, and then faults and switches together, under the plain schedule.
 *
 * A cut is a range of events to leave out. It shifts every later draw, so the failure may vanish
 * even though it does not need those events. Later passes therefore try each cut with 8, and then
 * 64, seeds from the cut onwards. */
#include "runtime/sim/runner/shrink.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/world.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/text.h"

#include <string.h>
#include <unistd.h>

#define TIME_FOR_FAULTS EDO_SEC(17)
#define TIME_FOR_ALL EDO_SEC(27)

enum { MAX_SEEDS_PER_CUT = 64, SEEDS_FACTOR = 8, MAX_SWITCHES = 24, SPARE_STEPS = 100000 };
enum { MAX_COPIES = 16 };

struct shrinker {
    struct edo__batch batch;
    struct edo__plan base;
    const struct edo__failure *failure;
    edo_instant deadline;
    struct edo__story *story, *spare;

    /* The batch tries cuts of `width` events that end at `end`, `end - width` and so on. */
    size_t width, end;
    uint64_t seeds_per_cut, salt;
    struct edo__recipe recipe;
    uint64_t judged;
    bool found;
};

static bool fails_alike(const struct shrinker *shrinker, const struct edo__failure *failure) {
    return failure->outcome == shrinker->failure->outcome &&
           failure->place == shrinker->failure->place &&
           strcmp(failure->cause, shrinker->failure->cause) == 0;
}

static bool run_fails_alike(struct shrinker *shrinker, const struct edo__plan *plan) {
    struct edo__run_result outcome;
    if (edo__forks_run_one(plan, &outcome) < 0 || !fails_alike(shrinker, &outcome.failure))
        return false;
    /* A cut can make a run go on for far longer, and is then no use. */
    if (outcome.failure.outcome != EDO_SIM_LIMIT)
        shrinker->base.step_limit =
            EDO__MIN(shrinker->base.step_limit, 4 * outcome.steps + SPARE_STEPS);
    return true;
}

/* Records the plan's run as a story, and keeps that if replaying it gives the same failure. */
static bool try_story(struct shrinker *shrinker, struct edo__plan plan, bool forces_schedule) {
    assert(shrinker->spare != shrinker->story);
    assert(plan.event_log == 0);
    struct edo__story *story = shrinker->spare;
    plan.event_log = edo__memfile_new();
    if (plan.event_log < 0) return false;
    bool fails = run_fails_alike(shrinker, &plan);
    story->seed = plan.seed;
    story->recipe = *plan.recipe;
    story->forces_schedule = forces_schedule;
    if (fails) edo__story_from_log(story, plan.event_log);
    close(plan.event_log);

    plan = shrinker->base;
    edo__story_to_plan(story, 0, 0, &plan);
    if (!fails || !run_fails_alike(shrinker, &plan)) return false;
    shrinker->spare = shrinker->story;
    shrinker->story = story;
    return true;
}

/* ---- One batch of cuts ---- */

static size_t end_of_cut(const struct shrinker *shrinker, uint64_t index) {
    assert(shrinker->seeds_per_cut > 0);
    assert(shrinker->width > 0);
    uint64_t before = index / shrinker->seeds_per_cut * shrinker->width;
    return before < shrinker->end ? shrinker->end - before : 0;
}

/* Without the stalls in a cut, the run gets to those that follow sooner, by anything up to their
 * sum. Each of them waits for its site, so it only has to be due early enough. */
static void advance_later_stalls(const struct edo__story *story, size_t from, size_t to,
                                 uint64_t salt) {
    edo_duration saved = 0;
    size_t kept = 0;
    for (size_t i = 0; i < to; i++) {
        const edo_fault *fault = &story->events[i].fault;
        kept += i < from && fault->kind;
        if (i >= from && fault->kind == EDO_INJECT_STALL)
            saved = edo__add_saturating(saved, fault->duration);
    }
    saved = EDO__MIN(saved, story->events[to - 1].at);
    edo_duration sooner = (edo_duration)edo__part_of(edo__first_draw_of(salt), (uint64_t)saved);
    for (edo_fault *fault = story->script + kept; fault->kind; fault++) {
        if (fault->kind == EDO_INJECT_STALL) fault->at -= sooner;
    }
}

static bool plan_cut(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    struct shrinker *shrinker = EDO__CONTAINER(batch, struct shrinker, batch);
    size_t to = end_of_cut(shrinker, index);
    size_t from = to - EDO__MIN(to, shrinker->width);
    if (to == 0) return false;
    *plan = shrinker->base;
    edo__story_to_plan(shrinker->story, from, to, plan);
    if (index % shrinker->seeds_per_cut == 0) return true;
    advance_later_stalls(shrinker->story, from, to, shrinker->salt + index);
    shrinker->recipe = *plan->recipe;
    plan->recipe = &shrinker->recipe;
    edo__recipe_branch(&shrinker->recipe, EDO__MAX(shrinker->story->events[from].draws, 1),
                       shrinker->salt + index);
    return true;
}

static bool judge_cut(struct edo__batch *batch, const struct edo__plan *plan,
                      const struct edo__verdict *verdict) {
    struct shrinker *shrinker = EDO__CONTAINER(batch, struct shrinker, batch);
    assert(!shrinker->found); /* the batch stops at the first cut that still fails */
    shrinker->found = fails_alike(shrinker, &verdict->failure);
    shrinker->judged += !shrinker->found;
    return !shrinker->found;
}

static bool has_time(struct edo__batch *batch) {
    return edo__real_now() < EDO__CONTAINER(batch, struct shrinker, batch)->deadline;
}

/* Tries every cut of this width, starting from the end, where a cut shifts the fewest draws. */
static void cut_all(struct shrinker *shrinker) {
    shrinker->end = shrinker->story->count;
    while (shrinker->end > 0 && has_time(&shrinker->batch)) {
        shrinker->judged = 0;
        shrinker->found = false;
        if (edo__forks_run(&shrinker->batch) < 0 || !shrinker->found) break;
        struct edo__plan plan;
        plan_cut(&shrinker->batch, shrinker->judged, &plan);
        try_story(shrinker, plan, shrinker->story->forces_schedule);
        size_t to = end_of_cut(shrinker, shrinker->judged);
        assert(to > 0); /* so `end` falls, and the loop ends */
        shrinker->end = EDO__MIN(to - EDO__MIN(to, shrinker->width), shrinker->story->count);
        shrinker->salt += shrinker->judged;
    }
    shrinker->salt += shrinker->judged;
}

static void reduce(struct shrinker *shrinker, edo_instant deadline) {
    shrinker->deadline = deadline;
    shrinker->seeds_per_cut = 1;
    while (shrinker->seeds_per_cut <= MAX_SEEDS_PER_CUT && has_time(&shrinker->batch) &&
           !edo__interruption()) {
        size_t before = shrinker->story->count;
        for (size_t width = before; width > 0; width = width > 1 ? (width + 1) / 2 : 0) {
            shrinker->width = width;
            if (width <= shrinker->story->count) cut_all(shrinker);
        }
        if (shrinker->story->count >= before) shrinker->seeds_per_cut *= SEEDS_FACTOR;
    }
}

/* ---- One stall alone ---- */

/* A stall matters only in some states of the program, and every cut before it changes those. So
 * each stall is also tried alone in fresh runs: first several times in each, to find the one that
 * can cause the failure, and then once. */
struct solo {
    struct edo__batch batch;
    struct shrinker *shrinker;
    const edo_fault **stalls;
    size_t count, copies;
    uint64_t tries;
    bool forces_schedule;
    edo_duration span; /* of a run without faults */
    edo_fault script[MAX_COPIES + 1];
};

static bool plan_solo(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    static const struct edo__switch none[1];
    struct solo *solo = EDO__CONTAINER(batch, struct solo, batch);
    struct shrinker *shrinker = solo->shrinker;
    if (index >= solo->tries) return false;
    uint64_t random = shrinker->salt + index;
    for (size_t i = 0; i < solo->copies; i++) {
        edo_fault *copy = &solo->script[i];
        random = edo__first_draw_of(random);
        *copy = *solo->stalls[index % solo->count];
        copy->skip = 0;
        /* A long one can set up the state in which a short one does harm. */
        if (i % 2) copy->duration = EDO_MS(2) << random % 6;
        copy->at = EDO_SIM_BOOT + (edo_duration)edo__part_of(random, (uint64_t)solo->span);
    }
    solo->script[solo->copies] = (edo_fault){0};
    shrinker->recipe.length = 0;
    edo__recipe_branch(&shrinker->recipe, 1, shrinker->salt + index);
    *plan = shrinker->base;
    plan->recipe = &shrinker->recipe;
    plan->script = solo->script;
    plan->switches = solo->forces_schedule ? none : NULL;
    plan->switch_count = 0;
    return true;
}

static bool judge_solo(struct edo__batch *batch, const struct edo__plan *plan,
                       const struct edo__verdict *verdict) {
    return judge_cut(&EDO__CONTAINER(batch, struct solo, batch)->shrinker->batch, plan, verdict);
}

static bool solo_has_time(struct edo__batch *batch) {
    return has_time(&EDO__CONTAINER(batch, struct solo, batch)->shrinker->batch);
}

/* The latest first. If any lies between instructions, only those: the others are far commoner in
 * seeds, so the failure would hardly have waited for this one. */
static void list_stalls(struct solo *solo, const struct edo__story *story) {
    solo->count = 0;
    for (int64_t least = 1; least >= 0 && solo->count == 0; least--) {
        for (size_t i = story->count; i-- > 0;) {
            const edo_fault *fault = &story->events[i].fault;
            if (fault->kind == EDO_INJECT_STALL && fault->size >= least)
                solo->stalls[solo->count++] = fault;
        }
    }
}

static bool try_solo(struct solo *solo, size_t copies, bool forces_schedule) {
    struct shrinker *shrinker = solo->shrinker;
    struct edo__plan plan;
    solo->copies = copies;
    solo->forces_schedule = forces_schedule;
    solo->tries = copies > 1 ? SEEDS_FACTOR * solo->count : SEEDS_FACTOR * MAX_SEEDS_PER_CUT / 2;
    shrinker->judged = 0;
    shrinker->found = false;
    bool found = edo__forks_run(&solo->batch) == 0 && shrinker->found &&
                 plan_solo(&solo->batch, shrinker->judged, &plan) &&
                 try_story(shrinker, plan, forces_schedule);
    shrinker->salt += shrinker->judged + 1;
    list_stalls(solo, shrinker->story);
    return found && solo->count > 0;
}

static void reduce_to_one_stall(struct shrinker *shrinker, edo_instant deadline) {
    struct solo solo = {
        {.jobs = shrinker->batch.jobs,
         .plan = plan_solo,
         .judge = judge_solo,
         .tick = solo_has_time},
        shrinker,
        .stalls = edo__sim_alloc((shrinker->story->count + MAX_COPIES) * sizeof(edo_fault *)),
        .tries = 1};
    struct edo__plan plan;
    struct edo__run_result calm;
    shrinker->deadline = deadline;
    list_stalls(&solo, shrinker->story);
    if (solo.count == 0 || shrinker->story->count == 1) return;
    plan_solo(&solo.batch, 0, &plan);
    if (edo__forks_run_one(&plan, &calm) < 0 || calm.failure.outcome != EDO_SIM_PASSED) return;
    solo.span = calm.failure.elapsed;
    bool found = try_solo(&solo, MAX_COPIES, false);
    if (found && !try_solo(&solo, 1, true) && solo.count > 0) try_solo(&solo, 1, false);
    if (found) reduce(shrinker, deadline); /* the copies that are left */
}

struct edo__story *edo__shrink(const struct edo__plan *failing, const struct edo__failure *failure,
                               unsigned jobs) {
    assert(failure->outcome != EDO_SIM_PASSED);
    assert(failing->mode == EDO__FRESH);
    edo_instant start = edo__real_now();
    struct shrinker shrinker = {
        .batch = {.jobs = jobs, .plan = plan_cut, .judge = judge_cut, .tick = has_time},
        .base = *failing,
        .failure = failure,
        .story = edo__sim_new(sizeof(struct edo__story)),
        .spare = edo__sim_new(sizeof(struct edo__story)),
    };
    if (!try_story(&shrinker, *failing, failing->switches != NULL)) {
        edo__log("the failure cannot be shrunk: it does not come again when its run is repeated");
        return NULL;
    }
    reduce(&shrinker, start + TIME_FOR_FAULTS);
    reduce_to_one_stall(&shrinker, start + TIME_FOR_FAULTS);
    struct edo__plan plan = shrinker.base;
    edo__story_to_plan(shrinker.story, 0, 0, &plan);
    struct edo__story *faults_alone = shrinker.story;
    if (plan.switches || !try_story(&shrinker, plan, true)) return faults_alone;
    shrinker.spare = edo__sim_new(sizeof(struct edo__story));
    reduce(&shrinker, start + TIME_FOR_ALL);
    /* Hundreds of switches that there was no time to rule out would only bury the faults. */
    return shrinker.story->count > faults_alone->count + MAX_SWITCHES ? faults_alone
                                                                      : shrinker.story;
}
