/* The table of flags, and their values. */
#include "runtime/sim/runner/flags.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/runner/quote.h"
#include "runtime/sim/runner/run_config.h"
#include "runtime/sim/runner/text.h"
#include "runtime/task/trace.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* ---- Parsers. Each returns NULL, or a description of the valid values. ---- */

typedef const char *(*parser)(const char *text, void *out);

static const char *as_seed(const char *text, void *out) {
    return edo__parse_number(text, out) ? NULL
                                        : "a number below 2^64, in decimal or as 0x and hex digits";
}

static const char *as_count(const char *text, void *out) {
    return edo__parse_number(text, out) && *(uint64_t *)out > 0 ? NULL : "a whole number, from 1";
}

static const char *as_jobs(const char *text, void *out) {
    uint64_t jobs = 0;
    if (as_count(text, &jobs) || jobs > EDO_MAX_JOBS) return "a number from 1 to 1024";
    *(unsigned *)out = (unsigned)jobs;
    return NULL;
}

static const char *as_duration(const char *text, void *out) {
    bool valid = edo__parse_duration(text, out) && *(edo_duration *)out > 0;
    return valid ? NULL : "a duration such as 90, 1.5s, 200ms, 10m or 2h";
}

static const char *as_file(const char *text, void *out) {
    *(const char **)out = text;
    return *text ? NULL : "the name of a file";
}

static const char *as_seed_list(const char *text, void *out) {
    *(const char **)out = text;
    return edo__parse_seed_list(text, &(struct edo__run_names){0}) ? NULL
                                                                   : "seeds with commas between";
}

static const char *as_recipe(const char *text, void *out) {
    struct edo__recipe recipe;
    const char *problem = edo__parse_recipe(text, &recipe, &(uint64_t){0}, &(bool){false});
    *(const char **)out = text;
    return problem ? edo__format("a recipe: %s", problem) : NULL;
}

static const char *as_faults(const char *text, void *out) {
    return edo__parse_faults(text, out);
}

static const char *as_scheduler(const char *text, void *out) {
    return edo__parse_scheduler(text, out);
}

static const char *as_workers(const char *text, void *out) {
    return edo__parse_workers(text, out);
}

static const char *as_level(const char *text, void *out) {
    return (*(int *)out = edo__trace_level_named(text)) >= 0 ? NULL : "off, info, debug or trace";
}

static const char *as_shard(const char *text, void *out) {
    uint64_t *shard = out;
    bool valid =
        edo__take_number(&text, &shard[0]) && *text++ == '/' && edo__parse_number(text, &shard[1]);
    return valid && shard[0] - 1 < shard[1] && shard[1] <= UINT32_MAX
               ? NULL
               : "I/N, where I is from 1 to N";
}

static const char *as_break(const char *text, void *out) {
    *(const char **)out = text ? text : "failure";
    return text && as_count(text, &(uint64_t){0}) ? "the number of a draw, from 1" : NULL;
}

/* ---- The flags ---- */

enum {
    REPLAYED = 1, /* goes into the replay command */
    RANGE = 2,    /* asks for several runs */
    ONE_TEST = 4, /* needs exactly one test to be chosen */
    CHOOSES = 8,  /* picks the runs, and so overrides EDO_SEED and its like */
    ONCE = 16,    /* may not be repeated */
};

#define FIELD(field) \
    offsetof(struct edo__flags, field), sizeof(__typeof__(((struct edo__flags *)0)->field))
#define OPTION(field) FIELD(options.field)

