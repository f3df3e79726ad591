/* Sums the shards' JSON reports into that of the whole sweep. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/runner/json.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/report.h"
#include "runtime/sim/runner/text.h"
#include "runtime/util/log.h"

#include <inttypes.h>
#include <string.h>

struct merging {
    struct edo__report *report;
    bool *seen; /* by shard */
    size_t count;
    bool is_first;
    const char *problem; /* the first */
};

static void note_problem(struct merging *merging, const char *problem) {
    if (!merging->problem) merging->problem = problem;
}

/* ---- Members. After a problem these give harmless values. ---- */

static void note_bad(struct merging *merging, const char *key) {
    note_problem(merging, edo__format("a member \"%s\" is missing or malformed", key));
}

static const char *text_if_any(const struct edo__json *object, const char *key) {
    const struct edo__json *member = edo__json_member(object, key);
    return member ? member->text : NULL;
}

static const char *text(struct merging *merging, const struct edo__json *object, const char *key) {
    const char *found = text_if_any(object, key);
    if (!found) note_bad(merging, key);
    return found ? found : "";
}

static uint64_t number(struct merging *merging, const struct edo__json *object, const char *key) {
    uint64_t found = 0;
    if (!edo__parse_number(text(merging, object, key), &found)) note_bad(merging, key);
    return found;
}

static uint64_t number_up_to(struct merging *merging, const struct edo__json *object,
                             const char *key, uint64_t limit) {
    uint64_t found = number(merging, object, key);
    if (found > limit) note_bad(merging, key);
    return found > limit ? 0 : found;
}

#define ONE_OF(merging, object, key, names) \
    one_of(merging, text_if_any(object, key), key, names, EDO__COUNT(names))
static unsigned one_of(struct merging *merging, const char *name, const char *key,
                       const char *const *names, size_t count) {
    for (unsigned i = 0; name && i < count; i++) {
        if (names[i] && strcmp(names[i], name) == 0) return i;
    }
    note_bad(merging, key);
    return 0;
}

/* ---- Parts of a test ---- */

static void add_goal(struct merging *merging, struct edo__tally *tally,
                     const struct edo__json *item) {
    edo_sim_goal_tally goal = {
        .site = {text(merging, item, "name"), text(merging, item, "file"),
                 (int)number_up_to(merging, item, "line", INT32_MAX),
                 .kind = ONE_OF(merging, item, "kind", edo__goal_kind_names)},
        .reached = number(merging, item, "reached"),
        .met = number(merging, item, "met"),
    };
    if (goal.reached && edo__is_numeric(goal.site.kind) &&
        !edo__parse_signed(text(merging, item, "best"), &goal.best))
        note_bad(merging, "best");
    edo__tally_add_goal(tally, &goal);
}

static void add_fault(struct merging *merging, struct edo__tally *tally,
                      const struct edo__json *item) {
    const char *names[EDO__FAULT_KINDS];
    for (edo_fault_kind kind = 0; kind < EDO__COUNT(names); kind++)
        names[kind] = edo_sim_fault_name(kind);
    unsigned kind = ONE_OF(merging, item, "kind", names);
    tally->fault_counts[kind] += number(merging, item, "injected");
    tally->runs_with_fault[kind] += number(merging, item, "runs");
}

static void add_finding(struct merging *merging, struct edo__tally *tally,
                        const struct edo__json *item) {
    struct edo__finding finding = {
        .outcome = ONE_OF(merging, item, "outcome", edo__outcome_names),
        .place = number(merging, item, "place"),
        .count = number(merging, item, "count"),
        .elapsed = (edo_duration)number_up_to(merging, item, "nanoseconds", INT64_MAX),
    };
    for (size_t i = 0; i < EDO__COUNT(edo__finding_texts); i++)
        *(const char **)(void *)((char *)&finding + edo__finding_texts[i].offset) =
            text_if_any(item, edo__finding_texts[i].key);
    size_t listed = 0;
    EDO__JSON_EACH (run, item, "runs") {
        if (listed < EDO__RUNS_PER_FINDING)
            finding.runs[listed++] = (struct edo__failed_run){number(merging, run, "position"),
                                                              text(merging, run, "seed")};
    }
    if (!finding.cause || !finding.replay || (finding.task && !finding.node) ||
        (finding.story && !finding.story_replay) || listed == 0 ||
        listed != EDO__MIN(finding.count, EDO__RUNS_PER_FINDING))
        note_bad(merging, "failures");
    if (!merging->problem) edo__tally_add_finding(tally, &finding);
}

