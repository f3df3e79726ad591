/* Workloads that measure what idle things hold. */
#include "workload.h"

#include <stdatomic.h>

static _Atomic uint64_t sleepers;

static int sleep_until_aborted(void *arg) {
    sleepers++;
    EDO_ALWAYS(edo_sleep(EDO_SEC(3600)) == -ECANCELED, "task sleeps until the run ends");
    sleepers--;
    return 0;
}

int idle_tasks(void *arg) {
    struct job *job = arg;
    uint64_t before = bytes_held();
    for (uint64_t i = 0; i < job->count; i++) {
        int rc = edo_spawn(NULL, sleep_until_aborted, NULL, NULL);
        if (rc < 0) return rc;
    }
    /* A task that has not started has no stack yet, and would look cheap. */
    while (sleepers < job->count) {
        int rc = edo_sleep(EDO_MS(1));
        if (rc < 0) return rc;
    }
    job->bytes = bytes_held() - before;
    job->done = sleepers;
    return 0;
}
