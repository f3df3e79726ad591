/* Checks conditions between steps. */
#include "runtime/sim/core/property.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/work.h"
#include "runtime/task/wait.h"

struct property {
    struct edo__list link;
    const char *name;
    edo_condition holds;
    void *arg;
    edo_node *node; /* whose variables it sees as its own */
    uint64_t boot;
    edo_task *waiter; /* for a liveness condition */
};

struct edo__list edo__properties;

static struct property *add(const char *name, edo_condition holds, void *arg) {
    struct property *property = edo__sim_alloc(sizeof *property);
    edo_node *node = edo__world.node;
    *property = (struct property){.name = edo__sim_copy_text(name),
                                  .holds = holds,
                                  .arg = arg,
                                  .node = node,
                                  .boot = node->boots};
    edo__list_push(&edo__properties, &property->link);
    return property;
}

static void drop(struct property *property) {
    if (edo__list_linked(&property->link)) edo__list_remove(&property->link);
    edo__sim_free((char *)property->name);
    edo__sim_free(property);
}

static void check(struct property *property) {
    /* Drop it once that boot has ended: its argument may lie on one of the boot's stacks. */
    if (property->node->state != EDO__UP || property->node->boots != property->boot) {
        edo__list_remove(&property->link);
        if (!property->waiter) drop(property); /* a waiter may yet run */
        return;
    }
    EDO__COUNT_WORK(CONDITION, 1);
    const edo_node *current = edo__world.node;
    edo__node_enter(property->node);
    edo__worker_locals_load(edo__worker_locals_first(property->node));
    bool holds = property->holds(property->arg);
    edo__node_enter((edo_node *)current);
    if (!holds && !property->waiter)
        EDO__FAIL(EDO_SIM_CHECK, "the invariant \"%s\" was broken", property->name);
    if (holds && property->waiter) {
        edo__list_remove(&property->link);
        edo__interrupt(property->waiter, EDO__WAIT_COMPLETED);
    }
}

void edo__properties_check_all(void) {
    assert(!edo__world.sim_task);
    if (edo__world.ending) return;
    for (struct edo__list *link = edo__properties.next; link != &edo__properties;) {
        struct property *property = EDO__CONTAINER(link, struct property, link);
        link = link->next;
        check(property);
    }
}

int edo_sim_invariant(const char *name, edo_condition holds, void *arg) {
    if (!name || !holds) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    add(name, holds, arg);
    return 0;
}

int edo__liveness_wait(const char *name, edo_condition holds, void *arg, edo_duration within) {
    edo_task *self = edo__self();
    struct property *property = add(name, holds, arg);
    property->waiter = self;
    int rc = edo__wait(self, "a liveness condition", edo_after(within));
    drop(property);
    if (rc == EDO__WAIT_ELAPSED && !holds(arg))
        EDO__FAIL(EDO_SIM_CHECK, "\"%s\" did not hold within %s s of the faults' end", name,
                  EDO__SECONDS(within));
    return EDO__MIN(rc, 0);
}
