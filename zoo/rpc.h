/* Checksummed requests and replies over TCP, on port 7000. */
#ifndef ZOO_RPC_H
#define ZOO_RPC_H

#include <edo/edo.h>

/* Each service gives the fields their meaning. */
struct message {
    uint64_t kind, id, value;
};

/* Turns a request into its reply. An error costs the connection, and no reply is sent. */
typedef int (*rpc_handler)(struct message *message);

/* Handles one request at a time, until the task is aborted. Then returns 0. */
int rpc_serve(rpc_handler handler);

/* Waits, for at most 250 ms. Connects if *link is NULL, and replaces the request by its reply.
 * After an error *link is NULL, and the request may have taken effect, or may do so later. */
int rpc_call(edo_stream **link, const char *address, struct message *message);

#endif
