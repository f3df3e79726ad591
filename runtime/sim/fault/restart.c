/* Restarts nodes as a supervisor does: SIGTERM, a kill if that takes too long, and a boot. */
#include "runtime/sim/fault/describe.h"
#include "runtime/sim/fault/kind.h"

#include <signal.h>

#define DEFAULT_GRACE_PERIOD EDO_SEC(30)

static edo_node *node_of(struct edo__event *grace_ends) {
    char *state = (char *)EDO__CONTAINER(grace_ends, struct edo__node_faults, grace_ends);
    return (edo_node *)(void *)(state - edo__fault_subsystem.state_offset);
}

static void kill_after_grace(struct edo__event *event) {
    edo_node *node = node_of(event);
    assert(edo__node_faults(node)->restart);
    EDO__SIM_TRACE(EDO__INFO, "node %s is killed: its grace_period is over", node->name);
    edo__node_kill(node);
}

static bool can_restart(const edo_fault *fault, const edo_node *node) {
    return node->state == EDO__UP && !edo__node_faults(node)->restart &&
           (fault->node || !node->options.spared);
}

/* Between steps, since the signal may end a task that has asked for the restart. */
static void terminate(void *record) {
    const edo_fault *fault = record;
    EDO__EACH_NAMED (node, fault->node, EDO_MAX_NODES) {
        if (!can_restart(fault, node)) continue;
        struct edo__node_faults *state = edo__node_faults(node);
        edo_duration grace = node->options.grace_period;
        state->restart = fault;
        edo__census_note(node);
        state->grace_ends.fire = kill_after_grace;
        edo__event_after(&state->grace_ends, grace ? grace : DEFAULT_GRACE_PERIOD);
        EDO__CALL_SUBSYSTEMS(signal, node, SIGTERM);
    }
}

void edo__restart_begin(const edo_fault *fault) {
    bool matters = false;
    EDO__EACH_NAMED (node, fault->node, EDO_MAX_NODES) matters |= can_restart(fault, node);
    if (matters) edo__scheduler_defer(terminate, (void *)edo__fault_record(fault));
}

static void kill_node(void *node) {
    edo__node_kill(node);
}

void edo__kill_by_signal(edo_node *node) {
    if (edo__node_faults(node)->restart)
        edo__scheduler_defer(kill_node, node);
    else
        edo_sim_kill(node);
}

/* A crash that has come between decides itself when the node boots. */
void edo__restart_node_down(edo_node *node) {
    struct edo__node_faults *state = edo__node_faults(node);
    if (!state->restart) return;
    edo__event_cancel(&state->grace_ends);
    bool is_called_off = edo__faults_stopped && !state->restart->by_hand;
    if (!edo__crash_of(node) && !edo__world.ending)
        edo__event_after(&node->reboot, is_called_off ? 0 : state->restart->duration);
}

void edo__restart_node_boots(edo_node *node) {
    assert(!edo__node_faults(node)->grace_ends.heap_index);
    edo__node_faults(node)->restart = NULL;
}

void edo__restarts_hurry(bool by_hand) {
    if (edo__world.verdict->fault_counts[EDO_INJECT_RESTART] == 0) return;
    EDO__EACH_NAMED (node, NULL, EDO_MAX_NODES) {
        const edo_fault *restart = edo__node_faults(node)->restart;
        if (!restart || restart->by_hand != by_hand || !node->reboot.heap_index) continue;
        edo__event_cancel(&node->reboot);
        edo__node_boot(node);
    }
}

int edo__restarts_await(void) {
    EDO__EACH_NAMED (node, NULL, EDO_MAX_NODES) {
        if (!edo__node_faults(node)->restart) continue;
        int rc = edo_sim_node_wait(node, NULL);
        if (rc < 0) return rc;
        if (edo__node_faults(node)->restart) edo__node_boot(node);
    }
    return 0;
}
