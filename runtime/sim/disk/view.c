/* Opens and closes views, and collects what was stored through them. */
#include "runtime/sim/disk/view.h"

#include "runtime/sim/core/draw.h"

#include <unistd.h>

/* Sampling compares about this much for each step at most, however large the view. */
enum { BYTES_PER_STEP = 2 * EDO__PAGE_SIZE };

static struct edo__content *content_of(const struct edo__view *view) {
    return &view->file->inode->content;
}

int edo__view_open(struct edo__view *view, const struct edo__open_file *file, uint64_t offset,
                   uint64_t size) {
    *view = (struct edo__view){.bytes = {.start = offset, .end = offset + size}, .file = file};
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

static void absorb(const char *bytes, size_t size, uint64_t offset, const void *file) {
    edo__open_file_absorb(file, bytes, size, offset);
}

/* It asks every writer of the range, or else the result would depend on how much a scan visits. */
void edo__inode_collect(struct edo__inode *inode, uint64_t offset, uint64_t size) {
    const struct edo__content *content = &inode->content;
    if (EDO__LIKELY(!content->writers.root) || offset >= content->size) return;
    uint64_t page = (uint64_t)getpagesize(), start = offset - offset % page;
    uint64_t end = offset + EDO__MIN(size, content->size - offset);
    end = EDO__MIN(end + -end % page, content->size);
    if (start == end) return;
    EDO__RANGE_EACH (range, &content->writers, start, end) {
        const struct edo__view *view = (const struct edo__view *)range;
        uint64_t from = EDO__MAX(start, range->start), to = EDO__MIN(end, range->end);
        bool saw_all = edo__backing_scan(content->backing, view->address + (from - range->start),
                                         from, to, absorb, view->file);
        if (saw_all && from == start && to == end) return;
    }
}

void edo__view_collect(const struct edo__view *view, uint64_t start, uint64_t end) {
    assert(view->bytes.start <= start);
    assert(end <= view->bytes.end);
    if (view->is_writer) edo__inode_collect(view->file->inode, start, end - start);
}

void edo__view_sample(const struct edo__view *view, uint64_t step) {
    const struct edo__content *content = content_of(view);
    uint64_t size = EDO__MIN(view->bytes.end - view->bytes.start, content->size);
    uint64_t data = EDO__MAX(content->pages.count * EDO__PAGE_SIZE, EDO__SCANNED_WHOLE);
    uint64_t odds = 1 + EDO__MIN(size, data) / BYTES_PER_STEP;
    if (edo__part_of(edo__mix(content->writer_bits, step), odds) == 0)
        edo__view_collect(view, view->bytes.start, view->bytes.end);
}

void edo__inode_refresh(const struct edo__disk *disk, struct edo__inode *inode, uint64_t offset,
                        uint64_t size, bool direct) {
    edo__inode_collect(inode, offset, size);
    if (EDO__LIKELY(inode->content.errors == 0)) return;
    struct edo__loss loss = {0};
    edo__content_evict(&inode->content, offset, size, direct, &loss);
    edo__loss_trace(disk, inode, &loss);
}
