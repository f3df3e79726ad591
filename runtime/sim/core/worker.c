/* Places tasks on workers, and keeps a held worker's other tasks waiting. */
#include "runtime/sim/core/worker.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/node.h"

enum { READY_IN_A_CROWD = 4 }; /* for each worker */
/* As in production, tasks of high priority that are always ready then let the others run. */
enum { MAX_URGENT_STREAK = 256 };

static void worker_init(struct edo__sim_worker *worker, edo_node *node) {
    worker->node = node;
    edo__list_init(&worker->queued);
    edo__list_init(&worker->urgent);
}

void edo__workers_make(edo_node *node) {
    struct edo__sim_workers *workers = &node->workers;
    workers->count = edo__node_configured_workers(node);
    if (workers->count == 0) workers->count = edo__world.style.workers;
    assert(workers->count <= EDO_MAX_WORKERS);
    workers->used = 1;
    workers->all = edo__sim_new(workers->count * sizeof *workers->all);
    for (unsigned i = 0; i < workers->count; i++) worker_init(&workers->all[i], node);
    worker_init(&workers->pool, node);
    worker_init(&workers->any, node);
}

/* ---- Placing ---- */

struct edo__sim_worker *edo__worker_for(edo_node *node, const edo_task *task) {
    struct edo__sim_workers *workers = &node->workers;
    if (task->job) return &workers->pool;
    if (!task->asked_worker) return workers->count == 1 ? workers->all : &workers->any;
    assert(task->asked_worker <= workers->count);
    workers->used = EDO__MAX(workers->used, task->asked_worker);
    return &workers->all[task->asked_worker - 1];
}

/* Not a draw, so that leaving a fault or a switch out of a story moves few tasks. */
static uint64_t placement_hash(const struct edo__sim_task *sim_task) {
    uint64_t task = edo__mix(edo__world.plan->seed, sim_task->domain_member.task->id);
    return edo__mix(edo__mix(task, sim_task->placements), 1);
}

/* Workers that have had no task are alike, so only the first of them is a choice. */
static size_t draw_free_worker(struct edo__sim_workers *workers) {
    unsigned free = EDO__MIN(workers->used + 1, workers->count) - workers->held;
    unsigned index = 0;
    for (uint64_t skip = edo__choose("worker", free); workers->all[index].holder || skip-- > 0;)
        index++;
    workers->used = EDO__MAX(workers->used, index + 1);
    return index;
}

/* For a task that may run on any. As in production, it often follows the task that has woken it. */
static size_t preferred_index(const struct edo__sim_task *sim_task) {
    const struct edo__sim_workers *workers = &sim_task->node->workers;
    uint64_t hash = placement_hash(sim_task);
    if (sim_task->woken_from && hash % 2) return (size_t)(sim_task->woken_from - workers->all);
    return edo__part_of(hash, workers->count);
}

static struct edo__sim_worker *free_worker_for(const struct edo__sim_task *sim_task) {
    struct edo__sim_workers *workers = &sim_task->node->workers;
    assert(workers->held < workers->count);
    size_t index =
        edo__world.style.enumerable ? draw_free_worker(workers) : preferred_index(sim_task);
    while (workers->all[index].holder) index = (index + 1) % workers->count;
    return &workers->all[index];
}

static void move_to(struct edo__sim_task *sim_task, struct edo__sim_worker *worker) {
    assert(!edo__list_linked(&sim_task->held));
    sim_task->worker->ready_count -= sim_task->ready_index > 0;
    sim_task->worker = worker;
    worker->ready_count += sim_task->ready_index > 0;
}

/* Its timer and its operations belong to no worker, so they do not hold it. */
static void migrate(struct edo__sim_task *sim_task) {
    sim_task->placements++;
    move_to(sim_task, &sim_task->node->workers.any);
}

/* edo_block_in_place runs its function on the pool, and the task then returns to its worker. */
static void follow_blocking(struct edo__sim_task *sim_task) {
    const edo_task *task = sim_task->domain_member.task;
    struct edo__sim_worker *pool = &sim_task->node->workers.pool;
    if (task->blocking && sim_task->worker != pool) {
        sim_task->home = sim_task->worker;
        move_to(sim_task, pool);
    } else if (!task->blocking && sim_task->home) {
        move_to(sim_task, EDO_STEAL(sim_task->home));
    }
}

/* ---- Holding ---- */

bool edo__worker_is_free_for(const struct edo__sim_task *sim_task,
                             const struct edo__sim_task *running) {
    return edo__workers_have_room(&sim_task->node->workers, sim_task, running);
}

bool edo__is_crowded(const edo_node *node) {
    return node->ready_count + node->workers.queued > EDO__MAX_RANKED;
}

bool edo__worker_is_kept_from(const struct edo__sim_task *sim_task,
                              bool (*test)(const struct edo__sim_task *holder)) {
    const struct edo__sim_workers *workers = &sim_task->node->workers;
    if (edo__worker_is_free_for(sim_task, NULL)) return false;
    if (sim_task->worker != &workers->any) return test(sim_task->worker->holder);
    for (unsigned i = 0; i < workers->count; i++) {
        if (!test(workers->all[i].holder)) return false;
    }
    return true;
}

void edo__worker_queue(struct edo__sim_task *sim_task) {
    assert(!edo__worker_is_free_for(sim_task, NULL));
    edo__ready_remove(sim_task);
    sim_task->queued_at = edo__world.now;
    sim_task->is_queued = true;
    sim_task->node->workers.queued++;
    edo__list_push(&sim_task->worker->queued, &sim_task->held);
}

