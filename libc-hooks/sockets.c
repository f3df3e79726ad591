/* The hooks of the BSD socket calls, and of pipes. */
#include "libc-hooks/sockets.h"

#include "libc-hooks/hook.h"

#define SIMULATED(call, ...) RESULT(edo__hooks->sockets->call(__VA_ARGS__))

/* For a call that would reach a new peer, which one of the host's sockets must not. */
static bool is_simulated_or_refused(int descriptor, const char *what) {
    if (descriptor >= 0 && descriptor < EDO__FIRST_SIMULATED && edo__in_world())
        edo__hooks->not_simulated(what);
    return edo__is_simulated(descriptor);
}
#define REACHES_OUT(call) is_simulated_or_refused(descriptor, #call " on a descriptor of the host")

/* ---- Making them ---- */

HOOK(int, socket, int family, int type, int protocol) {
    if (!edo__in_world()) return REAL(socket)(family, type, protocol);
    return SIMULATED(socket, family, type, protocol);
}

const void *const edo__sockets_hook = (const void *)edo__hook_socket;

HOOK(int, socketpair, int family, int type, int protocol, int *out) {
    if (!edo__in_world()) return REAL(socketpair)(family, type, protocol, out);
    return SIMULATED(socketpair, family, type, protocol, out);
}

HOOK(int, pipe2, int *out, int flags) {
    return edo__in_world() ? SIMULATED(pipe2, out, flags) : REAL(pipe2)(out, flags);
}

/* A sanitizer tries out addresses by writing from them to a pipe, with system calls of its own. */
HOOK(int, pipe, int *out) {
    if (!edo__in_world() || edo__is_in_sanitizer(__builtin_return_address(0)))
        return REAL(pipe)(out);
    return SIMULATED(pipe2, out, 0);
}

/* ---- Connections ---- */

HOOK(int, bind, int descriptor, const struct sockaddr *address, socklen_t size) {
    if (!REACHES_OUT(bind)) return REAL(bind)(descriptor, address, size);
    return SIMULATED(bind, descriptor, address, size);
}

HOOK(int, listen, int descriptor, int backlog) {
    if (!REACHES_OUT(listen)) return REAL(listen)(descriptor, backlog);
    return SIMULATED(listen, descriptor, backlog);
}

HOOK(int, accept4, int descriptor, struct sockaddr *address, socklen_t *size, int flags) {
    if (!REACHES_OUT(accept4)) return REAL(accept4)(descriptor, address, size, flags);
    return SIMULATED(accept4, descriptor, address, size, flags);
}

HOOK(int, accept, int descriptor, struct sockaddr *address, socklen_t *size) {
    if (!REACHES_OUT(accept)) return REAL(accept)(descriptor, address, size);
    return SIMULATED(accept4, descriptor, address, size, 0);
}

HOOK(int, connect, int descriptor, const struct sockaddr *address, socklen_t size) {
    if (!REACHES_OUT(connect)) return REAL(connect)(descriptor, address, size);
    return SIMULATED(connect, descriptor, address, size);
}

HOOK(int, shutdown, int descriptor, int how) {
    if (!edo__is_simulated(descriptor)) return REAL(shutdown)(descriptor, how);
    return SIMULATED(shutdown, descriptor, how);
}

HOOK(int, getsockname, int descriptor, struct sockaddr *address, socklen_t *size) {
    if (!edo__is_simulated(descriptor)) return REAL(getsockname)(descriptor, address, size);
    return SIMULATED(address, descriptor, false, address, size);
}

HOOK(int, getpeername, int descriptor, struct sockaddr *address, socklen_t *size) {
    if (!edo__is_simulated(descriptor)) return REAL(getpeername)(descriptor, address, size);
    return SIMULATED(address, descriptor, true, address, size);
}

HOOK(int, setsockopt, int descriptor, int level, int name, const void *value, socklen_t size) {
    if (!edo__is_simulated(descriptor))
        return REAL(setsockopt)(descriptor, level, name, value, size);
    return SIMULATED(setsockopt, descriptor, level, name, value, size);
}

HOOK(int, getsockopt, int descriptor, int level, int name, void *value, socklen_t *size) {
    if (!edo__is_simulated(descriptor))
        return REAL(getsockopt)(descriptor, level, name, value, size);
    return SIMULATED(getsockopt, descriptor, level, name, value, size);
}

