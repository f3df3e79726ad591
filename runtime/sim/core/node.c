/* Makes nodes, and takes each through boots, exits and crashes. */
#include "runtime/sim/core/node.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/leaks.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/pending.h"
#include "runtime/task/operation.h"

#include <stdio.h>
#include <string.h>

static struct nodes {
    edo_node **all;
    size_t count, capacity;
    size_t size; /* of a node with the subsystems' state */
    struct edo__table by_name;
    bool (*runs_out)(edo_node *node, enum edo__scarce what);
} nodes;

/* ---- Making and finding ---- */

static void reboot(struct edo__event *event) {
    edo__node_boot(EDO__CONTAINER(event, edo_node, reboot));
}

static void release_held(edo_node *node) {
    for (struct edo__list *link; edo__node_can_run(node) && (link = edo__list_pop(&node->held));)
        edo__sim_task_ready(EDO__CONTAINER(link, struct edo__sim_task, held));
}

static void free_cpu(struct edo__event *event) {
    assert(!event->heap_index);
    edo_node *node = EDO__CONTAINER(event, edo_node, cpu_free);
    node->busy = false;
    release_held(node);
}

static edo_node *node_new(const edo_node_options *options) {
    assert(nodes.count < EDO_MAX_NODES);
    edo_node *node = edo__sim_new(nodes.size);
    node->options = *options;
    node->name = edo__sim_copy_text(options->name);
    node->options.zone = edo__sim_copy_text(options->zone);
    const edo_options *of_run = edo__world.plan->runtime_options;
    node->options.migratable |= of_run && of_run->migratable;
    node->options.pin_workers |= of_run && of_run->pin_workers;
    node->index = (uint32_t)nodes.count;
    node->stack_class = options->stack_size ? edo__stack_class_of(options->stack_size)
                                            : edo__world.runtime->stacks.default_class;
    node->powered = true;
    node->reboot.fire = reboot;
    node->cpu_free.fire = free_cpu;
    node->clock.wall_offset =
        edo__add_saturating(EDO_SIM_EPOCH - EDO_SIM_BOOT, edo__world.wall_step);
    edo__list_init(&node->domain.tasks);
    edo__list_init(&node->domain.held_locks);
    edo__list_init(&node->held);
    edo__list_init(&node->clock.timers);
    edo__list_init(&node->ready);
    edo__workers_make(node);
    edo__descriptors_reset(node);
    edo__list_init(&node->resources);
    edo__list_init(&node->down_waiters);
    edo__account_open(node);
    EDO__CALL_SUBSYSTEMS(node_made, node);
    EDO__MAKE_ROOM(nodes.all, nodes.capacity, nodes.count);
    nodes.all[nodes.count++] = node;
    edo__event_log_node(EDO__NODE_MADE, node);
    edo__table_add(&nodes.by_name, &node->by_name,
                   edo__text_key(0, node->name, strlen(node->name)));
    return node;
}

static void attach_subsystems(void) {
    EDO__EACH_SUBSYSTEM (each, state_size) {
        (*each)->state_offset = nodes.size + -nodes.size % alignof(max_align_t);
        nodes.size = (*each)->state_offset + (*each)->state_size;
    }
    EDO__EACH_SUBSYSTEM (each, node_switch) {
        assert(!edo__world.node_switch);
        edo__world.node_switch = (*each)->node_switch;
    }
    assert(edo__world.node_switch); /* edo__node_enter does not test for it */
    EDO__EACH_SUBSYSTEM (each, runs_out) {
        assert(!nodes.runs_out);
        nodes.runs_out = (*each)->runs_out;
    }
}

void edo__nodes_begin(void) {
    nodes = (struct nodes){.size = sizeof(edo_node)};
    attach_subsystems();
    edo_node *test = node_new(&(edo_node_options){.name = "test", .spared = true});
    test->state = EDO__UP;
    test->boots = 1;
    test->main_id = EDO__ROOT_ID;
    edo__world.node = test;
    edo__locals_begin(test);
    edo__worker_locals_begin(test);
    edo__accounts_begin();
}

