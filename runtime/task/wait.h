/* The wait routine. Every call that waits goes through it, and gets its handling of abort,
 * deadlines and shields.
 *
 * A waiting call begins with edo__enter(). If it then cannot go ahead, it links a waiter into the
 * object's list, under the object's lock, and the task is marked EDO__WAITING. A select links one
 * waiter for each case.
 *
 * Several parties may want to end that wait: the objects, the timer, an abort. Each must first
 * claim it by clearing EDO__WAITING, which only one can do. The winner alone may hand something to
 * the waiter, and then wakes the task exactly once. So a cancelled call has consumed nothing, and a
 * call that was given something always reports it.
 *
 * Waking may enter the kernel, so claimed waiters are collected and woken after the unlock.
 *
 * To read a waiting task's stack, a dump pins its wait for a few microseconds: it replaces
 * EDO__WAITING with EDO__PINNED. A claim then fails as if the wait were over. Only after a failure
 * does the claimer look for a pin and retry, so pins cost the fast path nothing. */
#ifndef EDO_RUNTIME_TASK_WAIT_H
#define EDO_RUNTIME_TASK_WAIT_H

#include "runtime/task/domain.h"
#include "runtime/task/runtime.h"

#include <edo/select.h>

/* One operation of a task on one object, and its place in that object's list. It lives on the
 * task's stack, or in an edo_case. */
struct edo__waiter {
    struct edo__list link;
    edo_task *task;
    int index;  /* among the waiters of its wait */
    int result; /* set by the claimer; -EAGAIN tells the task to attempt again */

    const struct edo__wait_ops *ops;
    struct edo__lock *lock; /* the list's */
    struct edo__list *list;
    /* The operation's arguments, whose meaning depends on ops. */
    void *object;
    void *item;
    uint64_t amount;
};

/* A waiter for one of the lists of an object that has a `lock`, with more fields if given. */
#define EDO__WAITER(its_ops, owner, list_name, ...)    \
    ((struct edo__waiter){.ops = (its_ops),            \
                          .lock = &(owner)->lock,      \
                          .list = &(owner)->list_name, \
                          .object = (owner),           \
                          __VA_ARGS__})

/* A question about the task with this id. If that holds a lock, it took it at this return address,
 * which is otherwise NULL. */
typedef bool edo__blocker_test(uint64_t id, const void *taken_at);

/* What an operation does. Its functions are called with the waiter's lock held; see operation.h. */
struct edo__wait_ops {
    /* For reports: "waits for <what>", followed by the task whose id is blocker_id(), if that is
     * set. blocker_id may be called without the lock. */
    const char *what;
    uint64_t (*blocker_id)(const struct edo__waiter *waiter);
    /* Performs it and gives its result, or gives -EAGAIN and claims nobody. */
    int (*attempt)(struct edo__waiter *waiter, struct edo__list *woken);
    /* Whether an attempt could succeed now. If it says yes and the attempt fails, it must then say
     * no, or a select would spin. */
    bool (*ready)(const struct edo__waiter *waiter);
    /* Whether an attempt may call edo__begin_long_hold(). It spares the others a test. */
    bool long_hold;
    /* Whether an attempt consumes nothing, and succeeds only when `ready` or `due` would say so. */
    bool only_waits;

    /* The rest is optional. Called without the lock as a waiting call begins. It records an event
     * counter, so that the call misses no event while it is in no list: when it yields, or attempts
     * again. */
    void (*begin)(struct edo__waiter *waiter);
    /* The time at which it becomes ready without any other event. */
    edo_instant (*due)(const struct edo__waiter *waiter);
    /* Called when the waiter is withdrawn unserved, which may let later waiters go ahead. */
    void (*withdrawn)(struct edo__waiter *waiter, struct edo__list *woken);
    /* For an operation on a socket, the poll events that it needs. Its attempt takes no lock. */
    short events;
    /* Whether a codec may serve it from what it holds, though its socket has nothing. */
    bool layered;
    /* For an operation on a set of sockets: the socket after this one, or NULL. */
    struct edo__socket *(*next_socket)(struct edo__socket *socket);

    /* For the simulator, which calls it without the lock: see edo__is_held_up(). */
    bool (*is_held_up)(const struct edo__waiter *waiter, edo__blocker_test *test);
    bool any_may_unlock; /* it takes a lock that another task may give up for its holder */
};