/* The first release's reports have no such member. */
static void add_gaps(struct merging *merging, struct edo__tally *tally,
                     const struct edo__json *test) {
    const char *key = "not_checked";
    tally->gaps_unknown |= !edo__json_member(test, key);
    if (text_if_any(test, key)) note_bad(merging, key);
    EDO__JSON_EACH (item, test, key)
        tally->gaps[one_of(merging, item->text, key, edo__gap_names, EDO__GAPS)] = true;
}

static void add_test(struct merging *merging, struct edo__tally *tally,
                     const struct edo__json *test) {
    if (strcmp(tally->name, text(merging, test, "name")) != 0 ||
        tally->first_seed != number(merging, test, "first_seed") ||
        tally->settings_hash != number(merging, test, "plan"))
        note_problem(merging, "it has other tests, seeds or flags than the report before it");
    tally->runs += number(merging, test, "runs");
    tally->failed += number(merging, test, "failed");
    tally->fingerprint += number(merging, test, "fingerprint");
    enum edo__ending ending = ONE_OF(merging, test, "ended", edo__ending_names);
    if (ending == EDO__INTERRUPTED) note_problem(merging, "its shard was interrupted");
    tally->ending = EDO__MAX(tally->ending, ending);
    const char *required = text_if_any(test, "require_goals");
    if (required && strcmp(required, "true") != 0) note_bad(merging, "require_goals");
    tally->requires_goals |= required != NULL;
    add_gaps(merging, tally, test);
    EDO__JSON_EACH (item, test, "goals") add_goal(merging, tally, item);
    EDO__JSON_EACH (item, test, "faults") add_fault(merging, tally, item);
    EDO__JSON_EACH (item, test, "failures") add_finding(merging, tally, item);
    EDO__JSON_EACH (item, test, "points") {
        uint64_t point = 0;
        if (item->text && edo__parse_number(item->text, &point) && point < EDO__POINTS)
            edo__tally_add_points(tally, point / 64, UINT64_C(1) << point % 64);
        else
            note_bad(merging, "points");
    }
}

/* ---- A shard ---- */

static void check_header(struct merging *merging, const struct edo__json *root) {
    const char *format = text_if_any(root, "format");
    if (!root) note_problem(merging, "it is no report: its JSON is malformed or cut short");
    if (!format || strcmp(format, "edo report") != 0)
        note_problem(merging, "it is no report in JSON");
    if (number(merging, root, "version") != 1)
        note_problem(merging, "this edo reads a report of version 1 only");
    if (!text_if_any(root, "shard")) note_problem(merging, "it was not made with --shard");
    uint64_t shard = number(merging, root, "shard");
    uint64_t shards = number(merging, root, "shards");
    if (shards != merging->count || shard - 1 >= shards)
        note_problem(merging, edo__format("it is shard %" PRIu64 " of %" PRIu64
                                          ", and the reports given number %zu",
                                          shard, shards, merging->count));
    else if (merging->seen[shard - 1])
        note_problem(merging, edo__format("shard %" PRIu64 " was given twice", shard));
    else
        merging->seen[shard - 1] = true;
}

static void add_shard(struct merging *merging, const struct edo__json *root) {
    struct edo__report *report = merging->report;
    size_t index = 0;
    check_header(merging, root);
    report->leaves_tests_out = strcmp(text(merging, root, "all_tests"), "true") != 0;
    if (!edo__json_member(root, "tests")) note_bad(merging, "tests");
    EDO__JSON_EACH (test, root, "tests") {
        if (merging->problem) return;
        if (merging->is_first) {
            EDO__MAKE_ROOM(report->tallies, report->capacity, report->count);
            struct edo__tally *tally = report->tallies[report->count++] =
                edo__tally_new(text(merging, test, "name"));
            tally->first_seed = number(merging, test, "first_seed");
            tally->settings_hash = number(merging, test, "plan");
        }
        if (index < report->count) add_test(merging, report->tallies[index], test);
        index++;
    }
    EDO__JSON_EACH (goal, root, "goals_never_reached") {
        if (report->count > 0) add_goal(merging, report->tallies[0], goal);
    }
    if (index != report->count)
        note_problem(merging, "it has other tests than the report before it");
}

int edo__merge(struct edo__report *report, char *const *paths, size_t count) {
    struct merging merging = {report, edo__sim_new(count), .count = count};
    for (size_t i = 0; i < count; i++) {
        char *json = NULL;
        int rc = edo__read_text("report", paths[i], &json);
        if (rc < 0) return rc;
        merging.is_first = i == 0;
        add_shard(&merging, edo__json_parse(json));
        if (!merging.problem) continue;
        edo__log("cannot merge %s: %s", paths[i], merging.problem);
        return -EINVAL;
    }
    return 0;
}
