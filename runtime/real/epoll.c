/* The epoll driver. It attempts a socket request at once, and again whenever its descriptor is
 * ready. File requests go to pool threads.
 *
 * slot.h says what it remembers of each descriptor.
 *
 * A set has a lock, since a migratable task may cancel from another worker, and a peer serves the
 * set of a worker that is stuck. */
#include "runtime/real/slot.h"
#include "runtime/real/worker.h"
#include "runtime/task/thread.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { EVENTS = 256, SLOTS_PER_PAGE = 256, WAKE_FD = -1 };

/* How often a worker that never runs out of tasks asks the kernel for events. */
#define POLL_PERIOD EDO_US(10)

struct edo__epoll {
    int descriptor;
    struct edo__lock lock;    /* of the next four */
    _Atomic size_t waiting;   /* requests in slots; only the owner adds any */
    struct edo__slot **pages; /* in pages, because a list's head cannot move */
    size_t page_count;
    bool served_by_peer; /* since a send last relied on its task's attempt */
    /* Only the owner uses the rest. */
    edo_instant next_poll;
    int event_count;
    bool submitted_since_fetch;
    struct epoll_event events[EVENTS];
};

/* ---- Slots ---- */

static struct edo__slot *slot_of(const struct edo__epoll *epoll, int descriptor) {
    assert((size_t)descriptor / SLOTS_PER_PAGE < epoll->page_count);
    return &epoll->pages[descriptor / SLOTS_PER_PAGE][descriptor % SLOTS_PER_PAGE];
}

static bool make_slot(struct edo__epoll *epoll, int descriptor) {
    size_t index = (size_t)descriptor / SLOTS_PER_PAGE;
    if (index >= epoll->page_count) {
        size_t count = 2 * index + 1;
        struct edo__slot **pages = edo__realloc((void *)epoll->pages, count * sizeof(void *));
        if (!pages) return false;
        while (epoll->page_count < count) pages[epoll->page_count++] = NULL;
        epoll->pages = pages;
    }
    if (epoll->pages[index]) return true;
    struct edo__slot *page = epoll->pages[index] = edo__alloc_zeroed(SLOTS_PER_PAGE * sizeof *page);
    for (size_t i = 0; page && i < SLOTS_PER_PAGE; i++) edo__list_init(&page[i].requests);
    return page != NULL;
}

struct edo__slot *edo__epoll_slot(struct edo__epoll *epoll, int descriptor) {
    size_t index = (size_t)descriptor / SLOTS_PER_PAGE;
    bool exists = index < epoll->page_count && epoll->pages[index];
    if (EDO__UNLIKELY(!exists)) {
        edo__lock_long(&epoll->lock);
        exists = make_slot(epoll, descriptor);
        edo__unlock_long(&epoll->lock);
    }
    return exists ? slot_of(epoll, descriptor) : NULL;
}

static void count_waiting(struct edo__epoll *epoll, ssize_t change) {
    assert((ssize_t)epoll->waiting + change >= 0);
    EDO__SET_HINT(&epoll->waiting, EDO__HINT(&epoll->waiting) + (size_t)change);
}

/* Serves the events, and completes what has finished. Returns whether wake_fd was among them. */
EDO__INLINE bool serve_events(struct edo__epoll *epoll, const struct epoll_event *events, int count,
                              bool fresh) {
    struct edo__list done = {&done, &done};
    bool woken = false;
    size_t served = 0;
    edo__lock_long(&epoll->lock);
    for (int i = 0; i < count; i++) {
        int descriptor = edo__event_descriptor(&events[i]);
        if (descriptor == WAKE_FD)
            woken = true;
        else
            served += edo__slot_serve(slot_of(epoll, descriptor), epoll->descriptor, &events[i],
                                      fresh, &done);
    }
    count_waiting(epoll, -(ssize_t)served);
    epoll->served_by_peer |= epoll != edo__this_worker->driver.epoll;
    edo__unlock_long(&epoll->lock);
    for (struct edo__list *link; (link = edo__list_pop(&done));)
        edo__request_complete(edo__request_at(link), edo__request_at(link)->result);
    return woken;
}

/* ---- The calls ---- */

