/* The wrappers of files and directories. What passes through a file orders nothing. */
#include "runtime/sim/calls/record.h"

/* All locks on files share one name, since several handles and paths can lead to one file. */
static const char file_locks;

/* A lock of the other kind is given up first. */
static void release_if_locked(struct edo__effect *effect) {
    if (effect->record->locked) edo__race_check->release(&file_locks);
}

static void after_locking(struct edo__effect *effect, int64_t result) {
    if (result != 0) return;
    effect->record->locked = true;
    edo__race_check->acquire(&file_locks);
}

static void before_unlock(struct edo__effect *effect) {
    release_if_locked(effect);
    effect->record->locked = false;
}

/* The last one ends the lock, after all that the other holders did. */
static void before_file_unref(struct edo__effect *effect) {
    edo__record_unref(effect->record, effect);
    if (effect->record->refs == 0) release_if_locked(effect);
}

static const struct edo__effect_kind locks = {.before = release_if_locked, .after = after_locking};
static const struct edo__effect_kind unlocks = {.before = before_unlock};
static const struct edo__effect_kind unrefs_file = {.before = before_file_unref};

#define AT(type, name, data_type, effect)                                             \
    CALL(type, name, (edo_file * file, data_type data, size_t size, uint64_t offset), \
         (file, data, size, offset), USES(file), effect(data, size))

/* clang-format off */
CALL(int, file_open, (edo_file **out, const char *path, int flags, mode_t mode),
     (out, path, flags, mode), MAKES(out), TEXT(path))
AT(ssize_t, file_read_at, void *, FILLS)
AT(ssize_t, file_write_at, const void *, READS)
AT(int, file_read_exact_at, void *, FILLS_ALL)
AT(int, file_write_all_at, const void *, READS)
AT(ssize_t, file_readv_at, const struct iovec *, FILLS_PARTS)
AT(ssize_t, file_writev_at, const struct iovec *, READS_PARTS)
AT(int, file_readv_exact_at, const struct iovec *, FILLS_ALL_PARTS)
AT(int, file_writev_all_at, const struct iovec *, READS_PARTS)
CALL(int, file_sync, (edo_file *file), (file), USES(file))
CALL(int, file_sync_data, (edo_file *file), (file), USES(file))
CALL(int, file_size, (edo_file *file, uint64_t *size), (file, size), USES(file), OUT(size))
CALL(int, file_truncate, (edo_file *file, uint64_t size), (file, size), USES(file))
CALL(int, file_allocate, (edo_file *file, uint64_t offset, uint64_t size), (file, offset, size),
     USES(file))
CALL(int, file_stat, (edo_file *file, edo_stat *out), (file, out), USES(file), OUT(out))
CALL(int, file_chmod, (edo_file *file, mode_t mode), (file, mode), USES(file))
CALL(int, file_chown, (edo_file *file, uid_t user, gid_t group), (file, user, group), USES(file))
CALL(int, file_try_lock, (edo_file *file, edo_lock_kind kind), (file, kind), ON(locks, file))
CALL(int, file_lock, (edo_file *file, edo_lock_kind kind), (file, kind), ON(locks, file))
CALL(int, file_unlock, (edo_file *file), (file), ON(unlocks, file))
CALL(int, file_close, (edo_file *file), (file), CLOSES(file), ON(unlocks, file))
REF(file)
RELEASE(file_unref, file, ON(unrefs_file, handle))

CALL(int, fs_stat, (const char *path, edo_stat *out), (path, out), TEXT(path), OUT(out))
CALL(int, fs_lstat, (const char *path, edo_stat *out), (path, out), TEXT(path), OUT(out))
CALL(int, fs_chmod, (const char *path, mode_t mode), (path, mode), TEXT(path))
CALL(int, fs_rename, (const char *from, const char *to), (from, to), TEXT(from), TEXT(to))
CALL(int, fs_remove, (const char *path), (path), TEXT(path))
CALL(int, fs_mkdir, (const char *path, mode_t mode), (path, mode), TEXT(path))
CALL(int, fs_rmdir, (const char *path), (path), TEXT(path))
CALL(int, fs_link, (const char *existing, const char *path), (existing, path),
     TEXT(existing), TEXT(path))
CALL(int, fs_symlink, (const char *target, const char *path), (target, path),
     TEXT(target), TEXT(path))
CALL(ssize_t, fs_readlink, (const char *path, char *buffer, size_t size), (path, buffer, size),
     TEXT(path), FILLS(buffer, size))
CALL(int, fs_sync_dir, (const char *path), (path), TEXT(path))
CALL(int, fs_read, (char **data, size_t *size, const char *path, size_t limit),
     (data, size, path, limit), OUT(data), OUT(size), TEXT(path))
CALL(int, fs_replace, (const char *path, const void *data, size_t size, mode_t mode),
     (path, data, size, mode), TEXT(path), READS(data, size))

CALL(int, dir_open, (edo_dir **out, const char *path), (out, path), MAKES(out), TEXT(path))
CALL(int, dir_next, (edo_dir *dir, edo_dir_entry *entry), (dir, entry), USES(dir), OUT(entry))
REF_AND_UNREF(dir)
/* clang-format on */
