/* The table of resources, and the bookkeeping of pending operations. */
#include "runtime/sim/core/pending.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

#include <limits.h>

enum { FIRST_NUMBER = 3 };

static struct resources {
    struct edo__resource **all;
    size_t count, capacity;
} resources;

void edo__resources_begin(void) {
    resources = (struct resources){0};
    edo__descriptors_begin();
}

int edo__resource_open(struct edo__resource *resource,
                       void (*close)(struct edo__resource *resource)) {
    if (resources.count == INT_MAX - FIRST_NUMBER)
        EDO__FAIL(EDO_SIM_LIMIT, "the run has used up the numbers for sockets and files");
    EDO__MAKE_ROOM(resources.all, resources.capacity, resources.count);
    resources.all[resources.count] = resource;
    resource->number = FIRST_NUMBER + (int)resources.count++;
    resource->close = close;
    if (!resource->node) resource->node = edo__world.node;
    edo__list_push(&resource->node->resources, &resource->link);
    return resource->number;
}

struct edo__resource *edo__resource_find(int number,
                                         void (*close)(struct edo__resource *resource)) {
    if (EDO__UNLIKELY(!edo__simulating))
        EDO__FAIL(EDO_SIM_ESCAPE, "another thread closed a simulated socket or file");
    size_t index = (size_t)number - FIRST_NUMBER;
    struct edo__resource *resource = index < resources.count ? resources.all[index] : NULL;
    return resource && resource->close == close ? resource : NULL;
}

void edo__resource_close(struct edo__resource *resource) {
    assert((size_t)resource->number - FIRST_NUMBER < resources.count);
    assert(resources.all[resource->number - FIRST_NUMBER] == resource);
    resources.all[resource->number - FIRST_NUMBER] = NULL;
    edo__list_remove(&resource->link);
    edo__ticket_return(resource->node, resource->ticket);
    resource->close(resource);
}

void edo__resources_close_all(edo_node *node) {
    assert(node->state == EDO__DOWN);
    assert(edo__list_empty(&node->domain.tasks));
    while (!edo__list_empty(&node->resources))
        edo__resource_close(EDO__CONTAINER(node->resources.next, struct edo__resource, link));
    edo__descriptors_reset(node);
}

void *edo__operation_begin(edo_op *op, void (*fire)(struct edo__event *event)) {
    struct edo__operation *operation = (struct edo__operation *)(void *)op->backend;
    *operation = (struct edo__operation){.sim_task = edo__world.sim_task, .event.fire = fire};
    edo__list_push(&operation->sim_task->operations, &operation->of_sim_task);
    return operation;
}

static void unlink_operation(struct edo__operation *operation) {
    assert(edo__list_linked(&operation->of_sim_task)); /* it ends once */
    edo__list_remove(&operation->of_sim_task);
    if (edo__list_linked(&operation->link)) edo__list_remove(&operation->link);
    edo__event_cancel(&operation->event);
}

void edo__operation_complete(struct edo__operation *operation, ssize_t result) {
    unlink_operation(operation);
    edo_op *op = EDO__CONTAINER(operation, edo_op, backend);
    op->complete(op, result);
}

bool edo__awaits_timed_operation(const struct edo__sim_task *sim_task) {
    const struct edo__list *all = &sim_task->operations;
    return !edo__list_empty(all) &&
           EDO__CONTAINER(all->next, struct edo__operation, of_sim_task)->event.fire;
}

void edo__operations_hand_over(struct edo__sim_task *heir) {
    assert(edo__list_empty(&heir->operations));
    assert(!heir->ready_index);
    struct edo__sim_task *sim_task = edo__world.sim_task;
    heir->domain_member.domain = sim_task->domain_member.domain;
    EDO__LIST_EACH (link, &sim_task->operations)
        EDO__CONTAINER(link, struct edo__operation, of_sim_task)->sim_task = heir;
    edo__list_splice(&heir->operations, &sim_task->operations);
}

void edo__operations_drop(struct edo__sim_task *sim_task) {
    assert(sim_task != edo__world.sim_task);
    while (!edo__list_empty(&sim_task->operations))
        unlink_operation(
            EDO__CONTAINER(sim_task->operations.next, struct edo__operation, of_sim_task));
}
