/* The hooks that close, duplicate, examine and configure any descriptor. */
#include "libc-hooks/descriptors.h"

#include "libc-hooks/hook.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

/* A daemon closes or redirects stdin, stdout and stderr, but on the test's node they are real. */
static bool is_standard(int descriptor) {
    return descriptor <= STDERR_FILENO && edo__is_hosts(descriptor);
}

/* Whether closing or replacing a real descriptor must do nothing. No node may touch the standard
 * three, and only the test's node the others, which belong to the test or to a node's file on the
 * host. */
static bool is_protected(int descriptor) {
    if (!edo__is_hosts(descriptor)) return false;
    return descriptor <= STDERR_FILENO || !edo__hooks->descriptors->on_test_node();
}

HOOK(STRONG, int, close, int descriptor) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(edo__write_may_wait(descriptor));
    if (edo__is_simulated(descriptor)) return RESULT(edo__hooks->descriptors->close(descriptor));
    return is_protected(descriptor) ? 0 : REAL(close)(descriptor);
}
SYSCALL(close)

/* A node does not own the host's descriptors, so these two leave them open. */
HOOK(WEAK, int, close_range, unsigned first, unsigned last, int flags) {
    if (!edo__io_is_simulated()) return REAL(close_range)(first, last, flags);
    if (first > last) return edo__hook_fails(EINVAL);
    if ((unsigned)flags & CLOSE_RANGE_CLOEXEC) return 0; /* nothing is ever executed */
    return RESULT(edo__hooks->descriptors->close_range(first, last));
}
SYSCALL(close_range)

HOOK(WEAK, void, closefrom, int first) {
    if (edo__io_is_simulated())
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

static bool is_lock_command(int command) {
    return command == F_GETLK || command == F_SETLK || command == F_SETLKW ||
           command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
}

HOOK(WEAK, int, fcntl, int descriptor, int command, ...) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(is_lock_command(command) && edo__is_simulated(descriptor));
    void *given = ARGUMENT_AFTER(command);
    bool duplicates = command == F_DUPFD || command == F_DUPFD_CLOEXEC;
    if (!edo__is_simulated(descriptor) && !(duplicates && is_standard(descriptor)))
        return REAL(fcntl)(descriptor, command, given);
    return RESULT(edo__hooks->descriptors->fcntl(descriptor, command, given));
}
SYSCALL(fcntl)

HOOK_ALIAS(WEAK, fcntl64, fcntl);

HOOK(STRONG, int, ioctl, int descriptor, unsigned long request, ...) {
    void *given = ARGUMENT_AFTER(request);
    if (!edo__is_simulated(descriptor)) return REAL(ioctl)(descriptor, request, given);
    return RESULT(edo__hooks->descriptors->ioctl(descriptor, request, given));
}
SYSCALL(ioctl)

HOOK(WEAK, int, isatty, int descriptor) {
    UNHOOKED_FOR_SANITIZERS();
    if (!edo__is_simulated(descriptor)) return REAL(isatty)(descriptor);
    if (edo__hook_fcntl(descriptor, F_GETFD, NULL) >= 0) errno = ENOTTY;
    return 0;
}

HOOK(STRONG, int, dup, int descriptor) {
    if (!edo__is_simulated(descriptor) && !is_standard(descriptor)) return REAL(dup)(descriptor);
    int rc = edo__hooks->descriptors->fcntl(descriptor, F_DUPFD, NULL);
    return RESULT(rc == -EINVAL ? -EMFILE : rc); /* at a limit of 0 */
}
SYSCALL(dup)

HOOK(STRONG, int, dup3, int descriptor, int to, int flags) {
    if (!edo__is_simulated(descriptor) && !edo__is_simulated(to) && !is_protected(to))
        return REAL(dup3)(descriptor, to, flags);
    if (descriptor == to || (flags & ~O_CLOEXEC)) return edo__hook_fails(EINVAL);
    if (to < 0 || edo__hook_fcntl(descriptor, F_GETFD, NULL) < 0) return edo__hook_fails(EBADF);
    if (is_standard(to)) return to;
    return RESULT(edo__hooks->descriptors->duplicate_onto(descriptor, to, flags));
}
SYSCALL(dup3)

HOOK(STRONG, int, dup2, int descriptor, int to) {
    if (!edo__io_is_simulated()) return REAL(dup2)(descriptor, to);
    if (descriptor != to) return edo__hook_dup3(descriptor, to, 0);
    return edo__hook_fcntl(descriptor, F_GETFD, NULL) < 0 ? -1 : to;
}
X86_64_ONLY(SYSCALL(dup2))

HOOK(STRONG, int, fstat, int descriptor, struct stat *out) {
    UNHOOKED_FOR_SANITIZERS();
    LIBC_CALL(edo__is_simulated(descriptor));
    if (!edo__is_simulated(descriptor)) return REAL(fstat)(descriptor, out);
    return RESULT(out ? edo__hooks->descriptors->fstat(descriptor, out) : -EFAULT);
}
SYSCALL(fstat)

HOOK_ALIAS(STRONG, fstat64, fstat);

/* What programs built before glibc 2.33 call. */
HOOK(STRONG, int, __fxstat, int version, int descriptor, struct stat *out) {
    LIBC_CALL(edo__is_simulated(descriptor));
    return edo__hook_fstat(descriptor, out);
}

HOOK_ALIAS(STRONG, __fxstat64, __fxstat);
HOOK_ALIAS(STRONG, __close, close);
HOOK_ALIAS(WEAK, __dup2, dup2);
HOOK_ALIAS(WEAK, __fcntl, fcntl);

HOOK_FILE(descriptors, close);
