/* What decides a run beside its seed: the groups of faults, the scheduler and the workers. A tape
 * and a story hold them, so that they replay whatever the flags. */
#ifndef EDO_RUNTIME_SIM_RUNNER_RUN_CONFIG_H
#define EDO_RUNTIME_SIM_RUNNER_RUN_CONFIG_H

#include "runtime/sim/core/plan.h"

#include <stdio.h>

/* These return NULL, or a description of the valid values. */
const char *edo__parse_faults(const char *text, unsigned *out);
const char *edo__parse_scheduler(const char *text, edo_sim_scheduler *out);
const char *edo__parse_workers(const char *text, unsigned *out); /* 0 for "drawn" */
const char *edo__workers_text(unsigned workers);

/* The lines "seed", "faults", "scheduler" and "workers". */
void edo__run_config_write(FILE *file, const struct edo__plan *plan);

struct edo__run_config {
    struct edo__plan *plan;
    struct edo__recipe *recipe;
    bool has_seed, has_workers;
    const char *problem;
};

/* Returns whether the line is one of those four, and sets `problem` if it is malformed. A NULL
 * line marks the end of the file, where a missing seed is a problem too, and missing workers mean
 * one. */
bool edo__run_config_parse(struct edo__run_config *config, char *line);

#endif
