/* libc's calls on files. The kernel checks each expectation too. */
#include "tests/sim/posix/files.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define FILE_TEST(name) TEST(name, .workers = 1, .seeds = 2)

static struct stat status_of(const char *path) {
    struct stat status;
    CHECK_OK(lstat(path, &status));
    return status;
}

/* ---- Open files ---- */

FILE_TEST(a_position_is_shared_by_duplicates_and_untouched_by_pread) {
    int fd = make("f", "0123456789");
    int twin = dup(fd);
    char a[4] = "", b[4] = "";
    CHECK_EQ(lseek(twin, 2, SEEK_SET), 2);
    CHECK_EQ(readv(fd, (struct iovec[]){{a, 3}, {b, 1}}, 2), 4);
    CHECK(!strcmp(a, "234") && !strcmp(b, "5"));
    CHECK(pread(fd, a, 3, 8) == 2 && !strcmp(a, "894"));
    CHECK_EQ(pwrite(fd, "x", 1, 0), 1);
    CHECK_EQ(lseek(twin, 0, SEEK_CUR), 6);
    int left = 0;
    CHECK(ioctl(fd, FIONREAD, &left) == 0 && left == 4);
    CHECK_OK(close(fd));
    CHECK_EQ(writev(twin, (struct iovec[]){{a, 1}, {b, 1}}, 2), 2);
    CHECK_TEXT("f", "x123458589");
    CHECK_EQ(lseek(twin, 2, SEEK_END), 12);
    CHECK_EQ(read(twin, a, 1), 0);
    FAILS(lseek(twin, -13, SEEK_CUR), EINVAL);
    FAILS(lseek(twin, 0, 99), EINVAL);
    FAILS(lseek(twin, 10, SEEK_DATA), ENXIO);
    FAILS(lseek(fd, 0, SEEK_SET), EBADF);
}

FILE_TEST(appending_follows_the_end_and_can_be_switched) {
    int other = make("f", "ab");
    int fd = open("f", O_WRONLY | O_APPEND);
    CHECK(write(other, "c", 1) == 1 && write(fd, "d", 1) == 1);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 4);
    CHECK(fcntl(fd, F_SETFL, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0 && write(fd, "A", 1) == 1);
    CHECK(fcntl(fd, F_SETFL, O_APPEND) == 0 && write(fd, "e", 1) == 1);
    CHECK_TEXT("f", "Abcde");
}

FILE_TEST(opening_has_the_errors_of_linux) {
    int fd = make("f", "text");
    char byte = 0;
    FAILS(open("none", O_RDONLY), ENOENT);
    FAILS(open("", O_RDONLY), ENOENT);
    FAILS(open("f", O_RDWR | O_CREAT | O_EXCL, 0600), EEXIST);
    FAILS(open("f/g", O_RDONLY), ENOTDIR);
    FAILS(open(".", O_WRONLY), EISDIR);
    FAILS(openat(fd, "g", O_RDONLY), ENOTDIR);
    FAILS(openat(9999, "f", O_RDONLY), EBADF);
    FAILS(read(open(".", O_RDONLY), &byte, 1), EISDIR);
    FAILS(write(open("f", O_RDONLY), "x", 1), EBADF);
    FAILS(read(open("f", O_PATH), &byte, 1), EBADF);
    FAILS(read(creat("f", 0600), &byte, 1), EBADF);
    CHECK_TEXT("f", "");
}

FILE_TEST(a_file_can_be_sized_and_synced) {
    int fd = make("f", "0123456789");
    CHECK(ftruncate(fd, 4) == 0 && fsync(fd) == 0 && fdatasync(fd) == 0);
    CHECK_TEXT("f", "0123");
    CHECK_OK(truncate("f", 2));
    CHECK_TEXT("f", "01");
    CHECK_OK(posix_fallocate(fd, 0, 8192));
    CHECK(status_of("f").st_size == 8192 && status_of("f").st_blocks >= 16);
    CHECK_EQ(posix_fallocate(fd, 0, 0), EINVAL);
    CHECK_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
    CHECK_EQ(posix_fadvise(fd, 0, 0, 99), EINVAL);
    FAILS(ftruncate(fd, -1), EINVAL);
    FAILS(ftruncate(open("f", O_RDONLY), 0), EINVAL);
    FAILS(fsync(9999), EBADF);
}

