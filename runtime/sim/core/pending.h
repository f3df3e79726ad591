/* What the simulated network and disks share: resources, and operations that are pending. */
#ifndef EDO_RUNTIME_SIM_CORE_PENDING_H
#define EDO_RUNTIME_SIM_CORE_PENDING_H

#include "runtime/sim/core/scheduler.h"

/* A socket, file or signal handle of a node. The provider returns its number, which is not a
 * file descriptor: posix/ has those. Numbers are unique in the run and never reused. A handle that
 * outlives its node's crash therefore gives -EBADF, and never reaches another socket or file. */
struct edo__resource {
    struct edo__list link; /* in its node's list */
    edo_node *node;
    int number;
    int ticket; /* see descriptors.h; 0 if it needs none, or a descriptor of libc's holds it */
    void (*close)(struct edo__resource *resource); /* frees it; also tells its type */
};

void edo__resources_begin(void);
/* Opens it on its `node`, or if that is NULL on the current one. Returns the number. */
int edo__resource_open(struct edo__resource *resource,
                       void (*close)(struct edo__resource *resource));
/* NULL unless the number is open and of that type. */
struct edo__resource *edo__resource_find(int number, void (*close)(struct edo__resource *resource));
void edo__resource_close(struct edo__resource *resource);
void edo__resources_close_all(edo_node *node); /* and ends the boot's count of descriptors */

/* The start of what a provider keeps in an edo_op. */
struct edo__operation {
    struct edo__list of_sim_task;
    struct edo__list link; /* in the wait queue of a socket or disk, if any */
    struct edo__sim_task *sim_task;
    struct edo__event event;
};

/* Begins an operation of the running task. fire is for its event, and may be NULL. */
void *edo__operation_begin(edo_op *op, void (*fire)(struct edo__event *event));
void edo__operation_complete(struct edo__operation *operation, ssize_t result);
/* Whether it waits for one that ends by itself, as a disk's or a lookup does. */
bool edo__awaits_timed_operation(const struct edo__sim_task *sim_task);
/* Forgets the operations of a task that is about to vanish. */
void edo__operations_drop(struct edo__sim_task *sim_task);

/* Gives the running task's operations to a placeholder that never runs, so that they can outlast
 * the task, as a non-blocking connect(2) does. */
void edo__operations_hand_over(struct edo__sim_task *heir);

/* The present address of a buffer or path that the operation was given. It differs if that is a
 * node-local or thread-local variable, and another node's or worker's are loaded. */
static inline void *edo__operation_locate(const struct edo__operation *operation,
                                          const void *address) {
    return edo__member_locate(&operation->sim_task->domain_member, address);
}

#endif
