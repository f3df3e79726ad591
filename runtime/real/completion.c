/* Besides what the system call of the same name gives, the ring has results of its own:
 *
 * -EAGAIN     Any request with MSG_DONTWAIT that would wait. A receive that was woken 127 times and
 *             found nothing: the ring then tries it once on an io-wq thread, where the socket's
 *             O_NONBLOCK counts. A read or write of a file that has O_NONBLOCK, or that the block
 *             layer refused and the ring could not queue again.
 * -ECANCELED  edo's own cancel. Any request for which io-wq could not start a thread.
 * -EINTR      A request on an io-wq thread that a cancel or the kernel's own work interrupted. Only
 *             reads, writes and socket calls translate the kernel's restart codes into it.
 * -EINPROGRESS, -EALREADY, -EISCONN
 *             A connect that the ring repeated. Which of them reach us varies between releases.
 */
#include "runtime/real/completion.h"

/* ERESTARTSYS and ERESTART_RESTARTBLOCK, from the kernel's include/linux/errno.h. */
enum { FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

static bool is_interruption(ssize_t raw) {
    return raw == -EINTR || (raw <= -FIRST_RESTART_CODE && raw >= -LAST_RESTART_CODE);
}

ssize_t edo__completion_result(enum edo__request_kind kind, bool cancelled, ssize_t raw) {
    assert(kind < EDO__FIRST_POOL_KIND);
    assert(!cancelled || kind < EDO__FIRST_FILE_KIND);
    if (raw >= 0) return raw;
    bool unfinished = raw == -EAGAIN || raw == -ECANCELED || is_interruption(raw);
    switch (kind) {
    case EDO__CONNECT:
        if (raw == -EISCONN) return 0;
        if (raw == -EAGAIN) return -EADDRNOTAVAIL; /* no port or route: no event will end that */
        unfinished |= raw == -EINPROGRESS || raw == -EALREADY;
        break;
    case EDO__SYNC:
    case EDO__SYNC_DATA:
        /* Here -EAGAIN comes from the file system, not the ring. A file reports a failed write-back
         * once, so a second sync would succeed. */
        if (raw == -EAGAIN) return -EIO;
        break;
    case EDO__CLOSE:
        /* These come from the file's flush, when the number may already be another file's. */
        if (raw == -EAGAIN) return -EIO;
        if (is_interruption(raw)) return 0;
        break;
    default: break;
    }
    if (!unfinished) return raw;
    return cancelled ? -ECANCELED : EDO_PENDING;
}
