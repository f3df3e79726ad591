/* What libc and the kernel do for a process as its node boots, exits and goes down. */
#include "runtime/sim/posix/subsystem.h"

#include "runtime/sim/posix/blocked_nodes.h"
#include "runtime/sim/posix/exit.h"
#include "runtime/sim/posix/file.h"
#include "runtime/sim/posix/locks.h"
#include "runtime/sim/posix/mappings.h"
#include "runtime/sim/posix/process.h"
#include "runtime/sim/posix/threads.h"
#include "runtime/sim/posix/tls_thread.h"

static void node_made(edo_node *node) {
    edo__list_init(&edo__node_posix(node)->threads.all);
    edo__environment_make(node);
    edo__standard_streams_make(node);
    edo__boot_settings_reset(node);
    edo__node_posix(node)->getopt = EDO__GETOPT_AT_BOOT;
}

static void node_boots(edo_node *node) {
    edo__node_posix(node)->getopt = EDO__GETOPT_AT_BOOT;
    if (node == edo__world.node) edo__getopt_load(EDO__GETOPT_AT_BOOT);
    edo__environment_inherit(node);
    edo__boot_settings_reset(node);
}

static void node_switch(edo_node *from, edo_node *to) {
    struct edo__getopt_variables *saved = &edo__node_posix(from)->getopt;
    const struct edo__getopt_variables *next = &edo__node_posix(to)->getopt;
    *saved = edo__getopt_save();
    edo__getopt_load(*next);
    edo__stdio_save(edo__node_posix(from)->stdio);
    edo__stdio_load(edo__node_posix(to)->stdio);
    edo__environment_switch(&edo__node_posix(from)->environment, &edo__node_posix(to)->environment);
}

static bool node_drained(edo_node *node) {
    if (edo__exit_handlers_start(node)) return true;
    edo__streams_flush_at_exit(node);
    /* The test's node never goes down, but its threads must end as any other's do at the exit. */
    if (node->index == 0 && edo__node_posix(node)->threads.started > 0) {
        edo__node_remove_tasks(node);
        edo__threads_end(node);
    }
    return false;
}

static void node_down(edo_node *node) {
    edo__threads_end(node);
    if (node->index > 0) edo__standard_streams_end(node);
    edo__exit_handlers_drop_of(node);
    edo__keys_delete_of(node);
    edo__process_end(node);
    edo__environment_drop(node);
    edo__credentials_drop(node);
}

static void run_begins(void) {
    edo__locks_begin();
    edo__tls_threads_begin();
}

/* The failing node's last words come last. */
static void run_concludes(void) {
    if (!edo__world.node) return;
    for (size_t i = 1; i < edo__node_count(); i++) {
        if (i != edo__world.node->index) edo__standard_streams_drain(edo__node_at(i));
    }
    if (edo__world.node->index == 0) return;
    edo__standard_streams_drain(edo__world.node);
    edo__stdio_load(edo__node_posix(edo__node_at(0))->stdio);
}

static void run_ends(void) {
    edo__mappings_run_ends();
    edo__files_run_ends();
    edo__environments_end();
}

struct edo__subsystem edo__posix_subsystem = {
    .state_size = sizeof(struct edo__node_posix),
    .run_begins = run_begins,
    .test_returned = edo__blocked_nodes_begin,
    .idle_after_test = edo__blocked_nodes_kill,
    .run_concludes = run_concludes,
    .run_ends = run_ends,
    .node_made = node_made,
    .node_boots = node_boots,
    .node_switch = node_switch,
    .node_drained = node_drained,
    .node_down = node_down,
    .signal = edo_sim_signal,
};
