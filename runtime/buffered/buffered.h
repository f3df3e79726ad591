/* What the reader and the writer share. */
#ifndef EDO_RUNTIME_BUFFERED_BUFFERED_H
#define EDO_RUNTIME_BUFFERED_BUFFERED_H

#include "runtime/buffered/buffer.h"

#include <edo/buffered.h>

/* ---- One task at a time ---- */

/* Set throughout a call. Relaxed, and with no locked instruction: it only catches a task that comes
 * in while another waits. Tasks that share the object order their accesses with a lock of their
 * own. */
typedef atomic_bool edo__busy;

static inline bool edo__is_busy(const edo__busy *busy) {
    return atomic_load_explicit(busy, memory_order_relaxed);
}

/* Ends a call that began with edo__buffered_begin(), and passes its result on. */
static inline int edo__buffered_end(edo__busy *busy, int result) {
    atomic_store_explicit(busy, false, memory_order_relaxed);
    return result;
}

/* A waiting call obeys abort and deadlines, and yields now and then, even if it needs no I/O. */
static inline int edo__buffered_begin(edo__busy *busy, bool waits) {
    edo_task *self = edo__self();
    if (self->blocking) return -EPERM;
    if (edo__is_busy(busy)) return -EBUSY;
    atomic_store_explicit(busy, true, memory_order_relaxed);
    if (EDO__UNLIKELY(self->calls_since_yield >= EDO__CALLS_PER_YIELD) && waits)
        edo__put_off_yield(self);
    int rc = waits ? edo__enter(self) : 0;
    return rc < 0 ? edo__buffered_end(busy, rc) : 0;
}

/* Whether edo__buffered_begin() would neither fail nor yield. A call that then needs no I/O may
 * skip it, and only count itself in calls_since_yield. */
static inline bool edo__buffered_is_clear(const edo__busy *busy, edo_task *self) {
    return !self->blocking && !edo__is_busy(busy) && edo__enters_at_once(self);
}

/* Whether a transfer's error is the end of its stream. Such a one must be remembered: the kernel
 * tells of a reset once, and the next read finds what looks like a clean end. */
static inline bool edo__is_fatal(ssize_t result) {
    return result < 0 && result != -EAGAIN && result != -ETIME && result != -ECANCELED &&
           result != -EBUSY && result != -ENOMEM && result != -ENOBUFS;
}

/* ---- Prefixes ---- */

static inline size_t edo__prefix_width(edo_prefix prefix) {
    return prefix >> 2;
}

static inline bool edo__prefix_valid(edo_prefix prefix) {
    size_t width = edo__prefix_width(prefix);
    return width >= 1 && width <= sizeof(uint64_t) &&
           (prefix == EDO_PREFIX_BE(width) || prefix == EDO_PREFIX_LE(width));
}

/* How far up in the number the prefix's byte at that index lies, in bits. */
static inline size_t edo__prefix_shift(edo_prefix prefix, size_t index) {
    size_t width = edo__prefix_width(prefix);
    assert(index < width);
    return 8 * (prefix == EDO_PREFIX_LE(width) ? index : width - 1 - index);
}

#endif
