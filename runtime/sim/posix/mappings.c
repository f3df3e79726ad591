/* Which addresses map which file, like Linux's VMAs. disk/view.h has what happens to the bytes. */
#include "runtime/sim/posix/mappings.h"

#include "runtime/sim/core/account.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/disk/disk.h"
#include "runtime/sim/disk/view.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/subsystem.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct mapping {
    struct edo__range addresses;
    struct edo__view view;
    struct edo__description *description; /* a reference */
    struct edo__list link, writer;        /* in its process's lists */
    bool is_shared;
    bool is_fixed; /* it has taken the place of memory of the program's */
};

static struct edo__range_tree by_address;

/* The end of the last page of these bytes. */
static uintptr_t end_of(const void *address, size_t size) {
    uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)address;
    uintptr_t end = start + EDO__MIN(size, -page - EDO__MIN(start, -page));
    return end + -end % page;
}

static struct mapping *first_within(uintptr_t start, uintptr_t end) {
    return start < end ? (struct mapping *)edo__range_first(&by_address, start, end) : NULL;
}

static struct mapping *mapping_at(const void *address) {
    return first_within((uintptr_t)address, (uintptr_t)address + 1);
}

#define EACH_MAPPING(mapping, address, size)                                                     \
    for (struct mapping * (mapping) = first_within((uintptr_t)(address), end_of(address, size)); \
         (mapping); (mapping) = first_within((mapping)->addresses.end, end_of(address, size)))

/* In the file, of the mapping's address that is nearest to this one. */
static uint64_t offset_of(const struct mapping *mapping, uintptr_t address) {
    address = EDO__MIN(EDO__MAX(address, mapping->addresses.start), mapping->addresses.end);
    return mapping->view.bytes.start + (address - mapping->addresses.start);
}

static struct edo__process *process_of(const struct mapping *mapping) {
    return edo__file_of(mapping->description)->process;
}

static bool may_write(const struct mapping *mapping) {
    return edo__open_file_allows(mapping->view.file, O_WRONLY);
}

/* ---- What the rest of the simulator asks ---- */

/* One mapping for each step, so that a step's cost does not grow with their number. */
static void sample_a_writer(edo_node *node) {
    struct edo__process *process = edo__node_posix(node)->process;
    struct edo__list *link = edo__list_pop(&process->writers);
    assert(link);
    edo__list_push(&process->writers, link);
    edo__view_sample(&EDO__CONTAINER(link, struct mapping, writer)->view, process->samples++);
}

/* In the kernel's half of the address space, so that it is no other object's name. */
static const void *name_in_file(const void *address) {
    enum { OFFSET_BITS = 44 };
    const struct mapping *mapping = mapping_at(address);
    if (!mapping || !mapping->is_shared) return address;
    uint64_t file = mapping->view.file->inode->content.backing->serial % (1 << 18) + (1 << 19);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const void *)(file << OFFSET_BITS | offset_of(mapping, (uintptr_t)address));
}

static const char *explain_bus_error(const void *address) {
    static char text[200];
    const struct mapping *mapping = mapping_at(address);
    if (!mapping) return "";
    (void)snprintf(text, sizeof text, ": a mapping of \"%.100s\" was touched beyond the file's end",
                   mapping->view.file->path);
    return text;
}

static const struct edo__mapped_files mapped_files = {name_in_file, explain_bus_error};

/* ---- Adding and removing ---- */

static void make_writer(struct mapping *mapping) {
    edo__view_make_writer(&mapping->view);
    edo__list_push(&process_of(mapping)->writers, &mapping->writer);
    mapping->view.file->resource.node->after_step = sample_a_writer;
}

/* Another mapping of the model's file, of its kind. It is not among `by_address` yet. */
static struct mapping *mapping_like(const struct mapping *model, char *address, size_t size,
                                    uint64_t offset) {
    struct mapping *mapping = edo__sim_new(sizeof *mapping);
    mapping->description = model->description;
    mapping->description->refs++;
    mapping->is_shared = model->is_shared;
    mapping->is_fixed = model->is_fixed;
    edo__view_open(&mapping->view, model->view.file, offset, size);
    mapping->view.address = address;
    edo__list_push(&process_of(mapping)->mappings, &mapping->link);
    if (model->view.is_writer) make_writer(mapping);
    return mapping;
}

