/* An open file or directory, like Linux's struct file, and what each call on one does. As in
 * tree.h, nothing here takes time or suffers a fault. */
#ifndef EDO_RUNTIME_SIM_DISK_OPEN_FILE_H
#define EDO_RUNTIME_SIM_DISK_OPEN_FILE_H

#include "runtime/sim/core/pending.h"
#include "runtime/sim/disk/tree.h"

#define EDO__LARGEST_FILE ((UINT64_C(1) << 44) - EDO__PAGE_SIZE) /* ext4's */

struct edo__open_file {
    struct edo__resource resource;
    struct edo__disk *disk;
    struct edo__inode *inode;
    int flags;
    bool holds_lock;
    uint64_t errors_seen;         /* of its content's, at its open or its last sync */
    uint64_t written_to;          /* the end of its last write */
    struct edo__listing *listing; /* from the first call that lists */
    char path[];
};

/* Returns the file's number. Here and below, bits are random, from a draw. */
int edo__open_file_new(edo_node *node, const char *path, int flags, mode_t mode, uint64_t bits);
struct edo__open_file *edo__open_file_find(int number); /* or NULL */

/* access is O_RDONLY or O_WRONLY. The file may be NULL. */
bool edo__open_file_allows(const struct edo__open_file *file, int access);

/* ---- Content ---- */

/* How many of size bytes a write can store: at least 1, or -EFBIG or -ENOSPC. With O_APPEND it
 * moves *offset to the end. */
ssize_t edo__open_file_check_write(const struct edo__open_file *file, size_t size,
                                   uint64_t *offset);
/* As the edo__content functions, and they update the disk's pages_used. */
void edo__open_file_write(struct edo__open_file *file, const void *data, size_t size,
                          uint64_t offset, uint64_t bits);
/* These stores have been made, so they take their room even if the disk has none. */
void edo__open_file_absorb(const struct edo__open_file *file, const char *bytes, size_t size,
                           uint64_t offset);
void edo__open_file_flip(struct edo__open_file *file, uint64_t offset, unsigned bit);
void edo__open_file_resize(struct edo__open_file *file, uint64_t size, uint64_t bits);
int edo__open_file_allocate(struct edo__open_file *file, uint64_t offset, uint64_t size,
                            uint64_t bits);

/* Whether a sync of the file has failed that this handle has not reported yet. Now it has. */
bool edo__open_file_take_error(struct edo__open_file *file);

/* ---- Attributes and locks ---- */

void edo__open_file_chmod(struct edo__open_file *file, mode_t mode);
void edo__inode_chown(struct edo__disk *disk, struct edo__inode *inode, uid_t user, gid_t group);
int edo__open_file_try_lock(struct edo__open_file *file, bool exclusive);
void edo__open_file_unlock(struct edo__open_file *file);

/* ---- listing.c ---- */

/* As getdents64(2). */
ssize_t edo__open_file_list(struct edo__open_file *file, void *buffer, size_t size, uint64_t bits);
void edo__listing_free(struct edo__listing *listing); /* accepts NULL */

#endif
