/* Open files: a position and flags, on top of the provider's file or a real descriptor. */
#include "runtime/sim/posix/file.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/transcript.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/posix/output.h"
#include "runtime/sim/posix/subsystem.h"

#include <dirent.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct edo__description_ops file_kind;
static const struct edo__wait_ops position_wait = {.what = "another call on the same open file"};

static struct edo__list host_files = {&host_files, &host_files};

struct edo__file *edo__file_of(struct edo__description *description) {
    return description && description->kind == &file_kind ? (struct edo__file *)description : NULL;
}

/* Declares `file` for the rest of the block, or returns an error. */
#define FILE_OR_RETURN(descriptor, error_for_other_kinds) \
    EDO__DESCRIPTION(description, descriptor);            \
    struct edo__file *file = edo__file_of(description);   \
    if (!file) return description ? (error_for_other_kinds) : -EBADF

/* ---- Opening and closing ---- */

/* All who open a device in the same way share one real descriptor until the run ends, so that a
 * node can reach its own limit whatever the host's is. */
static struct shared_device {
    char path[sizeof "/dev/urandom"];
    int flags, descriptor;
} shared_devices[32];
static size_t shared_device_count;

static int open_real(const char *path, int flags, mode_t mode) {
    EDO_ON_HOST();
    int number = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (number < 0 && errno == EMFILE && edo__host_descriptors_raise_limit())
        number = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (number < 0 && (errno == EMFILE || errno == ENFILE))
        EDO__FAIL(EDO_SIM_LIMIT, "the host has no descriptor left for %s", path);
    return number < 0 ? -errno : edo__host_descriptor_hide(number);
}

/* Or -1. */
static int standard_stream_named(const char *path) {
    static const char *const names[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (int i = 0; i < (int)EDO__COUNT(names); i++) {
        if (strcmp(path, names[i]) == 0) return i;
    }
    return -1;
}

static int open_device(const char *path, int flags, bool *borrows) {
    *borrows = true;
    if (standard_stream_named(path) >= 0) return standard_stream_named(path);
    flags &= O_ACCMODE | O_PATH | O_DIRECTORY;
    struct shared_device *device = shared_devices;
    for (; device < shared_devices + shared_device_count; device++) {
        if (device->flags == flags && strcmp(device->path, path) == 0) return device->descriptor;
    }
    int number = open_real(path, flags, 0);
    *borrows = number >= 0 && shared_device_count < EDO__COUNT(shared_devices);
    if (!*borrows) return number;
    assert(strlen(path) < sizeof device->path);
    *device = (struct shared_device){.flags = flags, .descriptor = number};
    stpcpy(device->path, path);
    shared_device_count++;
    return number;
}

static int open_on_host(const char *path, enum edo__file_location location, int flags, mode_t mode,
                        bool *borrows) {
    assert(*path == '/'); /* so the real working directory plays no part */
    bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC));
    if (location == EDO__HOST_READ && writes) return -EROFS;
    if (location == EDO__HOST_DEVICE) return open_device(path, flags, borrows);
    return open_real(path, flags, mode & ~edo__disk_of(edo__world.node)->umask);
}

