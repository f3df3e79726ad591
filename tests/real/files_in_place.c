/* Which file calls are served in place, and which wait. */
#include "tests/support/filter.h"
#include "tests/support/fixtures.h"

#include <linux/magic.h>
#include <signal.h>
#include <sys/fanotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PAGE ((size_t)64 << 10) /* the largest there is */

static _Alignas(PAGE) unsigned char bytes[2 * PAGE];

/* Gives a descriptor of it. */
static int make_file(void) {
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(i % 251);
    int file = open("file", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(file >= 0 && write(file, bytes, sizeof bytes) == sizeof bytes && fsync(file) == 0);
    return file;
}

static int note_a_turn(void *flag) {
    *(bool *)flag = true;
    return 0;
}

/* Gives whether another task ran meanwhile. */
static bool reads_wait(int flags, size_t size, size_t offset, int times) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, "file", O_RDONLY | flags, 0);
    if (rc == -EINVAL) skip_test("this file system has no O_DIRECT");
    bool ran = false;
    edo_task *other = spawn(note_a_turn, &ran);
    memset(bytes, 0, size);
    while (times-- > 0) CHECK_EQ(edo_file_read_at(file, bytes, size, offset), size);
    bool waited = ran;
    for (size_t i = 0; i < size; i++) CHECK_EQ(bytes[i], (offset + i) % 251);
    CHECK_OK(finish(other));
    return waited;
}

TEST(a_small_cached_read_keeps_its_turn_but_not_for_ever, .workers = 1) {
    int file = make_file();
    CHECK_OK(mlock(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0), 1)); /* keeps it cached */
    if (preadv2(file, &(struct iovec){bytes, 1}, 1, 0, RWF_NOWAIT) != 1)
        skip_test("this file system has no RWF_NOWAIT");
    CHECK(!reads_wait(0, 4096, 0, 100));
    CHECK(reads_wait(0, 4096, 0, 200));
    CHECK(reads_wait(0, PAGE + 1, 0, 1));
}

TEST(a_direct_read_never_holds_its_worker, .workers = 1) {
    close(make_file());
    CHECK(reads_wait(O_DIRECT, 4096, 0, 1));
}

TEST(a_read_that_is_only_partly_cached_is_whole, .workers = 1) {
    int file = make_file();
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM)); /* no reading ahead */
    CHECK_EQ(pread(file, bytes, 1, PAGE - 1), 1);
    reads_wait(0, 200, PAGE - 100, 1);
}

/* Gives whether another task ran during the call. */
static bool waits(edo_fn call, const char *path, int expected) {
    bool ran = false;
    edo_task *other = spawn(note_a_turn, &ran);
    CHECK_EQ(call((void *)path), expected);
    bool waited = ran;
    CHECK_OK(finish(other));
    return waited;
}

static int size_of(void *path) {
    edo_stat status;
    int rc = edo_fs_stat(path, &status);
    return rc < 0 ? rc : (int)status.size;
}

static int read_whole(void *path) {
    char *data = NULL;
    size_t size = 0;
    int rc = edo_fs_read(&data, &size, path, 100);
    free(data);
    return rc < 0 ? rc : (int)size;
}

static int open_and_close(void *path) {
    EDO_AUTO(edo_file) file = NULL;
    int rc = edo_file_open(&file, path, O_RDWR | O_CREAT, 0600);
    return rc < 0 ? rc : edo_file_close(file);
}

/* The kernel's cached walk also gives up when any mount changes, on the whole machine. */
static bool always_waits(edo_fn call, const char *path, int expected) {
    int tries = 0;
    while (tries < 20 && waits(call, path, expected)) tries++;
    return tries == 20;
}

static void need_local_files(const char *path) {
    struct statfs system;
    CHECK_OK(statfs(path, &system));
    if (system.f_type != EXT4_SUPER_MAGIC && system.f_type != XFS_SUPER_MAGIC &&
        system.f_type != TMPFS_MAGIC)
        skip_test("this file system may not count as local");
    if (syscall(SYS_openat2, AT_FDCWD, "", NULL, 0) < 0 && errno != EINVAL)
        skip_test("there is no openat2");
}

TEST(a_cached_file_is_examined_opened_and_read_whole_in_one_turn, .workers = 1) {
    need_local_files(".");
    write_file("file", "hello");
    CHECK(!always_waits(size_of, "file", 5));
    CHECK(!always_waits(open_and_close, "file", 0));
    CHECK(waits(open_and_close, "new", 0));
    if (preadv2(open("file", O_RDONLY | O_CLOEXEC), &(struct iovec){bytes, 1}, 1, 0, RWF_NOWAIT) !=
        1)
        skip_test("this file system has no RWF_NOWAIT");
    CHECK(!always_waits(read_whole, "file", 5));
    CHECK(!always_waits(read_whole, "none", -ENOENT));
}

TEST(a_cached_file_beyond_a_mount_point_is_opened_and_read_in_one_turn, .workers = 1) {
    need_local_files("/dev/shm");
    char path[] = "/dev/shm/edo-XXXXXX";
    CHECK_EQ(write(mkstemp(path), "hello", 5), 5);
    bool waited = always_waits(open_and_close, path, 0) || always_waits(read_whole, path, 5);
    CHECK_OK(unlink(path));
    CHECK(!waited);
}

TEST(a_stat_keeps_the_posix_locks_on_its_file, .workers = 1) {
    int file = make_file();
    struct flock lock = {.l_type = F_WRLCK};
    CHECK_OK(fcntl(file, F_SETLK, &lock));
    for (int i = 0; i < 2; i++) CHECK_EQ(size_of((char[]){"file"}), sizeof bytes);
    CHECK_OK(fcntl(file, F_OFD_GETLK, &lock));
    CHECK_EQ(lock.l_type, F_WRLCK);
}

