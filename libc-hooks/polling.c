/* The hooks that wait for descriptors, and eventfd's. */
#include "libc-hooks/hook.h"
#include "libc-hooks/signals.h"
#include "libc-hooks/sockets.h"
#include "libc-hooks/timespec.h"

#include <unistd.h>

#define SIMULATED(call, ...) RESULT(edo__hooks->polling->call(__VA_ARGS__))

enum { THOUSAND = 1000, MILLION = 1000000 };

static bool is_invalid(const struct timespec *span) {
    return span && !edo__is_valid_duration(span);
}

static int64_t timeout_of(const struct timespec *span) {
    return span ? edo__nanoseconds_of(span) : -1;
}

/* The signals of the node "test" are the host's, and interrupt nothing. */
static const sigset_t *own(const void *mask) {
    return mask && edo__node_has_signals() ? mask : NULL;
}

/* ---- poll and select ---- */

HOOK(STRONG, int, poll, struct pollfd *entries, nfds_t count, int milliseconds) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(poll)(entries, count, milliseconds);
    return SIMULATED(poll, entries, count, (int64_t)milliseconds * MILLION, NULL);
}
X86_64_ONLY(SYSCALL(poll))

HOOK(STRONG, int, ppoll, struct pollfd *entries, nfds_t count, const struct timespec *timeout,
     void *mask) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(ppoll)(entries, count, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    return SIMULATED(poll, entries, count, timeout_of(timeout), own(mask));
}
REFUSE_SYSCALL(ppoll)

/* With _FORTIFY_SOURCE. A count beyond the buffer goes to glibc, which aborts. */
HOOK(WEAK, int, __poll_chk, struct pollfd *entries, nfds_t count, int milliseconds,
     size_t buffer_size) {
    LIBC_CALL(edo__io_is_simulated());
    return count <= buffer_size / sizeof *entries
               ? edo__hook_poll(entries, count, milliseconds)
               : REAL(__poll_chk)(entries, count, milliseconds, buffer_size);
}

HOOK(WEAK, int, __ppoll_chk, struct pollfd *entries, nfds_t count, const struct timespec *timeout,
     void *mask, size_t buffer_size) {
    LIBC_CALL(edo__io_is_simulated());
    return count <= buffer_size / sizeof *entries
               ? edo__hook_ppoll(entries, count, timeout, mask)
               : REAL(__ppoll_chk)(entries, count, timeout, mask, buffer_size);
}

HOOK(WEAK, int, select, int count, fd_set *read, fd_set *write, fd_set *except,
     struct timeval *timeout) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(select)(count, read, write, except, timeout);
    if (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)) return edo__hook_fails(EINVAL);
    int64_t left = -1;
    if (timeout) {
        struct timespec span = {.tv_nsec = timeout->tv_usec % MILLION * THOUSAND};
        bool endless =
            __builtin_add_overflow(timeout->tv_sec, timeout->tv_usec / MILLION, &span.tv_sec);
        left = endless ? INT64_MAX : timeout_of(&span);
    }
    int result = SIMULATED(select, count, (fd_set *[]){read, write, except}, &left, NULL);
    assert(!timeout || left >= 0);
    if (timeout) *timeout = (struct timeval){left / SECOND, left % SECOND / THOUSAND};
    return result;
}
X86_64_ONLY(SYSCALL(select))

HOOK(WEAK, int, pselect, int count, fd_set *read, fd_set *write, fd_set *except,
     const struct timespec *timeout, void *mask) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(pselect)(count, read, write, except, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    int64_t left = timeout_of(timeout);
    return SIMULATED(select, count, (fd_set *[]){read, write, except}, &left, own(mask));
}
REFUSE_SYSCALL(pselect6)

/* ---- epoll ---- */

HOOK(STRONG, int, epoll_create1, int flags) {
    return edo__io_is_simulated() ? SIMULATED(epoll_create1, flags) : REAL(epoll_create1)(flags);
}
SYSCALL(epoll_create1)

HOOK(STRONG, int, epoll_create, int size) {
    return size > 0 ? edo__hook_epoll_create1(0) : edo__hook_fails(EINVAL);
}
X86_64_ONLY(SYSCALL(epoll_create))

HOOK(STRONG, int, epoll_ctl, int set, int operation, int descriptor, struct epoll_event *event) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(epoll_ctl)(set, operation, descriptor, event);
    return SIMULATED(epoll_ctl, set, operation, descriptor, event);
}
SYSCALL(epoll_ctl)

HOOK(STRONG, int, epoll_wait, int set, struct epoll_event *events, int capacity, int milliseconds) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(epoll_wait)(set, events, capacity, milliseconds);
    return SIMULATED(epoll_wait, set, events, capacity, (int64_t)milliseconds * MILLION, NULL);
}
X86_64_ONLY(SYSCALL(epoll_wait))

HOOK(STRONG, int, epoll_pwait, int set, struct epoll_event *events, int capacity, int milliseconds,
     void *mask) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated())
        return REAL(epoll_pwait)(set, events, capacity, milliseconds, mask);
    return SIMULATED(epoll_wait, set, events, capacity, (int64_t)milliseconds * MILLION, own(mask));
}
SYSCALL(epoll_pwait)

HOOK(WEAK, int, epoll_pwait2, int set, struct epoll_event *events, int capacity,
     const struct timespec *timeout, void *mask) {
    LIBC_CALL(edo__io_is_simulated());
    if (!edo__io_is_simulated()) return REAL(epoll_pwait2)(set, events, capacity, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    return SIMULATED(epoll_wait, set, events, capacity, timeout_of(timeout), own(mask));
}
SYSCALL(epoll_pwait2)

/* ---- eventfd ---- */

HOOK(STRONG, int, eventfd, unsigned count, int flags) {
    return edo__io_is_simulated() ? SIMULATED(eventfd, count, flags) : REAL(eventfd)(count, flags);
}
SYSCALL_AS(eventfd2, int, edo__hook_eventfd)
X86_64_ONLY(REFUSE_SYSCALL(eventfd))

/* libc's own two would bypass the hooks of read and write. */
HOOK(STRONG, int, eventfd_read, int descriptor, uint64_t *value) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return read(descriptor, value, sizeof *value) == sizeof *value ? 0 : -1;
}

HOOK(STRONG, int, eventfd_write, int descriptor, uint64_t value) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return write(descriptor, &value, sizeof value) == sizeof value ? 0 : -1;
}

HOOK_ALIAS(WEAK, __poll, poll);
HOOK_ALIAS(WEAK, __select, select);

HOOK_FILE(polling, poll);
