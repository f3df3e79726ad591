/* Sends and receives on sockets and pipes, and raises SIGPIPE. */
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/libc.h"
#include "runtime/sim/posix/socket.h"

#include <limits.h>
#include <stdio.h>

/* Linux itself ignores the flags that belong to the other direction. */
#define KNOWN_FLAGS                                                                              \
    (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_PEEK | MSG_TRUNC | MSG_WAITALL | MSG_MORE | MSG_CONFIRM | \
     MSG_EOR | MSG_DONTROUTE | MSG_CMSG_CLOEXEC)

/* ---- One try ---- */

struct transfer {
    struct edo__posix_socket *socket;
    struct msghdr *message;
    int flags;
    size_t size, done;
    size_t control_size; /* to send with the first byte, or the room for what comes */
    bool tells_flags;    /* it is a recvmsg on a Unix socket, which may give MSG_CTRUNC */
};

static struct transfer transfer_of(struct edo__posix_socket *socket, struct msghdr *message,
                                   int flags) {
    struct transfer transfer = {socket, message, .flags = flags};
    if (socket->inner->family == AF_UNIX) transfer.control_size = message->msg_controllen;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        transfer.size += EDO__MIN(message->msg_iov[i].iov_len, EDO__MAX_TRANSFER - transfer.size);
    return transfer;
}

/* What is left of the part that a stream's transfer has come to. */
static struct iovec rest_of(const struct transfer *transfer) {
    assert(transfer->done < transfer->size); /* or the loop would run past the last part */
    const struct iovec *part = transfer->message->msg_iov;
    size_t skipped = transfer->done;
    for (; skipped >= part->iov_len; part++) skipped -= part->iov_len;
    return (struct iovec){part->iov_base ? (char *)part->iov_base + skipped : NULL,
                          part->iov_len - skipped};
}

