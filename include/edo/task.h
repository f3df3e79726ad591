/* Tasks: spawning, joining, yielding and aborting. */
#ifndef EDO_TASK_H
#define EDO_TASK_H

#include <edo/run.h>
#include <edo/select.h>

typedef struct edo_task edo_task;

/* The most bytes in the name of a task, a node or a history, without its NUL. */
#define EDO_MAX_NAME 255
/* The largest edo_spawn_options.arg_size. */
#define EDO_MAX_ARG_SIZE 65536

/* For edo_spawn_options.worker: the caller's, and the one with this index, counted from 0. */
#define EDO_THIS_WORKER 0x80000000U
#define EDO_WORKER(index) (0x40000000U + (unsigned)(index))

typedef struct {
    const char *name;  /* copied; at most EDO_MAX_NAME bytes */
    size_t stack_size; /* default: the run's; rounded up to a power of two, at least 16 KiB */
    /* May move to another worker after it has started. No task may keep a pthread mutex or the
     * value of errno across a waiting call. Such a task must not even use errno or another
     * thread-local both before and after one, since the compiler may keep the address. */
    bool migratable;
    /* Reads, writes and syncs files with plain system calls, during which its worker runs nothing
     * else. That saves two hand-overs between threads for each call, which is worthwhile for a log
     * on a fast disk. It holds a simulated worker too. */
    bool inline_files;
    /* If not 0, fn gets a copy of this many bytes at arg, aligned for any type, which lasts until
     * it returns. At most EDO_MAX_ARG_SIZE. */
    size_t arg_size;
    /* Where it starts: 0 for any, EDO_WORKER(index) or EDO_THIS_WORKER. With one of the last two it
     * stays there unless `migratable` is set here, whatever the run's default. The spawn gives
     * -EINVAL if there is no such worker, and for EDO_THIS_WORKER -EPERM if the caller is not on
     * one of that run's. */
    unsigned worker;
    /* Runs before the ordinary tasks that are ready on its worker, but interrupts none. After a
     * yield, also a forced one, it queues as an ordinary one. */
    bool high_priority;
    uint64_t reserved[2];
} edo_spawn_options;

/* Never waits, but another worker may start fn before the call has stored *out or returned. With a
 * NULL out the task is detached. After a successful spawn fn runs exactly once, even if aborted
 * first, so that it can release arg. Ids start at 1, the root's, and grow in spawn order. The task
 * may outlive its spawner. -ENOMEM if no stack can be reserved, -EPERM outside a run. */
EDO_API int edo_spawn(edo_task **out, edo_fn fn, void *arg, const edo_spawn_options *options);

/* Spawns a job that may block: on a pool thread, or under -DSIM as a task, so that nothing else
 * runs until it waits or returns. It may wait, spawn and be aborted like a task, but gets -EPERM
 * from edo's socket and file calls. -EAGAIN if the pool has no thread and cannot start one. */
EDO_API int edo_spawn_blocking(edo_task **out, edo_fn fn, void *arg);

/* Runs fn, shielded and under a blocking job's rules, while other tasks go on. Returns fn's result,
 * or the error that kept it from starting. It may run on another thread. */
EDO_API int edo_block_in_place(edo_fn fn, void *arg);

/* The same as edo_spawn and edo_spawn_blocking, from any thread. -ESHUTDOWN once the run is over.
 * Under -DSIM a call from another thread fails the run. */
EDO_API int edo_runtime_spawn(edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg,
                              const edo_spawn_options *options);
EDO_API int edo_runtime_spawn_blocking(edo_runtime *runtime, edo_task **out, edo_fn fn, void *arg);

/* Waits until the task has finished. The caller keeps its reference, and result may be NULL. Any
 * number of tasks may join one task. -EDEADLK for the calling task itself. Under -DSIM, -EOWNERDEAD
 * if the task's node crashed. */
EDO_API int edo_join(edo_task *task, int *result);
EDO_API edo_case edo_on_finished(edo_task *task); /* a join is ready; the case's result is 0 */

/* Waits, to let other tasks run, and timers and I/O complete. */
EDO_API int edo_yield(void);

/* As edo_yield, but waits only if the task has used up its time slice of about 100 microseconds,
 * and otherwise takes a few nanoseconds. For a loop that computes. Each wait or yield ends the
 * slice, and the next is timed from the first of these calls. Under -DSIM the seed may end a slice
 * at any call. */
EDO_API int edo_yield_if_due(void);

/* The index of the caller's worker: 0 for the root, and for a migratable task it may change at any
 * wait. -EPERM in a blocking job, in edo_block_in_place and on a plain thread. */
EDO_API int edo_worker_index(void);
/* How many the caller's run has, or under -DSIM its node. -EPERM on a plain thread. */
EDO_API int edo_worker_count(void);

/* A request: from now on the task's waiting calls return -ECANCELED, and it ends by returning. */
EDO_API void edo_abort(edo_task *task);
EDO_API int edo_abort_and_join(edo_task *task); /* returns the task's result; cannot be cancelled */

EDO_API edo_task *edo_task_current(void);                /* borrowed; NULL on a plain thread */
EDO_API const char *edo_task_name(const edo_task *task); /* "" if it has none */
EDO_API bool edo_task_finished(const edo_task *task);    /* false for NULL */
EDO_API uint64_t edo_task_id(const edo_task *task);      /* 0 for NULL */
EDO_API edo_task *edo_task_ref(edo_task *task);
EDO_API void edo_task_unref(edo_task *task); /* the task runs on */
EDO_DEFINE_AUTO(edo_task, edo_task_unref)

#endif
