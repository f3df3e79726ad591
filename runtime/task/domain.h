/* A crash domain: tasks that can be killed together, without running any more of their code. Each
 * simulated node is one.
 *
 * Only the simulator has domains. It runs on one thread, so nothing here takes a lock. */
#ifndef EDO_RUNTIME_TASK_DOMAIN_H
#define EDO_RUNTIME_TASK_DOMAIN_H

#include "runtime/task/task.h"

/* A contiguous range of global variables, and its offset in a domain's stored_locals. */
struct edo__span {
    char *start;
    size_t size, offset;
};

struct edo__domain {
    struct edo__list tasks; /* of edo__domain_member */
    struct edo__list held_locks;
    /* Each domain has its own copy of the variables in `locals`. While another domain's copy is at
     * their addresses, this one's is in stored_locals, which is otherwise NULL. */
    const struct edo__span *locals; /* NULL, or ended by a span of size 0 */
    char *stored_locals;
    bool ending; /* its main task has returned, which aborts the others */
};

/* A simulated worker's copy of the thread-locals, which is kept in the same way. */
struct edo__thread_copy {
    const struct edo__span *spans;
    char *stored;
};

/* A task that is `in_domain` has a pointer to this in its first backend word. */
struct edo__domain_member {
    struct edo__list link;
    struct edo__domain *domain;
    edo_task *task;
    struct edo__thread_copy *thread; /* that its last step had, or NULL */
    const void *caller;              /* of the last call that the program began in it */
    size_t locks_held;               /* taken, and not unlocked by the task itself */
    bool may_hold_up;                /* another task may be waiting for one of those */
    struct edo__list rwlock_holds;   /* see rwlock.c */
};

/* A lock that a domain holds. */
struct edo__held_lock {
    struct edo__list link;
    void (*orphan)(struct edo__held_lock *held); /* releases it for a holder that is gone */
    const void *taken_at;                        /* a return address, or NULL */
};

static inline const struct edo__domain_member *edo__member_of(const edo_task *task) {
    assert(task->in_domain);
    return task->backend[0];
}

static inline struct edo__domain *edo__domain_of(const edo_task *task) {
    return edo__member_of(task)->domain;
}

static inline const struct edo__span *edo__span_at(const struct edo__span *spans,
                                                   const void *address) {
    for (const struct edo__span *span = spans; span && span->size; span++) {
        if ((uintptr_t)address - (uintptr_t)span->start < span->size) return span;
    }
    return NULL;
}

/* NULL unless each domain has its own bytes at this address. */
static inline const struct edo__span *edo__domain_span(const struct edo__domain *domain,
                                                       const void *address) {
    return edo__span_at(domain->locals, address);
}

static inline void *edo__locate(const struct edo__span *spans, char *stored, void *address) {
    const struct edo__span *span = stored ? edo__span_at(spans, address) : NULL;
    return span ? stored + span->offset + ((char *)address - span->start) : address;
}

/* Where the bytes that the domain knows by this address are at the moment. */
static inline void *edo__domain_locate(const struct edo__domain *domain, void *address) {
    return edo__locate(domain->locals, domain->stored_locals, address);
}

/* The same for a task, which has thread-locals too. */
void *edo__member_locate(const struct edo__domain_member *member, const void *address);

/* Whether other bytes take the place of these while the task waits. */
bool edo__member_swaps(const struct edo__domain_member *member, const void *address);

/* A lock may be called `unwanted` if nobody waits for it, and those who come to will give this task
 * as their blocker_id. */
static inline void edo__member_takes_lock(struct edo__domain_member *member, bool unwanted) {
    member->may_hold_up = !unwanted || (member->locks_held > 0 && member->may_hold_up);
    member->locks_held++;
}

/* The task, which is in a domain, has been given the lock. */
static inline void edo__held_lock_link(struct edo__held_lock *held, const edo_task *task,
                                       bool unwanted) {
    struct edo__domain_member *member = task->backend[0];
    edo__member_takes_lock(member, unwanted);
    held->taken_at = member->caller;
    edo__list_push(&edo__domain_of(task)->held_locks, &held->link);
}

/* The caller unlocks what the task with this id took, which may be itself. */
__attribute__((cold)) void edo__domain_note_unlock(uint64_t holder);

static inline void edo__held_lock_unlink(struct edo__held_lock *held) {
    if (EDO__UNLIKELY(edo__list_linked(&held->link))) edo__list_remove(&held->link);
}

/* Withdraws the tasks from all that they wait for, releases the domain's locks, and finishes the
 * tasks so that a join gives -EOWNERDEAD. None of them is running. Their timers and operations are
 * the backend's to drop, and `forget` is given each member once its task is gone. */
void edo__domain_crash(struct edo__domain *domain,
                       void (*forget)(struct edo__domain_member *member));

#endif
