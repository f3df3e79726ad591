/* Descriptors on their way through a Unix socket. Only posix/ knows what they refer to. */
#ifndef EDO_RUNTIME_SIM_NET_RIGHTS_H
#define EDO_RUNTIME_SIM_NET_RIGHTS_H

#include "runtime/sim/net/socket.h"

/* The descriptors of one send. It is the start of posix/'s own struct. */
struct edo__rights {
    struct edo__list link; /* in the receiver's list */
    uint64_t start, end;   /* in a stream, the offsets of that send's bytes */
};

/* The first two are for a call of the running task's, which must be on the socket's node. */
struct edo__rights_ops {
    /* Takes hold of those in the message's control data, if it has any. */
    int (*pack)(struct edo__rights **out, const edo_node *node, const struct msghdr *message);
    /* Opens as many as fit in `room` bytes of control data and under the limit, and appends them.
     * False if that was not all. */
    bool (*unpack)(const struct edo__rights *rights, struct msghdr *message, size_t room,
                   int flags);
    /* Frees it. That may close any of the node's sockets to which nothing else refers. */
    void (*drop)(struct edo__rights *rights);
};

extern const struct edo__rights_ops *edo__rights_ops; /* set by posix/ */

/* Leaves *out alone if the send has none. */
static inline int edo__rights_pack(struct edo__rights **out, const struct edo__sim_socket *socket,
                                   const struct edo__buffers *from) {
    if (!from->message || from->message->msg_controllen == 0) return 0;
    return edo__rights_ops->pack(out, socket->resource.node, from->message);
}

/* Fills in a receive's control data and flags. rights may be NULL. */
static inline void edo__rights_store(const struct edo__buffers *into,
                                     const struct edo__rights *rights) {
    struct msghdr *message = into->message;
    if (!message) return;
    size_t room = message->msg_controllen;
    assert(room == 0 || !into->owner); /* a call with control data is never pending */
    message->msg_controllen = 0;
    bool whole = !rights || edo__rights_ops->unpack(rights, message, room, into->flags);
    message->msg_flags = whole ? 0 : MSG_CTRUNC;
}

#endif
