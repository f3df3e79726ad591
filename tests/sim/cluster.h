/* Small nodes, and short ways to start them, for the simulator's tests. */
#ifndef EDO_TESTS_SIM_CLUSTER_H
#define EDO_TESTS_SIM_CLUSTER_H

#include "tests/support/harness.h"

/* START(name, main, more fields of edo_node_options), and INJECT(KIND, fields of edo_fault). */
#define START(its_name, ...) start_node(&(edo_node_options){.name = its_name, .main = __VA_ARGS__})
#define INJECT(its_kind, ...) \
    CHECK_OK(edo_sim_inject(&(edo_fault){.kind = EDO_INJECT_##its_kind, __VA_ARGS__}))

#define EACH_KIND(kind) \
    for (edo_fault_kind(kind) = EDO_INJECT_ANY + 1; edo_sim_fault_name(kind); (kind)++)
#define EACH_FAULT(fault)                                                                        \
    for (const edo_fault *(fault), **fault##_once = &(fault); fault##_once; fault##_once = NULL) \
        for (size_t fault##_index = 0; ((fault) = edo_sim_fault_at(fault##_index)); fault##_index++)

/* Longer than anything takes without faults. */
#define A_WHILE EDO_MS(500)

edo_node *start_node(const edo_node_options *options);
void pass_time(edo_duration duration);
edo_duration elapsed(void); /* since the run began, by the caller's clock */

/* Runs fn on the node, and returns its result. */
int run_on(edo_node *node, edo_fn fn, void *arg);

#define BACK_OFF EDO_MS(10) /* of accept_all, while it has no descriptors */

/* Listens on port 7, and gives each stream to a task of its own. Returns 0 when it is stopped. */
int accept_all(edo_fn handler);

/* ---- Mains ---- */

int idle(void *arg);
int tick(void *counter); /* adds 1 to an int every millisecond */
int read_clock(void *instant);
int echo(void *arg); /* on port 7 */
/* Echoes, talks to the echo of the node named by arg, and uses every call of its disk, for ever and
 * whatever fails. */
int bustle(void *peer);

/* Starts three nodes, "a", "b" and "c", that bustle in a ring. */
void start_busy_ring(void);

/* ---- Clients of an echo ---- */

int try_dial(edo_stream **out, const char *node);
edo_stream *dial(const char *node); /* after giving the node a moment to listen */
int ping(edo_stream *stream);       /* one byte there and back */

/* ---- Counting across seeds, for a PLAIN_TEST ---- */

/* Zeroed memory that the forks of a sweep share. */
void *shared_memory(size_t size);
/* Checks that all of the seeds pass, each run once, however slow the build. */
void sweep(edo_fn test, void *arg, uint64_t seeds, unsigned faults);

#define CHECK_BETWEEN(value, low, high)     \
    __extension__({                         \
        int64_t between = (int64_t)(value); \
        CHECK_GE(between, low);             \
        CHECK_LE(between, high);            \
    })

#endif
