/* The state of the run, and the start and end of its verdict. */
#include "runtime/sim/core/world.h"

#include "runtime/sim/core/draw.h"
#include "runtime/sim/core/event_log.h"
#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/work.h"

#include <string.h>

struct edo__world edo__world;
EDO__THREAD_LOCAL bool edo__simulating;
const struct edo__race_check *edo__race_check;

void edo__verdict_reset(struct edo__verdict *verdict) {
    if (verdict->novel_at) memset(&verdict->novel, 0, sizeof verdict->novel);
    if (verdict->failure.outcome) verdict->failure = (struct edo__failure){0};
    memset(verdict, 0, offsetof(struct edo__verdict, failure.cause));
}

static unsigned drawn_workers(void) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    bool set = sim_task ? edo__node_configured_workers(sim_task->node) : edo__world.plan->workers;
    return set ? 0 : edo__world.style.workers;
}

void edo__sim_conclude(void) {
    struct edo__failure *failure = &edo__world.verdict->failure;
    if (failure->outcome != EDO_SIM_PASSED) failure->drawn_workers = drawn_workers();
    EDO__CALL_SUBSYSTEMS(run_concludes);
    edo__draws_end();
    edo__work_end();
    edo__event_log_end();
    edo__world.verdict->elapsed = edo__world.now - EDO_SIM_BOOT;
    edo__world.verdict->concluded = true;
}