/* One with no parser is a switch, and one with no name a heading. */
static const struct flag {
    const char *name, *value;
    parser parse;
    size_t offset, size;
    const char *help;
    unsigned traits;
    const char *variable; /* that it overrides */
    char letter;
} table[] = {
    /* clang-format off */
    {.help = "Which runs (default: 1000, or fewer after about 10 s of work, if goals are met)"},
    {"seed", "N", as_seed, OPTION(seed), "run this seed alone; with a flag below, start from it", CHOOSES, .letter = 's'},
    {"seeds", "N", as_count, OPTION(seeds), "run so many", RANGE, .letter = 'n'},
    {"max-seeds", "N", as_count, OPTION(max_seeds), "run at most so many (1000)", .traits = RANGE},
    {"plateau", "N", as_count, OPTION(plateau), "stop early, after so many without new coverage", .traits = RANGE},
    {"time-budget", "TIME", as_duration, OPTION(time_budget), "run for so long, as in 90s or 10m", .traits = RANGE},
    {"seed-list", "A,B", as_seed_list, OPTION(seed_list), "run these seeds", .traits = RANGE | CHOOSES | ONCE},
    {"regressions", "FILE", as_file, OPTION(regressions), "first run the seeds and recipes in FILE", .traits = RANGE | ONCE},
    {"explore", NULL, NULL, FIELD(explore), "branch off where runs got somewhere new", .traits = RANGE},
    {"exhaustive", NULL, NULL, FIELD(exhaustive), "try every order of tasks", .traits = RANGE},
    {"shard", "I/N", as_shard, FIELD(shard), "run part I of N, from 1, and keep going", .traits = RANGE | CHOOSES},
    {"keep-going", NULL, NULL, OPTION(keep_going), "do not stop a test at its first failure", .letter = 'k'},
    {"require-goals", NULL, NULL, OPTION(require_goals), "fail unless every goal is met", .traits = RANGE},
    {"jobs", "N", as_jobs, OPTION(jobs), "runs at a time (one for each CPU)", .letter = 'j'},
    {.help = "Each run"},
    {"faults", "LIST", as_faults, OPTION(faults), "none, all, or network,crash,clock,buggify,disk,corrupt,resource,allocation", .traits = REPLAYED},
    {"scheduler", "NAME", as_scheduler, OPTION(scheduler), "mixed, uniform, pct or starve", .traits = REPLAYED},
    {"workers", "N", as_workers, OPTION(workers), "of each node that sets none, or drawn (1 to 8, by the seed)", REPLAYED, .variable = "EDO_WORKERS"},
    {"strict", NULL, NULL, OPTION(strict), .help = "fail on a clock or entropy read through libc"},
    {"threads", NULL, NULL, OPTION(threads), .help = "simulate the threads that libraries start"},
    {"check-determinism", NULL, NULL, OPTION(check_determinism), "run twice, and compare every draw", .traits = REPLAYED},
    {"time-limit", "TIME", as_duration, OPTION(time_limit), "of virtual time (24h)", .traits = REPLAYED},
    {"step-limit", "N", as_count, OPTION(step_limit), "(100000000)", .traits = REPLAYED},
    {"wall-limit", "TIME", as_duration, OPTION(wall_limit), "real time for one step (60s)", .traits = REPLAYED},
    {"job-limit", "TIME", as_duration, OPTION(job_limit), "the same for a blocking job (a sixth of that)", .traits = REPLAYED},
    {.help = "Looking into a failure"},
    {"shrink", "FILE", as_file, OPTION(shrink), "reduce it to a story of what matters, and save that", ONE_TEST, .variable = "EDO_SHRINK"},
    {"html", "FILE", as_file, OPTION(html), "write its timeline as a page", ONE_TEST, .variable = "EDO_HTML"},
    {"perfetto", "FILE", as_file, OPTION(perfetto), "write its timeline for Perfetto", ONE_TEST, .variable = "EDO_PERFETTO"},
    {"debug", "DRAW", as_break, FIELD(debug), "run in gdb, up to the failure or that draw", .traits = ONE_TEST},
    {"trace", "LEVEL", as_level, FIELD(trace), "off, info, debug or trace", .variable = "EDO_TRACE"},
    {"recipe", "RECIPE", as_recipe, OPTION(recipe), "replay count@seed,count@seed", .traits = CHOOSES},
    {"story", "FILE", as_file, OPTION(story), "replay what --shrink saved", .traits = ONE_TEST | CHOOSES},
    {"record-tape", "FILE", as_file, OPTION(record_tape), "write every draw of one run", ONE_TEST, .variable = "EDO_RECORD_TAPE"},
    {"replay-tape", "FILE", as_file, OPTION(replay_tape), "take every draw from FILE", .traits = ONE_TEST | CHOOSES},
    {.help = "Reports (FILE may be - for standard output)"},
    {"json", "FILE", as_file, FIELD(json), .help = "write the report as JSON"},
    {"junit", "FILE", as_file, FIELD(junit), .help = "write it as JUnit XML"},
    {"tap", "FILE", as_file, FIELD(tap), .help = "write it as TAP"},
    {"merge", NULL, NULL, FIELD(merge), .help = "run nothing, but add up the JSON reports of all shards"},
    {"quiet", NULL, NULL, OPTION(quiet), "print only failures and totals", .letter = 'q'},
    {"list", NULL, NULL, FIELD(list), "print the tests' names", .letter = 'l'},
    {"help", NULL, NULL, FIELD(help), "print this", .letter = 'h'},
    /* clang-format on */
};

