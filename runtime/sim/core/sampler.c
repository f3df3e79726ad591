/* Counts visits to call sites, and keeps the budget. */
#include "runtime/sim/core/sampler.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/libraries.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

#include <string.h>

/* The budget's unit is what one point earns. A stop is charged for the traps that it is likely to
 * take. Those that it does take could depend on an address, and then the later draws would. */
enum {
    TRAP = 1024,
    STOP = 8 * TRAP,
    ACCESS = 3 * TRAP,
    ALLOWANCE = 144 * TRAP,
    HALVING = 8 * TRAP,
    LIBRARY_HALVING = 64 * TRAP
};
/* No rebuilding checks a library, so its points earn more, as do those of a ported program. */
enum { LIBRARY_EARNS = 384 };
enum { EVEN_ODDS_AT = 4, LAST_VISIT = 4096, SITES_PER_LOCK = 16 };
enum { SAMPLES_WITHOUT_GAPS = 2048, MEAN_STRIDE = 16 };

struct site {
    struct edo__entry entry;
    unsigned visits;   /* or for a lock, the sites that use it */
    bool holds_lock;   /* what follows is less likely to race */
    struct site *lock; /* may be NULL */
};

/* Compilers differ in how many sites they make of a call, so only a seed that steps looks there. */
static uint64_t key_of(const struct edo__point_site *place) {
    uint64_t key = edo__mix(1, place->point);
    if (!edo__world.style.steps) return edo__text_key(key, place->call, strlen(place->call));
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    key = edo__mix(edo__mix(key, (uintptr_t)sim_task->entry), (uintptr_t)sim_task->last_caller);
    return edo__mix(key, (uintptr_t)place->where);
}

static struct site *find(struct edo__sampler *sampler, uint64_t key) {
    struct edo__entry *entry = edo__table_find(&sampler->sites, key);
    if (!entry) {
        entry = edo__sim_new(sizeof(struct site));
        edo__table_add(&sampler->sites, entry, key);
    }
    return EDO__CONTAINER(entry, struct site, entry);
}

/* A lock that is taken in hundreds of places, as an allocator's is, would get nearly all stops.
 * Only a static one is followed, since the heap may or may not hand an address out twice. */
static void meet_site(struct edo__sampler *sampler, struct site *site,
                      const struct edo__point_site *place) {
    struct edo__segment segment;
    if (place->lock && edo__find_segment(place->lock, &segment)) {
        site->lock = find(sampler, edo__mix(2, (uintptr_t)place->lock));
        site->lock->visits++;
    }
    site->holds_lock = place->lock && !strstr(place->call, "unlock");
}

/* Out of 2^32. */
static uint64_t visit(struct edo__sampler *sampler, const struct edo__point_site *place,
                      unsigned weight) {
    struct site *site = find(sampler, key_of(place));
    if (site->visits == 0 && edo__world.style.steps) meet_site(sampler, site, place);
    uint32_t odds = UINT32_MAX / (EVEN_ODDS_AT + site->visits) * EVEN_ODDS_AT;
    site->visits = EDO__MIN(site->visits + weight, LAST_VISIT);
    if (site->lock && site->lock->visits > SITES_PER_LOCK)
        odds = odds / site->lock->visits * SITES_PER_LOCK;
    return site->holds_lock ? odds / 4 : odds;
}

static bool is_in_library(const struct edo__point_site *place) {
    return edo__world.style.steps && !edo__is_in_executable(place->where);
}

bool edo__sample(struct edo__sampler *sampler, const struct edo__point_site *place, unsigned shift,
                 const char *label) {
    bool earns_more = is_in_library(place) || (edo__world.style.steps && edo__world.node->threads);
    sampler->spent -= EDO__MIN(sampler->spent, earns_more ? LIBRARY_EARNS : 1U + sampler->gap);
    uint64_t halvings = shift + (EDO__MAX(sampler->spent, ALLOWANCE) - ALLOWANCE) /
                                    (earns_more ? LIBRARY_HALVING : HALVING);
    /* With the race check, the executable has points at its accesses already. */
    if (edo__race_check && place->can_walk && !is_in_library(place)) halvings += 3;
    if (edo__world.style.steps && !place->can_walk) halvings += 5; /* other seeds stall there */
    bool has_gaps = !earns_more && ++sampler->samples > SAMPLES_WITHOUT_GAPS;
    unsigned stride = has_gaps ? MEAN_STRIDE : 1;
    uint64_t odds = visit(sampler, place, stride) * stride >> EDO__MIN(halvings, 63);
    uint64_t bits = edo__draw(label, 0);
    bool chosen = bits >> 32 < odds;
    sampler->gap = (uint32_t)bits % (2 * stride - 1);
    if (chosen) sampler->spent += STOP;
    return chosen;
}

uint64_t edo__sample_accesses(struct edo__sampler *sampler, const struct edo__point_site *place) {
    /* Log-uniform, but a program's own code mostly gets to what it shares soon after a call. */
    static const uint8_t doublings[2][16] = {{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4},
                                             {0, 0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 6}};
    if (!place->can_walk) return 0;
    uint64_t bits = edo__draw("accesses", 0);
    uint64_t least = UINT64_C(1) << doublings[is_in_library(place)][bits >> 60];
    uint64_t accesses = least + bits % least;
    sampler->spent += accesses * ACCESS;
    return accesses;
}
