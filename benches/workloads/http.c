/* A keep-alive HTTP hello or an echo, for clients in another process or in this one. */
#include "streams.h"

#include "../hello.h"

#include <stdio.h>
#include <string.h>

enum { CLIENTS = 64 };

static const char request[] = HELLO_REQUEST;
static const char response[] = HELLO_RESPONSE;
static unsigned service;

static int answer(edo_stream *stream, const char *bytes, size_t size, size_t *matched) {
    if (service == ECHO) return edo_write_all(stream, bytes, size, NULL);
    if (service == HEAVY && memchr(bytes, '!', size)) __asm__ volatile("" ::"r"(compute(size)));
    int rc = 0;
    for (unsigned left = requests_in(bytes, size, matched); left > 0 && rc == 0; left--)
        rc = edo_write_all(stream, response, sizeof response - 1, NULL);
    return rc;
}

static int serve(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    char buffer[ECHO_SIZE + SPARE];
    for (size_t matched = 0;;) {
        ssize_t size = edo_read(stream, buffer, sizeof buffer);
        if (size <= 0) return (int)size;
        int rc = answer(stream, buffer, (size_t)size, &matched);
        if (rc < 0) return rc;
    }
}

static int accept_clients(void *listener) {
    for (;;) {
        edo_stream *stream = NULL;
        int rc = edo_accept(&stream, listener);
        if (rc < 0) return rc;
        EDO_ALWAYS(edo_spawn(NULL, serve, stream, NULL) == 0, "connection's task is spawned");
    }
}

static int answer_then_idle(const edo_client *client) {
    char buffer[ECHO_SIZE + SPARE];
    for (size_t matched = 0;;) {
        ssize_t size = matched ? edo_read(client->stream, buffer, sizeof buffer)
                               : edo_client_read(client, client->stream, buffer, sizeof buffer);
        if (size <= 0) return (int)size;
        int rc = answer(client->stream, buffer, (size_t)size, &matched);
        if (rc < 0) return rc;
    }
}

int http_server(void *arg) {
    const struct job *job = arg;
    service = job->service;
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "127.0.0.1:0", NULL);
    if (rc < 0) return rc;
    printf("{\"port\": %d}\n", edo_listener_port(listener));
    fflush(stdout);
    return job->idles ? edo_serve(listener, answer_then_idle, NULL, NULL)
                      : accept_clients(listener);
}

struct client {
    const char *address;
    uint64_t count, done;
    edo_task *task;
};

static int send_requests(void *arg) {
    struct client *client = arg;
    EDO_AUTO(edo_stream) stream = NULL;
    EDO_ALWAYS(edo_tcp_connect(&stream, client->address, NULL) == 0, "client connects");
    for (; client->done < client->count; client->done++) {
        char answer[sizeof response - 1];
        EDO_ALWAYS(edo_write_all(stream, request, sizeof request - 1, NULL) == 0, "request sent");
        EDO_ALWAYS(edo_read_exact(stream, answer, sizeof answer, NULL) == 0, "answer read");
        EDO_ALWAYS(memcmp(answer, response, sizeof answer) == 0, "the answer is the hello");
    }
    return 0;
}

int http_in_process(void *arg) {
    struct job *job = arg;
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "127.0.0.1:0", NULL);
    if (rc < 0) return rc;
    EDO_AUTO(edo_task) server = NULL;
    rc = edo_spawn(&server, accept_clients, listener, NULL);
    if (rc < 0) return rc;

    char address[32];
    snprintf(address, sizeof address, "127.0.0.1:%d", edo_listener_port(listener));
    struct client clients[CLIENTS];
    for (unsigned i = 0; i < CLIENTS; i++) {
        struct client *client = &clients[i];
        *client = (struct client){.address = address, .count = (job->count + i) / CLIENTS};
        EDO_ALWAYS(edo_spawn(&client->task, send_requests, client, NULL) == 0, "client spawned");
    }
    for (unsigned i = 0; i < CLIENTS; i++) {
        EDO_ALWAYS(edo_join(clients[i].task, NULL) == 0, "client joined");
        edo_task_unref(clients[i].task);
        job->done += clients[i].done;
    }
    rc = edo_abort_and_join(server);
    return rc == -ECANCELED ? 0 : rc;
}
