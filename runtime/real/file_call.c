/* Performs file requests with blocking system calls, on threads that nothing else can use up. */
#include "runtime/real/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

int edo__refuse_fifo(int descriptor) {
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) < 0 || !S_ISFIFO(status.st_mode))
        return descriptor;
    close(descriptor);
    return -ESPIPE;
}

/* As the ring does it: only another process's lease is waited for. */
ssize_t edo__open_without_waiting(const struct edo__request *request) {
    int flags = request->flags;
    int file = open(request->data, flags | O_NONBLOCK, request->mode);
    if (file >= 0)
        (void)fcntl(file, F_SETFL, flags);
    else if (errno == EAGAIN)
        file = open(request->data, flags, request->mode);
    file = edo__refuse_fifo(edo__errno_result(file));
    errno = -file;
    return file;
}

static ssize_t perform(const struct edo__request *request) {
    int fd = request->descriptor;
    void *data = (void *)request->data;
    off_t offset = (off_t)request->offset;
    switch (request->kind) {
    case EDO__OPEN: return edo__open_without_waiting(request);
    /* Unlike pread, and like the ring, this gives 0 for no bytes of a directory. */
    case EDO__READ: return preadv(fd, &(struct iovec){data, request->size}, 1, offset);
    case EDO__WRITE: return pwrite(fd, data, request->size, offset);
    case EDO__READ_VECTOR: return preadv(fd, data, (int)request->size, offset);
    case EDO__WRITE_VECTOR: return pwritev(fd, data, (int)request->size, offset);
    case EDO__SYNC: return fsync(fd);
    case EDO__SYNC_DATA: return fdatasync(fd);
    case EDO__CLOSE: return close(fd);
    case EDO__RENAME: return renameat(fd, data, fd, request->new_path);
    case EDO__REMOVE: return unlinkat(fd, data, 0);
    case EDO__MKDIR: return mkdirat(fd, data, request->mode);
    case EDO__BLOCKING: return request->perform(request);
    default: abort();
    }
}

ssize_t edo__file_call(const struct edo__request *request) {
    ssize_t result = perform(request);
    return result < 0 ? -errno : result;
}

static void run(struct edo__job *job) {
    struct edo__request *request = EDO__CONTAINER(job, struct edo__request, job);
    edo__request_post(request, edo__file_call(request));
}

ssize_t edo__file_call_start(struct edo__request *request) {
    request->job.run = run;
    if (edo__pool_submit(edo__this_worker->team->file_pool, &request->job) == 0) return EDO_PENDING;
    /* Without a thread, holding the worker up is better than failing a sync or losing a close. */
    return edo__file_call(request);
}
