/* The totals of a test's runs: in the runner's memory, and of a size that their number does not
 * affect. */
#ifndef EDO_RUNTIME_SIM_RUNNER_TALLY_H
#define EDO_RUNTIME_SIM_RUNNER_TALLY_H

#include "runtime/sim/runner/settings.h"

enum { EDO__MAX_FINDINGS = 64, EDO__RUNS_PER_FINDING = 8 };

/* The runs that failed for one cause. */
struct edo__finding {
    edo_sim_outcome outcome;
    uint64_t place;
    const char *cause;
    uint64_t count;
    struct edo__failed_run {
        uint64_t position; /* in the whole sweep */
        const char *name;
    } runs[EDO__RUNS_PER_FINDING]; /* the earliest */

    /* About the first of them. Only `raw` is set until edo__tally_format. */
    struct edo__failure *raw;
    edo_duration elapsed;
    const char *node, *task, *details, *backtrace, *events, *replay, *story, *story_replay;
};

/* Why a sweep stopped. A merged report has the greatest value among its shards. */
enum edo__ending {
    EDO__COUNT_DONE,
    EDO__SATURATED, /* by a plateau */
    EDO__OUT_OF_SEEDS,
    EDO__OUT_OF_TIME,
    EDO__FIRST_FAILURE,
    EDO__EXHAUSTED,
    EDO__INTERRUPTED,
};

/* What a sweep could not check, so that its passing says nothing of it. */
enum edo__gap { EDO__NO_RACE_CHECK, EDO__NO_EDGES, EDO__ONE_WORKER, EDO__GAPS };

struct edo__tally {
    const char *name;
    uint64_t first_seed, settings_hash; /* shards must agree on both */
    enum edo__ending ending;
    /* If the runs ended in a plateau with their goals met, how many added no coverage; else 0. */
    uint64_t plateau;
    bool waited_for_work; /* no plateau could end it before the default amount of work was done */
    bool requires_goals;
    bool is_shard; /* and so cannot know which goals the sweep has met */
    bool has_open_draws;
    bool gaps[EDO__GAPS];
    bool gaps_unknown; /* it was merged from reports that do not list them */
    edo_duration took, work;
    uint64_t runs, failed, fingerprint;

    struct edo__finding findings[EDO__MAX_FINDINGS]; /* sorted by the position of the first run */
    size_t finding_count;
    edo_sim_goal_tally *goals; /* sorted by file, line and name */
    size_t goal_count, goal_capacity;
    size_t goals_missed; /* reached, but never met */
    uint64_t fault_counts[EDO__FAULT_KINDS], runs_with_fault[EDO__FAULT_KINDS];
    struct edo__points covered;
    uint64_t sites, edges;
};

struct edo__tally *edo__tally_new(const char *name);
/* Adds every goal that is linked into the program, as not reached. */
void edo__tally_list_goals(struct edo__tally *tally);

/* Adds a run. Returns whether coverage grew. */
bool edo__tally_add(struct edo__tally *tally, uint64_t position, const struct edo__plan *plan,
                    const struct edo__verdict *verdict);

/* Finds or inserts the site's entry. The pointer is valid until the next insertion. */
edo_sim_goal_tally *edo__tally_goal(struct edo__tally *tally, const edo_check_site *site);

/* Whether an unmet goal counts against it: they are required, and it is a whole sweep in which no
 * seed failed. */
bool edo__tally_judges_goals(const struct edo__tally *tally);
bool edo__tally_fails_by_goals(const struct edo__tally *tally);
bool edo__tally_fails(const struct edo__tally *tally); /* by a seed or by its goals */

bool edo__tally_has_gap(const struct edo__tally *tally, enum edo__gap gap);

/* For merge.c, which has parts of a tally but no verdict. */
void edo__tally_add_goal(struct edo__tally *tally, const edo_sim_goal_tally *more);
bool edo__tally_add_points(struct edo__tally *tally, size_t word, uint64_t bits);
void edo__tally_add_finding(struct edo__tally *tally, const struct edo__finding *more);

/* Fills in the findings' strings. It maps memory, so call it after the last fork. */
void edo__tally_format(struct edo__tally *tally, const struct edo__settings *settings);

/* Such details end with the access or the run that the backtrace belongs to. */
static inline bool edo__details_come_first(edo_sim_outcome outcome) {
    return outcome == EDO_SIM_RACE || outcome == EDO_SIM_DIVERGED;
}

#endif
