/* Gives each node its own copy of the variables in the section edo_node_local and in shared
 * libraries, by swapping them when the current node changes. */
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/spans.h"
#include "runtime/sim/core/work.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* The linker defines these if the program has such a variable. */
__attribute__((weak, visibility("hidden"))) extern char __start_edo_node_local[],
    __stop_edo_node_local[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static struct locals {
    struct edo__spans spans;
    char *initial;
} locals;

static void add_span(char *start, size_t size) {
    edo__spans_add(&locals.spans, start, size);
}

static char *new_copy(void) {
    return edo__spans_new_copy(&locals.spans, NULL);
}

void edo__locals_begin(edo_node *first) {
    locals = (struct locals){0};
    add_span(__start_edo_node_local,
             (uintptr_t)__stop_edo_node_local - (uintptr_t)__start_edo_node_local);
    edo__find_library_variables(add_span);
    first->domain.locals = locals.spans.all;
    if (!locals.spans.all) return;
    locals.initial = new_copy();
    edo__spans_store(&locals.spans, locals.initial);
}

void edo__locals_add(edo_node *node) {
    if (!locals.spans.all) return;
    node->domain.locals = locals.spans.all;
    node->domain.stored_locals = node->own_locals = new_copy();
    edo__locals_reset(node);
}

void edo__locals_swap(edo_node *node) {
    edo_node *leaving = edo__world.node;
    assert(leaving != node);
    assert(!leaving->domain.stored_locals); /* its variables are the loaded ones */
    assert(node->domain.stored_locals == node->own_locals);
    EDO__COUNT_WORK(BYTE_SWAPPED, locals.spans.size);
    if (!leaving->own_locals) leaving->own_locals = new_copy();
    edo__spans_store(&locals.spans, leaving->own_locals);
    leaving->domain.stored_locals = leaving->own_locals;
    edo__spans_load(&locals.spans, node->own_locals);
    node->domain.stored_locals = NULL;
}

void edo__locals_reset(edo_node *node) {
    assert(!locals.spans.all || (node == edo__world.node) == !node->domain.stored_locals);
    if (node->domain.stored_locals)
        memcpy(node->domain.stored_locals, locals.initial, locals.spans.size);
    else
        edo__spans_load(&locals.spans, locals.initial);
}

void *edo_sim_node_local(edo_node *node, const void *variable) {
    if (!edo__simulating || !node || node == edo__world.node) return (void *)variable;
    struct edo__domain_member first_worker = {.domain = &node->domain,
                                              .thread = &edo__worker_locals_first(node)->variables};
    return edo__member_locate(&first_worker, variable);
}
