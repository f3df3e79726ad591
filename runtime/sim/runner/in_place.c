/* Runs a seed in place, which is also what edo_run does under the simulator. */
#include "runtime/sim/runner/in_place.h"

#include "runtime/sim/core/failure.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/run.h"
#include "runtime/sim/runner/entry.h"
#include "runtime/sim/runner/report.h"
#include "runtime/task/trace.h"

#include <inttypes.h>
#include <unistd.h>

/* The program's exit handlers do not run: they would meet tasks that stopped in mid-step. */
static void report_and_exit(const struct edo__plan *plan) {
    assert(plan->in_place); /* so it is the one inside the settings */
    assert(edo__world.verdict->failure.outcome != EDO_SIM_PASSED);
    const struct edo__settings *settings = EDO__CONTAINER(plan, struct edo__settings, plan);
    (void)fflush(NULL);
    edo__simulating = false;
    struct edo__tally *tally = edo__tally_new(settings->test.name);
    edo__tally_add(tally, 0, plan, edo__world.verdict);
    edo__tally_format(tally, settings);
    edo__print_findings(stderr, tally);
    edo__settings_save_tape(settings, edo__world.verdict->failure.outcome);
    (void)fflush(stderr);
    _exit(1);
}

int edo__run_in_place(struct edo__settings *settings, struct edo__tally *tally, int *result) {
    struct edo__verdict *verdict = edo__sim_new(sizeof *verdict);
    settings->plan.in_place = true;
    settings->plan.failed = report_and_exit;
    if (settings->seed_is_random) edo__log("EDO_SEED=%" PRIu64, settings->plan.seed);
    int rc = edo__sim_execute(&settings->plan, verdict);
    settings->plan.in_place = false;
    if (rc < 0) edo__cannot("start a run", rc);
    if (rc == 0 && tally) edo__tally_add(tally, 0, &settings->plan, verdict);
    if (result) *result = verdict->result;
    return rc;
}

int edo_run(edo_fn root, void *arg, const edo_options *options) {
    if (edo__simulating)
        EDO__FAIL(EDO_SIM_ESCAPE,
                  "edo_run was called inside a run: call the function, or spawn it");
    if (!root) return edo__cannot("start a run without a function", -EINVAL);
    if (!edo__options_valid(options)) return edo__cannot("start a run with these options", -EINVAL);
    int rc = edo__runner_enter(false);
    if (rc < 0) return rc;
    struct edo__settings settings = {
        .test = {.fn = root,
                 .arg = arg,
                 .options = {.seeds = 1, .time_limit = EDO_FOREVER, .step_limit = UINT64_MAX}},
        .plan = {.runtime_options = options, .any_result_passes = true},
    };
    int result = 0;
    rc = edo__settings_complete(&settings);
    if (rc == 0) rc = edo__run_in_place(&settings, NULL, &result);
    if (rc == 0) rc = edo__settings_save_tape(&settings, EDO_SIM_PASSED);
    edo__settings_release(&settings);
    edo__runner_leave();
    return rc < 0 ? rc : result;
}
