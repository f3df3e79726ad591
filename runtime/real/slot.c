/* Remembers a descriptor's readiness, and keeps its registration in step with what is wanted. */
#include "runtime/real/slot.h"

enum {
    ALWAYS = EPOLLERR | EPOLLHUP, /* epoll reports these unasked */
    IRREGULAR = ALWAYS | EPOLLRDHUP | EPOLLPRI,
    /* An event that nobody wants counts 2, and a useful one takes 1 away. At this sum a descriptor
     * whose reader has gone to the ring or to another worker stops waking this one. */
    MAX_WASTE = 8,
};

static uint32_t events_to_arm(const struct edo__request *request) {
    uint32_t events = edo__events_for(request);
    return events & EPOLLIN ? events | IRREGULAR : events | ALWAYS;
}

/* The kernel follows either call with an event, if the descriptor is ready. */
static int arm(struct edo__slot *slot, int set, int descriptor, uint32_t events) {
    assert(events != 0 && events <= UINT16_MAX);
    struct epoll_event event = {events | EPOLLET,
                                {.u64 = (uint64_t)slot->generation << 32 | (uint32_t)descriptor}};
    int rc = epoll_ctl(set, slot->armed ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor, &event);
    if (rc < 0 && (errno == ENOENT || errno == EEXIST))
        rc = epoll_ctl(set, slot->armed ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor, &event);
    if (rc < 0) return -errno;
    slot->armed = (uint16_t)events;
    return 0;
}

/* A request that waits keeps its file open, and so the registration. */
void edo__slot_renew(struct edo__slot *slot, uint32_t generation) {
    slot->generation = generation;
    slot->drained = slot->full = false;
    if (!edo__list_empty(&slot->requests)) return;
    slot->armed = slot->waste = 0;
    slot->irregular = false;
}

static bool is_armed_for(struct edo__slot *slot, const struct edo__request *request) {
    bool is_borrowed = edo__has_pollers(request->descriptor);
    edo__slot_check_generation(slot, request->descriptor);
    return !is_borrowed && !(events_to_arm(request) & ~slot->armed);
}

/* A send is always attempted, since it can succeed long before the kernel tells of room. */
bool edo__slot_must_wait(struct edo__slot *slot, const struct edo__request *request) {
    if (!is_armed_for(slot, request) || slot->irregular) return false;
    if (edo__wants_only_input(request)) return slot->drained;
    return request->kind == EDO__POLL && request->poll.events == EPOLLOUT && slot->full;
}

/* A poller is armed anew for each wait, and the kernel then looks at the file by itself. */
static bool arming_will_tell(const struct edo__slot *slot, const struct edo__request *request) {
    return request->kind == EDO__POLL && edo__wants_only_input(request) && slot->drained &&
           edo__type_of(request->descriptor) == EDO__WATCHED;
}

ssize_t edo__slot_submit(struct edo__slot *slot, int set, const struct edo__request *request) {
    bool skips_attempt = request->attempted || arming_will_tell(slot, request);
    ssize_t result = skips_attempt ? -EAGAIN : edo__slot_attempt(slot, request);
    if (result != -EAGAIN) return result;
    if (is_armed_for(slot, request)) return EDO_PENDING;
    int rc = arm(slot, set, request->descriptor, events_to_arm(request) | slot->armed);
    return rc < 0 ? rc : EDO_PENDING;
}

/* Both calls fail for a descriptor that has been closed, whose registration lives on in a copy. */
static void narrow_registration(struct edo__slot *slot, int set, int descriptor) {
    uint32_t events = 0;
    EDO__LIST_EACH (link, &slot->requests) events |= events_to_arm(edo__request_at(link));
    slot->waste = 0;
    if (events != 0) {
        if (events != slot->armed) (void)arm(slot, set, descriptor, events);
        return;
    }
    /* Not through libc, where TSan would take a close on another thread for a race. */
    (void)EDO__SYSCALL(epoll_ctl, set, EPOLL_CTL_DEL, descriptor);
    slot->armed = 0;
}

size_t edo__slot_serve(struct edo__slot *slot, int set, const struct epoll_event *event, bool fresh,
                       struct edo__list *done) {
    int descriptor = edo__event_descriptor(event);
    uint32_t seen = event->events;
    /* A stream that has taken over a poller's number may get events of the old file. So may a
     * poller, but that checks what it is told. */
    bool may_mislead = edo__has_pollers(descriptor) && edo__type_of(descriptor) != EDO__WATCHED;
    fresh &= event->data.u64 >> 32 == slot->generation && !may_mislead;
    slot->irregular |= (seen & IRREGULAR) != 0;
    slot->drained &= seen == EPOLLOUT;
    slot->full &= seen == EPOLLIN;
    size_t count = 0;
    /* A bit for each kind that has given EAGAIN, so that one client wakes one of 1,000 accepts. */
    uint32_t would_block = 0;
    for (struct edo__list *link = slot->requests.next; link != &slot->requests;) {
        struct edo__request *request = edo__request_at(link);
        link = link->next;
        assert(request->descriptor == descriptor);
        assert(request->in_epoll);
        uint32_t found = seen & (edo__events_for(request) | ALWAYS);
        if (!found || would_block >> request->kind & 1) continue;
        bool is_poll = request->kind == EDO__POLL;
        fresh &= is_poll;
        request->result = fresh ? (ssize_t)found : edo__slot_call(slot, request);
        if (request->result == -EAGAIN) {
            if (!is_poll) would_block |= 1U << request->kind;
            continue;
        }
        if (fresh && found & EPOLLIN) slot->reported = true;
        request->in_epoll = false;
        edo__list_remove(&request->job.link);
        edo__list_push(done, &request->job.link);
        count++;
    }
    slot->waste = (uint8_t)(count > 0 ? EDO__MAX(slot->waste, 1) - 1 : slot->waste + 2);
    if (slot->waste >= MAX_WASTE) narrow_registration(slot, set, descriptor);
    return count;
}
