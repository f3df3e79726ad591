/* Delta debugging (Zeller and Hildebrandt's ddmin) over a story: first its faults, under the
 * schedule that the seed draws, and then faults and switches together, under the plain schedule.
 *
 * A cut is a range of events to leave out. It shifts every later draw, so the failure may vanish
 * even though it does not need those events. Later passes therefore try each cut with 8, and then
 * 64, seeds from the cut onwards. Before those come searches for a story of one event. */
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
#define SHORTEST_TRIAL EDO_MS(4) /* of a stall */

enum { MAX_SEEDS_PER_CUT = 64, SEEDS_FACTOR = 8, SPARE_STEPS = 100000 };
enum { MAX_MOVES = 256, MOST_CALLS_PASSED = 8 };
enum { MAX_SWITCHES = 24, MAX_SWITCHES_BESIDE_STALL = 4 };
enum { SEEDS_PER_TAIL = 16, SCOUTS = 8, TRIALS = 4, TRIAL_DOUBLINGS = 4, MAX_ROUNDS = UINT8_MAX };

struct shrinker {
    struct edo__batch batch;
    struct edo__plan base;
    const struct edo__failure *failure;
    edo_instant deadline;
    struct edo__story *story, *spare;

    /* The batch tries up to `cuts` cuts of `width` events, that end at `end`, `end - width` and so
     * on. */
    size_t width, end, cuts;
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
    if (to == 0 || index / shrinker->seeds_per_cut >= shrinker->cuts) return false;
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

/* Runs the batch, and gives whether a run failed alike, and its plan. */
static bool find_one(struct shrinker *shrinker, struct edo__plan *plan) {
    shrinker->judged = 0;
    shrinker->found = false;
    return edo__forks_run(&shrinker->batch) == 0 && shrinker->found &&
           shrinker->batch.plan(&shrinker->batch, shrinker->judged, plan);
}

/* Gives whether a cut failed alike. `end` is then where that one ended. */
static bool cut_once(struct shrinker *shrinker) {
    struct edo__plan plan;
    bool found = find_one(shrinker, &plan);
    if (found) {
        try_story(shrinker, plan, shrinker->story->forces_schedule);
        shrinker->end = end_of_cut(shrinker, shrinker->judged);
    }
    shrinker->salt += shrinker->judged;
    return found;
}

/* Tries every cut of this width, starting from the end, where a cut shifts the fewest draws. */
static void cut_all(struct shrinker *shrinker) {
    shrinker->end = shrinker->story->count;
    shrinker->cuts = SIZE_MAX;
    while (shrinker->end > 0 && has_time(&shrinker->batch) && cut_once(shrinker)) {
        size_t to = shrinker->end;
        assert(to > 0); /* so `end` falls, and the loop ends */
        shrinker->end = EDO__MIN(to - EDO__MIN(to, shrinker->width), shrinker->story->count);
    }
}

/* Gives whether the story has become shorter. */
static bool cut_every_width(struct shrinker *shrinker) {
    size_t before = shrinker->story->count;
    for (size_t width = before; width > 0; width = width > 1 ? (width + 1) / 2 : 0) {
        shrinker->width = width;
        if (width <= shrinker->story->count) cut_all(shrinker);
    }
    return shrinker->story->count < before;
}

/* ---- Searching for a run in which one preemption is enough ---- */

/* A stall, or a switch between instructions, does harm only in some states of the program. Earlier
 * events may be all that brought such a state about, and then no cut can take them out. But a run
 * without events may get there too, however rarely. The sign of that state is the path that the
 * task would have taken next. So scouts, which are fresh runs in the plain order, look for a visit
 * of the place that leads down the same path, and trials repeat a scout and strike that visit.
 *
 * It also matters where the other tasks stand, but the story may have stalled them anywhere. So
 * each such scene gets its turn. For SQLite's WAL reset, a trial then fails one time in 7. At a
 * visit chosen by the path alone that is one in 400, and at any visit under one in 1,000. */
struct search {
    struct edo__batch batch;
    struct shrinker *shrinker;
    struct edo__plan without_suspect;
    struct edo__probe probe;
    uint64_t runs;
    struct edo__sighting best; /* of this round's scouts */
    uint64_t best_seed;
};

static bool plan_probe(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    static const struct edo__switch no_switches[1];
    static const edo_fault no_faults[1];
    struct search *search = EDO__CONTAINER(batch, struct search, batch);
    struct shrinker *shrinker = search->shrinker;
    if (index >= search->runs) return false;
    *plan = search->without_suspect;
    plan->probe = search->probe;
    if (plan->probe.mode == EDO__LEARN_PATH) return true;
    uint64_t seed = shrinker->salt + index;
    uint64_t bits = plan->probe.salt = edo__first_draw_of(~seed);
    if (plan->probe.duration && index > 0)
        plan->probe.duration = (SHORTEST_TRIAL + (edo_duration)edo__part_of(bits, SHORTEST_TRIAL))
                               << bits % TRIAL_DOUBLINGS;
    plan->probe.visit = search->best.visit;
    shrinker->recipe.length = 0;
    edo__recipe_branch(&shrinker->recipe, 1,
                       plan->probe.mode == EDO__STRIKE ? search->best_seed : seed);
    plan->recipe = &shrinker->recipe;
    plan->script = no_faults;
    plan->switches = no_switches;
    plan->switch_count = 0;
    return true;
}

static bool judge_probe(struct edo__batch *batch, const struct edo__plan *plan,
                        const struct edo__verdict *verdict) {
    struct search *search = EDO__CONTAINER(batch, struct search, batch);
    if (plan->probe.mode == EDO__LEARN_PATH) {
        search->probe.path = verdict->sighting.path;
        return true;
    }
    if (verdict->sighting.rank > search->best.rank) {
        search->best = verdict->sighting;
        search->best_seed = search->shrinker->salt + search->shrinker->judged;
    }
    return judge_cut(&search->shrinker->batch, plan, verdict);
}

static bool search_has_time(struct edo__batch *batch) {
    return has_time(&EDO__CONTAINER(batch, struct search, batch)->shrinker->batch);
}

/* Gives whether one of the runs has become the story. */
static bool run_probes(struct search *search, enum edo__probe_mode mode, uint64_t runs) {
    struct shrinker *shrinker = search->shrinker;
    struct edo__plan plan;
    search->probe.mode = mode;
    search->runs = runs;
    shrinker->judged = 0;
    shrinker->found = false;
    return edo__forks_run(&search->batch) == 0 && shrinker->found &&
           plan_probe(&search->batch, shrinker->judged, &plan) && try_story(shrinker, plan, true);
}

/* The number of events up to the last stall, or else switch between instructions; 0 for none. */
static size_t end_of_suspects(const struct edo__story *story, bool stalls) {
    size_t end = story->count;
    while (end > 0 && !(stalls ? story->events[end - 1].fault.kind == EDO_INJECT_STALL
                               : story->events[end - 1].task_switch.accesses > 0))
        end--;
    return end;
}

/* What comes after the harm is done hardly matters, so this leaves the culprit last. */
static void cut_tail(struct shrinker *shrinker) {
    shrinker->seeds_per_cut = SEEDS_PER_TAIL;
    for (size_t width = shrinker->story->count / 2; width > 0 && has_time(&shrinker->batch);) {
        shrinker->width = width;
        shrinker->end = shrinker->story->count;
        shrinker->cuts = 1;
        bool was_cut = cut_once(shrinker) && shrinker->story->count < shrinker->end;
        width = was_cut ? EDO__MIN(EDO__MAX(width / 2, 1), shrinker->story->count / 2) : width / 2;
    }
}

static void search_for_one(struct shrinker *shrinker, bool stalls) {
    if (end_of_suspects(shrinker->story, stalls) > 0) cut_tail(shrinker);
    size_t end = end_of_suspects(shrinker->story, stalls);
    if (end == 0 || (shrinker->story->count == 1 && shrinker->story->forces_schedule)) return;
    if (stalls && end < shrinker->story->count) return; /* it needs a fault of another kind */
    const struct edo__story_event *suspect = &shrinker->story->events[end - 1];
    struct search search = {.batch = {.jobs = shrinker->batch.jobs,
                                      .plan = plan_probe,
                                      .judge = judge_probe,
                                      .tick = search_has_time},
                            .shrinker = shrinker,
                            .probe = {.place = suspect->place,
                                      .draws = suspect->draws,
                                      .accesses = stalls ? (uint64_t)suspect->fault.size
                                                         : suspect->task_switch.accesses,
                                      .duration = suspect->fault.duration},
                            .without_suspect = shrinker->base};
    edo__story_to_plan(shrinker->story, end - 1, shrinker->story->count, &search.without_suspect);
    run_probes(&search, EDO__LEARN_PATH, 1);
    for (int round = 0; round < MAX_ROUNDS && has_time(&shrinker->batch) && !edo__interruption();
         round++) {
        shrinker->salt += SCOUTS;
        search.best.rank = 0;
        if (run_probes(&search, EDO__SEEK_PATH, SCOUTS)) return;
        if (search.best.rank == 0) continue;
        search.probe.tries[search.best.scene]++;
        if (run_probes(&search, EDO__STRIKE, stalls ? TRIALS : 1)) return;
    }
}

/* ---- Searching for a run in which one fault at a call is enough ---- */

/* Such a fault names its call by the time, and the events before it may do no more than bring the
 * call to that time. So each is tried alone: at its first calls in turn, and at earlier times. */
static bool can_move(const edo_fault *fault) {
    return fault->moment && fault->kind != EDO_INJECT_STALL;
}

static size_t count_movable(const struct edo__story *story) {
    size_t count = 0;
    for (size_t i = 0; i < story->count; i++) count += can_move(&story->events[i].fault);
    return count;
}

static bool plan_move(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    struct shrinker *shrinker = EDO__CONTAINER(batch, struct shrinker, batch);
    struct edo__story *story = shrinker->story;
    size_t movable = count_movable(story);
    if (movable == 0 || index >= MAX_MOVES) return false;
    const struct edo__story_event *event = story->events + story->count;
    for (size_t left = index % movable + 1; left > 0;) left -= can_move(&(--event)->fault);
    *plan = shrinker->base;
    edo__story_to_plan(story, 0, story->count, plan);
    edo_fault *moved = story->script;
    moved[0] = event->fault;
    moved[1] = (edo_fault){0};
    uint64_t turn = index / movable, bits = edo__first_draw_of(shrinker->salt + index);
    moved->at =
        EDO_SIM_BOOT + (turn % 2 ? (edo_duration)edo__part_of(bits, (uint64_t)event->at + 1) : 0);
    moved->skip = 0;
    plan->nth_call = 1 + (turn % 2 ? bits % MOST_CALLS_PASSED : turn / 2);
    return true;
}

static void move_one(struct shrinker *shrinker) {
    struct edo__plan plan;
    if (shrinker->story->count < 2) return;
    shrinker->batch.plan = plan_move;
    if (find_one(shrinker, &plan)) try_story(shrinker, plan, shrinker->story->forces_schedule);
    shrinker->batch.plan = plan_cut;
}

/* The search is for a stall, or else for a switch. */
static void reduce(struct shrinker *shrinker, edo_instant deadline, bool stalls) {
    edo_duration fifth = (deadline - edo__real_now()) / 5;
    shrinker->deadline = deadline - 4 * fifth;
    shrinker->seeds_per_cut = 1;
    if (end_of_suspects(shrinker->story, stalls) > 0) cut_every_width(shrinker);
    shrinker->deadline = deadline - fifth;
    search_for_one(shrinker, stalls);
    shrinker->deadline = deadline;
    shrinker->seeds_per_cut = 1;
    while (shrinker->seeds_per_cut <= MAX_SEEDS_PER_CUT && has_time(&shrinker->batch) &&
           !edo__interruption()) {
        if (cut_every_width(shrinker)) continue;
        if (shrinker->seeds_per_cut == 1) move_one(shrinker);
        shrinker->seeds_per_cut *= SEEDS_FACTOR;
    }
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
    reduce(&shrinker, start + TIME_FOR_FAULTS, end_of_suspects(shrinker.story, true) > 0);
    struct edo__plan plan = shrinker.base;
    edo__story_to_plan(shrinker.story, 0, 0, &plan);
    struct edo__story *faults_alone = shrinker.story;
    if (plan.switches || !try_story(&shrinker, plan, true)) return faults_alone;
    shrinker.spare = edo__sim_new(sizeof(struct edo__story));
    reduce(&shrinker, start + TIME_FOR_ALL, false);
    /* Switches that there was no time to rule out would only bury the faults. Beside a stall, most
     * only keep the later draws in place. */
    size_t most = end_of_suspects(faults_alone, true) ? MAX_SWITCHES_BESIDE_STALL : MAX_SWITCHES;
    return shrinker.story->count > faults_alone->count + most ? faults_alone : shrinker.story;
}
