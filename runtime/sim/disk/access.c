/* edo_sim_wipe, edo_sim_put_file and edo_sim_get_file: a test's direct access to a node's disk. */
#include "runtime/sim/core/memory.h"
#include "runtime/sim/disk/tree.h"

#include <string.h>

int edo_sim_wipe(edo_node *node) {
    if (!node) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (node->state != EDO__DOWN) return -EBUSY;
    EDO__SIM_TRACE(EDO__INFO, "wipes the disk of node %s", node->name);
    edo__disk_wipe(node);
    return 0;
}

/* If it is a symbolic link, then also the name that it leads to. */
static void make_name_durable(struct edo__disk *disk, const char *path) {
    struct edo__path_lookup lookup;
    if (edo__disk_resolve(disk, path, 0, &lookup) == 0 && lookup.inode)
        edo__disk_sync_name(disk, &lookup);
    if (edo__disk_find(disk, path, &lookup) == 0 && lookup.inode)
        edo__disk_sync_name(disk, &lookup);
}

/* What goes wrong here makes the open fail with the reason. */
static void make_parents(struct edo__disk *disk, const char *path) {
    char *prefix = edo__sim_copy_text(path);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        edo__disk_mkdir(disk, prefix, ACCESSPERMS);
        make_name_durable(disk, prefix);
        *slash = '/';
    }
    edo__sim_free(prefix);
}

static bool fits(struct edo__disk *disk, const char *path, size_t size) {
    struct edo__path_lookup lookup;
    bool replaces = edo__disk_resolve(disk, path, 0, &lookup) == 0 && lookup.inode;
    uint64_t others = disk->pages_used - (replaces ? lookup.inode->content.pages_used : 0);
    return others + size / EDO__PAGE_SIZE + (size % EDO__PAGE_SIZE > 0) <= disk->capacity;
}

static void replace_content(struct edo__disk *disk, struct edo__content *content, const void *data,
                            size_t size) {
    disk->pages_used -= content->pages_used;
    edo__content_resize(content, 0, 0);
    edo__content_write(content, data, size, 0, 0);
    edo__content_sync(content, content->changes);
    disk->pages_used += content->pages_used;
}

int edo_sim_put_file(edo_node *node, const char *path, const void *data, size_t size) {
    if (!node || !path || (!data && size > 0)) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    struct edo__disk *disk = edo__disk_of(node);
    if (!fits(disk, path, size)) return -ENOSPC;
    make_parents(disk, path);
    struct edo__inode *inode = NULL;
    int rc = edo__disk_open(disk, path, O_WRONLY | O_CREAT, DEFFILEMODE, &inode);
    if (rc < 0) return rc;
    replace_content(disk, &inode->content, data, size);
    edo__inode_touch(disk, inode, true);
    make_name_durable(disk, path);
    edo__inode_release(disk, inode);
    return 0;
}

ssize_t edo_sim_get_file(edo_node *node, const char *path, void *buffer, size_t size) {
    if (!node || !path || (!buffer && size > 0)) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    struct edo__inode *inode = NULL;
    int rc = edo__disk_find_inode(edo__disk_of(node), path, 0, &inode);
    if (rc < 0) return rc;
    if (!S_ISREG(inode->type)) return S_ISDIR(inode->type) ? -EISDIR : -ENXIO;
    edo__inode_refresh(edo__disk_of(node), inode, 0, size, false);
    edo__content_read(&inode->content, buffer, size, 0);
    return (ssize_t)inode->content.size;
}
