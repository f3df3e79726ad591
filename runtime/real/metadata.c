/* Attributes and directory entries, from the kernel's form into the provider's. */
#include "runtime/real/metadata.h"

#include "runtime/real/mounts.h"
#include "runtime/util/base.h"

#include <dirent.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Enough for every common device. */
enum { PRESUMED_ALIGNMENT = 4096 };

static int64_t nanoseconds_of(struct statx_timestamp time) {
    int64_t whole = 0;
    if (__builtin_mul_overflow(time.tv_sec, EDO_SEC(1), &whole))
        return time.tv_sec < 0 ? INT64_MIN : INT64_MAX;
    return edo__add_saturating(whole, time.tv_nsec);
}

edo_stat edo__stat_of(const struct statx *found) {
    bool reported = found->stx_mask & STATX_DIOALIGN;
    uint32_t presumed =
        S_ISREG(found->stx_mode) || S_ISBLK(found->stx_mode) ? PRESUMED_ALIGNMENT : 0;
    return (edo_stat){
        .size = found->stx_size,
        .allocated = found->stx_blocks * S_BLKSIZE,
        .device = makedev(found->stx_dev_major, found->stx_dev_minor),
        .inode = found->stx_ino,
        .mode = found->stx_mode,
        .links = found->stx_nlink,
        .user = found->stx_uid,
        .group = found->stx_gid,
        .accessed = nanoseconds_of(found->stx_atime),
        .modified = nanoseconds_of(found->stx_mtime),
        .changed = nanoseconds_of(found->stx_ctime),
        .direct_memory_alignment = reported ? found->stx_dio_mem_align : presumed,
        .direct_offset_alignment = reported ? found->stx_dio_offset_align : presumed,
    };
}

static void learn_mount_at(int directory, const char *path, int flags) {
    int no_follow = flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0;
    int file = *path ? openat(directory, path, O_PATH | O_CLOEXEC | no_follow) : directory;
    struct statx status;
    if (file < 0) return;
    edo__peek_at_file(file, &status);
    edo__learn_mount(file, &status);
    if (*path) close(file);
}

int edo__stat_at(int directory, const char *path, int flags, edo_stat *out) {
    struct statx found;
    if (statx(directory, path, flags | AT_NO_AUTOMOUNT, EDO__STAT_MASK | EDO__STATX_MOUNT, &found) <
        0)
        return -1;
    if (edo__mount_kind_of(&found) == EDO__MOUNT_UNKNOWN) learn_mount_at(directory, path, flags);
    *out = edo__stat_of(&found);
    return 0;
}

ssize_t edo__list_directory(int directory, void *buffer, size_t size) {
    ssize_t used = getdents64(directory, buffer, size);
    for (ssize_t at = 0; at < used;) {
        struct dirent64 *entry = (void *)((char *)buffer + at);
        struct stat status;
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry->d_type = (unsigned char)IFTODT(status.st_mode);
        at += entry->d_reclen;
        if (at < used || entry->d_off == INT64_MAX || size - (size_t)used < sizeof *entry) continue;
        /* Finding the end now saves a second trip to the pool. An error will come again. */
        ssize_t more = getdents64(directory, (char *)buffer + used, size - (size_t)used);
        if (more == 0) entry->d_off = INT64_MAX;
        used += EDO__MAX(more, 0);
    }
    return used;
}
