/* What every simulated socket and pipe has, and what its protocol supplies. */
#ifndef EDO_RUNTIME_SIM_NET_SOCKET_H
#define EDO_RUNTIME_SIM_NET_SOCKET_H

#include "runtime/net/address.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pending.h"
#include "runtime/sim/net/buffers.h"

enum { EDO__DEFAULT_BUFFER = 212992, EDO__MAX_BACKLOG = 4096 }; /* Linux's */

/* The socket options that are simulated, in the units of getsockopt(2). */
struct edo__socket_settings {
    int reuse_address, reuse_port, v6_only, broadcast, nodelay, bind_no_port;
    int pktinfo, receive_tos, receive_tclass, gro; /* these ask for control data */
    int keepalive, idle, interval, probes, user_timeout;
    int send_buffer, receive_buffer; /* 0 until they are set */
    struct linger linger;            /* only a time of 0 has an effect */
};

/* Callbacks into posix/, for a socket that also has a file descriptor there. */
struct edo__socket_owner {
    /* One of these poll(2) events may have come about. It must leave the socket alone. */
    void (*notify_ready)(struct edo__socket_owner *owner, int events);
    void (*close)(struct edo__socket_owner *owner); /* takes the place of the provider's close */
};

/* The first member of each protocol's own struct. */
struct edo__sim_socket {
    struct edo__resource resource;
    const struct edo__protocol *protocol;
    int family; /* AF_UNSPEC for a pipe */
    struct edo__socket_settings settings;
    struct edo__list operations;
    struct edo__socket_owner *owner; /* or NULL */
    struct ucred peer_credentials;   /* SO_PEERCRED; its pid is 0 while it has none */
};

/* A second number for a socket, by which another of edo's handles knows it. */
struct edo__socket_alias {
    struct edo__resource resource;
    struct edo__sim_socket *socket;                 /* whose owner closes the alias first */
    void (*close)(struct edo__socket_alias *alias); /* takes the place of the provider's close */
};

/* A protocol's functions. One whose operation would wait gives -EAGAIN, and `ready` is then
 * false. */
struct edo__protocol {
    int type;
    size_t size; /* of its struct, which starts zeroed */
    bool (*ready)(const struct edo__sim_socket *socket, size_t events);
    int (*events)(const struct edo__sim_socket *socket); /* all that poll(2) would report */
    /* FIONREAD. No later read is shortened to less than this. */
    ssize_t (*unread)(struct edo__sim_socket *socket);
    ssize_t (*receive)(struct edo__sim_socket *socket, const struct edo__buffers *into);
    ssize_t (*send)(struct edo__sim_socket *socket, const struct edo__buffers *from);
    void (*close)(struct edo__sim_socket *socket); /* leaves the freeing to the caller */

    /* A pipe has none of these. */
    int (*bind)(struct edo__sim_socket *socket, const edo_address *address);
    /* op is NULL for a try_connect. */
    ssize_t (*connect)(struct edo__sim_socket *socket, edo_op *op, const edo_address *address);
    int (*address)(const struct edo__sim_socket *socket, bool of_peer, edo_address *out);
    int (*shutdown)(struct edo__sim_socket *socket, int how);
    int (*take_error)(struct edo__sim_socket *socket); /* negative, or 0 */

    /* These are optional. */
    void (*init)(struct edo__sim_socket *socket);
    struct edo__rx_ring *(*incoming)(struct edo__sim_socket *socket); /* may give NULL */
    int (*listen)(struct edo__sim_socket *socket, size_t backlog);
    int (*accept)(struct edo__sim_socket *socket);
    void (*disconnect)(struct edo__sim_socket *socket);     /* so that it may connect again */
    int (*connected)(const struct edo__sim_socket *socket); /* the result of a pending connect */
    void (*settings_changed)(struct edo__sim_socket *socket);
    int (*change_group)(struct edo__sim_socket *socket, const struct group_req *group, bool join);
};

extern const struct edo__protocol edo__tcp, edo__udp, edo__unix, edo__unix_datagram;

/* ---- socket.c ---- */

/* Gives the protocol's struct. It has no number, and is the caller's to free, until it is opened.
 */
void *edo__sim_socket_new(const struct edo__protocol *protocol, edo_node *node, int family);
int edo__sim_socket_open(struct edo__sim_socket *socket); /* returns the number */

struct edo__sim_socket *edo__sim_socket_find(int number); /* or NULL */

/* Returns the number. The alias begins a block from edo__sim_new(), which its close frees. */
int edo__socket_alias_open(struct edo__socket_alias *alias);
struct edo__socket_alias *edo__socket_alias_find(int number); /* or NULL */

/* Completes the socket's pending operations that can now proceed, and notifies its owner. Accepts
 * NULL. The second form names the poll(2) events that may have become ready, so that edge-triggered
 * epoll reports no others. */
void edo__socket_wake(struct edo__sim_socket *socket);
void edo__socket_wake_for(struct edo__sim_socket *socket, int events);

/* Makes a connect pending. It gets result after delay, unless socket (may be NULL) has a result
 * sooner. */
ssize_t edo__connect_pend(edo_op *op, struct edo__sim_socket *socket, edo_duration delay,
                          ssize_t result);
edo_duration edo__round_trip(void); /* one draw */

/* ---- settings.c ---- */

extern const struct edo__socket_settings edo__default_settings;

struct ucred edo__credentials_of(const edo_node *node); /* as a Unix socket's peer notes them */

bool edo__option_is_simulated(int level, int name); /* for calls from libc */
int edo__settings_set(struct edo__sim_socket *socket, int level, int name, const void *value,
                      socklen_t size);
int edo__settings_get(struct edo__sim_socket *socket, int level, int name, void *value,
                      socklen_t *size);
/* Copies as much of an option's value as fits, as getsockopt(2) does. Returns 0. */
int edo__option_copy_out(const void *answer, socklen_t whole, void *value, socklen_t *size);

/* ---- tcp.c, unix*.c and pipe.c ---- */

/* Whether it has a connection that has neither failed nor been ended from both sides. */
bool edo__tcp_has_peer(const struct edo__sim_socket *socket);
/* TCP_INFO. Fills in only tcpi_state, tcpi_unacked and tcpi_notsent_bytes. */
int edo__tcp_info(const struct edo__sim_socket *socket, void *value, socklen_t *size);
/* The bytes that it has taken and that have not reached the peer, or only those not yet sent. */
ssize_t edo__tcp_outgoing(const struct edo__sim_socket *socket, bool only_unsent);

void edo__unix_begin(void);
void edo__unix_pair(edo_node *node, int sockets[2]);
void edo__unix_datagram_pair(edo_node *node, int sockets[2]);
void edo__pipe_open(edo_node *node, int ends[2]);
/* As F_GETPIPE_SZ and F_SETPIPE_SZ. */
int edo__pipe_capacity(const struct edo__sim_socket *socket);
int edo__pipe_resize(struct edo__sim_socket *socket, unsigned size);

#endif
