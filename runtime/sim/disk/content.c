/* Pages, and the old versions of their sectors. Bytes beyond the size are always zero. */
#include "runtime/sim/disk/content.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"

#include <string.h>

enum { PAGE = EDO__PAGE_SIZE, SECTOR = EDO__SECTOR_SIZE, SECTORS = PAGE / SECTOR };

/* The two in the middle are dirty, and tell what the last change was. LOST: a failed sync has left
 * it neither on the disk nor to be written. */
enum state { DURABLE, WRITTEN, TRUNCATED, LOST };

struct sector {
    enum state state;
    bool is_new;       /* the file has grown into it, so the disk has another's bytes there */
    uint64_t versions; /* how many `earlier` was sampled from */
    char durable[SECTOR], earlier[SECTOR];
};

/* What a page has besides its bytes while a sector of it is not durable. */
struct unsynced {
    struct edo__range range; /* the same as its page's */
    struct page *page;
    struct edo__list written, truncated;
    uint64_t changed;       /* its last change's number */
    edo_instant evicted_at; /* for LOST sectors; takes effect at the next access */
    struct sector sectors[SECTORS];
};

struct page {
    struct edo__range range; /* its start is the index */
    struct unsynced *unsynced;
    bool used; /* written and not truncated away: it takes disk space */
    char bytes[PAGE];
};

void edo__content_init(struct edo__content *content) {
    *content = (struct edo__content){0};
    edo__list_init(&content->written);
    edo__list_init(&content->truncated);
}

/* ---- Pages ---- */

static uint64_t start_of(const struct page *page) {
    return page->range.start * PAGE;
}

static struct page *find(const struct edo__content *content, uint64_t offset) {
    return (struct page *)edo__range_first(&content->pages, offset / PAGE, offset / PAGE + 1);
}

static uint64_t pages_in(uint64_t size) {
    return size / PAGE + (size % PAGE > 0);
}

/* How many of the sector's bytes lie before the size. */
static size_t part_within(uint64_t size, uint64_t sector_start) {
    return EDO__MIN(size - EDO__MIN(size, sector_start), SECTOR);
}

static bool is_reserved(const struct edo__content *content, uint64_t index) {
    return content->reserved.tree.root &&
           edo__extents_run(&content->reserved, index, index + 1).inside;
}

static void set_used(struct edo__content *content, struct page *page, bool used) {
    if (!is_reserved(content, page->range.start))
        content->pages_used += (uint64_t)(used - page->used);
    page->used = used;
}

static struct page *find_or_add(struct edo__content *content, uint64_t offset) {
    struct page *page = find(content, offset);
    if (!page) {
        page = edo__sim_new(sizeof *page);
        edo__range_add(&content->pages, &page->range, offset / PAGE, offset / PAGE + 1);
    }
    set_used(content, page, true);
    return page;
}

/* A bit for each state that a sector has. */
static unsigned states_of(const struct unsynced *unsynced) {
    unsigned states = 0;
    for (size_t i = 0; i < SECTORS; i++) states |= 1U << unsynced->sectors[i].state;
    return states;
}

static void unlink_if_linked(struct edo__list *link) {
    if (edo__list_linked(link)) edo__list_remove(link);
}

static void free_versions(struct edo__content *content, struct page *page) {
    struct unsynced *unsynced = EDO_STEAL(page->unsynced);
    if (!unsynced) return;
    unlink_if_linked(&unsynced->written);
    unlink_if_linked(&unsynced->truncated);
    edo__range_remove(&content->unsynced, &unsynced->range);
    edo__sim_free(unsynced);
}

static void free_page(struct edo__content *content, struct page *page) {
    free_versions(content, page);
    set_used(content, page, false);
    edo__range_remove(&content->pages, &page->range);
    edo__sim_free(page);
}

/* ---- Reservations ---- */

/* Of pages that are not reserved, how many take no disk space. */
static uint64_t count_unused(const struct edo__content *content, struct edo__page_run run) {
    uint64_t unused = run.end - run.first;
    EDO__RANGE_EACH (page, &content->pages, run.first, run.end)
        unused -= ((struct page *)page)->used;
    return unused;
}

