/* The io_uring driver: one ring per worker, entered once per turn.
 *
 * The ring polls an epoll set, in which these requests wait instead:
 * - All on listeners, UDP sockets and descriptors that are not edo's. A request in the ring holds a
 *   reference to its socket, and a killed process's ring drops it only some milliseconds after the
 *   process has been reaped, so a restarted server could not bind the port. epoll holds none.
 * - Waits for a socket to be writable. The ring adds POLLRDHUP to every poll, so once the peer has
 *   shut down its sending side, a send is woken again and again until it runs out of retries, and
 *   then blocks an io-wq thread.
 * - Polls, as a select makes them. All but one are cancelled, which in the set costs nothing.
 * - Those of migratable tasks, since only the worker itself can get at what is in its ring.
 * - Transfers that were first attempted without the ring.
 * - Those that the ring gives back unfinished; see completion.c.
 *
 * A worker whose ring stays empty sleeps in that set itself, and saves a system call each time. */
#include "runtime/real/completion.h"
#include "runtime/real/slot.h"
#include "runtime/real/worker.h"
#include "runtime/task/trace.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { SUBMISSIONS = 256, MIN_SUBMISSIONS = 4, COMPLETIONS_PER_SUBMISSION = 8 };

enum { MAX_EMPTY_WAITS = 16, FEW_OPERATIONS = 32, POLL_CREDIT = 64 };

enum { DISK_THREADS = 256 }; /* the most that the kernel starts for one ring's file calls */

/* Linux 6.15: without this flag an idle worker counts as waiting for I/O. */
enum { FEATURE_NO_IOWAIT = 1U << 17, ENTER_NO_IOWAIT = 1U << 7 };

/* Any other user_data is a request. */
enum { CANCEL_DATA = 1, WAKE_FD_DATA, EPOLL_READY_DATA };

/* liburing 2.3 cannot pass ENTER_NO_IOWAIT, so we publish the tail and enter by ourselves. */
static int try_enter(struct edo__driver *driver, unsigned flags, unsigned wait_for,
                     struct io_uring_getevents_arg *arg) {
    struct io_uring *ring = &driver->ring;
    ring->sq.sqe_head = ring->sq.sqe_tail;
    io_uring_smp_store_release(ring->sq.ktail, ring->sq.sqe_tail);
    int rc = io_uring_enter2((unsigned)ring->enter_ring_fd, io_uring_sq_ready(ring), wait_for,
                             flags | driver->enter_flags, (sigset_t *)(void *)arg,
                             arg ? sizeof *arg : 0);
    /* After these, what was not submitted is still queued for the next time. */
    bool shortage = rc == -EAGAIN || rc == -EBUSY || rc == -ENOMEM;
    if (EDO__UNLIKELY(shortage)) nanosleep(&(struct timespec){.tv_nsec = EDO_MS(1)}, NULL);
    return rc >= 0 || shortage || rc == -EINTR || rc == -ETIME ? 0 : rc;
}

static void enter(struct edo__driver *driver, unsigned flags, unsigned wait_for,
                  struct io_uring_getevents_arg *arg) {
    int rc = try_enter(driver, flags, wait_for, arg);
    if (EDO__LIKELY(rc == 0)) return;
    edo__log("io_uring_enter failed: %s. Was the ring's descriptor closed, or a seccomp filter "
             "installed during the run?",
             strerrordesc_np(-rc));
    abort();
}

static struct io_uring_sqe *next_entry(struct edo__driver *driver) {
    for (;;) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&driver->ring);
        if (EDO__LIKELY(entry)) return entry;
        enter(driver, 0, 0, NULL);
    }
}

/* Each write to an eventfd wakes its pollers anew, so the counter need never be read. */
static void watch_wake_fd(struct edo__driver *driver) {
    struct io_uring_sqe *entry = next_entry(driver);
    io_uring_prep_poll_multishot(entry, driver->wake_fd, POLLIN);
    io_uring_sqe_set_data64(entry, WAKE_FD_DATA);
}

/* A one-shot poll: arming it again reports any events that the last epoll_wait() left in the set.
 */
