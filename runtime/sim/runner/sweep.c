/* Runs a test's seeds, and gathers their verdicts into a report. */
#include "runtime/sim/failure.h"
#include "runtime/sim/runner/explain.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/in_place.h"
#include "runtime/sim/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CAUSES = 16, SEEDS_PER_CAUSE = 8 };

/* The seeds that failed alike. */
struct cause {
    struct edo__failure first;
    uint64_t count, seeds[SEEDS_PER_CAUSE];
};

struct sweep {
    struct edo__batch batch;
    struct edo__settings settings;
    edo_sim_report report;
    size_t cause_count;
    struct cause causes[MAX_CAUSES];
};

static bool plan_seed(struct edo__batch *batch, uint64_t index, struct edo__plan *plan) {
    const struct edo__settings *settings = &EDO__CONTAINER(batch, struct sweep, batch)->settings;
    *plan = settings->plan;
    plan->seed += index;
    return index < settings->seeds;
}

static void file_failure(struct sweep *sweep, uint64_t seed, const struct edo__failure *failure) {
    size_t i = 0;
    while (i < sweep->cause_count && strcmp(sweep->causes[i].first.cause, failure->cause) != 0) i++;
    if (i == MAX_CAUSES) return;
    struct cause *cause = &sweep->causes[i];
    if (i == sweep->cause_count) sweep->causes[sweep->cause_count++].first = *failure;
    if (cause->count < SEEDS_PER_CAUSE) cause->seeds[cause->count] = seed;
    cause->count++;
}

static bool judge(struct edo__batch *batch, const struct edo__plan *plan,
                  const struct edo__verdict *verdict) {
    struct sweep *sweep = EDO__CONTAINER(batch, struct sweep, batch);
    edo_sim_report *report = &sweep->report;
    report->seeds_run++;
    /* A sum, so that parts of a sweep add up to the whole. Each term covers its seed. */
    report->fingerprint += verdict->fingerprint;
    if (verdict->failure.outcome == EDO_SIM_PASSED) return true;
    if (report->seeds_failed++ == 0) {
        report->failed_seed = plan->seed;
        report->outcome = verdict->failure.outcome;
    }
    file_failure(sweep, plan->seed, &verdict->failure);
    return sweep->settings.keep_going;
}

static void print_failures(const struct sweep *sweep) {
    uint64_t shown = 0;
    for (const struct cause *cause = sweep->causes; cause < sweep->causes + sweep->cause_count;
         cause++) {
        edo__explain(stderr, &sweep->settings, cause->seeds[0], &cause->first);
        shown += cause->count;
        if (cause->count == 1) continue;
        fprintf(stderr, "  %" PRIu64 " seeds failed alike:", cause->count);
        for (uint64_t i = 0; i < EDO__MIN(cause->count, SEEDS_PER_CAUSE); i++)
            fprintf(stderr, " %" PRIu64, cause->seeds[i]);
        fputs(cause->count > SEEDS_PER_CAUSE ? " ...\n" : "\n", stderr);
    }
    if (shown < sweep->report.seeds_failed)
        edo__log("%" PRIu64 " more seeds failed for other causes",
                 sweep->report.seeds_failed - shown);
}

static int run_for_debugger(struct sweep *sweep) {
    struct edo__verdict *verdict = malloc(sizeof *verdict);
    int rc = verdict ? edo__run_in_place(&sweep->settings, verdict) : -ENOMEM;
    if (rc == 0) judge(&sweep->batch, &sweep->settings.plan, verdict);
    free(verdict);
    return rc;
}

static int run_in_forks(struct sweep *sweep) {
    const struct edo__settings *settings = &sweep->settings;
    if (settings->seed_is_random && !settings->quiet)
        edo__log("no seed was given, so the first is %" PRIu64, settings->plan.seed);
    sweep->batch = (struct edo__batch){
        .jobs = (unsigned)EDO__MIN(settings->jobs, settings->seeds),
        .twice = settings->twice,
        .plan = plan_seed,
        .judge = judge,
    };
    return edo__forks_run(&sweep->batch);
}

int edo_sim_run(edo_fn test, void *arg, const edo_sim_options *options, edo_sim_report *report) {
    if (edo__simulating) EDO__FAIL(EDO_SIM_ESCAPE, "edo_sim_run was called inside a run");
    struct sweep sweep = {0};
    int rc = edo__settings_make(&sweep.settings, test, arg, options);
    if (rc < 0) return rc;
    rc = sweep.settings.plan.break_at ? run_for_debugger(&sweep) : run_in_forks(&sweep);
    if (!sweep.settings.quiet) print_failures(&sweep);
    if (rc == 0) rc = edo__settings_save(&sweep.settings);
    edo__settings_release(&sweep.settings);
    if (rc < 0) return rc;
    if (report) *report = sweep.report;
    if (report && report->seeds_failed > 0)
        edo__explain_briefly(report->failure, sizeof report->failure, &sweep.causes[0].first);
    return sweep.report.seeds_failed > 0;
}
