/* Follows blocks from their allocation to their reuse.
 *
 * Every new block starts with a clean shadow, whoever allocates it. Only where rebuilt code makes
 * the call are allocating and freeing also writes: a library may order them with atomics that the
 * check cannot see. */
#include "runtime/sim/race/heap.h"

#include "runtime/sim/core/account.h"
#include "runtime/sim/race/order.h"
#include "runtime/sim/race/storage.h"

#include <malloc.h>

static void clear_page(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg) {
    edo__shadow_clear(page, start, end);
    edo__sync_objects_drop(page, start, end);
    page->block_starts &= ~edo__word_bits(start, end);
}

void edo__race_fresh(const void *address, size_t size) {
    if (edo__simulating && edo__race_tasks.count > 0)
        edo__pages_visit((uintptr_t)address, (uintptr_t)address + size, clear_page, NULL);
}

static void keep_last_start(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg) {
    uintptr_t *last = arg;
    uint64_t starts = page->block_starts & edo__word_bits(start, end);
    if (starts) *last = EDO__MAX(*last, start + (size_t)(63 - __builtin_clzll(starts)) * EDO__WORD);
}

/* NULL for a block from before the run, or from an operator new that does not call malloc. */
static struct edo__heap_block *record_of(uintptr_t start) {
    const struct edo__page *page = edo__page_at(start);
    return page->block_starts & edo__word_bit(start) ? &page->blocks[edo__word_index(start)] : NULL;
}

const struct edo__heap_block *edo__heap_block_at(uintptr_t address, size_t *offset) {
    uintptr_t start = 0;
    edo__pages_visit(0, address + 1, keep_last_start, &start);
    const struct edo__heap_block *block = record_of(start);
    *offset = address - start;
    return block && *offset < block->size ? block : NULL;
}

/* Until the caller is known, the site is the function that is calling a library. */
void edo__heap_add(const void *block, size_t size) {
    edo__race_fresh(block, size);
    struct edo__race_task *task = edo__race_self();
    if (!task) return;
    struct edo__page *page = edo__page_at((uintptr_t)block);
    if (!page->blocks) page->blocks = edo__race_alloc(EDO__PAGE_WORDS * sizeof *page->blocks);
    page->block_starts |= edo__word_bit((uintptr_t)block);
    struct edo__heap_block *record = &page->blocks[edo__word_index((uintptr_t)block)];
    *record = (struct edo__heap_block){size, task->epoch.task, 0};
    if (task->depth > 0)
        record->site = edo__race_site_of(task, task->frames[task->depth - 1].entry, NULL, 0);
}

void *edo__heap_allocated(void *block, size_t size, struct edo__caller caller) {
    struct edo__race_task *task = edo__race_self();
    struct edo__heap_block *record = task && block ? record_of((uintptr_t)block) : NULL;
    if (record) edo__account_name_caller(block, caller.pc);
    const char *what = "allocated it, perhaps where a freed block was";
    uint32_t site = record ? edo__race_site_of_call(task, caller, what, 0) : 0;
    if (!site) return block;
    record->site = site;
    if (!task->ignoring) edo__shadow_renew(task, (uintptr_t)block, (uintptr_t)block + size, site);
    return block;
}

void edo__race_end(void *address, size_t size, const char *what, struct edo__caller caller) {
    struct edo__race_task *task = edo__race_self();
    uint32_t site = task && !task->ignoring ? edo__race_site_of_call(task, caller, what, 0) : 0;
    if (site) edo__shadow_renew(task, (uintptr_t)address, (uintptr_t)address + size, site);
}

void edo__heap_freed(void *block, bool from_malloc, struct edo__caller caller) {
    if (!block || !edo__race_self()) return;
    const struct edo__heap_block *record = record_of((uintptr_t)block);
    if (record || from_malloc)
        edo__race_end(block, record ? record->size : malloc_usable_size(block), "freed it", caller);
}
