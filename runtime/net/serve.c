/* edo_serve. Its loop is a plain accept and a spawn, and selects only while it cannot go on. Every
 * way to stop it gracefully comes down to closing the listener, which ends either wait. */
#include "runtime/net/serve.h"

#include "runtime/io/dormant_select.h"
#include "runtime/net/listener.h"
#include "runtime/task/placement.h"
#include "runtime/util/alloc.h"

#include <edo/joinset.h>
#include <edo/log.h>

#include <string.h>

#define DEFAULT_GRACE EDO_SEC(5)
#define FIRST_PAUSE EDO_MS(1)
#define LONGEST_PAUSE EDO_MS(256)
/* A client whose requests are closer together than this is busy. */
#define BUSY_GAP EDO_MS(100)
#define LOG_INTERVAL EDO_SEC(60)

/* When each error may next be logged, so that a frequent one hides no other. Slot 0 is for results
 * that are no errno. */
typedef _Atomic edo_instant log_times[EHWPOISON + 1];

struct server {
    edo_listener *listener;
    edo_handler handler;
    void *arg;
    edo_serve_options options;
    struct edo__serve_observer *observer;
    edo_token *stopping;
    edo_joinset *handlers;
    _Atomic edo_instant next_limit_log, next_again_log;
    log_times next_accept_log, next_handler_log;
};

struct connection {
    edo_client client;
    struct server *server;
    void (*release)(void *state);
    struct edo__dormant_select *idle; /* from the first edo_client_idle() on */
    bool is_idle;                     /* from each until that select has ended */
    /* For edo_client_read(). */
    bool was_woken; /* and has not read since */
    bool has_read, is_busy;
    edo_instant asked_at; /* when it began to wait for the present request */
};

/* Relaxed: the instant publishes nothing. */
static bool may_log(_Atomic edo_instant *next) {
    edo_instant now = edo_now();
    edo_instant due = atomic_load_explicit(next, memory_order_relaxed);
    return (due == 0 || now >= due) &&
           atomic_compare_exchange_strong_explicit(next, &due, now + LOG_INTERVAL,
                                                   memory_order_relaxed, memory_order_relaxed);
}

static void log_error(log_times next, const char *what, int error) {
    assert(error < 0);
    const char *text = error >= -EHWPOISON ? strerrordesc_np(-error) : NULL;
    if (may_log(&next[text ? -error : 0]))
        edo_log("edo_serve: %s: %s (%d)", what, text ? text : "Unknown error", error);
}

/* ---- One client ---- */

static int unref_stream(void *stream) {
    edo_stream_unref(stream);
    return 0;
}

/* The cases that follow the handler's own, each of which ends an idle connection. */
static int count_ending_cases(const struct server *server) {
    return server->options.idle_timeout ? 2 : 1;
}

/* Calls the handler until the connection is to end, or the task is dormant. */
static int converse(struct connection *connection) {
    for (;;) {
        if (connection->is_idle) {
            const struct edo__dormant_select *idle = connection->idle;
            int winner = edo__dormant_select_run(connection->idle);
            if (winner < 0) return winner;
            if (winner >= idle->count - count_ending_cases(connection->server)) return 0;
            connection->client.winner = winner;
            connection->client.result = idle->cases[winner].result;
            connection->is_idle = false;
            connection->was_woken = true;
        }
        int rc = connection->server->handler(&connection->client);
        if (rc != EDO_AGAIN || !connection->is_idle) return rc;
    }
}

static void log_result(struct server *server, int rc) {
    if (rc == EDO_AGAIN) {
        if (may_log(&server->next_again_log))
            edo_log("edo_serve: a handler returned EDO_AGAIN without calling edo_client_idle");
    } else if (rc < 0 && rc != -ECANCELED && rc != -ECONNRESET && rc != -EPIPE) {
        log_error(server->next_handler_log, "a handler failed", rc);
    }
}

static int run_handler(void *arg) {
    struct connection *connection = arg;
    struct server *server = connection->server;
    if (server->observer && !connection->idle)
        server->observer->begins(server->observer, &connection->client);
    int rc = converse(connection);
    if (edo__is_dormant(edo__self())) return 0;
    log_result(server, rc);
    if (connection->release) connection->release(connection->client.state);
    if (connection->idle) edo__dormant_select_destroy(connection->idle);
    edo__free(EDO_STEAL(connection->idle));
    if (server->observer) server->observer->ends(server->observer, &connection->client);
    edo__run_own_code(unref_stream, connection->client.stream);
    return rc;
}

/* The program may pass a copy of the client. */
static struct connection *own_connection(const edo_client *client) {
    const edo_task *self = edo__self();
    struct connection *connection =
        client && self->fn == run_handler && !self->blocking ? self->arg : NULL;
    return connection && connection->client.stopping == client->stopping &&
                   connection->client.stream == client->stream
               ? connection
               : NULL;
}

