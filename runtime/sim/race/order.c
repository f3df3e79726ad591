/* Releases and acquires. */
#include "runtime/sim/race/order.h"

#include "runtime/sim/race/storage.h"

/* Nodes that reach the same memory share its objects, so that order can pass through the test. A
 * node's own variables only seem to be the same memory, and nothing is mapped this low. */
static bool is_per_boot(const struct edo__race_task *task, const void *address) {
    return (uintptr_t)address < 1 << 16 || edo__domain_span(&task->node->domain, address);
}

struct edo__sync_object *edo__sync_object_at(const struct edo__race_task *task, const void *address,
                                             bool make) {
    address = edo__object_name(address);
    struct edo__page *page = edo__page_at((uintptr_t)address);
    struct edo__sync_object *object = page->syncs;
    while (object && (object->address != (uintptr_t)address ||
                      (object->maker && object->maker->node != task->node)))
        object = object->next;
    if (object && object->maker && object->maker->boot != task->boot) {
        edo__vector_clock_unref(EDO_STEAL(object->clock));
        object->maker = task;
    }
    if (object || !make) return object;
    object = edo__race_new(sizeof *object);
    object->next = page->syncs;
    object->address = (uintptr_t)address;
    object->maker = is_per_boot(task, address) ? task : NULL;
    return page->syncs = object;
}

void edo__sync_objects_drop(struct edo__page *page, uintptr_t start, uintptr_t end) {
    for (struct edo__sync_object **link = &page->syncs, *object; (object = *link);) {
        if (object->address < start || object->address >= end) {
            link = &object->next;
            continue;
        }
        *link = object->next;
        edo__vector_clock_unref(object->clock);
        edo__race_delete(object, sizeof *object);
    }
}

void edo__race_release(const void *object) {
    struct edo__race_task *task = edo__race_self();
    if (!task) return;
    edo__vector_clock_join(&edo__sync_object_at(task, object, true)->clock, edo__race_publish(task),
                           (struct edo__epoch){0});
}

void edo__race_acquire(const void *object) {
    struct edo__race_task *task = edo__race_self();
    const struct edo__sync_object *found = task ? edo__sync_object_at(task, object, false) : NULL;
    if (found) edo__race_acquire_clock(task, found->clock);
}

void edo__race_forget(const void *object) {
    const struct edo__race_task *task = edo__race_self();
    struct edo__sync_object *found = task ? edo__sync_object_at(task, object, false) : NULL;
    if (found) edo__vector_clock_unref(EDO_STEAL(found->clock));
}

struct edo__vector_clock *edo__race_snapshot(void) {
    struct edo__race_task *task = edo__race_self();
    return task ? edo__vector_clock_ref(edo__race_publish(task)) : NULL;
}

void edo__race_acquire_snapshot(const struct edo__vector_clock *clock) {
    struct edo__race_task *task = edo__race_self();
    if (task) edo__race_acquire_clock(task, clock);
}

void edo__race_rely_on_worker(struct edo__race_task *task) {
    if (!task->worker) return;
    edo__race_acquire(task->worker);
    task->orders_worker = true;
}
