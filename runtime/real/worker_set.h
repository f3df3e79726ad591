/* A set of a run's workers, by index, that any thread may change. Every access is sequentially
 * consistent, for the handshakes in idle.c. */
#ifndef EDO_RUNTIME_REAL_WORKER_SET_H
#define EDO_RUNTIME_REAL_WORKER_SET_H

#include "runtime/util/base.h"

#include <edo/run.h>

struct edo__worker_set {
    alignas(EDO__CACHE_LINE) _Atomic uint64_t words[EDO_MAX_WORKERS / 64];
};

static inline bool edo__worker_set_has(struct edo__worker_set *set, unsigned index) {
    return atomic_load(&set->words[index / 64]) >> index % 64 & 1;
}

static inline void edo__worker_set_add(struct edo__worker_set *set, unsigned index) {
    atomic_fetch_or(&set->words[index / 64], UINT64_C(1) << index % 64);
}

static inline void edo__worker_set_remove(struct edo__worker_set *set, unsigned index) {
    atomic_fetch_and(&set->words[index / 64], ~(UINT64_C(1) << index % 64));
}

/* The first member from `from` and below `end`, or else `end`. */
static inline unsigned edo__worker_set_first(struct edo__worker_set *set, unsigned from,
                                             unsigned end) {
    assert(end <= EDO_MAX_WORKERS);
    for (; from < end; from = (from | 63) + 1) {
        uint64_t rest = atomic_load(&set->words[from / 64]) >> from % 64;
        if (rest) return EDO__MIN(from + (unsigned)__builtin_ctzll(rest), end);
    }
    return end;
}

/* The member that follows `after` round the ring of `count` workers, which may be `after` itself.
 * `count` if the set is empty. */
static inline unsigned edo__worker_set_next(struct edo__worker_set *set, unsigned after,
                                            unsigned count) {
    unsigned later = edo__worker_set_first(set, after + 1, count);
    return later < count ? later : edo__worker_set_first(set, 0, count);
}

#endif
