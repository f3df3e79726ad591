/* Charges blocks, which blocks.h records, and mappings, which are in a tree here. */
#include "runtime/sim/core/account.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/allocation_site.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/plain_allocation.h"
#include "runtime/sim/core/range_tree.h"
#include "runtime/util/alloc.h"
#include "runtime/util/sanitizers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A task touches at least a page of its stack. How many more depends on the compiler. */
enum { STACK_BYTES = 4096 };

struct mapping {
    struct edo__range range;
    struct edo__list link; /* in its account */
    edo_node *node;
    union edo__origin origin;
    bool by_command;
    bool is_fixed; /* it has taken the place of memory that is not a counted mapping */
};

static struct accounts {
    bool open, may_refuse;
    struct edo__range_tree mappings;
    edo_node *payer;
    edo_node *resizing; /* a sanitizer's realloc has made its new block, and not freed the old */
} accounts;

enum edo__malloc_watch edo__malloc_watch;
volatile bool edo__in_own_malloc;
bool edo__allocations_are_plain;

static void choose_way(void) {
    edo__allocations_are_plain = edo__malloc_watch == EDO__BY_HOOKS && !accounts.may_refuse &&
                                 !accounts.payer && !edo__sanitized && !edo__race_check;
}

static void stop_counting(void) {
    accounts.open = false;
    if (edo__malloc_watch == EDO__BY_HOOKS) edo__malloc_watch = EDO__BY_NOBODY;
    choose_way();
}

/* ---- Records ---- */

static struct mapping *mapping_at(const struct edo__list *link) {
    return EDO__CONTAINER(link, struct mapping, link);
}

static uint64_t size_of(const struct mapping *mapping) {
    return mapping->range.end - mapping->range.start;
}

static void unlist(struct edo__block *record) {
    if (record && edo__list_linked(&record->link)) edo__list_remove(&record->link);
}

static struct edo__block *insert(edo_node *node, const void *block, size_t size) {
    struct edo__block *record = edo__block_add(block, size, node->account.bytes);
    if (edo__malloc_watch == EDO__BY_SANITIZER) {
        unlist(record);
        edo__list_push(&node->account.blocks, &record->link);
        record->by_thread = edo__world.sim_task && edo__world.sim_task->thread;
    }
    return record;
}

/* ---- Who holds it ---- */

static union edo__origin origin_for(const edo_node *node, const void *caller) {
    if (node->options.memory_budget)
        return (union edo__origin){.site = edo__allocation_site_of(caller)};
    if (accounts.payer) return (union edo__origin){.caller = NULL};
    bool is_edos = edo__is_in_executable(caller) && !edo__is_program_code(caller);
    return (union edo__origin){.caller = is_edos ? edo__program_caller() : caller};
}

static struct edo__allocation_site *site_of(const edo_node *node, union edo__origin origin) {
    return node->options.memory_budget ? origin.site : edo__allocation_site_at(origin.caller);
}

static size_t tally(const edo_node *node) {
    const struct edo__account *account = &node->account;
    size_t count = 0;
    for (size_t i = 0; i < edo__blocks.bucket_count; i++) {
        for (const struct edo__block *block = edo__blocks.buckets[i]; block; block = block->next) {
            if (block->total != account->bytes || !block->size) continue;
            edo__allocation_site_holds(site_of(node, block->origin), block->size);
            count++;
        }
    }
    EDO__LIST_EACH (link, &account->mappings) {
        edo__allocation_site_holds(site_of(node, mapping_at(link)->origin),
                                   size_of(mapping_at(link)));
        count++;
    }
    return count;
}

void edo__account_describe(const edo_node *node) {
    stop_counting();
    size_t count = tally(node);
    if (count == 0) return;
    edo__allocation_sites_report(&edo__world.verdict->failure.holders);
    edo__failure_detail(
        "node %s held %" PRIu64 " bytes in %zu block%s; these places held the most:", node->name,
        *node->account.bytes, count, count == 1 ? "" : "s");
}

/* ---- The budget ---- */

static _Noreturn void kill_for_memory(const edo_node *node, const void *caller) {
    edo__account_describe(node);
    edo__fail(caller, EDO_SIM_LIMIT,
              "out of memory: node %s passed its memory_budget of %" PRIu64 " bytes and was killed",
              node->name, node->options.memory_budget);
}

static bool passes_budget(const edo_node *node, size_t more) {
    uint64_t budget = node->options.memory_budget;
    return budget && *node->account.bytes + more > budget;
}

