/* Gives each node its own copy of the variables in the section edo_node_local, by swapping them
 * when the turn passes from one node to another. */
#include "runtime/sim/memory.h"
#include "runtime/sim/node.h"

#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* The linker defines these if the program has such a variable. */
__attribute__((weak, visibility("hidden"))) extern char __start_edo_node_local[],
    __stop_edo_node_local[];
__attribute__((weak, visibility("default"))) void
__asan_unpoison_memory_region(const volatile void *start, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define LOCALS __start_edo_node_local
#define SIZE ((size_t)((uintptr_t)__stop_edo_node_local - (uintptr_t)LOCALS))

static char *initial;

/* The copy lies as the original does within a cache line, which keeps its variables aligned. */
static char *room_for_copy(void) {
    char *room = edo__sim_alloc(SIZE + EDO__CACHE_LINE);
    return room + ((uintptr_t)LOCALS - (uintptr_t)room) % EDO__CACHE_LINE;
}

void edo__locals_begin(edo_node *first) {
    if (SIZE == 0) return;
    /* A library that was built with ASan brings red zones between its variables. */
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(LOCALS, SIZE);
    initial = memcpy(room_for_copy(), LOCALS, SIZE);
    edo__locals_add(first);
    first->domain.stored_locals = NULL;
}

void edo__locals_add(edo_node *node) {
    if (SIZE == 0) return;
    node->domain.locals = LOCALS;
    node->domain.locals_size = SIZE;
    node->domain.stored_locals = node->own_locals = room_for_copy();
    edo__locals_reset(node);
}

void edo__locals_swap(edo_node *node) {
    edo_node *leaving = edo__world.node;
    leaving->domain.stored_locals = memcpy(leaving->own_locals, LOCALS, SIZE);
    memcpy(LOCALS, node->own_locals, SIZE);
    node->domain.stored_locals = NULL;
}

void edo__locals_reset(edo_node *node) {
    if (SIZE > 0) memcpy(edo__domain_locate(&node->domain, LOCALS), initial, SIZE);
}

void *edo_sim_node_local(edo_node *node, const void *variable) {
    void *address = (void *)variable;
    return edo__simulating && node ? edo__domain_locate(&node->domain, address) : address;
}
