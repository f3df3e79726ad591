/* Synchronisation objects: the clocks by which order passes from task to task. */
#ifndef EDO_RUNTIME_SIM_RACE_ORDER_H
#define EDO_RUNTIME_SIM_RACE_ORDER_H

#include "runtime/sim/race/page.h"
#include "runtime/sim/race/task.h"

struct edo__sync_object {
    struct edo__sync_object *next; /* in its page */
    uintptr_t address;
    struct edo__vector_clock *clock;
    const struct edo__race_task *maker;    /* if it is one boot's own */
    const struct edo__race_task *releaser; /* of an atomic, the task whose release it holds */
};

/* The object that the task knows by this address. NULL if there is none, unless `make` is set. */
struct edo__sync_object *edo__sync_object_at(const struct edo__race_task *task, const void *address,
                                             bool make);
void edo__sync_objects_drop(struct edo__page *page, uintptr_t start, uintptr_t end);

/* Entries of struct edo__race_check. */
void edo__race_release(const void *object);
void edo__race_acquire(const void *object);
void edo__race_forget(const void *object);
struct edo__vector_clock *edo__race_snapshot(void);
void edo__race_acquire_snapshot(const struct edo__vector_clock *clock);

/* Sharing a worker orders nothing, until a task relies on it: by reading a pointer that the worker
 * has in a thread-local, or by sharing memory without a lock on a node that has no other worker.
 * The task then comes after the worker's earlier steps that have done the same. */
void edo__race_rely_on_worker(struct edo__race_task *task);

#endif
