/* Starting the runtime. */
#ifndef EDO_RUN_H
#define EDO_RUN_H

#include <edo/driver.h>
#include <edo/time.h>

/* A handle to one call of edo_run, for use from other threads. */
typedef struct edo_runtime edo_runtime;
typedef struct edo_providers edo_providers; /* the five vtables: see provider.h */

/* The bounds of edo_options.workers, and of any stack_size. */
#define EDO_MAX_WORKERS 1024
#define EDO_MAX_STACK_SIZE ((size_t)1 << 30)

typedef struct {
    unsigned workers;  /* default: the CPUs this process may use (affinity and cgroup quota) */
    size_t stack_size; /* default: 256 KiB; rounded up to a power of two, at least 16 KiB */
    void (*wrap_providers)(edo_providers *providers, void *arg); /* called once, before root */
    void *wrap_arg;
    uint64_t blocking_threads;       /* the most that run blocking jobs at once; default: 512 */
    edo_duration blocking_keepalive; /* how long an idle one stays; default: 10 s */
    /* A variable in the environment overrides each of these four. The last three are off by
     * default. */
    edo_driver driver; /* EDO_DRIVER: uring, epoll or auto */
    int dump_signal;   /* EDO_DUMP_SIGNAL: writes a dump to stderr whenever it comes */
    /* EDO_STALL_WARNING: names on stderr a task that has held its worker this long, at least 1 ms.
     * Under -DSIM this is virtual time, which plain computing does not take. */
    edo_duration stall_warning;
    bool stack_marks; /* EDO_STACK_MARKS: measures stacks; costs two system calls a task */
    /* Makes every task migratable, but for the root and those that are spawned on a given worker.
     * See edo_spawn_options.migratable for what such a task must not do. */
    EDO__NEW_WORD bool migratable;
    /* Keeps worker i on the i-th of the CPUs that the calling thread may use, starting over if they
     * are too few. That thread gets its mask back after the run. edo's other threads, its children
     * and forks get the whole mask, but a thread that a task starts itself inherits the one CPU. */
    bool pin_workers;
    uint64_t reserved[10];
} edo_options;

/* Runs root as the first task, on the calling thread. When it returns, aborts the other tasks and
 * waits for them; one spawned from then on starts out aborted.
 * Returns root's result, or an error if the runtime cannot start. It may be called again.
 * From inside a task or a blocking job it gives -EDEADLK, and under -DSIM fails the run.
 * Under -DSIM it is one simulated run on one node, in this process, without faults, seeded by
 * EDO_SEED (default: random, and printed on stderr). The node has `workers` simulated workers
 * (default: 1 to 8, by the seed). A run that fails prints why and exits 1. */
EDO_API int edo_run(edo_fn root, void *arg, const edo_options *options);

/* A reference to the calling task's run, with which a plain thread can spawn into it. It does not
 * keep the run from ending. -EPERM on a plain thread. */
EDO_API int edo_runtime_get(edo_runtime **out);
EDO_API edo_runtime *edo_runtime_ref(edo_runtime *runtime);
EDO_API void edo_runtime_unref(edo_runtime *runtime);
EDO_DEFINE_AUTO(edo_runtime, edo_runtime_unref)

#endif
