/* A pipe or terminal of the program's shares O_NONBLOCK with every process that has the same open
 * file, a shell for instance. So edo leaves that as it is, and polls before each transfer. */
#include "runtime/real/socket_call.h"

#include "runtime/real/completion.h"
#include "runtime/util/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#define RESULT_OF(call) edo__errno_result((int)TEMP_FAILURE_RETRY(call))

struct edo__descriptor edo__descriptors[EDO__DESCRIPTORS];

static ssize_t poll_now(int descriptor, short events) {
    struct pollfd asked = {descriptor, events, 0};
    ssize_t rc = RESULT_OF(poll(&asked, 1, 0));
    if (rc < 0) return rc;
    if (asked.revents & POLLNVAL) return -EBADF;
    return asked.revents ? asked.revents : -EAGAIN;
}

/* 0 if the descriptor has O_NONBLOCK. Otherwise poll()'s events, after which a write of up to
 * PIPE_BUF bytes does not block, or an error such as -EAGAIN. */
static ssize_t check_ready(int descriptor, short events) {
    int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY)) return -EBADF;
    return flags & O_NONBLOCK ? 0 : poll_now(descriptor, events);
}

/* A socket tells with a flag when a read has stopped at a boundary. */
ssize_t edo__receive_from_any(int descriptor, void *buffer, size_t size, bool *drained) {
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, size}, .msg_iovlen = 1};
    ssize_t result = EDO__SYSCALL(recvmsg, descriptor, (long)&message, MSG_DONTWAIT);
    *drained = result > 0 && (size_t)result < size && message.msg_flags == 0;
    if (result != -ENOTSOCK) return result;
    result = check_ready(descriptor, POLLIN);
    return result < 0 ? result : EDO__SYSCALL(read, descriptor, (long)buffer, (long)size);
}

ssize_t edo__write_nonsocket(int descriptor, const void *data, size_t size) {
    ssize_t ready =
        edo__type_of(descriptor) == EDO__OWN_PIPE ? 0 : check_ready(descriptor, POLLOUT);
    if (ready < 0) return ready;
    return edo__write_nosigpipe(descriptor, data, ready == 0 ? size : EDO__MIN(size, PIPE_BUF));
}

/* A repeated connect() gives the outcome of the first. */
ssize_t edo__rare_socket_call(const struct edo__request *request) {
    int fd = request->descriptor;
    if (request->kind == EDO__POLL) return poll_now(fd, request->poll.events);
    if (request->kind == EDO__ACCEPT)
        return edo__set_type(RESULT_OF(accept4(fd, NULL, NULL, EDO__SOCKET_FLAGS)),
                             edo__type_of(fd) == EDO__TCP_SOCKET ? EDO__TCP_SOCKET : EDO__ANY_FILE);
    assert(request->kind == EDO__CONNECT);
    ssize_t result = edo__completion_result(
        EDO__CONNECT, false,
        RESULT_OF(connect(fd, request->connect.address, request->connect.size)));
    return result == EDO_PENDING ? -EAGAIN : result;
}
