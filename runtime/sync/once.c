/* One-time initialisation: a mutex, and a flag that spares later callers from taking it. */
#include "runtime/sync/mutex.h"
#include "runtime/task/blocking.h"
#include "runtime/util/alloc.h"

#include <edo/group.h>

struct edo_once {
    edo__refs refs;
    atomic_bool done;
    _Atomic uint64_t runner; /* relaxed: a task only ever compares it with itself */
    edo_mutex mutex;
};

int edo_once_new(edo_once **out) {
    if (!out) return -EINVAL;
    edo_once *once = edo__alloc(sizeof *once);
    if (!once) return -ENOMEM;
    *once = (edo_once){.refs = 1};
    edo__mutex_init(&once->mutex);
    *out = once;
    return 0;
}

static void once_free(edo_once *once) {
    edo__held_lock_unlink(&once->mutex.hold);
    edo__free(once);
}

EDO__DEFINE_HANDLE(edo_once, once_free)

bool edo_once_finished(const edo_once *once) {
    /* Acquire: pairs with the release below, which publishes what fn wrote. */
    return once && atomic_load_explicit(&once->done, memory_order_acquire);
}

/* In a domain this is the task's id, since after a crash a later task may get the same address. */
static uint64_t identity(edo_task *self) {
    return self->in_domain ? self->id : (uintptr_t)edo__effective_task(self);
}

int edo_once_call(edo_once *once, edo_fn fn, void *arg) {
    if (!once || !fn) return -EINVAL;
    edo_task *self = edo__self();
    if (edo_once_finished(once)) return edo__enter(self);
    if (atomic_load_explicit(&once->runner, memory_order_relaxed) == identity(self))
        return -EDEADLK;

    EDO_AUTO(edo_mutex_guard) guard = NULL;
    int rc = edo_mutex_hold(&guard, &once->mutex);
    if (!guard) return rc;
    if (edo_once_finished(once)) return 0;
    atomic_store_explicit(&once->runner, identity(self), memory_order_relaxed);
    rc = fn(arg);
    atomic_store_explicit(&once->runner, 0, memory_order_relaxed);
    if (rc == 0) atomic_store_explicit(&once->done, true, memory_order_release);
    return rc;
}
