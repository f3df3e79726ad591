/* Workloads that use nothing but the scheduler. */
#include "workload.h"

enum { BATCH = 1000 };

static int give_back(void *number) {
    return *(const int *)number;
}

int spawn_and_join(void *arg) {
    struct job *job = arg;
    edo_task *tasks[BATCH];
    int numbers[BATCH];
    for (int i = 0; i < BATCH; i++) numbers[i] = i;

    while (job->done < job->count) {
        uint64_t left = job->count - job->done;
        int batch = left < BATCH ? (int)left : BATCH;
        for (int i = 0; i < batch; i++)
            EDO_ALWAYS(edo_spawn(&tasks[i], give_back, &numbers[i], NULL) == 0, "task is spawned");
        for (int i = 0; i < batch; i++) {
            int result = -1;
            EDO_ALWAYS(edo_join(tasks[i], &result) == 0 && result == i, "task gives its number");
            edo_task_unref(tasks[i]);
            job->done++;
        }
    }
    return 0;
}

struct yielder {
    uint64_t count;
    /* The one of the pair that ran last. NULL on several workers, where sharing it would measure
     * the cache line and not the yield. */
    const struct yielder **last;
    uint64_t done, handovers;
};

static int keep_yielding(void *arg) {
    struct yielder *self = arg;
    uint64_t done = 0, handovers = 0;
    for (; done < self->count && edo_yield() == 0; done++) {
        if (self->last && *self->last != self) {
            *self->last = self;
            handovers++;
        }
    }
    self->done = done;
    self->handovers = handovers;
    return 0;
}

int yield_in_pair(void *arg) {
    struct job *job = arg;
    const struct yielder *last = NULL;
    struct yielder pair[2] = {{.count = job->count / 2}, {.count = job->count - job->count / 2}};
    edo_task *tasks[2];
    for (int i = 0; i < 2; i++) {
        if (job->workers == 1) pair[i].last = &last;
        EDO_ALWAYS(edo_spawn(&tasks[i], keep_yielding, &pair[i], NULL) == 0, "task is spawned");
    }
    for (int i = 0; i < 2; i++) {
        EDO_ALWAYS(edo_join(tasks[i], NULL) == 0, "task is joined");
        edo_task_unref(tasks[i]);
        job->done += pair[i].done;
    }
#ifndef SIM /* whose schedulers may let one of them run for long */
    EDO_ALWAYS(job->workers > 1 || pair[0].handovers + pair[1].handovers >= job->count / 4,
               "the tasks take turns");
#endif
    return 0;
}
