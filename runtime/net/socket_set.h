/* The bound sockets behind a listener or a UDP handle: one, or one for each address of a name. */
#ifndef EDO_RUNTIME_NET_SOCKET_SET_H
#define EDO_RUNTIME_NET_SOCKET_SET_H

#include "runtime/io/socket.h"
#include "runtime/sync/mutex.h"

/* What a batch of datagrams must know of its socket. Zeroed until the first is sent. */
struct edo__offload {
    _Alignas(4) bool known;
    bool segments;            /* the kernel has UDP_SEGMENT */
    uint8_t v4_dscp, v6_dscp; /* its traffic classes, without the ECN bits */
};

struct edo__bound {
    struct edo__socket socket;
    struct edo__bound *next;
    edo_address local; /* as it was when the socket was added */
    int family;        /* the socket's own: an IPv6 one may have an IPv4 address */
    /* These two are for datagrams. */
    _Atomic(struct edo__offload) offload;
    atomic_bool reports_ecn;
};

/* Starts zeroed, and has all its sockets before anyone else knows of it. */
struct edo__socket_set {
    struct edo__bound first; /* counts the handle's references, and has a select's waiter */
    _Atomic(struct edo__bound *) start; /* of the next search, or NULL for the first */
    edo_mutex poll_mutex;               /* held by the one task that polls the sockets */
};

#define EDO__EACH_BOUND(bound, set) \
    for (struct edo__bound * (bound) = &(set)->first; (bound); (bound) = (bound)->next)

/* On failure the descriptor stays the caller's. */
int edo__socket_set_add(struct edo__socket_set *set, edo_runtime *runtime, int descriptor,
                        bool listening);
void edo__socket_set_close(struct edo__socket_set *set);
/* True if that was the last reference; the set is then closed and empty again. */
bool edo__socket_set_unref(struct edo__socket_set *set);

/* Defines type_close(), type_ref() and type_unref() for a handle that owns only its `set`. */
#define EDO__DEFINE_SOCKET_SET_HANDLE(type)                                   \
    void type##_close(__typeof__(type *) handle) {                            \
        if (handle) edo__socket_set_close(&handle->set);                      \
    }                                                                         \
    __typeof__(type *) type##_ref(__typeof__(type *) handle) {                \
        if (handle) edo__ref(&handle->set.first.socket.refs);                 \
        return handle;                                                        \
    }                                                                         \
    void type##_unref(__typeof__(type *) handle) {                            \
        if (handle && edo__socket_set_unref(&handle->set)) edo__free(handle); \
    }

/* A whole public call. Sockets of a family that lacks the option are passed over. */
int edo__socket_set_configure(struct edo__socket_set *set, int level, int name, const void *value,
                              socklen_t size);

/* Gives the first result of attempt that is not -EAGAIN. The search starts round-robin, so
 * that a busy socket starves no other. */
int edo__socket_set_search(struct edo__socket_set *set,
                           int (*attempt)(struct edo__bound *bound, void *arg), void *arg);

/* Wait ops whose waiter's object is a set's first socket, and that wait for POLLIN on any. */
#define EDO__ON_SOCKET_SET(what, its_attempt)                                                 \
    {                                                                                         \
        what, .attempt = (its_attempt), .ready = edo__socket_waiter_closed, .events = POLLIN, \
              .next_socket = edo__socket_set_next                                             \
    }
struct edo__socket *edo__socket_set_next(struct edo__socket *socket);

static inline struct edo__socket_set *edo__socket_set_of(const struct edo__waiter *waiter) {
    return EDO__CONTAINER(waiter->object, struct edo__socket_set, first.socket);
}

/* The whole of a waiting call for such a waiter. For a set of one, an operation on its socket is
 * faster. */
int edo__socket_set_perform(struct edo__waiter waiter);

#endif
