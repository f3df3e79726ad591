/* Layered streams: a codec, such as TLS, on top of a transport stream, which may be layered too.
 *
 * Every wait is a select on the socket at the bottom, whose attempt calls the codec. That socket
 * does not show what another task has meanwhile moved into or out of the codec, so such a task
 * increments `changes` and wakes the waiters of that direction.
 *
 * A write cannot be taken back once it is encoded, and its caller may never call again. What the
 * transport did not take is therefore sent by a flush task, which ends when nothing is left.
 *
 * A codec's peer sends things that the program never asked for, such as TLS session tickets. After
 * a close the flush task therefore also lingers (see linger.h), and exit() waits for unsent bytes.
 */
#include "runtime/net/layer.h"

#include "runtime/net/linger.h"
#include "runtime/task/domain.h"
#include "runtime/task/thread.h"
#include "runtime/util/alloc.h"
#include "runtime/util/forks.h"

#include <edo/layer.h>

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { GATHER_SIZE = 16 << 10, SHORT_WALK = 16 /* waiters, under a spin lock */ };

#define SHORT_LINGER EDO_SEC(1)

/* Only for the first is the codec's close called, in which TLS sends close_notify. */
enum close_reason {
    CLOSE_ORDERLY,
    CLOSE_AT_RUN_END, /* by a task that the end of the run aborted, which may have written all */
    CLOSE_ABORTED, /* by another aborted task. The kernel sends what is left after SHORT_LINGER. */
    CLOSE_TRUNCATED, /* see edo__set_truncated(). A reset follows, after SHORT_LINGER at most. */
};

struct layered {
    edo_stream stream;
    edo__refs memory_refs; /* one for all the stream's references, one for the flush task */
    edo_stream *transport; /* referenced */
    struct edo__socket *bottom;
    const edo_layer *layer;
    void *codec;
    struct iovec reading, writing; /* each belongs to the task with that role */
    bool all_sent;                 /* the writer's: its last write left nothing to flush */
    uint32_t changes[2];           /* for writers and for readers; under the bottom's lock */
    struct edo__list exit_link;    /* in `exit_list` */
    pid_t process;                 /* that put it there */

    /* Guards the codec and the fields below. Never held across a wait, but too long to spin for. */
    pthread_mutex_t mutex;
    bool unflushed, send_failed, has_flush_task;
    bool closed, codec_closed;
    enum close_reason reason;
    bool keeps_transport; /* it has the role EDO__CLOSER there */
    /* The codec's two owners: it is destroyed once the close is done with it and the stream has no
     * references. */
    bool codec_done, released;
    int error; /* why there could be no flush task, or 0 */
};

static struct layered *layered_of(edo_stream *stream) {
    return stream && stream->socket.layered ? EDO__CONTAINER(stream, struct layered, stream) : NULL;
}

static void unref_memory(struct layered *layered) {
    if (!edo__unref(&layered->memory_refs)) return;
    assert(layered->released || layered->bottom->runtime->descriptors_gone);
    edo_stream_unref(layered->transport);
    pthread_mutex_destroy(&layered->mutex);
    edo__free(layered);
}

/* Sets `codec_done` or `released`, and destroys the codec if both are then set. */
static void drop_codec_owner(struct layered *layered, bool *flag) {
    pthread_mutex_lock(&layered->mutex);
    bool last = !*flag && (layered->codec_done || layered->released);
    *flag = true;
    pthread_mutex_unlock(&layered->mutex);
    if (last) layered->layer->destroy(layered->codec);
}

/* ---- Changes ---- */

static uint64_t count_changes(const struct edo__waiter *waiter) {
    assert(edo__lock_held(waiter->lock));
    uint64_t count = 0;
    for (const struct layered *at = waiter->item; at; at = layered_of(at->transport))
        count += at->changes[(waiter->ops->events & POLLIN) != 0];
    return count;
}

static bool has_changed(const struct edo__waiter *waiter) {
    return edo__socket_waiter_closed(waiter) || count_changes(waiter) != waiter->amount;
}

