/* The short way past account.h's asking and adding, which nearly all allocations can take. */
#ifndef EDO_RUNTIME_SIM_CORE_PLAIN_ALLOCATION_H
#define EDO_RUNTIME_SIM_CORE_PLAIN_ALLOCATION_H

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/blocks.h"
#include "runtime/sim/core/node.h"
#include "runtime/sim/core/preempt.h"
#include "runtime/sim/core/work.h"

/* Nothing is refused, and no sanitizer or race check wants to know. */
extern __attribute__((visibility("hidden"))) bool edo__allocations_are_plain;

/* The running node's, if it pays and has no budget. On any thread. */
EDO__INLINE struct edo__account *edo__plain_account(void) {
    if (!edo__hooks || !edo__allocations_are_plain) return NULL;
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task || sim_task->on_host || sim_task->node->options.memory_budget) return NULL;
    return &sim_task->node->account;
}

/* What stands for the caller of edo's own allocations: the program's call that is under way, or
 * else the task's function. */
EDO__INLINE const void *edo__program_caller(void) {
    const struct edo__sim_task *sim_task = edo__world.sim_task;
    if (!sim_task) return NULL;
    return sim_task->call ? sim_task->call->caller : (const char *)edo__current->fn + 1;
}

/* Returns the block, which may be NULL. Count the request first. */
EDO__INLINE void *edo__plain_add(struct edo__account *account, void *block, size_t size,
                                 const void *caller) {
    EDO__COUNT_WORK(ALLOCATION, 1);
    if (block) edo__block_add(block, EDO__MAX(size, 1), account->bytes)->origin.caller = caller;
    return block;
}

#endif
