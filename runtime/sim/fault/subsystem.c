/* What the faults do as a run and its nodes go through their life cycles. */
#include "runtime/sim/fault/kind.h"
#include "runtime/sim/fault/site.h"

static void run_begins(void) {
    edo__sites_begin();
    edo__zones_begin();
    edo__census_begin();
    edo__faults_begin();
}

static void test_returned(void) {
    edo_sim_stop_faults();
    edo_sim_undo_faults();
}

static void node_made(edo_node *node) {
    if (node->index == 0) return; /* the run has not begun */
    edo__zone_join(node);
    if (node->options.graceful_restarts) edo__fault_schedule_admit(EDO_INJECT_RESTART);
    if (node->options.may_be_wiped) edo__fault_schedule_admit(EDO_INJECT_WIPE);
}

/* A shortage of descriptors is the process's, and one of ports the machine's. */
static void node_down(edo_node *node) {
    edo__node_faults(node)->active[EDO_INJECT_NO_DESCRIPTORS] = NULL;
    edo__restart_node_down(node);
    edo__census_note(node);
}

static void node_boots(edo_node *node) {
    edo__node_faults(node)->requests_in_boot = 0;
    edo__restart_node_boots(node);
    edo__node_faults(node)->active[EDO_INJECT_KILL] = NULL;
    edo__census_note(node);
}

static void node_resumes(edo_node *node) {
    edo__node_faults(node)->active[EDO_INJECT_PAUSE] = NULL;
    edo__census_note(node);
}

struct edo__subsystem edo__fault_subsystem = {
    .state_size = sizeof(struct edo__node_faults),
    .run_begins = run_begins,
    .test_returned = test_returned,
    .node_made = node_made,
    .node_boots = node_boots,
    .node_down = node_down,
    .runs_out = edo__shortage_strikes,
    .node_resumes = node_resumes,
    .main_returned = edo__census_note,
    .node_exits = edo__faults_node_exits,
};