static void set_reserved(struct edo__content *content, uint64_t first, uint64_t end,
                         bool reserved) {
    EDO__EACH_RUN (run, &content->reserved, first, end) {
        if (run.inside == reserved) continue;
        uint64_t unused = count_unused(content, run);
        assert(reserved || unused <= content->pages_used);
        content->pages_used += reserved ? unused : -unused;
        edo__extents_set(&content->reserved, run.first, run.end, reserved);
        edo__extents_set(&content->old_reserved.touched, run.first, run.end, true);
        content->old_reserved.changed = content->changes;
    }
}

static void make_reserved_durable(struct edo__content *content) {
    EDO__RANGE_EACH (touched, &content->old_reserved.touched.tree, 0, UINT64_MAX) {
        EDO__EACH_RUN (run, &content->reserved, touched->start, touched->end)
            edo__extents_set(&content->old_reserved.durable, run.first, run.end, run.inside);
    }
    edo__extents_clear(&content->old_reserved.touched);
}

static void undo_reservations(struct edo__content *content) {
    struct edo__extents undone = content->old_reserved.touched;
    content->old_reserved.touched = (struct edo__extents){0};
    EDO__RANGE_EACH (touched, &undone.tree, 0, UINT64_MAX) {
        EDO__EACH_RUN (run, &content->old_reserved.durable, touched->start, touched->end)
            set_reserved(content, run.first, run.end, run.inside);
    }
    edo__extents_clear(&undone);
}

void edo__content_destroy(struct edo__content *content) {
    assert(content->views == 0);
    edo__backing_free(content->backing);
    EDO__RANGE_EACH (page, &content->pages, 0, UINT64_MAX) free_page(content, (struct page *)page);
    set_reserved(content, 0, UINT64_MAX, false);
    assert(content->unsynced.count == 0);
    assert(content->pages_used == 0);
    edo__extents_clear(&content->old_reserved.durable);
    edo__extents_clear(&content->old_reserved.touched);
    edo__content_init(content);
}

/* ---- Reading ---- */

size_t edo__content_read(const struct edo__content *content, void *buffer, size_t size,
                         uint64_t offset) {
    size = offset < content->size ? EDO__MIN(size, content->size - offset) : 0;
    for (size_t done = 0, piece = 0; done < size; done += piece) {
        size_t within = (offset + done) % PAGE;
        const struct page *page = find(content, offset + done);
        piece = EDO__MIN(size - done, PAGE - within);
        if (page)
            memcpy((char *)buffer + done, page->bytes + within, piece);
        else
            memset((char *)buffer + done, 0, piece);
    }
    return size;
}

size_t edo__content_fit(const struct edo__content *content, size_t size, uint64_t offset,
                        uint64_t pages) {
    if (size / PAGE + 2 <= pages) return size;
    for (size_t done = 0; done < size; done += PAGE - (offset + done) % PAGE) {
        const struct page *page = find(content, offset + done);
        bool allocated = (page && page->used) || is_reserved(content, (offset + done) / PAGE);
        if (!allocated && pages-- == 0) return done;
    }
    return size;
}

/* ---- The backing ---- */

/* Call after the page's bytes in [from, to) have changed. */
static void publish(const struct edo__content *content, const struct page *page, size_t from,
                    size_t to) {
    if (EDO__LIKELY(!content->backing)) return;
    uint64_t start = start_of(page) + from, end = EDO__MIN(start_of(page) + to, content->size);
    if (start < end &&
        edo__extents_run(&content->backing->filled, page->range.start, page->range.end).inside)
        edo__backing_write(content->backing, page->bytes + from, end - start, start);
}

void edo__content_fill_backing(struct edo__content *content, uint64_t offset, uint64_t size) {
    struct edo__extents *filled = &content->backing->filled;
    EDO__EACH_RUN (run, filled, offset / PAGE, pages_in(offset + size)) {
        if (run.inside) continue;
        edo__extents_set(filled, run.first, run.end, true);
        EDO__RANGE_EACH (page, &content->pages, run.first, run.end)
            publish(content, (struct page *)page, 0, PAGE);
    }
}

/* ---- Changing ---- */

/* Counts one more version, and picks it with a probability of 1 in the count. */
static bool replaces_sample(uint64_t bits, uint64_t position, uint64_t *versions) {
    ++*versions;
    return edo__mix(edo__mix(bits, position), *versions) % *versions == 0;
}

