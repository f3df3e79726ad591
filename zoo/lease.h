/* A lock that is granted for a second at a time, by the node "locks". */
#ifndef ZOO_LEASE_H
#define ZOO_LEASE_H

#include <edo/edo.h>

#define LEASE_TERM EDO_SEC(1)

/* The main of that node. */
int lease_serve(void *arg);

/* One client's view. It starts as zeros, and the client unreferences the link at its end. */
struct lease {
    edo_stream *link;
    uint64_t token; /* higher for each new holder */
    int64_t good_until;
};

/* Waits until the server has granted the lease, or renewed it. Fails only in an aborted task. */
int lease_acquire(struct lease *lease);
/* True only while the server cannot have granted it to another. Never waits. */
bool lease_held(const struct lease *lease);
/* Waits. If the server does not hear of it, the lease runs out. */
void lease_release(struct lease *lease);

#endif
