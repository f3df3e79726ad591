/* edo_sim_main: a program's tests, from its command line to its reports. */
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/stepping.h"
#include "runtime/sim/runner/entry.h"
#include "runtime/sim/runner/flags.h"
#include "runtime/sim/runner/forks.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/report.h"
#include "runtime/sim/runner/sweep.h"
#include "runtime/sim/runner/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <unistd.h>

enum { PASSED, FAILED, BAD_USAGE };

struct program {
    char **argv;
    bool can_restart; /* argv is what the process was started with */
    char path[PATH_MAX];
    struct edo__flags flags;
    struct edo__settings *chosen;
    size_t count;
    struct edo__report report;
    FILE *out;
};

/* ---- Other processes ---- */

static int process_argc;
static char **process_argv;

/* glibc passes main's arguments to constructors too. */
__attribute__((constructor)) static void save_arguments(int argc, char **argv) {
    process_argc = argc;
    process_argv = argv;
}

/* Turns ASLR off, so that a program that depends on addresses replays. A sandbox may forbid it. */
static void restart_at_fixed_addresses(const struct program *program) {
    unsigned persona = (unsigned)personality(UINT32_MAX);
    if (persona & ADDR_NO_RANDOMIZE || personality(persona | ADDR_NO_RANDOMIZE) < 0) return;
    edo__host_descriptors_prepare_restart();
    execv(program->path, program->argv);
    personality(persona);
}

static int debug(const struct program *program) {
    assert(program->count == 1);
    if (program->chosen->seed_is_random) {
        edo__log("--debug needs a run to replay: give --seed, --recipe, --story or --replay-tape");
        return BAD_USAGE;
    }
    if (getauxval(AT_SECURE)) {
        edo__log("--debug is not for a program that has more rights than its caller");
        return BAD_USAGE;
    }
    const struct edo__plan *plan = &program->chosen->plan;
    bool may_step = edo__style_of(plan->seed).steps || plan->switches || plan->script;
    int script = memfd_create("edo.gdb", 0);
    if (script < 0 || dprintf(script, "%s", may_step ? edo__gdb_script : "") < 0) {
        edo__cannot("write gdb's commands", -errno);
        return BAD_USAGE;
    }
    const char *const start[] = {
        "gdb",    "--quiet",    "-x",  edo__format("/proc/self/fd/%d", script),
        "-ex",    "run",        "-ex", "backtrace",
        "--args", program->path};
    size_t count = 1;
    while (program->argv[count]) count++;
    char **words = edo__sim_alloc(sizeof start + count * sizeof *words);
    memcpy(mempcpy((void *)words, start, sizeof start), (void *)(program->argv + 1),
           count * sizeof *words);
    setenv("EDO_BREAK", program->flags.debug, true);
    execvp(words[0], words);
    edo__log("--debug cannot start gdb: %s", strerror(errno));
    return BAD_USAGE;
}

/* ---- Choosing tests ---- */

static bool matches(const char *pattern, const char *name, const edo_sim_test *tests,
                    size_t count) {
    for (size_t i = 0; i < count; i++) { /* a name that looks like a pattern means only itself */
        if (strcmp(pattern, tests[i].name) == 0) return strcmp(pattern, name) == 0;
    }
    return fnmatch(pattern, name, 0) == 0;
}

static bool are_well_formed(const edo_sim_test *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool whole = tests && tests[i].name && *tests[i].name && tests[i].fn;
        for (size_t k = 0; whole && k < i; k++) whole = strcmp(tests[k].name, tests[i].name) != 0;
        if (whole) continue;
        edo__log("test %zu needs a function, and a name of its own", i + 1);
        return false;
    }
    return true;
}

static bool choose_tests(struct program *program, const edo_sim_test *tests, size_t count) {
    const struct edo__flags *flags = &program->flags;
    bool *used = edo__sim_new(flags->operand_count);
    program->chosen = edo__sim_new(count * sizeof *program->chosen);
    for (size_t i = 0; i < count; i++) {
        bool wanted = flags->operand_count == 0;
        for (size_t k = 0; k < flags->operand_count; k++) {
            if (matches(flags->operands[k], tests[i].name, tests, count)) wanted = used[k] = true;
        }
        if (!wanted) continue;
        struct edo__settings *settings = &program->chosen[program->count];
        settings->test = tests[i];
        settings->all_tests = tests;
        settings->test_count = count;
        settings->number = program->count++;
        settings->second_run_argv = program->can_restart ? program->argv : NULL;
        edo__flags_apply(flags, settings);
    }
    program->report.leaves_tests_out = program->count < count;
    const bool *unused = memchr(used, false, flags->operand_count);
    if (unused)
        edo__log("no test matches \"%s\"; --list names them", flags->operands[unused - used]);
    bool too_many = !unused && flags->one_test_flag && program->count != 1 && !flags->list;
    if (too_many) edo__log("--%s is for one test: name it", flags->one_test_flag);
    return !unused && !too_many;
}

/* ---- Running and reporting ---- */

static void print_test(const struct program *program, const struct edo__tally *tally) {
    if (program->flags.options.quiet) return;
    edo__print_summary(program->out, tally);
    edo__print_tables(program->out, tally);
    (void)fflush(program->out);
}

