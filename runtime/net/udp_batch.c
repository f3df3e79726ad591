/* Sends a batch of datagrams in as few messages and system calls as Linux allows.
 *
 * A run of datagrams that differ only in their bytes, and the last of which may be shorter, is one
 * message with UDP_SEGMENT. Whether Linux takes that depends on the route, its MTU and its device,
 * so a refusal is not remembered beyond the call. */
#include "runtime/net/address.h"
#include "runtime/net/cmsg.h"
#include "runtime/net/sockopt.h"
#include "runtime/net/udp.h"
#include "runtime/net/unix.h"
#include "runtime/task/trace.h"

#include <limits.h>
#include <netinet/udp.h>

enum { MAX_PARTS = 2 * EDO__MAX_SEGMENTS };

/* What is left of a call. */
struct batch {
    edo_udp *udp;
    const edo_packet *next, *end;
    bool may_wait;
    bool unsegmented;                /* Linux has refused segments */
    const edo_packet *sourceless_at; /* Linux has refused this one's source */
    edo_duration pause;              /* see edo__unix_back_off() */
};

/* The arguments of one system call, all for one socket. */
struct call {
    struct edo__bound *bound;
    struct edo__offload offload;
    unsigned count;
    size_t parts_used;
    struct mmsghdr messages[EDO__MAX_MESSAGES];
    uint8_t segments[EDO__MAX_MESSAGES];
    bool first_has_source;
    struct iovec parts[MAX_PARTS];
    _Alignas(
        struct cmsghdr) char control[EDO__MAX_MESSAGES][EDO__PKTINFO_SPACE + 3 * EDO__INT_SPACE];
};

/* ---- What the socket offers ---- */

/* Negative if the socket or the kernel lacks it. */
static int int_option(struct edo__bound *bound, int level, int name) {
    int value = 0;
    int rc = EDO__CALL(*edo__network_of(&bound->socket), get_option, bound->socket.descriptor,
                       level, name, &value, &(socklen_t){sizeof value});
    return rc < 0 ? rc : value;
}

static uint8_t dscp_bits(int class) {
    return class < 0 ? 0 : (uint8_t)(class & ~EDO__ECN_MASK);
}

/* A kernel without UDP_SEGMENT does not refuse it in a message: it sends one large datagram. */
static struct edo__offload probe(struct edo__bound *bound) {
    struct edo__offload found = {.known = true,
                                 .segments = int_option(bound, SOL_UDP, UDP_SEGMENT) >= 0,
                                 .v4_dscp = dscp_bits(int_option(bound, IPPROTO_IP, IP_TOS))};
    if (bound->family == AF_INET6)
        found.v6_dscp = dscp_bits(int_option(bound, IPPROTO_IPV6, IPV6_TCLASS));
    return found;
}

/* Relaxed, here and below: it is only a copy of what the kernel has. */
static struct edo__offload offload_of(struct edo__bound *bound) {
    struct edo__offload seen = atomic_load_explicit(&bound->offload, memory_order_relaxed);
    if (seen.known) return seen;
    struct edo__offload found = probe(bound);
    return atomic_compare_exchange_strong_explicit(&bound->offload, &seen, found,
                                                   memory_order_relaxed, memory_order_relaxed)
               ? found
               : seen;
}

void edo__udp_class_changed(edo_udp *udp) {
    EDO__EACH_BOUND (bound, &udp->set) {
        if (edo__socket_begin_call(&bound->socket) < 0) return;
        atomic_store_explicit(&bound->offload, probe(bound), memory_order_relaxed);
        edo__socket_release(&bound->socket, EDO__ANY_USE);
    }
}

/* ---- From packets to messages ---- */

static bool is_valid(const edo_packet *packet) {
    return packet->data && (!packet->to || edo__address_family(packet->to) != AF_UNSPEC) &&
           (unsigned)packet->ecn <= EDO_ECN_CE && EDO__RESERVED_IS_ZERO(packet);
}

static bool same_address(const edo_address *a, const edo_address *b) {
    return a == b || (a && b && edo_address_compare(a, b) == 0);
}

/* How many packets from `first` on can be the segments of one message. */
static size_t run_length(const edo_packet *first, size_t most) {
    size_t count = 1;
    for (size_t total = first->size; count < most && total <= EDO__LARGEST_V4; count++) {
        const edo_packet *packet = &first[count];
        if (packet[-1].size != first->size || packet->size == 0 || packet->size > first->size ||
            packet->size > EDO__LARGEST_V4 - total || packet->ecn != first->ecn ||
            !same_address(packet->to, first->to) || !same_address(packet->from, first->from))
            break;
        total += packet->size;
    }
    return count;
}

/* Packets that lie back to back share a part. */
static void add_parts(struct call *call, struct msghdr *message, const edo_packet *first,
                      size_t count) {
    assert(call->parts_used + count <= MAX_PARTS);
    struct iovec *part = message->msg_iov = &call->parts[call->parts_used];
    *part = (struct iovec){(void *)first->data, EDO__MIN(first->size, EDO__MAX_TRANSFER)};
    for (const edo_packet *packet = first + 1; packet < first + count; packet++) {
        if (packet->data == (char *)part->iov_base + part->iov_len)
            part->iov_len += packet->size;
        else
            *++part = (struct iovec){(void *)packet->data, packet->size};
    }
    message->msg_iovlen = (size_t)(part - message->msg_iov) + 1;
    call->parts_used += message->msg_iovlen;
}

/* It replaces the socket's whole traffic class. An IPv6 socket may be sending IPv4, and Linux
 * ignores the item of the family that is not in use. */
