/* A node's connections. Their first bytes tell another node from a client. */
#include "server.h"

#include "session.h"

#include <signal.h>

/* Connections past the limit are accepted, so many at a time, only to be told. */
enum { REFUSALS = 4 };

struct server {
    edo_listener *listener;
    size_t max_connections;
    atomic_size_t connections;
    struct sessions sessions;
};

/* Byte by byte, since a client's whole request may be shorter. */
static bool take_greeting(edo_reader *reader) {
    edo_view seen;
    for (size_t i = 0; i < sizeof PEER_GREETING - 1; i++) {
        if (edo_reader_peek(reader, &seen, i + 1) <= 0) return false;
        bool is_version_1 = i == sizeof PEER_GREETING - 3 && seen.data[i] == '1';
        if (seen.data[i] != PEER_GREETING[i] && !is_version_1) return false;
    }
    return edo_reader_consume(reader, sizeof PEER_GREETING - 1) == 0;
}

static void serve_peer(edo_reader *reader, edo_chan *inbox) {
    for (;;) {
        struct event event = {0};
        int rc = message_receive(reader, &event.data);
        EDO_SOMETIMES(rc == -EBADMSG, "a damaged message is refused");
        if (rc == 0) rc = edo_chan_send(inbox, &event);
        if (rc == 0) continue;
        free(event.data.data);
        return;
    }
}

/* A connection's failure is no news: a node dials again, and a client has been told. */
static int serve_connection(const edo_client *client) {
    static const char full[] = "-ERR max number of clients reached\r\n";
    struct server *server = client->arg;
    EDO_AUTO(edo_reader) reader = NULL;
    if (server->connections++ >= server->max_connections ||
        edo_reader_new(&reader, client->stream, NULL) < 0)
        edo_try_write(client->stream, full, sizeof full - 1);
    else if (take_greeting(reader))
        serve_peer(reader, server->sessions.inbox);
    else
        session_run(client->stream, reader, &server->sessions);
    server->connections--;
    return 0;
}

static int accept_all(void *arg) {
    struct server *server = arg;
    edo_serve_options options = {.max_connections = server->max_connections + REFUSALS,
                                 .task = {.name = "connection"}};
    return edo_serve(server->listener, serve_connection, server, &options);
}

/* Left alone, Linux would hold 4 MiB outside the budget for each client that does not read. */
int server_listen(edo_listener **out, const char *address) {
    edo_listen_options options = {.keepalive = EDO_SEC(60), .send_buffer = 128 << 10};
    return edo_tcp_listen(out, address, &options);
}

int server_run(struct replica *replica, edo_listener *listener, size_t max_connections) {
    EDO_AUTO(edo_semaphore) window = NULL;
    EDO_AUTO(edo_semaphore) bytes = NULL;
    int rc = edo_semaphore_new(&window, WINDOW_SIZE);
    if (rc == 0) rc = edo_semaphore_new(&bytes, BUDGET_SIZE);
    if (rc < 0) return rc;
    struct server server = {listener, MIN(max_connections, INT_MAX),
                            .sessions = {replica->inbox, window, {bytes, 0}}};
    EDO_AUTO(edo_task) acceptor = NULL;
    rc = edo_spawn(&acceptor, accept_all, &server, &(edo_spawn_options){.name = "acceptor"});
    if (rc < 0) return rc;
    rc = replica_run(replica);
    edo_abort_and_join(acceptor);
    return rc;
}

int run_until_signal(edo_fn fn, void *arg) {
    EDO_AUTO(edo_signals) signals = NULL;
    EDO_AUTO(edo_task) server = NULL;
    int rc = edo_signals_new(&signals, (int[]){SIGINT, SIGTERM}, 2);
    edo_spawn_options options = {.name = "replica", .inline_files = true};
    if (rc == 0) rc = edo_spawn(&server, fn, arg, &options);
    if (rc < 0) return rc;
    edo_select((edo_case[]){edo_on_signal(signals), edo_on_finished(server)}, 2);
    rc = edo_abort_and_join(server);
    return rc == -ECANCELED ? 0 : rc; /* also if the signal came before its first step */
}
