/* Keeps LeakSanitizer from reporting the memory of nodes that go down.
 *
 * Following pointers from a crashed node's stacks is not enough. Its next boot may overwrite the
 * only pointer to a block, for example in a struct of the test's, so the blocks in its account
 * are also ignored one by one. */
#include "runtime/sim/core/leaks.h"

#include "runtime/util/alloc.h"
#include "runtime/util/sanitizers.h"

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
    struct root *root = count ? edo__alloc_uncounted(sizeof *root + count * sizeof *words) : NULL;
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
    if (__lsan_ignore_object && start) keep_reachable(start, (const char *)start + size);
}

void edo__leaks_ignore(const void *pointer) {
    edo__leaks_ignore_all((const void *)&pointer, sizeof pointer);
}

void edo__leaks_node_exits(edo_node *node) {
    if (__lsan_ignore_object) keep_variables_reachable(&node->domain);
}

/* It may be a stack's name, or another thread may have freed it. */
static void ignore_block(const void *block, bool by_thread) {
    if (__sanitizer_get_ownership(block)) __lsan_ignore_object(block);
}

static void ignore_if_by_thread(const void *block, bool by_thread) {
    if (by_thread) ignore_block(block, true);
}

void edo__leaks_node_crashes(edo_node *node) {
    if (!__lsan_ignore_object) return;
    keep_variables_reachable(&node->domain);
    EDO__LIST_EACH (link, &node->domain.tasks) {
        const edo_task *task = EDO__CONTAINER(link, struct edo__domain_member, link)->task;
        keep_reachable(task, task + 1);
        if (edo__task_started(task)) keep_reachable(task->fiber.sp, task->fiber.stack);
    }
    edo__account_visit(node, node->index > 0 ? ignore_block : ignore_if_by_thread);
}
