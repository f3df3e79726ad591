/* Simulated TCP.
 *
 * A connection has two ends, each the state that one kernel keeps. An end writes its bytes straight
 * into its peer's receive ring. Segments carry only a count, and their arrival makes that many
 * bytes readable. Bytes beyond the peer's window are in no segment yet: they stand for the send
 * buffer, and a reset drops them. Segments in one direction keep their order. One that meets a cut
 * link or a node without power stalls, which stands for retransmission, until it gets through or
 * its sender times out.
 *
 * Acknowledgements are not modelled: a writer has space as soon as the reader has read. Where Linux
 * would notice that they are missing, the end sends an empty probe segment. */
#ifndef EDO_RUNTIME_SIM_NET_TCP_H
#define EDO_RUNTIME_SIM_NET_TCP_H

#include "runtime/sim/net/address.h"
#include "runtime/sim/net/link.h"

/* About what Linux's default tcp_retries2 of 15 comes to. */
#define EDO__RETRANSMIT_TIMEOUT EDO_SEC(15 * 60)

enum edo__segment_kind { EDO__SYN, EDO__SYN_ACK, EDO__DATA, EDO__FIN, EDO__RST, EDO__PROBE };

struct edo__tcp_end {
    struct edo__tcp_end *peer;
    edo_node *node;
    struct edo__link *link; /* to the peer */
    /* A server's end is made with the client's, and awaits the SYN. ESTABLISHED includes the
     * half-closed states. A CLOSED end has no state in its kernel, and answers with a reset. */
    enum { EDO__TCP_AWAITING_SYN, EDO__TCP_HANDSHAKE, EDO__TCP_ESTABLISHED, EDO__TCP_CLOSED } state;
    bool sent_fin; /* or will, behind its unsent bytes */
    bool got_fin, read_shutdown;
    bool closed_first; /* it sent its FIN before it got one */
    bool is_server;
    bool vanished;       /* it is CLOSED, and answers nothing */
    bool sent_to_closed; /* it has sent something that its closed peer will never acknowledge */
    int error;           /* SO_ERROR: the next call returns and clears it */

    /* An end with neither of these is an orphan. Two orphans are freed. */
    struct edo__sim_socket *socket;
    struct edo__tcp_socket *listener; /* until it is accepted */
    struct edo__list queued;          /* in one of the listener's queues */

    struct edo__rx_ring rx; /* the peer's stream */
    uint64_t reported;      /* the offset up to which FIONREAD or MSG_PEEK has shown bytes */
    /* Limits on its bytes that the peer has not read: the peer's receive buffer, and that plus its
     * own send buffer. */
    size_t window, limit;
    size_t tuned_window, drawn_limit; /* the two if neither SO_RCVBUF nor SO_SNDBUF is set */
    size_t unsent;                    /* the last of those bytes, which wait for the window */

    struct edo__socket_settings settings;
    struct edo__tcp_timer *timer; /* while it has keepalive or a user timeout */
    /* For Nagle's algorithm: when its last small segment leaves, and when that is acknowledged. */
    edo_instant leaves_at, acknowledged_at;

    /* Its segments in flight. */
    struct edo__segment *first, *last;
    struct edo__event delivery;
    bool stalled;             /* the first cannot get through */
    struct edo__list watched; /* see edo__wire_watch */

    struct edo__list on_node, on_link;
    struct edo__ip address;
    edo_duration syn_backoff;
};

struct edo__tcp_socket {
    struct edo__sim_socket socket;
    struct edo__binding binding;
    struct edo__tcp_end *end;

    /* A listener's SYN queue and accept queue. `queued` counts both. */
    struct edo__list syn_queue, accept_queue;
    size_t queued, backlog;
};

/* ---- wire.c: segments in flight ---- */

