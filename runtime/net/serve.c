/* edo_serve. Its loop is a plain accept and a spawn, and selects only while it cannot go on. Every
 * way to stop it gracefully comes down to closing the listener, which ends either wait. */
#include "runtime/net/listener.h"
#include "runtime/task/placement.h"

#include <edo/joinset.h>
#include <edo/log.h>
#include <edo/serve.h>

#include <string.h>

#define DEFAULT_GRACE EDO_SEC(5)
#define FIRST_PAUSE EDO_MS(1)
#define LONGEST_PAUSE EDO_MS(256)
#define LOG_INTERVAL EDO_SEC(60)

/* When each error may next be logged, so that a frequent one hides no other. Slot 0 is for results
 * that are no errno. */
typedef _Atomic edo_instant log_times[EHWPOISON + 1];

struct server {
    edo_listener *listener;
    edo_handler handler;
    void *arg;
    edo_serve_options options;
    edo_token *stopping;
    edo_joinset *handlers;
    _Atomic edo_instant next_limit_log;
    log_times next_accept_log, next_handler_log;
};

struct connection {
    edo_client client;
    struct server *server;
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

static int unref_stream(void *stream) {
    edo_stream_unref(stream);
    return 0;
}

static int run_handler(void *arg) {
    const struct connection *connection = arg;
    int rc = connection->server->handler(&connection->client);
    if (rc < 0 && rc != -ECANCELED && rc != -ECONNRESET && rc != -EPIPE)
        log_error(connection->server->next_handler_log, "a handler failed", rc);
    edo__run_own_code(unref_stream, connection->client.stream);
    return rc;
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
        {.stream = *stream, .arg = server->arg, .stopping = server->stopping}, server};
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
    return options->grace >= 0 && EDO__RESERVED_IS_ZERO(options) && EDO__RESERVED_IS_ZERO(task) &&
           task->arg_size == 0 && task->stack_size <= EDO_MAX_STACK_SIZE &&
           (!task->name || strnlen(task->name, EDO_MAX_NAME + 1) <= EDO_MAX_NAME);
}

int edo_serve(edo_listener *listener, edo_handler handler, void *arg,
              const edo_serve_options *options) {
    if (!listener || !handler || (options && !are_valid(options))) return -EINVAL;
    if (edo__self()->blocking) return -EPERM;
    if (options && edo__asked_worker(edo__self()->runtime, options->task.worker) < 0)
        return -EINVAL;
    struct server server = {.listener = listener, .handler = handler, .arg = arg};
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