static int idle_since(struct connection *connection, const edo_case *cases, size_t count,
                      edo_instant since) {
    const struct server *server = connection->server;
    if (!connection->idle) connection->idle = edo__alloc_zeroed(sizeof *connection->idle);
    struct edo__dormant_select *idle = connection->idle;
    if (!idle) return -ENOMEM;
    idle->biased = true;
    idle->code = (const void *)server->handler;
    int rc = edo__dormant_select_set(idle, cases, count, (size_t)count_ending_cases(server));
    if (rc < 0) return rc;
    idle->cases[count] = edo_on_cancelled(server->stopping);
    if (server->options.idle_timeout)
        idle->cases[count + 1] =
            edo_on_instant(edo__add_saturating(since, server->options.idle_timeout));
    connection->is_idle = true;
    return EDO_AGAIN;
}

int edo_client_idle(const edo_client *client, const edo_case *cases, size_t count) {
    struct connection *connection = own_connection(client);
    if (!connection) return -EINVAL;
    edo_instant now = connection->server->options.idle_timeout ? edo_now() : 0;
    if (cases || count > 0) return idle_since(connection, cases, count, now);
    return idle_since(connection, (edo_case[]){edo_on_readable(client->stream)}, 1, now);
}

/* Gives -EAGAIN if nothing has come by then. */
static ssize_t read_until(edo_stream *stream, void *buffer, size_t size, edo_instant until) {
    bool is_own_deadline = until < edo_deadline();
    EDO_DEADLINE(until);
    ssize_t result = edo_read(stream, buffer, size);
    return result == -ETIME && is_own_deadline ? -EAGAIN : result;
}

/* Idling costs a poll before the read, and a read that times out costs its worker a wake-up. So the
 * gap before a client's last request decides which it gets. */
ssize_t edo_client_read(const edo_client *client, edo_stream *stream, void *buffer, size_t size) {
    struct connection *connection = own_connection(client);
    if (!connection || !stream || !buffer) return -EINVAL;
    edo_duration timeout = connection->server->options.idle_timeout;
    edo_duration gap = timeout ? EDO__MIN(timeout, BUSY_GAP) : BUSY_GAP;
    edo_instant now = edo_now();
    bool reads = connection->was_woken;
    connection->was_woken = false;
    if (reads) {
        connection->is_busy = connection->has_read && now - connection->asked_at < gap;
    } else {
        connection->asked_at = now;
        reads = connection->is_busy && !edo_token_cancelled(client->stopping);
    }
    ssize_t result = reads ? read_until(stream, buffer, size, now + gap) : -EAGAIN;
    connection->has_read |= result > 0;
    if (result != -EAGAIN) return result;
    return idle_since(connection, (edo_case[]){edo_on_readable(stream)}, 1, now);
}

int edo_client_keep(const edo_client *client, void *state, void (*release)(void *state)) {
    struct connection *connection = own_connection(client);
    if (!connection) return -EINVAL;
    connection->client.state = state;
    connection->release = release;
    return 0;
}

/* ---- Accepting ---- */

static edo_case on_closed(edo_listener *listener) {
    static const struct edo__wait_ops ops = {"a listener to be closed",
                                             .attempt = edo__attempt_if_ready,
                                             .ready = edo__socket_waiter_closed};
    return edo__case(EDO__WAITER(&ops, &listener->socket, waiters));
}

/* Waits until a handler has returned or the instant has come. -EBADF if the listener is closed. */
static int await_room(const struct server *server, edo_instant until) {
    edo_case cases[] = {
        on_closed(server->listener),
        edo_joinset_size(server->handlers) ? edo_on_joined(server->handlers, NULL) : edo_on_never(),
        edo_on_instant(until),
    };
    int winner = edo_select_biased(cases, EDO__COUNT(cases));
    return winner == 0 ? -EBADF : EDO__MIN(winner, 0);
}

/* Accepts a client into *stream unless that holds one already, and hands it to a new task. */
static int admit(struct server *server, edo_stream **stream) {
    int rc = *stream ? 0 : edo_accept(stream, server->listener);
    if (rc < 0) return rc;
    struct connection connection = {
        .client = {.stream = *stream, .arg = server->arg, .stopping = server->stopping},
        .server = server};
    rc = edo_joinset_spawn(server->handlers, NULL, run_handler, &connection, &server->options.task);
    if (rc == 0) *stream = NULL;
    return rc;
}

/* Also removes the finished handlers, which the set would keep for ever. */
static size_t count_running(edo_joinset *handlers) {
    while (edo_joinset_try_next(handlers, NULL) == 0) {
    }
    return edo_joinset_size(handlers);
}

