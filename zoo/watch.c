/* The test of a service that runs by itself. */
#include "watch.h"

#include "stable.h"

struct progress {
    const char *promise;
    const uint64_t *count;
    uint64_t before;
};

static int let_it_run(void *arg) {
    return edo_sleep(EDO_SEC(20));
}

static bool has_grown(void *arg) {
    const struct progress *progress = arg;
    return *progress->count > progress->before || stable_has_rotted();
}

static int it_resumes(void *arg) {
    struct progress *progress = arg;
    progress->before = *progress->count;
    return edo_sim_liveness(progress->promise, has_grown, progress, EDO_SEC(10));
}

int watch_progress(const edo_node_options *processes, const char *promise, const uint64_t *count) {
    struct progress progress = {promise, count, 0};
    edo_workload workloads[2] = {
        {"watch", .run = let_it_run, .check = it_resumes, .arg = &progress}};
    return edo_sim_scenario(&(edo_scenario){.processes = processes, .workloads = workloads});
}