TEST(opening_a_strangers_file_keeps_the_posix_locks_on_it, .workers = 1) {
    int file = make_file();
    if (fchown(file, 12, 34) < 0) skip_test("only root can make a stranger's file");
    CHECK_EQ(size_of((char[]){"file"}), sizeof bytes); /* so that its mount is known */
    struct flock lock = {.l_type = F_WRLCK};
    CHECK_OK(fcntl(file, F_SETLK, &lock));
    EDO_AUTO(edo_file) opened = NULL;
    CHECK_OK(edo_file_open(&opened, "file", O_RDWR | O_CREAT, 0600));
    CHECK_OK(fcntl(file, F_OFD_GETLK, &lock));
    CHECK_EQ(lock.l_type, F_WRLCK);
}

static int use_a_file(void *path) {
    for (int i = 0; i < 2; i++)
        CHECK(size_of(path) == 5 && read_whole(path) == 5 && open_and_close(path) == 0);
    return 0;
}

PLAIN_TEST(files_work_where_openat2_is_forbidden) {
    write_file("file", "hello");
    CHECK(filter_calls(SYS_openat2, SYS_openat2, SECCOMP_RET_ERRNO | EPERM));
    CHECK_OK(edo_run(use_a_file, (char[]){"file"}, NULL));
}

static int open_for_writing(void *arg) {
    EDO_AUTO(edo_file) file = NULL;
    return edo_file_open(&file, "file", O_WRONLY, 0);
}

TEST(an_open_waits_for_a_lease_and_its_worker_does_not, .workers = 1) {
    close(make_file());
    CHECK_OK(open_for_writing(NULL)); /* so that its mount is known */
    CHECK(signal(SIGIO, SIG_IGN) != SIG_ERR);
    int holder = open("file", O_RDONLY | O_CLOEXEC);
    if (fcntl(holder, F_SETLEASE, F_RDLCK) < 0) skip_test("this file system has no leases");
    edo_task *opener = spawn(open_for_writing, NULL);
    while (fcntl(holder, F_GETLEASE) == F_RDLCK) CHECK_OK(edo_sleep(EDO_MS(1)));
    CHECK_OK(edo_sleep(EDO_MS(5)));
    close(holder);
    CHECK_OK(finish(opener));
}

/* Whether the file's last close ran on this thread, as fanotify tells. */
static bool closes_here(uint64_t size, bool removed, bool by_unref) {
    int watcher = fanotify_init(FAN_REPORT_TID | FAN_CLOEXEC, O_RDONLY);
    if (watcher < 0) skip_test("this process may not use fanotify");
    edo_file *file = NULL;
    CHECK_OK(edo_file_open(&file, "segment", O_RDWR | O_CREAT, 0600));
    CHECK_OK(edo_file_truncate(file, size));
    CHECK_OK(fanotify_mark(watcher, FAN_MARK_ADD, FAN_CLOSE_WRITE, AT_FDCWD, "segment"));
    if (removed) CHECK_OK(unlink("segment"));
    if (!by_unref) CHECK_OK(edo_file_close(file));
    edo_file_unref(file);
    struct fanotify_event_metadata event;
    CHECK_EQ(read(watcher, &event, sizeof event), sizeof event);
    close(event.fd);
    close(watcher);
    return event.pid == gettid();
}

TEST(a_large_file_is_freed_or_flushed_on_another_thread, .workers = 1) {
    enum { LARGE = 400 << 20 };
    CHECK(!closes_here(LARGE, true, false));
    CHECK(!closes_here(LARGE, true, true));
    CHECK(!closes_here(LARGE, false, false));
    CHECK(closes_here(LARGE, false, true)); /* or it could not be run at once */
    CHECK(closes_here(100, true, true));
}

static int drop_large_files(void *arg) {
    edo_file *files[20];
    for (size_t i = 0; i < COUNT(files); i++) {
        CHECK_OK(edo_file_open(&files[i], "segment", O_RDWR | O_CREAT, 0600));
        CHECK_OK(edo_file_truncate(files[i], 1 << 20));
        CHECK_OK(edo_fs_remove("segment"));
    }
    for (size_t i = 0; i < COUNT(files); i++) edo_file_unref(files[i]);
    return 0;
}

PLAIN_TEST(a_run_has_closed_its_dropped_files_when_it_returns) {
    int descriptors = count_descriptors();
    CHECK_OK(edo_run(drop_large_files, NULL, NULL));
    CHECK_EQ(count_descriptors(), descriptors);
}

TEST(at_the_limit_on_descriptors_an_open_gets_that_of_a_dropped_file, .workers = 1) {
    static char data[1 << 20];
    edo_file *files[60];
    for (size_t i = 0; i < COUNT(files); i++) {
        CHECK_OK(edo_file_open(&files[i], "segment", O_RDWR | O_CREAT, 0600));
        CHECK_OK(edo_file_write_all_at(files[i], data, sizeof data, 0));
        CHECK_OK(edo_fs_remove("segment"));
    }
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}));
    while (dup(STDERR_FILENO) >= 0) {
    }
    for (size_t i = 0; i < COUNT(files); i++) edo_file_unref(files[i]);
    for (size_t i = 0; i < COUNT(files); i++)
        CHECK_OK(edo_file_open(&files[i], "/dev/null", O_RDONLY, 0));
    for (size_t i = 0; i < COUNT(files); i++) edo_file_unref(files[i]);
}