struct edo__wait {
    const char *what;           /* for reports, when there is no waiter */
    struct edo__waiter *waiter; /* the first; a select's others follow at the size of an edo_case */
    int count;
    edo_instant until; /* or EDO_FOREVER */
};

static inline struct edo__waiter *edo__nth_waiter(const struct edo__wait *wait, int index) {
    assert(index >= 0 && index < wait->count);
    return (struct edo__waiter *)(void *)((char *)wait->waiter + (size_t)index * sizeof(edo_case));
}

/* Whether the waiter cannot be served unless one of the tasks that `test` is true of goes on. */
static inline bool edo__is_held_up(const struct edo__waiter *waiter, edo__blocker_test *test) {
    const struct edo__wait_ops *ops = waiter->ops;
    if (ops->is_held_up) return ops->is_held_up(waiter, test);
    return ops->blocker_id && test(ops->blocker_id(waiter), NULL);
}

/* The outcomes of a wait besides a waiter's index, -ECANCELED and -ETIME. */
enum {
    EDO__WAIT_ELAPSED = INT32_MAX,       /* `until` came, no later than the deadline */
    EDO__WAIT_COMPLETED = INT32_MAX - 1, /* an operation of the task's completed */
    EDO__WAIT_RETRY = INT32_MAX - 2,     /* something became ready while the waiters were linked */
};

enum { EDO__CALLS_PER_YIELD = 128 };
#define EDO__SLICE EDO_US(100) /* of edo_yield_if_due() */

/* For assertions, by the task or its wait's claimer: nobody else can change the answer from no. */
static inline bool edo__is_waiting(const edo_task *task) {
    return atomic_load_explicit(&task->state, memory_order_relaxed) & (EDO__WAITING | EDO__PINNED);
}
static inline bool edo__is_cancelled(edo_task *task) {
    /* Acquire: the task sees what its aborter wrote before. Pairs with edo_abort(). */
    return EDO__UNLIKELY(atomic_load_explicit(&task->state, memory_order_acquire) & EDO__ABORTED) &&
           !task->shielded;
}

int edo__enter_slow(edo_task *self);

/* For calls so quick that a yield would cost as much as all those before it. It puts off the yield
 * that is due while the task's time slice lasts. Simulated time does not tell, so there it comes.
 */
void edo__put_off_yield(edo_task *self);

static inline bool edo__enters_at_once(edo_task *self) {
    return !edo__is_cancelled(self) && self->calls_since_yield < EDO__CALLS_PER_YIELD &&
           self->deadline == EDO_FOREVER;
}

/* Begins a waiting call. Gives -ECANCELED or -ETIME if it must not go ahead, and yields first after
 * EDO__CALLS_PER_YIELD calls that did not wait. */
static inline int edo__enter(edo_task *self) {
    assert(!edo__is_waiting(self));
    assert(edo__spin_locks_held() == 0);
    if (EDO__UNLIKELY(!edo__enters_at_once(self))) return edo__enter_slow(self);
    self->calls_since_yield++;
    return 0;
}

/* For work in proportion to a count of bytes, or an error: 64 KiB make the next call yield. A local
 * peer then also reads while they are still in the CPU's cache. */
static inline void edo__charge_bytes(edo_task *self, ssize_t count) {
    ssize_t calls = self->calls_since_yield + count / ((64 << 10) / EDO__CALLS_PER_YIELD);
    if (count > 0) self->calls_since_yield = (uint8_t)EDO__MIN(calls, EDO__CALLS_PER_YIELD);
}

/* Waits with no waiter, for `until` or an interruption, and returns the outcome. */
int edo__wait(edo_task *self, const char *what, edo_instant until);

/* Waits at the end of the waiter's list, whose lock is held. Returns with the lock released:
 * -ECANCELED, -ETIME, the claimer's result, or -EAGAIN if it is time to attempt again. */
int edo__wait_queued(struct edo__waiter *waiter);

/* Waits with the waiters of count cases at once, and returns the outcome. No lock is held. */
int edo__wait_for_any(edo_task *self, edo_case *cases, int count);

/* Ends the task's wait with outcome, unless it has none or someone else has claimed it. */
void edo__interrupt(edo_task *task, int outcome);

/* Declares a list for waiters that are claimed and not yet woken. */
#define EDO__WOKEN(name) struct edo__list name = {&(name), &(name)}

static inline struct edo__waiter *edo__first_waiter(const struct edo__list *list) {
    return edo__list_empty(list) ? NULL : EDO__CONTAINER(list->next, struct edo__waiter, link);
}

