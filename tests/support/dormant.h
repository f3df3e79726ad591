/* Tells through the public calls how many tasks hold a stack. */
#ifndef EDO_TESTS_SUPPORT_DORMANT_H
#define EDO_TESTS_SUPPORT_DORMANT_H

#include "tests/support/harness.h"

/* Waits until only so many tasks have a stack, besides at most one keeper for each worker. */
static inline void await_stacks(uint64_t most) {
    EDO_AUTO(edo_runtime) runtime = NULL;
    CHECK_OK(edo_runtime_get(&runtime));
    EDO_TIMEOUT(EDO_SEC(20));
    for (;;) {
        edo_worker_stats stats[8];
        int workers = edo_runtime_stats(runtime, stats, COUNT(stats));
        CHECK(workers >= 1 && workers <= (int)COUNT(stats));
        uint64_t tasks = 0;
        for (int i = 0; i < workers; i++) tasks += stats[i].tasks + stats[i].queued;
        if (tasks <= most + (uint64_t)workers) return;
        CHECK_OK(edo_sleep(EDO_MS(1)));
    }
}

#endif
