/* Carries messages to other nodes, with a task and a connection for each. */
#include "outbox.h"

enum { QUEUE_LENGTH = 256 };

struct carrier {
    struct name to;
    edo_chan *queue;
    edo_duration patience;
};

static void free_buffer(void *buffer) {
    free(((struct buffer *)buffer)->data);
}

static int dial(edo_stream **out, const struct carrier *carrier) {
    EDO_TIMEOUT(carrier->patience);
    EDO_AUTO(edo_stream) stream = NULL;
    edo_connect_options options = {.user_timeout = 5 * carrier->patience};
    int rc = edo_tcp_connect(&stream, carrier->to.address, &options);
    if (rc == 0) rc = edo_write_all(stream, PEER_GREETING, sizeof PEER_GREETING - 1, NULL);
    if (rc == 0) *out = EDO_STEAL(stream);
    return rc;
}

static int carry(void *arg) {
    const struct carrier *carrier = arg;
    EDO_AUTO(edo_chan) queue = carrier->queue;
    EDO_AUTO(edo_stream) stream = NULL;
    for (struct buffer bytes; edo_chan_recv(queue, &bytes) == 0; free(bytes.data)) {
        /* The other side never writes, so anything but "not yet" means that it has gone. */
        if (stream && edo_try_read(stream, &(char){0}, 1) != -EAGAIN)
            edo_stream_unref(EDO_STEAL(stream));
        int rc = stream ? 0 : dial(&stream, carrier);
        if (rc == 0) rc = edo_write_all(stream, bytes.data, bytes.size, NULL);
        if (rc == 0) continue;
        edo_stream_unref(EDO_STEAL(stream));
        for (struct buffer stale; edo_chan_try_recv(queue, &stale) == 0;) free(stale.data);
    }
    return 0;
}

static void close_link(struct link *link) {
    if (link->queue) edo_chan_close(link->queue);
    edo_chan_unref(link->queue);
    free(link->held.data);
    *link = (struct link){0};
}

static void start_carrier(struct outbox *outbox, struct link *link) {
    EDO_AUTO(edo_chan) queue = NULL;
    if (edo_chan_new(&queue, sizeof(struct buffer), QUEUE_LENGTH) < 0) return;
    edo_chan_set_destructor(queue, free_buffer);
    while (edo_joinset_try_next(outbox->tasks, NULL) == 0) continue;
    struct carrier carrier = {link->to, edo_chan_ref(queue), outbox->patience};
    edo_spawn_options options = {.name = link->to.address, .arg_size = sizeof carrier};
    if (edo_joinset_spawn(outbox->tasks, NULL, carry, &carrier, &options) == 0)
        link->queue = EDO_STEAL(queue);
    else
        edo_chan_unref(carrier.queue);
}

/* When all are taken, the link that has been idle longest makes way. */
static struct link *link_to(struct outbox *outbox, const struct name *to) {
    struct link *link = outbox->links;
    for (size_t i = 0; i < outbox->count; i++) {
        if (same_address(&outbox->links[i].to, to)) return &outbox->links[i];
        if (outbox->links[i].last_used < link->last_used) link = &outbox->links[i];
    }
    if (outbox->count < MAX_LINKS) link = &outbox->links[outbox->count++];
    close_link(link);
    link->to = *to;
    return link;
}

void outbox_add(struct outbox *outbox, const struct name *to, const struct message *message) {
    struct link *link = link_to(outbox, to);
    link->last_used = ++outbox->sent;
    message_put(&link->held, message);
}

void outbox_release(struct outbox *outbox) {
    for (struct link *link = outbox->links; link < outbox->links + outbox->count; link++) {
        if (link->held.size == 0) continue;
        if (!link->queue) start_carrier(outbox, link);
        if (!link->queue || edo_chan_try_send(link->queue, &link->held) < 0) free(link->held.data);
        link->held = (struct buffer){0};
    }
}

int outbox_open(struct outbox *outbox, edo_duration patience) {
    *outbox = (struct outbox){.patience = patience};
    return edo_joinset_new(&outbox->tasks);
}

void outbox_close(struct outbox *outbox) {
    for (size_t i = 0; i < outbox->count; i++) close_link(&outbox->links[i]);
    edo_joinset_unref(outbox->tasks);
}
