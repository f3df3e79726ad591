/* What one simulated run is told, and what it tells. */
#ifndef EDO_RUNTIME_SIM_PLAN_H
#define EDO_RUNTIME_SIM_PLAN_H

#include "runtime/task.h"

#include <edo/sim.h>

enum {
    EDO__FAULT_KINDS = EDO_INJECT_PHANTOM_WRITE + 1,
    EDO__MAX_BREAKPOINTS = 256,
    EDO__MAX_FRAMES = 40,
    EDO__MAX_GOALS = 4096,
};

struct edo__recipe {
    size_t length;
    struct edo__breakpoint {
        uint64_t draws, seed;
    } breakpoints[EDO__MAX_BREAKPOINTS]; /* by rising draws, none at 0 */
};

struct edo__plan {
    edo_fn test;
    void *arg;
    const edo_options *runtime_options;
    bool any_result_passes;

    uint64_t seed;
    const struct edo__recipe *recipe; /* may be NULL */
    unsigned faults;
    const edo_fault *script;
    bool strict;
    edo_duration time_limit, wall_limit, job_limit;
    uint64_t step_limit;

    /* Spools of edo__draw records, or 0. */
    int record_to, expected;
    /* The run takes its draws from `expected`, or compares them with it at other addresses. */
    enum { EDO__FRESH, EDO__FROM_TAPE, EDO__SECOND_RUN } mode;

    uint64_t break_at; /* the draw at which to stop in the debugger, or 0 */
    bool in_place;     /* in the program's own process, not in a fork */
    /* Called with the verdict complete, perhaps in a signal handler. It must not return. */
    void (*failed)(const struct edo__plan *plan);
};

enum edo__phase { EDO__NO_STEPS, EDO__IN_STEP, EDO__IN_JOB };

/* In a sweep it is shared with the parent, which reads the first two while the run lasts. */
struct edo__verdict {
    _Atomic uint64_t steps;
    _Atomic(enum edo__phase) phase;

    bool concluded;
    int result;
    uint64_t draws, fingerprint;
    edo_duration elapsed;
    uint64_t fault_counts[EDO__FAULT_KINDS];
    size_t goal_count;

    struct edo__failure {
        edo_sim_outcome outcome;
        char cause[400];                                   /* the same in seeds that fail alike */
        char context[EDO__TASK_LABEL_SIZE + EDO_MAX_NAME]; /* where and when; may be empty */
        char details[2048];                                /* whole lines */
        size_t frame_count;
        uintptr_t frames[EDO__MAX_FRAMES];
    } failure;

    struct edo__goal {
        const edo_check_site *site;
        bool met;
    } goals[EDO__MAX_GOALS];
};

void edo__verdict_reset(struct edo__verdict *verdict);

/* Performs the run on this thread. Returns 0 if it passed, or an error if it could not start. */
int edo__sim_execute(const struct edo__plan *plan, struct edo__verdict *verdict);

/* What every run of this process needs, so that its forks need not each do it. 0 or an error. */
int edo__sim_prepare(void);

/* The watchdog sends this to a run whose step takes too long. */
#define EDO__WATCHDOG_SIGNAL SIGXCPU

#endif