/* A sanitizer makes a block of 0 bytes into one of 1, so all do. */
EDO__OUTLINED void count(edo_node *node, const void *block, size_t size, const void *caller) {
    assert(node->state != EDO__DOWN);
    EDO__COUNT_WORK(ALLOCATION, 1);
    union edo__origin origin = origin_for(node, caller);
    struct edo__block *record = insert(node, block, EDO__MAX(size, 1));
    record->origin = origin;
    record->by_command = node->main_thread && edo__is_in_own_library(caller);
}

static void enforce_budget(const edo_node *node, const void *caller) {
    if (EDO__UNLIKELY(passes_budget(node, 0))) kill_for_memory(node, caller);
}

/* ---- Blocks ---- */

EDO__INLINE edo_node *payer(void) {
    if (EDO__UNLIKELY(!accounts.open)) return NULL;
    if (EDO__UNLIKELY(accounts.payer)) return accounts.payer;
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    return sim_task && !sim_task->on_host && edo__hooks ? sim_task->node : NULL;
}

void edo__account_charge_to(edo_node *node) {
    accounts.payer = node;
    choose_way();
}

void edo__accounts_allow_refusals(void) {
    accounts.may_refuse = true;
    choose_way();
}

EDO__INLINE enum edo__charge ask(edo_node *node, const void *old, size_t size) {
    if (EDO__UNLIKELY(accounts.payer) || (old && edo__block_shrinks(old, size)))
        return EDO__COUNTED;
    if (accounts.may_refuse) return edo__runs_out(node, EDO__MEMORY) ? EDO__REFUSED : EDO__COUNTED;
    edo__count_call(&node->account.requests);
    return EDO__COUNTED;
}

enum edo__charge edo__account_ask(const void *old, size_t size) {
    edo_node *node = payer();
    return node ? ask(node, old, size) : EDO__UNCOUNTED;
}

static enum edo__allocation_kind kind_of(const void *caller) {
    return edo__is_in_executable(caller) ? EDO__FALLIBLE : edo__allocation_kind_of(caller);
}

/* asprintf may grow its block for the terminator. glibc's allocator always has room for that, and
 * glibc 2.36 writes it even if the realloc has failed. */
static bool adds_terminator(const void *old, size_t size, const void *caller) {
    return old && !edo__is_in_executable(caller) && !edo__is_program_code(caller) &&
           edo__block_shrinks(old, size - 1);
}

enum edo__charge edo__account_ask_malloc(const void *old, size_t size, const void *caller) {
    edo_node *node = payer();
    if (!node || edo__malloc_watch == EDO__BY_NOBODY || edo__in_own_malloc) return EDO__UNCOUNTED;
    enum edo__allocation_kind kind = kind_of(caller);
    if (kind == EDO__FALLIBLE && !adds_terminator(old, size, caller)) return ask(node, old, size);
    return kind == EDO__INTERNAL ? EDO__UNCOUNTED : EDO__COUNTED;
}

static void add_uncounted(const void *block) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (block && __lsan_ignore_object && accounts.open && sim_task)
        insert(sim_task->node, block, 0);
}

void edo__account_add(enum edo__charge charge, const void *block, size_t size, const void *caller) {
    assert(charge != EDO__REFUSED);
    if (charge == EDO__UNCOUNTED) {
        add_uncounted(block);
        return;
    }
    edo_node *node = payer();
    assert(node);
    /* Whether the host has room for a large block must not decide the run. */
    if (!block && (size > EDO__MAX_ALLOCATION || !passes_budget(node, size))) return;
    count(node, block, size, caller);
    enforce_budget(node, caller);
}

void edo__account_remove(const void *block) {
    if (EDO__UNLIKELY(!accounts.open)) return;
    if (EDO__UNLIKELY(edo__malloc_watch == EDO__BY_SANITIZER)) unlist(*edo__block_link(block));
    edo__block_forget(block);
}

void edo__account_name_caller(const void *block, const void *caller) {
    const edo_node *node = payer();
    struct edo__block *record = node ? *edo__block_link(block) : NULL;
    if (record && record->total == node->account.bytes && !node->options.memory_budget)
        record->origin.caller = caller;
}

void edo__account_add_stack(edo_node *node, const void *name) {
    if (!accounts.open) return;
    count(node, name, STACK_BYTES, __builtin_return_address(0));
    enforce_budget(node, __builtin_return_address(0));
}

/* ---- Mappings ---- */

