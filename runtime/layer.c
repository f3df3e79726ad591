/* Layered streams.
 *
 * Every wait is a select on the socket at the bottom, whose attempt calls the codec. That socket
 * does not show what another task has meanwhile moved into or out of the codec, so such a task
 * counts a change and wakes the waiters of that direction.
 *
 * A write cannot be taken back once it is encoded, and its caller may never call again. What the
 * transport did not take is therefore left to the courier, a task that lives only that long. */
#include "runtime/layer.h"

#include "runtime/alloc.h"

#include <edo/layer.h>

#include <poll.h>
#include <pthread.h>

enum { GATHER_SIZE = 16 << 10 };

struct layered {
    edo_stream stream;
    edo__refs holds;       /* on the memory: one for the stream's references, one for the courier */
    edo_stream *transport; /* referenced */
    struct edo__socket *bottom;
    const edo_layer *layer;
    void *codec;
    struct iovec reading, writing; /* each belongs to the task with that role */
    uint32_t changes[2];           /* for writers and for readers; under the bottom's lock */

    /* Around the codec and the rest. Never held across a wait, but too long to spin for. */
    pthread_mutex_t mutex;
    bool held_back, has_courier;
    bool closed, codec_closed;
    int error; /* why there could be no courier, or 0 */
};

static struct layered *layered_of(edo_stream *stream) {
    return stream && stream->socket.layered ? EDO__CONTAINER(stream, struct layered, stream) : NULL;
}

static void let_go(struct layered *layered) {
    if (!edo__unref(&layered->holds)) return;
    layered->layer->destroy(layered->codec);
    edo_stream_unref(layered->transport);
    pthread_mutex_destroy(&layered->mutex);
    edo__free(layered);
}

/* ---- Changes ---- */

static uint64_t count_changes(const struct edo__waiter *waiter) {
    uint64_t count = 0;
    for (const struct layered *at = waiter->item; at; at = layered_of(at->transport))
        count += at->changes[waiter->kind->events == POLLIN];
    return count;
}

static bool has_changed(const struct edo__waiter *waiter) {
    return edo__socket_waiter_closed(waiter) || count_changes(waiter) != waiter->amount;
}

static void announce_change(struct layered *layered, int events) {
    struct edo__socket *bottom = layered->bottom;
    EDO__WOKEN(woken);
    edo__lock(&bottom->lock);
    layered->changes[0] += (events & POLLOUT) != 0;
    layered->changes[1] += (events & POLLIN) != 0;
    for (struct edo__list *link = bottom->waiters.next; link != &bottom->waiters;) {
        struct edo__waiter *waiter = EDO__CONTAINER(link, struct edo__waiter, link);
        link = link->next;
        if (waiter->kind->ready == has_changed && waiter->kind->events & events)
            edo__claim(waiter, -EAGAIN, &woken);
    }
    edo__unlock(&bottom->lock);
    edo__wake_all(&woken);
}

/* ---- With the mutex held ---- */

static int push(struct layered *layered) {
    int rc = layered->layer->flush(layered->codec);
    if (layered->held_back && rc != -EAGAIN) announce_change(layered, POLLOUT);
    layered->held_back = rc == -EAGAIN;
    return rc;
}

static int courier(void *arg);

static void call_courier(struct layered *layered) {
    if (layered->has_courier) return;
    edo__ref(&layered->holds);
    int rc = edo_runtime_spawn(layered->bottom->runtime, NULL, courier, layered,
                               &(edo_spawn_options){.name = "edo courier"});
    layered->has_courier = rc == 0;
    if (rc == 0) return;
    (void)edo__unref(&layered->holds); /* the caller has another */
    layered->error = rc;               /* better than a peer that waits for ever */
    edo_stream_close(layered->transport);
}

/* Ends each use of the codec. A writer that is about to wait for the flush needs no courier. */
static int conclude(struct layered *layered, int result, bool will_flush) {
    if (push(layered) == -EAGAIN && !will_flush) call_courier(layered);
    return result;
}

static void close_codec(struct layered *layered) {
    if (!layered->codec_closed && layered->layer->close) layered->layer->close(layered->codec);
    layered->codec_closed = true;
}

static int read_step(struct layered *layered) {
    const struct iovec *part = &layered->reading;
    int result = (int)layered->layer->read(layered->codec, part->iov_base, part->iov_len);
    if (result != -EAGAIN) announce_change(layered, result < 0 ? POLLIN | POLLOUT : POLLIN);
    return conclude(layered, result, false);
}

static int readable_step(struct layered *layered) {
    bool readable = layered->layer->readable(layered->codec);
    if (readable) announce_change(layered, POLLIN);
    return conclude(layered, readable ? 0 : -EAGAIN, false);
}

