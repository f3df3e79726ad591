/* The servers of workloads/http.c on libuv, with a loop for each worker. */
#include "threads.h"

#include <signal.h>
#include <uv.h>

struct connection {
    uv_tcp_t tcp;
    size_t matched;
};

struct rest {
    uv_write_t request;
    char bytes[];
};

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out) {
    static _Thread_local char buffer[ECHO_SIZE * 2]; /* a full one would cost another read */
    *out = uv_buf_init(buffer, sizeof buffer);
}

static void free_connection(uv_handle_t *handle) {
    free(handle);
}

static void free_rest(uv_write_t *request, int status) {
    free(request);
}

static void send_bytes(uv_stream_t *stream, const char *bytes, size_t size) {
    int sent = uv_try_write(stream, &(uv_buf_t){(char *)bytes, size}, 1);
    size_t done = sent > 0 ? (size_t)sent : 0;
    if (done == size) return;
    struct rest *rest = malloc(sizeof *rest + size - done);
    if (!rest) err(1, "malloc");
    uv_buf_t copy = {memcpy(rest->bytes, bytes + done, size - done), size - done};
    if (uv_write(&rest->request, stream, &copy, 1, free_rest) < 0) free(rest);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    struct connection *connection = (struct connection *)stream;
    if (size < 0) {
        uv_close((uv_handle_t *)stream, free_connection);
    } else if (echoes) {
        send_bytes(stream, buffer->base, (size_t)size);
    } else {
        for (unsigned n = requests_in(buffer->base, (size_t)size, &connection->matched); n > 0; n--)
            send_bytes(stream, HELLO_RESPONSE, HELLO_SIZE);
    }
}

static void on_connection(uv_stream_t *listener, int status) {
    struct connection *connection = calloc(1, sizeof *connection);
    if (status < 0 || !connection || uv_tcp_init(listener->loop, &connection->tcp) < 0 ||
        uv_accept(listener, (uv_stream_t *)connection) < 0 ||
        uv_read_start((uv_stream_t *)connection, lend_buffer, on_read) < 0)
        errx(1, "cannot accept");
}

static void *serve(void *socket) {
    uv_loop_t loop;
    uv_tcp_t listener;
    if (uv_loop_init(&loop) < 0 || uv_tcp_init(&loop, &listener) < 0 ||
        uv_tcp_open(&listener, *(int *)socket) < 0 ||
        uv_listen((uv_stream_t *)&listener, 4096, on_connection) < 0)
        errx(1, "cannot listen");
    uv_run(&loop, UV_RUN_DEFAULT);
    return NULL;
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    return serve_on_threads(argc, argv, serve);
}
