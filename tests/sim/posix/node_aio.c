/* Linux's AIO and sendfile where only the simulator can look: order, faults and crashes. */
#include "tests/sim/cluster.h"
#include "tests/sim/posix/aio.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

static _Alignas(BLOCK) char block[BLOCK];

static int open_direct(void) {
    int fd = open("f", O_RDWR | O_CREAT | O_DIRECT, 0600);
    CHECK_OK(posix_fallocate(fd, 0, 2L * BLOCK));
    CHECK(fsync(fd) == 0 && fsync(open(".", O_RDONLY)) == 0);
    return fd;
}

TEST(direct_requests_end_later_and_in_any_order, .seeds = 1) {
    aio_context_t context = new_context(2);
    int fd = open_direct(), overtaken = 0;
    for (int i = 0; i < 32; i++) {
        edo_instant start = edo_now();
        CHECK_OK(submit(context, REQUEST(PWRITE, fd, block, BLOCK, .aio_data = 0)));
        CHECK_OK(submit(context, REQUEST(PWRITE, fd, block, BLOCK, .aio_data = 1)));
        CHECK(edo_now() - start < EDO_US(20));
        overtaken += (int)reap(context).data;
        reap(context);
        CHECK_GE(edo_now() - start, EDO_US(20));
    }
    CHECK_BETWEEN(overtaken, 4, 28);
}

TEST(a_write_that_may_not_wait_needs_its_blocks_and_some_luck, .seeds = 1) {
    aio_context_t context = new_context(1);
    int fd = open_direct(), refused = 0;
    struct iocb *request = REQUEST(PWRITE, fd, block, BLOCK, .aio_rw_flags = RWF_NOWAIT);
    for (int i = 0; i < 64; i++) refused += perform(context, request) == -EAGAIN;
    CHECK_BETWEEN(refused, 1, 24);
    request->aio_offset = 2L * BLOCK;
    CHECK_EQ(perform(context, request), -EAGAIN);
    CHECK_OK(ftruncate(fd, 3L * BLOCK));
    CHECK_EQ(perform(context, request), -EAGAIN);
    CHECK_OK(fcntl(fd, F_SETFL, 0));
    CHECK_EQ(perform(context, request), -EOPNOTSUPP);
}

TEST(a_fault_shows_in_the_event, .seeds = 2) {
    aio_context_t context = new_context(1);
    int fd = open_direct();
    INJECT(DISK_FULL, .path = "f");
    CHECK_EQ(perform(context, REQUEST(PWRITE, fd, block, BLOCK)), -ENOSPC);
    INJECT(DISK_SHORT_WRITE, .size = 512, .path = "f");
    CHECK_EQ(perform(context, REQUEST(PWRITE, fd, block, BLOCK)), 512);
    INJECT(FAILED_SYNC, .path = "f");
    CHECK_EQ(perform(context, REQUEST(FDSYNC, fd, NULL, 0)), -EIO);
    INJECT(FAILED_SYNC, .path = "f");
    CHECK_EQ(perform(context, REQUEST(PWRITE, fd, block, BLOCK, .aio_rw_flags = RWF_DSYNC)), -EIO);
}

/* The first block's write has been acknowledged, and the second's only submitted. */
static int write_and_crash(void *crash) {
    aio_context_t context = new_context(2);
    int fd = open_direct();
    memset(block, 'x', BLOCK);
    CHECK_EQ(perform(context, REQUEST(PWRITE, fd, block, BLOCK, .aio_rw_flags = RWF_DSYNC)), BLOCK);
    CHECK_OK(submit(context, REQUEST(PWRITE, fd, block, BLOCK, .aio_offset = BLOCK)));
    CHECK_OK(submit(context, REQUEST(PREAD, fd, block, BLOCK)));
    (crash ? edo_sim_power_off : edo_sim_kill)(edo_sim_self());
    return 1;
}

