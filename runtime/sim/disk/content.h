/* A file's bytes: what a read sees, and what a power cut may leave in their place.
 *
 * Each dirty 512-byte sector keeps its durable content and one of the versions since, picked by
 * reservoir sampling (Vitter's Algorithm R). So any version can come back, in memory that does not
 * grow with their number. The size is kept the same way. Pages reserved by fallocate take disk
 * space but no memory. */
#ifndef EDO_RUNTIME_SIM_DISK_CONTENT_H
#define EDO_RUNTIME_SIM_DISK_CONTENT_H

#include "runtime/sim/disk/backing.h"
#include "runtime/sim/disk/extents.h"
#include "runtime/sim/disk/loss.h"
#include "runtime/util/list.h"

#include <edo/time.h>

enum { EDO__PAGE_SIZE = 4096, EDO__SECTOR_SIZE = 512 };

/* What a power cut does to each thing that is not durable. The last is as the one before it, but
 * leaves stale bytes in the sectors that a file has grown into. */
enum edo__survival {
    EDO__NONE_SURVIVES,
    EDO__ALL_SURVIVE,
    EDO__SOME_SURVIVE,
    EDO__SOME_ARE_STALE,
    EDO__SURVIVALS
};

struct edo__content {
    uint64_t size;
    uint64_t pages_used; /* written or reserved, towards the disk's capacity */
    struct edo__extents reserved;
    struct edo__range_tree pages;
    /* The pages with a sector that is not durable. Then those of them that wait for a sync because
     * of a write and of a truncation, in the order of their last changes. */
    struct edo__range_tree unsynced;
    struct edo__list written, truncated;

    /* See view.h. The backing follows every change. */
    struct edo__backing *backing;
    size_t views;
    struct edo__range_tree writers;
    uint64_t writer_bits; /* random if it has had a writer since the last power cut, or else 0 */

    uint64_t errors;          /* failed syncs so far, like Linux's errseq_t */
    edo_instant pinned_until; /* no page is evicted before a synchronous write has completed */

    /* Changes are numbered, and `changes` is the latest. A sync covers those up to its mark, the
     * number at its start. `syncing` is the mark of the latest sync that is to succeed. */
    uint64_t changes, syncing;
    struct {
        bool dirty;
        uint64_t durable, earlier;  /* the size on the disk, and a sample of those since */
        uint64_t versions, changed; /* how many those are, and the number of the last change */
    } old_size;
    struct {
        struct edo__extents durable, touched; /* `reserved` differs only in the touched pages */
        uint64_t changed;
    } old_reserved;
};

void edo__content_init(struct edo__content *content);
void edo__content_destroy(struct edo__content *content); /* leaves it empty */

size_t edo__content_read(const struct edo__content *content, void *buffer, size_t size,
                         uint64_t offset);
/* How many bytes of a write fit if at most `pages` pages may be added. */
size_t edo__content_fit(const struct edo__content *content, size_t size, uint64_t offset,
                        uint64_t pages);
/* bits are random, from a draw. With NULL data only the size grows. */
void edo__content_write(struct edo__content *content, const void *data, size_t size,
                        uint64_t offset, uint64_t bits);
void edo__content_resize(struct edo__content *content, uint64_t size, uint64_t bits);
/* As fallocate(2). Returns false, and changes nothing, if that would add more than `pages`
 * pages. */
bool edo__content_reserve(struct edo__content *content, uint64_t offset, uint64_t size,
                          uint64_t pages, uint64_t bits);
/* Flips a bit on the medium, so a power cut does not undo it. */
void edo__content_flip(struct edo__content *content, uint64_t offset, unsigned bit);

/* Copies those of these pages to the backing that it does not have yet. */
void edo__content_fill_backing(struct edo__content *content, uint64_t offset, uint64_t size);
/* Writes the sectors that differ from these bytes of the backing, and returns their size. */
size_t edo__content_absorb(struct edo__content *content, const char *bytes, size_t size,
                           uint64_t offset);

/* Returns the sync's mark. If it will succeed, a later write to a page that it covers first makes
 * the covered version durable, so that the sync need not cover that write too. */
uint64_t edo__content_begin_sync(struct edo__content *content, bool will_succeed);
/* Makes the size and the bytes durable as they were at the mark. */
void edo__content_sync(struct edo__content *content, uint64_t mark);
/* The same for the size and these bytes as they are now, even if a sync has failed on them. */
void edo__content_sync_range(struct edo__content *content, uint64_t offset, uint64_t size);
/* The same for the size and the dirty pages among these bytes, as they are now. */
void edo__content_sync_pages(struct edo__content *content, uint64_t offset, uint64_t size);
/* As Linux after a write-back error: the pages that only this sync covered count as clean, but are
 * not on the disk. A size of UINT64_MAX is the whole file. The bits decide when each is evicted. */
void edo__content_fail_sync(struct edo__content *content, uint64_t mark, uint64_t offset,
                            uint64_t size, uint64_t bits);
/* Reverts such pages among these bytes to what the disk has: all, or those whose time has come. A
 * mapped file keeps them, but one with a writer keeps none: storing the same bytes again must make
 * a page dirty, and shows only if they have gone. */
void edo__content_evict(struct edo__content *content, uint64_t offset, uint64_t size, bool all,
                        struct edo__loss *loss);

void edo__content_cut_power(struct edo__content *content, enum edo__survival survival,
                            struct edo__loss *loss);

#endif
