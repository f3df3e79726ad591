/* A direct-mapped cache of the kinds of mounts, for all runs. An entry that says remote stays, and
 * counts for every mount that maps to it: that is only slower, while an open file whose mount was
 * forgotten could block a worker. */
#include "runtime/real/mounts.h"

#include "runtime/util/base.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

/* From the top, an entry has a mount's id, the second in which it is good, and the kind. Relaxed:
 * each stands alone. */
enum { SECOND_BITS = 21, KIND_BITS = 3, KIND_MASK = (1 << KIND_BITS) - 1 };
static _Atomic uint64_t entries[256];

static atomic_bool any_remote; /* Relaxed: it is set before an open of such a file returns. */

static uint64_t id_in(uint64_t entry) {
    return entry >> (SECOND_BITS + KIND_BITS);
}

/* An id that is not unique may go to another mount, so what is known of it expires. */
static uint64_t key_of(const struct statx *status) {
    uint64_t id = status->stx_mnt_id;
    struct timespec now = {0};
    if (!(status->stx_mask & EDO__STATX_MOUNT)) {
        id ^= (uint64_t)status->stx_dev_major << 30 ^ (uint64_t)status->stx_dev_minor << 16;
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
    return (id << SECOND_BITS | (uint64_t)now.tv_sec % (1 << SECOND_BITS)) << KIND_BITS;
}

static _Atomic uint64_t *entry_for(uint64_t key) {
    return &entries[(id_in(key) ^ id_in(key) >> 16) % EDO__COUNT(entries)];
}

enum edo__mount_kind edo__mount_kind_of(const struct statx *status) {
    uint64_t key = key_of(status);
    uint64_t entry = atomic_load_explicit(entry_for(key), memory_order_relaxed);
    enum edo__mount_kind kind = entry & KIND_MASK;
    return kind == EDO__MOUNT_REMOTE || entry - kind == key ? kind : EDO__MOUNT_UNKNOWN;
}

enum edo__mount_kind edo__peek_at(int directory, const char *path, unsigned mask,
                                  struct statx *out) {
    if (statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, mask | EDO__STATX_MOUNT, out) ==
        0)
        return edo__mount_kind_of(out);
    *out = (struct statx){0};
    return EDO__MOUNT_UNKNOWN;
}

enum edo__mount_kind edo__peek_at_file(int file, struct statx *out) {
    return edo__peek_at(file, "", STATX_TYPE | STATX_UID | STATX_NLINK | STATX_SIZE | STATX_BLOCKS,
                        out);
}

static enum edo__mount_kind kind_of_type(uint32_t type) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    switch (type) {
    case RAMFS_MAGIC:
    case TMPFS_MAGIC: return EDO__MOUNT_MEMORY;
    case BTRFS_SUPER_MAGIC:
    case EROFS_SUPER_MAGIC_V1:
    case EXT4_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case SQUASHFS_MAGIC:
    case XFS_SUPER_MAGIC:
    case ZFS_MAGIC: return EDO__MOUNT_LOCAL;
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case OVERLAYFS_SUPER_MAGIC: /* only a lower layer can be remote, and those do not change */
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC: return EDO__MOUNT_VIRTUAL;
    default: return EDO__MOUNT_REMOTE;
    }
}

void edo__learn_mount(int file, const struct statx *status) {
    if (!status->stx_mask) return;
    uint64_t key = key_of(status);
    uint64_t entry = atomic_load_explicit(entry_for(key), memory_order_relaxed);
    assert((key & KIND_MASK) == 0);
    if ((entry & KIND_MASK) == EDO__MOUNT_REMOTE || entry - (entry & KIND_MASK) == key) return;
    struct statfs system;
    enum edo__mount_kind kind =
        fstatfs(file, &system) == 0 ? kind_of_type((uint32_t)system.f_type) : EDO__MOUNT_REMOTE;
    if (kind == EDO__MOUNT_REMOTE) atomic_store_explicit(&any_remote, true, memory_order_relaxed);
    atomic_store_explicit(entry_for(key), key | kind, memory_order_relaxed);
}

bool edo__is_remote_file(int file) {
    struct statx status;
    return atomic_load_explicit(&any_remote, memory_order_relaxed) &&
           edo__peek_at_file(file, &status) == EDO__MOUNT_REMOTE;
}
