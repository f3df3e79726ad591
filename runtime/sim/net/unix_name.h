/* The paths and abstract names to which Unix sockets are bound. Each node has its own. */
#ifndef EDO_RUNTIME_SIM_NET_UNIX_NAME_H
#define EDO_RUNTIME_SIM_NET_UNIX_NAME_H

#include "runtime/sim/net/socket.h"

/* Starts zeroed. */
struct edo__unix_name {
    edo_address address;            /* its size is 0 while there is none */
    struct edo__sim_socket *socket; /* while it is bound; an accepted one only has the address */
    struct edo__entry entry;
    uint64_t inode; /* of its path; 0 for an abstract name */
};

int edo__unix_bind(struct edo__sim_socket *socket, struct edo__unix_name *name,
                   const edo_address *address);
void edo__unix_unbind(struct edo__unix_name *name); /* if it is bound */

/* Finds the socket that `from` reaches at the address, which is then of the same protocol. */
int edo__unix_find(struct edo__sim_socket **out, const struct edo__sim_socket *from,
                   const edo_address *address);

edo_address edo__unix_address(const struct edo__unix_name *name); /* as getsockname(2) gives it */

#endif
