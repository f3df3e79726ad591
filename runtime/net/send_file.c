/* Sending part of a file. The storage provider sends what it can without a copy, and the rest is
 * read and written. */
#include "runtime/fs/storage.h"
#include "runtime/net/linger.h"
#include "runtime/net/stream.h"
#include "runtime/util/alloc.h"

#include <edo/copy.h>

/* Copying less than SMALLEST_DIRECT costs less than the hand-over to a thread. A direct piece is
 * limited since it cannot be cancelled. */
enum { COPIED_PIECE = 64 << 10, SMALLEST_DIRECT = 256 << 10, DIRECT_PIECE = 2 << 20 };

struct sending {
    edo_task *self;
    struct edo__socket *socket;
    edo_file *file;
    uint64_t offset, end;
    char *buffer;
    bool direct; /* the provider has not declined yet */
};

static size_t next_piece(const struct sending *sending, size_t limit) {
    assert(sending->offset < sending->end);
    return (size_t)EDO__MIN(sending->end - sending->offset, limit);
}

/* The file has no user while the socket is waited for, so a slow peer does not hold its close up.
 */
static int send_directly(struct sending *sending) {
    edo_task *self = sending->self;
    size_t size = next_piece(sending, DIRECT_PIECE);
    int rc = edo__file_begin(self, sending->file);
    if (rc < 0) return rc;
    ssize_t sent = edo__file_end(self, sending->file, "sends",
                                 EDO__STORAGE(self, send, sending->file->descriptor,
                                              sending->socket->descriptor, size, sending->offset));
    if (sent == -EOPNOTSUPP) {
        sending->direct = false;
        return 0;
    }
    if (sent <= 0 && sent != -EAGAIN) return sent == 0 ? -ENODATA : (int)sent;
    if (sent > 0) {
        assert((size_t)sent <= size);
        sending->offset += (uint64_t)sent;
        edo__set_truncated(sending->socket, false);
    }
    return sent == (ssize_t)size ? 0 : edo__transfer_await(self, sending->socket, EDO__WRITER);
}

static int read_and_write(struct sending *sending) {
    size_t size = next_piece(sending, COPIED_PIECE);
    if (!sending->buffer) sending->buffer = edo__alloc(size); /* no later piece is larger */
    if (!sending->buffer) return -ENOMEM;
    ssize_t got = edo_file_read_at(sending->file, sending->buffer, size, sending->offset);
    if (got <= 0) return got == 0 ? -ENODATA : (int)got;
    size_t done = 0;
    int rc = edo__write_all(sending->self, sending->socket, sending->buffer, (size_t)got, &done);
    sending->offset += done;
    edo__charge_bytes(sending->self, (ssize_t)done);
    return rc;
}

static int send_pieces(struct sending *sending) {
    int rc = 0;
    while (rc == 0 && sending->offset < sending->end) {
        if (edo__socket_closed(sending->socket)) return -EBADF;
        bool large = sending->end - sending->offset >= SMALLEST_DIRECT;
        rc = (sending->direct && large ? send_directly : read_and_write)(sending);
    }
    return rc;
}

int edo_send_file(edo_stream *stream, edo_file *file, uint64_t offset, uint64_t size,
                  uint64_t *done) {
    if (done) *done = 0;
    if (!stream) return -EINVAL;
    struct edo__socket *socket = &stream->socket;
    struct sending sending = {.self = edo__self(),
                              .socket = socket,
                              .file = file,
                              .offset = offset,
                              .end = offset + size,
                              .direct = !socket->nonsocket};
    bool valid = file && size <= INT64_MAX && offset <= INT64_MAX - size;
    int rc = valid ? edo__transfer_begin(sending.self, socket, EDO__WRITER, true) : -EINVAL;
    if (rc == 0) {
        rc = send_pieces(&sending);
        edo__socket_release(socket, EDO__WRITER);
    }
    edo__free(sending.buffer);
    if (rc < 0 && rc != -EPERM && rc != -EBUSY) edo__set_truncated(socket, true);
    if (done) *done = sending.offset - offset;
    return rc;
}
