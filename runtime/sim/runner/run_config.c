/* The names of fault groups, schedulers and workers, and the lines that hold them. */
#include "runtime/sim/runner/run_config.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/runner/lines.h"
#include "runtime/sim/runner/text.h"

#include <string.h>

static const char *const groups[] = {"network", "crash",    "clock",      "buggify", "disk",
                                     "corrupt", "resource", "allocation", NULL};
static const char *const schedulers[] = {"mixed", "uniform", "pct", "starve", NULL};

static int find_word(const char *text, const char *const *words) {
    for (int i = 0; words[i]; i++) {
        if (edo__is_word(text, words[i])) return i;
    }
    return -1;
}

const char *edo__parse_faults(const char *text, unsigned *out) {
    *out = 0;
    char *rest = edo__sim_copy_text(text);
    for (const char *word; (word = strsep(&rest, ","));) {
        int group = find_word(word, groups);
        if (group >= 0)
            *out |= 1U << group;
        else if (edo__is_word(word, "all"))
            *out |= EDO_FAULT_ALL;
        else if (!edo__is_word(word, "none"))
            return "none, all, or some of "
                   "network,crash,clock,buggify,disk,corrupt,resource,allocation";
    }
    return NULL;
}

const char *edo__parse_scheduler(const char *text, edo_sim_scheduler *out) {
    int scheduler = find_word(text, schedulers);
    if (scheduler >= 0) *out = (edo_sim_scheduler)scheduler;
    return scheduler >= 0 ? NULL : "mixed, uniform, pct or starve";
}

const char *edo__parse_workers(const char *text, unsigned *out) {
    uint64_t count = 0;
    if (!edo__is_word(text, "drawn") &&
        !(edo__parse_number(text, &count) && count >= 1 && count <= EDO_MAX_WORKERS))
        return "a number from 1 to 1024, or drawn";
    *out = (unsigned)count;
    return NULL;
}

const char *edo__workers_text(unsigned workers) {
    return workers ? edo__format("%u", workers) : "drawn";
}

void edo__run_config_write(FILE *file, const struct edo__plan *plan) {
    char name[EDO__RUN_NAME_SIZE];
    fprintf(file, "seed %s\nfaults %s", edo__name_run(name, plan->seed, plan->recipe),
            plan->faults ? "" : "none");
    for (unsigned i = 0; groups[i]; i++) {
        if (plan->faults >> i & 1)
            fprintf(file, "%s%s", groups[i], plan->faults >> (i + 1) ? "," : "");
    }
    fprintf(file, "\nscheduler %s\nworkers %s\n", schedulers[plan->scheduler],
            edo__workers_text(plan->workers));
}

bool edo__run_config_parse(struct edo__run_config *config, char *line) {
    const char *rest = NULL;
    const char *expected = NULL;
    if ((rest = edo__after_word(line, "seed"))) {
        config->has_seed = edo__parse_run(rest, &config->plan->seed, config->recipe);
        if (!config->has_seed) expected = "a seed, or a recipe that begins with 0@";
    } else if ((rest = edo__after_word(line, "faults"))) {
        expected = edo__parse_faults(rest, &config->plan->faults);
    } else if ((rest = edo__after_word(line, "scheduler"))) {
        expected = edo__parse_scheduler(rest, &config->plan->scheduler);
    } else if ((rest = edo__after_word(line, "workers"))) {
        expected = edo__parse_workers(rest, &config->plan->workers);
        config->has_workers = true;
    } else if (!line) {
        if (!config->has_seed) expected = "a line \"seed SEED\"";
        if (!config->has_workers) config->plan->workers = 1; /* as the first release ran it */
    }
    config->problem = expected ? edo__format("expected %s", expected) : NULL;
    return rest || expected;
}
