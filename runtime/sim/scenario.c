/* Takes processes, workloads and injectors through a test's phases. */
#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/fault/fault.h"

#include <stdio.h>

struct phase {
    const edo_workload *workload;
    const char *name;
    edo_fn fn;
};

static int idle(void *arg) {
    edo_sleep(EDO_FOREVER);
    return 0;
}

static int run_phase(void *arg) {
    const struct phase *phase = arg;
    int rc = phase->fn(phase->workload->arg);
    if (rc != 0 && !edo_cancelled())
        EDO__FAIL(EDO_SIM_RESULT, "the %s of workload %s returned %s", phase->name,
                  phase->workload->name, EDO__RESULT(rc));
    return rc;
}

static int begin_phase(edo_task **out, const edo_workload *workload, const char *name, edo_fn fn) {
    if (!fn) return 0;
    struct phase *phase = edo__sim_alloc(sizeof *phase);
    *phase = (struct phase){workload, name, fn};
    return edo_sim_spawn_on(edo_sim_node_named(workload->name), out, run_phase, phase,
                            &(edo_spawn_options){.name = name});
}

/* Joins the tasks, any of which may be NULL, until there is an error, and aborts the rest. */
static int join_all(edo_task **tasks, size_t count, int rc) {
    for (size_t i = 0; i < count; i++) {
        if (tasks[i] && rc == 0) rc = edo_join(tasks[i], NULL);
        if (tasks[i]) edo_abort_and_join(tasks[i]);
        edo_task_unref(tasks[i]);
    }
    return rc;
}

static int run_alone(const edo_workload *workload, const char *name, edo_fn fn) {
    edo_task *task = NULL;
    return join_all(&task, 1, begin_phase(&task, workload, name, fn));
}

static int run_injector(void *arg) {
    const edo_injector *injector = arg;
    EDO__RACE_CHECK(exempt); /* as a workload is */
    int rc = injector->run(injector->arg);
    if (rc != 0 && !edo_cancelled())
        EDO__FAIL(EDO_SIM_RESULT, "an injector returned %s", EDO__RESULT(rc));
    return rc;
}

static int run_under_faults(const edo_scenario *scenario, size_t workloads) {
    EDO_AUTO(edo_joinset) injectors = NULL;
    int rc = edo_joinset_new(&injectors);
    for (const edo_injector *one = scenario->injectors; rc == 0 && one && one->run; one++)
        rc = EDO__RESERVED_IS_ZERO(one)
                 ? edo_joinset_spawn(injectors, NULL, run_injector, (void *)one,
                                     &(edo_spawn_options){.name = "injector"})
                 : -EINVAL;
    edo_task **tasks = edo__sim_new(workloads * sizeof(void *));
    for (size_t i = 0; rc == 0 && i < workloads; i++)
        rc = begin_phase(&tasks[i], &scenario->workloads[i], "run", scenario->workloads[i].run);
    return join_all(tasks, workloads, rc);
}

/* An entry that only lacks its name must be refused, or the test would pass without running it. */
static bool is_process(const edo_node_options *one) {
    return one && (one->name || one->main || one->command);
}

static bool is_workload(const edo_workload *one) {
    return one && (one->name || one->set_up || one->run || one->check);
}

static int start_nodes(const edo_scenario *scenario, size_t *workloads) {
    int rc = 0;
    for (const edo_node_options *one = scenario->processes; rc == 0 && is_process(one); one++)
        rc = edo_sim_node_start(NULL, one);
    for (const edo_workload *one = scenario->workloads; rc == 0 && is_workload(one); one++) {
        edo_node_options options = {.name = one->name, .main = idle, .spared = true, .workers = 1};
        edo_node *node = NULL;
        rc = EDO__RESERVED_IS_ZERO(one) ? edo_sim_node_start(&node, &options) : -EINVAL;
        if (node) node->is_workload = true;
        ++*workloads;
    }
    return rc;
}

int edo_sim_scenario(void *arg) {
    const edo_scenario *scenario = arg;
    if (!scenario || !EDO__RESERVED_IS_ZERO(scenario)) return -EINVAL;
    if (!edo__simulating) return -EPERM;
    const edo_workload *workloads = scenario->workloads;
    size_t count = 0;
    edo_sim_stop_faults();
    int rc = start_nodes(scenario, &count);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = run_alone(&workloads[i], "set-up", workloads[i].set_up);
    if (rc != 0) return rc;

    edo_sim_start_faults();
    rc = run_under_faults(scenario, count);
    edo_sim_stop_faults();
    edo_sim_undo_faults();
    if (rc == 0) rc = edo__restarts_await();
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = run_alone(&workloads[i], "check", workloads[i].check);
    return rc;
}
