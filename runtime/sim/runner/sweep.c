/* Chooses a test's runs, and when to stop. */
#include "runtime/sim/runner/sweep.h"

#include "runtime/sim/core/coverage.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/table.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/in_place.h"
#include "runtime/sim/runner/search.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TERMINAL_PERIOD EDO_MS(100)
#define LOG_PERIOD EDO_SEC(10)
#define SLOW_RUN EDO_SEC(2)

/* Most bugs leave no sign in coverage, so by default a plateau counts only after this much. */
#define DEFAULT_WORK EDO_SEC(10)

/* Two tasks that run at once can fail in one seed of twenty, with no sign of it in coverage. */
enum { DEFAULT_PLATEAU = 10, DEFAULT_PARALLEL_PLATEAU = 100 };

struct sweep {
    struct edo__batch batch;
    const struct edo__settings *settings;
    const edo_sim_options *options;
    struct edo__tally *tally;
    struct edo__recipe recipe;            /* of the run that is being started */
    struct edo__exploration *exploration; /* or NULL */
    struct edo__paths paths;
    uint64_t runs_since_new_coverage;
    edo_duration work_left; /* until a plateau may end it; regressions do none of it */
    bool coverage_changed, had_parallelism;

    edo_instant began, next_progress;
    bool on_terminal, progress_shown;
};

/* ---- Choosing runs ---- */

/* A run's position in the whole sweep, regressions first. A shard makes every n-th run. */
static uint64_t position_of(const struct edo__settings *settings, uint64_t index) {
    assert(!settings->shards || settings->shard < settings->shards);
    return settings->shards ? settings->shard + index * settings->shards : index;
}

/* Copies the coverage so far into edo__known_points, which later forks inherit. */
static void share_coverage(struct sweep *sweep) {
    const uint64_t *covered = sweep->tally->covered.words;
    /* A page that is never written costs a fork nothing. */
    for (size_t i = 0; sweep->coverage_changed && i < EDO__COUNT(edo__known_points.words); i++) {
        if (edo__known_points.words[i] != covered[i]) edo__known_points.words[i] = covered[i];
    }
    sweep->coverage_changed = false;
}

static bool explore(struct sweep *sweep, uint64_t number, bool all_judged, uint64_t *seed) {
    if (number % EDO__GENERATION == 0) {
        if (!all_judged) return false;
        share_coverage(sweep);
        edo__explore_next_generation(sweep->exploration, *seed, number);
    }
    const struct edo__branch *branch = &sweep->exploration->generation[number % EDO__GENERATION];
    *seed = branch->seed;
    sweep->recipe = branch->recipe;
    return true;
}

static bool choose(struct sweep *sweep, uint64_t number, bool all_judged, uint64_t *seed) {
    const struct edo__settings *settings = sweep->settings;
    if (sweep->exploration) return explore(sweep, number, all_judged, seed);
    share_coverage(sweep);
    if (sweep->options->search) return edo__paths_next(&sweep->paths, number, seed, &sweep->recipe);
    assert(!settings->listed.count || number < settings->listed.count);
    if (settings->listed.count > 0)
        return edo__parse_run(settings->listed.names[number], seed, &sweep->recipe);
    sweep->recipe.length = 0;
    if (settings->recipe.length > 0) sweep->recipe = settings->recipe;
    *seed += number;
    return true;
}

static bool plan_run(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    struct sweep *sweep = EDO__CONTAINER(batch, struct sweep, batch);
    const struct edo__run_names *regressions = &sweep->settings->regressions;
    const edo_sim_options *options = sweep->options;
    assert(index >= sweep->tally->runs); /* no run is planned after it was judged */
    uint64_t position = position_of(sweep->settings, index);
    *plan = sweep->settings->plan;
    plan->recipe = &sweep->recipe;
    if (position < regressions->count)
        return edo__parse_run(regressions->names[position], &plan->seed, &sweep->recipe);
    uint64_t number = position - regressions->count;
    if (number >= options->seeds) return false;
    if (options->time_budget && number > 0 &&
        edo__real_now() - sweep->began >= options->time_budget) {
        sweep->tally->ending = EDO__OUT_OF_TIME;
        return false;
    }
    plan->lists_choices = options->search == EDO_SEARCH_EXHAUSTIVE;
    return choose(sweep, number, index == sweep->tally->runs, &plan->seed);
}

