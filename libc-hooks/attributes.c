/* The hooks that read and set the attributes of files and file systems. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#define PATH_FLAGS (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)

/* Without a path the call is about `at` itself, which may be the host's, such as stdout. */
static bool is_simulated_at(int at, const char *path) {
    return at == AT_FDCWD || (path && *path) ? edo__io_is_simulated() : edo__is_simulated(at);
}

#define AT_HOOK(...) FILE_HOOK(is_simulated_at(at, path), __VA_ARGS__)

/* ---- Reading ---- */

static int stat_at(struct edo__path path, struct stat *out) {
    if (path.flags & ~(PATH_FLAGS | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)) return -EINVAL;
    return out ? EDO__FILES->stat(path, out) : -EFAULT;
}

static struct statx_timestamp statx_time(struct timespec time) {
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

static int statx_at(struct edo__path path, struct statx *out) {
    struct stat status;
    int rc = out ? stat_at(path, &status) : -EFAULT;
    if (rc != 0) return rc;
    *out = (struct statx){
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = (uint32_t)status.st_blksize,
        .stx_nlink = (uint32_t)status.st_nlink,
        .stx_uid = status.st_uid,
        .stx_gid = status.st_gid,
        .stx_mode = (uint16_t)status.st_mode,
        .stx_ino = status.st_ino,
        .stx_size = (uint64_t)status.st_size,
        .stx_blocks = (uint64_t)status.st_blocks,
        .stx_atime = statx_time(status.st_atim),
        .stx_ctime = statx_time(status.st_ctim),
        .stx_mtime = statx_time(status.st_mtim),
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
        .stx_dev_major = major(status.st_dev),
        .stx_dev_minor = minor(status.st_dev),
    };
    return 0;
}

/* A node runs as root, who may do anything except execute a file that has no x bit. */
static int check_access(struct edo__path path, int mode) {
    if ((mode & ~(R_OK | W_OK | X_OK)) || (path.flags & ~(PATH_FLAGS | AT_EACCESS))) return -EINVAL;
    struct stat status;
    int rc = EDO__FILES->stat(path, &status);
    if (rc != 0) return rc;
    if ((mode & X_OK) && !S_ISDIR(status.st_mode) && !(status.st_mode & 0111)) return -EACCES;
    if (!(mode & W_OK) || S_ISCHR(status.st_mode)) return 0;
    return EDO__FILES->is_read_only(path) ? -EROFS : 0;
}

static int statfs_at(struct edo__path path, struct statfs *out) {
    return out ? EDO__FILES->statfs(path, out) : -EFAULT;
}

static int statvfs_at(struct edo__path path, struct statvfs *out) {
    struct statfs system;
    int rc = out ? statfs_at(path, &system) : -EFAULT;
    if (rc != 0) return rc;
    *out = (struct statvfs){
        .f_bsize = (unsigned long)system.f_bsize,
        .f_frsize = (unsigned long)system.f_frsize,
        .f_blocks = system.f_blocks,
        .f_bfree = system.f_bfree,
        .f_bavail = system.f_bavail,
        .f_files = system.f_files,
        .f_ffree = system.f_ffree,
        .f_favail = system.f_ffree,
        .f_namemax = (unsigned long)system.f_namelen,
    };
    return 0;
}

static long pathconf_at(struct edo__path path, int name) {
    int rc = EDO__FILES->stat(path, &(struct stat){0});
    if (rc < 0) return rc;
    if (name == _PC_NAME_MAX) return NAME_MAX;
    if (name == _PC_PATH_MAX) return PATH_MAX;
    if (name != _PC_PIPE_BUF) edo__hooks->not_simulated("pathconf of this limit");
    return PIPE_BUF;
}

/* clang-format off */
PATH_HOOK(STRONG, int, stat, (const char *path, struct stat *out), (path, out),
          stat_at(EDO__PATH(path), out))
X86_64_ONLY(SYSCALL(stat))
PATH_HOOK(STRONG, int, lstat, (const char *path, struct stat *out), (path, out),
          stat_at(EDO__PATH_NOFOLLOW(path), out))
X86_64_ONLY(SYSCALL(lstat))
AT_HOOK(WEAK, int, fstatat, (int at, const char *path, struct stat *out, int flags),
        (at, path, out, flags), stat_at(EDO__AT(at, path, flags), out))
SYSCALL_AS(newfstatat, int, edo__hook_fstatat)
AT_HOOK(WEAK, int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *out),
        (at, path, flags, mask, out), statx_at(EDO__AT(at, path, flags), out))
