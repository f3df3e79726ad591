/* Makes a record for each task, and hands out epochs. */
#include "runtime/sim/race/task.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/race/storage.h"

#include <string.h>

struct edo__race_tasks edo__race_tasks;

static struct boots {
    struct boot {
        uint64_t node_boots;
        uint32_t number;
    } * latest; /* by the node's index */
    size_t capacity;
    uint32_t count;
} boots;

void edo__race_tasks_begin(void) {
    edo__race_tasks = (struct edo__race_tasks){.block_count = 1}; /* no epoch has the number 0 */
    boots = (struct boots){0};
}

static uint32_t boot_of(const edo_node *node) {
    EDO__RACE_MAKE_ROOM(boots.latest, boots.capacity, node->index);
    struct boot *boot = &boots.latest[node->index];
    if (boot->node_boots == node->boots) return boot->number;
    struct edo__race_tasks *tasks = &edo__race_tasks;
    EDO__RACE_MAKE_ROOM(tasks->ended_boots, tasks->boot_capacity, boots.count + 1);
    tasks->ended_boots[boot->number] = true;
    *boot = (struct boot){node->boots, ++boots.count};
    return boot->number;
}

/* A busy task takes more and more at once, so that most of its accesses are in its last row. */
static void take_blocks(struct edo__race_task *task) {
    enum { MOST_AT_ONCE = 256 };
    struct edo__race_tasks *tasks = &edo__race_tasks;
    uint32_t count =
        EDO__MIN(1 + 2 * (task->epochs_in_a_row / EDO__EPOCHS_PER_BLOCK), MOST_AT_ONCE);
    if (tasks->block_count + count > UINT32_MAX / EDO__EPOCHS_PER_BLOCK)
        EDO__FAIL(EDO_SIM_LIMIT, "the run synchronised more often than the race check can count");
    task->epoch.number = (uint32_t)(tasks->block_count * EDO__EPOCHS_PER_BLOCK);
    task->epochs_in_a_row = 1;
    task->epochs_left = count * EDO__EPOCHS_PER_BLOCK;
    while (count-- > 0) {
        EDO__RACE_MAKE_ROOM(tasks->blocks, tasks->block_capacity, tasks->block_count);
        tasks->blocks[tasks->block_count++] =
            (struct edo__epoch_block){task->epoch.task, task->boot & INT32_MAX, !task->worker};
    }
}

const struct edo__vector_clock *edo__race_publish(struct edo__race_task *task) {
    edo__share_frames(task);
    edo__vector_clock_add(&task->clock, task->epoch);
    task->epoch.number++;
    task->epochs_in_a_row++;
    if (--task->epochs_left == 0) take_blocks(task);
    return task->clock;
}

void edo__race_task_spawned(struct edo__sim_task *sim_task) {
    struct edo__race_tasks *tasks = &edo__race_tasks;
    struct edo__race_task *parent = tasks->running;
    const edo_task *spawned = sim_task->domain_member.task;
    const edo_node *node = sim_task->node;
    struct edo__race_task *task = edo__race_new(sizeof *task + strlen(spawned->name) + 1);
    task->epoch.task = (uint32_t)tasks->count;
    task->until_point = 1;
    task->clock = parent ? edo__vector_clock_ref(edo__race_publish(parent)) : NULL;
    task->boot = boot_of(node);
    task->exempt = node->is_workload || (parent && parent->exempt && parent->boot == task->boot);
    task->ignoring = task->exempt;
    task->has_only_worker = edo__node_configured_workers(node) == 1;
    task->node = node;
    task->id = spawned->id;
    stpcpy(task->name, spawned->name);
    EDO__RACE_MAKE_ROOM(tasks->all, tasks->capacity, tasks->count);
    sim_task->race = tasks->all[tasks->count++] = task;
}

void edo__race_task_gone(struct edo__sim_task *sim_task) {
    struct edo__race_task *task = sim_task->race;
    assert(task != edo__race_tasks.running);
    edo__vector_clock_unref(EDO_STEAL(task->clock));
    edo__vector_clock_unref(EDO_STEAL(task->fenced));
    edo__vector_clock_unref(EDO_STEAL(task->loaded));
    edo__race_delete(EDO_STEAL(task->frames), task->frame_capacity * sizeof *task->frames);
    task->stack_bottom = task->stack_top = 0;
}

void edo__race_step_begins(struct edo__sim_task *sim_task) {
    struct edo__race_task *task = sim_task->race;
    assert(!edo__race_tasks.running);
    bool was_on_pool = !task->worker;
    bool on_pool = sim_task->worker == &sim_task->node->workers.pool;
    task->worker = on_pool ? NULL : sim_task->worker;
    task->orders_worker = task->has_only_worker && !on_pool;
    if (task->epoch.number == 0 || on_pool != was_on_pool) take_blocks(task);
    edo__race_tasks.running = task;
}

void edo__race_ignore(bool begins) {
    struct edo__race_task *task = edo__race_self();
    if (task && begins) task->ignoring++;
    if (task && !begins && task->ignoring > task->exempt) task->ignoring--;
}

void edo__race_exempt(void) {
    struct edo__race_task *task = edo__race_self();
    if (!task) return;
    task->ignoring += !task->exempt;
    task->exempt = true;
}
