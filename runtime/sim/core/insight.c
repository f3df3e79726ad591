/* Statistics for the simulated workers, and warnings of tasks that hold one for long. */
#include "runtime/sim/core/insight.h"

#include "runtime/debug/dump.h"
#include "runtime/sim/core/blocking.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/node.h"

#include <stdio.h>
#include <unistd.h>

void edo__sim_insight_begin(void) {
    edo__world.runtime->shards->thread =
        (struct edo__task_thread){.id = gettid(), .current = &edo__current};
}

/* The task that runs on it or holds it, or NULL. */
static const struct edo__sim_task *task_on(const struct edo__sim_worker *worker) {
    const struct edo__sim_task *running = edo__world.sim_task;
    return running && running->worker == worker ? running : worker->holder;
}

/* ---- Stall warnings and dumps ---- */

/* The clock may have jumped, and production's warning would have come at the limit. */
static void warn_if_stalled(struct edo__sim_worker *worker) {
    edo_duration limit = edo__world.runtime->insight.stall_warning;
    const struct edo__sim_task *sim_task = task_on(worker);
    if (!sim_task || worker->warned || edo__world.now - worker->taken_at < limit) return;
    worker->warned = true;
    edo__report_stall(sim_task->domain_member.task, sim_task->last_worker, limit);
}

void edo__sim_warn_of_stalls(void) {
    for (size_t i = 0; edo__simulating && i < edo__node_count(); i++) {
        struct edo__sim_workers *workers = &edo_sim_node_at(i)->workers;
        for (unsigned j = 0; j < workers->count; j++) warn_if_stalled(&workers->all[j]);
    }
}

static void describe_worker(const edo_task *task, char *text, size_t size) {
    if (!task->in_domain || task->blocking || !edo__task_started(task)) return;
    const struct edo__sim_task *sim_task = edo__sim_task_of(task);
    if (sim_task->worker->holder == sim_task && sim_task->blocks_worker)
        (void)snprintf(text, size, " [holds worker %u in %s]", sim_task->last_worker,
                       sim_task->blocks_worker->name);
    else if (sim_task->node->workers.count > 1)
        (void)snprintf(text, size, " [worker %u]", sim_task->last_worker);
}

static bool is_on_node(const edo_task *task, const void *node) {
    return task->in_domain && edo__sim_task_of(task)->node == node;
}

bool edo__sim_dump_on_signal(const edo_node *node, int number) {
    if (number != edo__world.runtime->insight.dump_signal) return false;
    edo__dump_to_stderr(edo__world.runtime, is_on_node, node);
    return true;
}

static void check_caller(void) {
    if (!edo__simulating)
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "another thread looked into the run: use edo_spawn_blocking for its work");
}

/* ---- Statistics ---- */

void edo__sim_count_take(struct edo__sim_task *sim_task) {
    struct edo__sim_worker *worker = sim_task->worker;
    const struct edo__sim_workers *workers = &sim_task->node->workers;
    if (worker != &workers->pool) sim_task->last_worker = (unsigned)(worker - workers->all);
    worker->parks += edo__world.now > EDO__MAX(worker->left_at, EDO_SIM_BOOT);
    worker->taken_at = edo__world.now;
    worker->warned = false;
}

/* A run has a process for each node, and the caller sees its own. An invariant sees the test's. */
static const edo_node *callers_node(void) {
    return edo__world.sim_task ? edo__world.sim_task->node : edo_sim_node_at(0);
}

static unsigned count_workers(void) {
    return callers_node()->workers.count;
}

static void count(edo_runtime *runtime, unsigned index, edo_worker_stats *stats) {
    const edo_node *node = callers_node();
    EDO__LIST_EACH (link, &node->domain.tasks) {
        const struct edo__sim_task *sim_task =
            EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
        const edo_task *task = sim_task->domain_member.task;
        bool is_workers = !task->job && (sim_task->worker != &node->workers.pool || sim_task->home);
        if (!is_workers || sim_task->last_worker != index) continue;
        stats->tasks += edo__task_started(task);
        stats->queued += sim_task->worker->holder != sim_task &&
                         (sim_task->ready_index || edo__list_linked(&sim_task->held));
        EDO__LIST_EACH (operation, &sim_task->operations) stats->operations++;
    }
    const struct edo__sim_worker *worker = &node->workers.all[index];
    bool sleeps = !task_on(worker) && edo__world.now > EDO__MAX(worker->left_at, EDO_SIM_BOOT);
    stats->parks = worker->parks + sleeps;
    stats->busy = worker->busy + (task_on(worker) ? edo__world.now - worker->taken_at : 0);
}

/* All simulated workers share the one thread, and its shard. */
static unsigned worker_of(edo_task *task) {
    return 0;
}

const struct edo__inspector edo__sim_inspector = {
    .check_caller = check_caller,
    .count_workers = count_workers,
    .describe_worker = describe_worker,
    .count = count,
    .worker_of = worker_of,
};