void edo__wire_begin(void);
/* Draws its latency, and adds delay to that. */
void edo__wire_send(struct edo__tcp_end *from, enum edo__segment_kind kind, edo_duration delay);
/* Sends the unsent bytes that the window has room for, and a FIN that waited for them. */
void edo__wire_flush(struct edo__tcp_end *from);
/* The same after the peer has read, unless that has made little room. */
void edo__wire_window_opened(struct edo__tcp_end *from);
/* Sends a probe if edo__end_awaits_ack. */
void edo__wire_probe(struct edo__tcp_end *from);
/* Has edo__net_links_changed visit the connection, for as long as one of its ends is stalled or has
 * unsent bytes or a timer. */
void edo__wire_watch(struct edo__tcp_end *end);
void edo__wire_unwatch(struct edo__tcp_end *end);
/* The first drops the end's unsent bytes, and the second its segments in flight too. */
void edo__wire_drop_unsent(struct edo__tcp_end *from);
void edo__wire_discard(struct edo__tcp_end *from);

/* Whether a segment would reach the peer now. */
static inline bool edo__wire_open(const struct edo__tcp_end *from) {
    return edo__link_open(from->link) && !from->peer->vanished;
}

/* ---- connection.c: an end's states ---- */

/* Returns the client's end, in EDO__TCP_HANDSHAKE. */
struct edo__tcp_end *edo__connection_new(edo_node *client, edo_node *server);
void edo__end_receive(struct edo__tcp_end *end, enum edo__segment_kind kind, size_t size);
void edo__end_configure(struct edo__tcp_end *end, const struct edo__socket_settings *settings);
/* The peer has read all that had arrived, while the window held more back. */
void edo__end_grow_window(struct edo__tcp_end *writer);
/* Both fail the end with ETIMEDOUT, and may free the connection. The second is for keepalive and
 * the user timeout, and sends a reset if the link is open. */
void edo__end_retransmit_timeout(struct edo__tcp_end *end);
void edo__end_time_out(struct edo__tcp_end *end);
/* The end fails with ECONNRESET now, and its peer when the RST arrives. */
void edo__end_reset(struct edo__tcp_end *end);
int edo__end_shutdown(struct edo__tcp_end *end, int how);
/* Detaches the end from its socket. May free the connection. */
void edo__end_close(struct edo__tcp_end *end);
void edo__listener_stop(struct edo__tcp_socket *listener);
struct edo__tcp_end *edo__listener_take(struct edo__tcp_socket *listener); /* or NULL */

/* ---- stream.c: bytes. Both transfers give -EAGAIN where they would wait. ---- */

ssize_t edo__end_read(struct edo__tcp_end *end, const struct edo__buffers *into);
ssize_t edo__end_write(struct edo__tcp_end *end, const struct edo__buffers *from);
int edo__end_take_error(struct edo__tcp_end *end);
bool edo__end_readable(const struct edo__tcp_end *end);
bool edo__end_writable(const struct edo__tcp_end *end);

/* Whether something that it has written, or its FIN, has yet to reach the peer. */
static inline bool edo__end_has_output(const struct edo__tcp_end *end) {
    return end->first || end->unsent > 0;
}

/* Whether Linux would be retransmitting or probing, though no segment is in flight here. */
static inline bool edo__end_awaits_ack(const struct edo__tcp_end *end) {
    return end->state == EDO__TCP_ESTABLISHED && !end->first &&
           (end->sent_to_closed || end->unsent > 0);
}

/* ---- keepalive.c: keepalive and the user timeout ---- */

enum edo__timer_cause {
    EDO__END_CHANGED,       /* its state, its peer's, or what it has outstanding */
    EDO__SEGMENT_RECEIVED,  /* a segment has come from the peer */
    EDO__SEGMENT_DELIVERED, /* one of its own has reached the peer */
    EDO__PEER_READ,
};

/* Call after the end's settings have changed from old. */
void edo__tcp_timer_configure(struct edo__tcp_end *end, const struct edo__socket_settings *old);
void edo__tcp_timer_stop(struct edo__tcp_end *end);
void edo__tcp_timer_review(struct edo__tcp_end *end, enum edo__timer_cause cause);

static inline void edo__tcp_timer_note(struct edo__tcp_end *end, enum edo__timer_cause cause) {
    if (EDO__UNLIKELY(end->timer)) edo__tcp_timer_review(end, cause);
}

#endif
