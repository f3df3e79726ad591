/* The servers of workloads/http.c on bare rings: multishot accept and receive, provided buffers and
 * registered descriptors. It has no tasks, deadlines or back-pressure, and so marks the limit. */
#include "threads.h"

#include <errno.h>
#include <liburing.h>

enum { CONNECTIONS = 8192, BUFFER_SIZE = ECHO_SIZE };
enum step { ACCEPT, RECEIVE, SEND_ECHO, IGNORE };

struct server {
    struct io_uring ring;
    struct io_uring_buf_ring *buffers;
    unsigned buffer_count; /* enough for the clients; more would only fill the caches */
    char (*memory)[BUFFER_SIZE];
    size_t matched[CONNECTIONS];
    int listener;
};

static struct io_uring_sqe *next_entry(struct server *server) {
    struct io_uring_sqe *entry = NULL;
    while (!(entry = io_uring_get_sqe(&server->ring))) io_uring_submit(&server->ring);
    return entry;
}

static void tag(struct io_uring_sqe *entry, enum step step, unsigned number, unsigned flags) {
    io_uring_sqe_set_data64(entry, (uint64_t)number << 2 | step);
    io_uring_sqe_set_flags(entry, flags);
}

static void provide(struct server *server, unsigned buffer) {
    io_uring_buf_ring_add(server->buffers, server->memory[buffer], BUFFER_SIZE,
                          (unsigned short)buffer, (int)server->buffer_count - 1, 0);
    io_uring_buf_ring_advance(server->buffers, 1);
}

static void start_accepting(struct server *server) {
    struct io_uring_sqe *entry = next_entry(server);
    io_uring_prep_multishot_accept_direct(entry, server->listener, NULL, NULL, 0);
    tag(entry, ACCEPT, 0, 0);
}

static void start_receiving(struct server *server, unsigned slot) {
    struct io_uring_sqe *entry = next_entry(server);
    io_uring_prep_recv_multishot(entry, (int)slot, NULL, 0, 0);
    entry->buf_group = 0;
    tag(entry, RECEIVE, slot, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
}

static void answer(struct server *server, unsigned slot, unsigned buffer, size_t size) {
    const int flags = MSG_WAITALL | MSG_NOSIGNAL;
    if (echoes) {
        struct io_uring_sqe *entry = next_entry(server);
        io_uring_prep_send(entry, (int)slot, server->memory[buffer], size, flags);
        tag(entry, SEND_ECHO, buffer, IOSQE_FIXED_FILE);
        return;
    }
    for (unsigned n = requests_in(server->memory[buffer], size, &server->matched[slot]); n > 0;
         n--) {
        struct io_uring_sqe *entry = next_entry(server);
        io_uring_prep_send(entry, (int)slot, HELLO_RESPONSE, HELLO_SIZE, flags);
        tag(entry, IGNORE, 0, IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS);
    }
    provide(server, buffer);
}

static void on_receive(struct server *server, unsigned slot, const struct io_uring_cqe *done) {
    if (done->res > 0)
        answer(server, slot, done->flags >> IORING_CQE_BUFFER_SHIFT, (size_t)done->res);
    if (done->flags & IORING_CQE_F_MORE) return;
    if (done->res > 0 || done->res == -ENOBUFS) {
        start_receiving(server, slot);
        return;
    }
    struct io_uring_sqe *entry = next_entry(server);
    io_uring_prep_close_direct(entry, slot);
    tag(entry, IGNORE, 0, IOSQE_CQE_SKIP_SUCCESS);
    server->matched[slot] = 0;
}

static void on_completion(struct server *server, const struct io_uring_cqe *done) {
    unsigned number = (unsigned)(done->user_data >> 2);
    enum step step = done->user_data & 3;
    if (step == RECEIVE) on_receive(server, number, done);
    if (step == SEND_ECHO) provide(server, number);
    if (step != ACCEPT) return;
    if (done->res < 0) errx(1, "accept: %s", strerror(-done->res));
    start_receiving(server, (unsigned)done->res);
    if (!(done->flags & IORING_CQE_F_MORE)) start_accepting(server);
}

static void *serve(void *listener) {
    static _Thread_local struct server server;
    server.listener = *(int *)listener;
    server.buffer_count = 128;
    while (server.buffer_count < clients && server.buffer_count < CONNECTIONS)
        server.buffer_count *= 2;
    server.buffers = aligned_alloc(65536, CONNECTIONS * sizeof(struct io_uring_buf));
    server.memory = calloc(server.buffer_count, BUFFER_SIZE);
    struct io_uring_params params = {.flags = IORING_SETUP_SINGLE_ISSUER |
                                              IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_CQSIZE,
                                     .cq_entries = 2 * CONNECTIONS};
    struct io_uring_buf_reg group = {(uintptr_t)server.buffers,
                                     .ring_entries = server.buffer_count};
    if (!server.buffers || !server.memory ||
        io_uring_queue_init_params(256, &server.ring, &params) < 0 ||
        io_uring_register_ring_fd(&server.ring) < 0 ||
        io_uring_register_files_sparse(&server.ring, CONNECTIONS) < 0 ||
        io_uring_register_buf_ring(&server.ring, &group, 0) < 0)
        errx(1, "cannot set a ring up");
    io_uring_buf_ring_init(server.buffers);
    for (unsigned i = 0; i < server.buffer_count; i++) {
        memset(server.memory[i], 1, BUFFER_SIZE); /* so that no request pays for a page fault */
        provide(&server, i);
    }
    start_accepting(&server);
    for (;;) {
        io_uring_submit_and_wait(&server.ring, 1);
        for (struct io_uring_cqe *done; io_uring_peek_cqe(&server.ring, &done) == 0;) {
            on_completion(&server, done);
            io_uring_cqe_seen(&server.ring, done);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    return serve_on_threads(argc, argv, serve);
}
