/* A run's state for dumps, statistics, stall warnings and stack marks. */
#ifndef EDO_RUNTIME_TASK_INSIGHT_H
#define EDO_RUNTIME_TASK_INSIGHT_H

#include "runtime/task/task.h"

#include <edo/insight.h>

/* A thread that runs tasks. */
struct edo__task_thread {
    _Atomic pid_t id;
    edo_task *const *_Atomic current; /* its edo__current */
    atomic_bool answering;            /* while it waits in the handler of a dump's signal */
};

struct edo__insight {
    /* From the options and the environment. */
    edo_duration stall_warning;
    int dump_signal;
    bool stack_marks, logs_worst_mark;

    struct edo__lock lock; /* for the rest */
    bool closed;
    unsigned inspections;
    edo_stack_mark worst; /* of the finished tasks */
};

/* Between these two, debuggers find the run. Closing waits for inspections to end and refuses new
 * ones, and may be repeated. */
void edo__insight_open(edo_runtime *runtime);
void edo__insight_close(edo_runtime *runtime);

/* Between these two, on any thread, the run's workers and stacks stay in memory. 0 or -ESHUTDOWN.
 */
int edo__inspect_begin(edo_runtime *runtime);
void edo__inspect_end(edo_runtime *runtime);

/* References to the live tasks, sorted by id. `wanted`, if not NULL, filters them; it is
 * called under a shard's lock. 0 or -ENOMEM. */
struct edo__task_list {
    edo_task **tasks;
    size_t count;
};
typedef bool (*edo__task_filter)(const edo_task *task, const void *arg);
int edo__task_list_collect(edo_runtime *runtime, edo__task_filter wanted, const void *arg,
                           struct edo__task_list *out);
void edo__task_list_free(struct edo__task_list *list);

/* ---- insight_settings.c ---- */

/* Reads the settings. Gives -EINVAL for a bad one, and logs why if it is an environment variable.
 */
int edo__insight_configure(struct edo__insight *insight, const edo_options *options);

/* ---- marks.c ---- */

/* Called off the stack, if any, of a task that is finishing in a run with stack marks. Notes the
 * mark and wipes the stack. */
void edo__mark_finished_stack(edo_task *task);
/* The same for the stack of a task that has become dormant. It counts only for the run's mark. */
void edo__mark_taken_stack(const edo_task *task, struct edo__stack *stack);
void edo__log_worst_mark(edo_runtime *runtime);

#endif
