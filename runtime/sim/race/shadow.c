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
    if (!page->shadow) page->shadow = edo__race_new(sizeof *page->shadow);
    *cached = (struct edo__cached_page){address | (EDO__PAGE_SIZE - 1), page->shadow};
}

EDO__INLINE struct edo__page_shadow *shadow_of_page(uintptr_t address) {
    struct edo__cached_page *cached =
        &edo__cached_pages[address / EDO__PAGE_SIZE % EDO__CACHED_PAGES];
    if (EDO__UNLIKELY(cached->last_byte != (address | (EDO__PAGE_SIZE - 1))))
        cache_page(cached, address);
    return cached->shadow;
}

EDO__INLINE size_t index_of(uintptr_t address) {
    return address % EDO__PAGE_SIZE / EDO__WORD;
}

/* For the words of a range within one page. */
EDO__INLINE uint64_t bits_of(uintptr_t start, uintptr_t end) {
    return UINT64_MAX << index_of(start) & UINT64_MAX >> (63 - index_of(end - 1));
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

EDO__OUTLINED void delete_lists(struct edo__cell_list *lists) {
    for (size_t kind = 0; kind < KINDS; kind++)
        edo__race_delete(lists[kind].cells, lists[kind].capacity * sizeof *lists->cells);
    edo__race_delete(lists, KINDS * sizeof *lists);
}

EDO__INLINE void reset(union edo__shadow *shadow, edo__cell only) {
    if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS)) delete_lists(shadow->lists);
    *shadow = (union edo__shadow){.cells = {only}};
}

EDO__OUTLINED void compare_with_lists(struct edo__race_task *task, uintptr_t word,
                                      union edo__shadow *shadow, edo__cell later) {
    size_t left = 0;
    for (edo__cell kind = 0; kind < KINDS; kind++) {
        struct edo__cell_list *list = &shadow->lists[kind];
        if (list->count > 0 && conflict(kind << KIND_SHIFT, later))
            list->count = compare_all(task, word, list->cells, list->count, &later);
        left += list->count;
    }
    if (left == 0)
        reset(shadow, later);
    else
        append(shadow, later);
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

EDO__INLINE void access_bytes(struct edo__race_task *task, uintptr_t address, size_t size,
                              edo__cell cell) {
    struct edo__page_shadow *page = shadow_of_page(address);
    page->touched |= UINT64_C(1) << index_of(address);
    access_word(task, address - address % EDO__WORD, &page->words[index_of(address)],
                cell | ((1U << size) - 1) << address % EDO__WORD);
}

/* Whole words of one page. Neighbours mostly have one history of a cell or two, and then one
 * outcome. */
static void access_words(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                         edo__cell cell) {
    struct edo__page_shadow *page = shadow_of_page(start);
    page->touched |= bits_of(start, end);
    edo__cell before[2] = {0}, after[2] = {cell};
    for (union edo__shadow *shadow = &page->words[index_of(start)]; start < end;
         start += EDO__WORD, shadow++) {
        edo__cell first = shadow->cells[0], second = shadow->cells[1], third = shadow->cells[2];
        if (((first ^ before[0]) | (second ^ before[1]) | third) == 0) {
            shadow->cells[0] = after[0];
            shadow->cells[1] = after[1];
            continue;
        }
        access_word(task, start, shadow, cell);
        if (third || shadow->cells[2]) continue;
        before[0] = first, before[1] = second;
        after[0] = shadow->cells[0], after[1] = shadow->cells[1];
    }
}

static uintptr_t end_in_page(uintptr_t start, uintptr_t end) {
    return EDO__MIN(end, (start | (EDO__PAGE_SIZE - 1)) + 1);
}

void edo__shadow_access(struct edo__race_task *task, uintptr_t address, size_t size, unsigned kind,
                        uint32_t site) {
    if (edo__is_thread_local(address)) return;
    edo__cell cell = cell_for(task, kind, site);
    for (uintptr_t end = address + size, next = 0; address < end; address = next) {
        if (address % EDO__WORD == 0 && end - address >= EDO__WORD) {
            next = end_in_page(address, end - end % EDO__WORD);
            access_words(task, address, next, cell | EDO__BYTES);
        } else {
            next = EDO__MIN(end, (address | (EDO__WORD - 1)) + 1);
            access_bytes(task, address, next - address, cell);
        }
    }
}

/* Compiled for each kind. */
EDO__INLINE void plain_access(struct edo__race_task *task, uintptr_t address, size_t size,
                              unsigned kind, const void *pc) {
    if (EDO__UNLIKELY(edo__is_thread_local(address))) {
        if (size == sizeof(void *)) edo__race_rely_on_worker(task);
        return;
    }
    uint32_t site = edo__race_site_of(task, pc, NULL, size);
    if (EDO__LIKELY(address % EDO__WORD + size <= EDO__WORD))
        access_bytes(task, address, size, cell_for(task, kind, site));
    else
        edo__shadow_access(task, address, size, kind, site);
}

void edo__shadow_read(struct edo__race_task *task, uintptr_t address, size_t size, const void *pc) {
    plain_access(task, address, size, EDO__READ, pc);
}

void edo__shadow_write(struct edo__race_task *task, uintptr_t address, size_t size,
                       const void *pc) {
    plain_access(task, address, size, EDO__WRITE, pc);
}

/* ---- Whole objects, which begin and end with a word ---- */

struct renewal {
    struct edo__race_task *task;
    edo__cell cell;
};

/* The words that nothing has touched hold at most the start of this object's life. */
EDO__INLINE void renew_words(const struct renewal *renewal, struct edo__page_shadow *page,
                             uintptr_t start, uint64_t words) {
    struct edo__race_task *task = renewal->task;
    uint32_t passed = task->epoch.number; /* the epoch of the last cell that did */
    for (uint64_t left = words & page->touched; left; left &= left - 1) {
        size_t index = (size_t)__builtin_ctzll(left);
        uintptr_t word = start - start % EDO__PAGE_SIZE + index * EDO__WORD;
        union edo__shadow *shadow = &page->words[index];
        if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS)) {
            compare_with_lists(task, word, shadow, renewal->cell);
            continue;
        }
        for (const edo__cell *cell = shadow->cells; cell < shadow->cells + EDO__CELLS && *cell;
             cell++) {
            if (edo__cell_epoch(*cell) != passed) compare(task, word, *cell, renewal->cell);
            passed = edo__cell_epoch(*cell);
        }
    }
    page->touched &= ~words;
    for (; words; words &= words - 1) reset(&page->words[__builtin_ctzll(words)], renewal->cell);
}

