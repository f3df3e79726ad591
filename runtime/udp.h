/* A datagram socket. */
#ifndef EDO_RUNTIME_UDP_H
#define EDO_RUNTIME_UDP_H

#include "runtime/socket.h"

#include <edo/udp.h>

struct edo_udp {
    struct edo__socket socket;
};

/* Makes one of a descriptor. On failure the descriptor stays the caller's. */
int edo__udp_new(edo_udp **out, edo_runtime *runtime, int socket);

#endif