FILE_TEST(attributes_can_be_set_and_read) {
    umask(027);
    int fd = make("f", "text");
    CHECK(mkdir("d", 0777) == 0 && symlink("f", "l") == 0);
    CHECK_EQ(umask(0), 027);
    CHECK(status_of("f").st_mode == (S_IFREG | 0640) && status_of("d").st_mode == (S_IFDIR | 0750));
    FAILS(access("f", X_OK), EACCES);
    CHECK(chmod("l", 0700) == 0 && access("f", R_OK | W_OK | X_OK) == 0);
    CHECK(fchmod(fd, 0604) == 0 && status_of("f").st_mode == (S_IFREG | 0604));
    FAILS(lchmod("l", 0600), EOPNOTSUPP);
    CHECK(chown("f", geteuid(), getegid()) == 0 && status_of("f").st_uid == geteuid());

    CHECK_OK(utimes("l", (struct timeval[]){{10, 0}, {20, 5}}));
    CHECK_OK(futimens(fd, (struct timespec[]){{30, 0}, {0, UTIME_OMIT}}));
    FAILS(futimens(fd, (struct timespec[]){{0, -1}, {0, 0}}), EINVAL);
    struct statx extended;
    CHECK_OK(statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended));
    CHECK(extended.stx_atime.tv_sec == 30 && extended.stx_mtime.tv_nsec == 5000);
    CHECK(extended.stx_size == 4 && extended.stx_ino == status_of("f").st_ino);
    CHECK(S_ISLNK(status_of("l").st_mode) && status_of("l").st_mtime != 20);

    struct statvfs system;
    CHECK(fstatvfs(fd, &system) == 0 && system.f_bfree < system.f_blocks);
    FAILS(statvfs("none", &system), ENOENT);
    CHECK_EQ(pathconf(".", _PC_NAME_MAX), NAME_MAX);
}

FILE_TEST(raw_system_calls_reach_the_same_files) {
    long fd = syscall(SYS_openat, AT_FDCWD, "f", O_WRONLY | O_CREAT, 0600);
    CHECK_EQ(syscall(SYS_write, fd, "raw", 3), 3);
    CHECK_OK(syscall(SYS_fadvise64, fd, 0L, 0L, POSIX_FADV_DONTNEED));
    FAILS(syscall(SYS_fadvise64, fd, 0L, 0L, 99), EINVAL);
    CHECK(syscall(SYS_fsync, fd) == 0 && syscall(SYS_close, fd) == 0);
    CHECK_OK(syscall(SYS_renameat2, AT_FDCWD, "f", AT_FDCWD, "g", 0));
    FAILS(syscall(SYS_unlinkat, AT_FDCWD, "f", 0), ENOENT);
    CHECK_TEXT("g", "raw");
}

/* What _FORTIFY_SOURCE and _FILE_OFFSET_BITS turn calls into. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* NOLINTBEGIN(readability-redundant-declaration) */
int __open64_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room);
char *__realpath_chk(const char *path, char *buffer, size_t room);
char *__getcwd_chk(char *buffer, size_t size, size_t room);
/* NOLINTEND(readability-redundant-declaration) */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

FILE_TEST(the_large_and_the_fortified_forms_reach_them_too) {
    char text[8] = "", here[PATH_MAX], path[PATH_MAX];
    struct stat64 status;
    int fd = creat64("f", 0600);
    CHECK_EQ(pwritev64(fd, (struct iovec[]){{text, 1}, {(void *)"bcd", 3}}, 2, 0), 4);
    CHECK(pwrite64(fd, "a", 1, 0) == 1 && ftruncate64(fd, 3) == 0 && symlink("f", "l") == 0);
    CHECK(stat64("l", &status) == 0 && status.st_size == 3);
    CHECK(__read_chk(__open64_2("f", O_RDONLY), text, 7, 8) == 3 && !strcmp(text, "abc"));
    fd = __openat_2(AT_FDCWD, "f", O_RDONLY);
    CHECK(__pread64_chk(fd, text, 1, 2, 8) == 1 && __readlink_chk("l", text + 1, 1, 7) == 1);
    CHECK(preadv64(fd, &(struct iovec){text + 2, 1}, 1, 1) == 1 && !strcmp(text, "cfb"));
    CHECK(__getcwd_chk(here, PATH_MAX, PATH_MAX) && __realpath_chk("l", path, PATH_MAX));
    CHECK_OK(strcmp(path + strlen(here), "/f"));
}