static uintptr_t whole_pages(size_t size) {
    return size + -size % (size_t)getpagesize();
}

static void insert_mapping(const struct mapping *like, uintptr_t start, uintptr_t end) {
    edo_node *node = like->node;
    struct mapping *mapping = edo__sim_alloc(sizeof *mapping);
    *mapping = (struct mapping){.node = node,
                                .origin = like->origin,
                                .by_command = like->by_command,
                                .is_fixed = like->is_fixed};
    edo__range_add(&accounts.mappings, &mapping->range, start, end);
    edo__list_push(&node->account.mappings, &mapping->link);
    *node->account.bytes += size_of(mapping);
}

static void forget_mapping(struct mapping *mapping) {
    assert(*mapping->node->account.bytes >= size_of(mapping));
    *mapping->node->account.bytes -= size_of(mapping);
    edo__range_remove(&accounts.mappings, &mapping->range);
    edo__list_remove(&mapping->link);
    edo__sim_free(mapping);
}

/* What is left of a mapping on either side keeps its boot and its place. */
bool edo__account_unmap(const void *address, size_t size) {
    if (!accounts.open || size == 0) return false;
    uintptr_t start = (uintptr_t)address, end = start + whole_pages(size);
    bool found = false;
    for (struct edo__range *range; (range = edo__range_first(&accounts.mappings, start, end));) {
        const struct mapping whole = *EDO__CONTAINER(range, struct mapping, range);
        forget_mapping(EDO__CONTAINER(range, struct mapping, range));
        if (whole.range.start < start) insert_mapping(&whole, whole.range.start, start);
        if (end < whole.range.end) insert_mapping(&whole, end, whole.range.end);
        found = true;
    }
    return found;
}

/* Only what the program has surely asked for in order to fill it: not address space that it
 * reserves, a stack, or the arena of its own malloc. */
static bool mapping_counts(int protection, int flags, const void *caller) {
    return (flags & (MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK)) == MAP_ANONYMOUS &&
           protection & PROT_WRITE && edo__malloc_watch != EDO__BY_NOBODY && payer() &&
           edo__is_program_code(caller);
}

static bool is_fixed_at(const void *address, size_t size) {
    uintptr_t start = (uintptr_t)address;
    const struct edo__range *range = edo__range_first(&accounts.mappings, start, start + 1);
    return !range || start + size > range->start + whole_pages(range->end - range->start) ||
           EDO__CONTAINER(range, struct mapping, range)->is_fixed;
}

static void add_mapping(const void *address, size_t size, bool is_fixed, const void *caller) {
    edo_node *node = payer();
    EDO__COUNT_WORK(MAPPING, 1);
    struct mapping like = {.node = node,
                           .origin = origin_for(node, caller),
                           .by_command = edo__is_in_own_library(caller),
                           .is_fixed = is_fixed};
    insert_mapping(&like, (uintptr_t)address, (uintptr_t)address + size);
    enforce_budget(node, caller);
}

bool edo__account_map(const void *address, size_t size, int protection, int flags,
                      const void *caller) {
    bool is_fixed = flags & MAP_FIXED && accounts.open && is_fixed_at(address, size);
    edo__account_unmap(address, size); /* what it replaces, or what went past the hooks */
    if (!mapping_counts(protection, flags, caller)) return true;
    if (!(flags & MAP_FIXED) && edo__account_ask(NULL, size) == EDO__REFUSED) return false;
    add_mapping(address, size, is_fixed, caller);
    return true;
}

void edo__account_remap(const void *old, size_t old_size, const void *address, size_t size,
                        const void *caller) {
    bool counted = edo__account_unmap(old, old_size);
    edo__account_unmap(address, size);
    if (counted && payer()) add_mapping(address, size, false, caller);
}

/* ---- Under a sanitizer ----
 *
 * Its operator new and strdup pass no malloc, and clang's even takes the place of the hooks. So the
 * sanitizer reports each block. ASan also knows the caller. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
EDO__OPTIONAL size_t __asan_get_alloc_stack(void *block, char **frames, size_t size, int *thread);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The first of the frames that ASan gives for a block of each. */
static char *in_realloc, *in_reallocarray;

static void find_realloc(void) {
    void *volatile block = malloc(1);
    block = realloc(block, 2); /* NOLINT(bugprone-suspicious-realloc-usage) */
    if (__asan_get_alloc_stack) __asan_get_alloc_stack(block, &in_realloc, 1, &(int){0});
    block = reallocarray(block, 1, 3);
    if (__asan_get_alloc_stack) __asan_get_alloc_stack(block, &in_reallocarray, 1, &(int){0});
    free(block);
}