static void identify(struct edo__file *file) {
    struct stat status = {0};
    if (file->location == EDO__ON_DISK) {
        file->opened = edo__open_file_find(file->number);
        if (!file->opened) edo__not_simulated("a file from a provider that has its own numbers");
        status.st_ino = file->opened->inode->id;
    } else {
        edo__list_push(&host_files, &file->on_host);
        edo__host_stat(file->number, "", AT_EMPTY_PATH, &status);
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
}

static struct edo__file *file_new(const char *path, enum edo__file_location location, int number,
                                  bool borrows) {
    size_t path_size = strlen(path) + 1;
    struct edo__file *file = edo__sim_new(sizeof *file + path_size);
    file->description.kind = &file_kind;
    file->process = edo__process_of(edo__world.node);
    file->location = location;
    file->number = number;
    file->borrows = borrows;
    memcpy(file->path, path, path_size);
    edo__recursive_lock_init(&file->position_lock);
    identify(file);
    return file;
}

static int open_on_disk(const char *path, int flags, mode_t mode) {
    int number = (int)EDO__DISK("opens", path, open, path, flags, mode);
    if (number < 0) return number;
    struct edo__file *file = file_new(path, EDO__ON_DISK, number, false);
    int ticket = file->opened->resource.ticket;
    file->opened->resource.ticket = 0;
    return edo__description_open(&file->description, flags, ticket);
}

int edo__file_open(const char *path, enum edo__file_location location, int flags, mode_t mode) {
    if (location == EDO__ON_DISK) return open_on_disk(path, flags, mode);
    if (edo__is_simulated(standard_stream_named(path))) {
        EDO__DESCRIPTION(standard, standard_stream_named(path));
        return edo__yield_if_refused(
            edo__description_install(standard, 0, flags & O_CLOEXEC, "file"));
    }
    int ticket = edo__ticket_for("file");
    if (ticket < 0) return ticket;
    bool borrows = false;
    int number = open_on_host(path, location, flags, mode, &borrows);
    if (number >= 0)
        return edo__description_open(&file_new(path, location, number, borrows)->description, flags,
                                     ticket);
    edo__ticket_return(edo__world.node, ticket);
    return number;
}

struct edo__description *edo__standard_stream_new(int descriptor) {
    assert(descriptor < EDO__STANDARD_STREAMS);
    bool borrows = true, is_real = edo__world.node->index == 0;
    int number = is_real ? descriptor : open_device("/dev/null", O_RDWR, &borrows);
    if (number < 0) EDO__FAIL(EDO_SIM_LIMIT, "the host has no /dev/null: %s", EDO__RESULT(number));
    struct edo__file *file = file_new("a standard stream", EDO__HOST_DEVICE, number, borrows);
    file->log_stream = is_real ? 0 : descriptor;
    return &file->description;
}

static void close_on_host(struct edo__file *file) {
    assert(file->location != EDO__ON_DISK);
    edo__list_remove(&file->on_host);
    EDO_ON_HOST();
    if (!file->borrows) close(file->number);
}

static void close_file(struct edo__description *description) {
    struct edo__file *file = (struct edo__file *)description;
    /* A call in progress has a reference. */
    assert(file->process->crashed || !file->position_lock.holder);
    edo__record_locks_release(file, file);
    if (file->process->crashed) edo__record_locks_release(file, NULL);
    if (file->opened)
        EDO__CALL(edo__world.runtime->providers.storage, drop, file->number);
    else
        close_on_host(file);
}

static void descriptor_closed(struct edo__description *description) {
    if (!(description->flags & O_PATH)) edo__record_locks_release(edo__file_of(description), NULL);
}

void edo__files_process_ends(edo_node *node) {
    edo__streams_orphan(edo__node_posix(node)->process);
    edo__record_locks_free(edo__node_posix(node)->process->record_locks);
    if (!edo__node_disk(node)->disk) return;
    edo__disk_set_cwd(edo__node_disk(node)->disk, NULL);
    edo__node_disk(node)->disk->umask = EDO__UMASK;
}

void edo__files_run_ends(void) {
    edo__streams_orphan(NULL);
    while (!edo__list_empty(&host_files))
        close_on_host(EDO__CONTAINER(host_files.next, struct edo__file, on_host));
    EDO_ON_HOST();
    while (shared_device_count > 0) close(shared_devices[--shared_device_count].descriptor);
}

/* ---- Reading and writing ---- */

void edo__file_sync_append_flag(const struct edo__file *file) {
    int append = file->description.flags & O_APPEND;
    if (file->opened)
        file->opened->flags = (file->opened->flags & ~O_APPEND) | append;
    else if (file->location == EDO__HOST_WRITE)
        (void)EDO__HOST_CALL(fcntl(file->number, F_SETFL, append));
}

void edo__file_set_direct(struct edo__file *file, bool direct) {
    if (!file->opened || !S_ISREG(file->opened->inode->type)) return;
    int flag = direct ? O_DIRECT : 0;
    file->description.flags = (file->description.flags & ~O_DIRECT) | flag;
    file->opened->flags = (file->opened->flags & ~O_DIRECT) | flag;
}

static ssize_t transfer_at(const struct edo__file *file, bool writes, const struct iovec *parts,
                           size_t count, uint64_t offset) {
    assert(file->location == EDO__ON_DISK); /* so number is the provider's */
    int number = file->number;
    if (count == 0) return 0;
    if (count > 1 && writes)
        return EDO__DISK("writes", file->path, writev, number, parts, count, offset);
    if (count > 1) return EDO__DISK("reads", file->path, readv, number, parts, count, offset);
    size_t size = EDO__MIN(parts->iov_len, EDO__MAX_TRANSFER);
    if (offset > INT64_MAX - size) return -EINVAL;
    return writes ? EDO__DISK("writes", file->path, write, number, parts->iov_base, size, offset)
                  : EDO__DISK("reads", file->path, read, number, parts->iov_base, size, offset);
}

static void advance(struct edo__file *file, bool writes, ssize_t size) {
    if (size > 0)
        file->position = writes ? file->opened->written_to : file->position + (uint64_t)size;
}

static ssize_t write_to_log(const struct edo__file *file, const struct iovec *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; size += parts[i++].iov_len)
        edo__output_write(edo__world.node, file->log_stream, parts[i].iov_base, parts[i].iov_len);
    return (ssize_t)size;
}

