/* Mappings of files, on the kernel and on a simulated disk. */
#include "tests/sim/posix/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define PAGE ((size_t)getpagesize())
#define REFUSED(call, error) CHECK_COMPARE((call) == MAP_FAILED ? errno : 0, ==, error, #call)

enum { BOTH = PROT_READ | PROT_WRITE, MANY = 64 };

static int make_pages(size_t count) {
    int fd = make("f", "");
    CHECK_OK(ftruncate(fd, (off_t)(count * PAGE)));
    return fd;
}

static char *map(int fd, size_t pages, int protection, int flags) {
    char *start = mmap(NULL, pages * PAGE, protection, flags, fd, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static char byte_at(int fd, size_t offset) {
    char byte = 0;
    CHECK_EQ(pread(fd, &byte, 1, (off_t)offset), 1);
    return byte;
}

TEST(mappings_reads_and_writes_all_see_each_other, .seeds = 2) {
    int fd = make_pages(MANY);
    EDO_AUTO(edo_file) file = NULL;
    CHECK_OK(edo_file_open(&file, "f", O_RDWR, 0));
    CHECK_EQ(pwrite(fd, "early", 5, (off_t)PAGE), 5);
    char *one = map(fd, MANY, BOTH, MAP_SHARED), *other = map(fd, MANY, PROT_READ, MAP_SHARED);
    CHECK_OK(strcmp(one + PAGE, "early"));
    memcpy(one, "stored", 7);
    CHECK_OK(strcmp(other, "stored"));
    CHECK_EQ(edo_file_write_at(file, "ar", 2, 2), 2);
    CHECK_OK(strcmp(other, "stared"));
    CHECK_TEXT("f", "stared");
    CHECK_EQ(pwrite(fd, one, 7, (off_t)(5 * PAGE)), 7);
    CHECK_EQ(pread(fd, one + 9 * PAGE, 7, (off_t)(5 * PAGE)), 7);
    CHECK_EQ(byte_at(fd, 9 * PAGE + 2), 'a');
    CHECK(munmap(one, MANY * PAGE) == 0 && munmap(other, MANY * PAGE) == 0 && close(fd) == 0);
}

TEST(a_mapping_follows_truncation_and_growth, .seeds = 2) {
    int fd = make("f", "abcdef");
    char *bytes = map(fd, 3, BOTH, MAP_SHARED);
    bytes[4] = 'x';
    CHECK_OK(ftruncate(fd, 3));
    CHECK_EQ(bytes[4], 0);
    CHECK_EQ(pwrite(fd, "far", 3, (off_t)(2 * PAGE)), 3);
    CHECK(byte_at(fd, 4) == 0 && bytes[2 * PAGE] == 'f');
    bytes[2 * PAGE + 3] = '!'; /* beyond the end, so it is not the file's */
    CHECK_OK(munmap(bytes, 3 * PAGE));
    CHECK_EQ(lseek(fd, 0, SEEK_END), 2 * PAGE + 3);
    CHECK_OK(close(fd));
}

TEST(a_private_mapping_shows_the_file_until_it_changes_a_page, .seeds = 2) {
    int fd = make_pages(2), reader = open("f", O_RDONLY);
    char *bytes = map(reader, 2, BOTH, MAP_PRIVATE);
    bytes[0] = 'p';
    CHECK(pwrite(fd, "w", 1, 1) == 1 && pwrite(fd, "w", 1, (off_t)PAGE) == 1);
    CHECK(bytes[1] == 0 && bytes[PAGE] == 'w');
    CHECK(msync(bytes, 2 * PAGE, MS_SYNC) == 0 && munmap(bytes, 2 * PAGE) == 0);
    CHECK_EQ(byte_at(fd, 0), 0);
    CHECK(close(fd) == 0 && close(reader) == 0);
}

TEST(a_mapping_outlives_its_descriptor_and_its_name, .seeds = 2) {
    int fd = make_pages(3);
    char *bytes = map(fd, 3, BOTH, MAP_SHARED), *other = map(fd, 3, PROT_READ, MAP_SHARED);
    CHECK(close(fd) == 0 && unlink("f") == 0);
    CHECK_OK(munmap(bytes + PAGE, PAGE));
    bytes[0] = 'a';
    bytes[2 * PAGE] = 'c';
    FAILS(msync(bytes, 3 * PAGE, MS_SYNC), ENOMEM);
    CHECK(munmap(bytes, PAGE) == 0 && munmap(bytes + 2 * PAGE, PAGE) == 0);
    CHECK(other[0] == 'a' && other[2 * PAGE] == 'c');
    CHECK_OK(munmap(other, 3 * PAGE));
}

TEST(a_mapping_grows_and_becomes_writable, .seeds = 2) {
    int fd = make_pages(MANY);
    CHECK_EQ(pwrite(fd, "w", 1, (off_t)(30 * PAGE)), 1);
    char *bytes = mremap(map(fd, 1, PROT_READ, MAP_SHARED), PAGE, MANY * PAGE, MREMAP_MAYMOVE);
    CHECK(bytes != MAP_FAILED && bytes[30 * PAGE] == 'w');
    CHECK_OK(syscall(SYS_mprotect, bytes, MANY * PAGE, BOTH));
    bytes[40 * PAGE] = 's';
    CHECK_OK(madvise(bytes, MANY * PAGE, MADV_DONTNEED));
    bytes[50 * PAGE] = 't';
    CHECK_OK(munmap(bytes, MANY * PAGE));
    CHECK(byte_at(fd, 40 * PAGE) == 's' && byte_at(fd, 50 * PAGE) == 't');
    CHECK_OK(close(fd));
}

TEST(a_huge_mapping_takes_only_the_room_that_is_used, .seeds = 1) {
    const size_t pages = ((size_t)64 << 30) / PAGE;
    int fd = make_pages(pages);
    char *bytes = map(fd, pages, BOTH, MAP_SHARED);
    bytes[0] = bytes[pages * PAGE - 1] = 's';
    CHECK_OK(msync(bytes, pages * PAGE, MS_SYNC));
    struct stat status;
    CHECK(fstat(fd, &status) == 0 && status.st_blocks > 0 && status.st_blocks < 1 << 15);
    CHECK(munmap(bytes, pages * PAGE) == 0 && unlink("f") == 0);
    CHECK_EQ(byte_at(fd, pages * PAGE - 1), 's');
    CHECK_OK(close(fd));
}

TEST(bad_arguments_are_refused, .seeds = 1) {
    int fd = make_pages(1), reader = open("f", O_RDONLY);
    REFUSED(mmap(NULL, PAGE, BOTH, MAP_SHARED, reader, 0), EACCES);
    REFUSED(mmap(NULL, 0, BOTH, MAP_SHARED, fd, 0), EINVAL);
    REFUSED(mmap(NULL, PAGE, BOTH, MAP_SHARED, fd, 1), EINVAL);
    REFUSED(mmap(NULL, PAGE, BOTH, 0, fd, 0), EINVAL);
    REFUSED(mmap(NULL, (size_t)1 << 60, BOTH, MAP_SHARED, fd, 0), ENOMEM);
    char *bytes = map(reader, 1, PROT_READ, MAP_SHARED);
    FAILS(mprotect(bytes, PAGE, BOTH), EACCES);
    FAILS(msync(bytes + 1, 1, MS_SYNC), EINVAL);
    FAILS(msync(bytes, 1, MS_SYNC | MS_ASYNC), EINVAL);
    CHECK(munmap(bytes, PAGE) == 0 && close(fd) == 0 && close(reader) == 0);
}

/* TSan knows an object only by its address. */
#if defined SIM || !defined EDO_TESTS_SANITIZED
static int handed_over;

static void *wait_for_flag(void *flag) {
    while (!atomic_load((atomic_int *)flag)) usleep(100);
    handed_over++;
    return NULL;
}

TEST(a_lock_or_an_atomic_is_the_same_in_two_mappings, .seeds = 2, .threads = true) {
    int fd = make_pages(1);
    struct shared {
        pthread_mutex_t mutex;
        atomic_int flag;
    } *one = (void *)map(fd, 1, BOTH, MAP_SHARED), *other = (void *)map(fd, 1, BOTH, MAP_SHARED);
    CHECK_OK(pthread_mutex_lock(&one->mutex));
    CHECK_EQ(pthread_mutex_trylock(&other->mutex), EBUSY);
    CHECK_OK(pthread_mutex_unlock(&other->mutex));
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, wait_for_flag, &other->flag));
    handed_over = 1;
    one->flag = 1;
    CHECK(pthread_join(thread, NULL) == 0 && handed_over == 2);
    CHECK(munmap(one, PAGE) == 0 && munmap(other, PAGE) == 0 && close(fd) == 0);
}
#endif

static int touch_beyond_the_end(void *arg) {
    volatile char *bytes = map(make("f", "short"), 2, PROT_READ, MAP_SHARED);
    return bytes[PAGE - 1] + bytes[PAGE];
}

#ifndef SIM
static int touch_without_a_handler(void *arg) {
    (void)signal(SIGBUS, SIG_DFL);
    return touch_beyond_the_end(arg);
}
#endif

PLAIN_TEST(a_touch_beyond_the_last_page_is_a_bus_error) {
#ifdef SIM
    expect_failure(touch_beyond_the_end, NULL, (edo_sim_options){.seeds = 1}, EDO_SIM_CRASH,
                   "SIGBUS: a mapping of \"f\" was touched beyond the file's end");
#else
    CHECK_EQ(capture(touch_without_a_handler, NULL).status, 128 + SIGBUS);
#endif
}
