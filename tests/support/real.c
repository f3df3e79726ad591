/* Runs a test's body on the real backend. */
#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static unsigned workers;

static int call_body(void *test) {
    ((const struct test *)test)->body();
    return 0;
}

static void name_workers_and_abort(const edo_check_site *site) {
    fprintf(stderr, "%s:%d: on %u workers, this failed: %s\n", site->file, site->line, workers,
            site->name);
    abort();
}

static int run_once(void *test) {
    char directory[16];
    (void)snprintf(directory, sizeof directory, "%u", workers);
    CHECK(mkdir(directory, 0700) == 0 && chdir(directory) == 0);
    edo_check_set_handler(name_workers_and_abort);
    CHECK_OK(edo_run(call_body, test, &(edo_options){.workers = workers}));
    return 0;
}

/* Each run has a fork, so that statics start fresh as they do for each seed. */
void run_on_backend(const struct test *test) {
    static const unsigned usual[] = {1, 2, 8};
    for (size_t i = 0; i < (test->workers ? 1 : COUNT(usual)); i++) {
        workers = test->workers ? test->workers : usual[i];
        struct captured run = capture(run_once, (void *)test);
        fputs(run.text, stderr);
        if (run.status != 0) exit(run.status);
    }
}
