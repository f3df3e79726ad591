/* Checks a test's options, fills in their defaults and makes its plan. */
#include "runtime/sim/runner/settings.h"

#include "runtime/sim/core/memfile.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/run.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/tape.h"
#include "runtime/sim/runner/text.h"
#include "runtime/util/cpus.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_MAX_SEEDS = 1000,
    DEFAULT_MAX_PATHS = 100000,
    DEFAULT_STEP_LIMIT = 100000000,
    JOBS_PER_WALL_LIMIT = 6,
};
#define DEFAULT_TIME_LIMIT EDO_SEC(86400)
#define DEFAULT_WALL_LIMIT EDO_SEC(60)

#define OR_DEFAULT(value, otherwise) ((value) ? (value) : (otherwise))

/* ---- Options ---- */

static const char *find_problem(const edo_sim_options *options) {
    if (options->faults & ~(unsigned)EDO__FAULT_GROUPS)
        return "faults has a bit that is no EDO_FAULT_*";
    if (options->jobs > EDO_MAX_JOBS) return "jobs is more than 1,024";
    if (options->workers > EDO_MAX_WORKERS) return "workers is more than 1,024";
    if (options->stack_size > EDO_MAX_STACK_SIZE) return "stack_size is more than 1 GiB";
    if (options->time_limit < 0) return "time_limit is negative";
    if (options->wall_limit < 0) return "wall_limit is negative";
    if (options->job_limit < 0) return "job_limit is negative";
    if (options->time_budget < 0) return "time_budget is negative";
    if ((unsigned)options->scheduler > EDO_SCHEDULER_STARVE)
        return "scheduler is no EDO_SCHEDULER_*";
    if ((unsigned)options->search > EDO_SEARCH_EXHAUSTIVE) return "search is no EDO_SEARCH_*";
    if (options->search == EDO_SEARCH_EXHAUSTIVE && options->scheduler > EDO_SCHEDULER_UNIFORM)
        return "an exhaustive search needs the uniform scheduler";
    if (options->search && options->seed_list) return "only a search by seeds takes a seed_list";
    if (!EDO__RESERVED_IS_ZERO(options)) return "reserved is not zero";
    for (const edo_fault *fault = options->script; fault && fault->kind; fault++) {
        if (!edo__fault_valid(fault))
            return "script holds a fault that edo_sim_inject would refuse";
    }
    return NULL;
}

void edo__limit_to_one_run(edo_sim_options *options) {
    options->seeds = 1;
    options->search = EDO_SEARCH_SEEDS;
    options->seed_list = options->regressions = NULL;
    options->require_goals = false;
}

/* Sets options->seeds to the upper limit on runs. */
static void bound_seeds(struct edo__settings *settings) {
    edo_sim_options *options = &settings->test.options;
    if (options->seed_list) options->seeds = settings->listed.count;
    settings->open_ended =
        !options->seeds && !options->search && !options->time_budget && !settings->shards;
    uint64_t limit =
        options->search == EDO_SEARCH_EXHAUSTIVE ? DEFAULT_MAX_PATHS : DEFAULT_MAX_SEEDS;
    if (options->time_budget) limit = UINT64_MAX;
    options->seeds = OR_DEFAULT(options->seeds, OR_DEFAULT(options->max_seeds, limit));
    unsigned cpus = EDO__MIN(edo__usable_cpus(), EDO_MAX_JOBS);
    /* Two seeds' traces would mix. */
    options->jobs = settings->plan.print_level ? 1 : OR_DEFAULT(options->jobs, cpus);
    options->keep_going |= settings->shards > 0; /* a shard cannot know where the others stop */
    settings->plan.prints_log = options->seeds == 1 && !options->quiet;
}

