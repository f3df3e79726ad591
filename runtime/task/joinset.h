/* How a task enters its JoinSet as it starts, and leaves it as it finishes. */
#ifndef EDO_RUNTIME_TASK_JOINSET_H
#define EDO_RUNTIME_TASK_JOINSET_H

#include "runtime/task/task.h"

#include <edo/joinset.h>

/* The task has its id, and is about to be started. Call both functions with no lock held. */
void edo__joinset_add(edo_task *task);

/* Takes the task out of the running members. If it ran, marks it finished in the same step, so that
 * a join and the set never disagree. */
void edo__joinset_remove(edo_task *task, bool ran, struct edo__list *woken);

/* ---- For the simulator, which has one thread: these take no lock ---- */

edo_joinset *edo__joinset_of(const edo_task *task);    /* which is running, in a set */
edo_task *edo__joinset_newest(const edo_joinset *set); /* of its running members */
void edo__joinset_each_running(const edo_joinset *set, void (*visit)(const edo_task *task));
const struct edo__list *edo__joinset_waiters(const edo_joinset *set);
bool edo__joinset_has_one_ref(const edo_joinset *set);

#endif
