/* Stop accepting, drain until a deadline, abort the rest. */
#include "graceful.h"

#include <stdlib.h>

struct connection {
    edo_stream *stream;
    edo_token *draining;
};

/* Gives 1 with a request, and 0 if none has come by the time the service drains. */
static int next_request(edo_reader *reader, edo_token *draining, edo_view *line) {
    for (;;) {
        int rc = edo_reader_try_line(reader, line, 16);
        if (rc != -EAGAIN) return rc;
        edo_case cases[] = {edo_on_input(reader), edo_on_cancelled(draining)};
        rc = edo_select_biased(cases, 2);
        if (rc != 0) return rc < 0 ? rc : 0;
    }
}

static int serve_client(void *arg) {
    struct connection connection = *(struct connection *)arg;
    free(arg);
    EDO_AUTO(edo_stream) stream = connection.stream;
    EDO_AUTO(edo_reader) reader = NULL;
    int rc = edo_reader_new(&reader, stream, NULL);
    for (edo_view line; rc == 0 && (rc = next_request(reader, connection.draining, &line)) > 0;) {
        rc = edo_sleep(EDO_MS(strtol(line.data, NULL, 10) % 1000000));
        if (rc == 0) rc = edo_write_all(stream, "done\n", 5, NULL);
    }
    return rc;
}

static int admit(edo_joinset *clients, edo_stream *stream, edo_token *draining) {
    struct connection *connection = malloc(sizeof *connection);
    if (connection) *connection = (struct connection){stream, draining};
    int rc =
        connection ? edo_joinset_spawn(clients, NULL, serve_client, connection, NULL) : -ENOMEM;
    if (rc == 0) return 0;
    free(connection);
    edo_stream_unref(stream);
    return rc;
}

static int accept_until_signal(edo_listener *listener, edo_signals *signals, edo_joinset *clients,
                               edo_token *draining) {
    for (;;) {
        edo_stream *stream = NULL;
        edo_case cases[] = {edo_on_signal(signals), edo_on_accept(&stream, listener)};
        int rc = edo_select_biased(cases, 2);
        if (rc <= 0) return rc;
        rc = cases[1].result == 0 ? admit(clients, stream, draining) : cases[1].result;
        if (rc == -EBADF) return rc;
        if (rc < 0) edo_sleep(EDO_MS(100)); /* short of descriptors or memory: let clients leave */
        while (edo_joinset_try_next(clients, NULL) == 0) { /* or the set would keep them all */
        }
    }
}

static void drain(edo_joinset *clients, edo_signals *signals, edo_duration grace) {
    EDO_TIMEOUT(grace);
    edo_case cases[] = {edo_on_joined(clients, NULL), edo_on_signal(signals)};
    while (edo_select_biased(cases, 2) == 0 && cases[0].result == 0) {
    }
}

int graceful_serve(edo_listener *listener, edo_signals *signals, edo_duration grace) {
    /* The set is released first: that aborts its members and waits, so they may borrow the token.
     */
    EDO_AUTO(edo_token) draining = NULL;
    EDO_AUTO(edo_joinset) clients = NULL;
    int rc = edo_token_new(&draining, NULL);
    if (rc == 0) rc = edo_joinset_new(&clients);
    if (rc == 0) rc = accept_until_signal(listener, signals, clients, draining);
    if (rc < 0) return rc;

    edo_listener_close(listener);
    edo_token_cancel(draining);
    drain(clients, signals, grace);
    return (int)edo_joinset_size(clients);
}
