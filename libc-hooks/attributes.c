/* The hooks that read and set the attributes of files and file systems. */
#include "libc-hooks/files.h"
#include "libc-hooks/hook.h"

#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#define PATH_FLAGS (AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)

/* Whether a call is about one of the host's descriptors itself, such as a standard stream. */
static bool is_ours(int at, const char *path) {
    return at == AT_FDCWD || (path && *path) ? edo__in_world() : edo__is_simulated(at);
}

#define AT_HOOK(...) FILE_HOOK(is_ours(at, path), __VA_ARGS__)

/* ---- Reading ---- */

static int stat_at(struct edo__path path, struct stat *out) {
    if (path.flags & ~(PATH_FLAGS | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)) return -EINVAL;
    return out ? EDO__FILES->stat(path, out) : -EFAULT;
}

static struct statx_timestamp stamp_of(struct timespec time) {
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

static int stat_extended(struct edo__path path, struct statx *out) {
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
        .stx_atime = stamp_of(status.st_atim),
        .stx_ctime = stamp_of(status.st_ctim),
        .stx_mtime = stamp_of(status.st_mtim),
        .stx_rdev_major = major(status.st_rdev),
        .stx_rdev_minor = minor(status.st_rdev),
        .stx_dev_major = major(status.st_dev),
        .stx_dev_minor = minor(status.st_dev),
    };
    return 0;
}

/* As for root, who may do anything but execute a file that nobody may. */
static int check_access(struct edo__path path, int mode) {
    if ((mode & ~(R_OK | W_OK | X_OK)) || (path.flags & ~(PATH_FLAGS | AT_EACCESS))) return -EINVAL;
    struct stat status;
    int rc = EDO__FILES->stat(path, &status);
    if (rc != 0) return rc;
    if ((mode & X_OK) && !S_ISDIR(status.st_mode) && !(status.st_mode & 0111)) return -EACCES;
    if (!(mode & W_OK) || S_ISCHR(status.st_mode)) return 0;
    return EDO__FILES->is_read_only(path) ? -EROFS : 0;
}

static int stat_system(struct edo__path path, struct statfs *out) {
    return out ? EDO__FILES->statfs(path, out) : -EFAULT;
}

