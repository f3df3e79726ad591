/* The epoll driver. It attempts a socket request at once, and again whenever its descriptor is
 * ready. File requests go to pool threads.
 *
 * Any worker may wait on a descriptor and any thread may close it, so no registration is trusted:
 * every request that waits registers the descriptor again, usually with EPOLLONESHOT. An event for
 * a request that has ended, or for an earlier file with that number, only causes a failed attempt.
 *
 * A set has a lock, since a migratable task may cancel from another worker, and a peer serves the
 * set of a worker that is stuck. */
#include "runtime/real/completion.h"
#include "runtime/real/nonsocket.h"
#include "runtime/real/worker.h"
#include "runtime/task/thread.h"
#include "runtime/task/trace.h"
#include "runtime/util/alloc.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { EVENTS = 256, SLOTS_PER_PAGE = 256, WAKE_FD = -1 };

/* How often a worker that never runs out of tasks asks the kernel for events. */
#define POLL_PERIOD EDO_US(10)

/* What waits on one descriptor. */
struct slot {
    struct edo__list requests; /* by job.link */
    uint32_t armed;            /* the registered events; valid while there are requests */
};

struct edo__epoll {
    int descriptor;
    pthread_mutex_t lock;   /* of the next three */
    _Atomic size_t waiting; /* requests in slots; only the owner adds any */
    struct slot **pages;    /* in pages, because a list's head cannot move */
    size_t page_count;
    /* Only the owner uses the rest. */
    edo_instant next_poll;
    int event_count;
    struct epoll_event events[EVENTS];
};

static struct edo__request *request_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__request, job.link);
}

/* ---- Attempts ---- */

static uint32_t events_for(const struct edo__request *request) {
    switch (request->kind) {
    case EDO__POLL: return (uint16_t)request->poll.events;
    case EDO__CONNECT:
    case EDO__SEND:
    case EDO__SEND_MESSAGE: return EPOLLOUT;
    default: return EPOLLIN;
    }
}

/* Gives the result, or EDO_PENDING. A repeated connect() gives the outcome of the first. */
static ssize_t attempt(const struct edo__request *request) {
    const int sending = MSG_DONTWAIT | MSG_NOSIGNAL;
    int fd = request->descriptor;
    ssize_t result = 0;
    switch (request->kind) {
    case EDO__POLL:
        return edo__completion_result(EDO__POLL, false,
                                      edo__nonsocket_poll(fd, request->poll.events));
    case EDO__CONNECT: result = connect(fd, request->connect.address, request->connect.size); break;
    case EDO__ACCEPT: result = accept4(fd, NULL, NULL, EDO__SOCKET_FLAGS); break;
    case EDO__RECEIVE:
        result = recv(fd, request->receive.buffer, request->receive.size, MSG_DONTWAIT);
        break;
    case EDO__SEND: result = send(fd, request->send.data, request->send.size, sending); break;
    case EDO__RECEIVE_MESSAGE:
        result = recvmsg(fd, request->receive_message.message,
                         request->receive_message.flags | MSG_DONTWAIT);
        break;
    case EDO__SEND_MESSAGE: result = sendmsg(fd, request->send_message.message, sending); break;
    default: abort();
    }
    return result >= 0 ? result : edo__completion_result(request->kind, false, -errno);
}

/* ---- Slots ---- */

static struct slot *slot_of(const struct edo__epoll *epoll, int descriptor) {
    assert((size_t)descriptor / SLOTS_PER_PAGE < epoll->page_count);
    return &epoll->pages[descriptor / SLOTS_PER_PAGE][descriptor % SLOTS_PER_PAGE];
}

