/* edo_sim_run: one sweep, for a caller that reads the report itself. */
#include "runtime/sim/core/failure.h"
#include "runtime/sim/runner/entry.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/report.h"
#include "runtime/sim/runner/sweep.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>
#include <string.h>

/* What a report points to. At fixed addresses, so that equal reports are equal byte for byte. */
static struct {
    char recipe[EDO__RUN_NAME_SIZE];
    edo_sim_goal_tally goals[EDO__MAX_GOALS];
    uint64_t fault_counts[EDO__FAULT_KINDS];
} report_storage;

static const char *join_lines(const char *text, const char *between, const char *lines) {
    for (const char *end; lines && (end = strchr(lines, '\n')); lines = end + 1)
        text = edo__format("%s%s%.*s", text, between, (int)(end - lines), lines);
    return text;
}

static void report_failure(edo_sim_report *report, const struct edo__finding *finding) {
    const char *text = edo__format("%s, %s", finding->cause, edo__finding_context(finding));
    text = join_lines(text, "; ", finding->details);
    /* A check's cause names its place. */
    if (finding->outcome != EDO_SIM_CHECK) text = join_lines(text, ", from ", finding->backtrace);
    strncpy(report->failure, text, sizeof report->failure - 1);
    report->outcome = finding->outcome;
    report->failed_recipe = report_storage.recipe;
    const char *name = finding->runs[0].name;
    struct edo__recipe recipe;
    edo__parse_run(name, &report->failed_seed, &recipe);
    stpcpy(stpcpy(report_storage.recipe, recipe.length > 0 ? "" : "0@"), name);
}

static void fill_report(edo_sim_report *report, const struct edo__tally *tally) {
    memset(report, 0, sizeof *report);
    report->seeds_run = tally->runs;
    report->seeds_failed = tally->failed;
    report->fingerprint = tally->fingerprint;
    report->goals = report_storage.goals;
    report->goal_count = EDO__MIN(tally->goal_count, EDO__MAX_GOALS);
    for (size_t i = 0; i < report->goal_count; i++) report_storage.goals[i] = tally->goals[i];
    report->fault_counts = memcpy(report_storage.fault_counts, tally->fault_counts,
                                  sizeof report_storage.fault_counts);
    report->edges = tally->edges;
    report->check_sites = tally->sites;
    report->exhausted = tally->ending == EDO__EXHAUSTED;
    report->sampled = tally->has_open_draws;
    report->work = tally->work;
    if (tally->failed) report_failure(report, tally->findings);
    if (!edo__tally_fails_by_goals(tally)) return;
    report->outcome = EDO_SIM_UNMET_GOALS;
    strncpy(report->failure, edo__unmet_goals(tally), sizeof report->failure - 1);
}

/* A program may make many sweeps, and is told of each gap once. */
static void print_new_gaps(const struct edo__tally *tally) {
    static bool told[EDO__GAPS];
    bool any_new = false;
    for (enum edo__gap gap = 0; gap < EDO__GAPS; gap++) {
        if (told[gap] || !edo__tally_has_gap(tally, gap)) continue;
        told[gap] = any_new = true;
    }
    if (any_new) edo__print_gaps(stderr, "edo: ", &tally, 1);
}

static int sweep_and_report(struct edo__settings *settings, edo_sim_report *report) {
    const edo_sim_options *options = &settings->test.options;
    if (settings->seed_is_random && !options->quiet && !settings->plan.break_at)
        edo__log("no seed was given, so the first is %" PRIu64, settings->plan.seed);
    struct edo__tally *tally = edo__tally_new(NULL);
    int rc = edo__sweep(settings, tally);
    if (rc == 0) rc = edo__postmortem(settings, tally);
    edo__tally_format(tally, settings);
    if (!options->quiet) edo__print_findings(stderr, tally);
    bool cut_short = tally->ending == EDO__INTERRUPTED || edo__tally_fails_by_goals(tally) ||
                     (tally->ending == EDO__OUT_OF_SEEDS && !tally->plateau);
    if (!options->quiet && cut_short) {
        edo__print_summary(stderr, tally);
        edo__print_tables(stderr, tally);
    }
    /* A sweep that was given its seed, and passes to its end, stays silent. */
    if (!options->quiet && rc == 0 && !tally->failed && (cut_short || settings->seed_is_random))
        print_new_gaps(tally);
    if (rc == 0 && report) fill_report(report, tally);
    if (rc == 0 && tally->ending == EDO__INTERRUPTED) rc = -EINTR;
    return rc < 0 ? rc : edo__tally_fails(tally);
}

int edo_sim_run(edo_fn test, void *arg, const edo_sim_options *options, edo_sim_report *report) {
    if (edo__simulating) EDO__FAIL(EDO_SIM_ESCAPE, "edo_sim_run was called inside a run");
    if (!test) return edo__cannot("start a run without a function", -EINVAL);
    struct edo__settings settings = {.test = {.fn = test, .arg = arg}};
    if (options) settings.test.options = *options;
    edo__runner_enter(true);
    edo__interruptions_catch();
    int rc = edo__settings_complete(&settings);
    if (rc == 0) rc = sweep_and_report(&settings, report);
    edo__settings_release(&settings);
    edo__interruptions_release();
    edo__runner_leave();
    return rc;
}
