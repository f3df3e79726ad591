/* Writes to a real file descriptor without raising SIGPIPE. */
#include "runtime/util/descriptors.h"

#include "runtime/util/forks.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/uio.h>

_Atomic uint32_t edo__forks;

static ssize_t write_with_sigpipe_blocked(int descriptor, const void *data, size_t size) {
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    sigset_t pending;
    bool was_pending = sigismember(&before, SIGPIPE) && sigpending(&pending) == 0 &&
                       sigismember(&pending, SIGPIPE);
    ssize_t result = TEMP_FAILURE_RETRY(write(descriptor, data, size));
    if (result < 0) result = -errno;
    /* Consume our SIGPIPE. A reader that closes during a write raises it too. */
    if (!was_pending && (result == -EPIPE || (result > 0 && (size_t)result < size)))
        (void)sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