static void renew_touched(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg) {
    uint64_t words = page->shadow ? page->shadow->touched & bits_of(start, end) : 0;
    if (words) renew_words(arg, page->shadow, start, words);
}

void edo__shadow_renew(struct edo__race_task *task, uintptr_t start, uintptr_t end, uint32_t site) {
    struct renewal renewal = {task, cell_for(task, EDO__WRITE, site) | EDO__BYTES};
    start -= start % EDO__WORD;
    for (uintptr_t limit = EDO__MIN(end, start + ALWAYS_RENEWED), next = 0; start < limit;
         start = next) {
        next = end_in_page(start, limit);
        renew_words(&renewal, shadow_of_page(start), start, bits_of(start, next));
    }
    if (start < end) edo__pages_visit(start, end, renew_touched, &renewal);
}

static void take_over_used(struct edo__page *page, uintptr_t start, uintptr_t end, void *cell) {
    for (uintptr_t word = start; page->shadow && word < end; word += EDO__WORD) {
        union edo__shadow *shadow = &page->shadow->words[index_of(word)];
        if (shadow->cells[0] || shadow->mark) reset(shadow, *(edo__cell *)cell);
    }
}

void edo__shadow_take_over(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                           uint32_t site) {
    edo__cell cell = cell_for(task, EDO__WRITE, site) | EDO__BYTES;
    edo__pages_visit(start, end, take_over_used, &cell);
}

void edo__shadow_clear(struct edo__page *page, uintptr_t start, uintptr_t end) {
    if (!page->shadow) return;
    page->shadow->touched &= ~bits_of(start, end);
    union edo__shadow *last = &page->shadow->words[index_of(end - 1)];
    for (union edo__shadow *shadow = &page->shadow->words[index_of(start)]; shadow <= last;
         shadow++)
        reset(shadow, 0);
}
