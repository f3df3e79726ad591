/* A memfd for each mapped file, and the search for the pages that a program has touched.
 *
 * Write protection would tell of each store, but a debugger would stop at every SIGSEGV, a task
 * that blocks signals would die, and the host's own calls would give EFAULT. */
#include "runtime/sim/disk/backing.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/host_descriptors.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Kept while nothing maps them, since some programs map a file anew whenever it grows. */
enum { MOST_IDLE = 16 };

enum { NOT_OPENED = -2 };

static struct edo__list held = {&held, &held}, idle = {&idle, &idle};
static uint64_t made;
static int pagemap = NOT_OPENED;

struct suspension {
    const struct edo__hooks *hooks;
    int saved_errno;
};

static void resume_hooks(const struct suspension *suspension) {
    edo__hooks = suspension->hooks;
    errno = suspension->saved_errno;
}

#define WITHOUT_HOOKS()                            \
    __attribute__((cleanup(resume_hooks), unused)) \
    const struct suspension suspension = {EDO_STEAL(edo__hooks), errno}

static void require(bool succeeded) {
    if (!succeeded)
        EDO__FAIL(EDO_SIM_LIMIT, "the host cannot keep a mapped file in memory: %s",
                  strerrorname_np(errno));
}

/* ---- Making and freeing ---- */

static void free_surplus(void) {
    size_t count = 0;
    EDO__LIST_EACH (link, &idle) count++;
    for (; count > MOST_IDLE; count--)
        edo__backing_free(EDO__CONTAINER(idle.next, struct edo__backing, link));
}

static struct edo__backing *make(uint64_t size) {
    WITHOUT_HOOKS();
    free_surplus();
    int descriptor = memfd_create("edo-mapped-file", MFD_CLOEXEC);
    if (descriptor < 0 && errno == EMFILE && edo__host_descriptors_raise_limit())
        descriptor = memfd_create("edo-mapped-file", MFD_CLOEXEC);
    require(descriptor >= 0);
    struct edo__backing *backing = edo__sim_new(sizeof *backing);
    backing->descriptor = edo__host_descriptor_hide(descriptor);
    backing->serial = ++made;
    edo__backing_resize(backing, size);
    return backing;
}

void edo__backing_hold(struct edo__backing **owner, uint64_t size) {
    if (*owner)
        edo__list_remove(&(*owner)->link);
    else
        *owner = make(size);
    assert((*owner)->size == size);
    (*owner)->owner = owner;
    edo__list_push(&held, &(*owner)->link);
}

void edo__backing_release(struct edo__backing *backing) {
    edo__list_remove(&backing->link);
    edo__list_push(&idle, &backing->link);
}

void edo__backing_free(struct edo__backing *backing) {
    if (!backing) return;
    WITHOUT_HOOKS();
    assert(*backing->owner == backing);
    *backing->owner = NULL;
    close(backing->descriptor);
    edo__list_remove(&backing->link);
    edo__extents_clear(&backing->filled);
    edo__sim_free(backing);
}

void edo__backings_end(void) {
    WITHOUT_HOOKS();
    edo__list_splice(&idle, &held);
    while (!edo__list_empty(&idle))
        edo__backing_free(EDO__CONTAINER(idle.next, struct edo__backing, link));
    if (pagemap >= 0) close(pagemap);
    pagemap = NOT_OPENED;
    made = 0;
}

/* ---- Changing ---- */

static uint64_t whole_pages(uint64_t size) {
    return size + -size % (uint64_t)getpagesize();
}

void edo__backing_resize(struct edo__backing *backing, uint64_t size) {
    WITHOUT_HOOKS();
    if (size != backing->size) require(ftruncate(backing->descriptor, (off_t)size) == 0);
    backing->size = size;
}

void edo__backing_clear_tail(const struct edo__backing *backing) {
    WITHOUT_HOOKS();
    if (whole_pages(backing->size) == backing->size) return;
    require(ftruncate(backing->descriptor, (off_t)whole_pages(backing->size)) == 0);
    require(ftruncate(backing->descriptor, (off_t)backing->size) == 0);
}

