/* Linux's AIO. The kernel checks each expectation too. */
#include "tests/sim/posix/aio.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

static _Alignas(BLOCK) char blocks[4][BLOCK];

/* Buffered, where the file system has no direct transfers. */
static int open_direct(void) {
    int fd = make("f", "");
    CHECK(fcntl(fd, F_SETFL, O_DIRECT) == 0 || (!SIMULATED && errno == EINVAL));
    return fd;
}

RAW_TEST(a_buffered_request_has_ended_when_io_submit_returns) {
    aio_context_t context = new_context(1);
    int fd = make("f", "0123456789");
    char a[4] = "", b[8] = "";
    struct io_event events[2];
    CHECK_OK(submit(context, REQUEST(PWRITE, fd, "abc", 3, .aio_offset = 2, .aio_data = 7)));
    CHECK_EQ(RAW(io_getevents, context, 0L, 2L, events, NULL), 1);
    CHECK(events->res == 3 && events->data == 7);
    const struct iovec parts[] = {{a, 3}, {NULL, 0}, {b, 7}};
    CHECK_EQ(perform(context, REQUEST(PREADV, fd, parts, 3, .aio_offset = 1)), 9);
    CHECK(!strcmp(a, "1ab") && !strcmp(b, "c56789"));
    CHECK_EQ(perform(context, REQUEST(PWRITEV, fd, parts, 2, .aio_rw_flags = RWF_DSYNC)), 3);
    CHECK_EQ(perform(context, REQUEST(PWRITEV, fd, parts, 0)), 0);
    CHECK_EQ(perform(context, REQUEST(PREAD, fd, a, 3, .aio_offset = 10)), 0);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 10);
    CHECK_OK(fcntl(fd, F_SETFL, O_APPEND));
    CHECK_EQ(perform(context, REQUEST(PWRITE, fd, "!", 1)), 1);
    CHECK_OK(perform(context, REQUEST(FSYNC, fd, NULL, 0)));
    CHECK_OK(perform(context, REQUEST(FDSYNC, open(".", O_RDONLY), NULL, 0)));
    CHECK_TEXT("f", "1abbc56789!");
    CHECK_OK(RAW(io_destroy, context));
}

TEST(direct_requests_outlast_their_descriptor_and_count_in_an_eventfd, .workers = 1, .seeds = 4) {
    enum { WRITES = COUNT(blocks) };
    aio_context_t context = new_context(WRITES);
    int fd = open_direct(), twin = dup(fd), counter = eventfd(0, EFD_NONBLOCK);
    struct iocb requests[WRITES], *all[WRITES];
    for (unsigned i = 0; i < WRITES; i++) {
        requests[i] = *REQUEST(PWRITE, fd, memset(blocks[i], (int)('a' + i), BLOCK), BLOCK,
                               .aio_offset = (int64_t)i * BLOCK, .aio_data = 1U << i,
                               .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = (uint32_t)counter);
        all[i] = &requests[i];
    }
    CHECK_EQ(RAW(io_submit, context, (long)WRITES, all), WRITES);
    struct io_event events[WRITES + 1];
    GIVES(EINVAL, io_cancel, context, all[0], events);
    CHECK_OK(close(fd));
    uint64_t seen = 0, count = 0;
    for (; seen < WRITES; seen += count) {
        CHECK_EQ(poll(&(struct pollfd){counter, POLLIN, 0}, 1, -1), 1);
        CHECK_OK(eventfd_read(counter, &count));
    }
    CHECK_EQ(RAW(io_getevents, context, 0L, COUNT(events), events, NULL), seen);
    for (size_t i = seen = 0; i < WRITES; i++) seen |= events[i].res == BLOCK ? events[i].data : 0;
    CHECK_EQ(seen, (1 << WRITES) - 1);
    const struct iovec parts[] = {{blocks[1], BLOCK}, {blocks[0], BLOCK}};
    CHECK_EQ(perform(context, REQUEST(PREADV, twin, parts, 2, .aio_offset = 2L * BLOCK)),
             2 * BLOCK);
    CHECK(blocks[1][0] == 'c' && blocks[0][BLOCK - 1] == 'd');
    if (SIMULATED) CHECK_EQ(perform(context, REQUEST(PWRITE, twin, blocks[0] + 1, BLOCK)), -EINVAL);
    CHECK_OK(RAW(io_destroy, context));
}