static int stat_system_portably(struct edo__path path, struct statvfs *out) {
    struct statfs system;
    int rc = out ? stat_system(path, &system) : -EFAULT;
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

static long limit_of(struct edo__path path, int name) {
    int rc = EDO__FILES->stat(path, &(struct stat){0});
    if (rc < 0) return rc;
    if (name == _PC_NAME_MAX) return NAME_MAX;
    if (name == _PC_PATH_MAX) return PATH_MAX;
    if (name != _PC_PIPE_BUF) edo__hooks->not_simulated("pathconf of this limit");
    return PIPE_BUF;
}

/* clang-format off */
PATH_HOOK(int, stat, (const char *path, struct stat *out), (path, out),
          stat_at(EDO__PATH(path), out))
PATH_HOOK(int, lstat, (const char *path, struct stat *out), (path, out),
          stat_at(EDO__LINK_ITSELF(path), out))
AT_HOOK(int, fstatat, (int at, const char *path, struct stat *out, int flags),
        (at, path, out, flags), stat_at(EDO__AT(at, path, flags), out))
AT_HOOK(int, statx, (int at, const char *path, int flags, unsigned mask, struct statx *out),
        (at, path, flags, mask, out), stat_extended(EDO__AT(at, path, flags), out))
PATH_HOOK(int, access, (const char *path, int mode), (path, mode),
          check_access(EDO__PATH(path), mode))
PATH_HOOK(int, eaccess, (const char *path, int mode), (path, mode),
          check_access(EDO__PATH(path), mode))
AT_HOOK(int, faccessat, (int at, const char *path, int mode, int flags), (at, path, mode, flags),
        check_access(EDO__AT(at, path, flags), mode))
PATH_HOOK(int, statfs, (const char *path, struct statfs *out), (path, out),
          stat_system(EDO__PATH(path), out))
DESCRIPTOR_HOOK(int, fstatfs, (int fd, struct statfs *out), (fd, out),
                stat_system(EDO__ITSELF(fd), out))
PATH_HOOK(int, statvfs, (const char *path, struct statvfs *out), (path, out),
          stat_system_portably(EDO__PATH(path), out))
DESCRIPTOR_HOOK(int, fstatvfs, (int fd, struct statvfs *out), (fd, out),
                stat_system_portably(EDO__ITSELF(fd), out))
PATH_HOOK(long, pathconf, (const char *path, int name), (path, name),
          limit_of(EDO__PATH(path), name))
DESCRIPTOR_HOOK(long, fpathconf, (int fd, int name), (fd, name), limit_of(EDO__ITSELF(fd), name))
/* clang-format on */

const void *const edo__attributes_hook = (const void *)edo__hook_access;

/* What programs built before glibc 2.33 call. */
HOOK(int, __xstat, int version, const char *path, struct stat *out) {
    return edo__hook_stat(path, out);
}

HOOK(int, __lxstat, int version, const char *path, struct stat *out) {
    return edo__hook_lstat(path, out);
}

HOOK(int, __fxstatat, int version, int at, const char *path, struct stat *out, int flags) {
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
PATH_HOOK(int, chmod, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->chmod(EDO__PATH(path), mode))
PATH_HOOK(int, lchmod, (const char *path, mode_t mode), (path, mode),
          EDO__FILES->chmod(EDO__LINK_ITSELF(path), mode))
DESCRIPTOR_HOOK(int, fchmod, (int fd, mode_t mode), (fd, mode),
                EDO__FILES->chmod(EDO__ITSELF(fd), mode))
PATH_HOOK(int, fchmodat, (int at, const char *path, mode_t mode, int flags),
          (at, path, mode, flags),
          flags & ~AT_SYMLINK_NOFOLLOW ? -EINVAL : EDO__FILES->chmod(EDO__AT(at, path, flags), mode))
PATH_HOOK(int, chown, (const char *path, uid_t user, gid_t group), (path, user, group),
          EDO__FILES->chown(EDO__PATH(path), user, group))
PATH_HOOK(int, lchown, (const char *path, uid_t user, gid_t group), (path, user, group),
          EDO__FILES->chown(EDO__LINK_ITSELF(path), user, group))
DESCRIPTOR_HOOK(int, fchown, (int fd, uid_t user, gid_t group), (fd, user, group),
                EDO__FILES->chown(EDO__ITSELF(fd), user, group))
AT_HOOK(int, fchownat, (int at, const char *path, uid_t user, gid_t group, int flags),
        (at, path, user, group, flags),
        flags & ~PATH_FLAGS ? -EINVAL : EDO__FILES->chown(EDO__AT(at, path, flags), user, group))
AT_HOOK(int, utimensat, (int at, const char *path, const struct timespec *times, int flags),
        (at, path, times, flags),
        flags & ~PATH_FLAGS ? -EINVAL : EDO__FILES->set_times(EDO__AT(at, path, flags), times))
DESCRIPTOR_HOOK(int, futimens, (int fd, const struct timespec *times), (fd, times),
                EDO__FILES->set_times(EDO__ITSELF(fd), times))
PATH_HOOK(int, utimes, (const char *path, const struct timeval *times), (path, times),
          set_microseconds(EDO__PATH(path), times))
PATH_HOOK(int, lutimes, (const char *path, const struct timeval *times), (path, times),
          set_microseconds(EDO__LINK_ITSELF(path), times))
DESCRIPTOR_HOOK(int, futimes, (int fd, const struct timeval *times), (fd, times),
                set_microseconds(EDO__ITSELF(fd), times))
AT_HOOK(int, futimesat, (int at, const char *path, const struct timeval *times), (at, path, times),
        set_microseconds(path ? EDO__AT(at, path, 0) : EDO__ITSELF(at), times))
PATH_HOOK(int, utime, (const char *path, const struct utimbuf *times), (path, times),
          set_seconds(path, times))
/* clang-format on */

HOOK_ALIAS(stat64, stat);
HOOK_ALIAS(lstat64, lstat);
HOOK_ALIAS(fstatat64, fstatat);
HOOK_ALIAS(__xstat64, __xstat);
HOOK_ALIAS(__lxstat64, __lxstat);
HOOK_ALIAS(__fxstatat64, __fxstatat);
HOOK_ALIAS(euidaccess, eaccess);
HOOK_ALIAS(statfs64, statfs);
HOOK_ALIAS(__statfs, statfs);
HOOK_ALIAS(fstatfs64, fstatfs);
HOOK_ALIAS(statvfs64, statvfs);
HOOK_ALIAS(fstatvfs64, fstatvfs);
