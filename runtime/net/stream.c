/* Reading and writing a stream. */
#include "runtime/net/stream.h"

#include "runtime/net/layer.h"
#include "runtime/net/linger.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"

#include <limits.h>
#include <poll.h>

static const struct edo__wait_ops readable =
    EDO__ON_SOCKET("bytes to read", edo__socket_attempt_poll, POLLIN | POLLRDHUP);
static const struct edo__wait_ops writable =
    EDO__ON_SOCKET("room to write", edo__socket_attempt_poll, POLLOUT);

/* Apart from `writable`, since a shutdown fails a waiting write but not a select. */
static const struct edo__wait_ops writing =
    EDO__ON_SOCKET("room to write", edo__socket_attempt_poll, POLLOUT);

edo_case edo_on_readable(edo_stream *stream) {
    if (stream && stream->socket.layered) return edo__layer_case(stream, EDO__READER);
    return stream ? edo__case(EDO__WAITER(&readable, &stream->socket, waiters)) : EDO__BAD_CASE;
}

edo_case edo_on_writable(edo_stream *stream) {
    if (stream && stream->socket.layered) return edo__layer_case(stream, EDO__WRITER);
    return stream ? edo__case(EDO__WAITER(&writable, &stream->socket, waiters)) : EDO__BAD_CASE;
}

EDO__INLINE ssize_t finish_transfer(const edo_task *self, struct edo__socket *socket,
                                    enum edo__role role, ssize_t result) {
    if (result <= 0 && edo__socket_closed(socket)) result = -EBADF;
    if (role == EDO__WRITER && result > 0) edo__set_truncated(socket, false);
    EDO__TRACE(self->runtime, EDO__DEBUG, "%s socket %d: %s",
               role == EDO__READER ? "reads" : "writes", socket->descriptor, EDO__RESULT(result));
    return result;
}

EDO__INLINE ssize_t note_read(struct edo__socket *socket, size_t size, ssize_t result) {
    edo__set_drained(socket, result == -EAGAIN || (result > 0 && (size_t)result < size));
    return result;
}

static ssize_t attempt_transfer(const edo_task *self, struct edo__socket *socket,
                                enum edo__role role, const char *bytes, size_t size) {
    assert(size > 0);
    assert(size <= EDO__MAX_TRANSFER);
    if (EDO__UNLIKELY(socket->layered))
        return edo__layer_transfer(socket, role, &(struct iovec){(char *)bytes, size}, 1, false);
    const edo_network_provider *network = &self->runtime->providers.network;
    if (role == EDO__WRITER) return EDO__CALL(*network, try_write, socket->descriptor, bytes, size);
    if (edo__presumes_drained(self, socket)) return -EAGAIN;
    return note_read(socket, size,
                     EDO__CALL(*network, try_read, socket->descriptor, (char *)bytes, size));
}

EDO__OUTLINED ssize_t transfer_nonsocket(edo_task *self, struct edo__socket *socket,
                                         enum edo__role role, const char *bytes, size_t size) {
    if (socket->layered)
        return edo__layer_transfer(socket, role, &(struct iovec){(char *)bytes, size}, 1, true);
    for (bool polls_first = role == EDO__READER && edo__is_drained(socket);; polls_first = false) {
        ssize_t result = polls_first ? -EAGAIN : attempt_transfer(self, socket, role, bytes, size);
        if (result != -EAGAIN) return result;
        result = edo__socket_poll(socket, self, role == EDO__READER ? &readable : &writing);
        if (result >= 0 && !polls_first) result = edo__enter(self);
        if (result < 0) return result;
    }
}

