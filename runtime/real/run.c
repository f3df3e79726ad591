/* edo_run on the real backend: builds a scheduler of workers, runs it, and takes it down. */
#include "runtime/real/providers.h"
#include "runtime/real/ready.h"
#include "runtime/real/signals.h"
#include "runtime/task/random.h"
#include "runtime/task/thread.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"
#include "runtime/util/cpus.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/pinning.h"

#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

const char edo_compiled_without_DSIM_so_link_edo_not_edo_sim = 0;

enum { JOB_THREADS = 512, FILE_THREADS = 16, LOOKUP_THREADS = 32 };
#define THREAD_KEEP_ALIVE EDO_SEC(10)

static edo_instant trace_clock(void) {
    return edo__system_now(NULL);
}

static void ended(edo_runtime *runtime) {
    edo__scheduler_stop(runtime->state);
}

/* A ring costs more than all the rest of a short run. So once a run of the process has got its
 * rings, the workers of later ones open theirs when they first need them. */
static atomic_bool rings_work;

static const struct edo__driver_ops *driver_ops_for(const struct edo__driver_choice *choice) {
    if (choice->info.driver == EDO_DRIVER_EPOLL) return &edo__epoll_ops;
    return !choice->forced && atomic_load(&rings_work) ? &edo__uring_later_ops : &edo__uring_ops;
}

static void describe_driver(const edo_runtime *runtime, edo_driver_info *info) {
    struct edo__driver_choice choice = ((const struct edo__scheduler *)runtime->state)->choice;
    struct edo__driver *driver = edo__this_worker ? &edo__this_worker->driver : NULL;
    if (driver && driver->ops == &edo__uring_later_ops) edo__uring_begin(driver);
    if (driver && driver->refusal) edo__driver_fall_back(&choice, driver->refusal);
    *info = choice.info;
}

static const edo_random_provider real_random = {
    .size = sizeof(edo_random_provider),
    .draw = edo__system_draw,
    .fill = edo__system_fill,
};

static const struct edo__backend real_backend = {
    .time = &edo__real_time,
    .task = &edo__real_task,
    .random = &real_random,
    .network = &edo__real_network,
    .storage = &edo__real_storage,
    .inspector = &edo__real_inspector,
    .trace_clock = trace_clock,
    .ended = ended,
    .describe_driver = describe_driver,
    .catch_signals = edo__real_catch_signals,
    .release_signals = edo__real_release_signals,
};

/* ---- The scheduler ---- */

static void worker_destroy(struct edo__worker *worker) {
    assert(worker->counters.ready ==
           (uint64_t)worker->marker_queued + worker->urgent_marker_queued);
    assert(edo__queue_length(&worker->urgent) == 0);
    assert(edo__queue_length(&worker->unstarted) + edo__queue_length(&worker->movable) == 0);
    assert(!edo__worker_has_mail(worker));
    assert(worker->counters.tasks == worker->departures);
    assert(edo__worker_operations(worker) == 0);
    edo__epoll_free(worker->driver.epoll);
    if (worker->wake_fd >= 0) close(worker->wake_fd);
    edo__queue_destroy(&worker->unstarted);
    edo__queue_destroy(&worker->movable);
    edo__queue_destroy(&worker->urgent);
    edo__free(worker->marker);
    edo__free(worker->urgent_marker);
    edo__overflow_destroy(&worker->overflow_watch);
}

static void scheduler_free(struct edo__scheduler *scheduler) {
    edo__pool_close(scheduler->job_pool);
    edo__pool_abandon(scheduler->lookup_pool);
    edo__closer_stop(&scheduler->closer);
    edo__pool_close(scheduler->file_pool);
    while (atomic_load(&scheduler->outside_wakers) > 0) sched_yield();
    assert(scheduler->watchers == 0);
    for (unsigned i = 0; i < scheduler->worker_count; i++) worker_destroy(&scheduler->workers[i]);
    edo__free(scheduler);
}

static int open_driver(struct edo__worker *worker) {
    const struct edo__driver_ops *ops = worker->scheduler->driver_ops;
    worker->driver.wake_fd = worker->wake_fd;
    int rc = ops->open(&worker->driver);
    if (rc == 0) worker->driver.ops = ops;
    return rc;
}