static void watch_epoll(struct edo__driver *driver) {
    int descriptor = edo__epoll_descriptor_to_watch(driver->epoll);
    if (descriptor < 0 || driver->epoll_watched) return;
    driver->epoll_watched = true;
    struct io_uring_sqe *entry = next_entry(driver);
    io_uring_prep_poll_add(entry, descriptor, POLLIN);
    io_uring_sqe_set_data64(entry, EPOLL_READY_DATA);
}

/* TSan does not see liburing's mmap(), so this orders a ring before the next at its address. */
static atomic_uint rings_closed;

static void uring_close(struct edo__driver *driver) {
    assert(driver->in_ring == 0);
    atomic_fetch_add(&rings_closed, 1);
    if (driver->has_ring) io_uring_queue_exit(&driver->ring);
    driver->has_ring = driver->uses_ring = false;
}

static int open_ring(struct edo__driver *driver) {
    int rc = -ENOMEM;
    /* A ring counts against RLIMIT_MEMLOCK, and a small one is only slower. */
    for (unsigned size = SUBMISSIONS; rc == -ENOMEM && size >= MIN_SUBMISSIONS; size /= 4) {
        struct io_uring_params params = {
            .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                     IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
            .cq_entries = size * COMPLETIONS_PER_SUBMISSION,
        };
        rc = io_uring_queue_init_params(size, &driver->ring, &params);
    }
    if (rc < 0) return rc;
    (void)atomic_load(&rings_closed);
    driver->has_ring = driver->uses_ring = true;
    driver->enter_flags = driver->ring.features & FEATURE_NO_IOWAIT ? ENTER_NO_IOWAIT : 0;
    if (io_uring_register_ring_fd(&driver->ring) == 1)
        driver->enter_flags |= IORING_ENTER_REGISTERED_RING;
    /* The default of four for each CPU would keep further syncs waiting, though they use no CPU. */
    io_uring_register_iowq_max_workers(&driver->ring, (unsigned[]){DISK_THREADS, 0});
    edo__list_init(&driver->cancelled);
    watch_wake_fd(driver);
    rc = try_enter(driver, 0, 0, NULL); /* a filter may allow the setup and refuse this */
    if (rc < 0) uring_close(driver);
    return rc;
}

static int uring_open(struct edo__driver *driver) {
    int rc = open_ring(driver);
    if (rc == 0 && (rc = edo__epoll_open(driver)) < 0) uring_close(driver);
    return rc;
}

/* A receive in the ring takes a turn, so a reader would never catch up with input that is waiting.
 * Beside a few sockets that are being polled, it would keep the worker from sleeping in the epoll
 * set, and so cost each of their waits a system call. */
static bool receives_in_ring(struct edo__driver *driver, const struct edo__request *request) {
    bool beside_poll = driver->poll_credit > 0;
    driver->poll_credit -= beside_poll;
    struct edo__slot *slot = edo__epoll_slot(driver->epoll, request->descriptor);
    if (slot) slot->sending = false;
    if (slot && slot->reported) return slot->reported = false;
    return !beside_poll || edo__worker_operations(request->worker) > FEW_OPERATIONS;
}

static bool is_for_ring(struct edo__driver *driver, const struct edo__request *request) {
    if (request->movable || request->attempted) return false;
    switch (request->kind) {
    case EDO__ACCEPT: return false;
    case EDO__POLL: driver->poll_credit = POLL_CREDIT; return false;
    case EDO__RECEIVE_MESSAGE: /* MSG_TRUNC is set for datagram sockets */
        return !(request->receive_message.flags & MSG_TRUNC) && receives_in_ring(driver, request);
    case EDO__RECEIVE: return receives_in_ring(driver, request);
    default: return true;
    }
}