static int write_letters(void *fd) {
    EDO_TIMEOUT(0);
    for (int i = 0; i < 10; i++) CHECK_EQ(write(*(int *)fd, "abc", 3), 3);
    return 0;
}

FILE_TEST(tasks_and_jobs_that_share_a_position_overwrite_nothing) {
    int fd = make("f", "");
    EDO_AUTO(edo_task) task = NULL;
    EDO_AUTO(edo_task) job = NULL;
    CHECK_OK(edo_spawn(&task, write_letters, &fd, NULL));
    CHECK_OK(edo_spawn_blocking(&job, write_letters, &fd));
    write_letters(&fd);
    CHECK(edo_join(task, NULL) == 0 && edo_join(job, NULL) == 0);
    CHECK_EQ(status_of("f").st_size, 90);
}

static int write_though_aborted(void *arg) {
    edo_abort(edo_task_current());
    EDO_TIMEOUT(0);
    CHECK_OK(fsync(make("f", "done")));
    return 0;
}

FILE_TEST(abort_and_deadlines_are_ignored) {
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, write_though_aborted, NULL, NULL));
    CHECK_OK(edo_join(task, NULL));
    CHECK_TEXT("f", "done");
}

FILE_TEST(a_write_hint_belongs_to_the_file) {
    int fd = make("f", "");
    uint64_t hint = RWH_WRITE_LIFE_LONG;
    CHECK_OK(fcntl(fd, F_SET_RW_HINT, &hint));
    hint = RWH_WRITE_LIFE_EXTREME + 1;
    FAILS(fcntl(fd, F_SET_RW_HINT, &hint), EINVAL);
    CHECK(fcntl(open("f", O_RDONLY), F_GET_RW_HINT, &hint) == 0 && hint == RWH_WRITE_LIFE_LONG);
    CHECK(fcntl(make("g", ""), F_GET_RW_HINT, &hint) == 0 && hint == 0);
    FAILS(fcntl(fd, F_GET_RW_HINT, NULL), EFAULT);
    FAILS(fcntl(open("f", O_PATH), F_GET_RW_HINT, &hint), EBADF);
    if (!SIMULATED) return; /* the rest depends on the file system */
    FAILS(ioctl(fd, FS_IOC_GETVERSION, &hint), ENOTTY);
    FAILS(ioctl(fd, FICLONE, fd), EOPNOTSUPP);
}

/* ---- Names and directories ---- */

FILE_TEST(a_directory_descriptor_follows_a_rename) {
    char target[8] = "";
    CHECK_OK(mkdir("d", 0700));
    int d = open("d", O_RDONLY | O_DIRECTORY);
    make("d/f", "text");
    CHECK_OK(rename("d", "e"));
    CHECK(mkdirat(d, "sub", 0700) == 0 && renameat(d, "f", d, "sub/g") == 0);
    CHECK(symlinkat("sub/g", d, "l") == 0 && readlinkat(d, "l", target, 3) == 3);
    CHECK_OK(strcmp(target, "sub"));
    CHECK_OK(linkat(d, "l", AT_FDCWD, "hard", AT_SYMLINK_FOLLOW));
    CHECK_EQ(status_of("hard").st_nlink, 2);
    FAILS(unlinkat(d, "sub", 0), EISDIR);
    FAILS(unlinkat(d, "sub", AT_REMOVEDIR), ENOTEMPTY);
    CHECK(unlink("e/sub/g") == 0 && remove("e/sub") == 0 && remove("e/l") == 0 && rmdir("e") == 0);
    FAILS(openat(d, "new", O_WRONLY | O_CREAT, 0600), ENOENT);
    CHECK_TEXT("hard", "text");
}

static int link_descriptor(int fd, const char *path, int flags) {
    char existing[32];
    CHECK_GE(snprintf(existing, sizeof existing, "/proc/self/fd/%d", fd), 0);
    return linkat(AT_FDCWD, existing, AT_FDCWD, path, flags);
}

