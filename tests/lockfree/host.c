/* Runs the guest's tests in the simulator; host.h has the overview. */
#include "tests/lockfree/host.h"

#include "runtime/sim/race/storage.h"
#include "runtime/sim/race/task.h"
#include "runtime/util/code_ranges.h" /* so that no thread is preempted in this file */

#include <stdlib.h>
#include <sys/mman.h>

static atomic_uint *goals_met; /* a bit for each, shared with the seeds' processes */

void host_meet_goal(unsigned goal) {
    atomic_fetch_or(goals_met, 1U << goal);
}

static edo_sim_report sweep(const struct guest_test *test, edo_sim_options options) {
    edo_sim_report report;
    options.seed = 1;
    options.threads = true;
    options.time_limit = EDO_SEC(5);
    CHECK_OK(edo_sim_run(guest_main, (void *)test, &options, &report));
    return report;
}

void host_run(const struct guest_test *test) {
    unsetenv("EDO_DRIVER"); /* the simulator has no io_uring */
    goals_met =
        mmap(NULL, sizeof *goals_met, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(goals_met != MAP_FAILED);
    const char *wanted = getenv("EDO_LOCKFREE_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : test->seeds;
    bool replays = getenv("EDO_SEED") != NULL;
    if (test->exhaustive) {
        CHECK(sweep(test, (edo_sim_options){.search = EDO_SEARCH_EXHAUSTIVE}).exhausted || replays);
    } else {
        sweep(test, (edo_sim_options){.seeds = seeds});
        sweep(test, (edo_sim_options){.seeds = seeds, .scheduler = EDO_SCHEDULER_PCT});
    }
    if (!replays) CHECK_EQ(*goals_met, (1U << test->goals) - 1);
}

/* ---- Fibers ----
 *
 * The race check keeps one stack of calls for each thread, and a worker has one for each task. The
 * guest announces its switches as it would to the sanitizers, whose names the build replaces with
 * these. All of a worker's tasks count as its thread, so only edo's own atomics order a task that
 * moves. */

struct fiber {
    struct edo__race_frame *frames;
    size_t depth, frame_capacity;
};

static _Thread_local struct fiber own_fiber, *current_fiber;

void *host_get_current_fiber(void);
void *host_create_fiber(unsigned flags);
void host_destroy_fiber(struct fiber *fiber);
void host_switch_to_fiber(struct fiber *to, unsigned flags);
void host_start_switch_fiber(void **fake_stack, const char *bottom, size_t size);

void *host_get_current_fiber(void) {
    return current_fiber = &own_fiber;
}

void *host_create_fiber(unsigned flags) {
    return edo__race_new(sizeof(struct fiber));
}

void host_destroy_fiber(struct fiber *fiber) {
    edo__race_delete(fiber->frames, fiber->frame_capacity * sizeof *fiber->frames);
    edo__race_delete(fiber, sizeof *fiber);
}

void host_switch_to_fiber(struct fiber *to, unsigned flags) {
    struct edo__race_task *thread = edo__race_self();
    *current_fiber = (struct fiber){thread->frames, thread->depth, thread->frame_capacity};
    current_fiber = to;
    thread->frames = to->frames;
    thread->depth = to->depth;
    thread->frame_capacity = to->frame_capacity;
}

void host_start_switch_fiber(void **fake_stack, const char *bottom, size_t size) {
    struct edo__race_task *thread = edo__race_self();
    thread->stack_bottom = (uintptr_t)bottom;
    thread->stack_top = (uintptr_t)bottom + size;
}

/* ---- For include/assert.h: the thread forgets what it has acquired between the two. ---- */

void *host_assertion_begins(void);
void host_assertion_ends(void *clock);

void *host_assertion_begins(void) {
    const struct edo__race_task *thread = edo__race_self();
    return thread ? edo__vector_clock_ref(thread->clock) : NULL;
}

void host_assertion_ends(void *clock) {
    struct edo__race_task *thread = edo__race_self();
    if (!thread) return;
    edo__vector_clock_unref(thread->clock);
    thread->clock = clock;
}
