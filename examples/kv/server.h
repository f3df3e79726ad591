/* A node's connections, from clients and from other nodes. */
#ifndef KV_SERVER_H
#define KV_SERVER_H

#include "replica.h"

int server_listen(edo_listener **out, const char *address);
/* Serves until it is aborted or the disk fails, and returns which. */
int server_run(struct replica *replica, edo_listener *listener, size_t max_connections);
/* Runs a node's task, aborts it at SIGINT or SIGTERM, and returns its result. */
int run_until_signal(edo_fn fn, void *arg);

#endif
