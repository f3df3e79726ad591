/* The providers of a thread that is not a worker: the kernel's clocks, and a futex. */
#ifndef EDO_RUNTIME_TASK_THREAD_H
#define EDO_RUNTIME_TASK_THREAD_H

#include "runtime/task/runtime.h"

edo_instant edo__system_now(void *context);
int64_t edo__system_wall_clock(void *context);

/* For a task that is on_thread. These use its backend words. */
void edo__thread_arm(void *context, edo_timer *timer);
void edo__thread_disarm(void *context, edo_timer *timer);
void edo__thread_park(void *context, edo_task *self);
void edo__thread_wake(void *context, edo_task *task);

#endif