static void count_out_of_queue(struct edo__sim_task *sim_task) {
    assert(sim_task->node->workers.queued > 0);
    sim_task->is_queued = false;
    sim_task->node->workers.queued--;
}

/* Only so many return to the ready set at once, or each preemption would cost time for every task
 * of the worker. Each step brings at least one back, as those that are there may only yield. */
static void refill(struct edo__sim_worker *worker) {
    assert(!worker->holder);
    for (struct edo__list *link; (link = edo__list_pop(&worker->queued));) {
        struct edo__sim_task *sim_task = EDO__CONTAINER(link, struct edo__sim_task, held);
        count_out_of_queue(sim_task);
        edo__ready_add(sim_task);
        if (worker->ready_count >= READY_IN_A_CROWD && edo__is_crowded(worker->node)) break;
    }
}

static void make_urgent(struct edo__sim_task *sim_task, bool by_urgent_task) {
    struct edo__sim_workers *workers = &sim_task->node->workers;
    struct edo__sim_worker *worker = sim_task->worker;
    assert(!edo__list_linked(&sim_task->urgent_link));
    if (worker == &workers->pool || worker->holder == sim_task) return;
    /* Another worker may still take it from there. */
    if (worker == &workers->any) worker = &workers->all[preferred_index(sim_task)];
    worker->urgent_streak = by_urgent_task ? worker->urgent_streak + 1 : 0;
    if (worker->urgent_streak > MAX_URGENT_STREAK)
        worker->urgent_streak = 0;
    else
        edo__list_push(&worker->urgent, &sim_task->urgent_link);
}

void edo__worker_note_ready(struct edo__sim_task *sim_task) {
    const struct edo__sim_task *waker = edo__world.sim_task;
    assert(sim_task != waker);
    const edo_task *task = sim_task->domain_member.task;
    if (task->migratable && edo__task_started(task) && waker && waker->node == sim_task->node &&
        waker->worker != &waker->node->workers.pool)
        sim_task->woken_from = waker->worker;
    if (EDO__UNLIKELY(task->high_priority))
        make_urgent(sim_task, waker && waker->domain_member.task->high_priority);
}

struct edo__sim_task *edo__worker_admit(struct edo__sim_task *chosen) {
    struct edo__sim_workers *workers = &chosen->node->workers;
    struct edo__sim_worker *worker = chosen->worker;
    if (worker == &workers->any) worker = free_worker_for(chosen);
    struct edo__sim_task *sim_task = chosen;
    if (EDO__UNLIKELY(!edo__list_empty(&worker->urgent)) && !worker->holder &&
        !edo__list_linked(&chosen->urgent_link)) {
        worker->overtakes = (worker->overtakes + 1) % (MAX_URGENT_STREAK + 1);
        if (worker->overtakes > 0)
            sim_task = EDO__CONTAINER(worker->urgent.next, struct edo__sim_task, urgent_link);
    } else if (EDO__UNLIKELY(worker->overtakes) && !chosen->domain_member.task->high_priority) {
        worker->overtakes = 0;
    }
    if (EDO__UNLIKELY(!sim_task->ready_index)) { /* it has waited for the worker */
        edo__list_remove(&sim_task->held);
        if (sim_task->is_queued) count_out_of_queue(sim_task);
        edo__ready_add(sim_task);
    }
    assert(sim_task->worker == worker || sim_task->worker == &workers->any);
    if (sim_task->worker != worker) move_to(sim_task, worker);
    sim_task->woken_from = NULL;
    return sim_task;
}

void edo__worker_release(struct edo__sim_task *sim_task) {
    if (edo__list_linked(&sim_task->urgent_link)) edo__list_remove(&sim_task->urgent_link);
    if (EDO__UNLIKELY(sim_task->is_queued)) count_out_of_queue(sim_task);
    if (sim_task->worker->holder != sim_task) return;
    assert(sim_task->node->workers.held > 0);
    sim_task->worker->holder = NULL;
    sim_task->node->workers.held--;
}

void edo__worker_take(struct edo__sim_task *sim_task) {
    assert(!sim_task->ready_index);
    assert(edo__worker_is_free_for(sim_task, NULL));
    assert(sim_task->worker != &sim_task->node->workers.any);
    sim_task->leaves_as = EDO__WAITS;
    edo__worker_release(sim_task);
}

void edo__worker_leave(struct edo__sim_task *sim_task) {
    edo_node *node = sim_task->node;
    struct edo__sim_workers *workers = &node->workers;
    struct edo__sim_worker *worker = sim_task->worker;
    assert(!worker->holder);
    bool blocks = sim_task->blocks_worker && !node->is_workload;
    if (worker != &workers->pool && (sim_task->preempted || blocks)) {
        worker->holder = sim_task;
        workers->held++;
    } else {
        sim_task->slice_calls_left = 0;
        follow_blocking(sim_task);
        const edo_task *task = sim_task->domain_member.task;
        if (task->migratable && workers->count > 1 && sim_task->worker != &workers->pool &&
            sim_task->leaves_as != EDO__DEFERS)
            migrate(sim_task);
        if (EDO__UNLIKELY(task->high_priority) && sim_task->ready_index &&
            sim_task->leaves_as != EDO__YIELDS)
            make_urgent(sim_task, false);
        refill(worker);
    }
    if (workers->held < workers->count) refill(&workers->any);
}
