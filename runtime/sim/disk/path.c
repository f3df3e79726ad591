/* Follows paths and symbolic links, with Linux's errors in Linux's order. */
#include "runtime/fs/storage.h"
#include "runtime/sim/disk/tree.h"

enum { MAX_SYMLINKS = 40 };

struct walk {
    struct edo__disk *disk;
    struct edo__path_lookup *lookup;
    unsigned links; /* followed so far */
};

static bool is_link(const struct edo__path_lookup *lookup) {
    return lookup->inode && S_ISLNK(lookup->inode->type);
}

static int check_length(const struct edo__path_lookup *lookup) {
    return lookup->length > NAME_MAX ? -ENAMETOOLONG : 0;
}

static int step_into(struct edo__disk *disk, struct edo__path_lookup *lookup, const char *name,
                     size_t length) {
    if (!lookup->inode) return check_length(lookup) < 0 ? -ENAMETOOLONG : -ENOENT;
    if (!S_ISDIR(lookup->inode->type)) return -ENOTDIR;
    *lookup = (struct edo__path_lookup){.directory = lookup->inode, .name = name, .length = length};
    lookup->is_dot_or_root = length <= 2 && strncmp(name, "..", length) == 0;
    lookup->trailing_slash = name[length] == '/';
    if (lookup->is_dot_or_root)
        lookup->inode = length == 1 ? lookup->directory : lookup->directory->parent;
    else
        lookup->inode = edo__disk_child(disk, lookup);
    return 0;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MAX_SYMLINKS. */
static int follow(struct walk *walk);

static int walk_from(struct walk *walk, struct edo__inode *start, const char *path) {
    assert(S_ISDIR(start->type));
    if (*path == '/') start = walk->disk->root;
    *walk->lookup =
        (struct edo__path_lookup){.directory = start, .inode = start, .is_dot_or_root = true};
    int rc = edo__check_path(path);
    if (start->links == 0) rc = -ENOENT; /* the working directory has been removed */
    for (size_t length = 0; rc == 0 && *(path += strspn(path, "/")); path += length) {
        while (rc == 0 && is_link(walk->lookup)) rc = follow(walk);
        length = strcspn(path, "/");
        if (rc == 0) rc = step_into(walk->disk, walk->lookup, path, length);
    }
    return rc;
}

/* Goes from a link to the last name in its target, which may be another link. */
static int follow(struct walk *walk) {
    if (++walk->links > MAX_SYMLINKS) return -ELOOP;
    bool trailing_slash = walk->lookup->trailing_slash;
    int rc = walk_from(walk, walk->lookup->directory, walk->lookup->inode->target);
    walk->lookup->trailing_slash |= trailing_slash;
    return rc;
}
/* NOLINTEND(misc-no-recursion) */

int edo__disk_walk(struct edo__disk *disk, const char *path, struct edo__path_lookup *lookup) {
    return walk_from(&(struct walk){disk, lookup, 0}, edo__disk_cwd(disk), path);
}

int edo__disk_find(struct edo__disk *disk, const char *path, struct edo__path_lookup *lookup) {
    int rc = edo__disk_walk(disk, path, lookup);
    return rc < 0 ? rc : check_length(lookup);
}

int edo__disk_resolve(struct edo__disk *disk, const char *path, int flags,
                      struct edo__path_lookup *lookup) {
    bool follows = !(flags & O_NOFOLLOW) && !((flags & O_CREAT) && (flags & O_EXCL));
    struct walk walk = {disk, lookup, 0};
    int rc = walk_from(&walk, edo__disk_cwd(disk), path);
    for (; rc == 0; rc = follow(&walk)) {
        if ((flags & O_CREAT) && lookup->trailing_slash && !lookup->is_dot_or_root) return -EISDIR;
        if (!is_link(lookup) || !(follows || lookup->trailing_slash)) return check_length(lookup);
    }
    return rc;
}

int edo__disk_find_inode(struct edo__disk *disk, const char *path, int flags,
                         struct edo__inode **out) {
    struct edo__path_lookup lookup;
    int rc = edo__disk_resolve(disk, path, flags, &lookup);
    if (rc < 0) return rc;
    if (!lookup.inode) return -ENOENT;
    if (lookup.trailing_slash && !S_ISDIR(lookup.inode->type)) return -ENOTDIR;
    *out = lookup.inode;
    return 0;
}

struct edo__inode *edo__disk_cwd(const struct edo__disk *disk) {
    return disk->cwd ? disk->cwd : disk->home;
}

void edo__disk_set_cwd(struct edo__disk *disk, struct edo__inode *directory) {
    struct edo__inode *before = disk->cwd;
    disk->cwd = edo__inode_use(disk, directory);
    edo__inode_release(disk, before);
}
