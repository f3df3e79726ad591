/* The thread that warns of a task which holds its worker for too long.
 *
 * It samples the workers four times per limit, so a step costs nothing extra. While all workers
 * sleep, so does the watchdog. It sets `watchdog_asleep` and then reads their `asleep`; a worker
 * clears its `asleep` and then reads `watchdog_asleep`. All four accesses are sequentially
 * consistent, so at least one side sees the other. */
#include "runtime/debug/dump.h"
#include "runtime/real/worker.h"
#include "runtime/task/thread.h"
#include "runtime/util/alloc.h"
#include "runtime/util/peek.h"
#include "runtime/util/pinning.h"

enum { SAMPLES_PER_LIMIT = 4 };

/* What stays the same for as long as one step lasts. */
struct step {
    uint64_t turn, steps_left;
    const edo_task *task; /* only compared: it may have been freed */
};

struct edo__watchdog {
    struct edo__scheduler *scheduler;
    pthread_t thread;
    struct watched {
        struct step step;
        edo_instant since;
        /* Counted, so that a process which was stopped for a while blames no task for that. */
        uint64_t samples;
    } watched[];
};

static struct step step_of(const struct edo__scheduler *scheduler, unsigned index) {
    const struct edo__worker *worker = &scheduler->workers[index];
    return (struct step){
        .turn = atomic_load_explicit(&worker->counters.turns, memory_order_relaxed), /* a hint */
        .steps_left = edo__peek(&worker->steps_left),
        .task = edo__peek_pointer((const void *)scheduler->runtime->shards[index].thread.current),
    };
}

static bool is_same(struct step a, struct step b) {
    return a.turn == b.turn && a.steps_left == b.steps_left && a.task == b.task;
}

static bool is_task(const edo_task *task, const void *wanted) {
    return task == wanted;
}

static void warn(const struct edo__scheduler *scheduler, unsigned index,
                 const struct watched *watched) {
    struct edo__task_list tasks;
    if (edo__task_list_collect(scheduler->runtime, is_task, watched->step.task, &tasks) < 0) return;
    edo_duration held = edo__system_now(NULL) - watched->since;
    /* If the step has ended, the address may be a new task's. */
    if (tasks.count > 0 && is_same(step_of(scheduler, index), watched->step))
        edo__report_stall(tasks.tasks[0], index, held);
    edo__task_list_free(&tasks);
}

static void sample_workers(struct edo__watchdog *watchdog) {
    const struct edo__scheduler *scheduler = watchdog->scheduler;
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        struct watched *watched = &watchdog->watched[i];
        struct step step = step_of(scheduler, i);
        if (!step.task || !is_same(step, watched->step))
            *watched = (struct watched){.step = step, .since = edo__system_now(NULL)};
        else if (++watched->samples == SAMPLES_PER_LIMIT)
            warn(scheduler, i, watched);
    }
}

static bool all_asleep(struct edo__scheduler *scheduler) {
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        if (!atomic_load(&scheduler->workers[i].asleep)) return false;
    }
    return true;
}

/* The semaphore is posted once each time that a worker clears `watchdog_asleep`, and at the end. */
static void sleep_until_woken(struct edo__watchdog *watchdog) {
    struct edo__scheduler *scheduler = watchdog->scheduler;
    atomic_store(&scheduler->watchdog_asleep, true);
    if (all_asleep(scheduler) || !atomic_exchange(&scheduler->watchdog_asleep, false))
        (void)TEMP_FAILURE_RETRY(sem_wait(&scheduler->watchdog_wakeup));
}

static void *watchdog_main(void *arg) {
    struct edo__watchdog *watchdog = arg;
    struct edo__scheduler *scheduler = watchdog->scheduler;
    edo_duration period = (scheduler->runtime->insight.stall_warning - 1) / SAMPLES_PER_LIMIT + 1;
    pthread_setname_np(pthread_self(), "edo-watchdog");
    while (!atomic_load(&scheduler->stopping)) {
        sample_workers(watchdog);
        struct timespec at = edo__timespec_of(edo__add_saturating(edo__system_now(NULL), period));
        while (!atomic_load(&scheduler->stopping) &&
               (sem_clockwait(&scheduler->watchdog_wakeup, CLOCK_MONOTONIC, &at) == 0 ||
                errno == EINTR)) {
        }
        if (all_asleep(scheduler) && !atomic_load(&scheduler->stopping))
            sleep_until_woken(watchdog);
    }
    return NULL;
}

void edo__watchdog_wake(struct edo__scheduler *scheduler) {
    if (atomic_exchange(&scheduler->watchdog_asleep, false)) sem_post(&scheduler->watchdog_wakeup);
}

int edo__watchdog_start(struct edo__scheduler *scheduler) {
    if (!scheduler->runtime->insight.stall_warning) return 0;
    struct edo__watchdog *watchdog =
        edo__alloc_zeroed(sizeof *watchdog + scheduler->worker_count * sizeof(struct watched));
    if (!watchdog) return -ENOMEM;
    watchdog->scheduler = scheduler;
    sem_init(&scheduler->watchdog_wakeup, 0, 0);
    scheduler->watchdog = watchdog;
    int rc = -edo__create_thread(&watchdog->thread, NULL, watchdog_main, watchdog);
    if (rc < 0) edo__free(EDO_STEAL(scheduler->watchdog));
    return rc;
}

void edo__watchdog_stop(struct edo__scheduler *scheduler) {
    if (!scheduler->watchdog) return;
    assert(scheduler->stopping); /* or the join would never return */
    sem_post(&scheduler->watchdog_wakeup);
    pthread_join(scheduler->watchdog->thread, NULL);
    edo__free(EDO_STEAL(scheduler->watchdog));
}
