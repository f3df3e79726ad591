/* Counts a socket's users, and closes its descriptor after the last. */
#include "runtime/io/socket.h"

#include "runtime/task/trace.h"
#include "runtime/util/forks.h"

#include <poll.h>

void edo__socket_init(struct edo__socket *socket, edo_runtime *runtime, int descriptor) {
    *socket = (struct edo__socket){
        .refs = 1, .descriptor = descriptor, .runtime = edo_runtime_ref(runtime)};
    edo__list_init(&socket->waiters);
}

bool edo__socket_closed(struct edo__socket *socket) {
    edo__lock(&socket->lock);
    bool closed = socket->closed;
    edo__unlock(&socket->lock);
    return closed;
}

void edo__socket_close_descriptor(struct edo__socket *socket) {
    const edo_network_provider *network = &socket->runtime->providers.network;
    if (socket->borrowed)
        EDO__CALL(*network, unwatch, socket->descriptor);
    else if (!socket->layered) /* a layer's descriptor is its transport's */
        EDO__CALL(*network, close, socket->descriptor);
}

void edo__socket_close(struct edo__socket *socket) {
    EDO__WOKEN(woken);
    edo__lock(&socket->lock);
    if (socket->closed || socket->runtime->descriptors_gone) {
        edo__unlock(&socket->lock);
        return;
    }
    socket->closed = true;
    socket->users++;
    bool own_listener = socket->listening && !socket->shared && socket->forks == edo__fork_count();
    edo__claim_all_long(&socket->lock, &socket->waiters, -EBADF, &woken);
    edo__unlock_long(&socket->lock);

    EDO__TRACE(edo__self()->runtime, EDO__DEBUG, "closes socket %d", socket->descriptor);
    /* A shutdown frees a listener's port at once, even while users remain or a forked child has yet
     * to exec. A connection gets none: it would send FIN where the close may have to send a reset.
     */
    if (own_listener)
        EDO__CALL(socket->runtime->providers.network, shutdown, socket->descriptor, SHUT_RDWR);
    edo__socket_release(socket, EDO__ANY_USE);
    edo__wake_all(&woken);
}

bool edo__socket_unref(struct edo__socket *socket) {
    if (!edo__unref(&socket->refs)) return false;
    edo__socket_close(socket);
    edo_runtime_unref(socket->runtime);
    return true;
}

bool edo__socket_waiter_closed(const struct edo__waiter *waiter) {
    assert(edo__lock_held(waiter->lock));
    return ((const struct edo__socket *)waiter->object)->closed;
}

static int attempt_closed(struct edo__waiter *waiter, struct edo__list *woken) {
    return edo__socket_waiter_closed(waiter) ? -EBADF : -EAGAIN;
}

static bool is_unwritable(const struct edo__waiter *waiter) {
    return edo__socket_waiter_closed(waiter) ||
           ((const struct edo__socket *)waiter->object)->sending_ended;
}

static int attempt_unwritable(struct edo__waiter *waiter, struct edo__list *woken) {
    return edo__socket_waiter_closed(waiter) ? -EBADF : is_unwritable(waiter) ? -EPIPE : -EAGAIN;
}

static const struct edo__wait_ops unwritable = {"a close or a shutdown",
                                                .attempt = attempt_unwritable,
                                                .ready = is_unwritable, .only_waits = true};

edo_case edo__on_closed(struct edo__socket *socket, bool or_shut_down) {
    static const struct edo__wait_ops closed = {"a close", .attempt = attempt_closed,
                                                .ready = edo__socket_waiter_closed,
                                                .only_waits = true};
    return edo__case(EDO__WAITER(or_shut_down ? &unwritable : &closed, socket, waiters));
}

void edo__socket_end_sending(struct edo__socket *socket, const struct edo__wait_ops *ops) {
    EDO__WOKEN(woken);
    edo__lock_long(&socket->lock);
    socket->sending_ended = true;
    for (struct edo__list *link = socket->waiters.next; link != &socket->waiters;) {
        struct edo__waiter *waiter = EDO__CONTAINER(link, struct edo__waiter, link);
        link = link->next;
        if (waiter->ops == ops || waiter->ops == &unwritable) edo__claim(waiter, -EPIPE, &woken);
    }
    edo__unlock_long(&socket->lock);
    edo__wake_all(&woken);
}

ssize_t edo__socket_await(struct edo__socket *socket, struct edo__io *io,
                          const struct edo__wait_ops *ops) {
    assert(io->pending);
    edo__lock(&socket->lock);
    if (socket->closed || (socket->sending_ended && ops->events == POLLOUT)) {
        int error = socket->closed ? -EBADF : -EPIPE;
        edo__unlock(&socket->lock);
        return edo__io_cancel(io, error);
    }
    int why = edo__wait_queued(&EDO__WAITER(ops, socket, waiters, .task = io->task));
    assert(why != -EAGAIN || !io->pending);
    return why == -EAGAIN ? io->result : edo__io_cancel(io, why);
}

ssize_t edo__socket_poll(struct edo__socket *socket, edo_task *self,
                         const struct edo__wait_ops *ops) {
    struct edo__io io;
    ssize_t result = EDO__CALL(self->runtime->providers.network, poll, edo__io_begin(&io, self),
                               socket->descriptor, ops->events);
    return result == EDO_PENDING ? edo__socket_await(socket, &io, ops) : result;
}

int edo__socket_try_poll(const struct edo__waiter *waiter) {
    struct edo__socket *socket = waiter->object;
    bool wants_input = (waiter->ops->events | POLLRDHUP) == (POLLIN | POLLRDHUP);
    if (wants_input && edo__presumes_drained(waiter->task, socket)) return -EAGAIN;
    int rc = edo__socket_acquire(socket, EDO__ANY_USE);
    if (rc < 0) return rc;
    rc = EDO__CALL(waiter->task->runtime->providers.network, try_poll, socket->descriptor,
                   waiter->ops->events);
    if (wants_input) edo__set_drained(socket, rc == -EAGAIN);
    edo__socket_release(socket, EDO__ANY_USE);
    return rc;
}

int edo__socket_attempt_poll(struct edo__waiter *waiter, struct edo__list *woken) {
    int rc = edo__socket_try_poll(waiter);
    return EDO__MIN(rc, 0);
}

ssize_t edo__socket_message(struct edo__socket *socket, const struct edo__wait_ops *ops,
                            struct msghdr *message, int flags, bool may_wait) {
    edo_task *self = edo__self();
    const edo_network_provider *network = &self->runtime->providers.network;
    bool receiving = ops->events & POLLIN;
    if (!may_wait)
        return receiving
                   ? EDO__CALL(*network, try_receive_message, socket->descriptor, message, flags)
                   : EDO__CALL(*network, try_send_message, socket->descriptor, message);
    ssize_t result = 0;
    do {
        struct edo__io io;
        edo_op *op = edo__io_begin(&io, self);
        result = receiving
                     ? EDO__CALL(*network, receive_message, op, socket->descriptor, message, flags)
                     : EDO__CALL(*network, send_message, op, socket->descriptor, message);
        if (result == EDO_PENDING) result = edo__socket_await(socket, &io, ops);
    } while (EDO__UNLIKELY(result == -EINTR));
    return result;
}
