/* Workloads that use nothing but the scheduler. */
#include "workload.h"

#include <stdatomic.h>

enum { LARGEST_BATCH = 10000, CROWD = 1000 };

static int give_back(void *number) {
    return *(const int *)number;
}

int spawn_and_join(void *arg) {
    struct job *job = arg;
    static edo_task *tasks[LARGEST_BATCH];
    static int numbers[LARGEST_BATCH];
    for (int i = 0; i < LARGEST_BATCH; i++) numbers[i] = i;

    while (job->done < job->count) {
        uint64_t left = job->count - job->done;
        int batch = (int)(left < job->batch ? left : job->batch);
        for (int i = 0; i < batch; i++) tasks[i] = start(give_back, &numbers[i]);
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
        tasks[i] = start(keep_yielding, &pair[i]);
    }
    for (int i = 0; i < 2; i++) {
        finish(tasks[i]);
        job->done += pair[i].done;
    }
#ifndef SIM /* whose schedulers may let one of them run for long */
    EDO_ALWAYS(job->workers > 1 || pair[0].handovers + pair[1].handovers >= job->count / 4,
               "the tasks take turns");
#endif
    return 0;
}

#define LINK(name, next)                              \
    __attribute__((noinline)) static int name(void) { \
        int rc = next();                              \
        __asm__ volatile(""); /* keeps it a call */   \
        return rc;                                    \
    }
LINK(one_deep, edo_yield)
LINK(two_deep, one_deep)
LINK(three_deep, two_deep)
LINK(other_one_deep, edo_yield)
LINK(other_two_deep, other_one_deep)
LINK(other_three_deep, other_two_deep)

static int yield_share(void *arg) {
    static int (*const chains[])(void) = {edo_yield,      one_deep,   other_three_deep, two_deep,
                                          other_one_deep, three_deep, other_two_deep};
    struct job *job = arg;
    int (*yield)(void) = chains[job->mixed ? job->index % 7 : 0];
    uint64_t done = 0, count = job->count;
    while (done < count && yield() == 0) done++;
    job->done = done;
    return 0;
}

int yield_in_crowd(void *arg) {
    return share_out(arg, CROWD, yield_share);
}

struct dormitory {
    _Atomic uint64_t woken;
    uint64_t count;
    edo_notify *all_woken;
};

static int sleep_once(void *arg) {
    struct dormitory *dormitory = arg;
    EDO_ALWAYS(edo_sleep(EDO_MS(10)) == 0, "task sleeps");
    uint64_t count = dormitory->count;
    if (++dormitory->woken < count) return 0;
    EDO_AUTO(edo_notify) all_woken = edo_notify_ref(dormitory->all_woken);
    edo_notify_one(all_woken);
    return 0;
}

int sleep_once_each(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_notify) all_woken = NULL;
    EDO_ALWAYS(edo_notify_new(&all_woken) == 0, "a notify is made");
    struct dormitory dormitory = {.count = job->count, .all_woken = all_woken};
    for (uint64_t i = 0; i < job->count; i++) start_detached(sleep_once, &dormitory);
    int rc = edo_notify_wait(all_woken);
    job->done = dormitory.woken;
    return rc;
}

int sleep_in_turn(void *arg) {
    struct job *job = arg;
    edo_instant before = edo_now();
    while (job->done < job->count && edo_sleep(EDO_MS(1)) == 0) job->done++;
    EDO_ALWAYS(edo_now() - before >= EDO_MS((int64_t)job->count), "the time has passed");
    return 0;
}