static ssize_t transfer(struct edo__file *file, bool writes, const struct iovec *parts,
                        size_t count, off_t offset) {
    if (writes && file->log_stream) return write_to_log(file, parts, count);
    if (writes) edo__file_sync_append_flag(file);
    if (!file->opened)
        return EDO__HOST_CALL(
            (writes ? pwritev2 : preadv2)(file->number, parts, (int)count, offset, 0));
    if (offset != EDO__AT_POSITION)
        return transfer_at(file, writes, parts, count, (uint64_t)offset);
    edo__recursive_lock_acquire(&file->position_lock, &position_wait);
    ssize_t size = transfer_at(file, writes, parts, count, file->position);
    advance(file, writes && (file->opened->flags & O_APPEND), size);
    edo__recursive_lock_release(&file->position_lock);
    return size;
}

static void transcribe(const struct edo__file *file, const struct iovec *parts, size_t size) {
    char what[200];
    (void)snprintf(what, sizeof what, "read the host's %.150s", file->path);
    for (; size > 0; size -= EDO__MIN(size, parts->iov_len), parts++)
        edo__transcript_transfer(edo__world.sim_task, what,
                                 &(struct iovec){parts->iov_base, EDO__MIN(size, parts->iov_len)},
                                 1);
}

static ssize_t read_file(struct edo__description *description, const struct iovec *parts,
                         size_t count, off_t offset) {
    struct edo__file *file = (struct edo__file *)description;
    ssize_t size = transfer(file, false, parts, count, offset);
    if (EDO__TRANSCRIBING && !file->opened && size > 0) transcribe(file, parts, (size_t)size);
    return size;
}

static ssize_t write_file(struct edo__description *description, const struct iovec *parts,
                          size_t count, off_t offset) {
    return transfer((struct edo__file *)description, true, parts, count, offset);
}

