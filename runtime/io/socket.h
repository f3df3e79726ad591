/* The common part of every network handle: a socket that any task may close while others are using
 * it.
 *
 * The descriptor stays open until its last user has left. Otherwise its number could be reused
 * before an operation that names it reaches the kernel. */
#ifndef EDO_RUNTIME_IO_SOCKET_H
#define EDO_RUNTIME_IO_SOCKET_H

#include "runtime/io/io.h"
#include "runtime/task/operation.h"

#include <edo/net.h>

/* A role can have one user at a time; EDO__ANY_USE takes no role. */
enum edo__role {
    EDO__ANY_USE = 0,
    EDO__READER = 1,
    EDO__WRITER = 2,
    EDO__CLOSER = 4, /* a closed layer that lingers; edo_stream_close leaves its transport to it */
};

struct edo__socket {
    edo__refs refs;
    int descriptor;
    edo_runtime *runtime; /* referenced */
    struct edo__lock lock;
    bool closed, sending_ended;
    bool shared;            /* another process may have it open, and a shutdown would affect it */
    atomic_bool known_unix; /* its family has been asked for, and is AF_UNIX */
    /* These five are set before the handle is shared, and need no lock. */
    bool nonsocket; /* such as a pipe: transfers use the provider's try_ entries and poll */
    bool borrowed;  /* it is from the provider's watch, and the program closes it */
    bool listening;
    bool layered;   /* see layer.h */
    uint32_t forks; /* edo__fork_count() when a listener was made */
    uint8_t roles;
    atomic_bool truncated; /* see linger.h */
    atomic_bool drained;   /* a hint: the last look at its input left none. Accesses are relaxed. */
    bool touched;          /* it has had a second user since it last had none */
    uint32_t users;
    struct edo__list waiters;
};

struct edo_stream {
    struct edo__socket socket;
};

void edo__socket_init(struct edo__socket *socket, edo_runtime *runtime, int descriptor);
void edo__socket_close(struct edo__socket *socket);
/* True if that was the last reference; the socket is then closed, and the caller frees it. */
bool edo__socket_unref(struct edo__socket *socket);

/* Defines type_close(), type_ref() and type_unref() for a handle that owns only its `socket`. */
#define EDO__DEFINE_SOCKET_HANDLE(type)                                      \
    void type##_close(__typeof__(type *) handle) {                           \
        if (handle) edo__socket_close(&handle->socket);                      \
    }                                                                        \
    __typeof__(type *) type##_ref(__typeof__(type *) handle) {               \
        if (handle) edo__ref(&handle->socket.refs);                          \
        return handle;                                                       \
    }                                                                        \
    void type##_unref(__typeof__(type *) handle) {                           \
        if (handle && edo__socket_unref(&handle->socket)) edo__free(handle); \
    }

/* Begins a waiting network call: -EPERM off a worker, else as edo__enter(). */
static inline int edo__network_enter(edo_task *self) {
    return self->blocking ? -EPERM : edo__enter(self);
}

/* For a task that edo has spawned for itself: calls fn, which may reach a codec or a wrapped
 * provider. The simulator must not preempt those, as edo's state is then half changed. */
static inline int edo__run_own_code(edo_fn fn, void *arg) {
    const struct edo__simulator_ops *simulator = edo__self()->runtime->simulator;
    return simulator ? simulator->run_unpreempted(fn, arg) : fn(arg);
}

/* Makes the caller a user: 0, -EBADF or -EBUSY. */
static inline int edo__socket_acquire(struct edo__socket *socket, enum edo__role role) {
    edo__lock(&socket->lock);
    bool gone = socket->closed || socket->runtime->descriptors_gone;
    int rc = gone ? -EBADF : socket->roles & role ? -EBUSY : 0;
    if (EDO__LIKELY(rc == 0)) {
        socket->roles |= (uint8_t)role;
        socket->touched = socket->users++ > 0;
    }
    edo__unlock(&socket->lock);
    return rc;
}

/* Called by the last user of a closed socket. */
void edo__socket_close_descriptor(struct edo__socket *socket);

static inline void edo__socket_release(struct edo__socket *socket, enum edo__role role) {
    edo__lock(&socket->lock);
    assert(socket->users > 0);
    assert((socket->roles & role) == role);
    socket->roles &= (uint8_t)~role;
    bool last = --socket->users == 0 && socket->closed;
    edo__unlock(&socket->lock);
    if (EDO__UNLIKELY(last)) edo__socket_close_descriptor(socket);
}

static inline bool edo__is_drained(const struct edo__socket *socket) {
    return atomic_load_explicit(&socket->drained, memory_order_relaxed) &&
           !socket->runtime->wraps_network;
}

static inline void edo__set_drained(struct edo__socket *socket, bool drained) {
    atomic_store_explicit(&socket->drained, drained, memory_order_relaxed);
}

/* Whether an attempt at the socket's input may give -EAGAIN without asking the provider. The poll
 * that follows finds whatever has come. */
static inline bool edo__presumes_drained(const edo_task *self, const struct edo__socket *socket) {
    return self->will_poll && edo__is_drained(socket);
}

/* After a shutdown: the waits that have these ops, and later waits for POLLOUT, end in -EPIPE. A
 * Unix socket that is full has no event to tell them. */
void edo__socket_end_sending(struct edo__socket *socket, const struct edo__wait_ops *ops);

/* Waits for a user's pending operation, and cancels it on an abort, the deadline or a close. */
ssize_t edo__socket_await(struct edo__socket *socket, struct edo__io *io,
                          const struct edo__wait_ops *ops);

/* The same for a poll for the events in ops, which it submits. Gives an error, or 0 or more. */
ssize_t edo__socket_poll(struct edo__socket *socket, edo_task *self,
                         const struct edo__wait_ops *ops);

/* Those of the waiter's events that its socket has now (a provider may give 0), or an error. */
int edo__socket_try_poll(const struct edo__waiter *waiter);
/* The attempt of an operation that only waits for those events. */
int edo__socket_attempt_poll(struct edo__waiter *waiter, struct edo__list *woken);

/* A user receives a message if ops->events has POLLIN, and else sends one. */
ssize_t edo__socket_message(struct edo__socket *socket, const struct edo__wait_ops *ops,
                            struct msghdr *message, int flags, bool may_wait);

/* The edo__wait_ops of an operation that is reported as what, and that select waits for by polling
 * for events. */
#define EDO__ON_SOCKET(what, its_attempt, its_events) \
    { what, .attempt = (its_attempt), .ready = edo__socket_waiter_closed, .events = (its_events) }
bool edo__socket_waiter_closed(const struct edo__waiter *waiter);

/* Whether it has been closed. An operation that then failed or found the end reports -EBADF. */
bool edo__socket_closed(struct edo__socket *socket);
/* Ready once it has been closed, with the result -EBADF, or if asked for shut down, with -EPIPE. It
 * polls nothing. */
edo_case edo__on_closed(struct edo__socket *socket, bool or_shut_down);

#endif