static ssize_t try_stream(const struct transfer *transfer, bool sends) {
    assert(!edo__is_datagram(transfer->socket));
    struct edo__posix_socket *socket = transfer->socket;
    if (socket->connecting) return -EAGAIN;
    if (socket->error) return edo__take_connect_error(socket);
    if (socket->failed && !sends) return 0;
    struct iovec rest = {0};
    struct msghdr message = {.msg_iov = transfer->message->msg_iov, transfer->message->msg_iovlen};
    if (transfer->done > 0) {
        rest = rest_of(transfer);
        message = (struct msghdr){.msg_iov = &rest, 1};
    }
    if (!sends || transfer->done == 0) {
        message.msg_control = transfer->message->msg_control;
        message.msg_controllen = transfer->control_size;
    }
    int flags = sends ? 0 : transfer->flags & (MSG_PEEK | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (!sends && (message.msg_iovlen != 1 || flags || transfer->tells_flags)) {
        ssize_t size = EDO__NETWORK(try_receive_message, socket->number, &message, flags);
        if (size >= 0 && socket->inner->family == AF_UNIX) {
            transfer->message->msg_controllen = message.msg_controllen;
            transfer->message->msg_flags = message.msg_flags;
        }
        return size;
    }
    if (message.msg_iovlen != 1 || message.msg_controllen > 0)
        return EDO__NETWORK(try_send_message, socket->number, &message);
    const struct iovec *only = message.msg_iov;
    return sends ? EDO__NETWORK(try_write, socket->number, only->iov_base, only->iov_len)
                 : EDO__NETWORK(try_read, socket->number, only->iov_base, only->iov_len);
}

/* ---- Sending ---- */

static ssize_t send_datagram(struct edo__posix_socket *socket, const struct msghdr *message) {
    struct edo__sim_socket *inner = socket->inner;
    int rc = edo__bind_if_unbound(socket);
    if (rc < 0) return rc == -EADDRINUSE ? -EAGAIN : rc; /* as Linux's inet_autobind */
    if (!message->msg_name && inner->protocol->address(inner, true, &(edo_address){0}) < 0)
        return -EDESTADDRREQ;
    if (socket->stopped_writing) {
        rc = inner->protocol->take_error(inner);
        return rc < 0 ? rc : -EPIPE;
    }
    ssize_t size = EDO__NETWORK(try_send_message, socket->number, message);
    if (size >= 0)
        edo__notify_ready(&socket->description, POLLOUT); /* the send buffer is empty again */
    return size;
}

/* Only the connected peer's queue has an event for its senders. */
static ssize_t send_unix_datagram(struct edo__posix_socket *socket, const struct msghdr *message,
                                  edo_instant until) {
    for (;;) {
        if (socket->stopped_writing) return -EPIPE;
        ssize_t size = EDO__NETWORK(try_send_message, socket->number, message);
        if (size != -EAGAIN || edo_now() >= until) return size;
        if (edo__handler_is_due()) return edo__unless_interrupted(-EAGAIN, until);
        edo__await_ready("room for a datagram", &socket->description,
                         message->msg_name ? 0 : POLLOUT,
                         message->msg_name ? EDO__MIN(until, edo_after(EDO__RETRY_AFTER)) : until);
    }
}

/* An error that comes after some bytes have moved is left for the next call. */
static bool error_is_next(const struct transfer *transfer) {
    return transfer->done > 0 && edo__events_of(&transfer->socket->description) & POLLERR;
}

static ssize_t send_stream(struct transfer *transfer, edo_instant until) {
    struct edo__posix_socket *socket = transfer->socket;
    while (!error_is_next(transfer)) {
        ssize_t sent = try_stream(transfer, true);
        if (sent == -EAGAIN && transfer->size == 0 && !socket->connecting) return 0;
        if (sent == -EAGAIN && until &&
            edo__await_ready("room to send", &socket->description, POLLOUT, until))
            continue;
        if (sent < 0 && transfer->done == 0) return sent;
        if (sent < 0) break;
        transfer->done += (size_t)sent;
        if (transfer->done == transfer->size) break;
        if (until) continue;
        /* If a fault cut it short there is room, and no later edge would say so. */
        edo__notify_ready(&socket->description, POLLOUT);
        break;
    }
    return (ssize_t)transfer->done;
}

static ssize_t send_message(struct edo__posix_socket *socket, struct msghdr message, int flags) {
    edo_instant until = edo__socket_deadline(socket, socket->options.send_timeout, flags);
    edo__begin_blocking_call();
    if (edo__is_udp(socket)) return send_datagram(socket, &message);
    if (edo__is_datagram(socket)) return send_unix_datagram(socket, &message, until);
    struct transfer transfer = transfer_of(socket, &message, flags);
    bool is_pipe = socket->inner->family == AF_UNSPEC;
    if (is_pipe && transfer.size == 0) return 0;
    ssize_t result = send_stream(&transfer, until);
    bool broken =
        result == -EPIPE || (is_pipe && transfer.done < transfer.size && error_is_next(&transfer));
    if (broken && !(flags & MSG_NOSIGNAL)) edo__raise_broken_pipe();
    return result == -EAGAIN ? edo__unless_interrupted(-EAGAIN, until) : result;
}

/* ---- Receiving ---- */

static ssize_t receive_datagram(const struct transfer *transfer, edo_instant until) {
    struct edo__posix_socket *socket = transfer->socket;
    ssize_t datagram_size = 0;
    int flags = MSG_TRUNC | (transfer->flags & (MSG_PEEK | MSG_CMSG_CLOEXEC));
    transfer->message->msg_controllen = transfer->control_size;
    while ((datagram_size = EDO__NETWORK(try_receive_message, socket->number, transfer->message,
                                         flags)) == -EAGAIN &&
           until) {
        if (socket->stopped_reading) {
            transfer->message->msg_namelen = 0;
            transfer->message->msg_controllen = 0;
            return 0;
        }
        if (!edo__await_ready("a datagram", &socket->description, POLLIN, until)) break;
    }
    if (datagram_size <= (ssize_t)transfer->size) return datagram_size;
    transfer->message->msg_flags |= MSG_TRUNC;
    return transfer->flags & MSG_TRUNC ? datagram_size : (ssize_t)transfer->size;
}

static bool await_bytes(struct edo__posix_socket *socket, edo_instant until) {
    return until && edo__await_ready("bytes to receive", &socket->description, POLLIN, until);
}

/* A peek always starts at the first byte, so it cannot gather. */
static void await_all_to_peek(const struct transfer *transfer, edo_instant until) {
    struct edo__posix_socket *socket = transfer->socket;
    while ((size_t)socket->inner->protocol->unread(socket->inner) < transfer->size &&
           !(edo__events_of(&socket->description) & (POLLRDHUP | POLLHUP)) &&
           await_bytes(socket, until)) {
    }
}

static bool was_cut_short(const struct transfer *transfer) {
    struct edo__sim_socket *inner = transfer->socket->inner;
    if (transfer->done == transfer->size) return false;
    if (transfer->flags & MSG_PEEK) return (size_t)inner->protocol->unread(inner) > transfer->done;
    return (inner->protocol->events(inner) & (POLLIN | POLLRDHUP)) == POLLIN;
}

static bool met_descriptors(const struct transfer *transfer) {
    return transfer->message->msg_controllen > 0 || transfer->message->msg_flags & MSG_CTRUNC;
}

static ssize_t receive_stream(struct transfer *transfer, edo_instant until) {
    struct edo__posix_socket *socket = transfer->socket;
    struct edo__sim_socket *inner = socket->inner;
    bool wants_all = transfer->flags & MSG_WAITALL;
    bool peeks = transfer->flags & MSG_PEEK;
    if (wants_all && peeks && edo__is_tcp(socket)) await_all_to_peek(transfer, until);
    do {
        if (error_is_next(transfer) && inner->protocol->unread(inner) == 0) break;
        ssize_t size = try_stream(transfer, false);
        if (size == -EAGAIN && await_bytes(socket, until)) continue;
        if (size <= 0) return transfer->done > 0 ? (ssize_t)transfer->done : size;
        transfer->done += (size_t)size;
    } while (transfer->done == 0 || (wants_all && !peeks && transfer->done < transfer->size &&
                                     !met_descriptors(transfer)));
    /* A fault's short read imitates bytes that arrived just after the read, which epoll would
     * report as a new edge. */
    if (edo__is_tcp(socket) && was_cut_short(transfer))
        edo__notify_ready(&socket->description, POLLIN);
    return (ssize_t)transfer->done;
}

static ssize_t receive_message(struct transfer transfer) {
    struct edo__posix_socket *socket = transfer.socket;
    edo_instant until =
        edo__socket_deadline(socket, socket->options.receive_timeout, transfer.flags);
    edo__begin_blocking_call();
    transfer.message->msg_flags = 0;
    transfer.message->msg_controllen = 0;
    if (!edo__is_datagram(socket)) transfer.message->msg_namelen = 0;
    ssize_t result = edo__is_datagram(socket) ? receive_datagram(&transfer, until)
                                              : receive_stream(&transfer, until);
    return result == -EAGAIN ? edo__unless_interrupted(-EAGAIN, until) : result;
}

/* ---- The calls ---- */

ssize_t edo__socket_read(struct edo__description *description, const struct iovec *parts,
                         size_t count, off_t offset) {
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    struct msghdr message = {.msg_iov = (struct iovec *)parts, count};
    struct transfer transfer = transfer_of(edo__as_socket_or_pipe(description), &message, 0);
    return transfer.size == 0 ? 0 : receive_message(transfer);
}

ssize_t edo__socket_write(struct edo__description *description, const struct iovec *parts,
                          size_t count, off_t offset) {
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    struct msghdr message = {.msg_iov = (struct iovec *)parts, count};
    return send_message(edo__as_socket_or_pipe(description), message, 0);
}

static int check_message(const struct msghdr *message, int flags, bool discards) {
    if (flags & ~KNOWN_FLAGS) {
        char what[64];
        (void)snprintf(what, sizeof what, "a transfer with the MSG_ flags %#x",
                       flags & ~KNOWN_FLAGS);
        edo__not_simulated(what);
    }
    if (!message || (message->msg_iovlen > 0 && !message->msg_iov)) return -EFAULT;
    if (message->msg_iovlen > IOV_MAX) return -EMSGSIZE;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        if (message->msg_iov[i].iov_len > 0 && !message->msg_iov[i].iov_base && !discards)
            return -EFAULT;
    }
    return 0;
}