/* One read or write, by the task that holds that role. A writer's bytes are never written to. */
EDO__INLINE ssize_t transfer(edo_task *self, struct edo__socket *socket, enum edo__role role,
                             const char *bytes, size_t size) {
    const edo_network_provider *network = &self->runtime->providers.network;
    assert(role == EDO__READER || role == EDO__WRITER);
    assert(size > 0);
    bool reading = role == EDO__READER;
    size = EDO__MIN(size, EDO__MAX_TRANSFER);
    if (EDO__UNLIKELY(socket->nonsocket))
        return finish_transfer(self, socket, role,
                               transfer_nonsocket(self, socket, role, bytes, size));
    ssize_t result = 0;
    do {
        struct edo__io io;
        edo_op *op = edo__io_begin(&io, self);
        result = reading ? EDO__CALL(*network, read, op, socket->descriptor, (char *)bytes, size)
                         : EDO__CALL(*network, write, op, socket->descriptor, bytes, size);
        if (result == EDO_PENDING)
            result = edo__socket_await(socket, &io, reading ? &readable : &writing);
        else if (!reading)
            edo__charge_bytes(self, result);
    } while (EDO__UNLIKELY(result == -EINTR));
    if (reading) note_read(socket, size, result);
    return finish_transfer(self, socket, role, result);
}

static ssize_t try_transfer(edo_stream *stream, enum edo__role role, const char *bytes,
                            size_t size) {
    if (!stream || !bytes) return -EINVAL;
    const edo_task *self = edo__self();
    struct edo__socket *socket = &stream->socket;
    ssize_t result = self->blocking ? -EPERM : edo__socket_acquire(socket, role);
    if (result < 0) return result;
    size = EDO__MIN(size, EDO__MAX_TRANSFER);
    if (size > 0)
        result =
            finish_transfer(self, socket, role, attempt_transfer(self, socket, role, bytes, size));
    edo__socket_release(socket, role);
    return result;
}

/* Ends each call that may wait. After an interrupted write a layer must not tell its peer, as TLS
 * does with close_notify, that the data is complete. */
EDO__INLINE ssize_t note_truncation(edo_stream *stream, enum edo__role role, ssize_t result) {
    if (role == EDO__WRITER && EDO__UNLIKELY(result == -ECANCELED || result == -ETIME) &&
        stream->socket.layered)
        edo__set_truncated(&stream->socket, true);
    return result;
}

EDO__INLINE int begin(edo_task *self, edo_stream *stream, enum edo__role role, const void *bytes) {
    if (!stream || !bytes) return -EINVAL;
    int rc = edo__network_enter(self);
    return rc < 0 ? rc : edo__socket_acquire(&stream->socket, role);
}

EDO__INLINE ssize_t transfer_some(edo_stream *stream, enum edo__role role, const void *bytes,
                                  size_t size) {
    edo_task *self = edo__self();
    int rc = begin(self, stream, role, bytes);
    if (rc < 0) return note_truncation(stream, role, rc);
    ssize_t result = size > 0 ? transfer(self, &stream->socket, role, bytes, size) : 0;
    edo__socket_release(&stream->socket, role);
    return note_truncation(stream, role, result);
}

/* Before each further transfer of one call. One that need not wait would not notice a close. */
static int enter_again(edo_task *self, struct edo__socket *socket) {
    return edo__socket_closed(socket) ? -EBADF : edo__enter(self);
}

/* Keeps the role throughout, so that no other task's bytes get in between. */
EDO__INLINE int transfer_all(edo_stream *stream, enum edo__role role, const char *bytes,
                             size_t size, size_t *progress) {
    edo_task *self = edo__self();
    size_t done = 0;
    int rc = begin(self, stream, role, bytes);
    if (rc == 0) {
        while (rc == 0 && done < size) {
            ssize_t moved = transfer(self, &stream->socket, role, bytes + done, size - done);
            if (moved <= 0) {
                rc = moved < 0 ? (int)moved : -ENODATA;
                break;
            }
            done += (size_t)moved;
            if (done < size) rc = enter_again(self, &stream->socket);
        }
        edo__socket_release(&stream->socket, role);
    }
    if (progress) *progress = done;
    return (int)note_truncation(stream, role, rc);
}

ssize_t edo_read(edo_stream *stream, void *buffer, size_t size) {
    return transfer_some(stream, EDO__READER, buffer, size);
}

ssize_t edo_write(edo_stream *stream, const void *data, size_t size) {
    return transfer_some(stream, EDO__WRITER, data, size);
}

ssize_t edo_try_read(edo_stream *stream, void *buffer, size_t size) {
    return try_transfer(stream, EDO__READER, buffer, size);
}

ssize_t edo_try_write(edo_stream *stream, const void *data, size_t size) {
    return try_transfer(stream, EDO__WRITER, data, size);
}

