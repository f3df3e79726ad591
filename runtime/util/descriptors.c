/* Writes to a real file descriptor without raising SIGPIPE. */
#include "runtime/util/descriptors.h"

#include "runtime/util/forks.h"

#include <errno.h>
#include <sys/uio.h>

_Atomic uint32_t edo__forks;

static sigset_t only_sigpipe(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

struct edo__sigpipe_guard edo__block_sigpipe(void) {
    struct edo__sigpipe_guard guard;
    sigset_t broken_pipe = only_sigpipe(), pending;
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &guard.before);
    guard.was_pending = sigismember(&guard.before, SIGPIPE) && sigpending(&pending) == 0 &&
                        sigismember(&pending, SIGPIPE);
    return guard;
}

/* A reader that closes during a write raises the signal too, and the write is then short. */
void edo__unblock_sigpipe(const struct edo__sigpipe_guard *guard, ssize_t result, size_t size) {
    sigset_t broken_pipe = only_sigpipe();
    if (!guard->was_pending && (result == -EPIPE || (result > 0 && (size_t)result < size)))
        (void)sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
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
