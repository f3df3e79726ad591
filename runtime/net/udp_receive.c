/* Receives datagrams, one at a time or in batches. */
#include "runtime/net/address.h"
#include "runtime/net/cmsg.h"
#include "runtime/net/sockopt.h"
#include "runtime/net/udp.h"
#include "runtime/task/trace.h"

#include <limits.h>
#include <netinet/udp.h>
#include <poll.h>

/* Room for what other options bring too, such as a time stamp, which comes first. */
enum { CONTROL_SPACE = 256 };

struct reception {
    edo_udp *udp;
    int (*receive)(struct edo__bound *bound, const struct reception *reception, bool may_wait);
    char *buffers;
    size_t size; /* of each */
    edo_datagram *about;
    unsigned count;
};

/* ---- What is known of one ---- */

static void find_destination(edo_address *to, struct edo__bound *bound,
                             const struct msghdr *message) {
    *to = bound->local;
    if (bound->family == AF_UNIX) return;
    /* One that was adopted unbound has got its port since. */
    if (edo_address_port(to) == 0) (void)edo__socket_address(&bound->socket, false, to);
    edo_address ip;
    if (!edo__pktinfo_read(&ip, message)) return;
    (void)edo_address_set_port(&ip, edo_address_port(to));
    (void)edo__address_from_socket(to, &ip);
}

/* The message's name may lie in `about`. */
static void describe(edo_datagram *about, struct edo__bound *bound, const struct msghdr *message,
                     size_t whole) {
    edo_address from = {.size = EDO__MIN(message->msg_namelen, (socklen_t)sizeof from.local)};
    memcpy(&from.local, message->msg_name, from.size);
    *about = (edo_datagram){
        .size = whole, .truncated = whole > message->msg_iov->iov_len, .segment_size = whole};
    (void)edo__address_from_socket(&about->from, &from); /* a sender may have no address */
    find_destination(&about->to, bound, message);
}

/* ---- One ---- */

static int receive_one(struct edo__bound *bound, const struct reception *reception, bool may_wait) {
    edo_datagram *about = reception->about;
    _Alignas(struct cmsghdr) char control[CONTROL_SPACE];
    struct sockaddr_un from = {0};
    struct iovec buffer = {reception->buffers, EDO__MIN(reception->size, EDO__MAX_TRANSFER)};
    struct msghdr message = {
        .msg_name = &from, .msg_namelen = sizeof from, .msg_iov = &buffer, .msg_iovlen = 1};
    if (about && edo__address_is_wildcard(&bound->local)) {
        /* Zeroed for a provider that stores none, and leaves the size as it was. */
        message.msg_control = memset(control, 0, sizeof control);
        message.msg_controllen = sizeof control;
    }
    ssize_t whole = edo__udp_transfer(&bound->socket, &edo__udp_readable, &message, may_wait);
    if (whole < 0) return (int)whole;
    if (!about) return (size_t)whole > buffer.iov_len ? -EMSGSIZE : (int)whole;
    describe(about, bound, &message, (size_t)whole);
    return (int)EDO__MIN((size_t)whole, buffer.iov_len);
}

/* ---- A batch ---- */

/* Left until now, since it slows every receive that takes control data. It holds for datagrams that
 * have come already. If it is refused, they have no ECN bits, which a protocol must allow for. */
static void ask_for_ecn(struct edo__bound *bound) {
    /* Relaxed, here and below: it only saves asking again. */
    if (atomic_load_explicit(&bound->reports_ecn, memory_order_relaxed)) return;
    const edo_network_provider *network = edo__network_of(&bound->socket);
    (void)edo__set_int(network, bound->socket.descriptor, IPPROTO_IP, IP_RECVTOS, true);
    if (bound->family == AF_INET6)
        (void)edo__set_int(network, bound->socket.descriptor, IPPROTO_IPV6, IPV6_RECVTCLASS, true);
    atomic_store_explicit(&bound->reports_ecn, true, memory_order_relaxed);
}

static void describe_segments(edo_datagram *about, const struct msghdr *message) {
    int size = 0;
    const struct cmsghdr *item = edo__cmsg_find(message, SOL_UDP, UDP_GRO, sizeof size);
    if (item) memcpy(&size, CMSG_DATA(item), sizeof size);
    if (size > 0) about->segment_size = (size_t)size;
}

