/* Sites: a number for each backtrace at which a task has touched memory. They form a tree of calls,
 * and the shadow has room for the number. */
#ifndef EDO_RUNTIME_SIM_RACE_SITE_H
#define EDO_RUNTIME_SIM_RACE_SITE_H

#include "runtime/sim/race/task.h"

enum { EDO__RACE_SITE_BITS = 22 };

struct edo__race_site {
    const void *pc; /* a return address */
    /* NULL for the program's own access, or the function that makes it. With a size of 0, all that
     * the task did, as in "freed it". */
    const char *what;
    uint32_t size;
    uint32_t parent : EDO__RACE_SITE_BITS; /* 0 for none */
    uint32_t origin : 2;                   /* for edo__race_site_is_instrumented */
};

void edo__race_sites_begin(void);

/* A hash table with open addressing. A slot has a site's number below the high bits of its hash,
 * which are taken to identify it: a collision could only mix up two backtraces. */
extern __attribute__((visibility("hidden"))) struct edo__race_site_index {
    uint64_t *slots;
    unsigned shift; /* from a hash to its slot */
} edo__race_site_index;

static inline uint64_t edo__extend_path(uint64_t path, uintptr_t value) {
    return ((path >> 32 | path << 32) ^ value) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint64_t edo__race_site_hash(uint64_t path, const void *pc, const char *what,
                                           size_t size) {
    return edo__extend_path(path + (uintptr_t)what, (uintptr_t)pc + (size << 40));
}

uint32_t edo__race_site_search(const struct edo__race_task *task, const void *pc, const char *what,
                               size_t size);

/* Whether the site is in one of its first two slots. If so, *site is its number. */
EDO__INLINE bool edo__race_site_is_at_hand(const struct edo__race_task *task, const void *pc,
                                           const char *what, size_t size, uint32_t *site) {
    uint64_t hash = edo__race_site_hash(task->path, pc, what, size);
    const uint64_t *slot = &edo__race_site_index.slots[hash >> edo__race_site_index.shift];
    uint64_t found = (slot[0] ^ hash) >> EDO__RACE_SITE_BITS == 0 ? slot[0] : slot[1];
    *site = found % (1 << EDO__RACE_SITE_BITS);
    return (found ^ hash) >> EDO__RACE_SITE_BITS == 0;
}

/* The site of something that the task's innermost instrumented function does. */
EDO__INLINE uint32_t edo__race_site_of(const struct edo__race_task *task, const void *pc,
                                       const char *what, size_t size) {
    uint32_t site = 0;
    if (EDO__LIKELY(edo__race_site_is_at_hand(task, pc, what, size, &site))) return site;
    return edo__race_site_search(task, pc, what, size);
}

const struct edo__race_site *edo__race_site_at(uint32_t number);

/* For the site of a call that the task has just made: whether the caller was instrumented. */
bool edo__race_site_is_instrumented(const struct edo__race_task *task, uint32_t number);

#endif
