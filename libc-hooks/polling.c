/* The hooks that wait for descriptors, and eventfd's. No signal interrupts a simulated wait, so the
 * masks mean nothing. */
#include "libc-hooks/hook.h"
#include "libc-hooks/sockets.h"
#include "libc-hooks/timespec.h"

#include <unistd.h>

#define SIMULATED(call, ...) RESULT(edo__hooks->polling->call(__VA_ARGS__))

enum { THOUSAND = 1000, MILLION = 1000000 };

static bool is_invalid(const struct timespec *span) {
    return span && !edo__is_span(span);
}

static int64_t timeout_of(const struct timespec *span) {
    return span ? edo__nanoseconds_of(span) : -1;
}

/* ---- poll and select ---- */

HOOK(int, poll, struct pollfd *entries, nfds_t count, int milliseconds) {
    if (!edo__in_world()) return REAL(poll)(entries, count, milliseconds);
    return SIMULATED(poll, entries, count, (int64_t)milliseconds * MILLION);
}

const void *const edo__polling_hook = (const void *)edo__hook_poll;

HOOK(int, ppoll, struct pollfd *entries, nfds_t count, const struct timespec *timeout, void *mask) {
    if (!edo__in_world()) return REAL(ppoll)(entries, count, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    return SIMULATED(poll, entries, count, timeout_of(timeout));
}

/* libc's own reports a count beyond the room. */
HOOK(int, __poll_chk, struct pollfd *entries, nfds_t count, int milliseconds, size_t room) {
    return count <= room / sizeof *entries ? edo__hook_poll(entries, count, milliseconds)
                                           : REAL(__poll_chk)(entries, count, milliseconds, room);
}

HOOK(int, __ppoll_chk, struct pollfd *entries, nfds_t count, const struct timespec *timeout,
     void *mask, size_t room) {
    return count <= room / sizeof *entries ? edo__hook_ppoll(entries, count, timeout, mask)
                                           : REAL(__ppoll_chk)(entries, count, timeout, mask, room);
}

HOOK(int, select, int count, fd_set *read, fd_set *write, fd_set *except, struct timeval *timeout) {
    if (!edo__in_world()) return REAL(select)(count, read, write, except, timeout);
    if (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)) return edo__hook_fails(EINVAL);
    int64_t left = -1;
    if (timeout) {
        struct timespec span = {.tv_nsec = timeout->tv_usec % MILLION * THOUSAND};
        bool endless =
            __builtin_add_overflow(timeout->tv_sec, timeout->tv_usec / MILLION, &span.tv_sec);
        left = endless ? INT64_MAX : timeout_of(&span);
    }
    int result = SIMULATED(select, count, (fd_set *[]){read, write, except}, &left);
    if (timeout) *timeout = (struct timeval){left / SECOND, left % SECOND / THOUSAND};
    return result;
}

HOOK(int, pselect, int count, fd_set *read, fd_set *write, fd_set *except,
     const struct timespec *timeout, void *mask) {
    if (!edo__in_world()) return REAL(pselect)(count, read, write, except, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    int64_t left = timeout_of(timeout);
    return SIMULATED(select, count, (fd_set *[]){read, write, except}, &left);
}

/* ---- epoll ---- */

HOOK(int, epoll_create1, int flags) {
    return edo__in_world() ? SIMULATED(epoll_create1, flags) : REAL(epoll_create1)(flags);
}

HOOK(int, epoll_create, int size) {
    return size > 0 ? edo__hook_epoll_create1(0) : edo__hook_fails(EINVAL);
}

HOOK(int, epoll_ctl, int set, int operation, int descriptor, struct epoll_event *event) {
    if (!edo__in_world()) return REAL(epoll_ctl)(set, operation, descriptor, event);
    return SIMULATED(epoll_ctl, set, operation, descriptor, event);
}

HOOK(int, epoll_wait, int set, struct epoll_event *events, int capacity, int milliseconds) {
    if (!edo__in_world()) return REAL(epoll_wait)(set, events, capacity, milliseconds);
    return SIMULATED(epoll_wait, set, events, capacity, (int64_t)milliseconds * MILLION);
}

HOOK(int, epoll_pwait, int set, struct epoll_event *events, int capacity, int milliseconds,
     void *mask) {
    if (!edo__in_world()) return REAL(epoll_pwait)(set, events, capacity, milliseconds, mask);
    return edo__hook_epoll_wait(set, events, capacity, milliseconds);
}

HOOK(int, epoll_pwait2, int set, struct epoll_event *events, int capacity,
     const struct timespec *timeout, void *mask) {
    if (!edo__in_world()) return REAL(epoll_pwait2)(set, events, capacity, timeout, mask);
    if (is_invalid(timeout)) return edo__hook_fails(EINVAL);
    return SIMULATED(epoll_wait, set, events, capacity, timeout_of(timeout));
}

/* ---- eventfd ---- */

HOOK(int, eventfd, unsigned count, int flags) {
    return edo__in_world() ? SIMULATED(eventfd, count, flags) : REAL(eventfd)(count, flags);
}

/* libc's own two would bypass the hooks of read and write. */
HOOK(int, eventfd_read, int descriptor, uint64_t *value) {
    return read(descriptor, value, sizeof *value) == sizeof *value ? 0 : -1;
}

HOOK(int, eventfd_write, int descriptor, uint64_t value) {
    return write(descriptor, &value, sizeof value) == sizeof value ? 0 : -1;
}

HOOK(int, signalfd, int descriptor, const void *mask, int flags) {
    if (edo__in_world()) edo__hooks->not_simulated("signalfd");
    return REAL(signalfd)(descriptor, mask, flags);
}
