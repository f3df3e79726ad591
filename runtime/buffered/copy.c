/* The two-way copy. One task serves both directions: it waits only in a select and moves bytes only
 * with calls that never wait, so neither holds the other up, and an abort leaves nothing behind.
 *
 * A peer that fails may have sent its reason first, which is still in the socket. So the direction
 * from it goes on to its end. The direction to it discards, since a peer that cannot write may
 * never read, until the survivor's peer has all: the caller's close then passes the failure on as a
 * reset. */
#include "runtime/buffered/copy.h"

#include "runtime/net/layer.h"
#include "runtime/net/linger.h"

#include <edo/layer.h>

enum { DEFAULT_BUFFER_SIZE = 64 << 10, READS_PER_SELECT = 8 };

/* A direction's source is watched for a hang-up only once the direction has been blocked for
 * FIRST_PAUSE: doing so at every full buffer would cost speed. Acknowledgements are polled for,
 * after pauses that double. */
#define FIRST_PAUSE EDO_MS(4)
#define LONGEST_PAUSE EDO_SEC(1)

struct direction {
    edo_stream *from, *to;
    edo_buffer *buffer; /* empty if a select has just taken it */
    size_t sent;        /* of the buffer's bytes */
    uint64_t total;
    bool lacks_buffer, ended;
    bool discards;     /* `to` is dead */
    bool acknowledged; /* all bytes were, at the shutdown; the FIN's own ACK may be delayed */
    bool hung_up;      /* `from` has hung up, and needs no more watching */
};

struct copy {
    struct direction directions[2];
    edo_buffer_pool *pool;
    edo_duration idle_timeout, pause;
    edo_instant idle_at;
    uint64_t dropped;
    int error; /* the first of a stream's */
    edo_stream *failed;
    bool idle;
};

static struct direction *direction_from(struct copy *copy, const edo_stream *stream) {
    assert(stream == copy->directions[0].from || stream == copy->directions[1].from);
    return &copy->directions[copy->directions[1].from == stream];
}

static struct direction *direction_to(struct copy *copy, const edo_stream *stream) {
    return &copy->directions[copy->directions[1].to == stream];
}

static size_t unsent(const struct direction *direction) {
    assert(direction->sent <= edo_buffer_size(direction->buffer));
    return edo_buffer_size(direction->buffer) - direction->sent;
}

static void drop_buffer(struct copy *copy, struct direction *direction) {
    copy->dropped += unsent(direction);
    edo_buffer_unref(EDO_STEAL(direction->buffer));
    direction->sent = 0;
}

static void note_progress(struct copy *copy) {
    copy->idle_at = copy->idle_timeout ? edo_after(copy->idle_timeout) : EDO_FOREVER;
    copy->pause = FIRST_PAUSE;
}

/* ---- Failures ---- */

static void record_error(struct copy *copy, edo_stream *stream, int error) {
    if (copy->error || error == 0) return;
    copy->error = error;
    copy->failed = stream;
}

/* error is 0 for a peer that has closed its Unix socket in good order. */
static void mark_dead(struct copy *copy, edo_stream *stream, int error) {
    struct direction *direction = direction_to(copy, stream);
    record_error(copy, stream, error == 0 && unsent(direction) > 0 ? -EPIPE : error);
    drop_buffer(copy, direction);
    if (direction->discards) return;
    direction->discards = direction_from(copy, stream)->hung_up = true;
    if (copy->idle_timeout == 0 || copy->idle_timeout > EDO_LAYER_LINGER)
        copy->idle_timeout = EDO_LAYER_LINGER;
    note_progress(copy);
}

/* Gives 0, -EAGAIN, or an error that is the program's own doing and ends the copy at once. */
static int check_result(struct copy *copy, edo_stream *stream, ssize_t result) {
    if (result >= 0 || result == -EAGAIN) return (int)EDO__MIN(result, 0);
    mark_dead(copy, stream, (int)result);
    return result == -EBADF || result == -EBUSY || result == -EPERM ? (int)result : 0;
}

