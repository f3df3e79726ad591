/* What each kind of work costs. */
#include "runtime/sim/core/work.h"

#include "runtime/sim/core/happens_before.h"
#include "runtime/sim/core/node.h"

#include <string.h>

/* In picoseconds, fitted to CPU times as docs/benchmarks.md#work describes. */
#define NS(count) (UINT64_C(1000) * (count))
static const uint64_t costs[EDO__WORK_KINDS] = {
    [EDO__WORK_STEP] = NS(220),          [EDO__WORK_DRAW] = NS(8),
    [EDO__WORK_CLOCK_READ] = NS(8),      [EDO__WORK_CALL] = NS(70),
    [EDO__WORK_ACCESS_POINT] = NS(1000), [EDO__WORK_BLOCK] = NS(10),
    [EDO__WORK_WALKED] = NS(250000),     [EDO__WORK_STACK] = NS(12000),
    [EDO__WORK_NODE] = NS(8000),         [EDO__WORK_THREAD] = NS(75000),
    [EDO__WORK_CONDITION] = NS(6),       [EDO__WORK_POLLED] = NS(55),
    [EDO__WORK_BYTE_MOVED] = 80,         [EDO__WORK_BYTE_STORED] = 1500,
    [EDO__WORK_BYTE_DRAWN] = 900,        [EDO__WORK_BYTE_SWAPPED] = 150,
    [EDO__WORK_BYTE_SHADOWED] = 250,     [EDO__WORK_UNWOUND] = NS(1000),
    [EDO__WORK_ALLOCATION] = NS(20),     [EDO__WORK_FRAME] = NS(20),
    [EDO__WORK_MAPPING] = NS(8000),      [EDO__WORK_FAULT] = NS(500),
    [EDO__WORK_BUGGIFY] = NS(30),        [EDO__WORK_INODE] = NS(250),
    [EDO__WORK_LOADED] = NS(400000),     [EDO__WORK_COMMAND_BOOT] = NS(90000),
    [EDO__WORK_LINE] = NS(400),
};
#define FORK_COST EDO_US(550)

uint64_t edo__work_done[EDO__WORK_KINDS];

void edo__work_begin(void) {
    memset(edo__work_done, 0, sizeof edo__work_done);
}

void edo__work_end(void) {
    struct edo__verdict *verdict = edo__world.verdict;
    edo__work_done[EDO__WORK_STEP] = verdict->steps;
    edo__work_done[EDO__WORK_DRAW] = verdict->draws;
    edo__work_done[EDO__WORK_NODE] = edo__node_count();
    edo__work_done[EDO__WORK_FAULT] = verdict->fault_counts[EDO_INJECT_ANY];
    uint64_t total = 0;
    for (size_t kind = 0; kind < EDO__WORK_KINDS; kind++)
        total += edo__work_done[kind] * costs[kind];
    verdict->work = (edo_duration)(total / NS(1));
}

edo_duration edo__work_of(const struct edo__plan *plan, const struct edo__verdict *verdict) {
    /* What a run that hangs has counted depends on when the watchdog came. */
    if (verdict->failure.needs_real_time)
        return verdict->phase == EDO__IN_JOB ? plan->job_limit : plan->wall_limit;
    if (verdict->concluded) return FORK_COST + verdict->work;
    return FORK_COST + (edo_duration)(verdict->steps * costs[EDO__WORK_STEP] / NS(1));
}