static void notify_waiters(struct layered *layered, int events) {
    struct edo__socket *bottom = layered->bottom;
    EDO__WOKEN(woken);
    edo__lock(&bottom->lock);
    layered->changes[0] += (events & POLLOUT) != 0;
    layered->changes[1] += (events & POLLIN) != 0;
    int seen = 0;
    for (struct edo__list *link = bottom->waiters.next; link != &bottom->waiters;) {
        if (++seen == SHORT_WALK) edo__begin_long_hold(&bottom->lock);
        struct edo__waiter *waiter = EDO__CONTAINER(link, struct edo__waiter, link);
        link = link->next;
        if (waiter->ops->ready == has_changed && waiter->ops->events & events)
            edo__claim(waiter, -EAGAIN, &woken);
    }
    edo__unlock_long(&bottom->lock);
    edo__wake_all(&woken);
}

/* ---- With the mutex held ---- */

/* After a failed send the codec may have read input, as TLS does to find an alert. */
static int after_sending(struct layered *layered, int result) {
    if (result < 0 && result != -EAGAIN) notify_waiters(layered, POLLIN);
    return result;
}

static int flush_codec(struct layered *layered) {
    int rc = layered->layer->flush(layered->codec);
    if (layered->unflushed && rc != -EAGAIN) notify_waiters(layered, POLLOUT);
    layered->unflushed = rc == -EAGAIN;
    layered->send_failed = rc < 0 && rc != -EAGAIN;
    return after_sending(layered, rc);
}

static int flush_task(void *arg);
static void add_to_exit_list(struct layered *layered);

static void start_flush_task(struct layered *layered) {
    if (layered->has_flush_task) return;
    edo__ref(&layered->memory_refs);
    int rc = edo_runtime_spawn(layered->bottom->runtime, NULL, flush_task, layered,
                               &(edo_spawn_options){.name = "edo flush"});
    layered->has_flush_task = rc == 0;
    if (rc == 0) return;
    (void)edo__unref(&layered->memory_refs); /* the caller has another */
    layered->error = rc;                     /* better than a peer that waits for ever */
    edo_stream_close(layered->transport);
}

/* Ends each call of the codec. A writer that is about to wait for the flush needs no flush task. */
static int flush_after(struct layered *layered, int result, bool will_flush) {
    if (!layered->send_failed && flush_codec(layered) == -EAGAIN && !will_flush)
        start_flush_task(layered);
    return result;
}

static void close_codec(struct layered *layered) {
    assert(layered->closed);
    assert(!layered->codec_done);
    if (!layered->codec_closed && layered->layer->close) layered->layer->close(layered->codec);
    layered->codec_closed = true;
}

static int flush_or_close_codec(struct layered *layered) {
    if (layered->codec_done) return 0;
    if (layered->closed) close_codec(layered);
    return flush_codec(layered);
}

static int codec_read(struct layered *layered) {
    const struct iovec *part = &layered->reading;
    assert(part->iov_len > 0);
    assert(part->iov_len <= EDO__MAX_TRANSFER);
    int result = (int)layered->layer->read(layered->codec, part->iov_base, part->iov_len);
    if (result != -EAGAIN) notify_waiters(layered, result < 0 ? POLLIN | POLLOUT : POLLIN);
    return flush_after(layered, result, false);
}

static int codec_readable(struct layered *layered) {
    bool readable = layered->layer->readable(layered->codec);
    if (readable) notify_waiters(layered, POLLIN);
    return flush_after(layered, readable ? 0 : -EAGAIN, false);
}

static int write_part(struct layered *layered, bool will_flush) {
    const struct iovec *part = &layered->writing;
    assert(!layered->codec_closed);
    assert(part->iov_len <= EDO__MAX_TRANSFER);
    int result = (int)layered->layer->write(layered->codec, part->iov_base, part->iov_len);
    result = flush_after(layered, after_sending(layered, result), will_flush && result > 0);
    layered->all_sent =
        !layered->unflushed && !layered->send_failed && !layered_of(layered->transport);
    return result;
}

static int codec_write(struct layered *layered) {
    return write_part(layered, true);
}

static int codec_try_write(struct layered *layered) {
    return write_part(layered, false);
}