static void make_plan(struct edo__settings *settings) {
    const edo_sim_options *options = &settings->test.options;
    struct edo__plan *plan = &settings->plan;
    plan->test = settings->test.fn;
    plan->arg = settings->test.arg;
    plan->recipe = &settings->recipe;
    plan->faults = options->faults;
    plan->script = options->script;
    plan->scheduler = options->scheduler;
    plan->strict = options->strict;
    plan->threads = options->threads;
    settings->runtime_options = (edo_options){.stack_size = options->stack_size,
                                              .wrap_providers = options->wrap_providers,
                                              .wrap_arg = options->wrap_arg,
                                              .migratable = options->migratable,
                                              .pin_workers = options->pin_workers};
    plan->runtime_options = OR_DEFAULT(plan->runtime_options, &settings->runtime_options);
    plan->workers = OR_DEFAULT(plan->runtime_options->workers, options->workers);
    plan->time_limit = OR_DEFAULT(options->time_limit, DEFAULT_TIME_LIMIT);
    plan->wall_limit = OR_DEFAULT(options->wall_limit, DEFAULT_WALL_LIMIT);
    plan->job_limit = OR_DEFAULT(options->job_limit, plan->wall_limit / JOBS_PER_WALL_LIMIT);
    plan->step_limit = OR_DEFAULT(options->step_limit, DEFAULT_STEP_LIMIT);
}

int edo__settings_set_recipe(struct edo__settings *settings, const char *source, const char *text) {
    if (!text) return 0;
    edo_sim_options *options = &settings->test.options;
    const char *problem =
        edo__parse_recipe(text, &settings->recipe, &options->seed, &options->has_seed);
    if (problem) edo__log("%s=\"%.200s\" is not a recipe: %s", source, text, problem);
    edo__limit_to_one_run(options);
    return problem ? -EINVAL : 0;
}

/* ---- Files ---- */

#define FILE_OPTION(field) #field, offsetof(edo_sim_options, field)
static const struct file_option {
    const char *field;
    size_t offset;
    const char *flag, *variable;
    const char *output; /* what it is, or NULL for an input */
} file_options[] = {
    {FILE_OPTION(regressions), "--regressions", NULL, NULL},
    {FILE_OPTION(story), "--story", "EDO_STORY", NULL},
    {FILE_OPTION(replay_tape), "--replay-tape", "EDO_REPLAY_TAPE", NULL},
    {FILE_OPTION(record_tape), "--record-tape", "EDO_RECORD_TAPE", "tape"},
    {FILE_OPTION(shrink), "--shrink", "EDO_SHRINK", "story"},
    {FILE_OPTION(html), "--html", "EDO_HTML", "timeline"},
    {FILE_OPTION(perfetto), "--perfetto", "EDO_PERFETTO", "timeline"},
};

static const char **path_in(const edo_sim_options *options, const struct file_option *option) {
    return (const char **)(void *)((char *)options + option->offset);
}

/* Where the path came from. A flag or a variable is one source, however many tests it is for. */
static const char *source_of(const struct edo__settings *settings, const edo_sim_test *test,
                             const struct file_option *option) {
    const edo_sim_options *flags = settings->shared->flags;
    const char *path = *path_in(&test->options, option);
    if (flags && path == *path_in(flags, option)) return option->flag;
    if (option->variable && path == secure_getenv(option->variable)) return option->variable;
    return test->name ? edo__format("the option %s of \"%s\"", option->field, test->name)
                      : edo__format("the option %s", option->field);
}

static int note_file(const struct edo__settings *settings, const edo_sim_test *test,
                     const struct file_option *option) {
    const char **path = path_in(&test->options, option);
    if (!*path) return 0;
    struct edo__file_uses *files = &settings->shared->files;
    const char *source = source_of(settings, test, option);
    if (!option->output) return edo__note_input(files, source, *path);
    int rc = edo__check_writable(option->output, *path);
    return rc < 0 ? rc : edo__note_output(files, source, path);
}

/* An input counts even if it is not read this time, as when its test was not chosen. */
static int note_files(struct edo__settings *settings) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < EDO__COUNT(file_options); i++) {
        const struct file_option *option = &file_options[i];
        rc = note_file(settings, &settings->test, option);
        if (option->output || settings->number > 0) continue;
        for (size_t k = 0; rc == 0 && k < settings->test_count; k++)
            rc = note_file(settings, &settings->all_tests[k], option);
    }
    settings->plan.spares_stdout |= settings->shared->files.takes_stdout;
    return rc;
}

