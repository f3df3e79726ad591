/* What a worker remembers about one descriptor, and the requests that wait for it.
 *
 * A descriptor stays in the worker's epoll set between waits, edge-triggered. Once a call has found
 * it drained, no request for input need ask the kernel again before the next event. Whoever else
 * reads it cannot make that wrong, so several workers may each have it in their set. A set holds no
 * reference to the file, so any thread may close it; descriptor.h tells the workers of that.
 *
 * The set's lock guards a slot. Every system call on which `drained` or `full` rests is made under
 * it. */
#ifndef EDO_RUNTIME_REAL_SLOT_H
#define EDO_RUNTIME_REAL_SLOT_H

#include "runtime/real/socket_call.h"

#include <sys/epoll.h>

/* One that fills so large a buffer has likely left more. A smaller one may have had its size from a
 * header. */
enum { EDO__LARGE_RECEIVE = 16 << 10 };

struct edo__slot {
    struct edo__list requests; /* by job.link */
    uint32_t generation;       /* of the descriptor, for which the next five hold */
    uint16_t armed;            /* the registered events */
    uint8_t waste;             /* grows with the events that no request wanted */
    bool drained;              /* if input has come since, the set has an event for it */
    bool full;                 /* the same for room to send, which only polls rely on */
    bool irregular;            /* it has had an end, an error or urgent data, which stop a read */
    /* Only the worker uses these three, and without the lock. They are hints for the next transfer.
     */
    bool reported; /* a poll has just found input, or a receive has left some */
    bool emptied;  /* the last receive in the ring left no input */
    bool sending;  /* it has been written to since it was last read */
};

static inline uint32_t edo__events_for(const struct edo__request *request) {
    switch (request->kind) {
    case EDO__POLL: return (uint16_t)request->poll.events;
    case EDO__CONNECT:
    case EDO__SEND:
    case EDO__SEND_MESSAGE: return EPOLLOUT;
    default: return EPOLLIN;
    }
}

static inline bool edo__wants_only_input(const struct edo__request *request) {
    return (edo__events_for(request) | EPOLLRDHUP) == (EPOLLIN | EPOLLRDHUP);
}

void edo__slot_renew(struct edo__slot *slot, uint32_t generation);

static inline void edo__slot_check_generation(struct edo__slot *slot, int descriptor) {
    uint32_t generation =
        atomic_load_explicit(&edo__descriptor(descriptor)->generation, memory_order_relaxed);
    if (EDO__UNLIKELY(slot->generation != generation)) edo__slot_renew(slot, generation);
}

/* These make the request's system call, which may give -EAGAIN. The second is for the set's own
 * worker, and a request that is not in the slot. */
EDO__INLINE ssize_t edo__slot_call(struct edo__slot *slot, const struct edo__request *request) {
    bool drained = false;
    ssize_t result = edo__socket_call(request, &drained);
    if (edo__wants_only_input(request)) slot->drained = drained || result == -EAGAIN;
    if (request->kind == EDO__SEND) slot->full = result == -EAGAIN;
    return result;
}

EDO__INLINE ssize_t edo__slot_attempt(struct edo__slot *slot, const struct edo__request *request) {
    edo__slot_check_generation(slot, request->descriptor);
    ssize_t result = edo__slot_call(slot, request);
    slot->sending &= request->kind != EDO__RECEIVE && request->kind != EDO__RECEIVE_MESSAGE;
    slot->reported =
        request->kind == EDO__POLL
            ? result > 0 && result & EPOLLIN
            : request->kind == EDO__RECEIVE && result >= EDO__LARGE_RECEIVE && !slot->drained;
    return result;
}

/* The first makes no system call. The second gives the request's result, or EDO_PENDING if it must
 * wait after all. The caller queues a request that must wait. */
bool edo__slot_must_wait(struct edo__slot *slot, const struct edo__request *request);
ssize_t edo__slot_submit(struct edo__slot *slot, int set, const struct edo__request *request);

static inline int edo__event_descriptor(const struct epoll_event *event) {
    return (int)(uint32_t)event->data.u64;
}

/* Moves the requests that the event lets finish to `done`, each with its result, and counts them.
 * An event is fresh if this worker fetched it from its own set, and has read nothing since. */
size_t edo__slot_serve(struct edo__slot *slot, int set, const struct epoll_event *event, bool fresh,
                       struct edo__list *done);

#endif
