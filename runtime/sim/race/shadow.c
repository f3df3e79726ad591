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
    struct edo__cached_page *cached = edo__cached_page_for(address);
    if (EDO__UNLIKELY(cached->last_byte != (address | (EDO__PAGE_SIZE - 1))))
        cache_page(cached, address);
    return cached->shadow;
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
    return edo__race_tasks.ended_boots[edo__epoch_block_of(edo__cell_epoch(cell)).boot];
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

enum relation {
    APART,   /* the earlier stays */
    BEFORE,  /* it gives way, if the later stands for it */
    EXPIRED, /* its boot has ended */
};

/* Checks two accesses that overlap. */
EDO__INLINE enum relation compare(struct edo__race_task *task, uintptr_t word, edo__cell earlier,
                                  edo__cell later) {
    uint32_t number = edo__cell_epoch(earlier);
    struct edo__epoch_block block = edo__epoch_block_of(number);
    if (block.task == task->epoch.task) return BEFORE;
    if (block.boot != task->boot) return is_of_ended_boot(earlier) ? EXPIRED : APART;
    if (!conflict(earlier, later) && !stands_for(later, earlier)) return APART;
    if (edo__vector_clock_has(task->clock, (struct edo__epoch){block.task, number})) return BEFORE;
    if (!conflict(earlier, later)) return APART;
    on_unordered_conflict(task, word, earlier, later);
    return BEFORE;
}

/* ---- Words with lists ---- */

/* Takes out the cells that `later` replaces. */
static void compare_with_list(struct edo__race_task *task, uintptr_t word,
                              struct edo__cell_list *list, edo__cell later) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        edo__cell cell = list->cells[i];
        enum relation relation =
            cell & later & EDO__BYTES ? compare(task, word, cell, later) : APART;
        if (relation == BEFORE && stands_for(later, cell)) cell &= ~(later & EDO__BYTES);
        if (relation != EXPIRED && (cell & EDO__BYTES)) list->cells[kept++] = cell;
    }
    list->count = kept;
}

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
    if (cell & EDO__ATOMIC) return;
    shadow->lower[kind] = (uint32_t)cell;
    shadow->epochs[kind] = edo__cell_epoch(cell);
}

EDO__INLINE edo__cell cell_in(const union edo__shadow *shadow, unsigned lane) {
    return (edo__cell)shadow->epochs[lane] << EDO__EPOCH_SHIFT | shadow->lower[lane];
}

EDO__OUTLINED void make_lists(union edo__shadow *shadow, edo__cell later) {
    union edo__shadow before = *shadow;
    *shadow = (union edo__shadow){0};
    shadow->mark = EDO__HAS_LISTS;
    shadow->lists = edo__race_new(KINDS * sizeof *shadow->lists);
    for (unsigned lane = 0; lane < EDO__CELLS; lane++) append(shadow, cell_in(&before, lane));
    append(shadow, later);
}

EDO__OUTLINED void delete_lists(struct edo__cell_list *lists) {
    for (size_t kind = 0; kind < KINDS; kind++)
        edo__race_delete(lists[kind].cells, lists[kind].capacity * sizeof *lists->cells);
    edo__race_delete(lists, KINDS * sizeof *lists);
}

EDO__INLINE void reset(union edo__shadow *shadow, edo__cell only) {
    if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS)) delete_lists(shadow->lists);
    shadow->lower = (edo__lanes){(uint32_t)only};
    shadow->epochs = (edo__lanes){edo__cell_epoch(only)};
}

EDO__OUTLINED void compare_with_lists(struct edo__race_task *task, uintptr_t word,
                                      union edo__shadow *shadow, edo__cell later) {
    size_t left = 0;
    for (edo__cell kind = 0; kind < KINDS; kind++) {
        struct edo__cell_list *list = &shadow->lists[kind];
        if (list->count > 0 && conflict(kind << KIND_SHIFT, later))
            compare_with_list(task, word, list, later);
        left += list->count;
    }
    if (left == 0)
        reset(shadow, later);
    else
        append(shadow, later);
}

/* ---- Words with lanes ---- */

/* All ones in each lane for which the comparison is true. */
#define WHERE(comparison) ((edo__lanes)(comparison))

EDO__INLINE edo__lanes lanes_of(unsigned bits) {
    return WHERE(((edo__lanes){1, 2, 4, 8} & bits) != 0);
}

/* Those that overlap the access and may be other tasks'. */
EDO__INLINE unsigned lanes_to_check(const struct edo__race_task *task,
                                    const union edo__shadow *shadow, edo__cell later) {
    edo__lanes own = WHERE(task->epoch.number - shadow->epochs < task->epochs_in_a_row);
    edo__lanes apart = WHERE((shadow->lower & (uint32_t)(later & EDO__BYTES)) == 0);
    return edo__lane_bits(own | apart) ^ ((1U << EDO__CELLS) - 1);
}

