/* The hooks that close, duplicate, examine and configure any descriptor. */
#include "libc-hooks/descriptors.h"

#include "libc-hooks/hook.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

/* A daemon closes or redirects these, but they are the test's too. */
static bool is_standard(int descriptor) {
    return descriptor >= 0 && descriptor <= STDERR_FILENO && edo__in_world();
}

/* The rest of the host's are the test's, the runner's, or behind some node's files. */
static bool is_spared(int descriptor) {
    if (descriptor < 0 || descriptor >= EDO__FIRST_SIMULATED || !edo__in_world()) return false;
    return descriptor <= STDERR_FILENO || !edo__hooks->descriptors->on_test_node();
}

HOOK(int, close, int descriptor) {
    if (edo__is_simulated(descriptor)) return RESULT(edo__hooks->descriptors->close(descriptor));
    return is_spared(descriptor) ? 0 : REAL(close)(descriptor);
}

const void *const edo__descriptors_hook = (const void *)edo__hook_close;

/* A node does not own the host's descriptors, so these two leave them open. */
HOOK(int, close_range, unsigned first, unsigned last, int flags) {
    if (!edo__in_world()) return REAL(close_range)(first, last, flags);
    if (first > last) return edo__hook_fails(EINVAL);
    if ((unsigned)flags & CLOSE_RANGE_CLOEXEC) return 0; /* nothing is ever executed */
    return RESULT(edo__hooks->descriptors->close_range(first, last));
}

HOOK(void, closefrom, int first) {
    if (edo__in_world())
        edo__hooks->descriptors->close_range(first < 0 ? 0 : (unsigned)first, UINT_MAX);
    else
        REAL(closefrom)(first);
}

/* Like libc's, these read an argument whether or not one was passed. */
#define ARGUMENT_AFTER(last)                        \
    __extension__({                                 \
        va_list arguments;                          \
        va_start(arguments, last);                  \
        void *argument = va_arg(arguments, void *); \
        va_end(arguments);                          \
        argument;                                   \
    })

HOOK(int, fcntl, int descriptor, int command, ...) {
    void *given = ARGUMENT_AFTER(command);
    if (!edo__is_simulated(descriptor)) return REAL(fcntl)(descriptor, command, given);
    return RESULT(edo__hooks->descriptors->fcntl(descriptor, command, given));
}

HOOK_ALIAS(fcntl64, fcntl);

HOOK(int, ioctl, int descriptor, unsigned long request, ...) {
    void *given = ARGUMENT_AFTER(request);
    if (!edo__is_simulated(descriptor)) return REAL(ioctl)(descriptor, request, given);
    return RESULT(edo__hooks->descriptors->ioctl(descriptor, request, given));
}

HOOK(int, isatty, int descriptor) {
    if (!edo__is_simulated(descriptor)) return REAL(isatty)(descriptor);
    if (edo__hook_fcntl(descriptor, F_GETFD, NULL) >= 0) errno = ENOTTY;
    return 0;
}

HOOK(int, dup, int descriptor) {
    return edo__is_simulated(descriptor) ? edo__hook_fcntl(descriptor, F_DUPFD, NULL)
                                         : REAL(dup)(descriptor);
}

HOOK(int, dup3, int descriptor, int to, int flags) {
    if (!edo__is_simulated(descriptor) && !edo__is_simulated(to) && !is_spared(to))
        return REAL(dup3)(descriptor, to, flags);
    if (descriptor == to || (flags & ~O_CLOEXEC)) return edo__hook_fails(EINVAL);
    if (to < 0 || edo__hook_fcntl(descriptor, F_GETFD, NULL) < 0) return edo__hook_fails(EBADF);
    if (is_standard(to)) return to;
    return RESULT(edo__hooks->descriptors->duplicate_onto(descriptor, to, flags));
}

HOOK(int, dup2, int descriptor, int to) {
    if (!edo__in_world()) return REAL(dup2)(descriptor, to);
    if (descriptor != to) return edo__hook_dup3(descriptor, to, 0);
    return edo__hook_fcntl(descriptor, F_GETFD, NULL) < 0 ? -1 : to;
}

HOOK(int, fstat, int descriptor, struct stat *out) {
    if (!edo__is_simulated(descriptor)) return REAL(fstat)(descriptor, out);
    return RESULT(out ? edo__hooks->descriptors->fstat(descriptor, out) : -EFAULT);
}

HOOK_ALIAS(fstat64, fstat);

/* What programs built before glibc 2.33 call. */
HOOK(int, __fxstat, int version, int descriptor, struct stat *out) {
    return edo__hook_fstat(descriptor, out);
}

HOOK_ALIAS(__fxstat64, __fxstat);
HOOK_ALIAS(__close, close);
HOOK_ALIAS(__dup2, dup2);
HOOK_ALIAS(__fcntl, fcntl);
