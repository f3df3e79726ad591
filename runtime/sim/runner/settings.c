/* Checks options, and reads the EDO_* variables. */
#include "runtime/sim/runner/settings.h"

#include "runtime/cpus.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/runner/tape.h"
#include "runtime/sim/runner/text.h"
#include "runtime/sim/spool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { DEFAULT_SEEDS = 1000, DEFAULT_STEP_LIMIT = 100000000, JOBS_PER_WALL_LIMIT = 6 };
#define DEFAULT_TIME_LIMIT EDO_SEC(86400)
#define DEFAULT_WALL_LIMIT EDO_SEC(60)

#define OR_DEFAULT(value, otherwise) ((value) ? (value) : (otherwise))

static const char *find_problem(const edo_sim_options *options) {
    if (options->faults & ~(unsigned)EDO_FAULT_ALL)
        return "faults has a bit that is no EDO_FAULT_*";
    if (options->jobs > EDO_SIM_MAX_JOBS) return "jobs is more than 1,024";
    if (options->time_limit < 0) return "time_limit is negative";
    if (options->wall_limit < 0) return "wall_limit is negative";
    if (options->job_limit < 0) return "job_limit is negative";
    if (!EDO__RESERVED_IS_ZERO(options)) return "reserved is not zero";
    for (const edo_fault *fault = options->script; fault && fault->kind; fault++) {
        if (!edo__fault_valid(fault))
            return "script holds a fault that edo_sim_inject would refuse";
    }
    return NULL;
}

static void take_options(struct edo__settings *settings, const edo_sim_options *options) {
    edo_duration wall_limit = OR_DEFAULT(options->wall_limit, DEFAULT_WALL_LIMIT);
    *settings = (struct edo__settings){
        .plan =
            {
                .seed = options->seed,
                .recipe = &settings->recipe,
                .faults = options->faults,
                .script = options->script,
                .strict = options->strict,
                .time_limit = OR_DEFAULT(options->time_limit, DEFAULT_TIME_LIMIT),
                .wall_limit = wall_limit,
                .job_limit = OR_DEFAULT(options->job_limit, wall_limit / JOBS_PER_WALL_LIMIT),
                .step_limit = OR_DEFAULT(options->step_limit, DEFAULT_STEP_LIMIT),
            },
        .seed_is_random = !options->seed && !options->has_seed,
        .seeds = OR_DEFAULT(options->seeds, DEFAULT_SEEDS),
        .jobs = OR_DEFAULT(options->jobs, EDO__MIN(edo__usable_cpus(), EDO_SIM_MAX_JOBS)),
        .twice = options->check_determinism,
        .keep_going = options->keep_going,
        .quiet = options->quiet,
        .record_tape = options->record_tape,
        .replay_tape = options->replay_tape,
    };
}

static int take_recipe(struct edo__settings *settings, const char *source, const char *text) {
    if (!text) return 0;
    bool has_seed = !settings->seed_is_random;
    const char *problem =
        edo__parse_recipe(text, &settings->recipe, &settings->plan.seed, &has_seed);
    if (problem) edo__log("%s=\"%.200s\" is not a recipe: %s", source, text, problem);
    settings->seed_is_random = !has_seed;
    settings->seeds = 1;
    return problem ? -EINVAL : 0;
}

/* ---- The environment ---- */

/* One that is blank counts as unset. */
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *edo__skip_blanks(value) ? value : NULL;
}

/* 1 if it is set, 0 if not. */
static int read_number(const char *name, uint64_t least, uint64_t *out) {
    const char *value = variable(name);
    if (!value) return 0;
    if (edo__parse_number(value, out) && *out >= least) return 1;
    edo__log(
        "%s=\"%.200s\" is not a number from %d to 2^64 - 1, in decimal or as 0x and hex digits",
        name, value, (int)least);
    return -EINVAL;
}

static int read_switch(const char *name, bool *out) {
    static const char *const words[] = {"0", "1", "false", "true", "off", "on", "no", "yes"};
    const char *value = variable(name);
    if (!value) return 0;
    value = edo__skip_blanks(value);
    for (size_t i = 0; i < EDO__COUNT(words); i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(value, words[i], length) != 0 || *edo__skip_blanks(value + length))
            continue;
        *out |= i % 2;
        return 0;
    }
    edo__log("%s=\"%.200s\" is neither 1 nor 0", name, value);
    return -EINVAL;
}

static int take_environment(struct edo__settings *settings) {
    struct edo__plan *plan = &settings->plan;
    int has_seed = read_number("EDO_SEED", 0, &plan->seed);
    if (has_seed > 0) {
        settings->seed_is_random = false;
        settings->seeds = 1;
    }
    int trace_level = edo__trace_level_from_environment();
    if (trace_level > EDO__OFF) settings->jobs = 1; /* or the seeds' lines would mix */
    settings->record_tape = OR_DEFAULT(variable("EDO_RECORD_TAPE"), settings->record_tape);
    settings->replay_tape = OR_DEFAULT(variable("EDO_REPLAY_TAPE"), settings->replay_tape);
    if (has_seed < 0 || trace_level < 0 || read_number("EDO_BREAK", 1, &plan->break_at) < 0 ||
        read_switch("EDO_STRICT", &plan->strict) < 0)
        return -EINVAL;
    return take_recipe(settings, "EDO_RECIPE", variable("EDO_RECIPE"));
}

/* ---- Tapes ---- */

static int open_spool(int *out) {
    int spool = edo__spool_new();
    *out = EDO__MAX(spool, 0);
    return EDO__MIN(spool, 0);
}

static int take_tapes(struct edo__settings *settings) {
    struct edo__plan *plan = &settings->plan;
    if (settings->record_tape || settings->replay_tape) settings->seeds = 1;
    int rc = settings->record_tape ? open_spool(&plan->record_to) : 0;
    if (rc < 0 || !settings->replay_tape) return rc;
    plan->mode = EDO__FROM_TAPE;
    settings->twice = settings->seed_is_random = false; /* the tape is the first run */
    rc = open_spool(&plan->expected);
    return rc < 0 ? rc
                  : edo__tape_load(settings->replay_tape, plan->expected, &plan->seed,
                                   &settings->recipe);
}

int edo__settings_make(struct edo__settings *settings, edo_fn test, void *arg,
                       const edo_sim_options *options) {
    options = OR_DEFAULT(options, &(const edo_sim_options){0});
    const char *problem = find_problem(options);
    if (problem) edo__log("in the edo_sim_options, %s", problem);
    if (problem || !test) return -EINVAL;
    take_options(settings, options);
    settings->plan.test = test;
    settings->plan.arg = arg;
    int rc = take_recipe(settings, "recipe", options->recipe);
    if (rc == 0) rc = take_environment(settings);
    if (rc == 0) rc = take_tapes(settings);
    if (rc == 0 && settings->seed_is_random &&
        getentropy(&settings->plan.seed, sizeof(uint64_t)) < 0)
        rc = -errno;
    if (rc == 0) rc = edo__sim_prepare();
    if (rc < 0) edo__settings_release(settings);
    return rc;
}

int edo__settings_save(const struct edo__settings *settings) {
    return settings->record_tape ? edo__tape_save(settings->record_tape, &settings->plan) : 0;
}

void edo__settings_release(struct edo__settings *settings) {
    if (settings->plan.record_to) close(settings->plan.record_to);
    if (settings->plan.expected) close(settings->plan.expected);
}
