/* Descriptors on their way through a Unix stream. Only posix/ knows what they refer to. */
#ifndef EDO_RUNTIME_SIM_NET_RIGHTS_H
#define EDO_RUNTIME_SIM_NET_RIGHTS_H

#include "runtime/sim/net/socket.h"

/* The descriptors of one send. It is the start of posix/'s own struct. */
struct edo__rights {
    struct edo__list link; /* in the receiver's list */
    uint64_t start, end;   /* the offsets in the stream of that send's bytes */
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

#endif
