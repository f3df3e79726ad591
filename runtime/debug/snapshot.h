/* Finds out what tasks are doing, while their workers go on or are stuck.
 *
 * Nothing is stopped. A waiting task is kept from being woken while it is read. Any other
 * is read without a lock, and read again if it has run meanwhile. */
#ifndef EDO_RUNTIME_DEBUG_SNAPSHOT_H
#define EDO_RUNTIME_DEBUG_SNAPSHOT_H

#include "runtime/debug/unwind.h"
#include "runtime/task/insight.h"

/* In the order in which a dump lists them. */
enum edo__activity {
    EDO__IS_RUNNING,
    EDO__IS_READY,
    EDO__IS_WAITING,
    EDO__IS_NEW,
    EDO__IS_FINISHED
};

struct edo__task_snapshot {
    enum edo__activity activity;
    unsigned worker;   /* unless it is new, or a job on a thread */
    bool unanswered;   /* its thread did not answer, so it has no backtrace */
    bool dormant;      /* it has given its stack back, and has no worker */
    char awaited[200]; /* "" unless it waits */
    struct edo__backtrace backtrace;
};

/* Starts zeroed, but for the context. */
struct edo__snapshot {
    const void *context;       /* the calling task's, saved as it left its own stack */
    unsigned unanswered_count; /* threads that did not answer the signal */
    struct edo__unwinder unwinder;
};

/* Between edo__inspect_begin() and edo__inspect_end(), for a task that the caller has a reference
 * to. */
void edo__snapshot_task(struct edo__snapshot *snapshot, edo_task *task,
                        struct edo__task_snapshot *out);

#endif
