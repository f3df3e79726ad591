/* The system's generator, and turning 64 uniform bits into a choice. */
#ifndef EDO_RUNTIME_TASK_RANDOM_H
#define EDO_RUNTIME_TASK_RANDOM_H

#include <edo/provider.h>

/* A generator per thread, keyed by the kernel and again after a fork. */
uint64_t edo__system_draw(void *context, const char *label, uint64_t outcomes);
void edo__system_fill(void *context, void *buffer, size_t size);

/* Uniform in [0, bound), which is not empty. Draws again with probability below bound / 2^64. */
uint64_t edo__random_below(const edo_random_provider *random, uint64_t bound, const char *label);

/* Uniform in [0, 1), from the top 53 bits. */
static inline double edo__fraction_of(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

#endif
