/* Sequences of mmap and its kin, among libc's and edo's calls on the same two files.
 *
 * Left to the kernel, and so not compared: the bytes beyond a file's end, and mremap of a range
 * that several calls have mapped or protected. */
#include "tests/differential/play.h"

#include <sys/mman.h>
#include <unistd.h>

enum { FILES = 2, AREA = 96, LONGEST = 40 };

static struct file {
    int descriptors[2]; /* for both, and for reading only */
    edo_file *handle;
    size_t size;
} files[FILES];

/* What each page of a reserved area holds. */
static struct page {
    struct file *file; /* or NULL */
    size_t offset;
    int protection;
    unsigned call; /* that changed it last */
} pages[AREA];

static char *area;
static size_t page_size;
static unsigned calls;

struct run {
    size_t first, count;
};

static int64_t outcome(int64_t rc) {
    return rc == -1 ? -errno : rc;
}

static char *address_of(size_t page) {
    return area + page * page_size;
}

static struct run draw_run(void) {
    size_t count = 1 + below(below(2) ? 3 : LONGEST);
    return (struct run){below(AREA - count + 1), count};
}

static size_t draw_offset(void) {
    return below(below(2) ? 3 : LONGEST) * page_size + (below(2) ? 0 : below(page_size));
}

static int draw_protection(void) {
    return below(4) ? PROT_READ | PROT_WRITE : below(4) ? PROT_READ : PROT_NONE;
}

/* Nearly always one that is mapped. */
static size_t draw_page(void) {
    size_t page = below(AREA);
    for (size_t tries = 0; tries < AREA && !pages[page].file; tries++) page = (page + 1) % AREA;
    return page;
}

/* Pages that one call has made what they are. */
static struct run draw_uniform_run(void) {
    struct run run = {draw_page(), 1};
    for (size_t most = 1 + below(LONGEST);
         run.count < most && run.first + run.count < AREA &&
         pages[run.first + run.count].call == pages[run.first].call;)
        run.count++;
    return run;
}

static void set_pages(struct run run, struct page first) {
    first.call = ++calls;
    for (size_t i = 0; i < run.count; i++, first.offset += page_size) pages[run.first + i] = first;
}

