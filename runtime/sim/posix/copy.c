/* sendfile and copy_file_range. They read and write in pieces, and so take the time and meet the
 * faults of both. As on Linux, they do not hold the lock of the source's position. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/handlers.h"
#include "runtime/sim/posix/socket.h"

#include <unistd.h>

enum { PIECE = 64 << 10 };

struct copy {
    struct edo__file *from;
    struct edo__description *to;
    off_t from_offset, to_offset; /* the second may be EDO__AT_POSITION */
    size_t size, done;
};

static bool is_pipe(struct edo__description *description) {
    const struct edo__posix_socket *socket = edo__as_socket_or_pipe(description);
    return socket && socket->inner->family == AF_UNSPEC;
}

static bool allows(const struct edo__description *description, int access) {
    int mode = description ? description->flags & (O_ACCMODE | O_PATH) : -1;
    return mode == access || mode == O_RDWR;
}

static off_t position_of(const struct edo__file *file) {
    if (file->opened) return (off_t)file->position;
    off_t position = EDO__HOST_CALL(lseek(file->number, 0, SEEK_CUR));
    return EDO__MAX(position, 0);
}

static void move_on(struct edo__file *file, off_t *offset, off_t to) {
    if (offset)
        *offset = to;
    else if (file->opened)
        file->position = (uint64_t)to;
    else
        (void)EDO__HOST_CALL(lseek(file->number, to, SEEK_SET));
}

/* Gives 1 if all was written, and else 0 or an error. A pipe is waited for only until it has taken
 * something. While it is writable it has room for PIPE_BUF bytes. */
static int write_piece(struct copy *copy, const char *bytes, size_t size) {
    bool to_pipe = is_pipe(copy->to);
    for (size_t at = 0; at < size;) {
        if (to_pipe && copy->done > 0 && !(edo__events_of(copy->to) & POLLOUT)) return 0;
        struct iovec part = {(char *)bytes + at, to_pipe ? EDO__MIN(size - at, PIPE_BUF) : size};
        ssize_t written = copy->to->kind->write(copy->to, &part, 1, copy->to_offset);
        if (written < 0) return (int)written;
        assert((size_t)written <= part.iov_len);
        if (copy->to_offset != EDO__AT_POSITION) copy->to_offset += written;
        copy->done += (size_t)written;
        at += (size_t)written;
        if ((size_t)written < part.iov_len) return 0;
    }
    return 1;
}

/* Gives an error only if nothing was copied. */
static ssize_t run(struct copy *copy, off_t *from_offset) {
    struct edo__description *from = &copy->from->description;
    copy->size = EDO__MIN(copy->size, EDO__MAX_TRANSFER);
    struct edo__list *piece = edo__sim_alloc(sizeof *piece + PIECE + EDO__DIRECT_ALIGNMENT);
    edo__list_push(&edo__process_of(edo__world.node)->pieces, piece); /* in case it is killed */
    char *bytes = (char *)(piece + 1) + -(uintptr_t)(piece + 1) % EDO__DIRECT_ALIGNMENT;
    ssize_t rc = 1;
    while (rc > 0 && copy->done < copy->size) {
        struct iovec part = {bytes, EDO__MIN(copy->size - copy->done, PIECE)};
        rc = from->kind->read(from, &part, 1, copy->from_offset + (off_t)copy->done);
        if (rc > 0) rc = write_piece(copy, bytes, (size_t)rc);
    }
    edo__list_remove(piece);
    edo__sim_free(piece);
    assert(copy->done <= copy->size);
    if (copy->done == 0) return EDO__MIN(rc, 0);
    move_on(copy->from, from_offset, copy->from_offset + (off_t)copy->done);
    return (ssize_t)copy->done;
}

static ssize_t send_file(int to_descriptor, int from_descriptor, off_t *offset, size_t size) {
    if (edo__is_hosts(from_descriptor) ||
        (to_descriptor > STDERR_FILENO && edo__is_hosts(to_descriptor)))
        edo__not_simulated("sendfile with one of the host's descriptors");
    EDO__DESCRIPTION(from, from_descriptor);
    __attribute__((cleanup(edo__description_put))) struct edo__description *to =
        edo__description_share(to_descriptor);
    struct edo__file *file = edo__file_of(from);
    if (!allows(from, O_RDONLY)) return -EBADF;
    if (!file && offset) return -ESPIPE;
    off_t start = offset ? *offset : file ? position_of(file) : 0;
    if (start < 0 || size > (size_t)(INT64_MAX - start)) return -EINVAL;
    if (!allows(to, O_WRONLY)) return -EBADF;
    if (!file && is_pipe(to)) edo__not_simulated("sendfile to a pipe from what is not a file");
    if (!file || (file->opened && S_ISDIR(file->opened->inode->type))) return -EINVAL;
    if (edo__file_of(to) ? to->flags & O_APPEND : !edo__as_socket_or_pipe(to)) return -EINVAL;
    return run(&(struct copy){file, to, start, EDO__AT_POSITION, .size = size}, offset);
}

ssize_t edo__sendfile(int to_descriptor, int from_descriptor, off_t *offset, size_t size) {
    return EDO__INTERRUPTIBLE(send_file(to_descriptor, from_descriptor, offset, size));
}

static int check_range_ends(struct edo__description *from, struct edo__description *to) {
    if (!from || !to || ((from->flags | to->flags) & O_PATH)) return -EBADF;
    const struct edo__file *source = edo__file_of(from), *target = edo__file_of(to);
    if (!source || !target) return -EINVAL;
    if (!source->opened || !target->opened) return -EXDEV;
    if (S_ISDIR(source->opened->inode->type) || S_ISDIR(target->opened->inode->type))
        return -EISDIR;
    return allows(from, O_RDONLY) && allows(to, O_WRONLY) && !(to->flags & O_APPEND) ? 0 : -EBADF;
}

ssize_t edo__copy_file_range(int from_descriptor, off_t *from_offset, int to_descriptor,
                             off_t *to_offset, size_t size) {
    if (edo__is_hosts(from_descriptor) || edo__is_hosts(to_descriptor)) return -EXDEV;
    EDO__DESCRIPTION(from, from_descriptor);
    EDO__DESCRIPTION(to, to_descriptor);
    int rc = check_range_ends(from, to);
    if (rc < 0) return rc;
    struct edo__file *source = edo__file_of(from), *target = edo__file_of(to);
    off_t start = from_offset ? *from_offset : position_of(source);
    off_t goal = to_offset ? *to_offset : position_of(target);
    if ((uint64_t)start + size < size || (uint64_t)goal + size < size) return -EOVERFLOW;
    if (start < 0 || goal < 0) return -EINVAL;
    uint64_t end = source->opened->inode->content.size;
    size = EDO__MIN(size, end - EDO__MIN(end, (uint64_t)start));
    uint64_t distance = (uint64_t)(EDO__MAX(start, goal) - EDO__MIN(start, goal));
    if (source->inode == target->inode && distance < size) return -EINVAL;
    ssize_t copied = run(&(struct copy){source, to, start, goal, .size = size}, from_offset);
    if (copied > 0) move_on(target, to_offset, goal + copied);
    return copied;
}