static void insert(struct mapping *mapping) {
    uintptr_t start = (uintptr_t)mapping->view.address;
    uintptr_t end = start + (mapping->view.bytes.end - mapping->view.bytes.start);
    assert(!first_within(start, end));
    edo__range_add(&by_address, &mapping->addresses, start, end);
    edo__world.mapped_files = &mapped_files;
}

/* Passes its reference to the caller. */
static struct edo__description *forget(struct mapping *mapping) {
    struct edo__description *description = mapping->description;
    if (mapping->view.is_writer) edo__list_remove(&mapping->writer);
    if (edo__list_empty(&process_of(mapping)->writers))
        mapping->view.file->resource.node->after_step = NULL;
    edo__view_close(&mapping->view);
    edo__range_remove(&by_address, &mapping->addresses);
    edo__list_remove(&mapping->link);
    edo__sim_free(mapping);
    return description;
}

static struct mapping *part_of(const struct mapping *whole, uintptr_t start, uintptr_t end) {
    if (start >= end) return NULL;
    return mapping_like(whole, whole->view.address + (start - whole->addresses.start), end - start,
                        offset_of(whole, start));
}

static void forget_range(const void *address, size_t size) {
    uintptr_t start = (uintptr_t)address, end = end_of(address, size);
    for (struct mapping *whole; (whole = first_within(start, end));) {
        struct mapping *before = part_of(whole, whole->addresses.start, start);
        struct mapping *after = part_of(whole, end, whole->addresses.end);
        edo__description_put(&(struct edo__description *){forget(whole)});
        if (before) insert(before);
        if (after) insert(after);
    }
}

static bool collect(const void *address, size_t size) {
    bool found = false;
    EACH_MAPPING(mapping, address, size) {
        edo__view_collect(&mapping->view, offset_of(mapping, (uintptr_t)address),
                          offset_of(mapping, end_of(address, size)));
        found = true;
    }
    return found;
}

void edo__mappings_end(edo_node *node) {
    struct edo__list *mappings = &edo__node_posix(node)->process->mappings;
    while (!edo__list_empty(mappings)) {
        struct mapping *mapping = EDO__CONTAINER(mappings->next, struct mapping, link);
        char *address = mapping->view.address;
        size_t size = mapping->addresses.end - mapping->addresses.start;
        bool is_fixed = mapping->is_fixed;
        collect(address, size);
        forget(mapping);
        edo__release_mapping(address, size, is_fixed);
    }
}

void edo__mappings_run_ends(void) {
    by_address = (struct edo__range_tree){0};
    edo__world.mapped_files = NULL;
}

/* ---- The calls ---- */

static int check_map(struct edo__description *description, size_t size, int protection, int flags,
                     off_t offset) {
    const struct edo__file *file = edo__file_of(description);
    int type = flags & MAP_TYPE;
    if (offset % getpagesize() != 0) return -EINVAL;
    if (!description || (description->flags & O_PATH)) return -EBADF;
    if (size == 0 || (flags & MAP_HUGETLB)) return -EINVAL;
    if (size > (size_t)1 << 56) return -ENOMEM;
    if (!file) return -ENODEV;
    if (offset < 0 || size > (uint64_t)(INT64_MAX - offset)) return -EOVERFLOW;
    if (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE) return -EINVAL;
    bool writes = type != MAP_PRIVATE && (protection & PROT_WRITE);
    if (!edo__open_file_allows(file->opened, writes ? O_RDWR : O_RDONLY)) return -EACCES;
    return S_ISREG(file->opened->inode->type) ? 0 : -ENODEV;
}

