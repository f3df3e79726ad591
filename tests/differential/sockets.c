/* Sequences of calls on listeners and streams: TCP over loopback, or Unix sockets and pipes.
 *
 * The network settles after each step. A call that may wait is made by a job, a task of its own,
 * and is reported after the step that ends it, so what wakes a call is compared too.
 *
 * Left open by Linux, and so not compared: how much one read returns, how much the buffers hold,
 * which port is free, and which of several waiting accepts is served. */
#include "tests/differential/play.h"

#include <netinet/tcp.h>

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
    edo_connect_options options;
    char buffer[LARGEST_WRITE];
    size_t size, done;
    uint64_t cuts; /* 0 for a plain read */
};

static struct listener {
    edo_listener *handle;
    bool open;
    const char *host;
    size_t name; /* the index of its port, or of its Unix name */
    bool shares;
    struct job job;
} listeners[LISTENERS];

static struct stream {
    edo_stream *handle;
    unsigned writes;
    struct job job;
} streams[STREAMS];

static const uint16_t *ports;
static bool local; /* the sequence is one of Unix sockets and pipes */

/* ---- Arguments ---- */

const char *draw_host(void) {
    static const char *const hosts[] = {"127.0.0.1", "127.0.0.1", "127.0.0.2", "[::1]",
                                        "[::ffff:127.0.0.1]"};
    return hosts[below(COUNT(hosts) - (has_ipv6 ? 0 : 2))];
}

static size_t draw_size(void) {
    static const size_t limits[] = {2, 20, 20, LARGEST_WRITE};
    return below(ONE_OF(limits));
}

enum { NAMES = 5 };

/* The abstract one is the sequence's own, since its port is. */
static void unix_name(char name[32], size_t index) {
    static const char *const paths[NAMES - 1] = {"a", "./a", "b", "a/c"};
    if (index < COUNT(paths))
        (void)snprintf(name, 32, "%s", paths[index]);
    else
        (void)snprintf(name, 32, "@edo-differential:%u", ports[0]);
}

/* Cuts the bytes into three parts, any of which may be empty. */
static const struct iovec *cut(struct iovec parts[3], const char *bytes, size_t size,
                               uint64_t seed) {
    size_t first = seed % (size + 1);
    size_t second = seed / 2 % (size - first + 1);
    parts[0] = (struct iovec){(char *)bytes, first};
    parts[1] = (struct iovec){(char *)bytes + first, second};
    parts[2] = (struct iovec){(char *)bytes + first + second, size - first - second};
    return parts;
}

/* ---- Jobs ---- */

static int connect_job(void *arg) {
    struct job *job = arg;
    return local ? edo_unix_connect(&job->stream, job->address)
                 : edo_tcp_connect(&job->stream, job->address, &job->options);
}

static int accept_job(void *arg) {
    struct job *job = arg;
    return edo_accept(&job->stream, job->listener);
}

static int read_job(void *arg) {
    struct job *job = arg;
    return edo_read_exact(job->stream, job->buffer, job->size, &job->done);
}

/* Gives the last read's result, or 1 once it has enough. */
static int readv_job(void *arg) {
    struct job *job = arg;
    ssize_t count = 0;
    do {
        struct iovec parts[3];
        cut(parts, job->buffer + job->done, job->size - job->done, job->cuts);
        count = edo_readv(job->stream, parts, 3);
    } while (count > 0 && (job->done += (size_t)count) < job->size);
    return count > 0 ? 1 : (int)count;
}

static void start(struct job *job, edo_fn fn) {
    REQUIRE(edo_spawn(&job->task, fn, job, NULL) == 0);
}