int edo_read_exact(edo_stream *stream, void *buffer, size_t size, size_t *done) {
    return transfer_all(stream, EDO__READER, buffer, size, done);
}

int edo_write_all(edo_stream *stream, const void *data, size_t size, size_t *done) {
    return transfer_all(stream, EDO__WRITER, data, size, done);
}

/* ---- Steps for other kinds of transfer ---- */

int edo__transfer_begin(edo_task *self, struct edo__socket *socket, enum edo__role role,
                        bool may_wait) {
    int rc = may_wait ? edo__network_enter(self) : self->blocking ? -EPERM : 0;
    return rc < 0 ? rc : edo__socket_acquire(socket, role);
}

int edo__transfer_await(edo_task *self, struct edo__socket *socket, enum edo__role role) {
    assert(!socket->layered);
    ssize_t events = edo__socket_poll(socket, self, role == EDO__READER ? &readable : &writing);
    return events < 0 ? (int)events : enter_again(self, socket);
}

ssize_t edo__transfer_end(edo_task *self, struct edo__socket *socket, enum edo__role role,
                          ssize_t result) {
    result = finish_transfer(self, socket, role, result);
    edo__socket_release(socket, role);
    return result;
}

/* ---- Vectors ---- */

/* What is left to transfer: the parts up to end, less the first `skip` bytes. */
struct vector {
    const struct iovec *parts, *end;
    size_t skip;
};

/* Passes over so many bytes, and then over empty parts. */
static void advance(struct vector *vector, size_t size) {
    vector->skip += size;
    while (vector->parts < vector->end && vector->skip >= vector->parts->iov_len)
        vector->skip -= vector->parts++->iov_len;
}

/* Takes up to `max` parts, counting from the first that is not empty. */
static int vector_init(struct vector *vector, const struct iovec *parts, size_t count, size_t max) {
    if (!parts || count > SSIZE_MAX / sizeof *parts) return -EINVAL;
    *vector = (struct vector){parts, parts + count, 0};
    advance(vector, 0);
    vector->end = vector->parts + EDO__MIN((size_t)(vector->end - vector->parts), max);
    size_t total = 0;
    for (const struct iovec *part = vector->parts; part < vector->end; part++) {
        if ((part->iov_len > 0 && !part->iov_base) || part->iov_len > SSIZE_MAX - total)
            return -EINVAL;
        total += part->iov_len;
    }
    return 0;
}

/* The caller's parts cannot be changed, so the rest of one that was begun goes by itself. */
static ssize_t transfer_vector(edo_task *self, struct edo__socket *socket, enum edo__role role,
                               const struct vector *vector, bool may_wait) {
    size_t count = EDO__MIN((size_t)(vector->end - vector->parts), IOV_MAX);
    if (count == 0) return 0;
    assert(vector->skip < vector->parts->iov_len);
    if (count > 1 && vector->skip == 0 && !socket->nonsocket) {
        struct msghdr message = {.msg_iov = (struct iovec *)vector->parts, .msg_iovlen = count};
        const struct edo__wait_ops *ops = role == EDO__READER ? &readable : &writing;
        return finish_transfer(self, socket, role,
                               edo__socket_message(socket, ops, &message, 0, may_wait));
    }
    if (socket->layered && vector->skip == 0)
        return finish_transfer(self, socket, role,
                               edo__layer_transfer(socket, role, vector->parts, count, may_wait));
    const char *bytes = (const char *)vector->parts->iov_base + vector->skip;
    size_t size = EDO__MIN(vector->parts->iov_len - vector->skip, EDO__MAX_TRANSFER);
    return may_wait ? transfer(self, socket, role, bytes, size)
                    : finish_transfer(self, socket, role,
                                      attempt_transfer(self, socket, role, bytes, size));
}

static ssize_t transfer_parts(edo_stream *stream, enum edo__role role, const struct iovec *parts,
                              size_t count, bool may_wait) {
    edo_task *self = edo__self();
    struct vector vector;
    ssize_t result = stream ? vector_init(&vector, parts, count, IOV_MAX) : -EINVAL;
    if (result == 0) result = edo__transfer_begin(self, &stream->socket, role, may_wait);
    if (result != 0) return note_truncation(stream, role, result);
    result = transfer_vector(self, &stream->socket, role, &vector, may_wait);
    edo__socket_release(&stream->socket, role);
    return note_truncation(stream, role, result);
}

