/* The five vtables through which edo reaches a backend, for programs that wrap one.
 *
 * A provider supplies mechanism only. Abort, deadlines, retries and argument checks happen above
 * it, so a wrapper behaves alike on both backends.
 *
 * To wrap one, copy its table in edo_options.wrap_providers, overwrite the entries that you want,
 * and call the copy from yours:
 *
 *     static void wrap(edo_providers *providers, void *arg) {
 *         struct counter *counter = arg;
 *         counter->inner = *providers->network;
 *         providers->network->context = counter;
 *         providers->network->write = counting_write;
 *     }
 *
 * To stack several such wrappers, apply each with edo_providers_wrap().
 *
 * Every entry is passed its table's context, which the built-in entries ignore. Entries are called
 * from all workers at once, and must not make waiting calls. A table only ever grows at its end,
 * and `size` says how far. A wrapper must stay usable until the last handle of its run is gone.
 */
#ifndef EDO_PROVIDER_H
#define EDO_PROVIDER_H

#include <edo/provider/network.h>
#include <edo/provider/storage.h>
#include <edo/run.h>
#include <edo/task.h>
#include <edo/time.h>

/* ---- Time ---- */

/* A task's timer. edo owns it, and sets `at` and `fire` before it is armed. */
typedef struct edo_timer {
    edo_instant at;
    void (*fire)(struct edo_timer *timer);
    void *backend[6]; /* the provider's, from arm to disarm */
} edo_timer;

/* The clocks and timers. */
typedef struct {
    size_t size;
    void *context;
    edo_instant (*now)(void *context);
    int64_t (*wall_clock)(void *context);
    /* The calling task is about to park. Fires the timer at most once, not before its instant and
     * while the task is not running. That is on the task's thread, or if it is migratable on any
     * worker's. A task has one timer at a time. */
    void (*arm)(void *context, edo_timer *timer);
    /* Called once by the task that armed the timer, whether it has fired or not. A migratable
     * task may be on another thread by then. */
    void (*disarm)(void *context, edo_timer *timer);
} edo_time_provider;

/* ---- Tasks ---- */

/* The scheduler. */
typedef struct {
    size_t size;
    void *context;
    /* Makes a new task ready, without switching. An error fails the spawn. Tasks need not start in
     * the order of these calls. A task that has been dormant comes here again, in place of a park
     * and a wake, and an error then only puts its start off. */
    int (*start)(void *context, edo_task *task);
    /* Suspends the calling task until a wake. Parks and wakes pair up one to one, but the wake may
     * come first, and from any thread. */
    void (*park)(void *context, edo_task *self);
    void (*wake)(void *context, edo_task *task);
    /* Lets other ready tasks, timers and I/O run. */
    void (*yield)(void *context, edo_task *self);
} edo_task_provider;

/* ---- Random ---- */

/* The source of edo_random_* and of edo's own choices. */
typedef struct {
    size_t size;
    void *context;
    /* 64 uniform bits. The label, a string literal, says what they will decide. If outcomes is not
     * 0, all that matters is in which of so many equal parts of the range they lie. */
    uint64_t (*draw)(void *context, const char *label, uint64_t outcomes);
    void (*fill)(void *context, void *buffer, size_t size);
} edo_random_provider;

/* The run's own tables, to change in place. Leaving an entry NULL fails edo_run with -EINVAL. */
struct edo_providers {
    size_t size;
    edo_time_provider *const time;
    edo_task_provider *const task;
    edo_network_provider *const network;
    edo_random_provider *const random;
    edo_storage_provider *const storage;
};

/* Applies one of several wrappers: calls wrap(providers, arg), and then sees to it that the entries
 * which it set get the context that it set, whatever is wrapped before or after. A later wrapper is
 * called first. Call it only within edo_options.wrap_providers, on the `providers` that you were
 * given. A NULL wrap fails edo_run with -EINVAL, and a lack of memory with -ENOMEM. */
EDO_API void edo_providers_wrap(edo_providers *providers,
                                void (*wrap)(edo_providers *providers, void *arg), void *arg);

#endif
