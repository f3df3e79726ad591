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
enum { EDO__BYTES = 0xff, EDO__RACE_SITE_SHIFT = 10, EDO__EPOCH_SHIFT = 32 };
enum { EDO__READ = 0, EDO__WRITE = 1 << 8, EDO__ATOMIC = 1 << 9 };

static inline uint32_t edo__cell_epoch(edo__cell cell) {
    return (uint32_t)(cell >> EDO__EPOCH_SHIFT);
}

static inline uint32_t edo__cell_site(edo__cell cell) {
    return (uint32_t)cell >> EDO__RACE_SITE_SHIFT;
}

/* A word has room for four cells, in no order. Their halves are the lanes of two vectors, so that
 * an access deals with all four at once, and with no branch for the CPU to mispredict. */
enum { EDO__CELLS = 4, EDO__HAS_LISTS = EDO__ATOMIC };
typedef uint32_t edo__lanes __attribute__((vector_size(EDO__CELLS * sizeof(uint32_t))));
union edo__shadow {
    struct {
        edo__lanes lower, epochs;
    };
    /* Once they do not fit. The first two lanes then repeat the last plain read and write. */
    struct {
        uint32_t other_lanes[EDO__CELLS - 1], mark, latest_epochs[2];
        struct edo__cell_list *lists; /* one for each kind */
    };
};

/* A bit for each lane in which a comparison was true. */
EDO__INLINE unsigned edo__lane_bits(edo__lanes lanes) {
#ifdef __SSE__
    typedef float floats __attribute__((vector_size(sizeof lanes)));
    return (unsigned)__builtin_ia32_movmskps((floats)lanes);
#else
    lanes &= (edo__lanes){1, 2, 4, 8};
    return lanes[0] + lanes[1] + lanes[2] + lanes[3];
#endif
}

struct edo__page_shadow {
    union edo__shadow words[EDO__PAGE_WORDS];
    uint64_t touched; /* a bit for each word that has had an access since it was last renewed */
};

/* The pages that were used last. */
enum { EDO__CACHED_PAGES = 1024 };
extern __attribute__((visibility("hidden"))) struct edo__cached_page {
    uintptr_t last_byte;
    struct edo__page_shadow *shadow;
} edo__cached_pages[EDO__CACHED_PAGES];

EDO__INLINE struct edo__cached_page *edo__cached_page_for(uintptr_t address) {
    return &edo__cached_pages[address / EDO__PAGE_SIZE % EDO__CACHED_PAGES];
}

/* Whether the access is within one word of this page. */
EDO__INLINE bool edo__is_in_one_word(const struct edo__cached_page *page, uintptr_t address,
                                     size_t size) {
    return page->last_byte == (address | (EDO__PAGE_SIZE - 1)) &&
           address % EDO__WORD + size <= EDO__WORD;
}

EDO__INLINE uint32_t edo__bytes_of(uintptr_t address, size_t size) {
    return ((1U << size) - 1) << address % EDO__WORD;
}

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
    const struct edo__cached_page *page = edo__cached_page_for(address);
    if (!edo__is_in_one_word(page, address, size)) return false;
    const union edo__shadow *shadow = &page->shadow->words[edo__word_index(address)];
    uint32_t bits = kind | edo__bytes_of(address, size);
    return edo__lane_bits((edo__lanes)(((shadow->lower & (bits | EDO__ATOMIC)) == bits) &
                                       (shadow->epochs == task->epoch.number)));
}

/* A write that begins or ends the life of an object. No boot's earlier accesses outlast it. Of a
 * large object it writes only the start and what has been used. */
void edo__shadow_renew(struct edo__race_task *task, uintptr_t start, uintptr_t end, uint32_t site);

/* Puts an unchecked write in the place of all accesses in the range. */
void edo__shadow_take_over(struct edo__race_task *task, uintptr_t start, uintptr_t end,
                           uint32_t site);

void edo__shadow_clear(struct edo__page *page, uintptr_t start, uintptr_t end);

#endif
