/* Faults, as the rest of the simulator sees them.
 *
 * Every fault is an edo_fault record, whether schedule.c drew it, a script lists it or a test
 * injects it, and takes effect through the same code. */
#ifndef EDO_RUNTIME_SIM_FAULT_FAULT_H
#define EDO_RUNTIME_SIM_FAULT_FAULT_H

#include "runtime/sim/core/node.h"

/* What the faults keep for each node. */
struct edo__node_faults {
    const struct edo__effect *active[EDO__FAULT_KINDS]; /* see effect.c */
    /* Each sort is counted apart, so that one more of it moves no record of another. */
    struct edo__call_count calls, points, requests; /* and its account's */
    unsigned requests_in_boot;
    const edo_fault *restart;     /* from its SIGTERM until the next boot */
    struct edo__event grace_ends; /* of that restart */
    struct edo__zone *zone;       /* or NULL */
    struct edo__census_entry {
        unsigned standing; /* as it was last counted */
        bool has_changed;
        edo_node *next; /* that has changed */
    } census;
};

extern struct edo__subsystem edo__fault_subsystem;

static inline struct edo__node_faults *edo__node_faults(const edo_node *node) {
    return edo__node_state(node, &edo__fault_subsystem);
}

/* The node whose step this is has met a goal, which may draw a fault to it. */
struct edo__site;
void edo__fault_schedule_goal_met(struct edo__site *goal);

static inline bool edo__cuts_links(edo_fault_kind kind) {
    return kind == EDO_INJECT_PARTITION || kind == EDO_INJECT_ONE_WAY || kind == EDO_INJECT_CLOG;
}

/* Whether any fault could strike a call. */
extern bool edo__faults_watching;

const edo_fault *edo__fault_point_slow(edo_fault_moment moment, edo_node *node,
                                       const edo_node *peer, const char *path, size_t extent);

static inline void edo__fault_count_call(edo_node *node) {
    edo__count_call(&edo__node_faults(node)->calls);
}

/* A fault injection point, for a call on `extent` bytes. Returns the fault that the caller must
 * simulate, with its size brought within the extent, or NULL. peer and path may be NULL. */
static inline const edo_fault *edo__fault_point(edo_fault_moment moment, edo_node *node,
                                                const edo_node *peer, const char *path,
                                                size_t extent) {
    edo__fault_count_call(node);
    if (EDO__LIKELY(!edo__faults_watching)) return NULL;
    return edo__fault_point_slow(moment, node, peer, path, extent);
}

/* A signal's default action. The node then stays down, unless a restart is under way. */
void edo__kill_by_signal(edo_node *node);

/* Waits until the nodes that are shutting down for a restart have booted. */
int edo__restarts_await(void);

/* ---- Lists of names, as in edo_fault.node. NULL stands for every node. ---- */

bool edo__names_include(const char *names, const edo_node *node);

struct edo__names {
    const char *rest;
    size_t index, count; /* for NULL: among the first count nodes */
};

/* Skips names that no node has. */
edo_node *edo__names_next(struct edo__names *names);

#define EDO__EACH_NAMED(node, names, count)                                                \
    for (struct edo__names node##_names = {names, 0, count}, *node##_once = &node##_names; \
         node##_once; node##_once = NULL)                                                  \
        for (edo_node * (node); ((node) = edo__names_next(&node##_names));)

#endif