RAW_TEST(io_destroy_waits_for_the_requests_and_a_closed_eventfd_leaves_epoll) {
    aio_context_t context = new_context(1);
    int fd = open_direct(), counter = eventfd(1, 0), set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, counter, &event));
    CHECK_OK(
        submit(context, REQUEST(PWRITE, fd, blocks, BLOCK, .aio_rw_flags = RWF_SYNC,
                                .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = (uint32_t)counter)));
    CHECK(close(counter) == 0 && epoll_wait(set, &event, 1, 0) == 0);
    CHECK_OK(RAW(io_destroy, context));
    CHECK_EQ(lseek(fd, 0, SEEK_END), BLOCK);
    GIVES(EINVAL, io_destroy, context);
    CHECK_EQ(submit(context, REQUEST(FSYNC, fd, NULL, 0)), -EINVAL);
}

RAW_TEST(io_getevents_gives_what_it_has_at_its_timeout) {
    const struct timespec brief = {0, EDO_MS(2)};
    aio_context_t context = new_context(1);
    struct io_event events[2];
    CHECK_OK(submit(context, REQUEST(PWRITE, make("f", ""), "a", 1)));
    edo_instant start = edo_now();
    CHECK_EQ(RAW(io_getevents, context, 2L, 2L, events, &brief), 1);
    CHECK_EQ(RAW(io_pgetevents, context, 1L, 2L, events, &brief, NULL), 0);
    CHECK_GE(edo_now() - start, EDO_MS(4));
    /* As libaio does, to spare the call where it knows the ring. */
    const unsigned *ring = (const unsigned *)context; /* NOLINT(performance-no-int-to-ptr) */
    CHECK_EQ(ring[4] == 0xa10a10a1, !SIMULATED);
    CHECK_OK(RAW(io_destroy, context));
}

RAW_TEST(a_context_has_room_until_its_events_are_reaped) {
    aio_context_t context = new_context(1);
    struct iocb *request = REQUEST(PREAD, make("f", ""), blocks, 1);
    int count = 0;
    while (submit(context, request) == 0) count++;
    CHECK_EQ(errno, EAGAIN);
    CHECK_GE(count, 64);
    for (int i = 0; i < count; i++) CHECK_OK(reap(context).res);
    CHECK_OK(perform(context, request));
    CHECK_OK(RAW(io_destroy, context));
}

RAW_TEST(a_bad_request_is_refused_and_ends_its_batch) {
    aio_context_t context = new_context(1), none = 0;
    int fd = make("f", "text");
    struct io_event event;
    GIVES(EINVAL, io_setup, 0, &none);
    GIVES(EINVAL, io_setup, 1, &context);
    GIVES(EFAULT, io_setup, 1, NULL);
    GIVES(EINVAL, io_submit, context, -1L, NULL);
    GIVES(EFAULT, io_submit, context, 1L, NULL);
    GIVES(EINVAL, io_getevents, context, 2L, 1L, &event, NULL);
    GIVES(EINVAL, io_getevents, none, 1L, 1L, &event, NULL);
    const struct {
        int error;
        struct iocb *request;
    } cases[] = {
        {EFAULT, NULL},
        {EBADF, REQUEST(PWRITE, CLOSED, "x", 1)},
        {EBADF, REQUEST(PWRITE, open("f", O_RDONLY), "x", 1)},
        {EBADF, REQUEST(PREAD, open("f", O_WRONLY), blocks, 1)},
        {EBADF, REQUEST(FSYNC, open("f", O_PATH), NULL, 0)},
        {EBADF, REQUEST(PWRITE, fd, "x", 1, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = CLOSED)},
        {EINVAL,
         REQUEST(PWRITE, fd, "x", 1, .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = (uint32_t)fd)},
        {EINVAL, REQUEST(PWRITE, fd, "x", 1, .aio_offset = -1)},
        {EINVAL, REQUEST(PWRITE, fd, "x", 1, .aio_offset = INT64_MAX)},
        {EINVAL, REQUEST(PWRITE, fd, "x", 1, .aio_reserved2 = 1)},
        {EINVAL, REQUEST(PWRITE, fd, "x", UINT64_MAX)},
        {EINVAL, REQUEST(PWRITEV, fd, blocks, 1025)},
        {EINVAL, REQUEST(PREAD, open(".", O_RDONLY), blocks, 1)},
        {EINVAL, REQUEST(FSYNC, fd, NULL, 1)},
        {EINVAL, REQUEST(NOOP, fd, NULL, 0)},
        {EFAULT, REQUEST(PWRITEV, fd, NULL, 1)},
        {EOPNOTSUPP, REQUEST(PWRITE, fd, "x", 1, .aio_rw_flags = BAD_FLAG)},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct iocb *batch[] = {REQUEST(PREAD, fd, blocks, 8), cases[i].request, NULL};
        CHECK_EQ(submit(context, batch[1]), -cases[i].error);
        CHECK_EQ(RAW(io_submit, context, 3L, batch), 1);
        CHECK_EQ(reap(context).res, 4);
    }
    CHECK_TEXT("f", "text");
    CHECK_OK(RAW(io_destroy, context));
}