static void finish_read(size_t slot) {
    struct job *job = &streams[slot].job;
    if (!job->task) return;
    int rc = end_job(&job->task);
    NOTE(rc, job->cuts ? "readv" : "read_exact", "%zu: %zu of %zu, %08x", slot, job->done,
         job->size, digest(job->buffer, job->done));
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
    NOTE(end_job(&job->task), "accept", "%zu", slot);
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

int try_case(edo_case wanted) {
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

static void listen_on_port(struct listener *made, edo_listen_options options) {
    size_t port = made->name = below(PORTS + 1);
    made->host = draw_host();
    made->shares = options.reuse_port = port < PORTS && below(2);
    options.v6_only = below(8) == 0;
    options.keepalive = EDO_SEC(1000 * (int64_t)below(2));
    char address[32];
    (void)snprintf(address, sizeof address, "%s:%u", made->host, port < PORTS ? ports[port] : 0U);
    NOTE(edo_tcp_listen(&made->handle, address, &options), "listen", "%s:%c, backlog %d%s%s",
         made->host, port < PORTS ? (int)('A' + port) : '0', options.backlog,
         options.reuse_port ? ", shared" : "", options.v6_only ? ", v6 only" : "");
    /* Which of two would get a connection is Linux's choice. */
    for (const struct listener *other = listeners; other < listeners + LISTENERS; other++) {
        if (made->shares && other->open && other->shares && other->name == port)
            edo_listener_unref(EDO_STEAL(made->handle));
    }
}

static void listen_on_name(struct listener *made, edo_listen_options options) {
    char name[32];
    unix_name(name, made->name = below(NAMES));
    if (*name != '@' && below(2)) NOTE(edo_fs_remove(name), "remove_socket", "%s", name);
    NOTE(edo_unix_listen(&made->handle, name, &options), "unix_listen", "name %zu, backlog %d",
         made->name, options.backlog);
}

static void listen_as(size_t slot) {
    struct listener made = {.open = true};
    (local ? listen_on_name : listen_on_port)(&made,
                                              (edo_listen_options){.backlog = (int)below(3)});
    if (!made.handle) return;
    printf("# the listener is %zu\n", slot);
    drop_listener(slot);
    listeners[slot] = made;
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
static void run_connect(struct job *job, const char *host, char which) {
    start(job, connect_job);
    settle();
    NOTE(end_job(&job->task), local ? "unix_connect" : "connect", "%s:%c", host, which);
    keep(job->stream);
    report_jobs();
}

static void dial(const char *host, uint16_t port, char port_name) {
    struct job job = {0};
    edo_address source;
    REQUIRE(edo_address_parse(&source, "127.0.0.3") == 0);
    if (below(8) == 0) job.options.local_address = &source;
    (void)snprintf(job.address, sizeof job.address, "%s:%u", host, port);
    run_connect(&job, host, port_name);
}

static void make_two(void) {
    edo_stream *ends[2] = {NULL, NULL};
    bool is_pipe = below(2);
    NOTE((is_pipe ? edo_pipe : edo_unix_pair)(&ends[0], &ends[1]), is_pipe ? "pipe" : "pair",
         "of two");
    keep(ends[0]);
    keep(ends[1]);
}

static void connect_somewhere(void) {
    size_t slot = draw_listener();
    const struct listener *listener = &listeners[slot];
    if (local && below(4) == 0) {
        make_two();
    } else if (local) {
        struct job job = {0};
        size_t name = below(5) ? listener->name : below(NAMES);
        unix_name(job.address, name);
        run_connect(&job, "name", (char)('0' + name));
        if (below(2)) accept_at_once(slot);
    } else if (listener->open && below(5)) {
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
    struct iovec parts[3];
    cut(parts, data, size, below(UINT32_MAX));
    switch (below(5)) {
    case 0: NOTE(edo_try_write(handle, data, size), "try_write", "%zu: %zu", slot, size); break;
    case 1: NOTE(edo_write(handle, data, size), "write", "%zu: %zu", slot, size); break;
    case 2: NOTE(edo_try_writev(handle, parts, 3), "try_writev", "%zu: %zu", slot, size); break;
    case 3: NOTE(edo_writev(handle, parts, 3), "writev", "%zu: %zu", slot, size); break;
    default:
        /* A pipe takes a part at a time, and what a waiting reader does in between is open. */
        if (!local)
            NOTE(edo_writev_all(handle, parts, 3, NULL), "writev_all", "%zu: %zu", slot, size);
    }
}

/* Reads until it has enough or would wait, and reports the last read that brought nothing. */
static void read_at_once(size_t slot, size_t size) {
    static char buffer[MOST_WRITES * LARGEST_WRITE];
    size_t done = 0;
    ssize_t count = 0;
    uint64_t cuts = below(2) ? below(UINT32_MAX) : 0;
    do {
        struct iovec parts[3];
        count = cuts ? edo_try_readv(streams[slot].handle,
                                     cut(parts, buffer + done, size - done, cuts), 3)
                     : edo_try_read(streams[slot].handle, buffer + done, size - done);
    } while (count > 0 && (done += (size_t)count) < size);
    NOTE(count > 0 ? (ssize_t)done : count, cuts ? "try_readv" : "try_read",
         "%zu: %zu of %zu, %08x", slot, done, size, digest(buffer, done));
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
    job->cuts = below(2) ? below(UINT32_MAX) : 0;
    start(job, job->cuts ? readv_job : read_job);
}

static void poll_stream(void) {
    size_t slot = draw_stream();
    NOTE(try_case(edo_on_readable(streams[slot].handle)), "on_readable", "%zu", slot);
    NOTE(try_case(edo_on_writable(streams[slot].handle)), "on_writable", "%zu", slot);
}

static void ask_addresses(void) {
    size_t slot = draw_stream();
    for (int of_peer = 0; of_peer < 2; of_peer++) {
        edo_address address = {0};
        int rc = (of_peer ? edo_stream_peer_address
                          : edo_stream_local_address)(streams[slot].handle, &address);
        const char *text = EDO_ADDRESS_TEXT(&address);
        const char *port = strchr(text, '@') || !local ? strrchr(text, ':') : NULL;
        NOTE(rc, of_peer ? "peer_address" : "local_address", "%zu: %.*s", slot,
             (int)(port ? (size_t)(port - text) : strlen(text)), text);
    }
    NOTE(edo_stream_peer_credentials(streams[slot].handle, &(edo_credentials){0}), "credentials",
         "%zu", slot);
}

/* None of the times comes within a sequence. */
static void tune_stream(void) {
    static const int names[][2] = {{SOL_SOCKET, SO_KEEPALIVE},
                                   {IPPROTO_TCP, TCP_USER_TIMEOUT},
                                   {IPPROTO_TCP, TCP_NODELAY},
                                   {SOL_SOCKET, SO_TYPE},
                                   {SOL_SOCKET, SO_DOMAIN}};
    size_t slot = draw_stream();
    edo_stream *handle = streams[slot].handle;
    edo_duration time = EDO_SEC(1000 * (int64_t)below(3));
    uint64_t which = below(3);
    NOTE(which == 0   ? edo_stream_set_keepalive(handle, time, 0, 0)
         : which == 1 ? edo_stream_set_user_timeout(handle, time)
                      : edo_stream_set_option(handle, SOL_SOCKET, SO_LINGER,
                                              &(struct linger){true, 0}, sizeof(struct linger)),
         "tune", "%zu: %d", slot, (int)which);
    const int *name = ONE_OF(names);
    int value = 0;
    int rc = edo_stream_get_option(handle, name[0], name[1], &value, &(socklen_t){sizeof value});
    NOTE(rc < 0 ? rc : value, "get_option", "%zu: %d, %d", slot, name[0], name[1]);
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
        {shut_stream_down, 4}, {close_stream, 3},   {ask_addresses, 2},  {tune_stream, 1}};
    uint64_t sort = below(4);
    if (sort == 0) {
        play_datagrams();
        return 0;
    }
    local = sort == 1;
    ports = arg;
    memset(streams, 0, sizeof streams);
    take_steps(steps, COUNT(steps), report_jobs);
    wind_up();
    if (below(5) == 0) flood(local ? NULL : draw_host());
    return 0;
}
