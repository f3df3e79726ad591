/* Compares each access with the earlier ones to its word. */
#include "runtime/sim/race/shadow.h"

#include "runtime/sim/race/exempt.h"
#include "runtime/sim/race/order.h"
#include "runtime/sim/race/report.h"
#include "runtime/sim/race/storage.h"

#include <string.h>

enum { KIND = EDO__WRITE | EDO__ATOMIC, KIND_SHIFT = 8, KINDS = 4 };
enum { ALWAYS_RENEWED = 256 }; /* bytes */

/* A word that many tasks share has a list for each kind. An access then looks only at the kinds
 * that it could race with, so that any number of tasks can read it, or add to it atomically. */
struct edo__cell_list {
    edo__cell *cells;
    uint32_t count, capacity;
};

struct edo__cached_page edo__cached_pages[EDO__CACHED_PAGES];

/* For each task, while a list is pruned: the bytes for which it has a later cell. */
static struct pruning {
    uint8_t *covered;
    size_t capacity;
} pruning;

void edo__shadow_begin(void) {
    memset(edo__cached_pages, 0, sizeof edo__cached_pages);
    pruning = (struct pruning){0};
}

EDO__OUTLINED void cache_page(struct edo__cached_page *cached, uintptr_t address) {
    struct edo__page *page = edo__page_at(address);
    if (!page->shadows)
        page->shadows = edo__race_new(EDO__PAGE_SIZE / EDO__WORD * sizeof *page->shadows);
    *cached = (struct edo__cached_page){address | (EDO__PAGE_SIZE - 1), page->shadows};
}

EDO__INLINE union edo__shadow *shadow_of(uintptr_t address) {
    struct edo__cached_page *cached =
        &edo__cached_pages[address / EDO__PAGE_SIZE % EDO__CACHED_PAGES];
    if (EDO__UNLIKELY(cached->last_byte != (address | (EDO__PAGE_SIZE - 1))))
        cache_page(cached, address);
    return &cached->shadows[address % EDO__PAGE_SIZE / EDO__WORD];
}

/* ---- One earlier access ---- */

EDO__INLINE bool conflict(edo__cell a, edo__cell b) {
    return ((a | b) & EDO__WRITE) && !(a & b & EDO__ATOMIC);
}

/* Whether whatever conflicts with the earlier access conflicts with the later one too. */
EDO__INLINE bool stands_for(edo__cell later, edo__cell earlier) {
    return !(earlier & ~later & EDO__WRITE) && !(later & ~earlier & EDO__ATOMIC);
}

static bool is_of_ended_boot(edo__cell cell) {
    const struct edo__race_task *task =
        edo__race_tasks.all[edo__epoch_block_of(edo__cell_epoch(cell)).task];
    return task->node_boots != task->node->boots;
}

/* Returns only if the two may meet after all. */
EDO__OUTLINED void on_unordered_conflict(struct edo__race_task *task, uintptr_t word,
                                         edo__cell earlier, edo__cell later) {
    uintptr_t address = word + (unsigned)__builtin_ctzll(earlier & later & EDO__BYTES);
    if (task->has_only_worker && task->worker &&
        !edo__epoch_block_of(edo__cell_epoch(earlier)).on_pool)
        edo__race_rely_on_worker(task);
    else if (!edo__may_race(address))
        edo__report_race(address, earlier, later);
}

/* Checks two accesses that overlap. Returns what is left of the earlier, or 0. */
EDO__INLINE edo__cell compare(struct edo__race_task *task, uintptr_t word, edo__cell earlier,
                              edo__cell later) {
    uint32_t number = edo__cell_epoch(earlier);
    struct edo__epoch_block block = edo__epoch_block_of(number);
    if (block.task != task->epoch.task) {
        if (block.boot != task->boot) return is_of_ended_boot(earlier) ? 0 : earlier;
        if (!conflict(earlier, later) && !stands_for(later, earlier)) return earlier;
        if (!edo__vector_clock_has(task->clock, (struct edo__epoch){block.task, number})) {
            if (!conflict(earlier, later)) return earlier;
            on_unordered_conflict(task, word, earlier, later);
        }
    }
    if (!stands_for(later, earlier)) return earlier;
    earlier &= ~(later & EDO__BYTES);
    return earlier & EDO__BYTES ? earlier : 0;
}