/* `lower` takes the place of the shadow's. The access replaces what it stands for in the lanes
 * `before` it, and then joins a cell that differs only in its bytes, or takes a free lane. */
EDO__INLINE void add_cell(union edo__shadow *shadow, edo__lanes lower, edo__lanes before,
                          edo__cell later) {
    uint32_t its_lower = (uint32_t)later, its_epoch = edo__cell_epoch(later);
    edo__lanes is_stood_for =
        WHERE(((lower & (~its_lower & EDO__WRITE)) | (~lower & (its_lower & EDO__ATOMIC))) == 0);
    lower &= ~(before & is_stood_for & (its_lower & EDO__BYTES));
    edo__lanes is_free = WHERE((lower & EDO__BYTES) == 0);
    edo__lanes epochs = shadow->epochs & ~is_free;
    edo__lanes is_alike = WHERE((((lower ^ its_lower) >> KIND_SHIFT) | (epochs ^ its_epoch)) == 0);
    unsigned alike = edo__lane_bits(is_alike), fitting = alike ? alike : edo__lane_bits(is_free);
    edo__lanes chosen = lanes_of(fitting & -fitting);
    shadow->lower = (lower & ~is_free) | (chosen & its_lower);
    shadow->epochs = epochs | (chosen & its_epoch);
    if (EDO__UNLIKELY(!fitting)) make_lists(shadow, later);
}

EDO__OUTLINED void compare_with_lanes(struct edo__race_task *task, uintptr_t word,
                                      union edo__shadow *shadow, edo__cell later, unsigned lanes) {
    unsigned apart = 0, expired = 0;
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        enum relation relation = compare(task, word, cell_in(shadow, lane), later);
        apart |= (unsigned)(relation == APART) << lane;
        expired |= (unsigned)(relation == EXPIRED) << lane;
    }
    add_cell(shadow, shadow->lower & ~lanes_of(expired), ~lanes_of(apart), later);
}

/* ---- Accesses ---- */

/* Mostly the task was the last to use the bytes, and there is nothing to check. */
EDO__INLINE void access_word(struct edo__race_task *task, uintptr_t word, union edo__shadow *shadow,
                             edo__cell later) {
    unsigned lanes = lanes_to_check(task, shadow, later);
    if (EDO__UNLIKELY(shadow->mark == EDO__HAS_LISTS))
        compare_with_lists(task, word, shadow, later);
    else if (EDO__UNLIKELY(lanes))
        compare_with_lanes(task, word, shadow, later, lanes);
    else
        add_cell(shadow, shadow->lower, ~(edo__lanes){0}, later);
}

EDO__INLINE bool are_equal(const union edo__shadow *a, const union edo__shadow *b) {
    edo__lanes equal = WHERE((a->lower == b->lower) & (a->epochs == b->epochs));
    return edo__lane_bits(equal) == (1U << EDO__CELLS) - 1;
}

/* Without its bytes. */
EDO__INLINE edo__cell cell_for(const struct edo__race_task *task, unsigned kind, uint32_t site) {
    return (edo__cell)task->epoch.number << EDO__EPOCH_SHIFT | site << EDO__RACE_SITE_SHIFT | kind;
}

EDO__INLINE void access_bytes(struct edo__race_task *task, struct edo__page_shadow *page,
                              uintptr_t address, size_t size, edo__cell cell) {
    page->touched |= edo__word_bit(address);
    access_word(task, address - address % EDO__WORD, &page->words[edo__word_index(address)],
                cell | edo__bytes_of(address, size));
}

/* Whole words of one page. Neighbours mostly have one history, and then one outcome. */
EDO__INLINE void access_words(struct edo__race_task *task, struct edo__page_shadow *page,
                              uintptr_t start, uintptr_t end, edo__cell cell) {
    page->touched |= edo__word_bits(start, end);
    union edo__shadow *shadow = &page->words[edo__word_index(start)];
    while (start < end) {
        const union edo__shadow before = {.lower = shadow->lower, .epochs = shadow->epochs};
        access_word(task, start, shadow, cell);
        const union edo__shadow after = {.lower = shadow->lower, .epochs = shadow->epochs};
        bool can_repeat = shadow->mark != EDO__HAS_LISTS;
        while (shadow++, (start += EDO__WORD) < end && can_repeat && are_equal(shadow, &before)) {
            shadow->lower = after.lower;
            shadow->epochs = after.epochs;
        }
    }
}

static uintptr_t end_in_page(uintptr_t start, uintptr_t end) {
    return EDO__MIN(end, (start | (EDO__PAGE_SIZE - 1)) + 1);
}

