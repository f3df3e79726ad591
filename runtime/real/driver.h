/* A worker's I/O driver, io_uring or epoll: it performs requests, and is where the worker sleeps.
 */
#ifndef EDO_RUNTIME_REAL_DRIVER_H
#define EDO_RUNTIME_REAL_DRIVER_H

#include "runtime/real/request.h"

#include <liburing.h>

struct edo__driver {
    const struct edo__driver_ops *ops;
    int wake_fd;
    struct edo__epoll *epoll; /* io_uring has one too; uring.c says for what */
    int refusal;              /* why a ring that was put off could not be opened */
    bool uses_ring;           /* the ring, and not the epoll set, is where it sleeps */
    bool has_ring;            /* the rest is for io_uring only */
    bool epoll_watched;       /* the ring is polling the epoll set */
    struct io_uring ring;
    unsigned enter_flags;
    size_t in_ring;             /* requests */
    unsigned empty_waits;       /* in a row, for the epoll set alone */
    unsigned poll_credit;       /* so many more receives count as being beside a poll */
    struct edo__list cancelled; /* cancelled requests still in the ring, by job.link */
};

/* All calls come from the worker's thread, but for an open that makes no ring. Only poll completes
 * anything. */
struct edo__driver_ops {
    /* A write to wake_fd, an eventfd, then ends the driver's present or next wait. */
    int (*open)(struct edo__driver *driver);
    void (*close)(struct edo__driver *driver); /* leaves the epoll set to edo__epoll_free() */
    /* Gives the result, or EDO_PENDING. The kernel may hear of it only at the next poll. */
    ssize_t (*submit)(struct edo__driver *driver, struct edo__request *request);
    /* Submits, and sleeps until there is a completion, for at most timeout (may be EDO_FOREVER).
     * It may return early. */
    void (*wait)(struct edo__driver *driver, edo_duration timeout);
    /* Submits, and completes the requests that have finished. */
    void (*poll)(struct edo__driver *driver);
};

extern const struct edo__driver_ops edo__uring_ops, edo__epoll_ops;

/* This one is epoll until a request needs the ring, which is then opened if it is not yet. */
extern const struct edo__driver_ops edo__uring_later_ops;
void edo__uring_begin(struct edo__driver *driver);

/* The second is for any thread, and a request that is not in the ring. */
void edo__uring_cancel(struct edo__driver *driver, struct edo__request *request);
void edo__epoll_cancel(struct edo__driver *driver, struct edo__request *request);

static inline void edo__driver_wait(struct edo__driver *driver, edo_duration timeout) {
    driver->ops->wait(driver, timeout);
}

static inline void edo__driver_poll(struct edo__driver *driver) {
    driver->ops->poll(driver);
}

/* The entries of edo__epoll_ops, on which the others build. */
int edo__epoll_open(struct edo__driver *driver);
ssize_t edo__epoll_submit(struct edo__driver *driver, struct edo__request *request);
void edo__epoll_wait(struct edo__driver *driver, edo_duration timeout);
void edo__epoll_poll(struct edo__driver *driver);

/* Entries of the network provider. The calling worker remembers what they find. */
ssize_t edo__try_read(void *context, int socket, void *buffer, size_t size);
ssize_t edo__try_write(void *context, int socket, const void *data, size_t size);
ssize_t edo__try_receive_message(void *context, int socket, struct msghdr *message, int flags);
int edo__try_accept(void *context, int socket);
int edo__try_poll(void *context, int socket, short events);

/* NULL for lack of memory. */
struct edo__slot *edo__epoll_slot(struct edo__epoll *epoll, int descriptor);

/* Peers may use the set until they have stopped too. It may be NULL. */
void edo__epoll_free(struct edo__epoll *epoll);

/* By another worker: completes the requests in the driver's epoll set that are ready. */
void edo__epoll_poll_for_peer(struct edo__driver *driver);

/* Adds wake_fd to the set, or takes it out. */
int edo__epoll_watch_wake_fd(struct edo__driver *driver, bool watches);

bool edo__epoll_has_work(struct edo__epoll *epoll);
/* The epoll set's descriptor while a request waits in it, and else -1. */
int edo__epoll_descriptor_to_watch(struct edo__epoll *epoll);

static inline bool edo__ring_has_work(const struct io_uring *ring) {
    return ring->sq.sqe_tail != *ring->sq.khead || io_uring_cq_ready(ring) ||
           (IO_URING_READ_ONCE(*ring->sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW));
}

/* Whether a poll has anything to submit or to complete. Cheap enough for every yield. */
static inline bool edo__driver_has_work(const struct edo__driver *driver) {
    return driver->uses_ring ? edo__ring_has_work(&driver->ring)
                             : edo__epoll_has_work(driver->epoll);
}

#endif
