/* Runs a seed in place, which is also what edo_run does under the simulator. */
#include "runtime/sim/runner/in_place.h"

#include "runtime/sim/failure.h"
#include "runtime/sim/runner/explain.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The program's exit handlers do not run: they would meet tasks that stopped in mid-step. */
static void explain_and_exit(const struct edo__plan *plan) {
    const struct edo__settings *settings = EDO__CONTAINER(plan, struct edo__settings, plan);
    (void)fflush(NULL);
    edo__explain(stderr, settings, plan->seed, &edo__world.verdict->failure);
    edo__settings_save(settings);
    (void)fflush(stderr);
    _exit(1);
}

int edo__run_in_place(struct edo__settings *settings, struct edo__verdict *verdict) {
    settings->plan.in_place = true;
    settings->plan.failed = explain_and_exit;
    if (settings->seed_is_random) edo__log("EDO_SEED=%" PRIu64, settings->plan.seed);
    return edo__sim_execute(&settings->plan, verdict);
}

int edo_run(edo_fn root, void *arg, const edo_options *options) {
    if (edo__simulating)
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "edo_run was called inside a run: call the function, or spawn it");
    if (!edo__options_valid(options)) return -EINVAL;
    const edo_sim_options unlimited = {.time_limit = EDO_FOREVER, .step_limit = UINT64_MAX};
    struct edo__settings settings;
    int rc = edo__settings_make(&settings, root, arg, &unlimited);
    if (rc < 0) return rc;
    settings.plan.runtime_options = options;
    settings.plan.any_result_passes = true;

    struct edo__verdict *verdict = malloc(sizeof *verdict);
    rc = verdict ? edo__run_in_place(&settings, verdict) : -ENOMEM;
    if (rc == 0) rc = edo__settings_save(&settings);
    if (rc == 0) rc = verdict->result;
    free(verdict);
    edo__settings_release(&settings);
    return rc;
}
