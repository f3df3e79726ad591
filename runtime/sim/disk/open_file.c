/* Open files. Whatever closes one, a crash too, releases its lock and its hold on the inode. */
#include "runtime/sim/disk/open_file.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/disk/view.h"

#include <string.h>

static void destroy(struct edo__resource *resource) {
    struct edo__open_file *file = EDO__CONTAINER(resource, struct edo__open_file, resource);
    edo__open_file_unlock(file);
    edo__listing_free(file->listing);
    edo__inode_release(file->disk, file->inode);
    edo__sim_free(file);
}

int edo__open_file_new(edo_node *node, const char *path, int flags, mode_t mode, uint64_t bits) {
    if (flags & O_PATH) flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW;
    struct edo__disk *disk = edo__disk_of(node);
    struct edo__inode *inode = NULL;
    int rc = edo__disk_open(disk, path, flags, mode, &inode);
    if (rc < 0) return rc;
    size_t path_size = strlen(path) + 1;
    struct edo__open_file *file = edo__sim_alloc(sizeof *file + path_size);
    *file = (struct edo__open_file){.resource.node = node,
                                    .disk = disk,
                                    .inode = inode,
                                    .flags = flags,
                                    .errors_seen = inode->content.errors};
    memcpy(file->path, path, path_size);
    if (flags & O_TRUNC) edo__open_file_resize(file, 0, bits);
    return edo__resource_open(&file->resource, destroy);
}

struct edo__open_file *edo__open_file_find(int number) {
    return (struct edo__open_file *)edo__resource_find(number, destroy);
}

bool edo__open_file_allows(const struct edo__open_file *file, int access) {
    int mode = file ? file->flags & (O_ACCMODE | O_PATH) : -1;
    return mode == access || mode == O_RDWR;
}

/* ---- Content ---- */

/* What a file system must record to find a file's bytes. */
struct layout {
    uint64_t size, pages_used, pages_written;
};

static struct layout layout_of(const struct edo__open_file *file) {
    const struct edo__content *content = &file->inode->content;
    return (struct layout){content->size, content->pages_used, content->pages.count};
}

static void charge(const struct edo__open_file *file, struct layout before) {
    struct layout after = layout_of(file);
    assert(file->inode->users > 0);
    assert(file->disk->pages_used >= before.pages_used);
    file->disk->pages_used += after.pages_used - before.pages_used;
    if (memcmp(&before, &after, sizeof after) != 0)
        file->inode->sync_commits = file->inode->data_sync_commits = file->disk->changes;
}

/* Performs a change to the file's content, and charges the disk for the difference. */
#define CHARGED(file, change)                   \
    do {                                        \
        struct layout before = layout_of(file); \
        change;                                 \
        charge(file, before);                   \
    } while (0)

static uint64_t free_pages(const struct edo__disk *disk) {
    return disk->capacity - EDO__MIN(disk->capacity, disk->pages_used);
}

ssize_t edo__open_file_check_write(const struct edo__open_file *file, size_t size,
                                   uint64_t *offset) {
    const struct edo__content *content = &file->inode->content;
    if (file->flags & O_APPEND) *offset = content->size; /* as Linux's pwrite does */
    if (*offset >= EDO__LARGEST_FILE) return -EFBIG;
    size = edo__content_fit(content, EDO__MIN(size, EDO__LARGEST_FILE - *offset), *offset,
                            free_pages(file->disk));
    return size > 0 ? (ssize_t)size : -ENOSPC;
}

void edo__open_file_write(struct edo__open_file *file, const void *data, size_t size,
                          uint64_t offset, uint64_t bits) {
    assert(offset + size <= EDO__LARGEST_FILE);
    edo__inode_refresh(file->disk, file->inode, offset, size, file->flags & O_DIRECT);
    CHARGED(file, edo__content_write(&file->inode->content, data, size, offset, bits));
    edo__inode_touch(file->disk, file->inode, true);
}

void edo__open_file_absorb(const struct edo__open_file *file, const char *bytes, size_t size,
                           uint64_t offset) {
    size_t changed = 0;
    CHARGED(file, changed = edo__content_absorb(&file->inode->content, bytes, size, offset));
    if (changed > 0) edo__inode_touch(file->disk, file->inode, true);
    EDO__COUNT_WORK(BYTE_STORED, changed);
}

void edo__open_file_flip(struct edo__open_file *file, uint64_t offset, unsigned bit) {
    CHARGED(file, edo__content_flip(&file->inode->content, offset, bit));
}

void edo__open_file_resize(struct edo__open_file *file, uint64_t size, uint64_t bits) {
    edo__inode_collect(file->inode, size, UINT64_MAX);
    edo__inode_refresh(file->disk, file->inode, size, 0, false);
    CHARGED(file, edo__content_resize(&file->inode->content, size, bits));
    edo__inode_touch(file->disk, file->inode, true);
}

int edo__open_file_allocate(struct edo__open_file *file, uint64_t offset, uint64_t size,
                            uint64_t bits) {
    if (size > EDO__LARGEST_FILE || offset > EDO__LARGEST_FILE - size) return -EFBIG;
    struct edo__content *content = &file->inode->content;
    uint64_t available = free_pages(file->disk);
    bool fits = false;
    CHARGED(file, fits = edo__content_reserve(content, offset, size, available, bits));
    if (!fits) return -ENOSPC;
    assert(available == 0 || file->disk->pages_used <= file->disk->capacity);
    edo__inode_touch(file->disk, file->inode, true);
    return 0;
}

bool edo__open_file_take_error(struct edo__open_file *file) {
    uint64_t errors = file->inode->content.errors;
    assert(file->errors_seen <= errors);
    bool unreported = file->errors_seen < errors;
    file->errors_seen = errors;
    return unreported;
}

/* ---- Attributes and locks ---- */

void edo__open_file_chmod(struct edo__open_file *file, mode_t mode) {
    file->inode->access.permissions = mode & ALLPERMS;
    edo__inode_touch(file->disk, file->inode, false);
}

void edo__inode_chown(struct edo__disk *disk, struct edo__inode *inode, uid_t user, gid_t group) {
    struct edo__access *access = &inode->access;
    if (user != (uid_t)-1) access->user = user;
    if (group != (gid_t)-1) access->group = group;
    if (!S_ISDIR(inode->type))
        access->permissions &= ~(mode_t)(S_ISUID | (access->permissions & S_IXGRP ? S_ISGID : 0));
    edo__inode_touch(disk, inode, false);
}

int edo__open_file_try_lock(struct edo__open_file *file, bool exclusive) {
    struct edo__inode *inode = file->inode;
    edo__open_file_unlock(file); /* as Linux does, before it looks for a conflict */
    assert(!inode->locked_exclusively || inode->locks <= 1);
    if (inode->locks > 0 && (exclusive || inode->locked_exclusively)) return -EAGAIN;
    inode->locks++;
    inode->locked_exclusively = exclusive;
    file->holds_lock = true;
    return 0;
}

void edo__open_file_unlock(struct edo__open_file *file) {
    assert(!file->holds_lock || file->inode->locks > 0);
    file->inode->locks -= file->holds_lock;
    file->holds_lock = false;
}
