/* Lets any thread inspect a run, to read its counters and list its tasks. */
#include "runtime/task/insight.h"

#include "runtime/task/runtime.h"
#include "runtime/util/alloc.h"

#include <stdlib.h>

/* ---- The run's life ---- */

/* For tools/edo_gdb.py. A run that finds no room is not listed. Relaxed: only a debugger reads. */
__attribute__((used)) _Atomic(edo_runtime *) edo__runs[64];

static void replace_in_runs(edo_runtime *old, edo_runtime *new) {
    for (size_t i = 0; i < EDO__COUNT(edo__runs); i++) {
        edo_runtime *expected = old;
        if (atomic_compare_exchange_strong_explicit(&edo__runs[i], &expected, new,
                                                    memory_order_relaxed, memory_order_relaxed))
            return;
    }
}

void edo__insight_open(edo_runtime *runtime) {
    replace_in_runs(NULL, runtime);
}

void edo__insight_close(edo_runtime *runtime) {
    struct edo__insight *insight = &runtime->insight;
    edo__lock(&insight->lock);
    if (!insight->closed) replace_in_runs(runtime, NULL);
    insight->closed = true;
    for (unsigned attempt = 0; insight->inspections > 0; attempt++) {
        edo__unlock(&insight->lock);
        edo__back_off(attempt);
        edo__lock(&insight->lock);
    }
    edo__unlock(&insight->lock);
}

int edo__inspect_begin(edo_runtime *runtime) {
    if (runtime->descriptors_gone) return -ESHUTDOWN; /* in a fork, where a lock may be stuck */
    struct edo__insight *insight = &runtime->insight;
    edo__lock(&insight->lock);
    bool closed = insight->closed;
    insight->inspections += !closed;
    edo__unlock(&insight->lock);
    if (closed) return -ESHUTDOWN;
    if (runtime->backend->inspector->check_caller) runtime->backend->inspector->check_caller();
    return 0;
}

void edo__inspect_end(edo_runtime *runtime) {
    edo__lock(&runtime->insight.lock);
    assert(runtime->insight.inspections > 0);
    runtime->insight.inspections--;
    edo__unlock(&runtime->insight.lock);
}

int edo_runtime_stats(edo_runtime *runtime, edo_worker_stats *stats, size_t capacity) {
    if (!runtime || (!stats && capacity > 0)) return -EINVAL;
    int rc = edo__inspect_begin(runtime);
    if (rc < 0) return rc;
    const struct edo__inspector *inspector = runtime->backend->inspector;
    unsigned workers = inspector->count_workers ? inspector->count_workers() : runtime->shard_count;
    for (unsigned i = 0; i < workers && i < capacity; i++) {
        stats[i] = (edo_worker_stats){0};
        inspector->count(runtime, i, &stats[i]);
    }
    edo__inspect_end(runtime);
    return (int)workers;
}

/* ---- Tasks ---- */

static bool add_to_list(struct edo__task_list *list, size_t *capacity, edo_task *task) {
    if (list->count == *capacity) {
        *capacity = EDO__MAX(2 * *capacity, 64);
        edo_task **grown = edo__realloc((void *)list->tasks, *capacity * sizeof(edo_task *));
        if (!grown) return false;
        list->tasks = grown;
    }
    list->tasks[list->count++] = edo_task_ref(task);
    return true;
}

static int by_id(const void *left, const void *right) {
    uint64_t a = (*(edo_task *const *)left)->id, b = (*(edo_task *const *)right)->id;
    return (a > b) - (a < b);
}

int edo__task_list_collect(edo_runtime *runtime, edo__task_filter wanted, const void *arg,
                           struct edo__task_list *out) {
    struct edo__task_list list = {0};
    size_t capacity = 0;
    bool ok = true;
    for (unsigned i = 0; ok && i < runtime->shard_count; i++) {
        struct edo__shard *shard = &runtime->shards[i];
        edo__lock_long(&shard->lock);
        EDO__LIST_EACH (link, &shard->tasks) {
            edo_task *task = EDO__CONTAINER(link, edo_task, member);
            assert(task->shard == i);
            if (ok && (!wanted || wanted(task, arg))) ok = add_to_list(&list, &capacity, task);
        }
        edo__unlock_long(&shard->lock);
    }
    if (!ok) {
        edo__task_list_free(&list);
        return -ENOMEM;
    }
    if (list.count > 1) qsort((void *)list.tasks, list.count, sizeof(edo_task *), by_id);
    *out = list;
    return 0;
}

void edo__task_list_free(struct edo__task_list *list) {
    for (size_t i = 0; i < list->count; i++) edo_task_unref(list->tasks[i]);
    edo__free((void *)list->tasks);
}