static void prepare(struct io_uring_sqe *entry, const struct edo__request *request) {
    int fd = request->descriptor;
    switch (request->kind) {
    case EDO__CONNECT:
        io_uring_prep_connect(entry, fd, request->connect.address, request->connect.size);
        break;
    case EDO__RECEIVE:
        io_uring_prep_recv(entry, fd, request->receive.buffer, request->receive.size, 0);
        break;
    case EDO__SEND:
        io_uring_prep_send(entry, fd, request->send.data, request->send.size, EDO__SENDING);
        break;
    case EDO__RECEIVE_MESSAGE:
        io_uring_prep_recvmsg(entry, fd, request->receive_message.message,
                              (unsigned)request->receive_message.flags);
        break;
    case EDO__SEND_MESSAGE:
        io_uring_prep_sendmsg(entry, fd, request->send_message.message, EDO__SENDING);
        break;
    case EDO__READ:
        io_uring_prep_read(entry, fd, request->read.buffer, (unsigned)request->read.size,
                           request->read.offset);
        break;
    case EDO__WRITE:
        io_uring_prep_write(entry, fd, request->write.data, (unsigned)request->write.size,
                            request->write.offset);
        break;
    case EDO__READ_VECTOR:
        io_uring_prep_readv(entry, fd, request->read_vector.parts,
                            (unsigned)request->read_vector.count, request->read_vector.offset);
        break;
    case EDO__WRITE_VECTOR:
        io_uring_prep_writev(entry, fd, request->write_vector.parts,
                             (unsigned)request->write_vector.count, request->write_vector.offset);
        break;
    case EDO__SYNC: io_uring_prep_fsync(entry, fd, 0); break;
    case EDO__SYNC_DATA: io_uring_prep_fsync(entry, fd, IORING_FSYNC_DATASYNC); break;
    case EDO__CLOSE: io_uring_prep_close(entry, fd); break;
    case EDO__RENAME:
        io_uring_prep_renameat(entry, fd, request->rename.old_path, fd, request->rename.new_path,
                               0);
        break;
    case EDO__REMOVE: io_uring_prep_unlinkat(entry, fd, request->remove.path, 0); break;
    case EDO__MKDIR:
        io_uring_prep_mkdirat(entry, fd, request->mkdir.path, request->mkdir.mode);
        break;
    default: abort(); /* epoll or a pool serves the others */
    }
}

static struct edo__slot *slot_for_hints(struct edo__driver *driver,
                                        const struct edo__request *request) {
    return request->kind == EDO__RECEIVE ? edo__epoll_slot(driver->epoll, request->descriptor)
                                         : NULL;
}

static ssize_t submit_to_ring(struct edo__driver *driver, struct edo__request *request) {
    assert(!request->in_ring);
    struct io_uring_sqe *entry = next_entry(driver);
    request->in_ring = true;
    driver->in_ring++;
    driver->empty_waits = 0;
    prepare(entry, request);
    struct edo__slot *slot = slot_for_hints(driver, request);
    if (slot && slot->emptied) entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    io_uring_sqe_set_data(entry, request);
    return EDO_PENDING;
}

static ssize_t uring_submit(struct edo__driver *driver, struct edo__request *request) {
    if (is_for_ring(driver, request)) return submit_to_ring(driver, request);
    ssize_t result = edo__epoll_submit(driver, request);
    watch_epoll(driver);
    return result;
}

/* The request may finish first and its address be used again, but then the cancel is ahead of that
 * later request in the queue and misses it. */
