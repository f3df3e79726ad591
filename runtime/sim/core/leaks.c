/* Keeps LeakSanitizer from reporting the memory of nodes that go down.
 *
 * Following pointers from a crashed node's stacks is not enough. Its next boot may overwrite the
 * only pointer to a block, for example in a struct of the test's, so the blocks that it allocated
 * are also tracked and ignored one by one. */
#include "runtime/sim/core/leaks.h"

#include "runtime/sim/core/memory.h"
#include "runtime/util/sanitizers.h"

#include <stdlib.h>

/* ---- By who allocated it ---- */

/* The key is the block's address inverted, or the checker would take it for a pointer. */
struct allocation {
    struct edo__entry entry;
    struct edo__list link; /* in its node's list */
};

static struct edo__table allocations;
/* False also while this file allocates. Volatile, since compilers assume that malloc reads no
 * variable of the program's. */
static volatile bool tracking;

static void forget(struct allocation *allocation) {
    tracking = false;
    edo__table_remove(&allocations, &allocation->entry);
    edo__list_remove(&allocation->link);
    edo__sim_free(allocation);
    tracking = true;
}

static void on_malloc(const volatile void *block, size_t size) {
    if (!edo__simulating || !tracking || !edo__world.sim_task) return;
    if (edo__world.node->index == 0 && !edo__world.sim_task->thread) return;
    tracking = false;
    struct allocation *allocation = edo__sim_alloc(sizeof *allocation);
    edo__table_add(&allocations, &allocation->entry, ~(uintptr_t)block);
    edo__list_push(&edo__world.node->allocations, &allocation->link);
    tracking = true;
}

static void on_free(const volatile void *block) {
    if (!edo__simulating || !tracking) return;
    struct edo__entry *entry = edo__table_find(&allocations, ~(uintptr_t)block);
    if (entry) forget(EDO__CONTAINER(entry, struct allocation, entry));
}

void edo__leaks_begin(void) {
    static bool hooked;
    if (!__lsan_ignore_object || !__sanitizer_install_malloc_and_free_hooks) return;
    if (!hooked) __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
    allocations = (struct edo__table){0};
    hooked = tracking = true;
}

void edo__leaks_end(void) {
    tracking = false;
}

static void release_allocations(edo_node *node, bool ignore) {
    while (!edo__list_empty(&node->allocations)) {
        struct allocation *allocation =
            EDO__CONTAINER(node->allocations.next, struct allocation, link);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const void *block = (const void *)~allocation->entry.key;
        /* Another thread may have freed it. */
        if (ignore && __sanitizer_get_ownership(block)) __lsan_ignore_object(block);
        forget(allocation);
    }
}

/* ---- By what points to it ---- */

/* Leaves a copy for the checker to follow pointers from, for as long as the process lives. Word by
 * word and unchecked, since a stack has red zones. */
__attribute__((no_sanitize_address)) static void keep_reachable(const void *start,
                                                                const void *end) {
    const volatile uintptr_t *words = (const void *)((const char *)start + -(uintptr_t)start % 8);
    size_t count = words < (const uintptr_t *)end ? (size_t)((const uintptr_t *)end - words) : 0;
    static struct root {
        struct root *next;
        uintptr_t words[];
    } *volatile roots;
    struct root *root = count ? malloc(sizeof *root + count * sizeof *words) : NULL;
    if (!root) return;
    for (size_t i = 0; i < count; i++) root->words[i] = words[i];
    root->next = roots;
    roots = root;
}

static void keep_variables_reachable(const struct edo__domain *domain) {
    for (const struct edo__span *span = domain->locals; span && span->size; span++) {
        const char *start = edo__domain_locate(domain, span->start);
        keep_reachable(start, start + span->size);
    }
}

void edo__leaks_ignore_all(const void *start, size_t size) {
    if (tracking && start) keep_reachable(start, (const char *)start + size);
}

void edo__leaks_ignore(const void *pointer) {
    edo__leaks_ignore_all((const void *)&pointer, sizeof pointer);
}

void edo__leaks_node_exits(edo_node *node) {
    if (!tracking) return;
    keep_variables_reachable(&node->domain);
    release_allocations(node, false);
}

void edo__leaks_node_crashes(edo_node *node) {
    if (!tracking) return;
    keep_variables_reachable(&node->domain);
    EDO__LIST_EACH (link, &node->domain.tasks) {
        const edo_task *task = EDO__CONTAINER(link, struct edo__domain_member, link)->task;
        keep_reachable(task, task + 1);
        if (edo__task_started(task)) keep_reachable(task->fiber.sp, task->fiber.stack);
    }
    release_allocations(node, true);
}
