/* Measures the rate of the CPU's counter against the monotonic clock. */
#include "runtime/util/ticks.h"

_Atomic uint32_t edo__tick_rate;

struct reading {
    uint64_t ticks;
    edo_instant at;
};

/* The thread may lose its CPU between the two clocks, so this takes the closest of a few pairs. */
static struct reading read_both(void) {
    struct reading best = {0};
    uint64_t least_gap = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        struct timespec now;
        uint64_t before = edo__ticks();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t gap = edo__ticks() - before;
        if (gap > least_gap) continue;
        least_gap = gap;
        best = (struct reading){before, EDO_SEC(now.tv_sec) + now.tv_nsec};
    }
    return best;
}

uint32_t edo__measure_tick_rate(void) {
    /* The counters of the CPUs that edo runs on lie well within these. */
    enum { LEAST = 1, MOST = 10000 };
    struct reading first = read_both(), last = first;
    while (last.at - first.at < EDO_US(20)) last = read_both();
    uint64_t rate = (last.ticks - first.ticks) * EDO_US(1) / (uint64_t)(last.at - first.at);
    rate = EDO__MIN(EDO__MAX(rate, LEAST), MOST);
    atomic_store_explicit(&edo__tick_rate, (uint32_t)rate, memory_order_relaxed);
    return (uint32_t)rate;
}
