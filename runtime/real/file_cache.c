/* RESOLVE_CACHED keeps the walk along a path from waiting, but not the open that follows it, which
 * NFS and FUSE send to their servers. So a file is opened only once its mount is known. */
#include "runtime/real/file_cache.h"

#include "runtime/real/metadata.h"
#include "runtime/real/mounts.h"
#include "runtime/util/base.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* By descriptor: the kind of mount of an open regular file, or LOCAL_DIRECTORY. Relaxed: an entry
 * is set before its file is handed out, and cleared before the number is free again. */
static _Atomic int8_t kinds[1 << 14];
enum { LOCAL_DIRECTORY = -1 };

static int kind_of(int file) {
    return (size_t)file < EDO__COUNT(kinds)
               ? (int)atomic_load_explicit(&kinds[file], memory_order_relaxed)
               : EDO__MOUNT_UNKNOWN;
}

static void set_kind(int file, int kind) {
    if ((size_t)file < EDO__COUNT(kinds))
        atomic_store_explicit(&kinds[file], (int8_t)kind, memory_order_relaxed);
}

void edo__note_open(int file, const struct statx *status) {
    assert(file >= 0);
    set_kind(file,
             S_ISREG(status->stx_mode) ? (int)edo__mount_kind_of(status) : EDO__MOUNT_UNKNOWN);
}

/* Negative unless it is known to be a regular, local file. lseek() takes less than half the time of
 * statx(), and edo has no other use for such a file's position. */
static off_t plain_size(int file) {
    return kind_of(file) >= EDO__MOUNT_LOCAL ? lseek(file, 0, SEEK_END) : -1;
}

off_t edo__note_close(int file) {
    off_t size = kind_of(file) == LOCAL_DIRECTORY ? 0 : plain_size(file);
    set_kind(file, EDO__MOUNT_UNKNOWN);
    return size;
}

ssize_t edo__cached_length(int file) {
    off_t size = plain_size(file);
    if (size >= 0) return size;
    struct statx status;
    return edo__peek_at_file(file, &status) < EDO__MOUNT_VIRTUAL ? EDO_PENDING
                                                                 : (ssize_t)status.stx_size;
}

static int open_if_cached(const char *path, int flags, unsigned resolve) {
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_CACHED | resolve};
    int file = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return file < 0 ? -errno : file;
}

/* Gives the kind of the path's mount, or -ENOENT. Other errors are left for the real call to find:
 * they may be those of a seccomp filter, an old kernel or a lack of descriptors.
 *
 * O_PATH does not reach the file system, and its close keeps the process's POSIX locks. */
static int peek_at_path(const char *path, bool follow, unsigned mask, struct statx *out) {
    int file = open_if_cached(path, O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW), 0);
    if (file < 0) return file == -ENOENT ? file : EDO__MOUNT_UNKNOWN;
    enum edo__mount_kind kind = edo__peek_at(file, "", mask, out);
    close(file);
    return (int)kind;
}

ssize_t edo__cached_stat(const char *path, bool follow, edo_stat *out) {
    struct statx status;
    int kind = peek_at_path(path, follow, EDO__STAT_MASK, &status);
    if (kind < EDO__MOUNT_VIRTUAL) return kind < 0 ? kind : EDO_PENDING;
    *out = edo__stat_of(&status);
    return 0;
}

ssize_t edo__cached_fstat(int file, edo_stat *out) {
    struct statx status;
    if (edo__peek_at(file, "", EDO__STAT_MASK, &status) < EDO__MOUNT_VIRTUAL) return EDO_PENDING;
    *out = edo__stat_of(&status);
    return 0;
}

/* A path that crosses no mount point ends on the mount where it begins, which is cheaper to look
 * at. Any other is walked twice.
 *
 * O_CREAT does nothing to a regular file of our own. For a stranger's in a directory such as /tmp,
 * the kernel may refuse it. Such a file is not opened, since a close would drop its POSIX locks. */
static int open_if_local(const char *path, int flags, bool may_create) {
    struct statx status;
    int file = -EXDEV;
    if (!may_create &&
        edo__peek_at(AT_FDCWD, *path == '/' ? "/" : "", 0, &status) >= EDO__MOUNT_LOCAL)
        file = open_if_cached(path, flags, RESOLVE_NO_XDEV);
    /* The kernel leaves its cache to cross a mount point that is forbidden. */
    if (file != -EXDEV && file != -EAGAIN) return file;
    int kind = peek_at_path(path, !(flags & O_NOFOLLOW), STATX_TYPE | STATX_UID, &status);
    if (kind < 0) return kind;
    if (kind < EDO__MOUNT_LOCAL || !(S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode)))
        return -EAGAIN;
    if (may_create && status.stx_uid != geteuid()) return -EAGAIN;
    return open_if_cached(path, flags, 0);
}

ssize_t edo__cached_open(const char *path, int flags) {
    const int plain = O_ACCMODE | O_APPEND | O_CLOEXEC | O_DIRECT | O_NOATIME | O_NOCTTY |
                      O_NOFOLLOW | O_NONBLOCK | O_SYNC;
    bool may_create = flags & O_CREAT;
    if (flags & ~(plain | (may_create ? O_CREAT : O_DIRECTORY))) return EDO_PENDING;
    /* O_NONBLOCK is for a lease, a FIFO or a device. */
    int file = open_if_local(path, flags & O_DIRECTORY ? flags : (flags & ~O_CREAT) | O_NONBLOCK,
                             may_create);
    if (file < 0) return file == -ENOENT && !may_create ? file : EDO_PENDING;
    if (flags & O_DIRECTORY) {
        set_kind(file, LOCAL_DIRECTORY);
        return file;
    }

    struct statx status;
    bool is_local = edo__peek_at_file(file, &status) >= EDO__MOUNT_LOCAL;
    bool is_fifo = S_ISFIFO(status.stx_mode);
    /* The name may have gone to another file meanwhile. */
    bool is_same = !may_create || (S_ISREG(status.stx_mode) && status.stx_uid == geteuid());
    if (is_local && is_same && !is_fifo && fcntl(file, F_SETFL, flags) == 0) {
        edo__note_open(file, &status);
        return file;
    }
    close(file);
    return is_fifo ? -ESPIPE : EDO_PENDING;
}

ssize_t edo__cached_read(int file, void *buffer, size_t size, uint64_t offset) {
    assert(offset <= INT64_MAX);
    int flags = kind_of(file) == EDO__MOUNT_MEMORY ? 0 : RWF_NOWAIT; /* tmpfs lacks the flag */
    ssize_t count = preadv2(file, &(struct iovec){buffer, size}, 1, (off_t)offset, flags);
    if (count < 0) return EDO_PENDING;
    if ((size_t)count == size || !flags) return count;
    /* It stops both at the end of the file and at the first page that is not cached. */
    ssize_t length = edo__cached_length(file);
    return length > 0 && offset + (uint64_t)count >= (uint64_t)length ? count : EDO_PENDING;
}
