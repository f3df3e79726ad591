/* A node's connections. Their first bytes tell another node from a client. */
#include "server.h"

#include "session.h"

struct server {
    edo_listener *listener;
    edo_chan *inbox;
    size_t max_connections;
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
    const struct connection *connection = arg;
    EDO_AUTO(edo_stream) stream = connection->stream;
    EDO_AUTO(edo_reader) reader = NULL;
    int rc = edo_reader_new(&reader, stream, NULL);
    if (rc < 0) return rc;
    if (take_greeting(reader)) return serve_peer(reader, connection->inbox);
    return session_run(stream, reader, connection->inbox);
}

static int accept_one(const struct server *server, edo_joinset *tasks) {
    static const char full[] = "-ERR max number of clients reached\r\n";
    struct connection connection = {NULL, server->inbox};
    edo_spawn_options options = {.name = "connection", .arg_size = sizeof connection};
    int rc = edo_accept(&connection.stream, server->listener);
    if (rc < 0) return rc;
    while (edo_joinset_try_next(tasks, NULL) == 0) continue;
    if (edo_joinset_size(tasks) >= server->max_connections ||
        edo_joinset_spawn(tasks, NULL, serve_connection, &connection, &options) < 0) {
        edo_try_write(connection.stream, full, sizeof full - 1);
        edo_stream_unref(connection.stream);
    }
    return 0;
}

static int accept_all(void *server) {
    EDO_AUTO(edo_joinset) tasks = NULL;
    while (!edo_cancelled()) {
        int rc = tasks ? accept_one(server, tasks) : edo_joinset_new(&tasks);
        if (rc < 0) edo_sleep(EDO_MS(100)); /* short of descriptors or memory */
    }
    return 0;
}

int server_listen(edo_listener **out, const char *address) {
    return edo_tcp_listen(out, address, &(edo_listen_options){.keepalive = EDO_SEC(60)});
}

int server_run(struct replica *replica, edo_listener *listener, size_t max_connections) {
    struct server server = {listener, replica->inbox, max_connections};
    EDO_AUTO(edo_task) acceptor = NULL;
    int rc = edo_spawn(&acceptor, accept_all, &server, &(edo_spawn_options){.name = "acceptor"});
    if (rc < 0) return rc;
    rc = replica_run(replica);
    edo_abort_and_join(acceptor);
    return rc;
}