FILE_TEST(a_file_without_a_name_can_get_its_first_through_its_descriptor) {
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    CHECK_EQ(write(fd, "text", 4), 4);
    FAILS(link_descriptor(fd, "f", 0), EXDEV);
    FAILS(link_descriptor(fd, "none/f", AT_SYMLINK_FOLLOW), ENOENT);
    CHECK_OK(link_descriptor(fd, "f", AT_SYMLINK_FOLLOW));
    FAILS(link_descriptor(fd, "f", AT_SYMLINK_FOLLOW), EEXIST);
    CHECK_TEXT("f", "text");
    if (getuid() == 0) { /* as Linux before 6.10 requires */
        CHECK_OK(linkat(open("f", O_PATH), "", AT_FDCWD, "g", AT_EMPTY_PATH));
        CHECK(status_of("g").st_nlink == 2 && unlink("g") == 0);
    }
    CHECK_OK(unlink("f"));
    FAILS(link_descriptor(fd, "f", AT_SYMLINK_FOLLOW), ENOENT);
    fd = open(".", O_TMPFILE | O_WRONLY | O_EXCL, 0600);
    FAILS(link_descriptor(fd, "f", AT_SYMLINK_FOLLOW), ENOENT);
    FAILS(link_descriptor(open(".", O_RDONLY), "f", AT_SYMLINK_FOLLOW), EPERM);
    FAILS(link_descriptor(9999, "f", AT_SYMLINK_FOLLOW), ENOENT);
}

FILE_TEST(the_working_directory_serves_edo_too) {
    char start[PATH_MAX], path[PATH_MAX];
    int back = open(".", O_RDONLY);
    CHECK(getcwd(start, sizeof start) && mkdir("d", 0700) == 0 && symlink("d", "l") == 0);
    CHECK(chdir("l") == 0 && getcwd(path, sizeof path));
    CHECK_OK(strcmp(path + strlen(start), "/d"));
    CHECK(!getcwd(path, 2) && errno == ERANGE);
    CHECK_OK(edo_fs_replace("f", "text", 4, 0600));
    FAILS(chdir("f"), ENOTDIR);
    char *resolved = realpath("../l/./f", NULL);
    CHECK(resolved && !strcmp(resolved + strlen(start), "/d/f"));
    free(resolved);
    CHECK(!realpath("none", path) && errno == ENOENT);
    CHECK_TEXT("../d/f", "text");
    CHECK(unlink("f") == 0 && rmdir("../d") == 0);
    CHECK(!getcwd(path, sizeof path) && errno == ENOENT);
    FAILS(mkdir("new", 0700), ENOENT);
    CHECK(fchdir(back) == 0 && S_ISLNK(status_of("l").st_mode));
}

static int count_entries(DIR *directory) {
    int count = 0;
    for (errno = 0; readdir(directory);) count++;
    CHECK_OK(errno);
    return count;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

FILE_TEST(a_directory_can_be_listed_in_every_way) {
    char name[128];
    for (int i = 0; i < 50; i++) {
        sprintf(name, "%02d%0100d", i, 0);
        CHECK_OK(close(make(name, "")));
    }
    DIR *directory = opendir(".");
    CHECK(directory && readdir(directory));
    long second = telldir(directory);
    stpcpy(name, readdir(directory)->d_name);
    CHECK_EQ(count_entries(directory), 50);
    seekdir(directory, second);
    CHECK_OK(strcmp(readdir(directory)->d_name, name));
    CHECK_OK(mkdirat(dirfd(directory), "new", 0700));
    rewinddir(directory);
    CHECK_EQ(count_entries(directory), 53);
    CHECK_OK(closedir(directory));
    CHECK(!opendir("none") && errno == ENOENT);

    struct dirent **entries = NULL;
    CHECK_EQ(scandir(".", &entries, is_visible, alphasort), 51);
    CHECK(!strncmp(entries[7]->d_name, "07", 2) && entries[50]->d_type == DT_DIR);
    for (int i = 0; i < 51; i++) free(entries[i]);
    free((void *)entries);

    glob_t found;
    CHECK(glob("1*", 0, NULL, &found) == 0 && found.gl_pathc == 10);
    globfree(&found);
    CHECK(!fdopendir(make("f", "")) && errno == ENOTDIR);
}

static atomic_int entries_seen;

static int add_entries(void *directory) {
    entries_seen += count_entries(directory);
    return 0;
}

/* Two tasks once filled its buffer at the same time. */
TEST(tasks_that_share_a_listing_get_each_entry_once, .workers = 2, .seeds = 4) {
    char name[NAME_MAX];
    for (int i = 0; i < 40; i++) {
        sprintf(name, "%0250d", i);
        CHECK_OK(mkdir(name, 0700));
    }
    DIR *directory = opendir(".");
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, add_entries, directory, NULL));
    add_entries(directory);
    CHECK_OK(edo_join(task, NULL));
    CHECK_EQ(entries_seen, 42);
    rewinddir(directory);
    CHECK(count_entries(directory) == 42 && closedir(directory) == 0);
}

