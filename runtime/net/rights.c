/* Passes descriptors over a Unix stream, as SCM_RIGHTS.
 *
 * Linux closes the descriptors for which a receiver has no number free, and the sender may have had
 * the only other copy. So a receive first peeks, which gives it copies, and takes the bytes only
 * once it has them all. */
#include "runtime/net/cmsg.h"
#include "runtime/net/sockopt.h"
#include "runtime/net/stream.h"

#include <edo/unix.h>

#include <unistd.h>

/* With room for what SO_PASSCRED and SO_PASSSEC bring, which comes first. */
enum { CONTROL_SPACE = CMSG_SPACE(EDO_MAX_PASSED * sizeof(int)) + 512 };

/* TCP would send the bytes, and drop the descriptors without a word. */
static int check_family(struct edo__socket *socket) {
    if (atomic_load_explicit(&socket->known_unix, memory_order_relaxed)) return 0;
    int family = AF_UNSPEC;
    int rc = EDO__CALL(*edo__network_of(socket), get_option, socket->descriptor, SOL_SOCKET,
                       SO_DOMAIN, &family, &(socklen_t){sizeof family});
    if (rc < 0 || family != AF_UNIX) return rc < 0 ? rc : -EOPNOTSUPP;
    /* Relaxed, here and above: it publishes nothing. */
    atomic_store_explicit(&socket->known_unix, true, memory_order_relaxed);
    return 0;
}

static int begin(edo_task *self, struct edo__socket *socket, enum edo__role role, bool may_wait) {
    int rc = edo__transfer_begin(self, socket, role, may_wait);
    if (rc < 0) return rc;
    rc = socket->layered ? -EOPNOTSUPP : check_family(socket);
    if (rc < 0) edo__socket_release(socket, role);
    return rc;
}

/* ---- Sending ---- */

static ssize_t send_descriptors(edo_stream *stream, const void *data, size_t size,
                                const int *descriptors, size_t count, bool may_wait) {
    if (!stream || !data || size == 0 || !descriptors || count > EDO_MAX_PASSED) return -EINVAL;
    edo_task *self = edo__self();
    struct edo__socket *socket = &stream->socket;
    ssize_t result = begin(self, socket, EDO__WRITER, may_wait);
    if (result < 0) return result;
    _Alignas(struct cmsghdr) char control[CONTROL_SPACE];
    struct iovec part = {(void *)data, EDO__MIN(size, EDO__MAX_TRANSFER)};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control};
    edo__cmsg_add(&message, SOL_SOCKET, SCM_RIGHTS, descriptors, count * sizeof(int));
    assert(message.msg_controllen <= sizeof control);
    do result = EDO__CALL(*edo__network_of(socket), try_send_message, socket->descriptor, &message);
    while (result == -EAGAIN && may_wait &&
           (result = edo__transfer_await(self, socket, EDO__WRITER)) == 0);
    return edo__transfer_end(self, socket, EDO__WRITER, result);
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
    if (!stream || !buffer || size == 0 || !descriptors || !count) return -EINVAL;
    edo_task *self = edo__self();
    struct edo__socket *socket = &stream->socket;
    ssize_t result = begin(self, socket, EDO__READER, may_wait);
    if (result < 0) return result;
    struct iovec into = {buffer, EDO__MIN(size, EDO__MAX_TRANSFER)};
    do result = take(socket, into, descriptors, capacity, count);
    while (result == -EAGAIN && may_wait &&
           (result = edo__transfer_await(self, socket, EDO__READER)) == 0);
    return edo__transfer_end(self, socket, EDO__READER, result);
}

ssize_t edo_unix_recv_descriptors(edo_stream *stream, void *buffer, size_t size, int *descriptors,
                                  size_t capacity, size_t *count) {
    return receive_descriptors(stream, buffer, size, descriptors, capacity, count, true);
}

ssize_t edo_unix_try_recv_descriptors(edo_stream *stream, void *buffer, size_t size,
                                      int *descriptors, size_t capacity, size_t *count) {
    return receive_descriptors(stream, buffer, size, descriptors, capacity, count, false);
}
