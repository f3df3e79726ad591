/* Switching to another of a node's workers or threads in the middle of a step.
 *
 * A switch takes no virtual time, and nodes reach each other only with a delay. So while a task is
 * preempted, only its own node runs: no event fires, and no invariant is checked. */
#ifndef EDO_RUNTIME_SIM_CORE_PREEMPT_H
#define EDO_RUNTIME_SIM_CORE_PREEMPT_H

#include "runtime/sim/core/world.h"

enum edo__point {
    EDO__BEFORE_CALL,
    EDO__AFTER_CALL,
    EDO__AT_ATOMIC, /* before it */
    EDO__AT_ACCESS, /* before a plain one */
};

/* A preemption point, or the start of a task, which counts as a return from the call "start". */
struct edo__point_site {
    enum edo__point point;
    const char *call;
    const void *where;
    const void *lock; /* as in edo__program_call */
    bool can_walk;    /* the seed may stop the task some accesses later */
    bool is_probed;   /* the plan's probe strikes this visit */
};

/* The faults' part in stalls. */
struct edo__stall_source {
    /* Whether a stall is to strike the running task, so many accesses after this point. */
    bool (*plan)(const struct edo__point_site *place, uint64_t *accesses);
    void (*strike)(const void *where, bool gives_way); /* as for edo__stall */
};

void edo__preemption_begin(void);
void edo__preemption_use_stalls(const struct edo__stall_source *source);
void edo__preemption_end(void); /* not called in a fork */

/* The running task or thread is about to call its function. */
void edo__preemption_starts(const void *fn);

/* For a step that has ended while edo__world.stop_is_planned. */
void edo__preemption_call_off(void);

/* Between steps: whether a stalled task's node has to go on before another. */
bool edo__preemption_give_way(void);

/* Between steps: the task to run next while its node runs alone, and otherwise NULL. */
struct edo__sim_task *edo__preemption_next(void);

/* The seed may preempt the running task here. `where` is a return address in the program. It keeps
 * errno, and does nothing on another thread, between steps or inside a call. A job is preempted
 * only if it polls. */
void edo__preemption_point(enum edo__point point, const void *where);

/* A call that the program makes into edo or libc, and that synchronises or may wait. */
struct edo__program_call {
    const char *name;
    const void *caller;
    struct edo__sim_task *sim_task; /* NULL outside a step, and inside another call */
    const void *lock;               /* that it has taken or released, if it is a pthread call */
    unsigned worker;                /* the index of the one that it was made on */
};

/* Each is a preemption point, and there is none between them. */
void edo__call_begins(struct edo__program_call *call);
void edo__call_ends(struct edo__program_call *call);

/* Makes the rest of the function such a call. */
#define EDO__PROGRAM_CALL(its_name)                                                 \
    __attribute__((cleanup(edo__call_ends))) struct edo__program_call edo__call = { \
        .name = (its_name), .caller = __builtin_return_address(0)};                 \
    edo__call_begins(&edo__call)

#endif
