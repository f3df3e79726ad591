/* The run that this process is simulating, and what all of the simulator's parts need. */
#ifndef EDO_RUNTIME_SIM_CORE_WORLD_H
#define EDO_RUNTIME_SIM_CORE_WORLD_H

#include "runtime/sim/core/plan.h"
#include "runtime/task/trace.h"

/* What the core needs to know of the program's mappings of simulated files. */
struct edo__mapped_files {
    const void *(*object_name)(const void *address);
    const char *(*bus_error_cause)(const void *address); /* to follow the signal's name, or "" */
};

struct edo__world {
    const struct edo__plan *plan;
    struct edo__verdict *verdict;
    edo_runtime *runtime;
    struct edo__subsystem *const *subsystems;          /* up to a NULL */
    void (*node_switch)(edo_node *from, edo_node *to); /* of the subsystem that has one */
    edo_instant now;                /* the true time, which the test's node shows */
    edo_duration wall_step;         /* by which the test has moved all wall clocks */
    edo_node *node;                 /* the current one, whose variables are loaded */
    struct edo__sim_task *sim_task; /* that is running; NULL between steps */
    uint64_t last_task;             /* the id of the one that has run last */
    edo_task *scheduler_task;       /* stands for the simulator itself between steps */
    bool scheduler_task_on_host;    /* as a sim task's on_host */
    size_t preempted;               /* how many tasks are */
    size_t stalls_to_give_way;      /* see stall.h */
    bool stop_is_planned;           /* for the running task, or a walk is on */
    const edo_node *asked_about;    /* the last whose usage was read */
    edo_instant asked_at;
    const struct edo__mapped_files *mapped_files; /* NULL until the run's first */
    struct edo__style style;
    bool strict;
    bool ending; /* the test has returned */
    bool ended;
};

extern struct edo__world edo__world;

/* Whether the caller is inside the run, and not on another thread. */
extern EDO__THREAD_LOCAL bool edo__simulating;

/* What identifies a lock, a futex or an atomic: its address, except in a shared mapping of a file,
 * where it has one name at all of its addresses. */
static inline const void *edo__object_name(const void *address) {
    const struct edo__mapped_files *files = edo__world.mapped_files;
    return EDO__UNLIKELY(files) ? files->object_name(address) : address;
}

/* Of the calls that a fault could strike, those made at one instant. */
struct edo__call_count {
    edo_instant at;
    uint64_t count;
};

/* A fault's record identifies its call by the time and this count. Calls are counted even while
 * no fault can strike, since in a script one can earlier than in the run that it replays. */
static inline void edo__count_call(struct edo__call_count *calls) {
    calls->count = calls->at == edo__world.now ? calls->count + 1 : 1;
    calls->at = edo__world.now;
}

/* Completes the verdict, whether the run has passed or failed. */
void edo__sim_conclude(void);

#define EDO__SIM_TRACE(level, ...) EDO__TRACE(edo__world.runtime, level, __VA_ARGS__)

/* A duration as in "1.204000000", for a %s. */
const char *edo__seconds_text(edo_duration duration, char buffer[EDO__NUMBER_SIZE]);
#define EDO__SECONDS(duration) edo__seconds_text(duration, (char[EDO__NUMBER_SIZE]){0})

#endif