enum { FLAGS = EDO__COUNT(table), FIRST_CODE = 256 };
static_assert(FLAGS <= 64, "each has a bit in `given`");
static_assert(offsetof(struct edo__flags, options) == 0, "edo__flags_apply copies by offset");

static bool was_given(const struct edo__flags *flags, size_t index) {
    return flags->given >> index & 1;
}

static bool has(const struct edo__flags *flags, const char *name) {
    size_t index = 0;
    while (!table[index].name || strcmp(table[index].name, name) != 0) {
        index++;
        assert(index < FLAGS);
    }
    return was_given(flags, index);
}

static const char *given_with(const struct edo__flags *flags, unsigned trait) {
    for (size_t i = 0; i < FLAGS; i++) {
        if (was_given(flags, i) && table[i].traits & trait) return table[i].name;
    }
    return NULL;
}

void edo__flags_print_help(const char *program) {
    printf("usage: %s [OPTION]... [TEST]...\n   or: %s --merge [OPTION]... REPORT...\n"
           "Runs simulated tests: all, or those that match a TEST such as 'raft_*'.\n",
           program, program);
    for (const struct flag *flag = table; flag < table + FLAGS; flag++) {
        const char *form = flag->parse == as_break ? "[=" : "=";
        if (!flag->name)
            printf("\n%s:\n", flag->help);
        else
            printf("  %3s --%-19s %s\n", flag->letter ? edo__format("-%c,", flag->letter) : "",
                   flag->value
                       ? edo__format("%s%s%s%s", flag->name, form, flag->value, form[1] ? "]" : "")
                       : flag->name,
                   flag->help);
    }
    puts("\nThe exit status is 0, 1 if a seed failed or a required goal was not met,\n"
         "or 2 on bad usage.");
}

/* ---- Parsing ---- */

static bool parse_flag(struct edo__flags *flags, size_t index, const char *text) {
    const struct flag *flag = &table[index];
    void *field = (char *)flags + flag->offset;
    if (flag->traits & ONCE && was_given(flags, index)) {
        edo__log("--%s can be given only once: join the lists", flag->name);
        return false;
    }
    const char *expected = flag->parse ? flag->parse(text, field) : NULL;
    if (expected) {
        edo__log("--%s=\"%.200s\" is not %s", flag->name, text, expected);
        return false;
    }
    if (!flag->parse) *(bool *)field = true;
    flags->given |= UINT64_C(1) << index;
    if (flag->variable) unsetenv(flag->variable);
    const char *const choosers[] = {"EDO_SEED", "EDO_RECIPE", "EDO_STORY", "EDO_REPLAY_TAPE"};
    for (size_t i = 0; flag->traits & CHOOSES && i < EDO__COUNT(choosers); i++)
        unsetenv(choosers[i]);
    if (flag->traits & REPLAYED)
        flags->command =
            edo__format("%s --%s%s%s", flags->command, flag->name, flag->parse ? " " : "",
                        flag->parse ? edo__shell_word(text) : "");
    return true;
}

static bool are_compatible(const struct edo__flags *flags) {
    static const char *const exclusive[][2] = {
        {"explore", "exhaustive"},   {"shard", "explore"},      {"shard", "exhaustive"},
        {"seed-list", "seed"},       {"seed-list", "seeds"},    {"seed-list", "explore"},
        {"seed-list", "exhaustive"}, {"story", "seed"},         {"story", "recipe"},
        {"replay-tape", "seed"},     {"replay-tape", "recipe"}, {"merge", "shard"}};
    static const char *const single_run_flags[] = {"recipe", "story", "record-tape", "replay-tape",
                                                   "debug"};
    const char *range = given_with(flags, RANGE);
    const char *const *pair = NULL;
    const char *with_range[2] = {NULL, range};
    for (size_t i = 0; i < EDO__COUNT(exclusive); i++) {
        if (has(flags, exclusive[i][0]) && has(flags, exclusive[i][1])) pair = exclusive[i];
    }
    for (size_t i = 0; range && i < EDO__COUNT(single_run_flags); i++) {
        if (!has(flags, single_run_flags[i])) continue;
        with_range[0] = single_run_flags[i];
        pair = with_range;
    }
    if (pair) edo__log("--%s and --%s do not go together", pair[0], pair[1]);
    return !pair;
}

