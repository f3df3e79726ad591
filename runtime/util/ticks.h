/* The CPU's counter, which costs less than half as much to read as the monotonic clock. Two CPUs'
 * counters may differ, so use it only where a wrong difference does no harm. */
#ifndef EDO_RUNTIME_UTIL_TICKS_H
#define EDO_RUNTIME_UTIL_TICKS_H

#include "runtime/util/base.h"

static inline uint64_t edo__ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

extern _Atomic uint32_t edo__tick_rate;
__attribute__((cold)) uint32_t edo__measure_tick_rate(void);

/* At least 1. A process's first call takes 20 microseconds. Relaxed: any measurement will do. */
static inline uint64_t edo__ticks_per_microsecond(void) {
    uint32_t rate = atomic_load_explicit(&edo__tick_rate, memory_order_relaxed);
    return EDO__LIKELY(rate) ? rate : edo__measure_tick_rate();
}

#endif
