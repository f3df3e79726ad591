/* A mapping of a simulated file is a copy, so the file must not change until it is unmapped. */
#include "runtime/sim/core/account.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/work.h"
#include "runtime/sim/posix/file.h"

#include <sys/mman.h>
#include <unistd.h>

struct mapping {
    struct edo__range addresses, owner;
    struct edo__description *description; /* a reference */
};

/* In the second, a mapping's range is the index of its node. */
static struct edo__range_tree by_address, by_node;

static struct edo__content *content_of(struct edo__description *description) {
    return &edo__file_of(description)->opened->inode->content;
}

int edo__file_map(void **address, size_t size, int protection, int flags, int descriptor,
                  off_t offset) {
    EDO__DESCRIPTION(description, descriptor);
    const struct edo__file *file = edo__file_of(description);
    if (!description || (description->flags & O_PATH)) return -EBADF;
    if (!file || !S_ISREG(file->opened->inode->type)) return -ENODEV;
    if (offset < 0 || offset % getpagesize() != 0) return -EINVAL;
    if (!edo__open_file_allows(file->opened, O_RDONLY)) return -EACCES;
    if ((flags & MAP_SHARED) && (protection & PROT_WRITE))
        edo__not_simulated("mmap of a simulated file for shared writing");

    flags = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) | MAP_PRIVATE | MAP_ANONYMOUS;
    char *copy = mmap(*address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED) return -errno;
    /* The rest of the last page shows the file too. */
    size_t rounded_size = size + -size % (size_t)getpagesize();
    edo__inode_evict(file->opened->disk, file->opened->inode, (uint64_t)offset, rounded_size,
                     false);
    edo__content_read(content_of(description), copy, rounded_size, (uint64_t)offset);
    mprotect(copy, size, protection);

    struct mapping *mapping = edo__sim_new(sizeof *mapping);
    mapping->description = edo__description_get(descriptor);
    edo__range_add(&by_address, &mapping->addresses, (uintptr_t)copy, (uintptr_t)copy + size);
    edo__range_add(&by_node, &mapping->owner, edo__world.node->index, edo__world.node->index + 1);
    content_of(description)->mappings++;
    EDO__COUNT_WORK(MAPPING, 1);
    *address = copy;
    return 0;
}

/* Passes its reference to the caller. The memory stays mapped, as all of a crashed node's does. */
static struct edo__description *forget(struct mapping *mapping) {
    struct edo__description *description = mapping->description;
    assert(content_of(description)->mappings > 0);
    content_of(description)->mappings--;
    edo__range_remove(&by_address, &mapping->addresses);
    edo__range_remove(&by_node, &mapping->owner);
    edo__sim_free(mapping);
    return description;
}

bool edo__memory_mapped(const void *address, size_t size, int protection, int flags,
                        const void *caller) {
    EDO__RACE_CHECK(fresh, address, size);
    return edo__account_map(address, size, protection, flags, caller);
}

void edo__file_unmapped(const void *address, size_t size) {
    edo__account_unmap(address, size);
    uintptr_t start = (uintptr_t)address;
    EDO__RANGE_EACH (range, &by_address, start, start + size) {
        if (start <= range->start && range->end <= start + size)
            edo__description_put(&(struct edo__description *){forget((struct mapping *)range)});
    }
}

void edo__mappings_end(const edo_node *node) {
    uint64_t first = node ? node->index : 0, end = node ? first + 1 : UINT64_MAX;
    EDO__RANGE_EACH (range, &by_node, first, end)
        forget(EDO__CONTAINER(range, struct mapping, owner));
}