static int codec_writable(struct layered *layered) {
    int rc = flush_codec(layered);
    if (rc < 0) return rc == -EAGAIN ? rc : 0; /* the error is the next write's */
    edo_case below = edo_on_writable(layered->transport);
    struct edo__waiter *waiter = edo__waiter_of(&below);
    waiter->task = edo__self();
    return waiter->ops->attempt(waiter, NULL);
}

static int codec_shutdown(struct layered *layered) {
    int rc = layered->layer->shutdown(layered->codec);
    notify_waiters(layered, POLLIN | POLLOUT);
    add_to_exit_list(layered);
    return flush_after(layered, rc, false);
}

static int codec_flush_later(struct layered *layered) {
    return flush_after(layered, 0, false);
}

/* ---- Waiting ---- */

typedef int codec_fn(struct layered *layered);

static int call_codec(struct layered *layered, codec_fn *fn) {
    pthread_mutex_lock(&layered->mutex);
    bool gone = layered->closed || layered->bottom->runtime->descriptors_gone;
    int rc = gone ? -EBADF : layered->error ? layered->error : fn(layered);
    pthread_mutex_unlock(&layered->mutex);
    return rc;
}

/* Notes the count of changes. If that has moved when the waiter is about to sleep, it retries. */
static struct layered *snapshot_changes(struct edo__waiter *waiter) {
    edo__lock(waiter->lock);
    waiter->amount = count_changes(waiter);
    edo__unlock(waiter->lock);
    return waiter->item;
}

#define WAIT_OPS(what, its_attempt, its_events)                                       \
    {                                                                                 \
        what, .attempt = (its_attempt), .ready = has_changed, .events = (its_events), \
              .layered = true                                                         \
    }

