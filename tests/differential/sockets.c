/* Sequences of calls on listeners and streams, over loopback.
 *
 * The network settles after each step. A call that may wait is made by a job, a task of its own,
 * and is reported after the step that ends it, so what wakes a call is compared too.
 *
 * Left open by Linux, and so not compared: how much one read returns, how much the buffers hold,
 * which port is free, and which of several waiting accepts is served. */
#include "tests/differential/play.h"

enum {
    LISTENERS = 3,
    STREAMS = 6,
    /* So much fits in TCP's first window. More would wait for a delayed acknowledgement. */
    MOST_WRITES = 8,
    LARGEST_WRITE = 3000,
};

struct job {
    edo_task *task;
    edo_stream *stream;
    edo_listener *listener;
    char address[32];
    char buffer[LARGEST_WRITE];
    size_t size, done;
};

static struct listener {
    edo_listener *handle;
    bool open;
    const char *host;
    struct job job;
} listeners[LISTENERS];

static struct stream {
    edo_stream *handle;
    unsigned writes;
    struct job job;
} streams[STREAMS];

static const uint16_t *ports;

/* ---- Arguments ---- */

static const char *draw_host(void) {
    static const char *const hosts[] = {"127.0.0.1", "127.0.0.1", "127.0.0.2", "[::1]",
                                        "[::ffff:127.0.0.1]"};
    return hosts[below(COUNT(hosts) - (has_ipv6 ? 0 : 2))];
}

static size_t draw_size(void) {
    static const size_t limits[] = {2, 20, 20, LARGEST_WRITE};
    return below(ONE_OF(limits));
}

/* ---- Jobs ---- */

static int connect_job(void *arg) {
    struct job *job = arg;
    return edo_tcp_connect(&job->stream, job->address, NULL);
}

static int accept_job(void *arg) {
    struct job *job = arg;
    return edo_accept(&job->stream, job->listener);
}

static int read_job(void *arg) {
    struct job *job = arg;
    return edo_read_exact(job->stream, job->buffer, job->size, &job->done);
}

static void start(struct job *job, edo_fn fn) {
    REQUIRE(edo_spawn(&job->task, fn, job, NULL) == 0);
}

static int finish(struct job *job) {
    EDO_AUTO(edo_task) task = EDO_STEAL(job->task);
    return edo_abort_and_join(task);
}

static void finish_read(size_t slot) {
    struct job *job = &streams[slot].job;
    if (!job->task) return;
    int rc = finish(job);
    NOTE(rc, "read_exact", "%zu: %zu of %zu, %08x", slot, job->done, job->size,
         digest(job->buffer, job->done));
}

/* Takes a stream that may be NULL. Without a free slot it is dropped. */
static void keep(edo_stream *stream) {
    if (!stream) return;
    size_t slot = 0;
    while (slot < STREAMS && streams[slot].handle) slot++;
    printf("# the stream is %zu\n", slot);
    if (slot == STREAMS)
        edo_stream_unref(stream);
    else
        streams[slot] = (struct stream){.handle = stream};
}

static void finish_accept(size_t slot) {
    struct job *job = &listeners[slot].job;
    if (!job->task) return;
    NOTE(finish(job), "accept", "%zu", slot);
    keep(EDO_STEAL(job->stream));
    settle();
}

static void report_jobs(void) {
    settle();
    for (size_t i = 0; i < LISTENERS; i++) {
        if (edo_task_finished(listeners[i].job.task)) finish_accept(i);
    }
    for (size_t i = 0; i < STREAMS; i++) {
        if (edo_task_finished(streams[i].job.task)) finish_read(i);
    }
}

/* The case's result, or -EAGAIN if it is not ready. */
static int try_case(edo_case wanted) {
    edo_case cases[] = {wanted, edo_on_instant(0)};
    int winner = edo_select_biased(cases, COUNT(cases));
    return winner < 0 ? winner : winner == 0 ? cases[0].result : -EAGAIN;
}

/* ---- Listeners ---- */

static void drop_listener(size_t slot) {
    finish_accept(slot);
    edo_listener_unref(EDO_STEAL(listeners[slot].handle));
    listeners[slot].open = false;
}

static void listen_as(size_t slot) {
    size_t port = below(PORTS + 1);
    const char *host = draw_host();
    edo_listen_options options = {.backlog = (int)below(3)};
    char address[32];
    (void)snprintf(address, sizeof address, "%s:%u", host, port < PORTS ? ports[port] : 0U);
    edo_listener *handle = NULL;
    if (NOTE(edo_tcp_listen(&handle, address, &options), "listen", "%s:%c, backlog %d, as %zu",
             host, port < PORTS ? (int)('A' + port) : '0', options.backlog, slot) < 0)
        return;
    drop_listener(slot);
    listeners[slot] = (struct listener){.handle = handle, .open = true, .host = host};
}

static void listen_somewhere(void) {
    listen_as(below(LISTENERS));
}

/* One that is in use. */
static size_t draw_listener(void) {
    size_t slot = below(LISTENERS);
    for (int i = 0; i < LISTENERS && !listeners[slot].handle; i++) slot = (slot + 1) % LISTENERS;
    while (!listeners[slot].handle) listen_as(slot);
    return slot;
}

static void close_listener(void) {
    size_t slot = draw_listener();
    printf("# closing listener %zu\n", slot);
    edo_listener_close(listeners[slot].handle);
    listeners[slot].open = false;
    report_jobs();
    if (below(4)) drop_listener(slot);
}

