/* Lets a task of high priority go before the ordinary ones of its worker.
 *
 * The seed chooses among the ready tasks without regard to priority. That decides which worker
 * takes a step, and that worker then takes its most urgent task instead. So priority orders nothing
 * between workers. */
#ifndef EDO_RUNTIME_SIM_CORE_PRIORITY_H
#define EDO_RUNTIME_SIM_CORE_PRIORITY_H

#include "runtime/util/list.h"

#include <stdint.h>

/* A worker's ready tasks of high priority, oldest first. */
struct edo__priority_lines {
    struct edo__list urgent;
    struct edo__list behind; /* a turn of ordinary steps */
    uint64_t ordinary_steps;
};

/* A task's place in those. */
struct edo__priority_place {
    struct edo__list link;
    bool is_behind;
    uint64_t joined_at; /* the worker's ordinary_steps */
    unsigned streak;    /* how often it has joined since that last changed */
};

void edo__priority_init(struct edo__priority_lines *lines);

/* For a task of high priority that has become ready. */
void edo__priority_join(struct edo__priority_lines *lines, struct edo__priority_place *place,
                        bool has_yielded);

/* The task to run in place of the chosen one, which may be of any priority; or NULL. */
struct edo__priority_place *edo__priority_before(struct edo__priority_lines *lines,
                                                 const struct edo__priority_place *chosen);

static inline void edo__priority_leave(struct edo__priority_place *place) {
    if (edo__list_linked(&place->link)) edo__list_remove(&place->link);
}

#endif
