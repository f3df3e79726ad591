/* A mapped range of a file, and how what a program stores there reaches the file's content.
 *
 * Stores go to the file's backing, unseen. Collecting compares that with the content, and writes
 * each sector that differs. It comes before whatever could tell the two apart: a read, a change, a
 * sync, and the end of the view. */
#ifndef EDO_RUNTIME_SIM_DISK_VIEW_H
#define EDO_RUNTIME_SIM_DISK_VIEW_H

#include "runtime/sim/disk/open_file.h"

struct edo__view {
    struct edo__range bytes; /* of the file, in whole pages of the host's */
    const struct edo__open_file *file;
    char *address; /* set once it is mapped */
    bool is_writer;
};

/* Returns the host's descriptor to map. The file stays open for as long as the view. */
int edo__view_open(struct edo__view *view, const struct edo__open_file *file, uint64_t offset,
                   uint64_t size);
/* From now on stores through it change the file. May make a draw. */
void edo__view_make_writer(struct edo__view *view);
/* Call before these bytes of the file leave the view's page table. */
void edo__view_collect(const struct edo__view *view, uint64_t start, uint64_t end);
/* Collects now and then, so that a power cut may leave what the kernel's write-back would have
 * found at this moment. `step` is a number that differs from call to call. */
void edo__view_sample(const struct edo__view *view, uint64_t step);
void edo__view_close(struct edo__view *view); /* does not collect */

/* Collects these bytes from all of the file's views. The size may be UINT64_MAX. */
void edo__inode_collect(struct edo__inode *inode, uint64_t offset, uint64_t size);

#endif