ssize_t edo_readv(edo_stream *stream, const struct iovec *parts, size_t count) {
    return transfer_parts(stream, EDO__READER, parts, count, true);
}

ssize_t edo_writev(edo_stream *stream, const struct iovec *parts, size_t count) {
    return transfer_parts(stream, EDO__WRITER, parts, count, true);
}

ssize_t edo_try_readv(edo_stream *stream, const struct iovec *parts, size_t count) {
    return transfer_parts(stream, EDO__READER, parts, count, false);
}

ssize_t edo_try_writev(edo_stream *stream, const struct iovec *parts, size_t count) {
    return transfer_parts(stream, EDO__WRITER, parts, count, false);
}

static int write_vector(edo_task *self, struct edo__socket *socket, struct vector *vector,
                        size_t *done) {
    while (vector->parts < vector->end) {
        ssize_t moved = *done > 0 ? enter_again(self, socket) : 0;
        if (moved == 0) moved = transfer_vector(self, socket, EDO__WRITER, vector, true);
        if (moved <= 0) return moved < 0 ? (int)moved : -ENODATA;
        *done += (size_t)moved;
        advance(vector, (size_t)moved);
    }
    return 0;
}

int edo__write_all(edo_task *self, struct edo__socket *socket, const void *data, size_t size,
                   size_t *done) {
    const struct iovec part = {(void *)data, size};
    return write_vector(self, socket, &(struct vector){&part, &part + 1, 0}, done);
}

int edo_writev_all(edo_stream *stream, const struct iovec *parts, size_t count, size_t *done) {
    edo_task *self = edo__self();
    struct vector vector;
    size_t written = 0;
    int rc = vector_init(&vector, parts, count, SIZE_MAX);
    if (rc == 0) rc = begin(self, stream, EDO__WRITER, parts);
    if (rc == 0) {
        rc = write_vector(self, &stream->socket, &vector, &written);
        edo__socket_release(&stream->socket, EDO__WRITER);
    }
    if (done) *done = written;
    return (int)note_truncation(stream, EDO__WRITER, rc);
}

/* ---- The handle ---- */

int edo_stream_shutdown(edo_stream *stream) {
    if (!stream) return -EINVAL;
    edo_task *self = edo__self();
    if (self->blocking) return -EPERM;
    struct edo__socket *socket = &stream->socket;
    int rc = edo__socket_acquire(socket, EDO__ANY_USE);
    if (rc < 0) return rc;
    rc = socket->layered ? edo__layer_shutdown(stream)
         : socket->nonsocket
             ? -ENOTSOCK
             : EDO__CALL(self->runtime->providers.network, shutdown, socket->descriptor, SHUT_WR);
    if (rc == 0) edo__socket_end_sending(socket, &writing);
    EDO__TRACE(self->runtime, EDO__DEBUG, "shuts socket %d down: %s", socket->descriptor,
               EDO__RESULT(rc));
    edo__socket_release(socket, EDO__ANY_USE);
    return rc;
}

static void close_socket(edo_stream *stream) {
    if (edo__is_truncated(&stream->socket)) edo__reset_at_close(&stream->socket);
    edo__socket_close(&stream->socket);
}

void edo_stream_close(edo_stream *stream) {
    if (!stream || EDO__READ_LOCKED(&stream->socket, roles) & EDO__CLOSER) return;
    if (stream->socket.layered)
        edo__layer_close(stream);
    else
        close_socket(stream);
}

edo_stream *edo_stream_ref(edo_stream *stream) {
    if (stream) edo__ref(&stream->socket.refs);
    return stream;
}

void edo_stream_unref(edo_stream *stream) {
    if (!stream || !edo__unref(&stream->socket.refs)) return;
    if (stream->socket.layered) {
        edo__layer_release(stream);
        return;
    }
    close_socket(stream);
    edo_runtime_unref(stream->socket.runtime);
    edo__free(stream);
}