static int run_tests(struct program *program) {
    struct edo__report *report = &program->report;
    report->tallies = edo__sim_new(program->count * sizeof(void *));
    int rc = 0;
    while (rc == 0 && report->count < program->count && !edo__interruption()) {
        struct edo__settings *settings = &program->chosen[report->count];
        struct edo__tally *tally = edo__tally_new(settings->test.name);
        rc = edo__sweep(settings, tally);
        if (rc < 0) edo__log("%s was not run to its end", tally->name);
        if (rc < 0) break;
        report->tallies[report->count++] = tally;
        print_test(program, tally);
        rc = edo__postmortem(settings, tally);
    }
    report->was_cut_short = report->count < program->count;
    for (size_t i = 0; i < report->count; i++)
        edo__tally_format(report->tallies[i], &program->chosen[i]);
    return rc;
}

static int finish(const struct program *program, int rc) {
    const struct edo__flags *flags = &program->flags;
    const struct edo__report *report = &program->report;
    edo__print_totals(program->out, report);
    (void)fflush(program->out);
    if (flags->json) rc |= edo__write_file("report", flags->json, edo__write_json, report);
    if (flags->junit) rc |= edo__write_file("report", flags->junit, edo__write_junit, report);
    if (flags->tap) rc |= edo__write_file("report", flags->tap, edo__write_tap, report);
    if (edo__report_fails(report)) return FAILED;
    return rc || edo__interruption() ? BAD_USAGE : PASSED;
}

static int merge(struct program *program) {
    const struct edo__flags *flags = &program->flags;
    if (flags->operand_count == 0) edo__log("--merge needs the reports of the shards");
    if (flags->operand_count == 0 ||
        edo__merge(&program->report, flags->operands, flags->operand_count) < 0)
        return BAD_USAGE;
    for (size_t i = 0; i < program->report.count; i++) {
        program->report.tallies[i]->requires_goals |= flags->options.require_goals;
        print_test(program, program->report.tallies[i]);
    }
    return finish(program, 0);
}

/* Standard output is for the report that has asked for it, and all else goes to standard error. */
static bool prepare_output(struct program *program) {
    const struct edo__flags *flags = &program->flags;
    const char *const files[][2] = {
        {"--json report", flags->json},      {"--junit report", flags->junit},
        {"--tap report", flags->tap},        {"story", flags->options.shrink},
        {"timeline", flags->options.html},   {"timeline", flags->options.perfetto},
        {"tape", flags->options.record_tape}};
    program->out = stdout;
    for (size_t i = 0; i < EDO__COUNT(files); i++) {
        if (edo__check_writable(files[i][0], files[i][1]) < 0) return false;
        if (files[i][1] && strcmp(files[i][1], "-") == 0) program->out = stderr;
    }
    return true;
}

static int sweep_all(struct program *program) {
    ssize_t repeated = edo__forks_test_to_repeat();
    if (program->can_restart && repeated < 0) restart_at_fixed_addresses(program);
    static char buffer[BUFSIZ]; /* stdio would call malloc, and shift later tests' addresses */
    (void)fflush(stdout);
    (void)setvbuf(stdout, buffer, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, sizeof buffer);
    for (size_t i = 0; i < program->count; i++) {
        struct edo__settings *settings = &program->chosen[i];
        if (repeated >= 0 && (size_t)repeated != i) continue;
        settings->plan.spares_stdout = program->out != stdout;
        if (edo__settings_complete(settings) < 0) return BAD_USAGE;
        if (repeated >= 0) edo__forks_second_run(settings->plan);
    }
    if (program->flags.shared->files.takes_stdout) program->out = stderr;
    if (program->flags.debug && !program->chosen->plan.break_at) return debug(program);
    program->report.shard = program->flags.shard.number - 1;
    program->report.shards = program->flags.shard.count;
    return finish(program, run_tests(program));
}

static int dispatch(struct program *program, int argc, const edo_sim_test *tests, size_t count) {
    const struct edo__flags *flags = &program->flags;
    if (!edo__flags_parse(&program->flags, argc, program->argv)) {
        fprintf(stderr, "Try '%s --help' for more information.\n", program->argv[0]);
        return BAD_USAGE;
    }
    if (flags->help) edo__flags_print_help(program->argv[0]);
    if (flags->help) return PASSED;
    if (!are_well_formed(tests, count) || !prepare_output(program)) return BAD_USAGE;
    if (flags->merge) return merge(program);
    if (!choose_tests(program, tests, count)) return BAD_USAGE;
    if (!flags->list) return sweep_all(program);
    for (size_t i = 0; i < program->count; i++) puts(program->chosen[i].test.name);
    return PASSED;
}

int edo_sim_main(int argc, char **argv, const edo_sim_test *tests, size_t count) {
    if (edo__simulating) EDO__FAIL(EDO_SIM_ESCAPE, "edo_sim_main was called inside a run");
    if (argc < 1 || !argv || !argv[0]) {
        edo__log("edo_sim_main needs main's arguments, with the program's name first");
        return BAD_USAGE;
    }
    struct program program = {.argv = argv, .report.program = basename(argv[0])};
    /* A set-user-ID program would get neither the personality nor the variables, and never end. */
    program.can_restart = realpath("/proc/self/exe", program.path) && argv == process_argv &&
                          argc == process_argc && !getauxval(AT_SECURE);
    edo__runner_enter(true);
    edo__interruptions_catch();
    int status = dispatch(&program, argc, tests, count);
    for (size_t i = 0; i < program.count; i++) edo__settings_release(&program.chosen[i]);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        edo__log("cannot write all of the standard output");
        if (status == PASSED) status = BAD_USAGE;
    }
    edo__interruptions_release();
    edo__runner_leave();
    return status;
}