static void accept_at_once(size_t slot) {
    edo_stream *stream = NULL;
    if (below(2))
        NOTE(edo_try_accept(&stream, listeners[slot].handle), "try_accept", "%zu", slot);
    else
        NOTE(try_case(edo_on_accept(&stream, listeners[slot].handle)), "on_accept", "%zu", slot);
    keep(stream);
}

static void accept_somehow(void) {
    size_t slot = draw_listener();
    struct job *job = &listeners[slot].job;
    if (below(3)) {
        accept_at_once(slot);
    } else if (job->task) {
        finish_accept(slot);
    } else {
        printf("# waiting to accept on %zu\n", slot);
        job->listener = listeners[slot].handle;
        start(job, accept_job);
    }
}

/* One that a full backlog holds up ends in -ECANCELED. */
static void dial(const char *host, uint16_t port, char port_name) {
    struct job job = {0};
    (void)snprintf(job.address, sizeof job.address, "%s:%u", host, port);
    start(&job, connect_job);
    settle();
    NOTE(finish(&job), "connect", "%s:%c", host, port_name);
    keep(job.stream);
    report_jobs();
}

static void connect_somewhere(void) {
    size_t slot = draw_listener();
    const struct listener *listener = &listeners[slot];
    if (listener->open && below(5)) {
        dial(listener->host, edo_listener_port(listener->handle), (char)('0' + slot));
        if (below(2)) accept_at_once(slot);
    } else {
        size_t port = below(PORTS);
        dial(draw_host(), ports[port], (char)('A' + port));
    }
}

/* ---- Streams ---- */

/* Nearly always one that is in use. */
static size_t draw_stream(void) {
    size_t slot = below(STREAMS);
    for (int i = 1; i <= 3 * STREAMS && !streams[slot].handle; i++) {
        slot = (slot + 1) % STREAMS;
        if (i % STREAMS == 0) connect_somewhere();
    }
    report_jobs();
    return slot;
}

static void write_stream(void) {
    size_t slot = draw_stream();
    edo_stream *handle = streams[slot].handle;
    size_t size = draw_size();
    const void *data = random_bytes(size);
    if (streams[slot].writes++ >= MOST_WRITES) return;
    if (below(2))
        NOTE(edo_try_write(handle, data, size), "try_write", "%zu: %zu", slot, size);
    else
        NOTE(edo_write(handle, data, size), "write", "%zu: %zu", slot, size);
}

/* Reads until it has enough or would wait, and reports the last read that brought nothing. */
static void read_at_once(size_t slot, size_t size) {
    static char buffer[MOST_WRITES * LARGEST_WRITE];
    size_t done = 0;
    ssize_t count = 0;
    do {
        count = edo_try_read(streams[slot].handle, buffer + done, size - done);
    } while (count > 0 && (done += (size_t)count) < size);
    NOTE(count > 0 ? (ssize_t)done : count, "try_read", "%zu: %zu of %zu, %08x", slot, done, size,
         digest(buffer, done));
}

static void read_stream(void) {
    size_t slot = draw_stream();
    read_at_once(slot, below(2) ? draw_size() : MOST_WRITES * LARGEST_WRITE);
}

static void start_or_cancel_read(void) {
    size_t slot = draw_stream();
    struct job *job = &streams[slot].job;
    if (job->task) {
        finish_read(slot);
        return;
    }
    *job = (struct job){.stream = streams[slot].handle, .size = draw_size()};
    printf("# waiting to read %zu from %zu\n", job->size, slot);
    start(job, read_job);
}

static void poll_stream(void) {
    size_t slot = draw_stream();
    NOTE(try_case(edo_on_readable(streams[slot].handle)), "on_readable", "%zu", slot);
    NOTE(try_case(edo_on_writable(streams[slot].handle)), "on_writable", "%zu", slot);
}

static void shut_stream_down(void) {
    size_t slot = draw_stream();
    NOTE(edo_stream_shutdown(streams[slot].handle), "shutdown", "%zu", slot);
}

static void close_stream(void) {
    size_t slot = draw_stream();
    printf("# closing stream %zu\n", slot);
    edo_stream_close(streams[slot].handle);
    report_jobs();
    if (below(4)) edo_stream_unref(EDO_STEAL(streams[slot].handle));
}

/* ---- The whole sequence ---- */

/* Ends with resets where it can: a long run would fill the machine's ports with TIME_WAIT. */
static void wind_up(void) {
    for (size_t i = 0; i < LISTENERS; i++) drop_listener(i);
    settle();
    for (size_t i = 0; i < STREAMS; i++) {
        finish_read(i);
        if (streams[i].handle) read_at_once(i, MOST_WRITES * LARGEST_WRITE);
    }
    for (size_t i = 0; i < STREAMS; i++) edo_try_write(streams[i].handle, "", 1);
    for (size_t i = 0; i < STREAMS; i++) edo_stream_unref(EDO_STEAL(streams[i].handle));
}

int play_sockets(void *arg) {
    static const struct step steps[] = {
        {listen_somewhere, 2}, {close_listener, 1}, {accept_somehow, 3}, {connect_somewhere, 5},
        {write_stream, 10},    {read_stream, 7},    {poll_stream, 2},    {start_or_cancel_read, 3},
        {shut_stream_down, 4}, {close_stream, 3}};
    ports = arg;
    memset(streams, 0, sizeof streams);
    take_steps(steps, COUNT(steps), report_jobs);
    wind_up();
    if (below(10) == 0) flood(draw_host());
    return 0;
}
