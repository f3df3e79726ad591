/* Workloads that spawn short tasks in the ways that services do. */
#include "workload.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BRANCHES = 10, FAN_OUT = 100, PERMITS = 64 };

struct subtree {
    uint64_t first, leaves, sum;
};

static int sum_subtree(void *arg) {
    struct subtree *tree = arg;
    if (tree->leaves == 1) {
        tree->sum = tree->first;
        return 0;
    }
    struct subtree children[BRANCHES];
    edo_task *tasks[BRANCHES];
    uint64_t leaves = tree->leaves / BRANCHES, sum = 0;
    EDO_ALWAYS(leaves * BRANCHES == tree->leaves, "the count is a power of ten");
    for (unsigned i = 0; i < BRANCHES; i++) {
        children[i] = (struct subtree){.first = tree->first + i * leaves, .leaves = leaves};
        tasks[i] = start(sum_subtree, &children[i]);
    }
    for (unsigned i = 0; i < BRANCHES; i++) {
        finish(tasks[i]);
        sum += children[i].sum;
    }
    tree->sum = sum;
    return 0;
}

int skynet(void *arg) {
    struct job *job = arg;
    struct subtree tree = {.leaves = job->count};
    sum_subtree(&tree);
    EDO_ALWAYS(tree.sum == job->count * (job->count - 1) / 2, "each leaf counts once");
    job->done = job->count;
    return 0;
}

static int yield_and_give_back(void *number) {
    edo_yield();
    return *(const int *)number;
}

int fan_out(void *arg) {
    struct job *job = arg;
    int numbers[FAN_OUT];
    for (int i = 0; i < FAN_OUT; i++) numbers[i] = i;
    for (; job->done < job->count; job->done += FAN_OUT) {
        EDO_AUTO(edo_joinset) tasks = NULL;
        EDO_ALWAYS(edo_joinset_new(&tasks) == 0, "a set is made");
        for (int i = 0; i < FAN_OUT; i++) start_in(tasks, yield_and_give_back, &numbers[i]);
        int sum = 0;
        for (edo_joined joined; edo_joinset_next(tasks, &joined) == 0;) sum += joined.result;
        EDO_ALWAYS(sum == FAN_OUT * (FAN_OUT - 1) / 2, "each task gives its number");
    }
    return 0;
}

static int yield_and_release(void *permits) {
    EDO_AUTO(edo_semaphore) semaphore = permits;
    edo_yield();
    return edo_semaphore_release(semaphore, 1);
}

int limited_pool(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_semaphore) permits = NULL;
    EDO_ALWAYS(edo_semaphore_new(&permits, PERMITS) == 0, "a semaphore is made");
    for (; job->done < job->count && edo_semaphore_acquire(permits, 1) == 0; job->done++)
        start_detached(yield_and_release, edo_semaphore_ref(permits));
    return edo_semaphore_acquire(permits, PERMITS);
}

struct outsider {
    edo_runtime *runtime;
    uint64_t count;
    edo_notify *all_ran;
    _Alignas(128) _Atomic uint64_t left;
};

static int count_down(void *arg) {
    struct outsider *outsider = arg;
    if (--outsider->left > 0) return 0;
    EDO_AUTO(edo_notify) all_ran = edo_notify_ref(outsider->all_ran);
    edo_notify_one(all_ran);
    return 0;
}

static void *spawn_all(void *arg) {
    struct outsider *outsider = arg;
    for (uint64_t i = 0; i < outsider->count; i++)
        EDO_ALWAYS(edo_runtime_spawn(outsider->runtime, NULL, count_down, outsider, NULL) == 0,
                   "task is spawned");
    return NULL;
}

int spawn_from_thread(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_runtime) runtime = NULL;
    EDO_AUTO(edo_notify) all_ran = NULL;
    EDO_ALWAYS(edo_runtime_get(&runtime) == 0 && edo_notify_new(&all_ran) == 0, "all is made");
    struct outsider outsider = {runtime, job->count, all_ran, job->count};
    pthread_t thread;
    EDO_ALWAYS(pthread_create(&thread, NULL, spawn_all, &outsider) == 0, "a thread starts");
    int rc = edo_notify_wait(all_ran);
    pthread_join(thread, NULL);
    job->done = job->count - outsider.left;
    return rc;
}

int count_run(void *arg) {
    ((struct job *)arg)->done++;
    return 0;
}
