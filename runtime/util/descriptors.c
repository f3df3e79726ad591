/* Writes to a real file descriptor without raising SIGPIPE. */
#include "runtime/util/descriptors.h"

#include "runtime/util/forks.h"
#include "runtime/util/futex.h"

#include <errno.h>
#include <sys/uio.h>

_Atomic uint32_t edo__forks;

/* The calls are raw, since in a simulated run libc's concern the node's signals. */
static const uint64_t broken_pipe = UINT64_C(1) << (SIGPIPE - 1);

struct edo__sigpipe_guard edo__block_sigpipe(void) {
    uint64_t before = 0, pending = 0;
    edo__raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (long)&broken_pipe, (long)&before,
                     sizeof before, 0, 0);
    if (before & broken_pipe)
        edo__raw_syscall(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0, 0, 0);
    return (struct edo__sigpipe_guard){before, pending & broken_pipe};
}

/* A reader that closes during a write raises the signal too, and the write is then short. */
void edo__unblock_sigpipe(const struct edo__sigpipe_guard *guard, ssize_t result, size_t size) {
    static const struct timespec no_time;
    if (!guard->was_pending && (result == -EPIPE || (result > 0 && (size_t)result < size)))
        edo__raw_syscall(SYS_rt_sigtimedwait, (long)&broken_pipe, 0, (long)&no_time,
                         sizeof broken_pipe, 0, 0);
    edo__raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&guard->before, 0, sizeof guard->before,
                     0, 0);
}

static ssize_t write_with_sigpipe_blocked(int descriptor, const void *data, size_t size) {
    struct edo__sigpipe_guard guard = edo__block_sigpipe();
    ssize_t result = TEMP_FAILURE_RETRY(write(descriptor, data, size));
    if (result < 0) result = -errno;
    edo__unblock_sigpipe(&guard, result, size);
    return result;
}

enum { NO_SIGNAL = 0x100 }; /* RWF_NOSIGNAL, of Linux 6.18 */

/* Whether an older kernel, a seccomp filter or a device has refused the flag. Relaxed: either way
 * of writing is correct. */
static atomic_bool flag_refused;

ssize_t edo__write_nosigpipe(int descriptor, const void *data, size_t size) {
    if (!atomic_load_explicit(&flag_refused, memory_order_relaxed)) {
        struct iovec part = {(void *)data, size};
        ssize_t result = TEMP_FAILURE_RETRY(pwritev2(descriptor, &part, 1, -1, NO_SIGNAL));
        if (result >= 0) return result;
        if (errno != EOPNOTSUPP && errno != ENOSYS && errno != EPERM) return -errno;
        atomic_store_explicit(&flag_refused, true, memory_order_relaxed);
    }
    return write_with_sigpipe_blocked(descriptor, data, size);
}