static int worker_init(struct edo__worker *worker, struct edo__scheduler *scheduler) {
    worker->scheduler = scheduler;
    worker->ready_end = &worker->ready;
    worker->index = worker->placing.peer = (unsigned)(worker - scheduler->workers);
    worker->has_peers = scheduler->runtime->shard_count > 1;
    worker->skipped = EDO__URGENT + 1;
    worker->pace.steps_per_check = EDO__STEPS_PER_TURN;
    worker->idling.period = EDO__PATIENCE;
    worker->movable_due = EDO_FOREVER;
    edo__wheel_init(&worker->timers);
    edo__wheel_init(&worker->movable_timers);
    worker->wake_fd = edo__errno_result(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (worker->wake_fd < 0) return worker->wake_fd;
    worker->marker = edo__alloc_zeroed(sizeof *worker->marker);
    worker->urgent_marker = edo__alloc_zeroed(sizeof *worker->urgent_marker);
    if (!worker->marker || !worker->urgent_marker) return -ENOMEM;
    worker->urgent_marker->high_priority = true;
    int rc = edo__queue_init(&worker->unstarted, worker->has_peers);
    if (rc == 0) rc = edo__queue_init(&worker->urgent, worker->has_peers);
    if (rc == 0) rc = edo__queue_init(&worker->movable, worker->has_peers);
    worker->overflow_watch.recycles = true;
    if (rc == 0) rc = edo__overflow_init(&worker->overflow_watch);
    return rc < 0 || scheduler->driver_ops == &edo__uring_ops ? rc : open_driver(worker);
}

static struct edo__pool *job_pool_new(const edo_options *options) {
    uint64_t threads =
        options && options->blocking_threads ? options->blocking_threads : JOB_THREADS;
    bool has_keep_alive = options && options->blocking_keepalive;
    return edo__pool_new("edo-job", (unsigned)EDO__MIN(threads, UINT32_MAX),
                         has_keep_alive ? options->blocking_keepalive : THREAD_KEEP_ALIVE);
}

static int scheduler_new(edo_runtime *runtime, const edo_options *options,
                         const struct edo__driver_choice *choice) {
    struct edo__scheduler *scheduler =
        edo__alloc_aligned(sizeof *scheduler + runtime->shard_count * sizeof(struct edo__worker));
    if (!scheduler) return -ENOMEM;
    scheduler->runtime = runtime;
    scheduler->choice = *choice;
    scheduler->driver_ops = driver_ops_for(choice);
    scheduler->may_spin = EDO__MAX(runtime->shard_count, 2) <= edo__allowed_cpus();
    scheduler->entrance = runtime->shard_count - 1; /* away from the root */
    scheduler->workers = (struct edo__worker *)(void *)(scheduler + 1);
    scheduler->file_pool = edo__pool_new("edo-file", FILE_THREADS, THREAD_KEEP_ALIVE);
    scheduler->lookup_pool = edo__pool_new("edo-lookup", LOOKUP_THREADS, THREAD_KEEP_ALIVE);
    scheduler->job_pool = job_pool_new(options);
    edo__closer_init(&scheduler->closer, scheduler->file_pool);
    int rc = scheduler->job_pool && scheduler->file_pool && scheduler->lookup_pool ? 0 : -ENOMEM;
    if (rc == 0 && scheduler->may_spin) {
        edo__pool_allow_spinning(scheduler->file_pool);
        edo__pool_allow_spinning(scheduler->lookup_pool);
        edo__pool_allow_spinning(scheduler->job_pool);
    }
    while (rc == 0 && scheduler->worker_count < runtime->shard_count)
        rc = worker_init(&scheduler->workers[scheduler->worker_count++], scheduler);
    if (rc < 0)
        scheduler_free(scheduler);
    else
        runtime->state = scheduler;
    return rc;
}

/* ---- A worker's thread ---- */

/* Makes the calling thread the worker. A ring belongs to the thread that creates it. */
static int worker_attach(struct edo__worker *worker) {
    struct edo__scheduler *scheduler = worker->scheduler;
    int rc = worker->driver.ops ? 0 : open_driver(worker);
    if (rc < 0) return rc;
    if (scheduler->runtime->pin_workers && (rc = edo__pin_thread(worker->index)) < 0) {
        worker->driver.ops->close(&worker->driver);
        return rc;
    }
    edo__overflow_watch(&worker->overflow_watch);
    edo__fiber_adopt_thread(&worker->loop_fiber, &worker->loop_stack);
    edo__this_worker = worker;
    edo__shard = &scheduler->runtime->shards[worker->index];
    edo__shard->thread.id = gettid();
    edo__shard->thread.current = &edo__current;
    return 0;
}

/* Otherwise the root need not wait until every worker's thread has started. */
static bool needs_all_attached(const struct edo__scheduler *scheduler) {
    const edo_runtime *runtime = scheduler->runtime;
    return scheduler->driver_ops == &edo__uring_ops || runtime->pin_workers ||
           runtime->insight.stall_warning;
}

static void worker_detach(struct edo__worker *worker) {
    assert(worker == edo__this_worker);
    edo__shard = NULL;
    edo__this_worker = NULL;
    edo__overflow_unwatch(&worker->overflow_watch);
    edo__unpin_thread();
    if (worker->driver.refusal) atomic_store(&rings_work, false);
    worker->driver.ops->close(&worker->driver);
}

static void *worker_main(void *arg) {
    struct edo__worker *worker = arg;
    pthread_setname_np(pthread_self(), "edo-worker");
    int rc = worker_attach(worker);
    assert(rc == 0 || needs_all_attached(worker->scheduler));
    if (rc < 0) worker->start_error = rc;
    sem_post(&worker->scheduler->attached);
    if (rc < 0) return NULL;
    edo__worker_run(worker);
    worker_detach(worker);
    return NULL;
}

/* Returns how many workers then have a thread. They all set themselves up at once. */
static unsigned start_threads(struct edo__scheduler *scheduler) {
    unsigned count = 1;
    for (; count < scheduler->worker_count; count++) {
        struct edo__worker *worker = &scheduler->workers[count];
        int error = edo__create_thread(&worker->thread, NULL, worker_main, worker);
        if (error == 0) continue;
        worker->start_error = -error;
        break;
    }
    return count;
}

static int await_workers(struct edo__scheduler *scheduler, unsigned threads) {
    for (unsigned i = 1; i < threads && needs_all_attached(scheduler); i++)
        (void)TEMP_FAILURE_RETRY(sem_wait(&scheduler->attached));
    for (unsigned i = 0; i < scheduler->worker_count; i++) {
        const struct edo__worker *worker = &scheduler->workers[i];
        if (worker->start_error == 0) continue;
        scheduler->driver_refused = i < threads && !worker->driver.ops;
        return worker->start_error;
    }
    return 0;
}

/* The calling thread is the first worker. */
static int scheduler_run(struct edo__scheduler *scheduler, edo_fn root, void *arg) {
    struct edo__worker *first = scheduler->workers;
    sem_init(&scheduler->attached, 0, 0);
    unsigned threads = start_threads(scheduler);
    first->start_error = worker_attach(first);
    int rc = await_workers(scheduler, threads);
    if (rc == 0 && first->driver.has_ring) atomic_store(&rings_work, true);
    if (rc == 0) rc = edo__scheduler_start_monitors(scheduler);
    if (rc == 0) rc = edo__runtime_start(scheduler->runtime, root, arg);
    if (rc == 0) edo__worker_run(first);
    edo__scheduler_stop(scheduler);
    edo__scheduler_stop_monitors(scheduler);
    while (threads > 1) pthread_join(scheduler->workers[--threads].thread, NULL);
    if (first->start_error == 0) worker_detach(first);
    sem_destroy(&scheduler->attached);
    return rc < 0 ? rc : scheduler->runtime->result;
}

/* The last worker may be the first to be refused its ring, so each driver gets a new scheduler. */
static int run_on_a_driver(edo_runtime *runtime, edo_fn root, void *arg,
                           const edo_options *options) {
    struct edo__driver_choice choice;
    int rc = edo__driver_select(&choice, options);
    while (rc == 0 && (rc = scheduler_new(runtime, options, &choice)) == 0) {
        struct edo__scheduler *scheduler = runtime->state;
        edo__scheduler_register(scheduler);
        rc = scheduler_run(scheduler, root, arg);
        edo__scheduler_unregister(scheduler);
        bool refused = scheduler->driver_refused;
        scheduler_free(scheduler);
        if (!refused || !edo__driver_fall_back(&choice, rc)) break;
        rc = 0;
    }
    return rc;
}

int edo_run(edo_fn root, void *arg, const edo_options *options) {
    if (!root) return -EINVAL;
    if (edo__current) return -EDEADLK;
    edo__fill_standard_descriptors();
    int trace_level = edo__trace_level_from_environment();
    if (trace_level < 0) return trace_level;
    unsigned workers = options && options->workers ? options->workers : edo__usable_cpus();
    edo_runtime *runtime = NULL;
    int rc = edo__runtime_new(&runtime, &real_backend, EDO__MIN(workers, EDO_MAX_WORKERS), options);
    if (rc < 0) return rc;
    runtime->print_level = runtime->trace_level = trace_level;
    rc = run_on_a_driver(runtime, root, arg, options);
    edo__runtime_close(runtime);
    return rc;
}