ssize_t edo__file_write_at_exit(int descriptor, const void *data, size_t size) {
    FILE_OR_RETURN(descriptor, -EAGAIN);
    if (file->log_stream) return write_to_log(file, &(struct iovec){(void *)data, size}, 1);
    edo__file_sync_append_flag(file);
    if (!file->opened) return EDO__HOST_CALL(write(file->number, data, size));
    if (!edo__open_file_allows(file->opened, O_WRONLY)) return -EBADF;
    ssize_t admitted = edo__open_file_check_write(file->opened, size, &file->position);
    if (admitted < 0) return admitted;
    edo__open_file_write(file->opened, data, (size_t)admitted, file->position,
                         edo__draw("write at exit", 0));
    advance(file, false, admitted);
    return admitted;
}

static off_t find_position(const struct edo__file *file, off_t offset, int whence) {
    assert(file->position_lock.holder == edo__current);
    off_t size = (off_t)file->opened->inode->content.size;
    off_t base = 0;
    switch (whence) {
    case SEEK_SET: break;
    case SEEK_CUR: base = (off_t)file->position; break;
    case SEEK_END: base = size; break;
    /* A file system may report no holes. */
    case SEEK_DATA: return offset < 0 || offset >= size ? -ENXIO : offset;
    case SEEK_HOLE: return offset < 0 || offset >= size ? -ENXIO : size;
    default: return -EINVAL;
    }
    return offset < -base || offset > (off_t)EDO__LARGEST_FILE - base ? -EINVAL : base + offset;
}

off_t edo__file_seek(int descriptor, off_t offset, int whence) {
    FILE_OR_RETURN(descriptor, -ESPIPE);
    if (!file->opened) return EDO__HOST_CALL(lseek(file->number, offset, whence));
    if (description->flags & O_PATH) return -EBADF;
    edo__recursive_lock_acquire(&file->position_lock, &position_wait);
    off_t position = find_position(file, offset, whence);
    if (position >= 0) file->position = (uint64_t)position;
    if (position == 0 && whence == SEEK_SET) edo__listing_free(EDO_STEAL(file->opened->listing));
    edo__recursive_lock_release(&file->position_lock);
    return position;
}

ssize_t edo__file_list(int descriptor, void *buffer, size_t size) {
    FILE_OR_RETURN(descriptor, -ENOTDIR);
    return file->opened ? EDO__DISK("lists", file->path, list, file->number, buffer, size)
                        : EDO__HOST_CALL(getdents64(file->number, buffer, size));
}

/* ---- Syncing and sizing ---- */

int edo__file_sync(int descriptor, bool data_only) {
    FILE_OR_RETURN(descriptor, -EINVAL);
    return (int)(file->opened ? EDO__DISK("syncs", file->path, sync, file->number, data_only)
                              : EDO__HOST_CALL((data_only ? fdatasync : fsync)(file->number)));
}

int edo__file_truncate(int descriptor, off_t size) {
    if (size < 0) return -EINVAL;
    FILE_OR_RETURN(descriptor, -EINVAL);
    if (file->location == EDO__HOST_DEVICE) return -EINVAL;
    if (!file->opened) return (int)EDO__HOST_CALL(ftruncate(file->number, size));
    return (int)EDO__DISK("truncates", file->path, truncate, file->number, (uint64_t)size);
}

int edo__file_allocate(int descriptor, off_t offset, off_t size) {
    FILE_OR_RETURN(descriptor, -ESPIPE);
    if (offset < 0 || size <= 0) return -EINVAL;
    if (file->location == EDO__HOST_DEVICE) return -ENODEV;
    if (!file->opened) return (int)EDO__HOST_CALL(fallocate(file->number, 0, offset, size));
    return (int)EDO__DISK("allocates in", file->path, allocate, file->number, (uint64_t)offset,
                          (uint64_t)size);
}

/* ---- Attributes ---- */

static struct timespec timespec_of(int64_t time) {
    int64_t fraction = (time % EDO_SEC(1) + EDO_SEC(1)) % EDO_SEC(1);
    return (struct timespec){(time - fraction) / EDO_SEC(1), fraction};
}

