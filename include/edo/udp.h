/* UDP sockets. Any number of tasks may send and receive on one at once. The same calls serve the
 * datagram sockets of unix.h. */
#ifndef EDO_UDP_H
#define EDO_UDP_H

#include <edo/address.h>
#include <edo/select.h>

typedef struct edo_udp edo_udp;

typedef struct {
    int send_buffer, receive_buffer; /* in bytes; default: the system's */
    bool v6_only;                    /* a socket on [::] otherwise serves IPv4 too */
    bool reuse_port;    /* sockets that all set it share a port, each sender staying with one */
    bool reuse_address; /* sockets that all set it share a port, as for one multicast group */
    bool broadcast;     /* may send to a broadcast address; otherwise that is -EACCES */
    /* GRO: a buffer of edo_udp_recv_batch may get several datagrams of one sender, which is much
     * faster. edo_udp_recv could not tell them apart, and gives -EINVAL. */
    __attribute__((aligned(8))) bool coalesce;
    uint64_t reserved[7];
} edo_udp_options;

/* These two wait, to look a name up. An address is as for edo_tcp_listen, so a bind to a name
 * receives at all of its addresses that this machine has, and sends from one that suits the peer.
 */
EDO_API int edo_udp_bind(edo_udp **out, const char *address, const edo_udp_options *options);
/* From then on only the peer's datagrams arrive, and if a datagram finds the peer's port closed, a
 * later send or receive gives -ECONNREFUSED, once. May be called again. */
EDO_API int edo_udp_connect(edo_udp *udp, const char *address);

/* Waits. Sends one datagram, which may be empty, and returns size, or -EMSGSIZE. With a NULL `to`
 * it goes to the connected peer, or gives -EDESTADDRREQ. To answer one, use edo_udp_reply. */
EDO_API ssize_t edo_udp_send(edo_udp *udp, const void *data, size_t size, const edo_address *to);

/* The bits of explicit congestion notification in an IP header, as in RFC 3168. */
typedef enum { EDO_ECN_NONE, EDO_ECN_ECT1, EDO_ECN_ECT0, EDO_ECN_CE } edo_ecn;

/* What is known of a datagram that was received. */
typedef struct {
    edo_address from;
    size_t size;    /* as it was sent */
    bool truncated; /* it was larger than the buffer, and the rest is lost */
    /* Where it was sent to: an address of this machine's, a broadcast address or a group. */
    edo_address to;
    /* On a socket with `coalesce`, the size of each datagram in the buffer; the last may be
     * shorter, and `size` is that of all together. Otherwise it equals `size`. */
    size_t segment_size;
    edo_ecn ecn; /* only edo_udp_recv_batch tells it */
    uint64_t reserved[4];
} edo_datagram;

/* Waits. Takes one datagram and returns how many bytes it stored; 0 is an empty one. With a NULL
 * `about`, one that was truncated gives -EMSGSIZE, and is gone all the same. */
EDO_API ssize_t edo_udp_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about);

/* Waits. Sends as edo_udp_send does to request->from, and from request->to: a connected client, a
 * NAT or a firewall drops an answer from any other address. If that is a broadcast address, a group
 * or no longer this machine's, the system chooses the source. A copy of request serves as well. */
EDO_API ssize_t edo_udp_reply(edo_udp *udp, const void *data, size_t size,
                              const edo_datagram *request);

/* One datagram of a batch. */
typedef struct {
    const void *data;
    size_t size;
    const edo_address *to;   /* or NULL, as for edo_udp_send */
    const edo_address *from; /* for an answer, the request's `to`, as in edo_udp_reply; or NULL */
    edo_ecn ecn;
    uint64_t reserved[3];
} edo_packet;

/* Waits. Sends count datagrams in order and returns 0, or stops at the first that fails. Either way
 * it stores how many have gone in *done (may be NULL). If any is malformed, none goes. The port of
 * `from` is ignored, and the system replaces an address that the socket cannot send from.
 *
 * Neighbours with the same addresses, ECN bits and size, of which the last may be shorter, pass
 * through the kernel as one (GSO), or singly where it refuses that. */
EDO_API int edo_udp_send_batch(edo_udp *udp, const edo_packet *packets, size_t count, size_t *done);

/* The smallest buffer for a socket with `coalesce`. */
#define EDO_COALESCED_SIZE 65536

/* Waits for a datagram, and takes those that have come with it. `buffers` is an array of count
 * buffers, each of size bytes, and about[i] describes the i-th. Returns how many it has filled, at
 * most 16. */
EDO_API int edo_udp_recv_batch(edo_udp *udp, void *buffers, size_t size, edo_datagram *about,
                               size_t count);

/* These give -EAGAIN where the others would wait. */
EDO_API int edo_udp_try_send_batch(edo_udp *udp, const edo_packet *packets, size_t count,
                                   size_t *done);
EDO_API int edo_udp_try_recv_batch(edo_udp *udp, void *buffers, size_t size, edo_datagram *about,
                                   size_t count);
EDO_API ssize_t edo_udp_try_send(edo_udp *udp, const void *data, size_t size,
                                 const edo_address *to);
EDO_API ssize_t edo_udp_try_reply(edo_udp *udp, const void *data, size_t size,
                                  const edo_datagram *request);
EDO_API ssize_t edo_udp_try_recv(edo_udp *udp, void *buffer, size_t size, edo_datagram *about);
/* As edo_on_readable and edo_on_writable. Another task may get there first, so follow with try_. */
EDO_API edo_case edo_on_udp_readable(edo_udp *udp);
EDO_API edo_case edo_on_udp_writable(edo_udp *udp);

/* For a socket that is bound to a name: the address that is connected, or else the first. */
EDO_API int edo_udp_local_address(edo_udp *udp, edo_address *out);
EDO_API int edo_udp_peer_address(edo_udp *udp, edo_address *out); /* or -ENOTCONN */

/* Joins or leaves a multicast group, whose port is ignored, on the named interface (-ENXIO if there
 * is none). With a NULL interface the group's zone decides, or else the system. A socket gets only
 * the groups that it has joined itself. */
EDO_API int edo_udp_join(edo_udp *udp, const edo_address *group, const char *interface);
EDO_API int edo_udp_leave(edo_udp *udp, const edo_address *group, const char *interface);

/* As edo_stream_set_option and edo_stream_get_option. Setting UDP_GRO gives -EOPNOTSUPP: that is
 * the option `coalesce`. */
EDO_API int edo_udp_set_option(edo_udp *udp, int level, int name, const void *value,
                               socklen_t size);
EDO_API int edo_udp_get_option(edo_udp *udp, int level, int name, void *value, socklen_t *size);

/* Waiting and later calls get -EBADF. The port is free once those that waited have returned. */
EDO_API void edo_udp_close(edo_udp *udp);
EDO_API edo_udp *edo_udp_ref(edo_udp *udp);
EDO_API void edo_udp_unref(edo_udp *udp);
EDO_DEFINE_AUTO(edo_udp, edo_udp_unref)

#endif
