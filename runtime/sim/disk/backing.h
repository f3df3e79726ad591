/* The file in the host's memory that all mappings of a simulated file map.
 *
 * It has the file's size, and its bytes in the ranges that have been mapped. So the host's kernel
 * keeps the mappings coherent, copies a private one's pages, and raises SIGBUS beyond the end. If
 * the host refuses one of these calls, the run fails. */
#ifndef EDO_RUNTIME_SIM_DISK_BACKING_H
#define EDO_RUNTIME_SIM_DISK_BACKING_H

#include "runtime/sim/disk/extents.h"
#include "runtime/util/list.h"

struct edo__backing {
    int descriptor;
    uint64_t size;
    uint64_t serial;            /* no other of the run has it */
    struct edo__extents filled; /* the pages that have the file's bytes */
    struct edo__backing **owner;
    struct edo__list link;
};

/* Makes *owner if that is NULL, and keeps it until edo__backing_release. After that it may be
 * freed, and *owner cleared, when another is made. */
void edo__backing_hold(struct edo__backing **owner, uint64_t size);
void edo__backing_release(struct edo__backing *backing);
void edo__backing_free(struct edo__backing *backing); /* accepts NULL */
void edo__backings_end(void);                         /* at the end of a run */

void edo__backing_resize(struct edo__backing *backing, uint64_t size);
void edo__backing_clear_tail(const struct edo__backing *backing); /* the rest of the last page */
void edo__backing_write(const struct edo__backing *backing, const void *data, size_t size,
                        uint64_t offset);

/* A range up to this size is read whole, which is cheaper than asking what was touched. */
enum { EDO__SCANNED_WHOLE = 64 << 10 };

typedef void edo__bytes_fn(const char *bytes, size_t size, uint64_t offset, const void *arg);

/* Visits, in ascending order, at least those bytes from `start` to `end` that have been stored to
 * through the shared mapping that has `start` at `address`, since the last scan of them. How many
 * others it visits depends on the host. `start` begins one of the host's pages. Returns whether it
 * has visited all that is not a hole. */
bool edo__backing_scan(const struct edo__backing *backing, char *address, uint64_t start,
                       uint64_t end, edo__bytes_fn *visit, const void *arg);

#endif
