/* Carries messages to other nodes. Each arrives once or not at all, and sending never waits. */
#ifndef KV_OUTBOX_H
#define KV_OUTBOX_H

#include "message.h"

enum { MAX_LINKS = 3 * MAX_MEMBERS };

struct outbox {
    edo_joinset *tasks;
    edo_duration patience; /* with a connect */
    uint64_t sent;
    size_t count;
    struct link {
        struct name to;
        uint64_t last_used;
        struct buffer held;
        edo_chan *queue; /* of struct buffer, to the task that has the connection */
    } links[MAX_LINKS];
};

int outbox_open(struct outbox *outbox, edo_duration patience);
void outbox_close(struct outbox *outbox);

void outbox_add(struct outbox *outbox, const struct name *to, const struct message *message);
void outbox_release(struct outbox *outbox); /* nothing leaves before this */

#endif
