/* The state of one run that both backends share: its providers, stacks and unfinished tasks. */
#ifndef EDO_RUNTIME_TASK_RUNTIME_H
#define EDO_RUNTIME_TASK_RUNTIME_H

#include "provider/backend.h"
#include "provider/provider.h"
#include "runtime/fiber/stack.h"
#include "runtime/task/inbox.h"
#include "runtime/task/insight.h"
#include "runtime/task/task.h"

/* The part of a run that belongs to one worker, so that workers do not contend to spawn. */
struct edo__shard {
    alignas(EDO__CACHE_LINE) struct edo__lock lock; /* for tasks */
    uint16_t index;
    struct edo__list tasks; /* spawned here and not finished */
    edo_runtime *runtime;
    struct edo__task_thread thread; /* the backend sets it before a task runs there */
    alignas(EDO__CACHE_LINE) struct edo__stack_cache stacks;
    alignas(EDO__CACHE_LINE) struct edo__inboxes inboxes;
};

struct edo_runtime {
    struct edo__providers providers;
    const struct edo__backend *backend;         /* NULL for a thread that is in no run */
    const struct edo__simulator_ops *simulator; /* the backend's, or NULL */
    void *state;                                /* the backend's own */
    int print_level;   /* up to which trace lines are printed; from EDO_TRACE */
    int trace_level;   /* up to which they are made: the simulator may record more than it prints */
    edo_instant began; /* on the backend's trace_clock */
    int result;        /* the root's */
    unsigned shard_count;
    struct edo__shard *shards;
    atomic_bool ending; /* the root has returned */
    bool ended;         /* written with every shard's lock held */
    /* The run's sockets and files no longer exist: it was simulated and has been torn down, or this
     * is the child of a fork. Their handles give -EBADF. */
    bool descriptors_gone;
    bool migratable, pin_workers; /* as in edo_options */
    /* A wrapper may have replaced only the entries that a call plainly needs, so the core then
     * takes no short cut through others. */
    bool wraps_network;
    struct edo__insight insight;
    struct edo__bindings *bindings; /* of stacked wrappers, or NULL */

    alignas(EDO__CACHE_LINE) _Atomic uint64_t last_id;
    alignas(EDO__CACHE_LINE) edo__refs refs;
    struct edo__stacks stacks;
};

/* Checks the options (may be NULL), and lets the program wrap the providers. */
int edo__runtime_new(edo_runtime **out, const struct edo__backend *backend, unsigned workers,
                     const edo_options *options);
bool edo__options_valid(const edo_options *options);
/* Says why and gives -ENOEXEC if the program has a sanitizer that this build cannot serve. */
int edo__check_sanitizers(void);

/* Spawns the root. When it has finished, the other tasks are aborted; when they have too, the
 * backend's ended is called. */
int edo__runtime_start(edo_runtime *runtime, edo_fn root, void *arg);

/* Frees the stacks and drops the backend's reference. Handles that outlive the run keep the rest,
 * since they close through its providers. */
void edo__runtime_close(edo_runtime *runtime);

/* The shard of the worker that this thread is, or NULL. Its backend sets it. */
extern EDO__THREAD_LOCAL struct edo__shard *edo__shard;

enum { EDO__ROOT_ID = 1 };

/* Relaxed: the root sets ending and then takes every shard's lock, so under one of those locks
 * either ending is visible or the root has yet to look at that shard. */
static inline bool edo__is_ending(edo_runtime *runtime) {
    return EDO__UNLIKELY(atomic_load_explicit(&runtime->ending, memory_order_relaxed));
}

/* Lists a new task in the shard, or gives -ESHUTDOWN if the run is over. */
EDO__INLINE int edo__runtime_add_task(edo_runtime *runtime, edo_task *task,
                                      struct edo__shard *shard) {
    assert(shard->runtime == runtime);
    assert(task->runtime == runtime);
    task->shard = shard->index;
    edo__lock(&shard->lock);
    /* Relaxed: ids need only the counter's own order, which a lone shard's lock gives too. */
    if (runtime->shard_count == 1) {
        task->id = atomic_load_explicit(&runtime->last_id, memory_order_relaxed) + 1;
        atomic_store_explicit(&runtime->last_id, task->id, memory_order_relaxed);
    } else {
        task->id = EDO__FETCH(add, +, &runtime->last_id, 1, memory_order_relaxed) + 1;
    }
    bool ended = false;
    if (edo__is_ending(runtime)) {
        /* Relaxed: nobody else knows the task yet. */
        atomic_store_explicit(&task->state, EDO__ABORTED, memory_order_relaxed);
        ended = runtime->ended;
    }
    if (!ended) edo__list_push(&shard->tasks, &task->member);
    edo__unlock(&shard->lock);
    return ended ? -ESHUTDOWN : 0;
}

/* Called when the root has been removed, and after that whenever a shard becomes empty. */
void edo__runtime_continue_ending(edo_runtime *runtime, const edo_task *removed);

/* Unlists a task that has finished, which may begin or complete the end of the run. */
EDO__INLINE void edo__runtime_remove_task(edo_runtime *runtime, edo_task *task) {
    assert(task->shard < runtime->shard_count);
    struct edo__shard *shard = &runtime->shards[task->shard];
    edo__lock(&shard->lock);
    assert(!runtime->ended);
    edo__list_remove(&task->member);
    bool maybe_last = edo__is_ending(runtime) && edo__list_empty(&shard->tasks);
    edo__unlock(&shard->lock);
    if (EDO__UNLIKELY(maybe_last || task->id == EDO__ROOT_ID))
        edo__runtime_continue_ending(runtime, task);
}

#endif
