/* The whole contract between the core and a backend (runtime/real/ or runtime/sim/). It is private:
 * programs wrap providers, and do not write backends.
 *
 * A backend supplies:
 *   1. struct edo__backend, which it passes to edo__runtime_new();
 *   2. the link-time symbols at the end of this file;
 *   3. the values of two thread-locals and of some fields of the core, listed below.
 *
 * The core reaches sockets, pipes, files, clocks and randomness only through the five providers.
 * docs/providers.md lists what it asks of the kernel directly. */
#ifndef EDO_PROVIDER_BACKEND_H
#define EDO_PROVIDER_BACKEND_H

#include <edo/check.h>
#include <edo/insight.h>
#include <edo/provider.h>
#include <edo/signal.h>

#include <net/if.h>

struct edo__backtrace;
struct edo__inboxes;
struct edo__stack;
struct edo__task_thread;
struct edo__unwinder;

/* For statistics and dumps. Any thread may call these while it keeps the run from being torn down;
 * see runtime/task/insight.h. */
struct edo__inspector {
    /* Optional: called first by each public call, while the run lasts. */
    void (*check_caller)(void);
    /* Optional, for a backend whose workers are not the run's shards: how many the caller's process
     * has, and a note on a task's worker for its line in a dump. */
    unsigned (*count_workers)(void);
    void (*describe_worker)(const edo_task *task, char *text, size_t size);
    void (*count)(edo_runtime *runtime, unsigned worker, edo_worker_stats *stats);
    /* The worker that a started task runs on, or last ran on. It may be out of date. */
    unsigned (*worker_of)(edo_task *task);
    /* For a backend with threads: these take the backtrace of a task that `thread` is running, and
     * of a blocking job. A job that asks about itself passes its saved context. -EAGAIN if the task
     * has moved on, -ETIME if its thread did not answer, -ESRCH for a job that has no thread yet.
     */
    int (*trace_running)(struct edo__task_thread *thread, const edo_task *task,
                         const struct edo__stack *stack, bool may_interrupt,
                         struct edo__unwinder *unwinder, struct edo__backtrace *out);
    int (*trace_job)(edo_task *task, const void *context, bool may_interrupt,
                     struct edo__unwinder *unwinder, struct edo__backtrace *out);
};

/* What only the simulator needs. Every member is set. A run is simulated if, and only if, it has
 * this table: the core tests nothing else to tell the backends apart. */
struct edo__simulator_ops {
    /* Blocking jobs run on fibers with stacks of this size, and not on threads. */
    size_t job_stack_size;
    /* The running task's `blocking` has changed. */
    void (*blocking_changed)(const edo_task *task);
    /* The workers of the node that a spawn would go to now: how many there are, and the index of
     * the caller's among them or -EPERM. */
    unsigned (*count_workers)(void);
    int (*callers_worker)(void);
    /* Stands in for the clock at each edo_yield_if_due(). */
    bool (*slice_is_over)(void);
    /* A lock that the task with this id took is unlocked by another. */
    void (*unlocked_for)(uint64_t holder);
    /* The next draw decides something that has this probability. */
    void (*announce_coin)(double probability);
    /* Calls fn, in which a task of edo's own does what the program's would do in a public call. */
    int (*run_unpreempted)(edo_fn fn, void *arg);
    /* Those of the caller's simulated worker, in place of its shard's. */
    struct edo__inboxes *(*callers_inboxes)(void);
    /* Around a select in which the caller may be dormant, and in place of the wake that ends such a
     * wait. `code` is the program's function that the select is for. */
    void (*select_begins)(edo_case *cases, size_t count, const void *code);
    void (*select_ends)(edo_case *cases, int winner);
    void (*dormant_woken)(edo_task *task);

    /* Fails the run: the named public call needs the host. */
    void (*refuse)(const char *call);
    /* The same, but only if the descriptor is one of the host's. */
    void (*refuse_host_descriptor)(const char *call, int descriptor);
    /* Calls fn with the libc hooks off, and with the host's descriptor behind the one given. */
    int (*on_host)(int (*fn)(void *arg, int descriptor), void *arg, int descriptor);