static bool make_slot(struct edo__epoll *epoll, int descriptor) {
    size_t index = (size_t)descriptor / SLOTS_PER_PAGE;
    if (index >= epoll->page_count) {
        size_t count = 2 * index + 1;
        struct slot **pages = edo__realloc((void *)epoll->pages, count * sizeof(void *));
        if (!pages) return false;
        while (epoll->page_count < count) pages[epoll->page_count++] = NULL;
        epoll->pages = pages;
    }
    if (epoll->pages[index]) return true;
    struct slot *page = epoll->pages[index] = edo__alloc(SLOTS_PER_PAGE * sizeof *page);
    for (size_t i = 0; page && i < SLOTS_PER_PAGE; i++) edo__list_init(&page[i].requests);
    return page != NULL;
}

static int arm(struct edo__epoll *epoll, int descriptor, uint32_t events) {
    struct epoll_event event = {events & EPOLLET ? events : events | EPOLLONESHOT,
                                {.fd = descriptor}};
    if (epoll_ctl(epoll->descriptor, EPOLL_CTL_MOD, descriptor, &event) < 0 &&
        (errno != ENOENT || epoll_ctl(epoll->descriptor, EPOLL_CTL_ADD, descriptor, &event) < 0))
        return -errno;
    slot_of(epoll, descriptor)->armed = events;
    return 0;
}

static void unlink_request(struct edo__epoll *epoll, struct edo__request *request) {
    assert(request->in_epoll);
    assert(epoll->waiting > 0);
    request->in_epoll = false;
    EDO__SET_HINT(&epoll->waiting, EDO__HINT(&epoll->waiting) - 1);
    edo__list_remove(&request->job.link);
}

static void finish(struct edo__epoll *epoll, struct edo__request *request, ssize_t result,
                   struct edo__list *done) {
    assert(result != EDO_PENDING);
    unlink_request(epoll, request);
    request->result = result;
    edo__list_push(done, &request->job.link);
}

static void serve(struct edo__epoll *epoll, int descriptor, uint32_t seen, struct edo__list *done) {
    struct edo__list *requests = &slot_of(epoll, descriptor)->requests;
    uint32_t wanted = 0;
    /* A bit for each kind that has given EAGAIN, so that one client wakes one of 1,000 accepts. */
    uint32_t would_block = 0;
    for (struct edo__list *link = requests->next; link != requests;) {
        struct edo__request *request = request_at(link);
        link = link->next;
        assert(request->descriptor == descriptor);
        assert(request->kind < EDO__FIRST_FILE_KIND);
        uint32_t events = events_for(request);
        bool may_succeed =
            (seen & (events | EPOLLERR | EPOLLHUP)) && !(would_block >> request->kind & 1);
        ssize_t result = may_succeed ? attempt(request) : EDO_PENDING;
        if (result != EDO_PENDING) {
            finish(epoll, request, result, done);
            continue;
        }
        wanted |= events;
        if (request->kind != EDO__POLL) would_block |= 1U << request->kind;
    }
    if (edo__list_empty(requests)) return;
    /* epoll always reports these two, and they can last while a request still has to wait, as with
     * an entry in the socket's error queue. Arming anew would report them again at once, so wait
     * for edges. */
    if (seen & (EPOLLERR | EPOLLHUP)) wanted |= EPOLLET;
    if ((wanted & EPOLLET) && wanted == slot_of(epoll, descriptor)->armed) return;
    int rc = arm(epoll, descriptor, wanted);
    while (rc < 0 && !edo__list_empty(requests))
        finish(epoll, request_at(requests->next), rc, done);
}

/* Serves the events, and completes what has finished. Returns whether wake_fd was among them. */
static bool serve_events(struct edo__epoll *epoll, const struct epoll_event *events, int count) {
    struct edo__list done = {&done, &done};
    bool woken = false;
    pthread_mutex_lock(&epoll->lock);
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == WAKE_FD)
            woken = true;
        else
            serve(epoll, events[i].data.fd, events[i].events, &done);
    }
    pthread_mutex_unlock(&epoll->lock);
    for (struct edo__list *link; (link = edo__list_pop(&done));)
        edo__request_complete(request_at(link), request_at(link)->result);
    return woken;
}

