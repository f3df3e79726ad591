/* The storage provider; provider.h says how to wrap one. */
#ifndef EDO_PROVIDER_STORAGE_H
#define EDO_PROVIDER_STORAGE_H

#include <edo/file.h>
#include <edo/provider/op.h>

/* Storage operations are never cancelled. */
typedef struct {
    size_t size;
    void *context;
    ssize_t (*open)(void *context, edo_op *op, const char *path, int flags, mode_t mode);
    ssize_t (*read)(void *context, edo_op *op, int file, void *buffer, size_t size,
                    uint64_t offset);
    ssize_t (*write)(void *context, edo_op *op, int file, const void *data, size_t size,
                     uint64_t offset);
    ssize_t (*sync)(void *context, edo_op *op, int file, bool data_only);
    ssize_t (*length)(void *context, edo_op *op, int file); /* the file's size */
    ssize_t (*truncate)(void *context, edo_op *op, int file, uint64_t size);
    ssize_t (*close)(void *context, edo_op *op, int file);
    /* Closes a file whose last reference went away: at once, and from any thread. */
    void (*drop)(void *context, int file);
    ssize_t (*rename)(void *context, edo_op *op, const char *from, const char *to);
    ssize_t (*remove)(void *context, edo_op *op, const char *path);
    ssize_t (*mkdir)(void *context, edo_op *op, const char *path, mode_t mode);
    /* Both get 1 to IOV_MAX parts. */
    ssize_t (*readv)(void *context, edo_op *op, int file, const struct iovec *parts, size_t count,
                     uint64_t offset);
    ssize_t (*writev)(void *context, edo_op *op, int file, const struct iovec *parts, size_t count,
                      uint64_t offset);
    ssize_t (*allocate)(void *context, edo_op *op, int file, uint64_t offset, uint64_t size);
    /* Both write to out only if they succeed. */
    ssize_t (*stat)(void *context, edo_op *op, const char *path, bool follow, edo_stat *out);
    ssize_t (*fstat)(void *context, edo_op *op, int file, edo_stat *out);
    ssize_t (*chmod)(void *context, edo_op *op, int file, mode_t mode);
    ssize_t (*chown)(void *context, edo_op *op, int file, uid_t user, gid_t group);
    ssize_t (*try_lock)(void *context, edo_op *op, int file, bool exclusive); /* flock(2) */
    int (*unlock)(void *context, int file); /* at once, and from any thread */
    /* getdents64(2), with DT_UNKNOWN only for an entry that cannot be examined. After an
     * entry whose d_off is INT64_MAX, edo asks for no more. */
    ssize_t (*list)(void *context, edo_op *op, int directory, void *buffer, size_t size);
    ssize_t (*rmdir)(void *context, edo_op *op, const char *path);
    ssize_t (*link)(void *context, edo_op *op, const char *existing, const char *path);
    ssize_t (*symlink)(void *context, edo_op *op, const char *target, const char *path);
    ssize_t (*readlink)(void *context, edo_op *op, const char *path, char *buffer, size_t size);
    ssize_t (*chmod_path)(void *context, edo_op *op, const char *path, mode_t mode);
    /* sendfile(2) to a stream socket of the network provider's. It waits for the disk, but gives
     * -EAGAIN if the socket is full. After -EOPNOTSUPP edo uses read and the network's write. The
     * built-in entry gives that if either of those is wrapped, and the simulator's always does. */
    ssize_t (*send)(void *context, edo_op *op, int file, int socket, size_t size, uint64_t offset);
} edo_storage_provider;

#endif
