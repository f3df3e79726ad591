/* The storage provider: the kernel's files. */
#include "runtime/real/file_cache.h"
#include "runtime/real/mounts.h"
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Reads and closes up to these sizes run on the worker. A task may make 128 calls before it must
 * yield, and those should take no more than a millisecond. */
enum { LARGEST_INLINE_READ = 64 << 10, LARGEST_INLINE_CLOSE = 256 << 10 };

/* Whether any file was opened with O_DIRECT. It spares most programs an fcntl() for each read.
 * Relaxed: it is set before the file exists. */
static atomic_bool any_direct;

/* While a removed file is being freed, a call that lacks disk space or a descriptor must wait
 * for that and try again. Only edo__file_call() does so, not the ring. */
static ssize_t submit(struct edo__request *request) {
    return edo__closer_busy(&edo__this_worker->scheduler->closer) ? edo__request_offload(request)
                                                                  : edo__request_submit(request);
}

static ssize_t disk_open(void *context, edo_op *op, const char *path, int flags, mode_t mode) {
    if (flags & O_DIRECT) atomic_store_explicit(&any_direct, true, memory_order_relaxed);
    ssize_t result = edo__cached_open(path, flags);
    if (result != EDO_PENDING) return result;
    struct edo__request *request = edo__request_begin(op, EDO__OPEN, AT_FDCWD);
    request->open.path = path;
    request->open.flags = flags;
    request->open.mode = mode;
    return edo__request_offload(request);
}

/* The ring first tries a transfer on the worker, and FUSE then asks its server. */
static ssize_t submit_io(struct edo__request *request) {
    if (request->task->inline_files) return edo__request_perform(request);
    return edo__is_remote_file(request->descriptor) ? edo__request_offload(request)
                                                    : submit(request);
}

static bool is_direct(int file) {
    return atomic_load_explicit(&any_direct, memory_order_relaxed) &&
           (fcntl(file, F_GETFL) & O_DIRECT);
}

static ssize_t disk_read(void *context, edo_op *op, int file, void *buffer, size_t size,
                         uint64_t offset) {
    bool tries = !edo__current->inline_files && size <= LARGEST_INLINE_READ && !is_direct(file);
    ssize_t result = tries ? edo__cached_read(file, buffer, size, offset) : EDO_PENDING;
    if (result != EDO_PENDING) return result;
    struct edo__request *request = edo__request_begin(op, EDO__READ, file);
    request->read.buffer = buffer;
    request->read.size = size;
    request->read.offset = offset;
    return submit_io(request);
}

static ssize_t disk_write(void *context, edo_op *op, int file, const void *data, size_t size,
                          uint64_t offset) {
    struct edo__request *request = edo__request_begin(op, EDO__WRITE, file);
    request->write.data = data;
    request->write.size = size;
    request->write.offset = offset;
    return submit_io(request);
}

static ssize_t disk_readv(void *context, edo_op *op, int file, const struct iovec *parts,
                          size_t count, uint64_t offset) {
    struct edo__request *request = edo__request_begin(op, EDO__READ_VECTOR, file);
    request->read_vector.parts = parts;
    request->read_vector.count = count;
    request->read_vector.offset = offset;
    return submit_io(request);
}

static ssize_t disk_writev(void *context, edo_op *op, int file, const struct iovec *parts,
                           size_t count, uint64_t offset) {
    struct edo__request *request = edo__request_begin(op, EDO__WRITE_VECTOR, file);
    request->write_vector.parts = parts;
    request->write_vector.count = count;
    request->write_vector.offset = offset;
    return submit_io(request);
}

static ssize_t disk_sync(void *context, edo_op *op, int file, bool data_only) {
    return submit_io(edo__request_begin(op, data_only ? EDO__SYNC_DATA : EDO__SYNC, file));
}

static ssize_t disk_length(void *context, edo_op *op, int file) {
    ssize_t result = edo__cached_length(file);
    if (result != EDO_PENDING) return result;
    return edo__request_offload(edo__request_begin(op, EDO__LENGTH, file));
}

/* The last close frees a removed file, and on ext4
 * begins the write-back of one that was truncated. Both take time in proportion to its size. */
static bool is_large(const struct statx *status) {
    return EDO__MAX(status->stx_size, status->stx_blocks * S_BLKSIZE) > LARGEST_INLINE_CLOSE;
}

static bool closes_at_once(int file) {
    off_t size = edo__note_close(file);
    return size >= 0 && size <= LARGEST_INLINE_CLOSE;
}

static ssize_t disk_close(void *context, edo_op *op, int file) {
    if (closes_at_once(file)) return edo__errno_result(close(file));
    struct edo__request *request = edo__request_begin(op, EDO__CLOSE, file);
    struct statx status;
    return edo__peek_at_file(file, &status) < EDO__MOUNT_VIRTUAL || is_large(&status)
               ? edo__request_offload(request)
               : edo__request_submit(request);
}

/* A file that is open for writing and still has a name is closed at once. Otherwise an exec of it
 * would give ETXTBSY, and a server's other clients could miss what was written. */