HOOK(int, sockatmark, int descriptor) {
    if (edo__is_simulated(descriptor)) edo__hooks->not_simulated("sockatmark");
    return REAL(sockatmark)(descriptor);
}

/* ---- Sending ---- */

HOOK(ssize_t, sendmsg, int descriptor, const struct msghdr *message, int flags) {
    if (!REACHES_OUT(sendmsg)) return REAL(sendmsg)(descriptor, message, flags);
    return SIMULATED(sendmsg, descriptor, message, flags);
}

HOOK(ssize_t, sendto, int descriptor, const void *data, size_t size, int flags,
     const struct sockaddr *address, socklen_t address_size) {
    if (!REACHES_OUT(sendto))
        return REAL(sendto)(descriptor, data, size, flags, address, address_size);
    struct iovec part = {(void *)data, size};
    struct msghdr message = {(void *)address, address_size, &part, 1, .msg_flags = 0};
    return SIMULATED(sendmsg, descriptor, &message, flags);
}

HOOK(ssize_t, send, int descriptor, const void *data, size_t size, int flags) {
    if (!edo__is_simulated(descriptor)) return REAL(send)(descriptor, data, size, flags);
    return edo__hook_sendto(descriptor, data, size, flags, NULL, 0);
}

HOOK(int, sendmmsg, int descriptor, struct mmsghdr *messages, unsigned count, int flags) {
    if (!REACHES_OUT(sendmmsg)) return REAL(sendmmsg)(descriptor, messages, count, flags);
    if (count > 0 && !messages) return edo__hook_fails(EFAULT);
    for (unsigned i = 0; i < count; i++) {
        ssize_t size = SIMULATED(sendmsg, descriptor, &messages[i].msg_hdr, flags);
        if (size < 0) return i > 0 ? (int)i : -1;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}

/* ---- Receiving ---- */

HOOK(ssize_t, recvmsg, int descriptor, struct msghdr *message, int flags) {
    if (!edo__is_simulated(descriptor)) return REAL(recvmsg)(descriptor, message, flags);
    return SIMULATED(recvmsg, descriptor, message, flags);
}

HOOK(ssize_t, recvfrom, int descriptor, void *buffer, size_t size, int flags,
     struct sockaddr *address, socklen_t *address_size) {
    if (!edo__is_simulated(descriptor))
        return REAL(recvfrom)(descriptor, buffer, size, flags, address, address_size);
    if (address && !address_size) return edo__hook_fails(EFAULT);
    struct iovec part = {buffer, size};
    struct msghdr message = {address, address ? *address_size : 0, &part, 1, .msg_flags = 0};
    ssize_t result = SIMULATED(recvmsg, descriptor, &message, flags);
    if (result >= 0 && address) *address_size = message.msg_namelen;
    return result;
}

HOOK(ssize_t, recv, int descriptor, void *buffer, size_t size, int flags) {
    if (!edo__is_simulated(descriptor)) return REAL(recv)(descriptor, buffer, size, flags);
    return edo__hook_recvfrom(descriptor, buffer, size, flags, NULL, NULL);
}

HOOK(int, recvmmsg, int descriptor, struct mmsghdr *messages, unsigned count, int flags,
     struct timespec *timeout) {
    if (!edo__is_simulated(descriptor))
        return REAL(recvmmsg)(descriptor, messages, count, flags, timeout);
    if (timeout) edo__hooks->not_simulated("recvmmsg with a timeout");
    if (count > 0 && !messages) return edo__hook_fails(EFAULT);
    for (unsigned i = 0; i < count; i++) {
        int own = (flags & ~MSG_WAITFORONE) | (i > 0 && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0);
        ssize_t size = SIMULATED(recvmsg, descriptor, &messages[i].msg_hdr, own);
        if (size < 0) return i > 0 ? (int)i : -1;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}

/* libc's own reports a size beyond the room. */
HOOK(ssize_t, __recv_chk, int descriptor, void *buffer, size_t size, size_t room, int flags) {
    return size <= room ? edo__hook_recv(descriptor, buffer, size, flags)
                        : REAL(__recv_chk)(descriptor, buffer, size, room, flags);
}

HOOK(ssize_t, __recvfrom_chk, int descriptor, void *buffer, size_t size, size_t room, int flags,
     struct sockaddr *address, socklen_t *address_size) {
    if (size > room)
        return REAL(__recvfrom_chk)(descriptor, buffer, size, room, flags, address, address_size);
    return edo__hook_recvfrom(descriptor, buffer, size, flags, address, address_size);
}