static int write_part(struct layered *layered, bool will_flush) {
    const struct iovec *part = &layered->writing;
    int result = (int)layered->layer->write(layered->codec, part->iov_base, part->iov_len);
    return conclude(layered, result, will_flush && result > 0);
}

static int write_step(struct layered *layered) {
    return write_part(layered, true);
}

static int try_write_step(struct layered *layered) {
    return write_part(layered, false);
}

static int writable_step(struct layered *layered) {
    int rc = push(layered);
    if (rc < 0) return rc == -EAGAIN ? rc : 0; /* the error is the next write's */
    edo_case below = edo_on_writable(layered->transport);
    struct edo__waiter *waiter = edo__waiter_of(&below);
    waiter->task = edo__self();
    return waiter->kind->attempt(waiter, NULL);
}

static int shutdown_step(struct layered *layered) {
    int rc = layered->layer->shutdown(layered->codec);
    announce_change(layered, POLLOUT);
    return conclude(layered, rc, false);
}

static int hand_over_step(struct layered *layered) {
    return conclude(layered, 0, false);
}

/* ---- Waiting ---- */

typedef int step_fn(struct layered *layered);

static int take_step(struct layered *layered, step_fn *step) {
    edo__lock_mutex(&layered->mutex);
    bool gone = layered->closed || layered->bottom->runtime->descriptors_gone;
    int rc = gone ? -EBADF : layered->error ? layered->error : step(layered);
    pthread_mutex_unlock(&layered->mutex);
    return rc;
}

/* A change from here on keeps the waiter from going to sleep. */
static struct layered *note_changes(struct edo__waiter *waiter) {
    edo__lock(waiter->lock);
    waiter->amount = count_changes(waiter);
    edo__unlock(waiter->lock);
    return waiter->item;
}

#define KIND(what, its_attempt, its_events) \
    { what, .attempt = (its_attempt), .ready = has_changed, .events = (its_events) }

#define DEFINE_KIND(name, what, step, events)                                        \
    static int attempt_##name(struct edo__waiter *waiter, struct edo__list *woken) { \
        return take_step(note_changes(waiter), step);                                \
    }                                                                                \
    static const struct edo__kind name = KIND(what, attempt_##name, events)

DEFINE_KIND(reading, "bytes to read", read_step, POLLIN);
DEFINE_KIND(readable, "bytes to read", readable_step, POLLIN);
DEFINE_KIND(writing, "room to write", write_step, POLLOUT);
DEFINE_KIND(writable, "room to write", writable_step, POLLOUT);
DEFINE_KIND(flushing, "room to write", push, POLLOUT);

static edo_case case_of(struct layered *layered, const struct edo__kind *kind) {
    return edo__case(EDO__WAITER(kind, layered->bottom, waiters, .item = layered));
}

static int await(struct layered *layered, const struct edo__kind *kind) {
    edo_case only = case_of(layered, kind);
    int rc = edo_select_biased(&only, 1);
    return rc < 0 ? rc : only.result;
}

edo_case edo__layer_case(edo_stream *stream, enum edo__role role) {
    return case_of(layered_of(stream), role == EDO__READER ? &readable : &writable);
}

static int flush(struct layered *layered) {
    int rc = 0;
    for (; layered && rc == 0; layered = layered_of(layered->transport))
        rc = await(layered, &flushing);
    return rc;
}

int edo_stream_flush(edo_stream *stream) {
    int rc = stream ? edo__network_enter(edo__self()) : -EINVAL;
    if (rc < 0) return rc;
    return edo__socket_closed(&stream->socket) ? -EBADF : flush(layered_of(stream));
}

/* ---- The courier ---- */

static int attempt_delivery(struct edo__waiter *waiter, struct edo__list *woken) {
    struct layered *layered = note_changes(waiter);
    edo__lock_mutex(&layered->mutex);
    close_codec(layered);
    int rc = push(layered);
    pthread_mutex_unlock(&layered->mutex);
    return rc;
}

static void linger(struct layered *layered) {
    static const struct edo__kind delivering = KIND("room to write", attempt_delivery, POLLOUT);
    EDO_TIMEOUT(EDO_LAYER_LINGER);
    (void)await(layered, &delivering);
    edo_stream_close(layered->transport);
}

static int courier(void *arg) {
    struct layered *layered = arg;
    bool closed = false;
    for (bool again = true; again;) {
        int rc = await(layered, &flushing);
        edo__lock_mutex(&layered->mutex);
        closed = layered->closed;
        again = rc == 0 && layered->held_back && !closed;
        layered->has_courier = again;
        pthread_mutex_unlock(&layered->mutex);
    }
    if (closed) linger(layered);
    let_go(layered);
    return 0;
}

/* ---- Transfers ---- */

static ssize_t read_parts(struct layered *layered, const struct iovec *parts, size_t count,
                          bool may_wait) {
    ssize_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = EDO__MIN(parts[i].iov_len, EDO__MAX_TRANSFER);
        if (size == 0) continue;
        layered->reading = (struct iovec){parts[i].iov_base, size};
        int got = may_wait && i == 0 ? await(layered, &reading) : take_step(layered, read_step);
        if (got <= 0) return total ? total : got;
        total += got;
        if ((size_t)got < parts[i].iov_len) break;
    }
    return total;
}