void edo__nodes_end(void) {
    edo__worker_locals_end();
    edo__accounts_end();
    EDO__CALL_SUBSYSTEMS(run_ends);
    edo__node_enter(nodes.all[0]);
    edo__locals_end();
    for (size_t i = 0; i < nodes.count; i++) {
        while (edo__list_pop(&nodes.all[i]->domain.held_locks)) {
        } /* a lock may outlive the run */
    }
}

size_t edo__node_count(void) {
    return nodes.count;
}

edo_node *edo__node_at(size_t index) {
    assert(index < nodes.count);
    return nodes.all[index];
}

edo_node *edo__node_find(const char *name, size_t length) {
    EDO__TABLE_EACH (entry, &nodes.by_name, edo__text_key(0, name, length)) {
        edo_node *node = EDO__CONTAINER(entry, edo_node, by_name);
        if (strncasecmp(node->name, name, length) == 0 && !node->name[length]) return node;
    }
    return NULL;
}

bool edo__runs_out(edo_node *node, enum edo__scarce what) {
    return nodes.runs_out(node, what);
}

/* ---- Coming up and going down ---- */

/* It may be a ported program's main, which counts on a thread's stack. */
size_t edo__node_main_stack_size(const edo_node *node) {
    if (node->options.stack_size) return node->options.stack_size;
    const edo_options *of_run = edo__world.plan->runtime_options;
    return of_run && of_run->stack_size ? of_run->stack_size
                                        : edo__world.runtime->simulator->job_stack_size;
}

static int spawn_main(edo_node *node) {
    assert(node->state == EDO__DOWN);
    assert(!node->paused);
    assert(edo__list_empty(&node->domain.tasks));
    assert(edo__list_empty(&node->held));
    assert(node->workers.held == 0);
    assert(node->threads == 0);
    EDO_AUTO(edo_task) task = NULL;
    node->state = EDO__UP;
    node->domain.ending = false;
    node->boots++;
    node->starts_up = true;
    edo__locals_reset(node);
    edo__worker_locals_reset(node);
    edo__event_log_node(EDO__NODE_BOOTS, node);
    EDO__SIM_TRACE(EDO__INFO, "node %s boots", node->name);
    edo_spawn_options options = {
        .name = "main", .stack_size = edo__node_main_stack_size(node), .worker = EDO_WORKER(0)};
    int rc = edo__spawn_on(node, &task, node->options.main, node->options.arg, &options);
    node->main_id = edo_task_id(task);
    if (rc < 0) node->state = EDO__DOWN;
    return rc;
}

void edo__node_boot(edo_node *node) {
    if (node->state != EDO__DOWN || edo__world.ending) return;
    edo__event_cancel(&node->reboot);
    EDO__CALL_SUBSYSTEMS(node_boots, node);
    bool was_off = !node->powered;
    node->powered = true;
    if (was_off) EDO__CALL_SUBSYSTEMS(power_restored, node);
    int rc = spawn_main(node);
    if (rc < 0) EDO__FAIL(EDO_SIM_LIMIT, "node %s cannot boot: %s", node->name, EDO__RESULT(rc));
}

void edo__node_check_start(edo_node *node) {
    enum { MOST_TASKS = 32 }; /* that are looked at */
    size_t count = 0;
    EDO__LIST_EACH (link, &node->domain.tasks) {
        const struct edo__sim_task *sim_task =
            EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
        if (++count > MOST_TASKS) break;
        if (sim_task->preempted || !edo__is_waiting(sim_task->domain_member.task) ||
            edo__awaits_timed_operation(sim_task))
            return;
    }
    node->starts_up = false;
}

void edo__node_resume(edo_node *node) {
    if (node->paused) edo__event_log_node(EDO__NODE_RESUMES, node);
    node->paused = false;
    EDO__CALL_SUBSYSTEMS(node_resumes, node);
    release_held(node);
}

static void begin_ending(void) {
    assert(!edo__world.ending);
    edo__world.ending = true;
    EDO__CALL_SUBSYSTEMS(test_returned);
    for (size_t i = 0; i < nodes.count; i++) edo__node_resume(nodes.all[i]);
}