EDO__INLINE void access_range(struct edo__race_task *task, uintptr_t address, uintptr_t end,
                              edo__cell cell) {
    for (uintptr_t next = 0; address < end; address = next) {
        struct edo__page_shadow *page = shadow_of_page(address);
        if (address % EDO__WORD == 0 && end - address >= EDO__WORD) {
            next = end_in_page(address, end - end % EDO__WORD);
            access_words(task, page, address, next, cell | EDO__BYTES);
        } else {
            next = EDO__MIN(end, (address | (EDO__WORD - 1)) + 1);
            access_bytes(task, page, address, next - address, cell);
        }
    }
}

/* Compiled apart for plain writes, which stand for all. */
void edo__shadow_access(struct edo__race_task *task, uintptr_t address, size_t size, unsigned kind,
                        uint32_t site) {
    if (edo__is_thread_local(address) || edo__is_constant(address)) return;
    if (kind == EDO__WRITE)
        access_range(task, address, address + size, cell_for(task, EDO__WRITE, site));
    else
        access_range(task, address, address + size, cell_for(task, kind, site));
}

EDO__OUTLINED void rare_plain_access(struct edo__race_task *task, uintptr_t address, size_t size,
                                     const void *pc, unsigned kind) {
    if (size == sizeof(void *) && edo__is_thread_local(address))
        edo__race_rely_on_worker(task);
    else if (!edo__is_constant(address))
        edo__shadow_access(task, address, size, kind, edo__race_site_of(task, pc, NULL, size));
}

/* Compiled for each kind. Its calls come last, so that it needs no frame. */
EDO__INLINE void plain_access(struct edo__race_task *task, uintptr_t address, size_t size,
                              unsigned kind, const void *pc) {
    const struct edo__cached_page *page = edo__cached_page_for(address);
    uint32_t site = 0;
    if (EDO__LIKELY(edo__is_in_one_word(page, address, size) && !edo__is_thread_local(address) &&
                    edo__race_site_is_at_hand(task, pc, NULL, size, &site)))
        access_bytes(task, page->shadow, address, size, cell_for(task, kind, site));
    else
        rare_plain_access(task, address, size, pc, kind);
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
    union edo__shadow passed = {0}; /* the last that had to be checked */
    for (uint64_t left = words & page->touched; left; left &= left - 1) {
        size_t index = (size_t)__builtin_ctzll(left);
        union edo__shadow *shadow = &page->words[index];
        if (shadow->mark != EDO__HAS_LISTS &&
            (!lanes_to_check(task, shadow, renewal->cell) || are_equal(shadow, &passed)))
            continue;
        passed = *shadow;
        access_word(task, start - start % EDO__PAGE_SIZE + index * EDO__WORD, shadow,
                    renewal->cell);
    }
    page->touched &= ~words;
    for (; words; words &= words - 1) reset(&page->words[__builtin_ctzll(words)], renewal->cell);
}

static void renew_touched(struct edo__page *page, uintptr_t start, uintptr_t end, void *arg) {
    uint64_t words = page->shadow ? page->shadow->touched & edo__word_bits(start, end) : 0;
    if (words) renew_words(arg, page->shadow, start, words);
}

void edo__shadow_renew(struct edo__race_task *task, uintptr_t start, uintptr_t end, uint32_t site) {
    struct renewal renewal = {task, cell_for(task, EDO__WRITE, site) | EDO__BYTES};
    start -= start % EDO__WORD;
    for (uintptr_t limit = EDO__MIN(end, start + ALWAYS_RENEWED), next = 0; start < limit;
         start = next) {
        next = end_in_page(start, limit);
        renew_words(&renewal, shadow_of_page(start), start, edo__word_bits(start, next));
    }
    if (start < end) edo__pages_visit(start, end, renew_touched, &renewal);
}

static void take_over_used(struct edo__page *page, uintptr_t start, uintptr_t end, void *cell) {
    for (uintptr_t word = start; page->shadow && word < end; word += EDO__WORD) {
        union edo__shadow *shadow = &page->shadow->words[edo__word_index(word)];
        if (!are_equal(shadow, &(union edo__shadow){0})) reset(shadow, *(edo__cell *)cell);
    }
}

void edo__shadow_take_over(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                           uint32_t site) {
    edo__cell cell = cell_for(task, EDO__WRITE, site) | EDO__BYTES;
    edo__pages_visit(start, end, take_over_used, &cell);
}

void edo__shadow_clear(struct edo__page *page, uintptr_t start, uintptr_t end) {
    if (!page->shadow) return;
    page->shadow->touched &= ~edo__word_bits(start, end);
    union edo__shadow *last = &page->shadow->words[edo__word_index(end - 1)];
    for (union edo__shadow *shadow = &page->shadow->words[edo__word_index(start)]; shadow <= last;
         shadow++)
        reset(shadow, 0);
}