static ssize_t attempt_or_wait(struct edo__epoll *epoll, struct edo__request *request) {
    /* First, since a connect has its effect even when it has to wait. */
    struct edo__slot *slot = edo__epoll_slot(epoll, request->descriptor);
    if (!slot) return -ENOMEM;
    epoll->submitted_since_fetch = true;
    edo__lock(&epoll->lock);
    /* That attempt was made without the lock, so a peer may have taken the event that followed. */
    if (request->attempted && epoll->served_by_peer)
        request->attempted = epoll->served_by_peer = false;
    ssize_t result = EDO_PENDING;
    if (!edo__slot_must_wait(slot, request)) {
        edo__begin_long_hold(&epoll->lock);
        result = edo__slot_submit(slot, epoll->descriptor, request);
    }
    if (result == EDO_PENDING) {
        request->in_epoll = true;
        edo__list_push(&slot->requests, &request->job.link);
        count_waiting(epoll, 1);
    }
    edo__unlock_long(&epoll->lock);
    return result;
}

/* Not only workers make these calls: an exit handler may linger. */
EDO__INLINE ssize_t attempt(const struct edo__request *request) {
    struct edo__epoll *epoll = edo__this_worker ? edo__this_worker->driver.epoll : NULL;
    struct edo__slot *slot = epoll ? edo__epoll_slot(epoll, request->descriptor) : NULL;
    if (!slot) return edo__socket_call(request, &(bool){false});
    epoll->submitted_since_fetch = true;
    edo__lock_long(&epoll->lock);
    ssize_t result = edo__slot_attempt(slot, request);
    edo__unlock_long(&epoll->lock);
    return result;
}

/* An initialiser would clear the whole request, which takes as long as all the rest. */
#define ATTEMPT(its_kind, socket, member, ...)                      \
    ({                                                              \
        struct edo__request request;                                \
        request.kind = (its_kind);                                  \
        request.descriptor = (socket);                              \
        request.member = (__typeof__(request.member)){__VA_ARGS__}; \
        attempt(&request);                                          \
    })

ssize_t edo__try_read(void *context, int socket, void *buffer, size_t size) {
    return ATTEMPT(EDO__RECEIVE, socket, receive, buffer, size);
}

ssize_t edo__try_write(void *context, int socket, const void *data, size_t size) {
    return ATTEMPT(EDO__SEND, socket, send, data, size);
}

ssize_t edo__try_receive_message(void *context, int socket, struct msghdr *message, int flags) {
    return ATTEMPT(EDO__RECEIVE_MESSAGE, socket, receive_message, message, flags);
}

int edo__try_accept(void *context, int socket) {
    return (int)attempt(&(struct edo__request){.kind = EDO__ACCEPT, .descriptor = socket});
}

int edo__try_poll(void *context, int socket, short events) {
    return (int)ATTEMPT(EDO__POLL, socket, poll, events);
}

ssize_t edo__epoll_submit(struct edo__driver *driver, struct edo__request *request) {
    assert(!request->in_ring);
    assert(!request->cancelled);
    if (request->kind >= EDO__FIRST_FILE_KIND) return edo__file_call_start(request);
    return attempt_or_wait(driver->epoll, request);
}

void edo__epoll_cancel(struct edo__driver *driver, struct edo__request *request) {
    assert(request->kind < EDO__FIRST_FILE_KIND);
    edo__lock(&driver->epoll->lock);
    bool was_waiting = request->in_epoll;
    if (was_waiting) {
        request->in_epoll = false;
        edo__list_remove(&request->job.link);
        count_waiting(driver->epoll, -1);
    }
    edo__unlock_long(&driver->epoll->lock);
    if (!was_waiting) return;
    if (request->movable) edo__request_move_here(request);
    edo__request_post(request, -ECANCELED);
}

EDO__INLINE void fetch_events(struct edo__epoll *epoll, int timeout) {
    assert(epoll->event_count == 0); /* or edges would be lost */
    epoll->submitted_since_fetch = false;
    epoll->event_count = (int)syscall(SYS_epoll_pwait, (long)epoll->descriptor, epoll->events,
                                      (long)EVENTS, (long)timeout, NULL, 0L);
    if (epoll->event_count >= 0) return;
    epoll->event_count = 0;
    if (errno == EINTR) return;
    edo__log("epoll_wait failed: %s. Was its descriptor closed?", strerrordesc_np(errno));
    abort();
}

