/* The input of one simulated run, its plan, and its output, the verdict. */
#ifndef EDO_RUNTIME_SIM_CORE_PLAN_H
#define EDO_RUNTIME_SIM_CORE_PLAN_H

#include "runtime/task/task.h"

#include <edo/sim.h>

enum {
    EDO__FAULT_KINDS = EDO_INJECT_WIPE + 1,
    EDO__FAULT_MOMENTS = EDO_AT_ALLOCATION + 1,
    EDO__FAULT_GROUPS = EDO_FAULT_ALL | EDO_FAULT_ALLOCATION,
    EDO__MAX_BREAKPOINTS = 256,
    EDO__MAX_FRAMES = 40,
    EDO__MAX_GOALS = 4096,
    EDO__MAX_CHOICES = 4096,
    EDO__MAX_OUTCOMES = 256,
    EDO__COIN_PARTS = 4096, /* a coin is a choice if each side has at least one of them */
    EDO__LAST_LINES = 8,
    EDO__LINE_RINGS = 5, /* of last lines: see event_log.h */
    EDO__PLACE_NAME_SIZE = 200,
    EDO__PATH_LENGTH = 16,
    EDO__SCENES = 128,
    EDO__LAST_PREEMPTIONS = 3, /* at calls, and as many of the rarer kinds */
    EDO__POINTS = 1 << 20,
    EDO__SITE_POINTS = 1 << 16,   /* the first are check sites, and the rest edges */
    EDO__SWITCH_POINTS = 1 << 15, /* follow those; only the sweep that finds them uses them */
};

/* At each breakpoint, after so many draws, the run continues from another seed. */
struct edo__recipe {
    size_t length;
    struct edo__breakpoint {
        uint64_t draws, seed;
    } breakpoints[EDO__MAX_BREAKPOINTS]; /* by rising draws, none at 0 */
};

/* A difference from the default schedule, which ready.c defines. */
struct edo__switch {
    uint64_t after, step; /* when the task with the id `after` has been chosen `step` times */
    uint64_t to;          /* the id of the task to run next */
    uint64_t accesses;    /* that the task makes first, if it is stopped between instructions */
};

/* The places, as probe.h defines them, that a task passes from one visit of a place on. */
struct edo__code_path {
    uint64_t places[EDO__PATH_LENGTH]; /* and then zeros */
};

struct edo__probe {
    uint64_t place; /* 0 for no probe */
    enum edo__probe_mode {
        EDO__LEARN_PATH, /* from the last visit within so many `draws` */
        EDO__SEEK_PATH,  /* finds the visit of the highest rank; `salt` breaks ties */
        EDO__STRIKE,     /* `visit`, after `accesses`: a stall for `duration`, or with 0 a switch */
    } mode;
    uint64_t draws, salt, visit, accesses;
    edo_duration duration;
    struct edo__code_path path;
    uint8_t tries[EDO__SCENES]; /* so far, in each scene: a hash of where the other tasks stand */
};

/* What a probe has learnt or found. */
struct edo__sighting {
    struct edo__code_path path;
    uint64_t visit; /* from 0 */
    /* Higher the further it followed the path, and then the fewer tries its scene has had. 0 if
     * there was no visit. */
    size_t rank;
    size_t scene;
};

/* The ways in which a second run can differ from the first. */
enum {
    EDO__GARBAGE = 1,
    EDO__HEAP_ORDER = 2,
    EDO__MAPPINGS = 4,          /* stacks among them */
    EDO__THREAD_ID = 8,         /* of each node's first worker */
    EDO__NO_CYCLE_COUNTER = 16, /* reading it crashes the run */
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
    edo_sim_scheduler scheduler;
    const struct edo__switch *switches; /* if not NULL, no draw decides the schedule */
    size_t switch_count;
    struct edo__probe probe; /* only beside a script */
    uint64_t nth_call; /* if not 0, the script's faults strike this one of the calls that fit */
    unsigned workers;  /* of a node that does not set its own; 0 for the seed's */
    bool strict, threads;
    edo_duration time_limit, wall_limit, job_limit;
    uint64_t step_limit;

    /* Descriptors of memfiles that hold struct edo__draw, or 0. */
    int record_to, expected;
    /* The run takes its draws from `expected`, or compares them with it at other addresses. */
    enum { EDO__FRESH, EDO__FROM_TAPE, EDO__SECOND_RUN } mode;
    unsigned perturbs;   /* in a second run */
    uint64_t diverge_at; /* the draw at which a second run ends as if it differed, or 0 */
    int transcript;      /* a memfile, or 0: see transcript.h */

    int event_log;      /* a memfile, or 0 */
    bool notes_in_full; /* every operation, beside the events that are always noted */
    bool lists_choices;
    bool prints_log;
    int print_level;    /* of the trace */
    bool silent;        /* a fork's output is thrown away */
    bool spares_stdout; /* what a fork writes there goes to stderr */

    uint64_t break_at; /* the draw at which to stop in the debugger, as at a failure; or 0 */
    bool in_place;     /* in the program's own process, not in a fork */
    /* Called with the verdict complete, perhaps in a signal handler. It must not return. */
    void (*failed)(const struct edo__plan *plan);
};

/* A line of a race's report, and the backtrace that goes with it. */
struct edo__race_part {
    char text[EDO__TASK_LABEL_SIZE + 128];
    size_t frame_count;
    const char *frames[12];
};

struct edo__race {
    const void *variable; /* if the memory is a static one */
    struct edo__race_part memory, accesses[2];
};