SYSCALL(statx)
PATH_HOOK(WEAK, int, access, (const char *path, int mode), (path, mode),
          check_access(EDO__PATH(path), mode))
X86_64_ONLY(SYSCALL(access))
PATH_HOOK(WEAK, int, eaccess, (const char *path, int mode), (path, mode),
          check_access(EDO__PATH(path), mode))
AT_HOOK(WEAK, int, faccessat, (int at, const char *path, int mode, int flags),
        (at, path, mode, flags),
        check_access(EDO__AT(at, path, flags), mode))
SYSCALL_AS(faccessat2, int, edo__hook_faccessat)
PATH_HOOK(STRONG, int, statfs, (const char *path, struct statfs *out), (path, out),
          statfs_at(EDO__PATH(path), out))
SYSCALL(statfs)
DESCRIPTOR_HOOK(STRONG, int, fstatfs, (int fd, struct statfs *out), (fd, out),
                statfs_at(EDO__PATH_OF_FD(fd), out))
SYSCALL(fstatfs)
PATH_HOOK(STRONG, int, statvfs, (const char *path, struct statvfs *out), (path, out),
          statvfs_at(EDO__PATH(path), out))
DESCRIPTOR_HOOK(STRONG, int, fstatvfs, (int fd, struct statvfs *out), (fd, out),
                statvfs_at(EDO__PATH_OF_FD(fd), out))
PATH_HOOK(WEAK, long, pathconf, (const char *path, int name), (path, name),
          pathconf_at(EDO__PATH(path), name))
DESCRIPTOR_HOOK(WEAK, long, fpathconf, (int fd, int name), (fd, name),
                pathconf_at(EDO__PATH_OF_FD(fd), name))
/* clang-format on */

/* The system call takes no flags. */
static int raw_faccessat(int at, const char *path, int mode) {
    return edo__hook_faccessat(at, path, mode, 0);
}
SYSCALL_AS(faccessat, int, raw_faccessat)

/* What programs built before glibc 2.33 call. */
HOOK(STRONG, int, __xstat, int version, const char *path, struct stat *out) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__hook_stat(path, out);
}

HOOK(STRONG, int, __lxstat, int version, const char *path, struct stat *out) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__hook_lstat(path, out);
}

HOOK(WEAK, int, __fxstatat, int version, int at, const char *path, struct stat *out, int flags) {
    LIBC_CALL(edo__io_is_simulated());
    return edo__hook_fstatat(at, path, out, flags);
}

/* ---- Setting ---- */

static int set_microseconds(struct edo__path path, const struct timeval *times) {
    struct timespec exact[2];
    for (size_t i = 0; times && i < 2; i++) {
        if (times[i].tv_usec < 0 || times[i].tv_usec > 999999) return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&times[i], &exact[i]);
    }
    return EDO__FILES->set_times(path, times ? exact : NULL);
}

static int set_seconds(const char *path, const struct utimbuf *times) {
    if (!times) return EDO__FILES->set_times(EDO__PATH(path), NULL);
    return EDO__FILES->set_times(EDO__PATH(path),
                                 (struct timespec[]){{times->actime, 0}, {times->modtime, 0}});
}

/* clang-format off */
PATH_HOOK(WEAK, int, chmod, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->chmod(EDO__PATH(path), mode))
X86_64_ONLY(SYSCALL(chmod))
PATH_HOOK(WEAK, int, lchmod, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->chmod(EDO__PATH_NOFOLLOW(path), mode))
DESCRIPTOR_HOOK(WEAK, int, fchmod, (int fd, mode_t mode), (fd, mode),
                EDO__FILES->chmod(EDO__PATH_OF_FD(fd), mode))
SYSCALL(fchmod)
PATH_HOOK(WEAK, int, fchmodat, (int at, const char *path, mode_t mode, int flags),
          (at, path, mode, flags),
          flags & ~AT_SYMLINK_NOFOLLOW ? -EINVAL
                                       : EDO__FILES->chmod(EDO__AT(at, path, flags), mode))