static struct unsynced *add_versions(struct edo__content *content, struct page *page) {
    struct unsynced *unsynced = page->unsynced = edo__sim_alloc(sizeof *unsynced);
    memset(unsynced, 0, offsetof(struct unsynced, sectors));
    unsynced->page = page;
    for (size_t i = 0; i < SECTORS; i++) unsynced->sectors[i].state = DURABLE;
    edo__range_add(&content->unsynced, &unsynced->range, page->range.start, page->range.end);
    return unsynced;
}

/* Call before the page's bytes in [from, to) change. */
static void save_versions(struct edo__content *content, struct page *page, size_t from, size_t to,
                          enum state change, uint64_t bits) {
    assert(from < to);
    assert(to <= PAGE);
    assert(content->syncing < content->changes);
    struct unsynced *unsynced = page->unsynced ? page->unsynced : add_versions(content, page);
    bool covered = unsynced->changed <= content->syncing;
    unsigned states = 0;
    for (size_t i = 0; i < SECTORS; i++) {
        struct sector *sector = &unsynced->sectors[i];
        if (sector->state == LOST)
            sector->state = WRITTEN; /* the kernel writes whole pages */
        else if (covered)
            sector->state = DURABLE;
        if (i * SECTOR < to && (i + 1) * SECTOR > from) {
            if (sector->state == DURABLE) {
                memcpy(sector->durable, page->bytes + i * SECTOR, SECTOR);
                sector->versions = 0;
                sector->is_new = false;
            } else if ((change == WRITTEN || sector->state == WRITTEN) &&
                       replaces_sample(bits, start_of(page) + i, &sector->versions)) {
                memcpy(sector->earlier, page->bytes + i * SECTOR, SECTOR);
            }
            sector->state = change;
        }
        states |= 1U << sector->state;
    }
    unsynced->changed = content->changes;
    unlink_if_linked(&unsynced->written);
    unlink_if_linked(&unsynced->truncated);
    if (states & 1U << WRITTEN) edo__list_push(&content->written, &unsynced->written);
    if (states & 1U << TRUNCATED) edo__list_push(&content->truncated, &unsynced->truncated);
}

static void make_size_durable(struct edo__content *content, uint64_t mark) {
    if (content->old_size.changed <= mark) content->old_size.dirty = false;
    if (content->old_reserved.touched.tree.root && content->old_reserved.changed <= mark)
        make_reserved_durable(content);
}

static void begin_change(struct edo__content *content, uint64_t size, uint64_t bits) {
    assert(content->pages_used <= pages_in(content->size));
    make_size_durable(content, content->syncing);
    content->changes++;
    if (size == content->size) return;
    if (!content->old_size.dirty) {
        content->old_size.durable = content->size;
        content->old_size.versions = 0;
    } else if (replaces_sample(bits, UINT64_MAX, &content->old_size.versions)) {
        content->old_size.earlier = content->size;
    }
    content->old_size.dirty = true;
    content->old_size.changed = content->changes;
    content->size = size;
    if (content->writers.root) edo__backing_clear_tail(content->backing);
    if (content->backing) edo__backing_resize(content->backing, size);
}

static void write_pages(struct edo__content *content, const void *data, size_t size,
                        uint64_t offset, uint64_t bits, bool publishes) {
    uint64_t grown_from = content->size;
    begin_change(content, EDO__MAX(content->size, offset + size), bits);
    if (content->old_size.dirty) grown_from = EDO__MIN(grown_from, content->old_size.durable);
    for (size_t done = 0, piece = 0; data && done < size; done += piece) {
        size_t within = (offset + done) % PAGE;
        struct page *page = find_or_add(content, offset + done);
        piece = EDO__MIN(size - done, PAGE - within);
        save_versions(content, page, within, within + piece, WRITTEN, bits);
        memcpy(page->bytes + within, (const char *)data + done, piece);
        if (publishes) publish(content, page, within, within + piece);
        /* An extent that fallocate made reads as zeros until its data is on the disk. */
        if (offset + size <= grown_from || is_reserved(content, page->range.start)) continue;
        for (size_t i = within / SECTOR; i * SECTOR < within + piece; i++)
            page->unsynced->sectors[i].is_new |= start_of(page) + i * SECTOR >= grown_from;
    }
}