/* Who did what, and the backtrace. */
struct edo__witness {
    char text[400];
    size_t frame_count;
    const char *frames[20];
    char backtrace[2048]; /* once frame_count is 0 */
};

/* Of the canary's two runs. The second's process names the frames. */
struct edo__divergence {
    uint64_t draw;
    char source[320];
    struct edo__difference {
        struct edo__witness witness; /* without text if there is none */
        edo_duration elapsed;
        char how[400]; /* whole lines */
    } differences[2];  /* the first in a transfer, and the first in the log */
    struct edo__witness first, second;
};

/* Where the program is: addresses in its code, the innermost first, and then NULLs. */
struct edo__place {
    const char *frames[4];
};

/* The places that are to be named in a failure's details, each at the end of a line. */
struct edo__places {
    size_t count;
    struct {
        size_t offset;
        struct edo__place place;
    } all[24];
};

/* The places that held most of a node's memory, largest first, up to one without bytes. */
enum { EDO__HOLDER_FRAMES = 10 };
struct edo__holders {
    struct edo__holder {
        uint64_t bytes, blocks;
        const char *frames[EDO__HOLDER_FRAMES]; /* innermost first, up to a NULL */
    } all[24];
};

struct edo__failure {
    edo_sim_outcome outcome;
    bool needs_real_time; /* the watchdog ended it */
    uint64_t lines_noted[EDO__LINE_RINGS];
    /* These two are the same in seeds that fail alike. */
    uint64_t place;
    char cause[400];

    edo_duration elapsed;
    char node[EDO_MAX_NAME + 1], task[EDO__TASK_LABEL_SIZE]; /* empty between steps */
    unsigned drawn_workers; /* that the seed gave that node, or the nodes; or 0 */
    size_t frame_count;
    const char *frames[EDO__MAX_FRAMES];
    /* Whole lines. The backtrace stands here once frame_count is 0. */
    char details[2048], backtrace[4096];
    struct edo__last_line {
        uint64_t number;
        char text[320];
    } last_lines[EDO__LINE_RINGS][EDO__LAST_LINES];
    struct edo__places places;
    struct edo__holders holders; /* they become lines of the details along with the backtrace */
    /* Oldest first. Their addresses become text with the backtrace. */
    size_t preemption_count;
    struct edo__preemption {
        uint64_t lines_before, order;
        edo_duration at;
        char node[EDO_MAX_NAME + 1];
        uint64_t task, by; /* by is 0 for a stall */
        const void *where;
        char name[EDO__PLACE_NAME_SIZE]; /* of that place if it is a command's, or empty */
    } preemptions[2 * EDO__LAST_PREEMPTIONS];
    struct edo__race race; /* becomes text along with the backtrace */
    struct edo__divergence divergence;
};

struct edo__goal {
    const edo_check_site *site;
    bool met;
    int64_t best;
    uint64_t draws; /* that had been made when it was met, or got its best */
};

/* A draw with at most EDO__MAX_OUTCOMES outcomes, which an exhaustive search can enumerate. */
struct edo__choice {
    uint64_t draw;
    uint16_t outcomes, taken;
};

struct edo__points {
    uint64_t words[(EDO__POINTS + EDO__SWITCH_POINTS) / 64];
};

enum edo__phase { EDO__NO_STEPS, EDO__IN_STEP, EDO__IN_JOB };

/* In a sweep it is shared with the parent, which reads the first two while the run lasts. A run
 * that passes and has little to tell touches only the first page. */
struct edo__verdict {
    _Atomic uint64_t steps;
    _Atomic(enum edo__phase) phase;

    bool concluded;
    int result;
    uint64_t draws, fingerprint;
    edo_duration elapsed;
    edo_duration work; /* see work.h */
    uint64_t fault_counts[EDO__FAULT_KINDS];
    struct edo__sighting sighting;
    size_t goal_count;
    size_t choice_count;  /* may be more than are listed */
    bool has_open_draws;  /* with too many outcomes to list */
    bool had_parallelism; /* some node had two tasks that could run at once */
    uint64_t novel_at;    /* the draws made when the last novel point was covered, or 0 */

    struct edo__failure failure;
    struct edo__goal goals[EDO__MAX_GOALS];
    struct edo__choice choices[EDO__MAX_CHOICES];
    struct edo__points novel;
};

/* Clears a verdict that is all zeros or has been used, without touching pages that the run did not.
 */
void edo__verdict_reset(struct edo__verdict *verdict);

/* How a seed schedules. No draw decides it, so it is the same for a seed's recipes. */
struct edo__style {
    edo_sim_scheduler scheduler; /* for EDO_SCHEDULER_MIXED */
    unsigned workers;
    /* A uniform schedule looks for another task at one preemption point in 2^this. */
    unsigned preemption_shift;
    bool preempts_at_accesses;
    bool steps; /* it stops between instructions, which ties the run to the binary */
    /* Every placement and every switch at a call or an atomic is an outcome of a draw, and there
     * are no other switches. An exhaustive search needs such a seed. */
    bool enumerable;
};

struct edo__style edo__style_of(uint64_t seed);

static inline bool edo__is_numeric(edo_check_kind kind) {
    return kind == EDO_CHECK_MAXIMIZE || kind == EDO_CHECK_MINIMIZE;
}

static inline bool edo__beats(edo_check_kind kind, int64_t value, int64_t best) {
    return kind == EDO_CHECK_MAXIMIZE ? value > best : kind == EDO_CHECK_MINIMIZE && value < best;
}

/* The watchdog sends this to a run whose step takes too long. */
#define EDO__WATCHDOG_SIGNAL SIGXCPU

#endif
