/* Opens and closes views, and collects what was stored through them. */
#include "runtime/sim/disk/view.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/work.h"

#include <unistd.h>

/* Sampling compares about this many pages for each step, however large the view. */
enum { PAGES_PER_STEP = 4 };

static struct edo__content *content_of(const struct edo__view *view) {
    return &view->file->inode->content;
}

int edo__view_open(struct edo__view *view, const struct edo__open_file *file, uint64_t offset,
                   uint64_t size) {
    *view = (struct edo__view){.bytes = {offset, offset + size}, .file = file};
    struct edo__content *content = content_of(view);
    if (content->views == 0) edo__inode_refresh(file->disk, file->inode, offset, size, false);
    if (content->views++ == 0) edo__backing_hold(&content->backing, content->size);
    edo__content_fill_backing(content, offset, size);
    return content->backing->descriptor;
}

void edo__view_make_writer(struct edo__view *view) {
    struct edo__content *content = content_of(view);
    struct edo__disk *disk = view->file->disk;
    struct edo__inode *inode = view->file->inode;
    assert(view->address);
    assert(!view->is_writer);
    if (!content->writer_bits) content->writer_bits = edo__draw("write-back", 0) | 1;
    /* Now, so that the order in which a power cut takes files does not depend on their bytes. */
    if (!edo__list_linked(&inode->touched)) edo__list_push(&disk->touched, &inode->touched);
    view->is_writer = true;
    edo__range_add(&content->writers, &view->bytes, view->bytes.start, view->bytes.end);
    if (content->writers.count == 1 && content->errors > 0)
        edo__inode_refresh(disk, inode, 0, UINT64_MAX, false);
}

void edo__view_close(struct edo__view *view) {
    struct edo__content *content = content_of(view);
    assert(content->views > content->writers.count - view->is_writer);
    if (view->is_writer) {
        edo__range_remove(&content->writers, &view->bytes);
        if (content->writers.count == 0) edo__backing_clear_tail(content->backing);
    }
    if (--content->views == 0) edo__backing_release(content->backing);
}

/* ---- Collecting ---- */

static void absorb(const char *bytes, size_t size, uint64_t offset, void *content) {
    size_t changed = edo__content_absorb(content, bytes, size, offset);
    EDO__COUNT_WORK(BYTE_STORED, changed);
}

/* The stores have been made, so they take their room even if the disk has none. */
void edo__view_collect(const struct edo__view *view, uint64_t start, uint64_t end) {
    struct edo__content *content = content_of(view);
    struct edo__disk *disk = view->file->disk;
    uint64_t page = (uint64_t)getpagesize(), changes = content->changes;
    end = EDO__MIN(end, view->bytes.end);
    end = EDO__MIN(end + -end % page, content->size);
    start = EDO__MAX(start - start % page, view->bytes.start);
    if (!view->is_writer || start >= end) return;
    assert(disk->pages_used >= content->pages_used);
    disk->pages_used -= content->pages_used;
    edo__backing_scan(content->backing, view->address + (start - view->bytes.start), start, end,
                      absorb, content);
    disk->pages_used += content->pages_used;
    if (content->changes != changes) edo__inode_touch(disk, view->file->inode, true);
}

void edo__view_sample(const struct edo__view *view, uint64_t step) {
    const struct edo__content *content = content_of(view);
    uint64_t pages =
        EDO__MIN((view->bytes.end - view->bytes.start) / EDO__PAGE_SIZE, content->pages.count);
    if (edo__part_of(edo__mix(content->writer_bits, step), 1 + pages / PAGES_PER_STEP) == 0)
        edo__view_collect(view, 0, UINT64_MAX);
}

void edo__inode_collect(struct edo__inode *inode, uint64_t offset, uint64_t size) {
    uint64_t end = offset + EDO__MIN(size, UINT64_MAX - offset);
    EDO__RANGE_EACH (range, &inode->content.writers, offset, end)
        edo__view_collect((const struct edo__view *)range, offset, end);
}

void edo__inode_refresh(const struct edo__disk *disk, struct edo__inode *inode, uint64_t offset,
                        uint64_t size, bool direct) {
    if (EDO__UNLIKELY(inode->content.writers.root)) edo__inode_collect(inode, offset, size);
    if (EDO__LIKELY(inode->content.errors == 0)) return;
    struct edo__loss loss = {0};
    edo__content_evict(&inode->content, offset, size, direct, &loss);
    edo__loss_trace(disk, inode, &loss);
}
