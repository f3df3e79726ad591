/* Calls on paths, with Linux's errors in Linux's order. */
#include "runtime/sim/disk/tree.h"

#include "runtime/fs/storage.h"
#include "runtime/sim/disk/disk.h"

enum { MAX_HARD_LINKS = 65000 }; /* ext4's */

/* ---- Opening ---- */

static int check_existing(const struct edo__path_lookup *lookup, int flags) {
    mode_t type = lookup->inode->type;
    bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC));
    if ((flags & O_CREAT) && (flags & O_EXCL)) return -EEXIST;
    if (S_ISDIR(type)) return writes ? -EISDIR : (flags & O_DIRECT) ? -EINVAL : 0;
    if (lookup->trailing_slash || (flags & O_DIRECTORY)) return -ENOTDIR;
    if (S_ISREG(type) || (flags & O_PATH)) return 0;
    return S_ISLNK(type) ? -ELOOP : -ENXIO;
}

static struct edo__inode *new_owned(struct edo__disk *disk, mode_t mode, const char *target) {
    struct edo__inode *inode = edo__inode_new(disk, mode, target);
    inode->access.user = disk->node->credentials.user.of_files;
    inode->access.group = disk->node->credentials.group.of_files;
    inode->durable_access = inode->access;
    return inode;
}

static struct edo__inode *new_file(struct edo__disk *disk, mode_t mode) {
    return new_owned(disk, S_IFREG | (mode & ALLPERMS & ~disk->umask), NULL);
}

int edo__disk_open(struct edo__disk *disk, const char *path, int flags, mode_t mode,
                   struct edo__inode **out) {
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (((flags & O_CREAT) && (flags & O_DIRECTORY)) ||
        (unnamed && (flags & O_ACCMODE) == O_RDONLY))
        return -EINVAL;
    struct edo__path_lookup lookup;
    int rc = edo__disk_resolve(disk, path, flags, &lookup);
    if (rc < 0) return rc;
    if (!lookup.inode) {
        if (!(flags & O_CREAT)) return -ENOENT;
        lookup.inode = new_file(disk, mode);
        edo__disk_change(disk, lookup.inode, NULL, &lookup);
        lookup.inode->data_sync_commits = disk->changes;
    } else if (unnamed) {
        if (!S_ISDIR(lookup.inode->type)) return -ENOTDIR;
        lookup.inode = new_file(disk, mode);
        lookup.inode->linkable = !(flags & O_EXCL);
    } else {
        rc = check_existing(&lookup, flags);
    }
    if (rc == 0) *out = edo__inode_use(disk, lookup.inode);
    return rc;
}

/* ---- Making names ---- */

static int find_unused(struct edo__disk *disk, const char *path, bool for_directory,
                       struct edo__path_lookup *lookup) {
    int rc = edo__disk_find(disk, path, lookup);
    if (rc < 0) return rc;
    if (lookup->inode) return -EEXIST;
    return lookup->trailing_slash && !for_directory ? -ENOENT : 0;
}

static int make(struct edo__disk *disk, const char *path, mode_t mode, const char *target) {
    struct edo__path_lookup lookup;
    int rc = find_unused(disk, path, S_ISDIR(mode), &lookup);
    if (rc == 0) edo__disk_change(disk, new_owned(disk, mode, target), NULL, &lookup);
    return rc;
}

int edo__disk_mkdir(struct edo__disk *disk, const char *path, mode_t mode) {
    return make(disk, path, S_IFDIR | (mode & (S_ISVTX | (ACCESSPERMS & ~disk->umask))), NULL);
}

int edo__disk_symlink(struct edo__disk *disk, const char *target, const char *path) {
    int rc = edo__check_path(target);
    return rc < 0 ? rc : make(disk, path, S_IFLNK | ACCESSPERMS, target);
}

int edo__disk_link(struct edo__disk *disk, struct edo__inode *inode, const char *path) {
    struct edo__path_lookup lookup;
    int rc = find_unused(disk, path, false, &lookup);
    if (rc < 0) return rc;
    if (S_ISDIR(inode->type)) return -EPERM;
    if (inode->links == 0 && !inode->linkable) return -ENOENT;
    if (inode->links >= MAX_HARD_LINKS) return -EMLINK;
    inode->linkable = false;
    edo__disk_change(disk, inode, NULL, &lookup);
    return 0;
}

int edo__disk_make_socket(edo_node *node, const char *path, uint64_t *inode) {
    struct edo__disk *disk = edo__disk_of(node);
    int rc = make(disk, path, S_IFSOCK | (ACCESSPERMS & ~disk->umask), NULL);
    if (rc == 0) *inode = disk->inodes_made;
    return rc == -EEXIST ? -EADDRINUSE : rc;
}

/* ---- Lookups and attributes ---- */

int edo__disk_find_socket(edo_node *node, const char *path, uint64_t *inode) {
    struct edo__inode *found = NULL;
    int rc = edo__disk_find_inode(edo__disk_of(node), path, 0, &found);
    if (rc < 0) return rc;
    if (!S_ISSOCK(found->type)) return -ECONNREFUSED;
    *inode = found->id;
    return 0;
}

