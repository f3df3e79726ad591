/* The network provider; provider.h says how to wrap one. */
#ifndef EDO_PROVIDER_NETWORK_H
#define EDO_PROVIDER_NETWORK_H

#include <edo/provider/op.h>

#include <netinet/in.h>
#include <sys/socket.h>

/* One answer of a name lookup. */
typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} edo_ip_address;

struct mmsghdr; /* <sys/socket.h> defines it under _GNU_SOURCE */

/* What a descriptor of the program's refers to. */
typedef enum {
    EDO_DESCRIPTOR_NOT_A_SOCKET, /* a pipe, a terminal or a file */
    EDO_DESCRIPTOR_STREAM,       /* a stream socket that is not listening */
    EDO_DESCRIPTOR_LISTENER,     /* one that is */
    EDO_DESCRIPTOR_UDP,          /* or a Unix datagram socket */
    EDO_DESCRIPTOR_OTHER_SOCKET,
} edo_descriptor_kind;

/* Sockets, pipes and name lookup. Each socket is a number that this table gave out. */
typedef struct {
    size_t size;
    void *context;

    /* These never wait. Any thread may call shutdown and close; close is called only when no
     * operation on the socket is pending. */
    int (*open)(void *context, int family, int type);
    int (*set_option)(void *context, int socket, int level, int name, const void *value,
                      socklen_t size);
    int (*bind)(void *context, int socket, const struct sockaddr *address, socklen_t size);
    int (*listen)(void *context, int socket, int backlog);
    int (*local_address)(void *context, int socket, struct sockaddr *address, socklen_t *size);
    int (*shutdown)(void *context, int socket, int how);
    void (*close)(void *context, int socket);
    /* These give -EAGAIN where their namesakes below would be pending. */
    int (*try_accept)(void *context, int socket);
    ssize_t (*try_read)(void *context, int socket, void *buffer, size_t size);
    ssize_t (*try_write)(void *context, int socket, const void *data, size_t size);
    int (*try_poll)(void *context, int socket, short events);

    /* Stores up to capacity addresses of host, with port 0, and gives their count or -ENXIO. */
    ssize_t (*resolve)(void *context, edo_op *op, const char *host, edo_ip_address *addresses,
                       size_t capacity);
    ssize_t (*connect)(void *context, edo_op *op, int socket, const struct sockaddr *address,
                       socklen_t size);
    ssize_t (*accept)(void *context, edo_op *op, int socket);
    ssize_t (*read)(void *context, edo_op *op, int socket, void *buffer, size_t size);
    ssize_t (*write)(void *context, edo_op *op, int socket, const void *data, size_t size);
    /* Succeeds once the socket has one of the poll(2) events, an error or a hang-up. Consumes
     * nothing, and lets no other task run before it returns. */
    ssize_t (*poll)(void *context, edo_op *op, int socket, short events);
    /* Hurries a pending operation of the calling task. It still completes: with -ECANCELED if it
     * had no effect, else with its real result. */
    void (*cancel)(void *context, edo_op *op);

    /* These never wait. */
    int (*get_option)(void *context, int socket, int level, int name, void *value, socklen_t *size);
    /* Unlike getpeername(2), it knows the peer of a connection that has ended. */
    int (*peer_address)(void *context, int socket, struct sockaddr *address, socklen_t *size);
    int (*pair)(void *context, int sockets[2]); /* of Unix stream sockets */
    /* The reading end is first. Of the other entries, the ends take try_read, try_write, try_poll,
     * poll and close. */
    int (*pipe)(void *context, int ends[2]);
    /* For UDP and Unix sockets, whose connect is not something that can be pending. */
    int (*try_connect)(void *context, int socket, const struct sockaddr *address, socklen_t size);
    /* On a Unix stream these two may carry SCM_RIGHTS, which are descriptors of the program's. The
     * flags may then be MSG_PEEK and MSG_CMSG_CLOEXEC. */
    ssize_t (*try_receive_message)(void *context, int socket, struct msghdr *message, int flags);
    ssize_t (*try_send_message)(void *context, int socket, const struct msghdr *message);

    /* recvmsg(2) and sendmsg(2). flags is 0, or for datagrams MSG_TRUNC. The only control data is a
     * datagram's IP_PKTINFO or IPV6_PKTINFO. */
    ssize_t (*receive_message)(void *context, edo_op *op, int socket, struct msghdr *message,
                               int flags);
    ssize_t (*send_message)(void *context, edo_op *op, int socket, const struct msghdr *message);

    /* These go between the program's descriptors and this table's sockets, whose numbers differ in
     * the simulator. They never wait. */
    /* Stores the descriptor's kind and gives the socket behind it. Changes nothing. */
    int (*identify)(void *context, int descriptor, edo_descriptor_kind *kind);
    /* Takes over an identified descriptor: from now on, closing its socket closes it. */
    void (*adopt)(void *context, int descriptor, edo_descriptor_kind kind);
    /* Adopts a duplicate of an identified descriptor, and gives the duplicate's socket. */
    int (*adopt_duplicate)(void *context, int descriptor, edo_descriptor_kind kind);
    /* Gives a descriptor for the socket, which is valid until the socket is closed. */
    int (*lend)(void *context, int socket);
    /* Gives a socket for any descriptor, which stays the program's. The socket takes only try_poll,
     * poll, and in place of close, unwatch. Any thread may call unwatch. */
    int (*watch)(void *context, int descriptor);
    void (*unwatch)(void *context, int socket);

    /* recvmmsg(2) and sendmmsg(2), for datagrams. They never wait, and give -EAGAIN if they moved
     * nothing. The control data may also have a traffic class, and UDP_GRO or UDP_SEGMENT. */
    int (*try_receive_messages)(void *context, int socket, struct mmsghdr *messages, unsigned count,
                                int flags);
    int (*try_send_messages)(void *context, int socket, struct mmsghdr *messages, unsigned count);
    int (*datagram_pair)(void *context, int sockets[2]); /* of Unix sockets; never waits */
} edo_network_provider;

#endif
