/* A node's connections. Their first bytes tell another node from a client. */
#include "server.h"

#include "session.h"

struct server {
    edo_listener *listener;
    edo_chan *inbox;
};

struct connection {
    edo_stream *stream;
    edo_chan *inbox;
};

/* Byte by byte, since a client's whole request may be shorter. */
static bool take_greeting(edo_reader *reader) {
    edo_view seen;
    for (size_t i = 0; i < sizeof PEER_GREETING - 1; i++)
        if (edo_reader_peek(reader, &seen, i + 1) <= 0 || seen.data[i] != PEER_GREETING[i])
            return false;
    return edo_reader_consume(reader, sizeof PEER_GREETING - 1) == 0;
}

static int serve_peer(edo_reader *reader, edo_chan *inbox) {
    for (;;) {
        struct event event = {0};
        int rc = message_receive(reader, &event.data);
        EDO_SOMETIMES(rc == -EBADMSG, "a damaged message is refused");
        if (rc == 0) rc = edo_chan_send(inbox, &event);
        if (rc == 0) continue;
        free(event.data.data);
        return rc;
    }
}

static int serve_connection(void *arg) {
    struct connection connection = *(struct connection *)arg;
    free(arg);
    EDO_AUTO(edo_stream) stream = connection.stream;
    EDO_AUTO(edo_reader) reader = NULL;
    int rc = edo_reader_new(&reader, stream, NULL);
    if (rc < 0) return rc;
    if (take_greeting(reader)) return serve_peer(reader, connection.inbox);
    return session_run(stream, reader, connection.inbox);
}

static int accept_all(void *arg) {
    const struct server *server = arg;
    EDO_AUTO(edo_joinset) tasks = NULL;
    edo_spawn_options options = {.name = "connection"};
    while (!edo_cancelled()) {
        edo_stream *stream = NULL;
        int rc = tasks ? 0 : edo_joinset_new(&tasks);
        if (rc == 0) rc = edo_accept(&stream, server->listener);
        while (edo_joinset_try_next(tasks, NULL) == 0) continue;
        struct connection *connection = allocate(NULL, sizeof *connection);
        *connection = (struct connection){stream, server->inbox};
        if (rc == 0) rc = edo_joinset_spawn(tasks, NULL, serve_connection, connection, &options);
        if (rc == 0) continue;
        edo_stream_unref(stream);
        free(connection);
        edo_sleep(EDO_MS(100)); /* short of descriptors or memory: let some clients leave */
    }
    return 0;
}

int server_listen(edo_listener **out, const char *address) {
    return edo_tcp_listen(out, address, &(edo_listen_options){.keepalive = EDO_SEC(60)});
}

int server_run(struct replica *replica, edo_listener *listener) {
    struct server server = {listener, replica->inbox};
    EDO_AUTO(edo_task) acceptor = NULL;
    int rc = edo_spawn(&acceptor, accept_all, &server, &(edo_spawn_options){.name = "acceptor"});
    if (rc < 0) return rc;
    rc = replica_run(replica);
    edo_abort_and_join(acceptor);
    return rc;
}