/* ---- Judging them ---- */

static uint64_t plateau_of(const struct sweep *sweep) {
    if (sweep->options->plateau) return sweep->options->plateau;
    return sweep->had_parallelism ? DEFAULT_PARALLEL_PLATEAU : DEFAULT_PLATEAU;
}

static bool judge(struct edo__batch *batch, const struct edo__plan *plan,
                  const struct edo__verdict *verdict) {
    struct sweep *sweep = EDO__CONTAINER(batch, struct sweep, batch);
    struct edo__tally *tally = sweep->tally;
    assert(!tally->failed || sweep->options->keep_going);
    assert(!plan->lists_choices || tally->runs >= sweep->settings->regressions.count);
    uint64_t position = position_of(sweep->settings, tally->runs);
    uint64_t regressions = sweep->settings->regressions.count;
    if (sweep->exploration) edo__explore_goals(sweep->exploration, tally, plan, verdict);
    bool grew = edo__tally_add(tally, position, plan, verdict);
    if (sweep->exploration && grew) edo__explore_coverage(sweep->exploration, plan, verdict);
    if (plan->lists_choices)
        edo__paths_branch(&sweep->paths, position - regressions, plan, verdict);
    sweep->coverage_changed |= grew;
    sweep->had_parallelism |= verdict->had_parallelism;
    sweep->runs_since_new_coverage =
        grew || position < regressions ? 0 : sweep->runs_since_new_coverage + 1;
    bool is_level = !tally->goals_missed && sweep->runs_since_new_coverage >= plateau_of(sweep);
    tally->plateau = is_level && sweep->settings->open_ended ? sweep->runs_since_new_coverage : 0;

    edo_duration work = edo__work_of(plan, verdict);
    if (plan->mode == EDO__SECOND_RUN) work = edo__add_saturating(work, work);
    tally->work = edo__add_saturating(tally->work, work);
    if (position >= regressions) sweep->work_left -= EDO__MIN(sweep->work_left, work);

    if (tally->failed && !sweep->options->keep_going)
        tally->ending = EDO__FIRST_FAILURE;
    else if (tally->plateau && sweep->work_left == 0)
        tally->ending = EDO__SATURATED;
    else
        return true;
    return false;
}

/* ---- Progress ---- */

/* Says why the count of runs stands still. */
static const char *describe_slow_run(const struct edo__progress *run, char *text, size_t size) {
    if (run->age < SLOW_RUN) return "";
    if (run->stalled >= SLOW_RUN)
        (void)snprintf(text, size, "; seed %" PRIu64 " has been in one step for %" PRId64 " s",
                       run->seed, run->stalled / EDO_SEC(1));
    else
        (void)snprintf(text, size, "; seed %" PRIu64 " is at step %" PRIu64 " after %" PRId64 " s",
                       run->seed, run->steps, run->age / EDO_SEC(1));
    return text;
}

static bool show_progress(struct edo__batch *batch) {
    struct sweep *sweep = EDO__CONTAINER(batch, struct sweep, batch);
    const struct edo__tally *tally = sweep->tally;
    edo_instant now = edo__real_now();
    if (now < sweep->next_progress) return true;
    sweep->next_progress = now + (sweep->on_terminal ? TERMINAL_PERIOD : LOG_PERIOD);
    sweep->progress_shown = true;
    char slow[100];
    fprintf(stderr,
            "%s%.24s: %" PRIu64 " runs in %" PRId64 " s, %" PRIu64 " failed, %zu goals unmet%s%s",
            sweep->on_terminal ? "\r" : "", tally->name ? tally->name : "edo", tally->runs,
            (now - sweep->began) / EDO_SEC(1), tally->failed, tally->goals_missed,
            describe_slow_run(&batch->oldest, slow, sizeof slow),
            sweep->on_terminal ? "\033[K" : "\n");
    return true;
}