static void check_result(const edo_node *node) {
    if (node->index == 0) edo__world.verdict->result = node->result;
    if (node->result == 0 || node->options.may_fail || edo__world.ending) return;
    const char *name = node->result < 0 ? strerrorname_np(-node->result) : NULL;
    char meaning[EDO__NUMBER_SIZE + 8] = "";
    if (name) (void)snprintf(meaning, sizeof meaning, " (-%s)", name);
    if (node->index > 0)
        EDO__FAIL(EDO_SIM_RESULT, "the main of node %s returned %d%s", node->name, node->result,
                  meaning);
    if (!edo__world.plan->any_result_passes)
        EDO__FAIL(EDO_SIM_RESULT, "the test returned %d%s", node->result, meaning);
}

/* Each waiter gets its own copy of the result: the node may have gone down again before it runs. */
static void wake_down_waiters(edo_node *node) {
    EDO__WOKEN(woken);
    for (struct edo__waiter *waiter; (waiter = edo__claim_next(&node->down_waiters, 0, &woken));) {
        if (waiter->item) *(int *)edo__item_of(waiter) = node->result;
    }
    edo__wake_all(&woken);
}

void edo__node_remove_tasks(edo_node *node) {
    edo__deadlock_note_crash(node);
    assert(node->state != EDO__UP);
    assert(!edo__world.sim_task || edo__world.sim_task->node != node);
    if (!edo__list_empty(&node->domain.tasks)) edo__leaks_node_crashes(node);
    EDO__LIST_EACH (link, &node->domain.tasks)
        edo__operations_drop(EDO__CONTAINER(link, struct edo__sim_task, domain_member.link));
    edo__domain_crash(&node->domain, edo__sim_task_forget);
    for (unsigned i = 0; i < node->workers.count; i++)
        node->workers.all[i].inboxes = (struct edo__inboxes){0};
}

/* What the kernel does for a process that is gone, however it went. */
static void go_down(edo_node *node) {
    assert(node->state != EDO__DOWN);
    node->state = EDO__DOWN;
    edo__node_remove_tasks(node);
    EDO__CALL_SUBSYSTEMS(node_down, node);
    edo__resources_close_all(node);
    edo__account_close(node);
    edo__node_resume(node);
    wake_down_waiters(node);
}

static bool has_only_threads(const edo_node *node) {
    EDO__LIST_EACH (link, &node->domain.tasks) {
        if (!EDO__CONTAINER(link, struct edo__sim_task, domain_member.link)->thread) return false;
    }
    return true;
}

void edo__node_task_ended(edo_node *node, const edo_task *task) {
    assert(node->state != EDO__DOWN);
    if (task->id == node->main_id) {
        assert(node->state == EDO__UP);
        node->state = EDO__EXITING;
        node->domain.ending = true;
        node->result = task->result;
        EDO__CALL_SUBSYSTEMS(main_returned, node);
        check_result(node);
        if (node->index == 0) begin_ending();
        EDO__LIST_EACH (link, &node->domain.tasks)
            edo_abort(EDO__CONTAINER(link, struct edo__domain_member, link)->task);
    }
    if (node->state != EDO__EXITING || !has_only_threads(node)) return;
    EDO__EACH_SUBSYSTEM (each, node_drained) {
        if ((*each)->node_drained(node)) return;
    }
    if (node->index > 0) edo__node_exit(node);
}

void edo__node_exit(edo_node *node) {
    assert(node->index > 0);
    assert(!edo__world.sim_task);
    EDO__SIM_TRACE(EDO__INFO, "node %s exits with %d", node->name, node->result);
    if (edo__list_empty(&node->domain.tasks)) edo__leaks_node_exits(node);
    EDO__CALL_SUBSYSTEMS(node_exits, node);
    go_down(node);
    if (node->options.restart_on_exit && !edo__world.ending)
        edo__event_after(&node->reboot, edo__choose_magnitude("restart", EDO_MS(10), EDO_SEC(1)));
}

