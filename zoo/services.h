/* The small services' tests, each in the file of its name, and what they share. */
#ifndef ZOO_SERVICES_H
#define ZOO_SERVICES_H

#include <edo/sim.h>

int ledger_test(void *arg);
int primary_test(void *arg);
int tickets_test(void *arg);
int feed_test(void *arg);
int catalog_test(void *arg);

/* Sleeps for a random time below `most`. False in an aborted task. */
static inline bool rest(edo_duration most) {
    return edo_sleep((edo_duration)edo_random_range(0, (uint64_t)most)) == 0;
}

#endif