static int run_in_forks(struct sweep *sweep) {
    const struct edo__settings *settings = sweep->settings;
    const edo_sim_options *options = sweep->options;
    const char *terminal = secure_getenv("TERM");
    sweep->on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    sweep->next_progress = sweep->began + (sweep->on_terminal ? TERMINAL_PERIOD : LOG_PERIOD);
    sweep->batch = (struct edo__batch){
        .jobs = options->jobs,
        .check_determinism = options->check_determinism,
        .second_run_argv = settings->second_run_argv,
        .test_number = settings->number,
        .plan = plan_run,
        .judge = judge,
        .tick = options->quiet || options->seeds == 1 || settings->plan.print_level ? NULL
                                                                                    : show_progress,
    };
    int rc = edo__forks_run(&sweep->batch);
    if (sweep->progress_shown && sweep->on_terminal) fputs("\r\033[K", stderr);
    return rc;
}

static uint64_t mix_names(uint64_t hash, const struct edo__run_names *list) {
    for (size_t i = 0; i < list->count; i++)
        hash = edo__text_key(hash, list->names[i], strlen(list->names[i]) + 1);
    return edo__mix(hash, list->count);
}

/* A hash of the settings that shards must share. It has 48 bits, so that a double holds it. */
static uint64_t hash_settings(const struct edo__settings *settings) {
    const struct edo__plan *plan = &settings->plan;
    const uint64_t parts[] = {settings->test.options.seeds,
                              settings->test.options.check_determinism,
                              plan->faults,
                              plan->scheduler,
                              plan->strict,
                              plan->threads,
                              (uint64_t)plan->time_limit,
                              plan->step_limit};
    uint64_t hash = mix_names(mix_names(1, &settings->regressions), &settings->listed);
    for (size_t i = 0; i < EDO__COUNT(parts); i++) hash = edo__mix(hash, parts[i]);
    return hash >> 16;
}

int edo__sweep(struct edo__settings *settings, struct edo__tally *tally) {
    const edo_sim_options *options = &settings->test.options;
    assert(tally->runs == 0);
    assert(options->seeds > 0);
    assert(!settings->shards || options->search == EDO_SEARCH_SEEDS);
    struct sweep sweep = {.settings = settings,
                          .options = options,
                          .tally = tally,
                          .work_left = options->plateau ? 0 : DEFAULT_WORK,
                          .coverage_changed = true,
                          .began = edo__real_now()};
    share_coverage(&sweep);
    edo__tally_list_goals(tally);
    if (options->search == EDO_SEARCH_EXPLORE)
        sweep.exploration = edo__sim_new(sizeof *sweep.exploration);
    tally->first_seed = settings->plan.seed;
    tally->waited_for_work = sweep.work_left > 0;
    tally->requires_goals = options->require_goals;
    tally->is_shard = settings->shards > 0;
    tally->settings_hash = hash_settings(settings);
    tally->ending = settings->open_ended ? EDO__OUT_OF_SEEDS : EDO__COUNT_DONE;
    if (options->search == EDO_SEARCH_EXHAUSTIVE) {
        edo__paths_begin(&sweep.paths, settings->plan.seed, options->seeds);
        tally->ending = EDO__EXHAUSTED;
    }
    int rc =
        settings->plan.break_at ? edo__run_in_place(settings, tally, NULL) : run_in_forks(&sweep);
    tally->took = edo__real_now() - sweep.began;
    if (tally->ending == EDO__EXHAUSTED && sweep.paths.incomplete)
        tally->ending = EDO__OUT_OF_SEEDS;
    if (rc == -EINTR) tally->ending = EDO__INTERRUPTED;
    return rc == -EINTR ? 0 : rc;
}