FILE_TEST(temporary_names_are_fresh) {
    char first[] = "tXXXXXX.c", second[] = "tXXXXXX.c", directory[] = "XXXXXX", bad[] = "XXXXX";
    CHECK(mkstemps(first, 2) >= 0 && write(mkstemps(second, 2), "2", 1) == 1);
    CHECK(strcmp(first, second) != 0 && status_of(first).st_mode == (S_IFREG | 0600));
    CHECK_TEXT(second, "2");
    CHECK(mkdtemp(directory) && S_ISDIR(status_of(directory).st_mode));
    FAILS(mkstemp(bad), EINVAL);
}

/* ---- Locks ---- */

static int lock(int fd, int command, short type, off_t start, off_t length) {
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

static struct flock obstacle(int fd, off_t start) {
    struct flock asked = {.l_type = F_WRLCK, .l_start = start, .l_len = 1};
    CHECK_OK(fcntl(fd, F_OFD_GETLK, &asked));
    return asked;
}

FILE_TEST(record_locks_split_and_merge) {
    int a = make("f", ""), b = open("f", O_RDWR);
    CHECK(lock(a, F_OFD_SETLK, F_WRLCK, 0, 10) == 0 && lock(a, F_OFD_SETLK, F_WRLCK, 10, 0) == 0);
    CHECK(obstacle(b, 3).l_len == 0 && obstacle(b, 3).l_pid == -1);
    CHECK_OK(lock(a, F_OFD_SETLK, F_RDLCK, 8, -4));
    CHECK(obstacle(b, 3).l_len == 4 && obstacle(b, 4).l_type == F_RDLCK);
    CHECK_EQ(obstacle(b, 99).l_start, 8);
    CHECK_OK(lock(b, F_OFD_SETLK, F_RDLCK, 4, 4));
    FAILS(lock(b, F_OFD_SETLK, F_RDLCK, 4, 5), EAGAIN);
    FAILS(lock(a, F_SETLK, F_RDLCK, 0, 1), EAGAIN);
    CHECK(lock(a, F_OFD_SETLK, F_UNLCK, 0, 2) == 0 && obstacle(b, 1).l_type == F_UNLCK);
    CHECK_OK(lock(make("g", ""), F_OFD_SETLK, F_WRLCK, 0, 0));
    CHECK(close(dup(a)) == 0 && obstacle(b, 2).l_type == F_WRLCK);
    CHECK(close(a) == 0 && obstacle(b, 2).l_type == F_UNLCK);
    FAILS(lock(b, F_SETLK, F_RDLCK, -1, 0), EINVAL);
    FAILS(lock(b, F_SETLK, F_RDLCK, INT64_MAX, 2), EOVERFLOW);
    FAILS(lock(open("f", O_RDONLY), F_SETLK, F_WRLCK, 0, 1), EBADF);
}

enum { LOCKED_BYTES = 24, LOCK_OWNERS = 3 };

/* The type that each owner has on each byte. */
static short lock_types[LOCK_OWNERS][LOCKED_BYTES];

static bool is_in_the_way(size_t owner, int type, size_t start, size_t end) {
    for (size_t other = 0; other < LOCK_OWNERS; other++) {
        for (size_t i = start; other != owner && type != F_UNLCK && i < end; i++) {
            short held = lock_types[other][i];
            if (held == F_WRLCK || (held == F_RDLCK && type == F_WRLCK)) return true;
        }
    }
    return false;
}

FILE_TEST(random_record_locks_conflict_byte_by_byte) {
    static const short types[] = {F_RDLCK, F_WRLCK, F_UNLCK, F_UNLCK};
    const int fds[LOCK_OWNERS] = {make("f", ""), open("f", O_RDWR), open("f", O_RDWR)};
    for (size_t owner = 0; owner < LOCK_OWNERS; owner++)
        for (size_t i = 0; i < LOCKED_BYTES; i++) lock_types[owner][i] = F_UNLCK;
    for (int step = 0; step < 1000; step++) {
        size_t owner = edo_random_range(0, LOCK_OWNERS);
        size_t start = edo_random_range(0, LOCKED_BYTES - 6), end = start + edo_random_range(1, 8);
        short type = types[edo_random_range(0, COUNT(types))];
        int rc = lock(fds[owner], owner ? F_OFD_SETLK : F_SETLK, type, (off_t)start,
                      (off_t)(end - start));
        CHECK_EQ(rc, -is_in_the_way(owner, type, start, end));
        for (size_t i = start; rc == 0 && i < end; i++) lock_types[owner][i] = type;
    }
}

FILE_TEST(any_close_drops_the_posix_locks_of_the_process) {
    int a = make("f", ""), b = open("f", O_RDWR);
    CHECK(lock(a, F_SETLK, F_WRLCK, 0, 0) == 0 && lockf(b, F_TLOCK, 0) == 0);
    CHECK_OK(truncate("f", 0)); /* which is no close */
    CHECK(obstacle(b, 0).l_type == F_WRLCK && obstacle(b, 0).l_pid == getpid());
    CHECK_OK(close(open("f", O_RDONLY)));
    CHECK_EQ(obstacle(b, 0).l_type, F_UNLCK);
}

static atomic_bool released;

static int wait_for_record(void *arg) {
    EDO_TIMEOUT(0);
    CHECK(lock(open("f", O_RDWR), F_SETLKW, F_WRLCK, 5, 1) == 0 && released);
    return 0;
}

static int wait_for_flock(void *arg) {
    EDO_TIMEOUT(0);
    int fd = open("f", O_RDWR);
    CHECK(flock(fd, LOCK_EX) == 0 && released);
    return 0;
}

FILE_TEST(a_lock_can_be_waited_for) {
    int fd = make("f", "");
    CHECK(lock(fd, F_OFD_SETLK, F_RDLCK, 0, 0) == 0 && flock(fd, LOCK_SH) == 0);
    FAILS(flock(open("f", O_RDONLY), LOCK_EX | LOCK_NB), EWOULDBLOCK);
    EDO_AUTO(edo_file) edos = NULL;
    CHECK_OK(edo_file_open(&edos, "f", O_RDONLY, 0));
    CHECK_EQ(edo_file_try_lock(edos, EDO_LOCK_EXCLUSIVE), -EAGAIN);
    EDO_AUTO(edo_task) first = NULL;
    EDO_AUTO(edo_task) second = NULL;
    CHECK_OK(edo_spawn_blocking(&first, wait_for_record, NULL));
    CHECK_OK(edo_spawn_blocking(&second, wait_for_flock, NULL));
    CHECK_OK(edo_sleep(EDO_MS(5)));
    released = true;
    CHECK(flock(fd, LOCK_UN) == 0 && lock(fd, F_OFD_SETLK, F_UNLCK, 0, 0) == 0);
    CHECK(edo_join(first, NULL) == 0 && edo_join(second, NULL) == 0);
}

static int lock_through(void *fd) {
    FAILS(lock(*(int *)fd, F_SETLKW, F_WRLCK, 0, 0), EBADF);
    return 0;
}

/* The lock was once granted, and no close was left to release it. */
FILE_TEST(a_posix_lock_is_not_granted_through_a_descriptor_that_was_closed_meanwhile) {
    int holder = make("f", ""), fd = open("f", O_RDWR);
    CHECK_OK(lock(holder, F_OFD_SETLK, F_WRLCK, 0, 0));
    EDO_AUTO(edo_task) job = NULL;
    CHECK_OK(edo_spawn_blocking(&job, lock_through, &fd));
    CHECK_OK(edo_sleep(EDO_MS(5)));
    CHECK(close(fd) == 0 && lock(holder, F_OFD_SETLK, F_UNLCK, 0, 0) == 0);
    CHECK_OK(edo_join(job, NULL));
    CHECK_EQ(obstacle(holder, 0).l_type, F_UNLCK);
}

/* ---- stdio ---- */

FILE_TEST(a_stream_reads_writes_and_seeks) {
    char line[16], word[8];
    FILE *stream = fopen("f", "w+");
    CHECK(stream && fprintf(stream, "one %d\ntwo\n", 1) == 10);
    CHECK_TEXT("f", "");
    CHECK(fflush(NULL) == 0 && fsync(fileno(stream)) == 0);
    CHECK_TEXT("f", "one 1\ntwo\n");
    rewind(stream);
    CHECK(fscanf(stream, "%7s", word) == 1 && !strcmp(word, "one") && ftell(stream) == 3);
    CHECK(fgets(line, sizeof line, stream) && !strcmp(line, " 1\n"));
    CHECK(fseek(stream, 0, SEEK_CUR) == 0 && fputc('T', stream) == 'T');
    CHECK(fseek(stream, -1, SEEK_END) == 0 && getc(stream) == '\n' && getc(stream) == EOF);
    CHECK(feof(stream) && fclose(stream) == 0);

    CHECK((stream = fopen("f", "a")) && ftell(stream) == 10 && fputs("3", stream) >= 0);
    CHECK(ftell(stream) == 11 && fgetc(stream) == EOF && ferror(stream) && fclose(stream) == 0);
    CHECK_TEXT("f", "one 1\nTwo\n3");
    CHECK(!fopen("f", "wx") && errno == EEXIST);
    CHECK(!fopen("f", "?") && errno == EINVAL);
}

FILE_TEST(a_stream_can_be_made_in_other_ways) {
    int fd = make("f", "");
    CHECK(!fdopen(open("f", O_RDONLY), "w") && errno == EINVAL);
    CHECK_EQ(dprintf(fd, "%d", 12), 2);
    FILE *stream = fdopen(fd, "a");
    CHECK(stream && fputs("3", stream) >= 0 && freopen("g", "w", stream) == stream);
    CHECK(fileno(stream) == fd && fputs("g", stream) >= 0 && freopen("f", "r", stream));
    CHECK(fgetc(stream) == '1' && fputc('x', stream) == EOF && fclose(stream) == 0);
    FAILS(close(fd), EBADF);
    CHECK_TEXT("f", "123");
    CHECK_TEXT("g", "g");

    CHECK((stream = tmpfile()) && fputs("t", stream) >= 0 && fseek(stream, 0, SEEK_SET) == 0);
    CHECK(fgetc(stream) == 't' && fclose(stream) == 0);
    CHECK((stream = fopen("/dev/full", "w")) && fputs("t", stream) >= 0);
    FAILS(fclose(stream), ENOSPC);
}

/* Its descriptor field is never written, and a 0 there once passed for standard input. */
FILE_TEST(a_stream_in_memory_is_left_to_libc) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    stream->_fileno = 0;
    CHECK(fputs("abc", stream) >= 0 && fseek(stream, 1, SEEK_SET) == 0 && fclose(stream) == 0);
    CHECK_OK(strcmp(text, "a")); /* a flush would not end it there */
    free(text);
}

static int log_lines(void *stream) {
    for (int i = 0; i < 5; i++) {
        CHECK_EQ(fprintf(stream, "%s\n", "line"), 5);
        flockfile(stream);
        CHECK(fputs("li", stream) >= 0 && fflush(stream) == 0 && fputs("ne\n", stream) >= 0);
        funlockfile(stream);
    }
    return 0;
}

TEST(tasks_that_share_a_stream_write_whole_lines, .workers = 2, .seeds = 5) {
    FILE *stream = fopen("f", "w+");
    CHECK(stream && setvbuf(stream, NULL, _IOLBF, 0) == 0);
    EDO_AUTO(edo_task) task = NULL;
    CHECK_OK(edo_spawn(&task, log_lines, stream, NULL));
    log_lines(stream);
    CHECK_OK(edo_join(task, NULL));
    rewind(stream);
    int count = 0;
    for (char line[16]; fgets(line, sizeof line, stream); count++) CHECK_OK(strcmp(line, "line\n"));
    CHECK(count == 20 && fclose(stream) == 0);
}
