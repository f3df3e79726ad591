/* What a program sees of a failed sync or write while its node has power. */
#include "tests/sim/cluster.h"

#include <sys/mman.h>
#include <unistd.h>

enum { SECTOR = 512, PAGE = 4096 };

static int open_old(int flags) {
    CHECK_OK(edo_sim_put_file(edo_sim_self(), "f", "old", 3));
    int fd = open("f", O_RDWR | flags);
    CHECK_GE(fd, 0);
    return fd;
}

static void fail_to_sync(int fd) {
    CHECK_EQ(pwrite(fd, "new", 3, 0), 3);
    INJECT(FAILED_SYNC, .path = "f");
    CHECK(fsync(fd) == -1 && errno == EIO);
}

/* Returns the file's first byte. */
static char read_back(int fd) {
    char byte = 0;
    CHECK_EQ(pread(fd, &byte, 1, 0), 1);
    return byte;
}

/* ---- Who hears of it ---- */

TEST(a_failed_sync_is_reported_once_to_each_handle_that_was_open, .seeds = 2) {
    int fd = open_old(0), reader = open("f", O_RDONLY), copy = dup(fd);
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "f", O_RDWR, 0));
    fail_to_sync(fd);
    int later = open("f", O_RDWR);
    CHECK(fsync(fd) == 0 && fsync(copy) == 0 && fsync(later) == 0);
    CHECK(fdatasync(reader) == -1 && errno == EIO);
    CHECK_OK(fsync(reader));

    fail_to_sync(later);
    CHECK_EQ(edo_file_sync(file), -EIO); /* for both */
    CHECK_OK(edo_file_sync(file));
    CHECK(fsync(copy) == -1 && errno == EIO);
    CHECK_OK(fsync(fd));
}

static int sync_file(void *file) {
    return edo_file_sync(file);
}

TEST(a_handle_that_is_opened_during_a_failing_sync_hears_of_it, .seeds = 4) {
    EDO_AUTO(edo_file) file = NULL;
    EDO_AUTO(edo_task) sync = NULL;
    CHECK_OK(edo_file_open(&file, "f", O_RDWR | O_CREAT, 0600));
    INJECT(FAILED_SYNC, .path = "f");
    CHECK_OK(edo_spawn(&sync, sync_file, file, NULL));
    int other = open("f", O_RDWR);
    bool was_over = edo_task_finished(sync);
    CHECK_OK(edo_join(sync, NULL));
    CHECK_EQ(fsync(other), was_over ? 0 : -1);
}

TEST(a_synchronous_write_both_reports_and_raises_such_an_error, .seeds = 2) {
    int log = open_old(O_DSYNC), plain = open("f", O_RDWR);
    fail_to_sync(plain);
    CHECK(pwrite(log, "x", 1, 0) == -1 && errno == EIO);
    CHECK_EQ(read_back(plain), 'x');
    CHECK_EQ(pwrite(log, "y", 1, 0), 1);

    INJECT(FAILED_SYNC, .path = "f");
    CHECK(pwrite(log, "z", 1, 0) == -1 && errno == EIO);
    CHECK_OK(fsync(log));
    CHECK(fsync(plain) == -1 && errno == EIO);
}

/* ---- What stays ---- */

enum { TRIES = 100 };

static int count_writes_that_stay(int flags, edo_fault_kind kind) {
    static _Alignas(SECTOR) char sector[SECTOR] = "new";
    int stayed = 0;
    for (int i = 0; i < TRIES; i++) {
        int fd = open_old(flags), reader = open("f", O_RDONLY);
        CHECK_OK(edo_sim_inject(&(edo_fault){kind, .path = "f"}));
        CHECK(write(fd, sector, SECTOR) == -1 && errno == EIO);
        stayed += read_back(reader) == 'n';
        CHECK(close(fd) == 0 && close(reader) == 0);
    }
    return stayed;
}

TEST(a_failed_write_may_leave_its_data_if_it_waits_for_the_device, .seeds = 1) {
    CHECK_BETWEEN(count_writes_that_stay(O_DSYNC, EDO_INJECT_FAILED_SYNC), 50, TRIES - 1);
    CHECK_BETWEEN(count_writes_that_stay(O_SYNC, EDO_INJECT_DISK_ERROR), 20, 70);
    CHECK_BETWEEN(count_writes_that_stay(O_DIRECT, EDO_INJECT_DISK_ERROR), 20, 70);
    CHECK_EQ(count_writes_that_stay(0, EDO_INJECT_DISK_ERROR), 0);
}

static char map_back(int fd) {
    char *bytes = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    CHECK(bytes != MAP_FAILED);
    char first = *bytes;
    CHECK_OK(munmap(bytes, PAGE));
    return first;
}

TEST(a_page_that_a_failed_sync_left_clean_reverts_at_once_later_or_never, .seeds = 1) {
    int at_once = 0, later = 0, never = 0;
    for (int i = 0; i < 2 * TRIES; i++) {
        int fd = open_old(0);
        fail_to_sync(fd);
        char first = read_back(fd);
        pass_time(EDO_SEC(60));
        char second = (i % 2 ? read_back : map_back)(fd);
        CHECK(first == 'n' || second == 'o');
        at_once += first == 'o';
        later += first != second;
        never += second == 'n';
        CHECK_OK(close(fd));
    }
    CHECK(at_once >= 25 && later >= 50 && never >= 25);
}

TEST(a_direct_read_sees_at_once_what_a_failed_sync_has_lost, .seeds = 8) {
    static _Alignas(SECTOR) char sector[SECTOR];
    fail_to_sync(open_old(0));
    CHECK_EQ(read(open("f", O_RDONLY | O_DIRECT), sector, SECTOR), 3);
    CHECK_HAS(sector, "old");
}

TEST(a_page_that_is_written_again_does_not_revert, .seeds = 8) {
    int fd = open_old(0);
    fail_to_sync(fd);
    CHECK_EQ(pwrite(fd, "new", 3, 0), 3);
    pass_time(EDO_SEC(60));
    CHECK_EQ(read_back(fd), 'n');
}

/* ---- Short writes ---- */

TEST(a_short_direct_write_is_of_whole_sectors, .seeds = 1) {
    static _Alignas(SECTOR) char page[PAGE];
    static const int sizes[][2] = {{1, 512}, {1024, 1024}, {1500, 1024}, {4095, 3584}, {4096, 512}};
    int fd = open_old(0);
    CHECK_OK(fcntl(fd, F_SETFL, O_DIRECT));
    for (size_t i = 0; i < COUNT(sizes); i++) {
        INJECT(DISK_SHORT_WRITE, .size = sizes[i][0]);
        CHECK_EQ(pwrite(fd, page, SECTOR, 0), SECTOR); /* too small to be struck */
        CHECK_EQ(pwrite(fd, page, PAGE, 0), sizes[i][1]);
        CHECK_EQ(edo_sim_fault_at(i)->size, sizes[i][1]);
    }
}
