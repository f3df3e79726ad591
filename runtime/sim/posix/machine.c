/* Describes the running node, and keeps its workers' settings. */
#include "runtime/sim/posix/machine.h"

#include "runtime/sim/core/memory.h"
#include "runtime/sim/posix/subsystem.h"
#include "runtime/sim/posix/threads.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_MEMORY ((uint64_t)16 << 30)

_Static_assert(EDO_MAX_WORKERS <= CPU_SETSIZE, "a cpu_set_t has a bit for each worker");

void edo__boot_settings_reset(edo_node *node) {
    struct edo__boot_settings *settings = &edo__node_posix(node)->settings;
    edo__sim_free(settings->workers);
    *settings = (struct edo__boot_settings){.began = edo__node_now(node)};
}

void edo__credentials_drop(edo_node *node) {
    edo__sim_free(node->credentials.groups);
    node->credentials = (struct edo__credentials){0};
}

static struct edo__credentials *credentials(void) {
    return &edo__world.node->credentials;
}

static void store_groups(const gid_t *groups, size_t count) {
    size_t size = count * sizeof *groups;
    edo__sim_free(credentials()->groups);
    credentials()->groups = count ? memcpy(edo__sim_alloc(size), groups, size) : NULL;
    credentials()->group_count = count;
}

static struct edo__machine describe(void) {
    const edo_node *node = edo__world.node;
    uint64_t budget = node->options.memory_budget;
    return (struct edo__machine){
        .name = node->name,
        .cpus = node->workers.count,
        .threads = node->workers.count + node->threads,
        .memory = budget ? budget : DEFAULT_MEMORY,
        .id = (uint32_t)edo__text_key(0, node->name, strlen(node->name)),
    };
}

static struct edo__process_settings *process_settings(void) {
    return &edo__node_posix(edo__world.node)->settings.process;
}

static struct edo__thread_settings *thread_settings(int number) {
    assert(number >= 0);
    if (number > 0 && number <= EDO__FIRST_WORKER) return edo__thread_settings_of(number);
    const edo_node *node = edo__world.node;
    size_t index = number ? (size_t)number - EDO__FIRST_WORKER : 0;
    if (index >= node->workers.count + node->thread_locals.pool_threads) return NULL;
    struct edo__boot_settings *settings = &edo__node_posix(node)->settings;
    EDO__MAKE_ROOM(settings->workers, settings->capacity, index);
    struct edo__thread_settings *worker = &settings->workers[index];
    if (CPU_COUNT(&worker->affinity) > 0) return worker;
    bool is_pinned = node->options.pin_workers && index < node->workers.count;
    for (size_t cpu = 0; cpu < node->workers.count; cpu++) {
        if (!is_pinned || cpu == index) CPU_SET(cpu, &worker->affinity);
    }
    (void)snprintf(worker->name, sizeof worker->name, "%s", node->name);
    return worker;
}

const struct edo__machine_hooks edo__sim_machine_hooks = {
    .describe = describe,
    .process = process_settings,
    .credentials = credentials,
    .store_groups = store_groups,
    .thread = thread_settings,
};
