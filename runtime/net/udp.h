/* A handle for datagrams: UDP's, or a Unix socket's. */
#ifndef EDO_RUNTIME_NET_UDP_H
#define EDO_RUNTIME_NET_UDP_H

#include "runtime/net/socket_set.h"

#include <edo/udp.h>

enum { EDO__MAX_MESSAGES = 16 }; /* in one system call, whose arguments fit the smallest stack */

struct edo_udp {
    struct edo__socket_set set;
    /* The socket that is connected, and the one that last had no room; or NULL. Relaxed: they only
     * choose among sockets that never change. */
    _Atomic(struct edo__bound *) connected, full;
    bool coalesces; /* set before the handle is shared */
};

/* Makes a handle for a datagram socket. On failure the socket stays the caller's. */
int edo__udp_new(edo_udp **out, edo_runtime *runtime, int socket);

/* The socket that stands for the handle: the connected one, else the first. NULL for NULL. */
struct edo__socket *edo__udp_socket(edo_udp *udp);

static inline bool edo__udp_is_unix(const edo_udp *udp) {
    return udp->set.first.family == AF_UNIX;
}

/* ---- Sending ---- */

/* The socket that is at source, which may be NULL. Else the first of the peer's family, and if
 * possible one that is on loopback only if the peer is. */
struct edo__bound *edo__udp_socket_for(edo_udp *udp, const edo_address *peer,
                                       const edo_address *source);

/* Whether a datagram from source, which may be NULL, needs control data to say so. */
bool edo__udp_names_source(const struct edo__bound *bound, const edo_address *source);

/* Only the kernel knows a network's broadcast address, and refuses it as a source. */
static inline bool edo__udp_refuses_source(ssize_t result) {
    return result == -EINVAL || result == -ENETUNREACH;
}

/* For a user of the socket whose send gave -EAGAIN. Gives 0 when it is time to try again. */
int edo__udp_no_room(edo_udp *udp, struct edo__bound *bound, bool may_wait);

/* Call after setting a traffic class, which a batch combines with its ECN bits. */
void edo__udp_class_changed(edo_udp *udp);

/* ---- Either direction ---- */

extern const struct edo__wait_ops edo__udp_readable;

/* A whole call that moves one datagram, in the direction of ops. */
ssize_t edo__udp_transfer(struct edo__socket *socket, const struct edo__wait_ops *ops,
                          struct msghdr *message, bool may_wait);

#endif
