/* Blocking jobs: tasks that run on a pool thread's own stack, and block it when they wait. */
#include "runtime/debug/unwind.h"
#include "runtime/real/thread_sample.h"
#include "runtime/real/worker.h"
#include "runtime/task/overflow.h"

#include <string.h>
#include <unistd.h>

/* What a dump needs to know of a job's thread. While the job runs, its last backend word points
 * here, and afterwards at the task itself; the task's lock guards that word. */
struct edo__job_thread {
    struct edo__task_thread thread;
    struct edo__stack stack;
    atomic_uint readers; /* dumps that are sampling it; the job waits for them */
};

enum { THREAD_WORD = 3 };

static EDO__THREAD_LOCAL struct edo__job_thread this_job_thread;

static void describe_this_thread(void) {
    this_job_thread.thread = (struct edo__task_thread){.id = gettid(), .current = &edo__current};
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void *bottom = NULL;
    pthread_attr_getstack(&attributes, &bottom, &this_job_thread.stack.size);
    size_t guard_size = 0;
    pthread_attr_getguardsize(&attributes, &guard_size);
    pthread_attr_destroy(&attributes);
    this_job_thread.stack.bottom = bottom;
    edo__overflow_watch_thread(&this_job_thread.stack, guard_size);
}

static void set_thread(edo_task *task, void *job_thread) {
    edo__lock(&task->lock);
    assert(task->backend[THREAD_WORD] != task); /* a job runs once */
    task->backend[THREAD_WORD] = job_thread;
    edo__unlock(&task->lock);
}

int edo__job_trace(edo_task *task, const void *context, bool may_interrupt,
                   struct edo__unwinder *unwinder, struct edo__backtrace *out) {
    edo__lock(&task->lock);
    struct edo__job_thread *job_thread = task->backend[THREAD_WORD];
    bool has_returned = job_thread == (void *)task;
    /* Relaxed: the lock orders it before the load in run_job(). */
    if (job_thread && !has_returned)
        atomic_fetch_add_explicit(&job_thread->readers, 1, memory_order_relaxed);
    edo__unlock(&task->lock);
    if (!job_thread || has_returned) return job_thread ? -EAGAIN : -ESRCH;
    int rc = 0;
    if (context)
        edo__unwind_context(unwinder, context, &job_thread->stack, out);
    else
        rc = edo__sample_thread(&job_thread->thread, task, &job_thread->stack, may_interrupt,
                                unwinder, out);
    /* Release: we are done with the thread. Pairs with run_job(). */
    atomic_fetch_sub_explicit(&job_thread->readers, 1, memory_order_release);
    return rc;
}

static void run_job(struct edo__job *job) {
    edo_task *task = EDO__CONTAINER(job, edo_task, backend);
    memset(job, 0, sizeof *job); /* edo__thread_park() uses these words from here on */
    if (!this_job_thread.thread.id) describe_this_thread();
    assert(!edo__current);
    assert(task->on_thread);
    edo__current = task;
    set_thread(task, &this_job_thread);
    edo__task_run(task, NULL);
    edo__scheduler_check_process(task->runtime->state);
    set_thread(task, task);
    while (atomic_load_explicit(&this_job_thread.readers, memory_order_acquire) > 0) usleep(50);
    edo__current = NULL;
    edo__task_finish(task);
}

int edo__job_start(edo_task *task) {
    static_assert(sizeof(struct edo__job) <= THREAD_WORD * sizeof(void *), "it lives in the task");
    struct edo__job *job = (struct edo__job *)(void *)task->backend;
    const struct edo__scheduler *scheduler = task->runtime->state;
    job->run = run_job;
    return edo__pool_submit(scheduler->job_pool, job);
}
