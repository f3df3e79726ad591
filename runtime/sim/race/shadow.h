/* The shadow: for each word of memory, the accesses that a later one could still race with.
 *
 * As in FastTrack, an access replaces those that are ordered before it and that it stands for, so
 * a byte has one write, and one read unless several are concurrent. */
#ifndef EDO_RUNTIME_SIM_RACE_SHADOW_H
#define EDO_RUNTIME_SIM_RACE_SHADOW_H

#include "runtime/sim/race/page.h"
#include "runtime/sim/race/site.h"

/* One access to one word. From the lowest bit: a bit for each byte, its kind, its site, and in the
 * upper half its epoch's number. 0 is none. */
typedef uint64_t edo__cell;
enum { EDO__WORD = 8, EDO__BYTES = 0xff, EDO__RACE_SITE_SHIFT = 10, EDO__EPOCH_SHIFT = 32 };
enum { EDO__READ = 0, EDO__WRITE = 1 << 8, EDO__ATOMIC = 1 << 9 };

static inline uint32_t edo__cell_epoch(edo__cell cell) {
    return (uint32_t)(cell >> EDO__EPOCH_SHIFT);
}

static inline uint32_t edo__cell_site(edo__cell cell) {
    return (uint32_t)cell >> EDO__RACE_SITE_SHIFT;
}

enum { EDO__CELLS = 4, EDO__HAS_LISTS = 1 };
union edo__shadow {
    edo__cell cells[EDO__CELLS]; /* those in use come first */
    struct {                     /* once they do not fit */
        edo__cell latest[2];     /* copies of the last plain read and write, or 0 */
        edo__cell mark;
        struct edo__cell_list *lists; /* one for each kind */
    };
};

struct edo__page_shadow {
    union edo__shadow words[EDO__PAGE_SIZE / EDO__WORD];
    uint64_t touched; /* a bit for each word that has had an access since it was last renewed */
};

/* The pages that were used last. */
enum { EDO__CACHED_PAGES = 1024 };
extern __attribute__((visibility("hidden"))) struct edo__cached_page {
    uintptr_t last_byte;
    struct edo__page_shadow *shadow;
} edo__cached_pages[EDO__CACHED_PAGES];

void edo__shadow_begin(void);

/* Checks and records an access of the running task. `kind` is EDO__READ or EDO__WRITE, perhaps with
 * EDO__ATOMIC. */
void edo__shadow_access(struct edo__race_task *task, uintptr_t address, size_t size, unsigned kind,
                        uint32_t site);

/* The same for a plain access that the program makes itself, at `pc`. */
void edo__shadow_read(struct edo__race_task *task, uintptr_t address, size_t size, const void *pc);
void edo__shadow_write(struct edo__race_task *task, uintptr_t address, size_t size, const void *pc);

/* Whether the task has made such a plain access in this epoch, so that another changes nothing. */
EDO__INLINE bool edo__shadow_has(const struct edo__race_task *task, uintptr_t address, size_t size,
                                 unsigned kind) {
    const struct edo__cached_page *page =
        &edo__cached_pages[address / EDO__PAGE_SIZE % EDO__CACHED_PAGES];
    if (page->last_byte != (address | (EDO__PAGE_SIZE - 1)) ||
        address % EDO__WORD + size > EDO__WORD)
        return false;
    const edo__cell *cells = page->shadow->words[address % EDO__PAGE_SIZE / EDO__WORD].cells;
    edo__cell bits = kind | ((1U << size) - 1) << address % EDO__WORD;
    edo__cell wanted = (edo__cell)task->epoch.number << EDO__EPOCH_SHIFT | bits;
    edo__cell compared = (edo__cell)UINT32_MAX << EDO__EPOCH_SHIFT | EDO__ATOMIC | bits;
    return (cells[0] & compared) == wanted || (cells[1] & compared) == wanted ||
           (cells[2] & compared) == wanted ||
           ((cells[3] & compared) == wanted && cells[2] != EDO__HAS_LISTS);
}

/* A write that begins or ends the life of an object. No boot's earlier accesses outlast it. Of a
 * large object it writes only the start and what has been used. */
void edo__shadow_renew(struct edo__race_task *task, uintptr_t start, uintptr_t end, uint32_t site);

/* Puts an unchecked write in the place of all accesses in the range. */
void edo__shadow_take_over(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                           uint32_t site);

void edo__shadow_clear(struct edo__page *page, uintptr_t start, uintptr_t end);

#endif
