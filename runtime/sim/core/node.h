/* A simulated machine: its process's life, its variables and its clock. */
#ifndef EDO_RUNTIME_SIM_CORE_NODE_H
#define EDO_RUNTIME_SIM_CORE_NODE_H

#include "libc-hooks/users.h"
#include "runtime/sim/core/account.h"
#include "runtime/sim/core/descriptors.h"
#include "runtime/sim/core/scheduler.h"
#include "runtime/sim/core/subsystem.h"
#include "runtime/sim/core/table.h"
#include "runtime/sim/core/worker.h"
#include "runtime/sim/core/worker_locals.h"

/* The subsystems' state follows it in memory: see subsystem.h. */
struct edo_node {
    struct edo__domain domain;
    enum { EDO__DOWN, EDO__UP, EDO__EXITING } state;
    bool powered, paused;
    bool busy;      /* a slow-CPU fault is charging it for its last step */
    bool starts_up; /* it has been at work, or waited for its disk or a lookup, since its boot */
    void (*after_step)(edo_node *node); /* or NULL */
    struct edo__list held;              /* tasks that became ready while it was paused or busy */
    struct edo__list resources;         /* open sockets, files and signal handles */
    struct edo__descriptors descriptors;
    struct edo__credentials credentials;
    size_t tasks; /* in domain.tasks */

    struct edo__sim_workers workers;
    struct edo__locals_by_worker thread_locals;
    unsigned threads; /* simulated ones that have not ended */
    /* A command's: its tasks that are not threads take their steps with these thread-locals. */
    struct edo__sim_thread *main_thread;
    bool is_workload;       /* it has one worker, which no call of libc's holds */
    struct edo__list ready; /* its tasks in the ready set, oldest first */
    size_t ready_count, preempted_ready;

    const char *name;
    uint32_t index;
    edo_node_options options;
    uint8_t stack_class; /* of its tasks, by default */
    struct edo__entry by_name;

    uint64_t boots, main_id;
    int result;
    struct edo__lock lock;
    struct edo__list down_waiters; /* wait for it to go down */
    struct edo__account account;
    struct edo__event reboot, cpu_free;
    char *own_locals; /* stores its variables while another node's are loaded */

    /* At the true time `since` its monotonic clock showed `shown`. */
    struct {
        edo_instant since, shown;
        int64_t drift; /* in millionths */
        edo_duration wall_offset;
        struct edo__list timers; /* of struct edo__node_timer */
    } clock;
    edo_duration lateness, slowness; /* the longest delay of a timer, and of a step */
};

/* ---- node.c ---- */

/* Makes the test's node, which is up and has no task yet. */
void edo__nodes_begin(void);
void edo__nodes_end(void);
size_t edo__node_count(void);
edo_node *edo__node_at(size_t index);
edo_node *edo__node_find(const char *name, size_t length);

static inline bool edo__node_can_run(const edo_node *node) {
    return !node->paused && !node->busy;
}

/* 0 if it is left to the seed. */
static inline unsigned edo__node_configured_workers(const edo_node *node) {
    return node->options.workers ? node->options.workers : edo__world.plan->workers;
}

/* Whether a fault refuses the node one more of these. Call it once for each request. It may draw.
 */
bool edo__runs_out(edo_node *node, enum edo__scarce what);

/* Of the task that runs its main, and of the one that runs its exit handlers. */
size_t edo__node_main_stack_size(const edo_node *node);

/* The scheduler calls these after a step. */
void edo__node_check_start(edo_node *node);
void edo__node_task_ended(edo_node *node, const edo_task *task);
void edo__node_occupy_cpu(edo_node *node);

void edo__node_set_slowness(edo_node *node, edo_duration most); /* also ends `busy` */

/* Call these only while none of the node's tasks is running. */
void edo__node_exit(edo_node *node);         /* with its `result`; the tasks that are left vanish */
void edo__node_remove_tasks(edo_node *node); /* they run no more of their code */
void edo__node_kill(edo_node *node);
void edo__node_cut_power(edo_node *node);

void edo__node_boot(edo_node *node); /* if it is down and the test has not returned */
void edo__node_resume(edo_node *node);

/* Gives the tasks that are spawned from now on this node's defaults. */
static inline void edo__node_use_defaults(const edo_node *node) {
    edo__world.runtime->stacks.spawn_class = node->stack_class;
    edo__world.runtime->migratable = node->options.migratable;
}

/* ---- locals.c ---- */

void edo__locals_begin(edo_node *first);
void edo__locals_end(void);
void edo__locals_add(edo_node *node);
void edo__locals_swap(edo_node *node);
void edo__locals_reset(edo_node *node);

/* Makes it the current node, and loads its variables. */
static inline void edo__node_enter(edo_node *node) {
    assert(!edo__world.sim_task);
    if (node == edo__world.node) return;
    if (EDO__UNLIKELY(node->domain.stored_locals)) edo__locals_swap(node);
    edo__world.node_switch(edo__world.node, node);
    edo__world.node = node;
    edo__node_use_defaults(node);
}

/* ---- timer.c ---- */

extern const edo_time_provider edo__sim_time;

/* These do not count as reads of the clock. */
edo_instant edo__node_now(const edo_node *node);
int64_t edo__node_wall_clock(const edo_node *node);

/* A timer on one of a node's clocks that belongs to no task. Zero it before setting its fields. */
struct edo__node_timer {
    edo_node *node;
    int64_t at;
    bool on_wall_clock;
    void (*fire)(struct edo__node_timer *timer);          /* called between steps */
    void (*clock_was_set)(struct edo__node_timer *timer); /* optional; also after it has fired */
    struct edo__event event;
    struct edo__list link;
};

/* It may be started again at any time, and must be stopped even if it has fired. */
void edo__node_timer_start(struct edo__node_timer *timer);
void edo__node_timer_stop(struct edo__node_timer *timer);

/* These also move the timers that are armed. */
void edo__node_step_wall_clock(edo_node *node, edo_duration step);
void edo__node_set_drift(edo_node *node, int64_t millionths);
void edo__node_set_lateness(edo_node *node, edo_duration most);

#endif
