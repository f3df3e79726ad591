/* A server's accept loop: a task for each client, a limit on their number, and a graceful end. */
#ifndef EDO_SERVE_H
#define EDO_SERVE_H

#include <edo/dormant.h>
#include <edo/net.h>
#include <edo/signal.h>
#include <edo/task.h>
#include <edo/token.h>

/* What a handler is lent until its connection ends. Take a reference to keep a handle longer. */
typedef struct {
    edo_stream *stream;  /* unreferenced, and so closed, when the connection ends */
    void *arg;           /* edo_serve's, the same for all clients */
    edo_token *stopping; /* cancelled when the server stops accepting: finish and return */
    void *state;         /* NULL until edo_client_keep */
    /* After edo_client_idle: the index of the case that was performed, and that case's result. */
    int winner, result;
    uint64_t reserved[1];
} edo_client;

/* Serves one client, in a task of its own on any worker. When it returns, that connection ends,
 * unless it returns the EDO_AGAIN of edo_client_idle or edo_client_read. An error is logged, unless
 * it is -ECANCELED, -ECONNRESET or -EPIPE. */
typedef int (*edo_handler)(const edo_client *client);

typedef struct {
    /* The most at once, idle or not; further clients wait in the backlog. Default: no limit. */
    size_t max_connections;
    /* The first signal on this handle closes the listener. A signal during the drain aborts the
     * handlers that are left. Each server needs a handle of its own. */
    edo_signals *signals;
    edo_duration grace;        /* the longest that the drain lasts; default: 5 s */
    edo_spawn_options task;    /* for each handler; arg_size must be 0; default name: "client" */
    edo_duration idle_timeout; /* the longest that edo_client_idle waits; default: no limit */
    uint64_t reserved[7];
} edo_serve_options;

/* Waits. Accepts clients and runs handler for each, until one of these happens:
 *
 * close     Any task closes the listener, or has done so. The server drains: it cancels `stopping`,
 *           waits for the handlers until `grace` has passed, and aborts the rest. Returns 0.
 * abort     The calling task is aborted, or its deadline comes. The handlers are aborted at once,
 *           and the listener stays open. Returns -ECANCELED or -ETIME.
 * failure   The socket no longer listens. Drains, and returns -EINVAL.
 *
 * All connections have ended when it returns, so arg may point to the caller's stack.
 *
 * Once it has started, running out of descriptors, memory or anything else drops no client. It
 * tries again when a handler returns, or after a pause that doubles from 1 ms to 256 ms. Each kind
 * of error, and reaching the limit, gets a line of edo_log at most once a minute. */
EDO_API int edo_serve(edo_listener *listener, edo_handler handler, void *arg,
                      const edo_serve_options *options);

/* For a handler between two requests: `return edo_client_idle(client, NULL, 0);` gives back its
 * stack, and has it called again when client->stream is readable.
 *
 * With cases, it is called again when edo_select_biased would have performed one of them. They are
 * copied, and must not refer to the handler's stack. A handler that reads through TLS or a reader
 * must pass the case of that, since those may hold bytes that client->stream does not show.
 *
 * If first the server stops, the task is aborted or idle_timeout passes, the connection ends
 * without another call. Gives EDO_AGAIN, -ENOMEM, or -EINVAL for a bad case or if the caller is not
 * that client's task. */
EDO_API EDO_MUST_USE int edo_client_idle(const edo_client *client, const edo_case *cases,
                                         size_t count);

/* Waits. Reads the beginning of the next request as edo_read does, from client->stream or a layer
 * on it. Or it gives what edo_client_idle gives for that stream, which the handler returns as it
 * would an error. It does so at once, unless the client's last two requests were under 100 ms
 * apart: then it waits that long first, and a busy client costs no more than with edo_read. The
 * handler's deadline ends when it returns, so only idle_timeout bounds the whole wait. */
EDO_API ssize_t edo_client_read(const edo_client *client, edo_stream *stream, void *buffer,
                                size_t size);

/* Sets client->state, for what a handler needs from one call to the next. However the connection
 * ends, its task then calls release(state) unless release is NULL, before the stream is closed. A
 * later call replaces both, and releases nothing. -EINVAL in any task but that client's. */
EDO_API int edo_client_keep(const edo_client *client, void *state, void (*release)(void *state));

#endif
