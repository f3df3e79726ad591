/* Makes a socket request's system call, which never blocks.
 *
 * The common ones are inline. The kernel's defences against speculation empty the CPU's stack of
 * return addresses, so each frame that is open during a system call costs a mispredicted return.
 * They also pass libc's wrappers by, which spend two locked instructions on pthread_cancel. */
#ifndef EDO_RUNTIME_REAL_SOCKET_CALL_H
#define EDO_RUNTIME_REAL_SOCKET_CALL_H

#include "runtime/real/descriptor.h"
#include "runtime/real/request.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Each argument is made as wide as a register, which syscall() relies on. */
#define EDO__SYSCALL(name, ...) edo__syscall(SYS_##name, (const long[6]){__VA_ARGS__})

EDO__INLINE ssize_t edo__syscall(long number, const long a[static 6]) {
    ssize_t result = TEMP_FAILURE_RETRY(syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]));
    return EDO__UNLIKELY(result < 0) ? -errno : result;
}

enum { EDO__SENDING = MSG_DONTWAIT | MSG_NOSIGNAL };

/* All of these give -EAGAIN where they would wait. A read sets *drained if it leaves no input. */
ssize_t edo__receive_from_any(int descriptor, void *buffer, size_t size, bool *drained);
ssize_t edo__write_nonsocket(int descriptor, const void *data, size_t size);
ssize_t edo__rare_socket_call(const struct edo__request *request);

EDO__INLINE ssize_t edo__receive(int fd, void *buffer, size_t size, bool *drained) {
    enum edo__file_type type = edo__type_of(fd);
    if (type == EDO__ANY_FILE || type == EDO__WATCHED)
        return edo__receive_from_any(fd, buffer, size, drained);
    ssize_t result = type == EDO__OWN_PIPE
                         ? EDO__SYSCALL(read, fd, (long)buffer, (long)size)
                         : EDO__SYSCALL(recvfrom, fd, (long)buffer, (long)size, MSG_DONTWAIT);
    *drained = result > 0 && (size_t)result < size;
    return result;
}

EDO__INLINE ssize_t edo__send(int fd, const void *data, size_t size) {
    ssize_t result = edo__type_of(fd) == EDO__OWN_PIPE
                         ? -ENOTSOCK
                         : EDO__SYSCALL(sendto, fd, (long)data, (long)size, EDO__SENDING);
    return result == -ENOTSOCK ? edo__write_nonsocket(fd, data, size) : result;
}

/* Such a message needs no header, which the kernel is slow to copy. */
static inline bool edo__is_plain(const struct msghdr *message) {
    return message->msg_iovlen == 1 && message->msg_controllen == 0;
}

EDO__INLINE ssize_t edo__receive_message(int fd, struct msghdr *message, int flags) {
    flags |= MSG_DONTWAIT;
    if (!edo__is_plain(message) || !(flags & MSG_TRUNC))
        return EDO__SYSCALL(recvmsg, fd, (long)message, flags);
    const struct iovec *part = message->msg_iov;
    ssize_t result = EDO__SYSCALL(recvfrom, fd, (long)part->iov_base, (long)part->iov_len, flags,
                                  (long)message->msg_name, (long)&message->msg_namelen);
    message->msg_flags = result > (ssize_t)part->iov_len ? MSG_TRUNC : 0;
    return result;
}

EDO__INLINE ssize_t edo__send_message(int fd, const struct msghdr *message) {
    if (!edo__is_plain(message)) return EDO__SYSCALL(sendmsg, fd, (long)message, EDO__SENDING);
    const struct iovec *part = message->msg_iov;
    return EDO__SYSCALL(sendto, fd, (long)part->iov_base, (long)part->iov_len, EDO__SENDING,
                        message->msg_namelen ? (long)message->msg_name : 0, message->msg_namelen);
}

EDO__INLINE ssize_t edo__socket_call(const struct edo__request *request, bool *drained) {
    int fd = request->descriptor;
    switch (request->kind) {
    case EDO__RECEIVE:
        return edo__receive(fd, request->receive.buffer, request->receive.size, drained);
    case EDO__SEND: return edo__send(fd, request->send.data, request->send.size);
    case EDO__RECEIVE_MESSAGE:
        return edo__receive_message(fd, request->receive_message.message,
                                    request->receive_message.flags);
    case EDO__SEND_MESSAGE: return edo__send_message(fd, request->send_message.message);
    default: return edo__rare_socket_call(request);
    }
}

#endif
