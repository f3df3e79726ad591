/* Reports as text. */
#include "runtime/sim/runner/report.h"

#include "runtime/sim/core/world.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>
#include <string.h>

const char *const edo__outcome_names[] = {"passed", "result",   "check",  "crash", "deadlock",
                                          "limit",  "diverged", "escape", "race"};
const char *const edo__ending_names[] = {"count",         "saturated", "cap",        "time-budget",
                                         "first-failure", "exhausted", "interrupted"};
const char *const edo__goal_kind_names[] = {[EDO_CHECK_SOMETIMES] = "sometimes",
                                            [EDO_CHECK_REACHABLE] = "reachable",
                                            [EDO_CHECK_MAXIMIZE] = "maximize",
                                            [EDO_CHECK_MINIMIZE] = "minimize"};
const char *const edo__gap_names[] = {"races", "coverage", "cores"};

#define SAY(out, before, ...) edo__print_lines(out, before, edo__format(__VA_ARGS__))

static const char *counted(uint64_t count, const char *noun) {
    return edo__format("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

/* ---- A test ---- */

static const char *which_paths(const struct edo__tally *tally) {
    if (edo__tally_has_gap(tally, EDO__ONE_WORKER)) return " on one core";
    return edo__tally_has_gap(tally, EDO__NO_RACE_CHECK) ? " with switches at calls only" : "";
}

/* It claims nothing of goals or of coverage where there were none. */
static const char *why_it_saturated(const struct edo__tally *tally) {
    const char *goals = "";
    for (size_t i = 0; i < tally->goal_count; i++) {
        if (tally->goals[i].reached) goals = ", with its goals met";
    }
    const char *level = edo__format("%" PRIu64 " in a row added no coverage", tally->plateau);
    if (!tally->waited_for_work) return edo__format(", until %s%s", level, goals);
    return edo__format(", until the default amount of work was done%s%s%s",
                       tally->edges ? " and " : "", tally->edges ? level : "", goals);
}

static const char *why_it_ended(const struct edo__tally *tally) {
    switch (tally->ending) {
    case EDO__SATURATED: return why_it_saturated(tally);
    case EDO__OUT_OF_SEEDS:
        return tally->plateau ? ", until the cap on seeds"
                              : ", and stopped at the cap with more to find";
    case EDO__OUT_OF_TIME: return ", until the time budget was spent";
    case EDO__EXHAUSTED:
        return edo__format(", which is every path%s%s", which_paths(tally),
                           tally->has_open_draws ? "; wide draws, such as latencies, were sampled"
                                                 : "");
    case EDO__INTERRUPTED: return ", until it was interrupted";
    default: return "";
    }
}

void edo__print_summary(FILE *out, const struct edo__tally *tally) {
    const char *took = tally->took ? edo__format(" in %.1f s", (double)tally->took / 1e9) : "";
    const char *failed = tally->failed ? edo__format("%" PRIu64 " of ", tally->failed) : "";
    const char *mark = tally->ending == EDO__INTERRUPTED ? "stop" : "ok  ";
    SAY(out, "", "%s %s: %s%s from seed %" PRIu64 "%s%s", edo__tally_fails(tally) ? "FAIL" : mark,
        tally->name ? tally->name : "the sweep", failed, counted(tally->runs, "run"),
        tally->first_seed, took, why_it_ended(tally));
}

static const char *goal_text(const edo_sim_goal_tally *goal) {
    return edo__format("\"%s\" at %s:%d", goal->site.name, goal->site.file, goal->site.line);
}

void edo__print_tables(FILE *out, const struct edo__tally *tally) {
    if (tally->edges || tally->sites)
        SAY(out, "       ", "covered %s",
            tally->edges ? counted(tally->edges, "edge") : counted(tally->sites, "check site"));
    const char *head = "goal          runs met   reached";
    for (size_t i = 0; i < tally->goal_count; i++) {
        const edo_sim_goal_tally *goal = &tally->goals[i];
        if (!goal->reached) continue;
        edo__print_lines(out, "       ", EDO_STEAL(head));
        bool numeric = edo__is_numeric(goal->site.kind);
        SAY(out, "       ", "%-12s %9" PRIu64 " %9" PRIu64 "  %s%s", goal->met ? "hit" : "MISSED",
            goal->met, goal->reached, goal_text(goal),
            numeric ? edo__format(", best %" PRId64, goal->best) : "");
    }
    head = "fault                 injected   in runs";
    for (edo_fault_kind kind = 1; edo_sim_fault_name(kind); kind++) {
        if (!tally->fault_counts[kind]) continue;
        edo__print_lines(out, "       ", EDO_STEAL(head));
        SAY(out, "       ", "%-20s %9" PRIu64 " %9" PRIu64, edo_sim_fault_name(kind),
            tally->fault_counts[kind], tally->runs_with_fault[kind]);
    }
}

/* ---- Failures ---- */

const char *edo__finding_context(const struct edo__finding *finding) {
    const char *when = edo__format("at %s s", EDO__SECONDS(finding->elapsed));
    return finding->task ? edo__format("in %s on node %s %s", finding->task, finding->node, when)
                         : when;
}

static void print_others(FILE *out, const struct edo__finding *finding) {
    const char *names = "";
    for (uint64_t i = 0; i < EDO__MIN(finding->count, EDO__RUNS_PER_FINDING); i++)
        names = edo__format("%s %s", names, finding->runs[i].name);
    SAY(out, "  ", "%" PRIu64 " seeds failed alike:%s%s", finding->count, names,
        finding->count > EDO__RUNS_PER_FINDING ? " ..." : "");
}

static void print_finding(FILE *out, const char *test, const struct edo__finding *finding) {
    SAY(out, "", "%s: seed %s failed: %s", test, finding->runs[0].name, finding->cause);
    edo__print_lines(out, "  ", edo__finding_context(finding));
    bool details_first = edo__details_come_first(finding->outcome);
    if (details_first) edo__print_lines(out, "  ", finding->details);
    edo__print_lines(out, "    from ", finding->backtrace);
    if (!details_first) edo__print_lines(out, "  ", finding->details);
    if (finding->outcome == EDO_SIM_RACE)
        SAY(out, "  ", "order the two with a lock, a channel or a join, or make both atomic");
    if (finding->events) fputs("  last events:\n", out);
    edo__print_lines(out, "  ", finding->events);
    if (finding->count > 1) print_others(out, finding);
    SAY(out, "", "  replay: %s", finding->replay);
    if (!finding->story) return;
    fputs("  shrunk to:\n", out);
    edo__print_lines(out, "    ", finding->story);
    SAY(out, "", "  replay that: %s", finding->story_replay);
}

const char *edo__unmet_goals(const struct edo__tally *tally) {
    assert(tally->goals_missed > 0);
    const edo_sim_goal_tally *first = tally->goals;
    while (!first->reached || first->met) first++;
    const char *others = tally->goals_missed > 1
                             ? edo__format(", nor %s", counted(tally->goals_missed - 1, "other"))
                             : "";
    return edo__format("no run met the required goal %s%s", goal_text(first), others);
}

void edo__print_findings(FILE *out, const struct edo__tally *tally) {
    if (edo__tally_fails_by_goals(tally))
        SAY(out, "", "%s: %s", tally->name ? tally->name : "edo", edo__unmet_goals(tally));
    uint64_t shown = 0;
    for (size_t i = 0; i < tally->finding_count; i++) {
        print_finding(out, tally->name ? tally->name : "edo", &tally->findings[i]);
        shown += tally->findings[i].count;
    }
    if (shown < tally->failed)
        SAY(out, "", "%s failed for further causes", counted(tally->failed - shown, "seed"));
}

/* ---- A program ---- */

const struct edo__tally *edo__all_goals(const struct edo__report *report) {
    struct edo__tally *all = edo__tally_new(NULL);
    for (size_t i = 0; i < report->count; i++) {
        for (size_t k = 0; k < report->tallies[i]->goal_count; k++)
            edo__tally_add_goal(all, &report->tallies[i]->goals[k]);
    }
    return all;
}

const char *edo__unreached_goals(const struct edo__report *report) {
    if (report->leaves_tests_out || report->was_cut_short) return NULL;
    for (size_t i = 0; i < report->count; i++) {
        if (!edo__tally_judges_goals(report->tallies[i])) return NULL;
    }
    const struct edo__tally *all = edo__all_goals(report);
    const edo_sim_goal_tally *first = NULL;
    size_t others = 0;
    for (size_t i = 0; i < all->goal_count; i++) {
        if (all->goals[i].reached) continue;
        others += first != NULL;
        if (!first) first = &all->goals[i];
    }
    if (!first) return NULL;
    return edo__format("no test came across the required goal %s%s", goal_text(first),
                       others ? edo__format(", nor %s", counted(others, "other")) : "");
}

bool edo__report_fails(const struct edo__report *report) {
    for (size_t i = 0; i < report->count; i++) {
        if (edo__tally_fails(report->tallies[i])) return true;
    }
    return edo__unreached_goals(report) != NULL;
}

void edo__print_gaps(FILE *out, const char *before, const struct edo__tally *const *tallies,
                     size_t count) {
    static const struct {
        const char *what, *remedy;
    } texts[EDO__GAPS] = {
        [EDO__NO_RACE_CHECK] = {"data races", "build with edo-sim-race"},
        [EDO__NO_EDGES] = {"edge coverage", "add -fsanitize-coverage=trace-pc"},
        [EDO__ONE_WORKER] = {"more than one core", "raise workers from 1"},
    };
    const char *list = NULL;
    for (enum edo__gap gap = 0; gap < EDO__GAPS; gap++) {
        size_t affected = 0;
        for (size_t i = 0; i < count; i++) affected += edo__tally_has_gap(tallies[i], gap);
        if (affected == 0) continue;
        list = edo__format("%s%s%s%s (%s)", list ? list : "", list ? ", " : "", texts[gap].what,
                           affected < count ? edo__format(" in %s", counted(affected, "test")) : "",
                           texts[gap].remedy);
    }
    if (list) SAY(out, before, "not checked: %s", list);
}

void edo__print_totals(FILE *out, const struct edo__report *report) {
    size_t failed = 0, stopped = 0;
    for (size_t i = 0; i < report->count; i++) {
        const struct edo__tally *tally = report->tallies[i];
        failed += edo__tally_fails(tally);
        stopped += !tally->failed && tally->ending == EDO__INTERRUPTED;
        if (edo__tally_fails(tally)) fputc('\n', out);
        edo__print_findings(out, tally);
    }
    const struct edo__tally *all = edo__all_goals(report);
    const char *head = "\ngoals that no test came across:";
    for (size_t i = 0; !report->leaves_tests_out && i < all->goal_count; i++) {
        if (all->goals[i].reached) continue;
        edo__print_lines(out, "", EDO_STEAL(head));
        edo__print_lines(out, "  ", goal_text(&all->goals[i]));
    }
    const char *unreached = edo__unreached_goals(report);
    if (unreached) SAY(out, "", "FAIL " EDO__GOALS_CASE ": %s", unreached);
    fputc('\n', out);
    edo__print_gaps(out, "", (const struct edo__tally *const *)report->tallies, report->count);
    fprintf(out, "%zu passed, %zu failed%s\n", report->count - failed - stopped,
            failed + !!unreached, edo__interruption() ? ", and the rest interrupted" : "");
}