bool edo__epoll_has_work(struct edo__epoll *epoll) {
    if (epoll->event_count > 0) return true;
    if (EDO__HINT(&epoll->waiting) == 0) return false;
    edo_instant now = edo__system_now(NULL);
    if (now < epoll->next_poll) return false;
    epoll->next_poll = now + POLL_PERIOD;
    fetch_events(epoll, 0);
    return epoll->event_count > 0;
}

int edo__epoll_descriptor_to_watch(struct edo__epoll *epoll) {
    return EDO__HINT(&epoll->waiting) > 0 ? epoll->descriptor : -1;
}

/* epoll_wait counts in milliseconds, and epoll_pwait2 needs Linux 5.11. ppoll is used only for
 * timeouts under a millisecond: after a SIGSTOP it would sleep out the rest of its time, however
 * long the stop was, whereas epoll_wait gives EINTR. */
void edo__epoll_wait(struct edo__driver *driver, edo_duration timeout) {
    struct edo__epoll *epoll = driver->epoll;
    if (epoll->event_count > 0) return;
    struct timespec span = edo__timespec_of(timeout);
    if (timeout >= EDO_MS(1))
        fetch_events(epoll,
                     timeout == EDO_FOREVER ? -1 : (int)EDO__MIN(timeout / EDO_MS(1), INT_MAX));
    else if (ppoll(&(struct pollfd){epoll->descriptor, POLLIN, 0}, 1, &span, NULL) != 0)
        fetch_events(epoll, 0);
}

/* No set has more events than this, so a stream of new ones cannot keep a worker polling. */
static size_t most_events(struct edo__epoll *epoll) {
    edo__lock_long(&epoll->lock);
    size_t most = epoll->page_count * SLOTS_PER_PAGE;
    edo__unlock_long(&epoll->lock);
    return most;
}

/* All that is ready is served before the timers fire, however much it is. Returns whether wake_fd
 * was among it. */
EDO__INLINE bool serve_all(struct edo__epoll *epoll, struct epoll_event events[static EVENTS],
                           int count, bool fresh) {
    bool woken = false;
    for (size_t served = EVENTS; count > 0; served += EVENTS) {
        woken |= serve_events(epoll, events, count, fresh);
        if (count < EVENTS || served > most_events(epoll)) break;
        count = epoll_wait(epoll->descriptor, events, EVENTS, 0);
    }
    return woken;
}

void edo__epoll_poll(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll;
    if (epoll->event_count == 0 && EDO__HINT(&epoll->waiting) > 0) fetch_events(epoll, 0);
    serve_all(epoll, epoll->events, epoll->event_count, !epoll->submitted_since_fetch);
    epoll->event_count = 0;
}

void edo__epoll_poll_for_peer(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll;
    if (EDO__HINT(&epoll->waiting) == 0) return;
    struct epoll_event events[EVENTS];
    if (serve_all(epoll, events, epoll_wait(epoll->descriptor, events, EVENTS, 0), false))
        eventfd_write(driver->wake_fd, 1); /* that edge was meant for the owner */
}

/* Each write to an eventfd is a new edge, so the counter need never be read. */
int edo__epoll_watch_wake_fd(struct edo__driver *driver, bool watches) {
    struct epoll_event event = {EPOLLIN | EPOLLET, {.u64 = (uint32_t)WAKE_FD}};
    return edo__errno_result(epoll_ctl(driver->epoll->descriptor,
                                       watches ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, driver->wake_fd,
                                       &event));
}

static void epoll_close(struct edo__driver *driver) {}

void edo__epoll_free(struct edo__epoll *epoll) {
    if (!epoll) return;
    assert(epoll->waiting == 0);
    if (epoll->descriptor >= 0) close(epoll->descriptor);
    for (size_t i = 0; i < epoll->page_count; i++) edo__free(epoll->pages[i]);
    edo__free((void *)epoll->pages);
    edo__free(epoll);
}

int edo__epoll_open(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll = edo__alloc_zeroed(sizeof *epoll);
    if (!epoll) return -ENOMEM;
    int rc = epoll->descriptor = edo__errno_result(epoll_create1(EPOLL_CLOEXEC));
    if (rc >= 0 && !driver->uses_ring) rc = edo__epoll_watch_wake_fd(driver, true);
    return EDO__MIN(rc, 0);
}

const struct edo__driver_ops edo__epoll_ops = {
    .open = edo__epoll_open,
    .close = epoll_close,
    .submit = edo__epoll_submit,
    .wait = edo__epoll_wait,
    .poll = edo__epoll_poll,
};
