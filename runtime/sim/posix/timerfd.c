/* timerfd, after Linux's timerfd.c: a timer whose expiries are read. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/buffers.h"
#include "runtime/sim/posix/readiness.h"
#include "runtime/sim/posix/timers.h"

#include <fcntl.h>
#include <sys/timerfd.h>

struct ticker {
    struct edo__description description;
    struct edo__interval_timer timer;
    enum edo__hooked_clock clock;
    bool is_cancelled; /* the wall clock was set, and no call has said so yet */
};

static struct ticker *ticker_of(struct edo__description *description) {
    return (struct ticker *)description;
}

static void expired(struct edo__interval_timer *timer) {
    edo__notify_ready(&EDO__CONTAINER(timer, struct ticker, timer)->description, POLLIN);
}

static void cancel(struct edo__node_timer *base) {
    struct ticker *ticker = EDO__CONTAINER(base, struct ticker, timer.base);
    ticker->is_cancelled = true;
    edo__notify_ready(&ticker->description, POLLIN);
}

static int events_of(struct edo__description *description) {
    const struct ticker *ticker = ticker_of(description);
    return ticker->is_cancelled || ticker->timer.state == EDO__EXPIRED ? POLLIN : 0;
}

static ssize_t read_expiries(struct edo__description *description, const struct iovec *parts,
                             size_t count, off_t offset) {
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    struct edo__buffers into = {.parts = parts};
    for (size_t i = 0; i < count; i++) into.size += parts[i].iov_len;
    if (into.size < sizeof(uint64_t)) return -EINVAL;
    edo__begin_blocking_call();
    while (!events_of(description)) {
        int rc = edo__await_unless_nonblocking("a timerfd to expire", description, POLLIN);
        if (rc < 0) return rc;
    }
    struct ticker *ticker = ticker_of(description);
    if (ticker->is_cancelled) { /* an expiry is lost with it, and nothing arms the timer again */
        ticker->is_cancelled = false;
        if (ticker->timer.state == EDO__EXPIRED) ticker->timer.state = EDO__DISARMED;
        return -ECANCELED;
    }
    uint64_t expiries = edo__interval_timer_collect(&ticker->timer);
    assert(expiries > 0);
    edo__buffers_scatter(&into, 0, (const char *)&expiries, sizeof expiries);
    return sizeof expiries;
}

static void close_ticker(struct edo__description *description) {
    edo__node_timer_stop(&ticker_of(description)->timer.base);
}

static const struct edo__description_ops kind = {close_ticker, edo__stat_anonymous, read_expiries,
                                                 .ioctl = edo__no_ioctl, .events = events_of};

int edo__timerfd_create(enum edo__hooked_clock clock, int flags) {
    assert(clock != EDO__CPU_TIME);
    if (flags & ~(TFD_CLOEXEC | TFD_NONBLOCK)) return -EINVAL;
    int ticket = edo__ticket_for("timerfd");
    if (ticket < 0) return ticket;
    struct ticker *ticker = edo__sim_new(sizeof *ticker);
    *ticker = (struct ticker){{.kind = &kind}, {.expired = expired}, .clock = clock};
    return edo__description_open(&ticker->description, O_RDWR | flags, ticket);
}

int edo__timerfd_set(int descriptor, const struct edo__timer_setting *setting,
                     struct edo__timer_setting *old) {
    EDO__DESCRIPTION(description, descriptor);
    if (!description) return -EBADF;
    if (description->kind != &kind) return -EINVAL;
    struct ticker *ticker = ticker_of(description);
    *old = edo__interval_timer_get(&ticker->timer);
    if (!setting) return 0;
    bool cancels = setting->cancels_on_set && setting->is_absolute && ticker->clock == EDO__WALL;
    bool was_cancelled = ticker->is_cancelled;
    ticker->is_cancelled = false;
    ticker->timer.base.clock_was_set = cancels ? cancel : NULL;
    edo__interval_timer_set(&ticker->timer, ticker->clock, setting);
    return was_cancelled && cancels && setting->value ? -ECANCELED : 0;
}
