/* The one way to wait: the only code that knows about abort, deadlines and shields.
 *
 * A waiting call begins with edo__enter(). If it then cannot go ahead, it links a waiter into the
 * object's list, under the object's lock, and calls edo__wait(), which marks the task EDO__WAITING.
 *
 * Several parties may want to end that wait: the object, the timer, an abort. Each must first claim
 * it by clearing EDO__WAITING, which only one can do. The winner alone may hand something to the
 * waiter, and then wakes the task exactly once. So a cancelled call has consumed nothing, and a
 * call that was given something always reports it.
 *
 * Waking may enter the kernel, so claimed waiters are collected and woken after the unlock. */
#ifndef EDO_RUNTIME_WAIT_H
#define EDO_RUNTIME_WAIT_H

#include "runtime/runtime.h"

/* A task's place in one object's list. It lives on the task's stack. */
struct edo__waiter {
    struct edo__list link;
    struct edo__lock *lock; /* the list's */
    edo_task *task;
    int index;  /* among the waiters of its wait */
    int result; /* set by the claimer */
};

struct edo__wait {
    /* For reports: "waits for <what>", followed by the task whose id is *whom, if that is set. */
    const char *what;
    const uint64_t *whom;
    struct edo__waiter *waiter; /* linked, with its lock held; may be NULL */
    edo_instant until;          /* or EDO_FOREVER */
};

/* The outcomes of a wait besides a waiter's index, -ECANCELED and -ETIME. */
enum {
    EDO__WAIT_ELAPSED = INT32_MAX,       /* `until` came, no later than the deadline */
    EDO__WAIT_COMPLETED = INT32_MAX - 1, /* an operation of the task's completed */
};

enum { EDO__STREAK_LIMIT = 128 };

static inline bool edo__is_cancelled(edo_task *task) {
    /* Acquire: the task sees what its aborter wrote before. Pairs with edo_abort(). */
    return (atomic_load_explicit(&task->state, memory_order_acquire) & EDO__ABORTED) &&
           !task->shielded;
}

int edo__enter_slowly(edo_task *self);

/* Begins a waiting call. Gives -ECANCELED or -ETIME if it must not go ahead, and yields first if
 * the task has had its share. */
static inline int edo__enter(edo_task *self) {
    if (EDO__UNLIKELY(edo__is_cancelled(self) || self->streak >= EDO__STREAK_LIMIT ||
                      self->deadline != EDO_FOREVER))
        return edo__enter_slowly(self);
    self->streak++;
    return 0;
}

/* Releases the waiter's lock, parks until the wait is claimed, and returns its outcome with the
 * waiter unlinked. */
int edo__wait(edo_task *self, const struct edo__wait *wait);

/* Waits at the end of list, whose lock is held and named in the waiter. Returns the claimer's
 * result, -ECANCELED or -ETIME, with the lock released. */
static inline int edo__wait_in(edo_task *self, struct edo__list *list, struct edo__waiter *waiter,
                               const char *what, const uint64_t *whom) {
    waiter->task = self;
    edo__list_push(list, &waiter->link);
    int outcome = edo__wait(self, &(struct edo__wait){what, whom, waiter, EDO_FOREVER});
    return outcome < 0 ? outcome : waiter->result;
}

/* Ends the task's wait with outcome, unless it has none or someone else has claimed it. */
void edo__interrupt(edo_task *task, int outcome);

/* Declares a list for waiters that are claimed and not yet woken. */
#define EDO__WOKEN(name) struct edo__list name = {&(name), &(name)}

/* Claims the longest waiter that can still be claimed, gives it result and moves it to woken.
 * NULL if there is none. The list's lock is held. */
struct edo__waiter *edo__claim_next(struct edo__list *list, int result, struct edo__list *woken);

static inline void edo__claim_all(struct edo__list *list, int result, struct edo__list *woken) {
    while (!edo__list_empty(list)) edo__claim_next(list, result, woken);
}

static inline void edo__wake(edo_task *task) {
    EDO__CALL(task->runtime->providers.task, wake, task);
}

static inline void edo__wake_all(struct edo__list *woken) {
    for (struct edo__list *link = woken->next; link != woken;) {
        edo_task *task = EDO__CONTAINER(link, struct edo__waiter, link)->task;
        link = link->next; /* the waiter is gone once its task runs */
        edo__wake(task);
    }
}

/* Writes what a waiting task waits for, as in "a mutex held by task 3", and returns buffer. */
const char *edo__wait_describe(const edo_task *task, char *buffer, size_t size);

#endif