void edo__backing_write(const struct edo__backing *backing, const void *data, size_t size,
                        uint64_t offset) {
    WITHOUT_HOOKS();
    assert(offset + size <= backing->size);
    EDO__COUNT_WORK(BYTE_STORED, size);
    require(pwrite(backing->descriptor, data, size, (off_t)offset) == (ssize_t)size);
}

/* ---- Scanning ---- */

struct scan {
    int descriptor;
    char *address; /* of `start` */
    uint64_t start, end;
    edo__bytes_fn *visit;
    const void *arg;
};

static void visit_all(const struct scan *scan, uint64_t start, uint64_t end) {
    static char chunk[EDO__SCANNED_WHOLE];
    end = EDO__MIN(end, scan->end);
    for (size_t size = 0; start < end; start += size) {
        size = EDO__MIN(end - start, sizeof chunk);
        require(pread(scan->descriptor, chunk, size, (off_t)start) == (ssize_t)size);
        scan->visit(chunk, size, start, scan->arg);
    }
}

static void visit_data(const struct scan *scan) {
    for (off_t start = 0, end = (off_t)scan->start; (uint64_t)end < scan->end;) {
        start = lseek(scan->descriptor, end, SEEK_DATA);
        require(start >= 0 || errno == ENXIO);
        if (start < 0 || (uint64_t)start >= scan->end) return;
        end = lseek(scan->descriptor, start, SEEK_HOLE);
        require(end > start);
        visit_all(scan, (uint64_t)start, (uint64_t)end);
    }
}

/* A page that was touched stays in the page table, unless the kernel swaps it out or splits a huge
 * page that it is part of. */
static bool page_tables_tell(const struct scan *scan) {
    struct sysinfo machine;
    struct stat status;
    if (pagemap == NOT_OPENED) {
        pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
        if (pagemap >= 0) pagemap = edo__host_descriptor_hide(pagemap);
    }
    return pagemap >= 0 && sysinfo(&machine) == 0 && machine.totalswap == 0 &&
           fstat(scan->descriptor, &status) == 0 && status.st_blksize == getpagesize();
}

/* Takes the pages out of the page table, so that the next scan finds only those touched again.
 * False before Linux 6.7, whose PAGEMAP_SCAN this is. */
static bool visit_touched(const struct scan *scan) {
    enum { IS_PRESENT = 1 << 3, IS_MIGRATING = 1 << 4 };
    static struct { uint64_t start, end, categories; } runs[128];
    uint64_t base = (uintptr_t)scan->address;
    struct page_query {
        uint64_t size, flags, start, end, walk_end, runs, room, most_pages;
        uint64_t inverted, all_of, any_of, returned;
    } query = {.size = sizeof query,
               .start = base,
               .end = base + whole_pages(scan->end - scan->start),
               .runs = (uintptr_t)runs,
               .room = EDO__COUNT(runs),
               .any_of = IS_PRESENT | IS_MIGRATING,
               .returned = IS_PRESENT};
    for (; query.start < query.end; query.start = query.walk_end) {
        int count = ioctl(pagemap, _IOWR('f', 16, struct page_query), &query);
        if (count < 0) return false;
        assert(query.walk_end > query.start);
        for (int i = 0; i < count; i++)
            visit_all(scan, runs[i].start - base + scan->start, runs[i].end - base + scan->start);
        if (count > 0)
            madvise(scan->address + (runs[0].start - base), runs[count - 1].end - runs[0].start,
                    MADV_DONTNEED);
    }
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): madvise takes it so. */
bool edo__backing_scan(const struct edo__backing *backing, char *address, uint64_t start,
                       uint64_t end, edo__bytes_fn *visit, const void *arg) {
    WITHOUT_HOOKS();
    assert(whole_pages(start) == start);
    assert(start < end);
    assert(end <= backing->size);
    const struct scan scan = {backing->descriptor, address, start, end, visit, arg};
    if (end - start <= EDO__SCANNED_WHOLE)
        visit_all(&scan, start, end);
    else if (page_tables_tell(&scan) && visit_touched(&scan))
        return false;
    else
        visit_data(&scan);
    return true;
}
