/* How the layers above core/ keep state for each node and follow its life cycle.
 *
 * Each layer fills in one table, and run.c lists the tables, lowest layer first. Callbacks are made
 * in that order, and any of them may be NULL. */
#ifndef EDO_RUNTIME_SIM_CORE_SUBSYSTEM_H
#define EDO_RUNTIME_SIM_CORE_SUBSYSTEM_H

#include "runtime/sim/core/world.h"

enum edo__scarce { EDO__DESCRIPTORS, EDO__PORTS, EDO__TASKS, EDO__MEMORY };

struct edo__subsystem {
    /* Its state for a node is allocated, zeroed, behind the node. edo__nodes_begin sets the offset.
     */
    size_t state_size, state_offset;

    void (*run_begins)(void); /* the test's node exists, and has no task yet */
    void (*test_returned)(void);
    /* The test has returned and no task is ready. Returns whether it changed anything. */
    bool (*idle_after_test)(void);
    /* Before the verdict is complete, passed or failed; perhaps in a signal handler. */
    void (*run_concludes)(void);
    void (*run_ends)(void); /* not called in a fork, which just exits */

    void (*node_made)(edo_node *node);
    void (*node_boots)(edo_node *node); /* before its main is spawned */
    /* edo__world.node is about to change. It is a hot path, so only one subsystem may have this. */
    void (*node_switch)(edo_node *from, edo_node *to);
    void (*node_resumes)(edo_node *node);
    void (*main_returned)(edo_node *node);
    /* Its main has returned, and only threads are left. Returns true if it has spawned another task
     * there, which puts the exit off; it is then called again when that task has ended. */
    bool (*node_drained)(edo_node *node);
    void (*node_exits)(edo_node *node); /* not called for a kill */
    /* After an exit or a kill: its tasks are gone, and its sockets and files are still open. */
    void (*node_down)(edo_node *node);

    void (*power_lost)(edo_node *node);      /* before the node is killed */
    void (*after_power_cut)(edo_node *node); /* once it is down */
    void (*power_restored)(edo_node *node);
    void (*disk_lost)(edo_node *node); /* while it is down */
    /* The code at `caller` has let the CPU run this memory. */
    void (*made_executable)(const void *address, size_t size, const void *caller);
    int (*signal)(edo_node *node, int number);
    /* See edo__runs_out. Only one subsystem may have this. */
    bool (*runs_out)(edo_node *node, enum edo__scarce what);

    /* For the faults that change a subsystem's state; each ignores the kinds that are not its own.
     * "Every node" means the first node_count. A reset is over at once, without fault_ends. */
    void (*fault_begins)(const edo_fault *fault, size_t node_count);
    void (*fault_ends)(const edo_fault *fault, size_t node_count);
    /* The peer of the node's nth connection to `peers`, which a reset would strike, or NULL. */
    edo_node *(*reset_peer)(edo_node *node, const char *peers, uint64_t nth);
};

static inline void *edo__node_state(const edo_node *node, const struct edo__subsystem *subsystem) {
    return (char *)node + subsystem->state_offset;
}

/* Runs the statement that follows for each subsystem that has the callback. */
#define EDO__EACH_SUBSYSTEM(each, callback)                                               \
    for (struct edo__subsystem *const *(each) = edo__world.subsystems; *(each); (each)++) \
        if ((*(each))->callback)

#define EDO__CALL_SUBSYSTEMS(callback, ...)                                            \
    do {                                                                               \
        EDO__EACH_SUBSYSTEM (edo__each, callback) (*edo__each)->callback(__VA_ARGS__); \
    } while (0)

#endif
