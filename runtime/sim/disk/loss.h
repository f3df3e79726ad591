/* Tells the trace, the timeline and a failure's last events what a disk has lost. */
#ifndef EDO_RUNTIME_SIM_DISK_LOSS_H
#define EDO_RUNTIME_SIM_DISK_LOSS_H

#include "runtime/util/base.h"

enum edo__remains { EDO__OLDER_CONTENT, EDO__ZEROS, EDO__STALE_BYTES };

enum { EDO__LISTED_LOSSES = 3 };

/* The bytes of one file that have changed behind the program's back. Starts zeroed. */
struct edo__loss {
    struct edo__lost_range {
        uint64_t start, end;
        enum edo__remains holds;
        const char *reason;
    } first[EDO__LISTED_LOSSES], last;
    uint64_t ranges, bytes; /* of all */
};

/* Notes that `size` bytes of a sector at `offset` go from `before` to `after`. Offsets ascend. */
void edo__loss_add(struct edo__loss *loss, uint64_t offset, const char *before, const char *after,
                   size_t size, bool stale, const char *reason);

struct edo__disk;
struct edo__inode;

void edo__loss_trace(const struct edo__disk *disk, const struct edo__inode *inode,
                     const struct edo__loss *loss);
/* For a power cut that has changed the file's size. */
void edo__loss_trace_size(const struct edo__disk *disk, const struct edo__inode *inode,
                          uint64_t size_before);

#endif
