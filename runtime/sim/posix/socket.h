/* The description of one of the network provider's sockets or pipes.
 *
 * Transfers use the provider's try_ entries, and a blocking call waits for readiness between two
 * tries. What the provider has no entry for, such as FIONREAD, is asked of the protocol. */
#ifndef EDO_RUNTIME_SIM_POSIX_SOCKET_H
#define EDO_RUNTIME_SIM_POSIX_SOCKET_H

#include "runtime/sim/net/rights.h"
#include "runtime/sim/posix/readiness.h"

#define EDO__NETWORK(entry, ...) \
    EDO__CALL(edo__world.runtime->providers.network, entry, __VA_ARGS__)

/* A Unix socket with a full queue has no event for callers that are not connected to it. */
#define EDO__RETRY_AFTER EDO_MS(1)

enum { EDO__IGNORED_OPTIONS = 18 };

/* The options that the provider does not keep. An accepted socket inherits them. */
struct edo__posix_options {
    edo_duration receive_timeout, send_timeout; /* 0 for none, and negative for no wait at all */
    int ignored[EDO__IGNORED_OPTIONS];
    uint32_t ignored_set;
};

struct edo__posix_socket {
    struct edo__description description;
    int number; /* the provider's */
    struct edo__sim_socket *inner;
    struct edo__socket_owner owner;
    int adopted;              /* the descriptor that one of edo's handles owns, or 0 */
    struct edo__list aliases; /* for the handles that own other descriptors of it */
    struct edo__posix_options options;
    bool listening;
    int signal_owner;                      /* F_SETOWN */
    bool stopped_reading, stopped_writing; /* of a datagram socket */

    /* TCP's connect. `unreported` is Linux's SS_CONNECTING: it lasts until a call of connect has
     * given the outcome. */
    struct edo__connecting *connecting; /* while it is under way */
    bool unreported, failed;
    int error; /* of one that failed, for the next call */
};

static inline bool edo__is_tcp(const struct edo__posix_socket *socket) {
    return socket->inner->protocol == &edo__tcp;
}

static inline bool edo__is_udp(const struct edo__posix_socket *socket) {
    return socket->inner->protocol == &edo__udp;
}

static inline bool edo__is_datagram(const struct edo__posix_socket *socket) {
    return socket->inner->protocol->type == SOCK_DGRAM;
}

/* ---- socket.c ---- */

extern const struct edo__socket_hooks edo__sim_socket_hooks;

/* Gives a descriptor that owns the provider's socket, or passes its error on. options may be NULL.
 */
int edo__socket_open_descriptor(int number, int flags, const struct edo__posix_options *options);

/* NULL for a description of another kind. */
struct edo__posix_socket *edo__as_socket_or_pipe(struct edo__description *description);
int edo__check_socket(struct edo__description *description); /* 0, -EBADF or -ENOTSOCK */

/* Declares the socket of that descriptor for the rest of the block, or returns the error. */
#define EDO__POSIX_SOCKET(name, descriptor)                   \
    EDO__DESCRIPTION(name##_description, descriptor);         \
    int name##_check = edo__check_socket(name##_description); \
    if (name##_check != 0) return name##_check;               \
    struct edo__posix_socket *(name) = (struct edo__posix_socket *)name##_description

/* Gives an IP socket a free port, unless it has one. */
int edo__bind_if_unbound(struct edo__posix_socket *socket);

/* When a call with this timeout and these MSG_ flags stops waiting; 0 if it must not wait at all.
 */
edo_instant edo__socket_deadline(const struct edo__posix_socket *socket, edo_duration timeout,
                                 int flags);

/* ---- connect.c ---- */

int edo__connect(int descriptor, const struct sockaddr *address, socklen_t size);
void edo__connect_cancel(struct edo__posix_socket *socket);    /* if there is one */
int edo__take_connect_error(struct edo__posix_socket *socket); /* negative, or 0 */

/* ---- socket_transfers.c ---- */

ssize_t edo__socket_read(struct edo__description *description, const struct iovec *parts,
                         size_t count, off_t offset);
ssize_t edo__socket_write(struct edo__description *description, const struct iovec *parts,
                          size_t count, off_t offset);
ssize_t edo__sendmsg(int descriptor, const struct msghdr *message, int flags);
ssize_t edo__recvmsg(int descriptor, struct msghdr *message, int flags);

/* ---- socket_options.c ---- */

int edo__setsockopt(int descriptor, int level, int name, const void *value, socklen_t size);
int edo__getsockopt(int descriptor, int level, int name, void *value, socklen_t *size);

/* ---- resolver.c and hostent.c ---- */

extern const struct edo__resolver_hooks edo__sim_resolver_hooks;

int edo__host_by_name(const char *name, int family, struct edo__hostent_out answer);
int edo__host_by_address(const void *address, socklen_t size, int family,
                         struct edo__hostent_out answer);
struct edo__hostent_out edo__static_hostent(struct hostent **result);

/* ---- interfaces.c ---- */

struct ifaddrs *edo__interface_addresses(void);
struct if_nameindex *edo__interfaces(void);

/* ---- adoption.c ---- */

/* Fills in the entries that deal in descriptors, of which runtime/sim/net/ knows nothing. */
void edo__sim_add_descriptor_entries(edo_network_provider *network);
void edo__close_aliases(struct edo__posix_socket *socket);

/* ---- rights.c ---- */

extern const struct edo__rights_ops edo__posix_rights;

#endif
