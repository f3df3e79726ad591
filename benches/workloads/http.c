/* A keep-alive HTTP hello server, for clients in another process or in this one. */
#include "workload.h"

#include <stdio.h>
#include <string.h>

enum { CLIENTS = 64 };

static const char end_of_head[] = "\r\n\r\n";
static const char request[] = "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
static const char response[] = "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!";

/* Parses no more than it takes to find where each request ends, however it was split. */
static int serve(void *arg) {
    EDO_AUTO(edo_stream) stream = arg;
    char buffer[1024];
    size_t matched = 0;
    for (;;) {
        ssize_t size = edo_read(stream, buffer, sizeof buffer);
        if (size <= 0) return (int)size;
        for (ssize_t i = 0; i < size; i++) {
            matched = buffer[i] == end_of_head[matched] ? matched + 1 : buffer[i] == '\r';
            if (matched < sizeof end_of_head - 1) continue;
            matched = 0;
            int rc = edo_write_all(stream, response, sizeof response - 1, NULL);
            if (rc < 0) return rc;
        }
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

int http_server(void *arg) {
    EDO_AUTO(edo_listener) listener = NULL;
    int rc = edo_tcp_listen(&listener, "127.0.0.1:0", NULL);
    if (rc < 0) return rc;
    printf("{\"port\": %d}\n", edo_listener_port(listener));
    fflush(stdout);
    return accept_clients(listener);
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
