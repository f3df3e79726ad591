/* Merges lost sectors into ranges, and puts them into words. */
#include "runtime/sim/disk/loss.h"

#include "runtime/sim/core/event_log.h"
#include "runtime/sim/disk/tree.h"

#include <inttypes.h>
#include <string.h>

void edo__loss_add(struct edo__loss *loss, uint64_t offset, const char *before, const char *after,
                   size_t size, bool stale, const char *reason) {
    assert(size <= EDO__SECTOR_SIZE);
    assert(offset >= loss->last.end);
    if (memcmp(before, after, size) == 0) return;
    size_t start = 0;
    while (before[start] == after[start]) start++;
    while (before[size - 1] == after[size - 1]) size--;
    bool zeros = !after[start] && memcmp(after + start, after + start + 1, size - start - 1) == 0;
    struct edo__lost_range range = {offset + start, offset + size,
                                    zeros ? EDO__ZEROS : EDO__OLDER_CONTENT, reason};
    if (stale) range.holds = EDO__STALE_BYTES;
    if (loss->ranges > 0 && loss->last.holds == range.holds && loss->last.reason == reason &&
        loss->last.end + EDO__SECTOR_SIZE > offset) {
        loss->bytes += range.end - loss->last.end;
        loss->last.end = range.end;
    } else {
        loss->ranges++;
        loss->bytes += range.end - range.start;
        loss->last = range;
    }
    if (loss->ranges <= EDO__LISTED_LOSSES) loss->first[loss->ranges - 1] = loss->last;
}

/* Relative to the home directory if it is below that, and only its end if it is long. */
static const char *path_of(const struct edo__inode *inode) {
    enum { LONGEST = 64 };
    static const char home[] = "/home/";
    static char path[PATH_MAX];
    if (edo__inode_path(inode, path) < 0) return inode->links ? "..." : "(removed)";
    size_t length = strlen(path);
    if (length > LONGEST) return memset(path + length - LONGEST, '.', 3);
    return strncmp(path, home, strlen(home)) == 0 ? path + strlen(home) : path;
}

void edo__loss_trace(const struct edo__disk *disk, const struct edo__inode *inode,
                     const struct edo__loss *loss) {
    static const char *const remains[] = {[EDO__OLDER_CONTENT] = "older content",
                                          [EDO__ZEROS] = "zeros",
                                          [EDO__STALE_BYTES] = "stale bytes"};
    uint64_t unlisted = loss->bytes;
    for (size_t i = 0; i < EDO__MIN(loss->ranges, EDO__LISTED_LOSSES); i++) {
        const struct edo__lost_range *range = &loss->first[i];
        EDO__TRACE_LOSS(EDO__DISK_LOSSES, disk->node,
                        "bytes %" PRIu64 " to %" PRIu64 " of \"%s\", now %s: %s", range->start,
                        range->end - 1, path_of(inode), remains[range->holds], range->reason);
        unlisted -= range->end - range->start;
    }
    if (unlisted > 0)
        EDO__TRACE_LOSS(EDO__DISK_LOSSES, disk->node,
                        "%" PRIu64 " more bytes of \"%s\", up to byte %" PRIu64, unlisted,
                        path_of(inode), loss->last.end - 1);
}

void edo__loss_trace_size(const struct edo__disk *disk, const struct edo__inode *inode,
                          uint64_t size_before) {
    uint64_t size = inode->content.size;
    if (size < size_before)
        EDO__TRACE_LOSS(EDO__DISK_LOSSES, disk->node,
                        "bytes %" PRIu64 " to %" PRIu64 " of \"%s\", whose size is %" PRIu64
                        " again: the file was not synced",
                        size, size_before - 1, path_of(inode), size);
    if (size > size_before)
        EDO__TRACE_LOSS(EDO__DISK_LOSSES, disk->node,
                        "the truncation of \"%s\", whose size is %" PRIu64 " again and not %" PRIu64
                        ": the file was not synced",
                        path_of(inode), size, size_before);
}