static bool closes_later(int file) {
    struct statx status;
    if (edo__peek_at_file(file, &status) != EDO__MOUNT_REMOTE)
        return status.stx_nlink == 0 && is_large(&status);
    return (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY;
}

static void disk_drop(void *context, int file) {
    if (!closes_at_once(file) && edo__this_worker && closes_later(file))
        edo__closer_add(&edo__this_worker->scheduler->closer, file);
    else
        close(file);
}

static ssize_t disk_rename(void *context, edo_op *op, const char *from, const char *to) {
    struct edo__request *request = edo__request_begin(op, EDO__RENAME, AT_FDCWD);
    request->rename.old_path = from;
    request->rename.new_path = to;
    return submit(request);
}

static ssize_t disk_remove(void *context, edo_op *op, const char *path) {
    struct edo__request *request = edo__request_begin(op, EDO__REMOVE, AT_FDCWD);
    request->remove.path = path;
    return edo__request_submit(request);
}

static ssize_t disk_mkdir(void *context, edo_op *op, const char *path, mode_t mode) {
    struct edo__request *request = edo__request_begin(op, EDO__MKDIR, AT_FDCWD);
    request->mkdir.path = path;
    request->mkdir.mode = mode;
    return submit(request);
}

/* ---- Calls for a pool thread. The ring lacks them, or would hand them to a thread too. ---- */

static ssize_t disk_truncate(void *context, edo_op *op, int file, uint64_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__TRUNCATE, file);
    request->truncate.size = size;
    return edo__request_offload(request);
}

static ssize_t disk_allocate(void *context, edo_op *op, int file, uint64_t offset, uint64_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__ALLOCATE, file);
    request->allocate.offset = offset;
    request->allocate.size = size;
    return edo__request_offload(request);
}

static ssize_t disk_stat(void *context, edo_op *op, const char *path, bool follow, edo_stat *out) {
    ssize_t result = edo__cached_stat(path, follow, out);
    if (result != EDO_PENDING) return result;
    struct edo__request *request = edo__request_begin(op, EDO__STAT, AT_FDCWD);
    request->stat.path = path;
    request->stat.flags = follow ? 0 : AT_SYMLINK_NOFOLLOW;
    request->stat.out = out;
    return edo__request_offload(request);
}

static ssize_t disk_fstat(void *context, edo_op *op, int file, edo_stat *out) {
    ssize_t result = edo__cached_fstat(file, out);
    if (result != EDO_PENDING) return result;
    struct edo__request *request = edo__request_begin(op, EDO__STAT, file);
    request->stat.path = "";
    request->stat.flags = AT_EMPTY_PATH;
    request->stat.out = out;
    return edo__request_offload(request);
}

static ssize_t disk_chmod(void *context, edo_op *op, int file, mode_t mode) {
    struct edo__request *request = edo__request_begin(op, EDO__CHMOD, file);
    request->chmod.mode = mode;
    return edo__request_offload(request);
}

static ssize_t disk_chmod_path(void *context, edo_op *op, const char *path, mode_t mode) {
    struct edo__request *request = edo__request_begin(op, EDO__CHMOD_PATH, AT_FDCWD);
    request->chmod_path.path = path;
    request->chmod_path.mode = mode;
    return edo__request_offload(request);
}

static ssize_t disk_chown(void *context, edo_op *op, int file, uid_t user, gid_t group) {
    struct edo__request *request = edo__request_begin(op, EDO__CHOWN, file);
    request->chown.user = user;
    request->chown.group = group;
    return edo__request_offload(request);
}

/* On a thread, since a network file system asks its server. */
static ssize_t disk_try_lock(void *context, edo_op *op, int file, bool exclusive) {
    struct edo__request *request = edo__request_begin(op, EDO__FLOCK, file);
    request->flock.operation = (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB;
    return edo__request_offload(request);
}

static int disk_unlock(void *context, int file) {
    return edo__errno_result(flock(file, LOCK_UN));
}

static ssize_t disk_list(void *context, edo_op *op, int directory, void *buffer, size_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__READDIR, directory);
    request->readdir.buffer = buffer;
    request->readdir.size = size;
    return edo__request_offload(request);
}

static ssize_t disk_rmdir(void *context, edo_op *op, const char *path) {
    struct edo__request *request = edo__request_begin(op, EDO__RMDIR, AT_FDCWD);
    request->rmdir.path = path;
    return edo__request_offload(request);
}

static ssize_t disk_link(void *context, edo_op *op, const char *existing, const char *path) {
    struct edo__request *request = edo__request_begin(op, EDO__LINK, AT_FDCWD);
    request->link.old_path = existing;
    request->link.new_path = path;
    return edo__request_offload(request);
}

static ssize_t disk_symlink(void *context, edo_op *op, const char *target, const char *path) {
    struct edo__request *request = edo__request_begin(op, EDO__SYMLINK, AT_FDCWD);
    request->symlink.target = target;
    request->symlink.path = path;
    return edo__request_offload(request);
}

static ssize_t disk_readlink(void *context, edo_op *op, const char *path, char *buffer,
                             size_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__READLINK, AT_FDCWD);
    request->readlink.path = path;
    request->readlink.buffer = buffer;
    request->readlink.size = size;
    return edo__request_offload(request);
}

const edo_storage_provider edo__real_storage = {
    .size = sizeof(edo_storage_provider),
    .open = disk_open,
    .read = disk_read,
    .write = disk_write,
    .sync = disk_sync,
    .length = disk_length,
    .truncate = disk_truncate,
    .close = disk_close,
    .drop = disk_drop,
    .rename = disk_rename,
    .remove = disk_remove,
    .mkdir = disk_mkdir,
    .readv = disk_readv,
    .writev = disk_writev,
    .allocate = disk_allocate,
    .stat = disk_stat,
    .fstat = disk_fstat,
    .chmod = disk_chmod,
    .chown = disk_chown,
    .try_lock = disk_try_lock,
    .unlock = disk_unlock,
    .list = disk_list,
    .rmdir = disk_rmdir,
    .link = disk_link,
    .symlink = disk_symlink,
    .readlink = disk_readlink,
    .chmod_path = disk_chmod_path,
    .send = edo__send_file_start,
};
