/* A worker's way into the kernel: it performs requests, and is where the worker sleeps. */
#ifndef EDO_RUNTIME_REAL_DRIVER_H
#define EDO_RUNTIME_REAL_DRIVER_H

#include "runtime/real/request.h"

#include <liburing.h>

struct edo__driver {
    struct io_uring ring;
    unsigned enter_flags;
    int doorbell;
};

/* All calls come from the thread that opened the driver. A write to doorbell, an eventfd, ends the
 * driver's present or next wait. */
int edo__driver_open(struct edo__driver *driver, int doorbell);
void edo__driver_close(struct edo__driver *driver);

/* These two only queue: the kernel hears of them at the next poll. They complete nothing. */
void edo__driver_submit(struct edo__driver *driver, struct edo__request *request);
void edo__driver_cancel(struct edo__driver *driver, struct edo__request *request);

/* Whether a poll has anything to submit or to complete. Makes no system call. */
static inline bool edo__driver_has_work(const struct edo__driver *driver) {
    const struct io_uring *ring = &driver->ring;
    return io_uring_sq_ready(ring) || io_uring_cq_ready(ring) ||
           (IO_URING_READ_ONCE(*ring->sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW));
}

/* Submits, and sleeps until there is a completion, for at most timeout (may be EDO_FOREVER).
 * It may return early. */
void edo__driver_wait(struct edo__driver *driver, edo_duration timeout);

/* Submits, and completes the requests that have finished. */
void edo__driver_poll(struct edo__driver *driver);

#endif