static int map(void **address, size_t size, int protection, int flags, int descriptor,
               off_t offset) {
    EDO__DESCRIPTION(description, descriptor);
    int rc = check_map(description, size, protection, flags, offset);
    if (rc < 0) return rc;
    size = end_of(NULL, size);
    const struct mapping model = {.view.file = edo__file_of(description)->opened,
                                  .description = description,
                                  .is_shared = (flags & MAP_TYPE) != MAP_PRIVATE,
                                  .is_fixed = flags & MAP_FIXED};
    /* These flags would make the cost, or the result, depend on the host's memory. */
    flags = (flags & ~(MAP_POPULATE | MAP_LOCKED)) | MAP_NORESERVE;
    struct edo__view trial;
    int backing = edo__view_open(&trial, model.view.file, (uint64_t)offset, size);
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    char *start = mmap(*address, size, protection, flags, backing, offset);
    edo__hooks = hooks;
    rc = start == MAP_FAILED ? -errno : 0;
    struct mapping *mapping = rc == 0 ? mapping_like(&model, start, size, (uint64_t)offset) : NULL;
    edo__view_close(&trial);
    if (!mapping) return rc;

    if (mapping->is_shared && (protection & PROT_WRITE)) make_writer(mapping);
    forget_range(start, size);
    insert(mapping);
    edo__account_unmap(start, size);
    EDO__RACE_CHECK(fresh, start, size);
    EDO__COUNT_WORK(MAPPING, 1);
    *address = start;
    return 0;
}

/* A mapping stays a writer until it is unmapped, so its protections need no record. */
static int allow_writes(const void *address, size_t size) {
    if ((uintptr_t)address % (uintptr_t)getpagesize() != 0) return 0; /* the kernel refuses it */
    EACH_MAPPING(mapping, address, size) {
        if (!mapping->is_shared || mapping->view.is_writer) continue;
        if (!may_write(mapping)) return -EACCES;
        make_writer(mapping);
    }
    return 0;
}

static bool mapped(const void *address, size_t size, int protection, int flags,
                   const void *caller) {
    forget_range(address, size);
    EDO__RACE_CHECK(fresh, address, size);
    return edo__account_map(address, size, protection, flags, caller);
}

/* The steps are the same whether or not the kernel has moved it. */
static void remapped(const void *old, size_t old_size, void *address, size_t size, int flags,
                     const void *caller) {
    const struct mapping *source = mapping_at(old);
    struct mapping *mapping = NULL;
    if (source) {
        mapping =
            mapping_like(source, address, end_of(NULL, size), offset_of(source, (uintptr_t)old));
        mapping->is_fixed = (flags & MREMAP_FIXED) || (source->is_fixed && address == old);
        EDO__COUNT_WORK(MAPPING, 1);
    }
    if (!(flags & MREMAP_DONTUNMAP)) forget_range(old, old_size);
    forget_range(address, size);
    if (mapping) insert(mapping);
    size_t kept = address == old ? EDO__MIN(old_size, size) : 0;
    EDO__RACE_CHECK(fresh, (char *)address + kept, size - kept);
    edo__account_remap(old, old_size, address, size, caller);
}

static void unmapped(const void *address, size_t size) {
    edo__account_unmap(address, size);
    forget_range(address, size);
}

static int sync_range(struct edo__description *description, uint64_t start, uint64_t end) {
    const struct edo__file *file = edo__file_of(description);
    int saved_errno = errno;
    struct edo__io io;
    description->refs++; /* another task may unmap it meanwhile */
    ssize_t rc =
        edo__disk_sync_range(edo__io_begin(&io, edo__caller()), file->number, start, end - start);
    if (rc == EDO_PENDING) rc = edo__io_await(&io, "the disk to sync");
    EDO__SIM_TRACE(EDO__DEBUG, "libc syncs a mapping of %s: %s", file->path, EDO__RESULT(rc));
    edo__description_put(&description);
    errno = saved_errno;
    return (int)rc;
}

/* As on Linux, it does nothing for a mapping through which the file could never be changed. */
static int sync_mappings(const void *address, size_t size) {
    uintptr_t start = (uintptr_t)address, end = end_of(address, size);
    int rc = 0;
    for (const struct mapping *mapping; rc == 0 && (mapping = first_within(start, end));) {
        uint64_t from = offset_of(mapping, start), to = offset_of(mapping, end);
        start = mapping->addresses.end;
        if (mapping->is_shared && may_write(mapping))
            rc = sync_range(mapping->description, from, to);
    }
    return rc;
}

static void made_executable(const void *address, size_t size, const void *caller) {
    EDO__CALL_SUBSYSTEMS(made_executable, address, size, caller);
}

const struct edo__mapping_hooks edo__sim_mapping_hooks = {
    .map = map,
    .collect = collect,
    .allow_writes = allow_writes,
    .mapped = mapped,
    .remapped = remapped,
    .made_executable = made_executable,
    .unmapped = unmapped,
    .sync = sync_mappings,
};
