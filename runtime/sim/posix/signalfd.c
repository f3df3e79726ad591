/* signalfd: a descriptor from which pending signals are read. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/net/buffers.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/readiness.h"

#include <fcntl.h>
#include <sys/signalfd.h>

struct reader {
    struct edo__description description;
    struct edo__observer observer;
    edo_node *node;
    uint64_t set;
};

static struct reader *reader_of(struct edo__description *description) {
    return (struct reader *)description;
}

static struct signalfd_siginfo record_of(const siginfo_t *info) {
    struct signalfd_siginfo record = {.ssi_signo = (uint32_t)info->si_signo,
                                      .ssi_code = info->si_code,
                                      .ssi_int = info->si_int,
                                      .ssi_ptr = (uintptr_t)info->si_ptr};
    if (info->si_code == SI_TIMER) {
        record.ssi_tid = (uint32_t)info->si_timerid;
        record.ssi_overrun = (uint32_t)info->si_overrun;
    } else {
        record.ssi_pid = (uint32_t)info->si_pid;
        record.ssi_uid = info->si_uid;
    }
    return record;
}

static ssize_t read_signals(struct edo__description *description, const struct iovec *parts,
                            size_t count, off_t offset) {
    enum { RECORD = sizeof(struct signalfd_siginfo) };
    if (offset != EDO__AT_POSITION) return -ESPIPE;
    struct edo__buffers into = {.parts = parts};
    for (size_t i = 0; i < count; i++) into.size += parts[i].iov_len;
    if (into.size < RECORD) return -EINVAL;
    edo__begin_blocking_call();
    const struct reader *reader = reader_of(description);
    while (!(edo__signals_pending(reader->node) & reader->set)) {
        int rc = edo__await_unless_nonblocking("a signal", description, POLLIN);
        if (rc < 0) return rc;
    }
    size_t done = 0;
    for (siginfo_t info; into.size - done >= RECORD && edo__signal_take(reader->set, &info);) {
        struct signalfd_siginfo record = record_of(&info);
        edo__buffers_scatter(&into, done, (const char *)&record, RECORD);
        done += RECORD;
    }
    assert(done > 0);
    return (ssize_t)done;
}

static int events_of(struct edo__description *description) {
    const struct reader *reader = reader_of(description);
    return edo__signals_pending(reader->node) & reader->set ? POLLIN : 0;
}

static void notified(struct edo__observer *observer, int events) {
    edo__notify_ready(&EDO__CONTAINER(observer, struct reader, observer)->description, events);
}

static void close_reader(struct edo__description *description) {
    edo__list_remove(&reader_of(description)->observer.link);
}

static const struct edo__description_ops kind = {close_reader, edo__stat_anonymous, read_signals,
                                                 .ioctl = edo__no_ioctl, .events = events_of};

int edo__signalfd(int descriptor, const sigset_t *set, int flags) {
    if (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK)) return -EINVAL;
    if (descriptor != -1) {
        EDO__DESCRIPTION(description, descriptor);
        if (!description) return -EBADF;
        if (description->kind != &kind) return -EINVAL;
        reader_of(description)->set = set->__val[0];
        edo__notify_ready(description, POLLIN);
        return descriptor;
    }
    int ticket = edo__ticket_for("signalfd");
    if (ticket < 0) return ticket;
    struct reader *reader = edo__sim_new(sizeof *reader);
    *reader =
        (struct reader){{.kind = &kind}, {.notified = notified}, edo__world.node, set->__val[0]};
    edo__list_push(edo__signal_observers(reader->node), &reader->observer.link);
    return edo__description_open(&reader->description, O_RDWR | flags, ticket);
}
