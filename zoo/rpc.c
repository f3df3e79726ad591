/* Both ends of rpc.h. */
#include "rpc.h"

struct packet {
    struct message message;
    uint64_t sum;
};

static int send_message(edo_stream *stream, const struct message *message) {
    struct packet packet = {*message, edo_crc32c(0, message, sizeof *message)};
    return edo_write_all(stream, &packet, sizeof packet, NULL);
}

static int receive_message(edo_stream *stream, struct message *out) {
    struct packet packet;
    int rc = edo_read_exact(stream, &packet, sizeof packet, NULL);
    if (rc < 0) return rc;
    if (packet.sum != edo_crc32c(0, &packet.message, sizeof packet.message)) return -EBADMSG;
    *out = packet.message;
    return 0;
}

/* ---- The server ---- */

static EDO_NODE_LOCAL struct {
    rpc_handler handler;
    edo_mutex *turn;
} server;

static int handle_in_turn(struct message *message) {
    EDO_AUTO(edo_mutex_guard) guard = NULL;
    int rc = edo_mutex_hold(&guard, server.turn);
    return rc < 0 ? rc : server.handler(message);
}

static int serve_connection(const edo_client *client) {
    int rc = 0;
    while (rc == 0) {
        struct message message;
        rc = receive_message(client->stream, &message);
        if (rc == 0) rc = handle_in_turn(&message);
        if (rc == 0) rc = send_message(client->stream, &message);
    }
    return 0; /* the client tries again */
}

/* A node that has had to wait for its disk may by now be short of descriptors. */
static int listen_patiently(edo_listener **out) {
    for (;;) {
        int rc = edo_tcp_listen(out, "0.0.0.0:7000", NULL);
        if (rc != -EMFILE || edo_sleep(EDO_MS(100)) < 0) return rc;
    }
}

int rpc_serve(rpc_handler handler) {
    EDO_AUTO(edo_mutex) turn = NULL;
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_mutex_new(&turn);
    server.handler = handler;
    server.turn = turn;
    if (rc == 0) rc = listen_patiently(&listener);
    if (rc == 0) rc = edo_serve(listener, serve_connection, NULL, NULL);
    return edo_cancelled() ? 0 : rc;
}

/* ---- The client ---- */

int rpc_call(edo_stream **link, const char *address, struct message *message) {
    EDO_TIMEOUT(EDO_MS(250));
    int rc = *link ? 0 : edo_tcp_connect(link, address, NULL);
    if (rc == 0) rc = send_message(*link, message);
    if (rc == 0) rc = receive_message(*link, message);
    /* A late reply must not be taken for the next one. */
    if (rc < 0) edo_stream_unref(EDO_STEAL(*link));
    return rc;
}
