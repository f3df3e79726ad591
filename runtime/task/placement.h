/* Which worker the caller is on, and which one a spawn asks for. */
#ifndef EDO_RUNTIME_TASK_PLACEMENT_H
#define EDO_RUNTIME_TASK_PLACEMENT_H

#include <edo/run.h>

/* Gives the task's asked_worker for this edo_spawn_options.worker, or the spawn's error. */
int edo__asked_worker(const edo_runtime *runtime, unsigned worker);

#endif