static void on_malloc(const volatile void *allocated, size_t size) {
    if (!edo__simulating || edo__in_own_malloc) return;
    void *block = (void *)allocated;
    edo_node *node = payer();
    char *frames[2] = {NULL, NULL};
    if (node && __asan_get_alloc_stack) __asan_get_alloc_stack(block, frames, 2, &(int){0});
    const void *caller = frames[1] ? frames[1] + 1 : __builtin_return_address(0);
    if (!node || (frames[1] && kind_of(caller) == EDO__INTERNAL)) {
        add_uncounted(block);
        return;
    }
    count(node, block, size, caller);
    if (!passes_budget(node, 0)) return;
    bool resizes = frames[0] && (frames[0] == in_realloc || frames[0] == in_reallocarray);
    if (!resizes) kill_for_memory(node, caller);
    accounts.resizing = node;
}

static void on_free(const volatile void *block) {
    if (!edo__simulating || edo__in_own_malloc) return;
    edo__account_remove((const void *)block);
    if (accounts.resizing && accounts.open) enforce_budget(EDO_STEAL(accounts.resizing), NULL);
}

/* ---- Runs and boots ---- */

void edo__accounts_begin(void) {
    accounts = (struct accounts){.open = true};
    edo__blocks_begin();
    edo__allocation_sites_begin();
    /* UBSan alone has the second of these, and no allocator. */
    if (!__sanitizer_get_ownership || !__sanitizer_install_malloc_and_free_hooks) {
        edo__malloc_watch = edo__malloc_is_hooked() ? EDO__BY_HOOKS : EDO__BY_NOBODY;
    } else if (edo__malloc_watch != EDO__BY_SANITIZER) {
        find_realloc();
        __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
        edo__malloc_watch = EDO__BY_SANITIZER;
    }
    choose_way();
}

void edo__accounts_end(void) {
    stop_counting();
}

void edo__account_open(edo_node *node) {
    node->account.bytes = edo__sim_new(sizeof *node->account.bytes);
    edo__list_init(&node->account.blocks);
    edo__list_init(&node->account.mappings);
}

void edo__release_mapping(void *address, size_t size, bool is_fixed) {
    if (is_fixed) /* NOLINTNEXTLINE(cert-err33-c): if it fails, the old pages stay. */
        (void)mmap(address, size, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    else
        munmap(address, size);
}

/* The command may have made one of its pages a guard. */
static void release_block(const struct edo__block *block) {
    char *address = (char *)edo__block_address(block);
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)address % page;
    if (block->size >= skipped + page)
        mprotect(address + skipped, (block->size - skipped) / page * page, PROT_READ | PROT_WRITE);
    free(address);
}

/* Freeing takes the record out of its bucket, since the hook or the sanitizer reports it. */
void edo__account_free_commands(edo_node *node) {
    assert(node->state == EDO__DOWN);
    if (!accounts.open) return;
    const struct edo__hooks *hooks = EDO_STEAL(edo__hooks);
    EDO__LIST_EACH (link, &node->account.mappings) { /* first, since one may lie in a block */
        const struct mapping *mapping = mapping_at(link);
        void *address = (void *)mapping->range.start; /* NOLINT(performance-no-int-to-ptr) */
        if (mapping->by_command) edo__release_mapping(address, size_of(mapping), mapping->is_fixed);
    }
    for (size_t i = 0; i < edo__blocks.bucket_count; i++) {
        for (struct edo__block *block = edo__blocks.buckets[i], *next; block; block = next) {
            next = block->next;
            if (block->by_command && block->total == node->account.bytes) release_block(block);
        }
    }
    edo__hooks = hooks;
}

void edo__account_close(edo_node *node) {
    struct edo__account *account = &node->account;
    while (!edo__list_empty(&account->blocks)) edo__list_pop(&account->blocks);
    while (!edo__list_empty(&account->mappings)) forget_mapping(mapping_at(account->mappings.next));
    if (*account->bytes) account->bytes = edo__sim_new(sizeof *account->bytes);
}

void edo__account_visit(const edo_node *node, void (*visit)(const void *block, bool by_thread)) {
    EDO__LIST_EACH (link, &node->account.blocks) {
        const struct edo__block *record = EDO__CONTAINER(link, struct edo__block, link);
        visit(edo__block_address(record), record->by_thread);
    }
}
