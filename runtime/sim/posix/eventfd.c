/* eventfd: a counter that can be waited for. */
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/buffers.h"
#include "runtime/sim/posix/readiness.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#define MAX_COUNT (UINT64_MAX - 1)

struct counter {
    struct edo__description description;
    uint64_t count;
    bool is_semaphore;
};

static struct counter *counter_of(struct edo__description *description) {
    return (struct counter *)description;
}

static ssize_t read_counter(struct edo__description *description, const struct iovec *parts,
                            size_t count, off_t offset) {
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    struct edo__buffers into = {.parts = parts};
    for (size_t i = 0; i < count; i++) into.size += parts[i].iov_len;
    if (into.size < sizeof(uint64_t)) return -EINVAL;
    struct counter *counter = counter_of(description);
    edo__begin_blocking_call();
    while (counter->count == 0) {
        int rc = edo__await_unless_nonblocking("an eventfd to be written", description, POLLIN);
        if (rc < 0) return rc;
    }
    uint64_t value = counter->is_semaphore ? 1 : counter->count;
    counter->count -= value;
    EDO__RACE_CHECK(acquire, counter);
    edo__buffers_scatter(&into, 0, (const char *)&value, sizeof value);
    edo__notify_ready(description, POLLOUT);
    return sizeof value;
}

static ssize_t write_counter(struct edo__description *description, const struct iovec *parts,
                             size_t count, off_t offset) {
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    uint64_t value = 0;
    if (count == 0 || parts->iov_len < sizeof value) return -EINVAL;
    edo__buffers_gather(&(struct edo__buffers){.parts = parts}, (char *)&value, sizeof value);
    if (value > MAX_COUNT) return -EINVAL;
    struct counter *counter = counter_of(description);
    edo__begin_blocking_call();
    while (value > MAX_COUNT - counter->count) {
        int rc = edo__await_unless_nonblocking("an eventfd to be read", description, POLLOUT);
        if (rc < 0) return rc;
    }
    counter->count += value;
    EDO__RACE_CHECK(release, counter);
    edo__notify_ready(description, POLLIN);
    return sizeof value;
}

bool edo__is_eventfd(const struct edo__description *description) {
    return description && description->kind->read == read_counter;
}

void edo__eventfd_signal(struct edo__description *description) {
    assert(edo__is_eventfd(description));
    struct counter *counter = counter_of(description);
    counter->count += counter->count < MAX_COUNT;
    edo__notify_ready(description, POLLIN);
}

static int events_of(struct edo__description *description) {
    uint64_t count = counter_of(description)->count;
    assert(count <= MAX_COUNT);
    return (count > 0 ? POLLIN : 0) | (count < MAX_COUNT ? POLLOUT : 0);
}

int edo__no_ioctl(struct edo__description *description, unsigned long request, void *out) {
    return -ENOTTY;
}

static void close_counter(struct edo__description *description) {}

int edo__stat_anonymous(struct edo__description *description, struct stat *out) {
    *out = (struct stat){.st_mode = S_IRUSR | S_IWUSR, .st_nlink = 1, .st_blksize = 4096};
    return 0;
}

int edo__eventfd(unsigned count, int flags) {
    static const struct edo__description_ops kind = {close_counter,          edo__stat_anonymous,
                                                     read_counter,           write_counter,
                                                     .ioctl = edo__no_ioctl, .events = events_of};
    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) return -EINVAL;
    int ticket = edo__ticket_for("eventfd");
    if (ticket < 0) return ticket;
    struct counter *counter = edo__sim_new(sizeof *counter);
    *counter = (struct counter){{.kind = &kind}, count, flags & EFD_SEMAPHORE};
    return edo__description_open(&counter->description, O_RDWR | (flags & ~EFD_SEMAPHORE), ticket);
}
