/* A borrowed descriptor, which is only ever polled. */
#include "runtime/alloc.h"
#include "runtime/host.h"
#include "runtime/socket.h"

#include <edo/poller.h>

#include <fcntl.h>

struct edo_poller {
    struct edo__socket socket;
};

int edo_poller_new(edo_poller **out, int descriptor) {
    const edo_task *self = edo__self();
    int rc = out ? edo__host_enter(self, __func__) : -EINVAL;
    if (rc < 0) return rc;
    if (fcntl(descriptor, F_GETFD) < 0) return -EBADF;
    edo_poller *poller = edo__alloc(sizeof *poller);
    if (!poller) return -ENOMEM;
    edo__socket_init(&poller->socket, self->runtime, descriptor);
    poller->socket.plain = poller->socket.borrowed = true;
    *out = poller;
    return 0;
}

static int attempt_poll(struct edo__waiter *waiter, struct edo__list *woken) {
    return edo__socket_try_poll(waiter);
}

edo_case edo_on_ready(edo_poller *poller, int events) {
    static const struct edo__kind kinds[] = {
        EDO__ON_SOCKET("a descriptor to be readable", attempt_poll, POLLIN),
        EDO__ON_SOCKET("a descriptor to be writable", attempt_poll, POLLOUT),
        EDO__ON_SOCKET("a descriptor to be readable or writable", attempt_poll, POLLIN | POLLOUT),
    };
    for (size_t i = 0; poller && i < EDO__COUNT(kinds); i++) {
        if (kinds[i].events == events)
            return edo__case(EDO__WAITER(&kinds[i], &poller->socket, waiters));
    }
    return EDO__BAD_CASE;
}

int edo_poller_wait(edo_poller *poller, int events) {
    edo_case only = edo_on_ready(poller, events);
    int rc = edo_select_biased(&only, 1);
    return rc < 0 ? rc : only.result;
}

EDO__DEFINE_SOCKET_HANDLE(edo_poller)
