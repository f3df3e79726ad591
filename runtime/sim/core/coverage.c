/* SanitizerCoverage's callbacks, which set bits in the coverage map. */
#include "runtime/sim/core/coverage.h"

#include "runtime/sim/core/table.h"
#include "runtime/sim/core/work.h"

/* For a build that instruments edo too. */
#ifdef __clang__
#define UNCOVERED __attribute__((no_sanitize("coverage")))
#else
#define UNCOVERED __attribute__((no_sanitize_coverage))
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char __ehdr_start[], _etext[];
EDO_API void __sanitizer_cov_trace_pc(void);
EDO_API void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, const uint32_t *stop);
EDO_API void __sanitizer_cov_trace_pc_guard(const uint32_t *guard);

enum { EDGE_POINTS = EDO__POINTS - EDO__SITE_POINTS };
#define SPREAD UINT64_C(0x9e3779b97f4a7c15)

struct edo__points edo__known_points;
uint64_t edo__last_block;

UNCOVERED static void cover(uint64_t point) {
    uint64_t bit = UINT64_C(1) << point % 64;
    if (EDO__LIKELY(edo__known_points.words[point / 64] & bit)) return;
    edo__known_points.words[point / 64] |= bit;
    edo__world.verdict->novel.words[point / 64] |= bit;
    edo__world.verdict->novel_at = EDO__MAX(edo_sim_draws(), 1);
}

/* The same wherever the program is loaded. */
UNCOVERED static uint64_t hash_of(const void *address) {
    return ((uintptr_t)address - (uintptr_t)__ehdr_start) * SPREAD;
}

void edo__cover_site(const edo_check_site *site, bool met) {
    EDO__COUNT_WORK(BLOCK, 1);
    cover((hash_of((const char *)site + met) >> 32) % EDO__SITE_POINTS);
}

/* A library is loaded at a multiple of the smallest page size. */
static uint64_t hash_of_code(const char *code) {
    return code >= __ehdr_start && code < _etext ? hash_of(code) : (uintptr_t)code % 4096;
}

void edo__cover_switch(const void *where, edo_fn fn) {
    uint64_t hash = edo__mix(edo__mix(1, hash_of_code(where)), hash_of_code((const char *)fn));
    cover(EDO__POINTS + (hash >> 32) % EDO__SWITCH_POINTS);
}

/* The edges that were seen lately. It is much smaller than the map, so it stays in the CPU's cache.
 * An edge's low byte, which is odd, is kept at the index that its other bits give. */
enum { RECENT_BITS = 14, EDGE_BITS = RECENT_BITS + 8 };
static uint8_t recent[1 << RECENT_BITS];

UNCOVERED __attribute__((noinline)) static void cover_edge(uint64_t edge) {
    /* Not in place, where a later sweep's forks would inherit it. */
    if (!edo__world.plan->in_place) recent[edge >> 8] = (uint8_t)edge;
    cover(EDO__SITE_POINTS + edge / 2 % EDGE_POINTS);
}

/* This marks blocks, so an edge is a pair of them. */
UNCOVERED void __sanitizer_cov_trace_pc(void) {
    if (EDO__UNLIKELY(!edo__simulating)) return;
    EDO__COUNT_WORK(BLOCK, 1);
    uint64_t block = hash_of(__builtin_return_address(0)) >> (64 - EDGE_BITS);
    uint64_t edge = (block ^ edo__last_block) | 1;
    edo__last_block = block >> 1;
    if (EDO__UNLIKELY(recent[edge >> 8] != (uint8_t)edge)) cover_edge(edge);
}

UNCOVERED void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, const uint32_t *stop) {
    static uint32_t numbered;
    for (uint32_t *guard = start; guard < stop && !*guard; guard++)
        *guard = EDO__SITE_POINTS + numbered++ % EDGE_POINTS;
}

UNCOVERED void __sanitizer_cov_trace_pc_guard(const uint32_t *guard) {
    if (!edo__simulating) return;
    EDO__COUNT_WORK(BLOCK, 1);
    cover(*guard);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
