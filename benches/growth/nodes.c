/* Growth in the number of nodes, and of their boots, variables and signals. */
#include "growth.h"

#include <signal.h>

static EDO_NODE_LOCAL char variables[4096];

static int idle_nodes(void *size) {
    int rc = start_nodes(*(size_t *)size, idle, NULL);
    return rc < 0 ? rc : edo_sleep(EDO_SEC(1));
}

static int tick(void *arg) {
    while (edo_sleep(EDO_MS(100)) == 0) variables[0]++;
    return 0;
}

static int ticking_nodes(void *size) {
    int rc = start_nodes(*(size_t *)size, tick, NULL);
    return rc < 0 ? rc : edo_sleep(EDO_SEC(20));
}

static int faults_among_nodes(void *size) {
    size_t count = *(size_t *)size;
    int rc = start_nodes(count, idle, NULL);
    edo_sim_limit_down(count / 2);
    const edo_fault_kind kinds[] = {EDO_INJECT_KILL, EDO_INJECT_PAUSE, EDO_INJECT_DRIFT};
    for (size_t i = 0; rc == 0 && i < 3; i++) rc = edo_sim_set_rate(kinds[i], (double)count / 100);
    return rc < 0 ? rc : edo_sleep(EDO_SEC(100));
}

static int kill_each_node(void *size) {
    int rc = start_nodes(*(size_t *)size, idle, NULL);
    for (size_t i = 1; rc == 0 && i <= *(size_t *)size; i++) {
        edo_node *node = edo_sim_node_at(i);
        rc = edo_sleep(EDO_MS(1));
        if (rc == 0)
            rc = edo_sim_inject(&(edo_fault){.kind = i % 2 ? EDO_INJECT_KILL : EDO_INJECT_POWER_CUT,
                                             .node = edo_sim_node_name(node),
                                             .duration = EDO_SEC(10)});
    }
    return rc < 0 ? rc : edo_sleep(EDO_SEC(20));
}

static int spawn_idlers(void *count) {
    int rc = spawn_many(*(size_t *)count, idle, NULL);
    return rc < 0 ? rc : idle(NULL);
}

static int boots(void *size) {
    int rc = start_nodes(1, spawn_idlers, &(size_t){3});
    for (size_t i = 0; rc == 0 && i < *(size_t *)size; i++) {
        rc = edo_sleep(EDO_MS(1));
        (i % 2 ? edo_sim_kill : edo_sim_power_off)(edo_sim_node_at(1));
        edo_sim_restart(edo_sim_node_at(1));
    }
    edo_sim_kill(edo_sim_node_at(1));
    return rc;
}

static int kill_a_crowd(void *size) {
    int rc = start_nodes(1, spawn_idlers, size);
    if (rc == 0) rc = edo_sleep(EDO_SEC(1));
    edo_sim_kill(edo_sim_node_at(1));
    return rc;
}

static int await_signal(void *arg) {
    EDO_AUTO(edo_signals) signals = NULL;
    int rc = edo_signals_new(&signals, (int[]){SIGUSR1}, 1);
    while (rc >= 0) rc = edo_signals_wait(signals);
    return 0;
}

static int spawn_signal_waiters(void *count) {
    int rc = spawn_many(*(size_t *)count, await_signal, NULL);
    return rc < 0 ? rc : idle(NULL);
}

static int send_signals(size_t count) {
    int rc = edo_sleep(EDO_SEC(1));
    for (size_t i = 0; rc == 0 && i < count; i++) {
        rc = edo_sim_signal(edo_sim_node_at(1), SIGUSR1);
        if (rc == 0) rc = edo_sleep(EDO_MS(10));
    }
    return rc;
}

static int signal_handles(void *size) {
    int rc = start_nodes(1, spawn_signal_waiters, size);
    return rc < 0 ? rc : send_signals(3);
}

static void ignore(int number) {}

static int handle_beside_idlers(void *count) {
    return signal(SIGUSR1, ignore) == SIG_ERR || spawn_idlers(count);
}

static int signals_to_a_crowd(void *size) {
    int rc = start_nodes(1, handle_beside_idlers, size);
    return rc < 0 ? rc : send_signals(*(size_t *)size);
}

const struct growth_case node_cases[] = {
    {.name = "nodes", .test = idle_nodes, .size = 1000},
    {.name = "nodes-with-variables", .test = ticking_nodes, .size = 100},
    {.name = "nodes-under-faults", .test = faults_among_nodes, .size = 1000},
    {.name = "nodes-killed", .test = kill_each_node, .size = 1000},
    {.name = "boots", .test = boots, .size = 2000},
    {.name = "tasks-killed", .test = kill_a_crowd, .size = 2000},
    {.name = "signal-handles", .test = signal_handles, .size = 2000},
    {.name = "signals", .test = signals_to_a_crowd, .size = 2000},
    {0},
};