/* Returns how many cells are left. Those that `later` can be merged with are merged into it. */
EDO__INLINE uint32_t compare_all(struct edo__race_task *task, uintptr_t word, edo__cell *cells,
                                 uint32_t count, edo__cell *later) {
    uint32_t kept = 0;
    edo__cell access = *later;
    for (uint32_t i = 0; i < count && cells[i]; i++) {
        edo__cell cell = cells[i];
        cells[i] = 0;
        if ((cell ^ access) <= EDO__BYTES) {
            *later |= cell;
            continue;
        }
        if (cell & access & EDO__BYTES) cell = compare(task, word, cell, access);
        if (cell) cells[kept++] = cell;
    }
    return kept;
}

/* ---- Words with lists ---- */

/* Leaves one cell for each byte and task. */
static void prune(struct edo__cell_list *list) {
    EDO__RACE_MAKE_ROOM(pruning.covered, pruning.capacity, edo__race_tasks.count);
    for (edo__cell *cell = list->cells + list->count; cell-- > list->cells;) {
        uint8_t *covered = &pruning.covered[edo__epoch_block_of(edo__cell_epoch(*cell)).task];
        *cell &= ~(edo__cell)*covered;
        *covered |= (uint8_t)*cell;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        edo__cell cell = list->cells[i];
        pruning.covered[edo__epoch_block_of(edo__cell_epoch(cell)).task] = 0;
        if ((cell & EDO__BYTES) && !is_of_ended_boot(cell)) list->cells[kept++] = cell;
    }
    list->count = kept;
}

static void make_room(struct edo__cell_list *list) {
    if (list->count > 0) prune(list);
    if (2 * list->count < list->capacity) return;
    uint32_t capacity = EDO__MAX(2 * list->capacity, 8);
    edo__cell *cells = edo__race_new(capacity * sizeof *cells);
    if (list->count > 0) memcpy(cells, list->cells, list->count * sizeof *cells);
    edo__race_delete(list->cells, list->capacity * sizeof *cells);
    list->cells = cells;
    list->capacity = capacity;
}

static void append(union edo__shadow *shadow, edo__cell cell) {
    size_t kind = (cell & KIND) >> KIND_SHIFT;
    struct edo__cell_list *list = &shadow->lists[kind];
    if (list->count > 0 && (list->cells[list->count - 1] ^ cell) <= EDO__BYTES)
        cell |= list->cells[--list->count];
    if (list->count == list->capacity) make_room(list);
    list->cells[list->count++] = cell;
    if (kind < EDO__COUNT(shadow->latest)) shadow->latest[kind] = cell;
}

EDO__OUTLINED void make_lists(union edo__shadow *shadow, edo__cell later) {
    union edo__shadow before = *shadow;
    *shadow = (union edo__shadow){0};
    shadow->mark = EDO__HAS_LISTS;
    shadow->lists = edo__race_new(KINDS * sizeof *shadow->lists);
    for (size_t i = 0; i < EDO__CELLS; i++) append(shadow, before.cells[i]);
    append(shadow, later);
}

EDO__OUTLINED void compare_with_lists(struct edo__race_task *task, uintptr_t word,
                                      union edo__shadow *shadow, edo__cell later) {
    for (edo__cell kind = 0; kind < KINDS; kind++) {
        struct edo__cell_list *list = &shadow->lists[kind];
        if (conflict(kind << KIND_SHIFT, later))
            list->count = compare_all(task, word, list->cells, list->count, &later);
    }
    append(shadow, later);
}

static void clear(union edo__shadow *shadow) {
    if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS)) {
        for (const struct edo__cell_list *list = shadow->lists; list < shadow->lists + KINDS;
             list++)
            edo__race_delete(list->cells, list->capacity * sizeof *list->cells);
        edo__race_delete(shadow->lists, KINDS * sizeof *shadow->lists);
    }
    *shadow = (union edo__shadow){0};
}

