/* Sets a run up, keeps track of its unfinished tasks, and ends it after the root. */
#include "runtime/task/runtime.h"

#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"
#include "runtime/util/sanitizers.h"

#include <string.h>

EDO__THREAD_LOCAL struct edo__shard *edo__shard;

bool edo__options_valid(const edo_options *options) {
    return !options ||
           (options->workers <= EDO_MAX_WORKERS && options->stack_size <= EDO_MAX_STACK_SIZE &&
            options->blocking_keepalive >= 0 && (unsigned)options->driver <= EDO_DRIVER_EPOLL &&
            EDO__RESERVED_IS_ZERO(options));
}

/* Only the real TSan has the functions for fibers; edo-sim-race stands in for the others. */
int edo__check_sanitizers(void) {
    if (EDO__BUILT_WITH_TSAN || !__tsan_switch_to_fiber) return 0;
    edo__log("the program has ThreadSanitizer and this edo was built without it, so TSan would "
             "report races that are none: drop -fsanitize=thread and test with edo-sim-race, or "
             "build edo with -Db_sanitize=thread");
    return -ENOEXEC;
}

static int configure(edo_runtime *runtime, const edo_options *options) {
    const struct edo__backend *backend = runtime->backend;
    runtime->providers = (struct edo__providers){
        .time = *backend->time,
        .task = *backend->task,
        .random = *backend->random,
        .network = *backend->network,
        .storage = *backend->storage,
    };
    if (!options || !options->wrap_providers) return 0;
    int rc = edo__providers_wrap(&runtime->providers, &runtime->bindings, options->wrap_providers,
                                 options->wrap_arg);
    runtime->wraps_network =
        memcmp(&runtime->providers.network, backend->network, sizeof *backend->network) != 0;
    return rc;
}

static void runtime_free(edo_runtime *runtime) {
    edo__bindings_free(runtime->bindings);
    edo__free(runtime);
}

int edo__runtime_new(edo_runtime **out, const struct edo__backend *backend, unsigned workers,
                     const edo_options *options) {
    assert(workers >= 1);
    assert(workers <= EDO_MAX_WORKERS);
    if (!edo__options_valid(options)) return -EINVAL;
    int rc = edo__check_sanitizers();
    if (rc < 0) return rc;
    edo_runtime *runtime =
        edo__alloc_aligned(sizeof *runtime + workers * sizeof(struct edo__shard));
    if (!runtime) return -ENOMEM;
    runtime->backend = backend;
    runtime->simulator = backend->simulator;
    rc = edo__insight_configure(&runtime->insight, options);
    if (rc == 0) rc = configure(runtime, options);
    if (rc < 0) {
        runtime_free(runtime);
        return rc;
    }
    runtime->refs = 1;
    runtime->migratable = options && options->migratable;
    runtime->pin_workers = options && options->pin_workers;
    runtime->shard_count = workers;
    runtime->shards = (struct edo__shard *)(void *)(runtime + 1);
    for (unsigned i = 0; i < workers; i++) {
        runtime->shards[i].index = (uint16_t)i;
        runtime->shards[i].runtime = runtime;
        edo__list_init(&runtime->shards[i].tasks);
    }
    /* The simulator is there to find faults: no frame that fits a thread gets past its guards. */
    edo__stacks_init(&runtime->stacks,
                     options && options->stack_size ? options->stack_size : EDO__DEFAULT_STACK_SIZE,
                     backend->simulator ? backend->simulator->job_stack_size : 0);
    *out = runtime;
    return 0;
}

int edo__runtime_start(edo_runtime *runtime, edo_fn root, void *arg) {
    assert(!edo__is_ending(runtime));
    runtime->began = runtime->backend->trace_clock();
    edo__insight_open(runtime);
    if (runtime->print_level) EDO__TRACE(runtime, EDO__INFO, "run begins");
    return edo_runtime_spawn(runtime, NULL, root, arg,
                             &(edo_spawn_options){.name = "root", .worker = EDO_WORKER(0)});
}

void edo__runtime_close(edo_runtime *runtime) {
    edo__insight_close(runtime);
    edo__stacks_destroy(&runtime->stacks);
    edo_runtime_unref(runtime);
}

int edo_runtime_get(edo_runtime **out) {
    edo_runtime *runtime = edo__self()->runtime;
    if (!out) return -EINVAL;
    if (!runtime->backend) return -EPERM;
    *out = edo_runtime_ref(runtime);
    return 0;
}

int edo_driver_describe(edo_driver_info *out) {
    const edo_runtime *runtime = edo__self()->runtime;
    if (!out) return -EINVAL;
    if (!runtime->backend) return -EPERM;
    runtime->backend->describe_driver(runtime, out);
    return 0;
}

edo_runtime *edo_runtime_ref(edo_runtime *runtime) {
    if (runtime) edo__ref(&runtime->refs);
    return runtime;
}

void edo_runtime_unref(edo_runtime *runtime) {
    if (runtime && edo__unref(&runtime->refs)) runtime_free(runtime);
}

/* A long hold, since there may be any number of tasks and a wake may enter the kernel. */
static void abort_all(edo_runtime *runtime) {
    assert(!edo__is_ending(runtime));
    atomic_store_explicit(&runtime->ending, true, memory_order_relaxed);
    for (unsigned i = 0; i < runtime->shard_count; i++) {
        struct edo__shard *shard = &runtime->shards[i];
        edo__lock_long(&shard->lock);
        EDO__LIST_EACH (link, &shard->tasks) edo_abort(EDO__CONTAINER(link, edo_task, member));
        edo__unlock_long(&shard->lock);
    }
}

/* All shards are locked at once. Otherwise a task could spawn into a shard that was found empty,
 * and leave its own before that is looked at. */
static void end_if_empty(edo_runtime *runtime) {
    assert(edo__is_ending(runtime));
    unsigned locked = 0;
    bool empty = true;
    while (empty && locked < runtime->shard_count) {
        struct edo__shard *shard = &runtime->shards[locked++];
        edo__lock_long(&shard->lock);
        empty = edo__list_empty(&shard->tasks) && !runtime->ended;
    }
    if (empty) runtime->ended = true;
    while (locked > 0) edo__unlock_long(&runtime->shards[--locked].lock);
    if (!empty) return;
    if (runtime->print_level) EDO__TRACE(runtime, EDO__INFO, "run ends with %d", runtime->result);
    edo__insight_close(runtime);
    if (runtime->insight.logs_worst_mark) edo__log_worst_mark(runtime);
    runtime->backend->ended(runtime);
}

void edo__runtime_continue_ending(edo_runtime *runtime, const edo_task *removed) {
    if (removed->id == EDO__ROOT_ID) {
        runtime->result = removed->result;
        abort_all(runtime);
    }
    end_if_empty(runtime);
}
