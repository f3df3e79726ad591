/* A second after the test has returned, a node is killed once each of its tasks idles in libc or
 * waits for one that does, or for a worker that such a one holds. Any other wait keeps the node up,
 * so that a deadlock is still reported. Threads count only when they are waited for, since they
 * would vanish at the exit. */
#include "runtime/sim/posix/blocked_nodes.h"

#include "runtime/sim/posix/process.h"
#include "runtime/task/wait.h"

#define GRACE EDO_SEC(1)

enum { MAX_CHAIN = 64 }; /* a longer chain of waiting tasks is taken for a cycle */

static struct grace {
    edo_instant ends;
    struct edo__event alarm; /* only keeps virtual time from jumping past the end */
} grace;

/* Each of these waits for the next. */
static struct chain {
    const struct edo__sim_task *tasks[MAX_CHAIN];
    size_t length;
} chain;

bool *edo__idle_in_libc_begin(void) {
    bool *flag = &edo__sim_task_of(edo__caller())->idles_in_libc;
    *flag = true;
    return flag;
}

void edo__idle_in_libc_end(bool *const *flag) {
    assert(**flag); /* libc's waits do not nest */
    **flag = false;
}

static void do_nothing(struct edo__event *event) {}

void edo__blocked_nodes_begin(void) {
    grace = (struct grace){edo__add_saturating(edo__world.now, GRACE), .alarm.fire = do_nothing};
}

static const struct edo__sim_task *sim_task_at(struct edo__list *link) {
    return EDO__CONTAINER(link, struct edo__sim_task, domain_member.link);
}

static bool waits_on_libc(const struct edo__sim_task *sim_task);

static bool blocker_waits_on_libc(uint64_t id, const void *taken_at) {
    const struct edo__sim_task *sim_task = edo__sim_task_find(id);
    return sim_task && sim_task->node == chain.tasks[0]->node && waits_on_libc(sim_task);
}

static bool waits_on_libc(const struct edo__sim_task *sim_task) {
    if (sim_task->idles_in_libc) return true;
    for (size_t i = 0; i < chain.length; i++) {
        if (chain.tasks[i] == sim_task) return false;
    }
    if (chain.length == MAX_CHAIN) return false;
    chain.tasks[chain.length++] = sim_task;
    const struct edo__wait *wait = sim_task->domain_member.task->wait;
    bool result =
        edo__list_linked(&sim_task->held)
            ? edo__worker_is_kept_from(sim_task, waits_on_libc)
            : wait && wait->count == 1 && edo__is_held_up(wait->waiter, blocker_waits_on_libc);
    chain.length--;
    return result;
}

static bool is_blocked_in_libc(const edo_node *node) {
    bool has_tasks = false;
    EDO__LIST_EACH (link, &node->domain.tasks) {
        if (sim_task_at(link)->thread) continue;
        if (!waits_on_libc(sim_task_at(link))) return false;
        has_tasks = true;
    }
    return has_tasks;
}

bool edo__blocked_nodes_kill(void) {
    if (grace.alarm.heap_index) return false;
    edo_node *node = NULL;
    for (size_t i = 0; (node = edo_sim_node_at(i)) && !is_blocked_in_libc(node); i++) {
    }
    if (!node) return false;
    if (edo__world.now < grace.ends) {
        edo__event_after(&grace.alarm, grace.ends - edo__world.now);
        return false;
    }
    EDO__SIM_TRACE(EDO__INFO, "node %s still waits in libc, and is killed", node->name);
    edo__node_kill(node);
    return true;
}
