/* Workloads that compute, and so show how well the workers share the load. */
#include "workload.h"

#include "../hello.h"

#include <unistd.h>

enum { TASKS = 64, BUSY = 8 };

static int compute_share(void *arg) {
    struct job *job = arg;
    for (volatile uint64_t state = job->index; job->done < job->count && edo_yield() == 0;
         job->done++)
        state = compute(state);
    return 0;
}

int compute_in_slices(void *arg) {
    return share_out(arg, TASKS, compute_share);
}

static int compute_once(void *arg) {
    volatile uint64_t state = (uintptr_t)arg;
    state = compute(state);
    return 0;
}

int compute_in_bursts(void *arg) {
    struct job *job = arg;
    for (edo_task *tasks[TASKS]; job->done < job->count; job->done += TASKS) {
        for (int i = 0; i < TASKS; i++) tasks[i] = start(compute_once, NULL);
        for (int i = 0; i < TASKS; i++) finish(tasks[i]);
    }
    return 0;
}

int compute_beside_child(void *arg) {
    struct job *job = arg;
    for (; job->done < job->count; job->done++) {
        edo_task *child = start(compute_once, NULL);
        compute_once(NULL);
        finish(child);
    }
    return 0;
}

struct resident {
    _Alignas(128) struct job job;
    edo_semaphore *started;
    edo_token *go;
    pid_t thread;
    edo_task *task;
};

static int reside(void *arg) {
    struct resident *self = arg;
    self->thread = gettid();
    edo_semaphore_release(self->started, 1);
    int rc = edo_token_wait(self->go);
    return rc < 0 ? rc : compute_share(&self->job);
}

/* The work goes to tasks that started on one thread: the first that had BUSY of them. */
int compute_on_one_worker(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_semaphore) started = NULL;
    EDO_AUTO(edo_token) end = NULL;
    EDO_ALWAYS(edo_semaphore_new(&started, 0) == 0 && edo_token_new(&end, NULL) == 0, "made");
    struct resident residents[TASKS];
    for (int i = 0; i < TASKS; i++) {
        residents[i] = (struct resident){.started = started};
        EDO_ALWAYS(edo_token_new(&residents[i].go, end) == 0, "a token is made");
        residents[i].task = start(reside, &residents[i]);
    }
    EDO_ALWAYS(edo_semaphore_acquire(started, TASKS) == 0, "all start");

    struct resident *busy[BUSY];
    int found = 0;
    for (int first = 0; found < BUSY; first++) {
        EDO_ALWAYS(first < TASKS, "some worker has started enough tasks");
        found = 0;
        for (int i = first; i < TASKS && found < BUSY; i++)
            if (residents[i].thread == residents[first].thread) busy[found++] = &residents[i];
    }
    for (int i = 0; i < BUSY; i++) {
        busy[i]->job.count = (job->count + (uint64_t)i) / BUSY;
        edo_token_cancel(busy[i]->go);
    }
    for (int i = 0; i < BUSY; i++) EDO_ALWAYS(edo_join(busy[i]->task, NULL) == 0, "task is joined");
    edo_token_cancel(end);
    for (int i = 0; i < TASKS; i++) {
        finish(residents[i].task);
        edo_token_unref(residents[i].go);
        job->done += residents[i].job.done;
    }
    return 0;
}
