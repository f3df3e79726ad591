/* Blocking jobs: tasks that run on a pool thread's own stack, and block it when they wait. */
#include "runtime/real/worker.h"

#include <string.h>

static void run_job(struct edo__job *job) {
    edo_task *task = EDO__CONTAINER(job, edo_task, backend);
    memset((void *)task->backend, 0, sizeof task->backend); /* now the thread's, to park with */
    edo__current = task;
    edo__task_run(task);
    edo__team_check_process(task->runtime->state);
    edo__current = NULL;
    edo__task_finish(task);
}

int edo__job_start(edo_task *task) {
    static_assert(sizeof(struct edo__job) <= sizeof task->backend, "it lives in the task");
    struct edo__job *job = (struct edo__job *)(void *)task->backend;
    const struct edo__team *team = task->runtime->state;
    job->run = run_job;
    return edo__pool_submit(team->job_pool, job);
}
