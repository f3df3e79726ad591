/* Reports as JSON. docs/formats.md has the format. Seeds are strings, since many readers would
 * round them, and there is no real time, so that equal sweeps give equal files. */
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/report.h"

#include <inttypes.h>

#define TEXT(key) \
    { #key, offsetof(struct edo__finding, key) }
const struct edo__finding_text edo__finding_texts[] = {
    TEXT(cause),  TEXT(node),   TEXT(task),  TEXT(details),      TEXT(backtrace),
    TEXT(events), TEXT(replay), TEXT(story), TEXT(story_replay),
};

static void write_text(FILE *out, const char *before, const char *key, const char *text) {
    fprintf(out, "%s\"%s\": ", before, key);
    edo__print_json(out, text);
}

static void write_finding(FILE *out, const struct edo__finding *finding) {
    fprintf(out,
            "{\"outcome\": \"%s\", \"place\": %" PRIu64 ", \"count\": %" PRIu64
            ", \"nanoseconds\": %" PRId64,
            edo__outcome_names[finding->outcome], finding->place, finding->count, finding->elapsed);
    for (size_t i = 0; i < EDO__COUNT(edo__finding_texts); i++)
        write_text(out, ",\n    ", edo__finding_texts[i].key,
                   *(const char *const *)(const void *)((const char *)finding +
                                                        edo__finding_texts[i].offset));
    fputs(",\n    \"runs\": [", out);
    for (uint64_t i = 0; i < EDO__MIN(finding->count, EDO__RUNS_PER_FINDING); i++) {
        fprintf(out, "%s{\"position\": %" PRIu64, i ? ", " : "", finding->runs[i].position);
        write_text(out, ", ", "seed", finding->runs[i].name);
        fputc('}', out);
    }
    fputs("]}", out);
}

static void write_goals(FILE *out, const struct edo__tally *tally, bool reached) {
    const char *comma = "";
    for (size_t i = 0; i < tally->goal_count; i++) {
        const edo_sim_goal_tally *goal = &tally->goals[i];
        if ((goal->reached > 0) != reached) continue;
        fprintf(out, "%s\n   {\"kind\": \"%s\"", comma, edo__goal_kind_names[goal->site.kind]);
        write_text(out, ", ", "name", goal->site.name);
        write_text(out, ", ", "file", goal->site.file);
        fprintf(out, ", \"line\": %d, \"reached\": %" PRIu64 ", \"met\": %" PRIu64, goal->site.line,
                goal->reached, goal->met);
        if (reached && edo__is_numeric(goal->site.kind))
            fprintf(out, ", \"best\": %" PRId64, goal->best);
        fputc('}', out);
        comma = ",";
    }
}

static void write_faults(FILE *out, const struct edo__tally *tally) {
    const char *comma = "";
    for (edo_fault_kind kind = 0; edo_sim_fault_name(kind); kind++) {
        if (!tally->fault_counts[kind]) continue;
        fprintf(out, "%s\n   {\"kind\": \"%s\", \"injected\": %" PRIu64 ", \"runs\": %" PRIu64 "}",
                comma, edo_sim_fault_name(kind), tally->fault_counts[kind],
                tally->runs_with_fault[kind]);
        comma = ",";
    }
}

static void write_gaps(FILE *out, const struct edo__tally *tally) {
    const char *comma = "";
    fputs("  \"not_checked\": [", out);
    for (enum edo__gap gap = 0; gap < EDO__GAPS; gap++) {
        if (!edo__tally_has_gap(tally, gap)) continue;
        fprintf(out, "%s\"%s\"", comma, edo__gap_names[gap]);
        comma = ", ";
    }
    fputs("],\n", out);
}

/* The members that only --merge reads. */
static void write_shard_parts(FILE *out, const struct edo__tally *tally) {
    const char *comma = "";
    fprintf(out, "  \"plan\": %" PRIu64 ", \"points\": [", tally->settings_hash);
    for (size_t point = 0; point < EDO__POINTS; point++) {
        if (!(tally->covered.words[point / 64] >> point % 64 & 1)) continue;
        fprintf(out, "%s%zu", comma, point);
        comma = ",";
    }
    fputs("],\n", out);
}

static void write_test(FILE *out, const struct edo__tally *tally, bool is_shard) {
    write_text(out, "\n {", "name", tally->name);
    fprintf(out,
            ", \"first_seed\": \"%" PRIu64 "\", \"runs\": %" PRIu64 ", \"failed\": %" PRIu64
            ", \"ended\": \"%s\",\n  \"fingerprint\": \"0x%016" PRIx64 "\", \"edges\": %" PRIu64
            ", \"check_sites\": %" PRIu64 ",\n",
            tally->first_seed, tally->runs, tally->failed, edo__ending_names[tally->ending],
            tally->fingerprint, tally->edges, tally->sites);
    if (tally->has_open_draws) fputs("  \"sampled\": true,\n", out);
    if (tally->requires_goals) fputs("  \"require_goals\": true,\n", out);
    if (edo__tally_fails_by_goals(tally)) {
        write_text(out, "  ", "goal_failure", edo__unmet_goals(tally));
        fputs(",\n", out);
    }
    if (!tally->gaps_unknown) write_gaps(out, tally);
    if (is_shard) write_shard_parts(out, tally);
    fputs("  \"goals\": [", out);
    write_goals(out, tally, true);
    fputs("],\n  \"faults\": [", out);
    write_faults(out, tally);
    fputs("],\n  \"failures\": [", out);
    for (size_t i = 0; i < tally->finding_count; i++) {
        fputs(i ? ",\n   " : "\n   ", out);
        write_finding(out, &tally->findings[i]);
    }
    fputs("]}", out);
}

void edo__write_json(FILE *out, const void *arg) {
    const struct edo__report *report = arg;
    write_text(out, "{\"format\": \"edo report\", \"version\": 1, ", "program", report->program);
    fprintf(out, ", \"all_tests\": %s", report->leaves_tests_out ? "false" : "true");
    if (report->shards)
        fprintf(out, ", \"shard\": %" PRIu64 ", \"shards\": %" PRIu64, report->shard + 1,
                report->shards);
    const char *unreached = edo__unreached_goals(report);
    if (unreached) write_text(out, ",\n", "goal_failure", unreached);
    fputs(",\n\"tests\": [", out);
    for (size_t i = 0; i < report->count; i++) {
        if (i) fputc(',', out);
        write_test(out, report->tallies[i], report->shards > 0);
    }
    fputs("],\n\"goals_never_reached\": [", out);
    write_goals(out, edo__all_goals(report), false);
    fputs("]}\n", out);
}