/* The socket error that no transfer has reported yet, or 0. */
static int take_error(edo_stream *stream) {
    int error = 0;
    (void)edo_stream_get_option(stream, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return -error;
}

/* A stream that we have shut down hangs up at its peer's orderly end too. */
static void note_hang_up(struct copy *copy, edo_stream *stream) {
    int error = take_error(stream);
    direction_from(copy, stream)->hung_up = true;
    if (error || !direction_to(copy, stream)->ended) mark_dead(copy, stream, error);
}

/* ---- Moving bytes ---- */

/* A request that is stuck may be waiting for its reply to drain. If such requests held every buffer
 * and the replies had to wait for one, nothing would move again. */
static bool may_exceed_limit(const struct copy *copy) {
    return copy->directions[0].buffer || copy->directions[1].buffer;
}

static int take_buffer(const struct copy *copy, struct direction *direction) {
    return (may_exceed_limit(copy) ? edo__buffer_take_over_limit
                                   : edo__buffer_try_take)(&direction->buffer, copy->pool);
}

static bool is_acknowledged(edo_stream *stream) {
    return !edo__has_unflushed(stream) && !edo__in_flight(edo__stream_socket(stream));
}

/* A socket reports a reset once, and then reads as if it had ended. Only -EPIPE says that it had.
 */
static int forward_end(struct copy *copy, struct direction *direction) {
    bool was_reset = copy->failed == direction->from && copy->error != -EPIPE &&
                     !direction->from->socket.layered;
    if (was_reset || direction->discards) return 0;
    note_progress(copy);
    direction->acknowledged = is_acknowledged(direction->to);
    int rc = edo_stream_shutdown(direction->to);
    if (rc == -ENOTCONN) record_error(copy, direction->to, take_error(direction->to));
    return check_result(copy, direction->to, rc);
}

static int receive(struct copy *copy, struct direction *direction) {
    assert(direction->sent == 0);
    int rc = direction->buffer ? 0 : take_buffer(copy, direction);
    direction->lacks_buffer = rc == -EAGAIN;
    if (!direction->buffer) return rc;
    ssize_t size = edo_try_read(direction->from, direction->buffer->data, copy->pool->buffer_size);
    if (size > 0) {
        direction->buffer->size = (size_t)size;
        if (!direction->discards) note_progress(copy);
        return 0;
    }
    drop_buffer(copy, direction);
    direction->ended = size != -EAGAIN;
    return size == 0 ? forward_end(copy, direction) : check_result(copy, direction->from, size);
}

static int forward(struct copy *copy, struct direction *direction) {
    assert(unsent(direction) > 0);
    ssize_t size = direction->discards
                       ? -EPIPE
                       : edo_try_write(direction->to, direction->buffer->data + direction->sent,
                                       unsent(direction));
    if (size > 0) {
        direction->sent += (size_t)size;
        direction->total += (uint64_t)size;
        note_progress(copy);
    }
    if (unsent(direction) == 0) drop_buffer(copy, direction);
    return check_result(copy, direction->to, size);
}

/* After a read that filled its buffer there is likely more, so the next one skips the select. */
static int pump(struct copy *copy, struct direction *direction) {
    int rc = 0;
    bool more = true;
    for (int reads = 0; rc == 0 && more && reads < READS_PER_SELECT; reads++) {
        if (unsent(direction) == 0) rc = receive(copy, direction);
        more = edo_buffer_size(direction->buffer) == copy->pool->buffer_size;
        if (unsent(direction) > 0) rc = forward(copy, direction);
    }
    return rc == -EAGAIN ? 0 : rc;
}

/* ---- Waiting ---- */

static edo_case next_case(const struct copy *copy, struct direction *direction) {
    if (direction->ended) return edo_on_never();
    if (direction->buffer) return edo_on_writable(direction->to);
    if (may_exceed_limit(copy)) direction->lacks_buffer = false;
    if (direction->lacks_buffer) return edo__on_buffer(&direction->buffer, copy->pool);
    return edo_on_readable(direction->from);
}

static int resume(struct copy *copy, struct direction *direction, int waited) {
    if (waited == 0) return pump(copy, direction);
    if (!direction->lacks_buffer)
        record_error(copy, direction->buffer ? direction->to : direction->from, waited);
    return waited;
}

/* Whether neither direction's wait would end with the stream's death. */
static bool is_unwatched(struct copy *copy, const edo_stream *stream) {
    const struct direction *away = direction_from(copy, stream);
    return (away->ended || away->buffer || away->lacks_buffer) && !away->hung_up &&
           !direction_to(copy, stream)->buffer;
}

/* Whether all that a dead stream gave has been passed on, and has only to arrive. */
static bool is_draining(struct copy *copy, const struct direction *direction) {
    return direction->discards && direction_from(copy, direction->to)->ended;
}

/* A stream that has ended both ways will not be reset by its close, which therefore loses nothing.
 */
static bool is_over(struct copy *copy, const struct direction *direction) {
    if (copy->directions[0].discards && copy->directions[1].discards) return true;
    if (direction->ended &&
        (!direction->discards || EDO__READ_LOCKED(&direction->from->socket, sending_ended)))
        return true;
    return is_draining(copy, direction) &&
           (direction_to(copy, direction->from)->acknowledged || is_acknowledged(direction->from));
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

static int end_pause(struct copy *copy, edo_instant at) {
    copy->pause = EDO__MIN(2 * copy->pause, LONGEST_PAUSE);
    return at == copy->idle_at ? time_out(copy) : 0;
}

/* The timeout comes last, so that bytes which arrived while the task was kept from running still
 * count. Discarded ones do not, and could keep it from ever being reached. */
static int select_once(struct copy *copy, struct direction *const order[static 2]) {
    edo_case cases[5];
    struct direction *owners[4] = {order[0], order[1]};
    int count = 0;
    for (; count < 2; count++) cases[count] = next_case(copy, order[count]);
    bool pauses = is_draining(copy, order[0]) || is_draining(copy, order[1]);
    for (int i = 0; i < 2; i++) {
        if (!is_unwatched(copy, order[i]->from)) continue;
        bool too_soon = !order[i]->ended && copy->pause == FIRST_PAUSE;
        pauses |= too_soon;
        if (too_soon) continue;
        owners[count] = order[i];
        cases[count++] = edo__on_hang_up(order[i]->from);
    }
    edo_instant at = pauses ? EDO__MIN(edo_after(copy->pause), copy->idle_at) : copy->idle_at;
    assert(count < (int)EDO__COUNT(cases));
    cases[count] = edo_on_instant(at);

    int winner = edo_select_biased(cases, (size_t)count + 1);
    if (winner < 0) return winner;
    if (winner >= count) return end_pause(copy, at);
    struct direction *direction = owners[winner];
    int rc = cases[winner].result;
    if (winner < 2) {
        rc = resume(copy, direction, rc);
        return rc == 0 && direction->discards && edo_now() >= copy->idle_at ? time_out(copy) : rc;
    }
    record_error(copy, direction->from, rc);
    if (rc == 0) note_hang_up(copy, direction->from);
    return rc;
}

/* The directions alternate in coming first. */
static int run(struct copy *copy) {
    note_progress(copy);
    for (int first = 0;; first ^= 1) {
        struct direction *order[] = {&copy->directions[first], &copy->directions[first ^ 1]};
        if (is_over(copy, order[0]) && is_over(copy, order[1])) return 0;
        int rc = select_once(copy, order);
        if (rc < 0) return rc;
    }
}

int edo__copy_flush(edo_stream *stream, edo_instant idle_at, bool *idle) {
    edo_instant outer = edo_deadline();
    EDO_DEADLINE(idle_at);
    int rc = edo_stream_flush(stream);
    *idle = rc == -ETIME && idle_at < outer;
    return rc;
}

static int flush(struct copy *copy, edo_stream *stream) {
    if (!stream->socket.layered || direction_to(copy, stream)->discards) return 0;
    int rc = edo__copy_flush(stream, copy->idle_at, &copy->idle);
    if (rc == 0) note_progress(copy);
    return rc == -ETIME || rc == -ECANCELED ? rc : check_result(copy, stream, rc);
}

/* ---- The call ---- */

static bool is_nonsocket(edo_stream *stream) {
    const struct edo__socket *socket = edo__stream_socket(stream);
    return socket->nonsocket && !socket->layered;
}

int edo__copy_options(const edo_copy_options *options, edo_buffer_pool **pool,
                      edo_duration *idle_timeout) {
    if (options && (options->idle_timeout < 0 || !EDO__RESERVED_IS_ZERO(options))) return -EINVAL;
    *idle_timeout = options ? options->idle_timeout : 0;
    *pool = options ? edo_buffer_pool_ref(options->pool) : NULL;
    if (*pool) return 0;
    return edo_buffer_pool_new(pool,
                               &(edo_buffer_pool_options){.buffer_size = DEFAULT_BUFFER_SIZE});
}

static int prepare(struct copy *copy, const edo_copy_options *options) {
    const struct direction *forth = &copy->directions[0];
    if (!forth->from || !forth->to || forth->from == forth->to) return -EINVAL;
    int rc = edo__copy_options(options, &copy->pool, &copy->idle_timeout);
    return rc == 0 && (is_nonsocket(forth->from) || is_nonsocket(forth->to)) ? -ENOTSOCK : rc;
}

int edo_copy_both(edo_stream *a, edo_stream *b, const edo_copy_options *options,
                  edo_copied *copied) {
    struct copy copy = {.directions = {{.from = a, .to = b}, {.from = b, .to = a}}};
    struct direction *forth = &copy.directions[0], *back = &copy.directions[1];
    int rc = prepare(&copy, options);
    bool began = rc == 0;
    if (rc == 0) rc = run(&copy);
    if (rc == 0) rc = flush(&copy, a);
    if (rc == 0) rc = flush(&copy, b);
    if (copy.error) rc = copy.error;
    drop_buffer(&copy, forth);
    drop_buffer(&copy, back);
    bool idle = copy.idle && !copy.error;
    if (began && rc < 0 && rc != -EPERM && rc != -EBUSY && !(idle && copy.dropped == 0)) {
        edo__set_truncated(&a->socket, true);
        edo__set_truncated(&b->socket, true);
    }
    edo_buffer_pool_unref(copy.pool);
    if (copied)
        *copied = (edo_copied){.a_to_b = forth->total,
                               .b_to_a = back->total,
                               .dropped = copy.dropped,
                               .failed = copy.failed,
                               .idle = idle};
    return rc;
}