static int open_memfile(int *out) {
    assert(*out == 0); /* or the earlier one would leak */
    int memfile = edo__memfile_new();
    *out = EDO__MAX(memfile, 0);
    return EDO__MIN(memfile, 0);
}

static int load_replays(struct edo__settings *settings) {
    edo_sim_options *options = &settings->test.options;
    struct edo__plan *plan = &settings->plan;
    if (options->record_tape || options->replay_tape || options->story)
        edo__limit_to_one_run(options);
    options->has_seed |= options->replay_tape || options->story;
    int rc = options->record_tape ? open_memfile(&plan->record_to) : 0;
    if (rc == 0 && options->story) {
        rc = edo__story_load(&settings->story, plan, options->story);
        options->seed = plan->seed;
        settings->recipe = *plan->recipe;
    }
    if (rc < 0 || !options->replay_tape) return rc;
    plan->mode = EDO__FROM_TAPE;
    options->check_determinism = false; /* the tape is the first run */
    rc = open_memfile(&plan->expected);
    if (rc == 0) rc = edo__tape_load(options->replay_tape, plan, &settings->recipe);
    options->seed = plan->seed;
    return rc;
}

static int load_files(struct edo__settings *settings) {
    const edo_sim_options *options = &settings->test.options;
    int rc = note_files(settings);
    if (rc == 0) rc = load_replays(settings);
    if (rc == 0 && options->regressions) rc = edo__settings_read_regressions(settings);
    if (rc < 0 || !options->seed_list ||
        edo__parse_seed_list(options->seed_list, &settings->listed))
        return rc;
    edo__log("seed_list=\"%.200s\" is not numbers with commas between", options->seed_list);
    return -EINVAL;
}

/* ---- The whole ---- */

static int choose_seed(struct edo__settings *settings) {
    edo_sim_options *options = &settings->test.options;
    settings->seed_is_random = !options->seed && !options->has_seed && !options->seed_list;
    if (settings->seed_is_random && settings->shards) {
        edo__log("--shard needs --seed, so that all shards divide the same sweep");
        return -EINVAL;
    }
    if (settings->seed_is_random && getentropy(&options->seed, sizeof options->seed) < 0)
        return edo__cannot("draw a seed", -errno);
    settings->plan.seed = options->seed;
    return 0;
}

int edo__settings_complete(struct edo__settings *settings) {
    const char *problem = find_problem(&settings->test.options);
    if (problem) edo__log("in the options, %s", problem);
    if (problem || !settings->test.fn) return -EINVAL;
    if (!settings->shared) settings->shared = edo__sim_new(sizeof *settings->shared);
    /* The file of regressions comes first, since edo__limit_to_one_run clears that option. */
    int rc = note_file(settings, &settings->test, file_options);
    if (rc == 0) rc = edo__settings_set_recipe(settings, "recipe", settings->test.options.recipe);
    if (rc == 0) rc = edo__settings_read_environment(settings);
    make_plan(settings);
    if (rc == 0) rc = load_files(settings);
    if (rc == 0) rc = choose_seed(settings);
    bound_seeds(settings);
    return rc == 0 ? edo__sim_prepare() : rc;
}

int edo__settings_save_tape(const struct edo__settings *settings, edo_sim_outcome outcome) {
    const char *path = settings->test.options.record_tape;
    /* A replay that diverged from its tape has recorded only part of a run. */
    if (outcome == EDO_SIM_DIVERGED && settings->plan.mode == EDO__FROM_TAPE) return 0;
    return path ? edo__tape_save(path, &settings->plan) : 0;
}

void edo__settings_release(struct edo__settings *settings) {
    if (settings->plan.record_to) close(settings->plan.record_to);
    if (settings->plan.expected) close(settings->plan.expected);
}
