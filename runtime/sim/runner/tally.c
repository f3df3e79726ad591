/* Sums verdicts, and groups failures by cause. */
#include "runtime/sim/runner/tally.h"

#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/world.h"
#include "runtime/sim/runner/backtrace.h"
#include "runtime/sim/runner/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The linker defines these if the program has a goal. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("hidden"))) extern const edo_check_site *const __start_edo_goals[],
    *const __stop_edo_goals[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

struct edo__tally *edo__tally_new(const char *name) {
    struct edo__tally *tally = edo__sim_new(sizeof *tally);
    tally->name = name;
    return tally;
}

void edo__tally_list_goals(struct edo__tally *tally) {
    size_t count = ((uintptr_t)__stop_edo_goals - (uintptr_t)__start_edo_goals) / sizeof(void *);
    for (size_t i = 0; i < count; i++) edo__tally_goal(tally, __start_edo_goals[i]);
}

/* ---- Goals ---- */

static int compare_sites(const edo_check_site *a, const edo_check_site *b) {
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    if (order == 0) order = (a->line > b->line) - (a->line < b->line);
    return order ? order : strcmp(a->name, b->name);
}

edo_sim_goal_tally *edo__tally_goal(struct edo__tally *tally, const edo_check_site *site) {
    size_t low = 0;
    for (size_t high = tally->goal_count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = compare_sites(site, &tally->goals[middle].site);
        if (order == 0) return &tally->goals[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    EDO__MAKE_ROOM(tally->goals, tally->goal_capacity, tally->goal_count);
    edo_sim_goal_tally *goal = &tally->goals[low];
    memmove(goal + 1, goal, (tally->goal_count++ - low) * sizeof *goal);
    *goal = (edo_sim_goal_tally){.site = *site};
    return goal;
}

void edo__tally_add_goal(struct edo__tally *tally, const edo_sim_goal_tally *more) {
    edo_sim_goal_tally *goal = edo__tally_goal(tally, &more->site);
    assert(tally->goals_missed >= (size_t)(goal->reached && !goal->met));
    tally->goals_missed -= goal->reached && !goal->met;
    if (more->met && edo__is_numeric(goal->site.kind) &&
        (!goal->met || edo__beats(goal->site.kind, more->best, goal->best)))
        goal->best = more->best;
    goal->reached += more->reached;
    goal->met += more->met;
    tally->goals_missed += goal->reached && !goal->met;
}

/* ---- Failures ---- */

/* A divergence's cause holds numbers that differ from seed to seed. */
static struct edo__finding *find_alike(struct edo__tally *tally, uint64_t place,
                                       const char *cause) {
    for (size_t i = 0; i < tally->finding_count; i++) {
        struct edo__finding *finding = &tally->findings[i];
        if (finding->place == place &&
            (finding->outcome == EDO_SIM_DIVERGED || strcmp(finding->cause, cause) == 0))
            return finding;
    }
    return NULL;
}

static void add_failure(struct edo__tally *tally, uint64_t position, const struct edo__plan *plan,
                        const struct edo__failure *failure) {
    struct edo__finding *finding = find_alike(tally, failure->place, failure->cause);
    if (!finding && tally->finding_count == EDO__MAX_FINDINGS) return;
    if (!finding) {
        struct edo__failure *raw = memcpy(edo__sim_alloc(sizeof *raw), failure, sizeof *raw);
        finding = &tally->findings[tally->finding_count++];
        *finding = (struct edo__finding){raw->outcome, raw->place, raw->cause, .raw = raw};
    }
    assert(position >= finding->runs[0].position); /* verdicts arrive in order */
    char name[EDO__RUN_NAME_SIZE];
    if (finding->count < EDO__RUNS_PER_FINDING)
        finding->runs[finding->count] = (struct edo__failed_run){
            position, edo__sim_copy_text(edo__name_run(name, plan->seed, plan->recipe))};
    finding->count++;
}

static int compare_runs(const void *a, const void *b) {
    uint64_t first = ((const struct edo__failed_run *)a)->position;
    uint64_t second = ((const struct edo__failed_run *)b)->position;
    return (first > second) - (first < second);
}

static int compare_findings(const void *a, const void *b) {
    return compare_runs(((const struct edo__finding *)a)->runs,
                        ((const struct edo__finding *)b)->runs);
}

static void join_findings(struct edo__finding *finding, const struct edo__finding *more) {
    struct edo__failed_run runs[2 * EDO__RUNS_PER_FINDING] = {0};
    size_t own = EDO__MIN(finding->count, EDO__RUNS_PER_FINDING);
    memcpy(runs, finding->runs, sizeof finding->runs);
    memcpy(runs + own, more->runs, sizeof more->runs);
    qsort(runs, own + EDO__MIN(more->count, EDO__RUNS_PER_FINDING), sizeof *runs, compare_runs);
    uint64_t count = finding->count + more->count;
    if (compare_findings(more, finding) < 0) *finding = *more;
    finding->count = count;
    memcpy(finding->runs, runs, sizeof finding->runs);
}

void edo__tally_add_finding(struct edo__tally *tally, const struct edo__finding *more) {
    assert(more->count > 0);
    assert(tally->finding_count <= EDO__MAX_FINDINGS);
    struct edo__finding *finding = find_alike(tally, more->place, more->cause);
    struct edo__finding *last = &tally->findings[EDO__MAX_FINDINGS - 1];
    if (finding)
        join_findings(finding, more);
    else if (tally->finding_count < EDO__MAX_FINDINGS)
        tally->findings[tally->finding_count++] = *more;
    else if (compare_findings(more, last) < 0)
        *last = *more;
    qsort(tally->findings, tally->finding_count, sizeof *more, compare_findings);
}

/* ---- A whole verdict ---- */

bool edo__tally_add_points(struct edo__tally *tally, size_t word, uint64_t bits) {
    assert(word < EDO__COUNT(tally->covered.words));
    uint64_t novel = bits & ~tally->covered.words[word];
    if (!novel) return false;
    tally->covered.words[word] |= novel;
    if (word < EDO__POINTS / 64)
        *(word < EDO__SITE_POINTS / 64 ? &tally->sites : &tally->edges) +=
            (uint64_t)__builtin_popcountll(novel);
    return true;
}

bool edo__tally_add(struct edo__tally *tally, uint64_t position, const struct edo__plan *plan,
                    const struct edo__verdict *verdict) {
    assert(tally->failed <= tally->runs);
    assert(verdict->goal_count <= EDO__MAX_GOALS);
    tally->runs++;
    /* A sum, so that shards add up to the whole. Each term covers its seed. */
    tally->fingerprint += verdict->fingerprint;
    tally->has_open_draws |= verdict->has_open_draws;
    tally->gaps[EDO__NO_RACE_CHECK] |= !edo__race_check;
    tally->gaps[EDO__ONE_WORKER] |= plan->workers == 1;
    if (verdict->failure.outcome != EDO_SIM_PASSED) {
        tally->failed++;
        add_failure(tally, position, plan, &verdict->failure);
    }
    for (size_t kind = 0; kind < EDO__FAULT_KINDS; kind++) {
        tally->fault_counts[kind] += verdict->fault_counts[kind];
        tally->runs_with_fault[kind] += verdict->fault_counts[kind] > 0;
    }
    for (const struct edo__goal *goal = verdict->goals; goal < verdict->goals + verdict->goal_count;
         goal++)
        edo__tally_add_goal(tally,
                            &(edo_sim_goal_tally){*goal->site, 1, goal->met, .best = goal->best});
    bool grew = false;
    for (size_t word = 0; verdict->novel_at && word < EDO__COUNT(verdict->novel.words); word++)
        grew |= edo__tally_add_points(tally, word, verdict->novel.words[word]);
    return grew;
}

bool edo__tally_judges_goals(const struct edo__tally *tally) {
    return tally->requires_goals && !tally->is_shard && !tally->failed &&
           tally->ending != EDO__INTERRUPTED;
}

bool edo__tally_fails_by_goals(const struct edo__tally *tally) {
    return edo__tally_judges_goals(tally) && tally->goals_missed > 0;
}

bool edo__tally_fails(const struct edo__tally *tally) {
    return tally->failed > 0 || edo__tally_fails_by_goals(tally);
}

bool edo__tally_has_gap(const struct edo__tally *tally, enum edo__gap gap) {
    assert(gap < EDO__GAPS);
    if (tally->gaps_unknown) return false;
    /* One run that covers an edge closes that gap, and one run with another gap opens it. */
    return gap == EDO__NO_EDGES ? tally->runs > 0 && tally->edges == 0 : tally->gaps[gap];
}

/* ---- The findings' strings ---- */

/* In the form of a trace's line. */
static const char *preemption_line(const struct edo__preemption *one) {
    return edo__format("%14s %s task %" PRIu64 ": is %s%s\n", EDO__SECONDS(one->at), one->node,
                       one->task,
                       one->by ? edo__format("preempted by task %" PRIu64, one->by) : "stalled",
                       edo__at_place(one->where, one->name));
}

/* Merges the failure's ring buffers of lines, and its preemptions. */
static const char *last_lines(const struct edo__failure *failure) {
    const char *lines = "";
    uint64_t next[EDO__LINE_RINGS];
    const struct edo__preemption *preemption = failure->preemptions;
    for (size_t i = 0; i < EDO__LINE_RINGS; i++)
        next[i] = failure->lines_noted[i] - EDO__MIN(failure->lines_noted[i], EDO__LAST_LINES);
    for (;;) {
        const struct edo__last_line *oldest = NULL;
        size_t ring = 0;
        for (size_t i = 0; i < EDO__LINE_RINGS; i++) {
            const struct edo__last_line *head = &failure->last_lines[i][next[i] % EDO__LAST_LINES];
            if (next[i] == failure->lines_noted[i] || (oldest && oldest->number < head->number))
                continue;
            oldest = head;
            ring = i;
        }
        while (preemption < failure->preemptions + failure->preemption_count &&
               (!oldest || preemption->lines_before < oldest->number))
            lines = edo__format("%s%s", lines, preemption_line(preemption++));
        if (!oldest) return lines;
        lines = edo__format("%s%s\n", lines, oldest->text);
        next[ring]++;
    }
}

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static const char *workers_line(const struct edo__failure *failure) {
    unsigned count = edo__details_come_first(failure->outcome) ? 0 : failure->drawn_workers;
    return count ? edo__format("the seed gave %s %u worker%s\n",
                               *failure->node ? "the node" : "nodes", count, count > 1 ? "s" : "")
                 : "";
}

void edo__tally_format(struct edo__tally *tally, const struct edo__settings *settings) {
    const edo_sim_options *options = &settings->test.options;
    for (size_t i = 0; i < tally->finding_count; i++) {
        struct edo__finding *finding = &tally->findings[i];
        assert(!finding->replay); /* neither merged nor explained before */
        struct edo__failure *raw = finding->raw;
        edo__format_backtrace(raw);
        finding->elapsed = raw->elapsed;
        finding->node = unless_empty(raw->node);
        finding->task = unless_empty(raw->task);
        const char *details =
            raw->outcome == EDO_SIM_DIVERGED ? edo__format_divergence(raw) : raw->details;
        finding->details = unless_empty(edo__format("%s%s", details, workers_line(raw)));
        finding->backtrace = unless_empty(raw->backtrace);
        finding->events = unless_empty(last_lines(raw));
        if (options->replay_tape)
            finding->replay = edo__replay_command(settings, "replay-tape", options->replay_tape);
        else if (options->story)
            finding->replay = edo__replay_command(settings, "story", options->story);
        else
            finding->replay = edo__replay_command(settings, NULL, finding->runs[0].name);
        if (finding->story)
            finding->story_replay = edo__replay_command(settings, "story", options->shrink);
    }
}
