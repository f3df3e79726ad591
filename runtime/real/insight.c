/* The real backend's side of edo/insight.h: the workers' counters, and the dump on a signal. */
#include "runtime/debug/dump.h"
#include "runtime/io/signals.h"
#include "runtime/real/ready.h"
#include "runtime/real/thread_sample.h"
#include "runtime/task/thread.h"
#include "runtime/util/peek.h"
#include "runtime/util/pinning.h"

static edo_duration busy_time(struct edo__worker *worker) {
    edo_duration busy = edo__worker_busy_time(worker, edo__system_now(NULL));
    /* The worker may have read the clock to go idle before we did, and not stored yet. */
    edo_duration reported = EDO__HINT(&worker->busy_reported);
    while (reported < busy &&
           !atomic_compare_exchange_weak_explicit(&worker->busy_reported, &reported, busy,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
    return EDO__MAX(reported, busy);
}

static void count(edo_runtime *runtime, unsigned index, edo_worker_stats *stats) {
    struct edo__worker *worker = &((struct edo__scheduler *)runtime->state)->workers[index];
    struct edo__counters *counters = &worker->counters;
    stats->tasks = edo__worker_tasks(worker);
    stats->queued = edo__worker_backlog(worker) + EDO__HINT(&worker->arrival_count);
    stats->operations = edo__worker_operations(worker);
    stats->steals = EDO__HINT(&counters->steals);
    stats->parks = EDO__HINT(&counters->parks);
    stats->busy = busy_time(worker);
}

static unsigned worker_of(edo_task *task) {
    const struct edo__scheduler *scheduler = task->runtime->state;
    const struct edo__worker *worker =
        edo__peek_pointer((void *)&edo__sched_state_of(task)->worker);
    return worker ? (unsigned)(worker - scheduler->workers) : 0;
}

const struct edo__inspector edo__real_inspector = {
    .count = count,
    .worker_of = worker_of,
    .trace_running = edo__sample_thread,
    .trace_job = edo__job_trace,
};

/* A thread of its own, since the workers and the pool may all be stuck. */
static void *dump_on_signals(void *arg) {
    const struct edo__scheduler *scheduler = arg;
    pthread_setname_np(pthread_self(), "edo-dumper");
    while (edo_signals_wait(scheduler->dump_signals) > 0)
        edo__dump_to_stderr(scheduler->runtime, NULL, NULL);
    return NULL;
}

int edo__scheduler_start_monitors(struct edo__scheduler *scheduler) {
    const int *number = &scheduler->runtime->insight.dump_signal;
    int rc = edo__watchdog_start(scheduler);
    if (rc < 0 || *number == 0) return rc;
    rc = edo__signals_new(&scheduler->dump_signals, scheduler->runtime, number, 1);
    if (rc == 0)
        rc = -edo__create_thread(&scheduler->dump_thread, NULL, dump_on_signals, scheduler);
    if (rc < 0) edo_signals_unref(EDO_STEAL(scheduler->dump_signals));
    return rc;
}

void edo__scheduler_stop_monitors(struct edo__scheduler *scheduler) {
    edo__watchdog_stop(scheduler);
    if (!scheduler->dump_signals) return;
    edo_signals_close(scheduler->dump_signals);
    pthread_join(scheduler->dump_thread, NULL);
    edo_signals_unref(EDO_STEAL(scheduler->dump_signals));
}