PATH_HOOK(WEAK, int, chown, (const char *path, uid_t user, gid_t group), (path, user, group),
          EDO__FILES->chown(EDO__PATH(path), user, group))
X86_64_ONLY(SYSCALL(chown))
PATH_HOOK(WEAK, int, lchown, (const char *path, uid_t user, gid_t group), (path, user, group),
          EDO__FILES->chown(EDO__PATH_NOFOLLOW(path), user, group))
X86_64_ONLY(SYSCALL(lchown))
DESCRIPTOR_HOOK(WEAK, int, fchown, (int fd, uid_t user, gid_t group), (fd, user, group),
                EDO__FILES->chown(EDO__PATH_OF_FD(fd), user, group))
SYSCALL(fchown)
AT_HOOK(WEAK, int, fchownat, (int at, const char *path, uid_t user, gid_t group, int flags),
        (at, path, user, group, flags),
        flags & ~PATH_FLAGS ? -EINVAL : EDO__FILES->chown(EDO__AT(at, path, flags), user, group))
SYSCALL(fchownat)
AT_HOOK(WEAK, int, utimensat, (int at, const char *path, const struct timespec *times, int flags),
        (at, path, times, flags),
        flags & ~PATH_FLAGS ? -EINVAL : EDO__FILES->set_times(EDO__AT(at, path, flags), times))
DESCRIPTOR_HOOK(WEAK, int, futimens, (int fd, const struct timespec *times), (fd, times),
                EDO__FILES->set_times(EDO__PATH_OF_FD(fd), times))
PATH_HOOK(WEAK, int, utimes, (const char *path, const struct timeval *times), (path, times),
          set_microseconds(EDO__PATH(path), times))
X86_64_ONLY(SYSCALL(utimes))
PATH_HOOK(WEAK, int, lutimes, (const char *path, const struct timeval *times), (path, times),
          set_microseconds(EDO__PATH_NOFOLLOW(path), times))
DESCRIPTOR_HOOK(WEAK, int, futimes, (int fd, const struct timeval *times), (fd, times),
                set_microseconds(EDO__PATH_OF_FD(fd), times))
AT_HOOK(WEAK, int, futimesat, (int at, const char *path, const struct timeval *times),
        (at, path, times),
        set_microseconds(path ? EDO__AT(at, path, 0) : EDO__PATH_OF_FD(at), times))
X86_64_ONLY(SYSCALL(futimesat))
PATH_HOOK(WEAK, int, utime, (const char *path, const struct utimbuf *times), (path, times),
          set_seconds(path, times))
X86_64_ONLY(SYSCALL(utime))
/* clang-format on */

/* The system call takes no flags. */
static int raw_fchmodat(int at, const char *path, mode_t mode) {
    return edo__hook_fchmodat(at, path, mode, 0);
}
SYSCALL_AS(fchmodat, int, raw_fchmodat)

/* The system call without a path is futimens. */
static int raw_utimensat(int at, const char *path, const struct timespec *times, int flags) {
    return path ? edo__hook_utimensat(at, path, times, flags) : edo__hook_futimens(at, times);
}
SYSCALL_AS(utimensat, int, raw_utimensat)

HOOK_ALIAS(WEAK, stat64, stat);
HOOK_ALIAS(WEAK, lstat64, lstat);
HOOK_ALIAS(WEAK, fstatat64, fstatat);
HOOK_ALIAS(STRONG, __xstat64, __xstat);
HOOK_ALIAS(STRONG, __lxstat64, __lxstat);
HOOK_ALIAS(WEAK, __fxstatat64, __fxstatat);
HOOK_ALIAS(WEAK, euidaccess, eaccess);
HOOK_ALIAS(STRONG, statfs64, statfs);
HOOK_ALIAS(WEAK, __statfs, statfs);
HOOK_ALIAS(STRONG, fstatfs64, fstatfs);
HOOK_ALIAS(STRONG, statvfs64, statvfs);
HOOK_ALIAS(STRONG, fstatvfs64, fstatvfs);

HOOK_FILE(attributes, access);
