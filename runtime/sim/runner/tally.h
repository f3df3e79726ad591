/* What a test's runs add up to. It is all in the runner's memory, and does not grow with the runs.
 */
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

    /* About the first of them. Until edo__tally_explain there is only `raw`. */
    struct edo__failure *raw;
    edo_duration elapsed;
    const char *node, *task, *details, *backtrace, *events, *replay, *story, *story_replay;
};

enum edo__ending {
    EDO__COUNT_DONE,
    EDO__SATURATED,
    EDO__OUT_OF_SEEDS,
    EDO__OUT_OF_TIME,
    EDO__FIRST_FAILURE,
    EDO__EXHAUSTED,
    EDO__INTERRUPTED,
};

struct edo__tally {
    const char *name;
    uint64_t first_seed, planned; /* what shards must agree on */
    enum edo__ending ending;
    bool has_open_draws;
    edo_duration took;
    uint64_t runs, failed, fingerprint;

    struct edo__finding findings[EDO__MAX_FINDINGS]; /* by their first runs */
    size_t finding_count;
    edo_sim_goal_tally *goals; /* by file, line and name */
    size_t goal_count, goal_capacity;
    size_t goals_missed; /* of those that were reached */
    uint64_t fault_counts[EDO__FAULT_KINDS], runs_struck[EDO__FAULT_KINDS];
    struct edo__points covered;
    uint64_t sites, edges;
};

struct edo__tally *edo__tally_new(const char *name);
/* Adds those of the whole program, as not reached. */
void edo__tally_list_goals(struct edo__tally *tally);

/* Gives whether coverage grew. */
bool edo__tally_add(struct edo__tally *tally, uint64_t position, const struct edo__plan *plan,
                    const struct edo__verdict *verdict);

/* Adds it if it is new. Good until the next call. */
edo_sim_goal_tally *edo__tally_goal(struct edo__tally *tally, const edo_check_site *site);

/* The parts of adding, which merging shares. */
void edo__tally_add_goal(struct edo__tally *tally, const edo_sim_goal_tally *more);
bool edo__tally_add_points(struct edo__tally *tally, size_t word, uint64_t bits);
void edo__tally_add_finding(struct edo__tally *tally, const struct edo__finding *more);

/* Puts the findings into words. Call it when no more forks are to come. */
void edo__tally_explain(struct edo__tally *tally, const struct edo__settings *settings);

#endif
