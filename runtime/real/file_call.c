/* Performs file requests with blocking system calls, on a pool that blocking jobs and lookups
 * cannot exhaust. */
#include "runtime/real/file_cache.h"
#include "runtime/real/metadata.h"
#include "runtime/real/mounts.h"
#include "runtime/real/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Without O_NONBLOCK an open would wait for a FIFO's other end. With it, it gives EAGAIN if another
 * process holds a lease on the file, and only then does this block. */
static ssize_t open_file(const struct edo__request *request) {
    assert(request->kind == EDO__OPEN);
    const char *path = request->open.path;
    int flags = request->open.flags;
    bool is_new = (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    int file = open(path, flags | (is_new ? 0 : O_NONBLOCK), request->open.mode);
    if (file < 0 && errno == EAGAIN) file = open(path, flags, request->open.mode);
    if (file < 0) return -1;
    struct statx status;
    edo__peek_at_file(file, &status);
    if (S_ISFIFO(status.stx_mode)) {
        close(file);
        errno = ESPIPE;
        return -1;
    }
    edo__learn_mount(file, &status);
    edo__note_open(file, &status);
    if (!is_new) (void)fcntl(file, F_SETFL, flags);
    return file;
}

static ssize_t length_of(int file) {
    edo_stat status;
    return edo__stat_at(file, "", AT_EMPTY_PATH, &status) < 0 ? -1 : (ssize_t)status.size;
}

/* Gives the result, or -1 and sets errno. */
static ssize_t perform(const struct edo__request *request) {
    int fd = request->descriptor;
    switch (request->kind) {
    case EDO__OPEN: return open_file(request);
    case EDO__READ: /* Unlike pread(), and like io_uring, this gives 0 for no bytes of a directory.
                     */
        return preadv(fd, &(struct iovec){request->read.buffer, request->read.size}, 1,
                      (off_t)request->read.offset);
    case EDO__WRITE:
        return pwrite(fd, request->write.data, request->write.size, (off_t)request->write.offset);
    case EDO__READ_VECTOR:
        return preadv(fd, request->read_vector.parts, (int)request->read_vector.count,
                      (off_t)request->read_vector.offset);
    case EDO__WRITE_VECTOR:
        return pwritev(fd, request->write_vector.parts, (int)request->write_vector.count,
                       (off_t)request->write_vector.offset);
    case EDO__SYNC: return fsync(fd);
    case EDO__SYNC_DATA: return fdatasync(fd);
    case EDO__CLOSE: return close(fd);
    case EDO__RENAME: return renameat(fd, request->rename.old_path, fd, request->rename.new_path);
    case EDO__REMOVE: return unlinkat(fd, request->remove.path, 0);
    case EDO__MKDIR: return mkdirat(fd, request->mkdir.path, request->mkdir.mode);
    case EDO__TRUNCATE: return ftruncate(fd, (off_t)request->truncate.size);
    case EDO__ALLOCATE:
        return fallocate(fd, 0, (off_t)request->allocate.offset, (off_t)request->allocate.size);
    case EDO__LENGTH: return length_of(fd);
    case EDO__STAT:
        return edo__stat_at(fd, request->stat.path, request->stat.flags, request->stat.out);
    case EDO__CHMOD: return fchmod(fd, request->chmod.mode);
    case EDO__CHMOD_PATH: return chmod(request->chmod_path.path, request->chmod_path.mode);
    case EDO__CHOWN: return fchown(fd, request->chown.user, request->chown.group);
    case EDO__FLOCK: return flock(fd, request->flock.operation);
    case EDO__READDIR:
        return edo__list_directory(fd, request->readdir.buffer, request->readdir.size);
    case EDO__RMDIR: return rmdir(request->rmdir.path);
    case EDO__LINK: return link(request->link.old_path, request->link.new_path);
    case EDO__SYMLINK: return symlink(request->symlink.target, request->symlink.path);
    case EDO__READLINK:
        return readlink(request->readlink.path, request->readlink.buffer, request->readlink.size);
    case EDO__SEND_FILE: return edo__send_file(request);
    default: abort(); /* not a file call */
    }
}

/* A failed close or sync must not be repeated. An O_DSYNC write includes a sync, and its data may
 * be in the file already. */
static bool can_be_repeated(const struct edo__request *request) {
    if (request->kind == EDO__WRITE || request->kind == EDO__WRITE_VECTOR)
        return !(fcntl(request->descriptor, F_GETFL) & O_DSYNC);
    return request->kind != EDO__SYNC && request->kind != EDO__SYNC_DATA &&
           request->kind != EDO__CLOSE;
}

static bool is_shortage(int error) {
    return error == ENOSPC || error == EDQUOT || error == EMFILE || error == ENFILE;
}

/* A program that has dropped a removed file expects its disk space and its descriptor to be free,
 * though the closer may still hold them. So a call that lacks either waits for it and tries again.
 */
ssize_t edo__file_call(const struct edo__request *request) {
    struct edo__scheduler *scheduler = request->task->runtime->state;
    bool freeing = edo__closer_busy(&scheduler->closer);
    ssize_t result = perform(request);
    int error = errno;
    if (result < 0 && is_shortage(error) && freeing && can_be_repeated(request)) {
        edo__closer_flush(&scheduler->closer);
        result = perform(request);
        error = errno;
    }
    return result < 0 ? -error : result;
}

static void run(struct edo__job *job) {
    struct edo__request *request = EDO__CONTAINER(job, struct edo__request, job);
    edo__request_post(request, edo__file_call(request));
}

ssize_t edo__file_call_start(struct edo__request *request) {
    assert(request->kind >= EDO__FIRST_FILE_KIND);
    assert(request->kind != EDO__LOOKUP);
    request->job.run = run;
    if (edo__pool_submit(edo__this_worker->scheduler->file_pool, &request->job) == 0)
        return EDO_PENDING;
    /* Without a thread, holding the worker up is better than failing a sync or losing a close. */
    return edo__file_call(request);
}
