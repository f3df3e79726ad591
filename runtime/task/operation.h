/* An operation on a shared object, described once for its waiting call, its try_ call and select.
 *
 * The object's module fills in a waiter and points it at an edo__wait_ops. These functions do the
 * rest. */
#ifndef EDO_RUNTIME_TASK_OPERATION_H
#define EDO_RUNTIME_TASK_OPERATION_H

#include "runtime/task/wait.h"

#include <edo/select.h>

#include <string.h>

EDO__INLINE void edo__unlock_after_attempt(const struct edo__wait_ops *ops,
                                           struct edo__lock *lock) {
    if (ops->long_hold)
        edo__unlock_long(lock);
    else
        edo__unlock(lock);
}
/* Performs the operation for the waiter's task if it can go ahead now, else gives -EAGAIN. This and
 * the next two are inlined, so that with constant ops the attempt becomes a direct call. */
EDO__INLINE int edo__attempt(struct edo__waiter *waiter) {
    const struct edo__wait_ops *ops = waiter->ops;
    struct edo__lock *lock = waiter->lock;
    EDO__WOKEN(woken);
    edo__lock(lock);
    int rc = ops->attempt(waiter, &woken);
    assert(rc != -EAGAIN || edo__list_empty(&woken));
    edo__unlock_after_attempt(ops, lock);
    edo__wake_all(&woken);
    return rc;
}

/* The whole of a try_ call. */
EDO__INLINE int edo__try(struct edo__waiter *waiter) {
    waiter->task = edo__self();
    return edo__attempt(waiter);
}

/* The whole of a waiting call. */
EDO__INLINE int edo__perform(struct edo__waiter *waiter) {
    const struct edo__wait_ops *ops = waiter->ops;
    struct edo__lock *lock = waiter->lock;
    edo_task *self = waiter->task = edo__self();
    if (ops->begin) ops->begin(waiter);
    for (;;) {
        int rc = edo__enter(self);
        if (rc < 0) return rc;
        EDO__WOKEN(woken);
        edo__lock(lock);
        rc = ops->attempt(waiter, &woken);
        if (rc != -EAGAIN) {
            edo__unlock_after_attempt(ops, lock);
            edo__wake_all(&woken);
            return rc;
        }
        assert(edo__list_empty(&woken));
        rc = edo__wait_queued(waiter);
        if (rc != -EAGAIN) return rc;
    }
}

/* The same two for a waiter that is an rvalue. */
#define EDO__TRY(waiter) edo__try((struct edo__waiter[]){waiter})
#define EDO__PERFORM(waiter) edo__perform((struct edo__waiter[]){waiter})

static inline struct edo__waiter *edo__waiter_of(edo_case *a_case) {
    static_assert(sizeof(struct edo__waiter) <= sizeof a_case->internal, "it lives in the case");
    return (struct edo__waiter *)(void *)a_case->internal;
}

/* Word by word. A copy would load the fields in pairs just after they were stored singly, which
 * stalls the CPU. The select fills in those before `ops`. */
static inline edo_case edo__case(struct edo__waiter waiter) {
    static_assert(offsetof(struct edo__waiter, ops) == 4 * sizeof(void *) &&
                      sizeof waiter == 10 * sizeof(void *),
                  "these are its fields");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is read back as a number */
    void *amount = (void *)waiter.amount;
    return (edo_case){0,
                      {NULL, NULL, NULL, NULL, (void *)waiter.ops, waiter.lock, waiter.list,
                       waiter.object, waiter.item, amount, NULL}};
}

/* What an edo_on_* call gives for bad arguments. It has no ops. */
#define EDO__BAD_CASE ((edo_case){0})

/* An attempt for an operation that only waits until it is ready. */
static inline int edo__attempt_if_ready(struct edo__waiter *waiter, struct edo__list *woken) {
    assert(edo__lock_held(waiter->lock));
    return waiter->ops->ready(waiter) ? 0 : -EAGAIN;
}

/* Reads one field of an object under its `lock`. */
#define EDO__READ_LOCKED(object, field)                   \
    __extension__({                                       \
        edo__lock((struct edo__lock *)&(object)->lock);   \
        __auto_type field_value = (object)->field;        \
        edo__unlock((struct edo__lock *)&(object)->lock); \
        field_value;                                      \
    })

/* Claims every waiter in list with result, releases the list's lock, and wakes them. */
static inline void edo__unlock_and_wake(struct edo__lock *lock, struct edo__list *list,
                                        int result) {
    EDO__WOKEN(woken);
    edo__claim_all_long(lock, list, result, &woken);
    edo__unlock_long(lock);
    edo__wake_all(&woken);
}

/* Defines type_ref() and type_unref() for a handle with a `refs`; destroy also frees it. */
#define EDO__DEFINE_HANDLE(type, destroy)                           \
    __typeof__(type *) type##_ref(__typeof__(type *) handle) {      \
        if (handle) edo__ref(&handle->refs);                        \
        return handle;                                              \
    }                                                               \
    void type##_unref(__typeof__(type *) handle) {                  \
        if (handle && edo__unref(&handle->refs)) (destroy)(handle); \
    }

#endif
