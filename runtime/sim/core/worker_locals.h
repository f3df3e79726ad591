/* Gives each simulated worker its own thread-locals, errno, h_errno, locale and values of keys.
 *
 * They have the addresses of the run's one real thread, and the values are swapped when the worker
 * changes. A job, or edo_block_in_place, takes the set of a pool thread that is idle. A workload's
 * node has one set. A simulated thread has real thread-locals of its own, and while it runs those
 * of its node's first worker are loaded, since main may have given it a pointer to them. */
#ifndef EDO_RUNTIME_SIM_CORE_WORKER_LOCALS_H
#define EDO_RUNTIME_SIM_CORE_WORKER_LOCALS_H

#include "libc-hooks/hooks.h"
#include "runtime/sim/core/memory.h"
#include "runtime/sim/core/scheduler.h"

#include <locale.h>
#include <signal.h>

/* One worker's or pool thread's, for one boot. Unless it is loaded, the values are here. */
struct edo__worker_locals {
    struct edo__thread_copy variables;
    char *copy;
    int error, host_error;
    locale_t locale;
    struct edo__key_value *values; /* by key */
    size_t value_capacity;

    unsigned number; /* the worker's index; the pool's threads come after the workers */
    struct edo__worker_locals *next_idle; /* in the pool */
    void *block;                          /* that holds `copy` */

    /* For posix/exit.c. */
    struct edo__exit_record *destructors; /* of C++'s thread_local objects */
    bool ended;

    stack_t signal_stack; /* as the program has set it */
};

/* A node's. Each set is made at its first use. */
struct edo__locals_by_worker {
    struct edo__worker_locals **all; /* by number, or NULL */
    size_t capacity;
    unsigned pool_threads;
    struct edo__worker_locals *idle;
};

extern struct edo__worker_locals *edo__loaded_locals;

/* The first worker of the test's node goes on with the calling thread's values, and the thread gets
 * them back at the end. */
void edo__worker_locals_begin(edo_node *test);
void edo__worker_locals_end(void);
void edo__worker_locals_reset(edo_node *node); /* it has no task */

struct edo__worker_locals *edo__worker_locals_first(edo_node *node);
void edo__worker_locals_swap(struct edo__worker_locals *locals);

static inline void edo__worker_locals_load(struct edo__worker_locals *locals) {
    if (locals != edo__loaded_locals) edo__worker_locals_swap(locals);
}

void edo__worker_locals_choose(struct edo__sim_task *sim_task);
void edo__worker_locals_release(struct edo__sim_task *sim_task); /* for a task that is gone */

static inline struct edo__worker_locals *
edo__worker_locals_of(const struct edo__sim_task *sim_task) {
    return EDO__CONTAINER(sim_task->domain_member.thread, struct edo__worker_locals, variables);
}

/* Before each step, once the task has its worker. */
static inline void edo__worker_locals_enter(struct edo__sim_task *sim_task) {
    if (EDO__UNLIKELY(sim_task->locals_from != sim_task->worker))
        edo__worker_locals_choose(sim_task);
    edo__worker_locals_load(edo__worker_locals_of(sim_task));
}

/* The running task, which is not on the pool, goes on with another set of its node's. */
void edo__worker_locals_borrow(struct edo__worker_locals *locals);

/* Whether a set that is not loaded has a value of a key that has a destructor. */
bool edo__worker_locals_need_destructors(const struct edo__worker_locals *locals);
/* Calls those of the loaded set, as a thread that ends does. */
void edo__worker_locals_destroy_values(void);

/* Whether this is a thread-local of the loaded set, and that set ends with the run. */
bool edo__is_worker_local(const void *address);

/* ---- The thread-locals of edo's that the run needs, whichever others are in place ---- */

struct edo__run_locals {
    const struct edo__hooks *hooks;
    edo_task *current;
    struct edo__shard *shard;
    struct mi_heap_s *heap;
    bool simulating;
};

static inline struct edo__run_locals edo__run_locals_get(void) {
    return (struct edo__run_locals){edo__hooks, edo__current, edo__shard, edo__sim_heap,
                                    edo__simulating};
}

static inline void edo__run_locals_set(struct edo__run_locals values) {
    edo__hooks = values.hooks;
    edo__current = values.current;
    edo__shard = values.shard;
    edo__sim_heap = values.heap;
    edo__simulating = values.simulating;
}

#endif
