/* The keeper: a task that polls sockets and keeps time for the dormant tasks of one worker, and
 * starts them again. It lives for as long as any task uses it. */
#ifndef EDO_RUNTIME_IO_KEEPER_H
#define EDO_RUNTIME_IO_KEEPER_H

#include "runtime/io/socket.h"
#include "runtime/task/dormancy.h"
#include "runtime/util/pairing_heap.h"

/* The poll of one socket of a dormant task's. */
struct edo__watch {
    edo_op op;
    struct edo__kept *kept;
    struct edo__socket *socket;
    int index;  /* of its waiter */
    int result; /* the poll's, EDO_PENDING, or -ECANCELED if none was made */
};

/* What a task leaves with its keeper. It starts zeroed. */
struct edo__kept {
    struct edo__dormancy dormancy;
    struct edo__watch *watches;
    int watch_count;

    /* The keeper's. */
    int acquired;                   /* the first so many watches are users of their sockets */
    struct edo__pairing_node timer; /* at the wait's `until` */
    bool watched, timed;
};

/* Makes the calling task a user of its worker's keeper, and of no other. Gives the error of a spawn
 * if there is none and none can be started. */
int edo__keeper_use(struct edo__kept *kept);
void edo__keeper_leave(struct edo__kept *kept); /* if it uses one */

#endif