/* ---- Accesses ---- */

EDO__INLINE void access_word(struct edo__race_task *task, uintptr_t word, union edo__shadow *shadow,
                             edo__cell later) {
    if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS)) {
        compare_with_lists(task, word, shadow, later);
        return;
    }
    uint32_t kept = compare_all(task, word, shadow->cells, EDO__CELLS, &later);
    if (EDO__LIKELY(kept < EDO__CELLS))
        shadow->cells[kept] = later;
    else
        make_lists(shadow, later);
}

/* Without its bytes. */
EDO__INLINE edo__cell cell_for(const struct edo__race_task *task, unsigned kind, uint32_t site) {
    return (edo__cell)task->epoch.number << EDO__EPOCH_SHIFT | site << EDO__RACE_SITE_SHIFT | kind;
}

void edo__shadow_access(struct edo__race_task *task, uintptr_t address, size_t size, unsigned kind,
                        uint32_t site) {
    if (edo__is_thread_local(address)) return;
    edo__cell cell = cell_for(task, kind, site);
    for (uintptr_t end = address + size; address < end; address += EDO__WORD) {
        unsigned bytes = EDO__BYTES << address % EDO__WORD & EDO__BYTES;
        address -= address % EDO__WORD;
        if (end - address < EDO__WORD) bytes &= (1U << (end - address)) - 1;
        access_word(task, address, shadow_of(address), cell | bytes);
    }
}

void edo__shadow_plain_access(struct edo__race_task *task, uintptr_t address, size_t size,
                              unsigned kind, const void *pc) {
    if (EDO__UNLIKELY(edo__is_thread_local(address))) {
        if (size == sizeof(void *)) edo__race_rely_on_worker(task);
        return;
    }
    uint32_t site = edo__race_site_of(task, pc, NULL, size);
    size_t offset = address % EDO__WORD;
    if (EDO__LIKELY(offset + size <= EDO__WORD))
        access_word(task, address - offset, shadow_of(address),
                    cell_for(task, kind, site) | ((1U << size) - 1) << offset);
    else
        edo__shadow_access(task, address, size, kind, site);
}

/* ---- Whole objects, which begin and end with a word ---- */

struct renewal {
    struct edo__race_task *task;
    edo__cell cell;
    bool checked;
};

EDO__INLINE bool is_used(const union edo__shadow *shadow) {
    return shadow->cells[0] || shadow->mark;
}

EDO__INLINE void renew_word(const struct renewal *renewal, uintptr_t word,
                            union edo__shadow *shadow) {
    if (is_used(shadow)) {
        if (renewal->checked) access_word(renewal->task, word, shadow, renewal->cell);
        clear(shadow);
    }
    shadow->cells[0] = renewal->cell;
}

static void renew_used_words(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg) {
    for (uintptr_t word = start; page->shadows && word < end; word += EDO__WORD) {
        union edo__shadow *shadow = &page->shadows[word % EDO__PAGE_SIZE / EDO__WORD];
        if (is_used(shadow)) renew_word(arg, word, shadow);
    }
}

void edo__shadow_renew(struct edo__race_task *task, uintptr_t start, uintptr_t end, uint32_t site) {
    struct renewal renewal = {task, cell_for(task, EDO__WRITE, site) | EDO__BYTES, true};
    uintptr_t word = start - start % EDO__WORD;
    for (; word < end && word < start + ALWAYS_RENEWED; word += EDO__WORD)
        renew_word(&renewal, word, shadow_of(word));
    if (word < end) edo__pages_visit(word, end, renew_used_words, &renewal);
}

void edo__shadow_take_over(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                           uint32_t site) {
    struct renewal renewal = {task, cell_for(task, EDO__WRITE, site) | EDO__BYTES, false};
    edo__pages_visit(start, end, renew_used_words, &renewal);
}

void edo__shadow_clear(struct edo__page *page, uintptr_t start, uintptr_t end) {
    for (uintptr_t word = start - start % EDO__WORD; page->shadows && word < end; word += EDO__WORD)
        clear(&page->shadows[word % EDO__PAGE_SIZE / EDO__WORD]);
}