/* ---- The calls ---- */

static ssize_t attempt_or_wait(struct edo__epoll *epoll, struct edo__request *request) {
    /* First, since a connect has its effect even when it has to wait. */
    if (!make_slot(epoll, request->descriptor)) return -ENOMEM;
    ssize_t result = attempt(request);
    if (result != EDO_PENDING) return result;

    struct slot *slot = slot_of(epoll, request->descriptor);
    uint32_t others = edo__list_empty(&slot->requests) ? 0 : slot->armed;
    int rc = arm(epoll, request->descriptor, events_for(request) | others);
    if (rc < 0) return rc;
    request->in_epoll = true;
    edo__list_push(&slot->requests, &request->job.link);
    EDO__SET_HINT(&epoll->waiting, EDO__HINT(&epoll->waiting) + 1);
    return EDO_PENDING;
}

ssize_t edo__epoll_submit(struct edo__driver *driver, struct edo__request *request) {
    assert(!request->in_ring);
    assert(!request->cancelled);
    if (request->kind >= EDO__FIRST_FILE_KIND) return edo__file_call_start(request);
    pthread_mutex_lock(&driver->epoll->lock);
    ssize_t result = attempt_or_wait(driver->epoll, request);
    pthread_mutex_unlock(&driver->epoll->lock);
    return result;
}

void edo__epoll_cancel(struct edo__driver *driver, struct edo__request *request) {
    assert(request->kind < EDO__FIRST_FILE_KIND);
    pthread_mutex_lock(&driver->epoll->lock);
    bool was_waiting = request->in_epoll;
    if (was_waiting) unlink_request(driver->epoll, request);
    pthread_mutex_unlock(&driver->epoll->lock);
    if (!was_waiting) return;
    if (request->movable) edo__request_move_here(request);
    edo__request_post(request, -ECANCELED);
}

static void fetch_events(struct edo__epoll *epoll, int timeout) {
    assert(epoll->event_count == 0); /* or one-shot events would be lost */
    epoll->event_count = epoll_wait(epoll->descriptor, epoll->events, EVENTS, timeout);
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

void edo__epoll_poll(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll;
    size_t left = EDO__HINT(&epoll->waiting);
    if (epoll->event_count == 0 && left > 0) fetch_events(epoll, 0);
    /* All that is ready is served before the timers fire, however much it is. */
    for (; epoll->event_count > 0; left -= EVENTS) {
        bool was_full = epoll->event_count == EVENTS;
        serve_events(epoll, epoll->events, epoll->event_count);
        epoll->event_count = 0;
        if (was_full && left > EVENTS) fetch_events(epoll, 0);
    }
}

void edo__epoll_poll_for_peer(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll;
    struct epoll_event events[EVENTS];
    bool woken = false;
    for (size_t left = EDO__HINT(&epoll->waiting); left > 0; left -= EDO__MIN(left, EVENTS)) {
        int count = epoll_wait(epoll->descriptor, events, EVENTS, 0);
        if (count > 0) woken |= serve_events(epoll, events, count);
        if (count < EVENTS) break;
    }
    if (woken) eventfd_write(driver->wake_fd, 1); /* that edge was meant for the owner */
}

/* Each write to an eventfd is a new edge, so the counter need never be read. */
int edo__epoll_watch_wake_fd(struct edo__driver *driver, bool watches) {
    struct epoll_event event = {EPOLLIN | EPOLLET, {.fd = WAKE_FD}};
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
    pthread_mutex_destroy(&epoll->lock);
    edo__free(epoll);
}

int edo__epoll_open(struct edo__driver *driver) {
    struct edo__epoll *epoll = driver->epoll = edo__alloc_zeroed(sizeof *epoll);
    if (!epoll) return -ENOMEM;
    pthread_mutex_init(&epoll->lock, NULL);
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
