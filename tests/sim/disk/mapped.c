/* What kills, power cuts and failed syncs do to what was stored through a mapping. */
#include "tests/sim/cluster.h"
#include "tests/support/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Too large for the simulator to compare whole. */
#define SIZE (32 * PAGE)
#define PAGE ((size_t)getpagesize())

struct history {
    void (*play)(int fd, char *bytes);
    atomic_bool is_over;
    char *_Atomic bytes;
};

static int play_and_wait(void *arg) {
    struct history *history = arg;
    int fd = open("f", O_RDWR);
    history->bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(history->bytes != MAP_FAILED);
    history->play(fd, history->bytes);
    history->is_over = true;
    return idle(NULL);
}

/* The file is durable and full of '0'. The result has a bit for each digit that `offset` holds
 * after some crash. */
static unsigned digits_after(void (*crash)(edo_node *), void (*play)(int, char *), size_t offset) {
    static char bytes[32 << 16];
    static int nodes;
    char name[16];
    (void)snprintf(name, sizeof name, "n%d", nodes++);
    struct history history = {.play = play};
    edo_node *node = START(name, play_and_wait, &history, .starts_down = true);
    unsigned digits = 0;
    for (int i = 0; i < 80; i++) {
        CHECK_OK(edo_sim_put_file(node, "f", memset(bytes, '0', SIZE), SIZE));
        history.is_over = false;
        edo_sim_restart(node);
        while (!history.is_over) pass_time(EDO_MS(10));
        crash(node);
        CHECK(msync(history.bytes, 1, MS_ASYNC) == -1 && errno == ENOMEM); /* it is unmapped */
        CHECK_EQ(edo_sim_get_file(node, "f", bytes, SIZE), SIZE);
        digits |= 1U << (bytes[offset] - '0');
    }
    return digits;
}

static void store(int fd, char *bytes) {
    bytes[0] = bytes[SIZE - 1] = '1';
}

static void store_and_fsync(int fd, char *bytes) {
    store(fd, bytes);
    CHECK_OK(fdatasync(fd));
    bytes[0] = '2';
}

static void store_and_msync_the_start(int fd, char *bytes) {
    store(fd, bytes);
    CHECK(msync(bytes, 1, MS_SYNC) == 0 && msync(bytes, SIZE, MS_ASYNC) == 0);
}

static void store_for_a_while(int fd, char *bytes) {
    store(fd, bytes);
    for (int i = 0; i < 20; i++) pass_time(EDO_MS(1));
    bytes[0] = '2';
}

TEST(a_kill_keeps_every_store_and_a_power_cut_any_version_since_a_sync, .seeds = 1) {
    CHECK_EQ(digits_after(edo_sim_kill, store, SIZE - 1), 1 << 1);
    CHECK_EQ(digits_after(edo_sim_power_off, store_and_fsync, 0), 1 << 1 | 1 << 2);
    CHECK_EQ(digits_after(edo_sim_power_off, store_for_a_while, 0), 1 << 0 | 1 << 1 | 1 << 2);
}

TEST(msync_makes_only_its_range_durable, .seeds = 1) {
    CHECK_EQ(digits_after(edo_sim_power_off, store_and_msync_the_start, 0), 1 << 1);
    CHECK_EQ(digits_after(edo_sim_power_off, store_and_msync_the_start, SIZE - 1), 1 << 0 | 1 << 1);
}

static int keep_stores(void *arg) {
    CHECK_EQ(digits_after(edo_sim_power_off, store_and_fsync, SIZE - 1), 1 << 1);
    return 0;
}

PLAIN_TEST(stores_are_found_on_a_kernel_that_cannot_scan_page_tables) {
    if (!filter_calls(SYS_ioctl, SYS_ioctl, SECCOMP_RET_ERRNO | ENOTTY)) skip_test("needs seccomp");
    expect_pass(keep_stores, NULL, (edo_sim_options){.seeds = 1});
}

static void fail_and_store_one_again(int fd, char *bytes) {
    store(fd, bytes);
    INJECT(FAILED_SYNC, .path = "f");
    CHECK(msync(bytes, SIZE, MS_SYNC) == -1 && errno == EIO);
    bytes[0] = '1';
    CHECK_OK(msync(bytes, SIZE, MS_SYNC));
}

TEST(after_a_failed_msync_only_what_is_stored_again_becomes_durable, .seeds = 1) {
    CHECK_EQ(digits_after(edo_sim_power_off, fail_and_store_one_again, 0), 1 << 1);
    CHECK_EQ(digits_after(edo_sim_power_off, fail_and_store_one_again, SIZE - 1), 1 << 0);
}

/* The canary's second run has other addresses. */
static void store_by_address(int fd, char *bytes) {
    void *block = malloc(1 << 20);
    for (size_t i = 0; i < 24; i++) {
        if ((uintptr_t)block >> (12 + i) & 1) bytes[(i + 1) * PAGE] = '1';
    }
    free(block);
}

TEST(no_draw_depends_on_the_bytes_that_are_stored, .seeds = 1) {
    CHECK_EQ(digits_after(edo_sim_power_off, store_by_address, 0), 1 << 0);
}
