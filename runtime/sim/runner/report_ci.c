/* Reports as JUnit XML and as TAP, with one case for each test. */
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/report.h"

#include <stdlib.h>

/* Returns what print writes. The caller frees it. */
static char *text_of(void (*print)(FILE *out, const struct edo__tally *tally),
                     const struct edo__tally *tally) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) abort();
    print(out, tally);
    (void)fclose(out);
    return text;
}

static void print_overview(FILE *out, const struct edo__tally *tally) {
    edo__print_summary(out, tally);
    edo__print_tables(out, tally);
    edo__print_gaps(out, "", &tally, 1);
}

static bool was_cut_off(const struct edo__tally *tally) {
    return tally->ending == EDO__INTERRUPTED && !tally->failed;
}

/* ---- JUnit ---- */

static void write_between(FILE *out, const char *before, const char *text, const char *after) {
    fputs(before, out);
    edo__print_xml(out, text, *after == '"');
    fputs(after, out);
}

static void write_goal_failure(FILE *out, const char *message) {
    write_between(out, "      <failure type=\"goals\" message=\"", message, "\">");
    write_between(out, "", message, "</failure>\n");
}

static void write_case(FILE *out, const char *program, const struct edo__tally *tally) {
    write_between(out, "    <testcase classname=\"", program, "\"");
    write_between(out, " name=\"", tally->name, "\"");
    fprintf(out, " time=\"%d.%03d\">\n", (int)(tally->took / EDO_SEC(1)),
            (int)(tally->took / EDO_MS(1) % 1000));
    if (tally->finding_count > 0) {
        char *findings = text_of(edo__print_findings, tally);
        fprintf(out, "      <failure type=\"%s\"", edo__outcome_names[tally->findings->outcome]);
        write_between(out, " message=\"", tally->findings->cause, "\">");
        write_between(out, "", findings, "</failure>\n");
        free(findings);
    }
    if (edo__tally_fails_by_goals(tally)) write_goal_failure(out, edo__unmet_goals(tally));
    if (was_cut_off(tally)) fputs("      <skipped message=\"interrupted\"/>\n", out);
    char *overview = text_of(print_overview, tally);
    write_between(out, "      <system-out>", overview, "</system-out>\n    </testcase>\n");
    free(overview);
}

void edo__write_junit(FILE *out, const void *arg) {
    const struct edo__report *report = arg;
    const char *unreached = edo__unreached_goals(report);
    size_t failures = !!unreached, skipped = 0;
    for (size_t i = 0; i < report->count; i++) {
        failures += edo__tally_fails(report->tallies[i]);
        skipped += was_cut_off(report->tallies[i]);
    }
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
    write_between(out, "  <testsuite name=\"", report->program, "\"");
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
            report->count + !!unreached, failures, skipped);
    for (size_t i = 0; i < report->count; i++) write_case(out, report->program, report->tallies[i]);
    if (unreached) {
        write_between(out, "    <testcase classname=\"", report->program, "\"");
        write_between(out, " name=\"", EDO__GOALS_CASE, "\" time=\"0.000\">\n");
        write_goal_failure(out, unreached);
        fputs("    </testcase>\n", out);
    }
    fputs("  </testsuite>\n</testsuites>\n", out);
}

/* ---- TAP ---- */

void edo__write_tap(FILE *out, const void *arg) {
    const struct edo__report *report = arg;
    const char *unreached = edo__unreached_goals(report);
    fprintf(out, "TAP version 13\n1..%zu\n", report->count + !!unreached);
    edo__print_gaps(out, "# ", (const struct edo__tally *const *)report->tallies, report->count);
    for (size_t i = 0; i < report->count; i++) {
        const struct edo__tally *tally = report->tallies[i];
        fprintf(out, "%s %zu - ", edo__tally_fails(tally) ? "not ok" : "ok", i + 1);
        edo__print_tap(out, tally->name);
        fputc('\n', out);
        char *findings = text_of(edo__print_findings, tally);
        edo__print_lines(out, "# ", findings);
        free(findings);
        if (tally->ending == EDO__INTERRUPTED) fputs("Bail out! interrupted\n", out);
    }
    if (!unreached) return;
    fprintf(out, "not ok %zu - " EDO__GOALS_CASE "\n", report->count + 1);
    edo__print_lines(out, "# ", unreached);
}