    /* The name of the node that the task runs on, or NULL. */
    const char *(*node_name)(const edo_task *task);
    /* Records a line of the trace or of edo_log; `text` is the part after its time and task.
     * Returns whether a line of edo_log is also to be printed. */
    bool (*record_line)(int level, const char *line, const char *text);

    /* These fail the run, where a real one logs and aborts. */
    void (*check_failed)(const edo_check_site *site);
    void (*stack_overflowed)(const char *message); /* called in a signal handler */
};

struct edo__backend {
    /* Each run takes a copy, which the program may wrap. Their entries ignore `context`. */
    const edo_time_provider *time;
    const edo_task_provider *task;
    const edo_random_provider *random;
    const edo_network_provider *network;
    const edo_storage_provider *storage;

    /* The rest cannot be wrapped. */
    const struct edo__inspector *inspector;
    const struct edo__simulator_ops *simulator; /* NULL on the real backend */
    /* The monotonic clock for trace lines. Reading it must not affect the run. */
    edo_instant (*trace_clock)(void);
    /* The last task has finished, and no other can be spawned. Called once. */
    void (*ended)(edo_runtime *runtime);
    void (*describe_driver)(const edo_runtime *runtime, edo_driver_info *info);
    /* Between these two the backend passes signals to edo__signals_deliver(). The second may be
     * called after the run has ended. */
    int (*catch_signals)(edo_signals *signals);
    void (*release_signals)(edo_signals *signals);
};

/* ---- What a backend writes in the core ----
 *
 * Thread-locals:
 *   edo__current     the task that this thread is about to run, set before each switch
 *   edo__shard       the shard of the worker that this thread is
 *
 * In edo_runtime and its shards (runtime/task/runtime.h):
 *   state            a pointer of the backend's own
 *   print_level, trace_level
 *                    before the root starts
 *   shards[].thread  before a task runs on that worker
 *   descriptors_gone when a simulated run is torn down, and in the child of a fork
 *   ended            in the child of a fork
 *   migratable       by the simulator, to that of the node that a spawn would go to
 *   began, providers.time.now
 *                    by the simulator, which logs before the root starts and watches for stalls
 *
 * In other objects:
 *   `backend`        in edo_task, edo_op and edo_timer: scratch space
 *   `link`, `number` in edo_signals: likewise
 *   a task's `in_domain`, `blocking` and `locals`, by the simulator, for nodes and their threads
 *
 * It runs tasks with the calls at the end of runtime/task/task.h. */

/* ---- Link-time symbols ----
 *
 * These are needed outside any run, where there is no table to look in. Besides them each backend
 * defines edo_run(), and the marker that makes a wrong choice of library a link error (see
 * <edo/base.h>). */

/* edo's own memory, which the simulator keeps apart from the program's. NULL when it runs out. */
__attribute__((malloc, alloc_size(1))) void *edo__alloc(size_t size);
__attribute__((malloc, alloc_size(1))) void *edo__alloc_zeroed(size_t size);
/* For what serves the whole run: no simulated node pays for it, and no fault refuses it. */
__attribute__((malloc, alloc_size(1))) void *edo__alloc_uncounted(size_t size);
/* Zeroed, and on cache lines of its own. */
__attribute__((malloc, alloc_size(1))) void *edo__alloc_aligned(size_t size);
__attribute__((alloc_size(2))) void *edo__realloc(void *block, size_t size);
/* Any thread may free any block, also after its run. */
void edo__free(void *block);

/* if_nametoindex(3) and if_indextoname(3), so that a simulated run does not depend on the host's
 * interfaces. They give 0 and false if there is no such interface. */
unsigned edo__interface_index(const char *name);
bool edo__interface_name(unsigned index, char name[IF_NAMESIZE]);

#endif
