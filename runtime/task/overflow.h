/* Turns a fault in a stack's guard into a message that names the task. */
#ifndef EDO_RUNTIME_TASK_OVERFLOW_H
#define EDO_RUNTIME_TASK_OVERFLOW_H

#include "runtime/fiber/fiber.h"

#include <signal.h>

struct edo__overflow_watch {
    void *signal_stack;
    stack_t previous;
    /* Takes a signal stack that an earlier run has left, and leaves its own. Not in the simulator,
     * where addresses may not depend on earlier runs. */
    bool recycles;
};

/* These get and give up the signal stack, on any thread. The first may give -ENOMEM. */
int edo__overflow_init(struct edo__overflow_watch *watch);
void edo__overflow_destroy(struct edo__overflow_watch *watch);

/* Watches the calling thread, for the run that edo__shard belongs to. The SIGSEGV handler is
 * installed while any thread is watched, and passes other faults to the one before it. */
void edo__overflow_watch(struct edo__overflow_watch *watch);
void edo__overflow_unwatch(struct edo__overflow_watch *watch);

/* Watches the calling thread until it exits, for tasks that run on its own stack. Without memory
 * their overflow stays a plain SIGSEGV. */
void edo__overflow_watch_thread(const struct edo__stack *stack, size_t guard_size);

#endif
