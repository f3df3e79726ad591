/* A disk's directories: what each name stands for now, and what it would after a power cut.
 *
 * A change takes effect on the present names at once, and waits in a journal for the durable ones.
 * A power cut applies each change that a sync has covered, and each of the others by chance. */
#ifndef EDO_RUNTIME_SIM_DISK_TREE_H
#define EDO_RUNTIME_SIM_DISK_TREE_H

#include "runtime/sim/disk/content.h"
#include "runtime/sim/node.h"

#include <sys/stat.h>

struct edo__inode {
    struct edo__list link; /* in the disk's */
    uint64_t id;
    size_t refs;  /* from anything */
    size_t users; /* present names and open files: while it has any, it takes room */
    mode_t mode;
    struct edo__content content;

    /* A directory's. */
    struct edo__inode *parent;
    struct edo__list names;
    size_t children;
    uint64_t synced; /* the last change that its syncs have covered */
};

struct edo__disk {
    struct edo__inode *root, *home;
    struct edo__table names;
    struct edo__list inodes, journal;
    uint64_t inodes_made, changes;
    size_t journal_length;
    uint64_t pages_used, capacity; /* in pages */
};

/* Where a path leads. */
struct edo__place {
    struct edo__inode *directory;
    struct edo__inode *inode; /* NULL if the last part names nothing */
    const char *name;
    size_t length;
    bool special;  /* it ends in "." or "..", or is "/" */
    bool trailing; /* a slash follows the name */
};

struct edo__disk *edo__disk_of(edo_node *node);
void edo__disk_wipe(edo_node *node);

int edo__disk_find(struct edo__disk *disk, const char *path, struct edo__place *place);

/* Each gives what its system call would. The open gives a reference as a user. */
int edo__disk_open(struct edo__disk *disk, const char *path, int flags, struct edo__inode **out);
int edo__disk_mkdir(struct edo__disk *disk, const char *path);
int edo__disk_remove(struct edo__disk *disk, const char *path);
int edo__disk_rename(struct edo__disk *disk, const char *from, const char *to);

void edo__inode_release(struct edo__disk *disk, struct edo__inode *inode);

/* Makes the directory's changes up to mark, a past value of the disk's `changes`, durable. */
void edo__disk_sync_directory(struct edo__disk *disk, struct edo__inode *directory, uint64_t mark);
/* Makes what one name stands for now durable. */
void edo__disk_sync_name(struct edo__disk *disk, const struct edo__place *place);

/* ---- journal.c, for tree.c ---- */

struct edo__inode *edo__inode_new(struct edo__disk *disk, mode_t mode);
struct edo__inode *edo__inode_use(struct edo__disk *disk, struct edo__inode *inode);
struct edo__inode *edo__disk_look_up(struct edo__disk *disk, const struct edo__place *place);

/* Moves inode from one place to another. Without `from` it creates, and without `to` it removes. */
void edo__disk_change(struct edo__disk *disk, struct edo__inode *inode,
                      const struct edo__place *from, const struct edo__place *to);

#endif
