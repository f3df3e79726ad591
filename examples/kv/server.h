/* A node's connections, from clients and from other nodes. */
#ifndef KV_SERVER_H
#define KV_SERVER_H

#include "replica.h"

int server_listen(edo_listener **out, const char *address);
/* Serves until it is aborted or the disk fails, and returns which. */
int server_run(struct replica *replica, edo_listener *listener, size_t max_connections);

#endif