void edo__node_kill(edo_node *node) {
    edo__event_cancel(&node->reboot);
    if (node->state == EDO__DOWN) return;
    if (node->index == 0 && node->state == EDO__UP)
        EDO__FAIL(EDO_SIM_RESULT, "the test's own node was stopped, so the test never returned");
    node->result = -EOWNERDEAD;
    go_down(node);
}

void edo__node_cut_power(edo_node *node) {
    if (!node->powered) return;
    node->powered = false;
    EDO__CALL_SUBSYSTEMS(power_lost, node); /* first, so that the sockets close in silence */
    edo__node_kill(node);
    EDO__CALL_SUBSYSTEMS(after_power_cut, node);
}

void edo__node_set_slowness(edo_node *node, edo_duration most) {
    node->slowness = most;
    edo__event_cancel(&node->cpu_free);
    free_cpu(&node->cpu_free);
}

void edo__node_occupy_cpu(edo_node *node) {
    assert(!node->busy);
    assert(node->slowness > 0);
    node->busy = true;
    edo__event_after(&node->cpu_free, edo__choose_between("slow step", 0, node->slowness));
}

/* ---- The public calls ---- */

int edo_sim_node_start(edo_node **out, const edo_node_options *options) {
    if (!options || !options->name || !EDO__RESERVED_IS_ZERO(options)) return -EINVAL;
    if (options->command ? options->main || !options->command[0] || !*options->command[0]
                         : !options->main || options->environment)
        return -EINVAL;
    if (options->workers > EDO_MAX_WORKERS || options->stack_size > EDO_MAX_STACK_SIZE)
        return -EINVAL;
    if (options->max_descriptors > EDO_MAX_DESCRIPTORS) return -EINVAL;
    if (options->grace_period < 0 || (options->zone && !*options->zone)) return -EINVAL;
    size_t length = strnlen(options->name, EDO_MAX_NAME + 1);
    if (length == 0 || length > EDO_MAX_NAME || strchr(options->name, ',')) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (edo__node_find(options->name, length) || strcasecmp(options->name, "localhost") == 0)
        return -EEXIST;
    if (nodes.count == EDO_MAX_NODES) return -E2BIG;

    edo_node *node = node_new(options);
    edo__locals_add(node);
    if (!options->starts_down) edo__node_boot(node);
    if (out) *out = node;
    return 0;
}

edo_node *edo_sim_self(void) {
    return edo__simulating ? edo__world.node : NULL;
}

edo_node *edo_sim_node_named(const char *name) {
    return edo__simulating && name ? edo__node_find(name, strlen(name)) : NULL;
}

edo_node *edo_sim_node_at(size_t index) {
    return edo__simulating && index < nodes.count ? nodes.all[index] : NULL;
}

const char *edo_sim_node_name(const edo_node *node) {
    return edo__simulating && node ? node->name : NULL;
}

uint64_t edo_sim_node_boots(const edo_node *node) {
    return edo__simulating && node ? node->boots : 0;
}

bool edo_sim_node_up(const edo_node *node) {
    return edo__simulating && node && node->state != EDO__DOWN;
}

static int attempt_wait(struct edo__waiter *waiter, struct edo__list *woken) {
    const edo_node *node = waiter->object;
    if (node->state != EDO__DOWN) return -EAGAIN;
    if (waiter->item) *(int *)waiter->item = node->result;
    return 0;
}

int edo_sim_node_wait(edo_node *node, int *result) {
    static const struct edo__wait_ops kind = {"a node to go down", .attempt = attempt_wait};
    if (!node) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    if (node == edo__world.node) return -EDEADLK;
    return EDO__PERFORM(EDO__WAITER(&kind, node, down_waiters, .item = result));
}

int edo_sim_spawn_on(edo_node *node, edo_task **out, edo_fn fn, void *arg,
                     const edo_spawn_options *options) {
    if (!node) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    return node->state == EDO__DOWN ? -EHOSTDOWN : edo__spawn_on(node, out, fn, arg, options);
}

void edo_sim_restart(edo_node *node) {
    if (edo__simulating && node) edo__node_boot(node);
}

void edo_sim_resume(edo_node *node) {
    if (edo__simulating && node) edo__node_resume(node);
}
