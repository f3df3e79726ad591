/* The hooks of the BSD socket calls, and of pipes. */
#include "libc-hooks/sockets.h"

#include "libc-hooks/hook.h"

#define SIMULATED(call, ...) RESULT(edo__hooks->sockets->call(__VA_ARGS__))

/* For a call that could reach a new peer. On a real socket, that fails the run. */
static bool is_simulated_or_refused(int descriptor, const char *what) {
    if (edo__is_hosts(descriptor)) edo__hooks->not_simulated(what);
    return edo__is_simulated(descriptor);
}
#define SIMULATED_OR_REFUSED(call) \
    is_simulated_or_refused(descriptor, #call " on a descriptor of the host")

/* ---- Making them ---- */

HOOK(STRONG, int, socket, int family, int type, int protocol) {
    if (!edo__io_is_simulated()) return REAL(socket)(family, type, protocol);
    return SIMULATED(socket, family, type, protocol);
}
SYSCALL(socket)

HOOK(STRONG, int, socketpair, int family, int type, int protocol, int *out) {
    if (!edo__io_is_simulated()) return REAL(socketpair)(family, type, protocol, out);
    return SIMULATED(socketpair, family, type, protocol, out);
}
SYSCALL(socketpair)

HOOK(STRONG, int, pipe2, int *out, int flags) {
    return edo__io_is_simulated() ? SIMULATED(pipe2, out, flags) : REAL(pipe2)(out, flags);
}
SYSCALL(pipe2)

HOOK(STRONG, int, pipe, int *out) {
    UNHOOKED_FOR_SANITIZERS();
    return edo__io_is_simulated() ? SIMULATED(pipe2, out, 0) : REAL(pipe)(out);
}
X86_64_ONLY(SYSCALL(pipe))

/* ---- Connections ---- */

HOOK(STRONG, int, bind, int descriptor, const struct sockaddr *address, socklen_t size) {
    if (!SIMULATED_OR_REFUSED(bind)) return REAL(bind)(descriptor, address, size);
    return SIMULATED(bind, descriptor, address, size);
}
SYSCALL(bind)

HOOK(STRONG, int, listen, int descriptor, int backlog) {
    if (!SIMULATED_OR_REFUSED(listen)) return REAL(listen)(descriptor, backlog);
    return SIMULATED(listen, descriptor, backlog);
}
SYSCALL(listen)

HOOK(STRONG, int, accept4, int descriptor, struct sockaddr *address, socklen_t *size, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(accept4)) return REAL(accept4)(descriptor, address, size, flags);
    return SIMULATED(accept4, descriptor, address, size, flags);
}
SYSCALL(accept4)

HOOK(STRONG, int, accept, int descriptor, struct sockaddr *address, socklen_t *size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(accept)) return REAL(accept)(descriptor, address, size);
    return SIMULATED(accept4, descriptor, address, size, 0);
}
SYSCALL(accept)

HOOK(STRONG, int, connect, int descriptor, const struct sockaddr *address, socklen_t size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(connect)) return REAL(connect)(descriptor, address, size);
    return SIMULATED(connect, descriptor, address, size);
}
SYSCALL(connect)

HOOK(WEAK, int, shutdown, int descriptor, int how) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(shutdown)(descriptor, how);
    return SIMULATED(shutdown, descriptor, how);
}
SYSCALL(shutdown)

HOOK(STRONG, int, getsockname, int descriptor, struct sockaddr *address, socklen_t *size) {
    if (!edo__is_simulated(descriptor)) return REAL(getsockname)(descriptor, address, size);
    return SIMULATED(address, descriptor, false, address, size);
}
SYSCALL(getsockname)

HOOK(STRONG, int, getpeername, int descriptor, struct sockaddr *address, socklen_t *size) {
    if (!edo__is_simulated(descriptor)) return REAL(getpeername)(descriptor, address, size);
    return SIMULATED(address, descriptor, true, address, size);
}
SYSCALL(getpeername)

HOOK(WEAK, int, setsockopt, int descriptor, int level, int name, const void *value,
     socklen_t size) {
    if (!edo__is_simulated(descriptor))
        return REAL(setsockopt)(descriptor, level, name, value, size);
    return SIMULATED(setsockopt, descriptor, level, name, value, size);
}
SYSCALL(setsockopt)

HOOK(STRONG, int, getsockopt, int descriptor, int level, int name, void *value, socklen_t *size) {
    if (!edo__is_simulated(descriptor))
        return REAL(getsockopt)(descriptor, level, name, value, size);
    return SIMULATED(getsockopt, descriptor, level, name, value, size);
}
SYSCALL(getsockopt)

HOOK(WEAK, int, sockatmark, int descriptor) {
    if (edo__is_simulated(descriptor)) edo__hooks->not_simulated("sockatmark");
    return REAL(sockatmark)(descriptor);
}