void edo__content_write(struct edo__content *content, const void *data, size_t size,
                        uint64_t offset, uint64_t bits) {
    write_pages(content, data, size, offset, bits, true);
}

size_t edo__content_absorb(struct edo__content *content, const char *bytes, size_t size,
                           uint64_t offset) {
    static const char hole[PAGE];
    assert(offset % PAGE == 0);
    assert(offset + size <= content->size);
    uint64_t bits = edo__mix(content->writer_bits, (uint64_t)edo__world.now);
    size_t changed = 0;
    for (size_t start = 0; start < size; start += PAGE) {
        const struct page *page = find(content, offset + start);
        const char *known = page ? page->bytes : hole;
        size_t end = EDO__MIN(start + PAGE, size);
        if (memcmp(known, bytes + start, end - start) == 0) continue;
        for (size_t at = start; at < end; at += SECTOR) {
            size_t part = part_within(end, at);
            if (memcmp(known + (at - start), bytes + at, part) == 0) continue;
            write_pages(content, bytes + at, part, offset + at, bits, false);
            changed += part;
        }
    }
    return changed;
}

void edo__content_resize(struct edo__content *content, uint64_t size, uint64_t bits) {
    uint64_t old_size = content->size;
    begin_change(content, size, bits);
    if (size >= old_size) return;
    EDO__RANGE_EACH (range, &content->pages, size / PAGE, pages_in(old_size)) {
        struct page *page = (struct page *)range;
        uint64_t start = start_of(page);
        size_t kept = size > start ? size - start : 0;
        save_versions(content, page, kept, EDO__MIN(old_size - start, PAGE), TRUNCATED, bits);
        memset(page->bytes + kept, 0, PAGE - kept);
        if (kept == 0) set_used(content, page, false);
    }
    set_reserved(content, pages_in(size), UINT64_MAX, false);
}

bool edo__content_reserve(struct edo__content *content, uint64_t offset, uint64_t size,
                          uint64_t pages, uint64_t bits) {
    uint64_t added = 0, end = pages_in(offset + size);
    EDO__EACH_RUN (run, &content->reserved, offset / PAGE, end)
        added += run.inside ? 0 : count_unused(content, run);
    if (added > pages) return false;
    begin_change(content, EDO__MAX(content->size, offset + size), bits);
    set_reserved(content, offset / PAGE, end, true);
    return true;
}

void edo__content_flip(struct edo__content *content, uint64_t offset, unsigned bit) {
    assert(offset < content->size);
    struct page *page = find_or_add(content, offset);
    page->bytes[offset % PAGE] = (char)(page->bytes[offset % PAGE] ^ 1 << bit);
    publish(content, page, offset % PAGE, offset % PAGE + 1);
}

/* ---- Syncing ---- */

uint64_t edo__content_begin_sync(struct edo__content *content, bool will_succeed) {
    if (will_succeed) content->syncing = content->changes;
    return content->changes;
}

/* Call after sectors have ceased to be dirty. It may free the page. */
static void settle(struct edo__content *content, struct unsynced *unsynced) {
    struct page *page = unsynced->page;
    unsigned states = states_of(unsynced);
    if (!(states & 1U << WRITTEN)) unlink_if_linked(&unsynced->written);
    if (!(states & 1U << TRUNCATED)) unlink_if_linked(&unsynced->truncated);
    if (states != 1U << DURABLE) return;
    if (page->used)
        free_versions(content, page);
    else
        free_page(content, page);
}

static void change_states(struct edo__content *content, struct unsynced *unsynced, enum state from,
                          enum state to) {
    for (size_t i = 0; i < SECTORS; i++) {
        if (unsynced->sectors[i].state == from) unsynced->sectors[i].state = to;
    }
    settle(content, unsynced);
}

/* A truncation becomes durable together with the size. */
static void sync_truncations(struct edo__content *content, uint64_t mark) {
    assert(mark <= content->changes);
    make_size_durable(content, mark);
    while (!edo__list_empty(&content->truncated)) {
        struct unsynced *first =
            EDO__CONTAINER(content->truncated.next, struct unsynced, truncated);
        if (first->changed > mark) break;
        change_states(content, first, TRUNCATED, DURABLE);
    }
}