static size_t bytes_after_crash(const char *name, bool cuts_power) {
    static char text[2 * BLOCK + 1];
    edo_node *node = START(name, write_and_crash, .arg = cuts_power ? block : NULL);
    pass_time(A_WHILE);
    CHECK_EQ(edo_sim_get_file(node, "f", text, sizeof text), 2 * BLOCK);
    return strspn(text, "x");
}

static int crash_both_ways(void *losses) {
    CHECK_EQ(bytes_after_crash("killed", false), 2 * BLOCK);
    size_t kept = bytes_after_crash("cut", true);
    CHECK_GE(kept, BLOCK);
    *(atomic_int *)losses += kept < 2L * BLOCK;
    return 0;
}

PLAIN_TEST(a_kill_lets_a_submitted_write_land_and_a_power_cut_may_not) {
    atomic_int *losses = shared_memory(sizeof *losses);
    sweep(crash_both_ways, losses, 16, 0);
    CHECK_BETWEEN(*losses, 1, 15);
}

/* Each of a node's jobs submits and reaps, and now and then replaces the context under the others.
 */
static int use_context(void *shared) {
    _Atomic aio_context_t *context = shared;
    int fd = open("f", O_RDWR | O_CREAT | (edo_random_bool(0.5) ? O_DIRECT : 0), 0600);
    int counter = eventfd(0, 0);
    for (;;) {
        struct iocb *request =
            REQUEST(PWRITE, fd, block, BLOCK, .aio_rw_flags = RWF_DSYNC,
                    .aio_flags = IOCB_FLAG_RESFD, .aio_resfd = (uint32_t)counter);
        int rc = submit(*context, edo_random_bool(0.8) ? request : REQUEST(FSYNC, fd, NULL, 0));
        CHECK(rc == 0 || rc == -EINVAL);
        struct io_event event = {0};
        long count = RAW(io_getevents, *context, 1L, 1L, &event, &(struct timespec){0, EDO_MS(2)});
        CHECK(count < 0 ? errno == EINVAL : event.res == 0 || event.res == BLOCK);
        if (edo_random_bool(0.2))
            CHECK_OK(RAW(io_destroy, atomic_exchange(context, new_context(8))));
    }
    return 0;
}

static int share_a_context(void *arg) {
    _Atomic aio_context_t context = new_context(8);
    for (int i = 0; i < 3; i++) CHECK_OK(edo_spawn_blocking(NULL, use_context, (void *)&context));
    return idle(NULL);
}

TEST(a_context_may_be_destroyed_or_its_node_crash_during_any_call, .seeds = 4) {
    edo_node *node = START("a", share_a_context);
    for (int boot = 0; boot < 10; boot++) {
        edo_sim_restart(node);
        pass_time((edo_duration)edo_random_range(0, EDO_MS(40)));
        (boot % 2 ? edo_sim_kill : edo_sim_power_off)(node);
    }
    CHECK_EQ(edo_sim_get_file(node, "f", NULL, 0), BLOCK);
}

static int send_to_nobody(void *arg) {
    int fd = open("f", O_RDWR | O_CREAT, 0600), pair[2];
    CHECK(ftruncate(fd, 64 << 20) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK_OK(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){BLOCK}, sizeof(int)));
    return (int)sendfile(pair[0], fd, NULL, 64 << 20);
}

static long peak_kib(void) {
    EDO_ON_HOST();
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

TEST(a_kill_during_sendfile_leaves_no_buffer_behind, .seeds = 1) {
    enum { BOOTS = 400 };
    edo_node *node = START("a", send_to_nobody);
    long before = 0;
    for (int boot = 0; boot < (SANITIZED ? 2 : BOOTS); boot++) {
        pass_time(A_WHILE);
        CHECK(edo_sim_node_up(node));
        if (boot == 0) before = peak_kib();
        edo_sim_kill(node);
        edo_sim_restart(node);
    }
    edo_sim_kill(node);
    if (!SANITIZED) CHECK_LE(peak_kib() - before, BOOTS * 32L);
}
