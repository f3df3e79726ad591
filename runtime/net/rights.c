/* Passes descriptors over a Unix stream, as SCM_RIGHTS.
 *
 * Linux closes the descriptors for which a receiver has no number free, and the sender may have had
 * the only other copy. So a receive first peeks, which gives it copies, and takes the bytes only
 * once it has them all. */
#include "runtime/net/cmsg.h"
#include "runtime/net/layer.h"
#include "runtime/net/linger.h"
#include "runtime/net/sockopt.h"
#include "runtime/task/trace.h"

#include <edo/unix.h>

#include <poll.h>
#include <unistd.h>

/* With room for what SO_PASSCRED and SO_PASSSEC bring, which comes first. */
enum { CONTROL_SPACE = CMSG_SPACE(EDO_MAX_PASSED * sizeof(int)) + 512 };

/* Takes the role. TCP would send the bytes, and drop the descriptors without a word. */
static int begin(edo_stream *stream, enum edo__role role, bool may_wait) {
    edo_task *self = edo__self();
    struct edo__socket *socket = &stream->socket;
    int rc = may_wait ? edo__network_enter(self) : self->blocking ? -EPERM : 0;
    if (rc == 0) rc = socket->layered ? -EOPNOTSUPP : edo__socket_acquire(socket, role);
    if (rc < 0) return rc;
    int family = AF_UNSPEC;
    rc = EDO__CALL(*edo__network_of(socket), get_option, socket->descriptor, SOL_SOCKET, SO_DOMAIN,
                   &family, &(socklen_t){sizeof family});
    if (rc == 0 && family != AF_UNIX) rc = -EOPNOTSUPP;
    if (rc < 0) edo__socket_release(socket, role);
    return rc;
}

/* Gives -EAGAIN when it is time to try again. */
static ssize_t await_ready(struct edo__socket *socket, const struct edo__wait_ops *ops) {
    ssize_t rc = edo__socket_poll(socket, edo__self(), ops);
    if (rc >= 0) rc = edo__socket_closed(socket) ? -EBADF : edo__enter(edo__self());
    return rc < 0 ? rc : -EAGAIN;
}

static ssize_t end(struct edo__socket *socket, enum edo__role role, ssize_t result) {
    if (result <= 0 && edo__socket_closed(socket)) result = -EBADF;
    EDO__TRACE(socket->runtime, EDO__DEBUG, "%s descriptors on socket %d: %s",
               role == EDO__READER ? "receives" : "sends", socket->descriptor, EDO__RESULT(result));
    edo__socket_release(socket, role);
    return result;
}

/* ---- Sending ---- */

static ssize_t send_descriptors(edo_stream *stream, const void *data, size_t size,
                                const int *descriptors, size_t count, bool may_wait) {
    if (!stream || !data || size == 0 || !descriptors || count > EDO_MAX_PASSED) return -EINVAL;
    ssize_t result = begin(stream, EDO__WRITER, may_wait);
    if (result < 0) return result;
    struct edo__socket *socket = &stream->socket;
    _Alignas(struct cmsghdr) char control[CONTROL_SPACE];
    struct iovec part = {(void *)data, EDO__MIN(size, EDO__MAX_TRANSFER)};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control};
    edo__cmsg_add(&message, SOL_SOCKET, SCM_RIGHTS, descriptors, count * sizeof(int));
    assert(message.msg_controllen <= sizeof control);
    do result = EDO__CALL(*edo__network_of(socket), try_send_message, socket->descriptor, &message);
    while (result == -EAGAIN && may_wait &&
           (result = await_ready(socket, edo__stream_writing)) == -EAGAIN);
    if (result > 0) edo__set_truncated(socket, false);
    return end(socket, EDO__WRITER, result);
}

ssize_t edo_unix_send_descriptors(edo_stream *stream, const void *data, size_t size,
                                  const int *descriptors, size_t count) {
    return send_descriptors(stream, data, size, descriptors, count, true);
}

ssize_t edo_unix_try_send_descriptors(edo_stream *stream, const void *data, size_t size,
                                      const int *descriptors, size_t count) {
    return send_descriptors(stream, data, size, descriptors, count, false);
}

/* ---- Receiving ---- */

static size_t count_of(const struct cmsghdr *rights) {
    return rights ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
}

/* They are descriptors of the program's, which no provider has seen. */
static void close_all(const struct cmsghdr *rights) {
    for (size_t i = 0; i < count_of(rights); i++) {
        int descriptor = -1;
        memcpy(&descriptor, CMSG_DATA(rights) + i * sizeof(int), sizeof(int));
        close(descriptor);
    }
}

static ssize_t take(struct edo__socket *socket, struct iovec buffer, int *descriptors,
                    size_t capacity, size_t *count) {
    const edo_network_provider *network = edo__network_of(socket);
    _Alignas(struct cmsghdr) char control[CONTROL_SPACE];
    struct msghdr message = {.msg_iov = &buffer,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t size = EDO__CALL(*network, try_receive_message, socket->descriptor, &message,
                             MSG_PEEK | MSG_CMSG_CLOEXEC);
    if (size == 0) *count = 0;
    if (size <= 0) return size;
    const struct cmsghdr *rights = edo__cmsg_find(&message, SOL_SOCKET, SCM_RIGHTS, 0);
    if (message.msg_flags & MSG_CTRUNC) {
        close_all(rights);
        return -EMFILE;
    }
    /* A peek that fills its buffer may bring the descriptors of later bytes. This has room only for
     * what precedes descriptors, so MSG_CTRUNC tells whether these bytes had them. */
    buffer.iov_len = (size_t)size;
    message.msg_controllen = rights ? (size_t)((const char *)rights - control) : 0;
    size = EDO__CALL(*network, try_receive_message, socket->descriptor, &message, 0);
    size_t came = size > 0 && message.msg_flags & MSG_CTRUNC ? count_of(rights) : 0;
    assert(came <= EDO_MAX_PASSED);
    if (came > capacity) size = -EMSGSIZE;
    if (came > 0 && size > 0)
        memcpy(descriptors, CMSG_DATA(rights), came * sizeof(int));
    else
        close_all(rights);
    if (size >= 0) *count = came;
    return size;
}

static ssize_t receive_descriptors(edo_stream *stream, void *buffer, size_t size, int *descriptors,
                                   size_t capacity, size_t *count, bool may_wait) {
    static const struct edo__wait_ops readable =
        EDO__ON_SOCKET("bytes to read", edo__socket_attempt_poll, POLLIN | POLLRDHUP);
    if (!stream || !buffer || size == 0 || !descriptors || !count) return -EINVAL;
    ssize_t result = begin(stream, EDO__READER, may_wait);
    if (result < 0) return result;
    struct edo__socket *socket = &stream->socket;
    struct iovec into = {buffer, EDO__MIN(size, EDO__MAX_TRANSFER)};
    do result = take(socket, into, descriptors, capacity, count);
    while (result == -EAGAIN && may_wait && (result = await_ready(socket, &readable)) == -EAGAIN);
    return end(socket, EDO__READER, result);
}

ssize_t edo_unix_recv_descriptors(edo_stream *stream, void *buffer, size_t size, int *descriptors,
                                  size_t capacity, size_t *count) {
    return receive_descriptors(stream, buffer, size, descriptors, capacity, count, true);
}

ssize_t edo_unix_try_recv_descriptors(edo_stream *stream, void *buffer, size_t size,
                                      int *descriptors, size_t capacity, size_t *count) {
    return receive_descriptors(stream, buffer, size, descriptors, capacity, count, false);
}
