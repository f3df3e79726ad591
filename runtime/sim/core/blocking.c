/* Marks the tasks that block in libc. */
#include "runtime/sim/core/blocking.h"

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/node.h"

void edo__blocking_begins(struct edo__blocking_call *call) {
    struct edo__sim_task *sim_task = edo__hooks && edo__simulating ? edo__world.sim_task : NULL;
    if (!sim_task || sim_task->blocks_worker) return;
    call->sim_task = sim_task;
    sim_task->blocks_worker = call;
}

void edo__blocking_ends(struct edo__blocking_call *call) {
    if (!call->sim_task) return;
    assert(call->sim_task == edo__world.sim_task);
    assert(call->sim_task->blocks_worker == call);
    call->sim_task->blocks_worker = NULL;
}