static ssize_t write_bytes(struct layered *layered, void *bytes, size_t size, bool may_wait) {
    layered->writing = (struct iovec){bytes, EDO__MIN(size, EDO__MAX_TRANSFER)};
    if (!may_wait) return take_step(layered, try_write_step);
    int taken = await(layered, &writing);
    int rc = taken > 0 ? flush(layered) : 0;
    if (rc == 0) return taken;
    /* The bytes will go out all the same, so they count. */
    bool cut_short = rc == -ECANCELED || rc == -ETIME || rc == -ENOMEM;
    if (cut_short) (void)take_step(layered, hand_over_step);
    return cut_short || edo__socket_closed(&layered->stream.socket) ? taken : rc;
}

/* Small parts are joined, or each would cost a record and a system call. */
static ssize_t write_parts(struct layered *layered, const struct iovec *parts, size_t count,
                           bool may_wait) {
    char *joined = count > 1 && parts->iov_len < GATHER_SIZE ? edo__alloc(GATHER_SIZE) : NULL;
    if (!joined) return write_bytes(layered, parts->iov_base, parts->iov_len, may_wait);
    size_t size = 0;
    for (size_t i = 0; i < count && size < GATHER_SIZE; i++) {
        size_t more = EDO__MIN(parts[i].iov_len, GATHER_SIZE - size);
        if (more > 0) memcpy(joined + size, parts[i].iov_base, more);
        size += more;
    }
    ssize_t result = write_bytes(layered, joined, size, may_wait);
    edo__free(joined);
    return result;
}

ssize_t edo__layer_transfer(struct edo__socket *socket, enum edo__role role,
                            const struct iovec *parts, size_t count, bool may_wait) {
    struct layered *layered = EDO__CONTAINER(socket, struct layered, stream.socket);
    return (role == EDO__READER ? read_parts : write_parts)(layered, parts, count, may_wait);
}

int edo__layer_shutdown(edo_stream *stream) {
    return take_step(layered_of(stream), shutdown_step);
}

/* ---- The handle ---- */

int edo_stream_layer(edo_stream **out, edo_stream *transport, const edo_layer *layer, void *codec) {
    if (!out || !transport || !layer || !layer->read || !layer->readable || !layer->write ||
        !layer->flush || !layer->shutdown || !layer->destroy || !EDO__RESERVED_IS_ZERO(layer))
        return -EINVAL;
    const struct layered *below = layered_of(transport);
    struct layered *layered = edo__alloc(sizeof *layered);
    if (!layered) return -ENOMEM;
    *layered = (struct layered){.holds = 1,
                                .transport = edo_stream_ref(transport),
                                .bottom = below ? below->bottom : &transport->socket,
                                .layer = layer,
                                .codec = codec,
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct edo__socket *socket = &layered->stream.socket;
    edo__socket_init(socket, layered->bottom->runtime, layered->bottom->descriptor);
    socket->layered = socket->plain = socket->borrowed = true;
    *out = &layered->stream;
    return 0;
}

void *edo_stream_codec(edo_stream *stream, const edo_layer *layer) {
    const struct layered *layered = layered_of(stream);
    return layered && layered->layer == layer ? layered->codec : NULL;
}

struct edo__socket *edo__stream_socket(edo_stream *stream) {
    while (layered_of(stream) && !edo__socket_closed(&stream->socket))
        stream = layered_of(stream)->transport;
    return stream ? &stream->socket : NULL;
}

/* Only a task can use the transport, so any other caller leaves the last words to the courier. */
static void take_leave(struct layered *layered) {
    layered->closed = true;
    announce_change(layered, POLLIN | POLLOUT);
    bool on_worker = !edo__self()->blocking;
    if (on_worker) close_codec(layered);
    if (!on_worker || push(layered) == -EAGAIN) call_courier(layered);
    if (!layered->has_courier) edo_stream_close(layered->transport);
}

void edo__layer_close(edo_stream *stream) {
    struct layered *layered = layered_of(stream);
    if (stream->socket.runtime->descriptors_gone) return;
    edo__socket_close(&stream->socket);
    edo__lock_mutex(&layered->mutex);
    if (!layered->closed) take_leave(layered);
    pthread_mutex_unlock(&layered->mutex);
}

void edo__layer_release(edo_stream *stream) {
    edo__layer_close(stream);
    edo_runtime_unref(stream->socket.runtime);
    let_go(layered_of(stream));
}
