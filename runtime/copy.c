/* The two-way copy. One task serves both directions: it waits only in a select and moves bytes only
 * with calls that never wait, so neither holds the other up, and an abort leaves nothing behind. */
#include "runtime/buffer.h"
#include "runtime/layer.h"

#include <edo/copy.h>
#include <edo/layer.h>

enum { DEFAULT_BUFFER_SIZE = 64 << 10, READS_PER_TURN = 8 };

struct direction {
    edo_stream *from, *to;
    edo_buffer *buffer; /* empty if a select has just taken it */
    size_t sent;        /* of the buffer's bytes */
    uint64_t total;
    bool lacks_buffer, ended;
};

struct copy {
    struct direction directions[2];
    edo_buffer_pool *pool;
    edo_duration idle_timeout;
    edo_instant idle_at;
    edo_stream *failed;
    bool idle;
};

static size_t unsent(const struct direction *direction) {
    return edo_buffer_size(direction->buffer) - direction->sent;
}

static void drop_buffer(struct direction *direction) {
    edo_buffer_unref(EDO_STEAL(direction->buffer));
    direction->sent = 0;
}

static void note_progress(struct copy *copy) {
    copy->idle_at = copy->idle_timeout ? edo_after(copy->idle_timeout) : EDO_FOREVER;
}

/* Gives 0, -EAGAIN, or the stream's error. */
static int judge(struct copy *copy, edo_stream *stream, ssize_t result) {
    if (result >= 0) note_progress(copy);
    if (result < 0 && result != -EAGAIN) copy->failed = stream;
    return (int)EDO__MIN(result, 0);
}

/* A request that is stuck may be waiting for its reply to drain. If such requests held every buffer
 * and the replies had to wait for one, nothing would move again. */
static bool may_overdraw(const struct copy *copy) {
    return copy->directions[0].buffer || copy->directions[1].buffer;
}

static int take_buffer(const struct copy *copy, struct direction *direction) {
    return (may_overdraw(copy) ? edo__buffer_overdraw : edo__buffer_try_take)(&direction->buffer,
                                                                              copy->pool);
}

static int receive(struct copy *copy, struct direction *direction) {
    int rc = direction->buffer ? 0 : take_buffer(copy, direction);
    direction->lacks_buffer = rc == -EAGAIN;
    if (!direction->buffer) return rc;
    ssize_t size = edo_try_read(direction->from, direction->buffer->data, copy->pool->buffer_size);
    if (size > 0)
        direction->buffer->size = (size_t)size;
    else
        drop_buffer(direction);
    if (size != 0) return judge(copy, direction->from, size);
    direction->ended = true;
    return judge(copy, direction->to, edo_stream_shutdown(direction->to));
}

static int forward(struct copy *copy, struct direction *direction) {
    ssize_t size =
        edo_try_write(direction->to, direction->buffer->data + direction->sent, unsent(direction));
    if (size > 0) {
        direction->sent += (size_t)size;
        direction->total += (uint64_t)size;
    }
    if (unsent(direction) == 0) drop_buffer(direction);
    return judge(copy, direction->to, size);
}

/* After a read that filled its buffer there is likely more, so the next one skips the select. */
static int pump(struct copy *copy, struct direction *direction) {
    int rc = 0;
    bool more = true;
    for (int reads = 0; rc == 0 && more && reads < READS_PER_TURN; reads++) {
        if (unsent(direction) == 0) rc = receive(copy, direction);
        more = edo_buffer_size(direction->buffer) == copy->pool->buffer_size;
        if (unsent(direction) > 0) rc = forward(copy, direction);
    }
    return rc == -EAGAIN ? 0 : rc;
}

static edo_case next_obstacle(const struct copy *copy, struct direction *direction) {
    if (direction->ended) return edo_on_never();
    if (direction->buffer) return edo_on_writable(direction->to);
    if (may_overdraw(copy)) direction->lacks_buffer = false;
    if (direction->lacks_buffer) return edo__on_buffer(&direction->buffer, copy->pool);
    return edo_on_readable(direction->from);
}