static ssize_t send_checked(int descriptor, const struct msghdr *message, int flags) {
    EDO__POSIX_SOCKET(socket, descriptor);
    int rc = check_message(message, flags, false);
    if (rc != 0) return rc;
    if (message->msg_controllen > 0 && socket->inner->family != AF_UNIX)
        edo__not_simulated("sendmsg with control data, except on a Unix socket,");
    if (message->msg_controllen > 0 && !message->msg_control) return -EFAULT;
    if (flags & MSG_MORE && edo__is_udp(socket)) edo__not_simulated("MSG_MORE on a UDP socket");
    edo__libc_accesses_parts(message->msg_iov, message->msg_iovlen, EDO__MOST_CHECKED_OUTPUT,
                             false);
    return send_message(socket, *message, flags);
}

ssize_t edo__sendmsg(int descriptor, const struct msghdr *message, int flags) {
    return EDO__INTERRUPTIBLE(send_checked(descriptor, message, flags));
}

static ssize_t receive_checked(int descriptor, struct msghdr *message, int flags) {
    EDO__POSIX_SOCKET(socket, descriptor);
    bool discards = flags & MSG_TRUNC && edo__is_tcp(socket);
    int rc = check_message(message, flags, discards);
    if (rc != 0) return rc;
    struct transfer transfer = transfer_of(socket, message, flags);
    if (!message->msg_control) transfer.control_size = 0;
    transfer.tells_flags = socket->inner->family == AF_UNIX;
    struct msghdr given = *message;
    ssize_t size = receive_message(transfer);
    if (size < 0) *message = given; /* for the next try */
    if (size > 0 && !discards)
        edo__libc_accesses_parts(message->msg_iov, message->msg_iovlen, (size_t)size, true);
    return size;
}

ssize_t edo__recvmsg(int descriptor, struct msghdr *message, int flags) {
    return EDO__INTERRUPTIBLE(receive_checked(descriptor, message, flags));
}