/* The files in `options` are noted with each test's settings. */
static bool note_reports(struct edo__flags *flags) {
    flags->shared = edo__sim_new(sizeof *flags->shared);
    flags->shared->flags = &flags->options;
    struct edo__file_uses *files = &flags->shared->files;
    int rc = edo__note_output(files, "--json", &flags->json);
    if (rc == 0) rc = edo__note_output(files, "--junit", &flags->junit);
    if (rc == 0) rc = edo__note_output(files, "--tap", &flags->tap);
    for (size_t i = 0; rc == 0 && flags->merge && i < flags->operand_count; i++)
        rc = edo__note_input(files, "a report to merge", flags->operands[i]);
    return rc == 0;
}

bool edo__flags_parse(struct edo__flags *flags, int argc, char **argv) {
    struct option long_options[FLAGS + 1] = {0};
    char letters[2 * FLAGS + 1] = "";
    for (size_t i = 0, count = 0; i < FLAGS; i++) {
        const struct flag *flag = &table[i];
        int takes = flag->parse == as_break ? optional_argument : flag->parse != NULL;
        if (flag->name)
            long_options[count++] = (struct option){flag->name, takes, NULL, FIRST_CODE + (int)i};
        if (flag->letter) letters[strlen(letters)] = flag->letter;
        if (flag->letter && takes) letters[strlen(letters)] = ':';
    }
    /* getopt reorders them, and a second run needs them as they were. */
    char **words = memcpy(edo__sim_new((size_t)(argc + 1) * sizeof *words), argv,
                          (size_t)argc * sizeof *words);
    flags->command = edo__shell_word(argv[0]);
    optind = 0;
    for (int code; (code = getopt_long(argc, words, letters, long_options, NULL)) != -1;) {
        size_t index = 0;
        while (index < FLAGS && code != FIRST_CODE + (int)index && code != table[index].letter)
            index++;
        if (index == FLAGS || !parse_flag(flags, index, optarg)) return false;
    }
    flags->operands = words + optind;
    flags->operand_count = (size_t)(argc - optind);
    flags->one_test_flag = given_with(flags, ONE_TEST);
    return are_compatible(flags) && note_reports(flags);
}

void edo__flags_apply(const struct edo__flags *flags, struct edo__settings *settings) {
    edo_sim_options *options = &settings->test.options;
    /* A flag that bounds the sweep replaces the test's own way of doing so. */
    if (has(flags, "seeds") || has(flags, "max-seeds") || has(flags, "plateau") ||
        has(flags, "time-budget")) {
        options->seeds = 0;
        options->time_budget = 0;
        options->seed_list = NULL;
    }
    if (has(flags, "seed-list") || has(flags, "shard")) options->search = EDO_SEARCH_SEEDS;
    for (size_t i = 0; i < FLAGS; i++) {
        if (was_given(flags, i) && table[i].offset < sizeof *options)
            memcpy((char *)options + table[i].offset, (const char *)flags + table[i].offset,
                   table[i].size);
    }
    if (flags->explore || flags->exhaustive) {
        options->search = flags->explore ? EDO_SEARCH_EXPLORE : EDO_SEARCH_EXHAUSTIVE;
        options->seed_list = NULL;
    }
    options->has_seed |= has(flags, "seed");
    if (has(flags, "seed") && !given_with(flags, RANGE)) edo__limit_to_one_run(options);
    settings->shard = flags->shard.number - (flags->shard.count > 0);
    settings->shards = flags->shard.count;
    settings->plan.print_level = flags->trace;
    settings->shared = flags->shared;
    settings->command = flags->command;
    const char *name = settings->test.name;
    settings->command_end = edo__format(" %s%s", *name == '-' ? "-- " : "", edo__shell_word(name));
}
