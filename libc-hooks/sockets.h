/* The calls on sockets and pipes, those that wait for descriptors, and the resolver's. Unless it
 * says otherwise, each takes what its namesake takes and gives a result or a negative errno. */
#ifndef EDO_LIBC_HOOKS_SOCKETS_H
#define EDO_LIBC_HOOKS_SOCKETS_H

#include "libc-hooks/descriptors.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

struct edo__socket_hooks {
    int (*socket)(int family, int type, int protocol);
    int (*socketpair)(int family, int type, int protocol, int out[2]);
    int (*pipe2)(int out[2], int flags);
    int (*bind)(int descriptor, const struct sockaddr *address, socklen_t size);
    int (*listen)(int descriptor, int backlog);
    int (*accept4)(int descriptor, struct sockaddr *address, socklen_t *size, int flags);
    int (*connect)(int descriptor, const struct sockaddr *address, socklen_t size);
    int (*shutdown)(int descriptor, int how);
    int (*address)(int descriptor, bool of_peer, struct sockaddr *address, socklen_t *size);
    int (*setsockopt)(int descriptor, int level, int name, const void *value, socklen_t size);
    int (*getsockopt)(int descriptor, int level, int name, void *value, socklen_t *size);
    ssize_t (*sendmsg)(int descriptor, const struct msghdr *message, int flags);
    ssize_t (*recvmsg)(int descriptor, struct msghdr *message, int flags);
};

/* Timeouts are in nanoseconds, and negative for none. A mask, unless it is NULL, takes the place
 * of the caller's during the call. */
struct edo__polling_hooks {
    int (*poll)(struct pollfd *entries, nfds_t count, int64_t timeout, const sigset_t *mask);
    /* Stores the time left. */
    int (*select)(int count, fd_set *const sets[3], int64_t *timeout, const sigset_t *mask);
    int (*epoll_create1)(int flags);
    int (*epoll_ctl)(int set, int operation, int descriptor, const struct epoll_event *event);
    int (*epoll_wait)(int set, struct epoll_event *events, int capacity, int64_t timeout,
                      const sigset_t *mask);
    int (*eventfd)(unsigned count, int flags);
};

/* The arguments that gethostbyname_r and its kin end with. */
struct edo__hostent_out {
    struct hostent *entry;
    char *buffer;
    size_t size;
    struct hostent **out;
    int *error;
};

/* The first two give 0 or an EAI_ code. libc's freeaddrinfo frees the list. */
struct edo__resolver_hooks {
    int (*getaddrinfo)(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **out);
    int (*getnameinfo)(const struct sockaddr *address, socklen_t size, char *host,
                       socklen_t host_size, char *service, socklen_t service_size, int flags);
    /* As gethostbyname2_r and gethostbyaddr_r. */
    int (*host_by_name)(const char *name, int family, struct edo__hostent_out out);
    int (*host_by_address)(const void *address, socklen_t size, int family,
                           struct edo__hostent_out out);
    /* For the forms without _r: the node's own storage, which its next such call overwrites. */
    struct edo__hostent_out (*static_hostent)(struct hostent **result);
    unsigned (*interface_index)(const char *name);      /* or 0 */
    bool (*interface_name)(unsigned index, char *name); /* with room for IF_NAMESIZE */
    /* NULL without memory. libc's freeifaddrs and if_freenameindex free them. */
    struct ifaddrs *(*interface_addresses)(void);
    struct if_nameindex *(*interfaces)(void);
};

#endif