static int take_batch(struct edo__bound *bound, const struct reception *reception) {
    assert(reception->count <= EDO__MAX_MESSAGES);
    struct mmsghdr messages[EDO__MAX_MESSAGES];
    struct iovec buffers[EDO__MAX_MESSAGES];
    _Alignas(struct cmsghdr) char control[EDO__MAX_MESSAGES][CONTROL_SPACE];
    edo_datagram *about = reception->about;
    /* With room for it, a Unix sender could open descriptors in this process. */
    size_t control_size = bound->family == AF_UNIX ? 0 : CONTROL_SPACE;
    for (unsigned i = 0; i < reception->count; i++) {
        buffers[i] = (struct iovec){reception->buffers + i * reception->size,
                                    EDO__MIN(reception->size, EDO__MAX_TRANSFER)};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &about[i].from.local,
                                              .msg_namelen = sizeof about[i].from.local,
                                              .msg_iov = &buffers[i],
                                              .msg_iovlen = 1,
                                              .msg_control = control[i],
                                              .msg_controllen = control_size};
    }
    int count = EDO__CALL(*edo__network_of(&bound->socket), try_receive_messages,
                          bound->socket.descriptor, messages, reception->count, MSG_TRUNC);
    assert(count <= (int)reception->count);
    for (int i = 0; i < count; i++) {
        describe(&about[i], bound, &messages[i].msg_hdr, messages[i].msg_len);
        describe_segments(&about[i], &messages[i].msg_hdr);
        about[i].ecn = edo__ecn_read(&messages[i].msg_hdr);
    }
    return count;
}

static int receive_batch(struct edo__bound *bound, const struct reception *reception,
                         bool may_wait) {
    edo_task *self = edo__self();
    struct edo__socket *socket = &bound->socket;
    int rc = may_wait ? edo__network_enter(self) : 0;
    if (rc == 0) rc = edo__socket_begin_call(socket);
    if (rc < 0) return rc;
    ask_for_ecn(bound);
    while ((rc = take_batch(bound, reception)) == -EAGAIN && may_wait) {
        rc = (int)edo__socket_poll(socket, self, &edo__udp_readable);
        if (rc >= 0) rc = edo__socket_closed(socket) ? -EBADF : edo__enter(self);
        if (rc < 0) break;
    }
    EDO__TRACE(self->runtime, EDO__DEBUG, "receives a batch on socket %d: %s", socket->descriptor,
               EDO__RESULT(rc));
    return edo__socket_end_call(socket, rc);
}

/* ---- From any of a name's sockets ---- */

/* Once one socket is connected, what comes to the others is not the peer's, and is dropped. */
static int try_receive_on(struct edo__bound *bound, void *arg) {
    const struct reception *reception = arg;
    const struct edo__bound *connected =
        atomic_load_explicit(&reception->udp->connected, memory_order_relaxed);
    if (!connected || bound == connected) return reception->receive(bound, reception, false);
    (void)receive_one(bound, &(struct reception){0}, false);
    return -EAGAIN;
}

static int attempt_receive(struct edo__waiter *waiter, struct edo__list *woken) {
    return edo__socket_set_search(edo__socket_set_of(waiter), try_receive_on, waiter->item);
}

EDO__INLINE int receive(struct reception reception, bool may_wait) {
    static const struct edo__wait_ops receiving = EDO__ON_SOCKET_SET("a datagram", attempt_receive);
    struct edo__socket_set *set = &reception.udp->set;
    if (!set->first.next) return reception.receive(&set->first, &reception, may_wait);
    if (!may_wait) return edo__socket_set_search(set, try_receive_on, &reception);
    return edo__socket_set_perform(
        EDO__WAITER(&receiving, &set->first.socket, waiters, .item = &reception));
}

static ssize_t begin_one(edo_udp *udp, void *buffer, size_t size, edo_datagram *about,
                         bool may_wait) {
    if (!udp || !buffer || udp->coalesces) return -EINVAL;
    return receive((struct reception){udp, receive_one, buffer, size, about, 1}, may_wait);
}

static int begin_batch(edo_udp *udp, void *buffers, size_t size, edo_datagram *about, size_t count,
                       bool may_wait) {
    if (!udp || !buffers || !about || count == 0 || size > SSIZE_MAX / count ||
        (udp->coalesces && size < EDO_COALESCED_SIZE))
        return -EINVAL;
    unsigned most = (unsigned)EDO__MIN(count, EDO__MAX_MESSAGES);
    return receive((struct reception){udp, receive_batch, buffers, size, about, most}, may_wait);
}

ssize_t edo_udp_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about) {
    return begin_one(udp, buffer, size, about, true);
}

ssize_t edo_udp_try_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about) {
    return begin_one(udp, buffer, size, about, false);
}

int edo_udp_recv_batch(edo_udp *udp, void *buffers, size_t size, edo_datagram *about,
                       size_t count) {
    return begin_batch(udp, buffers, size, about, count, true);
}

int edo_udp_try_recv_batch(edo_udp *udp, void *buffers, size_t size, edo_datagram *about,
                           size_t count) {
    return begin_batch(udp, buffers, size, about, count, false);
}