#define DEFINE_WAIT_OPS(name, what, fn, events)                                      \
    static int attempt_##name(struct edo__waiter *waiter, struct edo__list *woken) { \
        return call_codec(snapshot_changes(waiter), fn);                             \
    }                                                                                \
    static const struct edo__wait_ops name = WAIT_OPS(what, attempt_##name, events)

DEFINE_WAIT_OPS(reading, "bytes to read", codec_read, POLLIN | POLLRDHUP);
DEFINE_WAIT_OPS(readable, "bytes to read", codec_readable, POLLIN | POLLRDHUP);
DEFINE_WAIT_OPS(writing, "room to write", codec_write, POLLOUT);
DEFINE_WAIT_OPS(writable, "room to write", codec_writable, POLLOUT);
DEFINE_WAIT_OPS(flushing, "room to write", flush_codec, POLLOUT);

static edo_case case_of(struct layered *layered, const struct edo__wait_ops *ops) {
    return edo__case(EDO__WAITER(ops, layered->bottom, waiters, .item = layered));
}

static int await(struct layered *layered, const struct edo__wait_ops *ops) {
    edo_case only = case_of(layered, ops);
    int rc = edo_select_biased(&only, 1);
    return rc < 0 ? rc : only.result;
}

edo_case edo__layer_case(edo_stream *stream, enum edo__role role) {
    return case_of(layered_of(stream), role == EDO__READER ? &readable : &writable);
}

static int codec_check_open(struct layered *layered) {
    return 0;
}

static int attempt_hang_up(struct edo__waiter *waiter, struct edo__list *woken) {
    struct layered *layered = snapshot_changes(waiter);
    int rc = layered ? call_codec(layered, codec_check_open) : 0;
    return rc < 0 ? rc : edo__socket_attempt_poll(waiter, woken);
}

edo_case edo__on_hang_up(edo_stream *stream) {
    static const struct edo__wait_ops hang_up = WAIT_OPS("a hang-up", attempt_hang_up, POLLHUP);
    struct layered *layered = layered_of(stream);
    return layered ? case_of(layered, &hang_up)
                   : edo__case(EDO__WAITER(&hang_up, &stream->socket, waiters));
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

bool edo__has_unflushed(edo_stream *stream) {
    bool held = false;
    for (struct layered *at = layered_of(stream); at; at = layered_of(at->transport)) {
        pthread_mutex_lock(&at->mutex);
        if (at->has_flush_task && !at->codec_done) {
            if (!edo__self()->blocking) (void)flush_or_close_codec(at);
            held |= at->unflushed || at->closed != at->codec_closed;
        }
        pthread_mutex_unlock(&at->mutex);
    }
    return held;
}

/* ---- When no flush task can run: at the process's exit, and after the run ---- */

/* Streams that were shut down or closed, until their transport is closed. Lock order: a stream's
 * mutex, then this one. */
static pthread_mutex_t exit_list_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct edo__list exit_list = {&exit_list, &exit_list};
EDO__HOLD_ACROSS_FORKS(exit_list_mutex)

static edo_duration linger_of(struct layered *layered) {
    pthread_mutex_lock(&layered->mutex);
    edo_duration linger = layered->reason >= CLOSE_ABORTED ? SHORT_LINGER : EDO_LAYER_LINGER;
    pthread_mutex_unlock(&layered->mutex);
    return linger;
}

/* It lets no task run, since the program's exit handlers may have freed what they use. */
static void block_until_sent(struct layered *layered, edo_instant since) {
    assert(!layered->bottom->runtime->simulator); /* it sleeps on the real clock */
    edo_instant deadline = since + linger_of(layered);
    while (!layered->bottom->runtime->descriptors_gone && edo__system_now(NULL) < deadline) {
        bool held = edo__has_unflushed(&layered->stream);
        if (!edo__linger_without_task(layered->bottom) && !held) return;
        nanosleep(&(struct timespec){.tv_nsec = EDO_MS(2)}, NULL);
    }
}

static void send_at_exit(void) {
    edo_instant start = edo__system_now(NULL);
    struct edo__list due; /* other workers may go on ending streams */
    edo__list_init(&due);
    pthread_mutex_lock(&exit_list_mutex);
    edo__list_splice(&due, &exit_list);
    for (struct edo__list *link; (link = edo__list_pop(&due));) {
        struct layered *layered = EDO__CONTAINER(link, struct layered, exit_link);
        if (layered->process != getpid()) continue;
        edo__ref(&layered->memory_refs);
        pthread_mutex_unlock(&exit_list_mutex);
        block_until_sent(layered, start);
        unref_memory(layered);
        pthread_mutex_lock(&exit_list_mutex);
    }
    pthread_mutex_unlock(&exit_list_mutex);
}

/* A simulated socket does not last until the process exits. */
static bool is_simulated(const struct layered *layered) {
    return layered->bottom->runtime->simulator;
}

static void add_to_exit_list(struct layered *layered) {
    static bool has_handler;
    if (layered->process || is_simulated(layered)) return;
    layered->process = getpid();
    pthread_mutex_lock(&exit_list_mutex);
    if (!has_handler) has_handler = atexit(send_at_exit) == 0;
    edo__list_push(&exit_list, &layered->exit_link);
    pthread_mutex_unlock(&exit_list_mutex);
}

static void remove_from_exit_list(struct layered *layered) {
    if (!layered->process) return;
    pthread_mutex_lock(&exit_list_mutex);
    if (edo__list_linked(&layered->exit_link)) edo__list_remove(&layered->exit_link);
    pthread_mutex_unlock(&exit_list_mutex);
}

/* ---- The flush task ---- */

static int attempt_delivery(struct edo__waiter *waiter, struct edo__list *woken) {
    struct layered *layered = snapshot_changes(waiter);
    pthread_mutex_lock(&layered->mutex);
    int rc = flush_or_close_codec(layered);
    pthread_mutex_unlock(&layered->mutex);
    return rc;
}

/* Input is discarded meanwhile: a peer that cannot write may have stopped reading. */
static void send_the_rest(struct layered *layered) {
    static const struct edo__wait_ops delivering =
        WAIT_OPS("room to write", attempt_delivery, POLLOUT);
    for (bool has_input = true;; has_input = edo__discard_input(layered->transport)) {
        edo_case cases[] = {case_of(layered, &delivering),
                            has_input ? edo_on_readable(layered->transport) : edo_on_never()};
        if (edo_select_biased(cases, EDO__COUNT(cases)) != 1) return;
    }
}

static void close_layer(edo_stream *stream, enum close_reason reason);

/* A layer below is closed for the same reason, whichever task gets to close it. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each layer */
static void close_transport(struct layered *layered) {
    remove_from_exit_list(layered);
    if (layered->keeps_transport) edo__socket_release(&layered->transport->socket, EDO__CLOSER);
    if (layered->reason == CLOSE_TRUNCATED) edo__set_truncated(&layered->transport->socket, true);
    if (layered->keeps_transport && layered_of(layered->transport))
        close_layer(layered->transport, layered->reason);
    else
        edo_stream_close(layered->transport);
}

/* A pipe is never reset, and a layer lingers by itself. */
static bool can_linger(const struct layered *layered) {
    return layered->keeps_transport && !layered->transport->socket.nonsocket;
}

/* The shield makes the end of the run wait for it. */
static void finish_close(struct layered *layered) {
    assert(layered->closed);
    EDO_SHIELD();
    EDO_TIMEOUT(linger_of(layered));
    send_the_rest(layered);
    drop_codec_owner(layered, &layered->codec_done);
    if (can_linger(layered))
        (layered->reason == CLOSE_TRUNCATED ? edo__linger_until_acknowledged
                                            : edo__linger)(layered->transport);
    close_transport(layered);
}

static int flush_until_done(void *arg) {
    struct layered *layered = arg;
    bool closed = false;
    for (bool again = true; again;) {
        int rc = await(layered, &flushing);
        if (rc == -ECANCELED) { /* the run is ending, and a shielded task may await the answer */
            EDO_SHIELD();
            EDO_TIMEOUT(EDO_LAYER_LINGER);
            rc = await(layered, &flushing);
        }
        pthread_mutex_lock(&layered->mutex);
        assert(layered->has_flush_task);
        closed = layered->closed;
        again = rc == 0 && layered->unflushed && !closed;
        layered->has_flush_task = again || closed;
        pthread_mutex_unlock(&layered->mutex);
    }
    if (closed) finish_close(layered);
    unref_memory(layered);
    return 0;
}

static int flush_task(void *arg) {
    return edo__run_own_code(flush_until_done, arg);
}

/* ---- Transfers ---- */

static ssize_t read_parts(struct layered *layered, const struct iovec *parts, size_t count,
                          bool may_wait) {
    ssize_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = EDO__MIN(parts[i].iov_len, EDO__MAX_TRANSFER);
        if (size == 0) continue;
        layered->reading = (struct iovec){parts[i].iov_base, size};
        int got = may_wait && i == 0 ? await(layered, &reading) : call_codec(layered, codec_read);
        if (got <= 0) return total ? total : got;
        total += got;
        if ((size_t)got < parts[i].iov_len) break;
    }
    return total;
}

static ssize_t write_bytes(struct layered *layered, void *bytes, size_t size, bool may_wait) {
    layered->writing = (struct iovec){bytes, EDO__MIN(size, EDO__MAX_TRANSFER)};
    if (!may_wait) return call_codec(layered, codec_try_write);
    int taken =
        call_codec(layered, codec_write); /* there is usually room, and a select costs more */
    if (taken == -EAGAIN) taken = await(layered, &writing);
    int rc = taken > 0 && !layered->all_sent ? flush(layered) : 0;
    if (rc == 0) return taken;
    /* The bytes will go out all the same, so they count. */
    bool interrupted = rc == -ECANCELED || rc == -ETIME || rc == -ENOMEM;
    if (interrupted) (void)call_codec(layered, codec_flush_later);
    return interrupted || edo__socket_closed(&layered->stream.socket) ? taken : rc;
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
    assert(socket->layered);
    assert(count > 0);
    assert(parts->iov_len > 0);
    struct layered *layered = EDO__CONTAINER(socket, struct layered, stream.socket);
    ssize_t result =
        (role == EDO__READER ? read_parts : write_parts)(layered, parts, count, may_wait);
    edo__charge_bytes(edo__self(), result);
    return result;
}

int edo__layer_shutdown(edo_stream *stream) {
    return call_codec(layered_of(stream), codec_shutdown);
}

/* ---- The handle ---- */

int edo_stream_layer(edo_stream **out, edo_stream *transport, const edo_layer *layer, void *codec) {
    if (!out || !transport || !layer || !layer->read || !layer->readable || !layer->write ||
        !layer->flush || !layer->shutdown || !layer->destroy || !EDO__RESERVED_IS_ZERO(layer))
        return -EINVAL;
    const struct layered *below = layered_of(transport);
    struct layered *layered = edo__alloc(sizeof *layered);
    if (!layered) return -ENOMEM;
    *layered = (struct layered){.memory_refs = 1,
                                .transport = edo_stream_ref(transport),
                                .bottom = below ? below->bottom : &transport->socket,
                                .layer = layer,
                                .codec = codec,
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct edo__socket *socket = &layered->stream.socket;
    edo__socket_init(socket, layered->bottom->runtime, layered->bottom->descriptor);
    assert(!layered->bottom->layered);
    socket->layered = socket->nonsocket = true;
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

static bool must_linger(struct layered *layered) {
    return can_linger(layered) &&
           (layered->reason == CLOSE_TRUNCATED ? edo__in_flight(layered->bottom)
                                               : edo__discard_input(layered->transport));
}

/* Only a task may write to the transport. On another thread, spawn the flush task to close the
 * codec. Returns whether the flush task finishes the close. */
static bool begin_close(struct layered *layered, enum close_reason reason) {
    assert(!layered->closed);
    assert(!layered->keeps_transport);
    layered->closed = true;
    layered->reason = reason;
    layered->codec_closed = reason != CLOSE_ORDERLY;
    layered->keeps_transport = edo__socket_acquire(&layered->transport->socket, EDO__CLOSER) == 0;
    notify_waiters(layered, POLLIN | POLLOUT | POLLHUP);
    bool sent = !edo__self()->blocking && flush_or_close_codec(layered) != -EAGAIN;
    if (!sent || must_linger(layered)) start_flush_task(layered);
    if (layered->has_flush_task) add_to_exit_list(layered);
    layered->codec_done = sent || !layered->has_flush_task;
    return layered->has_flush_task;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each layer */
static void close_layer(edo_stream *stream, enum close_reason reason) {
    struct layered *layered = layered_of(stream);
    if (stream->socket.runtime->descriptors_gone) return;
    edo__socket_close(&stream->socket);
    if (EDO__READ_LOCKED(&stream->socket, sending_ended)) reason = CLOSE_ORDERLY;
    if (edo__is_truncated(&stream->socket)) reason = CLOSE_TRUNCATED;
    pthread_mutex_lock(&layered->mutex);
    bool finish_here = !layered->closed && !begin_close(layered, reason);
    bool run_is_over = layered->error == -ESHUTDOWN;
    pthread_mutex_unlock(&layered->mutex);
    if (!finish_here) return;
    if (run_is_over && !is_simulated(layered)) block_until_sent(layered, edo__system_now(NULL));
    close_transport(layered);
}

static enum close_reason close_reason_of(const edo_task *task) {
    /* Acquire: the end of a run is seen with the abort that it made. Pairs with edo_abort(). */
    if (!(atomic_load_explicit(&task->state, memory_order_acquire) & EDO__ABORTED))
        return CLOSE_ORDERLY;
    bool all_end = task->in_domain ? edo__domain_of(task)->ending : edo__is_ending(task->runtime);
    return all_end ? CLOSE_AT_RUN_END : CLOSE_ABORTED;
}

void edo__layer_close(edo_stream *stream) {
    close_layer(stream, close_reason_of(edo__self()));
}

void edo__layer_release(edo_stream *stream) {
    struct layered *layered = layered_of(stream);
    edo__layer_close(stream);
    if (stream->socket.runtime->descriptors_gone) { /* and with them any flush task */
        remove_from_exit_list(layered);
        layered->layer->destroy(layered->codec);
    } else {
        drop_codec_owner(layered, &layered->released);
    }
    edo_runtime_unref(stream->socket.runtime);
    unref_memory(layered);
}
