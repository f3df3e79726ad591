/* Overrides a test's options with the EDO_* variables. */
#include "runtime/sim/runner/run_config.h"
#include "runtime/sim/runner/settings.h"
#include "runtime/sim/runner/text.h"
#include "runtime/task/trace.h"

#include <stdlib.h>

/* One that is blank counts as unset. */
static const char *variable(const char *name, const char *otherwise) {
    const char *value = secure_getenv(name);
    return value && *edo__skip_blanks(value) ? value : otherwise;
}

static int refuse(const char *name, const char *expected) {
    edo__log("%s=\"%.200s\" is not %s", name, secure_getenv(name), expected);
    return -EINVAL;
}

static int read_seed(edo_sim_options *options) {
    const char *value = variable("EDO_SEED", NULL);
    if (!value) return 0;
    if (!edo__parse_number(value, &options->seed))
        return refuse("EDO_SEED", "a number below 2^64, in decimal or as 0x and hex digits");
    options->has_seed = true;
    edo__limit_to_one_run(options);
    return 0;
}

static int read_break(struct edo__settings *settings) {
    const char *value = variable("EDO_BREAK", NULL);
    if (!value) return 0;
    uint64_t *draw = &settings->plan.break_at;
    *draw = UINT64_MAX;
    edo__limit_to_one_run(&settings->test.options);
    bool known = edo__is_word(value, "failure") || (edo__parse_number(value, draw) && *draw > 0);
    return known ? 0 : refuse("EDO_BREAK", "\"failure\" or the number of a draw, from 1");
}

static int read_switch(const char *name, bool *option) {
    bool on = false;
    if (!edo__parse_switch(variable(name, "0"), &on)) return refuse(name, "1 or 0");
    *option |= on;
    return 0;
}

static int read_workers(struct edo__settings *settings) {
    const char *value = variable("EDO_WORKERS", NULL);
    if (!value) return 0;
    settings->workers_from_environment = true;
    const char *expected = edo__parse_workers(value, &settings->test.options.workers);
    return expected ? refuse("EDO_WORKERS", expected) : 0;
}

int edo__settings_read_environment(struct edo__settings *settings) {
    edo_sim_options *options = &settings->test.options;
    options->record_tape = variable("EDO_RECORD_TAPE", options->record_tape);
    options->replay_tape = variable("EDO_REPLAY_TAPE", options->replay_tape);
    options->story = variable("EDO_STORY", options->story);
    options->shrink = variable("EDO_SHRINK", options->shrink);
    options->html = variable("EDO_HTML", options->html);
    options->perfetto = variable("EDO_PERFETTO", options->perfetto);
    int level = edo__trace_level_from_environment();
    settings->plan.print_level = EDO__MAX(settings->plan.print_level, level);
    if (level < 0 || read_seed(options) < 0 || read_break(settings) < 0 ||
        read_workers(settings) < 0 || read_switch("EDO_STRICT", &options->strict) < 0 ||
        read_switch("EDO_THREADS", &options->threads) < 0)
        return -EINVAL;
    return edo__settings_set_recipe(settings, "EDO_RECIPE", variable("EDO_RECIPE", NULL));
}