static void add_ecn(const struct call *call, struct msghdr *message, edo_ecn ecn) {
    edo__cmsg_add(message, IPPROTO_IP, IP_TOS, &(int){call->offload.v4_dscp | (int)ecn},
                  sizeof(int));
    if (call->bound->family == AF_INET6)
        edo__cmsg_add(message, IPPROTO_IPV6, IPV6_TCLASS, &(int){call->offload.v6_dscp | (int)ecn},
                      sizeof(int));
}

static void add_message(struct call *call, const edo_packet *first, size_t count, bool sourceless) {
    assert(call->count < EDO__MAX_MESSAGES);
    assert(count <= EDO__MAX_SEGMENTS);
    struct msghdr *message = &call->messages[call->count].msg_hdr;
    *message = (struct msghdr){.msg_name = first->to ? (void *)&first->to->any : NULL,
                               .msg_namelen = first->to ? first->to->size : 0,
                               .msg_control = call->control[call->count]};
    add_parts(call, message, first, count);
    edo_address source;
    bool has_source = !sourceless && first->from &&
                      edo__address_from_socket(&source, first->from) == 0 &&
                      edo__udp_names_source(call->bound, &source);
    if (has_source) edo__pktinfo_add(message, &source);
    if (first->ecn) add_ecn(call, message, first->ecn);
    if (count > 1)
        edo__cmsg_add(message, SOL_UDP, UDP_SEGMENT, &(uint16_t){(uint16_t)first->size},
                      sizeof(uint16_t));
    assert(message->msg_controllen <= sizeof *call->control);
    if (call->count == 0) call->first_has_source = has_source;
    call->segments[call->count++] = (uint8_t)count;
}

static void fill(struct call *call, const struct batch *batch) {
    size_t longest = call->offload.segments && !batch->unsegmented ? EDO__MAX_SEGMENTS : 1;
    call->count = 0;
    call->parts_used = 0;
    for (const edo_packet *first = batch->next;
         first < batch->end && call->count < EDO__MAX_MESSAGES;) {
        size_t count = run_length(first, EDO__MIN(longest, (size_t)(batch->end - first)));
        if (call->parts_used + count > MAX_PARTS ||
            (call->count > 0 &&
             edo__udp_socket_for(batch->udp, first->to, first->from) != call->bound))
            break;
        add_message(call, first, count, first == batch->sourceless_at);
        first += count;
    }
    assert(call->count > 0);
}

/* ---- Sending ---- */

/* Gives up what Linux may have refused about the first message. False if there is nothing. EIO is
 * for IPsec or a device without checksums, and the other two for segments beyond the MTU. */
static bool fall_back(struct batch *batch, const struct call *call, int error) {
    if (call->segments[0] > 1 && (error == -EIO || error == -EINVAL || error == -EMSGSIZE))
        batch->unsegmented = true;
    else if (call->first_has_source && edo__udp_refuses_source(error))
        batch->sourceless_at = batch->next;
    else
        return false;
    return true;
}

/* One system call, and if that finds no room, the wait for it, unless no poll can tell. */
static int send_some(struct batch *batch) {
    struct call call;
    call.bound = edo__udp_socket_for(batch->udp, batch->next->to, batch->next->from);
    struct edo__socket *socket = &call.bound->socket;
    int rc = edo__socket_begin_call(socket);
    if (rc < 0) return rc;
    call.offload = offload_of(call.bound);
    fill(&call, batch);
    rc = EDO__CALL(*edo__network_of(socket), try_send_messages, socket->descriptor, call.messages,
                   call.count);
    EDO__TRACE(socket->runtime, EDO__DEBUG, "sends %u messages on socket %d: %s", call.count,
               socket->descriptor, EDO__RESULT(rc));
    for (int i = 0; i < rc; i++) batch->next += call.segments[i];
    assert(batch->next <= batch->end);
    if (rc > 0) batch->pause = 0;
    bool can_poll = !edo__udp_is_unix(batch->udp) || !call.messages->msg_hdr.msg_name;
    if (rc == -EAGAIN)
        rc = edo__udp_no_room(batch->udp, call.bound, batch->may_wait && can_poll);
    else if (rc == -ENOTCONN) /* a Unix socket's word for it */
        rc = -EDESTADDRREQ;
    else if (rc > 0 || fall_back(batch, &call, rc))
        rc = 0;
    return edo__socket_end_call(socket, rc);
}

static int send_batch(edo_udp *udp, const edo_packet *packets, size_t count, size_t *done,
                      bool may_wait) {
    if (done) *done = 0;
    if (!udp || !packets || count > SSIZE_MAX / sizeof *packets) return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!is_valid(&packets[i])) return -EINVAL;
    }
    struct batch batch = {udp, packets, packets + count, .may_wait = may_wait};
    int rc = 0;
    while (rc == 0 && batch.next < batch.end) {
        rc = may_wait ? edo__network_enter(edo__self()) : 0;
        if (rc == 0) rc = send_some(&batch);
        if (rc == -EAGAIN && may_wait) rc = edo__unix_back_off("room for a datagram", &batch.pause);
    }
    if (done) *done = (size_t)(batch.next - packets);
    return rc;
}

int edo_udp_send_batch(edo_udp *udp, const edo_packet *packets, size_t count, size_t *done) {
    return send_batch(udp, packets, count, done, true);
}

int edo_udp_try_send_batch(edo_udp *udp, const edo_packet *packets, size_t count, size_t *done) {
    return send_batch(udp, packets, count, done, false);
}
