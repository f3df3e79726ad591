/* Workloads for priorities and time slices. */
#include "workload.h"

#include "../hello.h"

#include <stdlib.h>

enum { CROWD = 1000 };

static int keep_busy(void *arg) {
    for (volatile uint64_t state = 0; edo_yield() == 0;) state = mix(state, COMPUTE_STEPS / 10);
    return 0;
}

static int compare_durations(const void *left, const void *right) {
    edo_duration a = *(const edo_duration *)left, b = *(const edo_duration *)right;
    return (a > b) - (a < b);
}

static int beat(void *arg) {
    struct job *job = arg;
    edo_duration *lateness = calloc(job->count, sizeof *lateness);
    EDO_ALWAYS(lateness, "there is memory");
    for (; job->done < job->count; job->done++) {
        edo_instant due = edo_after(EDO_MS(1));
        EDO_ALWAYS(edo_sleep_until(due) == 0, "the heartbeat sleeps");
        lateness[job->done] = edo_now() - due;
    }
    qsort(lateness, job->count, sizeof *lateness, compare_durations);
    job->p99 = lateness[(job->count - 1) * 99 / 100];
    free(lateness);
    return 0;
}

int heartbeat(void *job) {
    EDO_AUTO(edo_joinset) crowd = NULL;
    EDO_ALWAYS(edo_joinset_new(&crowd) == 0, "a set is made");
    for (int i = 0; i < CROWD; i++) start_in(crowd, keep_busy, NULL);
    edo_task *task = NULL;
    EDO_ALWAYS(edo_spawn(&task, beat, job, &(edo_spawn_options){.high_priority = true}) == 0,
               "task is spawned");
    finish(task);
    return 0;
}

int yield_when_due(void *arg) {
    struct job *job = arg;
    uint64_t done = 0, count = job->count;
    while (done < count && edo_yield_if_due() == 0) done++;
    job->done = done;
    return 0;
}
