/* Running a test over many seeds. */
#ifndef EDO_SIM_SWEEP_H
#define EDO_SIM_SWEEP_H

#include <edo/check.h>
#include <edo/run.h>
#include <edo/sim/fault.h>

/* The largest edo_sim_options.jobs. */
#define EDO_MAX_JOBS 1024

/* How the next task is chosen among those that are ready. */
typedef enum {
    EDO_SCHEDULER_MIXED, /* by the seed: uniform in half of them, each of the others in a quarter */
    EDO_SCHEDULER_UNIFORM,
    EDO_SCHEDULER_PCT,    /* by random priorities, which drop at a few random steps */
    EDO_SCHEDULER_STARVE, /* one task or node at a time has to let all others go first */
} edo_sim_scheduler;

/* Which runs are made. */
typedef enum {
    EDO_SEARCH_SEEDS,
    /* Branches off where a run met a new goal, covered a new edge or beat a numeric goal. */
    EDO_SEARCH_EXPLORE,
    /* Every order of tasks, both results of each edo_random_bool, and each outcome of a draw that
     * has up to 256. */
    EDO_SEARCH_EXHAUSTIVE,
} edo_sim_search;

typedef struct {
    uint64_t seed; /* the first seed, then seed + 1, ... */
    bool has_seed; /* only needed for seed 0; without a seed: random, and printed */
    /* How many. By default max_seeds, or fewer once the runs have done 10 s of work, every goal
     * seen so far is met, and `plateau` in a row have added no coverage. */
    uint64_t seeds;
    unsigned jobs;   /* seeds in parallel; default: the CPUs this process may use */
    unsigned faults; /* EDO_FAULT_*, 0 for none; a seed enables a random subset of families */
    edo_duration time_limit; /* virtual; passing a limit fails the seed; default: 24 hours */
    edo_duration wall_limit; /* real time that one step may take; default: 60 s */
    uint64_t step_limit;     /* default: 100 million */
    bool check_determinism;  /* run each seed twice and compare every draw */
    bool strict;             /* a libc clock or entropy read (but GRND_INSECURE) fails the seed */
    bool keep_going;         /* do not stop at the first failing seed */
    bool quiet;              /* print nothing but complaints about bad input */
    edo_duration job_limit;  /* wall_limit for a blocking job; default: a sixth of wall_limit */
    /* If not NULL, these faults strike in place of the automatic ones. A record whose kind is 0
     * ends the array. */
    const edo_fault *script;

    edo_sim_scheduler scheduler;
    edo_sim_search search;
    /* If given, it may end the sweep however little work was done. Default: 10, and 100 once a node
     * has had tasks on two threads. */
    uint64_t plateau;
    uint64_t max_seeds; /* default: 1,000; for an exhaustive search, 100,000 */
    /* Real time after which no seed is begun. With no other bound, the sweep runs until then. */
    edo_duration time_budget;
    const char *seed_list;   /* "3,17,0x2a": these, in place of a range */
    const char *regressions; /* a file of seeds and recipes that run first */

    /* With any of these four, the sweep makes a single run. */
    const char *recipe;      /* "count@seed,count@seed": after count draws, go on from seed */
    const char *record_tape; /* a file to write every draw to */
    const char *replay_tape; /* a file to take every draw from */
    const char *story;       /* a file that `shrink` wrote */

    /* Files to write about the first failure: its few faults and task switches that matter, and its
     * timeline as a page and for Perfetto. If nothing fails, the timelines show the first run. */
    const char *shrink, *html, *perfetto;

    /* pthread_create and thrd_create start simulated threads, instead of failing the seed. */
    bool threads;
    /* These two are as in edo_options, for each node that does not set its own. */
    unsigned workers; /* default: 1 to 8, by the seed */
    /* Default: 256 KiB for the test and for tasks, and 8 MiB for a node's main, which may be a
     * program's. */
    size_t stack_size;
    /* Called in each seed's process, before the test. All nodes use the tables. */
    void (*wrap_providers)(edo_providers *providers, void *arg);
    void *wrap_arg;
    /* The sweep fails if its runs came across a goal and none met it. If edo_sim_main runs all of
     * its tests so, it also fails for a goal that none came across. A replay ignores this. */
    bool require_goals;
    /* These two are as in edo_options, for every node. */
    EDO__NEW_WORD bool migratable;
    bool pin_workers;
    uint64_t reserved[11];
} edo_sim_options;

/* How a run ended. */
typedef enum {
    EDO_SIM_PASSED,
    EDO_SIM_RESULT,   /* the test or a node's main returned non-zero, or a node exited so */
    EDO_SIM_CHECK,    /* EDO_ALWAYS or EDO_UNREACHABLE; the text holds the check's name */
    EDO_SIM_CRASH,    /* a signal, abort(), exit(), a stack overflow or a sanitizer's report */
    EDO_SIM_DEADLOCK, /* a cycle of waits, libc's lock held across a wait, or nothing can run */
    EDO_SIM_LIMIT,
    EDO_SIM_DIVERGED, /* check_determinism, or a run that differs from its tape */
    EDO_SIM_ESCAPE,   /* strict mode, a nested edo_run, a thread, or a call that is not simulated */
    EDO_SIM_RACE,     /* a data race, in a program that was built with edo-sim-race */
    EDO_SIM_UNMET_GOALS, /* of a whole sweep with require_goals; no seed has failed */
} edo_sim_outcome;

/* How one goal fared over a sweep. */
typedef struct {
    edo_check_site site;
    uint64_t reached, met; /* in how many runs */
    int64_t best;          /* of a numeric goal that was reached */
    uint64_t reserved[2];
} edo_sim_goal_tally;

/* The same for any number of jobs: without keep_going it covers the seeds up to failed_seed. */
typedef struct {
    uint64_t seeds_run;
    uint64_t seeds_failed;
    uint64_t failed_seed;    /* the earliest in seed order */
    uint64_t fingerprint;    /* of every draw and its virtual time, over the seeds in order */
    edo_sim_outcome outcome; /* of failed_seed */
    char failure[512];       /* why it failed; the same text on replay */
    /* What these point to lasts until the next sweep. */
    const char *failed_recipe;       /* replays that failure; NULL if no seed failed */
    const edo_sim_goal_tally *goals; /* all of the program's, by file and line */
    size_t goal_count;
    const uint64_t *fault_counts; /* by edo_fault_kind, with the total at EDO_INJECT_ANY */
    uint64_t edges, check_sites;  /* covered */
    bool exhausted;               /* an exhaustive search has tried every path */
    bool sampled; /* but some draws, such as latencies, had too many outcomes to try all */
    /* The CPU time that the runs take on a nominal machine, from counts of what they did. */
    edo_duration work;
    uint64_t reserved[24];
} edo_sim_report;

/* Runs test once per seed, each in a forked process, as the root task of a node named "test" that
 * crash and clock faults spare. When test returns, faults stop, paused nodes resume, none boots,
 * and the tasks that are left are aborted and awaited, their results ignored. Returns 0, 1 if a
 * seed failed or a required goal was not met, or a negative errno, whose reason goes to stderr.
 * report may be NULL. EDO_SEED=n in the environment, read at every call, runs that seed alone. */
EDO_API int edo_sim_run(edo_fn test, void *arg, const edo_sim_options *options,
                        edo_sim_report *report);

#endif
