/* poll and select. */
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/readiness.h"

#include <edo/sim/libc.h>

enum { SETS = 3 };

/* A real descriptor may be polled, but not waited for, or real time would decide the run. */
static int events_of_host(struct pollfd entry) {
    EDO_ON_HOST();
    return poll(&entry, 1, 0) > 0 ? entry.revents : 0;
}

static int events_of(struct pollfd entry) {
    if (entry.fd < 0) return 0;
    if (edo__is_hosts(entry.fd)) return events_of_host(entry);
    EDO__DESCRIPTION(description, entry.fd);
    if (!description) return POLLNVAL;
    int events = edo__events_of(description);
    if (events & entry.events) EDO__RACE_CHECK(acquire, description); /* as from an eventfd */
    return events;
}

static int scan(struct pollfd *entries, size_t count, int always_reported) {
    int ready = 0;
    EDO__COUNT_WORK(POLLED, count);
    for (size_t i = 0; i < count; i++) {
        entries[i].revents = (short)(events_of(entries[i]) & (entries[i].events | always_reported));
        ready += entries[i].revents != 0;
    }
    return ready;
}

static int await_events(struct pollfd *entries, size_t count, int always_reported, int64_t timeout,
                        const sigset_t *mask) {
    edo__interruptible_begin(mask);
    edo_instant until = edo__timeout_deadline(timeout);
    edo__begin_blocking_call();
    int ready = 0;
    for (bool in_time = timeout != 0;;) {
        ready = scan(entries, count, always_reported);
        if (ready == 0 && edo__handler_is_due()) ready = -EINTR;
        if (ready != 0 || !in_time) break;
        for (size_t i = 0; i < count; i++) {
            if (edo__is_hosts(entries[i].fd))
                edo__not_simulated("waiting in poll or select for a descriptor of the host");
        }
        in_time = edo__await_any_ready("a descriptor to be ready", entries, count, until);
    }
    edo__interruptible_end(ready == -EINTR);
    return ready;
}

static int poll_entries(struct pollfd *entries, nfds_t count, int64_t timeout,
                        const sigset_t *mask) {
    if (count > edo__world.node->descriptors.soft_limit) return -EINVAL;
    if (count > 0 && !entries) return -EFAULT;
    return await_events(entries, count, POLLERR | POLLHUP | POLLNVAL, timeout, mask);
}

/* ---- select ---- */

/* For each of select's sets: the event that marks a member, and all that make it ready, as Linux's
 * POLLIN_SET, POLLOUT_SET and POLLEX_SET. */
static const short request_event[SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short ready_events[SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

/* The macros of <sys/select.h> would refuse a set that is larger than FD_SETSIZE. */
static unsigned long *word_of(fd_set *set, int descriptor) {
    return (unsigned long *)(void *)set + descriptor / NFDBITS;
}

static unsigned long bit_of(int descriptor) {
    return 1UL << descriptor % NFDBITS;
}

static short wanted_of(fd_set *const sets[SETS], int descriptor) {
    int events = 0;
    for (int i = 0; i < SETS; i++) {
        if (sets[i] && *word_of(sets[i], descriptor) & bit_of(descriptor))
            events |= ready_events[i];
    }
    return (short)events;
}

static int keep_ready(fd_set *const sets[SETS], const struct pollfd *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (entries[i].revents & POLLNVAL) return -EBADF;
    }
    int ready = 0;
    for (const struct pollfd *entry = entries; entry < entries + count; entry++) {
        for (int i = 0; i < SETS; i++) {
            if (!(entry->events & request_event[i])) continue;
            assert(sets[i] != NULL); /* no other set implies its request_event */
            if (entry->revents & ready_events[i])
                ready++;
            else
                *word_of(sets[i], entry->fd) &= ~bit_of(entry->fd);
        }
    }
    return ready;
}

static int await_sets(int end, fd_set *const sets[SETS], int64_t *timeout) {
    if (end < 0) return -EINVAL;
    /* As Linux does, so that a count from the descriptors' limit reads nothing beyond the sets. */
    size_t known = edo__process_of(edo__world.node)->capacity;
    end = EDO__MIN(end, (int)EDO__MAX(known, FD_SETSIZE));
    struct pollfd *entries = edo__sim_alloc(sizeof *entries);
    size_t capacity = 1;
    size_t count = 0;
    for (int descriptor = 0; descriptor < end; descriptor++) {
        short events = wanted_of(sets, descriptor);
        if (!events) continue;
        EDO__MAKE_ROOM(entries, capacity, count);
        entries[count++] = (struct pollfd){descriptor, events, 0};
    }
    edo_instant start = edo_now();
    int ready = await_events(entries, count, POLLNVAL, *timeout, NULL);
    if (*timeout > 0) *timeout -= EDO__MIN(*timeout, edo_now() - start);
    if (ready >= 0) ready = keep_ready(sets, entries, count);
    edo__sim_free(entries);
    return ready;
}

/* The handlers wait for this outer call, by when the entries are freed. */
static int select_sets(int end, fd_set *const sets[SETS], int64_t *timeout, const sigset_t *mask) {
    return EDO__INTERRUPTIBLE_UNDER(mask, await_sets(end, sets, timeout));
}

const struct edo__polling_hooks edo__sim_polling_hooks = {
    .poll = poll_entries,
    .select = select_sets,
    .epoll_create1 = edo__epoll_create,
    .epoll_ctl = edo__epoll_ctl,
    .epoll_wait = edo__epoll_wait,
    .eventfd = edo__eventfd,
};
