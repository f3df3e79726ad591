/* Every entry of a list that is accepted, as a file or as a flag's value, names a run. */
#include "tests/fuzz/runner.h"

static int pass(void *arg) {
    return 0;
}

static void require_runs(const struct edo__run_names *list) {
    uint64_t seed = 0;
    struct edo__recipe recipe;
    for (size_t i = 0; i < list->count; i++)
        REQUIRE(edo__parse_run(list->names[i], &seed, &recipe));
}

/* Gives how many are for a test of that name, or -1. */
static ssize_t count_regressions(const char *path, const char *name) {
    struct edo__settings settings = {
        .test = {name, pass, .options = {.seed = 1, .jobs = 1, .regressions = path}}};
    int rc = edo__settings_complete(&settings);
    edo__settings_release(&settings);
    if (rc < 0) return -1;
    require_runs(&settings.regressions);
    return (ssize_t)settings.regressions.count;
}

static void check(char *input, size_t size) {
    struct edo__run_names list = {0};
    if (edo__parse_seed_list(input, &list)) require_runs(&list);
    SCRATCH(given, input, size);
    ssize_t all = count_regressions(given.path, NULL);
    if (all < 0) return;
    ssize_t some = count_regressions(given.path, "election");
    REQUIRE(some >= 0 && some <= all);
}

DRIVE_IN_RUNNER(check)