void edo__content_sync(struct edo__content *content, uint64_t mark) {
    sync_truncations(content, mark);
    while (!edo__list_empty(&content->written)) {
        struct unsynced *first = EDO__CONTAINER(content->written.next, struct unsynced, written);
        if (first->changed > mark) break;
        change_states(content, first, WRITTEN, DURABLE);
    }
}

void edo__content_sync_range(struct edo__content *content, uint64_t offset, uint64_t size) {
    sync_truncations(content, content->changes);
    EDO__RANGE_EACH (range, &content->unsynced, offset / PAGE, pages_in(offset + size)) {
        struct unsynced *unsynced = (struct unsynced *)range;
        for (size_t i = 0; i < SECTORS; i++) {
            uint64_t start = range->start * PAGE + i * SECTOR;
            if (start < offset + size && start + SECTOR > offset)
                unsynced->sectors[i].state = DURABLE;
        }
        settle(content, unsynced);
    }
}

void edo__content_sync_pages(struct edo__content *content, uint64_t offset, uint64_t size) {
    sync_truncations(content, content->changes);
    EDO__RANGE_EACH (range, &content->unsynced, offset / PAGE, pages_in(offset + size))
        change_states(content, (struct unsynced *)range, WRITTEN, DURABLE);
}

/* ---- Failed syncs ---- */

/* For a quarter of the failures at once, and for a quarter never. For the rest each page has its
 * own time, from 0.1 ms to a minute, with each doubling as likely as the next. */
static edo_instant eviction_time(uint64_t bits, uint64_t index) {
    uint64_t pressure = edo__part_of(edo__mix(bits, UINT64_MAX), 4);
    if (pressure < 2) return pressure == 0 ? edo__world.now : EDO_FOREVER;
    bits = edo__mix(edo__mix(bits, index), 0);
    edo_duration least = EDO_US(100) << edo__part_of(bits, 19);
    return edo__add_saturating(edo__world.now,
                               least + (edo_duration)edo__part_of(bits << 16, (uint64_t)least));
}

/* A truncation is not a page write, so a failed sync does not lose it. */
static void lose(struct edo__content *content, struct unsynced *unsynced, uint64_t mark,
                 uint64_t bits) {
    if (!edo__list_linked(&unsynced->written)) return;
    if (unsynced->changed <= content->syncing || unsynced->changed > mark) return;
    if (content->writers.root && edo__world.now <= content->pinned_until) return; /* see evict */
    unsynced->evicted_at = eviction_time(bits, unsynced->range.start);
    change_states(content, unsynced, WRITTEN, LOST);
}

void edo__content_fail_sync(struct edo__content *content, uint64_t mark, uint64_t offset,
                            uint64_t size, uint64_t bits) {
    assert(mark <= content->changes);
    if (size < UINT64_MAX) {
        EDO__RANGE_EACH (range, &content->unsynced, offset / PAGE, pages_in(offset + size))
            lose(content, (struct unsynced *)range, mark, bits);
        return;
    }
    for (struct edo__list *link = content->written.next; link != &content->written;) {
        struct unsynced *unsynced = EDO__CONTAINER(link, struct unsynced, written);
        if (unsynced->changed > mark) break;
        link = link->next;
        lose(content, unsynced, mark, bits);
    }
}

void edo__content_evict(struct edo__content *content, uint64_t offset, uint64_t size, bool all,
                        struct edo__loss *loss) {
    if (edo__world.now <= content->pinned_until) return;
    if (content->writers.root)
        all = true;
    else if (content->views > 0)
        return;
    EDO__RANGE_EACH (range, &content->unsynced, offset / PAGE, pages_in(offset + size)) {
        struct unsynced *unsynced = (struct unsynced *)range;
        if (!all && unsynced->evicted_at > edo__world.now) continue;
        unsynced->evicted_at = EDO_FOREVER;
        for (size_t i = 0; i < SECTORS; i++) {
            const struct sector *sector = &unsynced->sectors[i];
            if (sector->state != LOST) continue;
            uint64_t start = range->start * PAGE + i * SECTOR;
            char *bytes = unsynced->page->bytes + i * SECTOR;
            size_t part = part_within(content->size, start);
            edo__loss_add(loss, start, bytes, sector->durable, part, false,
                          "evicted after a failed sync");
            memcpy(bytes, sector->durable, part);
            publish(content, unsynced->page, i * SECTOR, (i + 1) * SECTOR);
        }
    }
}