void edo__uring_cancel(struct edo__driver *driver, struct edo__request *request) {
    assert(request->in_ring);
    struct io_uring_sqe *entry = next_entry(driver);
    assert(request->kind < EDO__FIRST_FILE_KIND);
    if (!request->cancelled) edo__list_push(&driver->cancelled, &request->job.link);
    request->cancelled = true;
    io_uring_prep_cancel(entry, request, 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    io_uring_sqe_set_data64(entry, CANCEL_DATA);
}

/* A cancel also misses a request that the kernel is about to try again, and that may then go back
 * to waiting. */
static void cancel_again(struct edo__driver *driver) {
    EDO__LIST_EACH (link, &driver->cancelled) edo__uring_cancel(driver, edo__request_at(link));
}

/* The ring's two polls stay, and at worst complete in vain once it is used again. */
static bool leaves_ring(struct edo__driver *driver) {
    if (driver->in_ring > 0 || !driver->epoll_watched || ++driver->empty_waits < MAX_EMPTY_WAITS)
        return false;
    driver->empty_waits = 0;
    if (edo__epoll_watch_wake_fd(driver, true) < 0) return false;
    driver->ops = &edo__uring_later_ops;
    driver->uses_ring = false;
    return true;
}

static void uring_wait(struct edo__driver *driver, edo_duration timeout) {
    assert(timeout > 0);
    if (leaves_ring(driver)) {
        edo__epoll_wait(driver, timeout);
        return;
    }
    assert(driver->epoll_watched || edo__epoll_descriptor_to_watch(driver->epoll) < 0);
    struct __kernel_timespec span = {timeout / EDO_SEC(1), timeout % EDO_SEC(1)};
    struct io_uring_getevents_arg arg = {.ts = timeout == EDO_FOREVER ? 0 : (uintptr_t)&span};
    enter(driver, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, 1, &arg);
}

static void take_completion(struct edo__driver *driver, const struct io_uring_cqe *done) {
    struct edo__request *request = io_uring_cqe_get_data(done);
    assert(request->in_ring);
    assert(!(done->flags & IORING_CQE_F_MORE)); /* no request is multishot */
    request->in_ring = false;
    driver->in_ring--;
    if (request->cancelled) edo__list_remove(&request->job.link);
    struct edo__slot *slot = slot_for_hints(driver, request);
    if (slot) slot->emptied = done->res > 0 && !(done->flags & IORING_CQE_F_SOCK_NONEMPTY);
    if (slot) slot->reported = done->res >= EDO__LARGE_RECEIVE && !slot->emptied;
    ssize_t result = done->res;
    if (EDO__UNLIKELY(result < 0)) {
        result = edo__completion_result(request->kind, request->cancelled, result);
        assert(result != EDO_PENDING || !request->cancelled);
        if (result == EDO_PENDING) result = edo__epoll_submit(driver, request);
        if (result == EDO_PENDING) return;
    }
    edo__request_complete(request, result);
}

static void uring_poll(struct edo__driver *driver) {
    struct io_uring *ring = &driver->ring;
    bool only_reap = io_uring_cq_ready(ring) && !io_uring_sq_ready(ring);
    if (!only_reap) {
        if (!edo__ring_has_work(ring)) return;
        enter(driver, IORING_ENTER_GETEVENTS, 0, NULL);
    }
    bool wake_fd_unwatched = false;
    bool cancel_missed = false;
    bool epoll_has_events = false;
    unsigned count = io_uring_cq_ready(ring);
    for (unsigned i = 0; i < count; i++) {
        const struct io_uring_cqe *done =
            &ring->cq.cqes[(*ring->cq.khead + i) & ring->cq.ring_mask];
        switch (done->user_data) {
        case CANCEL_DATA: cancel_missed = true; break;
        /* The kernel ends the poll when completions overflow. */
        case WAKE_FD_DATA: wake_fd_unwatched |= !(done->flags & IORING_CQE_F_MORE); break;
        case EPOLL_READY_DATA:
            assert(driver->epoll_watched);
            driver->epoll_watched = false;
            epoll_has_events = true;
            break;
        default: take_completion(driver, done);
        }
    }
    io_uring_cq_advance(ring, count);
    if (epoll_has_events) edo__epoll_poll(driver);
    if (!driver->epoll_watched) watch_epoll(driver);
    if (wake_fd_unwatched) watch_wake_fd(driver);
    if (cancel_missed) cancel_again(driver);
}

const struct edo__driver_ops edo__uring_ops = {
    .open = uring_open,
    .close = uring_close,
    .submit = uring_submit,
    .wait = uring_wait,
    .poll = uring_poll,
};

/* ---- A ring that is put off ---- */

void edo__uring_begin(struct edo__driver *driver) {
    assert(driver->ops == &edo__uring_later_ops);
    if (!driver->has_ring) driver->refusal = open_ring(driver);
    driver->uses_ring = driver->has_ring;
    driver->ops = driver->has_ring ? &edo__uring_ops : &edo__epoll_ops;
    if (!driver->has_ring) return;
    edo__epoll_watch_wake_fd(driver, false);
    watch_epoll(driver);
}

static ssize_t later_submit(struct edo__driver *driver, struct edo__request *request) {
    if (!is_for_ring(driver, request)) return edo__epoll_submit(driver, request);
    edo__uring_begin(driver);
    return driver->has_ring ? submit_to_ring(driver, request) : edo__epoll_submit(driver, request);
}

const struct edo__driver_ops edo__uring_later_ops = {
    .open = edo__epoll_open,
    .close = uring_close,
    .submit = later_submit,
    .wait = edo__epoll_wait,
    .poll = edo__epoll_poll,
};
