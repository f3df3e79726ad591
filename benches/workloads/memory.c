/* Workloads that measure what idle things hold. */
#include "workload.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Resident memory and page tables, which are a tenth of a sparse stack's cost. */
static uint64_t bytes_held(void) {
    FILE *status = fopen("/proc/self/status", "r");
    EDO_ALWAYS(status, "/proc/self/status opens");
    uint64_t kib = 0;
    int fields = 0;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, "VmRSS:", 6) != 0 && strncmp(line, "VmPTE:", 6) != 0) continue;
        kib += strtoull(line + 6, NULL, 10);
        fields++;
    }
    fclose(status);
    EDO_ALWAYS(fields == 2, "the kernel reports VmRSS and VmPTE");
    return kib * 1024;
}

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
