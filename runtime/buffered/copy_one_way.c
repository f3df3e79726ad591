/* The one-way copy. Like the two-way one it waits only in selects, so it always knows what has
 * moved, and holds no buffer while its source is silent. */
#include "runtime/buffered/copy.h"
#include "runtime/net/layer.h"
#include "runtime/net/linger.h"

#include <edo/layer.h>

/* A large read opens TCP's window, so more may have come by the next one. A copy that went to sleep
 * instead would fall behind its sender, and the backlog would leave the CPU's cache. */
enum { LARGE_READ = 16 << 10 };

struct copy {
    edo_stream *from, *to;
    edo_buffer_pool *pool;
    edo_duration idle_timeout;
    edo_instant idle_at;
    bool ended;
    bool drained; /* the last read was small, and did not fill its buffer */
    edo_copied result;
};

static void note_progress(struct copy *copy) {
    copy->idle_at = copy->idle_timeout ? edo_after(copy->idle_timeout) : EDO_FOREVER;
}

/* Gives 0 for a count or -EAGAIN, and else the error, which is that stream's. */
static int check_result(struct copy *copy, edo_stream *stream, ssize_t result) {
    if (result >= 0 || result == -EAGAIN) return 0;
    copy->result.failed = stream;
    return (int)result;
}

/* Also watches the target, and the socket below it. A full Unix socket has no event for its own
 * shutdown. */
static int await(struct copy *copy, edo_stream *stream, edo_case wanted, bool needs_room) {
    enum { TARGET, TRANSPORT, WANTED, IDLE };
    struct edo__socket *target = &copy->to->socket, *bottom = edo__stream_socket(copy->to);
    edo_case cases[] = {edo__on_closed(target, needs_room),
                        bottom == target ? edo_on_never() : edo__on_closed(bottom, needs_room),
                        wanted, edo_on_instant(copy->idle_at)};
    int winner = edo_select_biased(cases, EDO__COUNT(cases));
    copy->result.idle = winner == IDLE;
    if (winner < 0 || winner == IDLE) return winner < 0 ? winner : -ETIME;
    return check_result(copy, winner == WANTED ? stream : copy->to, cases[winner].result);
}

/* A socket counts as writable only once much of its buffer is free. A slow receiver may have made
 * less room than that, and is not idle. So one more write follows the idle timeout. */
static int forward(struct copy *copy, const char *bytes, size_t size) {
    assert(copy->result.dropped == 0);
    size_t sent = 0;
    int rc = 0;
    while (sent < size && (rc == 0 || copy->result.idle)) {
        ssize_t taken = edo_try_write(copy->to, bytes + sent, size - sent);
        if (taken == -EAGAIN && copy->result.idle) break;
        copy->result.idle = false;
        if (taken > 0) {
            sent += (size_t)taken;
            note_progress(copy);
        }
        rc = check_result(copy, copy->to, taken);
        if (rc == 0 && sent < size) rc = await(copy, copy->to, edo_on_writable(copy->to), true);
    }
    copy->result.a_to_b += sent;
    copy->result.dropped = size - sent;
    edo__charge_bytes(edo__self(), (ssize_t)sent);
    return rc;
}

static int move_piece(struct copy *copy, uint64_t limit) {
    assert(limit > 0);
    EDO_AUTO(edo_buffer) buffer = NULL;
    int rc = copy->drained ? await(copy, copy->from, edo_on_readable(copy->from), false)
                           : edo__enter(edo__self());
    if (rc == 0) rc = edo__buffer_try_take(&buffer, copy->pool);
    if (rc == -EAGAIN) rc = await(copy, NULL, edo__on_buffer(&buffer, copy->pool), false);
    if (rc < 0) return rc;
    ssize_t got = edo_try_read(copy->from, buffer->data, EDO__MIN(copy->pool->buffer_size, limit));
    copy->ended = got == 0;
    copy->drained = got < (ssize_t)EDO__MIN(copy->pool->buffer_size, LARGE_READ);
    if (got <= 0) return check_result(copy, copy->from, got);
    note_progress(copy);
    return forward(copy, buffer->data, (size_t)got);
}

static int flush(struct copy *copy) {
    if (!copy->to->socket.layered) return 0;
    note_progress(copy);
    int rc = edo__copy_flush(copy->to, copy->idle_at, &copy->result.idle);
    return rc == -ETIME || rc == -ECANCELED ? rc : check_result(copy, copy->to, rc);
}

static int run(struct copy *copy, uint64_t size) {
    int rc = edo__network_enter(edo__self());
    if (rc == 0 && edo__socket_closed(edo__stream_socket(copy->to)))
        rc = check_result(copy, copy->to, -EBADF);
    if (rc == 0) note_progress(copy);
    while (rc == 0 && !copy->ended && copy->result.a_to_b < size)
        rc = move_piece(copy, size - copy->result.a_to_b);
    if (rc == 0 && copy->ended && size != EDO_UNTIL_END)
        rc = check_result(copy, copy->from, -ENODATA);
    return rc == 0 ? flush(copy) : rc;
}

int edo_copy(edo_stream *a, edo_stream *b, uint64_t size, const edo_copy_options *options,
             edo_copied *copied) {
    /* Only a read tells that a pipe's end is the wrong one. */
    struct copy copy = {.from = a, .to = b, .drained = a && !a->socket.nonsocket};
    int rc = a && b ? edo__copy_options(options, &copy.pool, &copy.idle_timeout) : -EINVAL;
    if (rc == 0) rc = run(&copy, size);
    if (b && rc < 0 && rc != -EPERM && rc != -EBUSY) edo__set_truncated(&b->socket, true);
    edo_buffer_pool_unref(copy.pool);
    if (copied) *copied = copy.result;
    return rc;
}
