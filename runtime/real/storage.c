/* The storage provider: the kernel's files. */
#include "runtime/real/providers.h"
#include "runtime/real/worker.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static ssize_t disk_open(void *context, edo_op *op, const char *path, int flags, mode_t mode) {
    struct edo__request *request = edo__request_begin(op, EDO__OPEN, AT_FDCWD, path, 0);
    request->flags = flags;
    request->mode = mode;
    return edo__request_submit(request);
}

static ssize_t transfer(edo_op *op, enum edo__request_kind kind, int file, const void *data,
                        size_t size, uint64_t offset) {
    struct edo__request *request = edo__request_begin(op, kind, file, data, size);
    request->offset = offset;
    return edo__request_submit(request);
}

static ssize_t disk_read(void *context, edo_op *op, int file, void *buffer, size_t size,
                         uint64_t offset) {
    return transfer(op, EDO__READ, file, buffer, size, offset);
}

static ssize_t disk_write(void *context, edo_op *op, int file, const void *data, size_t size,
                          uint64_t offset) {
    return transfer(op, EDO__WRITE, file, data, size, offset);
}

static ssize_t disk_sync(void *context, edo_op *op, int file, bool data_only) {
    return edo__request_submit(
        edo__request_begin(op, data_only ? EDO__SYNC_DATA : EDO__SYNC, file, NULL, 0));
}

/* An open file's inode is in memory, whereas the ring would send a statx to a kernel thread. */
static ssize_t disk_length(void *context, edo_op *op, int file) {
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static ssize_t perform_truncate(const struct edo__request *request) {
    return ftruncate(request->descriptor, (off_t)request->size);
}

/* The ring can truncate only since Linux 6.9, and does it on a thread then too. */
static ssize_t disk_truncate(void *context, edo_op *op, int file, uint64_t size) {
    struct edo__request *request = edo__request_begin(op, EDO__BLOCKING, file, NULL, size);
    request->perform = perform_truncate;
    return edo__request_submit(request);
}

static ssize_t disk_close(void *context, edo_op *op, int file) {
    return edo__request_submit(edo__request_begin(op, EDO__CLOSE, file, NULL, 0));
}

static void disk_drop(void *context, int file) {
    close(file);
}

static ssize_t disk_rename(void *context, edo_op *op, const char *from, const char *to) {
    struct edo__request *request = edo__request_begin(op, EDO__RENAME, AT_FDCWD, from, 0);
    request->new_path = to;
    return edo__request_submit(request);
}

static ssize_t disk_remove(void *context, edo_op *op, const char *path) {
    return edo__request_submit(edo__request_begin(op, EDO__REMOVE, AT_FDCWD, path, 0));
}

static ssize_t disk_mkdir(void *context, edo_op *op, const char *path, mode_t mode) {
    struct edo__request *request = edo__request_begin(op, EDO__MKDIR, AT_FDCWD, path, 0);
    request->mode = mode;
    return edo__request_submit(request);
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
};