/* Acquire: pairs with the release in begin_waiting(), after which the task leaves its outcome
 * alone, and with that in edo__wait_unpin(). What the claimer writes is published by the wake. */
static inline bool edo__try_claim(edo_task *task, int outcome) {
    uint32_t state =
        EDO__FETCH(and, &, &task->state, ~(uint32_t)EDO__WAITING, memory_order_acquire) &
        EDO__WAITING;
    if (state) task->outcome = outcome;
    return state;
}

/* The same, but it first waits for a pin to end. */
__attribute__((cold)) bool edo__claim_unpinned(edo_task *task, int outcome);

/* Unlinks the waiter. If it can still be claimed, gives it result and moves it to woken. Its lock
 * is held. */
static inline bool edo__claim(struct edo__waiter *waiter, int result, struct edo__list *woken) {

    edo__list_remove(&waiter->link);
    /* One that is claimed already stays valid: its task takes our lock before it leaves. */
    if (!edo__try_claim(waiter->task, waiter->index) &&
        !edo__claim_unpinned(waiter->task, waiter->index))
        return false;
    waiter->result = result;
    assert(waiter->index < waiter->task->wait->count);
    edo__list_push(woken, &waiter->link);
    return true;
}

/* Claims the oldest waiter that can still be claimed, or gives NULL. */
static inline struct edo__waiter *edo__claim_next(struct edo__list *list, int result,
                                                  struct edo__list *woken) {
    while (!edo__list_empty(list)) {
        struct edo__waiter *waiter = EDO__CONTAINER(list->next, struct edo__waiter, link);
        if (EDO__LIKELY(edo__claim(waiter, result, woken))) return waiter;
    }
    return NULL;
}

static inline void edo__claim_all(struct edo__list *list, int result, struct edo__list *woken) {
    while (edo__claim_next(list, result, woken)) {
    }
}

/* The same for a list that `lock` guards. With more than one waiter it begins a long hold. */
static inline void edo__claim_all_long(struct edo__lock *lock, struct edo__list *list, int result,
                                       struct edo__list *woken) {
    assert(edo__lock_held(lock));
    if (list->next != list->prev) edo__begin_long_hold(lock);
    edo__claim_all(list, result, woken);
}
/* Where a claimer finds the waiter's item, which may be a node-local or a thread-local. */
static inline void *edo__item_of(const struct edo__waiter *waiter) {
    if (EDO__LIKELY(!waiter->task->in_domain)) return waiter->item;
    return edo__member_locate(edo__member_of(waiter->task), waiter->item);
}

/* Whether a task besides this one is in the list. A select may have several waiters in one. */
static inline bool edo__others_wait(const struct edo__list *list, const edo_task *task) {
    EDO__LIST_EACH (link, list) {
        if (EDO__CONTAINER(link, struct edo__waiter, link)->task != task) return true;
    }
    return false;
}

void edo__wake_dormant(edo_task *task); /* in dormancy.c */

static inline void edo__wake(edo_task *task) {
    assert(!edo__is_waiting(task)); /* the caller has claimed its wait */
    assert(!edo__task_finished(task));
    assert(edo__spin_locks_held() == 0);
    if (edo__is_dormant(task))
        edo__wake_dormant(task);
    else
        EDO__CALL(task->runtime->providers.task, wake, task);
}

static inline void edo__wake_all(struct edo__list *woken) {
    for (struct edo__list *link = woken->next, *next = NULL; link != woken; link = next) {
        /* Once its task runs the waiter may be gone, or in use again and so must look unlinked. */
        next = EDO_STEAL(link->next);
        edo__wake(EDO__CONTAINER(link, struct edo__waiter, link)->task);
    }
}

/* For a task that will never run again. The first claims its wait, if it has one, so that nobody
 * else can. The second withdraws its waiters. */
void edo__wait_claim_dead(edo_task *task);
void edo__wait_withdraw_dead(edo_task *task);

/* From any thread: keeps the task's wait from ending, or gives false if it has none. Claimers spin
 * meanwhile, so take no lock that they may hold. */
bool edo__wait_pin(edo_task *task);
void edo__wait_unpin(edo_task *task);

/* Writes what a waiting task waits for, as in "a mutex held by task 3", and returns buffer. */
const char *edo__wait_describe(const edo_task *task, char *buffer, size_t size);

#endif
