/* Takes the snapshot of one task; snapshot.h has the overview. */
#include "runtime/debug/snapshot.h"

#include "runtime/task/wait.h"

/* A task that changes during each of 16 attempts is shown as running, with no backtrace. A thread
 * that does not answer the signal costs 250 ms, so after 10 of those no more signals are sent. */
enum { ATTEMPTS = 16, MAX_UNANSWERED = 10 };

static bool is_running(const edo_task *task, const struct edo__task_thread *thread) {
    return edo__peek_pointer((const void *)thread->current) == task;
}

/* These three give false if the task changed while they read it. */
static bool snapshot_job(struct edo__snapshot *snapshot, edo_task *task,
                         struct edo__task_snapshot *out) {
    assert(task->on_thread);
    bool waits = edo__wait_pin(task);
    if (waits) {
        edo__wait_describe(task, out->awaited, sizeof out->awaited);
        edo__wait_unpin(task); /* its thread may take long to answer */
    }
    int rc = task->runtime->backend->inspector->trace_job(
        task, task == edo__current ? snapshot->context : NULL,
        snapshot->unanswered_count < MAX_UNANSWERED, &snapshot->unwinder, &out->backtrace);
    out->activity = waits ? EDO__IS_WAITING : rc == -ESRCH ? EDO__IS_NEW : EDO__IS_RUNNING;
    out->unanswered = rc == -ETIME;
    return rc != -EAGAIN;
}

static bool snapshot_stackless(edo_task *task, struct edo__task_snapshot *out) {
    bool waits = edo__wait_pin(task);
    if (waits) edo__wait_describe(task, out->awaited, sizeof out->awaited);
    out->dormant = edo__task_phase(task) != EDO__ORDINARY;
    if (waits) edo__wait_unpin(task);
    out->activity = waits ? EDO__IS_WAITING : out->dormant ? EDO__IS_READY : EDO__IS_NEW;
    return out->dormant || !waits;
}

static bool snapshot_fiber(struct edo__snapshot *snapshot, edo_task *task,
                           struct edo__task_snapshot *out) {
    const struct edo__inspector *inspector = task->runtime->backend->inspector;
    struct edo__stack stack;
    if (!edo__task_peek_stack(task, &stack)) return snapshot_stackless(task, out);
    out->activity = EDO__IS_RUNNING;
    out->worker = inspector->worker_of(task);
    struct edo__task_thread *thread = &task->runtime->shards[out->worker].thread;
    if (task == edo__current) {
        edo__unwind_context(&snapshot->unwinder, snapshot->context, &stack, &out->backtrace);
        return true;
    }
    if (is_running(task, thread)) {
        int rc = inspector->trace_running(thread, task, &stack,
                                          snapshot->unanswered_count < MAX_UNANSWERED,
                                          &snapshot->unwinder, &out->backtrace);
        out->unanswered = rc == -ETIME;
        return rc != -EAGAIN;
    }

    bool waits = edo__wait_pin(task);
    if (waits) edo__wait_describe(task, out->awaited, sizeof out->awaited);
    const void *sp = edo__peek_pointer((const void *)&task->fiber.sp);
    edo__unwind_context(&snapshot->unwinder, sp, &stack, &out->backtrace);
    bool unchanged = inspector->worker_of(task) == out->worker && !is_running(task, thread) &&
                     edo__peek_pointer((const void *)&task->fiber.sp) == sp;
    if (waits) edo__wait_unpin(task);
    if (unchanged) out->activity = waits ? EDO__IS_WAITING : EDO__IS_READY;
    return unchanged;
}

void edo__snapshot_task(struct edo__snapshot *snapshot, edo_task *task,
                        struct edo__task_snapshot *out) {
    out->backtrace.entry = (uintptr_t)task->fn;
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        out->worker = 0;
        out->unanswered = out->dormant = false;
        out->awaited[0] = '\0';
        out->backtrace.count = out->backtrace.whole = 0;
        bool steady = task->on_thread ? snapshot_job(snapshot, task, out)
                                      : snapshot_fiber(snapshot, task, out);
        snapshot->unanswered_count += out->unanswered;
        /* Last, since the stack of a task that has finished may be another's. */
        if (edo_task_finished(task)) {
            out->activity = EDO__IS_FINISHED;
            return;
        }
        if (!steady) out->backtrace.count = 0;
        /* A task can run and come back to the same sp, which shows as a broken chain of frames. */
        bool torn = out->activity == EDO__IS_READY && !out->backtrace.whole && attempt < 3;
        if (steady && !torn) return;
    }
}
