/* What the race check knows of each task: its epochs, its clock and its calls. */
#ifndef EDO_RUNTIME_SIM_RACE_TASK_H
#define EDO_RUNTIME_SIM_RACE_TASK_H

#include "runtime/sim/core/node.h"
#include "runtime/sim/race/vector_clock.h"

/* A call of an instrumented function. */
struct edo__race_frame {
    const void *caller; /* its return address */
    const void *entry;  /* near its first instruction */
    uintptr_t bottom;   /* its stack pointer */
    uint64_t path;      /* the task's, before the call */
};

/* It lasts until the run ends, since its accesses do. */
struct edo__race_task {
    struct edo__epoch epoch;
    uint32_t epochs_in_a_row; /* so many numbers, up to its present one, are all its own */
    uint32_t epochs_left;     /* and so many from that one on */
    uint32_t ignoring;        /* its accesses are left out while this is above 0 */
    uint32_t until_point;     /* accesses until the next preemption point */
    /* Until the task releases, no other can rightly know where a new frame's variables are, and
     * then it comes after their accesses so far. So those need no record: most of the stack's. */
    uintptr_t stack_bottom, stack_top; /* until it is gone */
    size_t private_size;               /* from the bottom */
    size_t shared_depth;               /* the outer frames, which have seen a release */
    uint64_t path;                     /* a hash of the frames' return addresses */
    struct edo__race_frame *frames;
    size_t depth, frame_capacity;

    struct edo__vector_clock *clock;
    struct edo__vector_clock *fenced; /* its clock at its last release fence */
    struct edo__vector_clock *loaded; /* what its next acquire fence acquires */

    uint32_t boot;                        /* a number for each boot of each node */
    bool exempt;                          /* for good, and so are the tasks that it spawns */
    bool has_only_worker;                 /* its node was configured with one */
    bool orders_worker;                   /* this step releases on its worker as it ends */
    const struct edo__sim_worker *worker; /* in this step; NULL on the pool */
    const edo_node *node;
    uint64_t id;
    char name[];
};

/* Epochs' numbers are unique in a run. A task takes them in blocks, so that a number alone tells
 * whose it is. */
enum { EDO__EPOCHS_PER_BLOCK = 16 };
struct edo__epoch_block {
    uint32_t task;
    uint32_t boot : 31, on_pool : 1;
};

extern __attribute__((visibility("hidden"))) struct edo__race_tasks {
    struct edo__race_task *running; /* NULL between steps */
    struct edo__race_task **all;
    size_t count, capacity;
    struct edo__epoch_block *blocks;
    size_t block_count, block_capacity;
    bool *ended_boots; /* by number */
    size_t boot_capacity;
} edo__race_tasks;

/* The task that the caller runs in, or NULL between steps and on a thread outside the run. */
static inline struct edo__race_task *edo__race_self(void) {
    return edo__simulating ? edo__race_tasks.running : NULL;
}

static inline struct edo__epoch_block edo__epoch_block_of(uint32_t number) {
    return edo__race_tasks.blocks[number / EDO__EPOCHS_PER_BLOCK];
}

static inline bool edo__is_private(const struct edo__race_task *task, uintptr_t address) {
    return address - task->stack_bottom < task->private_size;
}

static inline void edo__share_frames(struct edo__race_task *task) {
    task->shared_depth = task->depth;
    task->private_size = 0;
}

void edo__race_tasks_begin(void);

/* Entries of struct edo__race_check. */
void edo__race_task_spawned(struct edo__sim_task *sim_task);
void edo__race_task_gone(struct edo__sim_task *sim_task);
void edo__race_step_begins(struct edo__sim_task *sim_task);
void edo__race_exempt(void);
void edo__race_ignore(bool begins);

/* Ends the task's epoch, and gives its clock, which is good until its next release or acquire. */
const struct edo__vector_clock *edo__race_publish(struct edo__race_task *task);

static inline void edo__race_acquire_clock(struct edo__race_task *task,
                                           const struct edo__vector_clock *clock) {
    edo__vector_clock_join(&task->clock, clock, task->epoch);
}

#endif
