/* Calls on paths, with Linux's errors in Linux's order. */
#include "runtime/sim/disk/tree.h"

#include "runtime/sim/disk/disk.h"

#include <limits.h>
#include <string.h>

static bool is_overlong(const struct edo__place *place) {
    return place->length > NAME_MAX;
}

static int step_into(struct edo__disk *disk, struct edo__place *place, const char *name,
                     size_t length) {
    if (!place->inode) return is_overlong(place) ? -ENAMETOOLONG : -ENOENT;
    if (!S_ISDIR(place->inode->mode)) return -ENOTDIR;
    *place = (struct edo__place){.directory = place->inode, .name = name, .length = length};
    place->special = length <= 2 && strncmp(name, "..", length) == 0;
    place->trailing = name[length] == '/';
    if (place->special)
        place->inode = length == 1 ? place->directory : place->directory->parent;
    else
        place->inode = edo__disk_look_up(disk, place);
    return 0;
}

/* The ring checks this of all a call's paths before it looks at anything else. */
static int check_text(const char *path) {
    if (!*path) return -ENOENT;
    return strnlen(path, PATH_MAX) == PATH_MAX ? -ENAMETOOLONG : 0;
}

/* Does not judge the last part's length, which some calls check after other things. */
static int walk(struct edo__disk *disk, const char *path, struct edo__place *place) {
    struct edo__inode *start = *path == '/' ? disk->root : disk->home;
    *place = (struct edo__place){.directory = start, .inode = start, .special = true};
    int rc = check_text(path);
    for (size_t length = 0; rc == 0 && *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        rc = step_into(disk, place, path, length);
    }
    return rc;
}

int edo__disk_find(struct edo__disk *disk, const char *path, struct edo__place *place) {
    int rc = walk(disk, path, place);
    return rc == 0 && is_overlong(place) ? -ENAMETOOLONG : rc;
}

static int check_existing(const struct edo__place *place, int flags) {
    bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC));
    if ((flags & O_CREAT) && (flags & O_EXCL)) return -EEXIST;
    if (S_ISDIR(place->inode->mode)) return writes ? -EISDIR : 0;
    if (place->trailing || (flags & O_DIRECTORY)) return -ENOTDIR;
    return S_ISSOCK(place->inode->mode) && !(flags & O_PATH) ? -ENXIO : 0;
}

static int open_unnamed(struct edo__disk *disk, const struct edo__place *place,
                        struct edo__inode **out) {
    if (!place->inode) return -ENOENT;
    if (!S_ISDIR(place->inode->mode)) return -ENOTDIR;
    *out = edo__inode_use(disk, edo__inode_new(disk, S_IFREG));
    return 0;
}

int edo__disk_open(struct edo__disk *disk, const char *path, int flags, struct edo__inode **out) {
    int rc = check_text(path);
    if (rc < 0) return rc;
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (((flags & O_CREAT) && (flags & O_DIRECTORY)) ||
        (unnamed && (flags & O_ACCMODE) == O_RDONLY))
        return -EINVAL;
    struct edo__place place;
    rc = walk(disk, path, &place);
    if (rc < 0) return rc;
    if ((flags & O_CREAT) && place.trailing && !place.special) return -EISDIR;
    if (is_overlong(&place)) return -ENAMETOOLONG;
    if (unnamed) return open_unnamed(disk, &place, out);
    if (place.inode) {
        rc = check_existing(&place, flags);
    } else if (flags & O_CREAT) {
        place.inode = edo__inode_new(disk, S_IFREG);
        edo__disk_change(disk, place.inode, NULL, &place);
    } else {
        rc = -ENOENT;
    }
    if (rc == 0) *out = edo__inode_use(disk, place.inode);
    return rc;
}

int edo__disk_mkdir(struct edo__disk *disk, const char *path) {
    struct edo__place place;
    int rc = edo__disk_find(disk, path, &place);
    if (rc < 0) return rc;
    if (place.inode) return -EEXIST;
    edo__disk_change(disk, edo__inode_new(disk, S_IFDIR), NULL, &place);
    return 0;
}

int edo__disk_make_socket(edo_node *node, const char *path, uint64_t *inode) {
    struct edo__disk *disk = edo__disk_of(node);
    struct edo__place place;
    int rc = edo__disk_find(disk, path, &place);
    if (rc < 0) return rc;
    if (place.inode) return -EADDRINUSE;
    if (place.trailing) return -ENOENT;
    struct edo__inode *made = edo__inode_new(disk, S_IFSOCK);
    edo__disk_change(disk, made, NULL, &place);
    *inode = made->id;
    return 0;
}

int edo__disk_find_socket(edo_node *node, const char *path, uint64_t *inode) {
    struct edo__place place;
    int rc = edo__disk_find(edo__disk_of(node), path, &place);
    if (rc < 0) return rc;
    if (!place.inode) return -ENOENT;
    if (place.trailing && !S_ISDIR(place.inode->mode)) return -ENOTDIR;
    if (!S_ISSOCK(place.inode->mode)) return -ECONNREFUSED;
    *inode = place.inode->id;
    return 0;
}

int edo__disk_remove(struct edo__disk *disk, const char *path) {
    struct edo__place place;
    int rc = edo__disk_find(disk, path, &place);
    if (rc < 0) return rc;
    if (!place.inode) return -ENOENT;
    if (S_ISDIR(place.inode->mode)) return -EISDIR;
    if (place.trailing) return -ENOTDIR;
    edo__disk_change(disk, place.inode, &place, NULL);
    return 0;
}

static bool is_within(const struct edo__inode *directory, const struct edo__inode *outer) {
    while (directory != outer && directory->parent != directory) directory = directory->parent;
    return directory == outer;
}

static int check_rename(const struct edo__disk *disk, const struct edo__place *from,
                        const struct edo__place *to) {
    if (from->special || to->special) return -EBUSY;
    if (from->inode == disk->home || to->inode == disk->home) return -EBUSY; /* as a mount point */
    if (!from->inode) return is_overlong(from) ? -ENAMETOOLONG : -ENOENT;
    if (is_overlong(to)) return -ENAMETOOLONG;
    bool is_directory = S_ISDIR(from->inode->mode);
    if (!is_directory && (from->trailing || to->trailing)) return -ENOTDIR;
    if (is_within(to->directory, from->inode)) return -EINVAL;
    if (!to->inode || to->inode == from->inode) return 0;
    if (is_within(from->directory, to->inode)) return -ENOTEMPTY;
    if (is_directory != S_ISDIR(to->inode->mode)) return is_directory ? -ENOTDIR : -EISDIR;
    return to->inode->children > 0 ? -ENOTEMPTY : 0;
}

int edo__disk_rename(struct edo__disk *disk, const char *from_path, const char *to_path) {
    struct edo__place from;
    struct edo__place to;
    int rc = check_text(from_path);
    if (rc == 0) rc = check_text(to_path);
    if (rc == 0) rc = walk(disk, from_path, &from);
    if (rc == 0) rc = walk(disk, to_path, &to);
    if (rc == 0) rc = check_rename(disk, &from, &to);
    if (rc == 0 && to.inode != from.inode) edo__disk_change(disk, from.inode, &from, &to);
    return rc;
}
