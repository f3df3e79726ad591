/* Gives each node its own copy of the variables in the section edo_node_local and in shared
 * libraries, by swapping them when the current node changes.
 *
 * A small span is copied out and in. Of a large one only the ends are, and the pages between them
 * move through the page table, where those that were never touched cost nothing. */
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/pages.h"
#include "runtime/sim/core/spans.h"
#include "runtime/sim/core/work.h"
#include "runtime/util/sanitizers.h"

#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* The linker defines these if the program has such a variable. */
__attribute__((weak, visibility("hidden"))) extern char __start_edo_node_local[],
    __stop_edo_node_local[];
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* From about this size on, moving a span's pages out and in is quicker than copying them. */
enum { LARGE = 256 << 10 };

/* Bytes that are swapped in one way, or reset in one way. The spans are cut up for each purpose. */
struct piece {
    char *start;
    size_t size, offset; /* in a copy */
    bool moves;          /* it is whole pages */
    const char *initial; /* NULL for whole pages of zeros */
};

struct pieces {
    struct piece *all;
    size_t count, capacity;
};

static struct locals {
    struct edo__spans spans;
    struct pieces swapped, initial;
    size_t page_size;
    size_t work;       /* of a swap, as so many bytes copied */
    bool has_moves;    /* so each copy is a mapping */
    bool is_anonymous; /* the pages that move are no longer the loader's */
} locals;

/* ---- Cutting the spans up ---- */

static bool is_zero_page(const char *page) {
    return page[0] == 0 && memcmp(page, page + 1, locals.page_size - 1) == 0;
}

/* It is part of the latest span. */
static struct piece *add_piece(struct pieces *pieces, char *start, const char *end, bool moves) {
    const struct edo__span *span = &locals.spans.all[locals.spans.count - 1];
    assert(start < end);
    EDO__MAKE_ROOM(pieces->all, pieces->capacity, pieces->count);
    pieces->all[pieces->count] = (struct piece){
        start, (size_t)(end - start), span->offset + (size_t)(start - span->start), moves, NULL};
    return &pieces->all[pieces->count++];
}

static void add_initial(char *start, const char *end, bool is_zero) {
    struct piece *piece = add_piece(&locals.initial, start, end, false);
    if (!is_zero) piece->initial = memcpy(edo__sim_alloc(piece->size), start, piece->size);
}

static void add_copied(char *start, const char *end) {
    if (start == end) return;
    locals.work += add_piece(&locals.swapped, start, end, false)->size;
    add_initial(start, end, false);
}

static void add_moved(char *start, const char *end) {
    add_piece(&locals.swapped, start, end, true);
    locals.work += LARGE / 4;
    locals.has_moves = true;
    for (char *at = start; start < end; start = at) {
        bool is_zero = is_zero_page(start);
        do at += locals.page_size;
        while (at < end && is_zero_page(at) == is_zero);
        add_initial(start, at, is_zero);
    }
}

static void add_span(char *start, size_t size) {
    if (size == 0) return;
    char *end = start + size;
    if (size < LARGE) {
        edo__spans_add(&locals.spans, start, size);
        add_copied(start, end);
        return;
    }
    locals.spans.size += ((uintptr_t)start - locals.spans.size) % locals.page_size;
    edo__spans_add(&locals.spans, start, size);
    char *first_page = start + -(uintptr_t)start % locals.page_size;
    char *last_page = end - (uintptr_t)end % locals.page_size;
    add_copied(start, first_page);
    add_moved(first_page, last_page);
    add_copied(last_page, end);
}

/* ---- Copies ---- */

/* Zeroed. */
static char *new_copy(void) {
    if (!locals.has_moves) return edo__spans_new_copy(&locals.spans, NULL);
    char *copy = edo__pages_map(NULL, locals.spans.size);
    if (__lsan_register_root_region) __lsan_register_root_region(copy, locals.spans.size);
    return copy;
}

/* The loader's pages lie in several mappings, which no one call can move. So the first swap, which
 * takes the test's variables to a new copy, copies those that are in use and replaces them all. */
static void store_from_file(const struct piece *piece, char *zeroed) {
    for (size_t at = 0; at < piece->size; at += locals.page_size) {
        if (!is_zero_page(piece->start + at))
            memcpy(zeroed + at, piece->start + at, locals.page_size);
    }
    edo__pages_map(piece->start, piece->size);
}

static void exchange(const struct piece *piece, char *out, char *in) {
    if (!piece->moves) {
        memcpy(out, piece->start, piece->size);
        memcpy(piece->start, in, piece->size);
        return;
    }
    if (locals.is_anonymous)
        edo__pages_move(out, piece->start, piece->size);
    else
        store_from_file(piece, out);
    edo__pages_move(piece->start, in, piece->size);
}

void edo__locals_swap(edo_node *node) {
    edo_node *leaving = edo__world.node;
    assert(leaving != node);
    assert(!leaving->domain.stored_locals); /* its variables are the loaded ones */
    assert(node->domain.stored_locals == node->own_locals);
    assert(locals.is_anonymous || !leaving->own_locals);
    EDO__COUNT_WORK(BYTE_SWAPPED, locals.work);
    if (!leaving->own_locals) leaving->own_locals = new_copy();
    for (size_t i = 0; i < locals.swapped.count; i++) {
        const struct piece *piece = &locals.swapped.all[i];
        exchange(piece, leaving->own_locals + piece->offset, node->own_locals + piece->offset);
    }
    locals.is_anonymous = true;
    leaving->domain.stored_locals = leaving->own_locals;
    node->domain.stored_locals = NULL;
}

void edo__locals_reset(edo_node *node) {
    char *stored = node->domain.stored_locals;
    assert(!locals.spans.all || (node == edo__world.node) == !stored);
    assert(!locals.spans.all || stored ||
           locals.is_anonymous); /* or cleared pages are the file's */
    for (size_t i = 0; i < locals.initial.count; i++) {
        const struct piece *piece = &locals.initial.all[i];
        char *place = stored ? stored + piece->offset : piece->start;
        if (piece->initial)
            memcpy(place, piece->initial, piece->size);
        else
            edo__pages_clear(place, piece->size);
    }
}

void edo__locals_begin(edo_node *first) {
    locals = (struct locals){.page_size = (size_t)getpagesize()};
    add_span(__start_edo_node_local,
             (uintptr_t)__stop_edo_node_local - (uintptr_t)__start_edo_node_local);
    edo__find_library_variables(add_span);
    first->domain.locals = locals.spans.all;
}

void edo__locals_add(edo_node *node) {
    if (!locals.spans.all) return;
    node->domain.locals = locals.spans.all;
    node->domain.stored_locals = node->own_locals = new_copy();
    edo__locals_reset(node);
}

void edo__locals_end(void) {
    edo_node *node = NULL;
    for (size_t i = 0; locals.has_moves && (node = edo_sim_node_at(i)); i++) {
        if (!node->own_locals) continue;
        if (__lsan_unregister_root_region)
            __lsan_unregister_root_region(node->own_locals, locals.spans.size);
        edo__pages_unmap(node->own_locals, locals.spans.size);
    }
}

void *edo_sim_node_local(edo_node *node, const void *variable) {
    if (!edo__simulating || !node || node == edo__world.node) return (void *)variable;
    struct edo__domain_member first_worker = {.domain = &node->domain,
                                              .thread = &edo__worker_locals_first(node)->variables};
    return edo__member_locate(&first_worker, variable);
}
