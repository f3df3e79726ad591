/* A program's tallies, for people and for other programs. */
#ifndef EDO_RUNTIME_SIM_RUNNER_REPORT_H
#define EDO_RUNTIME_SIM_RUNNER_REPORT_H

#include "runtime/sim/runner/tally.h"

#include <stdio.h>

struct edo__report {
    const char *program;
    uint64_t shard, shards; /* as in the settings */
    bool leaves_tests_out;
    bool was_cut_short; /* before all the chosen tests had run */
    struct edo__tally **tallies;
    size_t count, capacity;
};

/* ---- report.c: text ---- */

extern const char *const edo__outcome_names[EDO_SIM_RACE + 1];
extern const char *const edo__ending_names[EDO__INTERRUPTED + 1];
extern const char *const edo__goal_kind_names[EDO_CHECK_MINIMIZE + 1]; /* NULL for other checks */
extern const char *const edo__gap_names[EDO__GAPS];

/* As in `in task 3 on node a at 1.2 s`. */
const char *edo__finding_context(const struct edo__finding *finding);

/* Why a tally fails by its goals. */
const char *edo__unmet_goals(const struct edo__tally *tally);

void edo__print_summary(FILE *out, const struct edo__tally *tally); /* one line */
void edo__print_tables(FILE *out, const struct edo__tally *tally);
void edo__print_findings(FILE *out, const struct edo__tally *tally);
/* One line on what these sweeps did not check, or none. */
void edo__print_gaps(FILE *out, const char *before, const struct edo__tally *const *tallies,
                     size_t count);
void edo__print_totals(FILE *out, const struct edo__report *report);

/* The program's goals, added up over its tests. */
const struct edo__tally *edo__all_goals(const struct edo__report *report);

/* Why the program fails by goals that belong to none of its tests, or NULL if it does not. Reports
 * show that as one more failed test, of this name. */
const char *edo__unreached_goals(const struct edo__report *report);
#define EDO__GOALS_CASE "the program's goals"

bool edo__report_fails(const struct edo__report *report);

/* ---- report_json.c and report_ci.c. Each takes an edo__report, and suits edo__write_file. ---- */

void edo__write_json(FILE *out, const void *arg);
void edo__write_junit(FILE *out, const void *arg);
void edo__write_tap(FILE *out, const void *arg);

/* The string fields of edo__finding, with their keys in the JSON report. */
extern const struct edo__finding_text {
    const char *key;
    size_t offset;
} edo__finding_texts[9];

/* ---- merge.c ---- */

/* Sums the JSON reports of all of a sweep's shards. Logs any error, and returns its -errno. */
int edo__merge(struct edo__report *report, char *const *paths, size_t count);

#endif
