/* Makes several sockets act as one. A wait on them polls all and takes nothing until one is ready,
 * so a cancelled wait has nothing to give back. */
#include "runtime/net/socket_set.h"

#include "runtime/net/address.h"
#include "runtime/net/sockopt.h"
#include "runtime/util/alloc.h"
#include "runtime/util/forks.h"

/* ---- Members ---- */

int edo__socket_set_add(struct edo__socket_set *set, edo_runtime *runtime, int descriptor,
                        bool listening) {
    edo_address local = {.size = sizeof local.local};
    int rc =
        EDO__CALL(runtime->providers.network, local_address, descriptor, &local.any, &local.size);
    if (rc < 0) return rc;
    struct edo__bound *bound = &set->first;
    if (bound->socket.runtime) {
        assert(bound->socket.runtime == runtime);
        assert(bound->socket.listening == listening);
        while (bound->next) bound = bound->next;
        bound = bound->next = edo__alloc_zeroed(sizeof *bound);
        if (!bound) return -ENOMEM;
    } else {
        edo__mutex_init(&set->poll_mutex);
    }
    edo__socket_init(&bound->socket, runtime, descriptor);
    bound->socket.listening = listening;
    bound->socket.forks = edo__fork_count();
    bound->family = local.any.sa_family;
    (void)edo__address_from_socket(&bound->local, &local); /* an adopted one may be of any family */
    return 0;
}

/* The waiters are woken last: one may run at once on another worker, and bind the port again. */
void edo__socket_set_close(struct edo__socket_set *set) {
    EDO__WOKEN(woken);
    EDO__EACH_BOUND (bound, set) {
        edo__lock_long(&bound->socket.lock);
        edo__claim_all(&bound->socket.waiters, -EBADF, &woken);
        edo__unlock_long(&bound->socket.lock);
    }
    EDO__EACH_BOUND (bound, set) edo__socket_close(&bound->socket);
    edo__wake_all(&woken);
}

bool edo__socket_set_unref(struct edo__socket_set *set) {
    if (set->first.socket.runtime && !edo__socket_unref(&set->first.socket)) return false;
    for (struct edo__bound *bound = set->first.next, *next = NULL; bound; bound = next) {
        next = bound->next;
        edo__socket_unref(&bound->socket);
        edo__free(bound);
    }
    memset(set, 0, sizeof *set);
    return true;
}

int edo__socket_set_configure(struct edo__socket_set *set, int level, int name, const void *value,
                              socklen_t size) {
    int result = -ENOPROTOOPT;
    EDO__EACH_BOUND (bound, set) {
        int rc = edo__socket_set_option(&bound->socket, level, name, value, size);
        if (rc == 0) result = 0;
        if (rc < 0 && rc != -ENOPROTOOPT) return rc;
    }
    return result;
}

/* ---- Taking from any ---- */

int edo__socket_set_search(struct edo__socket_set *set,
                           int (*attempt)(struct edo__bound *bound, void *arg), void *arg) {
    /* Relaxed, here and below: every value is a valid start, and the sockets never change. */
    struct edo__bound *start = atomic_load_explicit(&set->start, memory_order_relaxed);
    struct edo__bound *bound = start;
    int result = -EAGAIN;
    do {
        if (!bound) bound = &set->first;
        result = attempt(bound, arg);
        bound = bound->next;
    } while (result == -EAGAIN && bound != start);
    if (bound != start) atomic_store_explicit(&set->start, bound, memory_order_relaxed);
    return result;
}

struct edo__socket *edo__socket_set_next(struct edo__socket *socket) {
    struct edo__bound *next = EDO__CONTAINER(socket, struct edo__bound, socket)->next;
    return next ? &next->socket : NULL;
}

/* One task polls and the others queue on the mutex, or each arrival would wake them all. */
static int poll_exclusively(struct edo__waiter *waiter) {
    edo_mutex *poll_mutex = &edo__socket_set_of(waiter)->poll_mutex;
    int rc = edo_mutex_lock(poll_mutex);
    if (rc < 0 && rc != -EOWNERDEAD) return rc;
    edo_case only = edo__case(*waiter);
    rc = edo_select_biased(&only, 1);
    edo_mutex_unlock(poll_mutex);
    return rc < 0 ? rc : only.result;
}

int edo__socket_set_perform(struct edo__waiter waiter) {
    assert(edo__socket_set_of(&waiter)->first.next);
    waiter.task = edo__self();
    int rc = edo__network_enter(waiter.task);
    if (rc < 0) return rc;
    rc = waiter.ops->attempt(&waiter, NULL);
    if (rc != -EAGAIN) return rc;
    rc = poll_exclusively(&waiter);
    if (rc != -ETIME) return rc;
    /* Something may have come in time, while the worker or the polling task was held up. */
    rc = waiter.ops->attempt(&waiter, NULL);
    return rc == -EAGAIN ? -ETIME : rc;
}