static void reserve(struct run run) {
    REQUIRE(mmap(address_of(run.first), run.count * page_size, PROT_NONE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    set_pages(run, (struct page){0});
}

/* How many bytes of the page may be touched so. */
static size_t usable(const struct page *page, int access) {
    if (!page->file || !(page->protection & access) || page->offset >= page->file->size) return 0;
    size_t left = page->file->size - page->offset;
    return left < page_size ? left : page_size;
}

/* ---- Steps ---- */

static void map(void) {
    struct run run = draw_run();
    struct page first = {&ONE_OF(files), draw_offset() / page_size * page_size, 0, 0};
    first.protection = draw_protection();
    int type = below(5) ? MAP_SHARED : MAP_PRIVATE;
    size_t which = below(8) == 0, size = run.count * page_size - below(page_size);
    void *start = mmap(address_of(run.first), size, first.protection, type | MAP_FIXED,
                       first.file->descriptors[which], (off_t)first.offset);
    if (NOTE(start == MAP_FAILED ? -errno : 0, "mmap", "%zu+%zu: %td.%zu at %zu, %d, %d", run.first,
             run.count, first.file - files, which, first.offset, first.protection, type) == 0)
        set_pages(run, first);
}

static void unmap(void) {
    struct run run = draw_run();
    if (below(2))
        NOTE(outcome(munmap(address_of(run.first), run.count * page_size - below(page_size))),
             "munmap", "%zu+%zu", run.first, run.count);
    reserve(run);
}

static void remap(void) {
    struct run from = draw_uniform_run(), to = draw_run();
    struct page first = pages[from.first];
    bool overlaps = from.first < to.first + to.count && to.first < from.first + from.count;
    if (!first.file || overlaps) return;
    void *start = mremap(address_of(from.first), from.count * page_size, to.count * page_size,
                         MREMAP_MAYMOVE | MREMAP_FIXED, address_of(to.first));
    NOTE(start == MAP_FAILED ? -errno : 0, "mremap", "%zu+%zu to %zu+%zu", from.first, from.count,
         to.first, to.count);
    REQUIRE(start != MAP_FAILED);
    reserve(from);
    set_pages(to, first);
}

static void protect(void) {
    struct run run = draw_uniform_run();
    struct page first = pages[run.first];
    first.protection = draw_protection();
    if (NOTE(outcome(mprotect(address_of(run.first), run.count * page_size, first.protection)),
             "mprotect", "%zu+%zu: %d", run.first, run.count, first.protection) == 0)
        set_pages(run, first);
}

static void sync_or_drop(void) {
    static const int flags[] = {MS_SYNC, MS_ASYNC, MS_ASYNC | MS_INVALIDATE, MS_SYNC | MS_ASYNC};
    struct run run = draw_run();
    char *start = address_of(run.first) + (below(16) == 0);
    size_t size = run.count * page_size;
    if (below(2))
        NOTE(outcome(msync(start, size, ONE_OF(flags))), "msync", "%zu+%zu", run.first, run.count);
    else
        NOTE(outcome(madvise(start, size, MADV_DONTNEED)), "madvise", "%zu+%zu", run.first,
             run.count);
}

static void store(void) {
    size_t page = draw_page(), room = usable(&pages[page], PROT_WRITE);
    if (room == 0) return;
    size_t start = below(room), size = 1 + below(room - start) % (below(2) ? 8 : LARGEST_TRANSFER);
    memcpy(address_of(page) + start, random_bytes(size), size);
    NOTE((int64_t)size, "store", "%zu at %zu", page, start);
}

static void load(void) {
    uint32_t sum = 0;
    for (size_t i = 0; i < AREA; i++)
        sum = 3 * sum + digest(address_of(i), usable(&pages[i], PROT_READ));
    NOTE(0, "load", "%08x", sum);
}

static void write_file(void) {
    struct file *file = &ONE_OF(files);
    size_t offset = draw_offset(), size = 1 + below(below(2) ? 8 : LARGEST_TRANSFER);
    const void *data = random_bytes(size);
    NOTE(below(2) ? outcome(pwrite(file->descriptors[0], data, size, (off_t)offset))
                  : edo_file_write_at(file->handle, data, size, offset),
         "mapped_write", "%td: %zu at %zu", file - files, size, offset);
    if (offset + size > file->size) file->size = offset + size;
}

static void read_at(const struct file *file, size_t offset) {
    static char buffer[100000];
    int64_t size = below(2) ? pread(file->descriptors[1], buffer, sizeof buffer, (off_t)offset)
                            : edo_file_read_at(file->handle, buffer, sizeof buffer, offset);
    REQUIRE(size >= 0);
    NOTE(size, "mapped_read", "%td at %zu: %08x", file - files, offset,
         digest(buffer, (size_t)size));
}

static void read_file(void) {
    const struct file *file = &ONE_OF(files);
    read_at(file, draw_offset());
}

static void resize(void) {
    struct file *file = &ONE_OF(files);
    file->size = draw_offset() + (below(2) ? 0 : LONGEST * page_size);
    NOTE(outcome(ftruncate(file->descriptors[0], (off_t)file->size)), "mapped_truncate",
         "%td to %zu", file - files, file->size);
}

void play_mappings(void) {
    static const struct step steps[] = {{map, 4},          {unmap, 1},  {remap, 2}, {protect, 2},
                                        {sync_or_drop, 1}, {store, 12}, {load, 1},  {write_file, 4},
                                        {read_file, 2},    {resize, 2}};
    page_size = (size_t)getpagesize();
    area = mmap(NULL, AREA * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(area != MAP_FAILED);
    reserve((struct run){0, AREA});
    for (struct file *file = files; file < files + FILES; file++) {
        *file = (struct file){{open("f", O_RDWR | O_CREAT, 0600)}, .size = LONGEST * page_size};
        file->descriptors[1] = open("f", O_RDONLY);
        REQUIRE(edo_file_open(&file->handle, "f", O_RDWR, 0) == 0 && unlink("f") == 0);
        REQUIRE(ftruncate(file->descriptors[0], (off_t)file->size) == 0);
    }
    map();
    take_steps(steps, COUNT(steps), NULL);
    load();
    REQUIRE(munmap(area, AREA * page_size) == 0);
    for (struct file *file = files; file < files + FILES; file++) {
        for (size_t offset = 0; offset < file->size; offset += 100000) read_at(file, offset);
        REQUIRE(close(file->descriptors[0]) == 0 && close(file->descriptors[1]) == 0);
        edo_file_unref(file->handle);
    }
}
