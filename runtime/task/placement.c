/* Tells a task about its run's workers, and finds the one that a spawn names. */
#include "runtime/task/placement.h"

#include "runtime/task/runtime.h"

static unsigned count_workers(const edo_runtime *runtime) {
    return runtime->simulator ? runtime->simulator->count_workers() : runtime->shard_count;
}

/* Not inlined, so that no caller keeps the thread-local's address across a wait. */
EDO__OUTLINED int callers_worker(const edo_runtime *runtime) {
    const edo_task *self = edo__self();
    if (self->blocking || self->runtime != runtime) return -EPERM;
    return runtime->simulator ? runtime->simulator->callers_worker() : edo__shard->index;
}

int edo__asked_worker(const edo_runtime *runtime, unsigned worker) {
    assert(runtime->backend);
    if (worker == 0) return 0;
    if (worker == EDO_THIS_WORKER) {
        int index = callers_worker(runtime);
        return index < 0 ? index : 1 + index;
    }
    unsigned index = worker - EDO_WORKER(0);
    return index < count_workers(runtime) ? 1 + (int)index : -EINVAL;
}

int edo_worker_index(void) {
    return callers_worker(edo__self()->runtime);
}

int edo_worker_count(void) {
    const edo_runtime *runtime = edo__self()->runtime;
    return runtime->backend ? (int)count_workers(runtime) : -EPERM;
}
