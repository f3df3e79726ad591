/* The tests of bugs that need more than one core, and what they share. */
#ifndef ZOO_CORES_CORES_H
#define ZOO_CORES_CORES_H

#include <edo/sim.h>

/* races.c */
int sessions_test(void *arg);
int outbox_test(void *arg);
int greeter_test(void *arg);
int checksum_test(void *arg);
int fanout_test(void *arg);

/* atomics.c */
int admission_test(void *arg);
int buffers_test(void *arg);
int discovery_test(void *arg);

/* locks.c */
int stock_test(void *arg);
int interning_test(void *arg);
int shutdown_test(void *arg);
int requests_test(void *arg);
int cache_test(void *arg);
int audit_test(void *arg);

/* workers.c */
int helper_test(void *arg);
int journal_test(void *arg);
int resolver_test(void *arg);
int formatter_test(void *arg);

/* For a call that has no reason to fail in these tests. */
#define MUST(call) EDO_ALWAYS((call) >= 0, #call)

/* Spawns `count` tasks that share arg. */
void spawn_many(edo_joinset *set, int count, edo_fn fn, void *arg);
/* Waits for all members, and returns the first result that is not 0, if any. */
int join_all(edo_joinset *set);
/* Both of those. */
int run_many(int count, edo_fn fn, void *arg);

void *allocate(size_t size); /* zeroed, and never NULL */

#endif
