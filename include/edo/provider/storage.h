/* The storage provider; provider.h says how to wrap one. */
#ifndef EDO_PROVIDER_STORAGE_H
#define EDO_PROVIDER_STORAGE_H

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
} edo_storage_provider;

#endif
