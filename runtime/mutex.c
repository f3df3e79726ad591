/* The fair mutex: an unlock hands it straight to the longest waiter. */
#include "runtime/alloc.h"
#include "runtime/wait.h"

#include <edo/mutex.h>

struct edo_mutex {
    edo__refs refs;
    struct edo__lock lock;
    bool held;
    uint64_t holder; /* its id, for reports */
    struct edo__list waiters;
};

int edo_mutex_new(edo_mutex **out) {
    if (!out) return -EINVAL;
    edo_mutex *mutex = edo__alloc(sizeof *mutex);
    if (!mutex) return -ENOMEM;
    *mutex = (edo_mutex){.refs = 1};
    edo__list_init(&mutex->waiters);
    *out = mutex;
    return 0;
}

int edo_mutex_lock(edo_mutex *mutex) {
    if (!mutex) return -EINVAL;
    edo_task *self = edo__self();
    int rc = edo__enter(self);
    if (rc < 0) return rc;

    edo__lock(&mutex->lock);
    if (mutex->held) {
        struct edo__waiter waiter = {.lock = &mutex->lock};
        return edo__wait_in(self, &mutex->waiters, &waiter, "a mutex held by", &mutex->holder);
    }
    mutex->held = true;
    mutex->holder = self->id;
    edo__unlock(&mutex->lock);
    return 0;
}

void edo_mutex_unlock(edo_mutex *mutex) {
    if (!mutex) return;
    EDO__WOKEN(woken);
    edo__lock(&mutex->lock);
    const struct edo__waiter *next = edo__claim_next(&mutex->waiters, 0, &woken);
    mutex->held = next != NULL;
    if (next) mutex->holder = next->task->id;
    edo__unlock(&mutex->lock);
    edo__wake_all(&woken);
}

edo_mutex *edo_mutex_ref(edo_mutex *mutex) {
    if (mutex) edo__ref(&mutex->refs);
    return mutex;
}

void edo_mutex_unref(edo_mutex *mutex) {
    if (mutex && edo__unref(&mutex->refs)) edo__free(mutex);
}
