/* syscall(2), for the calls that have hooks under their own names. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include "libc-hooks/locks.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6 };

/* NOLINTBEGIN(performance-no-int-to-ptr) */
static bool simulate(long number, const long *arg, long *result) {
    switch (number) {
    case SYS_getrandom:
        *result = HOOK_OF(getrandom)((void *)arg[0], (size_t)arg[1], (unsigned)arg[2]);
        return true;
    case SYS_clock_gettime:
        *result = HOOK_OF(clock_gettime)((int)arg[0], (void *)arg[1]);
        return true;
    case SYS_getpid: *result = HOOK_OF(getpid)(); return true;
    case SYS_gettid: *result = HOOK_OF(gettid)(); return true;
    case SYS_futex: /* a wake that finds no task may be meant for a thread outside the run */
        *result = RESULT(edo__futex(arg));
        return *result != 0 || (arg[1] & FUTEX_CMD_MASK) != FUTEX_WAKE;
    default: return false;
    }
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Like libc's, it reads six arguments however many were passed. */
__attribute__((no_sanitize_address)) HOOK(long, syscall, long number, ...) {
    long arg[MAX_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < MAX_ARGUMENTS; i++) arg[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = 0;
    if (edo__hooks && simulate(number, arg, &result)) return result;
    if (edo__hooks && edo__simulate_file_syscall(number, arg, &result)) return result;
    return REAL(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

const void *const edo__syscall_hook = (const void *)edo__hook_syscall;