void edo__stat_from(struct stat *out, const edo_stat *status) {
    *out = (struct stat){
        .st_dev = status->device,
        .st_ino = status->inode,
        .st_mode = status->mode,
        .st_nlink = status->links,
        .st_uid = status->user,
        .st_gid = status->group,
        .st_size = (off_t)status->size,
        .st_blksize = EDO__PAGE_SIZE,
        .st_blocks = (blkcnt_t)(status->allocated / S_BLKSIZE),
        .st_atim = timespec_of(status->accessed),
        .st_mtim = timespec_of(status->modified),
        .st_ctim = timespec_of(status->changed),
    };
}

int edo__host_stat(int at, const char *path, int flags, struct stat *out) {
    int rc = (int)EDO__HOST_CALL(fstatat(at, path, out, flags));
    if (rc == 0) out->st_atim = out->st_mtim; /* or each run would change it for the next */
    return rc;
}

static int stat_file(struct edo__description *description, struct stat *out) {
    const struct edo__file *file = (struct edo__file *)description;
    if (!file->opened) return edo__host_stat(file->number, "", AT_EMPTY_PATH, out);
    edo_stat status;
    int rc = (int)EDO__DISK("examines", file->path, fstat, file->number, &status);
    if (rc == 0) edo__stat_from(out, &status);
    return rc;
}

static int write_hint(const struct edo__file *file, int command, uint64_t *hint) {
    if (!file->opened) return (int)EDO__HOST_CALL(fcntl(file->number, command, hint));
    if (file->description.flags & O_PATH) return -EBADF;
    if (!hint) return -EFAULT;
    if (command == F_GET_RW_HINT)
        *hint = file->opened->inode->write_hint;
    else if (*hint <= RWH_WRITE_LIFE_EXTREME)
        file->opened->inode->write_hint = (uint8_t)*hint;
    else
        return -EINVAL;
    return 0;
}

static int do_fcntl(struct edo__description *description, int command, void *argument) {
    struct edo__file *file = (struct edo__file *)description;
    switch (command) {
    case F_GET_RW_HINT:
    case F_SET_RW_HINT: return write_hint(file, command, argument);
    case F_GET_FILE_RW_HINT:
    case F_SET_FILE_RW_HINT: return -EINVAL; /* Linux 5.18 dropped them */
    default: return edo__record_lock(file, command, argument);
    }
}

/* Callers must expect a file system that has none of these. */
static int decline_ioctl(unsigned long request) {
    switch ((unsigned)request) {
    case FS_IOC_GETVERSION:
    case FS_IOC_GETFLAGS:
    case FS_IOC_SETFLAGS:
    case FS_IOC_FSGETXATTR:
    case FS_IOC_FSSETXATTR: return -ENOTTY;
    case FS_IOC_FIEMAP:
    case FICLONE:
    case FICLONERANGE: return -EOPNOTSUPP;
    default: return -ENOSYS;
    }
}

static int do_ioctl(struct edo__description *description, unsigned long request, void *argument) {
    const struct edo__file *file = (struct edo__file *)description;
    if (request != FIONREAD) return decline_ioctl(request);
    if (!file->opened) return (int)EDO__HOST_CALL(ioctl(file->number, request, argument));
    if (!S_ISREG(file->opened->inode->type)) return -ENOTTY;
    if (!argument) return -EFAULT;
    *(int *)argument = (int)(file->opened->inode->content.size - file->position);
    return 0;
}

int edo__file_host_descriptor(int descriptor) {
    FILE_OR_RETURN(descriptor, -ENODEV);
    if (file->log_stream) return file->log_stream;
    return file->opened ? -ENODEV : file->number;
}

static const struct edo__description_ops file_kind = {
    .close = close_file,
    .stat = stat_file,
    .read = read_file,
    .write = write_file,
    .fcntl = do_fcntl,
    .ioctl = do_ioctl,
    .descriptor_closed = descriptor_closed,
};