static int resume(struct copy *copy, struct direction *direction, int waited) {
    if (waited == 0) return pump(copy, direction);
    if (!direction->lacks_buffer)
        copy->failed = direction->buffer ? direction->to : direction->from;
    return waited;
}

/* A socket counts as writable only once much of its buffer is free. A slow receiver may have made
 * less room than that, and is not idle. */
static int time_out(struct copy *copy) {
    edo_instant due = copy->idle_at;
    for (size_t i = 0; i < EDO__COUNT(copy->directions); i++) {
        int rc = copy->directions[i].buffer ? pump(copy, &copy->directions[i]) : 0;
        if (rc < 0) return rc;
    }
    copy->idle = copy->idle_at == due;
    return copy->idle ? -ETIME : 0;
}

/* The directions take turns to come first. The timeout comes last, so that bytes which arrived
 * while the task was kept from running still count. */
static int run(struct copy *copy) {
    note_progress(copy);
    for (int first = 0; !copy->directions[0].ended || !copy->directions[1].ended; first ^= 1) {
        edo_case cases[] = {next_obstacle(copy, &copy->directions[first]),
                            next_obstacle(copy, &copy->directions[first ^ 1]),
                            edo_on_instant(copy->idle_at)};
        int winner = edo_select_biased(cases, EDO__COUNT(cases));
        if (winner < 0) return winner;
        int rc = winner == 2
                     ? time_out(copy)
                     : resume(copy, &copy->directions[first ^ winner], cases[winner].result);
        if (rc < 0) return rc;
    }
    return 0;
}

/* A layer may still hold the last bytes, and the caller's run may be about to end. */
static int flush(struct copy *copy, edo_stream *stream) {
    if (!stream->socket.layered) return 0;
    edo_instant outer = edo_deadline();
    EDO_DEADLINE(copy->idle_at);
    int rc = edo_stream_flush(stream);
    copy->idle = rc == -ETIME && copy->idle_at < outer;
    return rc == -ETIME || rc == -ECANCELED ? rc : judge(copy, stream, rc);
}

static bool is_no_socket(edo_stream *stream) {
    const struct edo__socket *socket = edo__stream_socket(stream);
    return socket->plain && !socket->layered;
}

static int prepare(struct copy *copy, const edo_copy_options *options) {
    const struct direction *forth = &copy->directions[0];
    if (!forth->from || !forth->to || forth->from == forth->to) return -EINVAL;
    if (options && (options->idle_timeout < 0 || !EDO__RESERVED_IS_ZERO(options))) return -EINVAL;
    if (is_no_socket(forth->from) || is_no_socket(forth->to)) return -ENOTSOCK;
    copy->idle_timeout = options ? options->idle_timeout : 0;
    copy->pool = options ? edo_buffer_pool_ref(options->pool) : NULL;
    if (copy->pool) return 0;
    return edo_buffer_pool_new(&copy->pool,
                               &(edo_buffer_pool_options){.buffer_size = DEFAULT_BUFFER_SIZE});
}

int edo_copy_both(edo_stream *a, edo_stream *b, const edo_copy_options *options,
                  edo_copied *copied) {
    struct copy copy = {.directions = {{.from = a, .to = b}, {.from = b, .to = a}}};
    struct direction *forth = &copy.directions[0], *back = &copy.directions[1];
    int rc = prepare(&copy, options);
    if (rc == 0) rc = run(&copy);
    if (rc == 0) rc = flush(&copy, a);
    if (rc == 0) rc = flush(&copy, b);
    if (copied)
        *copied = (edo_copied){.a_to_b = forth->total,
                               .b_to_a = back->total,
                               .dropped = unsent(forth) + unsent(back),
                               .failed = copy.failed,
                               .idle = copy.idle};
    drop_buffer(forth);
    drop_buffer(back);
    edo_buffer_pool_unref(copy.pool);
    return rc;
}
