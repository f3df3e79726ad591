/* A disk's directories: which inode each name has now, and which it would have after a power cut.
 *
 * A change takes effect on the present names at once, and waits in a journal to become durable. A
 * power cut applies each change that a sync has covered, and each of the others by chance. With
 * ordered_names it applies a prefix of the journal.
 *
 * Nothing here takes time or suffers a fault: storage.c adds those. */
#ifndef EDO_RUNTIME_SIM_DISK_TREE_H
#define EDO_RUNTIME_SIM_DISK_TREE_H

#include "runtime/sim/core/node.h"
#include "runtime/sim/disk/content.h"

#include <edo/file.h>

#include <limits.h>

enum { EDO__DIRECT_ALIGNMENT = EDO__SECTOR_SIZE, EDO__UMASK = 022 };

/* Recorded and never enforced, as for root. */
struct edo__access {
    mode_t permissions;
    uid_t user;
    gid_t group;
};

struct edo__inode {
    struct edo__list link;              /* in the disk's `inodes` */
    struct edo__list touched, orphaned; /* in its lists of those names, or in none */
    struct edo__list aliases;           /* its present names */
    struct edo__list removals;          /* the changes in the journal that took a name from it */
    uint64_t id;
    size_t refs;  /* users, durable names, journal entries and a directory's own entries */
    size_t users; /* present names and open files: while it has any, it takes disk space */
    size_t links; /* present names */
    mode_t type;
    uint8_t write_hint; /* as F_SET_RW_HINT has set it */
    bool linkable;      /* from O_TMPFILE without O_EXCL, until it has had a name */
    struct edo__access access, durable_access;
    int64_t accessed, modified, changed;
    struct edo__content content;
    /* With ordered_names, its fsync and its fdatasync commit the journal up to these values of the
     * disk's `changes`. They are like ext4's i_sync_tid and i_datasync_tid. */
    uint64_t sync_commits, data_sync_commits;

    size_t locks; /* open files that hold one */
    bool locked_exclusively;

    /* Only for a directory. */
    struct edo__inode *parent;
    struct edo__list names; /* the present ones */
    size_t children, subdirectories;
    uint64_t synced; /* the last change that its syncs have covered */
    bool emptied;    /* in a power cut: its removal survives */

    char target[]; /* a symbolic link's */
};

struct edo__disk {
    const edo_node *node;
    struct edo__inode *root, *home;
    /* These two belong to the node's process, and are reset when it ends. */
    struct edo__inode *cwd; /* NULL for home */
    mode_t umask;
    struct edo__table names;
    struct edo__list inodes, journal;
    struct edo__list touched; /* the inodes that have changed since the last power cut */
    /* Files that have no user, and are kept because a power cut could undo their removal. */
    struct edo__list orphaned;
    uint64_t orphans, orphaned_pages;
    uint64_t inodes_made, changes;
    size_t journal_length;
    uint64_t pages_used, capacity; /* in pages */
};

/* The result of walking a path, like Linux's struct nameidata. */
struct edo__path_lookup {
    struct edo__inode *directory;
    struct edo__inode *inode; /* NULL if the last component does not exist */
    const char *name;
    size_t length;
    bool is_dot_or_root; /* it ends in "." or "..", or is "/" */
    bool trailing_slash; /* a slash follows the name */
};

struct edo__disk *edo__disk_of(edo_node *node);
void edo__disk_wipe(edo_node *node);

/* ---- path.c ---- */

/* Look up the last component without following it, even if it does not exist. The second does not
 * check its length, which rename(2) checks after other things. */
int edo__disk_find(struct edo__disk *disk, const char *path, struct edo__path_lookup *lookup);
int edo__disk_walk(struct edo__disk *disk, const char *path, struct edo__path_lookup *lookup);

/* The name that open(2) with these flags would use or make. */
int edo__disk_resolve(struct edo__disk *disk, const char *path, int flags,
                      struct edo__path_lookup *lookup);
/* The same for something that must exist. The flags are 0 or O_NOFOLLOW. */
int edo__disk_find_inode(struct edo__disk *disk, const char *path, int flags,
                         struct edo__inode **out);

/* Where relative paths start. NULL sets it back to home. */
struct edo__inode *edo__disk_cwd(const struct edo__disk *disk);
void edo__disk_set_cwd(struct edo__disk *disk, struct edo__inode *directory);

/* ---- tree.c: each gives what its system call would ---- */

/* The caller gives *out to edo__inode_release. Ignores O_TRUNC. */
int edo__disk_open(struct edo__disk *disk, const char *path, int flags, mode_t mode,
                   struct edo__inode **out);
int edo__disk_mkdir(struct edo__disk *disk, const char *path, mode_t mode);
int edo__disk_link(struct edo__disk *disk, struct edo__inode *inode, const char *path);
int edo__disk_symlink(struct edo__disk *disk, const char *target, const char *path);
int edo__disk_remove(struct edo__disk *disk, const char *path);
int edo__disk_rmdir(struct edo__disk *disk, const char *path);
int edo__disk_rename(struct edo__disk *disk, const char *from, const char *to);
ssize_t edo__disk_readlink(struct edo__disk *disk, const char *path, char *buffer, size_t size);
int edo__disk_stat(struct edo__disk *disk, const char *path, bool follow, edo_stat *out);
int edo__disk_chmod(struct edo__disk *disk, const char *path, mode_t mode);
void edo__inode_stat(const struct edo__disk *disk, const struct edo__inode *inode, edo_stat *out);

/* ---- view.c ---- */

/* Call before these bytes are read or changed. A mapping may have changed them, pages that a failed
 * sync left clean may have been evicted since, and a direct transfer does not see the cache. */
void edo__inode_refresh(const struct edo__disk *disk, struct edo__inode *inode, uint64_t offset,
                        uint64_t size, bool direct);

/* ---- journal.c ---- */

/* mode has the type too. target is a symbolic link's, or NULL. */
struct edo__inode *edo__inode_new(struct edo__disk *disk, mode_t mode, const char *target);
struct edo__inode *edo__inode_use(struct edo__disk *disk, struct edo__inode *inode);
void edo__inode_release(struct edo__disk *disk, struct edo__inode *inode);
/* Follows every change to it. Sets ctime, and with `content` mtime too. */
void edo__inode_touch(struct edo__disk *disk, struct edo__inode *inode, bool content);
/* An absolute path that leads to it now. -ENOENT once it has been removed. */
int edo__inode_path(const struct edo__inode *inode, char out[PATH_MAX]);

struct edo__inode *edo__disk_child(struct edo__disk *disk, const struct edo__path_lookup *lookup);
/* Visits the directory's present names. */
void edo__inode_each_name(const struct edo__inode *directory,
                          void (*visit)(const char *name, const struct edo__inode *inode,
                                        void *arg),
                          void *arg);

/* Renames inode, and journals that. With `from` NULL it links the inode, and with `to` NULL it
 * unlinks it. */
void edo__disk_change(struct edo__disk *disk, struct edo__inode *inode,
                      const struct edo__path_lookup *from, const struct edo__path_lookup *to);

/* Makes the directory's changes up to mark, a past value of the disk's `changes`, durable. */
void edo__disk_sync_directory(struct edo__disk *disk, struct edo__inode *directory, uint64_t mark);
/* With ordered_names, makes all changes up to mark durable. */
void edo__disk_commit(struct edo__disk *disk, uint64_t mark);
/* Makes the last change that gave this name an inode durable. */
void edo__disk_sync_name(struct edo__disk *disk, const struct edo__path_lookup *lookup);

#endif