/* ---- Power cuts ---- */

enum version { OLD, EARLIER, LATEST };

/* Which sectors a writer has made dirty depends on their bytes, and those may be addresses. So such
 * a file's fate comes from its own bits, with no draw. */
static enum version choose_version(const struct edo__content *content, uint64_t position,
                                   enum edo__survival survival, uint64_t versions) {
    if (survival < EDO__SOME_SURVIVE) return survival == EDO__ALL_SURVIVE ? LATEST : OLD;
    uint64_t count = versions ? 3 : 2;
    uint64_t choice =
        content->writer_bits
            ? edo__part_of(edo__mix(edo__mix(content->writer_bits, 0), position), count)
            : edo__choose("surviving version", count);
    return choice == 0 ? OLD : choice == 1 ? LATEST : EARLIER;
}

/* What some other file left there is noise to this one. */
static const char *stale_sector(uint64_t start) {
    static uint64_t words[SECTOR / sizeof(uint64_t)];
    uint64_t bits = edo__mix((uint64_t)edo__world.now, start);
    for (size_t i = 0; i < EDO__COUNT(words); i++) words[i] = bits = edo__mix(bits, i + 1);
    return (const char *)words;
}

static void restore(const struct edo__content *content, struct page *page,
                    enum edo__survival survival, uint64_t size_before, struct edo__loss *loss) {
    uint64_t size = content->size;
    for (size_t i = 0; i < SECTORS; i++) {
        const struct sector *sector = &page->unsynced->sectors[i];
        uint64_t start = start_of(page) + i * SECTOR;
        if (sector->state == DURABLE || start >= size) continue;
        enum version version = sector->state == LOST
                                   ? OLD
                                   : choose_version(content, start, survival, sector->versions);
        /* A truncation that is undone has not zeroed anything. */
        if (version == LATEST && size > size_before && start + SECTOR > size_before) version = OLD;
        if (version == LATEST) continue;
        bool stale = version == OLD && sector->is_new && survival == EDO__SOME_ARE_STALE;
        const char *bytes = version == OLD ? sector->durable : sector->earlier;
        if (stale) bytes = stale_sector(start);
        edo__loss_add(loss, start, page->bytes + i * SECTOR, bytes,
                      part_within(EDO__MIN(size, size_before), start), stale,
                      sector->state == LOST ? "their sync had failed" : "the file was not synced");
        memcpy(page->bytes + i * SECTOR, bytes, SECTOR);
    }
}

/* Reservations share the size's fate. Otherwise a truncation that is undone would still release
 * them. */
static void restore_size(struct edo__content *content, enum edo__survival survival) {
    bool resized = content->old_size.dirty;
    if (!resized && !content->old_reserved.touched.tree.root) return;
    enum version version =
        choose_version(content, UINT64_MAX, survival, resized ? content->old_size.versions : 0);
    if (resized && version != LATEST)
        content->size = version == OLD ? content->old_size.durable : content->old_size.earlier;
    if (version != LATEST) undo_reservations(content);
    set_reserved(content, pages_in(content->size), UINT64_MAX, false);
    make_size_durable(content, content->changes);
}

void edo__content_cut_power(struct edo__content *content, enum edo__survival survival,
                            struct edo__loss *loss) {
    uint64_t size_before = content->size;
    assert(content->views == 0);
    restore_size(content, survival);
    if (content->backing) edo__backing_resize(content->backing, content->size);
    EDO__RANGE_EACH (range, &content->unsynced, 0, UINT64_MAX) {
        struct page *page = ((struct unsynced *)range)->page;
        restore(content, page, survival, size_before, loss);
        publish(content, page, 0, PAGE);
        free_versions(content, page);
        set_used(content, page, true);
    }
    EDO__RANGE_EACH (range, &content->pages, content->size / PAGE, UINT64_MAX) {
        struct page *page = (struct page *)range;
        size_t kept = content->size - EDO__MIN(content->size, start_of(page));
        memset(page->bytes + kept, 0, PAGE - kept);
        if (kept == 0) free_page(content, page);
    }
    content->writer_bits = 0;
    assert(edo__list_empty(&content->written));
    assert(content->pages_used <= pages_in(content->size));
}
