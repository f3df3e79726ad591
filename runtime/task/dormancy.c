/* Takes a dormant task's stack, and later starts the task again. */
#include "runtime/task/dormancy.h"

#include <string.h>

static struct edo__dormancy *dormancy_of(const edo_task *task) {
    assert(edo__is_dormant(task));
    return EDO__CONTAINER(task->wait, struct edo__dormancy, wait);
}

/* Until its wait is claimed, the keeper has only sockets and instants to watch for a task. */
static bool concerns_keeper(const struct edo__dormancy *dormancy) {
    if (!(dormancy->news & EDO__OFF_STACK)) return false;
    return dormancy->news & EDO__CLAIMED || dormancy->polls || dormancy->wait.until != EDO_FOREVER;
}

void edo__dormancy_post(struct edo__dormancy *dormancy, uint8_t news) {
    struct edo__inbox *inbox = dormancy->inbox;
    edo__lock(&inbox->lock);
    assert(inbox->has_keeper);
    assert(!(dormancy->news & news));
    dormancy->news |= news;
    if (!concerns_keeper(dormancy) || edo__list_linked(&dormancy->link)) {
        edo__unlock(&inbox->lock);
        return;
    }
    edo__list_push(&inbox->news, &dormancy->link);
    EDO__WOKEN(woken);
    struct edo__waiter *waiter = edo__claim_next(&inbox->waiters, 0, &woken);
    edo__unlock(&inbox->lock);
    if (!waiter) return;
    edo__list_remove(&waiter->link);
    assert(!edo__is_dormant(waiter->task));
    EDO__CALL(waiter->task->runtime->providers.task, wake, waiter->task);
}

void edo__wake_dormant(edo_task *task) {
    if (task->runtime->simulator) task->runtime->simulator->dormant_woken(task);
    edo__dormancy_post(dormancy_of(task), EDO__CLAIMED);
}

void edo__dormancy_take_stack(edo_task *task) {
    edo_runtime *runtime = task->runtime;
    struct edo__stack *stack = task->fiber.stack;
    assert(stack->owner == task);
    edo__fiber_end(&task->fiber);
    edo__lock(&task->lock); /* for edo_task_stack_mark() */
    task->fiber = (struct edo__fiber){0};
    edo__unlock(&task->lock);
    if (EDO__UNLIKELY(runtime->insight.stack_marks)) edo__mark_taken_stack(task, stack);
    edo__stack_release(&runtime->stacks, &edo__shard->stacks, stack, task->stack_class);
    edo__dormancy_post(dormancy_of(task), EDO__OFF_STACK);
}

int edo__dormancy_revive(struct edo__dormancy *dormancy) {
    edo_task *task = dormancy->task;
    edo_runtime *runtime = task->runtime;
    assert(dormancy == dormancy_of(task));
    assert(dormancy->news == (EDO__OFF_STACK | EDO__CLAIMED));
    assert(!edo__list_linked(&dormancy->link));
    int rc = edo__stack_reserve(&runtime->stacks, &edo__shard->stacks, task->stack_class);
    if (rc < 0) return rc;
    if (!task->in_domain) memset((void *)task->backend, 0, sizeof task->backend);
    edo__set_phase(task, EDO__REVIVED);
    rc = EDO__CALL(runtime->providers.task, start, task);
    if (rc >= 0) return 0;
    edo__set_phase(task, EDO__DORMANT);
    edo__stack_unreserve(&runtime->stacks, task->stack_class);
    return rc;
}