/* ---- Sending ---- */

HOOK(STRONG, ssize_t, sendmsg, int descriptor, const struct msghdr *message, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(sendmsg)) return REAL(sendmsg)(descriptor, message, flags);
    return SIMULATED(sendmsg, descriptor, message, flags);
}
SYSCALL(sendmsg)

HOOK(STRONG, ssize_t, sendto, int descriptor, const void *data, size_t size, int flags,
     const struct sockaddr *address, socklen_t address_size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(sendto))
        return REAL(sendto)(descriptor, data, size, flags, address, address_size);
    struct iovec part = {(void *)data, size};
    struct msghdr message = {(void *)address, address_size, &part, 1, .msg_flags = 0};
    return SIMULATED(sendmsg, descriptor, &message, flags);
}
SYSCALL(sendto)

HOOK(STRONG, ssize_t, send, int descriptor, const void *data, size_t size, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(send)(descriptor, data, size, flags);
    return edo__hook_sendto(descriptor, data, size, flags, NULL, 0);
}

HOOK(STRONG, int, sendmmsg, int descriptor, struct mmsghdr *messages, unsigned count, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!SIMULATED_OR_REFUSED(sendmmsg)) return REAL(sendmmsg)(descriptor, messages, count, flags);
    if (count > 0 && !messages) return edo__hook_fails(EFAULT);
    for (unsigned i = 0; i < count; i++) {
        ssize_t size = SIMULATED(sendmsg, descriptor, &messages[i].msg_hdr, flags);
        if (size < 0) return i > 0 ? (int)i : -1;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}
SYSCALL(sendmmsg)

/* ---- Receiving ---- */

HOOK(STRONG, ssize_t, recvmsg, int descriptor, struct msghdr *message, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(recvmsg)(descriptor, message, flags);
    return SIMULATED(recvmsg, descriptor, message, flags);
}
SYSCALL(recvmsg)

HOOK(STRONG, ssize_t, recvfrom, int descriptor, void *buffer, size_t size, int flags,
     struct sockaddr *address, socklen_t *address_size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor))
        return REAL(recvfrom)(descriptor, buffer, size, flags, address, address_size);
    if (address && !address_size) return edo__hook_fails(EFAULT);
    struct iovec part = {buffer, size};
    struct msghdr message = {address, address ? *address_size : 0, &part, 1, .msg_flags = 0};
    ssize_t result = SIMULATED(recvmsg, descriptor, &message, flags);
    if (result >= 0 && address) *address_size = message.msg_namelen;
    return result;
}
SYSCALL(recvfrom)

HOOK(STRONG, ssize_t, recv, int descriptor, void *buffer, size_t size, int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(recv)(descriptor, buffer, size, flags);
    return edo__hook_recvfrom(descriptor, buffer, size, flags, NULL, NULL);
}

HOOK(STRONG, int, recvmmsg, int descriptor, struct mmsghdr *messages, unsigned count, int flags,
     struct timespec *timeout) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor))
        return REAL(recvmmsg)(descriptor, messages, count, flags, timeout);
    if (timeout) edo__hooks->not_simulated("recvmmsg with a timeout");
    if (count > 0 && !messages) return edo__hook_fails(EFAULT);
    for (unsigned i = 0; i < count; i++) {
        int own_flags =
            (flags & ~MSG_WAITFORONE) | (i > 0 && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0);
        ssize_t size = SIMULATED(recvmsg, descriptor, &messages[i].msg_hdr, own_flags);
        if (size < 0) return i > 0 ? (int)i : -1;
        messages[i].msg_len = (unsigned)size;
    }
    return (int)count;
}
SYSCALL(recvmmsg)

/* With _FORTIFY_SOURCE. A size beyond the buffer goes to glibc, which aborts. */
HOOK(WEAK, ssize_t, __recv_chk, int descriptor, void *buffer, size_t size, size_t buffer_size,
     int flags) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return size <= buffer_size ? edo__hook_recv(descriptor, buffer, size, flags)
                               : REAL(__recv_chk)(descriptor, buffer, size, buffer_size, flags);
}

HOOK(WEAK, ssize_t, __recvfrom_chk, int descriptor, void *buffer, size_t size, size_t buffer_size,
     int flags, struct sockaddr *address, socklen_t *address_size) {
    LIBC_CALL(edo__is_simulated(descriptor));
    if (size > buffer_size)
        return REAL(__recvfrom_chk)(descriptor, buffer, size, buffer_size, flags, address,
                                    address_size);
    return edo__hook_recvfrom(descriptor, buffer, size, flags, address, address_size);
}

HOOK_ALIAS(WEAK, __connect, connect);
HOOK_ALIAS(WEAK, __pipe, pipe);
HOOK_ALIAS(WEAK, __send, send);

HOOK_FILE(sockets, socket);