ssize_t edo__disk_readlink(struct edo__disk *disk, const char *path, char *buffer, size_t size) {
    struct edo__inode *inode = NULL;
    int rc = edo__disk_find_inode(disk, path, O_NOFOLLOW, &inode);
    if (rc < 0) return rc;
    if (!S_ISLNK(inode->type)) return -EINVAL;
    size = strnlen(inode->target, size);
    memcpy(buffer, inode->target, size);
    return (ssize_t)size;
}

void edo__inode_stat(const struct edo__disk *disk, const struct edo__inode *inode, edo_stat *out) {
    assert(inode->links <= inode->users);
    assert(!S_ISDIR(inode->type) || inode->links <= 1);
    assert(inode->subdirectories <= inode->children);
    uint32_t alignment = S_ISREG(inode->type) ? EDO__DIRECT_ALIGNMENT : 0;
    *out = (edo_stat){
        .size = inode->content.size,
        .allocated = inode->content.pages_used * EDO__PAGE_SIZE,
        .device = disk->node->index + 1,
        .inode = inode->id,
        .mode = inode->type | inode->access.permissions,
        .links = (uint32_t)inode->links,
        .user = inode->access.user,
        .group = inode->access.group,
        .accessed = inode->accessed,
        .modified = inode->modified,
        .changed = inode->changed,
        .direct_memory_alignment = alignment,
        .direct_offset_alignment = alignment,
    };
    if (S_ISLNK(inode->type)) out->size = strlen(inode->target);
    if (S_ISDIR(inode->type)) out->size = EDO__PAGE_SIZE;
    /* Its own "." and each subdirectory's ".." count too. */
    if (S_ISDIR(inode->type) && inode->links) out->links += 1 + (uint32_t)inode->subdirectories;
}

int edo__disk_stat(struct edo__disk *disk, const char *path, bool follow, edo_stat *out) {
    struct edo__inode *inode = NULL;
    int rc = edo__disk_find_inode(disk, path, follow ? 0 : O_NOFOLLOW, &inode);
    if (rc == 0) edo__inode_stat(disk, inode, out);
    return rc;
}

int edo__disk_chmod(struct edo__disk *disk, const char *path, mode_t mode) {
    struct edo__inode *inode = NULL;
    int rc = edo__disk_find_inode(disk, path, 0, &inode);
    if (rc < 0) return rc;
    inode->access.permissions = mode & ALLPERMS;
    edo__inode_touch(disk, inode, false);
    return 0;
}

/* ---- Removing and renaming ---- */

int edo__disk_remove(struct edo__disk *disk, const char *path) {
    struct edo__path_lookup lookup;
    int rc = edo__disk_find(disk, path, &lookup);
    if (rc < 0) return rc;
    if (!lookup.inode) return -ENOENT;
    if (S_ISDIR(lookup.inode->type)) return -EISDIR;
    if (lookup.trailing_slash) return -ENOTDIR;
    edo__disk_change(disk, lookup.inode, &lookup, NULL);
    return 0;
}

int edo__disk_rmdir(struct edo__disk *disk, const char *path) {
    static const int special_errors[] = {-EBUSY, -EINVAL, -ENOTEMPTY}; /* "/", "." and ".." */
    struct edo__path_lookup lookup;
    int rc = edo__disk_find(disk, path, &lookup);
    if (rc < 0) return rc;
    if (lookup.is_dot_or_root) return special_errors[lookup.length];
    if (!lookup.inode) return -ENOENT;
    if (!S_ISDIR(lookup.inode->type)) return -ENOTDIR;
    if (lookup.inode == disk->home) return -EBUSY; /* as a mount point */
    if (lookup.inode->children > 0) return -ENOTEMPTY;
    edo__disk_change(disk, lookup.inode, &lookup, NULL);
    return 0;
}

static bool is_within(const struct edo__inode *directory, const struct edo__inode *outer) {
    while (directory != outer && directory->parent != directory) directory = directory->parent;
    return directory == outer;
}

static int check_rename(const struct edo__disk *disk, const struct edo__path_lookup *from,
                        const struct edo__path_lookup *to) {
    if (from->is_dot_or_root || to->is_dot_or_root) return -EBUSY;
    if (from->inode == disk->home || to->inode == disk->home) return -EBUSY; /* as a mount point */
    if (!from->inode) return from->length > NAME_MAX ? -ENAMETOOLONG : -ENOENT;
    if (to->length > NAME_MAX) return -ENAMETOOLONG;
    bool is_directory = S_ISDIR(from->inode->type);
    if (!is_directory && (from->trailing_slash || to->trailing_slash)) return -ENOTDIR;
    if (is_within(to->directory, from->inode)) return -EINVAL;
    if (!to->inode || to->inode == from->inode) return 0;
    if (is_within(from->directory, to->inode)) return -ENOTEMPTY;
    if (is_directory != S_ISDIR(to->inode->type)) return is_directory ? -ENOTDIR : -EISDIR;
    return to->inode->children > 0 ? -ENOTEMPTY : 0;
}

int edo__disk_rename(struct edo__disk *disk, const char *from_path, const char *to_path) {
    struct edo__path_lookup from;
    struct edo__path_lookup to;
    int rc = edo__disk_walk(disk, from_path, &from);
    if (rc == 0) rc = edo__disk_walk(disk, to_path, &to);
    if (rc == 0) rc = check_rename(disk, &from, &to);
    if (rc == 0 && to.inode != from.inode) edo__disk_change(disk, from.inode, &from, &to);
    return rc;
}