static bool ends_accepting(int rc) {
    return rc == -EBADF || rc == -ECANCELED || rc == -ETIME || rc == -EINVAL;
}

static int accept_all(struct server *server) {
    EDO_AUTO(edo_stream) stream = NULL; /* accepted, but without a task so far */
    size_t limit = server->options.max_connections ? server->options.max_connections : SIZE_MAX;
    edo_duration pause = FIRST_PAUSE;
    int rc = 0;
    while (!ends_accepting(rc)) {
        if (rc < 0) {
            log_error(server->next_accept_log, "new clients have to wait", rc);
            rc = await_room(server, edo_after(pause));
            pause = EDO__MIN(2 * pause, LONGEST_PAUSE);
        } else if (count_running(server->handlers) >= limit) {
            if (may_log(&server->next_limit_log))
                edo_log("edo_serve: new clients have to wait: max_connections is %zu", limit);
            rc = await_room(server, EDO_FOREVER);
        } else if ((rc = admit(server, &stream)) == 0) {
            pause = FIRST_PAUSE;
        }
    }
    return rc;
}

/* ---- Stopping ---- */

static int await_signal_and_close(void *arg) {
    const struct server *server = arg;
    if (edo_signals_wait(server->options.signals) > 0) edo_listener_close(server->listener);
    return 0;
}

static int close_at_signal(void *arg) {
    return edo__run_own_code(await_signal_and_close, arg);
}

/* Leaves the handlers that are to be aborted in the set. */
static int drain(const struct server *server) {
    enum { JOINED, GRACE_OVER, SIGNAL };
    edo_signals *signals = server->options.signals;
    edo_case cases[] = {
        [JOINED] = edo_on_joined(server->handlers, NULL),
        [GRACE_OVER] = edo_on_instant(edo_after(server->options.grace)),
        [SIGNAL] = signals ? edo_on_signal(signals) : edo_on_never(),
    };
    assert(server->options.grace > 0);
    while (edo_joinset_size(server->handlers) > 0) {
        int winner = edo_select_biased(cases, EDO__COUNT(cases));
        if (winner < 0) return winner;
        if (winner == JOINED) continue;
        if (cases[winner].result >= 0) {
            edo_log("edo_serve: aborts the handlers that have not finished: %zu",
                    edo_joinset_size(server->handlers));
            break;
        }
        cases[SIGNAL] = edo_on_never(); /* its handle has been closed */
    }
    return 0;
}

static int serve(struct server *server) {
    EDO_AUTO(edo_task) watcher = NULL;
    int rc = server->options.signals ? edo_spawn(&watcher, close_at_signal, server,
                                                 &(edo_spawn_options){.name = "shutdown"})
                                     : 0;
    if (rc < 0) return rc;
    rc = accept_all(server);
    if (watcher) (void)edo_abort_and_join(watcher);
    edo_token_cancel(server->stopping);
    if (rc == -ECANCELED || rc == -ETIME) return rc;
    int drained = drain(server);
    return rc == -EBADF ? drained : rc;
}

static bool are_valid(const edo_serve_options *options) {
    const edo_spawn_options *task = &options->task;
    return options->grace >= 0 && options->idle_timeout >= 0 && EDO__RESERVED_IS_ZERO(options) &&
           EDO__RESERVED_IS_ZERO(task) && task->arg_size == 0 &&
           task->stack_size <= EDO_MAX_STACK_SIZE &&
           (!task->name || strnlen(task->name, EDO_MAX_NAME + 1) <= EDO_MAX_NAME);
}

int edo__serve(edo_listener *listener, edo_handler handler, void *arg,
               const edo_serve_options *options, struct edo__serve_observer *observer) {
    if (!listener || !handler || (options && !are_valid(options))) return -EINVAL;
    if (edo__self()->blocking) return -EPERM;
    if (options && edo__asked_worker(edo__self()->runtime, options->task.worker) < 0)
        return -EINVAL;
    struct server server = {
        .listener = listener, .handler = handler, .arg = arg, .observer = observer};
    if (options) server.options = *options;
    if (!server.options.grace) server.options.grace = DEFAULT_GRACE;
    if (!server.options.task.name) server.options.task.name = "client";
    server.options.task.arg_size = sizeof(struct connection);

    int rc = edo_token_new(&server.stopping, NULL);
    if (rc == 0) rc = edo_joinset_new(&server.handlers);
    if (rc == 0) rc = serve(&server);
    edo_joinset_unref(server.handlers); /* aborts the handlers and waits for them */
    edo_token_unref(server.stopping);
    return rc;
}

int edo_serve(edo_listener *listener, edo_handler handler, void *arg,
              const edo_serve_options *options) {
    return edo__serve(listener, handler, arg, options, NULL);
}
